//! A copier's whole life, with each call of the driver failing in turn.

use fastrand::Rng;
use gpu_memcpy::{Copier, InitError, Layout, Options};
use gpu_memcpy_sys::cuda::CUresult;

use crate::checks::{BLANK, copy_between, transpose, view};
use crate::copies::random_batch;
use crate::driver::{self, FAILURE};
use crate::gpu::{GPU, calls_of};
use crate::host_memory::small_staged_upload;
use crate::rig::{Buffer, Memory, Memory::*, Rig, random_bytes};
use crate::sample::Sample;

/// What these calls were to free, or to make safe to free, has to be left to the context.
const CALLS_THAT_FREE: [&str; 4] =
    ["cuMemFreeAsync", "cuMemFreeHost", "cuEventDestroy_v2", "cuEventSynchronize"];

const TWO_SLOTS: usize = 2 << 20;

/// `work` must turn `target` from `before` into `after`, or fail with the driver's status.
fn fail_each_call(
    rig: &Rig,
    staging_bytes: usize,
    target: Buffer,
    [before, after]: [&[u8]; 2],
    work: impl Fn(&Copier) -> Result<(), Option<CUresult>>,
) {
    let mut options = Options::default();
    (options.staging_bytes, options.may_block) = (staging_bytes, true);
    let resources = || GPU.with_borrow(|gpu| (gpu.allocations.len(), gpu.events.len()));
    for failing in 0.. {
        rig.write(target, before);
        let held = resources();
        GPU.with_borrow_mut(|gpu| {
            (gpu.calls, gpu.failing_call, gpu.capture_mode) = (Vec::new(), Some(failing), 0)
        });
        let result = unsafe { Copier::with_options(&rig.driver, options.clone()) }
            .map(|copier| work(&copier));
        let failed =
            GPU.with_borrow_mut(|gpu| gpu.calls.get(gpu.failing_call.take().unwrap()).copied());

        let (bytes, context) =
            (rig.read(target), format!("call {failing}, {failed:?}, gave {result:?}"));
        match result {
            Ok(Ok(())) => assert!(bytes == after, "{context}"),
            Ok(Err(Some(FAILURE))) | Err(InitError::NoContext(FAILURE)) => {
                assert!(
                    (0..bytes.len()).all(|at| bytes[at] == before[at] || bytes[at] == after[at]),
                    "{context}"
                )
            }
            _ => panic!("{context}"),
        }
        assert!(
            resources() == held || failed.is_some_and(|call| CALLS_THAT_FREE.contains(&call)),
            "{context}"
        );
        if failed.is_none() {
            return assert_eq!((result, GPU.with_borrow(|gpu| gpu.capture_mode)), (Ok(Ok(())), 0));
        }
    }
}

