//! The copies that put several sources one after another along an axis.

use super::copy::{check_elements, check_shapes};
use super::{Converter, Layout, View, ViewCopy, ViewError, ViewErrorKind};
use crate::conversion::Conversion;
use crate::memory::{Declaration, Declarations, Memory};
use crate::shape::{Effect, Merger, Operation, PerAxis, RaggedMerger, add_offset};
use crate::tuning::MIN_RAGGED_COPIES;

const ON_DEVICE: Declaration = Declaration::Known(Memory::Device);

/// An error, with the index of the source that is at fault, if one source alone is.
pub type IndexedError = (Option<usize>, ViewError);

/// One copy for each source, or a few copies that can fail only in the vendor's library.
pub fn concat<'s, 'a: 's>(
    sources: impl ExactSizeIterator<Item = (&'s View<'a>, Option<&'s Converter<'a>>)> + Clone,
    axis: usize,
    dst: &View<'a>,
) -> Result<Vec<ViewCopy<'a>>, IndexedError> {
    let (len, mut joined) = (check_destination(dst, axis).map_err(|error| (None, error))?, 0_usize);
    for (index, (src, converter)) in sources.clone().enumerate() {
        check_shapes(src.shape(), dst.shape(), Some(axis))
            .and_then(|()| check_elements([src, dst], converter))
            .map_err(|error| (Some(index), error))?;
        joined = joined.saturating_add(src.shape()[axis]);
    }
    if joined != len {
        let message = format!(
            "the sources have {joined} indices along axis {axis} in all, but the destination has {len}"
        );
        return Err((None, ViewError::new(ViewErrorKind::Shape, message)));
    }
    if dst.layout.is_empty() {
        return Ok(Vec::new());
    }

    if let Some(merged) = merge_sources(sources.clone(), axis, dst) {
        let declarations = Declarations {
            is_merged: true,
            are_disjoint: true,
            ..Declarations::of([ON_DEVICE; 2])
        };
        return Ok(merged
            .into_iter()
            .map(|merged| ViewCopy::of(Some(merged), declarations))
            .collect());
    }

    // The rest of the destination keeps the whole layout, of which each copy uses as much as its source has.
    let (mut rest, mut copies) = (dst.clone(), Vec::with_capacity(sources.len()));
    let stride = View::stride_bytes(&dst.layout, axis, dst.element_size);
    for (index, (src, converter)) in sources.enumerate() {
        copies.push(
            ViewCopy::of_checked([src, &rest], converter).map_err(|error| (Some(index), error))?,
        );
        let taken = src.shape()[axis] as isize;
        rest.place.address = rest.place.address.wrapping_add_signed(stride.wrapping_mul(taken));
        if let Some(selection) = &mut rest.selection {
            selection.first_item =
                selection.first_item.wrapping_add_signed(selection.steps[axis] as isize * taken);
        }
    }
    Ok(copies)
}

/// Describing a small copy takes longer than doing it. So many sources on the device are merged at once, if they are all
/// alike, or all flat and short.
fn merge_sources<'s, 'a: 's>(
    sources: impl ExactSizeIterator<Item = (&'s View<'a>, Option<&'s Converter<'a>>)> + Clone,
    axis: usize,
    dst: &View<'a>,
) -> Option<Vec<Operation>> {
    let is_plain =
        |view: &View<'_>| view.place.declaration == ON_DEVICE && view.selection.is_none();
    let (first, converter) =
        sources.clone().next().filter(|_| sources.len() >= MIN_RAGGED_COPIES && is_plain(dst))?;
    let conversion = converter.map(|converter| &converter.conversion);
    sources
        .clone()
        .all(|(src, own)| {
            is_plain(src)
                && own.map(|own| &own.conversion) == conversion
                && own.is_none_or(|own| own.scales.is_none())
        })
        .then_some(())?;
    let (mut sources, stride) =
        (sources.map(|(src, _)| src), View::stride_bytes(&dst.layout, axis, dst.element_size));
    let mut to = dst.first_address();
    let mut addresses = |src: &View<'_>| {
        let next = to.wrapping_add_signed(stride.wrapping_mul(src.shape()[axis] as isize));
        [src.first_address(), std::mem::replace(&mut to, next)]
    };

    if sources
        .clone()
        .all(|src| src.shape() == first.shape() && src.layout.strides() == first.layout.strides())
    {
        let copy = ViewCopy::of_checked([first, dst], converter).ok()?.operation?;
        // The normal form may start at another element than the first.
        let offsets = [0, 1].map(|side| {
            copy.start.addresses[side].wrapping_sub([first, dst][side].first_address()) as isize
        });
        let mut merger = Merger::new(&copy);
        return sources
            .all(|src| merger.push(add_offset(addresses(src), offsets)))
            .then(|| vec![merger.finish()]);
    }
    let are_flat = dst.layout.is_contiguous()
        && dst.shape()[..axis].iter().all(|len| *len == 1)
        && conversion.and_then(Conversion::channel_axis).is_none();
    let effect = converter.map_or(Effect::Copy, Converter::effect);
    let units = if effect == Effect::Copy { dst.element_size } else { 1 };
    let mut merger = RaggedMerger::new(effect);
    let push = |src: &View<'_>| {
        src.layout.is_contiguous() && merger.push(addresses(src), src.layout.len() * units)
    };
    (are_flat && sources.filter(|src| !src.layout.is_empty()).all(push)).then(|| merger.finish())
}

/// Returns the length of the joined axis.
fn check_destination(dst: &View<'_>, axis: usize) -> Result<usize, ViewError> {
    let len = dst.layout.len_of(axis)?;
    dst.check_writable()?;
    dst.check_no_repeats()?;
    if dst
        .selection
        .as_ref()
        .is_some_and(|selection| selection.axis == axis && !selection.list.is_checked())
    {
        refuse!(
            Selection,
            "the destination selects by indices along the joined axis {axis}, so two sources could write one entry"
        );
    }
    Ok(len)
}

/// The packed layout of sources with these shapes, once they are joined.
pub fn concat_layout<'s>(
    shapes: impl Iterator<Item = Result<&'s [usize], ViewError>>,
    axis: usize,
) -> Result<Layout, IndexedError> {
    let mut joined = None::<PerAxis<usize>>;
    for (index, shape) in shapes.enumerate() {
        let add = |shape: &[usize]| {
            let Some(joined) = &mut joined else {
                joined = Some(shape.into());
                return Layout::packed(shape)?.len_of(axis).map(drop);
            };
            check_shapes(shape, joined, Some(axis))
                .map(|()| joined[axis] = joined[axis].saturating_add(shape[axis]))
        };
        shape.and_then(add).map_err(|error| (Some(index), error))?;
    }
    let nothing = || ViewError::new(ViewErrorKind::Shape, "there are no sources to join".into());
    joined
        .ok_or_else(nothing)
        .and_then(|shape| Layout::packed(&shape))
        .map_err(|error| (None, error))
}
