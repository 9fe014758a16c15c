//! Which C types and constants are bound, and our documentation of them.

mod members;

use super::model::Api;
pub use members::{enum_constant_doc, field_doc};

/// A name and its documentation. Where two names share a C type, the first one defines it.
pub fn types(api: Api) -> &'static [(&'static str, &'static str)] {
    match api {
        Api::Cuda => &[
            ("CUctx_st", "What a [`CUcontext`] points to."),
            ("CUstream_st", "What a [`CUstream`] points to."),
            ("CUarray_st", "What a [`CUarray`] points to."),
            ("CUdevice", "A handle to a GPU."),
            ("CUdeviceptr", "A byte address in device or unified memory."),
            ("CUcontext", "A handle to a context, which owns allocations and streams on one GPU."),
            (
                "CUstream",
                "A handle to a stream, the same type as the runtime's. Null is the default stream.",
            ),
            ("CUarray", ARRAY),
            ("CUresult", STATUS),
            ("CUmemorytype", MEMORY_TYPE),
            ("CUarray_format", ARRAY_FORMAT),
            ("CUstream_flags", "Flags for a new stream."),
            ("CUDA_MEMCPY2D", COPY_2D),
            ("CUDA_MEMCPY3D_v2", COPY_3D),
            ("CUDA_MEMCPY3D", "The unversioned name of [`CUDA_MEMCPY3D_v2`]."),
            ("CUDA_MEMCPY3D_PEER", "A 3D copy between two contexts."),
            ("CUDA_ARRAY3D_DESCRIPTOR", ARRAY_DESCRIPTOR),
            ("CUDA_ARRAY_DESCRIPTOR", FLAT_ARRAY_DESCRIPTOR),
            ("CUevent_st", "What a [`CUevent`] points to."),
            ("CUgraph_st", "What a [`CUgraph`] points to."),
            ("CUgraphExec_st", "What a [`CUgraphExec`] points to."),
            ("CUgraphNode_st", "What a [`CUgraphNode`] points to."),
            ("CUmod_st", "What a [`CUmodule`] points to."),
            ("CUfunc_st", "What a [`CUfunction`] points to."),
            ("CUevent", EVENT),
            ("CUgraph", GRAPH),
            ("CUgraphExec", EXECUTABLE),
            ("CUgraphNode", NODE),
            ("CUmodule", "A handle to a module of kernels."),
            ("CUfunction", "A handle to a kernel."),
            ("CUhostFn", HOST_FUNCTION),
            ("CUevent_flags", "Flags for a new event."),
            ("CUgraphNodeType", NODE_TYPE),
            ("CUstreamCaptureMode", CAPTURE_MODE),
            ("CUstreamCaptureStatus", CAPTURE_STATUS),
            ("CUpointer_attribute", POINTER_QUESTION),
            ("CUDA_POINTER_ATTRIBUTE_ACCESS_FLAGS", "How the current GPU may use an allocation."),
            (
                "CUdevice_attribute",
                "A property of a GPU. Only those that bear on copies have constants here.",
            ),
            (
                "CUfunction_attribute",
                "A property of a kernel. Only those that size its shared memory have constants here.",
            ),
            ("CUmemAttach_flags", "Which streams may use new managed memory."),
            ("CUDA_MEMSET_NODE_PARAMS", FILL),
            ("CUoffset3D", OFFSET),
            ("CUextent3D", EXTENT),
            ("CUmemcpySrcAccessOrder", ACCESS_ORDER),
            ("CUmemcpy3DOperandType", OPERAND_TYPE),
            ("CUmemcpyFlags", COPY_FLAGS),
            ("CUmemLocationType", LOCATION_TYPE),
            ("CUmemLocation", LOCATION),
            ("CUmemcpyAttributes", COPY_ATTRIBUTES),
            ("CUmemcpy3DOperand", OPERAND),
            ("CUmemcpy3DOperand_op", OPERAND_UNION),
            ("CUmemcpy3DOperand_op_ptr", LINEAR_OPERAND),
            ("CUmemcpy3DOperand_op_array", ARRAY_OPERAND),
            ("CUDA_MEMCPY3D_BATCH_OP", BATCH_OP),
        ],
        Api::Cudart => &[
            ("cudaArray", "What a [`cudaArray_t`] points to."),
            ("cudaArray_t", ARRAY),
            (
                "cudaStream_t",
                "A handle to a stream, the same type as the driver's. Null is the default stream.",
            ),
            ("cudaError_t", STATUS),
            ("cudaMemcpyKind", KIND),
            ("cudaChannelFormatKind", ARRAY_FORMAT),
            ("cudaPos", POSITION),
            ("cudaExtent", EXTENT),
            ("cudaPitchedPtr", PITCHED_POINTER),
            ("cudaChannelFormatDesc", CHANNELS),
            ("cudaMemcpy3DParms", PARMS),
            (
                "cudaMemcpy3DPeerParms",
                "A 3D copy between two GPUs. Each side is an array or a pointer, never both.",
            ),
            ("cudaArray_const_t", "A handle to an array that is only read."),
            ("cudaEvent_t", EVENT),
            ("cudaGraph_t", GRAPH),
            ("cudaGraphExec_t", EXECUTABLE),
            ("cudaGraphNode_t", NODE),
            ("cudaHostFn_t", HOST_FUNCTION),
            ("cudaGraphNodeType", NODE_TYPE),
            ("cudaStreamCaptureMode", CAPTURE_MODE),
            ("cudaStreamCaptureStatus", CAPTURE_STATUS),
            ("cudaMemsetParams", FILL),
            ("cudaOffset3D", OFFSET),
            ("cudaMemcpySrcAccessOrder", ACCESS_ORDER),
            ("cudaMemcpy3DOperandType", OPERAND_TYPE),
            ("cudaMemcpyFlags", COPY_FLAGS),
            ("cudaMemLocationType", LOCATION_TYPE),
            ("cudaMemLocation", LOCATION),
            ("cudaMemcpyAttributes", COPY_ATTRIBUTES),
            ("cudaMemcpy3DOperand", OPERAND),
            ("cudaMemcpy3DOperand_op", OPERAND_UNION),
            ("cudaMemcpy3DOperand_op_ptr", LINEAR_OPERAND),
            ("cudaMemcpy3DOperand_op_array", ARRAY_OPERAND),
            ("cudaMemcpy3DBatchOp", BATCH_OP),
            ("cudaMemoryType", "What an address is. These are not the driver's numbers."),
            ("cudaPointerAttributes", POINTER_ATTRIBUTES),
        ],
        Api::Hip => &[
            ("ihipStream_t", "What a [`hipStream_t`] points to."),
            ("hipArray", "What a [`hipArray_t`] points to."),
            ("hipDevice_t", "A handle to a GPU."),
            ("hipDeviceptr_t", "A byte address in device or unified memory."),
            ("hipStream_t", "A handle to a stream. Null is the default stream."),
            ("hipArray_t", ARRAY),
            ("hipError_t", STATUS),
            ("hipMemoryType", MEMORY_TYPE),
            ("hipMemcpyKind", KIND),
            ("hipArray_Format", ARRAY_FORMAT),
            ("hipChannelFormatKind", ARRAY_FORMAT),
            ("hipPos", POSITION),
            ("hipExtent", EXTENT),
            ("hipPitchedPtr", PITCHED_POINTER),
            ("hipChannelFormatDesc", CHANNELS),
            ("hip_Memcpy2D", COPY_2D),
            ("HIP_MEMCPY3D", "A 3D copy, as HIP 6.0 and later lay it out."),
            ("hipMemcpy3DParms", PARMS),
            (
                "hipMemcpy3DPeerParms",
                "A 3D copy between two GPUs, from HIP 7.1. Each side is an array or a pointer, never both.",
            ),
            ("HIP_ARRAY3D_DESCRIPTOR", ARRAY_DESCRIPTOR),
            ("HIP_ARRAY_DESCRIPTOR", FLAT_ARRAY_DESCRIPTOR),
            ("ihipCtx_t", "What a [`hipCtx_t`] points to."),
            ("hipCtx_t", "A handle to a context."),
            ("ihipEvent_t", "What a [`hipEvent_t`] points to."),
            ("ihipGraph", "What a [`hipGraph_t`] points to."),
            ("hipGraphExec", "What a [`hipGraphExec_t`] points to."),
            ("hipGraphNode", "What a [`hipGraphNode_t`] points to."),
            ("hipArray_const_t", "A handle to an array that is only read."),
            ("hipEvent_t", EVENT),
            ("hipGraph_t", GRAPH),
            ("hipGraphExec_t", EXECUTABLE),
            ("hipGraphNode_t", NODE),
            ("hipHostFn_t", HOST_FUNCTION),
            ("hipGraphNodeType", NODE_TYPE),
            ("hipStreamCaptureMode", CAPTURE_MODE),
            ("hipStreamCaptureStatus", CAPTURE_STATUS),
            ("hipMemsetParams", FILL),
            ("hipOffset3D", OFFSET),
            ("hipMemcpySrcAccessOrder", ACCESS_ORDER),
            ("hipMemcpy3DOperandType", OPERAND_TYPE),
            ("hipMemcpyFlags", COPY_FLAGS),
            ("hipMemLocationType", LOCATION_TYPE),
            ("hipMemLocation", LOCATION),
            ("hipMemcpyAttributes", COPY_ATTRIBUTES),
            ("hipMemcpy3DOperand", OPERAND),
            ("hipMemcpy3DOperand_op", OPERAND_UNION),
            ("hipMemcpy3DOperand_op_ptr", LINEAR_OPERAND),
            ("hipMemcpy3DOperand_op_array", ARRAY_OPERAND),
            ("hipMemcpy3DBatchOp", BATCH_OP),
            ("hipPointer_attribute", POINTER_QUESTION),
            ("hipPointerAttribute_t", POINTER_ATTRIBUTES),
        ],
    }
}

