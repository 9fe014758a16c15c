//! cudarc's copy descriptors have the layouts of the -sys crate's. The test is here because only the engine needs cudarc.

use cudarc::driver::sys;
use gpu_memcpy_sys::{assert_same_layout, cuda};

#[test]
#[rustfmt::skip]
fn cudarcs_descriptors_match() {
    assert_same_layout!(sys::CUDA_MEMCPY2D, cuda::CUDA_MEMCPY2D {
        src_x_in_bytes: srcXInBytes, src_y: srcY, src_memory_type: srcMemoryType, src_host: srcHost,
        src_device: srcDevice, src_array: srcArray, src_pitch: srcPitch,
        dst_x_in_bytes: dstXInBytes, dst_y: dstY, dst_memory_type: dstMemoryType, dst_host: dstHost,
        dst_device: dstDevice, dst_array: dstArray, dst_pitch: dstPitch,
        width_in_bytes: WidthInBytes, height: Height,
    });
    assert_same_layout!(sys::CUDA_MEMCPY3D, cuda::CUDA_MEMCPY3D {
        srcXInBytes, srcY, srcZ, srcLOD, srcMemoryType, srcHost, srcDevice, srcArray, reserved0, srcPitch, srcHeight,
        dstXInBytes, dstY, dstZ, dstLOD, dstMemoryType, dstHost, dstDevice, dstArray, reserved1, dstPitch, dstHeight,
        WidthInBytes, Height, Depth,
    });
    assert_same_layout!(sys::CUDA_MEMCPY3D_PEER, cuda::CUDA_MEMCPY3D_PEER {
        srcXInBytes, srcY, srcZ, srcLOD, srcMemoryType, srcHost, srcDevice, srcArray, srcContext, srcPitch, srcHeight,
        dstXInBytes, dstY, dstZ, dstLOD, dstMemoryType, dstHost, dstDevice, dstArray, dstContext, dstPitch, dstHeight,
        WidthInBytes, Height, Depth,
    });
}
