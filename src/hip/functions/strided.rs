c_functions! {
    /// 2D and 3D copies.
    impl Runtime as strided;

    /// Does a 2D copy.
    ///
    #[doc = notes!(hip_pinned_destination)]
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor)]
    pub fn hipMemcpyParam2D(pCopy: *const hip_Memcpy2D) -> hipError_t;

    /// Enqueues a 2D copy.
    ///
    /// **Do not capture this call.** HIP 6.0 and 6.1 then use the source's pitch for both sides,
    /// and later versions misread an array's width or crash. Capture [`hipMemcpy3DAsync`] instead.
    /// Before HIP 6.3, [`hipStreamLegacy`] crashes this call, so pass null.
    ///
    #[doc = notes!(hip_pinned_destination)]
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor, stream)]
    pub fn hipMemcpyParam2DAsync(pCopy: *const hip_Memcpy2D, stream: hipStream_t) -> hipError_t;

    /// Does a 2D copy, with no demands on the pitches' alignment.
    ///
    #[doc = notes!(hip_pinned_destination)]
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor)]
    pub fn hipDrvMemcpy2DUnaligned(pCopy: *const hip_Memcpy2D) -> hipError_t;

    /// Does a 3D copy.
    ///
    #[doc = notes!(hip_pinned_destination)]
    ///
    /// With a pitch of 0, HIP takes the rows to be packed and ignores the slice height.
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor)]
    ///
    #[doc = safety!(hip_overwrites)]
    pub fn hipDrvMemcpy3D(pCopy: *const HIP_MEMCPY3D) -> hipError_t, overwrites pCopy;

    /// Enqueues a 3D copy.
    ///
    #[doc = notes!(hip_not_captured)]
    ///
    /// Before HIP 6.3, [`hipStreamLegacy`] is an error here, so pass null.
    ///
    #[doc = notes!(hip_pinned_destination)]
    ///
    /// With a pitch of 0, HIP takes the rows to be packed and ignores the slice height.
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor, stream)]
    ///
    #[doc = safety!(hip_overwrites)]
    pub fn hipDrvMemcpy3DAsync(
        pCopy: *const HIP_MEMCPY3D,
        stream: hipStream_t,
    ) -> hipError_t, overwrites pCopy;

    /// Does a 3D copy.
    ///
    #[doc = notes!(hip_parms)]
    ///
    /// HIP checks an empty copy too, so one with dummy addresses needs the kind `hipMemcpyDefault`.
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor)]
    pub fn hipMemcpy3D(p: *const hipMemcpy3DParms) -> hipError_t, twin "_spt";

    /// Enqueues a 3D copy.
    ///
    /// Before HIP 6.3, [`hipStreamLegacy`] crashes this call, so pass null.
    ///
    #[doc = notes!(hip_parms)]
    ///
    /// HIP checks an empty copy too, so one with dummy addresses needs the kind `hipMemcpyDefault`.
    ///
    #[doc = notes!(hip_graph_copy)]
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor, stream)]
    pub fn hipMemcpy3DAsync(
        p: *const hipMemcpy3DParms,
        stream: hipStream_t,
    ) -> hipError_t, twin "_spt";

    /// Does a 3D copy between two GPUs. From HIP 7.1.
    ///
    #[doc = notes!(hip_parms)]
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor)]
    pub fn hipMemcpy3DPeer(p: *mut hipMemcpy3DPeerParms) -> hipError_t;

    /// Enqueues a 3D copy between two GPUs. From HIP 7.1.
    ///
    #[doc = notes!(hip_not_captured)]
    ///
    #[doc = notes!(hip_parms)]
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor, stream)]
    pub fn hipMemcpy3DPeerAsync(p: *mut hipMemcpy3DPeerParms, stream: hipStream_t) -> hipError_t;

    /// Copies rows between two buffers. The width counts bytes. A pitch must be at least the width,
    /// so 0 does not mean packed.
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpy2D(
        dst: *mut c_void,
        dpitch: usize,
        src: *const c_void,
        spitch: usize,
        width: usize,
        height: usize,
        kind: hipMemcpyKind,
    ) -> hipError_t, twin "_spt";

    /// Copies rows between two buffers, in the order of a stream. The width counts bytes. A pitch
    /// must be at least the width, so 0 does not mean packed.
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn hipMemcpy2DAsync(
        dst: *mut c_void,
        dpitch: usize,
        src: *const c_void,
        spitch: usize,
        width: usize,
        height: usize,
        kind: hipMemcpyKind,
        stream: hipStream_t,
    ) -> hipError_t, twin "_spt";

    /// Copies rows from a buffer to an array. The width and `wOffset` count bytes.
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpy2DToArray(
        dst: hipArray_t,
        wOffset: usize,
        hOffset: usize,
        src: *const c_void,
        spitch: usize,
        width: usize,
        height: usize,
        kind: hipMemcpyKind,
    ) -> hipError_t, twin "_spt";

    /// Copies rows from a buffer to an array, in the order of a stream. The width and `wOffset`
    /// count bytes.
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn hipMemcpy2DToArrayAsync(
        dst: hipArray_t,
        wOffset: usize,
        hOffset: usize,
        src: *const c_void,
        spitch: usize,
        width: usize,
        height: usize,
        kind: hipMemcpyKind,
        stream: hipStream_t,
    ) -> hipError_t, twin "_spt";

    /// Copies rows from an array to a buffer. The width and `wOffset` count bytes.
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpy2DFromArray(
        dst: *mut c_void,
        dpitch: usize,
        src: hipArray_const_t,
        wOffset: usize,
        hOffset: usize,
        width: usize,
        height: usize,
        kind: hipMemcpyKind,
    ) -> hipError_t, twin "_spt";

    /// Copies rows from an array to a buffer, in the order of a stream. The width and `wOffset`
    /// count bytes.
    ///
    #[doc = notes!(hip_rows)]
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn hipMemcpy2DFromArrayAsync(
        dst: *mut c_void,
        dpitch: usize,
        src: hipArray_const_t,
        wOffset: usize,
        hOffset: usize,
        width: usize,
        height: usize,
        kind: hipMemcpyKind,
        stream: hipStream_t,
    ) -> hipError_t, twin "_spt";

    /// Copies rows between two arrays. The width and the `wOffset`s count bytes.
    ///
    /// From HIP 6.2.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpy2DArrayToArray(
        dst: hipArray_t,
        wOffsetDst: usize,
        hOffsetDst: usize,
        src: hipArray_const_t,
        wOffsetSrc: usize,
        hOffsetSrc: usize,
        width: usize,
        height: usize,
        kind: hipMemcpyKind,
    ) -> hipError_t;
}
