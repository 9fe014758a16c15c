//! Sends a batch through the same method as CUDA's tables have.

use super::{Runtime, hipError_t, hipMemcpy3DBatchOp, hipStream_t};

/// Batches, with one signature for every version that has them.
impl Runtime {
    /// Enqueues 3D copies, which run in any order. It needs HIP 7.1, unless `ops` is empty.
    ///
    /// After a failure, any of the copies may be enqueued, or none. Stream capture records none.
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub unsafe fn memcpy_3d_batch(
        &self,
        ops: &mut [hipMemcpy3DBatchOp],
        stream: hipStream_t,
    ) -> hipError_t {
        if ops.is_empty() {
            return hipError_t::hipSuccess;
        }
        // SAFETY: the caller's promise is the same, and `failIdx` is valid for a write.
        unsafe { self.hipMemcpy3DBatchAsync(ops.len(), ops.as_mut_ptr(), &mut 0, 0, stream) }
    }
}
