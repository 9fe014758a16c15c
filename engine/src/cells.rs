//! Small pieces of pinned memory in which a GPU leaves news for the CPU.

use std::collections::VecDeque;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use crate::lock::lock;

pub const PAGE_BYTES: usize = 4096;

/// A kernel writes both words with one store.
pub type Words = [AtomicU64; 2];

/// An address for the CPU, and the same address for a kernel.
type Addresses = [usize; 2];

/// The cells that nobody holds. Their pages are freed only by the end of their context.
#[derive(Default)]
pub struct Cells(Mutex<VecDeque<Addresses>>);

/// Nothing may read a pinned cell once its context has ended, but it may still be dropped.
pub struct Cell {
    addresses: Addresses,
    home: Home,
    /// Whether no GPU can still write the cell once it is dropped.
    pub ends_unused: bool,
}

enum Home {
    Pinned(Arc<Cells>),
    Heap(#[expect(dead_code, reason = "the cell's address points to it")] Arc<Words>),
}

impl Cells {
    /// The first free cell that `is_ready` accepts, or else a cell of zeros.
    ///
    /// # Safety
    /// `allocate_page` must return `PAGE_BYTES` of pinned memory, of the same context as all earlier pages.
    pub unsafe fn take<E>(
        self: &Arc<Self>,
        is_ready: impl Fn(&Words) -> bool,
        allocate_page: impl FnOnce() -> Result<Addresses, E>,
    ) -> Result<Cell, E> {
        let mut free = lock(&self.0);
        // SAFETY: the context is live, since the caller could allocate in it.
        let ready = free.iter().position(|cell| is_ready(unsafe { words_at(cell) }));
        let addresses = match ready.and_then(|index| free.remove(index)) {
            Some(addresses) => addresses,
            None => {
                let page = allocate_page()?;
                // SAFETY: the page is new.
                unsafe {
                    ptr::with_exposed_provenance_mut::<u8>(page[0]).write_bytes(0, PAGE_BYTES)
                };
                for offset in (0..PAGE_BYTES).step_by(size_of::<Words>()).skip(1) {
                    free.push_front(page.map(|start| start + offset));
                }
                page
            }
        };
        Ok(Cell { addresses, home: Home::Pinned(self.clone()), ends_unused: false })
    }
}

impl Cell {
    /// A cell that only the CPU can write.
    pub fn on_heap() -> Self {
        let words = Arc::<Words>::default();
        Self {
            addresses: [Arc::as_ptr(&words).expose_provenance(), 0],
            home: Home::Heap(words),
            ends_unused: true,
        }
    }

    pub fn words(&self) -> &Words {
        // SAFETY: a copier's context outlives the copier, and any other context outlives the call that uses it.
        unsafe { words_at(&self.addresses) }
    }

    pub fn device_address(&self) -> usize {
        self.addresses[1]
    }
}

/// A cell that a GPU may still write goes to the back, so that it is reused as late as possible.
impl Drop for Cell {
    fn drop(&mut self) {
        match &self.home {
            Home::Pinned(cells) if self.ends_unused => lock(&cells.0).push_front(self.addresses),
            Home::Pinned(cells) => lock(&cells.0).push_back(self.addresses),
            Home::Heap(_) => {}
        }
    }
}

/// # Safety
/// The cell's memory must still be allocated.
unsafe fn words_at(addresses: &Addresses) -> &Words {
    // SAFETY: the caller's promise is the same, and the CPU accesses a cell only atomically.
    unsafe { &*ptr::with_exposed_provenance(addresses[0]) }
}
