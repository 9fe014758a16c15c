//! The one shortcut. A model repeats each shape in every layer, so each thread remembers the plan of each lone copy
//! that takes one launch or one call of the driver. A later copy of the same geometry is not planned again.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::launcher::{self, for_each_launch};
use super::reports::CallReports;
use super::requests::{Item, may_overlap};
use super::resources::Resources;
use super::{driver_steps, pageable};
use crate::conversion::Factors;
use crate::error::Failure;
use crate::identify::Mappings;
use crate::kernels::Launch;
use crate::machine::{Machine, SECTOR_BYTES};
use crate::memory::{Declaration, Memory};
use crate::plan::{Available, Executor, PlanInputs, plan};
use crate::shape::{Descriptors, Effect, Operation, SCALES};

/// A cache that has this many steps, of about 1 KiB each, starts again.
const MAX_STEPS: usize = 2048;

/// Everything on which a launch depends, apart from the addresses.
type Geometry = SmallVec<[usize; 64]>;

/// The copier's options on which a copy to or from the host depends.
#[derive(Clone, Copy)]
struct Settings {
    has_staging: bool,
    max_host_blocks: usize,
}

/// A plan of a single step is remembered as the step itself.
enum OnlyStep {
    /// A later copy writes its own addresses into this launch.
    Launch(Box<Launch>),
    Driver {
        needs_idle_stream: bool,
    },
}

/// A geometry has no step here if its plan needs more.
type Cache = RefCell<FxHashMap<Box<[usize]>, Option<OnlyStep>>>;

thread_local! {
    /// A launch may wait for room in its stream's queue, so threads must not share a lock.
    static STEPS: Cache = RefCell::default();
}

/// Enqueues the copy, or returns `None` if the copy needs the general path. That path also finds every fault.
pub fn try_enqueue(
    copy: &impl Item,
    resources: &mut Resources<'_>,
    mappings: &mut Mappings<'_>,
    reports: &mut CallReports<'_>,
) -> Option<Result<(), Failure>> {
    let (kernels, (operation, declarations)) = (resources.kernels.ok()?, copy.operation()?);
    // A host slice of indices rules the shortcut out, and asking the driver about it takes time.
    let is_host = |lookup: usize| match declarations.lookups[lookup] {
        Declaration::Kind(kind) => kind == gpu_memcpy_sys::MemoryKind::Host,
        Declaration::Known(memory) => !memory.is_on_device(),
    };
    if operation.lookups().any(is_host) {
        return None;
    }
    let sides = mappings.first_group(&operation, declarations).ok()?.sides;
    let has_suitable_memory = match sides.memory.map(Memory::is_on_device) {
        [true, true] => operation.lookups().all(|lookup| sides.lookups[lookup].is_on_device()),
        [false, false] => false,
        _ => {
            sides.host_side().is_some()
                && sides.to_device == [0; 2]
                && !operation.has_lookups()
                && !resources.stream.is_capturing
        }
    };
    if !has_suitable_memory || may_overlap(&operation, declarations) {
        return None;
    }

    let inputs = resources.plan_inputs(sides, false, 1.0);
    let settings = Settings {
        has_staging: resources.engine.has_staging(),
        max_host_blocks: resources.engine.max_host_blocks(),
    };
    let mut geometry = Geometry::new();
    push_geometry(&mut geometry, &operation, &inputs, settings);
    let enqueue_from = |cache: &Cache| {
        let mut cache = cache.try_borrow_mut().ok()?;
        let step = match cache.get_mut(&geometry[..]) {
            Some(known) => known,
            None => {
                if cache.len() >= MAX_STEPS {
                    cache.clear();
                }
                let step = only_step(&operation, &inputs, settings);
                cache.entry(Box::<[usize]>::from(&geometry[..])).or_insert(step)
            }
        };
        let stream = &mut resources.stream;
        match step.as_mut()? {
            OnlyStep::Launch(launch) => {
                let reporters = reports.reporters(&operation, &sides, stream).ok()?;
                launch.redirect(&operation, reporters.each_ref().map(Option::as_ref));
                Some(launcher::enqueue(kernels, launch, stream))
            }
            OnlyStep::Driver { needs_idle_stream: true } if !stream.has_caught_up() => None,
            OnlyStep::Driver { .. } => {
                let copied = pageable::keep_order(stream, &operation, &sides, false, 1.0)
                    .and_then(|()| driver_steps::copy(stream, &operation, sides.memory));
                Some(copied.and(stream.finish_with_pageable_memory()))
            }
        }
    };
    Some(STEPS.try_with(enqueue_from).ok()??.map_err(|failure| failure.or_at(0)))
}

