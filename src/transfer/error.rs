//! What can be wrong with a copy, and how it is said.

use core::fmt;

/// A side of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The side that is read.
    Source,
    /// The side that is written.
    Destination,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Source => "source",
            Self::Destination => "destination",
        })
    }
}

/// The class of a [`TransferError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TransferErrorKind {
    /// A memory type or a direction is unset, unknown, or at odds with the side's fields.
    MemoryType,
    /// The address or handle that a side uses is null.
    NullAddress,
    /// The destination is read-only.
    ReadOnly,
    /// A pitch is missing, too small or negative.
    Pitch,
    /// A slice height or slice pitch is missing, too small, negative, or not a whole number of rows.
    SliceHeight,
    /// The region ends beyond an operand's length, or beyond an array's extent.
    OutOfBounds,
    /// An origin, a size or an offset exceeds `isize::MAX`.
    Overflow,
    /// The element size is 0, is not that of an array, or is unknown although an array needs it.
    ElementSize,
    /// A level of detail or a reserved pointer is not zero.
    Reserved,
    /// The copy is valid, but this descriptor or executor cannot do it.
    Unsupported,
    /// A batch's operation does not say in which order its source may be read.
    AccessOrder,
}

/// Why a copy is invalid, or does not fit a descriptor.
///
/// It displays the side, the quantity and the numbers:
/// `source pitch 511 is less than x + width = 512 bytes`. The wording may change; the kind will not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TransferError {
    side: Option<Side>,
    fault: Fault,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    MemoryType(u32),
    Direction(u32),
    OperandType(u32),
    AccessOrder(u32),
    HostArray,
    ArrayAndPointer,
    Null,
    NullField { memory: &'static str, field: &'static str },
    ReadOnly,
    MissingPitch,
    MissingSliceHeight,
    Pitch { pitch: usize, least: usize, of: &'static str },
    SliceHeight { slice_height: usize, least: usize, of: &'static str },
    SlicePitch { bytes: usize, pitch: usize },
    OutOfBounds { end: usize, len: usize, row: usize, slice: usize },
    Negative { quantity: Quantity, value: usize },
    ElementOverflow { quantity: Quantity, elements: usize, element_size: usize },
    SliceOverflow { pitch: usize, slice_height: usize },
    EndOverflow { slices: usize, slice_pitch: usize },
    ZeroElementSize,
    UnknownElementSize,
    ArrayElement { of_array: usize, of_copy: usize },
    PartOfElement { bytes: usize, element_size: usize },
    OutsideArray { axis: usize, end: usize, len: usize },
    UnknownFormat(u32),
    PlanarArray(u32),
    VideoInParms,
    VideoWithoutHost,
    LevelOfDetail(usize),
    ReservedPointer,
    DepthIn2d(usize),
    ArraySliceIn2d,
    HostInPeer,
    EmptyInBatch,
    PitchInElements { pitch: usize, element_size: usize },
    HipPitch(usize),
    HipAlignment { quantity: &'static str, value: usize, unit: usize },
    HipEmptyPeer,
    HipSliceHeightWithoutPitch(usize),
    ArrayOnHost,
}

/// One of the numbers that describe a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quantity {
    Origin(usize),
    Extent(usize),
    Pitch,
    SliceHeight,
    SlicePitch,
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Origin(axis) => ["x", "y", "z"][axis],
            Self::Extent(axis) => ["width", "height", "depth"][axis],
            Self::Pitch => "pitch",
            Self::SliceHeight => "slice height",
            Self::SlicePitch => "slice pitch",
        })
    }
}

impl Fault {
    #[inline]
    pub(super) fn on(self, side: Side) -> TransferError {
        TransferError { side: Some(side), fault: self }
    }
}

impl From<Fault> for TransferError {
    #[inline]
    fn from(fault: Fault) -> Self {
        Self { side: None, fault }
    }
}

