//! One call of a copier: its copies, their memory, and how the call is made.

use std::fmt;

use fastrand::Rng;
use gpu_memcpy::{CopyErrorKind, Transfer, View, ViewCopy};

use super::Memory::*;
use super::{Buffer, Copier, Effect, Error, Memory, Rig, Sample, random_numbers};

#[derive(Clone)]
pub struct Request {
    /// Several make a batch. They lie one after another in each buffer.
    pub samples: Vec<Sample>,
    pub memories: [Memory; 2],
    pub index_memory: Memory,
    /// Whether both sides lie in the source's buffer, and so mostly overlap.
    pub is_in_place: bool,
    pub is_captured: bool,
    /// Whether the samples are from `Sample::pitched`, and go as transfers.
    pub is_pitched: bool,
}

/// A request with its memory.
pub struct Placed<'a> {
    rig: &'a Rig,
    pub request: &'a Request,
    pub buffers: [Buffer; 2],
    /// Each sample's part of the buffers, and its indices.
    parts: Vec<[(Buffer, Option<Buffer>); 2]>,
    scales: Vec<Option<Buffer>>,
    /// This holds all indices and scales.
    pub index_buffer: Buffer,
    pub before: [Vec<u8>; 2],
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { samples, memories, index_memory, is_in_place, is_captured, is_pitched } = self;
        let flags = [
            (is_in_place, ", in place"),
            (is_captured, ", captured"),
            (is_pitched, ", as transfers"),
        ];
        let flags: String = flags.iter().filter(|flag| *flag.0).map(|flag| flag.1).collect();
        write!(
            f,
            "{memories:?}{flags}, indices in {index_memory:?}, {} like {:?}",
            samples.len(),
            samples[0]
        )
    }
}

impl Request {
    pub fn of(sample: Sample, memories: [Memory; 2]) -> Self {
        Self {
            samples: vec![sample],
            memories,
            index_memory: Device,
            is_in_place: false,
            is_captured: false,
            is_pitched: false,
        }
    }

    pub fn pitched(sample: Sample, memories: [Memory; 2]) -> Self {
        Self { is_pitched: true, ..Self::of(sample, memories) }
    }

    /// Any operation between any memories, of about this many bytes in all.
    pub fn random(rng: &mut Rng, bytes: usize) -> Self {
        let is_captured = rng.u8(..6) == 0;
        let mut memory = || {
            let all = [
                Device,
                Device,
                Device,
                Device,
                Device,
                Pool,
                Vmm,
                Managed,
                OtherDevice,
                Pinned,
                Pinned,
                WriteCombined,
                Registered,
                OtherPinned,
                Pageable,
                Pageable,
            ];
            *rng.choice(&all[..all.len() - if is_captured { 2 } else { 0 }]).unwrap()
        };
        let (mut memories, index_memory) = ([memory(), memory()], memory());
        let (is_in_place, is_pitched) = (rng.u8(..10) == 0, rng.u8(..5) == 0);
        if is_in_place {
            memories[1] = memories[0];
        }
        let (count, are_like) = (
            if rng.u8(..5) == 0 {
                1 << rng.u32(1..=(bytes / 256).clamp(2, 1024).ilog2())
            } else {
                1
            },
            rng.bool(),
        );
        let mut sample = || loop {
            let sample = if is_pitched {
                Sample::pitched(rng, bytes / count)
            } else {
                Sample::random(rng, bytes / count)
            };
            if count == 1 || !matches!(sample.effect, Effect::Fill(_)) {
                return sample;
            }
        };
        let mut samples: Vec<_> =
            if are_like { vec![sample(); count] } else { (0..count).map(|_| sample()).collect() };
        if count == 1 && !is_pitched && rng.u8(..8) == 0 {
            let sides = if is_in_place { 0..2 } else { rng.choice([0..1, 1..2, 0..2]).unwrap() };
            sides.for_each(|side| (memories[side], samples[0].sides[side].skipped) = (Array, 0));
        }
        Self { samples, memories, index_memory, is_in_place, is_captured, is_pitched }
    }

