c_functions! {
    /// Fills.
    impl Driver as fills;

    /// Sets a run of 8-bit elements to one value. The length counts elements.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn cuMemsetD8_v2(dstDevice: CUdeviceptr, uc: c_uchar, N: usize) -> CUresult, twin "_ptds";

    /// Sets a run of 8-bit elements to one value, in the order of a stream. The length counts
    /// elements.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn cuMemsetD8Async(
        dstDevice: CUdeviceptr,
        uc: c_uchar,
        N: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Sets rows of 8-bit elements to one value.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn cuMemsetD2D8_v2(
        dstDevice: CUdeviceptr,
        dstPitch: usize,
        uc: c_uchar,
        Width: usize,
        Height: usize,
    ) -> CUresult, twin "_ptds";

    /// Sets rows of 8-bit elements to one value, in the order of a stream.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn cuMemsetD2D8Async(
        dstDevice: CUdeviceptr,
        dstPitch: usize,
        uc: c_uchar,
        Width: usize,
        Height: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Sets a run of 16-bit elements to one value. The length counts elements. The address must be
    /// a multiple of 2.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn cuMemsetD16_v2(dstDevice: CUdeviceptr, us: c_ushort, N: usize) -> CUresult, twin "_ptds";

    /// Sets a run of 16-bit elements to one value, in the order of a stream. The length counts
    /// elements. The address must be a multiple of 2.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn cuMemsetD16Async(
        dstDevice: CUdeviceptr,
        us: c_ushort,
        N: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Sets rows of 16-bit elements to one value. Both the address and the pitch must be multiples
    /// of 2.
    ///
    /// The width counts elements.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn cuMemsetD2D16_v2(
        dstDevice: CUdeviceptr,
        dstPitch: usize,
        us: c_ushort,
        Width: usize,
        Height: usize,
    ) -> CUresult, twin "_ptds";

    /// Sets rows of 16-bit elements to one value, in the order of a stream. Both the address and
    /// the pitch must be multiples of 2.
    ///
    /// The width counts elements.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn cuMemsetD2D16Async(
        dstDevice: CUdeviceptr,
        dstPitch: usize,
        us: c_ushort,
        Width: usize,
        Height: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Sets a run of 32-bit elements to one value. The length counts elements. The address must be
    /// a multiple of 4.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn cuMemsetD32_v2(dstDevice: CUdeviceptr, ui: c_uint, N: usize) -> CUresult, twin "_ptds";

    /// Sets a run of 32-bit elements to one value, in the order of a stream. The length counts
    /// elements. The address must be a multiple of 4.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn cuMemsetD32Async(
        dstDevice: CUdeviceptr,
        ui: c_uint,
        N: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Sets rows of 32-bit elements to one value. Both the address and the pitch must be multiples
    /// of 4.
    ///
    /// The width counts elements.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn cuMemsetD2D32_v2(
        dstDevice: CUdeviceptr,
        dstPitch: usize,
        ui: c_uint,
        Width: usize,
        Height: usize,
    ) -> CUresult, twin "_ptds";

    /// Sets rows of 32-bit elements to one value, in the order of a stream. Both the address and
    /// the pitch must be multiples of 4.
    ///
    /// The width counts elements.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn cuMemsetD2D32Async(
        dstDevice: CUdeviceptr,
        dstPitch: usize,
        ui: c_uint,
        Width: usize,
        Height: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";
}
