c_functions! {
    /// Batches of copies.
    impl Runtime as batches;

    /// Enqueues `count` flat copies, which run in any order.
    ///
    /// From HIP 7.1. After a failure, `failIdx` is the index of the copy at fault, but it does not
    /// say what was enqueued: HIP 7.2 has enqueued the earlier copies, and later versions check the
    /// whole batch first. So send the whole batch again, and never resume at that index. Stream
    /// capture does not record the copies. HIP 7.2 returns "not supported" (801) if any attributes are given.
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
    /// From HIP 7.1. After a failure, `failIdx` is the index of the copy at fault. The earlier
    /// copies may or may not be enqueued, so send the whole batch again, and never resume at that
    /// index. Stream capture does not record the copies.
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
