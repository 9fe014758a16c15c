/// How a [`Copier`](crate::Copier) may work. Start from `default()` and set the fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Whether to copy with kernels, which need free multiprocessors. On by default. Without kernels, a view
    /// that reorders goes through the CPU.
    pub kernels: bool,
    /// The most threads that work on host memory, the calling one included: 8 by default. It is
    /// held between 1 and the number of cores, and the threads start on first need. A thread that has helped with a copy
    /// stays awake for 0.1 ms.
    pub threads: usize,
    /// The most pinned memory to stage through, in bytes: 64 MiB by default. It is allocated 1 to
    /// 4 MiB at a time, on first need, and each copy holds only as much as it needs. Less than 1 MiB
    /// turns staging off. The copiers of one context share this memory, so the limit counts theirs too.
    pub staging_bytes: usize,
    /// The most blocks that a kernel may have if it reaches host memory. A block takes at most one
    /// multiprocessor, and 0 counts as 1.
    ///
    /// By default there is no cap, and each kernel gets just enough blocks to fill the bus: on PCIe
    /// that is 4 or 5 for aligned pages, and more for narrow rows or small words. A lower cap trades the speed of the
    /// copy for that of other streams' kernels.
    pub max_host_blocks: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self { kernels: true, threads: 8, staging_bytes: 64 << 20, max_host_blocks: u32::MAX }
    }
}
