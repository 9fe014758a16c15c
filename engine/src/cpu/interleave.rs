//! Interleaves a few planes into pixels, or the reverse, in loops that the compiler vectorises.

use std::ptr;

use super::vectorised;
use crate::shape::{Axis, DST, Operation, PerAxis, SRC};

/// A shorter loop would end before it got to its vector instructions.
const MIN_PIXELS: usize = 16;

/// The numbers of the axes that count a pixel's channels and the pixels, and the side on which the pixels are packed.
struct Pixels {
    channel_axis: usize,
    pixel_axis: usize,
    packed_side: usize,
}

fn find_pixels(copy: &Operation) -> Option<Pixels> {
    let (size, axes) = (copy.row_len, &copy.axes[..]);
    if !matches!(size, 1 | 2 | 4 | 8) || copy.has_lists() {
        return None;
    }
    [SRC, DST].into_iter().find_map(|side| {
        let channel_axis = axes
            .iter()
            .position(|axis| axis.len <= 4 && axis.strides[side].unsigned_abs() == size)?;
        let has_strides = |axis: &Axis| {
            axis.strides[side] == (size * axes[channel_axis].len) as isize
                && axis.strides[DST - side] == size as isize
        };
        let pixel_axis =
            axes.iter().position(|axis| axis.len >= MIN_PIXELS && has_strides(axis))?;
        Some(Pixels { channel_axis, pixel_axis, packed_side: side })
    })
}

pub fn can_copy(copy: &Operation) -> bool {
    find_pixels(copy).is_some()
}

/// Does a plain copy if it interleaves or separates up to four channels, and returns whether it did.
///
/// # Safety
/// As for `cpu::run`.
pub unsafe fn try_copy(copy: &Operation) -> bool {
    let Some(Pixels { channel_axis, pixel_axis, packed_side }) = find_pixels(copy) else {
        return false;
    };
    let (mut start, mut channels) = (copy.start, copy.axes[channel_axis]);
    if channels.strides[packed_side] < 0 {
        (start, channels) = (start.advanced(&channels, channels.len - 1), channels.reversed());
    }
    let others =
        copy.axes.iter().enumerate().filter(|(axis, _)| ![channel_axis, pixel_axis].contains(axis));
    let others: PerAxis<Axis> = others.map(|(_, axis)| *axis).collect();
    let copy_line = match copy.row_len {
        1 => line_copier::<u8>(channels.len, packed_side),
        2 => line_copier::<u16>(channels.len, packed_side),
        4 => line_copier::<u32>(channels.len, packed_side),
        _ => line_copier::<u64>(channels.len, packed_side),
    };
    for line in 0..others.iter().map(|axis| axis.len).product() {
        let addresses = start.numbered(&others, line).addresses;
        let (packed, first_plane) = (addresses[packed_side], addresses[DST - packed_side]);
        // SAFETY: the caller vouches for the elements of each line.
        unsafe {
            copy_line(
                packed,
                first_plane,
                channels.strides[DST - packed_side],
                copy.axes[pixel_axis].len,
            )
        };
    }
    true
}

/// Takes the address of the packed pixels, the address and the stride of the planes, and the number of pixels.
type LineCopier = unsafe fn(usize, usize, isize, usize);

fn line_copier<T: Copy>(channels: usize, packed_side: usize) -> LineCopier {
    match (channels, packed_side) {
        (2, SRC) => copy_line::<T, 2, SRC>,
        (3, SRC) => copy_line::<T, 3, SRC>,
        (_, SRC) => copy_line::<T, 4, SRC>,
        (2, _) => copy_line::<T, 2, DST>,
        (3, _) => copy_line::<T, 3, DST>,
        (_, _) => copy_line::<T, 4, DST>,
    }
}

/// # Safety
/// The source's elements must be readable, and the destination's writable.
unsafe fn copy_line<T: Copy, const CHANNELS: usize, const PACKED_SIDE: usize>(
    packed: usize,
    first_plane: usize,
    plane_stride: isize,
    pixels: usize,
) {
    // An element may hold padding, which must not be read as an integer.
    let pointer = ptr::with_exposed_provenance_mut::<std::mem::MaybeUninit<T>>;
    let planes: [_; CHANNELS] = std::array::from_fn(|channel| {
        pointer(first_plane.wrapping_add_signed(channel as isize * plane_stride))
    });
    let packed = pointer(packed);
    vectorised(
        #[inline(always)]
        move || {
            for pixel in 0..pixels {
                // SAFETY: the caller vouches for each element.
                unsafe {
                    let ends = |channel: usize| {
                        let (in_pixel, in_plane) =
                            (packed.add(pixel * CHANNELS + channel), planes[channel].add(pixel));
                        if PACKED_SIDE == SRC { [in_pixel, in_plane] } else { [in_plane, in_pixel] }
                    };
                    let values: [_; CHANNELS] =
                        std::array::from_fn(|channel| ends(channel)[SRC].read_unaligned());
                    (0..CHANNELS)
                        .for_each(|channel| ends(channel)[DST].write_unaligned(values[channel]));
                }
            }
        },
    );
}
