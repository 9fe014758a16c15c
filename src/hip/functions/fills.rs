c_functions! {
    /// Fills.
    impl Runtime as fills;

    /// Sets a run of bytes to the low byte of `value`.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn hipMemset(dst: *mut c_void, value: c_int, sizeBytes: usize) -> hipError_t, twin "_spt";

    /// Sets a run of bytes to the low byte of `value`, in the order of a stream.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn hipMemsetAsync(
        dst: *mut c_void,
        value: c_int,
        sizeBytes: usize,
        stream: hipStream_t,
    ) -> hipError_t, twin "_spt";

    /// Sets rows of `width` bytes to the low byte of `value`.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn hipMemset2D(
        dst: *mut c_void,
        pitch: usize,
        value: c_int,
        width: usize,
        height: usize,
    ) -> hipError_t, twin "_spt";

    /// Sets rows of `width` bytes to the low byte of `value`, in the order of a stream.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn hipMemset2DAsync(
        dst: *mut c_void,
        pitch: usize,
        value: c_int,
        width: usize,
        height: usize,
        stream: hipStream_t,
    ) -> hipError_t, twin "_spt";

    /// Sets a volume, whose width counts bytes, to the low byte of `value`.
    ///
    /// If the pitch equals the width, HIP fills one run of bytes and ignores `ysize`.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn hipMemset3D(
        pitchedDevPtr: hipPitchedPtr,
        value: c_int,
        extent: hipExtent,
    ) -> hipError_t, twin "_spt";

    /// Sets a volume, whose width counts bytes, to the low byte of `value`, in the order of a
    /// stream.
    ///
    /// If the pitch equals the width, HIP fills one run of bytes and ignores `ysize`. Under
    /// capture, HIP 6.0 succeeds but records nothing.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn hipMemset3DAsync(
        pitchedDevPtr: hipPitchedPtr,
        value: c_int,
        extent: hipExtent,
        stream: hipStream_t,
    ) -> hipError_t, twin "_spt";

    /// Sets a run of 8-bit elements to one value. The length counts elements.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn hipMemsetD8(dest: hipDeviceptr_t, value: c_uchar, count: usize) -> hipError_t;

    /// Sets a run of 8-bit elements to one value, in the order of a stream. The length counts
    /// elements.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn hipMemsetD8Async(
        dest: hipDeviceptr_t,
        value: c_uchar,
        count: usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Sets rows of 8-bit elements to one value.
    ///
    /// From HIP 7.1.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn hipMemsetD2D8(
        dst: hipDeviceptr_t,
        dstPitch: usize,
        value: c_uchar,
        width: usize,
        height: usize,
    ) -> hipError_t;

    /// Sets rows of 8-bit elements to one value, in the order of a stream.
    ///
    /// From HIP 7.1.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn hipMemsetD2D8Async(
        dst: hipDeviceptr_t,
        dstPitch: usize,
        value: c_uchar,
        width: usize,
        height: usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Sets a run of 16-bit elements to one value. The length counts elements. The address must be
    /// a multiple of 2.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn hipMemsetD16(dest: hipDeviceptr_t, value: c_ushort, count: usize) -> hipError_t;

    /// Sets a run of 16-bit elements to one value, in the order of a stream. The length counts
    /// elements. The address must be a multiple of 2.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn hipMemsetD16Async(
        dest: hipDeviceptr_t,
        value: c_ushort,
        count: usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Sets rows of 16-bit elements to one value. Both the address and the pitch must be multiples
    /// of 2.
    ///
    /// From HIP 7.1. In HIP 7.2 the width counts elements, as in CUDA, but in other versions of
    /// AMD's source it counts bytes.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn hipMemsetD2D16(
        dst: hipDeviceptr_t,
        dstPitch: usize,
        value: c_ushort,
        width: usize,
        height: usize,
    ) -> hipError_t;

    /// Sets rows of 16-bit elements to one value, in the order of a stream. Both the address and
    /// the pitch must be multiples of 2.
    ///
    /// From HIP 7.1. In HIP 7.2 the width counts elements, as in CUDA, but in other versions of
    /// AMD's source it counts bytes. According to AMD's source, a captured call fills single bytes
    /// instead of elements.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn hipMemsetD2D16Async(
        dst: hipDeviceptr_t,
        dstPitch: usize,
        value: c_ushort,
        width: usize,
        height: usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Sets a run of 32-bit elements to one value. The length counts elements. The address must be
    /// a multiple of 4.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn hipMemsetD32(dest: hipDeviceptr_t, value: c_int, count: usize) -> hipError_t;

    /// Sets a run of 32-bit elements to one value, in the order of a stream. The length counts
    /// elements. The address must be a multiple of 4.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn hipMemsetD32Async(
        dst: hipDeviceptr_t,
        value: c_int,
        count: usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Sets rows of 32-bit elements to one value. Both the address and the pitch must be multiples
    /// of 4.
    ///
    /// From HIP 7.1. In HIP 7.2 the width counts elements, as in CUDA, but in other versions of
    /// AMD's source it counts bytes.
    ///
    /// # Safety
    #[doc = safety!(fill)]
    pub fn hipMemsetD2D32(
        dst: hipDeviceptr_t,
        dstPitch: usize,
        value: c_uint,
        width: usize,
        height: usize,
    ) -> hipError_t;

    /// Sets rows of 32-bit elements to one value, in the order of a stream. Both the address and
    /// the pitch must be multiples of 4.
    ///
    /// From HIP 7.1. In HIP 7.2 the width counts elements, as in CUDA, but in other versions of
    /// AMD's source it counts bytes. According to AMD's source, a captured call fills single bytes
    /// instead of elements.
    ///
    /// # Safety
    #[doc = safety!(fill, stream)]
    pub fn hipMemsetD2D32Async(
        dst: hipDeviceptr_t,
        dstPitch: usize,
        value: c_uint,
        width: usize,
        height: usize,
        stream: hipStream_t,
    ) -> hipError_t;
}
