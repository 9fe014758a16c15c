// Expanded from `records.rs`. Do not edit: run `cargo xtask generate`.

#define FOR_EACH_KERNEL(X) X(rows) X(rows_batch) X(convert_rows) X(convert_rows_batch) X(tiles) X(tiles_batch) X(convert_tiles) X(convert_tiles_batch) X(plain_rows_1) X(plain_rows_2) X(plain_rows_4) X(plain_rows_8) X(plain_rows_16) X(plain_chunks) X(plain_columns) X(plain_convert) X(plain_convert_wide)

const u32 SINGLE_TABLE_WORDS = 123;
const u32 BATCH_TABLE_WORDS = 507;
const u32 STEPS = 8;
const u32 WIDE_STEPS = 4;
const u32 VECTOR_LEN = 4;
const u32 WIDE_VECTOR_LEN = 2;
const u32 PLAIN_THREADS = 256;
const u32 MAX_PLAIN_AXES = 6;
const u32 MAX_GIVEN_SCALES = 32;
const u32 TILE_THREADS = 256;
const u32 COLUMNS_AT_ONCE = 4;
const u32 RUNS_AT_ONCE = 4;
const u32 SPARE_RUNS = 8;

enum class Unit : u8 { Word1, Word2, Word4, Word8, Word16, Chunk, FilledChunk, FilledWord, ConvertedElement, ConvertedVector };

enum class Format : u8 { Integer, Bool, E4M3, E5M2, Half, BrainFloat, Float, Double };

enum class Rounding : u8 { None, ToNearest, ToZero };

enum class Scaling : u8 { None, Given, MultiplyFromMemory, DivideFromMemory };

enum class ScalesBy : u8 { Nothing, Run, Column };

struct alignas(8) Divisor {
    u32 value;
    u32 magic;
};

struct alignas(8) Span {
    i64 start;
    i64 end;
};

struct alignas(8) TableHead {
    u64 address;
    u32 job_count;
    u32 directory;
    u32 tasks;
    u32 workers;
    Divisor tasks_in_round;
    u16 block_threads;
    u16 shared_job_at;
    u16 waits_for_stores;
    u16 hint_shift;
};

struct alignas(8) DirectoryEntry {
    u32 first_task;
    u32 job;
};

struct alignas(8) Hint {
    u32 first;
    u32 end;
};

struct alignas(8) List {
    u64 address;
    u64 report;
    u64 label;
    u64 limit;
    u64 padding;
    i64 outer_stride;
    u8 index_bytes;
    u8 has_padding;
    u16 inner_axes;
    u32 indices;
};

struct alignas(8) ListAxis {
    u64 len;
    u64 magic;
    u64 shift;
    i64 stride;
};

struct alignas(8) Conversion {
    u64 scales;
    u64 sign;
    u64 min_integer;
    u64 max_integer;
    double min_double;
    double max_double;
    float min_float;
    float max_float;
    Format from;
    Format to;
    u8 from_bytes;
    u8 to_bytes;
    Scaling scaling;
    u8 first_channel;
    Rounding rounding;
    u8 is_wide;
};

struct alignas(8) Scale {
    float scale;
    float bias;
};

struct alignas(8) Steps {
    int src;
    int dst;
    int channel;
    int unused;
};

struct alignas(8) RowsJob {
    u64 src;
    u64 dst;
    Divisor columns;
    u32 threads;
    u32 width;
    u32 step;
    u32 cut_length;
    Unit unit;
    u8 axis_count;
    u8 cut_axis;
    u8 spacing;
    u8 has_steps;
    u8 tail;
    u8 src_list;
    u8 dst_list;
    i64 src_step;
    i64 dst_step;
};

struct alignas(8) RowAxis {
    Divisor len;
    i64 src;
    i64 dst;
};

struct alignas(8) PlainRows {
    RowsJob job;
    Span span;
    int channel_steps[MAX_PLAIN_AXES];
    RowAxis axes[MAX_PLAIN_AXES];
};

struct alignas(8) PlainConversion {
    PlainRows rows;
    Conversion how;
    Scale scales[MAX_GIVEN_SCALES];
};

struct alignas(8) Digit {
    Divisor count;
    i64 offset;
    int image;
    int index;
    int channel;
    u32 shift;
};

struct alignas(8) Digits {
    u16 at;
    u16 len;
    u32 total;
};

struct alignas(8) GridAxis {
    Divisor count;
    u32 step;
    u32 last;
    i64 src;
    i64 dst;
    Steps steps;
    u32 src_runs;
    u32 dst_runs;
    u64 shift;
};

struct alignas(8) Chunks {
    Divisor lanes;
    u32 runs_at_once;
    u32 per_run;
};

struct alignas(8) TileLoading {
    u64 src;
    u64 dst;
    i64 src_origin;
    i64 dst_origin;
    Steps first_items;
    Span span;
    Digits src_runs;
    Digits dst_runs;
    Digits columns;
    Chunks src_chunks;
    u32 src_run_bytes;
    u32 dst_run_bytes;
    u32 dst_pitch;
    u32 first_column_image;
    u16 src_runs_at;
    u16 dst_runs_at;
    u16 src_list;
    u16 dst_list;
    u8 grid_len;
    u8 overlap_axis;
    u8 moves_span;
    u8 alignment_mask;
    u32 layer_pitch;
    Divisor dst_runs_in_layer;
};

struct alignas(8) TileTransposing {
    Divisor lanes;
    Divisor pieces;
    u32 items;
    u16 piece_len;
    u16 stretch_len;
    u16 run_places_at;
    u16 column_places_at;
    u16 scales_at;
    u16 dst_image_at;
    u16 conversion;
    u8 src_size;
    u8 dst_size;
    u8 is_by_words;
    ScalesBy scales_by;
    u16 placed_runs;
};

struct alignas(8) TileStoring {
    Chunks chunks;
    Chunks inner_chunks;
    Digits elements;
    Divisor elements_per_run;
    u64 has_edges;
};

struct alignas(8) TilesJob {
    TileLoading loading;
    TileTransposing transposing;
    TileStoring storing;
};
