//! Chooses a tile: which axes its runs span, and how long the runs are.
//!
//! Each way to share out the axes gets a tile whose source runs have a preferred length, with as many of those runs
//! as shared memory holds. If much room is left, the tile gets layers. The tile that wastes the least wins.

use super::banks::Passes;
use super::runs::{Roles, Runs};
use crate::kernels::SharedLaunch;
use crate::kernels::declare::{BATCH_TABLE_WORDS, Scale};
use crate::machine::{LINE_BYTES, Machine, SECTOR_BYTES};
use crate::memory::Sides;
use crate::shape::{DST, Operation, SRC};
use crate::tuning;

/// A GPU keeps this much shared memory of each block for itself.
const RESERVED_SHARED_BYTES: usize = 1 << 10;

/// What shared memory holds for each run and for each column, besides the elements.
pub(super) const RUN_RECORD_BYTES: [usize; 2] = [8, 16];
pub(super) const PLACE_BYTES: usize = 4;

/// A tile of a batch leaves this much for its job. A longer job may cost the multiprocessor a block.
const USUAL_JOB_BYTES: usize = 768;

/// Aligning the tables and the images adds at most this much.
const ALIGNMENT_BYTES: usize = 192;

/// Each layer starts where the destination's image is aligned as its memory is, which skips at most this much.
const LAYER_PADDING_BYTES: usize = 32;

const MAX_FULLY_SEARCHED_AXES: usize = 8;

pub struct Tile {
    pub(super) runs: Runs,
    pub(super) shape: Shape,
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// How many axes of each side's chain the runs span.
    pub spanned: [usize; 2],
    /// The steps of the `across` axes in a source run, and the steps or folds of the `down` axes.
    pub across: usize,
    pub down: usize,
    /// The steps by which neighbouring tiles overlap along the destination's runs.
    pub overlap: usize,
    /// A tile that would be small also takes `layers` steps of this outer axis. Each layer has runs of its own.
    pub layer_axis: Option<u8>,
    pub layers: usize,
    cost: f32,
}

/// The numbers of one way to share out the axes, from which its sizes follow.
struct Sizing<'a> {
    runs: &'a Runs,
    is_folded: bool,
    /// The columns and the bytes of a source run with one step across, and the source and the destination runs of a
    /// tile with one step each way.
    columns: usize,
    span: usize,
    run_counts: [usize; 2],
    /// The elements that a source run and a destination run of that tile have in common.
    shared_len: usize,
    /// The length of the `across` and of the `down` axes, and their strides in the source and in the destination.
    lens: [usize; 2],
    strides: [usize; 2],
    /// The alignment of each side's runs, if the tile's own steps keep it.
    alignments: [usize; 2],
    /// The innermost outer axis that moves no lookup and has enough steps for layers, or else the longest such axis.
    layer_axis: Option<u8>,
    scale_bytes: usize,
    passes: Passes,
    room: usize,
}

/// The most shared memory that a block of tiles gets, with its job.
pub fn max_shared_bytes(machine: &Machine) -> usize {
    shared_bytes_for(tuning::TILE_BLOCKS, machine) + size_of::<[u64; BATCH_TABLE_WORDS]>()
}

/// What a block gets if this many blocks share a multiprocessor. The kernels' offsets in shared memory have 16 bits.
fn shared_bytes_for(blocks: usize, machine: &Machine) -> usize {
    (machine.shared_bytes / blocks).min(1 << 16) - RESERVED_SHARED_BYTES
}

