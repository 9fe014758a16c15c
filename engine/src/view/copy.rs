//! Checks two views against each other, and puts their copy in normal form.

use std::borrow::Cow;

use gpu_memcpy_sys::MemoryKind;

use super::{Transfers, View, ViewError};
use crate::run::cpu;
use crate::shape::{Axis, DST, ONCE, Offset, Overlap, Region, SRC};

/// The largest element that a fill takes, in bytes.
pub const MOST_FILL_BYTES: usize = 256;

/// A checked copy of each element of one [`View`] to the element with the same indices in another.
///
/// Give it to [`Copier::copy_view`](crate::Copier::copy_view), turn it into
/// [descriptors](Self::transfers) for any vendor, or [run it on the CPU](Self::run_on_host).
///
/// ```
/// use gpu_memcpy::{Layout, View, ViewCopy};
/// use gpu_memcpy_sys::Operand;
///
/// let (matrix, mut transposed) = ([1_u16, 2, 3, 4, 5, 6], [0_u16; 6]);
/// let copy = ViewCopy::new(
///     View::of::<u16>(Operand::host(&matrix), Layout::packed(&[2, 3])?.permute(&[1, 0])?)?,
///     View::of::<u16>(Operand::host_mut(&mut transposed), Layout::packed(&[3, 2])?)?,
/// )?;
/// // SAFETY: both sides are host slices, and any bytes make a `u16`.
/// unsafe { copy.run_on_host() };
/// assert_eq!(transposed, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), gpu_memcpy::ViewError>(())
/// ```
#[derive(Clone, Debug)]
pub struct ViewCopy<'a> {
    /// The copy without its selected axis, if it has one. This is `None` if the copy is empty.
    pub(crate) region: Option<Region>,
    pub(crate) kinds: [MemoryKind; 2],
    pub(super) entries: Entries<'a>,
}

/// The selected axis, along which the region is copied once for each entry. A copy with no
/// selection has one entry.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entries<'a> {
    pub len: usize,
    /// The axis's stride on each side, in bytes.
    strides: [isize; 2],
    /// A side with no indices takes its entries in order.
    indices: [Option<&'a [usize]>; 2],
}

impl Entries<'_> {
    pub fn offset(&self, entry: usize) -> Offset {
        [SRC, DST].map(|side| {
            self.indices[side].map_or(entry, |indices| indices[entry]) as isize * self.strides[side]
        })
    }
}

impl<'a> ViewCopy<'a> {
    /// A copy from `src` to `dst`. The source may repeat elements, and the two may overlap.
    ///
    /// # Errors
    /// The shapes or the element sizes differ, the sides select along different axes, or the
    /// destination is read-only or may repeat an element. It may repeat one if it selects an index
    /// twice, or if a stride is smaller than the span of the axes with smaller strides, ignoring signs.
    pub fn new(src: View<'a>, dst: View<'a>) -> Result<Self, ViewError> {
        if src.shape != dst.shape {
            let (from, to) = (src.shape(), dst.shape());
            match (0..from.len().min(to.len())).find(|&axis| from[axis] != to[axis]) {
                Some(axis) if from.len() == to.len() => refuse!(
                    Shape,
                    "the source's shape {from:?} and the destination's {to:?} differ in axis {axis}"
                ),
                _ => refuse!(
                    Shape,
                    "the source's shape {from:?} and the destination's {to:?} differ in their number of axes"
                ),
            }
        }
        if src.element_size != dst.element_size {
            refuse!(
                ElementSize,
                "the source's elements have {} bytes, but the destination's have {}",
                src.element_size,
                dst.element_size
            );
        }
        if let (Some(from), Some(to)) = (src.selection, dst.selection) {
            if from.axis != to.axis {
                refuse!(
                    Selection,
                    "the source selects along axis {}, but the destination along axis {}",
                    from.axis,
                    to.axis
                );
            }
        }
        dst.check_as_destination()?;
        Ok(Self::of_checked([&src, &dst]))
    }

    /// Checks a fill of `dst` with `element`. A fill has no source, so the result has `dst` as both
    /// sides, which lets it share the normal form of a copy.
    pub(crate) fn for_fill(dst: &View<'a>, element: &[u8]) -> Result<Self, ViewError> {
        if element.len() != dst.element_size || element.len() > MOST_FILL_BYTES {
            refuse!(
                ElementSize,
                "a fill needs one element of the view, which has {} bytes and may have {MOST_FILL_BYTES}, but it got {} bytes",
                dst.element_size,
                element.len()
            );
        }
        dst.check_as_destination().map(|()| Self::of_checked([dst, dst]))
    }

