//! What a copier keeps between calls.

use std::sync::{Arc, OnceLock};

use super::context::Context;
use super::reports::CopierReport;
use super::staging_pool::MIN_BLOCK_BYTES;
use super::temporaries::Temporaries;
use crate::backend::{Backend, LoadedKernels, RELAXED_CAPTURE, Status};
use crate::cpu::Threads;
use crate::error::Code;
use crate::options::Options;
use crate::route::Reason;

/// The most device memory that a copier keeps for later copies.
const MAX_KEPT_DEVICE_BYTES: usize = 128 << 20;

type Kernels = Result<Arc<LoadedKernels>, Reason<Code>>;

pub struct Engine {
    pub backend: Arc<dyn Backend>,
    pub(super) options: Options,
    /// The context and the kernels need memory. While there is none, each call tries again to get them.
    context: OnceLock<Arc<Context>>,
    kernels: OnceLock<Kernels>,
    pub(super) threads: Arc<Threads>,
    pub(super) temporaries: Temporaries,
    pub(super) report: CopierReport,
}

impl Engine {
    pub fn new(backend: Arc<dyn Backend>, options: Options) -> Self {
        let engine = Self {
            backend,
            context: OnceLock::new(),
            kernels: if options.kernels { OnceLock::new() } else { Err(Reason::KernelsOff).into() },
            threads: Threads::new(options.threads).into(),
            temporaries: Temporaries::new(MAX_KEPT_DEVICE_BYTES),
            report: CopierReport::default(),
            options,
        };
        let _ = (engine.context(), engine.kernels());
        engine
    }

    /// An engine for one call on a stream of another context. That context may end at any time after
    /// the call, so this engine keeps no device memory.
    pub(super) fn for_one_call(&self, backend: Arc<dyn Backend>) -> Self {
        let lasting_failure = self.kernels.get().filter(|kernels| kernels.is_err());
        Self {
            backend,
            options: self.options.clone(),
            context: OnceLock::new(),
            kernels: lasting_failure.cloned().map_or_else(OnceLock::new, OnceLock::from),
            threads: self.threads.clone(),
            temporaries: Temporaries::new(0),
            report: CopierReport::default(),
        }
    }

    pub(super) fn context(&self) -> Status<&Arc<Context>> {
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let context = self.relaxed(|| Context::of(&*self.backend))?;
        Ok(self.context.get_or_init(|| context))
    }

    pub fn kernels(&self) -> Result<&LoadedKernels, Reason<Code>> {
        let kernels = match self.kernels.get() {
            Some(kernels) => kernels,
            None => self.load_kernels()?,
        };
        kernels.as_deref().map_err(|reason| *reason)
    }

    fn load_kernels(&self) -> Result<&Kernels, Reason<Code>> {
        let context = self.context().map_err(Reason::JitFailed)?;
        match self.relaxed(|| context.kernels(&*self.backend)) {
            Err(code @ Code::OUT_OF_MEMORY) => Err(Reason::JitFailed(code)),
            lasting => Ok(self.kernels.get_or_init(|| lasting.map_err(Reason::JitFailed))),
        }
    }

    pub(super) fn max_host_blocks(&self) -> usize {
        self.options.max_host_blocks.max(1) as usize
    }

    pub(super) fn has_staging(&self) -> bool {
        self.options.staging_bytes >= MIN_BLOCK_BYTES
    }

    /// Does some work with the back end current, in a way that breaks no thread's capture.
    pub(super) fn relaxed<T>(&self, work: impl FnOnce() -> Status<T>) -> Status<T> {
        let backend = &*self.backend;
        let entered = backend.enter()?;
        let result = backend.exchange_capture_mode(RELAXED_CAPTURE).and_then(|mode| {
            let result = work();
            let _ = backend.exchange_capture_mode(mode);
            result
        });
        backend.leave(entered);
        result
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let Some(context) = self.context.get() else { return };
        self.orphan_report();
        let _ = self.relaxed(|| {
            context.staging.trim(&*self.backend, self.options.staging_bytes);
            self.temporaries.release(&*self.backend);
            Ok(())
        });
    }
}
