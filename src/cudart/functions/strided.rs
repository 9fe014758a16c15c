c_functions! {
    /// 2D and 3D copies.
    impl Runtime as strided;

    /// Does a 3D copy.
    ///
    /// A `kind` that contradicts the pointers is undefined. With an array on either side, the width
    /// and both sides' x count its elements.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor)]
    pub fn cudaMemcpy3D(p: *const cudaMemcpy3DParms) -> cudaError_t, twin "_ptds";

    /// Enqueues a 3D copy.
    ///
    /// A `kind` that contradicts the pointers is undefined. With an array on either side, the width
    /// and both sides' x count its elements.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor, stream)]
    pub fn cudaMemcpy3DAsync(
        p: *const cudaMemcpy3DParms,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";

    /// Does a 3D copy between two GPUs.
    ///
    /// With an array on either side, the width and both sides' x count its elements.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor)]
    pub fn cudaMemcpy3DPeer(p: *const cudaMemcpy3DPeerParms) -> cudaError_t, twin "_ptds";

    /// Enqueues a 3D copy between two GPUs.
    ///
    /// With an array on either side, the width and both sides' x count its elements.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor, stream)]
    pub fn cudaMemcpy3DPeerAsync(
        p: *const cudaMemcpy3DPeerParms,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";

    /// Copies rows between two buffers. The width counts bytes. A pitch must be at least the width,
    /// so 0 does not mean packed.
    ///
    /// A `kind` that contradicts the pointers is undefined.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cudaMemcpy2D(
        dst: *mut c_void,
        dpitch: usize,
        src: *const c_void,
        spitch: usize,
        width: usize,
        height: usize,
        kind: cudaMemcpyKind,
    ) -> cudaError_t, twin "_ptds";

    /// Copies rows between two buffers, in the order of a stream. The width counts bytes. A pitch
    /// must be at least the width, so 0 does not mean packed.
    ///
    /// A `kind` that contradicts the pointers is undefined.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn cudaMemcpy2DAsync(
        dst: *mut c_void,
        dpitch: usize,
        src: *const c_void,
        spitch: usize,
        width: usize,
        height: usize,
        kind: cudaMemcpyKind,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";

    /// Copies rows from a buffer to an array. The width and `wOffset` count bytes.
    ///
    /// A `kind` that contradicts the pointers is undefined.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cudaMemcpy2DToArray(
        dst: cudaArray_t,
        wOffset: usize,
        hOffset: usize,
        src: *const c_void,
        spitch: usize,
        width: usize,
        height: usize,
        kind: cudaMemcpyKind,
    ) -> cudaError_t, twin "_ptds";

    /// Copies rows from a buffer to an array, in the order of a stream. The width and `wOffset`
    /// count bytes.
    ///
    /// A `kind` that contradicts the pointers is undefined.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn cudaMemcpy2DToArrayAsync(
        dst: cudaArray_t,
        wOffset: usize,
        hOffset: usize,
        src: *const c_void,
        spitch: usize,
        width: usize,
        height: usize,
        kind: cudaMemcpyKind,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";

    /// Copies rows from an array to a buffer. The width and `wOffset` count bytes.
    ///
    /// A `kind` that contradicts the pointers is undefined.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cudaMemcpy2DFromArray(
        dst: *mut c_void,
        dpitch: usize,
        src: cudaArray_const_t,
        wOffset: usize,
        hOffset: usize,
        width: usize,
        height: usize,
        kind: cudaMemcpyKind,
    ) -> cudaError_t, twin "_ptds";

    /// Copies rows from an array to a buffer, in the order of a stream. The width and `wOffset`
    /// count bytes.
    ///
    /// A `kind` that contradicts the pointers is undefined.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn cudaMemcpy2DFromArrayAsync(
        dst: *mut c_void,
        dpitch: usize,
        src: cudaArray_const_t,
        wOffset: usize,
        hOffset: usize,
        width: usize,
        height: usize,
        kind: cudaMemcpyKind,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";

    /// Copies rows between two arrays. The width and the `wOffset`s count bytes.
    ///
    /// A `kind` that contradicts the pointers is undefined.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cudaMemcpy2DArrayToArray(
        dst: cudaArray_t,
        wOffsetDst: usize,
        hOffsetDst: usize,
        src: cudaArray_const_t,
        wOffsetSrc: usize,
        hOffsetSrc: usize,
        width: usize,
        height: usize,
        kind: cudaMemcpyKind,
    ) -> cudaError_t, twin "_ptds";
}
