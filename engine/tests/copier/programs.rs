//! Seeded programs that make and destroy streams and copiers, capture on other threads, reset the device, and mix the
//! engine's copies with the vendor's. A sequential model gives the right bytes.
//!
//! A program has no race, but it orders two operations itself only if the rules of streams do not.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use gpu_memcpy::{Options, Scalar};

use crate::fake::Quirks;
use crate::platforms::{by_speed, fake_rig};
use crate::random::rng;
use crate::support::Memory::{self, *};
use crate::support::{Buffer, Copier, Effect, Request, Rig, Sample, StreamKind, random_bytes};

tests!([fake, nvidia, hip]: random_programs_are_right);

const MEMORIES: [Memory; 7] = [Device, Device, Pool, Pinned, Pinned, Registered, Pageable];
const BUFFER_BYTES: usize = 1 << 20;
const PROGRAMS_BETWEEN_RESETS: usize = 1000;

/// For each stream of the program, how many of its operations are known to have come earlier.
#[derive(Clone, Default)]
struct Clock(Vec<usize>);

impl Clock {
    fn of(&self, stream: usize) -> usize {
        self.0.get(stream).copied().unwrap_or(0)
    }

    fn join(&mut self, other: &Self) {
        self.0 = (0..self.0.len().max(other.0.len()))
            .map(|stream| self.of(stream).max(other.of(stream)))
            .collect();
    }
}

struct Stream {
    rig: Rig,
    kind: StreamKind,
    clock: Clock,
    is_usable: bool,
}

/// A buffer, with the bytes that it must end with.
struct Tracked {
    buffer: Buffer,
    model: Vec<u8>,
    /// Each use has its stream, its number there, and whether it writes.
    uses: Vec<(usize, usize, bool)>,
}

struct Program<'a> {
    rig: &'a Rig,
    rng: &'a mut Rng,
    /// The first is the null stream.
    streams: Vec<Stream>,
    host: Clock,
    buffers: Vec<Tracked>,
    /// Room for the indices of later copies.
    spare_indices: Buffer,
    copiers: Vec<Copier>,
    is_capturing: bool,
    log: Vec<String>,
}

fn random_programs_are_right(rig: &Rig) {
    let count =
        std::env::var("PROGRAMS").map_or(by_speed(rig, 300, 2000), |count| count.parse().unwrap());
    check_programs(rig, rng(11), count);
}

#[test]
fn random_programs_are_right_on_an_older_driver() {
    let quirks =
        Quirks { cannot_reach_pageable: true, shares_host_addresses: true, ..Quirks::default() };
    check_programs(&fake_rig(quirks).without(&["cuCtxGetId", "cuStreamGetId"]), rng(12), 300);
}

fn check_programs(rig: &Rig, mut rng: Rng, count: usize) {
    let (mut rig, between_resets) = (rig.clone(), PROGRAMS_BETWEEN_RESETS.min(count.div_ceil(3)));
    for first in (0..count).step_by(between_resets) {
        // After a reset HIP keeps the address of a thread's default stream, and may take a new stream for that one.
        let on_new_thread = || check_some(&rig, &mut rng, between_resets.min(count - first));
        thread::scope(|scope| scope.spawn(on_new_thread).join().unwrap());
        rig = rig.after_reset();
    }
    println!("{count} programs were right");
}

fn check_some(rig: &Rig, rng: &mut Rng, count: usize) {
    rig.make_current();
    let buffers = MEMORIES.map(|memory| rig.allocate(memory, BUFFER_BYTES));
    let index_buffers = [Pinned, Pageable, Device].map(|memory| rig.allocate(memory, BUFFER_BYTES));
    let captured =
        Request { is_in_place: true, ..Request::of(Sample::transpose(20, 4), [Device; 2]) };
    let captured = captured.place(rig);
    for _ in 0..count {
        let index_buffer = *rng.choice(&index_buffers).unwrap();
        Program::new(rig, rng, buffers, index_buffer).run(&captured);
    }
    buffers.into_iter().chain(index_buffers).for_each(|buffer| rig.free(buffer));
}

