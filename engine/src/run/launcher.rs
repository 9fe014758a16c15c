//! Launches the kernels.

use std::ffi::c_void;
use std::{ptr, slice};

use gpu_memcpy_sys::CudaResult;
use gpu_memcpy_sys::cuda::{CUfunction, CUstream};

use super::Engine;
use super::kernels::Kernels;
use super::staging::Slot;
use crate::plan::pace::{self, Parts};
use crate::plan::{
    self, BLOCK_THREADS, JOB_BYTES, MOST_PLACES, MOST_ROW_AXES, Pattern, Places, Reach, Rows,
    Table, Tiles, Unit,
};
use crate::shape::{DST, Offset, Region};

/// The most offsets that a kernel reads from one slot. They take 1 MiB.
const MOST_LISTED_OFFSETS: usize = 1 << 16;

/// Launches kernels on one stream. Small copies wait in a table, so that they share a launch.
pub struct Launcher<'a> {
    engine: &'a Engine,
    kernels: &'a Kernels,
    stream: CUstream,
    device_table: Option<Box<Table>>,
    host_table: Option<Box<Table>>,
    /// The number of the call's copies from the first one that is not launched yet. The driver may
    /// have got some of the later ones already.
    pub unlaunched: usize,
}

/// The size of a launch.
struct Grid {
    blocks: [u32; 2],
    block_threads: u32,
    shared_bytes: u32,
}

impl Grid {
    fn new(blocks: [u32; 2], shared_bytes: u32) -> Self {
        Self { blocks, block_threads: BLOCK_THREADS, shared_bytes }
    }
}

impl<'a> Launcher<'a> {
    /// # Safety
    /// The stream must be of the kernels' context, which must be current while the launcher is used.
    pub unsafe fn new(engine: &'a Engine, kernels: &'a Kernels, stream: CUstream) -> Self {
        Self { engine, kernels, stream, device_table: None, host_table: None, unlaunched: 0 }
    }

    /// Enqueues `region` at each of `offsets`. With `may_defer`, or with several offsets, they may
    /// not be launched before `flush`. If this fails, `unlaunched` counts all that were not launched.
    ///
    /// # Safety
    /// At each offset the GPU must be able to read the source's span and write the destination's,
    /// until the copy ends.
    pub unsafe fn copy(
        &mut self,
        region: &Region,
        offsets: &[Offset],
        reach: Reach,
        may_defer: bool,
    ) -> CudaResult<()> {
        let tiles = Tiles::if_faster(region, offsets, reach);
        let needs_list = reach != Reach::Device && offsets.len() > MOST_PLACES;
        if tiles.is_none()
            && !needs_list
            && (may_defer || offsets.len() > 1)
            && Table::can_hold(region)
        {
            return self.add_to_table(region, offsets, reach);
        }
        let flushed = self.flush();
        self.unlaunched += offsets.len();
        // SAFETY: the caller's promise is the same.
        flushed.and_then(|()| unsafe {
            match tiles {
                Some(tiles) => self.copy_tiles(&tiles, offsets, reach),
                None => region.for_each_piece(JOB_BYTES, MOST_ROW_AXES, DST, |piece| match reach {
                    Reach::Device => self.copy_rows(piece, offsets),
                    Reach::Host(side) => self.copy_paced_rows(piece, offsets, side),
                }),
            }
        })?;
        self.unlaunched = 0;
        Ok(())
    }

    fn add_to_table(
        &mut self,
        region: &Region,
        mut offsets: &[Offset],
        reach: Reach,
    ) -> CudaResult<()> {
        self.unlaunched += offsets.len();
        while !offsets.is_empty() {
            let table =
                if reach == Reach::Device { &mut self.device_table } else { &mut self.host_table };
            let count =
                table.get_or_insert_with(|| Box::new(Table::new())).push(region, offsets, reach);
            offsets = &offsets[count..];
            if count == 0 {
                self.flush()?;
                self.unlaunched = offsets.len();
            }
        }
        Ok(())
    }

