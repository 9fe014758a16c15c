//! A copy as raw numbers, written into descriptors and carried out without the crate's help.

use std::ffi::c_void;
use std::ptr::null_mut;

use gpu_memcpy_sys::cuda::*;
use gpu_memcpy_sys::cudart::*;

#[derive(Clone, Copy, Debug)]
pub struct RawSide {
    pub memory_type: CUmemorytype,
    pub host: *mut c_void,
    pub device: *mut c_void,
    pub array: *mut c_void,
    /// Bytes, rows and slices.
    pub origin: [usize; 3],
    pub pitch: usize,
    pub height: usize,
}

impl RawSide {
    /// A side with `address` in the field that `memory_type` selects.
    pub fn new(
        memory_type: CUmemorytype,
        address: *mut c_void,
        origin: [usize; 3],
        [pitch, height]: [usize; 2],
    ) -> Self {
        let mut side = Self {
            memory_type,
            host: null_mut(),
            device: null_mut(),
            array: null_mut(),
            origin,
            pitch,
            height,
        };
        match memory_type {
            CUmemorytype::Host => side.host = address,
            CUmemorytype::Array => side.array = address,
            _ => side.device = address,
        }
        side
    }

    fn position(&self, element_size: usize) -> cudaPos {
        let [x, y, z] = self.origin;
        cudaPos { x: x / element_size, y, z }
    }

    fn pointer(&self) -> cudaPitchedPtr {
        let ptr = if self.host.is_null() { self.device } else { self.host };
        cudaPitchedPtr { ptr, pitch: self.pitch, xsize: 1, ysize: self.height }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub src: RawSide,
    pub dst: RawSide,
    /// Bytes, rows and slices.
    pub extent: [usize; 3],
}

macro_rules! fill_3d {
    ($descriptor:ident, $case:expr) => {{
        let Case { src, dst, extent } = $case;
        let mut d = $descriptor::default();
        [d.srcXInBytes, d.srcY, d.srcZ] = src.origin;
        [d.dstXInBytes, d.dstY, d.dstZ] = dst.origin;
        (d.srcMemoryType, d.srcHost, d.srcDevice, d.srcArray) =
            (src.memory_type, src.host, src.device as u64, src.array.cast());
        (d.dstMemoryType, d.dstHost, d.dstDevice, d.dstArray) =
            (dst.memory_type, dst.host, dst.device as u64, dst.array.cast());
        [d.srcPitch, d.srcHeight, d.dstPitch, d.dstHeight] =
            [src.pitch, src.height, dst.pitch, dst.height];
        [d.WidthInBytes, d.Height, d.Depth] = extent;
        d
    }};
}

impl Case {
    pub fn driver_2d(self) -> CUDA_MEMCPY2D {
        let Self { src, dst, extent } = self;
        CUDA_MEMCPY2D {
            src_x_in_bytes: src.origin[0],
            src_y: src.origin[1],
            src_memory_type: src.memory_type.into(),
            src_host: src.host,
            src_device: src.device as u64,
            src_array: src.array.cast(),
            src_pitch: src.pitch,
            dst_x_in_bytes: dst.origin[0],
            dst_y: dst.origin[1],
            dst_memory_type: dst.memory_type.into(),
            dst_host: dst.host,
            dst_device: dst.device as u64,
            dst_array: dst.array.cast(),
            dst_pitch: dst.pitch,
            width_in_bytes: extent[0],
            height: extent[1],
        }
    }

    pub fn driver_3d(self) -> CUDA_MEMCPY3D_v2 {
        fill_3d!(CUDA_MEMCPY3D_v2, self)
    }

    pub fn driver_peer(self, context: CUcontext) -> CUDA_MEMCPY3D_PEER {
        CUDA_MEMCPY3D_PEER {
            srcContext: context,
            dstContext: context,
            ..fill_3d!(CUDA_MEMCPY3D_PEER, self)
        }
    }

    /// `element_size` is that of the array, or 1 if there is none.
    pub fn runtime_peer(self, element_size: usize) -> cudaMemcpy3DPeerParms {
        let Self { src, dst, extent: [width, height, depth] } = self;
        cudaMemcpy3DPeerParms {
            srcArray: src.array.cast(),
            srcPos: src.position(element_size),
            srcPtr: src.pointer(),
            srcDevice: 0,
            dstArray: dst.array.cast(),
            dstPos: dst.position(element_size),
            dstPtr: dst.pointer(),
            dstDevice: 0,
            extent: cudaExtent { width: width / element_size, height, depth },
        }
    }

    pub fn runtime(self, element_size: usize, kind: cudaMemcpyKind) -> cudaMemcpy3DParms {
        let cudaMemcpy3DPeerParms {
            srcArray,
            srcPos,
            srcPtr,
            dstArray,
            dstPos,
            dstPtr,
            extent,
            ..
        } = self.runtime_peer(element_size);
        cudaMemcpy3DParms { srcArray, srcPos, srcPtr, dstArray, dstPos, dstPtr, extent, kind }
    }
}

/// A side's origin, pitch and slice height.
pub type Geometry = ([usize; 3], [usize; 2]);

/// The definition of a copy, one byte at a time.
pub fn copy_bytes(
    source: &[u8],
    src: Geometry,
    target: &mut [u8],
    dst: Geometry,
    [width, height, depth]: [usize; 3],
) {
    let index =
        |([x, y, z], [pitch, rows]): Geometry, i, j, k| ((z + k) * rows + y + j) * pitch + x + i;
    for k in 0..depth {
        for j in 0..height {
            for i in 0..width {
                target[index(dst, i, j, k)] = source[index(src, i, j, k)];
            }
        }
    }
}
