c_functions! {
    /// Kernels.
    impl Driver as kernels;

    /// Loads compiled kernels, or compiles PTX, into the current context.
    ///
    /// # Safety
    /// `module` must be valid for a write. `image` must point to a whole cubin or fatbin, or to PTX
    /// that ends with a zero byte.
    pub fn cuModuleLoadData(module: *mut CUmodule, image: *const c_void) -> CUresult;

    /// Unloads a module.
    ///
    /// # Safety
    /// `hmod` must be live, and no pending work, graph or later call may use its kernels.
    pub fn cuModuleUnload(hmod: CUmodule) -> CUresult;

    /// Finds a kernel in a module.
    ///
    /// # Safety
    /// `hfunc` must be valid for a write, `hmod` live, and `name` a C string.
    pub fn cuModuleGetFunction(
        hfunc: *mut CUfunction,
        hmod: CUmodule,
        name: *const c_char,
    ) -> CUresult;

    /// Sets one property of a kernel, for all of its later launches.
    ///
    /// # Safety
    /// `hfunc` must be live.
    pub fn cuFuncSetAttribute(
        hfunc: CUfunction,
        attrib: CUfunction_attribute,
        value: c_int,
    ) -> CUresult;

    /// Enqueues a kernel. Its parameters are read before the call returns.
    ///
    /// # Safety
    /// `f` must be live, and the stream live or a default one. Either `kernelParams` has one
    /// pointer to a value for each parameter of the kernel and `extra` is null, or `extra` holds
    /// the parameters. The kernel must be sound to run with those parameters and these dimensions.
    pub fn cuLaunchKernel(
        f: CUfunction,
        gridDimX: c_uint,
        gridDimY: c_uint,
        gridDimZ: c_uint,
        blockDimX: c_uint,
        blockDimY: c_uint,
        blockDimZ: c_uint,
        sharedMemBytes: c_uint,
        hStream: CUstream,
        kernelParams: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) -> CUresult, twin "_ptsz";

    /// The same as `cuLaunchKernel`, with the dimensions and the stream in a struct.
    ///
    /// # Safety
    /// As for `cuLaunchKernel`. `config` must be valid for a read, and so must its `numAttrs` options.
    pub fn cuLaunchKernelEx(
        config: *const CUlaunchConfig,
        f: CUfunction,
        kernelParams: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) -> CUresult, twin "_ptsz";
}
