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

/// The search is exponential at worst, so it may try only this many indices.
const MOST_TRIES: usize = 2000;

impl Region {
    pub fn overlap(&self) -> Overlap {
        search(self.width, [self.span(SRC), self.span(DST)], self.axes.iter().flat_map(terms))
    }

    /// Whether any copy's source may share a byte with any copy's destination. The offsets are
    /// multiples of `strides`.
    pub fn may_overlap_at(&self, offsets: &[Offset], strides: [isize; 2]) -> bool {
        // The first test takes every index between the lowest and the highest for selected.
        let [mut spans, mut ranges] = [[0..0, 0..0], [0..0, 0..0]];
        for side in [SRC, DST] {
            let all = || offsets.iter().map(|offset| offset[side]);
            let (low, high, span) =
                (all().min().unwrap_or(0), all().max().unwrap_or(0), self.span(side));
            spans[side] = span.start.wrapping_add_signed(low)..span.end.wrapping_add_signed(high);
            ranges[side] = 0..high.abs_diff(low);
        }
        let selected = [SRC, DST].map(|side| {
            let stride = strides[side].unsigned_abs();
            (stride, ranges[side].end.checked_div(stride).unwrap_or(0))
        });
        search(self.width, spans, self.axes.iter().flat_map(terms).chain(selected)) != Overlap::None
            && self.footprints_meet(offsets, selected[SRC].0.max(selected[DST].0))
    }

    /// The axes whose strides exceed `least_outer` repeat each copy with some period. Within one
    /// period each copy is one interval, and this tests whether a source's meets a destination's.
    fn footprints_meet(&self, offsets: &[Offset], least_outer: usize) -> bool {
        let side_terms = |side: usize| self.axes.iter().map(move |axis| terms(axis)[side]);
        let strides = side_terms(SRC).chain(side_terms(DST)).map(|term| term.0);
        let period = match strides.filter(|stride| *stride > least_outer).fold(0, gcd) {
            0 => 1 << usize::BITS,
            period => period as u128,
        };
        let mut intervals = Vec::with_capacity(2 * offsets.len());
        for side in [SRC, DST] {
            let inner = side_terms(side).filter(|term| term.0 <= least_outer);
            let (len, low) = (
                self.width + inner.map(|(stride, most)| stride * most).sum::<usize>(),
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

/// For each side, the size of the axis's stride and its highest index.
fn terms(axis: &Axis) -> [(usize, usize); 2] {
    axis.strides.map(|stride| (stride.unsigned_abs(), axis.len - 1))
}

/// Counting up from the source's lowest byte and down from the destination's highest, the sides
/// share a byte exactly if some multiples of the strides add up to the distance between those two.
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
    for (stride, most) in sorted {
        divisor = gcd(divisor, stride);
        levels.push(Level { stride, most, reach_of_smaller: reach, divisor });
        reach += stride * most;
    }
    match has_sum(&levels, dst.end - 1 - src.start, slack, &mut { MOST_TRIES }) {
        Some(true) => Overlap::Proven,
        Some(false) => Overlap::None,
        None => Overlap::Possible,
    }
}

struct Level {
    stride: usize,
    most: usize,
    reach_of_smaller: usize,
    /// It divides this stride and all smaller ones.
    divisor: usize,
}

/// Whether the levels can make up all but at most `slack` of `distance`, unless the tries run out.
fn has_sum(levels: &[Level], distance: usize, slack: usize, tries: &mut usize) -> Option<bool> {
    let Some((level, smaller)) = levels.split_last() else { return Some(distance <= slack) };
    if distance % level.divisor > slack {
        return Some(false);
    }
    let least = distance.saturating_sub(level.reach_of_smaller).div_ceil(level.stride);
    for index in least..=level.most.min(distance / level.stride) {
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
