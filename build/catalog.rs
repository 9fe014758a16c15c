//! Which C types and constants are bound, and our documentation of them.

use super::model::Api;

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
        ],
    }
}

const ARRAY: &str = "A handle to an array: GPU memory in a layout of the driver's choosing.";
const ARRAY_DESCRIPTOR: &str = "The shape and element type of an array to create.";
const ARRAY_FORMAT: &str = "How the channels of an array's elements are encoded.";
const CHANNELS: &str = "The element type of an array, as up to four channels.";
const COPY_2D: &str = "A 2D copy: rows of bytes, a fixed distance apart on each side.";
const COPY_3D: &str = "A 3D copy: slices of rows of bytes, fixed distances apart on each side.";
const EXTENT: &str = "The size of a region or an allocation.";
const KIND: &str = "Whether each side of a copy is host or device memory.";
const MEMORY_TYPE: &str = "What one side of a copy is, and so which of its address fields is read.";
const PARMS: &str = "A 3D copy. Each side is an array or a pointer, never both.";
const PITCHED_POINTER: &str = "Linear memory with its strides.";
const POSITION: &str = "Where a region starts within an array or linear memory.";
const STATUS: &str = "The status of a call: zero for success, or else the error.";

pub fn is_status(name: &str) -> bool {
    type_doc(name) == Some(STATUS)
}

pub fn type_doc(name: &str) -> Option<&'static str> {
    Api::ALL.into_iter().flat_map(types).find(|entry| entry.0 == name).map(|entry| entry.1)
}

/// A macro's name, type and documentation.
pub fn constants(api: Api) -> &'static [(&'static str, &'static str, &'static str)] {
    const BLOCKING: &str = "Flag for a stream that takes turns with the legacy default stream.";
    const NON_BLOCKING: &str =
        "Flag for a stream that runs independently of the legacy default stream.";
    const LEGACY: &str = "The default stream that all threads share.";
    const PER_THREAD: &str = "The calling thread's own default stream.";
    match api {
        Api::Cuda => &[
            ("CU_STREAM_LEGACY", "CUstream", LEGACY),
            ("CU_STREAM_PER_THREAD", "CUstream", PER_THREAD),
        ],
        Api::Cudart => &[
            ("cudaStreamDefault", "c_uint", BLOCKING),
            ("cudaStreamNonBlocking", "c_uint", NON_BLOCKING),
            ("cudaStreamLegacy", "cudaStream_t", LEGACY),
            ("cudaStreamPerThread", "cudaStream_t", PER_THREAD),
        ],
        Api::Hip => &[
            ("hipStreamDefault", "c_uint", BLOCKING),
            ("hipStreamNonBlocking", "c_uint", NON_BLOCKING),
            ("hipStreamLegacy", "hipStream_t", LEGACY),
            ("hipStreamPerThread", "hipStream_t", PER_THREAD),
            ("hipHostMallocDefault", "c_uint", "Flag for plain pinned memory."),
        ],
    }
}

pub fn field_doc(owner: &str, field: &str) -> Option<String> {
    let side = match field.get(..3) {
        Some("src") => "Source",
        Some("dst") => "Destination",
        _ => return other_field_doc(owner, field).map(String::from),
    };
    let is_parms = owner.ends_with("Parms");
    let is_hip = owner.to_lowercase().starts_with("hip");
    let doc = match &field[3..] {
        "Device" if is_parms => "GPU, by its ordinal.",
        "Array" if is_parms => "array, or null if the pointer is used.",
        "Pos" => "origin.",
        "Ptr" => "linear memory, or all zero if the array is used.",
        "XInBytes" => "origin within a row, in bytes.",
        "Y" => "origin, in rows.",
        "Z" => "origin, in slices.",
        "LOD" => "level of detail. Must be 0.",
        "MemoryType" => "memory type, which selects the host, device or array field.",
        "Host" => "address, for host memory.",
        "Device" => "address, for device and unified memory.",
        "Array" => "handle, for an array.",
        "Context" => "context, which owns the device memory or the array.",
        "Pitch" if is_hip => {
            "distance between rows, in bytes; 0 means the width. Ignored for an array."
        }
        "Pitch" => "distance between rows, in bytes; 0 means x + width. Ignored for an array.",
        "Height" if is_hip => {
            "distance between slices, in rows; 0 means `Height`. Ignored for an array."
        }
        "Height" => "distance between slices, in rows; 0 means y + `Height`. Ignored for an array.",
        _ => return None,
    };
    Some(format!("{side} {doc}"))
}

