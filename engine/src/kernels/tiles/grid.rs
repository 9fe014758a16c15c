//! The grid of an operation's tiles, and the order in which they are numbered.

use smallvec::SmallVec;

use super::job::Loading;
use super::segments::Segments;
use super::size::Tile;
use crate::kernels::records::{Divisor, NO_AXIS, record};
use crate::kernels::table::MOST_BLOCKS;
use crate::shape::{Axis, DST, Operation, SRC};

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
    // Each has the tile's length, and the step from one tile to the next.
    let within = tile
        .axes
        .iter()
        .enumerate()
        .map(|(index, axis)| (*axis, tile.lens[index], segments.step(tile, index)));
    let mut cut: SmallVec<[_; 4]> = within.filter(|(axis, len, _)| *len < axis.len).collect();
    // Tiles that are close in memory run at about the same time, which lets them share cache lines and
    // pages. Those that adjoin in the destination come early, because each may write part of one sector. Only
    // a few that share the source's rows come before them.
    let (src_run, dst_run) = (tile.source_run.bytes, tile.destination_run().bytes);
    cut.sort_by_key(|(axis, len, _)| {
        match [SRC, DST].map(|side| operation.pitch(axis, side).saturating_mul(*len)) {
            [src, _] if src <= src_run && axis.len <= FEW_TILES * len => 0,
            [_, dst] if dst <= dst_run => 1,
            [src, dst] => src.min(dst).max(2),
        }
    });
    let axis_where = |is_it: fn(&(Axis, usize, usize)) -> bool| {
        cut.iter().position(is_it).map_or(NO_AXIS, |at| at as u8)
    };
    job.entry_axis = axis_where(|(axis, ..)| axis.is_entries);
    job.channel_axis = axis_where(|(axis, ..)| axis.channel_step != 0);
    job.overlap_axis = axis_where(|(_, len, step)| step < len);
    job.grid_len = cut.len() as u8;
    let count = |(axis, len, step): &(Axis, usize, usize)| (axis.len - len).div_ceil(*step) + 1;
    job.tile_count = Some(cut.iter().map(count).product::<usize>())
        .filter(|tiles| *tiles <= MOST_BLOCKS)? as u32;
    let grid_axis =
        |cut @ &(Axis { len: whole, strides, .. }, len, step): &(Axis, usize, usize)| {
            let last = i32::try_from(whole - len).ok()? as u32;
            Some(GridAxis { count: Divisor::new(count(cut)), step: step as u32, last, strides })
        };
    cut.iter().map(grid_axis).collect()
}
