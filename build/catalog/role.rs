//! What a bound type is for. The APIs mirror each other, so most roles have a type in several of them.

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    AccessOrder,
    Array,
    ArrayDescriptor,
    ArrayFormat,
    ArrayOperand,
    BatchOp,
    CaptureMode,
    CaptureStatus,
    Channels,
    Copy2d,
    Copy3d,
    CopyAttributes,
    CopyFlags,
    Event,
    Executable,
    Extent,
    Fill,
    FlatArrayDescriptor,
    Graph,
    HostFunction,
    Kind,
    Launch,
    LinearOperand,
    Location,
    LocationType,
    MemoryType,
    MipmappedArray,
    Node,
    NodeType,
    Offset,
    Operand,
    OperandType,
    OperandUnion,
    Parms,
    PitchedPointer,
    PointerAttributes,
    PointerQuestion,
    Position,
    Status,
    /// A type with documentation of its own.
    Other(&'static str),
}

impl Role {
    pub fn doc(self) -> &'static str {
        match self {
            Self::AccessOrder => "When a batch may read a source. Zero is an error.",
            Self::Array => "A handle to an array: GPU memory in a layout of the driver's choosing.",
            Self::ArrayDescriptor => "The shape and element type of an array to create.",
            Self::ArrayFormat => "How the channels of an array's elements are encoded.",
            Self::ArrayOperand => "An array in a batch.",
            Self::BatchOp => {
                "One 3D copy of a batch. All zero is invalid, so start from a `Transfer`."
            }
            Self::CaptureMode => {
                "Which threads are forbidden to make calls that could break a capture."
            }
            Self::CaptureStatus => "Whether a stream is being captured.",
            Self::Channels => "The element type of an array, as up to four channels.",
            Self::Copy2d => "A 2D copy: rows of bytes, a fixed distance apart on each side.",
            Self::Copy3d => {
                "A 3D copy: slices of rows of bytes, fixed distances apart on each side."
            }
            Self::CopyAttributes => "The attributes that consecutive flat copies of a batch share.",
            Self::CopyFlags => "Hints for one copy of a batch.",
            Self::Event => "A handle to an event, which marks a point in a stream.",
            Self::Executable => "A handle to a graph that is ready to launch.",
            Self::Extent => "The size of a region or an allocation.",
            Self::Fill => {
                "A fill of rows of elements, as a node of a graph. HIP's field order differs from CUDA's."
            }
            Self::FlatArrayDescriptor => "The shape and element type of a 1D or 2D array.",
            Self::Graph => "A handle to a graph of work.",
            Self::HostFunction => "A function that a stream calls on the host.",
            Self::Kind => "Whether each side of a copy is host or device memory.",
            Self::Launch => "The dimensions and the stream of a kernel's launch.",
            Self::LinearOperand => "Linear memory in a batch. It has no origin and no memory type.",
            Self::Location => {
                "A GPU or a part of the host, as a hint of where memory lies. Zero gives no hint."
            }
            Self::LocationType => "What a location's `id` refers to.",
            Self::MemoryType => {
                "What one side of a copy is, and so which of its address fields is read."
            }
            Self::MipmappedArray => {
                "A handle to a chain of arrays, each half as large as the one before."
            }
            Self::Node => "A handle to one piece of work in a graph.",
            Self::NodeType => "The kind of work that a node does.",
            Self::Offset => "Where a region starts within an array.",
            Self::Operand => "One side of a batch's operation.",
            Self::OperandType => {
                "Whether a side of a batch's operation is linear memory or an array."
            }
            Self::OperandUnion => {
                "The linear memory or the array of an operand, as its type selects."
            }
            Self::Parms => "A 3D copy. Each side is an array or a pointer, never both.",
            Self::PitchedPointer => "Linear memory with its strides.",
            Self::PointerAttributes => {
                "What kind of memory an address is, and where each processor sees it."
            }
            Self::PointerQuestion => "A fact that can be asked about an address.",
            Self::Position => "Where a region starts within an array or linear memory.",
            Self::Status => "The status of a call: zero for success, or else the error.",
            Self::Other(doc) => doc,
        }
    }
}
