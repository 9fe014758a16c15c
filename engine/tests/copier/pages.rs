//! Batches of scattered pages, between the host and the device.

use fastrand::Rng;
use gpu_memcpy::Transfer;

use crate::fake::{self, Quirks};
use crate::platforms::{by_speed, fake_rig};
use crate::support::Memory::{self, *};
use crate::support::{Copier, Rig, pages, random_bytes};

tests!([fake, nvidia, hip]: pages_of_every_size_arrive);
tests!([nvidia]: large_pages_arrive_with_any_batch_call, the_batch_call_keeps_working);

const HOST_COPIES: [[Memory; 2]; 4] =
    [[Pinned, Device], [Device, Pinned], [Pageable, Device], [Device, Pageable]];

/// Copies `count` scattered pages between two pools through `copy`, and compares every byte.
#[track_caller]
pub fn check_pages(
    rig: &Rig,
    [from, to]: [Memory; 2],
    [page_bytes, count]: [usize; 2],
    copy: impl FnOnce(&[Transfer<'_>]),
) {
    let (len, mut rng) = (page_bytes * (count + 3), Rng::with_seed(count as u64));
    let (source, mut expected) = (random_bytes(page_bytes as u64, len), vec![0xFF; len]);
    let pools @ [src, dst] = [rig.holding(from, &source), rig.holding(to, &expected)];
    let [sources, targets] =
        pools.map(|pool| pages::scattered(&mut rng, &[pool], page_bytes, count));
    copy(&pages::transfers(&sources, &targets));
    for (from, to) in sources.iter().zip(&targets) {
        expected[to.address - dst.address..][..page_bytes]
            .copy_from_slice(&source[from.address - src.address..][..page_bytes]);
    }
    assert!(rig.read(dst) == expected, "{count} pages of {page_bytes} bytes, {from:?} to {to:?}");
    pools.into_iter().for_each(|pool| rig.free(pool));
}

#[test]
fn the_gpu_starts_on_a_long_batch_before_the_rest_is_planned() {
    let rig = &crate::platforms::fake_rig(Default::default());
    let copier = rig.copier();
    check_pages(rig, [Device, Pinned], [256, 4096], |batch| {
        let calls = crate::fake::calls_of(|| copier.copy_batch(rig, batch).unwrap());
        assert_eq!(calls.iter().filter(|call| **call == "cuLaunchKernelEx").count(), 2);
    });
}

fn pages_of_every_size_arrive(rig: &Rig) {
    let frugal =
        rig.copier_with(|options| (options.staging_bytes, options.max_host_blocks) = (0, 1));
    for copier in [rig.copier(), frugal] {
        for (memories, page_bytes) in HOST_COPIES.into_iter().flat_map(|pair| {
            [1, 6, 1001, 4096, 5000, 128 << 10, (1 << 20) + 4].map(|bytes| (pair, bytes))
        }) {
            let count = (by_speed(rig, 6 << 20, 24 << 20) / page_bytes).min(5000);
            check_pages(rig, memories, [page_bytes, count], |batch| {
                assert_eq!(copier.route_batch(rig, batch).unwrap().len(), count);
                copier.copy_batch(rig, batch).unwrap();
            });
        }
    }
}

/// There are more of the pages than one batch call takes.
fn check_large_pages(rig: &Rig, copier: &Copier) {
    HOST_COPIES[..2].iter().for_each(|memories| {
        check_pages(rig, *memories, [256 << 10, 260], |batch| {
            copier.copy_batch(rig, batch).unwrap()
        })
    });
}

fn large_pages_arrive_with_any_batch_call(rig: &Rig) {
    for hidden in
        [&[][..], &["cuMemcpyBatchAsync_v2"], &["cuMemcpyBatchAsync_v2", "cuMemcpyBatchAsync"]]
    {
        check_large_pages(rig, &rig.without(hidden).copier());
    }
}

/// The driver's batch call is reported to hang on some GPUs after many uses.
fn the_batch_call_keeps_working(rig: &Rig) {
    let copier = rig.copier();
    for memories in &HOST_COPIES[..2] {
        check_pages(rig, *memories, [256 << 10, 4], |batch| {
            assert!(
                copier
                    .route_batch(rig, batch)
                    .unwrap()
                    .iter()
                    .all(|route| route.starts_with("Driver"))
            );
            (0..100_000).for_each(|_| copier.copy_batch(rig, batch).unwrap());
        });
    }
}

#[test]
fn large_pages_take_the_newest_batch_call_and_survive_its_failure() {
    let rig = &fake_rig(Quirks { shares_host_addresses: true, ..Quirks::default() });
    let counts = |copier: Copier| {
        let calls = fake::calls_of(|| check_large_pages(rig, &copier));
        ["cuMemcpyBatchAsync_v2", "cuMemcpyBatchAsync", "cuMemcpy3DAsync_v2", "cuLaunchKernelEx"]
            .map(|function| fake::count(&calls, function))
    };
    assert_eq!(counts(rig.copier()), [4, 0, 0, 0]);
    assert_eq!(counts(rig.without(&["cuMemcpyBatchAsync_v2"]).copier()), [0, 4, 0, 0]);
    fake::machine(|machine| machine.failing_functions.push("cuMemcpyBatchAsync_v2"));
    assert_eq!(counts(rig.copier()), [4, 0, 520, 0]);
}
