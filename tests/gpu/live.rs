//! Random descriptors, right and wrong, judged by the driver and by `validate`.

use std::collections::BTreeMap;
use std::ptr::null_mut;

use fastrand::Rng;
use gpu_memcpy_sys::cuda::CUmemorytype;
use gpu_memcpy_sys::cudart::cudaMemcpyKind;
use gpu_memcpy_sys::{Operand, Transfer, TransferError};

use crate::rig::{Buffer, FUNCTIONS, LEN, Memory, Rig, SHAPE};
use crate::support::case::{Case, Geometry, RawSide, copy_bytes};
use crate::support::pattern;

const CALLS: usize = 24_000;
const ELEMENT_SIZES: [usize; 3] = [1, 4, 16];

#[derive(Debug)]
struct Call {
    function: &'static str,
    case: Case,
    buffers: [Buffer; 2],
    /// The arrays' element size, or 1 if there is no array.
    element_size: usize,
    kind: cudaMemcpyKind,
}

/// No call overruns a buffer or splits an array's element, since a descriptor cannot show those.
fn random_call(rng: &mut Rng, pools: &[Vec<Buffer>; 2]) -> Call {
    let functions = [
        "cuMemcpy2D_v2",
        "cuMemcpy2DUnaligned_v2",
        "cuMemcpy3D_v2",
        "cuMemcpy3DPeer",
        "cudaMemcpy3D",
        "cudaMemcpy3DPeer",
    ];
    let function = rng.choice(functions).unwrap();
    let (is_2d, is_runtime) = (function.contains("2D"), function.starts_with("cuda"));
    let array = Memory::Array(rng.choice(ELEMENT_SIZES).unwrap());
    let memories =
        [&Memory::LINEAR[if function == "cudaMemcpy3DPeer" { 2.. } else { 0.. }], &[array]]
            .concat();
    let buffers = pools.each_ref().map(|pool| {
        let memory = *rng.choice(&memories).unwrap();
        *pool.iter().find(|buffer| buffer.memory == memory).unwrap()
    });
    let element_size = match array {
        Memory::Array(size) if buffers.iter().any(|buffer| buffer.memory == array) => size,
        _ => 1,
    };

    let mut extent = [
        rng.usize(1..=64 / element_size) * element_size,
        rng.usize(1..6),
        if is_2d { 1 } else { rng.usize(1..4) },
    ];
    if rng.u8(..25) == 0 {
        extent[rng.usize(..if is_2d { 2 } else { 3 })] = 0;
    }
    let [src, dst] = buffers.map(|buffer| {
        let unit = if buffer.memory == array || is_runtime { element_size } else { 1 };
        let mut offset = |most: usize| if rng.bool() { 0 } else { rng.usize(..=most) };
        let origin = [offset(32 / unit) * unit, offset(3), if is_2d { 0 } else { offset(2) }];
        let mut stride = |origin: usize, extent: usize, slack: usize| match rng.u8(..12) {
            0 => 0,
            1 => extent,
            2 => (origin + extent).saturating_sub(1),
            3..6 => origin + extent,
            _ => origin + extent + rng.usize(..slack),
        };
        let strides = [
            stride(origin[0], extent[0], 32),
            if is_2d { 0 } else { stride(origin[1], extent[1], 5) },
        ];
        let mut side = RawSide::new(buffer.memory.memory_type(), buffer.address, origin, strides);
        match rng.u8(..60) {
            0 => (side.host, side.device, side.array) = (null_mut(), null_mut(), null_mut()),
            1 if !is_runtime => side.memory_type = CUmemorytype(rng.choice([0, 5, 11]).unwrap()),
            2 if !is_runtime => (side.host, side.device) = (side.device, side.host),
            3 if !is_runtime => [side.host, side.device, side.array] = [buffer.address; 3],
            3 if buffer.memory == array => side.device = pools[0][2].address,
            _ => {}
        }
        side
    });
    // Linear memory is always declared truthfully, as a wrong `kind` is undefined there.
    let is_device = buffers.map(|buffer| match buffer.memory {
        Memory::Array(_) => rng.u8(..10) != 0,
        memory => memory.memory_type() != CUmemorytype::Host,
    });
    let kind = match rng.u8(..40) {
        0 => cudaMemcpyKind(5),
        1..10 => cudaMemcpyKind::cudaMemcpyDefault,
        _ => cudaMemcpyKind(2 * u32::from(is_device[0]) + u32::from(is_device[1])),
    };
    Call { function, case: Case { src, dst, extent }, buffers, element_size, kind }
}

