//! Checks two views against each other, and puts their copy in normal form.

use std::marker::PhantomData;

use gpu_memcpy_sys::{MemoryKind, Side};

use super::{Scales, Transfers, View, ViewError, ViewErrorKind};
use crate::conversion::{Conversion, Factors, MAX_CHANNELS};
use crate::memory::{Declaration, Declarations, Memory};
use crate::shape::{Axis, DST, Effect, Lookup, Operation, SCALES, SRC};

/// The largest element that a fill takes, in bytes.
const MAX_FILL_BYTES: usize = 256;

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
    pub(crate) declarations: Declarations,
    /// The operation points to the views' memory and to their lookups.
    views: PhantomData<&'a [usize]>,
}

/// A conversion, with its scales if they lie in memory.
#[derive(Clone)]
pub struct Converter<'a> {
    pub conversion: Conversion,
    pub scales: Option<Scales<'a>>,
}

impl Converter<'_> {
    pub(super) fn effect(&self) -> Effect {
        if self.conversion.changes_nothing() {
            Effect::Copy
        } else {
            Effect::Convert(self.conversion.clone())
        }
    }
}

impl<'a> ViewCopy<'a> {
    /// A copy from `src` to `dst`. The source may repeat elements, and the two may overlap.
    ///
    /// # Errors
    /// The shapes or the element sizes differ, the sides select along different axes, or indices lie
    /// within the destination. Or the destination is read-only or may repeat an element. It may repeat
    /// an element if [`select`](View::select) has an index twice, or if a stride is smaller than the span of the
    /// axes with smaller strides, ignoring signs.
    pub fn new(src: View<'a>, dst: View<'a>) -> Result<Self, ViewError> {
        Self::between(&src, &dst, None)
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
        Self::between(&src, &dst, Some(&Converter { conversion, scales: None }))
    }

    /// The same as [`converting`](Self::converting), with scales that lie in memory. They replace any scaling that
    /// the conversion has.
    ///
    /// # Errors
    /// As for [`converting`](Self::converting). Or the scales are too few, or lie within the destination.
    pub fn scaling(
        src: View<'a>,
        dst: View<'a>,
        conversion: Conversion,
        scales: Scales<'a>,
    ) -> Result<Self, ViewError> {
        Self::between(
            &src,
            &dst,
            Some(&Converter { conversion: scales.applied_to(conversion), scales: Some(scales) }),
        )
    }

    pub(crate) fn between(
        src: &View<'a>,
        dst: &View<'a>,
        converter: Option<&Converter<'a>>,
    ) -> Result<Self, ViewError> {
        check_shapes(src.shape(), dst.shape(), None)?;
        check_elements([src, dst], converter)?;
        dst.check_writable()?;
        dst.check_no_repeats()?;
        Self::of_checked([src, dst], converter)
    }

    /// Checks a fill of `dst` with `element`.
    pub(crate) fn filling(dst: &View<'a>, element: &[u8]) -> Result<Self, ViewError> {
        if element.len() != dst.element_size || element.len() > MAX_FILL_BYTES {
            refuse!(
                ElementSize,
                "a fill needs one element of the view, which has {} bytes and may have {MAX_FILL_BYTES}, but it got {} bytes",
                dst.element_size,
                element.len()
            );
        }
        dst.check_writable()?;
        let mut fill =
            Self::describe([None, Some(dst)], dst.shape(), Effect::Fill(element.into()), None)?;
        if let Some(operation) = &mut fill.operation {
            operation.may_repeat |= dst.check_no_repeats().is_err();
        }
        Ok(fill)
    }

