c_functions! {
    /// Fills.
    impl Runtime as fills;

    /// Sets a run of bytes to the low byte of `value`.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn cudaMemset(devPtr: *mut c_void, value: c_int, count: usize) -> cudaError_t, twin "_ptds";

    /// Sets a run of bytes to the low byte of `value`, in the order of a stream.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn cudaMemsetAsync(
        devPtr: *mut c_void,
        value: c_int,
        count: usize,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";

    /// Sets rows of `width` bytes to the low byte of `value`.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn cudaMemset2D(
        devPtr: *mut c_void,
        pitch: usize,
        value: c_int,
        width: usize,
        height: usize,
    ) -> cudaError_t, twin "_ptds";

    /// Sets rows of `width` bytes to the low byte of `value`, in the order of a stream.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn cudaMemset2DAsync(
        devPtr: *mut c_void,
        pitch: usize,
        value: c_int,
        width: usize,
        height: usize,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";

    /// Sets a volume, whose width counts bytes, to the low byte of `value`.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn cudaMemset3D(
        pitchedDevPtr: cudaPitchedPtr,
        value: c_int,
        extent: cudaExtent,
    ) -> cudaError_t, twin "_ptds";

    /// Sets a volume, whose width counts bytes, to the low byte of `value`, in the order of a
    /// stream.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn cudaMemset3DAsync(
        pitchedDevPtr: cudaPitchedPtr,
        value: c_int,
        extent: cudaExtent,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";
}
