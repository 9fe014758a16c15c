//! The raw layer's promises: traits, enums, statuses and `Memcpy3DParams`.

use std::panic::{RefUnwindSafe, UnwindSafe};

use gpu_memcpy_sys::cuda::*;
use gpu_memcpy_sys::cudart::*;
use gpu_memcpy_sys::hip::*;
use gpu_memcpy_sys::{Memcpy3DParams, Operand, Transfer, TransferError};

/// Whether a type has a trait: the inherent constant exists only if it does.
macro_rules! implements {
    ($type:ty: $($bound:tt)+) => {{
        #[allow(dead_code)]
        trait Otherwise { const ANSWER: bool = false; }
        struct Probe<T>(std::marker::PhantomData<T>);
        impl<T> Otherwise for Probe<T> {}
        #[allow(dead_code)]
        impl<T: $($bound)+> Probe<T> { const ANSWER: bool = true; }
        std::hint::black_box(Probe::<$type>::ANSWER)
    }};
}

#[test]
fn only_driver_style_descriptors_cross_threads() {
    macro_rules! check {
        ($expected:literal: $($type:ty),*) => {$(
            assert_eq!([implements!($type: Send), implements!($type: Sync)], [$expected; 2], stringify!($type));
            assert!(implements!($type: Copy + std::fmt::Debug + Unpin + UnwindSafe + RefUnwindSafe));
        )*};
    }
    check!(true: CUDA_MEMCPY2D, CUDA_MEMCPY3D_v2, CUDA_MEMCPY3D_PEER, hip_Memcpy2D, HIP_MEMCPY3D);
    check!(false: cudaMemcpy3DParms, cudaMemcpy3DPeerParms, hipMemcpy3DParms, hipMemcpy3DPeerParms);
    check!(false: CUDA_MEMCPY3D_BATCH_OP, cudaMemcpy3DBatchOp, hipMemcpy3DBatchOp);
    check!(true: Operand<'_>, Transfer<'_>, TransferError);
}

#[test]
fn debug_shows_every_field_with_names_and_hex() {
    let descriptor = CUDA_MEMCPY2D {
        src_memory_type: CUmemorytype::Device.into(),
        src_device: 0x7f00_0000_1000,
        src_pitch: 512,
        dst_memory_type: 77,
        dst_host: 0xbeef as *mut _,
        ..Default::default()
    };
    assert_eq!(
        format!("{descriptor:?}"),
        "CUDA_MEMCPY2D { src_x_in_bytes: 0, src_y: 0, src_memory_type: CU_MEMORYTYPE_DEVICE, src_host: 0x0, \
         src_device: 0x7f0000001000, src_array: 0x0, src_pitch: 512, dst_x_in_bytes: 0, dst_y: 0, \
         dst_memory_type: 77, dst_host: 0xbeef, dst_device: 0x0, dst_array: 0x0, dst_pitch: 0, \
         width_in_bytes: 0, height: 0 }"
    );
    assert!(
        format!("{:?}", CUDA_MEMCPY3D { dstDevice: 255, ..Default::default() })
            .contains("dstDevice: 0xff,")
    );
    assert!(
        format!("{:?}", HIP_MEMCPY3D::default())
            .contains("srcMemoryType: hipMemoryTypeUnregistered,")
    );
    assert!(
        format!("{:?}", cudaMemcpy3DParms::default())
            .ends_with("depth: 0 }, kind: cudaMemcpyHostToHost }")
    );
}

#[test]
fn statuses_are_errors_even_when_unknown() {
    assert_eq!(CUresult::CUDA_SUCCESS.result(), Ok(()));
    assert_eq!(CUresult::from(1).result(), Err(CudaError::InvalidValue));
    assert_eq!(CudaError::InvalidValue.to_string(), "CUDA_ERROR_INVALID_VALUE (1)");
    assert_eq!(hipError_t(2).to_string(), "hipErrorOutOfMemory (2)");

    let unknown: Box<dyn std::error::Error> = cudaError_t(u32::MAX).result().unwrap_err().into();
    assert_eq!(format!("{unknown} {unknown:?}"), "unknown cudaError_t (4294967295) 4294967295");
}

#[test]
fn params_give_strides_extents_and_text() {
    let params = Memcpy3DParams::new(512, 256, 200, 100, 10, 128, 100);
    assert_eq!(params.validate(), Ok(()));
    assert_eq!([params.src_slice_stride(), params.dst_slice_stride()], [65536, 25600]);
    assert_eq!([params.src_byte_extent(), params.dst_byte_extent()], [640_712, 255_944]);
    assert_eq!(
        params.to_string(),
        "3D[200x100x10, src_pitch=512, dst_pitch=256, src_h=128, dst_h=100]"
    );
}

#[test]
fn params_refuse_bad_geometry_and_saturate() {
    let good = Memcpy3DParams::new(8, 8, 8, 4, 2, 4, 4);
    let huge = Memcpy3DParams { src_pitch: usize::MAX, ..good };
    let empty = Memcpy3DParams { depth: 0, ..huge };
    for bad in [
        Memcpy3DParams { width: 0, ..good },
        Memcpy3DParams { height: 0, ..good },
        Memcpy3DParams { src_pitch: 7, ..good },
        Memcpy3DParams { dst_pitch: 7, ..good },
        Memcpy3DParams { src_height: 3, ..good },
        Memcpy3DParams { dst_height: 3, ..good },
        Memcpy3DParams { dst_height: usize::MAX, ..good },
        Memcpy3DParams { depth: 1, dst_height: usize::MAX, ..good },
        Memcpy3DParams { height: 1, depth: 1, src_pitch: 1 << 63, ..good },
        Memcpy3DParams { height: 1, depth: 1, src_pitch: -8_isize as usize, ..good },
        huge,
        empty,
    ] {
        assert_eq!(bad.validate(), Err(CudaError::InvalidValue), "{bad}");
    }
    assert_eq!(
        [huge.src_slice_stride(), huge.src_byte_extent(), empty.src_byte_extent()],
        [usize::MAX, usize::MAX, 0]
    );
}
