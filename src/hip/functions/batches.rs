c_functions! {
    /// Batches of copies.
    impl Runtime as batches;

    /// Enqueues `count` flat copies, which run in any order.
    ///
    /// From HIP 7.1. HIP enqueues the copies one by one, so a failure leaves the earlier ones
    /// enqueued, and `failIdx` gets the index of the one that failed. Stream capture does not
    /// record them. HIP 7.2 returns "not supported" (801) if any attributes are given.
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub fn hipMemcpyBatchAsync(
        dsts: *mut *mut c_void,
        srcs: *mut *mut c_void,
        sizes: *mut usize,
        count: usize,
        attrs: *mut hipMemcpyAttributes,
        attrsIdxs: *mut usize,
        numAttrs: usize,
        failIdx: *mut usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Enqueues 3D copies, which run in any order. `flags` must be 0.
    ///
    /// From HIP 7.1. HIP enqueues the copies one by one, so a failure leaves the earlier ones
    /// enqueued, and `failIdx` gets the index of the one that failed. Stream capture does not
    /// record them.
    ///
    /// For a copy between two buffers, HIP counts only the whole slices that fit in each
    /// allocation. It returns `hipErrorInvalidValue` if those hold fewer bytes than the copy, so
    /// pad the last row and the last slice.
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub fn hipMemcpy3DBatchAsync(
        numOps: usize,
        opList: *mut hipMemcpy3DBatchOp,
        failIdx: *mut usize,
        flags: u64,
        stream: hipStream_t,
    ) -> hipError_t;
}
