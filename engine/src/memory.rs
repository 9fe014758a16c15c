//! The kinds of memory, and which kinds an operation uses.

use gpu_memcpy_sys::MemoryKind;

/// A kind of memory, by who can access it and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// A kernel can access it at full speed. It may be another GPU's, if peer access is on.
    Device,
    /// A kernel can access it, and the driver migrates it between the host and the device on demand.
    Managed,
    /// Only the driver's copies can access it, as with another GPU's memory when peer access is off.
    DriverOnly,
    /// Only the driver's copies may access it, because it is managed and this GPU cannot share it with the host.
    DriverOnlyManaged,
    /// A CUDA or HIP array, whose layout only the driver knows.
    Array,
    /// A kernel can access it over the bus, and the CPU can too, both in stream order.
    Pinned,
    /// Pinned memory that the CPU reads very slowly, or has no address for.
    PinnedForGpu,
    /// The caller's ordinary memory. The engine must finish reading or writing it before the call returns.
    Pageable,
    /// One of the engine's own pinned staging buffers.
    Staging,
    /// Ordinary memory that no stream's earlier work uses.
    Heap,
    /// No memory at all, such as the source of a fill.
    Pattern,
}

impl Memory {
    /// Whether the memory lies across the bus from the GPU.
    pub fn is_host(self) -> bool {
        self.is_pinned() || self.is_unpinned()
    }

    pub fn is_pinned(self) -> bool {
        matches!(self, Self::Pinned | Self::PinnedForGpu | Self::Staging)
    }

    pub fn is_unpinned(self) -> bool {
        matches!(self, Self::Pageable | Self::Heap)
    }

    pub fn is_driver_only(self) -> bool {
        matches!(self, Self::DriverOnly | Self::DriverOnlyManaged)
    }

    /// Whether a kernel accesses the memory without crossing the bus.
    pub fn is_on_device(self) -> bool {
        matches!(self, Self::Device | Self::Managed | Self::Pattern)
    }

    pub fn is_for_kernels(self) -> bool {
        self.is_on_device() || self.is_pinned()
    }

    pub fn is_for_cpu(self) -> bool {
        self.is_unpinned() || matches!(self, Self::Pinned | Self::Staging | Self::Pattern)
    }

    /// What a descriptor calls the memory.
    pub fn kind(self) -> MemoryKind {
        match self {
            Self::Device => MemoryKind::Device,
            _ if self.is_for_cpu() => MemoryKind::Host,
            _ => MemoryKind::Unified,
        }
    }
}

/// What the caller says about some memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Declaration {
    /// The caller may be wrong about the kind, so the engine asks the vendor's library.
    Kind(MemoryKind),
    /// A type or an unsafe call vouches for the kind, and that all of the memory is mapped.
    Known(Memory),
}

/// What the caller says about all memory of an operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Declarations {
    pub sides: [Declaration; 2],
    pub lookups: [Declaration; 3],
    /// Whether the entries were separate copies, so that each entry may lie in an allocation of its own.
    pub is_merged: bool,
    /// Whether borrows prove that the sides do not overlap.
    pub are_disjoint: bool,
}

impl Declarations {
    /// The declarations of an operation whose lookups, if it has any, are slices on the host.
    pub fn of(sides: [Declaration; 2]) -> Self {
        let lookups = [Declaration::Known(Memory::Heap); 3];
        Self { sides, lookups, is_merged: false, are_disjoint: false }
    }
}

/// What the memory of an operation has turned out to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sides {
    pub memory: [Memory; 2],
    /// What to add to each side's addresses for a kernel. It can be other than 0 for registered memory.
    pub to_device: [isize; 2],
    pub lookups: [Memory; 3],
    /// Whether the source is also mapped between the entries that its indices select.
    pub is_source_whole: bool,
    /// Whether another context is known to have allocated a side or a lookup.
    pub has_other_context: bool,
}

impl Sides {
    pub fn of(memory: [Memory; 2]) -> Self {
        Self {
            memory,
            to_device: [0; 2],
            lookups: [Memory::Heap; 3],
            is_source_whole: true,
            has_other_context: false,
        }
    }

    /// These sides, with a buffer in place of `side`.
    pub fn with(mut self, side: usize, buffer: Memory, to_device: isize) -> Self {
        (self.memory[side], self.to_device[side]) = (buffer, to_device);
        self
    }

    /// The side that lies across the bus, or the destination if both sides do.
    pub fn host_side(&self) -> Option<usize> {
        self.memory.into_iter().rposition(Memory::is_host)
    }
}