    /// Launches the copies that wait in the tables.
    pub fn flush(&mut self) -> CudaResult<()> {
        let tables = [self.device_table.take(), self.host_table.take()];
        // SAFETY: each kernel takes a table, and whoever added each copy vouched for its spans.
        unsafe {
            if let [Some(table), _] = &tables {
                let grid = Grid::new([table.blocks, 1], 0);
                self.launch(self.kernels.rows_table, grid, &mut [erased(&table.parameter)])?;
            }
            if let [_, Some(table)] = &tables {
                let grid = self.paced_grid(table.blocks, pace::MOST_BLOCK_THREADS);
                self.launch(self.kernels.paced_table, grid, &mut [erased(&table.parameter)])?;
            }
        }
        self.unlaunched = 0;
        Ok(())
    }

    /// # Safety
    /// As for `copy`.
    unsafe fn copy_tiles(&self, tiles: &Tiles, offsets: &[Offset], reach: Reach) -> CudaResult<()> {
        let Tiles { blocks, shared_bytes, element_size, is_aligned, .. } = *tiles;
        let grid = |places| Grid::new(self.looping_grid([blocks, places], reach), shared_bytes);
        // SAFETY: each kernel gets its own parameters, and stays within the spans.
        unsafe {
            if let ([offset], Reach::Device) = (offsets, reach) {
                let kernel =
                    self.kernels.tiles[element_size.ilog2() as usize][usize::from(is_aligned)];
                return self.launch(kernel, grid(1), &mut [erased(&tiles.parameter_at(*offset))]);
            }
            let kernel = match reach {
                Reach::Device => self.kernels.tiles_at_places,
                Reach::Host(DST) => self.kernels.tiles_to_host,
                Reach::Host(_) => self.kernels.tiles_from_host,
            };
            Places::launches(offsets).try_for_each(|(first, places)| {
                let job = tiles.parameter_at(first);
                // The device's kernel has a block for each tile, and does not read their count.
                self.launch(
                    kernel,
                    grid(places.count),
                    &mut [erased(&job), erased(&places), erased(&blocks)],
                )
            })
        }
    }

    /// # Safety
    /// As for `copy`, and the region must fit one job.
    unsafe fn copy_rows(&self, region: &Region, offsets: &[Offset]) -> CudaResult<()> {
        let unit = Unit::fastest(region, offsets);
        let job = |offset| -> Rows { Rows::new(region, offset, unit, Reach::Device) };
        // SAFETY: each kernel gets its own parameters, and stays within the spans.
        unsafe {
            if let [offset] = *offsets {
                let rows = job(offset);
                let grid = Grid::new([rows.blocks(), 1], 0);
                return self.launch(self.kernels.rows[unit as usize], grid, &mut [erased(&rows)]);
            }
            Places::launches(offsets).try_for_each(|(first, places)| {
                let rows = job(first);
                let grid = Grid::new([rows.blocks(), places.count], 0);
                self.launch(
                    self.kernels.rows_at_places,
                    grid,
                    &mut [erased(&rows), erased(&places)],
                )
            })
        }
    }

    /// On a busy GPU each launch waits for free multiprocessors. So if there are more offsets than
    /// one launch's parameters can hold, the kernel reads them from a slot where it can.
    ///
    /// # Safety
    /// As for `copy_rows`.
    unsafe fn copy_paced_rows(
        &self,
        region: &Region,
        offsets: &[Offset],
        host_side: usize,
    ) -> CudaResult<()> {
        let (unit, reach) = (Unit::fastest(region, offsets), Reach::Host(host_side));
        let job = |offset| -> Rows { Rows::new(region, offset, unit, reach) };
        let launch = |rows: &Rows, places: &Places, parts: Parts| {
            let grid = self.paced_grid(
                pace::row_blocks(region.width, unit, parts.total),
                pace::block_threads(reach),
            );
            let mut parameters = [erased(rows), erased(places), erased(&parts)];
            // SAFETY: the kernel gets its own parameters, and stays within the spans and the list.
            unsafe { self.launch(self.kernels.paced_rows, grid, &mut parameters) }
        };
        let unmoved = job([0; 2]);
        offsets.chunks(Parts::most_copies(&unmoved).min(MOST_LISTED_OFFSETS)).try_for_each(
            |offsets| {
                let Some(list) = self.slot_holding(offsets, host_side) else {
                    return Places::launches(offsets).try_for_each(|(first, places)| {
                        launch(&job(first), &places, Parts::new(&unmoved, places.count as usize, 0))
                    });
                };
                let launched = launch(
                    &unmoved,
                    &Places::NONE,
                    Parts::new(&unmoved, offsets.len(), list.device),
                );
                // SAFETY: the stream is live.
                launched.and(unsafe { list.record(self.stream) })
            },
        )
    }

