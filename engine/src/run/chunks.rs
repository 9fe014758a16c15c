//! Takes an operation through its detours, in chunks that fit their buffers.

use std::collections::VecDeque;

use super::Call;
use super::buffers::{Place, Ring};
use super::steps::Progress;
use super::stream::Event;
use crate::cpu::SLOTS_IN_A_COPY;
use crate::error::Failure;
use crate::facts::Sides;
use crate::plan::{Detour, Worker};
use crate::shape::{DST, Halves, Operation, SRC, Split};

impl Call<'_> {
    #[inline]
    pub(super) fn carry_out(
        &mut self,
        operation: &Operation,
        sides: Sides,
        detours: &[(Detour, Ring)],
        main: Worker,
        progress: &mut Progress,
    ) -> Result<(), Failure> {
        let Some(((detour, ring), later)) = detours.split_first() else {
            return self.add_step(main, operation, sides, progress);
        };
        let side = detour.split.side;
        let do_rest = |call: &mut Self, rest, place: &Place, progress: &mut Progress| {
            call.carry_out(
                &rest,
                sides.with(side, detour.buffer, place.to_device),
                later,
                main,
                progress,
            )
        };
        if ring.len() > 1 {
            return self.overlap_with_cpu(
                operation,
                detour.split,
                ring,
                &mut |call, rest, place| do_rest(call, rest, place, progress),
            );
        }
        let place = &ring[0];
        for_each_chunk(operation, detour.split, place.bytes, &mut |halves| {
            let Halves { outer, rest, .. } = halves.at(side, place.address);
            let (outer, outer_sides) =
                (&outer, sides.with(DST - side, detour.buffer, place.to_device));
            if side == SRC {
                self.add_step(detour.worker, outer, outer_sides, progress)?;
                return do_rest(self, rest, place, progress);
            }
            do_rest(self, rest, place, progress)?;
            self.add_step(detour.worker, outer, outer_sides, progress)
        })
    }

    /// Has threads pack or unpack some slots while the GPU moves others. The first steps run ahead by half
    /// of the slots, so that neither processor runs out of work.
    fn overlap_with_cpu(
        &mut self,
        operation: &Operation,
        split: Split,
        slots: &[Place],
        do_rest: &mut dyn FnMut(&mut Self, Operation, &Place) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (side, mut events) = (split.side, [const { None::<Event<'_>> }; SLOTS_IN_A_COPY]);
        let crew = self.engine.threads.crew(side == SRC);
        // Starts the step of a chunk that touches side `touched`, once the slot's last step is done.
        let mut start = |touched: usize, index: usize, half: Operation| {
            let slot = index % slots.len();
            if touched != side {
                crew.finish(slot);
                do_rest(self, half, &slots[slot])?;
                events[slot] = Some(
                    self.stream.record_event().map_err(Failure::during("recording an event"))?,
                );
                return Ok(());
            }
            events[slot]
                .iter()
                .try_for_each(Event::wait)
                .map_err(Failure::during("waiting for the stream"))?;
            // SAFETY: the call's maker vouches for the host's side, and the crew is dropped, and so finished, before
            // this function returns.
            unsafe { crew.start(slot, &half) };
            Ok(())
        };
        let (mut second_steps, mut count) = (VecDeque::new(), 0);
        for_each_chunk(operation, split, slots[0].bytes, &mut |halves| {
            let Halves { outer, rest, .. } = halves.at(side, slots[count % slots.len()].address);
            let (first, second) = if side == SRC { (outer, rest) } else { (rest, outer) };
            start(SRC, count, first)?;
            second_steps.push_back((count, second));
            count += 1;
            let due =
                (second_steps.len() > slots.len() / 2).then(|| second_steps.pop_front()).flatten();
            due.map_or(Ok(()), |(index, second)| start(DST, index, second))
        })?;
        second_steps.into_iter().try_for_each(|(index, second)| start(DST, index, second))
    }
}

/// Visits the halves of each chunk. A chunk's buffer can have gaps and lack repeats, so its size is only
/// known once it is split.
fn for_each_chunk(
    operation: &Operation,
    split: Split,
    most_bytes: usize,
    visit: &mut dyn FnMut(Halves) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let halves = operation.split(split);
    if halves.buffer_bytes <= most_bytes {
        return visit(halves);
    }
    let limit = operation.bytes() as u128 * most_bytes as u128 / halves.buffer_bytes as u128;
    let least = halves.least_chunk_bytes;
    operation
        .pieces_within(least..=least.max(limit as usize), split.side)
        .try_for_each(|piece| for_each_chunk(&piece, split, most_bytes, visit))
}
