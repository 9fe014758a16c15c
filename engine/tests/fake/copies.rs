//! Copies that succeed.

use fastrand::Rng;
use gpu_memcpy::{Layout, Reason, Route, View, ViewCopy};
use gpu_memcpy_sys::{Operand, Transfer};

use crate::checks::{self, BLANK, check_copy};
use crate::driver;
use crate::gpu::{GPU, calls_of};
use crate::rig::{Buffer, Memory::*, random_bytes};
use crate::sample::Sample;

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn rule_4_random_views_use_every_kernel_and_touch_only_their_own_bytes() {
    let rig = driver::rig();
    let routes = checks::random_views(&rig, 1, 1200, 22);
    // Chance alone gives few views whose rows are wide and misaligned.
    let wide = Layout::packed(&[700, 3001]).unwrap();
    check_copy(
        &rig,
        &rig.copier(|_| ()),
        &Sample::between(1, [wide.flip(0).unwrap(), wide]),
        [Device; 2],
    );
    checks::random_fills(&rig, 2, 400);
    for route in
        ["Kernel", "Staging", "Driver(KernelsOff)", "Driver(StagingOff)", "Driver(HostToHost)"]
    {
        assert!(routes.contains_key(route), "{routes:?}");
    }
    GPU.with_borrow(|gpu| {
        assert_eq!(gpu.kernels.len(), 19, "{:?}", gpu.kernels);
        assert!(gpu.events.is_empty() && gpu.allocations.is_empty());
    });
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn overlap_is_as_if_the_source_were_read_first() {
    let rig = driver::rig();
    checks::random_views_in_place(&rig, 3, 300);
    let before = calls_of("cuMemAllocAsync");
    checks::a_shift_in_place_is_as_if_the_source_were_read_first(&rig);
    assert_eq!((before > 100, calls_of("cuMemAllocAsync") - before), (true, 1));
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn halo_faces_and_disjoint_pages_need_no_temporary() {
    let rig = driver::rig();
    let (copier, buffer) = (rig.copier(|_| ()), rig.allocate(Device, 4 * 20 * 20 * 20));
    let grid = Layout::packed(&[20, 20, 20]).unwrap();
    let view = |layout| View::of::<f32>(buffer.operand(), layout).unwrap();
    for axis in 0..3 {
        let face = |index| view(grid.index(axis, index).unwrap());
        let pages = |indices| view(grid.clone()).select(axis, indices).unwrap();
        for (src, dst) in [(face(18), face(0)), (pages(&[7, 1, 12]), pages(&[0, 19, 8]))] {
            unsafe { copier.copy_view(&ViewCopy::new(src, dst).unwrap(), rig.stream) }.unwrap();
        }
    }
    // The face of axis 0 is a small flat copy, which the driver takes.
    assert_eq!((calls_of("cuMemAllocAsync"), calls_of("cuLaunchKernel")), (0, 5));
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn rule_6_captured_views_replay_or_are_refused() {
    checks::captured_views_replay_or_are_refused(&driver::rig());
}

/// Runs of like and unlike transfers from any of `sources`, and what they make of a blank `target`.
pub fn random_batch(
    rng: &mut Rng,
    runs: usize,
    sources: &[Buffer],
    source: &[u8],
    target: Buffer,
) -> (Vec<Transfer<'static>>, Vec<u8>) {
    let (mut transfers, mut expected, mut end) = (Vec::new(), vec![BLANK; target.len], 0);
    let reference = [source.as_ptr().cast_mut(), expected.as_mut_ptr()];
    for _ in 0..runs {
        let (unit, from) = (1 << rng.u32(..5), *rng.choice(sources).unwrap());
        let extent @ [width, height, depth] =
            [rng.usize(1..20) * unit, rng.usize(1..5), rng.usize(1..3)];
        let pitches = [(); 2].map(|()| width + rng.usize(..2) * unit);
        for _ in 0..if rng.u8(..8) == 0 { 600 } else { rng.usize(1..4) } {
            let starts = [rng.usize(..(from.len - 4096) / unit) * unit, end];
            end = (end + pitches[1] * height * depth).next_multiple_of(16);
            if end > target.len {
                return (transfers, expected);
            }
            let between = |[src, dst]: [Operand<'static>; 2]| {
                Transfer::of::<u8>(src.pitch(pitches[0]), dst.pitch(pitches[1]), extent).unwrap()
            };
            unsafe {
                between([0, 1].map(|side| {
                    Operand::host_mut_ptr(reference[side].wrapping_add(starts[side]), 4096)
                }))
                .run_on_host()
            }
            .unwrap();
            transfers.push(between([
                from.part(starts[0], 4096).operand(),
                target.part(starts[1], 4096).operand(),
            ]));
        }
    }
    (transfers, expected)
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn random_batches_equal_run_on_host() {
    let (rig, mut rng, source) = (driver::rig(), Rng::with_seed(5), random_bytes(5, 1 << 16));
    let (copier, sources) = (
        rig.copier(|_| ()),
        [Device, Device, Pinned, Pageable, Managed].map(|memory| rig.holding(memory, &source)),
    );
    for memory in [Device, Device, Device, Pinned, Pageable, Managed].repeat(5) {
        let target = rig.holding(memory, &vec![BLANK; 2 << 20]);
        let (transfers, expected) = random_batch(&mut rng, 90, &sources, &source, target);
        unsafe { copier.copy_batch(&transfers, rig.stream) }.unwrap();
        assert!(rig.read(target) == expected, "{memory:?}");
    }
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn rule_2_an_overrun_goes_to_the_driver_after_the_earlier_copies() {
    let (rig, source) = (driver::rig(), random_bytes(6, 256));
    let (copier, src, dst) =
        (rig.copier(|_| ()), rig.holding(Device, &source), rig.holding(Device, &[0; 95]));
    let rows = |offset| {
        Transfer::of::<u8>(src.operand().pitch(64), dst.part(offset, 32).operand(), [16, 2, 1])
            .unwrap()
    };
    assert_eq!(unsafe { copier.route(&rows(64), rig.stream) }, Route::Driver(Reason::Inaccessible));
    let error = unsafe { copier.copy_batch(&[0, 32, 64].map(rows), rig.stream) }.unwrap_err();
    assert_eq!((error.index, error.status.0), (2, 1));
    assert_eq!(rig.read(dst)[..64], [&source[..16], &source[64..80]].concat().repeat(2));
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn merging_never_makes_a_pitch_of_2_gib() {
    let rig = driver::rig();
    let copier = rig.copier(|options| options.kernels = false);
    let [src, dst] =
        [1 << 44, 1 << 45].map(|address| Buffer { memory: Device, address, len: 1 << 40 });
    GPU.with_borrow_mut(|gpu| {
        gpu.skips_copies = true;
        gpu.allocations.extend([src, dst].map(|buffer| (buffer.address, (buffer.len, Device))));
    });
    for (slice_height, extent) in [(1 << 22, [1024, 4, 3]), (1 << 21, [1024, 1 << 21, 2])] {
        let transfer =
            Transfer::of::<u8>(src.operand().slice_height(slice_height), dst.operand(), extent)
                .unwrap();
        unsafe { copier.copy(&transfer, rig.stream) }.unwrap();
    }
    let view = |buffer: Buffer| {
        View::of::<u8>(buffer.operand(), Layout::packed(&[5 << 30]).unwrap()).unwrap()
    };
    unsafe { copier.copy_view(&ViewCopy::new(view(src), view(dst)).unwrap(), rig.stream) }.unwrap();
    let copies = GPU.take().copies;
    assert!(copies.iter().all(|copy| copy.srcPitch.max(copy.dstPitch) < 1 << 31), "{copies:?}");
    assert_eq!(
        copies.iter().map(|copy| copy.WidthInBytes * copy.Height * copy.Depth).sum::<usize>(),
        (12 << 10) + (9 << 30)
    );
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn the_driver_gets_a_merged_transfer_only_if_its_rows_are_wider() {
    let rig = driver::rig();
    let copier = rig.copier(|options| options.staging_bytes = 0);
    let (src, dst) = (rig.holding(Pageable, &[1; 400_000]), rig.allocate(Device, 4_000_000));
    for (pitch, expected) in [(80, [8, 5000, 10]), (8, [400_000, 1, 1])] {
        let upload =
            Transfer::of::<u8>(src.operand(), dst.operand().pitch(pitch), [8, 5000, 10]).unwrap();
        unsafe { copier.copy(&upload, rig.stream) }.unwrap();
        rig.synchronize();
        let sent = GPU.with_borrow_mut(|gpu| gpu.copies.pop()).unwrap();
        assert_eq!([sent.WidthInBytes, sent.Height, sent.Depth], expected);
    }
}