    /// A graph must need nothing of the copier, so a stream that is being captured gets no slot.
    fn slot_holding(&self, offsets: &[Offset], host_side: usize) -> Option<Slot<'a>> {
        let Engine { gpu, staging, .. } = self.engine;
        // SAFETY: the stream is live.
        if offsets.len() <= MOST_PLACES || unsafe { gpu.is_capturing(self.stream) } != Ok(false) {
            return None;
        }
        let slot = staging.slots.take(gpu, size_of_val(offsets))?;
        let start = ptr::with_exposed_provenance_mut::<Offset>(slot.host);
        // SAFETY: the slot is free, aligned and large enough, and any bytes are a valid offset.
        let list = unsafe { slice::from_raw_parts_mut(start, offsets.len()) };
        plan::order_roughly(offsets, host_side, list);
        Some(slot)
    }

    /// Sets the destination's rows, which are whole elements, to `element` at each of `offsets`.
    ///
    /// # Safety
    /// As for `copy`.
    pub unsafe fn fill(
        &self,
        region: &Region,
        offsets: &[Offset],
        reach: Reach,
        element: &[u8],
    ) -> CudaResult<()> {
        let pattern = Pattern::new(element);
        region.for_each_piece(JOB_BYTES - JOB_BYTES % element.len(), MOST_ROW_AXES, DST, |piece| {
            Places::launches(offsets).try_for_each(|(first, places)| {
                let rows: Rows = Rows::new(piece, first, Unit::Chunk, Reach::Device);
                let work = [rows.blocks().div_ceil(Pattern::STEPS), places.count];
                let grid = Grid::new(self.looping_grid(work, reach), 0);
                let mut parameters = [erased(&rows), erased(&places), erased(&pattern)];
                // SAFETY: the kernel gets its own parameters, and stays within the destination's span.
                unsafe { self.launch(self.kernels.fill, grid, &mut parameters) }
            })
        })
    }

    /// On the device each piece of work gets a block, but a kernel that reaches the host gets few.
    fn looping_grid(&self, work: [u32; 2], reach: Reach) -> [u32; 2] {
        if reach == Reach::Device {
            work
        } else {
            pace::small_grid(work, self.engine.max_host_blocks)
        }
    }

    fn paced_grid(&self, blocks: u32, block_threads: u32) -> Grid {
        let blocks = [blocks.min(self.engine.max_host_blocks), 1];
        Grid { blocks, block_threads, shared_bytes: 0 }
    }

    /// # Safety
    /// `kernel` must take these parameters, and be sound to run with them.
    unsafe fn launch(
        &self,
        kernel: CUfunction,
        grid: Grid,
        parameters: &mut [*mut c_void],
    ) -> CudaResult<()> {
        let Grid { blocks: [x, y], block_threads, shared_bytes } = grid;
        let (driver, parameters) = (&self.engine.gpu.driver, parameters.as_mut_ptr());
        // SAFETY: the caller vouches for the kernel, and the driver only reads the parameters.
        unsafe {
            driver.cuLaunchKernel(
                kernel,
                x,
                y,
                1,
                block_threads,
                1,
                1,
                shared_bytes,
                self.stream,
                parameters,
                ptr::null_mut(),
            )
        }
        .result()
    }
}

fn erased<T>(parameter: &T) -> *mut c_void {
    ptr::from_ref(parameter).cast_mut().cast()
}