impl Call {
    /// The library's status, `validate`'s verdict, and the descriptor as a transfer.
    fn run(
        &self,
        rig: &Rig,
    ) -> (u32, Result<(), TransferError>, Result<Transfer<'static>, TransferError>) {
        let &Self { case, element_size, kind, .. } = self;
        macro_rules! run {
            ($table:ident.$function:ident($descriptor:expr), $in_bytes:expr) => {{
                let status = unsafe { rig.$table.$function(&$descriptor) }.0;
                // Not knowing an array's element size may let more through, but never less.
                assert!(
                    $descriptor.validate().is_ok() || $in_bytes.validate().is_err(),
                    "{self:?}"
                );
                (status, $in_bytes.validate(), Transfer::try_from(&$descriptor))
            }};
            ($table:ident.$function:ident($descriptor:expr)) => {
                run!($table.$function($descriptor), $descriptor)
            };
        }
        match self.function {
            "cuMemcpy2D_v2" => run!(driver.cuMemcpy2D_v2(case.driver_2d())),
            "cuMemcpy2DUnaligned_v2" => run!(driver.cuMemcpy2DUnaligned_v2(case.driver_2d())),
            "cuMemcpy3D_v2" => run!(driver.cuMemcpy3D_v2(case.driver_3d())),
            "cuMemcpy3DPeer" => run!(driver.cuMemcpy3DPeer(case.driver_peer(rig.context))),
            "cudaMemcpy3D" => {
                run!(runtime.cudaMemcpy3D(case.runtime(element_size, kind)), case.runtime(1, kind))
            }
            _ => run!(
                runtime.cudaMemcpy3DPeer(case.runtime_peer(element_size)),
                case.runtime_peer(1)
            ),
        }
    }

    /// Each side of an accepted call, with zero strides filled in.
    fn geometries(&self) -> [Geometry; 2] {
        let Case { src, dst, extent } = self.case;
        [src, dst].map(|RawSide { memory_type, origin, pitch, height, .. }| {
            let or = |stride, axis: usize| {
                if stride == 0 { origin[axis] + extent[axis] } else { stride }
            };
            (
                origin,
                if memory_type == CUmemorytype::Array {
                    [SHAPE[0], SHAPE[1]]
                } else {
                    [or(pitch, 0), or(height, 1)]
                },
            )
        })
    }

    /// The same copy built from operands, which unlike a descriptor can give the element size.
    fn typed(&self) -> Transfer<'static> {
        let [src, dst] = [0, 1].map(|side| -> Operand<'static> {
            let (buffer, ([x, y, z], [pitch, rows])) =
                (self.buffers[side], self.geometries()[side]);
            let buffer = Buffer {
                address: buffer.address.wrapping_byte_add(x % self.element_size),
                ..buffer
            };
            buffer.operand().pitch(pitch).slice_height(rows).at([x / self.element_size, y, z])
        });
        let [width, height, depth] = self.case.extent;
        Transfer::new(src, dst, [width / self.element_size, height, depth], self.element_size)
            .unwrap()
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_validate_and_conversions_agree_with_the_driver() {
    let rig = Rig::loaded();
    let memories = [&Memory::LINEAR[..], &ELEMENT_SIZES.map(Memory::Array)].concat();
    let pools =
        [(); 2].map(|()| memories.iter().map(|memory| rig.allocate(*memory)).collect::<Vec<_>>());
    let (source, blank) = (pattern(LEN), [0xFF; LEN]);
    pools[0].iter().for_each(|buffer| rig.write(*buffer, &source));

    let mut rng = Rng::with_seed(2);
    let mut counts = BTreeMap::<&str, usize>::new();
    let mut disagreements = BTreeMap::<String, Vec<String>>::new();
    for _ in 0..CALLS {
        let call = random_call(&mut rng, &pools);
        let mut disagree = |what: String| {
            disagreements
                .entry(format!("{}: {what}", call.function))
                .or_default()
                .push(format!("{call:?}"))
        };
        let target = call.buffers[1];
        rig.write(target, &blank);
        let (status, verdict, transfer) = call.run(&rig);
        *counts.entry(if status == 0 { "accepted" } else { "refused" }).or_default() += 1;
        if (status == 0) != verdict.is_ok() {
            disagree(format!("status {status}, but {:?}", verdict.map_err(|error| error.kind())));
            continue;
        }

        let mut expected = blank.to_vec();
        if status == 0 {
            let [src, dst] = call.geometries();
            copy_bytes(&source, src, &mut expected, dst, call.case.extent);
        }
        if rig.read(target) != expected {
            disagree("other bytes".into());
        }
        if status != 0 {
            continue;
        }

        let has_array = call.buffers.iter().any(|buffer| matches!(buffer.memory, Memory::Array(_)));
        let has_host =
            call.buffers.iter().any(|buffer| buffer.memory.memory_type() == CUmemorytype::Host);
        *counts.entry("accepted with an array").or_default() += usize::from(has_array);
        // One function for each descriptor. A transfer read from a descriptor is tried first.
        for function in [0, 3, 5, 7, 9].map(|index| FUNCTIONS[index]) {
            // With `cudaMemcpyDefault` the transfer cannot know that a side is host memory.
            if function == "cudaMemcpy3DPeer" && has_host {
                continue;
            }
            rig.write(target, &blank);
            let sent = transfer.and_then(|transfer| rig.send(function, transfer));
            let Ok(status) = sent.or_else(|_| rig.send(function, call.typed())) else { continue };
            *counts.entry("sent again through Transfer").or_default() += 1;
            if status != 0 || rig.read(target) != expected {
                disagree(format!("status {status} or other bytes through {function}"));
            }
        }
    }

    println!("{CALLS} descriptors on {}: {counts:?}", rig.describe());
    for (what, calls) in &disagreements {
        println!(
            "{} x {what}, such as\n  {}",
            calls.len(),
            calls[..calls.len().min(3)].join("\n  ")
        );
    }
    assert!(disagreements.is_empty());
    assert!(counts.len() == 4 && counts.values().all(|count| *count > CALLS / 10));
}
