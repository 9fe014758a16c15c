//! A lookup is an array that an operation reads besides its source: either side's indices, or a conversion's scales.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use super::{DST, Operation, SRC, span_of};

/// The lookups are numbered `SRC` and `DST` for the sides' indices, and this for the scales.
pub const SCALES: usize = 2;
pub const LOOKUPS: [usize; 3] = [SRC, DST, SCALES];

#[derive(Clone, Debug)]
pub struct Lookup {
    /// The address of item 0, whichever items the operation uses.
    pub address: usize,
    pub item_bytes: usize,
    /// The items, if they are the engine's own.
    pub owned: Option<Arc<Vec<usize>>>,
    pub for_kernels: KernelAccess,
}

/// Where a kernel finds the items of a lookup.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KernelAccess {
    InPlace,
    /// The CPU copies them into the kernel's parameter.
    InParameter,
    /// The device has a copy of them, whose items may be narrower.
    Copied {
        address: usize,
        item_bytes: usize,
    },
}

impl Lookup {
    pub fn at(address: usize, item_bytes: usize) -> Self {
        Self { address, item_bytes, owned: None, for_kernels: KernelAccess::InPlace }
    }

    pub fn addresses(&self, items: Range<usize>) -> Range<usize> {
        let address = |item: usize| self.address.wrapping_add(item * self.item_bytes);
        address(items.start)..address(items.end)
    }

    /// Has the CPU read the items from a copy at `address`, which starts with item `first`. Kernels still read the original.
    pub fn move_to(&mut self, address: usize, first: usize) {
        if self.for_kernels == KernelAccess::InPlace {
            self.for_kernels =
                KernelAccess::Copied { address: self.address, item_bytes: self.item_bytes };
        }
        self.address = address.wrapping_sub(first * self.item_bytes);
    }

    /// The bits of one item.
    ///
    /// # Safety
    /// The CPU must be free to read the item.
    #[inline]
    pub unsafe fn read(&self, item: usize) -> usize {
        let address =
            ptr::with_exposed_provenance::<u8>(self.address.wrapping_add(item * self.item_bytes));
        // SAFETY: the caller vouches for the item, and a lookup is aligned.
        unsafe {
            match self.item_bytes {
                8 => address.cast::<usize>().read(),
                4 => address.cast::<u32>().read() as usize,
                2 => address.cast::<u16>().read().into(),
                _ => address.read().into(),
            }
        }
    }
}

impl Operation {
    pub fn lookup(&self, lookup: usize) -> Option<&Lookup> {
        match lookup {
            SCALES => self.scales.as_deref(),
            side => self.lists[side].as_ref().map(|list| &list.indices),
        }
    }

    pub fn lookup_mut(&mut self, lookup: usize) -> Option<&mut Lookup> {
        match lookup {
            SCALES => self.scales.as_mut().map(Arc::make_mut),
            side => self.lists[side].as_mut().map(|list| &mut Arc::make_mut(list).indices),
        }
    }

    /// The numbers of the lookups that the operation has.
    pub fn lookups(&self) -> impl Iterator<Item = usize> + use<> {
        LOOKUPS.map(|lookup| self.lookup(lookup).map(|_| lookup)).into_iter().flatten()
    }

    pub fn has_lookups(&self) -> bool {
        self.has_lists() || self.scales.is_some()
    }

    /// The items of a lookup, from the lowest that the operation uses to past the highest.
    pub fn items(&self, lookup: usize) -> Range<usize> {
        let first = self.start.items[lookup];
        span_of(first..first + 1, &self.axes, |axis| axis.steps[lookup] as isize)
    }

    /// The addresses of `items`. The range is empty if the operation has no such lookup.
    pub fn lookup_addresses(&self, lookup: usize) -> Range<usize> {
        self.lookup(lookup).map_or(0..0, |found| found.addresses(self.items(lookup)))
    }

    /// Gives the operation its own copy of a lookup, which then may outlive the caller's.
    ///
    /// # Safety
    /// The CPU must be free to read the lookup.
    pub unsafe fn own_lookup(&mut self, lookup: usize) {
        let (items, addresses) = (self.items(lookup), self.lookup_addresses(lookup));
        let Some(lookup) = self.lookup_mut(lookup).filter(|lookup| lookup.owned.is_none()) else {
            return;
        };
        let from = ptr::with_exposed_provenance::<u8>(addresses.start);
        let mut buffer = vec![0; addresses.len().div_ceil(size_of::<usize>())];
        // SAFETY: the caller vouches for the items, and the buffer has room for them.
        unsafe { from.copy_to_nonoverlapping(buffer.as_mut_ptr().cast(), addresses.len()) };
        lookup.move_to(buffer.as_ptr().expose_provenance(), items.start);
        lookup.owned = Some(buffer.into());
    }
}
