//! The two batch functions changed their parameters in CUDA 13.0. The methods here call whichever
//! form the library has.

use core::ffi::c_void;

use super::{Runtime, cudaError_t, cudaMemcpy3DBatchOp, cudaMemcpyAttributes, cudaStream_t};

/// Batches, with one signature for every version that has them.
impl Runtime {
    /// Enqueues 3D copies, which run in any order. It needs CUDA 12.8, unless `ops` is empty.
    ///
    /// The null and legacy streams are refused, and so is a stream that is being captured.
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub unsafe fn memcpy_3d_batch(
        &self,
        ops: &mut [cudaMemcpy3DBatchOp],
        stream: cudaStream_t,
    ) -> cudaError_t {
        if ops.is_empty() {
            return cudaError_t::cudaSuccess;
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.cudaMemcpy3DBatchAsync(ops.len(), ops.as_mut_ptr(), 0, stream) }
    }

    /// Calls whichever form of the symbol the library has, with the signature of
    /// [`cudaMemcpy3DBatchAsync_v13000`](Self::cudaMemcpy3DBatchAsync_v13000).
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub unsafe fn cudaMemcpy3DBatchAsync(
        &self,
        numOps: usize,
        opList: *mut cudaMemcpy3DBatchOp,
        flags: u64,
        stream: cudaStream_t,
    ) -> cudaError_t {
        // SAFETY: the caller's promise is the same. If the library lacks one form of the function,
        // calling that form only returns "not supported".
        unsafe {
            match self.cudaMemcpy3DBatchAsync_v13000(numOps, opList, flags, stream) {
                cudaError_t::cudaErrorNotSupported => {
                    self.cudaMemcpy3DBatchAsync_v12080(numOps, opList, &mut 0, flags, stream)
                }
                status => status,
            }
        }
    }

    /// Calls whichever form of the symbol the library has, with the signature of
    /// [`cudaMemcpyBatchAsync_v13000`](Self::cudaMemcpyBatchAsync_v13000).
    ///
    /// # Safety
    #[doc = safety!(batch)]
    #[allow(clippy::too_many_arguments, reason = "a C signature")]
    pub unsafe fn cudaMemcpyBatchAsync(
        &self,
        dsts: *const *mut c_void,
        srcs: *const *const c_void,
        sizes: *const usize,
        count: usize,
        attrs: *mut cudaMemcpyAttributes,
        attrsIdxs: *mut usize,
        numAttrs: usize,
        stream: cudaStream_t,
    ) -> cudaError_t {
        // SAFETY: as above. The older form only reads the three lists, although its types allow more.
        unsafe {
            match self.cudaMemcpyBatchAsync_v13000(
                dsts, srcs, sizes, count, attrs, attrsIdxs, numAttrs, stream,
            ) {
                cudaError_t::cudaErrorNotSupported => self.cudaMemcpyBatchAsync_v12080(
                    dsts.cast_mut(),
                    srcs.cast_mut().cast(),
                    sizes.cast_mut(),
                    count,
                    attrs,
                    attrsIdxs,
                    numAttrs,
                    &mut 0,
                    stream,
                ),
                status => status,
            }
        }
    }
}
