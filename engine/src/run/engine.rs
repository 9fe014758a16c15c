//! What a copier keeps between calls, and what it shares with the other copiers of its context.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::slots::{Slots, SpareBlocks};
use super::temporaries::Temporaries;
use crate::backend::{Backend, Handle, RELAXED_CAPTURE};
use crate::cpu::Threads;
use crate::error::Code;
use crate::kernels;
use crate::lock::lock;
use crate::options::Options;
use crate::route::Reason;

/// The most device memory that a copier keeps for later copies.
const MOST_KEPT_DEVICE_BYTES: usize = 128 << 20;

pub struct Engine {
    pub backend: Arc<dyn Backend>,
    pub kernels: Result<Arc<[Handle]>, Reason<Code>>,
    pub(super) threads: Arc<Threads>,
    pub(super) slots: Slots,
    pub(super) temporaries: Temporaries,
    pub(super) most_host_blocks: usize,
}

/// Unloading kernels or freeing pinned memory would wait for every stream, so both stay with the
/// context, which frees them when it ends.
#[derive(Default)]
struct Shared {
    kernels: Mutex<Option<Arc<[Handle]>>>,
    spare_blocks: Arc<SpareBlocks>,
}

/// An ended context's entry is never looked up again.
static CONTEXTS: Mutex<BTreeMap<(usize, u64), Arc<Shared>>> = Mutex::new(BTreeMap::new());

impl Shared {
    fn of(backend: &dyn Backend) -> Option<Arc<Self>> {
        let identity = backend.identity()?;
        Some(lock(&CONTEXTS).entry(identity).or_default().clone())
    }

    fn kernels(&self, backend: &dyn Backend) -> Result<Arc<[Handle]>, Reason<Code>> {
        let mut loaded = lock(&self.kernels);
        if let Some(kernels) = &*loaded {
            return Ok(kernels.clone());
        }
        let kernels = relaxed_in(backend, || backend.load_kernels(&kernels::NAMES));
        Ok(loaded.insert(kernels.map_err(Reason::JitFailed)?.into()).clone())
    }
}

impl Engine {
    pub fn new(backend: Arc<dyn Backend>, options: &Options) -> Self {
        let shared = Shared::of(&*backend);
        let spare_blocks = shared.as_ref().map(|shared| shared.spare_blocks.clone());
        Self {
            kernels: if options.kernels {
                shared.unwrap_or_default().kernels(&*backend)
            } else {
                Err(Reason::KernelsOff)
            },
            threads: Threads::new(options.threads).into(),
            slots: Slots::new(options.staging_bytes, spare_blocks),
            temporaries: Temporaries::new(MOST_KEPT_DEVICE_BYTES),
            most_host_blocks: options.max_host_blocks.max(1) as usize,
            backend,
        }
    }

    /// An engine for one call on a stream of another context. That context may end at any time after
    /// the call, so this engine keeps no memory, and loads kernels only if it can find them again.
    pub(super) fn for_one_call(&self, backend: Arc<dyn Backend>) -> Self {
        let kernels = match (&self.kernels, Shared::of(&*backend)) {
            (Err(reason), _) => Err(*reason),
            (Ok(_), Some(shared)) => shared.kernels(&*backend),
            (Ok(_), None) => Err(Reason::OtherContext),
        };
        let (slots, temporaries) = (Slots::new(0, None), Temporaries::new(0));
        Self {
            backend,
            kernels,
            threads: self.threads.clone(),
            slots,
            temporaries,
            most_host_blocks: self.most_host_blocks,
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let backend = &*self.backend;
        relaxed_in(backend, || {
            self.slots.release(backend);
            self.temporaries.release(backend);
        });
    }
}

/// Does some work with the back end current, in a way that breaks no thread's capture.
fn relaxed_in<T>(backend: &dyn Backend, work: impl FnOnce() -> T) -> T {
    let (entered, mode) = (backend.enter(), backend.exchange_capture_mode(RELAXED_CAPTURE));
    let result = work();
    let _ = mode.and_then(|mode| backend.exchange_capture_mode(mode));
    entered.into_iter().for_each(|entered| backend.leave(entered));
    result
}
