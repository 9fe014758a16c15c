//! What the engine knows about a GPU and its library, as plain data.

/// A GPU reads and writes its memory in sectors of this size.
pub const SECTOR_BYTES: usize = 32;

/// A GPU's caches, and the bus to the host, move memory in lines of this size.
pub const LINE_BYTES: usize = 128;

/// What a back end says about its GPU and its library.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub multiprocessors: usize,
    /// The largest block for which the kernels were compiled.
    pub max_block_threads: usize,
    /// The shared memory of each multiprocessor.
    pub shared_bytes: usize,
    /// The speed of the PCIe or NVLink connection to the host, in each direction.
    pub bus_bytes_per_ns: f64,
    /// The driver has finished with the pageable memory of a copy below this size when its call returns.
    pub immediate_pageable_bytes: usize,
    /// The driver sends a flat upload of up to this much pageable memory among the stream's commands. For any other
    /// copy of pageable memory it may wait for the stream, while it holds a buffer that all streams share.
    pub inline_pageable_bytes: usize,
    /// Whether a host copy takes one transfer for each row, unless its pitches are multiples of 4.
    pub splits_odd_pitches: bool,
    /// Whether a graph's copy may crash on memory that another GPU has allocated, unless the other side is this
    /// GPU's memory. Such a graph also crashes if it has thousands of nodes.
    pub has_weak_graph_copies: bool,
}

impl Machine {
    /// An H100 under NVIDIA's driver.
    #[cfg(test)]
    pub const H100: Self = Self {
        multiprocessors: 132,
        max_block_threads: 1024,
        shared_bytes: 228 << 10,
        bus_bytes_per_ns: 50.0,
        immediate_pageable_bytes: usize::MAX,
        inline_pageable_bytes: 64 << 10,
        splits_odd_pitches: false,
        has_weak_graph_copies: false,
    };

    /// Whether the driver sends a pageable upload of this extent among the stream's commands.
    pub fn sends_inline(&self, [width, height, depth]: [usize; 3]) -> bool {
        height * depth == 1 && width <= self.inline_pageable_bytes
    }
}
