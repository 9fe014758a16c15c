//! Takes an operation through its staging steps, in chunks that fit their buffers.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::queue::{Queue, Step, run_steps};
use super::resources::{Buffer, Resources, Ring};
use super::stream::Event;
use crate::cpu::MAX_CHUNKS_IN_FLIGHT;
use crate::error::Failure;
use crate::memory::Sides;
use crate::plan::{Executor, StagingStep};
use crate::shape::{DST, Halves, Operation, SRC, Split};

/// Emits the steps of one operation.
pub struct Stager<'s, 'a> {
    pub resources: &'s mut Resources<'a>,
    /// The steps wait in this queue. Without it they run at once.
    pub queue: Option<&'s mut Queue<'a>>,
    /// The number of steps so far.
    pub position: usize,
}

type DoRest<'s, 'a, 'r> =
    dyn FnMut(&mut Stager<'s, 'a>, Operation, &Buffer) -> Result<(), Failure> + 'r;

impl<'s, 'a> Stager<'s, 'a> {
    pub fn run(
        &mut self,
        operation: Cow<'a, Operation>,
        sides: Sides,
        steps: &[StagingStep],
        rings: &[Ring],
        main: Executor,
    ) -> Result<(), Failure> {
        let Some((&StagingStep { executor, split, buffer: memory, .. }, ring)) =
            steps.first().zip(rings.first())
        else {
            return self.emit(main, operation, sides);
        };
        let side = split.side;
        let mut do_rest = |this: &mut Self, rest, buffer: &Buffer| {
            this.run(
                Cow::Owned(rest),
                sides.with(side, memory, buffer.to_device),
                &steps[1..],
                &rings[1..],
                main,
            )
        };
        let [buffer] = &ring[..] else {
            return self.run_pipelined(&operation, split, ring, &mut do_rest);
        };
        let outer_sides = sides.with(DST - side, memory, buffer.to_device);
        for_each_chunk(&operation, split, buffer.bytes, &mut |halves| {
            let Halves { outer, rest, .. } = halves.at(side, buffer.address);
            if side == SRC {
                self.emit(executor, Cow::Owned(outer), outer_sides)?;
                return do_rest(self, rest, buffer);
            }
            // The driver writes an array's whole box, so the bytes that the operation leaves alone are read first.
            if outer.has_arrays() && !operation.fills_array_box() {
                let mut reverse = outer.clone();
                reverse.start.addresses.reverse();
                reverse.arrays.reverse();
                self.emit(executor, Cow::Owned(reverse), Sides::of([sides.memory[DST], memory]))?;
            }
            do_rest(self, rest, buffer)?;
            self.emit(executor, Cow::Owned(outer), outer_sides)
        })
    }

    fn emit(
        &mut self,
        executor: Executor,
        operation: Cow<'a, Operation>,
        sides: Sides,
    ) -> Result<(), Failure> {
        let step = Step { operation, sides, executor, position: self.position };
        self.position += 1;
        // The vendor's copies share no launch, so they are queued only to follow an earlier step of their own copy.
        let is_first_call =
            step.position == 0 && matches!(executor, Executor::Driver | Executor::DriverBatch);
        match self.queue.as_mut().filter(|_| !is_first_call) {
            Some(queue) => {
                queue.push(step);
                Ok(())
            }
            None => run_steps(self.resources, &[step]),
        }
    }

    /// Has threads pack or unpack some staging buffers while the GPU moves others. The first steps run ahead by half
    /// of the buffers, so that neither processor runs out of work.
    fn run_pipelined(
        &mut self,
        operation: &Operation,
        split: Split,
        ring: &[Buffer],
        do_rest: &mut DoRest<'s, 'a, '_>,
    ) -> Result<(), Failure> {
        let (side, mut events) = (split.side, [const { None::<Event<'_>> }; MAX_CHUNKS_IN_FLIGHT]);
        let mut scope = self.resources.engine.threads.scope(operation, side == SRC);
        // This starts the half of a chunk that touches side `touched`, once the last step on its buffer is done.
        let mut start = |touched: usize, chunk: usize, half: Operation| {
            let buffer = chunk % ring.len();
            if touched != side {
                scope.finish(buffer);
                do_rest(self, half, &ring[buffer])?;
                events[buffer] = Some(
                    self.resources
                        .stream
                        .record_event()
                        .map_err(Failure::during("recording an event"))?,
                );
                return Ok(());
            }
            events[buffer]
                .iter()
                .try_for_each(Event::wait)
                .map_err(Failure::during("waiting for the stream"))?;
            // SAFETY: the caller of `enqueue` vouches for the host's side, and the scope is dropped, and so finished, before
            // this function returns.
            unsafe { scope.start(buffer, &half) };
            Ok(())
        };
        let (mut second_halves, mut count) = (VecDeque::new(), 0);
        for_each_chunk(operation, split, ring[0].bytes, &mut |halves| {
            let Halves { outer, rest, .. } = halves.at(side, ring[count % ring.len()].address);
            let (first, second) = if side == SRC { (outer, rest) } else { (rest, outer) };
            start(SRC, count, first)?;
            second_halves.push_back((count, second));
            count += 1;
            let due =
                (second_halves.len() > ring.len() / 2).then(|| second_halves.pop_front()).flatten();
            due.map_or(Ok(()), |(chunk, second)| start(DST, chunk, second))
        })?;
        second_halves.into_iter().try_for_each(|(chunk, second)| start(DST, chunk, second))
    }
}

/// Visits the halves of each chunk. A chunk's buffer can have gaps and lack repeats, so its size is only
/// known once the chunk is split.
fn for_each_chunk(
    operation: &Operation,
    split: Split,
    max_bytes: usize,
    visit: &mut dyn FnMut(Halves) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let halves = operation.split(split);
    if halves.buffer_bytes <= max_bytes {
        return visit(halves);
    }
    let limit = operation.bytes() as u128 * max_bytes as u128 / halves.buffer_bytes as u128;
    let min_bytes = match split.copies_all_entries {
        true => operation.part_with_all_entries().bytes().min(operation.bytes() / 2),
        false => 0,
    };
    operation
        .pieces_within(min_bytes..=min_bytes.max(limit as usize), split.side)
        .try_for_each(|piece| for_each_chunk(&piece, split, max_bytes, visit))
}
