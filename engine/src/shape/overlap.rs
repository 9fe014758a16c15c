//! Whether the two sides of an operation share a byte, going by their addresses.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Axis, DST, Effect, IndexList, IndexSet, Operation, SRC};

/// The search can take exponential time, so it gives up after trying this many indices.
const MAX_TRIES: usize = 2000;

/// An entry that spans more cells than this is not worth comparing with the others.
const MAX_CELLS_OF_ENTRY: usize = 4;

/// The absolute value of an axis's stride, and the axis's highest index.
type Term = (usize, usize);

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forwards,
    Backwards,
}

impl Operation {
    /// `false` means that the sides share no byte. `true` can be a false alarm.
    pub fn may_overlap(&self) -> bool {
        if self.has_arrays() {
            let is_copy = !matches!(self.effect, Effect::Fill(_));
            return matches!(&self.arrays, [Some(src), Some(dst)] if is_copy && src.intersects(dst));
        }
        let (src, dst) = (self.reach(SRC), self.reach(DST));
        if src.end <= dst.start || dst.end <= src.start || matches!(self.effect, Effect::Fill(_)) {
            return false;
        }
        // The search assumes that every index is selected. Only if it finds an overlap are the actual indices compared.
        let terms = self.terms(SRC).chain(self.terms(DST));
        may_share_a_byte(self.width(SRC) + self.width(DST), [src, dst], terms)
            && self.entries_may_meet()
    }

    /// Whether the whole source must be read before anything is written. An element that is converted where it lies is
    /// read before it is written anyway.
    pub fn must_read_first(&self) -> bool {
        self.may_overlap() && !(self.conversion().is_some() && self.keeps_every_address())
    }

    /// Whether each element of the destination lies exactly where its source does, as in a conversion in place.
    pub fn keeps_every_address(&self) -> bool {
        let ([src, dst], [src_size, dst_size]) = (self.start.addresses, self.element_sizes());
        src == dst
            && src_size == dst_size
            && self.axes.iter().all(|axis| axis.strides[SRC] == axis.strides[DST])
            && !self.has_lists()
            && !self.has_arrays()
    }

    /// An order for the slices of the outermost axis in which no slice overwrites the source of a slice that is still
    /// to come. The slices of a lone row are its elements.
    pub fn order_in_place(&self) -> Option<Direction> {
        if self.has_lists() || self.has_arrays() {
            return None;
        }
        let axis = self.outermost_axis();
        let first = self.outer_slices(0..1);
        let span_at = |side: usize, step: usize| {
            let (span, moved) = (first.span(side), axis.strides[side] * step as isize);
            span.start.wrapping_add_signed(moved)..span.end.wrapping_add_signed(moved)
        };
        // Both sides move evenly, so the first two slices and the last two stand for all neighbours.
        let lies_before = |earlier: usize, later: usize| {
            [0, axis.len.max(2) - 2]
                .into_iter()
                .all(|step| span_at(earlier, step).end <= span_at(later, step + 1).start)
        };
        match axis.strides[SRC] > 0 && axis.len > 1 {
            true if lies_before(DST, SRC) => Some(Direction::Forwards),
            true if lies_before(SRC, DST) => Some(Direction::Backwards),
            _ => None,
        }
    }

    /// Whether two rows of the destination may share a byte even though their indices differ, as a fill's may.
    pub fn has_overlapping_rows(&self) -> bool {
        if !self.may_repeat {
            return false;
        }
        let mut terms: SmallVec<[_; 8]> = self.terms(DST).filter(|term| term.1 > 0).collect();
        terms.sort_unstable();
        // The axis of the entries has no stride of its own, so its term sorts first and is skipped.
        let entry_axes = usize::from(self.axes.iter().any(|axis| axis.strides[DST] == 0));
        let grow =
            |span, &(stride, highest): &Term| (stride >= span).then(|| span + stride * highest);
        terms[entry_axes..].iter().try_fold(self.width(DST), grow).is_none()
    }

    /// Whether the destination may have a byte of these addresses.
    pub fn may_write(&self, addresses: Range<usize>) -> bool {
        let widths = addresses.len() + self.width(DST);
        self.arrays[DST].is_none()
            && may_share_a_byte(widths, [addresses, self.reach(DST)], self.terms(DST))
    }

    fn terms(&self, side: usize) -> impl Iterator<Item = Term> {
        let listed = self.lists[side].iter().flat_map(|list| {
            list.axes.iter().map(|(len, stride)| (stride.unsigned_abs(), len - 1 - list.lowest()))
        });
        self.axes
            .iter()
            .map(move |axis| (axis.strides[side].unsigned_abs(), axis.len - 1))
            .chain(listed)
    }