impl Tile {
    pub fn choose(
        operation: &Operation,
        sides: &Sides,
        launch: SharedLaunch,
        machine: &Machine,
    ) -> Self {
        let runs = Runs::of(operation);
        // Narrow elements need large tiles to fill their lines, but words gain more from one more block. Only the kernel
        // for a lone copy on the device has the registers for that block.
        let has_more_blocks = (runs.sizes[SRC] == 4
            || launch.bytes < tuning::MIN_LONG_LAUNCH_BYTES)
            && !launch.has_others
            && sides.host_side().is_none()
            && operation.conversion().is_none();
        let room = shared_bytes_for(tuning::TILE_BLOCKS + usize::from(has_more_blocks), machine)
            - if launch.has_others { USUAL_JOB_BYTES } else { 0 };
        // A small launch gets small tiles, so that every multiprocessor has some.
        let blocks = if sides.host_side().is_some() {
            tuning::HOST_TILE_BLOCKS
        } else {
            machine.multiprocessors
        };
        let room = room.min((2 * launch.bytes / blocks).max(tuning::MIN_TILE_SHARED_BYTES));
        let mut best = None::<Shape>;
        for in_src in spans_to_try(&runs, SRC) {
            for in_dst in spans_to_try(&runs, DST) {
                let Some(roles) = runs.roles(in_src, in_dst) else { continue };
                let Some(sizing) = Sizing::new(&runs, &roles, operation, room) else { continue };
                let mut last_steps = 0;
                for steps in tuning::SOURCE_RUN_BYTES.map(|bytes| sizing.steps_across(bytes)) {
                    if std::mem::replace(&mut last_steps, steps) == steps {
                        continue;
                    }
                    let shape = sizing.shape([in_src, in_dst], steps);
                    best = [best, shape]
                        .into_iter()
                        .flatten()
                        .min_by(|a, b| a.cost.total_cmp(&b.cost));
                }
            }
        }
        Self { shape: best.expect("a part of one row always makes a tile"), runs }
    }
}

/// How many axes of its chain a side's runs may span. Trying every pair for a view of many short axes would take longer than
/// the copy does, so such a view tries only runs of the preferred lengths, and the row, which always makes a tile.
fn spans_to_try(runs: &Runs, side: usize) -> impl Iterator<Item = usize> {
    let (chain, [shortest, .., longest]) = (&runs.chains[side], tuning::SOURCE_RUN_BYTES);
    let bytes = move |span: usize| runs.sizes[side] * runs.len_of(chain[..span].iter().copied());
    (1..=chain.len()).filter(move |&span| {
        chain.len() <= MAX_FULLY_SEARCHED_AXES
            || span == 1
            || bytes(span) >= shortest && bytes(span - 1) < longest
    })
}

impl<'a> Sizing<'a> {
    fn new(runs: &'a Runs, roles: &Roles<'_>, operation: &Operation, room: usize) -> Option<Self> {
        let unshared = |axes: &[u8]| {
            runs.len_of(axes.iter().copied().filter(|number| !roles.is_shared(*number)))
        };
        let columns = runs.len_of(roles.whole_columns.iter().copied());
        let run_counts = [unshared(roles.whole_in_dst), unshared(roles.whole_columns)];
        if columns * run_counts[SRC] * runs.sizes[DST] > room {
            return None;
        }
        let stride = |axes: &[u8], side: usize| {
            axes.first().map_or(0, |&first| runs.axis(first).strides[side].unsigned_abs())
        };
        let alignment = |side: usize, spanned: [&[u8]; 2]| {
            let others = (0..runs.axes.len() as u8)
                .filter(|number| !spanned.iter().any(|axes| axes.contains(number)));
            let listed = operation.lists[side].as_ref().map_or(0, |list| list.stride_bits());
            let first = operation.span(side).start | listed | LINE_BYTES;
            1 << others
                .fold(first, |bits, number| bits | runs.axis(number).strides[side] as usize)
                .trailing_zeros()
        };
        let span = runs.span_of(roles.whole_columns);
        let strides = [stride(roles.across, SRC), stride(roles.down, DST)];
        let size = runs.sizes[SRC];
        let is_packed = span == columns * size && [0, span].contains(&strides[SRC]);
        let stretch = roles.whole_in_dst.iter().chain(roles.down).skip(1).take_while(|number| {
            !roles.whole_columns.contains(number) && !roles.across.contains(number)
        });
        let is_by_words = size < 4
            && is_packed
            && runs.axes[0].len == 1
            && operation.conversion().is_none()
            && runs.len_of(stretch.copied()) >= tuning::MIN_STRETCH_LEN;
        Some(Self {
            runs,
            is_folded: roles.is_folded(),
            columns,
            span,
            run_counts,
            shared_len: columns / run_counts[DST],
            lens: [roles.across, roles.down].map(|axes| runs.len_of(axes.iter().copied())),
            strides,
            alignments: [
                alignment(SRC, [roles.whole_columns, roles.across]),
                alignment(DST, [roles.whole_in_dst, roles.down]),
            ],
            layer_axis: runs
                .outer_axes(roles)
                .rev()
                .filter(|&number| runs.axis(number).steps == [0; 3])
                .max_by_key(|&number| runs.axis(number).len.min(tuning::ENOUGH_LAYERS)),
            scale_bytes: if operation.is_scaled() { size_of::<Scale>() } else { 0 },
            passes: Passes::new(runs, roles, is_by_words),
            room,
        })
    }

