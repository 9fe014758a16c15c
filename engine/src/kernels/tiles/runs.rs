//! Which axes can lie within a tile's runs, and what each axis does in a tile.

use crate::machine::SECTOR_BYTES;
use crate::shape::{Axis, DST, Effect, Operation, Position, SRC};
use crate::tuning::{MAX_DESTINATION_RUN_GAP_BYTES, MAX_SOURCE_RUN_GAP_BYTES};

/// Numbers of axes in `Runs::axes`.
pub type AxisNumbers = smallvec::SmallVec<[u8; 16]>;

/// The longest runs that an operation allows on each side.
pub struct Runs {
    /// The size of a tile's elements on each side. A copy takes the largest word, up to 4 bytes, that it is aligned to.
    pub(super) sizes: [usize; 2],
    /// The operation's axes, behind a first axis that counts the elements of a row.
    pub(super) axes: smallvec::SmallVec<[Axis; 8]>,
    /// Every axis ascends in the destination, so the axes start this far from the operation's start.
    pub(super) origin: Position,
    /// For each side, the axes that a run can span, with the innermost first.
    pub(super) chains: [AxisNumbers; 2],
    /// Whether the destination's runs have gaps between their elements.
    pub(super) has_gaps: bool,
}

/// One way to share out the axes. A tile has all of each whole axis, and a range of the `across` and the `down` axes.
///
/// A source run spans the first axes of its side's chain, and so does a destination run. An axis that lies within
/// both runs is shared. Every axis up to a run's last shared axis or its last gap must be whole, or else that run would break.
pub struct Roles<'a> {
    /// The whole axes of a source run.
    pub whole_columns: &'a [u8],
    /// The whole axes of a destination run.
    pub whole_in_dst: &'a [u8],
    /// The later axes of a source run, which count as one.
    pub across: &'a [u8],
    /// The later axes of a destination run, which count as one.
    pub down: &'a [u8],
}

impl Roles<'_> {
    /// Whether both runs end with the same axis. A tile then takes one range of that axis, and cuts the range into
    /// several source runs.
    pub fn is_folded(&self) -> bool {
        !self.across.is_empty() && self.across == self.down
    }

    pub fn is_shared(&self, axis: u8) -> bool {
        self.whole_columns.contains(&axis) && self.whole_in_dst.contains(&axis)
    }
}

impl Runs {
    pub fn of(operation: &Operation) -> Self {
        let sizes = match operation.effect {
            Effect::Copy => [operation.common_alignment().min(4); 2],
            _ => operation.element_sizes(),
        };
        let row = Axis::new(operation.width(DST) / sizes[DST], sizes.map(|size| size as isize));
        let mut axes: smallvec::SmallVec<[_; 8]> =
            [row].into_iter().chain(operation.axes.iter().copied()).collect();
        let mut origin = Position::default();
        for axis in axes.iter_mut().filter(|axis| axis.strides[DST] < 0) {
            (origin, *axis) = (origin.advanced(axis, axis.len - 1), axis.reversed());
        }
        // A chain ends at the first axis that a list moves, or that leaves too wide a gap.
        let chain = |side: usize, order: &[u8], max_gap: usize| {
            let mut span = sizes[side];
            let continues = |number: &&u8| {
                let axis = &axes[usize::from(**number)];
                let (stride, end) = (axis.strides[side].unsigned_abs(), span);
                span += stride * (axis.len - 1);
                axis.steps[side] == 0 && stride <= end + max_gap
            };
            let chain: AxisNumbers = order.iter().take_while(continues).copied().collect();
            chain
        };
        let in_dst_order: AxisNumbers = (0..axes.len() as u8).collect();
        // The elements of a narrow repeat share one place in the source's image. A wide repeat loads its source again.
        let is_in_src_runs = |number: &u8| {
            let axis = &axes[usize::from(*number)];
            axis.steps[SRC] == 0
                && (axis.strides[SRC] != 0
                    || axis.strides[DST].unsigned_abs() * axis.len <= 4 * SECTOR_BYTES)
        };
        let mut in_src_order: AxisNumbers =
            in_dst_order.iter().copied().filter(is_in_src_runs).collect();
        in_src_order[1..]
            .sort_by_key(|&number| axes[usize::from(number)].strides[SRC].unsigned_abs());
        let chains =
            [chain(SRC, &in_src_order, MAX_SOURCE_RUN_GAP_BYTES), chain(DST, &in_dst_order, 0)];
        // A fill or a scatter may write an element twice, but no run does.
        let with_gaps = chain(DST, &in_dst_order, MAX_DESTINATION_RUN_GAP_BYTES);
        let mut runs = Self { sizes, chains, has_gaps: false, axes, origin };
        if runs.bytes(DST) < SECTOR_BYTES && with_gaps.len() > runs.chains[DST].len() {
            (runs.chains[DST], runs.has_gaps) = (with_gaps, true);
        }
        runs
    }

