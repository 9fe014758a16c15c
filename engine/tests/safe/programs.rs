//! Seeded programs of safe calls, which must act as if each call had finished before the next began.

use std::sync::mpsc;

use cudarc::driver::CudaSlice;
use fastrand::Rng;
use gpu_memcpy::cudarc_0_19::{Source, Target};

use crate::*;

tests!(random_programs_equal_a_sequential_model);

const THREADS: usize = 3;
const LEN: usize = 64;

enum Memory {
    Device(CudaSlice<u32>),
    Pinned(PinnedHostSlice<u32>),
}

struct Buffer {
    memory: Memory,
    model: Vec<u32>,
}

struct Program {
    rng: Rng,
    contexts: [Arc<CudaContext>; 2],
    copiers: Vec<Copier>,
    streams: Vec<Arc<CudaStream>>,
    buffers: Vec<Buffer>,
    /// cudarc's own calls are not in order on a stream that is made after a fork.
    may_fork: bool,
}

impl Buffer {
    fn source(&self, layout: Layout) -> Source<'_, u32> {
        match &self.memory {
            Memory::Device(buffer) => Source::new(buffer, layout),
            Memory::Pinned(buffer) => Source::new(buffer, layout),
        }
    }

    fn target(&mut self, layout: Layout) -> Target<'_, u32> {
        match &mut self.memory {
            Memory::Device(buffer) => Target::new(buffer, layout),
            Memory::Pinned(buffer) => Target::new(buffer, layout),
        }
    }
}

impl Program {
    fn step(&mut self, machine: &Machine) {
        let Self { rng, contexts: [context, other], copiers, streams, buffers, may_fork } = self;
        // Before any copier has met both contexts, cudarc frees a buffer in whichever is current.
        context.bind_to_thread().unwrap();
        rng.shuffle(buffers);
        rng.shuffle(streams);
        rng.shuffle(copiers);
        let stream = match (rng.u8(..6), streams.first()) {
            (0..4, Some(stream)) => stream.clone(),
            (0 | 4, _) => context.per_thread_stream(),
            _ => context.default_stream(),
        };
        if rng.u8(..8) == 0 {
            machine.delay(&stream, 1);
        }
        let (whole, reversed, value) =
            (packed(&[LEN]), packed(&[LEN]).flip(0).unwrap(), rng.u32(..));
        let Some(copier) = copiers.first() else {
            return copiers.push(Copier::new(context).unwrap());
        };
        // Without events, cudarc frees a buffer of a thread's default stream on that of whichever thread drops it.
        let has_events = !*may_fork && context.is_in_multi_stream_mode();
        let may_drop = |buffer: &Buffer| {
            has_events
                || !matches!(&buffer.memory, Memory::Device(buffer) if *buffer.stream() == context.per_thread_stream())
        };
        let mut add = None;
        match (rng.u8(..32), &mut buffers[..]) {
            (0, _) => {
                streams.push(if *may_fork { stream.fork() } else { context.new_stream() }.unwrap())
            }
            (1 | 2, _) => drop(streams.pop()),
            (3, _) => copiers.push(Copier::new(context).unwrap()),
            (4 | 5, _) => drop(copiers.pop()),
            (6, _) => {
                add = Some((
                    Memory::Pinned(pinned(rng.choice([&*context, other]).unwrap(), &[value; LEN])),
                    vec![value; LEN],
                ))
            }
            (7, _) => {
                add = Some((
                    Memory::Device(other.default_stream().clone_htod(&[value; LEN]).unwrap()),
                    vec![value; LEN],
                ));
                other.default_stream().synchronize().unwrap();
            }
            (8, _) | (_, [] | [_]) => {
                add = Some((
                    Memory::Device(
                        copier.contiguous(&stream, Source::new(&[value; LEN], whole)).unwrap(),
                    ),
                    vec![value; LEN],
                ))
            }
            (9..12, [.., last]) if may_drop(last) => drop(buffers.pop()),
            (12, [a, b, ..]) => {
                let joined = copier
                    .concat(&stream, 0, [&*a, b].map(|buffer| buffer.source(packed(&[LEN / 2]))))
                    .unwrap();
                add = Some((
                    Memory::Device(joined),
                    [&a.model[..LEN / 2], &b.model[..LEN / 2]].concat(),
                ));
            }
            (13..17, [a, ..]) => {
                let start = rng.usize(..LEN);
                copier
                    .fill(&stream, a.target(whole.slice(0, start..LEN, 3).unwrap()), value)
                    .unwrap();
                a.model[start..].iter_mut().step_by(3).for_each(|element| *element = value);
            }
            (17, [a, ..]) => {
                copier.copy(&stream, Source::in_target(reversed), a.target(whole)).unwrap();
                a.model.reverse();
            }
            (18..20, [Buffer { memory: Memory::Pinned(buffer), model }, ..]) => {
                assert_eq!(buffer.as_slice().unwrap(), model)
            }
            (18..20, [Buffer { memory: Memory::Device(buffer), model }, ..])
                if !*may_fork && Arc::ptr_eq(buffer.context(), context) =>
            {
                assert_eq!(
                    &streams
                        .first()
                        .unwrap_or(&context.default_stream())
                        .clone_dtoh(buffer)
                        .unwrap(),
                    model
                );
                // cudarc's own read has made the buffer forget its other readers.
                context.synchronize().unwrap();
            }
            (20..22, [a, ..]) => {
                assert_eq!(copier.to_vec(&stream, a.source(whole)).unwrap(), a.model)
            }
            (_, [a, b, ..]) => {
                copier.copy(&stream, a.source(reversed), b.target(whole)).unwrap();
                b.model = a.model.iter().rev().copied().collect();
            }
        }
        buffers.extend(add.map(|(memory, model)| Buffer { memory, model }));
    }
}

