c_functions! {
    /// Batches of copies.
    impl Runtime as batches;

    /// Enqueues `count` flat copies, which run in any order.
    ///
    /// This is the symbol as the runtimes 12.8 and 12.9 define it. `failIdx` gets the copy at
    /// fault, or `usize::MAX` if no one copy is. Every copy needs attributes: `attrsIdxs` starts at
    /// 0, rises strictly, and gives the first copy that each entry of `attrs` applies to. The null
    /// and legacy streams are refused. Under capture the call returns 900, and the graph ends well
    /// but lacks the copies.
    ///
    /// # Safety
    #[doc = safety!(batch)]
    /// For the extern, the linked runtime must be of those versions. The method checks that itself,
    /// and returns 801 on the others.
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
    /// This is the symbol as the runtimes from 13.0 define it. Every copy needs attributes:
    /// `attrsIdxs` starts at 0, rises strictly, and gives the first copy that each entry of `attrs`
    /// applies to. The null and legacy streams are refused. Under capture the call returns 900, and
    /// the graph ends well but lacks the copies.
    ///
    /// # Safety
    #[doc = safety!(batch)]
    /// For the extern, the linked runtime must be of those versions. The method checks that itself,
    /// and returns 801 on the others.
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
    /// This is the symbol as the runtimes 12.8 and 12.9 define it. `failIdx` gets the copy at
    /// fault, or `usize::MAX` if no one copy is. The null and legacy streams are refused. Under
    /// capture the call returns 900, and the graph ends well but lacks the copies.
    ///
    /// # Safety
    #[doc = safety!(batch)]
    /// For the extern, the linked runtime must be of those versions. The method checks that itself,
    /// and returns 801 on the others.
    pub fn cudaMemcpy3DBatchAsync_v12080(
        numOps: usize,
        opList: *mut cudaMemcpy3DBatchOp,
        failIdx: *mut usize,
        flags: u64,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz", symbol "cudaMemcpy3DBatchAsync" in 12080..13000;

    /// Enqueues 3D copies, which run in any order. `flags` must be 0.
    ///
    /// This is the symbol as the runtimes from 13.0 define it. The null and legacy streams are
    /// refused. Under capture the call returns 900, and the graph ends well but lacks the copies.
    ///
    /// # Safety
    #[doc = safety!(batch)]
    /// For the extern, the linked runtime must be of those versions. The method checks that itself,
    /// and returns 801 on the others.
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