impl<'a> Program<'a> {
    fn new(rig: &'a Rig, rng: &'a mut Rng, buffers: [Buffer; 7], spare_indices: Buffer) -> Self {
        let len = *rng
            .choice(&[2048, 2048, 2048, 16 << 10, 16 << 10, 16 << 10, 200 << 10, 200 << 10])
            .unwrap();
        let len = if rng.u8(..30) == 0 { BUFFER_BYTES } else { len };
        let tracked = |buffer: Buffer| {
            let (buffer, model) = (buffer.part(0, len), random_bytes(rng.u64(..), len));
            rig.write(buffer, &model);
            Tracked { buffer, model, uses: Vec::new() }
        };
        let (buffers, kind) = (buffers.map(tracked).into(), StreamKind::Null);
        let streams =
            vec![Stream { rig: rig.on(kind), kind, clock: Clock::default(), is_usable: true }];
        let (host, copiers, log) = Default::default();
        Self { rig, rng, streams, host, buffers, spare_indices, copiers, is_capturing: false, log }
    }

    fn run(mut self, captured: &crate::support::Placed<'_>) {
        self.new_stream();
        self.new_copier();
        for _ in 0..self.rng.usize(4..24) {
            if self.rng.u8(..25) == 0 {
                self.capture_on_another_thread(captured)
            } else {
                self.step()
            }
        }
        if self.rng.bool() {
            self.copiers.drain(..).for_each(|copier| self.rig.drop_copier(copier));
        }
        self.wait_for_device();
        for (index, Tracked { buffer, model, .. }) in self.buffers.iter().enumerate() {
            assert!(
                self.rig.read(*buffer) == *model,
                "buffer {index} is wrong after {:#?}",
                self.log
            );
        }
        self.streams
            .iter()
            .filter(|stream| stream.is_usable)
            .for_each(|stream| stream.rig.destroy_stream());
    }

    fn step(&mut self) {
        match self.rng.u8(..20) {
            0 | 1 => self.new_stream(),
            2 => self.destroy_stream(),
            3 => self.new_copier(),
            4 => {
                let copier = self.copiers.swap_remove(self.rng.usize(..self.copiers.len()));
                self.log.push("drop a copier".into());
                self.rig.drop_copier(copier);
                self.new_copier();
            }
            5..=9 => self.vendor_copy(),
            _ => self.engine_copy(),
        }
    }

    fn new_stream(&mut self) {
        let kind = *self.rng.choice(&StreamKind::ALL[2..]).unwrap();
        if kind != StreamKind::PerThread || self.streams.iter().all(|stream| stream.kind != kind) {
            self.streams.push(Stream {
                rig: self.rig.on(kind),
                kind,
                clock: Clock::default(),
                is_usable: true,
            });
        }
    }

    fn destroy_stream(&mut self) {
        let index = self.rng.usize(..self.streams.len());
        let Stream {
            kind: StreamKind::Blocking | StreamKind::NonBlocking, is_usable: true, ..
        } = self.streams[index]
        else {
            return;
        };
        // Only a wait for the whole device could follow a destroyed stream, and a capture forbids that wait.
        if self.is_capturing {
            return;
        }
        self.log.push(format!("destroy stream {index}"));
        self.streams[index].rig.destroy_stream();
        self.streams[index].is_usable = false;
    }

    fn new_copier(&mut self) {
        let choice = self.rng.u8(..8);
        self.log.push(format!("make a copier with options {choice}"));
        self.copiers.push(self.rig.copier_with(|options: &mut Options| match choice {
            0 => options.staging_bytes = 0,
            1 => (options.staging_bytes, options.threads) = (1 << 20, 1),
            _ => {}
        }));
    }

    fn wait_for_device(&mut self) {
        call!(self.rig, cuCtxSynchronize | hipDeviceSynchronize());
        self.streams.iter().for_each(|stream| self.host.join(&stream.clock));
    }

