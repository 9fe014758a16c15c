//! Host copies while another stream keeps the GPU busy.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Instant;

use fastrand::Rng;
use gpu_memcpy::Transfer;
use libloading::Library;

use crate::report;
use crate::support::{Buffer, Memory, Rig, random_bytes};
use crate::swaps::{Cache, SWAP_BYTES, WAYS};
use crate::timer::{self, median, microseconds_between, new_event};

const ROUNDS: usize = 5;

/// Each thread spins for as many nanoseconds as the parameter says.
const SPIN: &str = "
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 nanoseconds) {
    .reg .u64 end, now;
    .reg .pred is_early;
    ld.param.u64 end, [nanoseconds];
    mov.u64 now, %globaltimer;
    add.u64 end, end, now;
again:
    mov.u64 now, %globaltimer;
    setp.lt.u64 is_early, now, end;
    @is_early bra again;
    ret;
}\0";

/// `cublasGemmEx`.
type Gemm = unsafe extern "C" fn(
    *mut c_void,
    i32,
    i32,
    i32,
    i32,
    i32,
    *const f32,
    usize,
    i32,
    i32,
    usize,
    i32,
    i32,
    *const f32,
    usize,
    i32,
    i32,
    i32,
    i32,
) -> i32;

/// Products of square bfloat16 matrices, on a stream of their own.
struct Products {
    rig: Rig,
    cublas: Library,
    handle: *mut c_void,
    matrices: [Buffer; 3],
}

impl Products {
    const SIDE: i32 = 4096;
    /// Enough to outlast a swap several times.
    const COUNT: usize = 300;

    fn new(rig: &Rig) -> Result<Self, libloading::Error> {
        let cublas = unsafe { Library::new(libloading::library_filename("cublas")) }?;
        let (rig, mut handle) = (rig.with_new_stream(), null_mut());
        unsafe {
            let create =
                cublas.get::<extern "C" fn(&mut *mut c_void) -> i32>(b"cublasCreate_v2")?;
            let set_stream =
                cublas.get::<extern "C" fn(*mut c_void, usize) -> i32>(b"cublasSetStream_v2")?;
            assert_eq!([create(&mut handle), set_stream(handle, rig.stream)], [0; 2]);
        }
        // Each number has a random sign and mantissa, and is near 1.
        let mut numbers = random_bytes(1, 2 * Self::SIDE.pow(2) as usize);
        numbers.iter_mut().skip(1).step_by(2).for_each(|high| *high = *high & 0x80 | 0x3F);
        let matrices = [(); 3].map(|()| rig.holding(Memory::Device, &numbers));
        Ok(Self { rig, cublas, handle, matrices })
    }

    /// The microseconds that `work` takes on `rig`'s stream, and the mean of the products that run
    /// meanwhile. With no work, it is the mean of all.
    fn beside(&self, rig: &Rig, work: Option<&dyn Fn()>) -> [f64; 2] {
        let (gemm, [a, b, c]) = (
            *unsafe { self.cublas.get::<Gemm>(b"cublasGemmEx") }.unwrap(),
            self.matrices.map(|matrix| matrix.address),
        );
        let (n, bfloat16, compute_f32) = (Self::SIDE, 14, 68);
        let record = |rig: &Rig| {
            let event = new_event(rig);
            timer::record(rig, event);
            event
        };
        let multiply = |_| {
            let status = unsafe {
                gemm(
                    self.handle,
                    1,
                    0,
                    n,
                    n,
                    n,
                    &1.0,
                    a,
                    bfloat16,
                    n,
                    b,
                    bfloat16,
                    n,
                    &0.0,
                    c,
                    bfloat16,
                    n,
                    compute_f32,
                    -1,
                )
            };
            assert_eq!(status, 0);
            record(&self.rig)
        };
        let ends: Vec<_> = (0..Self::COUNT).map(multiply).collect();
        let before = record(rig);
        work.inspect(|work| work());
        let after = record(rig);
        rig.synchronize();
        self.rig.synchronize();

        let time = microseconds_between(rig, before, after);
        let since_before = ends.iter().map(|end| microseconds_between(rig, before, *end));
        let during: Vec<_> =
            since_before.filter(|end| work.is_none() || (0.0..time).contains(end)).collect();
        ends.into_iter()
            .chain([before, after])
            .for_each(|event| call!(rig, cuEventDestroy_v2(event)));
        match during[..] {
            [first, .., last] => [time, (last - first) / (during.len() - 1) as f64],
            _ => [time, time],
        }
    }
}

