//! Checks of views that run on both the fake driver and the real one.

use std::collections::BTreeMap;
use std::ffi::CStr;

use fastrand::Rng;
use gpu_memcpy::{Copier, Layout, Route, View, ViewCopy};
use gpu_memcpy_sys::cuda::Driver;

use crate::pages;
use crate::rig::{Buffer, Memory, Memory::*, Rig, random_bytes};
use crate::sample::Sample;

pub const BLANK: u8 = 0xFF;

pub fn view(sample: &Sample, side: usize, buffer: Buffer) -> View<'_> {
    sample.view(side, |skipped| buffer.part(skipped, buffer.len - skipped).operand())
}

pub fn copy_between(sample: &Sample, [src, dst]: [Buffer; 2]) -> ViewCopy<'_> {
    ViewCopy::new(view(sample, 0, src), view(sample, 1, dst)).unwrap()
}

/// Copies between buffers that are no larger than the views, compares every byte, and returns the route.
#[track_caller]
pub fn check_copy(rig: &Rig, copier: &Copier, sample: &Sample, [from, to]: [Memory; 2]) -> Route {
    let (source, blank) =
        (random_bytes(sample.len(0) as u64, sample.len(0)), vec![BLANK; sample.len(1)]);
    let buffers = [rig.holding(from, &source), rig.holding(to, &blank)];
    let copy = copy_between(sample, buffers);
    let route = unsafe { copier.route_view(&copy, rig.stream) }.unwrap();
    unsafe { copier.copy_view(&copy, rig.stream) }.unwrap();
    if from == Pageable {
        unsafe { (buffers[0].address as *mut u8).write_bytes(0, source.len()) };
    }
    assert!(
        rig.read(buffers[1]) == sample.expected(&source, blank),
        "{from:?} to {to:?}, {route}: {sample:?}"
    );
    buffers.into_iter().for_each(|buffer| rig.free(buffer));
    route
}

/// Returns how often each route was taken. The largest views have about `1 << most_bits` bytes.
pub fn random_views(rig: &Rig, seed: u64, count: usize, most_bits: u32) -> BTreeMap<String, usize> {
    let copiers = [
        rig.copier(|_| ()),
        rig.copier(|options| {
            (options.threads, options.staging_bytes) = (1, 1 << 20);
            (options.may_block, options.max_host_blocks) = (true, 3);
        }),
        rig.copier(|options| options.kernels = false),
        rig.copier(|options| options.staging_bytes = 0),
    ];
    let (mut rng, mut routes) = (Rng::with_seed(seed), BTreeMap::new());
    for _ in 0..count {
        let mut memory = || {
            *rng.choice(&[Device, Device, Device, Device, Pool, Pinned, Pageable, Managed]).unwrap()
        };
        let (memories, copier) =
            ([memory(), memory()], *rng.choice(&[0, 0, 0, 0, 0, 1, 1, 2, 3]).unwrap());
        // The driver may take a call for each element, so it gets only small views.
        let bits = match rng.u8(..20) {
            _ if copier > 1
                || memories.iter().all(|memory| matches!(memory, Pinned | Pageable)) =>
            {
                rng.u32(..10)
            }
            0 => most_bits,
            1..12 => rng.u32(19..=20),
            _ => rng.u32(..19),
        };
        let route =
            check_copy(rig, &copiers[copier], &Sample::random(&mut rng, 1 << bits), memories);
        *routes.entry(format!("{route:?}")).or_default() += 1;
    }
    routes
}

pub fn random_fills(rig: &Rig, seed: u64, count: usize) {
    let (copiers, mut rng) =
        ([rig.copier(|_| ()), rig.copier(|options| options.kernels = false)], Rng::with_seed(seed));
    for round in 0..count {
        let (memory, copier) = (
            *rng.choice(&[Device, Device, Pinned, Pageable, Managed]).unwrap(),
            usize::from(round % 5 == 0),
        );
        let bytes = 1 << rng.u32(..if copier == 1 || memory == Pageable { 12 } else { 19 });
        let mut sample = match round {
            0..20 => Sample::between(1, [(); 2].map(|()| Layout::packed(&[9000]).unwrap())),
            _ => Sample::random(&mut rng, bytes),
        };
        if round < 20 || bytes < 2000 && rng.bool() {
            sample.element_size = rng.usize(200..=256);
        }
        let (element, mut expected) =
            (random_bytes(round as u64, sample.element_size), vec![BLANK; sample.len(1)]);
        let buffer = rig.holding(memory, &expected);
        unsafe { copiers[copier].fill(&view(&sample, 1, buffer), &element, rig.stream) }.unwrap();
        sample
            .for_each_element(|[_, to]| expected[to..][..element.len()].copy_from_slice(&element));
        assert!(rig.read(buffer) == expected, "{memory:?}: {sample:?}");
        rig.free(buffer);
    }
}

/// Both views lie in one buffer, and most of them overlap.
pub fn random_views_in_place(rig: &Rig, seed: u64, count: usize) {
    let (copier, mut rng) = (rig.copier(|_| ()), Rng::with_seed(seed));
    for round in 0..count {
        let (memory, bytes) = (
            *rng.choice(&[Device, Device, Pinned, Pageable, Managed]).unwrap(),
            1 << rng.u32(..20),
        );
        let sample = Sample::random(&mut rng, bytes);
        let before = random_bytes(round as u64, sample.len(0).max(sample.len(1)));
        let buffer = rig.holding(memory, &before);
        unsafe { copier.copy_view(&copy_between(&sample, [buffer; 2]), rig.stream) }.unwrap();
        assert!(
            rig.read(buffer) == sample.expected(&before, before.clone()),
            "{memory:?}: {sample:?}"
        );
        rig.free(buffer);
    }
}

