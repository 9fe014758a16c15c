c_functions! {
    /// Kernels.
    impl Runtime as kernels;

    /// Loads compiled kernels for the current GPU.
    ///
    /// # Safety
    /// `module` must be valid for a write. `image` must point to a whole code object or bundle, and
    /// stay valid while the module is loaded.
    pub fn hipModuleLoadData(module: *mut hipModule_t, image: *const c_void) -> hipError_t;

    /// Unloads a module.
    ///
    /// # Safety
    /// `module` must be live, and no pending work, graph or later call may use its kernels.
    pub fn hipModuleUnload(module: hipModule_t) -> hipError_t;

    /// Finds a kernel in a module.
    ///
    /// # Safety
    /// `function` must be valid for a write, `module` live, and `kname` a C string.
    pub fn hipModuleGetFunction(
        function: *mut hipFunction_t,
        module: hipModule_t,
        kname: *const c_char,
    ) -> hipError_t;

    /// Enqueues a kernel. Its parameters are read before the call returns. Each dimension of the
    /// grid must have fewer than 2³² threads.
    ///
    /// # Safety
    /// `f` must be live, and the stream live or a default one. Either `kernelParams` has one
    /// pointer to a value for each parameter of the kernel and `extra` is null, or `extra` holds
    /// the parameters. The kernel must be sound to run with those parameters and these dimensions.
    pub fn hipModuleLaunchKernel(
        f: hipFunction_t,
        gridDimX: c_uint,
        gridDimY: c_uint,
        gridDimZ: c_uint,
        blockDimX: c_uint,
        blockDimY: c_uint,
        blockDimZ: c_uint,
        sharedMemBytes: c_uint,
        stream: hipStream_t,
        kernelParams: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) -> hipError_t;
}