const ACCESS_ORDER: &str = "When a batch may read a source. Zero is an error.";
const ARRAY: &str = "A handle to an array: GPU memory in a layout of the driver's choosing.";
const ARRAY_DESCRIPTOR: &str = "The shape and element type of an array to create.";
const ARRAY_FORMAT: &str = "How the channels of an array's elements are encoded.";
const ARRAY_OPERAND: &str = "An array in a batch.";
const BATCH_OP: &str = "One 3D copy of a batch. All zero is invalid, so start from a `Transfer`.";
const CAPTURE_MODE: &str = "Which threads are forbidden to make calls that could break a capture.";
const CAPTURE_STATUS: &str = "Whether a stream is being captured.";
const CHANNELS: &str = "The element type of an array, as up to four channels.";
const COPY_2D: &str = "A 2D copy: rows of bytes, a fixed distance apart on each side.";
const COPY_3D: &str = "A 3D copy: slices of rows of bytes, fixed distances apart on each side.";
const COPY_ATTRIBUTES: &str = "The attributes that consecutive flat copies of a batch share.";
const COPY_FLAGS: &str = "Hints for one copy of a batch.";
const EVENT: &str = "A handle to an event, which marks a point in a stream.";
const EXECUTABLE: &str = "A handle to a graph that is ready to launch.";
const EXTENT: &str = "The size of a region or an allocation.";
const FILL: &str =
    "A fill of rows of elements, as a node of a graph. HIP's field order differs from CUDA's.";
