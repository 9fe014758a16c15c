//! The vendor-neutral copy: its rules, its errors and its CPU executor.

#[macro_use]
pub(crate) mod batch_style;
#[macro_use]
pub(crate) mod driver_style;
#[macro_use]
pub(crate) mod runtime_style;
mod array;
mod dialect;
mod error;
mod operand;
mod overlap;
mod place;

use core::marker::PhantomData;

pub(crate) use array::ArrayFormat;
pub(crate) use dialect::Dialect;
use error::{Fault, Quantity};
pub use error::{Side, TransferError, TransferErrorKind};
pub use operand::{DeviceAddress, Operand};
pub use place::MemoryKind;
use place::Place;

/// One checked 2D or 3D copy, for any vendor.
///
/// It converts to each of the twelve descriptors, with every stride written out and linear origins
/// folded into the address, so that CUDA and HIP read it alike. Two transfers are equal if
/// they have the same kinds of memory, first bytes, strides, extent and element size.
///
/// ```
/// use gpu_memcpy_sys::{Operand, Transfer};
///
/// let image: [u16; 12] = [0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23];
/// let mut crop = [0_u16; 4];
/// let source = Operand::host(&image).pitch(8).at([1, 1, 0]);
/// let transfer = Transfer::of::<u16>(source, Operand::host_mut(&mut crop), [2, 2, 1])?;
/// // SAFETY: both sides are host slices, and any bytes make a `u16`.
/// unsafe { transfer.run_on_host() }?;
/// assert_eq!(crop, [11, 12, 21, 22]);
/// # Ok::<(), gpu_memcpy_sys::TransferError>(())
/// ```
///
/// # Borrows
///
/// A transfer borrows the slices of its operands. **A descriptor does not**: keep the memory alive
/// and untouched until the copy ends. The source cannot be dropped while a transfer is in use:
///
/// ```compile_fail,E0505
/// # use gpu_memcpy_sys::{Operand, Transfer};
/// let source = vec![0_u8; 4];
/// let transfer = Transfer::of::<u8>(Operand::host(&source), Operand::device(64_u64, 4), [4, 1, 1]);
/// drop(source);
/// transfer.unwrap();
/// ```
///
/// It cannot be written:
///
/// ```compile_fail,E0506
/// # use gpu_memcpy_sys::{Operand, Transfer};
/// let mut source = [0_u8; 4];
/// let transfer = Transfer::of::<u8>(Operand::host(&source), Operand::device(64_u64, 4), [4, 1, 1]);
/// source[0] = 1;
/// transfer.unwrap();
/// ```
///
/// And the destination cannot be read:
///
/// ```compile_fail,E0503
/// # use gpu_memcpy_sys::{Operand, Transfer};
/// let mut target = [0_u8; 4];
/// let transfer = Transfer::of::<u8>(Operand::device(64_u64, 4), Operand::host_mut(&mut target), [4, 1, 1]);
/// let first = target[0];
/// transfer.unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer<'a> {
    src: Place,
    dst: Place,
    /// Bytes, rows and slices.
    extent: [usize; 3],
    /// `None` for an empty copy, and for one that was described in bytes with no array of a known
    /// shape.
    element_size: Option<usize>,
    borrow: PhantomData<&'a ()>,
}

