//! The offsets at which one launch repeats its region. They are a parameter of the kernel, so a
//! captured graph owns them.

use crate::shape::Offset;

/// With the largest job, this fills the 4,096 bytes that any driver allows for parameters.
pub const MOST_PLACES: usize = 336;

/// An offset in units of a power of two. Aligned copies can so be 32 GiB apart or more.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ShortOffset([i32; 2]);

impl ShortOffset {
    /// `offset` as seen from `first`, if it fits. It must be a multiple of `1 << shift`.
    #[inline]
    pub fn new(offset: Offset, first: Offset, shift: u32) -> Option<Self> {
        let short =
            |side: usize| i32::try_from(offset[side].wrapping_sub(first[side]) >> shift).ok();
        Some(Self([short(0)?, short(1)?]))
    }

    /// The largest shift that suits all of `offsets`.
    pub fn shift_for(offsets: &[Offset]) -> u32 {
        offsets.as_flattened().iter().fold(1 << 31, |bits, offset| bits | offset).trailing_zeros()
    }
}

#[repr(C)]
pub struct Places {
    shift: u32,
    pub count: u32,
    offsets: [ShortOffset; MOST_PLACES],
}

impl Places {
    pub const NONE: Self = Self { shift: 0, count: 0, offsets: [ShortOffset([0; 2]); MOST_PLACES] };

    /// Cuts `offsets` into launches. Each has its first offset, and its places as seen from that one.
    pub fn launches(mut offsets: &[Offset]) -> impl Iterator<Item = (Offset, Self)> {
        let shift = ShortOffset::shift_for(offsets);
        std::iter::from_fn(move || {
            let first = *offsets.first()?;
            let mut places = Self { shift, ..Self::NONE };
            let fitting =
                offsets.iter().map_while(|offset| ShortOffset::new(*offset, first, shift));
            for (place, offset) in places.offsets.iter_mut().zip(fitting) {
                *place = offset;
                places.count += 1;
            }
            offsets = &offsets[places.count as usize..];
            Some((first, places))
        })
    }
}
