/// How a [`Copier`](crate::Copier) may work. Start from `default()` and set the fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Whether to copy with kernels, which need free multiprocessors. On by default.
    pub kernels: bool,
    /// The most threads that pack pageable memory, the calling one included: 8 by default. It is
    /// held between 1 and the number of cores, and the threads start on first need.
    pub threads: usize,
    /// The most pinned memory to stage through, in bytes: 64 MiB by default. It is allocated in
    /// slots of 1 to 4 MiB, each on first need. Less than 1 MiB turns staging off.
    pub staging_bytes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { kernels: true, threads: 8, staging_bytes: 64 << 20 }
    }
}
