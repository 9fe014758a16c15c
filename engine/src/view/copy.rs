//! Checks two views against each other, and puts their copy in normal form.

use std::marker::PhantomData;

use gpu_memcpy_sys::{MemoryKind, Side};

use super::{Transfers, View, ViewError, ViewErrorKind};
use crate::conversion::{Conversion, MOST_CHANNELS};
use crate::facts::{Claim, Claims, Memory};
use crate::hint::{cold_path, unlikely};
use crate::shape::{Axis, DST, Effect, Operation, SRC};

/// The largest element that a fill takes, in bytes.
const MOST_FILL_BYTES: usize = 256;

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
/// unsafe { copy.run_on_host() }?;
/// assert_eq!(transposed, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), gpu_memcpy::CopyError>(())
/// ```
#[derive(Clone, Debug)]
pub struct ViewCopy<'a> {
    /// This is `None` if the copy writes nothing.
    pub(crate) operation: Option<Operation>,
    pub(crate) claims: Claims,
    /// The operation points to the views' memory and to their indices.
    views: PhantomData<&'a [usize]>,
}

impl<'a> ViewCopy<'a> {
    /// A copy from `src` to `dst`. The source may repeat elements, and the two may overlap.
    ///
    /// # Errors
    /// The shapes or the element sizes differ, the sides select along different axes, or indices lie
    /// within the destination. Or the destination is read-only or may repeat an element. It may repeat
    /// one if [`select`](View::select) has an index twice, or if a stride is smaller than the span of the
    /// axes with smaller strides, ignoring signs.
    #[inline]
    pub fn new(src: View<'a>, dst: View<'a>) -> Result<Self, ViewError> {
        let mut copy = Self::empty();
        copy.describe(&src, &dst, None).map(|()| copy)
    }

    /// The same as [`new`](Self::new), but each element is converted on its way.
    ///
    /// # Errors
    /// As for [`new`](Self::new). Or a side's elements do not have the size of its scalar or are not
    /// aligned to it, or the conversion does not have one scale and one bias for each index of its axis.
    pub fn converting(
        src: View<'a>,
        dst: View<'a>,
        conversion: Conversion,
    ) -> Result<Self, ViewError> {
        let mut copy = Self::empty();
        copy.describe(&src, &dst, Some(conversion)).map(|()| copy)
    }

    /// A copy that writes nothing yet. A copy is described in place, because moving one takes a large part of
    /// a small call's time.
    #[inline]
    pub(crate) fn empty() -> Self {
        let claims = Claims::of([Claim::Declared(MemoryKind::Unified); 2]);
        Self { operation: None, claims, views: PhantomData }
    }

    /// Makes an empty copy that of `src` to `dst`.
    #[inline]
    pub(crate) fn describe(
        &mut self,
        src: &View<'a>,
        dst: &View<'a>,
        conversion: Option<Conversion>,
    ) -> Result<(), ViewError> {
        check_shapes(src.shape(), dst.shape(), None)?;
        check_elements([src, dst], conversion.as_ref())?;
        dst.check_writable()?;
        dst.check_no_repeats()?;
        self.describe_checked([src, dst], conversion.into())
    }

    /// Checks a fill of `dst` with `element`.
    pub(crate) fn filling(dst: &View<'a>, element: &[u8]) -> Result<Self, ViewError> {
        if element.len() != dst.element_size || element.len() > MOST_FILL_BYTES {
            refuse!(
                ElementSize,
                "a fill needs one element of the view, which has {} bytes and may have {MOST_FILL_BYTES}, but it got {} bytes",
                dst.element_size,
                element.len()
            );
        }
        dst.check_writable()?;
        let mut fill = Self::empty();
        fill.describe_checked([dst, dst], Effect::Fill(element.into()))?;
        if let Some(operation) = &mut fill.operation {
            operation.may_repeat |= dst.check_no_repeats().is_err();
        }
        Ok(fill)
    }

