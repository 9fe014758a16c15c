//! Whether the two sides of a copy share a byte, going by their addresses.

use std::ops::Range;

use super::{Axis, DST, Offset, Region, SRC};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overlap {
    None,
    Proven,
    /// The search gave up.
    Possible,
}

/// The search can take exponential time, so it gives up after trying this many indices.
const MOST_TRIES: usize = 2000;

impl Region {
    pub fn overlap(&self) -> Overlap {
        search(self.width, [self.span(SRC), self.span(DST)], self.axes.iter().flat_map(terms))
    }

    /// For a region that is copied at each of `offsets`: whether any of the sources may share a byte
    /// with any of the destinations. The offsets must be multiples of `strides`.
    pub fn may_overlap_at(&self, offsets: &[Offset], strides: [isize; 2]) -> bool {
        // The search assumes that every index from the lowest to the highest is selected, so that the
        // selection is one more axis. If that cannot rule out overlap, the real offsets are compared.
        let (mut spans, mut selected) = ([0..0, 0..0], [(0, 0); 2]);
        for side in [SRC, DST] {
            let all = || offsets.iter().map(|offset| offset[side]);
            let (low, high, span) =
                (all().min().unwrap_or(0), all().max().unwrap_or(0), self.span(side));
            spans[side] = span.start.wrapping_add_signed(low)..span.end.wrapping_add_signed(high);
            let stride = strides[side].unsigned_abs();
            selected[side] = (stride, high.abs_diff(low).checked_div(stride).unwrap_or(0));
        }
        search(self.width, spans, self.axes.iter().flat_map(terms).chain(selected)) != Overlap::None
            && self.intervals_meet(offsets, selected[SRC].0.max(selected[DST].0))
    }

    /// Treats each side of each copy as one interval, and tests whether a source meets a destination.
    ///
    /// An interval covers only the axes whose strides are at most `selected_stride`. The larger strides
    /// are all multiples of some period, so comparing addresses modulo that period accounts for them.
    fn intervals_meet(&self, offsets: &[Offset], selected_stride: usize) -> bool {
        let side_terms = |side: usize| self.axes.iter().map(move |axis| terms(axis)[side]);
        let strides = side_terms(SRC).chain(side_terms(DST)).map(|term| term.0);
        let period = match strides.filter(|stride| *stride > selected_stride).fold(0, gcd) {
            0 => 1 << usize::BITS,
            period => period as u128,
        };
        let mut intervals = Vec::with_capacity(2 * offsets.len());
        for side in [SRC, DST] {
            let inner = side_terms(side).filter(|term| term.0 <= selected_stride);
            let (len, low) = (
                self.width
                    + inner.map(|(stride, highest_index)| stride * highest_index).sum::<usize>(),
                self.span(side).start,
            );
            for offset in offsets {
                let start = low.wrapping_add_signed(offset[side]) as u128 % period;
                intervals.push((start, start + len as u128, side));
            }
        }
        intervals.sort_unstable();
        // An interval that passes the end of the period covers the start of the next.
        let mut ends = [0; 2];
        for &(_, end, side) in &intervals {
            ends[side] = ends[side].max(end.saturating_sub(period));
        }
        intervals.into_iter().any(|(start, end, side)| {
            ends[side] = ends[side].max(end);
            start < ends[DST - side]
        })
    }
}

/// For each side, the absolute value of the axis's stride, and the axis's highest index.
fn terms(axis: &Axis) -> [(usize, usize); 2] {
    axis.strides.map(|stride| (stride.unsigned_abs(), axis.len - 1))
}

/// Decides overlap from the sides' spans and the `terms` of both.
///
/// Every source byte is some strides above the source's lowest byte, and every destination byte is
/// some strides below the destination's highest. So the sides share a byte exactly if multiples of
/// the strides add up to the distance between those two. Each side can also move within a row, so
/// the sum may fall short by up to `2 * (width - 1)`.
fn search(
    width: usize,
    [src, dst]: [Range<usize>; 2],
    terms: impl Iterator<Item = (usize, usize)>,
) -> Overlap {
    if src.end <= dst.start || dst.end <= src.start {
        return Overlap::None;
    }
    let mut sorted: Vec<_> = terms.filter(|term| term.0 > 0).collect();
    sorted.sort_unstable();
    sorted.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
    let (slack, mut levels) = (2 * (width - 1), Vec::new());
    let (mut reach, mut divisor) = (slack, 0);
    for (stride, highest_index) in sorted {
        divisor = gcd(divisor, stride);
        levels.push(Level { stride, highest_index, reach_of_smaller: reach, divisor });
        reach += stride * highest_index;
    }
    match has_sum(&levels, dst.end - 1 - src.start, slack, &mut { MOST_TRIES }) {
        Some(true) => Overlap::Proven,
        Some(false) => Overlap::None,
        None => Overlap::Possible,
    }
}

/// One stride of the search, which tries the largest stride first.
struct Level {
    stride: usize,
    highest_index: usize,
    /// The longest distance that the smaller strides and the slack can cover.
    reach_of_smaller: usize,
    /// The greatest common divisor of this stride and all smaller ones.
    divisor: usize,
}

/// Whether multiples of the strides add up to `distance`, or to at most `slack` less. It returns
/// `None` if the tries run out.
fn has_sum(levels: &[Level], distance: usize, slack: usize, tries: &mut usize) -> Option<bool> {
    let Some((level, smaller)) = levels.split_last() else { return Some(distance <= slack) };
    if distance % level.divisor > slack {
        return Some(false);
    }
    let least = distance.saturating_sub(level.reach_of_smaller).div_ceil(level.stride);
    for index in least..=level.highest_index.min(distance / level.stride) {
        *tries = tries.checked_sub(1)?;
        if has_sum(smaller, distance - index * level.stride, slack, tries)? {
            return Some(true);
        }
    }
    Some(false)
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
