//! The general path of a call: each request gets its plan, its lookups and its buffers, and its steps are queued.

use std::borrow::Cow;

use super::fetch::fetch_lookups;
use super::queue::Queue;
use super::reports::CallReports;
use super::requests::{self, Item, Request};
use super::reserve::{self, Reserved};
use super::resources::Resources;
use super::stager::Stager;
use super::uploader::Uploader;
use super::{Completion, pageable};
use crate::error::Failure;
use crate::identify::Mappings;
use crate::machine::LINE_BYTES;
use crate::memory::{Declaration, Declarations, Memory, Sides};
use crate::plan::{PlanInputs, parts_in_sequence};
use crate::shape::{DST, Effect, Operation, SRC};
use crate::tuning::MAX_DEVICE_CHUNK_BYTES;

/// A join on the device holds all of its steps at once.
const MAX_JOINED_COPIES: usize = 4096;

pub struct Call<'a> {
    resources: Resources<'a>,
    reports: CallReports<'a>,
    uploader: Uploader,
    queue: Queue<'a>,
}

impl<'a> Call<'a> {
    pub fn new(resources: Resources<'a>, reports: CallReports<'a>) -> Self {
        Self { resources, reports, uploader: Uploader::default(), queue: Queue::default() }
    }

    pub fn run<I: Item>(
        mut self,
        copies: &'a [I],
        mappings: &mut Mappings<'_>,
        completion: Completion,
    ) -> Result<(), Failure> {
        let is_capturing = self.resources.stream.is_capturing;
        let submitted = self.try_join_on_device(copies, mappings).unwrap_or_else(|| {
            requests::for_each(copies, mappings, is_capturing, &mut |request| self.submit(request))
        });
        let (flushed, stream) = (self.flush(), &mut self.resources.stream);
        let finished = match completion {
            Completion::InStreamOrder => stream.finish_with_pageable_memory(),
            Completion::BeforeReturn => stream.wait(),
        };
        flushed
            .and(submitted)
            .and(finished.map_err(|failure| failure.or_at(0)))
            .and(self.reports.finish(stream))
    }

    fn submit(&mut self, request: Request<'a>) -> Result<(), Failure> {
        let Request { mut operation, sides, may_overlap, is_merged, share_of_call, .. } = request;
        pageable::keep_order(
            &mut self.resources.stream,
            &operation,
            &sides,
            is_merged,
            share_of_call,
        )?;
        if operation.has_unchecked_indices() {
            let reporters = self.reports.reporters(&operation, &sides, &self.resources.stream)?;
            operation.to_mut().set_reporters(reporters);
        }
        if let Some(parts) = parts_in_sequence(&operation, &sides, may_overlap) {
            return parts.enumerate().try_for_each(|(number, part)| {
                if number > 0 {
                    self.resources.stream.follow_own_work();
                }
                let inputs =
                    self.resources.plan_inputs(sides, may_overlap && part.may_overlap(), 1.0);
                let performed = self.perform(Cow::Owned(part), &inputs, request.copies.start);
                performed.map_err(|failure| if number > 0 { failure.midway() } else { failure })
            });
        }
        let inputs = self.resources.plan_inputs(sides, may_overlap, share_of_call);
        self.perform(operation, &inputs, request.copies.start)
    }

    /// Does an operation. Its steps are queued with those of other copies if it is a small part of its call.
    fn perform(
        &mut self,
        mut operation: Cow<'a, Operation>,
        inputs: &PlanInputs<'_>,
        copy: usize,
    ) -> Result<(), Failure> {
        if self.queue.is_full(&self.resources) {
            self.flush()?;
        }
        // This query's answer is kept. Once the call has enqueued a step, the stream would no longer seem idle.
        if inputs.sides.memory[DST] == Memory::Pageable && !inputs.is_capturing {
            self.resources.stream.has_caught_up();
        }
        let (held, mut sides) = (self.resources.held(), inputs.sides);
        let Reserved { plan, rings, is_queued } = reserve::plan_and_reserve(
            &mut self.resources,
            &mut self.uploader,
            &mut operation,
            inputs,
        )?;
        let staged = fetch_lookups(&mut self.resources, &mut operation, &mut sides, plan.fetches)
            .and_then(|()| {
                let mut stager = Stager {
                    resources: &mut self.resources,
                    queue: is_queued.then(|| self.queue.for_copy(copy)),
                    position: 0,
                };
                stager
                    .run(operation, sides, &plan.staging, &rings, plan.main)
                    .map_err(Failure::midway)
            });
        if is_queued { staged } else { staged.and(self.resources.release(held)) }
    }

