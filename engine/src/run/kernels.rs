//! Loads and launches the kernels.

use std::ffi::{CStr, c_void};
use std::ptr;

use gpu_memcpy_sys::CudaResult;
use gpu_memcpy_sys::cuda::{CUfunction, CUstream};

use crate::gpu::Gpu;
use crate::plan::{
    BLOCK_THREADS, JOB_BYTES, MOST_ROW_AXES, Pattern, Places, Reach, Rows, Stores, Table, Tiles,
    Unit,
};
use crate::shape::{DST, Offset, Region};

const PTX: &str = concat!(include_str!("../kernels/all.ptx"), "\0");

/// Their module is never unloaded, because captured graphs may outlive the copier.
pub struct Kernels {
    /// One for each `Unit`.
    rows: [CUfunction; 6],
    rows_at_places: CUfunction,
    rows_table: CUfunction,
    /// For elements of 1, 2 and 4 bytes, each with unaligned and with aligned segments.
    tiles: [[CUfunction; 2]; 3],
    tiles_at_places: CUfunction,
    tiles_to_host: CUfunction,
    fill: CUfunction,
}

// SAFETY: these are handles, which the driver lets any thread use.
unsafe impl Send for Kernels {}
// SAFETY: as for `Send`.
unsafe impl Sync for Kernels {}

impl Kernels {
    /// Compiles the kernels for the current context.
    pub fn load(gpu: &Gpu) -> CudaResult<Self> {
        let _relaxed = gpu.relax_capture();
        let (mut module, mut result) = (ptr::null_mut(), Ok(()));
        // SAFETY: the PTX ends with a zero, and the module has a place to go.
        unsafe { gpu.driver.cuModuleLoadData(&mut module, PTX.as_ptr().cast()) }.result()?;
        let mut find = |name: &CStr| {
            let mut function = ptr::null_mut();
            // SAFETY: the module is loaded, and the function has a place to go.
            result = result.and(
                unsafe { gpu.driver.cuModuleGetFunction(&mut function, module, name.as_ptr()) }
                    .result(),
            );
            function
        };
        let kernels = Self {
            rows: [c"rows_1", c"rows_2", c"rows_4", c"rows_8", c"rows_16", c"rows_chunks"]
                .map(&mut find),
            rows_at_places: find(c"rows_at_places"),
            rows_table: find(c"rows_table"),
            tiles: [
                [c"tiles_1_unaligned", c"tiles_1"],
                [c"tiles_2_unaligned", c"tiles_2"],
                [c"tiles_4"; 2],
            ]
            .map(|names| names.map(&mut find)),
            tiles_at_places: find(c"tiles_at_places"),
            tiles_to_host: find(c"tiles_to_host"),
            fill: find(c"fill"),
        };
        if result.is_err() {
            // SAFETY: nothing has used the module.
            let _ = unsafe { gpu.driver.cuModuleUnload(module) };
        }
        result.map(|()| kernels)
    }
}

/// Launches kernels on one stream. Small copies wait in a table, so that they share a launch.
pub struct Launcher<'a> {
    gpu: &'a Gpu,
    kernels: &'a Kernels,
    stream: CUstream,
    table: Option<Box<Table>>,
    /// The number of copies, at the end of those that were enqueued, that are not launched yet.
    pub waiting: usize,
}

impl<'a> Launcher<'a> {
    /// # Safety
    /// The stream must be of the kernels' context, which must be current while the launcher is used.
    pub unsafe fn new(gpu: &'a Gpu, kernels: &'a Kernels, stream: CUstream) -> Self {
        Self { gpu, kernels, stream, table: None, waiting: 0 }
    }

    /// Enqueues `region` at each of `offsets`. With `may_wait`, or with several offsets, they may
    /// not be launched before `flush`. If this fails, `waiting` counts all that were not launched.
    ///
    /// # Safety
    /// At each offset the GPU must be able to read the source's span and write the destination's,
    /// until the copy ends.
    pub unsafe fn copy(
        &mut self,
        region: &Region,
        mut offsets: &[Offset],
        reach: Reach,
        may_wait: bool,
    ) -> CudaResult<()> {
        let tiles = Tiles::if_faster(region, offsets, reach);
        if tiles.is_none() && (may_wait || offsets.len() > 1) && Table::can_hold(region) {
            self.waiting += offsets.len();
            while !offsets.is_empty() {
                let count = self
                    .table
                    .get_or_insert_with(|| Box::new(Table::new()))
                    .push(region, offsets, reach);
                offsets = &offsets[count..];
                if count == 0 {
                    self.flush()?;
                    self.waiting = offsets.len();
                }
            }
            return Ok(());
        }
        let flushed = self.flush();
        self.waiting += offsets.len();
        // SAFETY: the caller's promise is the same.
        flushed.and_then(|()| unsafe {
            match tiles {
                Some(tiles) => self.copy_tiles(&tiles, offsets),
                None => self.copy_rows(region, offsets, reach),
            }
        })?;
        self.waiting = 0;
        Ok(())
    }

