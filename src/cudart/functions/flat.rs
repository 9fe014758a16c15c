c_functions! {
    /// Flat copies.
    impl Runtime as flat;

    /// Copies a run of bytes between any two kinds of memory.
    ///
    /// A `kind` that contradicts the pointers is undefined.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cudaMemcpy(
        dst: *mut c_void,
        src: *const c_void,
        count: usize,
        kind: cudaMemcpyKind,
    ) -> cudaError_t, twin "_ptds";

    /// Copies a run of bytes between any two kinds of memory, in the order of a stream.
    ///
    /// A `kind` that contradicts the pointers is undefined.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn cudaMemcpyAsync(
        dst: *mut c_void,
        src: *const c_void,
        count: usize,
        kind: cudaMemcpyKind,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";

    /// Copies a run of bytes between two GPUs.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cudaMemcpyPeer(
        dst: *mut c_void,
        dstDevice: c_int,
        src: *const c_void,
        srcDevice: c_int,
        count: usize,
    ) -> cudaError_t;

    /// Copies a run of bytes between two GPUs, in the order of a stream.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn cudaMemcpyPeerAsync(
        dst: *mut c_void,
        dstDevice: c_int,
        src: *const c_void,
        srcDevice: c_int,
        count: usize,
        stream: cudaStream_t,
    ) -> cudaError_t;
}
