//! What the planner chooses for typical requests on an H100.

use gpu_memcpy_sys::Operand;

use super::Executor::{Cpu, CpuInStream, Driver, DriverBatch, Kernel};
use super::*;
use crate::conversion::{Conversion, Scalar};
use crate::kernels::Family::{PlainRows, Rows, Tiles};
use crate::memory::Memory::{Device, DriverOnly, Heap, Pageable, Pinned, Staging};
use crate::view::{Indices, Layout, Scales, View, ViewCopy};

fn view<'a>(side: u64, layout: Layout, element_size: usize) -> View<'a> {
    View::new(Operand::device((side + 1) << 40, 1 << 39), layout, element_size).unwrap()
}

/// A copy of `src` into packed memory.
fn packing(src: View<'_>) -> Operation {
    let dst = view(1, Layout::packed(src.shape()).unwrap(), src.element_size());
    ViewCopy::new(src, dst).unwrap().operation.unwrap()
}

fn rows(width: usize, count: usize, pitch: isize) -> Operation {
    packing(view(0, Layout::strided(&[count, width], &[pitch, 1], 0).unwrap(), 1))
}

fn transpose(side: usize) -> Operation {
    packing(view(0, Layout::packed(&[side, side]).unwrap().transpose(0, 1).unwrap(), 2))
}

fn inputs(memory: [Memory; 2]) -> PlanInputs<'static> {
    let sides = Sides::of(memory);
    PlanInputs {
        sides,
        may_overlap: false,
        is_capturing: false,
        share_of_call: 1.0,
        machine: &Machine::H100,
        threads: 8,
    }
}

/// Each staging step's executor and buffer, and the main step's executor.
fn steps(plan: Option<Plan>) -> (Vec<(Executor, Memory)>, Executor) {
    let plan = plan.expect("there is a plan");
    (plan.staging.iter().map(|step| (step.executor, step.buffer)).collect(), plan.main)
}

#[test]
fn each_shape_gets_its_executors() {
    let flat = || Layout::packed(&[1 << 22]).unwrap();
    let cast = ViewCopy::converting(
        view(0, flat(), 4),
        view(1, flat(), 2),
        Conversion::cast(Scalar::F32, Scalar::BF16),
    );
    for (operation, memory, staging, main) in [
        (transpose(64), [Device, Device], None, Kernel(PlainRows)),
        (transpose(4096), [Device, Device], None, Kernel(Tiles)),
        (rows(4096, 4096, 8192), [Device, Device], None, Kernel(PlainRows)),
        (cast.unwrap().operation.unwrap(), [Device, Device], None, Kernel(PlainRows)),
        (rows(1 << 24, 1, 0), [Pinned, Device], None, Driver),
        (rows(4, 1 << 20, 4096), [Device, Pinned], None, Kernel(Rows)),
        (rows(3, 1 << 22, 4), [Pageable, Device], Some((Cpu, Staging)), Driver),
        (transpose(4096), [DriverOnly, Device], Some((Driver, Device)), Kernel(Tiles)),
        (transpose(4096), [Pageable, Pageable], None, Cpu),
        (transpose(4096), [Pinned, Pinned], None, CpuInStream),
    ] {
        let chosen = steps(plan(&operation, &inputs(memory), Available::ALL));
        assert_eq!(chosen, (Vec::from_iter(staging), main), "{memory:?}: {operation:?}");
    }
}

#[test]
fn a_gather_of_columns_gets_tiles_only_if_its_runs_are_mostly_elements() {
    let indices = Indices::of::<i32>(Operand::device(3_u64 << 40, 1 << 20), 9000).unwrap();
    let mut inputs = inputs([Device; 2]);
    inputs.sides.lookups = [Device; 3];
    for (strides, family) in [([1, 256], Tiles), ([13, 1], Rows)] {
        let table = view(0, Layout::strided(&[256, 13], &strides, 0).unwrap(), 2);
        let gather = packing(table.select_by(1..2, indices).unwrap());
        assert_eq!(steps(plan(&gather, &inputs, Available::ALL)), (vec![], Kernel(family)));
    }
}

