//! The kernels' source, run on the CPU with the jobs and tables that the planner makes.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::LazyLock;

use fastrand::Rng;

use super::*;
use crate::region::Linear;
use crate::region::tests::{Sample, shape};

static EMULATOR: LazyLock<libloading::Library> = LazyLock::new(|| {
    let path = std::env::current_exe().unwrap().with_extension("emulator.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/kernel/emulator.cpp");
    let mut compiler = Command::new("c++");
    compiler.args(["-O2", "-shared", "-fPIC", "-fno-strict-aliasing", source, "-o"]).arg(&path);
    assert!(compiler.status().unwrap().success());
    // SAFETY: the library has no initialisers.
    unsafe { libloading::Library::new(path) }.unwrap()
});

fn emulate<T>(kernel: &CStr, parameter: &T, blocks: u32, samples: &[Sample]) {
    type Emulate<T> =
        extern "C" fn(*const c_void, &T, usize, u32, *const [usize; 2], usize) -> usize;
    let spans = |sample: &Sample| {
        [sample.src, sample.dst].map(|side| [side.address, side.address + side.span(sample.extent)])
    };
    let spans: Vec<_> = samples.iter().flat_map(spans).collect();
    // SAFETY: this is the signature in `emulator.cpp`.
    let emulate = unsafe { EMULATOR.get::<Emulate<T>>(b"emulate") }.unwrap();
    // SAFETY: any symbol can be had as a bare address.
    let kernel = *unsafe { EMULATOR.get::<*const c_void>(kernel.to_bytes()) }.unwrap();
    let bad_accesses =
        emulate(kernel, parameter, size_of::<T>(), blocks, spans.as_ptr(), spans.len());
    assert_eq!(bad_accesses, 0);
    samples.iter().for_each(Sample::assert_copied);
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn rule_4_a_job_moves_its_region_and_stays_in_its_spans() {
    let mut rng = Rng::with_seed(3);
    let mut kernels = BTreeSet::new();
    for _ in 0..6000 {
        let sample = Sample::random(&mut rng);
        let unit =
            if rng.u8(..3) == 0 { Unit::Chunk } else { Unit::largest_word(&sample.region()) };
        let reach = if rng.u8(..5) == 0 { Reach::Host } else { Reach::Device };
        let (job, kernel) = (Job::new(&sample.region(), unit, reach), Unit::KERNELS[unit as usize]);
        emulate(kernel, &job, job.blocks(), &[sample]);
        kernels.insert(kernel);
    }
    assert_eq!(kernels, Unit::KERNELS.into());
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn a_full_table_moves_like_and_unlike_regions() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..30 {
        let (mut table, mut samples) = (Table::new(), Vec::new());
        'fill: loop {
            // The same seed gives the same shape in other buffers. The first is often large enough for chunks.
            let (seed, is_first) = (rng.u64(..), samples.is_empty());
            let twin = || match &mut Rng::with_seed(seed) {
                rng if is_first => Sample::new(rng, 1, [3000, 3000, 1]),
                rng => Sample::random(rng),
            };
            let mut pushed: Option<Region> = None;
            for sample in (0..rng.usize(1..4)).map(|_| twin()) {
                let region = sample.region();
                let distance = |from: Linear, to: Linear| {
                    i32::try_from(to.address as isize - from.address as isize).ok()
                };
                let offsets = pushed.and_then(|first| {
                    Some([distance(first.src, region.src)?, distance(first.dst, region.dst)?])
                });
                if !offsets.is_some_and(|offsets| table.repeat(offsets)) {
                    if !table.push(&region, Reach::Device) {
                        break 'fill;
                    }
                    pushed = Some(region);
                }
                samples.push(sample);
            }
        }
        assert!(samples.len() > 42, "no region was repeated");
        emulate(c"copy_table", &table.parameter, table.blocks, &samples);
    }
}

#[test]
fn rule_6_a_table_fits_the_parameters() {
    assert_eq!(size_of::<table::Parameter>(), 4096);
    let (mut unlike, mut like, region) =
        (Table::new(), Table::new(), shape([64, 4, 1], [128, 4], [64, 4]));
    assert_eq!((0..).take_while(|_| unlike.push(&region, Reach::Device)).count(), 42);
    assert!(like.push(&region, Reach::Device) && !like.repeat([16, -8]));
    assert_eq!((1..).take_while(|index| like.repeat([-16 * index, 256 * index])).count(), 499);
}

#[test]
fn rule_9_the_ptx_is_old_enough_for_cuda_11_8() {
    assert!(PTX.contains(".version 7.8\n.target sm_50\n"));
    assert!(!PTX.contains(".local"), "the table must be read in place");
}