fn fail_each_call_of_a_view(sample: &Sample, [from, to]: [Memory; 2], staging_bytes: usize) {
    let (rig, source, blank) =
        (driver::rig(), random_bytes(1, sample.len(0)), vec![BLANK; sample.len(1)]);
    let buffers = [rig.holding(from, &source), rig.holding(to, &blank)];
    fail_each_call(
        &rig,
        staging_bytes,
        buffers[1],
        [&blank, &sample.expected(&source, blank.clone())],
        |copier| {
            unsafe { copier.copy_view(&copy_between(sample, buffers), rig.stream) }
                .map_err(|error| error.status())
        },
    );
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn a_view_survives_each_failure() {
    for memories in [
        [Device, Device],
        [Pinned, Device],
        [Pageable, Device],
        [Device, Pageable],
        [Pageable, Pinned],
    ] {
        for staging_bytes in [TWO_SLOTS, 0] {
            fail_each_call_of_a_view(&transpose(9, 4), memories, staging_bytes);
        }
    }
    // More chunks than slots, so that the pipeline reuses each.
    let rows = Layout::packed(&[5, 700_000]).unwrap();
    for memories in [[Pageable, Device], [Device, Pageable]] {
        fail_each_call_of_a_view(
            &Sample::between(1, [rows.flip(0).unwrap(), rows.clone()]),
            memories,
            TWO_SLOTS,
        );
    }
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn overlap_and_fills_survive_each_failure() {
    for memory in [Device, Pageable] {
        let (rig, sample, before) = (driver::rig(), transpose(9, 4), random_bytes(2, 9 * 9 * 4));
        let buffer = rig.holding(memory, &before);
        fail_each_call(
            &rig,
            TWO_SLOTS,
            buffer,
            [&before, &sample.expected(&before, before.clone())],
            |copier| {
                unsafe { copier.copy_view(&copy_between(&sample, [buffer; 2]), rig.stream) }
                    .map_err(|error| error.status())
            },
        );
        fail_each_call(&rig, TWO_SLOTS, buffer, [&before, &[1, 2, 3, 4].repeat(81)], |copier| {
            unsafe { copier.fill(&view(&sample, 1, buffer), &[1, 2, 3, 4], rig.stream) }
                .map_err(|error| error.status())
        });
    }
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn a_batch_survives_each_failure_with_all_earlier_copies_enqueued() {
    let (rig, source, blank) = (driver::rig(), random_bytes(3, 8192), vec![BLANK; 1 << 16]);
    let sources =
        [Device, Device, Pinned, Pageable, Managed].map(|memory| rig.holding(memory, &source));
    let target = rig.holding(Device, &blank);
    let (transfers, expected) = random_batch(&mut Rng::with_seed(9), 60, &sources, &source, target);
    assert!(transfers.len() > 30);
    fail_each_call(&rig, TWO_SLOTS, target, [&blank, &expected], |copier| {
        unsafe { copier.copy_batch(&transfers, rig.stream) }.map_err(|error| {
            let done = transfers[error.index].dst().address().addr() - target.address;
            assert!(rig.read(target)[..done] == expected[..done], "{error}");
            Some(error.status)
        })
    });
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn with_no_temporary_a_view_writes_nothing_and_a_transfer_gains_no_error() {
    let (rig, sample, before) = (driver::rig(), transpose(9, 4), random_bytes(4, 9 * 9 * 4));
    let (copier, buffer) = (rig.copier(|_| ()), rig.holding(Device, &before));
    GPU.with_borrow_mut(|gpu| gpu.failing_function = "cuMemAllocAsync");
    let error =
        unsafe { copier.copy_view(&copy_between(&sample, [buffer; 2]), rig.stream) }.unwrap_err();
    assert!(
        error.to_string().contains("temporary buffer of 324 bytes") && rig.read(buffer) == before
    );
    let shift = gpu_memcpy_sys::Transfer::of::<u8>(
        buffer.operand(),
        buffer.operand().at([1, 0, 0]),
        [99, 1, 1],
    );
    assert_eq!(unsafe { copier.copy(&shift.unwrap(), rig.stream) }, Ok(()));
}

#[test]
fn without_a_context_or_a_function_a_copier_says_what_is_needed() {
    let rig = driver::rig();
    GPU.with_borrow_mut(|gpu| gpu.contexts.clear());
    let error = unsafe { Copier::new(&rig.driver) }.unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("no CUDA context is current on this thread: CUDA_ERROR_INVALID_CONTEXT")
    );
    let error = unsafe { Copier::new(&rig.driver_without(&[c"cuLaunchKernel"])) }.unwrap_err();
    assert_eq!(error, InitError::MissingFunction("cuLaunchKernel"));
}

#[test]
fn a_module_that_lacks_a_kernel_is_unloaded() {
    let rig = driver::rig();
    for (failing_function, modules) in [("cuModuleGetFunction", 0), ("", 1)] {
        GPU.with_borrow_mut(|gpu| gpu.failing_function = failing_function);
        let _copier = rig.copier(|_| ());
        assert_eq!(GPU.with_borrow(|gpu| gpu.modules), modules);
    }
}

#[test]
fn a_slot_that_cannot_be_waited_for_is_never_freed() {
    let mut wait = None;
    for frees in [1, 0] {
        let rig = driver::rig();
        let [src, dst] = [Pageable, Device].map(|memory| rig.allocate(memory, 4096));
        GPU.with_borrow_mut(|gpu| {
            (gpu.failing_function, gpu.failing_call) = ("cuEventRecord", wait)
        });
        let result = unsafe { rig.copier(|_| ()).copy(&small_staged_upload(src, dst), rig.stream) };
        assert_eq!((result, calls_of("cuMemFreeHost")), (Err(FAILURE), frees));
        wait = GPU
            .with_borrow(|gpu| gpu.calls.iter().rposition(|call| *call == "cuStreamSynchronize"));
    }
}
