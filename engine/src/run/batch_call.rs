//! The driver's call for many flat copies, which the copy engine does without any multiprocessor.

use gpu_memcpy_sys::CudaResult;
use gpu_memcpy_sys::cuda::{
    CU_STREAM_LEGACY, CUmemcpyAttributes, CUmemcpySrcAccessOrder, CUstream, Driver,
};

use super::Engine;
use crate::plan;
use crate::shape::{DST, Offset, Region, SRC};

/// The GPU starts on a batch call only once the driver has prepared all of its copies.
const COPIES_IN_A_CALL: usize = 256;

/// The form of the call, by the CUDA version that brought it.
#[derive(Clone, Copy)]
pub enum BatchCall {
    V12_8,
    V13_0,
}

impl Engine {
    /// The batch call, if it suits these copies of pinned memory and takes the stream.
    ///
    /// Under WSL2 the GPU sees registered memory at other addresses than the CPU does, and the call is
    /// reported to fault on the CPU's. So it gets no memory whose `to_device` is other than 0.
    ///
    /// # Safety
    /// The stream must be live or a default one.
    pub(super) unsafe fn batch_call_for(
        &self,
        region: &Region,
        copies: usize,
        to_device: Offset,
        stream: CUstream,
    ) -> Option<BatchCall> {
        self.batch_call.filter(|_| {
            plan::are_large_pages(region, copies)
                && to_device == [0; 2]
                && !(stream.is_null() || stream == CU_STREAM_LEGACY)
                // SAFETY: the caller's promise is the same.
                && unsafe { self.gpu.is_capturing(stream) } == Ok(false)
        })
    }
}

impl BatchCall {
    /// The newest form that the driver has.
    pub fn find(driver: &Driver) -> Option<Self> {
        [("cuMemcpyBatchAsync_v2", Self::V13_0), ("cuMemcpyBatchAsync", Self::V12_8)]
            .into_iter()
            .find_map(|(name, form)| driver.has(name).then_some(form))
    }

    /// Copies `page` at each of `offsets`. If the driver refuses, the caller sends each page on its own,
    /// which does no harm to those that were already enqueued.
    ///
    /// # Safety
    /// As for `Copier::copy_batch`. No side may be pageable, and `batch_call_for` must have chosen
    /// this call for the page and the stream.
    pub unsafe fn copy(
        self,
        driver: &Driver,
        page: &Region,
        offsets: &[Offset],
        stream: CUstream,
    ) -> CudaResult<()> {
        let mut attributes = CUmemcpyAttributes {
            srcAccessOrder: CUmemcpySrcAccessOrder::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
            ..Default::default()
        };
        let mut sizes = [page.width; COPIES_IN_A_CALL];
        offsets.chunks(COPIES_IN_A_CALL).try_for_each(|offsets| {
            let [mut src, mut dst]: [Vec<_>; 2] = [SRC, DST].map(|side| {
                offsets.iter().map(|offset| page.start_at(*offset)[side] as u64).collect()
            });
            let (dst, src, sizes, count) =
                (dst.as_mut_ptr(), src.as_mut_ptr(), sizes.as_mut_ptr(), offsets.len());
            // One set of attributes holds from the first copy on.
            let (attributes, first, failed) = (&mut attributes, &mut 0, &mut 0);
            // SAFETY: each list has `count` entries, and the caller vouches for the copies.
            unsafe {
                match self {
                    Self::V12_8 => driver.cuMemcpyBatchAsync(
                        dst, src, sizes, count, attributes, first, 1, failed, stream,
                    ),
                    Self::V13_0 => driver.cuMemcpyBatchAsync_v2(
                        dst, src, sizes, count, attributes, first, 1, stream,
                    ),
                }
            }
            .result()
        })
    }
}
