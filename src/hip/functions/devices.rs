c_functions! {
    /// Devices, versions and errors.
    impl Runtime as devices;

    /// Starts the runtime. `flags` must be 0.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn hipInit(flags: c_uint) -> hipError_t;

    /// Gets the runtime's version, as major × 10⁷ + minor × 10⁵ + patch.
    ///
    /// # Safety
    /// `runtimeVersion` must be valid for a write.
    pub fn hipRuntimeGetVersion(runtimeVersion: *mut c_int) -> hipError_t;

    /// Gets the driver's version in the same form as the runtime's.
    ///
    /// # Safety
    /// `driverVersion` must be valid for a write.
    pub fn hipDriverGetVersion(driverVersion: *mut c_int) -> hipError_t;

    /// Counts the GPUs.
    ///
    /// # Safety
    /// `count` must be valid for a write.
    pub fn hipGetDeviceCount(count: *mut c_int) -> hipError_t;

    /// Gets the handle of a GPU.
    ///
    /// # Safety
    /// `device` must be valid for a write.
    pub fn hipDeviceGet(device: *mut hipDevice_t, ordinal: c_int) -> hipError_t;

    /// Gets a GPU's name as a C string.
    ///
    /// # Safety
    /// `name` must be valid for writing `len` bytes.
    pub fn hipDeviceGetName(name: *mut c_char, len: c_int, device: hipDevice_t) -> hipError_t;

    /// Selects this thread's GPU, and with it the primary context.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn hipSetDevice(deviceId: c_int) -> hipError_t;

    /// Gets the ordinal of this thread's GPU.
    ///
    /// # Safety
    /// `deviceId` must be valid for a write.
    pub fn hipGetDevice(deviceId: *mut c_int) -> hipError_t;

    /// Waits for all work on this thread's GPU.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn hipDeviceSynchronize() -> hipError_t;

    /// Returns and clears this thread's last error.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn hipGetLastError() -> hipError_t;

    /// The same as [`hipGetLastError`], but the error stays.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn hipPeekAtLastError() -> hipError_t;

    /// Returns a status's name as a static C string.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn hipGetErrorName(error: hipError_t) -> *const c_char;

    /// Returns a status's description as a static C string.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn hipGetErrorString(error: hipError_t) -> *const c_char;

    /// Gets 1 if the first GPU can reach the second one's memory directly, or else 0.
    ///
    /// # Safety
    /// `canAccessPeer` must be valid for a write.
    pub fn hipDeviceCanAccessPeer(
        canAccessPeer: *mut c_int,
        deviceId: c_int,
        peerDeviceId: c_int,
    ) -> hipError_t;

    /// Lets this thread's GPU reach a peer's memory directly. The flags must be 0.
    ///
    /// # Safety
    /// Nothing is required beyond a working library.
    pub fn hipDeviceEnablePeerAccess(peerDeviceId: c_int, flags: c_uint) -> hipError_t;

    /// Stops this thread's GPU from reaching a peer's memory directly.
    ///
    /// # Safety
    /// No pending work may rely on the access.
    pub fn hipDeviceDisablePeerAccess(peerDeviceId: c_int) -> hipError_t;

    /// Gives one property of a GPU.
    ///
    /// # Safety
    /// `pi` must be valid for a write.
    pub fn hipDeviceGetAttribute(
        pi: *mut c_int,
        attr: hipDeviceAttribute_t,
        deviceId: c_int,
    ) -> hipError_t;
}
