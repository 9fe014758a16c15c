//! Splits a copy into two steps, which pass through a packed buffer.

use super::{DST, Offset, Region, SRC};

impl Region {
    /// The same copy in two steps: into a packed buffer at `address`, and out of it.
    ///
    /// The buffer's axes have the order and the directions of side `like`. So in the step that touches
    /// that side, as many axes as possible merge.
    pub fn through(&self, address: usize, like: usize) -> [Self; 2] {
        let (mut packed, mut start, mut len) = (self.axes, address, self.width);
        for &index in self.order(like).iter() {
            let axis = &mut packed[index];
            axis.strides = [axis.strides[like].signum() * len as isize; 2];
            if axis.strides[like] < 0 {
                start += len * (axis.len - 1);
            }
            // A stride of 0 repeats the same bytes, so the buffer holds them only once.
            len *= if axis.strides[like] == 0 { 1 } else { axis.len };
        }
        let step = |side: usize, starts| {
            let axes = self.axes.iter().zip(packed.iter()).map(|(own, packed)| {
                let mut axis = *packed;
                axis.strides[side] = own.strides[side];
                axis
            });
            Self::new(starts, self.width, axes.filter(|axis| axis.strides[DST] != 0))
        };
        [step(SRC, [self.start[SRC], start]), step(DST, [start, self.start[DST]])]
    }

    /// The same as `through`, for a region that is copied at each of `offsets`. Each step comes with
    /// its own offsets, which place the copies `spacing` bytes apart in the buffer.
    pub fn through_each(
        &self,
        offsets: &[Offset],
        address: usize,
        spacing: usize,
        like: usize,
    ) -> [(Self, Vec<Offset>); 2] {
        let [first, second] = self.through(address, like);
        let in_buffer = || (0..).map(|index: isize| index * spacing as isize).zip(offsets);
        [
            (first, in_buffer().map(|(packed, offset)| [offset[SRC], packed]).collect()),
            (second, in_buffer().map(|(packed, offset)| [packed, offset[DST]]).collect()),
        ]
    }
}