impl TransferError {
    /// What class of mistake this is.
    pub fn kind(&self) -> TransferErrorKind {
        use {Fault as F, TransferErrorKind as Kind};
        match self.fault {
            F::MemoryType(_)
            | F::Direction(_)
            | F::OperandType(_)
            | F::HostArray
            | F::ArrayAndPointer => Kind::MemoryType,
            F::Null | F::NullField { .. } => Kind::NullAddress,
            F::AccessOrder(_) => Kind::AccessOrder,
            F::ReadOnly => Kind::ReadOnly,
            F::MissingPitch
            | F::HipSliceHeightWithoutPitch(_)
            | F::Pitch { .. }
            | F::Negative { quantity: Quantity::Pitch, .. } => Kind::Pitch,
            F::MissingSliceHeight
            | F::SliceHeight { .. }
            | F::SlicePitch { .. }
            | F::Negative { quantity: Quantity::SliceHeight | Quantity::SlicePitch, .. } => {
                Kind::SliceHeight
            }
            F::OutOfBounds { .. } | F::OutsideArray { .. } => Kind::OutOfBounds,
            F::Negative { .. }
            | F::ElementOverflow { .. }
            | F::SliceOverflow { .. }
            | F::EndOverflow { .. } => Kind::Overflow,
            F::ZeroElementSize
            | F::UnknownElementSize
            | F::UnknownFormat(_)
            | F::ArrayElement { .. }
            | F::PartOfElement { .. } => Kind::ElementSize,
            F::LevelOfDetail(_) | F::ReservedPointer => Kind::Reserved,
            F::DepthIn2d(_)
            | F::ArraySliceIn2d
            | F::PlanarArray(_)
            | F::VideoInParms
            | F::VideoWithoutHost
            | F::HostInPeer
            | F::EmptyInBatch
            | F::PitchInElements { .. }
            | F::HipPitch(_)
            | F::HipAlignment { .. }
            | F::HipEmptyPeer
            | F::ArrayOnHost => Kind::Unsupported,
        }
    }

    /// The side at fault, or `None` if the mistake is in the copy as a whole.
    pub fn side(&self) -> Option<Side> {
        self.side
    }
}