    /// Launches the copies that wait in the table.
    pub fn flush(&mut self) -> CudaResult<()> {
        if let Some(table) = self.table.take() {
            // SAFETY: the kernel takes a table, and whoever added each copy vouched for its spans.
            unsafe {
                self.launch(
                    self.kernels.rows_table,
                    [table.blocks, 1],
                    0,
                    &mut [erased(&table.parameter)],
                )
            }?;
        }
        self.waiting = 0;
        Ok(())
    }

    /// # Safety
    /// As for `copy`.
    unsafe fn copy_tiles(&self, tiles: &Tiles, offsets: &[Offset]) -> CudaResult<()> {
        let Tiles { blocks, shared_bytes, element_size, stores, .. } = *tiles;
        // SAFETY: each kernel gets its own parameters, and stays within the spans.
        unsafe {
            if let ([offset], Stores::Aligned | Stores::Unaligned) = (offsets, stores) {
                let kernel = self.kernels.tiles[element_size.ilog2() as usize]
                    [usize::from(stores == Stores::Aligned)];
                return self.launch(
                    kernel,
                    [blocks, 1],
                    shared_bytes,
                    &mut [erased(&tiles.parameter_at(*offset))],
                );
            }
            let kernel = if stores == Stores::Lines {
                self.kernels.tiles_to_host
            } else {
                self.kernels.tiles_at_places
            };
            Places::launches(offsets).try_for_each(|(first, count, places)| {
                self.launch(
                    kernel,
                    [blocks, count],
                    shared_bytes,
                    &mut [erased(&tiles.parameter_at(first)), erased(&places)],
                )
            })
        }
    }

    /// # Safety
    /// As for `copy`.
    unsafe fn copy_rows(
        &self,
        region: &Region,
        offsets: &[Offset],
        reach: Reach,
    ) -> CudaResult<()> {
        // SAFETY: each kernel gets its own parameters, and stays within the spans.
        region.for_each_piece(JOB_BYTES, MOST_ROW_AXES, DST, |piece| unsafe {
            let unit = Unit::fastest(piece, offsets);
            if let [offset] = *offsets {
                let rows: Rows = Rows::new(piece, offset, unit, reach);
                return self.launch(
                    self.kernels.rows[unit as usize],
                    [rows.blocks(), 1],
                    0,
                    &mut [erased(&rows)],
                );
            }
            Places::launches(offsets).try_for_each(|(first, count, places)| {
                let rows: Rows = Rows::new(piece, first, unit, reach);
                self.launch(
                    self.kernels.rows_at_places,
                    [rows.blocks(), count],
                    0,
                    &mut [erased(&rows), erased(&places)],
                )
            })
        })
    }

    /// Sets the destination's rows, which are whole elements, to `element` at each of `offsets`.
    ///
    /// # Safety
    /// As for `copy`.
    pub unsafe fn fill(
        &self,
        region: &Region,
        offsets: &[Offset],
        element: &[u8],
    ) -> CudaResult<()> {
        let pattern = Pattern::new(element);
        region.for_each_piece(JOB_BYTES - JOB_BYTES % element.len(), MOST_ROW_AXES, DST, |piece| {
            Places::launches(offsets).try_for_each(|(first, count, places)| {
                let rows: Rows = Rows::new(piece, first, Unit::Chunk, Reach::Device);
                let grid = [rows.blocks().div_ceil(Pattern::STEPS), count];
                // SAFETY: the kernel gets its own parameters, and stays within the destination's span.
                unsafe {
                    self.launch(
                        self.kernels.fill,
                        grid,
                        0,
                        &mut [erased(&rows), erased(&places), erased(&pattern)],
                    )
                }
            })
        })
    }

    /// # Safety
    /// `kernel` must take these parameters, and be sound to run with them.
    unsafe fn launch(
        &self,
        kernel: CUfunction,
        [x, y]: [u32; 2],
        shared_bytes: u32,
        parameters: &mut [*mut c_void],
    ) -> CudaResult<()> {
        let (parameters, extra) = (parameters.as_mut_ptr(), ptr::null_mut());
        // SAFETY: the caller vouches for the kernel, and the driver only reads the parameters.
        unsafe {
            self.gpu.driver.cuLaunchKernel(
                kernel,
                x,
                y,
                1,
                BLOCK_THREADS,
                1,
                1,
                shared_bytes,
                self.stream,
                parameters,
                extra,
            )
        }
        .result()
    }
}

fn erased<T>(parameter: &T) -> *mut c_void {
    ptr::from_ref(parameter).cast_mut().cast()
}

#[test]
fn rule_9_the_ptx_is_old_enough_for_cuda_11_8() {
    assert!(PTX.contains(".version 7.8\n.target sm_50\n"));
    assert!(!PTX.contains(".local"), "the parameters must be read in place");
}