    /// The copy of views that suit each other. The source gives the shape.
    pub(super) fn of_checked(
        [src, dst]: [&View<'a>; 2],
        converter: Option<&Converter<'a>>,
    ) -> Result<Self, ViewError> {
        let (effect, scales) = converter.map_or((Effect::Copy, None), |converter| {
            (converter.effect(), converter.scales.as_ref())
        });
        Self::describe([Some(src), Some(dst)], src.shape(), effect, scales)
    }

    pub(super) fn of(operation: Option<Operation>, declarations: Declarations) -> Self {
        Self { operation, declarations, views: PhantomData }
    }

    /// A fill has no view of a source.
    fn describe(
        mut views: [Option<&View<'a>>; 2],
        shape: &[usize],
        mut effect: Effect,
        mut scales: Option<&Scales<'a>>,
    ) -> Result<Self, ViewError> {
        let mut declarations = Declarations::of([Declaration::Known(Memory::Pattern); 2]);
        let Some(element_size) =
            views[DST].map(|dst| dst.element_size).filter(|_| !shape.contains(&0))
        else {
            return Ok(Self::of(None, declarations));
        };
        let selections = views.map(|view| view?.selection.as_deref());
        let mut lists =
            selections.map(|selection| selection.map(|selection| selection.list.clone()));
        let mut row_len = if effect == Effect::Copy { element_size } else { 1 };
        // A selected axis of length 0 has nothing to copy, but its indices must still be read, since they may be bad.
        // Such a copy is a fill with zeros, whose source's list only reports.
        let has_no_entries = selections
            .map(|selection| selection.is_some_and(|selection| selection.list.limit == 0));
        if has_no_entries.contains(&true) {
            (effect, row_len, scales, views[SRC]) =
                (Effect::Fill([0].into()), element_size, None, None);
            lists[SRC] = lists[SRC]
                .take()
                .filter(|list| !list.is_checked())
                .map(|list| list.as_mask().into());
        }

        let mut operation = Operation { lists, ..Operation::row([0; 2], row_len, effect) };
        let channel_axis = operation.conversion().and_then(Conversion::channel_axis);
        for (axis, &len) in shape.iter().enumerate().rev().filter(|(_, len)| **len > 1) {
            let strides = views.map(|view| {
                view.map_or(0, |view| view.layout.strides()[axis] * view.element_size as isize)
            });
            let [src, dst] =
                selections.map(|selection| selection.map_or(0, |selection| selection.steps[axis]));
            operation.axes.push(Axis {
                len,
                strides,
                steps: [src, dst, (Some(axis) == channel_axis).into()],
            });
        }
        for side in [SRC, DST] {
            if let Some(selection) = selections[side] {
                (operation.start.items[side], declarations.lookups[side]) =
                    (selection.first_item, selection.declaration);
            }
            let Some(view) = views[side].filter(|_| !has_no_entries[side]) else { continue };
            (operation.start.addresses[side], declarations.sides[side]) =
                (view.first_address(), view.place.declaration);
            view.array.iter().for_each(|array| operation.crop_to_array(side, array));
        }
        if let Some(Scales { place, .. }) = scales {
            (operation.scales, declarations.lookups[SCALES]) =
                (Some(Lookup::at(place.address, size_of::<f32>()).into()), place.declaration);
        }
        operation.may_repeat = operation.lists[DST].as_ref().is_some_and(|list| !list.is_checked());
        operation.normalise();
        if operation.has_lookups() {
            check_lookups_are_kept(&operation)?;
        }
        if let Some(plain) = operation.with_even_entries_as_axis() {
            operation = plain;
        }
        Ok(Self::of(Some(operation), declarations))
    }

    /// Whether a byte may belong to both sides, going by their addresses.
    ///
    /// `false` means that the sides share no byte. `true` can be a false alarm, but only if a side has a selection or is
    /// an array, or if the strides interleave so irregularly that a short search cannot tell.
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
    /// The copy converts, selects by [`Indices`](crate::Indices), or [may overlap](Self::may_overlap). Or a side is an
    /// array, and one descriptor cannot do the copy.
    pub fn transfers(&self) -> Result<Transfers<'a>, ViewError> {
        match &self.operation {
            Some(copy) if copy.conversion().is_some() => {
                refuse!(Unsupported, "a descriptor cannot convert elements")
            }
            Some(copy) if copy.has_unchecked_indices() => {
                refuse!(
                    Unsupported,
                    "a descriptor cannot read indices; use `select` in place of `select_by`"
                )
            }
            Some(copy) if copy.may_overlap() => {
                refuse!(
                    Unsupported,
                    "the sides may overlap, so descriptors could overwrite what they have yet to read"
                )
            }
            Some(copy) if copy.has_arrays() && !copy.is_array_copy() => {
                refuse!(
                    Unsupported,
                    "a descriptor copies one box of an array, in order, and this copy is no such box"
                )
            }
            _ => {}
        }
        let kinds = self.declarations.sides.map(|declaration| match declaration {
            Declaration::Kind(kind) => kind,
            Declaration::Known(_) => MemoryKind::Unified,
        });
        Ok(Transfers::of(self.operation.as_ref(), kinds))
    }
}

fn check_lookups_are_kept(operation: &Operation) -> Result<(), ViewError> {
    for lookup in operation.lookups() {
        match (lookup, operation.lookup_addresses(lookup)) {
            (_, addresses) if !operation.may_write(addresses.clone()) => {}
            (SCALES, addresses) => refuse!(
                Scales,
                "the scales at {:#x} lie within the destination, which would overwrite them",
                addresses.start
            ),
            (_, addresses) => refuse!(
                Selection,
                "the indices at {:#x} lie within the destination, which would overwrite them",
                addresses.start
            ),
        }
    }
    Ok(())
}

/// Fails unless the shapes are equal, apart from the length of one axis along which they are joined.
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
pub(super) fn check_elements(
    views @ [src, dst]: [&View<'_>; 2],
    converter: Option<&Converter<'_>>,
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
    match converter {
        Some(converter) => {
            check_scalars(views, &converter.conversion).and_then(|()| check_scales(src, converter))
        }
        None if src.element_size == dst.element_size => Ok(()),
        None => refuse!(
            ElementSize,
            "the source's elements have {} bytes, but the destination's have {}",
            src.element_size,
            dst.element_size
        ),
    }
}

fn check_scalars(views: [&View<'_>; 2], conversion: &Conversion) -> Result<(), ViewError> {
    for (side, name) in [(SRC, Side::Source), (DST, Side::Destination)] {
        let (View { place, element_size, layout, .. }, scalar) =
            (views[side], conversion.scalars[side]);
        let fault = |kind, message| Err(ViewError::new(kind, message).on(name));
        if *element_size != scalar.size() {
            return fault(
                ViewErrorKind::ElementSize,
                format!(
                    "the elements have {element_size} bytes, but {scalar:?} has {}",
                    scalar.size()
                ),
            );
        }
        if place.address & (element_size - 1) != 0 && !layout.is_empty() {
            return fault(
                ViewErrorKind::Misaligned,
                format!(
                    "the address {:#x} is not aligned to the {element_size} bytes of {scalar:?}",
                    place.address
                ),
            );
        }
    }
    Ok(())
}

fn check_scales(
    src: &View<'_>,
    Converter { conversion, scales }: &Converter<'_>,
) -> Result<(), ViewError> {
    let axis = conversion.channel_axis();
    let len = axis.map_or(Ok(1), |axis| src.layout.len_of(axis))?;
    match (conversion.factors(), scales, axis) {
        (_, Some(scales), _) if scales.len < len => {
            refuse!(Scales, "the copy needs {len} scales, but their memory holds {}", scales.len)
        }
        (Some(Factors::Given { .. }), _, Some(axis)) if len > MAX_CHANNELS => {
            refuse!(
                Scales,
                "axis {axis} has {len} indices, but only {MAX_CHANNELS} can have scales of their own, unless the scales lie in memory"
            )
        }
        (Some(Factors::Given { scales, biases }), _, Some(axis))
            if [scales.len(), biases.len()] != [len; 2] =>
        {
            refuse!(
                Scales,
                "axis {axis} has {len} indices, but there are {} scales and {} biases",
                scales.len(),
                biases.len()
            )
        }
        _ => Ok(()),
    }
}
