c_functions! {
    /// Devices, versions and errors.
    impl Driver as devices;

    /// Starts the driver. `Flags` must be 0.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn cuInit(Flags: c_uint) -> CUresult;

    /// Gets the newest CUDA that the driver runs, as major × 1000 + minor × 10.
    ///
    /// # Safety
    /// `driverVersion` must be valid for a write.
    pub fn cuDriverGetVersion(driverVersion: *mut c_int) -> CUresult;

    /// Counts the GPUs.
    ///
    /// # Safety
    /// `count` must be valid for a write.
    pub fn cuDeviceGetCount(count: *mut c_int) -> CUresult;

    /// Gets the handle of a GPU.
    ///
    /// # Safety
    /// `device` must be valid for a write.
    pub fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int) -> CUresult;

    /// Gets a GPU's name as a C string.
    ///
    /// # Safety
    /// `name` must be valid for writing `len` bytes.
    pub fn cuDeviceGetName(name: *mut c_char, len: c_int, dev: CUdevice) -> CUresult;

    /// Takes a reference to the context that the runtime and other libraries share on a GPU.
    ///
    /// # Safety
    /// `pctx` must be valid for a write.
    pub fn cuDevicePrimaryCtxRetain(pctx: *mut CUcontext, dev: CUdevice) -> CUresult;

    /// Releases a reference to a GPU's primary context. Releasing the last one destroys the context
    /// and all that it owns.
    ///
    /// # Safety
    /// The caller must hold the reference, and must not rely on it afterwards.
    pub fn cuDevicePrimaryCtxRelease_v2(dev: CUdevice) -> CUresult;

    /// Sets the context that this thread's calls use.
    ///
    /// # Safety
    /// `ctx` must be live or null.
    pub fn cuCtxSetCurrent(ctx: CUcontext) -> CUresult;

    /// Gets this thread's context, or null.
    ///
    /// # Safety
    /// `pctx` must be valid for a write.
    pub fn cuCtxGetCurrent(pctx: *mut CUcontext) -> CUresult;

    /// Waits for all work in the current context.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn cuCtxSynchronize() -> CUresult;

    /// Gets a status's name as a static C string. On failure there is no string.
    ///
    /// # Safety
    /// `pStr` must be valid for a write.
    pub fn cuGetErrorName(error: CUresult, pStr: *mut *const c_char) -> CUresult;

    /// Gets a status's description as a static C string. On failure there is no string.
    ///
    /// # Safety
    /// `pStr` must be valid for a write.
    pub fn cuGetErrorString(error: CUresult, pStr: *mut *const c_char) -> CUresult;

    /// Gets 1 if the first GPU can reach the second one's memory directly, or else 0.
    ///
    /// # Safety
    /// `canAccessPeer` must be valid for a write.
    pub fn cuDeviceCanAccessPeer(
        canAccessPeer: *mut c_int,
        dev: CUdevice,
        peerDev: CUdevice,
    ) -> CUresult;

    /// Lets this thread's GPU reach a peer's memory directly. The flags must be 0.
    ///
    /// # Safety
    /// `peerContext` must be live.
    pub fn cuCtxEnablePeerAccess(peerContext: CUcontext, Flags: c_uint) -> CUresult;

    /// Stops this thread's GPU from reaching a peer's memory directly.
    ///
    /// # Safety
    /// `peerContext` must be live, and no pending work may rely on the access.
    pub fn cuCtxDisablePeerAccess(peerContext: CUcontext) -> CUresult;

    /// Makes a context current on this thread, and remembers the one that was.
    ///
    /// # Safety
    /// `ctx` must be live.
    pub fn cuCtxPushCurrent_v2(ctx: CUcontext) -> CUresult;

    /// Undoes the last push, and gets the context that was current.
    ///
    /// # Safety
    /// `pctx` must be null or valid for a write.
    pub fn cuCtxPopCurrent_v2(pctx: *mut CUcontext) -> CUresult;

    /// Gets the GPU of the current context.
    ///
    /// # Safety
    /// `device` must be valid for a write.
    pub fn cuCtxGetDevice(device: *mut CUdevice) -> CUresult;

    /// Gets a context's id. A later context may reuse its address, but no other context of this
    /// process will have its id. From CUDA 12.0.
    ///
    /// # Safety
    /// `ctxId` must be valid for a write. `ctx` must be live.
    pub fn cuCtxGetId(ctx: CUcontext, ctxId: *mut u64) -> CUresult;

    /// Gets one property of a GPU.
    ///
    /// # Safety
    /// `pi` must be valid for a write.
    pub fn cuDeviceGetAttribute(
        pi: *mut c_int,
        attrib: CUdevice_attribute,
        dev: CUdevice,
    ) -> CUresult;
}
