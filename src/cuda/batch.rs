//! One way to send a batch, on every driver that has batches.

use super::{CUDA_MEMCPY3D_BATCH_OP, CUresult, CUstream, Driver};

/// Batches, with one signature for every version that has them.
impl Driver {
    /// Enqueues 3D copies, which run in any order. It needs CUDA 12.8, unless `ops` is empty.
    ///
    /// The null and legacy streams are refused, and so is a stream that is being captured.
    ///
    #[doc = notes!(cuda_access_order)]
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub unsafe fn memcpy_3d_batch(
        &self,
        ops: &mut [CUDA_MEMCPY3D_BATCH_OP],
        stream: CUstream,
    ) -> CUresult {
        if ops.is_empty() {
            return CUresult::CUDA_SUCCESS;
        }
        // SAFETY: the caller's promise is the same. If the library lacks one form of the function,
        // calling that form only returns "not supported".
        unsafe {
            match self.cuMemcpy3DBatchAsync_v2(ops.len(), ops.as_mut_ptr(), 0, stream) {
                CUresult::CUDA_ERROR_NOT_SUPPORTED if !self.has("cuMemcpy3DBatchAsync_v2") => {
                    self.cuMemcpy3DBatchAsync(ops.len(), ops.as_mut_ptr(), &mut 0, 0, stream)
                }
                status => status,
            }
        }
    }
}
