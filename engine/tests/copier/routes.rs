//! The ways that the planner chooses for typical copies.

use gpu_memcpy::Layout;

use crate::fake::{self, Quirks};
use crate::platforms::fake_rig;
use crate::support::Memory::*;
use crate::support::{Effect, Request, Sample, Selection};

#[test]
fn typical_copies_take_their_routes() {
    let rig = &fake_rig(Quirks {
        cannot_reach_pageable: true,
        shares_host_addresses: true,
        ..Quirks::default()
    });
    // The routes depend on the number of threads, which is at most that of the cores.
    if std::thread::available_parallelism().unwrap().get() < 2 {
        return println!("not run: this test needs two cores");
    }
    let copier = rig.copier_with(|options| options.threads = 2);
    let flat = |bytes| Sample::rows(bytes, 1, bytes);
    for (sample, memories, route) in [
        (flat(2 << 20), [Device, Device], "Kernel"),
        (flat(2 << 20), [Managed, Device], "Driver(FastEnough)"),
        (Sample::rows(4, 100, 8), [Device, Device], "Kernel"),
        (Sample::rows(1920, 1080, 2048), [Pinned, Device], "Driver(FastEnough)"),
        (Sample::rows(64, 4, 128), [Device, Pinned], "Driver(FastEnough)"),
        (Sample::rows(3, 1 << 20, 4), [Pinned, Device], "Kernel"),
        (Sample::rows(4, 1 << 18, 64), [Device, Pinned], "Kernel"),
        (Sample::transpose(1024, 4), [OtherPinned, Device], "Kernel"),
        (Sample::rows(1, 1 << 21, 3).reversed(), [Device, Pinned], "Staging"),
        (Sample::rows(64, 4, 128), [Pageable, Device], "Driver(FastEnough)"),
        (flat(200_000), [Device, Pageable], "Driver(FastEnough)"),
        (flat(32 << 20), [Pageable, Device], "Staging"),
        (Sample::rows(3, 1 << 20, 4), [Pageable, Device], "Staging"),
        (Sample::transpose(4096, 4), [Device, Pageable], "Staging"),
        (Sample::transpose(1024, 4), [Pinned, Pageable], "Cpu"),
        (Sample::transpose(1024, 4), [Pinned, Pinned], "Cpu"),
    ] {
        let request = Request::of(sample, memories);
        assert_eq!(request.place(rig).route(&copier), route, "{request:?}");
    }
}

#[test]
fn a_graph_leaves_the_pinned_memory_of_another_context_to_a_kernel() {
    let rig = &fake_rig(Quirks { shares_host_addresses: true, ..Quirks::default() });
    for (memory, launches) in [(Pinned, 0), (OtherPinned, 1)] {
        let request = Request {
            is_captured: true,
            ..Request::of(Sample::rows(4096, 1, 4096), [memory, Device])
        };
        let calls = fake::calls_of(|| request.check(rig, &rig.copier()).unwrap());
        assert_eq!(fake::count(&calls, "cuLaunchKernelEx"), launches);

        // The indices of so large a gather are first copied to the device, unless they are another context's.
        let mut gather = Sample::between(4096, [(); 2].map(|()| Layout::packed(&[64]).unwrap()));
        let indices = (0..64).rev().collect();
        gather.sides[0].selection = Some(Selection::by(indices, 4));
        let request =
            Request { is_captured: true, index_memory: memory, ..Request::of(gather, [Device; 2]) };
        let (copier, placed) = (rig.copier(), request.place(rig));
        let calls = fake::calls_of(|| rig.capture(|| placed.enqueue(&copier).unwrap()).replay());
        placed.assert_done();
        assert_eq!(fake::count(&calls, "cuLaunchKernelEx"), 1);
        assert_eq!(calls.iter().filter(|call| call.starts_with("cuMemcpy")).count(), 1 - launches);
    }
}

#[test]
fn a_route_says_what_is_lacking() {
    let rig = &fake_rig(Quirks::default());
    let route = |copier, sample, memories| Request::of(sample, memories).place(rig).route(&copier);
    fake::machine(|machine| machine.failing_functions.push("cuModuleLoadData"));
    assert!(
        route(rig.copier(), Sample::rows(4, 100, 8), [Device; 2]).starts_with("Driver(JitFailed(")
    );
    fake::machine(|machine| machine.failing_functions.clear());
    assert_eq!(
        route(
            rig.copier_with(|options| options.kernels = false),
            Sample::transpose(100, 4),
            [Device; 2]
        ),
        "Indirect(KernelsOff)"
    );
    assert_eq!(
        route(
            rig.copier_with(|options| options.staging_bytes = 0),
            Sample::rows(3, 1 << 20, 4),
            [Pageable, Device]
        ),
        "Indirect(StagingOff)"
    );
    assert_eq!(route(rig.copier(), Sample::rows(0, 1, 1), [Device; 2]), "Driver(Empty)");
}

/// The caller may wait for a staged copy, and so must not wait for a kernel that fills the GPU.
#[test]
fn a_staged_column_needs_no_multiprocessor() {
    let rig = &fake_rig(Quirks::default());
    let copier = rig.copier();
    for request in [
        Request::of(Sample::rows(4, 1 << 18, 16).reversed(), [Pageable, Device]),
        Request::of(Sample::rows(4, 1 << 18, 16), [Device, Pageable]),
    ] {
        assert_eq!(
            fake::count(
                &fake::calls_of(|| request.check(rig, &copier).unwrap()),
                "cuLaunchKernelEx"
            ),
            0
        );
    }
}

#[test]
fn no_kernel_that_reaches_the_host_has_more_blocks_than_allowed() {
    let rig = &fake_rig(Quirks { shares_host_addresses: true, ..Quirks::default() });
    let copier = rig.copier_with(|options| options.max_host_blocks = 3);
    let fill = Sample {
        effect: Effect::Fill(vec![1; 4]),
        ..Sample::between(4, [(); 2].map(|()| Layout::packed(&[1 << 18]).unwrap()))
    };
    let unlike = Request {
        samples: (0..20).map(|extra| Sample::transpose(100 + extra, 4)).collect(),
        ..Request::of(fill.clone(), [Pinned, Device])
    };
    for request in [
        Request::of(fill, [Device, WriteCombined]),
        Request::of(Sample::rows(4, 1 << 18, 64), [Device, Pinned]),
        unlike,
    ] {
        // The thread remembers the launch of a copier with no cap, and must not use that launch for the other copier.
        request.check(rig, &rig.copier()).unwrap();
        fake::machine(|machine| machine.largest_grid = 0);
        request.check(rig, &copier).unwrap();
        assert!(
            (1..=3).contains(&fake::machine(|machine| std::mem::take(&mut machine.largest_grid))),
            "{request:?}"
        );
    }
}

#[test]
#[ignore = "needs HIP on a GPU for which the engine has no code: run `cargo xtask matrix`"]
fn on_hip_with_no_code_copies_are_right_and_say_why_they_are_slow() {
    crate::platforms::on_hip(|rig| {
        let (copier, request) = (rig.copier(), Request::of(Sample::transpose(100, 4), [Device; 2]));
        assert!(request.place(rig).route(&copier).starts_with("Indirect(JitFailed("));
        request.check(rig, &copier).unwrap();
    });
}