/// What the general path would do, if that is one call of the driver or one launch.
fn only_step(
    operation: &Operation,
    inputs: &PlanInputs<'_>,
    settings: Settings,
) -> Option<OnlyStep> {
    let available = Available { staging_buffers: settings.has_staging, ..Available::ALL };
    let plan = plan(operation, inputs, available).filter(|plan| plan.staging.is_empty())?;
    let family = match plan.main {
        Executor::Kernel(family) => family,
        Executor::Driver if Descriptors::of(operation).count() == 1 => {
            return Some(OnlyStep::Driver { needs_idle_stream: plan.needs_idle_stream });
        }
        _ => return None,
    };
    let (steps, mut launches) = ([(operation, &inputs.sides, family)].into_iter(), Vec::new());
    for_each_launch(steps, inputs.machine, settings.max_host_blocks, &mut |built| {
        launches.extend(built.in_parameters());
        Ok(())
    })
    .ok()?;
    let launch = launches.pop().filter(|launch| launches.is_empty() && launch.can_be_redirected());
    launch.map(|launch| OnlyStep::Launch(launch.into()))
}

fn push_geometry(
    words: &mut Geometry,
    operation: &Operation,
    inputs: &PlanInputs<'_>,
    settings: Settings,
) {
    let [src, dst] = operation.start.addresses.map(|address| address % SECTOR_BYTES);
    let ([from, to], is_in_place) = (
        inputs.sides.memory.map(|memory| memory as usize),
        usize::from(operation.keeps_every_address()),
    );
    let Machine { multiprocessors, max_block_threads, shared_bytes, .. } = *inputs.machine;
    words.extend_from_slice(&[
        src | dst << 8 | from << 16 | to << 24 | is_in_place << 32,
        multiprocessors | max_block_threads << 16 | shared_bytes << 32,
        operation.row_len,
        operation.axes.len(),
    ]);
    if inputs.sides.host_side().is_some() {
        let machine = inputs.machine;
        words.extend_from_slice(&[
            machine.bus_bytes_per_ns as usize | inputs.threads << 32,
            machine.immediate_pageable_bytes,
            machine.inline_pageable_bytes,
            usize::from(machine.splits_odd_pitches)
                | usize::from(settings.has_staging) << 1
                | settings.max_host_blocks << 2,
        ]);
    }
    for axis in &operation.axes {
        let [src, dst, channel] = axis.steps.map(|step| step as u32 as usize);
        words.extend_from_slice(&[
            axis.len,
            axis.strides[0] as usize,
            axis.strides[1] as usize,
            src | dst << 32,
            channel,
        ]);
    }
    for list in &operation.lists {
        words.push(list.as_ref().map_or(0, |list| list.axes.len()));
        if let Some(list) = list {
            words.extend([
                list.limit,
                list.index_type.bytes,
                list.padding.is_some().into(),
                list.padding.unwrap_or(0),
            ]);
            words.extend(list.axes.iter().flat_map(|&(len, stride)| [len, stride as usize]));
        }
    }
    match &operation.effect {
        Effect::Copy => {}
        Effect::Fill(element) => {
            words.extend([0].into_iter().chain(element.iter().map(|&byte| byte.into())))
        }
        Effect::Convert(conversion) => {
            words.extend([
                1,
                conversion.scalars[0] as usize,
                conversion.scalars[1] as usize,
                conversion.is_cast.into(),
            ]);
            match conversion.factors() {
                None => {}
                Some(Factors::InMemory { divides }) => words.push((*divides).into()),
                Some(Factors::Given { scales, biases }) => {
                    words.push(operation.start.items[SCALES]);
                    words.extend(scales.iter().chain(biases).map(|&bits| bits as usize));
                }
            }
        }
    }
}