    /// Cuts memory into cells that each have the size of one step along the selected axis, and tests
    /// whether the source's entries touch a cell that the destination's do.
    ///
    /// The strides that are larger than a cell are all multiples of some period. So comparing cells
    /// modulo that period accounts for them.
    fn entries_may_meet(&self) -> bool {
        let entries = self.axes.iter().find(|axis| axis.is_indexed());
        let lists = self.lists.each_ref().map(Option::as_deref);
        let strides = [SRC, DST].map(|side| match lists[side] {
            Some(list) => list.axes[0].1,
            None => entries.map_or(0, |axis| axis.strides[side]),
        });
        let cell = strides[DST].unsigned_abs();
        let is_known = self.has_lists() && lists.into_iter().flatten().all(IndexList::is_checked);
        if !is_known || cell == 0 || strides[SRC].unsigned_abs() != cell {
            return true;
        }
        let others: SmallVec<[Axis; 4]> =
            self.axes.iter().filter(|axis| !axis.is_indexed()).copied().collect();
        let large = others.iter().flat_map(|axis| axis.strides.map(isize::unsigned_abs));
        let period = large.filter(|stride| *stride > cell).fold(0, gcd);
        if period % cell != 0 {
            return true;
        }

        // The first cell and the number of cells of each side's entry with index 0.
        let spans = [SRC, DST].map(|side| {
            let is_inner = |stride: isize| stride.unsigned_abs() <= cell;
            let inner: SmallVec<[_; 4]> =
                others.iter().filter(|axis| is_inner(axis.strides[side])).copied().collect();
            self.span_along(&inner, side)
        });
        // No real memory lies so high, and the cells' numbers could overflow there.
        if [SRC, DST].into_iter().any(|side| (spans[side].end | self.reach(side).end) >> 62 != 0) {
            return true;
        }
        let cells = spans.each_ref().map(|span| {
            let start = span.start.wrapping_sub(spans[DST].start) as isize;
            let skipped = start.rem_euclid(cell as isize) as usize;
            (start.div_euclid(cell as isize), (skipped + span.len()).div_ceil(cell))
        });
        if cells.iter().any(|(_, count)| *count > MAX_CELLS_OF_ENTRY) {
            return true;
        }
        let cells_in_period = (period / cell) as isize;
        let cells_of = |side: usize| {
            let ((first, count), direction) = (cells[side], strides[side].signum());
            (0..self.entry_count()).flat_map(move |entry| {
                // SAFETY: a checked list lies in host memory, and outlives the operation.
                let index = lists[side].map_or(entry, |list| unsafe {
                    list.indices.read(self.start.items[side] + entry)
                });
                (0..count as isize).map(move |part| {
                    match first + direction * index as isize + part {
                        cell if cells_in_period == 0 => cell as usize ^ 1 << 63,
                        cell if (0..cells_in_period).contains(&cell) => cell as usize,
                        cell => cell.rem_euclid(cells_in_period) as usize,
                    }
                })
            })
        };
        let (low, high) = cells_of(DST)
            .fold((usize::MAX, 0), |(low, high), cell| (low.min(cell), high.max(cell)));
        let mut written = IndexSet::new(low..=high, self.entry_count() * cells[DST].1);
        cells_of(DST).for_each(|cell| _ = written.insert(cell));
        cells_of(SRC).any(|cell| written.contains(cell))
    }
}

/// Decides overlap from the sum of the sides' widths, their spans, and the terms of both.
///
/// Every source byte is some strides above the source's lowest byte, and every destination byte is
/// some strides below the destination's highest. So the sides share a byte exactly if multiples of
/// the strides add up to the distance between those two. Each side can also move within a row, so
/// the sum may fall short by the two widths, less two.
fn may_share_a_byte(
    widths: usize,
    [src, dst]: [Range<usize>; 2],
    terms: impl Iterator<Item = Term>,
) -> bool {
    if src.end <= dst.start || dst.end <= src.start {
        return false;
    }
    let mut sorted: SmallVec<[_; 8]> = terms.filter(|term| term.0 > 0).collect();
    sorted.sort_unstable();
    sorted.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
    let (slack, mut levels) = (widths - 2, SmallVec::<[_; 8]>::new());
    let (mut reach, mut divisor) = (slack, 0);
    for (stride, highest_index) in sorted {
        divisor = gcd(divisor, stride);
        levels.push(Level { stride, highest_index, reach_of_smaller: reach, divisor });
        reach += stride * highest_index;
    }
    has_sum(&levels, dst.end - 1 - src.start, slack, &mut { MAX_TRIES }) != Some(false)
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

#[test]
fn in_its_order_no_slice_overwrites_a_source_that_is_still_to_come() {
    let (mut rng, mut ordered) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let row_len = rng.usize(1..4);
        let mut copy = Operation::row([(); 2].map(|()| rng.usize(500..520)), row_len, Effect::Copy);
        let mut span = row_len;
        for _ in 0..rng.usize(..3) {
            let (len, stride) = (rng.usize(2..5), span + rng.usize(..3));
            copy.axes.push(Axis::new(len, [rng.isize(-8..24), stride as isize]));
            span += (len - 1) * stride;
        }
        copy.normalise();
        let Some(direction) = copy.order_in_place() else { continue };
        let mut steps: Vec<_> = (0..copy.outermost_axis().len).collect();
        if direction == Direction::Backwards {
            steps.reverse();
        }
        let mut written = std::collections::BTreeSet::new();
        for slice in steps.into_iter().map(|step| copy.outer_slices(step..step + 1)) {
            // SAFETY: the copy has no list.
            let bytes = |side: usize| unsafe { slice.row_starts() }.map(move |start| start[side]);
            let bytes = |side| bytes(side).flat_map(|start| start..start + slice.row_len);
            assert!(!bytes(SRC).any(|byte| written.contains(&byte)), "{copy:?}");
            written.extend(bytes(DST));
        }
        ordered += 1;
    }
    assert!(ordered > 5000);
}
