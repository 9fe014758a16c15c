//! What is known about an operation's memory and about the machine, as plain data.

use gpu_memcpy_sys::MemoryKind;

/// A GPU reads and writes its memory in sectors of this size.
pub const SECTOR_BYTES: usize = 32;

/// Its caches and the link to the host move memory in lines of this size.
pub const LINE_BYTES: usize = 128;

/// What the caller says about some memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim {
    /// It is only a claim, so the vendor's library is asked.
    Declared(MemoryKind),
    /// Its type proves what it is, and that all of it is mapped.
    Known(Memory),
}

/// The claims for the two sides of an operation, and for their lists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claims {
    pub sides: [Claim; 2],
    pub lists: [Claim; 2],
    /// Whether the entries come from several copies. Then each may lie in another allocation.
    pub is_joined: bool,
    /// Whether borrows prove that the sides do not overlap.
    pub are_disjoint: bool,
}

impl Claims {
    /// The claims of an operation whose lists, if it has any, are host slices.
    #[inline]
    pub fn of(sides: [Claim; 2]) -> Self {
        Self {
            sides,
            lists: [Claim::Known(Memory::Heap); 2],
            is_joined: false,
            are_disjoint: false,
        }
    }
}

/// A kind of memory, by who can reach it and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// A kernel can reach it at full speed. It may be another GPU's, if peer access is on.
    Device,
    /// The same, but the driver moves it between the host and the device on demand.
    Managed,
    /// Only the driver's copies can reach it.
    Far,
    /// The same, because it is managed and this GPU cannot share it with the host.
    FarManaged,
    /// A kernel can reach it over the link, and the CPU can too, both in stream order.
    Pinned,
    /// Pinned memory that the CPU reads very slowly, or has no address for.
    PinnedForGpu,
    /// The caller's ordinary memory. It must be done with when the call returns.
    Pageable,
    /// The copier's own pinned memory.
    Slot,
    /// Ordinary memory that no stream's earlier work uses.
    Heap,
    /// No memory at all, such as the source of a fill.
    Pattern,
}

impl Memory {
    /// Whether it lies across the link from the GPU.
    pub fn is_host(self) -> bool {
        self.is_pinned() || self.is_unpinned()
    }

    pub fn is_pinned(self) -> bool {
        matches!(self, Self::Pinned | Self::PinnedForGpu | Self::Slot)
    }

    pub fn is_unpinned(self) -> bool {
        matches!(self, Self::Pageable | Self::Heap)
    }

    pub fn is_far(self) -> bool {
        matches!(self, Self::Far | Self::FarManaged)
    }

    pub fn is_for_kernels(self) -> bool {
        !self.is_unpinned() && !self.is_far()
    }

    pub fn is_for_cpu(self) -> bool {
        self.is_unpinned() || matches!(self, Self::Pinned | Self::Slot | Self::Pattern)
    }

    /// What a descriptor calls it.
    pub fn kind(self) -> MemoryKind {
        match self {
            Self::Device => MemoryKind::Device,
            _ if self.is_for_cpu() => MemoryKind::Host,
            _ => MemoryKind::Unified,
        }
    }
}

/// What the sides of an operation, and their lists, turned out to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sides {
    pub memory: [Memory; 2],
    /// What to add to each side's addresses for a kernel. It can be other than 0 for registered memory.
    pub to_device: [isize; 2],
    pub lists: [Memory; 2],
    /// Whether the source is mapped between the entries that its list selects too.
    pub is_source_whole: bool,
    /// Whether another context is known to have allocated a side or a list.
    pub has_other_context: bool,
}

impl Sides {
    #[inline]
    pub fn of(memory: [Memory; 2]) -> Self {
        Self {
            memory,
            to_device: [0; 2],
            lists: [Memory::Heap; 2],
            is_source_whole: true,
            has_other_context: false,
        }
    }

    /// These sides, with a buffer in place of one.
    pub fn with(mut self, side: usize, buffer: Memory, to_device: isize) -> Self {
        (self.memory[side], self.to_device[side]) = (buffer, to_device);
        self
    }

    /// The side that lies across the link, or the destination if both do.
    #[inline]
    pub fn host_side(&self) -> Option<usize> {
        self.memory.into_iter().rposition(Memory::is_host)
    }
}

/// What a back end says about its GPU and its library.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub multiprocessors: usize,
    /// The shared memory of each.
    pub shared_bytes: usize,
    pub link_bytes_per_ns: f64,
    /// The driver is done with the pageable memory of a copy below this size when its call returns.
    pub immediate_pageable_bytes: usize,
    /// It sends a flat upload of up to this much pageable memory among the stream's commands. For any other copy of
    /// pageable memory it may wait for the stream while it holds a buffer that all streams share.
    pub inline_pageable_bytes: usize,
    /// Whether a host copy takes one transfer for each row, unless its pitches are multiples of 4.
    pub splits_odd_pitches: bool,
    /// Whether a graph's copy may crash on memory that another GPU has allocated, unless it crosses to or from
    /// this one's. Such a graph also crashes if it has thousands of nodes.
    pub has_weak_graph_copies: bool,
}

impl Machine {
    /// Whether the driver sends a pageable upload of this extent among the stream's commands.
    pub fn sends_inline(&self, [width, height, depth]: [usize; 3]) -> bool {
        height * depth == 1 && width <= self.inline_pageable_bytes
    }
}
