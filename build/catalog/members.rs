//! Our documentation of fields and of enum constants.

use super::Role::*;
use super::role_of;

pub fn field_doc(owner: &str, field: &str) -> Option<String> {
    let side = match field.get(..3).filter(|_| role_of(owner) != Some(Fill)) {
        Some("src") => "Source",
        Some("dst") => "Destination",
        _ => return other_field_doc(owner, field).map(String::from),
    };
    let is_parms = owner.ends_with("Parms");
    let is_hip = owner.to_lowercase().starts_with("hip");
    let doc = match &field[3..] {
        "Device" if is_parms => "GPU, by its ordinal.",
        "Array" if is_parms => "array, or null if the pointer is used.",
        "" => "operand.",
        "AccessOrder" => {
            "order of access. It must be set. Only stream order behaves like an ordinary copy."
        }
        "LocHint" => "location, as a hint.",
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
            "distance between slices, in rows; 0 means `Height`. Ignored for an array, or if the pitch is 0."
        }
        "Height" => "distance between slices, in rows; 0 means y + `Height`. Ignored for an array.",
        _ => return None,
    };
    Some(format!("{side} {doc}"))
}

fn other_field_doc(owner: &str, field: &str) -> Option<&'static str> {
    Some(match (role_of(owner)?, field) {
        (ArrayDescriptor | FlatArrayDescriptor, "Width") => "Width, in elements.",
        (ArrayDescriptor | FlatArrayDescriptor, "Height") => "Height, in rows; 0 for a 1D array.",
        (ArrayDescriptor, "Depth") => "Depth, in slices; 0 for a 1D or 2D array.",
        (ArrayDescriptor | FlatArrayDescriptor, "NumChannels") => {
            "Channels in an element: 1, 2 or 4."
        }
        (ArrayDescriptor, "Flags") => "The vendor's array flags; 0 for a plain array.",
        (Channels, "x") => "Size of the first channel, in bits.",
        (Channels, "y") => "Size of the second channel, in bits; 0 if there is none.",
        (Channels, "z") => "Size of the third channel, in bits; 0 if there is none.",
        (Channels, "w") => "Size of the fourth channel, in bits; 0 if there is none.",
        (Fill, "dst") => "Address of the first element.",
        (Fill, "value") => "The value, of which the low `elementSize` bytes are used.",
        (Fill, "elementSize") => "Size of an element, in bytes: 1, 2 or 4.",
        (Fill, "width") => "Width, in elements.",
        (Offset, "x") => "Origin within a row, in elements.",
        (Launch, "gridDimX" | "gridDimY" | "gridDimZ") => "Blocks along this axis of the grid.",
        (Launch, "blockDimX" | "blockDimY" | "blockDimZ") => "Threads along this axis of a block.",
        (Launch, "sharedMemBytes") => "Dynamic shared memory of each block, in bytes.",
        (Launch, "hStream") => "The stream.",
        (Launch, "attrs") => "The options, or null.",
        (Launch, "numAttrs") => "The number of options.",
        (Location, "type") => "What `id` refers to.",
        (Location, "id") => "The ordinal of a GPU or of a NUMA node.",
        (Operand, "type") => "Which member of `op` is in use.",
        (Operand, "op") => "The memory.",
        (OperandUnion, "ptr") => "Linear memory.",
        (OperandUnion, "array") => "An array.",
        (LinearOperand, "rowLength") => {
            "Distance between rows, in the units of the width; 0 means the width."
        }
        (LinearOperand, "layerHeight") => "Distance between slices, in rows; 0 means the height.",
        (LinearOperand, "locHint") => "Where the memory lies, as a hint.",
        (ArrayOperand, "array") => "The array's handle.",
        (ArrayOperand, "offset") => "Where the region starts.",
        (BatchOp | CopyAttributes, "flags") => "Hints for the copy; 0 for none.",
        (PointerAttributes, "type") => "The kind of memory.",
        (PointerAttributes, "device") => "The ordinal of the GPU that the memory belongs to.",
        (PointerAttributes, "devicePointer") => "The address that this thread's GPU uses, or null.",
        (PointerAttributes, "hostPointer") => "The address that the CPU uses, or null.",
        (PointerAttributes, "isManaged") => "Not zero for managed memory.",
        (PointerAttributes, "allocationFlags") => "The flags that the memory was allocated with.",
        (PointerAttributes, "reserved") => {
            "Room that CUDA 13 and later may write. Start it at zero."
        }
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
    // These end like a descriptor's memory types, but are the answers of a pointer query, so the
    // meanings below do not apply.
    if name.starts_with("cudaMemoryType") {
        return None;
    }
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
        ("accessorderstream", "The source is read in the order of the stream."),
        (
            "accessorderduringapicall",
            "Asks for the source to be read before the call returns, perhaps ahead of earlier work. CUDA may still read a pageable source later.",
        ),
        ("accessorderany", "The source is read at any time, perhaps ahead of earlier work."),
        ("streamdefault", "The stream synchronises with the legacy default stream."),
        ("streamnonblocking", "The stream runs independently of the legacy default stream."),
    ];
    meanings.into_iter().find(|(ending, _)| letters.ends_with(ending)).map(|(_, doc)| doc)
}
