//! What a copier keeps between calls, and what it shares with the other copiers of its context.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::batch_call::BatchCall;
use super::kernels::Kernels;
use super::staging::{SpareBlocks, Staging};
use crate::gpu::Gpu;
use crate::lock;
use crate::options::Options;
use crate::route::Reason;

pub struct Engine {
    pub gpu: Gpu,
    pub kernels: Result<Kernels, Reason>,
    pub batch_call: Option<BatchCall>,
    pub staging: Staging,
    pub may_block: bool,
    pub max_host_blocks: u32,
}

/// Unloading kernels or freeing pinned memory would wait for every stream, so both stay with the
/// context, which frees them when it ends.
#[derive(Default)]
struct Shared {
    kernels: Mutex<Option<Kernels>>,
    spare_blocks: Arc<SpareBlocks>,
}

/// A driver is known by the address of one of its functions, and a context by its ID. The address
/// of a context would not do, since a later context may get it. An ended context's entry is never
/// looked up again.
static CONTEXTS: Mutex<BTreeMap<(usize, u64), Arc<Shared>>> = Mutex::new(BTreeMap::new());

impl Shared {
    /// `None` if the driver has no IDs for its contexts.
    fn of(gpu: &Gpu) -> Option<Arc<Self>> {
        let key = (gpu.driver.symbol(c"cuCtxGetId")?.as_ptr().addr(), gpu.context_id()?);
        Some(lock(&CONTEXTS).entry(key).or_default().clone())
    }
}

impl Engine {
    pub fn new(gpu: Gpu, options: &Options) -> Self {
        let shared = Shared::of(&gpu);
        let spare_blocks = shared.as_ref().map(|shared| shared.spare_blocks.clone());
        let kernels = if options.kernels {
            let shared = shared.unwrap_or_default();
            let mut loaded = lock(&shared.kernels);
            let kernels = loaded.map_or_else(|| Kernels::load(&gpu), Ok);
            *loaded = kernels.ok();
            kernels.map_err(Reason::JitFailed)
        } else {
            Err(Reason::KernelsOff)
        };
        Self {
            batch_call: BatchCall::find(&gpu.driver),
            gpu,
            kernels,
            staging: Staging::new(options, spare_blocks),
            may_block: options.may_block,
            max_host_blocks: options.max_host_blocks.max(1),
        }
    }
}