    /// Where each sample starts on a side, and the end of the last. Every alignment of up to 16 is kept.
    fn starts(&self, side: usize) -> Vec<usize> {
        let mut starts = vec![0];
        for (index, sample) in self.samples.iter().enumerate() {
            let end = starts[index]
                + if self.is_in_place {
                    sample.len(0).max(sample.len(1))
                } else {
                    sample.len(side)
                };
            starts.push(end.next_multiple_of(if index + 1 == self.samples.len() { 1 } else { 16 }));
        }
        starts
    }

    /// Makes buffers that are no larger than the views, so that a stray access shows.
    pub fn place<'a>(&'a self, rig: &'a Rig) -> Placed<'a> {
        let starts = [0, 1].map(|side| self.starts(side));
        let mut before =
            [0, 1].map(|side| random_numbers(side as u64, starts[side][self.samples.len()].max(1)));
        let src = rig.holding(self.memories[0], &before[0]);
        let buffers =
            [src, if self.is_in_place { src } else { rig.holding(self.memories[1], &before[1]) }];
        if self.is_in_place {
            before[1] = before[0].clone();
        }

        let mut all_indices = vec![0; 8];
        let mut add_indices = |bytes: Vec<u8>| {
            all_indices.resize(all_indices.len().next_multiple_of(8), 0);
            all_indices.extend(&bytes);
            (all_indices.len() - bytes.len(), bytes.len())
        };
        let indices: Vec<_> = self
            .samples
            .iter()
            .map(|sample| {
                sample.sides.each_ref().map(|side| side.index_bytes().map(&mut add_indices))
            })
            .collect();
        let scales: Vec<_> =
            self.samples.iter().map(|sample| sample.scale_bytes().map(&mut add_indices)).collect();
        let index_buffer = rig.holding(
            if all_indices.len() > 8 { self.index_memory } else { Pageable },
            &all_indices,
        );
        let part = |index: usize, side: usize| {
            let indices = indices[index][side].map(|(start, len)| index_buffer.part(start, len));
            (buffers[side].part(starts[side][index], self.samples[index].len(side)), indices)
        };
        let parts =
            (0..self.samples.len()).map(|index| [0, 1].map(|side| part(index, side))).collect();
        let scales = scales
            .iter()
            .map(|scales| scales.map(|(start, len)| index_buffer.part(start, len)))
            .collect();
        Placed { rig, request: self, buffers, parts, scales, index_buffer, before }
    }

    /// Does the request, and compares every byte and any bad index. Only a capture may be refused.
    #[track_caller]
    pub fn check(&self, rig: &Rig, copier: &Copier) -> Result<(), Error> {
        let (placed, mut result) = (self.place(rig), Ok(()));
        let mut enqueue = || result = placed.enqueue(copier);
        match self.is_captured {
            true => rig.capture(enqueue).replay(),
            false => enqueue(),
        }
        let bad_indices: Vec<_> = self.samples.iter().flat_map(Sample::bad_indices).collect();
        if let Err(Error { kind: CopyErrorKind::Capture, index, .. }) = result {
            // The graph has the batch's earlier copies, and has reported any of their bad indices.
            let earlier = &self.samples[..index.unwrap_or(0)];
            let has_bad_index = earlier.iter().any(|sample| !sample.bad_indices().is_empty());
            assert!(self.is_captured && copier.check().is_err() == has_bad_index, "{self:?}");
            return result;
        }
        let has_waited = self.memories[1] == Pageable && !self.is_captured;
        assert_eq!(result.is_err(), has_waited && !bad_indices.is_empty(), "{result:?}: {self:?}");
        placed.clear_pageable_sources();
        placed.assert_done();
        match result.and_then(|()| copier.check()).map_err(|error| error.bad_index.ok_or(error)) {
            Ok(()) => assert_eq!(bad_indices, [], "{self:?}"),
            Err(Ok(bad)) => {
                assert!(bad_indices.contains(&(bad.value, bad.axis_len)), "{bad:?}: {self:?}")
            }
            Err(Err(error)) => panic!("{error:?}: {self:?}"),
        }
        assert_eq!(copier.check(), Ok(()), "{self:?}");
        Ok(())
    }
}