#[test]
fn repeats_gaps_and_lone_rows_get_tiles_only_if_rows_would_read_badly() {
    for (shape, strides, family) in [
        ([1 << 18, 50], [[0, 1], [50, 1]], PlainRows),
        ([8, 1 << 21], [[0, -1], [1 << 21, 1]], Tiles),
        ([4096, 4096], [[4096, 1], [8192, 2]], PlainRows),
        ([4096, 4096], [[1, 4096], [8192, 2]], Tiles),
        ([1 << 16, 255], [[255, 1], [300, 1]], PlainRows),
        ([1 << 16, 255], [[300, 1], [255, 1]], Tiles),
    ] {
        let [src, dst] = [0, 1].map(|side| {
            view(side as u64, Layout::strided(&shape, &strides[side], 1 << 21).unwrap(), 1)
        });
        let copy = ViewCopy::new(src, dst).unwrap().operation.unwrap();
        let chosen = steps(plan(&copy, &inputs([Device; 2]), Available::ALL));
        assert_eq!(chosen, (vec![], Kernel(family)), "{shape:?} by {strides:?}");
    }
}

#[test]
fn many_axes_get_tiles_and_many_inner_channels_get_rows() {
    let mut inputs = inputs([Device; 2]);
    inputs.sides.lookups = [Device; 3];
    let main = |operation: &Operation| steps(plan(operation, &inputs, Available::ALL)).1;
    let backwards: Vec<_> = (0..20).rev().collect();
    let qubits = Layout::packed(&[2; 20]).unwrap().permute(&backwards).unwrap();
    assert_eq!(main(&packing(view(0, qubits, 2))), Kernel(Tiles));

    let weights = || Layout::packed(&[1000, 9999]).unwrap();
    let scales = Scales::multiplying(Operand::device(3_u64 << 40, 1 << 20)).unwrap().along(1);
    let conversion = Conversion::new(Scalar::I8, Scalar::F16);
    let scaled =
        ViewCopy::scaling(view(0, weights(), 1), view(1, weights(), 2), conversion, scales);
    assert_eq!(main(&scaled.unwrap().operation.unwrap()), Kernel(Rows));
}

#[test]
fn a_source_that_repeats_crosses_the_bus_once() {
    let repeated =
        packing(view(0, Layout::strided(&[5, 910, 3, 2, 3], &[6, 0, 30, 1, 2], 0).unwrap(), 2));
    for memory in [Pinned, Pageable] {
        let (staging, _) = steps(plan(&repeated, &inputs([memory, Device]), Available::ALL));
        assert_eq!(staging.last(), Some(&(Driver, Device)), "{memory:?}");
    }
}

#[test]
fn a_plan_uses_only_what_is_available() {
    let (on_device, operation) = (inputs([Device; 2]), transpose(4096));
    let without_kernels =
        plan(&operation, &on_device, Available { kernels: false, ..Available::ALL });
    assert_eq!(steps(without_kernels), (vec![], Driver));

    let overlapping = PlanInputs { may_overlap: true, ..on_device };
    let (staging, _) = steps(plan(&operation, &overlapping, Available::ALL));
    assert!(matches!(staging[..], [(Kernel(_), Device)]));
    assert_eq!(
        plan(&operation, &overlapping, Available { device_buffers: false, ..Available::ALL }),
        None
    );
}

#[test]
fn indices_go_where_their_executor_can_read_them() {
    let table = |width| view(0, Layout::packed(&[1 << 17, width]).unwrap(), 1);
    let indices: Vec<_> = (0..1 << 16).map(|index| index * 7 % (1 << 17)).collect();
    let by_slice = |width, count| packing(table(width).select(0, &indices[..count]).unwrap());
    let in_memory = Indices::of::<i32>(Operand::device(3_u64 << 40, 1 << 20), 1 << 16).unwrap();
    let by_memory = || packing(table(512).select_by(0..1, in_memory).unwrap());
    for (operation, memory, of_indices, main, delivery, is_sorted) in [
        (by_slice(512, 100), [Device; 2], Heap, Kernel(Rows), Delivery::InParameter, false),
        (by_slice(512, 1 << 16), [Device; 2], Heap, Kernel(Rows), Delivery::Upload, false),
        (by_slice(4096, 1 << 16), [Pinned, Device], Heap, Kernel(Rows), Delivery::Upload, true),
        (by_slice(1 << 20, 100), [Pinned, Device], Heap, DriverBatch, Delivery::InPlace, false),
        (by_memory(), [Device; 2], Device, Kernel(Rows), Delivery::InPlace, false),
        (by_memory(), [Device; 2], Pinned, Kernel(Rows), Delivery::Upload, false),
    ] {
        let mut inputs = inputs(memory);
        inputs.sides.lookups = [of_indices; 3];
        let plan = plan(&operation, &inputs, Available::ALL).unwrap();
        assert_eq!(
            (plan.main, plan.deliveries[0], plan.sorted_side.is_some()),
            (main, delivery, is_sorted),
            "{operation:?}"
        );
    }
}
