c_functions! {
    /// Devices, versions and errors.
    impl Runtime as devices;

    /// Gets the runtime's version, as major × 1000 + minor × 10. Before CUDA 12 it needs a driver.
    ///
    /// # Safety
    /// `runtimeVersion` must be valid for a write.
    pub fn cudaRuntimeGetVersion(runtimeVersion: *mut c_int) -> cudaError_t;

    /// Gets the driver's version in the same form as the runtime's, or 0 if there is no driver.
    ///
    /// # Safety
    /// `driverVersion` must be valid for a write.
    pub fn cudaDriverGetVersion(driverVersion: *mut c_int) -> cudaError_t;

    /// Counts the GPUs.
    ///
    /// # Safety
    /// `count` must be valid for a write.
    pub fn cudaGetDeviceCount(count: *mut c_int) -> cudaError_t;

    /// Makes a GPU's primary context current on this thread.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn cudaSetDevice(device: c_int) -> cudaError_t;

    /// Gets the ordinal of this thread's GPU.
    ///
    /// # Safety
    /// `device` must be valid for a write.
    pub fn cudaGetDevice(device: *mut c_int) -> cudaError_t;

    /// Waits for all work on this thread's GPU.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn cudaDeviceSynchronize() -> cudaError_t;

    /// Returns and clears this thread's last error.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn cudaGetLastError() -> cudaError_t;

    /// Returns a status's name as a static C string.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn cudaGetErrorName(error: cudaError_t) -> *const c_char;

    /// Returns a status's description as a static C string.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn cudaGetErrorString(error: cudaError_t) -> *const c_char;

    /// Gets 1 if the first GPU can reach the second one's memory directly, or else 0.
    ///
    /// # Safety
    /// `canAccessPeer` must be valid for a write.
    pub fn cudaDeviceCanAccessPeer(
        canAccessPeer: *mut c_int,
        device: c_int,
        peerDevice: c_int,
    ) -> cudaError_t;

    /// Lets this thread's GPU reach a peer's memory directly. The flags must be 0.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn cudaDeviceEnablePeerAccess(peerDevice: c_int, flags: c_uint) -> cudaError_t;

    /// Stops this thread's GPU from reaching a peer's memory directly.
    ///
    /// # Safety
    /// No pending work may rely on the access.
    pub fn cudaDeviceDisablePeerAccess(peerDevice: c_int) -> cudaError_t;
}
