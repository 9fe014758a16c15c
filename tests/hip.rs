//! HIP's descriptors and table, through `c/cpu_hip.c`. No AMD GPU is involved.

#![cfg(all(feature = "load", target_os = "linux"))]

mod support;

use std::path::Path;
use std::process::Command;
use std::ptr::null_mut;
use std::sync::LazyLock;

use gpu_memcpy_sys::hip::*;
use gpu_memcpy_sys::{Operand, Transfer, TransferError};
use proptest::prelude::*;
use support::case::copy_bytes;
use support::strategy::{Placement, Shape, seeded, shape};

/// Builds the library in `folder`, as a GPU whose copies return `broken` and do nothing if given.
fn build(folder: &Path, broken: Option<&str>) {
    support::shared_library("cpu_hip.c", &folder.join("libamdhip64.so.7"), |build| {
        build.include(support::sdk("HIP_PATH").join("include"));
        if let Some(status) = broken {
            build.define("BROKEN_GPU", status);
        }
    });
}

static HIP: LazyLock<Runtime> = LazyLock::new(|| {
    let folder = support::scratch("library");
    build(&folder, None);
    unsafe { Runtime::load_from(folder.join("libamdhip64.so.7")) }.unwrap()
});

/// Runs `transfer` through one of the nine copy functions.
unsafe fn run(function: usize, transfer: Transfer<'_>) -> Result<hipError_t, TransferError> {
    let stream = hipStreamPerThread;
    let peer = || hipMemcpy3DPeerParms::from_transfer(transfer, 0, 1);
    unsafe {
        Ok(match function {
            0 => HIP.hipDrvMemcpy3D(&transfer.into()),
            1 => HIP.hipDrvMemcpy3DAsync(&transfer.into(), stream),
            2 => HIP.hipMemcpy3D(&transfer.try_into()?),
            3 => HIP.hipMemcpy3DAsync(&transfer.try_into()?, stream),
            4 => HIP.hipMemcpy3DPeer(&mut peer()?),
            5 => HIP.hipMemcpy3DPeerAsync(&mut peer()?, stream),
            6 => HIP.hipMemcpyParam2D(&transfer.try_into()?),
            7 => HIP.hipMemcpyParam2DAsync(&transfer.try_into()?, stream),
            _ => HIP.hipDrvMemcpy2DUnaligned(&transfer.try_into()?),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Memory {
    Host,
    Device,
    Unified,
    Array,
}

/// Runs `body` on an operand that holds `bytes`, which afterwards has the operand's contents.
fn with_operand<R>(
    memory: Memory,
    bytes: &mut [u8],
    shape: Shape,
    placement: Placement,
    body: impl FnOnce(Operand<'_>) -> R,
) -> R {
    let (address, len) = (bytes.as_mut_ptr(), bytes.len());
    let host = Operand::host_mut_ptr(address, len);
    match memory {
        Memory::Host => return body(shape.place(host, placement)),
        Memory::Device => return body(shape.place(Operand::device(address, len), placement)),
        Memory::Unified => return body(shape.place(Operand::unified(address, len), placement)),
        Memory::Array => {}
    }
    let (_, [pitch, rows]) = shape.geometry(placement);
    let descriptor = HIP_ARRAY3D_DESCRIPTOR {
        Width: pitch / shape.element_size,
        Height: rows,
        Depth: len / pitch / rows,
        Format: hipArray_Format::HIP_AD_FORMAT_UNSIGNED_INT8,
        NumChannels: shape.element_size as u32,
        Flags: 0,
    };
    let mut handle = null_mut();
    unsafe { HIP.hipArray3DCreate(&mut handle, &descriptor) }.result().unwrap();
    let array = Operand::array(handle.cast());
    let copy_all = |src, dst| {
        let all = Transfer::of::<u8>(src, dst, [pitch, rows, descriptor.Depth]).unwrap();
        unsafe { HIP.hipDrvMemcpy3D(&all.into()) }.result().unwrap();
    };
    copy_all(host, array);
    let result = body(array.at(placement.origin));
    copy_all(array, host);
    unsafe { HIP.hipArrayDestroy(handle) }.result().unwrap();
    result
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    #[ignore = "needs the HIP headers: run `cargo xtask test`"]
    fn every_copy_function_moves_the_right_bytes(
        shape in shape(),
        memory in prop::array::uniform2(prop::sample::select(&[Memory::Host, Memory::Device, Memory::Unified, Memory::Array][..])),
    ) {
        let mut source = support::pattern(shape.len(shape.src));
        let mut expected = vec![0xFF; shape.len(shape.dst)];
        copy_bytes(&source, shape.geometry(shape.src), &mut expected, shape.geometry(shape.dst), shape.bytes());
        let is_flat = |memory, placement: Placement| memory != Memory::Array || placement.origin[2] == 0;

        for function in 0..9 {
            let mut target = vec![0xFF; expected.len()];
            let status = with_operand(memory[0], &mut source, shape, shape.src, |src| {
                with_operand(memory[1], &mut target, shape, shape.dst, |dst| unsafe {
                    run(function, Transfer::new(src, dst, shape.extent, shape.element_size).unwrap())
                })
            });
            let fits = match function {
                4 | 5 => !memory.contains(&Memory::Host),
                6.. => shape.extent[2] == 1 && is_flat(memory[0], shape.src) && is_flat(memory[1], shape.dst),
                _ => true,
            };
            prop_assert_eq!(status.ok(), fits.then_some(hipError_t::hipSuccess), "function {}", function);
            prop_assert!(!fits || target == expected, "function {}", function);
        }
    }
}

#[test]
#[ignore = "needs the HIP headers: run `cargo xtask test`"]
fn the_table_keeps_hip_from_writing_to_the_callers_descriptor() {
    let mut bytes = [0_u8; 2];
    let buffer = Operand::unified(bytes.as_mut_ptr(), 2);
    let mut descriptor =
        HIP_MEMCPY3D::from(Transfer::of::<u8>(buffer, buffer.at([1, 0, 0]), [1; 3]).unwrap());
    unsafe {
        HIP.hipDrvMemcpy3D(&raw mut descriptor).result().unwrap();
        HIP.hipDrvMemcpy3DAsync(&raw mut descriptor, hipStreamPerThread).result().unwrap();
        assert_eq!(descriptor.srcMemoryType, hipMemoryType::hipMemoryTypeUnified);

        let bare: extern "C" fn(*mut HIP_MEMCPY3D) -> hipError_t =
            std::mem::transmute(HIP.symbol(c"hipDrvMemcpy3D").unwrap());
        bare(&mut descriptor).result().unwrap();
        assert_eq!(descriptor.srcMemoryType, hipMemoryType::hipMemoryTypeDevice);
    }
}

#[test]
#[ignore = "needs the HIP headers: run `cargo xtask test`"]
fn the_example_uses_a_gpu_that_is_present_and_fails_with_it() {
    for (broken, text) in [
        (None, "on the GPU"),
        (Some("hipErrorUnknown"), "hipErrorUnknown"),
        (Some("hipSuccess"), "bytes differ"),
    ] {
        let folder = support::scratch(&format!("example {broken:?}"));
        build(&folder, broken);
        let mut example = Command::new(env!("CARGO"));
        let output = example
            .args(["run", "--quiet", "--example", "copy"])
            .env("LD_LIBRARY_PATH", folder)
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(
            report.lines().any(|line| line.starts_with("HIP_MEMCPY3D") && line.contains(text)),
            "{output:?}"
        );
        assert_eq!(output.status.success(), broken.is_none());
    }
}
