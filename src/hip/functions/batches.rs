c_functions! {
    /// Batches of copies.
    impl Runtime as batches;

    /// Enqueues `count` flat copies, which run in any order.
    ///
    /// From HIP 7.1. It is a loop of single copies, so a failure leaves the earlier ones enqueued,
    /// and capture misses it. `failIdx` gets the copy at fault. HIP 7.2 returns 801 if any
    /// attributes are given.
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
    /// From HIP 7.1. It is a loop of single copies, so a failure leaves the earlier ones enqueued,
    /// and capture misses it. `failIdx` gets the copy at fault. Between two buffers, HIP returns
    /// error 1 unless the whole slices that fit in each allocation hold at least as many bytes as
    /// the copy, so pad the last row and slice.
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
