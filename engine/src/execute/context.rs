//! What all copiers of one CUDA context, or of one GPU of HIP, share.
//!
//! Unloading kernels or freeing pinned memory would wait for every stream, and a graph may outlive its copier. So all
//! of this stays until the context ends, and the vendor's library then frees its part.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use super::marks::Mark;
use super::staging_pool::StagingPool;
use crate::backend::{Backend, Handle, LoadedKernels, Status};
use crate::cells::Cells;
use crate::error::Code;
use crate::kernels::Kernel;
use crate::lock::lock;
use crate::report::Report;

static CONTEXTS: Mutex<BTreeMap<(usize, Handle), Arc<Context>>> = Mutex::new(BTreeMap::new());

/// Each method needs the context current, with capture relaxed.
pub struct Context {
    /// An address in the context's pinned memory, and the ID of its allocation. Ending or resetting a context frees
    /// its memory, and that is the only sign of the end which every version of both libraries gives.
    sentinel: (usize, u64),
    kernels: Mutex<Option<Arc<LoadedKernels>>>,
    pub staging: StagingPool,
    pub mark_cells: Arc<Cells>,
    pub report_cells: Arc<Cells>,
    /// The reports of dropped copiers, which their graphs may still write.
    pub orphaned_reports: Mutex<Vec<Weak<Report>>>,
    /// For each stream, a token that each of its pending host functions holds.
    host_functions: Mutex<Vec<(u64, Weak<()>)>>,
}

impl Context {
    pub fn of(backend: &dyn Backend) -> Status<Arc<Self>> {
        let (identity, mut contexts) = (backend.identity(), lock(&CONTEXTS));
        if let Some(known) = contexts.get(&identity) {
            if backend.allocation_id(known.sentinel.0)? == Some(known.sentinel.1) {
                return Ok(known.clone());
            }
        }
        let mark_cells = Arc::default();
        let address = Mark::unused_cell(&mark_cells, backend)?.words().as_ptr().addr();
        let new = Arc::new(Self {
            sentinel: (address, backend.allocation_id(address)?.ok_or(Code::INVALID_VALUE)?),
            kernels: Mutex::default(),
            staging: StagingPool::default(),
            mark_cells,
            report_cells: Arc::default(),
            orphaned_reports: Mutex::default(),
            host_functions: Mutex::default(),
        });
        contexts.insert(identity, new.clone());
        Ok(new)
    }

    pub fn kernels(&self, backend: &dyn Backend) -> Status<Arc<LoadedKernels>> {
        let mut loaded = lock(&self.kernels);
        if let Some(kernels) = &*loaded {
            return Ok(kernels.clone());
        }
        Ok(loaded.insert(backend.load_kernels(Kernel::SYMBOLS)?.into()).clone())
    }

    /// A token for a new host function to hold. Its strong count is the number of such functions on the stream.
    pub fn host_function_token(&self, stream_key: u64) -> Arc<()> {
        let mut streams = lock(&self.host_functions);
        streams.retain(|(_, token)| token.strong_count() > 0);
        let known = streams.iter().find(|(key, _)| *key == stream_key);
        known.and_then(|(_, token)| token.upgrade()).unwrap_or_else(|| {
            let token = Arc::new(());
            streams.push((stream_key, Arc::downgrade(&token)));
            token
        })
    }
}
