//! `assert_same_layout!`, and the founding structs, with nothing but the crate's root.

use std::panic::{UnwindSafe, catch_unwind};

use gpu_memcpy_sys::*;

fn failure_of(assertion: impl FnOnce() + UnwindSafe) -> String {
    *catch_unwind(assertion).unwrap_err().downcast().unwrap()
}

#[test]
fn a_narrow_field_fails_although_it_moves_nothing() {
    #[repr(C)]
    struct Mine(*mut u8, u32, usize, usize);
    assert_eq!(
        failure_of(|| assert_same_layout!(
            Mine,
            cudaPitchedPtr { ptr: 0, pitch: 1, xsize: 2, ysize: 3 }
        )),
        "Mine does not have the layout of cudaPitchedPtr:\n  your 1 has size 4, but our pitch has 8"
    );
}

#[test]
fn every_difference_is_given_with_both_numbers() {
    #[repr(C, packed)]
    struct Mine {
        x: usize,
        depth: u8,
        y: usize,
    }
    let failure = failure_of(|| assert_same_layout!(Mine, cudart::cudaPos { x, y, z: depth }));
    assert_eq!(
        failure.lines().skip(1).map(str::trim).collect::<Vec<_>>(),
        [
            "your y has offset 9, but our y has 8",
            "your depth has offset 8, but our z has 16",
            "your depth has size 1, but our z has 8",
            "your Mine has size 17, but our cudart::cudaPos has 24",
            "your Mine has alignment 1, but our cudart::cudaPos has 8",
        ]
    );
}

#[test]
fn the_root_names_the_type_of_every_field() {
    let driver = CUDA_MEMCPY3D { srcMemoryType: CUmemorytype::Host, ..Default::default() };
    let (device, array): (CUdeviceptr, CUarray) = (driver.srcDevice, driver.srcArray);
    assert!(device == 0 && array.is_null());
    let hip =
        HIP_MEMCPY3D { srcMemoryType: hipMemoryType::hipMemoryTypeHost, ..Default::default() };
    let (device, array): (hipDeviceptr_t, hipArray_t) = (hip.srcDevice, hip.srcArray);
    assert!(device.is_null() && array.is_null());
    let peer = cudaMemcpy3DPeerParms::default();
    let (array, position, pointer, extent): (cudaArray_t, cudaPos, cudaPitchedPtr, cudaExtent) =
        (peer.srcArray, peer.srcPos, peer.srcPtr, peer.extent);
    assert!(array.is_null() && [position.x, pointer.pitch, extent.width] == [0; 3]);
}
