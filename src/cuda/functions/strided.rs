c_functions! {
    /// 2D and 3D copies.
    impl Driver as strided;

    /// Does a 2D copy.
    ///
    /// Within one GPU, the driver may refuse a pitch that [`cuMemAllocPitch_v2`] did not give.
    /// [`cuMemcpy2DUnaligned_v2`] and the 3D copies take any.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor)]
    pub fn cuMemcpy2D_v2(pCopy: *const CUDA_MEMCPY2D) -> CUresult, twin "_ptds";

    /// Does a 2D copy, with no demands on the pitches' alignment.
    ///
    /// It may be slower than [`cuMemcpy2D_v2`].
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor)]
    pub fn cuMemcpy2DUnaligned_v2(pCopy: *const CUDA_MEMCPY2D) -> CUresult, twin "_ptds";

    /// Enqueues a 2D copy.
    ///
    /// Within one GPU, the driver may refuse a pitch that [`cuMemAllocPitch_v2`] did not give.
    /// [`cuMemcpy2DUnaligned_v2`] and the 3D copies take any.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor, stream)]
    pub fn cuMemcpy2DAsync_v2(
        pCopy: *const CUDA_MEMCPY2D,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Does a 3D copy.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor)]
    pub fn cuMemcpy3D_v2(pCopy: *const CUDA_MEMCPY3D) -> CUresult, twin "_ptds";

    /// Enqueues a 3D copy.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor, stream)]
    pub fn cuMemcpy3DAsync_v2(
        pCopy: *const CUDA_MEMCPY3D,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Does a 3D copy between two contexts.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor)]
    pub fn cuMemcpy3DPeer(pCopy: *const CUDA_MEMCPY3D_PEER) -> CUresult, twin "_ptds";

    /// Enqueues a 3D copy between two contexts.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(descriptor, stream)]
    pub fn cuMemcpy3DPeerAsync(
        pCopy: *const CUDA_MEMCPY3D_PEER,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";
}