    /// The number of runs on each side, and the bytes in each run.
    fn runs(&self, across: usize, down: usize) -> ([usize; 2], [usize; 2]) {
        let counts = [
            self.run_counts[SRC] * down,
            self.run_counts[DST] * if self.is_folded { 1 } else { across },
        ];
        let in_src_run = self.shared_len * if self.is_folded { across } else { 1 };
        let dst_bytes = in_src_run * counts[SRC] * self.runs.sizes[DST];
        (counts, [self.span + (across - 1) * self.strides[SRC], dst_bytes])
    }

    /// An upper bound on the shared memory of a tile with one layer.
    fn shared_bytes(&self, across: usize, down: usize) -> usize {
        let (counts, bytes) = self.runs(across, down);
        let for_place = PLACE_BYTES + self.scale_bytes;
        let is_aligned = (self.alignments[SRC] | self.span | self.strides[SRC]) % 16 == 0;
        let src_pitch = (bytes[SRC] + if is_aligned { 0 } else { 15 }).next_multiple_of(16);
        let dst_pitch = (bytes[DST] + 15).next_multiple_of(16) | 16;
        ALIGNMENT_BYTES
            + counts[SRC] * (src_pitch + RUN_RECORD_BYTES[SRC] + for_place)
            + counts[DST] * (dst_pitch + self.runs.sizes[DST] + RUN_RECORD_BYTES[DST])
            + self.columns * across * for_place
    }

    /// The most steps, up to `len`, for which `bytes` stays within the room. Each step takes at least `step_bytes`.
    fn steps_that_fit(
        &self,
        len: usize,
        step_bytes: usize,
        bytes: impl Fn(usize) -> usize,
    ) -> Option<usize> {
        let (mut fitting, mut beyond) = (0, len.min(self.room / step_bytes) + 1);
        let mut tried = beyond - 1;
        while fitting + 1 < beyond {
            if bytes(tried) <= self.room {
                fitting = tried
            } else {
                beyond = tried
            }
            tried = (fitting + beyond) / 2;
        }
        (fitting > 0).then_some(fitting)
    }

    /// Cuts the axes of one side into equal parts of at most `max_steps` that overlap by `overlap`. If the runs can
    /// then all start on lines or sectors, they do.
    fn even_steps(&self, side: usize, max_steps: usize, overlap: usize) -> usize {
        let len = self.lens[side];
        if max_steps >= len {
            return len;
        }
        let steps_in = |bytes: usize| bytes >> (self.strides[side] | bytes).trailing_zeros();
        let aligned = [LINE_BYTES, SECTOR_BYTES]
            .into_iter()
            .filter(|bytes| *bytes <= self.alignments[side])
            .map(steps_in);
        let unit = aligned
            .into_iter()
            .find(|unit| max_steps - max_steps % unit > max_steps * 2 / 3)
            .unwrap_or(1);
        let parts = (len - overlap).div_ceil(max_steps - max_steps % unit - overlap);
        ((len - overlap).div_ceil(parts) + overlap).next_multiple_of(unit)
    }

    /// The steps that make a source run of about this length.
    fn steps_across(&self, run_bytes: usize) -> usize {
        (run_bytes / self.strides[SRC].max(self.runs.sizes[SRC] * self.columns))
            .clamp(1, self.lens[SRC])
    }