impl_send_sync!(Transfer<'_>);

impl<'a> Transfer<'a> {
    /// Every empty copy becomes this one. Its addresses are dummies, so the caller's operands never
    /// reach the vendor.
    const EMPTY: Self = Self::checked(Place::DUMMY, Place::DUMMY, [0; 3], None);

    /// A copy of `extent` = `[width, height, depth]`, where the width and the operands' x origins
    /// count elements of type `T`. If an array takes part, `T` must have the size of its elements.
    /// A 2D copy has depth 1: with depth 0 it is empty.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    #[inline]
    pub fn of<T>(
        src: Operand<'a>,
        dst: Operand<'a>,
        extent: [usize; 3],
    ) -> Result<Self, TransferError> {
        Self::new(src, dst, extent, size_of::<T>())
    }

    /// The same as [`of`](Self::of), for elements of `element_size` bytes.
    ///
    /// Any zero in `extent` makes a valid empty copy, whatever the operands are.
    ///
    /// # Errors
    /// A stride is missing or too small, a slice pitch is not a multiple of the pitch, the region
    /// leaves an operand's length, the destination is read-only, an address is null, `element_size`
    /// is 0, or a size exceeds `isize::MAX`. An array's element size and extent are checked unless it
    /// comes from [`Operand::array`].
    #[inline]
    pub fn new(
        src: Operand<'a>,
        dst: Operand<'a>,
        extent: [usize; 3],
        element_size: usize,
    ) -> Result<Self, TransferError> {
        Self::counted_in(element_size, src, dst, extent, Some(element_size))
    }

    /// A copy whose width and x origins count bytes. It has an element size only if an operand
    /// is an array of a known shape.
    pub(crate) fn of_bytes(
        src: Operand<'a>,
        dst: Operand<'a>,
        extent: [usize; 3],
    ) -> Result<Self, TransferError> {
        Self::counted_in(1, src, dst, extent, src.array_element_size().or(dst.array_element_size()))
    }

    /// Checks a copy whose width and x origins count units of `unit` bytes.
    #[inline]
    fn counted_in(
        unit: usize,
        src: Operand<'a>,
        dst: Operand<'a>,
        extent: [usize; 3],
        element_size: Option<usize>,
    ) -> Result<Self, TransferError> {
        if extent.contains(&0) {
            return Ok(Self::EMPTY);
        }
        if element_size == Some(0) {
            return Err(Fault::ZeroElementSize.into());
        }
        if !dst.is_writable() {
            return Err(Fault::ReadOnly.on(Side::Destination));
        }
        let extent = [place::in_bytes(Quantity::Extent(0), extent[0], unit)?, extent[1], extent[2]];
        let src = src.place(extent, unit, element_size).map_err(|fault| fault.on(Side::Source))?;
        let dst =
            dst.place(extent, unit, element_size).map_err(|fault| fault.on(Side::Destination))?;
        for (side, place, other) in [(Side::Source, &src, &dst), (Side::Destination, &dst, &src)] {
            if place.encoding == array::Encoding::PackedVideo && other.kind != MemoryKind::Host {
                return Err(Fault::VideoWithoutHost.on(side));
            }
        }
        Ok(Self::checked(src, dst, extent, element_size))
    }

    const fn checked(
        src: Place,
        dst: Place,
        extent: [usize; 3],
        element_size: Option<usize>,
    ) -> Self {
        Self { src, dst, extent, element_size, borrow: PhantomData }
    }

    /// Whether the copy moves no bytes. Its descriptors then have a zero extent and dummy addresses.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.extent[0] == 0
    }

    /// The source, as an operand. Linear memory is cut down to the region: it starts at the
    /// region's first byte, ends at its last, and has both strides set. An array keeps its origin,
    /// and a host source is read-only. An empty copy has a dummy operand of length 0.
    #[inline]
    pub fn src(&self) -> Operand<'a> {
        Operand::of_place(&self.src, self.extent, self.element_size.unwrap_or(1), Side::Source)
    }

    /// The destination, in the same form as the [source](Self::src).
    #[inline]
    pub fn dst(&self) -> Operand<'a> {
        Operand::of_place(&self.dst, self.extent, self.element_size.unwrap_or(1), Side::Destination)
    }

    /// The size of the region in elements, rows and slices. With no element size, the width counts
    /// bytes. An empty copy has three zeros.
    #[inline]
    pub fn extent(&self) -> [usize; 3] {
        [self.extent[0] / self.element_size.unwrap_or(1), self.extent[1], self.extent[2]]
    }

    /// The size of the region in bytes, rows and slices.
    #[inline]
    pub fn extent_in_bytes(&self) -> [usize; 3] {
        self.extent
    }

    /// The size of an element in bytes. It is `None` for an empty copy, and for one that was read
    /// from a descriptor. A copy from [`Memcpy3DParams`](crate::Memcpy3DParams) has it only if an
    /// operand is an array of a known shape.
    #[inline]
    pub fn element_size(&self) -> Option<usize> {
        self.element_size
    }

    /// Does the copy on the CPU, reading every linear address as host memory, whatever its kind.
    ///
    /// Use it as a reference, or to test geometry with no GPU. Where the two regions overlap, the
    /// resulting bytes are unspecified; [`may_overlap`](Self::may_overlap) tells beforehand.
    ///
    /// # Errors
    /// A side is an array.
    ///
    /// # Safety
    /// Every row of the source must be readable by the CPU, and every row of the destination
    /// writable. An address that was given as an integer must have exposed provenance. During the
    /// call, no other thread may write any of those rows or read the destination's, not even
    /// through a copy of this transfer. The bytes written must be valid for the destination's type.
    pub unsafe fn run_on_host(&self) -> Result<(), TransferError> {
        self.refuse(|place| place.kind == MemoryKind::Array, Fault::ArrayOnHost)?;
        let [width, height, depth] = self.extent;
        for z in 0..depth {
            for y in 0..height {
                // SAFETY: the caller vouches for both rows, and `copy_to` allows overlap.
                unsafe { self.src.row(y, z).copy_to(self.dst.row(y, z), width) };
            }
        }
        Ok(())
    }

    /// Fails with `fault` on the first side for which `is_refused` is true.
    #[inline]
    fn refuse(
        &self,
        is_refused: impl Fn(&Place) -> bool,
        fault: Fault,
    ) -> Result<(), TransferError> {
        match (is_refused(&self.src), is_refused(&self.dst)) {
            (true, _) => Err(fault.on(Side::Source)),
            (_, true) => Err(fault.on(Side::Destination)),
            _ => Ok(()),
        }
    }
}