fn swaps_beside_products(rig: &Rig, products: &Products, seed: u64) {
    let (cache, rng) = (Cache::new(rig), &mut Rng::with_seed(seed));
    let medians = |work: Option<&dyn Fn()>| {
        let rounds = [(); ROUNDS].map(|()| products.beside(rig, work));
        [0, 1].map(|figure| median(rounds.iter().map(|round| round[figure]).collect()))
    };
    let [_, alone] = medians(None);
    println!(
        "### Pinned pages beside products of {alone:.0} µs\n\n| Copy | GB/s | Share of flat | The products took |\n|---|--:|--:|--:|"
    );
    let row = |case: &str, way: usize, [time, product]: [f64; 2], flat: f64| {
        let speed = SWAP_BYTES as f64 / time / 1e3;
        println!(
            "| {case}, {} | {speed:.1} | {:.2} | {:.2}× |",
            WAYS[way],
            flat / time,
            product / alone
        );
    };
    let flat = [0, 1].map(|way| medians(Some(&|| cache.flat(way))));
    (0..2).for_each(|way| row("flat", way, flat[way], flat[way][0]));
    for kibibytes in [4, 32, 128, 256, 2048] {
        for (way, batch) in cache.swap(rng, &[cache.pinned], kibibytes << 10).iter().enumerate() {
            row(
                &format!("{kibibytes} KiB"),
                way,
                medians(Some(&|| cache.copy(batch))),
                flat[way][0],
            );
        }
    }
    println!("\nThe target is a share of 0.85, with products that take at most 1.5× as long.");
}

fn column_on_a_full_gpu(rig: &Rig) {
    let (other, copier, source) = (rig.with_new_stream(), rig.copier(), random_bytes(1, 1 << 20));
    let spin = timer::load_kernel(rig, SPIN, c"spin");
    let [src, dst] =
        [rig.holding(Memory::Pageable, &source), rig.allocate(Memory::Pageable, source.len())];
    let device = rig.allocate(Memory::Device, 4 << 20).operand().pitch(16);
    report::start_comparisons("While another stream fills the GPU for 150 ms");
    for (way, (from, to)) in
        WAYS.into_iter().zip([(src.operand(), device), (device, dst.operand())])
    {
        let column = Transfer::of::<u32>(from, to, [1, 1 << 18, 1]).unwrap();
        let engine = || copier.copy(rig, &column).unwrap();
        let driver = || rig.vendor_copy(&column);
        engine();
        assert!(way == "up" || rig.read(dst) == source);
        let time = |work: &dyn Fn()| {
            // Each of these blocks waits for a place, and then holds it for 50 ms.
            timer::launch(&other, spin, 3 * 8 * 132, 50_000_000);
            let start = Instant::now();
            work();
            rig.synchronize();
            let time = start.elapsed().as_secs_f64() * 1e6;
            other.synchronize();
            time
        };
        let times = [&driver as &dyn Fn(), &engine]
            .map(|work| median((0..3).map(|_| time(work)).collect()));
        report::compare(
            &format!("pageable, 4 B × 262,144 at pitch 16, {way}"),
            "driver",
            times,
            1.0,
        );
    }
}

pub fn run(rig: &Rig, seed: u64) {
    if rig.is_hip() {
        return println!("not run: busy-gpu, whose kernels are NVIDIA's");
    }
    match Products::new(rig) {
        Ok(products) => swaps_beside_products(rig, &products, seed),
        Err(error) => println!("not run: swaps beside matrix products: {error}"),
    }
    column_on_a_full_gpu(rig);
}
