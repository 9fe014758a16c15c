//! The geometry of a copy between two linear buffers.
//!
//! Every region comes from a checked `Transfer`, so none of this arithmetic can overflow.

use std::ptr;

use gpu_memcpy_sys::cuda::{CUDA_MEMCPY3D, CUmemorytype};

/// One side, in bytes. A stride is 0 if its axis has length 1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Linear {
    pub address: usize,
    pub pitch: usize,
    pub slice_pitch: usize,
}

impl Linear {
    pub fn packed(address: usize, [width, height, _]: [usize; 3]) -> Self {
        Self { address, pitch: width, slice_pitch: width * height }
    }

    pub fn at(self, [x, y, z]: [usize; 3]) -> Self {
        Self { address: self.address + z * self.slice_pitch + y * self.pitch + x, ..self }
    }

    /// Bytes from the first of a region to its last.
    pub fn span(&self, [width, height, depth]: [usize; 3]) -> usize {
        (depth - 1) * self.slice_pitch + (height - 1) * self.pitch + width
    }
}

/// Never empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    pub src: Linear,
    pub dst: Linear,
    /// Bytes, rows and slices.
    pub extent: [usize; 3],
}

impl Region {
    /// The region with as few dimensions as both sides allow.
    #[inline]
    pub fn merged(src: Linear, dst: Linear, extent: [usize; 3]) -> Self {
        let [mut width, mut height, mut depth] = extent;
        let mut sides = [src, dst];
        if height == 1 || sides.iter().all(|side| side.pitch == width) {
            (width, height, depth) = (width * height, depth, 1);
            sides = sides.map(|side| Linear { pitch: side.slice_pitch, ..side });
            if sides.iter().all(|side| side.pitch == width) {
                (width, height) = (width * height, 1);
            }
        } else if sides.iter().all(|side| side.slice_pitch == side.pitch * height) {
            (height, depth) = (height * depth, 1);
        }
        let used = |stride, length| if length == 1 { 0 } else { stride };
        let [src, dst] = sides.map(|side| Linear {
            pitch: used(side.pitch, height),
            slice_pitch: used(side.slice_pitch, depth),
            ..side
        });
        Self { src, dst, extent: [width, height, depth] }
    }

    /// The region of a non-empty descriptor in normal form, with no array.
    #[inline]
    pub fn of(copy: &CUDA_MEMCPY3D) -> Self {
        let [src, dst] = addresses(copy);
        let side = |address, pitch, rows| Linear { address, pitch, slice_pitch: pitch * rows };
        Self::merged(
            side(src, copy.srcPitch, copy.srcHeight),
            side(dst, copy.dstPitch, copy.dstHeight),
            [copy.WidthInBytes, copy.Height, copy.Depth],
        )
    }

    pub fn descriptor(&self, [src_type, dst_type]: [CUmemorytype; 2]) -> CUDA_MEMCPY3D {
        let [width, height, depth] = self.extent;
        let pitch = |side: &Linear| side.pitch.max(width);
        let rows = |side: &Linear| (side.slice_pitch / pitch(side)).max(height);
        CUDA_MEMCPY3D {
            srcMemoryType: src_type,
            srcHost: ptr::with_exposed_provenance(self.src.address),
            srcDevice: self.src.address as u64,
            srcPitch: pitch(&self.src),
            srcHeight: rows(&self.src),
            dstMemoryType: dst_type,
            dstHost: ptr::with_exposed_provenance_mut(self.dst.address),
            dstDevice: self.dst.address as u64,
            dstPitch: pitch(&self.dst),
            dstHeight: rows(&self.dst),
            WidthInBytes: width,
            Height: height,
            Depth: depth,
            ..Default::default()
        }
    }

    pub fn rows(&self) -> usize {
        self.extent[1] * self.extent[2]
    }

    pub fn bytes(&self) -> usize {
        self.extent[0] * self.rows()
    }

    /// Cuts the region into boxes of at most `limit` bytes: whole slices if one fits, or else whole
    /// rows, or else parts of a row.
    pub fn pieces(self, limit: usize) -> impl ExactSizeIterator<Item = Self> + Clone {
        let [width, height, depth] = self.extent;
        let size = [
            width.min(limit),
            (limit / width).clamp(1, height),
            (limit / (width * height)).clamp(1, depth),
        ];
        let [across, down, deep] = [0, 1, 2].map(|axis| self.extent[axis].div_ceil(size[axis]));
        (0..across * down * deep).map(move |index| {
            let origin = [
                index % across * size[0],
                index / across % down * size[1],
                index / across / down * size[2],
            ];
            let extent = [0, 1, 2].map(|axis| size[axis].min(self.extent[axis] - origin[axis]));
            Self::merged(self.src.at(origin), self.dst.at(origin), extent)
        })
    }
}

/// The two addresses of a descriptor in normal form, where each side's unused field is zero.
#[inline]
pub fn addresses(copy: &CUDA_MEMCPY3D) -> [usize; 2] {
    [
        copy.srcHost.expose_provenance() | copy.srcDevice as usize,
        copy.dstHost.expose_provenance() | copy.dstDevice as usize,
    ]
}

#[cfg(test)]
pub mod tests;
