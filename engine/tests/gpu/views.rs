//! Views, fills and overlap.

use fastrand::Rng;
use gpu_memcpy::{Layout, Reason, Route, View, ViewCopy};

use crate::checks::{self, copy_between};
use crate::rig::{Memory::*, PAGE, random_bytes};
use crate::sample::{Sample, random_layout, random_shape};
use crate::spy;

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_random_views_equal_a_plain_loop() {
    let (_rig, _turn) = spy::exclusive_rig();
    std::thread::scope(|scope| {
        for seed in 0..10 {
            scope.spawn(move || {
                println!("{:?}", checks::random_views(&spy::rig(), 100 + seed, 1000, 23))
            });
        }
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_7_a_view_that_reorders_takes_one_copy_without_a_slot() {
    let (rig, _turn) = spy::exclusive_rig();
    let copier = rig.copier(|options| options.staging_bytes = 0);
    for side in [30, 300, 3000] {
        for memories in [[Pageable, Device], [Device, Pageable]] {
            let calls = spy::record(|| {
                let route =
                    checks::check_copy(&rig, &copier, &checks::transpose(side, 2), memories);
                assert_eq!(route, Route::Driver(Reason::StagingOff));
            });
            assert_eq!(calls.driver_copies.len(), 1, "{side}, {memories:?}");
        }
    }
}

/// This is small enough for `compute-sanitizer`, which also shows that no byte outside a source is read.
#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_sample_of_views_and_fills() {
    let (rig, _turn) = spy::exclusive_rig();
    assert!(checks::random_views(&rig, 1, 150, 22).contains_key("Kernel"));
    checks::random_fills(&rig, 2, 100);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_overlap_fills_and_captured_views() {
    let (rig, _turn) = spy::exclusive_rig();
    checks::random_views_in_place(&rig, 3, 300);
    checks::a_shift_in_place_is_as_if_the_source_were_read_first(&rig);
    checks::random_fills(&rig, 4, 500);
    checks::captured_views_replay_or_are_refused(&rig);
}

/// Each view is spread over 9 GiB, gathered again, and has one element checked where it should lie.
#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_4_views_that_span_over_4_gib() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, big, mut rng) =
        (rig.copier(|_| ()), rig.allocate(Device, 9 << 30), Rng::with_seed(5));
    for round in 0..200 {
        let (size, axes) = (1 << rng.u32(..4), rng.usize(2..6));
        let shape = random_shape(&mut rng, axes, (1 << 20) / size);
        let [packed, dense] = [(); 2].map(|()| random_layout(&mut rng, &shape, false));
        let mut strides = dense.strides().to_vec();
        let outer = (0..axes)
            .filter(|&axis| shape[axis] > 1)
            .max_by_key(|&axis| strides[axis].abs())
            .unwrap();
        strides[outer] = ((8 << 30) / size / (shape[outer] - 1) + rng.usize(..4)) as isize;
        let spread = Layout::strided(&shape, &strides, dense.offset()).unwrap();

        let there = Sample::between(size, [packed.clone(), spread.clone()]);
        let source = random_bytes(round, there.len(0));
        let [src, dst] = [rig.holding(Device, &source), rig.allocate(Device, source.len())];
        unsafe { copier.copy_view(&copy_between(&there, [src, big]), rig.stream) }.unwrap();
        unsafe {
            copier.copy_view(
                &copy_between(&Sample::between(size, [spread, packed]), [big, dst]),
                rig.stream,
            )
        }
        .unwrap();
        let mut last = [0; 2];
        there.for_each_element(|element| last = element);
        assert!(
            last[1] > 1 << 32 && rig.read(big.part(last[1], size)) == source[last[0]..][..size],
            "{there:?}"
        );
        assert!(rig.read(dst) == source, "{there:?}");
        [src, dst].into_iter().for_each(|buffer| rig.free(buffer));
    }
    rig.free(big);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_only_the_selected_entries_need_be_mapped() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, source) = (rig.copier(|_| ()), random_bytes(6, 2 * PAGE));
    let (src, pool) = (
        rig.holding(Device, &source),
        crate::rig::Buffer { memory: Vmm, address: rig.reserve(4 * PAGE), len: 4 * PAGE },
    );
    [1, 3].into_iter().for_each(|page| rig.map(pool.address + page * PAGE, PAGE, 3));
    let pages = |buffer: crate::rig::Buffer| {
        View::of::<u8>(buffer.operand(), Layout::packed(&[buffer.len / PAGE, PAGE]).unwrap())
            .unwrap()
    };
    let scatter = ViewCopy::new(pages(src), pages(pool).select(0, &[3, 1]).unwrap()).unwrap();
    assert_eq!(unsafe { copier.route_view(&scatter, rig.stream) }, Ok(Route::Kernel));
    unsafe { copier.copy_view(&scatter, rig.stream) }.unwrap();
    assert!([3, 1].map(|page| rig.read(pool.part(page * PAGE, PAGE))).concat() == source);

    let into_a_hole = ViewCopy::new(pages(src), pages(pool).select(0, &[3, 2]).unwrap()).unwrap();
    assert_eq!(
        unsafe { copier.copy_view(&into_a_hole, rig.stream) }.unwrap_err().status().map(u32::from),
        Some(1)
    );
    rig.synchronize();
}
