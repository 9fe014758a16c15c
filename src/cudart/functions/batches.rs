c_functions! {
    /// Batches of copies.
    impl Runtime as batches;

    /// Enqueues `count` flat copies, which run in any order.
    ///
    /// This is the symbol as the runtimes 12.8 and 12.9 define it. On failure, `failIdx` gets the
    /// index of the copy that caused it, or `usize::MAX` if no single copy did.
    ///
    #[doc = notes!(cuda_batch_attributes)]
    ///
    #[doc = notes!(cuda_batch_stream)]
    ///
    /// # Safety
    #[doc = safety!(batch)]
    /// For the extern, the linked runtime must be one of those versions. The method checks the
    /// version itself, and returns "not supported" (801) on any other.
    pub fn cudaMemcpyBatchAsync_v12080(
        dsts: *mut *mut c_void,
        srcs: *mut *mut c_void,
        sizes: *mut usize,
        count: usize,
        attrs: *mut cudaMemcpyAttributes,
        attrsIdxs: *mut usize,
        numAttrs: usize,
        failIdx: *mut usize,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz", symbol "cudaMemcpyBatchAsync" in 12080..13000;

    /// Enqueues `count` flat copies, which run in any order.
    ///
    /// This is the symbol as the runtimes from 13.0 define it.
    ///
    #[doc = notes!(cuda_batch_attributes)]
    ///
    #[doc = notes!(cuda_batch_stream)]
    ///
    /// # Safety
    #[doc = safety!(batch)]
    /// For the extern, the linked runtime must be one of those versions. The method checks the
    /// version itself, and returns "not supported" (801) on any other.
    pub fn cudaMemcpyBatchAsync_v13000(
        dsts: *const *mut c_void,
        srcs: *const *const c_void,
        sizes: *const usize,
        count: usize,
        attrs: *mut cudaMemcpyAttributes,
        attrsIdxs: *mut usize,
        numAttrs: usize,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz", symbol "cudaMemcpyBatchAsync" in 13000..;

    /// Enqueues 3D copies, which run in any order. `flags` must be 0.
    ///
    /// This is the symbol as the runtimes 12.8 and 12.9 define it. On failure, `failIdx` gets the
    /// index of the copy that caused it, or `usize::MAX` if no single copy did.
    ///
    #[doc = notes!(cuda_batch_stream)]
    ///
    /// # Safety
    #[doc = safety!(batch)]
    /// For the extern, the linked runtime must be one of those versions. The method checks the
    /// version itself, and returns "not supported" (801) on any other.
    pub fn cudaMemcpy3DBatchAsync_v12080(
        numOps: usize,
        opList: *mut cudaMemcpy3DBatchOp,
        failIdx: *mut usize,
        flags: u64,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz", symbol "cudaMemcpy3DBatchAsync" in 12080..13000;

    /// Enqueues 3D copies, which run in any order. `flags` must be 0.
    ///
    /// This is the symbol as the runtimes from 13.0 define it.
    ///
    #[doc = notes!(cuda_batch_stream)]
    ///
    /// # Safety
    #[doc = safety!(batch)]
    /// For the extern, the linked runtime must be one of those versions. The method checks the
    /// version itself, and returns "not supported" (801) on any other.
    pub fn cudaMemcpy3DBatchAsync_v13000(
        numOps: usize,
        opList: *mut cudaMemcpy3DBatchOp,
        flags: u64,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz", symbol "cudaMemcpy3DBatchAsync" in 13000..;

    /// Enqueues one flat copy, with the attributes that a batch takes. From CUDA 13.2.
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub fn cudaMemcpyWithAttributesAsync(
        dst: *mut c_void,
        src: *const c_void,
        size: usize,
        attr: *mut cudaMemcpyAttributes,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";

    /// Enqueues one operation of a 3D batch. `flags` must be 0. From CUDA 13.2.
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub fn cudaMemcpy3DWithAttributesAsync(
        op: *mut cudaMemcpy3DBatchOp,
        flags: u64,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";
}