fn random_programs_equal_a_sequential_model(real_or_fake: &Machine) {
    for seed in 0..if real_or_fake.join.is_some() { 2000 } else { 200 } {
        let machine =
            &if real_or_fake.join.is_some() { Machine::fake() } else { Machine { join: None } };
        let other_gpu = seed as usize / 2 % CudaContext::device_count().unwrap() as usize;
        let (contexts, mut rng) =
            ([0, other_gpu].map(|gpu| CudaContext::new(gpu).unwrap()), Rng::with_seed(seed));
        let program = &Mutex::new(Program {
            rng: rng.fork(),
            contexts,
            copiers: vec![],
            streams: vec![],
            buffers: vec![],
            may_fork: seed % 2 == 1,
        });
        std::thread::scope(|scope| {
            // The threads take turns, and live on between them, since each has a default stream of its own.
            let threads: [_; THREADS] = std::array::from_fn(|_| {
                let ((turn, turns), (done, answers)) = (mpsc::channel(), mpsc::channel());
                scope.spawn(move || {
                    machine.enter();
                    for () in turns {
                        program.lock().unwrap().step(machine);
                        done.send(()).unwrap();
                    }
                });
                (turn, answers)
            });
            let used = rng.usize(1..=THREADS);
            for (turn, answers) in (0..80).map(|_| &threads[rng.usize(..used)]) {
                turn.send(()).unwrap();
                answers.recv().unwrap_or_else(|_| panic!("seed {seed}"));
            }
        });
        let Program { contexts, buffers, .. } = &*program.lock().unwrap();
        let (copier, stream) = (Copier::new(&contexts[0]).unwrap(), contexts[0].default_stream());
        buffers.iter().for_each(|buffer| {
            assert_eq!(
                copier.to_vec(&stream, buffer.source(packed(&[LEN]))).unwrap(),
                buffer.model,
                "seed {seed}"
            )
        });
        contexts.iter().for_each(|context| context.synchronize().unwrap());
    }
}