impl Placed<'_> {
    pub fn views(&self, index: usize) -> [View<'_>; 2] {
        let sample = &self.request.samples[index];
        [0, 1].map(|side| {
            let (memory, indices) = self.parts[index][side];
            sample.view(
                side,
                memory.from(sample.sides[side].skipped).operand(),
                indices.map(Buffer::operand),
            )
        })
    }

    pub fn copy(&self, index: usize) -> ViewCopy<'_> {
        self.request.samples[index].copy(self.views(index), self.scales[index].map(Buffer::operand))
    }

    pub fn transfer(&self, index: usize) -> Transfer<'static> {
        self.request.samples[index].transfer_in(self.parts[index].map(|part| part.0))
    }

    /// Describes the copies, and makes the call.
    pub fn enqueue(&self, copier: &Copier) -> Result<(), Error> {
        let (rig, all) = (self.rig, 0..self.parts.len());
        match (&self.request.samples[..], self.request.is_pitched) {
            ([Sample { effect: Effect::Fill(element), .. }], _) => {
                copier.fill(rig, &self.views(0)[1], element)
            }
            ([_], true) => copier.copy(rig, &self.transfer(0)),
            ([_], false) => copier.copy_view(rig, &self.copy(0)),
            (_, true) => {
                copier.copy_batch(rig, &all.map(|index| self.transfer(index)).collect::<Vec<_>>())
            }
            (_, false) => {
                copier.copy_views(rig, &all.map(|index| self.copy(index)).collect::<Vec<_>>())
            }
        }
    }

    pub fn route(&self, copier: &Copier) -> String {
        match self.request.samples[0].effect {
            Effect::Fill(_) => "a fill".into(),
            _ => copier.route_view(self.rig, &self.copy(0)).unwrap_or_else(|error| error.message),
        }
    }

    /// A call is done with pageable memory when it returns, so this must change nothing.
    pub fn clear_pageable_sources(&self) {
        let sources = [self.index_buffer]
            .into_iter()
            .chain((!self.request.is_in_place).then_some(self.buffers[0]));
        sources
            .filter(|buffer| buffer.memory == Pageable)
            .for_each(|buffer| buffer.bytes().fill(0));
    }

    /// The destination, once the first `count` copies are done.
    pub fn expected(&self, count: usize) -> Vec<u8> {
        let mut expected = self.before[1].clone();
        for (sample, part) in self.request.samples.iter().zip(&self.parts).take(count) {
            let [from, to] = [0, 1].map(|side| part[side].0.address - self.buffers[side].address);
            sample.apply(&self.before[0][from..], &mut expected[to..]);
        }
        expected
    }

    #[track_caller]
    pub fn assert_done(&self) {
        let dst = self.buffers[1];
        let actual = if dst.memory == Pageable && !self.request.is_captured {
            dst.bytes().to_vec()
        } else {
            self.rig.read(dst)
        };
        let expected = self.expected(usize::MAX);
        if let Some(wrong) = (actual != expected)
            .then(|| actual.iter().zip(&expected).position(|(actual, expected)| actual != expected))
            .flatten()
        {
            let start = |index: usize| self.parts[index][1].0.address - dst.address;
            let index = (0..self.parts.len()).rfind(|index| start(*index) <= wrong).unwrap();
            let request =
                Request { samples: self.request.samples[index..].into(), ..self.request.clone() };
            panic!("byte {} of copy {index} is wrong: {request:?}", wrong - start(index));
        }
    }
}

impl Drop for Placed<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let owned = &self.buffers[usize::from(self.request.is_in_place)..];
            owned.iter().chain([&self.index_buffer]).for_each(|buffer| self.rig.free(*buffer));
        }
    }
}