#[test]
fn a_redirected_launch_is_what_the_general_path_would_build() {
    use crate::conversion::{Conversion, Scalar};
    use crate::memory::Sides;
    use crate::report::IndexType;
    use crate::shape::{Axis, IndexList, Lookup};

    let random_operation = |rng: &mut fastrand::Rng, base: usize| {
        let conversion = Conversion::cast(Scalar::U8, Scalar::I8)
            .with_scaling(None, Factors::InMemory { divides: rng.bool() });
        let effects =
            [Effect::Copy, Effect::Fill([rng.u8(..2)].into()), Effect::Convert(conversion)];
        let effect = rng.choice(effects).unwrap();
        let (is_fill, row_len) =
            (matches!(effect, Effect::Fill(_)), rng.choice([1, 3, 16]).unwrap());
        let mut operation = Operation::row(
            [base + rng.usize(..2), 2 * base + 16 * rng.usize(..2)],
            row_len,
            effect,
        );
        let (len, step) =
            (rng.choice([9, 2001]).unwrap(), if is_fill { 0 } else { row_len as isize });
        operation.axes.push(Axis::new(len, [step * len as isize, row_len as isize]));
        operation
            .axes
            .push(Axis { steps: [1, 1, 0], ..Axis::new(len, [step, (row_len * len) as isize]) });
        operation.scales = operation.conversion().map(|_| Lookup::at(3 * base, 4).into());
        if let Some(side) = rng.choice([None, Some(0), Some(1)]).unwrap().filter(|_| !is_fill) {
            let stride = std::mem::take(&mut operation.axes[1].strides[side]);
            let list = IndexList::new(4 * base, IndexType::USIZE, len, [(len, stride)].into());
            (operation.lists[side], operation.may_repeat) =
                (Some(IndexList { padding: rng.bool().then_some(7), ..list }.into()), side == 1);
        }
        operation.normalise();
        operation
    };
    let (mut rng, mut cache, mut hits) = (fastrand::Rng::with_seed(1), FxHashMap::default(), 0);
    let sides = Sides { lookups: [Memory::Device; 3], ..Sides::of([Memory::Device; 2]) };
    let inputs = PlanInputs {
        sides,
        may_overlap: false,
        is_capturing: false,
        share_of_call: 1.0,
        machine: &Machine::H100,
        threads: 1,
    };
    let settings = Settings { has_staging: true, max_host_blocks: 1 };
    for turn in 1..3000 {
        let operation = random_operation(&mut rng, turn << 32);
        let built = match only_step(&operation, &inputs, settings) {
            Some(OnlyStep::Launch(launch)) => Some(*launch),
            _ => None,
        };
        let mut geometry = Geometry::new();
        push_geometry(&mut geometry, &operation, &inputs, settings);
        let known = cache.entry(geometry).or_insert_with(|| built.clone());
        let summary = |mut launch: Launch, is_redirected: bool| {
            is_redirected.then(|| launch.redirect(&operation, [None; 2]));
            (launch.kernel, launch.blocks, launch.shared_bytes, launch.parameter)
        };
        hits += usize::from(known.is_some());
        assert!(
            known.clone().map(|launch| summary(launch, true))
                == built.map(|launch| summary(launch, false)),
            "{operation:?}"
        );
    }
    assert!(hits > 2 * cache.len());
}
