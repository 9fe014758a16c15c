// All that the Rust code and the kernels must agree on. `declare.rs` expands this file into Rust items, and
// `cargo xtask generate` expands it into `generated/records.cu`.

declare! {
    kernels {
        Rows = rows,
        RowsBatch = rows_batch,
        ConvertRows = convert_rows,
        ConvertRowsBatch = convert_rows_batch,
        Tiles = tiles,
        TilesBatch = tiles_batch,
        ConvertTiles = convert_tiles,
        ConvertTilesBatch = convert_tiles_batch,
        PlainRows1 = plain_rows_1,
        PlainRows2 = plain_rows_2,
        PlainRows4 = plain_rows_4,
        PlainRows8 = plain_rows_8,
        PlainRows16 = plain_rows_16,
        PlainChunks = plain_chunks,
        PlainColumns = plain_columns,
        PlainConvert = plain_convert,
        PlainConvertWide = plain_convert_wide,
    }

    constants {
        /// The words of a table that fit into the parameter of a kernel for one job, and of a kernel for a batch. With
        /// their heads, the parameters have 1,024 and 4,096 bytes. No driver has to take more.
        SINGLE_TABLE_WORDS = 123;
        BATCH_TABLE_WORDS = 507;
        /// A thread of the row kernels moves this many units at once, or the lower number if each has 8 bytes or more.
        STEPS = 8;
        WIDE_STEPS = 4;
        /// The elements in a vector of a conversion, and of a conversion that needs 64-bit arithmetic.
        VECTOR_LEN = 4;
        WIDE_VECTOR_LEN = 2;
        PLAIN_THREADS = 256;
        MAX_PLAIN_AXES = 6;
        MAX_GIVEN_SCALES = 32;
        TILE_THREADS = 256;
        /// The columns of a tile that one thread transposes by elements, and the source runs that it takes at once.
        COLUMNS_AT_ONCE = 4;
        RUNS_AT_ONCE = 4;
        /// Transposing by words reads the places of this many runs beyond the last run.
        SPARE_RUNS = 8;
    }

    enums {
        /// What a thread of the row kernels moves at each step. A word's number is the logarithm of its size. A chunk
        /// is 16 aligned bytes of the destination, from a source of any alignment or from a fill's pattern.
        /// A filled word has up to 4 bytes, which are whole elements or half of an aligned element.
        Unit { Word1, Word2, Word4, Word8, Word16, Chunk, FilledChunk, FilledWord, ConvertedElement, ConvertedVector }
        Format { Integer, Bool, E4M3, E5M2, Half, BrainFloat, Float, Double }
        /// How an integer result is found. `None` is for an integer source with no scale, which needs no float.
        Rounding { None, ToNearest, ToZero }
        /// Scales that are given by value follow their `Conversion` as `Scale` records.
        Scaling { None, Given, MultiplyFromMemory, DivideFromMemory }
        /// A tile keeps a scale for each source run or for each column.
        ScalesBy { Nothing, Run, Column }
    }

    records {
        /// Lets a kernel divide a number below 2³¹ with a multiplication and a shift.
        Divisor { value: u32, magic: u32 }

        /// The bytes that a kernel may read, as offsets from the source's start.
        Span { start: isize, end: isize }

        /// The start of the parameter of a kernel that takes a table.
        TableHead {
            /// Where the table's words are, or 0 if they follow this head.
            address: usize,
            job_count: u32,
            /// The word at which each job has its `DirectoryEntry`. One more entry marks the end.
            directory: u32,
            /// A task is the work of one thread for rows, and of one block for tiles. A launch has `workers` such
            /// threads or blocks.
            tasks: u32,
            workers: u32,
            tasks_in_round: Divisor,
            block_threads: u16,
            /// Where a block of a batch of tiles may keep its job in shared memory.
            shared_job_at: u16,
            waits_for_stores: u16,
            /// Each `Hint` is for 2 to the power of this many tasks of a round.
            hint_shift: u16,
        }

        DirectoryEntry { first_task: u32, job: u32 }

        /// The range of jobs to search for one range of tasks. If the table lies in memory, hints take its place in the parameter. They
        /// save most of the search for a task's job, whose reads of memory are slow.
        Hint { first: u32, end: u32 }

        /// A side's indices. Its `ListAxis` records follow it.
        List {
            /// The address of the index of the job's first row, or 0 if the indices are in the table.
            address: usize,
            /// The cell that gets a bad index, and the label that goes with the index.
            report: usize,
            label: u64,
            limit: usize,
            /// If there is no padding, this is the limit, so that a kernel can always compare an index with it.
            padding: usize,
            outer_stride: isize,
            index_bytes: u8,
            has_padding: u8,
            inner_axes: u16,
            /// How many words behind this record the indices start, if they are in the table.
            indices: u32,
        }

        /// The magic number and the shift divide a number below 2⁶³ by the length.
        ListAxis { len: usize, magic: u64, shift: u64, stride: isize }

        Conversion {
            /// The address of the scale of the job's first row, if the scales lie in memory.
            scales: usize,
            /// The source's sign bit if it is a signed integer, and otherwise 0.
            sign: u64,
            /// The range of an integer result. If the source is an integer too, `sign` has been added to both.
            min_integer: u64,
            max_integer: u64,
            min_double: f64,
            max_double: f64,
            min_float: f32,
            max_float: f32,
            from: Format,
            to: Format,
            from_bytes: u8,
            to_bytes: u8,
            scaling: Scaling,
            first_channel: u8,
            rounding: Rounding,
            is_wide: u8,
        }

        Scale { scale: f32, bias: f32 }

        /// How far one step moves in each side's indices, and in the scales.
        Steps { src: i32, dst: i32, channel: i32, unused: i32 }

        /// A job of the row kernels. A `RowAxis` for each axis follows it. If the job has lookups or scales, `Steps`
        /// follow next, for each axis and then for a thread's step. The unit's span, pattern or conversion comes last.
        RowsJob {
            src: usize,
            dst: usize,
            /// The box of threads is `columns` units wide, and has the job's axes. Its cut axis is shortened.
            columns: Divisor,
            threads: u32,
            /// The bytes in a row of the destination.
            width: u32,
            /// The length of one step along the cut axis, and the length of the whole axis.
            step: u32,
            cut_length: u32,
            unit: Unit,
            axis_count: u8,
            /// This is 0 for the columns, or else one more than the number of an axis.
            cut_axis: u8,
            /// The distance between threads along the cut axis. If it is more than 1, a step is 1.
            spacing: u8,
            has_steps: u8,
            /// In a job that has no axes, this many last threads each take an element behind the last whole vector.
            tail: u8,
            /// How many words into the job each side's `List` lies, or 0.
            src_list: u8,
            dst_list: u8,
            /// The bytes from one of a thread's steps to the next.
            src_step: isize,
            dst_step: isize,
        }

        RowAxis { len: Divisor, src: isize, dst: isize }

        /// The whole parameter of the kernels in `plain_rows.cu` that copy.
        PlainRows { job: RowsJob, span: Span, channel_steps: [i32; MAX_PLAIN_AXES], axes: [RowAxis; MAX_PLAIN_AXES] }

        /// The whole parameter of the kernels in `plain_rows.cu` that convert.
        PlainConversion { rows: PlainRows, how: Conversion, scales: [Scale; MAX_GIVEN_SCALES] }

        /// One axis of a number that counts several axes. It says what each of its steps adds.
        Digit {
            count: Divisor,
            /// Bytes of the source for source runs and columns, and otherwise bytes of the destination.
            offset: isize,
            /// Bytes in the destination's image.
            image: i32,
            /// Items of the side's indices for runs, and destination runs for columns.
            index: i32,
            channel: i32,
            /// The shift that goes with `count`.
            shift: u32,
        }

        /// The `len` digits that start `at` words into a job count to `total` within one tile.
        Digits { at: u16, len: u16, total: u32 }

        /// One axis of the grid of tiles. Tile number `n` starts at `min(n * step, last)` times each stride.
        GridAxis {
            count: Divisor,
            step: u32,
            last: u32,
            src: isize,
            dst: isize,
            steps: Steps,
            src_runs: u32,
            dst_runs: u32,
            /// The shift that goes with `count`.
            shift: u64,
        }

        /// How a block shares out the chunks of one side's runs. It takes `runs_at_once` runs at a time, and has
        /// `lanes` threads for each.
        Chunks { lanes: Divisor, runs_at_once: u32, per_run: u32 }

        /// What a block needs to find a tile's runs and to load it. A field that ends in `_at` is an offset in shared
        /// memory, where the source's image starts at 0.
        TileLoading {
            src: usize,
            dst: usize,
            /// The first tile's offsets from `src` and `dst`, and from the first items of the lookups.
            src_origin: isize,
            dst_origin: isize,
            first_items: Steps,
            span: Span,
            src_runs: Digits,
            dst_runs: Digits,
            columns: Digits,
            src_chunks: Chunks,
            src_run_bytes: u32,
            dst_run_bytes: u32,
            /// The distance between runs in the destination's image, and the first column's offset in its run.
            dst_pitch: u32,
            first_column_image: u32,
            src_runs_at: u16,
            dst_runs_at: u16,
            src_list: u16,
            dst_list: u16,
            grid_len: u8,
            /// The grid axis along which tiles overlap so that no two write one sector, or `grid_len`.
            overlap_axis: u8,
            /// Whether a list moves the span too, because each entry may lie in an allocation of its own.
            moves_span: u8,
            /// A run of the destination's image is aligned as in memory, modulo one more than this mask.
            alignment_mask: u8,
            /// The distance between layers in the destination's image. Modulo a chunk, it is their distance in memory.
            layer_pitch: u32,
            /// A destination run's number, divided by this, is its layer.
            dst_runs_in_layer: Divisor,
        }

        /// What a block needs to transpose a tile.
        TileTransposing {
            /// Each of `items` is a lane, which has some columns, in a piece of a stretch of source runs.
            lanes: Divisor,
            pieces: Divisor,
            items: u32,
            piece_len: u16,
            stretch_len: u16,
            run_places_at: u16,
            column_places_at: u16,
            scales_at: u16,
            dst_image_at: u16,
            /// How many words into the job its `Conversion` lies.
            conversion: u16,
            src_size: u8,
            dst_size: u8,
            is_by_words: u8,
            scales_by: ScalesBy,
            /// How many of the first source runs need their place in the destination's runs.
            placed_runs: u16,
        }

        /// What a block needs to store a tile.
        TileStoring {
            chunks: Chunks,
            /// A tile that overlaps a neighbour at both ends writes only whole sectors, and so fewer chunks.
            inner_chunks: Chunks,
            /// If the destination has gaps, these digits place each element of a run. Otherwise there are none.
            elements: Digits,
            elements_per_run: Divisor,
            has_edges: u64,
        }

        /// A job of the tile kernels. Its `GridAxis` records follow it.
        TilesJob { loading: TileLoading, transposing: TileTransposing, storing: TileStoring }
    }
}