impl fmt::Display for TransferError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(side) = self.side {
            write!(f, "{side} ")?;
        }
        match self.fault {
            Fault::MemoryType(0) => write!(f, "memory type is unset"),
            Fault::MemoryType(code) => {
                write!(f, "memory type {code} is not host, device, array or unified")
            }
            Fault::Direction(code) => write!(f, "kind {code} is not a direction of copy"),
            Fault::OperandType(code) => {
                write!(f, "type {code} is neither a pointer (1) nor an array (2)")
            }
            Fault::AccessOrder(code) => {
                write!(f, "srcAccessOrder is {code}; set it to 1, for the order of the stream")
            }
            Fault::EmptyInBatch => {
                write!(f, "the copy is empty, which a batch refuses; leave it out")
            }
            Fault::PitchInElements { pitch, element_size } => write!(
                f,
                "pitch {pitch} is not a whole number of the array's {element_size}-byte elements, which a batch cannot say"
            ),
            Fault::HostArray => write!(f, "is an array, but kind says that it is host memory"),
            Fault::ArrayAndPointer => write!(f, "has both an array and a pointer; set only one"),
            Fault::Null => write!(f, "is null"),
            Fault::NullField { memory, field } => {
                write!(f, "is {memory}, which is read from {field}, but that field is null")
            }
            Fault::ReadOnly => write!(f, "is read-only; use host_mut or host_mut_ptr"),
            Fault::MissingPitch => write!(
                f,
                "has an origin but no pitch; set pitch to the bytes in a row of the whole buffer"
            ),
            Fault::MissingSliceHeight => write!(
                f,
                "has an origin but no slice height; set slice_height to the rows in a slice of the whole buffer"
            ),
            Fault::Pitch { pitch, least, of } => {
                write!(f, "pitch {pitch} is less than {of} = {least} bytes")
            }
            Fault::SliceHeight { slice_height, least, of } => {
                write!(f, "slice height {slice_height} is less than {of} = {least} rows")
            }
            Fault::SlicePitch { bytes, pitch } => write!(
                f,
                "slice pitch {bytes} is not a multiple of the pitch {pitch}, which no descriptor can say"
            ),
            Fault::OutOfBounds { end, len, row, slice } => {
                write!(
                    f,
                    "region needs {end} bytes, but the buffer has {len}; it ends in row {row} of slice {slice}"
                )
            }
            Fault::Negative { quantity, value } => write!(
                f,
                "{quantity} {value} is {} cast to usize, and cannot be negative",
                value as isize
            ),
            Fault::ElementOverflow { quantity, elements, element_size } => write!(
                f,
                "{quantity} of {elements} elements of {element_size} bytes exceeds isize::MAX"
            ),
            Fault::SliceOverflow { pitch, slice_height } => {
                write!(f, "pitch {pitch} times {slice_height} rows exceeds isize::MAX")
            }
            Fault::EndOverflow { slices, slice_pitch } => {
                write!(f, "region, {slices} x {slice_pitch} bytes, ends beyond the address space")
            }
            Fault::ZeroElementSize => write!(f, "element size is 0"),
            Fault::UnknownElementSize => {
                write!(f, "is an array of unknown element size; build the copy with Transfer::of")
            }
            Fault::ArrayElement { of_array, of_copy } => write!(
                f,
                "is an array of {of_array}-byte elements, but the copy has {of_copy}-byte elements"
            ),
            Fault::PartOfElement { bytes, element_size } => write!(
                f,
                "is an array of {element_size}-byte elements, which an x or a width of {bytes} bytes would split"
            ),
            Fault::OutsideArray { axis, end, len } => write!(
                f,
                "{} + {} is {end}, but the array has only {len}",
                Quantity::Origin(axis),
                Quantity::Extent(axis)
            ),
            Fault::UnknownFormat(code) => {
                write!(f, "array format {code}, with these channels, has no known element size")
            }
            Fault::PlanarArray(code) => write!(
                f,
                "array format {code} is planar; copy each plane, which cuArrayGetPlane or cudaArrayGetPlane gives"
            ),
            Fault::VideoWithoutHost => {
                write!(
                    f,
                    "is a packed video array, which the driver copies only to and from host memory"
                )
            }
            Fault::VideoInParms => {
                write!(f, "is a packed video array, which the runtime copies only in a batch")
            }
            Fault::LevelOfDetail(level) => write!(f, "level of detail is {level}, but must be 0"),
            Fault::ReservedPointer => write!(f, "reserved pointer is not null"),
            Fault::DepthIn2d(depth) => {
                write!(f, "depth is {depth}, but a 2D descriptor holds one slice")
            }
            Fault::ArraySliceIn2d => {
                write!(f, "is an array with z above 0, which a 2D descriptor cannot say")
            }
            Fault::HostInPeer => {
                write!(f, "is host memory, which a runtime's peer copy cannot reach")
            }
            Fault::HipPitch(pitch) => {
                write!(
                    f,
                    "pitch {pitch} is 2 GiB - 1 or more, which HIP takes only in HIP_MEMCPY3D"
                )
            }
            Fault::HipAlignment { quantity, value, unit } => write!(
                f,
                "{quantity} {value} is not a multiple of {unit}; opposite an array, HIP would round it down"
            ),
            Fault::HipSliceHeightWithoutPitch(rows) => write!(
                f,
                "pitch is 0, which makes HIP ignore the slice height of {rows} rows; set the pitch"
            ),
            Fault::HipEmptyPeer => {
                write!(f, "the copy is empty, which HIP's peer copy refuses; skip it")
            }
            Fault::ArrayOnHost => write!(f, "is an array, which the CPU cannot reach"),
        }
    }
}

impl fmt::Debug for TransferError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TransferError({:?}: {self})", self.kind())
    }
}

impl core::error::Error for TransferError {}
