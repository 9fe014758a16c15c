//! Any call of the driver may fail. A copy is then still right, or an error, and nothing leaks.

use std::error::Error as _;

use gpu_memcpy::cuda::CUresult;
use gpu_memcpy::{CopyErrorKind, InitError, Layout, Scalar, View, ViewError};

use crate::fake::{self, FAILURE, Kind, Quirks};
use crate::platforms::fake_rig;
use crate::support::Memory::*;
use crate::support::{Library, Request, Sample, Selection};

/// Fails each call of the request in turn, with a new copier.
fn fail_each_call(quirks: Quirks, request: &Request) {
    for index in 0.. {
        let rig = &fake_rig(quirks);
        let (copier, placed) = (rig.copier(), request.place(rig));
        let held = || {
            fake::machine(|machine| {
                (machine.streams.events.len(), machine.memory.bytes_of(|kind| kind == Kind::Pool))
            })
        };
        let (before, mut result, mut calls) = (held(), Ok(()), Vec::new());
        let mut enqueue = || {
            fake::machine(|machine| machine.failing_call = Some(index));
            calls = fake::calls_of(|| result = placed.enqueue(&copier));
            fake::machine(|machine| machine.failing_call = None);
        };
        match request.is_captured {
            true => rig.capture(enqueue).replay(),
            false => enqueue(),
        }
        let Some(&failed) = calls.get(index) else { return };
        match result {
            Ok(()) => {
                placed.clear_pageable_sources();
                placed.assert_done();
            }
            Err(error) if error.kind == CopyErrorKind::Driver => {
                assert_eq!(error.status, Some(FAILURE.0), "{failed}: {request:?}")
            }
            Err(error) => assert!(
                rig.read(placed.buffers[1]) == placed.expected(error.index.unwrap_or(0)),
                "{failed}, {error:?}: {request:?}"
            ),
        }
        drop(copier);
        rig.synchronize();
        assert!(
            request.is_captured
                || failed.contains("Free")
                || failed.contains("Destroy")
                || held() == before,
            "{failed} left something: {request:?}"
        );
    }
}

#[test]
fn each_call_of_each_route_may_fail() {
    let mut gather = Sample::rows(4, 70_000, 4);
    (gather.selected_axis, gather.sides[0].selection) =
        (1, Some(Selection::Checked((0..70_000).rev().collect())));
    let unlike = |memories| Request {
        samples: (1..200).map(|rows| Sample::rows(4, rows, 8)).collect(),
        ..Request::of(gather.clone(), memories)
    };
    for request in [
        Request::of(Sample::rows(1 << 10, 3 << 10, 1 << 11), [Pageable, Device]),
        Request::of(Sample::transpose(600, 4), [Device, Pageable]),
        Request::of(Sample::rows(1, 1 << 19, 3).reversed(), [Device, Pinned]),
        Request::of(
            Sample::transpose(100, 1).converting([Scalar::U8, Scalar::F16], None, vec![[0.5, 1.0]]),
            [OtherDevice, Pageable],
        ),
        Request { is_in_place: true, ..Request::of(Sample::transpose(100, 4), [Device; 2]) },
        Request { is_captured: true, ..Request::of(gather.clone(), [Device; 2]) },
        Request::of(gather.clone(), [Device; 2]),
        unlike([Device, Device]),
        unlike([Pageable, Device]),
        unlike([Device, Pageable]),
    ] {
        fail_each_call(Quirks::default(), &request);
    }
}

#[test]
fn each_call_of_random_requests_may_fail() {
    let mut rng = crate::random::rng(1);
    for round in 0..150 {
        let request = Request::random(&mut rng, 2048);
        fail_each_call(
            Quirks { cannot_reach_pageable: round % 2 == 0, ..Quirks::default() },
            &request,
        );
    }
}

#[test]
fn without_a_context_or_a_function_a_copier_says_what_is_needed() {
    let rig = fake_rig(Quirks::default());
    let Library::Cuda(older) = rig.without(&["cuLaunchHostFunc"]).library else { unreachable!() };
    assert_eq!(
        unsafe { gpu_memcpy::Copier::new(&older) }.unwrap_err(),
        InitError::MissingFunction("cuLaunchHostFunc")
    );
    call!(rig, cuCtxSetCurrent(0));
    let error = unsafe { gpu_memcpy::Copier::new(&fake::driver()) }.unwrap_err();
    assert!(
        error == InitError::NoContext(CUresult::CUDA_ERROR_INVALID_CONTEXT)
            && error.to_string().contains("cuCtxSetCurrent")
    );
}

#[test]
fn a_module_that_lacks_a_kernel_is_unloaded() {
    let rig = &fake_rig(Quirks::default());
    fake::machine(|machine| machine.failing_functions.push("cuModuleGetFunction"));
    Request::of(Sample::transpose(50, 4), [Device; 2]).check(rig, &rig.copier()).unwrap();
    assert_eq!(fake::machine(|machine| machine.modules.len()), 0);
}

#[test]
fn an_error_displays_its_cause_and_does_not_chain_it() {
    let rig = fake_rig(Quirks::default());
    let copier = unsafe { gpu_memcpy::Copier::new(&fake::driver()) }.unwrap();
    let view =
        View::of::<u16>(rig.allocate(Device, 8).operand(), Layout::packed(&[4]).unwrap()).unwrap();
    let error = unsafe { copier.fill(&view, &[1], rig.stream as _) }.unwrap_err();
    assert!(error.kind() == CopyErrorKind::View && error.source().is_none());
    assert_eq!(error.view_error().map(ViewError::to_string), Some(error.to_string()));
    fake::machine(|machine| machine.failing_functions.push("cuLaunchKernelEx"));
    let error = unsafe { copier.fill(&view, &[1, 2], rig.stream as _) }.unwrap_err();
    assert_eq!(
        (error.status(), error.index(), error.source().is_none()),
        (Some(FAILURE), None, true)
    );
    assert!(
        error.to_string().starts_with("launching a kernel failed: CUDA_ERROR_UNKNOWN"),
        "{error}"
    );
}