    fn of_checked(views: [&View<'a>; 2]) -> Self {
        let View { shape, element_size, .. } = views[DST];
        let kinds = views.map(|view| view.memory.kind());
        let mut entries = Entries {
            len: 1,
            strides: [0; 2],
            indices: views.map(|view| Some(view.selection?.indices)),
        };
        if shape.contains(&0) {
            return Self { region: None, kinds, entries };
        }
        // An axis of length 1 may have any stride, so multiplying that one could overflow.
        let strides = |axis: usize| {
            views.map(|View { layout, .. }| {
                if layout.shape()[axis] > 1 {
                    layout.strides()[axis] * *element_size as isize
                } else {
                    0
                }
            })
        };
        let selected = views.iter().find_map(|view| Some(view.selection?.axis));
        if let Some(axis) = selected {
            (entries.len, entries.strides) = (shape[axis], strides(axis));
        }
        let axes = (0..shape.len()).filter(|&axis| Some(axis) != selected);
        let start = views.map(|view| {
            view.memory.address().expose_provenance() + view.layout.offset() * element_size
        });
        let region = Region::new(
            start,
            *element_size,
            axes.map(|axis| Axis { len: shape[axis], strides: strides(axis) }),
        );
        Self { region: Some(region), kinds, entries }
    }

    /// The offsets at which the region is copied: one for each selected entry, or else a single zero.
    pub(crate) fn offsets(&self) -> Cow<'static, [Offset]> {
        match self.entries.indices {
            [None, None] => ONCE.into(),
            _ => (0..self.entries.len).map(|entry| self.entries.offset(entry)).collect(),
        }
    }

    /// Whether a byte may belong to both sides, going by their addresses.
    ///
    /// `false` means that the sides share no byte. `true` can be a false alarm, but only if a side
    /// has a selection, or if the strides interleave so irregularly that a short search cannot tell.
    pub fn may_overlap(&self) -> bool {
        self.may_overlap_at(&self.offsets())
    }

    /// The same as `may_overlap`, for a caller that has the copy's `offsets` already.
    pub(crate) fn may_overlap_at(&self, offsets: &[Offset]) -> bool {
        self.region.as_ref().is_some_and(|region| match offsets {
            [[0, 0]] => region.overlap() != Overlap::None,
            [offset] => region.moved(*offset).overlap() != Overlap::None,
            _ => region.may_overlap_at(offsets, self.entries.strides),
        })
    }

    /// The same copy as 2D and 3D copies, which convert to any vendor's descriptors.
    ///
    /// The axes are sorted, flipped and merged to keep the transfers few, but their number and order
    /// may change. A descriptor cannot reverse or repeat, so reversing a vector takes one transfer for
    /// each element. The transfers do not handle overlap, so ask [`may_overlap`](Self::may_overlap) first.
    pub fn transfers(&self) -> Transfers<'a> {
        Transfers::of(self)
    }

    /// Does the copy on the CPU, reading every address as host memory, whatever its kind.
    ///
    /// If the sides [may overlap](Self::may_overlap), the copy goes through a temporary buffer of its
    /// own size, so the result is as if the whole source had been read first.
    ///
    /// # Safety
    /// Every element of the source must be readable by the CPU, and every element of the
    /// destination writable; an address given as an integer must have exposed provenance. During
    /// the call no other thread may write those elements or read the destination's. The bytes
    /// written must be valid for the destination's type.
    pub unsafe fn run_on_host(&self) {
        let Some(region) = &self.region else { return };
        let offsets = self.offsets();
        if !self.may_overlap_at(&offsets) {
            // SAFETY: the caller vouches for the elements, and the sides share none.
            return unsafe { cpu::copy(region, &offsets) };
        }
        let mut buffer = Vec::<u8>::with_capacity(region.bytes() * offsets.len());
        for (region, offsets) in region.through_each(
            &offsets,
            buffer.as_mut_ptr().expose_provenance(),
            region.bytes(),
            SRC,
        ) {
            // SAFETY: as above, and the buffer has room for every entry.
            unsafe { cpu::copy(&region, &offsets) };
        }
    }
}
