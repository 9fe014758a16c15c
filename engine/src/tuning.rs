//! The thresholds that were fitted on H100 and H200 machines. None affects which bytes are written. Each group names
//! the suite of the `speed` benchmark that shows it. `plan/costs.rs` has the estimates of time.

// The shape of a tile: `random-views`, `narrow-views` and `views`.

/// A tile is small enough for this many blocks to share a multiprocessor.
pub const TILE_BLOCKS: usize = 4;
/// A lone copy of fewer bytes gets one more block on each multiprocessor, whatever its elements are, since its last tiles
/// would otherwise leave the GPU half idle for much of its time.
pub const MIN_LONG_LAUNCH_BYTES: usize = 32 << 20;
/// The lengths of source run from which a tile chooses.
pub const SOURCE_RUN_BYTES: [usize; 7] = [64, 96, 128, 192, 256, 384, 512];
/// What the parts of a tile cost besides its bytes, counted in bytes that could have moved in that time: a source run,
/// a destination run that does not fill its lines, a destination run that shares a sector with another tile, a pass
/// through shared memory, a column, and the tile itself.
pub const SOURCE_RUN_COST: f32 = 40.0;
pub const PARTIAL_LINE_COST: f32 = 30.0;
pub const SHARED_SECTOR_COST: f32 = 350.0;
pub const PASS_COST: f32 = 7.0;
pub const COLUMN_COST: f32 = 8.0;
pub const TILE_COST: f32 = 2000.0;
/// An outer axis of this length gives a small tile as many layers as it needs.
pub const ENOUGH_LAYERS: usize = 16;
/// Tiles overlap only if that repeats at most one part in this many.
pub const MIN_PARTS_FOR_OVERLAP: usize = 3;

/// A source run reads through gaps of up to this size, since the sectors that it loads hold them anyway.
pub const MAX_SOURCE_RUN_GAP_BYTES: usize = 28;
/// A destination run may have gaps of up to this size, if it would otherwise be shorter than a sector.
pub const MAX_DESTINATION_RUN_GAP_BYTES: usize = 64;
/// A shorter stretch of source runs is transposed by elements, and not by words.
pub const MIN_STRETCH_LEN: usize = 12;
/// No tile gets less shared memory, however small its launch is.
pub const MIN_TILE_SHARED_BYTES: usize = 10 << 10;

// The choice between tiles and rows: `small-views`, `gathers`, `cliffs`, and `views` with `--host`.

/// A shorter run would waste most of each load or store, and a smaller tile would leave most threads idle.
pub const MIN_RUN_BYTES: usize = 16;
pub const MIN_TILE_BYTES: usize = 1 << 10;
/// Tiles take longer to start than rows, and the cache hides what the row kernels waste on a small copy. These are
/// the least sizes for tiles on the device: alone, alone if the row kernels do the copy well, and in a batch.
pub const MIN_TILED_BYTES: usize = 1 << 20;
pub const MIN_TILED_EASY_BYTES: usize = 4 << 20;
pub const MIN_TILED_SHARED_BYTES: usize = 64 << 10;
/// A copy that reaches the host gets tiles from this size.
pub const MIN_TILED_HOST_BYTES: usize = 16 << 10;
/// On the device, a source that is read this many times, and has at most this size, is left to the row kernels.
pub const MIN_REPEATS_FOR_ROWS: usize = 256;
pub const MAX_REPEATED_BYTES: usize = 64 << 10;
/// On the device, the row kernels scale a matrix faster if its rows have this many channels and are read in order.
pub const MIN_CHANNELS_FOR_ROWS: usize = 128;
/// A thread of the row kernels divides once for each axis, and with this many axes it does little else.
pub const MIN_AXES_FOR_SLOW_ROWS: usize = 18;
/// A source run of a gather may span this many times the bytes of its elements.
pub const MAX_GATHERED_SPAN: usize = 4;
/// From this size a copy misses the cache, and the memory gives short rows faster if their neighbours are read too.
pub const MIN_UNCACHED_BYTES: usize = 64 << 20;

// The row kernels: `shapes`, `small-views`, `gathers` and `concat`.