    /// The source gives the shape. Nothing else of it is used if the effect is a fill.
    pub(super) fn describe_checked(
        &mut self,
        views: [&View<'a>; 2],
        mut effect: Effect,
    ) -> Result<(), ViewError> {
        let (shape, element_size) = (views[SRC].shape(), views[DST].element_size);
        let selections = views.map(|view| view.selection.as_deref());
        let claims = &mut self.claims;
        claims.sides = views.map(|view| view.claim);
        let has_no_entries =
            |side: usize| selections[side].is_some_and(|selection| selection.list.limit == 0);
        if unlikely(views[SRC].layout.is_empty()) {
            return Ok(());
        }
        let mut row_len = if matches!(effect, Effect::Copy) { element_size } else { 1 };
        // An axis of length 0 has nothing to copy, but its indices must still be read, since they may be bad.
        let has_empty_axis = has_no_entries(SRC) || has_no_entries(DST);
        if unlikely(has_empty_axis) {
            (effect, row_len) = (Effect::Fill([0].into()), element_size);
        }
        let channel_axis = if let Effect::Convert(conversion) = &effect {
            cold_path();
            conversion.channel_axis()
        } else {
            None
        };
        let first_side = if unlikely(matches!(effect, Effect::Fill(_))) { DST } else { SRC };

        let operation = self.operation.insert(Operation::row([0; 2], row_len, effect));
        claims.sides[..first_side].fill(Claim::Known(Memory::Pattern));
        let selected = selections.into_iter().flatten().next().map(|selection| selection.axis);
        let (sizes, [src, dst]) =
            (operation.element_sizes(), views.map(|view| view.layout.strides()));
        let src_size = if first_side == SRC { views[SRC].element_size } else { 0 };
        // The axes of most small copies are in normal form as they come.
        let (mut inner, mut is_normal) = (Axis::default(), true);
        for (index, ((&len, src), dst)) in shape.iter().zip(src).zip(dst).enumerate().rev() {
            let axis = Axis {
                len,
                // These can wrap only if the length is 1.
                strides: [
                    src.wrapping_mul(src_size as isize),
                    dst.wrapping_mul(element_size as isize),
                ],
                channel_step: (Some(index) == channel_axis).into(),
                is_entries: Some(index) == selected,
            };
            if len == 1 || axis.continues_row(operation.row_len, sizes) {
                operation.row_len *= len;
                is_normal &= len == 1 || operation.axes.is_empty();
                continue;
            }
            is_normal &= axis.strides[DST] > inner.strides[DST]
                && !axis.is_entries
                && !inner.is_continued_by(&axis);
            operation.axes.push(axis);
            inner = axis;
        }
        for side in first_side..=DST {
            operation.start[side] = views[side].first_address();
            if let Some(selection) = selections[side] {
                cold_path();
                (operation.lists[side], claims.lists[side]) =
                    (Some(selection.list.clone()), selection.claim);
            }
        }
        if unlikely(has_empty_axis) {
            if let Some(selection) =
                selections[SRC].filter(|selection| !selection.list.is_checked())
            {
                (operation.lists[SRC], claims.lists[SRC]) =
                    (Some(selection.list.as_mask().into()), selection.claim);
            }
            if has_no_entries(DST) {
                (operation.start[DST], claims.sides[DST]) = (0, Claim::Known(Memory::Pattern));
            }
        }
        operation.may_repeat = operation.lists[DST].as_ref().is_some_and(|list| !list.is_checked());
        if unlikely(!is_normal) {
            operation.normalise();
        }

        if unlikely(operation.has_lists()) {
            check_indices_are_kept(operation)?;
            operation.make_even_entries_an_axis();
        }
        Ok(())
    }

    /// Whether a byte may belong to both sides, going by their addresses.
    ///
    /// `false` means that the sides share no byte. `true` can be a false alarm, but only if a side
    /// has a selection, or if the strides interleave so irregularly that a short search cannot tell.
    pub fn may_overlap(&self) -> bool {
        self.operation.as_ref().is_some_and(Operation::may_overlap)
    }

    /// The same copy as 2D and 3D copies, which convert to any vendor's descriptors.
    ///
    /// The axes are sorted, flipped and merged to keep the transfers few, but their number and order
    /// may change. A descriptor cannot reverse or repeat, so reversing a vector takes one transfer for
    /// each element.
    ///
    /// # Errors
    /// The copy converts, selects by [`Indices`](crate::Indices), or [may overlap](Self::may_overlap).
    pub fn transfers(&self) -> Result<Transfers<'a>, ViewError> {
        if let Some(copy) = &self.operation {
            if matches!(copy.effect, Effect::Convert(_)) {
                refuse!(Unsupported, "a descriptor cannot convert elements");
            }
            if copy.has_unchecked_indices() {
                refuse!(
                    Unsupported,
                    "a descriptor cannot read indices; use `select` in place of `select_by`"
                );
            }
            if copy.may_overlap() {
                refuse!(
                    Unsupported,
                    "the sides may overlap, so descriptors could overwrite what they have yet to read"
                );
            }
        }
        let kinds = self.claims.sides.map(|claim| match claim {
            Claim::Declared(kind) => kind,
            Claim::Known(_) => MemoryKind::Unified,
        });
        Ok(Transfers::of(self.operation.as_ref(), kinds))
    }
}

