//! Views whose destinations are packed.

use std::error::Error;

use fastrand::Rng;
use gpu_memcpy::Layout;

use super::{Case, log_uniform, packed, permuted, to_packed};
use crate::numbers;
use crate::support::{random_layout, random_shape};

pub fn parse_view(line: &str) -> Result<Case, Box<dyn Error>> {
    let [name, size, shape, strides, offset, ..] = line.split(',').collect::<Vec<_>>()[..] else {
        return Err(format!("`{line}` lacks some of its columns").into());
    };
    Ok(Case::of(
        name,
        to_packed(
            size.parse()?,
            Layout::strided(&numbers(shape, ' ')?, &numbers(strides, ' ')?, offset.parse()?)?,
        ),
    ))
}

/// A dense view of 32 to 128 MB, with 2 to 6 axes in any order, flips and odd lengths.
pub fn random_view(rng: &mut Rng) -> Case {
    dense_view(rng, 4, |_| ())
}

/// The same, with elements of 1 or 2 bytes. Four axes in five have odd lengths.
pub fn narrow_view(rng: &mut Rng) -> Case {
    let mut odd = rng.fork();
    dense_view(rng, 2, |shape| {
        shape.iter_mut().for_each(|len| *len |= usize::from(odd.u8(..5) > 0))
    })
}

fn dense_view(rng: &mut Rng, element_sizes: u32, mut change: impl FnMut(&mut [usize])) -> Case {
    loop {
        let (element_size, axes, bytes) =
            (1 << rng.u32(..element_sizes), rng.usize(2..=6), rng.usize(32_000_000..128_000_000));
        let mut shape = random_shape(rng, axes, bytes / element_size);
        change(&mut shape);
        let src = random_layout(rng, &shape, false);
        if !src.is_contiguous()
            && (32_000_000..128_000_000).contains(&(src.span().end * element_size))
        {
            return Case::of(
                &format!("{shape:?} by {:?} of {element_size}", src.strides()),
                to_packed(element_size, src),
            );
        }
    }
}

/// A view of 100 KB to 10 MB, of a kind that models copy.
pub fn small_view(rng: &mut Rng) -> Case {
    loop {
        let (batch, tokens, heads, depth) = (
            1 << rng.u32(..4),
            log_uniform(rng, 16, 3000),
            *rng.choice(&[6, 8, 12, 16, 32]).unwrap(),
            *rng.choice(&[64, 80, 128]).unwrap(),
        );
        let [height, width] = [(); 2].map(|()| log_uniform(rng, 56, 1500));
        let (float, channels) = (2 << rng.u32(..2), 16 << rng.u32(..5));
        let crop = |layout: Layout| {
            layout.slice(0, 7..7 + height, 1).unwrap().slice(1, 13..13 + width, 1).unwrap()
        };
        let (kind, element_size, src) = match rng.u8(..8) {
            0 => ("heads", float, permuted(&[batch, tokens, heads, depth], &[0, 2, 1, 3])),
            1 => ("keys", float, permuted(&[batch, tokens, heads, depth], &[0, 2, 3, 1])),
            2 => ("query", float, packed(&[batch * tokens, 3, heads * depth]).index(1, 0).unwrap()),
            3 => ("transpose", float, permuted(&[depth, tokens * batch], &[1, 0])),
            4 => (
                "planar",
                *rng.choice(&[1, 1, 4]).unwrap(),
                permuted(&[height, width, 3], &[2, 0, 1]),
            ),
            5 => (
                "interleaved",
                *rng.choice(&[1, 1, 4]).unwrap(),
                permuted(&[3, height, width], &[1, 2, 0]),
            ),
            6 => (
                "channels_last",
                float,
                permuted(&[batch, channels, height / 8, height / 8], &[0, 2, 3, 1]),
            ),
            _ => ("crop", 1, crop(packed(&[2160, 3840, 3]))),
        };
        let case = Case::of(
            &format!("{kind} {:?} of {element_size}", src.shape()),
            to_packed(element_size, src),
        );
        if (100_000..10_000_000).contains(&case.flat_bytes()) {
            return case;
        }
    }
}