pub fn transpose(side: usize, element_size: usize) -> Sample {
    let packed = Layout::packed(&[side, side]).unwrap();
    Sample::between(element_size, [packed.permute(&[1, 0]).unwrap(), packed])
}

pub fn a_shift_in_place_is_as_if_the_source_were_read_first(rig: &Rig) {
    let (copier, before) = (rig.copier(|_| ()), random_bytes(1, 1024 * 2000));
    let buffer = rig.holding(Device, &before);
    let image = buffer.operand().pitch(1024);
    let shift =
        gpu_memcpy_sys::Transfer::of::<u8>(image, image.at([0, 1, 0]), [1024, 1999, 1]).unwrap();
    unsafe { copier.copy(&shift, rig.stream) }.unwrap();
    assert!(rig.read(buffer)[1024..] == before[..1024 * 1999]);
}

pub fn captured_views_replay_or_are_refused(rig: &Rig) {
    let (copier, mut gather) = (rig.copier(|_| ()), transpose(600, 2));
    gather.sides[0].indices = Some((0..600).rev().collect());
    let (len, plain) = (gather.len(0), transpose(600, 2));
    let [pinned, device, result, filled, pageable] =
        [Pinned, Device, Device, Device, Pageable].map(|memory| rig.holding(memory, &vec![0; len]));
    let replay = rig.capture(|| unsafe {
        copier.copy_view(&copy_between(&plain, [pinned, device]), rig.stream).unwrap();
        copier.copy_view(&copy_between(&gather, [device, result]), rig.stream).unwrap();
        copier.fill(&view(&plain, 1, filled), &[1, 2], rig.stream).unwrap();
        for (buffers, cause) in [
            ([pageable, device], "source is pageable"),
            ([device, pageable], "destination is pageable"),
            ([device; 2], "overlap"),
        ] {
            let copy = copy_between(&plain, buffers);
            let error = copier.copy_view(&copy, rig.stream).unwrap_err();
            assert!(error.to_string().contains(cause) && error.status().is_none(), "{error}");
            assert_eq!(copier.route_view(&copy, rig.stream), Err(error));
        }
        assert!(copier.fill(&view(&plain, 1, pageable), &[1, 2], rig.stream).is_err());
    });
    drop(copier);
    for seed in 0..2 {
        let source = random_bytes(seed, len);
        rig.write(pinned, &source);
        replay();
        assert!(
            rig.read(result)
                == gather.expected(&plain.expected(&source, vec![0; len]), vec![0; len])
        );
        assert!(rig.read(filled) == [1, 2].repeat(len / 2));
    }
}

/// Copies `count` scattered pages between two pools through `copy`, and compares every byte.
#[track_caller]
pub fn check_pages(
    rig: &Rig,
    [from, to]: [Memory; 2],
    [page_bytes, count]: [usize; 2],
    copy: impl FnOnce(&[gpu_memcpy_sys::Transfer<'_>]),
) {
    let (len, mut rng) = (page_bytes * (count + 3), Rng::with_seed(count as u64));
    let (source, mut expected) = (random_bytes(page_bytes as u64, len), vec![BLANK; len]);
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

/// Returns how often each route was taken.
pub fn pages_of_every_size(rig: &Rig, most_bytes: usize) -> BTreeMap<String, usize> {
    let copiers = [
        rig.copier(|_| ()),
        rig.copier(|options| (options.staging_bytes, options.max_host_blocks) = (0, 1)),
    ];
    let mut routes = BTreeMap::new();
    for memories in [[Pinned, Device], [Device, Pinned], [Pageable, Device], [Device, Pageable]] {
        for page_bytes in [1, 6, 1001, 4096, 5000, 128 << 10, (1 << 20) + 4] {
            let count = (most_bytes / page_bytes).clamp(2, 5000);
            for copier in &copiers {
                check_pages(rig, memories, [page_bytes, count], |batch| unsafe {
                    let planned = copier.route_batch(batch, rig.stream);
                    assert_eq!(planned.len(), count);
                    *routes.entry(format!("{:?}", planned[0])).or_default() += 1;
                    copier.copy_batch(batch, rig.stream).unwrap();
                });
            }
        }
    }
    routes
}

/// The forms of the driver's batch call, from the newest. An older driver lacks the first or both.
pub const BATCH_CALLS: [&CStr; 2] = [c"cuMemcpyBatchAsync_v2", c"cuMemcpyBatchAsync"];

/// There are more of the pages than one batch call takes.
pub fn large_pages_arrive(rig: &Rig, driver: &Driver) {
    let copier = unsafe { Copier::new(driver) }.unwrap();
    for memories in [[Pinned, Device], [Device, Pinned], [Pageable, Device], [Device, Pageable]] {
        check_pages(rig, memories, [256 << 10, 260], |batch| {
            unsafe { copier.copy_batch(batch, rig.stream) }.unwrap()
        });
    }
}