    fn wait_for_stream(&mut self, index: usize) {
        if !self.streams[index].is_usable {
            return self.wait_for_device();
        }
        self.streams[index].rig.relaxed(|rig| rig.synchronize());
        self.host.join(&self.streams[index].clock);
    }

    /// Chooses a stream and two buffers, and waits for whatever the stream would not wait for.
    fn prepare(&mut self, may_be_same: bool) -> (usize, [usize; 2]) {
        let usable: Vec<_> =
            (0..self.streams.len()).filter(|index| self.streams[*index].is_usable).collect();
        let (index, src) = (*self.rng.choice(&usable).unwrap(), self.rng.usize(..MEMORIES.len()));
        let dst =
            (src + self.rng.usize(usize::from(!may_be_same)..MEMORIES.len())) % MEMORIES.len();
        let mut clock = self.streams[index].clock.clone();
        for (other, stream) in self.streams.iter().enumerate() {
            let kinds = [self.streams[index].kind, stream.kind];
            if (index == 0 || other == 0)
                && stream.is_usable
                && !kinds.contains(&StreamKind::NonBlocking)
            {
                clock.join(&stream.clock);
            }
        }
        let writes_of_source = self.buffers[src].uses.iter().filter(|used| used.2);
        for (other, number, _) in
            writes_of_source.chain(&self.buffers[dst].uses).copied().collect::<Vec<_>>()
        {
            if clock.of(other).max(self.host.of(other)) < number {
                self.log.push(format!("wait for stream {other}"));
                self.wait_for_stream(other);
            }
        }
        clock.0.resize(self.streams.len(), 0);
        clock.0[index] += 1;
        self.buffers[src].uses.push((index, clock.0[index], false));
        self.buffers[dst].uses = vec![(index, clock.0[index], true)];
        self.streams[index].clock = clock;
        // The fake driver is always as late as it may be.
        if self.rng.u8(..4) == 0 && self.rig.watcher.is_none() {
            self.streams[index].rig.in_stream(|| thread::sleep(Duration::from_micros(100)));
        }
        (index, [src, dst])
    }

    fn vendor_copy(&mut self) {
        let (stream, sides @ [src, dst]) = self.prepare(false);
        let [from, to] = sides.map(|side| self.buffers[side].buffer);
        self.log.push(format!(
            "stream {stream}, {:?}: the vendor copies {src} to {dst}",
            self.streams[stream].kind
        ));
        // The vendors may read the host's memory at once, ahead of work that only the null stream's rules put first.
        let writer = self.buffers[src].uses.iter().find(|used| used.2 && used.0 != stream).copied();
        if let Some((writer, ..)) =
            writer.filter(|used| from.memory.is_host() && self.host.of(used.0) < used.1)
        {
            self.wait_for_stream(writer);
        }
        self.streams[stream].rig.relaxed(|rig| rig.flat_copy(from.address, to.address, from.len));
        self.buffers[dst].model = self.buffers[src].model.clone();
        if [from.memory, to.memory].contains(&Pageable) {
            self.wait_for_stream(stream);
        }
    }

