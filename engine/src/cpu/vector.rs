//! The one vector instruction that a transpose needs. The compiler finds it in a loop, but not in several rounds of a
//! square that stays in registers.

pub use for_target::{Vector, zip};

#[cfg(target_arch = "x86_64")]
mod for_target {
    use std::arch::x86_64::*;

    pub type Vector = __m128i;

    /// Takes the `N` elements of two vectors in turn.
    #[inline(always)]
    pub fn zip<const N: usize>(a: Vector, b: Vector) -> [Vector; 2] {
        // SAFETY: every x86-64 has these instructions.
        unsafe {
            match N {
                16 => [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)],
                8 => [_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)],
                4 => [_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)],
                _ => [_mm_unpacklo_epi64(a, b), _mm_unpackhi_epi64(a, b)],
            }
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod for_target {
    use std::arch::aarch64::*;
    use std::mem::transmute;

    pub type Vector = uint8x16_t;

    #[inline(always)]
    #[expect(clippy::missing_transmute_annotations, reason = "each instruction names its type")]
    pub fn zip<const N: usize>(a: Vector, b: Vector) -> [Vector; 2] {
        // SAFETY: every aarch64 has these instructions, and any 16 bytes are a vector of each type.
        unsafe {
            match N {
                16 => transmute(vzipq_u8(a, b)),
                8 => transmute(vzipq_u16(transmute(a), transmute(b))),
                4 => transmute(vzipq_u32(transmute(a), transmute(b))),
                _ => transmute([
                    vzip1q_u64(transmute(a), transmute(b)),
                    vzip2q_u64(transmute(a), transmute(b)),
                ]),
            }
        }
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod for_target {
    pub type Vector = [u8; 16];

    pub fn zip<const N: usize>(a: Vector, b: Vector) -> [Vector; 2] {
        let size = 16 / N;
        [0, 8].map(|half| {
            std::array::from_fn(|at| [a, b][at / size % 2][half + at / size / 2 * size + at % size])
        })
    }
}