    pub(super) fn axis(&self, number: u8) -> &Axis {
        &self.axes[usize::from(number)]
    }

    pub(super) fn len_of(&self, axes: impl IntoIterator<Item = u8>) -> usize {
        axes.into_iter().map(|number| self.axis(number).len).product()
    }

    /// The axes that no run spans, in the destination's order.
    pub(super) fn outer_axes(&self, roles: &Roles<'_>) -> impl DoubleEndedIterator<Item = u8> {
        let spanned = [roles.whole_columns, roles.whole_in_dst, roles.across, roles.down];
        (0..self.axes.len() as u8)
            .filter(move |number| !spanned.iter().any(|axes| axes.contains(number)))
    }

    /// An axis's stride in a run of the destination's image. The run is packed, even if it has gaps in memory.
    pub(super) fn image_stride(&self, number: u8) -> usize {
        self.sizes[DST]
            * self.len_of(self.chains[DST].iter().copied().take_while(|inner| *inner != number))
    }

    /// The bytes of the elements in the longest run of one side.
    pub fn bytes(&self, side: usize) -> usize {
        self.sizes[side] * self.len_of(self.chains[side].iter().copied())
    }

    /// The bytes of the source's longest run, with its gaps.
    pub fn source_span(&self) -> usize {
        self.span_of(&self.chains[SRC])
    }

    /// The bytes from the first element of the source to behind the last, along these axes.
    pub(super) fn span_of(&self, axes: &[u8]) -> usize {
        let reach = |axis: &Axis| axis.strides[SRC].unsigned_abs() * (axis.len - 1);
        self.sizes[SRC] + axes.iter().map(|&number| reach(self.axis(number))).sum::<usize>()
    }

    /// The bytes of the largest tile, if shared memory had room for it.
    pub fn max_tile_bytes(&self) -> usize {
        let only_in_dst =
            self.chains[DST].iter().copied().filter(|number| !self.chains[SRC].contains(number));
        self.bytes(SRC) * self.len_of(only_in_dst)
    }

    pub fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    /// The roles of the axes if the runs span this many axes of each chain, unless no tile can have such runs.
    pub(super) fn roles(&self, in_src: usize, in_dst: usize) -> Option<Roles<'_>> {
        let (src, dst) = (&self.chains[SRC][..in_src], &self.chains[DST][..in_dst]);
        let is_folded = src.last() == dst.last();
        let whole_count = |own: &[u8], other: &[u8], side: usize| {
            let stride = |number: u8| self.axis(number).strides[side].unsigned_abs();
            // A range of several axes is one run only if each axis continues the axis before it.
            let has_gap_after = |at: usize| {
                own.get(at + 1)
                    .is_some_and(|&next| stride(own[at]) * self.axis(own[at]).len != stride(next))
            };
            match is_folded {
                true => own.len() - 1,
                false => (0..own.len())
                    .rfind(|&at| other.contains(&own[at]) || has_gap_after(at))
                    .map_or(0, |last| last + 1),
            }
        };
        let ((whole_columns, across), (whole_in_dst, down)) =
            (src.split_at(whole_count(src, dst, SRC)), dst.split_at(whole_count(dst, src, DST)));
        // A block keeps a scale for each source run or for each column, but not for both.
        let has_one_table = !is_folded || self.axis(across[0]).steps[crate::shape::SCALES] == 0;
        has_one_table.then_some(Roles { whole_columns, whole_in_dst, across, down })
    }
}