    fn engine_copy(&mut self) {
        let (stream, sides @ [src, dst]) = self.prepare(true);
        let (sample, is_pitched) = self.random_sample();
        let mut rig = self.streams[stream].rig.clone();
        if stream == 0 && self.rng.bool() {
            rig = self.rig.on(StreamKind::Legacy);
        }
        self.log.push(format!(
            "stream {stream}, {:?}: {src} to {dst}, {sample:?}",
            self.streams[stream].kind
        ));
        let (buffers, copier) =
            (sides.map(|side| self.buffers[side].buffer), self.rng.choice(&self.copiers).unwrap());
        let mut store = |bytes: Vec<u8>| {
            let list = self.spare_indices.part(0, bytes.len());
            self.spare_indices = self.spare_indices.from(bytes.len().next_multiple_of(8));
            self.rig.relaxed(|rig| rig.write(list, &bytes));
            list.operand()
        };
        let scales = sample.scale_bytes().map(&mut store);
        let views = [0, 1].map(|side| {
            let indices = sample.sides[side].index_bytes().map(&mut store);
            sample.view(side, buffers[side].from(sample.sides[side].skipped).operand(), indices)
        });
        let result = match &sample.effect {
            Effect::Fill(element) => copier.fill(&rig, &views[1], element),
            _ if is_pitched => copier.copy(&rig, &sample.transfer_in(buffers)),
            _ => copier.copy_view(&rig, &sample.copy(views, scales)),
        };
        assert_eq!(result, Ok(()), "{:#?}", self.log);
        let source = self.buffers[src].model.clone();
        sample.apply(&source, &mut self.buffers[dst].model);
        let Tracked { buffer, model, .. } = &self.buffers[dst];
        assert!(
            buffer.memory != Pageable || buffer.bytes() == model,
            "a download is wrong: {:#?}",
            self.log
        );
    }

    /// The buffers come to hold any bits, and a NaN's payload may differ, so only integers are converted.
    fn random_sample(&mut self) -> (Sample, bool) {
        let (len, is_pitched) = (self.buffers[0].buffer.len, self.rng.u8(..3) == 0);
        loop {
            let bytes = self.rng.usize(len / 8..len);
            let sample = if is_pitched {
                Sample::pitched(self.rng, bytes)
            } else {
                Sample::random(self.rng, bytes)
            };
            let reads_floats = matches!(
                sample.effect,
                Effect::Convert {
                    scalars: [
                        Scalar::F16
                            | Scalar::BF16
                            | Scalar::F32
                            | Scalar::F64
                            | Scalar::F8E4M3
                            | Scalar::F8E5M2,
                        _
                    ],
                    ..
                }
            );
            let index_bytes: usize = sample
                .sides
                .iter()
                .flat_map(|side| side.index_bytes())
                .chain(sample.scale_bytes())
                .map(|it| it.len() + 8)
                .sum();
            if sample.len(0).max(sample.len(1)) <= len
                && !reads_floats
                && index_bytes <= self.spare_indices.len
            {
                return (sample, is_pitched);
            }
        }
    }

    /// Another thread captures a copy on one of the program's streams, or on its own default stream, while this
    /// thread goes on with the other streams.
    fn capture_on_another_thread(&mut self, captured: &crate::support::Placed<'_>) {
        self.streams.push(Stream {
            rig: self.rig.on(StreamKind::NonBlocking),
            kind: StreamKind::NonBlocking,
            clock: Clock::default(),
            is_usable: true,
        });
        let usable = (1..self.streams.len() - 1).filter(|index| self.streams[*index].is_usable);
        let Some(&index) = self.rng.choice(&usable.collect::<Vec<_>>()) else { return };
        self.log.push(format!("begin a capture on stream {index}"));
        self.rig.write(captured.buffers[0], &captured.before[0]);
        self.wait_for_device();
        // While a blocking stream is being captured, the program itself must not use the null stream.
        (self.streams[index].is_usable, self.streams[0].is_usable, self.is_capturing) =
            (false, false, true);
        let (rig, copier) = (self.streams[index].rig.clone(), self.rig.copier());
        let ((begun, has_begun), (end, must_end)) = (mpsc::channel(), mpsc::channel::<()>());
        thread::scope(|scope| {
            scope.spawn(move || {
                rig.make_current();
                let graph = rig.capture(|| {
                    copier.copy_view(&rig, &captured.copy(0)).unwrap();
                    begun.send(()).unwrap();
                    let _ = must_end.recv();
                });
                rig.drop_copier(copier);
                graph.replay();
            });
            has_begun.recv().unwrap();
            (0..self.rng.usize(1..8)).for_each(|_| self.step());
            drop(end);
        });
        (self.streams[index].is_usable, self.streams[0].is_usable, self.is_capturing) =
            (true, true, false);
        self.log.push("end the capture".into());
        captured.assert_done();
    }
}
