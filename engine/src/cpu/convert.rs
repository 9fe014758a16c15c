//! Converts an operation's elements on the CPU. Short rows are first packed into tiles.

use super::scalars::{Scale, convert_packed};
use super::walk::for_each_row;
use super::{CACHE_LINE, TILE_BYTES, TileBuffer, rows};
use crate::conversion::{Conversion, Factors, MAX_CHANNELS};
use crate::shape::{Axis, DST, Effect, Halves, Operation, SCALES, Split};

/// A row of at least this many elements is converted where it lies, without being packed.
pub const MIN_UNPACKED_ROW_LEN: usize = 32;

/// A channel of fewer elements would spend its time on starting tiles, so a tile then spans channels.
const MIN_CHANNEL_LEN: usize = 1024;

/// For up to this many channels that alternate in the destination, a pass for each channel is quicker than giving each
/// element a scale of its own.
const MAX_INTERLEAVED_CHANNELS: usize = 15;

/// Adding a negative zero changes no number, not even a zero's sign.
const NO_BIAS: f32 = -0.0;
static NO_BIASES: [u32; TILE_BYTES / size_of::<f32>()] =
    [NO_BIAS.to_bits(); TILE_BYTES / size_of::<f32>()];

/// The zeros of a missing entry must not be scaled, so the last step writes them again.
const UNPACKING: Split = Split { side: DST, writes_zeros_last: true, ..Split::PLAIN };

/// # Safety
/// As for `cpu::run`.
pub unsafe fn run(operation: &Operation, conversion: &Conversion) {
    // SAFETY: the caller vouches for the scales and for each part of the operation.
    let convert_rows = |channel: Operation| unsafe {
        let scale = scale_of(&channel, conversion);
        for_each_row(&channel, |src, dst| {
            convert_packed(conversion, scale, [src.addr(), dst.addr()], operation.row_len)
        });
    };
    // SAFETY: the caller vouches for each tile, and the cuts below keep its limits.
    let convert_tile = |tile: Operation| unsafe { convert_tile(&tile, conversion) };

    let (channels, len) = (operation.items(SCALES).len(), operation.rows() * operation.row_len);
    let repeats_results = |axis: &Axis| axis.repeats_source() && axis.steps[SCALES] == 0;
    if operation.row_len >= MIN_UNPACKED_ROW_LEN {
        channels_of(operation.clone()).for_each(convert_rows)
    } else if operation.axes.iter().any(repeats_results) && !operation.has_lists() {
        // Packing converts each repeated element once, by calling this function with no repeats. With a list, packing
        // would scale the zeros of a missing entry.
        // SAFETY: the caller vouches for each tile, and each tile fits the buffer.
        operation.pieces(TILE_BYTES, DST).for_each(|tile| unsafe { super::pack_and_unpack(&tile) })
    } else if channels > 1 && len / channels < MIN_CHANNEL_LEN || has_many_inner_channels(operation)
    {
        let element_bytes = operation.bytes() / len;
        let tile_len = TILE_BYTES / element_bytes.max(size_of::<f32>());
        operation.pieces(tile_len * element_bytes, DST).for_each(convert_tile)
    } else {
        // All channels of a piece are done before the next piece, so that its cache lines are loaded only once.
        let pieces = operation.pieces(TILE_BYTES * channels.min(MAX_CHANNELS), DST);
        for channel in pieces.flat_map(channels_of) {
            channel.pieces(TILE_BYTES, DST).for_each(convert_tile)
        }
    }
}

/// Whether each of many channels has only a few cache lines of the destination at a time, or less.
fn has_many_inner_channels(operation: &Operation) -> bool {
    operation.axes.iter().any(|axis| {
        axis.steps[SCALES] != 0
            && axis.len > MAX_INTERLEAVED_CHANNELS
            && operation.pitch(axis, DST) < 4 * CACHE_LINE
    })
}

/// # Safety
/// As for `cpu::run`. The tile must fit a `TileBuffer`. If it has several channels, so must a scale for each
/// of its elements.
unsafe fn convert_tile(tile: &Operation, conversion: &Conversion) {
    let mut buffers = [(); 4].map(|()| TileBuffer::new());
    let ([from, to, scales, biases], [from_size, to_size]) =
        (buffers.each_mut().map(TileBuffer::address), tile.element_sizes());
    let Halves { outer: unpack, rest, buffer_bytes, .. } = tile.split(UNPACKING).at(DST, to);
    // Every buffer has its elements in the same order, whatever their size.
    let element_at = |address: usize| (address - to) / to_size;
    let packing_into = |buffer: usize, size: usize| {
        let mut pack =
            Operation { effect: Effect::Copy, row_len: rest.row_len * size, ..rest.clone() };
        pack.start.addresses[DST] = buffer + element_at(rest.start.addresses[DST]) * size;
        for axis in &mut pack.axes {
            axis.strides[DST] = axis.strides[DST] / to_size as isize * size as isize;
        }
        pack
    };
    // SAFETY: the caller vouches for the sides and the scales. The buffers are aligned and large enough, and
    // packing writes each element that is then read.
    unsafe {
        rows::copy(&packing_into(from, from_size), false);
        let spread = |factors: usize, buffer: usize| {
            rows::copy(&of_factors(packing_into(buffer, size_of::<f32>()), factors), false);
            buffer
        };
        let address_of = |factors: &[u32]| factors.as_ptr().expose_provenance();
        let stored = || tile.scales.as_ref().map_or(0, |lookup| lookup.address);
        let scale = match conversion.factors().filter(|_| tile.items(SCALES).len() > 1) {
            None => scale_of(tile, conversion),
            Some(Factors::Given { scales: given, biases: added }) => {
                Some(Scale::MultiplyAddEach([
                    spread(address_of(given), scales),
                    spread(address_of(added), biases),
                ]))
            }
            Some(Factors::InMemory { divides: true }) => {
                Some(Scale::DivideEach(spread(stored(), scales)))
            }
            Some(Factors::InMemory { .. }) => {
                Some(Scale::MultiplyAddEach([spread(stored(), scales), address_of(&NO_BIASES)]))
            }
        };
        match unpack.row_len / to_size {
            len @ MIN_UNPACKED_ROW_LEN.. => for_each_row(&unpack, |src, dst| {
                let first = element_at(src.addr());
                let scale = scale.map(|scale| scale.skipping(first));
                convert_packed(conversion, scale, [from + first * from_size, dst.addr()], len)
            }),
            _ => {
                convert_packed(conversion, scale, [from, to], buffer_bytes / to_size);
                rows::copy(&unpack, false);
            }
        }
    }
}

/// Returns a copy that writes each element's factor where `pack` would write the element. The factors are an array of `f32`
/// with an item for each channel.
fn of_factors(pack: Operation, factors: usize) -> Operation {
    const SIZE: usize = size_of::<f32>();
    let first = factors.wrapping_add(pack.start.items[SCALES] * SIZE);
    let mut copy = Operation::row([first, pack.start.addresses[DST]], SIZE, Effect::Copy);
    copy.axes.push(Axis::new(pack.row_len / SIZE, [0, SIZE as isize]));
    copy.axes.extend(pack.axes.iter().map(|axis| {
        Axis::new(axis.len, [axis.steps[SCALES] as isize * SIZE as isize, axis.strides[DST]])
    }));
    copy.normalise();
    copy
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
            if *divides { Scale::Divide(scale) } else { Scale::MultiplyAdd([scale, NO_BIAS]) }
        }
    })
}
