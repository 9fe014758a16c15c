//! Which constants are bound, and our documentation of those that are macros in C.

use super::Api;

/// Whether an enum's constant is bound.
pub fn is_bound(constant: &str) -> bool {
    const DEVICE_ATTRIBUTES: [&str; 14] = [
        "ASYNC_ENGINE_COUNT",
        "CAN_MAP_HOST_MEMORY",
        "COMPUTE_CAPABILITY_MAJOR",
        "COMPUTE_CAPABILITY_MINOR",
        "CONCURRENT_MANAGED_ACCESS",
        "HOST_NATIVE_ATOMIC_SUPPORTED",
        "INTEGRATED",
        "MANAGED_MEMORY",
        "MAX_PITCH",
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR",
        "MEMORY_POOLS_SUPPORTED",
        "MULTIPROCESSOR_COUNT",
        "PAGEABLE_MEMORY_ACCESS",
        "UNIFIED_ADDRESSING",
    ];
    const KERNEL_ATTRIBUTES: [&str; 2] =
        ["MAX_DYNAMIC_SHARED_SIZE_BYTES", "PREFERRED_SHARED_MEMORY_CARVEOUT"];
    if let Some(attribute) = constant.strip_prefix("CU_DEVICE_ATTRIBUTE_") {
        return DEVICE_ATTRIBUTES.contains(&attribute);
    }
    if let Some(attribute) = constant.strip_prefix("hipDeviceAttribute") {
        return ["ConcurrentManagedAccess", "Integrated", "MultiprocessorCount"]
            .contains(&attribute);
    }
    if let Some(attribute) = constant.strip_prefix("CU_FUNC_ATTRIBUTE_") {
        return KERNEL_ATTRIBUTES.contains(&attribute);
    }
    // These constants mark the end of their enums, so each SDK may give them other values.
    !constant.ends_with("GraphNodeTypeCount") && constant != "hipErrorTbd"
}

/// A macro's name, type and documentation.
pub fn constants(api: Api) -> &'static [(&'static str, &'static str, &'static str)] {
    const BLOCKING: &str = "Flag for a stream that synchronises with the legacy default stream.";
    const NON_BLOCKING: &str =
        "Flag for a stream that runs independently of the legacy default stream.";
    const LEGACY: &str = "The default stream that all threads share.";
    const PER_THREAD: &str = "The calling thread's own default stream.";
    const BLOCKING_SYNC: &str = "Flag for an event whose waits sleep instead of spinning.";
    const NO_TIMING: &str = "Flag for an event that records no time, which makes it faster.";
    const PORTABLE: &str = "Flag for memory that counts as pinned in every context.";
    const MAPPED: &str = "Flag for pinned memory that kernels can reach.";
    const READ_ONLY: &str = "Flag for registered memory that the GPU only reads.";
    const WRITE_COMBINED: &str =
        "Flag for pinned memory that the CPU writes quickly, but reads very slowly.";
    const ATTACH_GLOBAL: &str = "Flag for managed memory that any stream may use.";
    const LAYERED: &str = "Flag for an array whose depth counts layers.";
    match api {
        Api::Cuda => &[
            ("CU_STREAM_LEGACY", "CUstream", LEGACY),
            ("CU_STREAM_PER_THREAD", "CUstream", PER_THREAD),
            ("CU_MEMHOSTALLOC_PORTABLE", "c_uint", PORTABLE),
            ("CU_MEMHOSTALLOC_DEVICEMAP", "c_uint", MAPPED),
            ("CU_MEMHOSTALLOC_WRITECOMBINED", "c_uint", WRITE_COMBINED),
            ("CU_MEMHOSTREGISTER_PORTABLE", "c_uint", PORTABLE),
            ("CU_MEMHOSTREGISTER_DEVICEMAP", "c_uint", MAPPED),
            ("CU_MEMHOSTREGISTER_READ_ONLY", "c_uint", READ_ONLY),
            ("CUDA_ARRAY3D_LAYERED", "c_uint", LAYERED),
            (
                "CUDA_ARRAY3D_VIDEO_ENCODE_DECODE",
                "c_uint",
                "Flag for an array that the video hardware uses. Video formats need it.",
            ),
        ],
        Api::Cudart => &[
            ("cudaStreamDefault", "c_uint", BLOCKING),
            ("cudaStreamNonBlocking", "c_uint", NON_BLOCKING),
            ("cudaStreamLegacy", "cudaStream_t", LEGACY),
            ("cudaStreamPerThread", "cudaStream_t", PER_THREAD),
            ("cudaEventDefault", "c_uint", "Flag for a plain event."),
            ("cudaEventBlockingSync", "c_uint", BLOCKING_SYNC),
            ("cudaEventDisableTiming", "c_uint", NO_TIMING),
            ("cudaHostRegisterDefault", "c_uint", "Flag for a plain registration."),
            ("cudaHostRegisterPortable", "c_uint", PORTABLE),
            ("cudaHostRegisterMapped", "c_uint", MAPPED),
            ("cudaHostRegisterReadOnly", "c_uint", READ_ONLY),
            ("cudaMemAttachGlobal", "c_uint", ATTACH_GLOBAL),
            ("cudaArrayLayered", "c_uint", LAYERED),
        ],
        Api::Hip => &[
            ("hipStreamDefault", "c_uint", BLOCKING),
            ("hipStreamNonBlocking", "c_uint", NON_BLOCKING),
            ("hipStreamLegacy", "hipStream_t", LEGACY),
            ("hipStreamPerThread", "hipStream_t", PER_THREAD),
            ("hipEventDefault", "c_uint", "Flag for a plain event."),
            ("hipEventBlockingSync", "c_uint", BLOCKING_SYNC),
            ("hipEventDisableTiming", "c_uint", NO_TIMING),
            ("hipHostRegisterDefault", "c_uint", "Flag for a plain registration."),
            ("hipHostRegisterPortable", "c_uint", PORTABLE),
            ("hipHostRegisterMapped", "c_uint", MAPPED),
            ("hipHostRegisterReadOnly", "c_uint", READ_ONLY),
            ("hipMemAttachGlobal", "c_uint", ATTACH_GLOBAL),
            ("hipHostMallocDefault", "c_uint", "Flag for plain pinned memory."),
            ("hipHostMallocWriteCombined", "c_uint", WRITE_COMBINED),
        ],
    }
}
