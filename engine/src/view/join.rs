//! The copies that put several sources one after another along an axis.
//!
//! Describing a small copy takes longer than doing it. So sources that differ only in their addresses become
//! the entries of one gather, and short ones are cut into entries of one size to make them so.

use super::copy::{check_elements, check_shapes};
use super::{Layout, View, ViewCopy, ViewError, ViewErrorKind};
use crate::conversion::Conversion;
use crate::facts::Claim;
use crate::shape::{PerAxis, SRC, gcd};

/// Fewer sources are quicker as copies of their own, which need no list.
const LEAST_GATHERED_SOURCES: usize = 16;

/// Cutting pays only if each source gives a few entries that are not small.
const MOST_ENTRIES_FOR_EACH: usize = 8;
const LEAST_CUT_BYTES: usize = 1024;

/// A source, and what becomes of its elements.
pub type Part<'s, 'a> = (&'s View<'a>, Option<Conversion>);

/// One copy for each source, or one for all. An error that is due to a source has its index.
pub fn join<'a>(
    sources: Vec<Part<'_, 'a>>,
    axis: usize,
    dst: &View<'a>,
) -> Result<Vec<ViewCopy<'a>>, (Option<usize>, ViewError)> {
    let len = check_destination(dst, axis).map_err(|error| (None, error))?;
    let (shape, mut joined) = (dst.shape(), 0_usize);
    for (index, (src, conversion)) in sources.iter().enumerate() {
        let own = src.shape();
        check_shapes(own, shape, Some(axis))
            .and_then(|()| check_elements([src, dst], conversion.as_ref()))
            .map_err(|error| (Some(index), error))?;
        joined = joined.saturating_add(own[axis]);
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
    if let Some(entry_len) = entry_len(&sources, axis, dst) {
        return gather(&sources, axis, entry_len, dst).map_err(|error| (Some(0), error));
    }

    let stride = View::stride_bytes(&dst.layout, axis, dst.element_size);
    let (mut rest, mut joined) = (dst.clone(), 0);
    let mut copies: Vec<_> = sources.iter().map(|_| ViewCopy::empty()).collect();
    for (index, ((src, conversion), copy)) in sources.into_iter().zip(&mut copies).enumerate() {
        rest.address = dst.address.wrapping_add_signed(stride.wrapping_mul(joined as isize));
        if let Some(selection) = dst.selection.as_ref().filter(|selection| selection.axis == axis) {
            rest.move_indices_to((selection.list.addresses(joined..len).start, selection.claim));
        }
        copy.describe_checked([src, &rest], conversion.into())
            .map_err(|error| (Some(index), error))?;
        joined += src.shape()[axis];
    }
    Ok(copies)
}

/// Returns the length of the joined axis.
fn check_destination(dst: &View<'_>, axis: usize) -> Result<usize, ViewError> {
    let len = dst.layout.len_of(axis)?;
    dst.check_writable()?;
    dst.check_no_repeats()?;
    if dst.selection.as_ref().is_some_and(|it| it.axis == axis && !it.list.is_checked()) {
        refuse!(
            Selection,
            "the destination selects by indices along the joined axis {axis}, so two sources could write one entry"
        );
    }
    Ok(len)
}

/// The length of each entry along the axis, if the sources should be one gather.
fn entry_len(sources: &[Part<'_, '_>], axis: usize, dst: &View<'_>) -> Option<usize> {
    let ((first, conversion), shape) = (sources.first()?, dst.shape());
    let index_bytes = shape.iter().product::<usize>() / shape[axis] * dst.element_size;
    let are_alike = |one: &View<'_>, other: &View<'_>| {
        let strides = one.layout.strides().iter().zip(other.layout.strides());
        other.selection.is_none()
            && strides.zip(shape).all(|((one, other), len)| one == other || *len == 1)
    };
    // Sources that lie side by side in the destination have a faster way to share a launch.
    let is_outermost =
        View::stride_bytes(&dst.layout, axis, dst.element_size) == index_bytes as isize;
    let may_gather = sources.len() >= LEAST_GATHERED_SOURCES
        && is_outermost
        && dst.selection.is_none()
        && matches!(first.claim, Claim::Known(_))
        && sources.iter().all(|(src, own)| {
            src.claim == first.claim && own == conversion && are_alike(first, src)
        });
    let lens = may_gather.then(|| sources.iter().map(|(src, _)| src.shape()[axis]))?;
    let len = lens.fold(0, |divisor, len| if len == divisor { len } else { gcd(len, divisor) });
    let (entries, bytes) = (shape[axis] / len, len * index_bytes);
    let may_cut = conversion.as_ref().and_then(Conversion::channel_axis) != Some(axis)
        && are_alike(first, dst)
        && (2..=MOST_ENTRIES_FOR_EACH * sources.len()).contains(&entries)
        && bytes >= LEAST_CUT_BYTES
        && bytes % 16 == 0;
    let is_whole = || sources.iter().all(|(src, _)| src.shape()[axis] == len);
    (first.shape()[axis] > 0 && may_cut || is_whole()).then_some(len)
}

fn gather<'a>(
    sources: &[Part<'_, 'a>],
    axis: usize,
    entry_len: usize,
    dst: &View<'a>,
) -> Result<Vec<ViewCopy<'a>>, ViewError> {
    let (first, conversion) = &sources[0];
    let layout = first.layout.slice(axis, 0..entry_len, 1)?;
    let mut copy = ViewCopy::empty();
    copy.describe_checked([&View { layout, ..(*first).clone() }, dst], conversion.clone().into())?;
    // A source's stride is used only if it has several entries, and then it is valid.
    let step = |view: &View<'_>| {
        view.layout.strides()[axis].wrapping_mul((entry_len * view.element_size) as isize)
    };
    copy.operation = copy.operation.map(|entry| {
        let to_start = entry.start[SRC].wrapping_sub(first.first_address());
        let (src_step, mut starts) =
            (step(first), Vec::with_capacity(dst.shape()[axis] / entry_len));
        for (src, _) in sources {
            let (mut start, mut left) =
                (src.first_address().wrapping_add(to_start), src.shape()[axis]);
            while left > 0 {
                starts.push(start);
                (start, left) = (start.wrapping_add_signed(src_step), left - entry_len);
            }
        }
        entry.gathered_from(starts, step(dst))
    });
    copy.claims.is_joined = true;
    Ok(vec![copy])
}

/// The packed layout of sources with these shapes, once they are joined. An error has the index of its source.
pub fn joined_layout<'s>(
    shapes: impl Iterator<Item = Result<&'s [usize], ViewError>>,
    axis: usize,
) -> Result<Layout, (Option<usize>, ViewError)> {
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