fn other_field_doc(owner: &str, field: &str) -> Option<&'static str> {
    Some(match (type_doc(owner)?, field) {
        (ARRAY_DESCRIPTOR, "Width") => "Width, in elements.",
        (ARRAY_DESCRIPTOR, "Height") => "Height, in rows; 0 for a 1D array.",
        (ARRAY_DESCRIPTOR, "Depth") => "Depth, in slices; 0 for a 1D or 2D array.",
        (ARRAY_DESCRIPTOR, "NumChannels") => "Channels in an element: 1, 2 or 4.",
        (ARRAY_DESCRIPTOR, "Flags") => "The vendor's array flags; 0 for a plain array.",
        (CHANNELS, "x") => "Size of the first channel, in bits.",
        (CHANNELS, "y") => "Size of the second channel, in bits; 0 if there is none.",
        (CHANNELS, "z") => "Size of the third channel, in bits; 0 if there is none.",
        (CHANNELS, "w") => "Size of the fourth channel, in bits; 0 if there is none.",
        (_, "Format" | "f") => "Encoding of each channel.",
        (_, "x") if owner == "cudaPos" => {
            "Origin within a row: in elements if either side is an array, or else in bytes."
        }
        (_, "x") => "Origin within a row: in elements for an array, in bytes for linear memory.",
        (_, "y") => "Origin, in rows.",
        (_, "z") => "Origin, in slices.",
        (_, "ptr") => "Address of the first byte.",
        (_, "pitch") => "Distance between rows, in bytes.",
        (_, "xsize") => {
            "Used part of a row, in bytes. CUDA ignores it; HIP refuses more than the pitch."
        }
        (_, "ysize") => "Distance between slices, in rows.",
        (_, "width") => "Width: in elements if an array takes part, or else in bytes.",
        (_, "WidthInBytes") => "Width of the region, in bytes.",
        (_, "Height" | "height") => "Height of the region, in rows.",
        (_, "Depth" | "depth") => "Depth of the region, in slices.",
        (_, "extent") => "Size of the region.",
        (_, "kind") => "Direction of the copy.",
        (_, "reserved0" | "reserved1") => "Must be null.",
        _ => return None,
    })
}

/// Explains the enum constants that a copy meets. The others are documented by their value.
pub fn enum_constant_doc(name: &str) -> Option<&'static str> {
    let letters = name.replace('_', "").to_lowercase();
    let meanings = [
        ("success", "The call succeeded."),
        ("errorinvalidvalue", "An argument or a descriptor's field is wrong."),
        ("erroroutofmemory", "The allocation does not fit."),
        ("errormemoryallocation", "The allocation does not fit."),
        ("errornotinitialized", "The library has not been initialised."),
        ("errorinvalidpitchvalue", "A pitch or a slice height is out of range."),
        ("errorinvalidmemcpydirection", "The copy's `kind` is unknown or contradicts its sides."),
        ("errorstublibrary", "The loaded driver is only a link-time stub."),
        ("errorinsufficientdriver", "The driver is missing, or older than the runtime."),
        ("errornodevice", "There is no GPU."),
        ("errorinvaliddevice", "No GPU has this ordinal."),
        ("errorinvalidcontext", "No valid context is current on this thread."),
        ("errorillegaladdress", "GPU work touched unmapped memory, and the context is lost."),
        (
            "errornotsupported",
            "The operation is unavailable, or the loaded library lacks the function.",
        ),
        ("memorytypehost", "Pageable or pinned host memory, addressed by the host field."),
        ("memorytypedevice", "Device memory, addressed by the device field."),
        ("memorytypearray", "An array, named by the array field."),
        (
            "memorytypeunified",
            "Any memory that the driver can identify, addressed by the device field.",
        ),
        ("memorytypemanaged", "Reported by pointer queries. Not valid in a descriptor."),
        ("memorytypeunregistered", "Reported by pointer queries. Not valid in a descriptor."),
        ("memcpydefault", "The runtime infers both sides from their addresses."),
        ("streamdefault", "The stream takes turns with the legacy default stream."),
        ("streamnonblocking", "The stream runs independently of the legacy default stream."),
    ];
    meanings.into_iter().find(|(ending, _)| letters.ends_with(ending)).map(|(_, doc)| doc)
}
