//! Copies views on HIP, through `ViewCopy::transfers`. `cargo xtask matrix` runs this on AMD's own library.

#[path = "support/sample.rs"]
mod sample;

use gpu_memcpy::ViewCopy;
use gpu_memcpy_sys::Operand;
use gpu_memcpy_sys::hip::{HIP_MEMCPY3D, Runtime, hipMemcpyKind};
use sample::Sample;

#[test]
#[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
fn on_hip_the_transfers_of_random_views_give_the_right_bytes() {
    let (hip, mut rng) = (unsafe { Runtime::load() }.unwrap(), fastrand::Rng::with_seed(1));
    for round in 0..900 {
        let bytes = 1 << rng.u32(..10);
        let sample = Sample::random(&mut rng, bytes);
        let mut on_host =
            [(0..sample.len(0)).map(|_| rng.u8(..)).collect(), vec![0xFF; sample.len(1)]];
        let expected = sample.expected(&on_host[0], on_host[1].clone());
        let copy_whole = |to, from, len| {
            unsafe { hip.hipMemcpy(to, from, len, hipMemcpyKind::hipMemcpyDefault) }
                .result()
                .unwrap()
        };
        let on_device = on_host.each_ref().map(|bytes| {
            let mut address = std::ptr::null_mut();
            unsafe { hip.hipMalloc(&mut address, bytes.len()) }.result().unwrap();
            copy_whole(address, bytes.as_ptr().cast(), bytes.len());
            address
        });

        // Uploads, downloads and copies on the device take turns.
        let host_side = round % 3;
        let [src, dst] = [0, 1].map(|side| {
            let (host, len) = (on_host[side].as_mut_ptr(), sample.len(side));
            sample.view(side, |skipped| match side == host_side {
                true => Operand::host_mut_ptr(host.wrapping_add(skipped), len - skipped),
                false => Operand::device(on_device[side].wrapping_byte_add(skipped), len - skipped),
            })
        });
        for transfer in ViewCopy::new(src, dst).unwrap().transfers() {
            unsafe { hip.hipDrvMemcpy3D(&HIP_MEMCPY3D::from_transfer(transfer).unwrap()) }
                .result()
                .unwrap();
        }
        if host_side != 1 {
            copy_whole(on_host[1].as_mut_ptr().cast(), on_device[1], expected.len());
        }
        assert!(on_host[1] == expected, "{sample:?}");
        on_device.into_iter().for_each(|address| unsafe { hip.hipFree(address) }.result().unwrap());
    }
}