    fn shape(&self, spanned: [usize; 2], wanted: usize) -> Option<Shape> {
        let [across_len, down_len] = self.lens;
        let step_bytes = self.columns * self.run_counts[SRC] * self.runs.sizes[DST];
        let mut across = self.even_steps(
            SRC,
            self.steps_that_fit(wanted, step_bytes, |across| self.shared_bytes(across, 1))?,
            0,
        );
        let max_down = if self.is_folded { down_len / across } else { down_len };
        let mut down = self.steps_that_fit(max_down, step_bytes * across, |down| {
            self.shared_bytes(across, down)
        })?;
        if down == down_len && !self.is_folded {
            across = self.even_steps(
                SRC,
                self.steps_that_fit(across_len, step_bytes * down, |across| {
                    self.shared_bytes(across, down)
                })?,
                0,
            );
        }

        // Tiles that share a sector of the destination would each write a part of it, which is slow.
        let folds = if self.is_folded { across } else { 1 };
        let is_aligned = |down: usize| {
            (self.alignments[DST]
                | (down * folds * self.strides[DST])
                | (down_len * self.strides[DST]))
                % SECTOR_BYTES
                == 0
        };
        let mut overlap = 0;
        if down * folds < down_len {
            let even = if self.is_folded { down } else { self.even_steps(DST, down, 0) };
            let needed = (SECTOR_BYTES - self.runs.sizes[DST]).div_ceil(self.strides[DST]);
            if !is_aligned(even)
                && !self.runs.has_gaps
                && tuning::MIN_PARTS_FOR_OVERLAP * needed <= down * folds
            {
                overlap = needed;
            }
            down = match self.is_folded {
                true => (down_len - overlap)
                    .div_ceil((down_len - overlap).div_ceil(down * folds - overlap))
                    .saturating_add(overlap)
                    .div_ceil(folds),
                false if overlap > 0 => {
                    (down_len - overlap).div_ceil((down_len - overlap).div_ceil(down - overlap))
                        + overlap
                }
                false => even,
            };
        }

        let tiles_down = (down_len - overlap).div_ceil(down * folds - overlap);
        let tiles_across = if self.is_folded { 1 } else { across_len.div_ceil(across) };
        let (counts, bytes) = self.runs(across, down);
        // The layer is the last digit of a run's number, so a tile that is not folded must span its axes whole.
        let layer_axis =
            self.layer_axis.filter(|_| self.is_folded || tiles_across * tiles_down == 1);
        let outer_len = layer_axis.map_or(1, |number| self.runs.axis(number).len);
        let for_all = ALIGNMENT_BYTES + self.columns * across * PLACE_BYTES;
        let for_each = self.shared_bytes(across, down) - for_all + LAYER_PADDING_BYTES;
        let tiles_outer = outer_len.div_ceil(((self.room - for_all) / for_each).max(1));
        let layers = outer_len.div_ceil(tiles_outer);
        let share_with_edges = match overlap {
            0 if is_aligned(down) && bytes[DST] % SECTOR_BYTES == 0 => 0.0,
            0 => 1.0,
            _ => 1.0 / tiles_down as f32,
        };
        let fills_lines = overlap == 0 && (self.alignments[DST] | bytes[DST]) % LINE_BYTES == 0;
        let line_cost = if fills_lines { 0.0 } else { tuning::PARTIAL_LINE_COST };
        let of_layer = counts[SRC] as f32 * (bytes[SRC] as f32 + tuning::SOURCE_RUN_COST)
            + counts[DST] as f32
                * (bytes[DST] as f32 + line_cost + share_with_edges * tuning::SHARED_SECTOR_COST)
            + counts[SRC] as f32 * self.passes.for_run(self.columns * across) * tuning::PASS_COST;
        let of_tile = of_layer * layers as f32
            + (self.columns * across) as f32 * tuning::COLUMN_COST
            + tuning::TILE_COST;
        // The tiles that cover the spanned axes move this many elements.
        let covered = self.columns
            * self.run_counts[SRC]
            * across_len
            * if self.is_folded { 1 } else { down_len }
            * outer_len;
        let cost = of_tile * (tiles_across * tiles_down * tiles_outer) as f32 / covered as f32;
        let layer_axis = layer_axis.filter(|_| layers > 1);
        Some(Shape { spanned, across, down, overlap, layer_axis, layers, cost })
    }
}
