//! Converts an operation's elements on the CPU. Short rows are first packed into tiles.

use super::scalars::{Scale, convert_packed};
use super::walk::for_each_row;
use super::{TILE_BYTES, TileBuffer, rows};
use crate::conversion::{Conversion, Factors};
use crate::shape::{DST, Effect, Halves, Operation, SCALES, SRC, Split};

/// A row of at least this many elements is converted where it lies, without being packed.
const MIN_UNPACKED_ROW_LEN: usize = 32;

/// The zeros of a missing entry must not be scaled, so the last step writes them again.
const UNPACKING: Split = Split { side: DST, writes_zeros_last: true, ..Split::PLAIN };

/// # Safety
/// As for `cpu::run`.
pub unsafe fn run(operation: &Operation, conversion: &Conversion) {
    let [mut from, mut to] = [TileBuffer::new(), TileBuffer::new()];
    let (buffers, [from_size, to_size]) =
        ([from.address(), to.address()], operation.element_sizes());
    if operation.row_len >= MIN_UNPACKED_ROW_LEN {
        for channel in channels_of(operation.clone()) {
            // SAFETY: the caller vouches for the scales and for each row.
            unsafe {
                let scale = scale_of(&channel, conversion);
                for_each_row(&channel, |src, dst| {
                    convert_packed(conversion, scale, [src.addr(), dst.addr()], operation.row_len)
                });
            }
        }
        return;
    }
    // All channels of a piece are done before the next piece, so that its cache lines are loaded only once.
    let channels = operation.items(SCALES).len().min(crate::conversion::MAX_CHANNELS);
    for channel in operation.pieces(TILE_BYTES * channels, DST).flat_map(channels_of) {
        // SAFETY: the caller vouches for the scales.
        let scale = unsafe { scale_of(&channel, conversion) };
        for tile in channel.pieces(TILE_BYTES, DST) {
            let Halves { outer: unpack, rest: mut pack, buffer_bytes, .. } =
                tile.split(UNPACKING).at(DST, buffers[DST]);
            let resize = |bytes: isize| bytes / to_size as isize * from_size as isize;
            let packed =
                |address: usize| buffers[SRC] + resize((address - buffers[DST]) as isize) as usize;
            (pack.effect, pack.row_len) = (Effect::Copy, pack.row_len * from_size);
            pack.start.addresses[DST] = packed(pack.start.addresses[DST]);
            pack.axes.iter_mut().for_each(|axis| axis.strides[DST] = resize(axis.strides[DST]));
            // SAFETY: the caller vouches for the sides. Both buffers are aligned and hold a tile, and
            // packing writes each element that is then read.
            unsafe {
                rows::copy(&pack, false);
                match unpack.row_len / to_size {
                    len @ MIN_UNPACKED_ROW_LEN.. => for_each_row(&unpack, |src, dst| {
                        convert_packed(conversion, scale, [packed(src.addr()), dst.addr()], len)
                    }),
                    _ => {
                        convert_packed(conversion, scale, buffers, buffer_bytes / to_size);
                        rows::copy(&unpack, false);
                    }
                }
            }
        }
    }
}

/// The parts of an operation that each have one scale.
fn channels_of(whole: Operation) -> impl Iterator<Item = Operation> {
    let axis = whole.axes.iter().position(|axis| axis.steps[SCALES] != 0);
    (0..axis.map_or(1, |axis| whole.axes[axis].len)).map(move |step| {
        axis.map_or_else(|| whole.clone(), |axis| whole.sliced(axis, step..step + 1))
    })
}

/// # Safety
/// The CPU must be free to read the scales.
unsafe fn scale_of(operation: &Operation, conversion: &Conversion) -> Option<Scale> {
    let channel = operation.start.items[SCALES];
    Some(match conversion.factors()? {
        Factors::Given { scales, biases } => {
            Scale::MultiplyAdd([scales[channel], biases[channel]].map(f32::from_bits))
        }
        Factors::InMemory { divides } => {
            // SAFETY: the caller's promise is the same.
            let scale = f32::from_bits(unsafe { operation.scales.as_ref()?.read(channel) } as u32);
            // Adding a negative zero changes no number, not even a zero's sign.
            if *divides { Scale::Divide(scale) } else { Scale::MultiplyAdd([scale, -0.0]) }
        }
    })
}
