//! The kernels' source, run on the CPU with the jobs and tables that the planner makes.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::LazyLock;

use fastrand::Rng;

use super::*;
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

fn emulate<T>(parameter: &T, blocks: u32, samples: &[Sample]) {
    type Emulate<T> = extern "C" fn(&T, usize, u32, *const [usize; 2], usize) -> usize;
    let spans = |sample: &Sample| {
        [sample.src, sample.dst].map(|side| [side.address, side.address + side.span(sample.extent)])
    };
    let spans: Vec<_> = samples.iter().flat_map(spans).collect();
    // SAFETY: this is the signature in `emulator.cpp`.
    let emulate = unsafe { EMULATOR.get::<Emulate<T>>(b"emulate") }.unwrap();
    assert_eq!(
        emulate(parameter, size_of::<T>(), blocks, spans.as_ptr(), spans.len()),
        0,
        "bad accesses"
    );
    samples.iter().for_each(Sample::assert_copied);
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn rule_4_a_job_moves_its_region_and_stays_in_its_spans() {
    let mut rng = Rng::with_seed(3);
    let mut words = BTreeSet::new();
    for _ in 0..5000 {
        let sample = Sample::random(&mut rng);
        words.insert(job::word(&sample.region()));
        let job = Job::new(&sample.region());
        emulate(&job, job.blocks(), &[sample]);
    }
    assert_eq!(words, [0, 1, 2, 4, 8, 16].into());
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn a_full_table_moves_like_and_unlike_regions() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..30 {
        let (mut table, mut samples, mut seed) = (Table::new(), Vec::new(), 0);
        loop {
            // The same seed gives the same shape in other buffers.
            seed = if rng.u8(..3) == 0 { rng.u64(..) } else { seed };
            let sample = Sample::random(&mut Rng::with_seed(seed));
            if !table.push(&sample.region()) {
                break;
            }
            samples.push(sample);
        }
        emulate(&table.parameter, table.blocks, &samples);
    }
}

#[test]
fn rule_6_a_table_fits_the_parameters_and_only_near_twins_share_a_run() {
    assert_eq!(size_of::<table::Parameter>(), 4096);
    let capacity = |distance: usize| {
        let (mut table, mut region) = (Table::new(), shape([64, 4, 1], [128, 4], [64, 4]));
        let pushes = std::iter::repeat_with(|| {
            region.src.address += distance;
            table.push(&region)
        });
        pushes.take_while(|pushed| *pushed).count()
    };
    assert_eq!([capacity(1024), capacity(1 << 31), capacity(8)], [500, 42, 42]);
}

#[test]
fn rule_9_the_ptx_is_old_enough_for_cuda_11_8() {
    assert!(PTX.contains(".version 7.8\n.target sm_50\n"));
    assert!(!PTX.contains(".local"), "the table must be read in place");
}