pub const DEVICE_BLOCK_THREADS: usize = 128;
/// The threads of a block that picks narrow entries from one long row.
pub const PICKING_BLOCK_THREADS: usize = 512;
/// A lone copy on the device is spread over this many threads before any thread takes a second step.
pub const MIN_THREADS_BEFORE_STEPS: usize = 1 << 15;
/// A smaller transpose is quicker with a thread for each element.
pub const MIN_ELEMENTS_IN_COLUMNS: usize = 128 << 10;
/// Chunks beat narrow words if a row has this many words, and a lone copy has this many bytes.
pub const MIN_WORDS_IN_CHUNKED_ROW: usize = 128;
pub const MIN_CHUNKED_BYTES: usize = 2 << 20;
/// A thread of 1-byte or 2-byte words, or of a conversion between bytes, spends most of its time on starting. So for
/// each this many such units in a launch, it takes its steps once more, up to a limit.
pub const WORDS_FOR_A_PASS: usize = 2 << 20;
pub const MAX_MORE_PASSES: usize = 3;
/// Rows of at least this width fill the cache's lines well enough without the rows of their neighbours in a join.
pub const MIN_WIDE_ROW_BYTES: usize = 512;
/// Jobs that write between each other's wide rows take turns, in rounds of about this size.
pub const ROUND_BYTES: usize = 2 << 20;

// Kernels that reach the host: `pages` and `busy-gpu`.

/// What one block of the row kernels moves over the bus if its words have 16 bytes.
pub const HOST_BLOCK_BYTES_PER_NS: f64 = 14.0;
/// A block of tiles spends much of its time on other things than the bus, so many more are needed.
pub const HOST_TILE_BLOCKS: usize = 64;
/// Looking up smaller pages takes so much of the time that writing them needs one more block.
pub const MIN_LARGE_PAGE_BYTES: usize = 16 << 10;
/// Pages of the host are sorted this many at a time, so that the GPU starts early. Narrower pages would take longer
/// to sort than to copy.
pub const MAX_SORTED_ENTRIES: usize = 1 << 16;
pub const MIN_SORTED_BYTES: usize = 256;
/// The GPU starts on a batch call only once the driver has prepared all of its copies.
pub const PAGES_IN_A_BATCH_CALL: usize = 256;

// Where indices go: `gathers` and `pairs`.

/// A kernel reads each index many times. For a lone copy of more bytes, doing that over the bus would take longer
/// than bringing the indices to the device.
pub const MAX_BYTES_FOR_PINNED_LOOKUP: usize = 64 << 10;
/// Above this size, jobs that each write only some columns would leave the cache before they are joined.
pub const MAX_COLUMNS_BYTES: usize = 4 << 20;
/// On the device, up to this many jobs carry the parts of two lists. Their table is then one upload for both lists.
pub const MAX_JOBS_OF_TWO_LISTS: usize = 8;

// Batches: `pairs` and `concat`.

/// Fewer like copies are quicker as jobs of their own, unless their narrow rows lie side by side.
pub const MIN_MERGED_COPIES: usize = 4;
/// Planning a flat copy of up to this size takes far longer than doing it. So if there are this many such copies, they
/// are cut into entries of up to this size, and merged.
pub const MAX_RAGGED_BYTES: usize = 64 << 10;
pub const MIN_RAGGED_COPIES: usize = 16;
pub const MAX_RAGGED_ENTRY_BYTES: usize = 8 << 10;
/// A batch's first merged request is short, so that the GPU starts early. Later requests grow, since on a busy GPU
/// each launch waits. They grow slowly enough that the GPU still has work while the next request is planned.
pub const FIRST_MERGED_COPIES: usize = 2048;
pub const MAX_MERGED_COPIES: usize = 1 << 16;

// Staging: `shapes` and `cliffs`.

/// A copy engine moves a gap of this size in less time than it takes to start another row.
pub const MAX_COPIED_GAP_BYTES: usize = 96;
/// The same for the gap between two entries that would otherwise each take a call of their own.
pub const MAX_GAP_BETWEEN_CALLS_BYTES: usize = 32 << 10;
/// The largest device buffer for one chunk, and so the most that is copied for a kernel to pick entries from.
pub const MAX_DEVICE_CHUNK_BYTES: usize = 64 << 20;
/// The CPU's chunks are small, so that they stay in its cache.
pub const MAX_CPU_CHUNK_BYTES: usize = 4 << 20;
/// A smaller chunk would not gain from being packed while another chunk moves.
pub const MIN_PIPELINED_CHUNK_BYTES: usize = 1 << 20;
/// Any chunk may have a staging buffer of this size. Smaller buffers would spend more time on calls than on bytes.
pub const MIN_STAGING_BYTES: usize = 256 << 10;
/// Where their order allows it, sides that overlap go in chunks of this size, whose temporary buffer stays in the GPU's cache.
pub const IN_PLACE_CHUNK_BYTES: usize = 16 << 20;
