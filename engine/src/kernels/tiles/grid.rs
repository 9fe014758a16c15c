//! The grid of an operation's tiles, and the order in which they are numbered.

use smallvec::SmallVec;

use super::job::Loading;
use super::segments::Segments;
use super::size::Tile;
use crate::kernels::records::{Divisor, NO_AXIS, record};
use crate::kernels::table::MOST_BLOCKS;
use crate::shape::{DST, Operation, PerAxis, SRC};

/// Far more tiles than this are under way at once.
const FEW_TILES: usize = 16;

record! {
    /// An axis along which there are several tiles. Tile `i` starts at index `min(i * step, last)`.
    pub struct GridAxis { count: Divisor, step: u32, last: u32, strides: [isize; 2] }
}

/// Returns the axes along which there are several tiles, and describes them in `job`.
pub fn lay_out(
    operation: &Operation,
    tile: &Tile,
    segments: &Segments,
    job: &mut Loading,
) -> Option<SmallVec<[GridAxis; 4]>> {
    let mut cut: PerAxis<_> = (0..tile.axes.len()).filter(|&index| tile.cuts(index)).collect();
    // Tiles that are close in memory run at about the same time, which lets them share cache lines and
    // pages. Those that adjoin in the destination come early, because each may write part of one sector. Only
    // a few that share the source's rows come before them.
    let (src_run, dst_run) = (tile.source_run.bytes, tile.destination_run().bytes);
    cut.sort_by_key(|&index| {
        let (axis, len) = (&tile.axes[index], tile.lens[index]);
        match [SRC, DST].map(|side| operation.pitch(axis, side).saturating_mul(len)) {
            [src, _] if src <= src_run && axis.len <= FEW_TILES * len => 0,
            [_, dst] if dst <= dst_run => 1,
            [src, dst] => src.min(dst).max(2),
        }
    });
    let place_of = |axis: Option<usize>| {
        cut.iter().position(|&index| Some(index) == axis).map_or(NO_AXIS, |place| place as u8)
    };
    job.entry_axis = place_of(tile.entry_axis);
    job.channel_axis = place_of(tile.axes.iter().position(|axis| axis.channel_step != 0));
    job.overlap_axis = place_of(segments.overlap.map(|overlap| overlap.axis));
    job.grid_len = cut.len() as u8;
    let tiles: usize = cut.iter().map(|&index| segments.tiles_along(tile, index)).product();
    job.tile_count = (tiles <= MOST_BLOCKS).then_some(tiles as u32)?;
    let grid_axis = |&index: &usize| {
        Some(GridAxis {
            count: Divisor::new(segments.tiles_along(tile, index)),
            step: segments.step(tile, index) as u32,
            last: i32::try_from(tile.axes[index].len - tile.lens[index]).ok()? as u32,
            strides: tile.axes[index].strides,
        })
    };
    cut.iter().map(grid_axis).collect()
}