    /// Runs the queued steps, and gives back all buffers.
    fn flush(&mut self) -> Result<(), Failure> {
        let uploaded = self.uploader.finish(&mut self.resources);
        self.queue.flush(&mut self.resources, uploaded)
    }

    /// Narrow copies from the device may together fill one stretch of memory across the bus, as in a join on the last
    /// axis. They are then joined in a buffer on the device, which crosses once. Returns `None` for any other batch.
    fn try_join_on_device<I: Item>(
        &mut self,
        copies: &'a [I],
        mappings: &mut Mappings<'_>,
    ) -> Option<Result<(), Failure>> {
        let (first, declarations) = copies
            .first()
            .filter(|_| {
                (2..=MAX_JOINED_COPIES).contains(&copies.len()) && self.resources.kernels.is_ok()
            })?
            .operation()?;
        let is_narrow = |copy: &Operation| copy.width(DST) < LINE_BYTES && !copy.axes.is_empty();
        let memory = is_narrow(&first)
            .then(|| mappings.first_group(&first, declarations).ok())??
            .sides
            .memory[DST];
        if memory.is_on_device() || memory == Memory::Array || self.resources.stream.is_capturing {
            return None;
        }
        let (mut parts, mut span, mut bytes) = (Vec::new(), first.span(DST), 0_usize);
        for (operation, own) in copies.iter().filter_map(Item::operation) {
            let sides = mappings.first_group(&operation, own).ok()?.sides;
            let is_plain = !operation.has_lookups() && own.sides[DST] == declarations.sides[DST];
            (is_plain && sides.memory[SRC].is_on_device() && sides.memory[DST] == memory)
                .then_some(())?;
            span = span.start.min(operation.span(DST).start)..span.end.max(operation.span(DST).end);
            bytes = bytes
                .checked_add(operation.width(DST) * operation.rows())
                .filter(|_| span.len() <= 2 * MAX_DEVICE_CHUNK_BYTES)?;
            parts.push((operation.into_owned(), sides));
        }
        // The copies of a batch are independent, so equal sizes show that they leave no gap.
        (bytes == span.len()).then_some(())?;
        let mut crossing = Operation::row([0, span.start], bytes, Effect::Copy);
        let crossing_sides = mappings
            .first_group(
                &crossing,
                Declarations::of([Declaration::Known(Memory::Device), declarations.sides[DST]]),
            )
            .ok()?
            .sides;
        let buffer = self.resources.take(Memory::Device, bytes).ok()?.address;
        crossing.start.addresses[SRC] = buffer;

        let (count, mut joiner) = (parts.len(), Queue::default());
        let joined = parts.into_iter().try_for_each(|(mut part, sides)| {
            part.start.addresses[DST] = part.start.addresses[DST] - span.start + buffer;
            let sides = Sides::with(sides, DST, Memory::Device, 0);
            let inputs = self.resources.plan_inputs(sides, false, 1.0 / count as f64);
            let Reserved { plan, .. } = reserve::plan_and_reserve(
                &mut self.resources,
                &mut self.uploader,
                &mut Cow::Borrowed(&part),
                &inputs,
            )?;
            Stager { resources: &mut self.resources, queue: Some(joiner.for_copy(0)), position: 0 }
                .run(Cow::Owned(part), sides, &[], &[], plan.main)
        });
        let inputs = self.resources.plan_inputs(crossing_sides, false, 1.0);
        let crossed = joined
            .and_then(|()| joiner.run(&mut self.resources))
            .and_then(|()| self.perform(Cow::Owned(crossing), &inputs, 0));
        Some(crossed.map_err(|failure| failure.or_at(0)))
    }
}