fn check_indices_are_kept(operation: &Operation) -> Result<(), ViewError> {
    for list in operation.lists.iter().flatten() {
        if operation.may_write(list.addresses(operation.entry_range())) {
            refuse!(
                Selection,
                "the indices at {:#x} lie within the destination, which would overwrite them",
                list.address
            );
        }
    }
    Ok(())
}

/// Fails unless the shapes are equal, apart from the length of one axis along which they are joined.
#[inline]
pub(super) fn check_shapes(
    from: &[usize],
    to: &[usize],
    joined_axis: Option<usize>,
) -> Result<(), ViewError> {
    if from.len() != to.len() {
        refuse!(
            Shape,
            "the source's shape {from:?} and the destination's {to:?} differ in their number of axes"
        );
    }
    match (0..from.len()).find(|&axis| from[axis] != to[axis] && Some(axis) != joined_axis) {
        Some(axis) => refuse!(
            Shape,
            "the source's shape {from:?} and the destination's {to:?} differ in axis {axis}"
        ),
        None => Ok(()),
    }
}

/// Checks that the views' elements and selections suit each other.
#[inline]
pub(super) fn check_elements(
    views @ [src, dst]: [&View<'_>; 2],
    conversion: Option<&Conversion>,
) -> Result<(), ViewError> {
    if let (Some(from), Some(to)) = (&src.selection, &dst.selection) {
        if from.axis != to.axis {
            refuse!(
                Selection,
                "the source selects along axis {}, but the destination along axis {}",
                from.axis,
                to.axis
            );
        }
    }
    match conversion {
        Some(conversion) => check_conversion(views, conversion),
        None if src.element_size == dst.element_size => Ok(()),
        None => refuse!(
            ElementSize,
            "the source's elements have {} bytes, but the destination's have {}",
            src.element_size,
            dst.element_size
        ),
    }
}

fn check_conversion(views: [&View<'_>; 2], conversion: &Conversion) -> Result<(), ViewError> {
    for (side, name) in [(SRC, Side::Source), (DST, Side::Destination)] {
        let (View { address, element_size, layout, .. }, scalar) =
            (views[side], conversion.scalars[side]);
        let fault = |kind, message| Err(ViewError::new(kind, message).on(name));
        if *element_size != scalar.size() {
            let message = format!(
                "the elements have {element_size} bytes, but {scalar:?} has {}",
                scalar.size()
            );
            return fault(ViewErrorKind::ElementSize, message);
        }
        if address & (element_size - 1) != 0 && !layout.is_empty() {
            let message = format!(
                "the address {address:#x} is not aligned to the {element_size} bytes of {scalar:?}"
            );
            return fault(ViewErrorKind::Misaligned, message);
        }
    }
    let (Some(axis), Some(scaling)) = (conversion.channel_axis(), &conversion.scaling) else {
        return Ok(());
    };
    let (len, counts) =
        (views[SRC].layout.len_of(axis)?, [scaling.scales.len(), scaling.biases.len()]);
    if len > MOST_CHANNELS {
        refuse!(
            Scales,
            "axis {axis} has {len} indices, but only {MOST_CHANNELS} can have scales of their own"
        );
    }
    if counts != [len; 2] {
        refuse!(
            Scales,
            "axis {axis} has {len} indices, but there are {} scales and {} biases",
            counts[0],
            counts[1]
        );
    }
    Ok(())
}
