//! Gets an operation a plan, and the plan its buffers. If something cannot be had, it plans again.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Call;
use super::buffers::{Ring, most_shared_bytes};
use super::steps::Progress;
use crate::cpu::SLOTS_IN_A_COPY;
use crate::error::{Cause, Code, Failure};
use crate::facts::{Memory, Sides};
use crate::plan::{Available, Detour, Facts, Plan, Worker, plan};
use crate::route::{Reason, Route};
use crate::shape::{DST, MOST_BUFFER_BYTES, Operation, SRC};

/// The CPU's chunks are small, so that they stay in its cache.
const MOST_PACKED_BYTES: usize = 4 << 20;

/// An estimate of a chunk's size is rounded up to this, so that the chunk is seldom cut again.
const CHUNK_ROUNDING_BYTES: usize = 64 << 10;

/// Waiting steps are run once they have this many buffers.
const MOST_WAITING_BUFFERS: usize = 4;
const MOST_WAITING_ENTRIES: usize = 256;

/// A plan's detours, with their buffers.
pub type Detours = SmallVec<[(Detour, Ring); 2]>;

/// The memory that could not be had, and why.
type Lack = (Memory, Failure);

impl<'a> Call<'a> {
    #[inline]
    pub(super) fn facts(&self, sides: Sides, may_overlap: bool, share_of_call: f64) -> Facts<'a> {
        let (machine, threads) = (self.engine.backend.machine(), self.engine.threads.count());
        Facts {
            sides,
            may_overlap,
            is_capturing: self.stream.is_capturing,
            share_of_call,
            machine,
            threads,
        }
    }

    /// Does an operation. Its steps wait for those of others if it is a small part of its call.
    #[inline]
    pub(super) fn perform(
        &mut self,
        operation: &Operation,
        facts: &Facts<'_>,
    ) -> Result<(), Failure> {
        let is_shared = may_wait(operation, facts);
        if is_shared
            && (self.has_most_waiting_steps() || self.buffers.count() >= MOST_WAITING_BUFFERS)
        {
            self.flush()?;
        }
        // Once the call has enqueued a step, the stream no longer tells whether its earlier work is done.
        if facts.sides.memory[DST] == Memory::Pageable && !facts.is_capturing {
            self.stream.has_caught_up();
        }
        let (held, mut detours, mut may_wait) = (self.buffers.count(), Detours::new(), is_shared);
        let planned = self.plan_with(operation, facts, |call, plan| {
            let taken = call.take_buffers(operation, facts, plan, &mut detours);
            taken.map(|are_shared| may_wait = are_shared).inspect_err(|_| detours.clear())
        });
        let result = planned.and_then(|(plan, _)| {
            let (mut operation, mut sides) = (Cow::Borrowed(operation), facts.sides);
            if plan.fetches_lists {
                self.fetch_lists(operation.to_mut(), &mut sides)?;
            }
            let progress = &mut Progress { position: 0, may_wait };
            self.carry_out(&operation, sides, &detours, plan.main, progress)
                .map_err(Failure::midway)
        });
        if may_wait {
            result
        } else {
            result.and(self.buffers.release(self.engine, &mut self.stream, held))
        }
    }

    /// Only slots are taken, and given back at once. Other memory is assumed to be there.
    pub(super) fn route(
        &mut self,
        operation: &Operation,
        facts: &Facts<'_>,
    ) -> Result<Route<Code>, Failure> {
        let (chosen, available) = self.plan_with(operation, facts, |call, plan| {
            let sizes = buffer_sizes(operation, plan);
            let mut slots =
                plan.detours.iter().zip(sizes).filter(|(detour, _)| detour.buffer == Memory::Slot);
            let taken = slots.try_for_each(|(_, bytes)| {
                call.buffers.take_slots(call.engine, &call.stream, bytes, 1).map(drop)
            });
            taken.map_err(|failure| (Memory::Slot, failure))
        })?;
        self.buffers.release_unused_slots(self.engine);
        let lacking = plan(operation, facts, Available { kernels: true, slots: true, ..available })
            .and_then(|best| match self.kernels {
                Err(reason) if best.workers().any(|worker| worker == Worker::Kernel) => {
                    Some(reason)
                }
                _ if available.slots || !best.uses(Memory::Slot) => None,
                _ => Some(if self.engine.has_staging() {
                    Reason::StagingBusy
                } else {
                    Reason::StagingOff
                }),
            });
        Ok(chosen.route(facts, lacking))
    }

    /// The fastest plan for which `take` gets the buffers, and what was available to it.
    #[inline]
    fn plan_with(
        &mut self,
        operation: &Operation,
        facts: &Facts<'_>,
        mut take: impl FnMut(&mut Self, &Plan) -> Result<(), Lack>,
    ) -> Result<(Plan, Available), Failure> {
        let mut available = Available {
            kernels: self.kernels.is_ok(),
            slots: self.engine.has_staging(),
            device_buffers: true,
            idle_stream: true,
            batch_call: self.stream.backend.can_copy_pages(self.stream.handle),
        };
        let mut lack = None;
        while let Some(plan) = plan(operation, facts, available) {
            if plan.needs_idle_stream && !self.stream.has_caught_up() {
                available.idle_stream = false;
                continue;
            }
            match if plan.detours.is_empty() { Ok(()) } else { take(self, &plan) } {
                Ok(()) => return Ok((plan, available)),
                Err((Memory::Slot, _)) => available.slots = false,
                Err((Memory::Device, failure)) => {
                    (available.device_buffers, lack) = (false, Some(failure))
                }
                Err((_, failure)) => return Err(failure),
            }
        }
        // With everything available, only a capture can leave no plan.
        Err(lack.unwrap_or_else(|| Failure::new(Cause::CpuUnderCapture, None)))
    }

    /// Waits for the stream if its backlog has taken its share of the slots, so that other streams still find some.
    fn keep_within_share_of_slots(&mut self) -> Result<(), Failure> {
        let (key, limit) = (self.stream.key(), self.engine.options.staging_bytes);
        match self.engine.context() {
            Ok(context) if context.slots.has_used_its_share(key, limit) => self.stream.wait(),
            _ => Ok(()),
        }
    }

    /// Returns whether the buffers are parts of those that waiting steps share.
    fn take_buffers(
        &mut self,
        operation: &Operation,
        facts: &Facts<'_>,
        plan: &Plan,
        detours: &mut Detours,
    ) -> Result<bool, Lack> {
        let (sizes, engine) = (buffer_sizes(operation, plan), self.engine);
        if plan.uses(Memory::Slot) && self.buffers.count() == 0 {
            self.keep_within_share_of_slots().map_err(|failure| (Memory::Heap, failure))?;
        }
        let is_small =
            |(detour, bytes): (&Detour, &usize)| *bytes <= most_shared_bytes(detour.buffer) / 4;
        let shares = may_wait(operation, facts) && plan.detours.iter().zip(&sizes).all(is_small);
        // A later detour gets only one chunk of an earlier one at a time.
        let mut share_in_chunk = 1.0_f64;
        for (detour, whole) in plan.detours.iter().zip(sizes) {
            let bytes = whole.min(
                ((whole as f64 * share_in_chunk).ceil() as usize)
                    .next_multiple_of(CHUNK_ROUNDING_BYTES),
            );
            let (Self { buffers, stream, .. }, memory) = (&mut *self, detour.buffer);
            let only = |place| Ring::from_slice(&[place]);
            let ring = match detour.worker {
                _ if shares => buffers
                    .take_part(
                        engine,
                        stream,
                        memory,
                        [bytes, (2.0 * bytes as f64 / facts.share_of_call) as usize],
                    )
                    .map(only),
                // All of the source must be read before anything is written.
                _ if facts.may_overlap && detours.is_empty() => {
                    buffers.take(engine, stream, memory, bytes).map(only)
                }
                Worker::Cpu if memory == Memory::Slot => {
                    buffers.take_slots(engine, stream, bytes, SLOTS_IN_A_COPY)
                }
                Worker::CpuInStream if memory == Memory::Slot => {
                    buffers.take_slots(engine, stream, bytes, 1)
                }
                Worker::Cpu | Worker::CpuInStream => {
                    buffers.take(engine, stream, memory, bytes.min(MOST_PACKED_BYTES)).map(only)
                }
                _ => buffers.take(engine, stream, memory, bytes.min(MOST_BUFFER_BYTES)).map(only),
            };
            let ring = ring.map_err(|failure| (memory, failure))?;
            share_in_chunk = share_in_chunk.min(ring[0].bytes as f64 / whole as f64);
            detours.push((*detour, ring));
        }
        Ok(shares)
    }
}

/// A long list that has to be copied gets launches of its own anyway, and the copies would pile up.
#[inline]
fn may_wait(operation: &Operation, facts: &Facts<'_>) -> bool {
    let Sides { memory, lists, .. } = facts.sides;
    let is_read_in_place = |side: usize| {
        memory[side].is_for_kernels()
            && (operation.lists[side].is_none() || lists[side].is_for_kernels())
    };
    facts.share_of_call < 1.0
        && (operation.entry_count() <= MOST_WAITING_ENTRIES
            || is_read_in_place(SRC) && is_read_in_place(DST))
}

/// The buffer that each detour would need to do the operation in one chunk.
fn buffer_sizes(operation: &Operation, plan: &Plan) -> SmallVec<[usize; 2]> {
    let mut rest = Cow::Borrowed(operation);
    let size = |detour: &Detour| {
        let halves = rest.split(detour.split);
        rest = Cow::Owned(halves.rest);
        halves.buffer_bytes
    };
    plan.detours.iter().map(size).collect()
}
