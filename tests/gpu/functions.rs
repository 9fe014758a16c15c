//! The strided copies, loaded and linked, on every pair of memories and on streams.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use gpu_memcpy_sys::cuda::*;
use gpu_memcpy_sys::cudart::*;
use gpu_memcpy_sys::{Operand, Transfer};

use crate::rig::{FUNCTIONS, LEN, Memory, Rig, SHAPE};
use crate::support::case::copy_bytes;
use crate::support::pattern;

fn copy_between_all_memories(mut rig: Rig) {
    let memories = [&Memory::LINEAR[..], &[Memory::Array(4)]].concat();
    let buffers = || memories.iter().map(|memory| rig.allocate(*memory)).collect::<Vec<_>>();
    let (sources, targets, source) = (buffers(), buffers(), pattern(LEN));
    let mut copies = 0;
    for stream in [rig.stream, null_mut(), CU_STREAM_LEGACY, cudaStreamPerThread] {
        rig.stream = stream;
        for function in FUNCTIONS {
            let (z, depth) = if function.contains("2D") { (0, 1) } else { (1, 3) };
            let strides = [SHAPE[0], SHAPE[1]];
            let mut expected = vec![0xFF; LEN];
            copy_bytes(
                &source,
                ([8, 1, z], strides),
                &mut expected,
                ([12, 4, 2 * z], strides),
                [80, 7, depth],
            );
            let at = |operand: Operand<'static>, origin| {
                operand.pitch(SHAPE[0]).slice_height(SHAPE[1]).at(origin)
            };

            for (&src, &dst) in
                sources.iter().flat_map(|src| targets.iter().map(move |dst| (src, dst)))
            {
                rig.write(src, &source);
                rig.write(dst, &[0xFF; LEN]);
                let transfer = Transfer::of::<f32>(
                    at(src.operand(), [2, 1, z]),
                    at(dst.operand(), [3, 4, 2 * z]),
                    [20, 7, depth],
                );
                let status = rig.send(function, transfer.unwrap());
                if function.starts_with("cudaMemcpy3DPeer")
                    && [src, dst].iter().any(|side| side.memory.memory_type() == CUmemorytype::Host)
                {
                    assert!(status.is_err());
                    continue;
                }
                assert_eq!(status, Ok(0), "{function} {src:?} {dst:?}");
                assert!(rig.read(dst) == expected, "{function} {src:?} {dst:?}");
                copies += 1;
            }
        }
    }
    println!("{copies} copies checked on {}", rig.describe());
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_loaded_functions_copy_between_all_memories() {
    copy_between_all_memories(Rig::loaded());
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
#[cfg(all(feature = "link-cuda", feature = "link-cudart"))]
fn on_gpu_linked_functions_copy_between_all_memories() {
    macro_rules! externs {
        ($($function:ident),*) => {
            |name: &CStr| match name.to_str().unwrap() {
                $(stringify!($function) => $function as *const _,)*
                _ => null(),
            }
        };
    }
    let linked = externs! {
        cuMemcpy2D_v2, cuMemcpy2DUnaligned_v2, cuMemcpy2DAsync_v2, cuMemcpy3D_v2, cuMemcpy3DAsync_v2,
        cuMemcpy3DPeer, cuMemcpy3DPeerAsync, cudaMemcpy3D, cudaMemcpy3DAsync, cudaMemcpy3DPeer,
        cudaMemcpy3DPeerAsync, cuInit, cuDriverGetVersion, cuDeviceGet, cuDeviceGetName,
        cuDevicePrimaryCtxRetain, cuCtxSetCurrent, cuCtxSynchronize, cuStreamCreate, cuMemAlloc_v2,
        cuMemAllocHost_v2, cuArray3DCreate_v2, cuMemAllocManaged, cudaRuntimeGetVersion
    };
    let (driver, runtime) =
        unsafe { (Driver::from_resolver(linked), Runtime::from_resolver(linked)) };
    copy_between_all_memories(Rig::new(driver.unwrap(), runtime.unwrap()));
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_the_runtime_alone_does_a_whole_copy() {
    let source = pattern(40 * 3 * 2);
    let (mut volume, mut array, mut pinned, mut stream) =
        (cudaPitchedPtr::default(), null_mut(), null_mut(), null_mut());
    let format = cudaChannelFormatDesc {
        x: 32,
        f: cudaChannelFormatKind::cudaChannelFormatKindFloat,
        ..Default::default()
    };
    unsafe {
        let runtime = Runtime::load().unwrap();
        runtime.cudaSetDevice(0).result().unwrap();
        runtime
            .cudaMalloc3D(&mut volume, cudaExtent { width: 40, height: 3, depth: 2 })
            .result()
            .unwrap();
        runtime
            .cudaMalloc3DArray(
                &mut array,
                &format,
                cudaExtent { width: 10, height: 3, depth: 2 },
                0,
            )
            .result()
            .unwrap();
        runtime.cudaMallocHost(&mut pinned, source.len()).result().unwrap();
        runtime.cudaStreamCreateWithFlags(&mut stream, cudaStreamNonBlocking).result().unwrap();
        let path = [
            Operand::host(&source),
            Operand::device(volume.ptr, volume.pitch * 6).pitch(volume.pitch),
            Operand::array(array.cast()),
            Operand::host_mut_ptr(pinned, source.len()),
        ];
        for hop in path.windows(2) {
            let transfer = Transfer::of::<f32>(hop[0], hop[1], [10, 3, 2]).unwrap();
            runtime.cudaMemcpy3DAsync(&transfer.try_into().unwrap(), stream).result().unwrap();
        }
        runtime.cudaStreamSynchronize(stream).result().unwrap();
        assert_eq!(std::slice::from_raw_parts(pinned.cast::<u8>(), source.len()), source);
        let freed = [
            runtime.cudaFree(volume.ptr),
            runtime.cudaFreeArray(array),
            runtime.cudaFreeHost(pinned),
            runtime.cudaStreamDestroy(stream),
        ];
        assert_eq!(freed, [cudaError_t::cudaSuccess; 4]);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_error_names_are_the_libraries_own() {
    let Rig { driver, runtime, .. } = Rig::loaded();
    for code in [0, 1, 2, 3, 100, 101, 700, 801, 999] {
        let mut name = null();
        unsafe {
            driver.cuGetErrorName(code.into(), &mut name).result().unwrap();
            assert_eq!(CStr::from_ptr(name).to_str().unwrap(), format!("{:?}", CUresult(code)));
            assert_eq!(
                CStr::from_ptr(runtime.cudaGetErrorName(code.into())).to_str().unwrap(),
                format!("{:?}", cudaError_t(code))
            );
        }
    }
}