const FLAT_ARRAY_DESCRIPTOR: &str = "The shape and element type of a 1D or 2D array.";
const GRAPH: &str = "A handle to a graph of work.";
const HOST_FUNCTION: &str = "A function that a stream calls on the host.";
const KIND: &str = "Whether each side of a copy is host or device memory.";
const LINEAR_OPERAND: &str = "Linear memory in a batch. It has no origin and no memory type.";
const LOCATION: &str =
    "A GPU or a part of the host, as a hint of where memory lies. Zero gives no hint.";
const LOCATION_TYPE: &str = "What a location's `id` refers to.";
const MEMORY_TYPE: &str = "What one side of a copy is, and so which of its address fields is read.";
const NODE: &str = "A handle to one piece of work in a graph.";
const NODE_TYPE: &str = "The kind of work that a node does.";
const OFFSET: &str = "Where a region starts within an array.";
const OPERAND: &str = "One side of a batch's operation.";
const OPERAND_TYPE: &str = "Whether a side of a batch's operation is linear memory or an array.";
const OPERAND_UNION: &str = "The linear memory or the array of an operand, as its type selects.";
const PARMS: &str = "A 3D copy. Each side is an array or a pointer, never both.";
const PITCHED_POINTER: &str = "Linear memory with its strides.";
const POINTER_ATTRIBUTES: &str =
    "What kind of memory an address is, and where each processor sees it.";
const POINTER_QUESTION: &str = "A fact that can be asked about an address.";
const POSITION: &str = "Where a region starts within an array or linear memory.";
const STATUS: &str = "The status of a call: zero for success, or else the error.";

/// Whether an enum's constant is bound.
pub fn is_bound(constant: &str) -> bool {
    const DEVICE_ATTRIBUTES: [&str; 12] = [
        "ASYNC_ENGINE_COUNT",
        "CAN_MAP_HOST_MEMORY",
        "COMPUTE_CAPABILITY_MAJOR",
        "COMPUTE_CAPABILITY_MINOR",
        "CONCURRENT_MANAGED_ACCESS",
        "INTEGRATED",
        "MANAGED_MEMORY",
        "MAX_PITCH",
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
    if let Some(attribute) = constant.strip_prefix("CU_FUNC_ATTRIBUTE_") {
        return KERNEL_ATTRIBUTES.contains(&attribute);
    }
    // This constant is the number of node types, so each SDK gives it another value.
    !constant.ends_with("GraphNodeTypeCount")
}

pub fn is_status(name: &str) -> bool {
    type_doc(name) == Some(STATUS)
}

pub fn type_doc(name: &str) -> Option<&'static str> {
    Api::ALL.into_iter().flat_map(types).find(|entry| entry.0 == name).map(|entry| entry.1)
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
    const ATTACH_GLOBAL: &str = "Flag for managed memory that any stream may use.";
    match api {
        Api::Cuda => &[
            ("CU_STREAM_LEGACY", "CUstream", LEGACY),
            ("CU_STREAM_PER_THREAD", "CUstream", PER_THREAD),
            ("CU_MEMHOSTALLOC_PORTABLE", "c_uint", PORTABLE),
            ("CU_MEMHOSTALLOC_DEVICEMAP", "c_uint", MAPPED),
            (
                "CU_MEMHOSTALLOC_WRITECOMBINED",
                "c_uint",
                "Flag for pinned memory that the CPU writes quickly, but reads very slowly.",
            ),
            ("CU_MEMHOSTREGISTER_PORTABLE", "c_uint", PORTABLE),
            ("CU_MEMHOSTREGISTER_DEVICEMAP", "c_uint", MAPPED),
            ("CU_MEMHOSTREGISTER_READ_ONLY", "c_uint", READ_ONLY),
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
        ],
    }
}
