//! One stream's backlog never holds up another stream.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::fake::{self, Quirks};
use crate::platforms::fake_rig;
use crate::support::Memory::*;
use crate::support::{Buffer, Request, Rig, Sample, Selection};

tests!([nvidia]: a_stream_gets_on_beside_blocked_ones);

/// Enough calls to use up the slots, the driver's buffer for pageable memory, and its room for host functions.
const CALLS: usize = 100;

fn requests() -> Vec<Request> {
    let flat = |bytes, memories| Request::pitched(Sample::rows(bytes, 1, bytes), memories);
    let mut gather =
        Sample::between(4096, [(); 2].map(|()| gpu_memcpy::Layout::packed(&[64]).unwrap()));
    gather.sides[0].selection = Some(Selection::by((0..64).rev().collect(), 4));
    vec![
        flat(100_000, [Pageable, Device]),
        flat(400_000, [Pageable, Device]),
        flat(1 << 20, [Pageable, Device]),
        flat(5 << 20, [Pageable, Device]),
        Request::pitched(Sample::rows(256, 64, 512).reversed(), [Pageable, Device]),
        flat(4096, [Device, Pageable]),
        Request::of(Sample::transpose(64, 2), [Device, Pageable]),
        Request::of(Sample::rows(1, 1 << 20, 3).reversed(), [Device, Pinned]),
        Request::of(Sample::rows(4096, 1, 4096), [Pinned, Pinned]),
        Request { index_memory: Pinned, ..Request::of(gather, [Device; 2]) },
        Request { is_in_place: true, ..Request::of(Sample::rows(4096, 256, 4096), [Device; 2]) },
    ]
}

/// The fake driver fails a call that would wait inside NVIDIA's driver while it holds something that all streams share.
#[test]
fn no_call_waits_inside_the_driver_or_takes_all_slots() {
    let rig = &fake_rig(Quirks {
        cannot_reach_pageable: true,
        shares_host_addresses: true,
        ..Quirks::default()
    });
    let (other, staged) =
        (rig.with_new_stream(), Request::of(Sample::rows(3, 1 << 18, 4), [Pageable, Device]));
    for (request, staging_bytes) in
        requests().iter().flat_map(|request| [(request, 64 << 20), (request, 0)])
    {
        let copier = rig.copier_with(|options| options.staging_bytes = staging_bytes);
        let (blocked, free, staged) =
            (request.place(rig), request.place(&other), staged.place(&other));
        // The thread remembers this copy's plan for an idle stream, which does not suit a stream with a backlog.
        blocked.enqueue(&copier).unwrap();
        rig.synchronize();
        for call in 0..CALLS {
            fake::stall(rig.stream);
            blocked.enqueue(&copier).unwrap();
            assert!(
                staging_bytes == 0 || staged.route(&copier) == "Staging",
                "call {call} of {request:?}"
            );
        }
        fake::stall(rig.stream);
        free.enqueue(&copier).unwrap();
        free.assert_done();
        assert!(fake::is_stalled(rig.stream), "{request:?}");
    }
}

/// A kernel that runs until a word of pinned memory is set. Unlike a host function, it takes nothing from other streams.
const WAIT_FOR_WORD: &std::ffi::CStr = c"
.version 7.0
.target sm_50
.address_size 64
.entry wait_for_word(.param .u64 word) {
    .reg .u64 address;
    .reg .u32 value;
    .reg .pred is_clear;
    ld.param.u64 address, [word];
again:
    ld.volatile.global.u32 value, [address];
    setp.eq.u32 is_clear, value, 0;
    @is_clear bra again;
    ret;
}";

fn a_stream_gets_on_beside_blocked_ones(rig: &Rig) {
    let module = ask!(rig, cuModuleLoadData(WAIT_FOR_WORD.as_ptr()));
    let kernel = ask!(rig, cuModuleGetFunction(module, c"wait_for_word".as_ptr()));
    let Buffer { address, .. } = rig.allocate(Pinned, 4);
    let word = unsafe { AtomicU32::from_ptr(address as *mut u32) };
    let (copier, blocked) = (rig.copier(), [(); 3].map(|()| rig.with_new_stream()));
    for request in requests() {
        let (free, others) = (request.place(rig), blocked.each_ref().map(|rig| request.place(rig)));
        // A kernel's first launch may wait for all streams.
        request.check(rig, &copier).unwrap();
        word.store(0, Ordering::SeqCst);
        let has_finished_first = thread::scope(|scope| {
            for (rig, placed) in blocked.iter().zip(&others) {
                let parameters = [&raw const address];
                call!(
                    rig,
                    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, rig.stream, parameters.as_ptr(), 0)
                );
                scope.spawn(|| {
                    rig.make_current();
                    (0..CALLS).for_each(|_| placed.enqueue(&copier).unwrap());
                });
            }
            thread::sleep(Duration::from_millis(100));
            let beside = scope.spawn(|| {
                rig.make_current();
                free.enqueue(&copier).unwrap();
                free.assert_done();
            });
            let patience = Instant::now() + Duration::from_secs(2);
            while !beside.is_finished() && Instant::now() < patience {
                thread::sleep(Duration::from_millis(1));
            }
            let has_finished = beside.is_finished();
            word.store(1, Ordering::SeqCst);
            has_finished
        });
        assert!(has_finished_first, "{request:?}");
    }
}
