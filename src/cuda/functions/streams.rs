c_functions! {
    /// Streams and events.
    impl Driver as streams;

    /// Creates a stream. `Flags` is the value of a [`CUstream_flags`].
    ///
    /// # Safety
    /// `phStream` must be valid for a write.
    pub fn cuStreamCreate(phStream: *mut CUstream, Flags: c_uint) -> CUresult;

    /// Waits for all work on a stream.
    ///
    /// # Safety
    /// `hStream` must be live or a default stream.
    pub fn cuStreamSynchronize(hStream: CUstream) -> CUresult, twin "_ptsz";

    /// Destroys a stream. Its pending work still runs.
    ///
    /// # Safety
    /// `hStream` must be live, and nothing may use it afterwards.
    pub fn cuStreamDestroy_v2(hStream: CUstream) -> CUresult;

    /// Gets the flags that a stream was created with.
    ///
    /// # Safety
    /// `hStream` must be live or a default stream, and `flags` valid for a write.
    pub fn cuStreamGetFlags(hStream: CUstream, flags: *mut c_uint) -> CUresult, twin "_ptsz";

    /// Gets a number that no other stream of the process ever has. It needs CUDA 12.0.
    ///
    /// # Safety
    /// `hStream` must be live or a default stream, and `streamId` valid for a write.
    pub fn cuStreamGetId(hStream: CUstream, streamId: *mut u64) -> CUresult, twin "_ptsz";

    /// Has a stream write a word once its earlier work has ended.
    ///
    /// # Safety
    /// `stream` must be live or a default stream. `addr` must be an aligned address that the GPU may write, and
    /// must stay so until the stream gets there.
    pub fn cuStreamWriteValue32_v2(
        stream: CUstream,
        addr: CUdeviceptr,
        value: u32,
        flags: c_uint,
    ) -> CUresult, twin "_ptsz";

    /// Creates an event.
    ///
    /// # Safety
    /// `phEvent` must be valid for a write.
    pub fn cuEventCreate(phEvent: *mut CUevent, Flags: c_uint) -> CUresult;

    /// Records an event, which completes when all the work that is on the stream so far has ended.
    ///
    /// # Safety
    /// `hEvent` must be live. `hStream` must be live or a default stream.
    pub fn cuEventRecord(hEvent: CUevent, hStream: CUstream) -> CUresult, twin "_ptsz";

    /// Succeeds if an event's work has ended. Until then it returns "not ready" (600), which does
    /// not mean that anything failed.
    ///
    /// # Safety
    /// `hEvent` must be live.
    pub fn cuEventQuery(hEvent: CUevent) -> CUresult;

    /// Waits for an event's work.
    ///
    /// # Safety
    /// `hEvent` must be live.
    pub fn cuEventSynchronize(hEvent: CUevent) -> CUresult;

    /// Gets the milliseconds between two events that have ended. Neither may have been created with
    /// timing disabled.
    ///
    /// # Safety
    /// `pMilliseconds` must be valid for a write. `hStart` and `hEnd` must be live.
    pub fn cuEventElapsedTime(pMilliseconds: *mut f32, hStart: CUevent, hEnd: CUevent) -> CUresult;

    /// Destroys an event.
    ///
    /// # Safety
    /// `hEvent` must be live, and nothing may use it afterwards.
    pub fn cuEventDestroy_v2(hEvent: CUevent) -> CUresult;

    /// Makes a stream's later work wait for an event. The flags are 0 for a plain wait.
    ///
    /// # Safety
    /// `hEvent` must be live. `hStream` must be live or a default stream.
    pub fn cuStreamWaitEvent(
        hStream: CUstream,
        hEvent: CUevent,
        Flags: c_uint,
    ) -> CUresult, twin "_ptsz";

    /// Succeeds if a stream's work has ended. Until then it returns "not ready" (600), which does
    /// not mean that anything failed.
    ///
    /// # Safety
    /// `hStream` must be live or a default stream.
    pub fn cuStreamQuery(hStream: CUstream) -> CUresult, twin "_ptsz";

    /// Gets the context of a stream. For a default stream, that is the current one.
    ///
    /// # Safety
    /// `pctx` must be valid for a write. `hStream` must be live or a default stream.
    pub fn cuStreamGetCtx(hStream: CUstream, pctx: *mut CUcontext) -> CUresult, twin "_ptsz";

    /// Enqueues a call of `function(userData)` on one of the library's threads. The stream waits
    /// for it.
    ///
    /// # Safety
    /// The stream must be live or a default one. The function must be sound to call with `userData`
    /// on another thread, once for each run, and must not call the library.
    pub fn cuLaunchHostFunc(
        hStream: CUstream,
        function: CUhostFn,
        userData: *mut c_void,
    ) -> CUresult, twin "_ptsz";

    /// Gives a stream's context and its green context, which is null if it has none. The context of
    /// a green one is its GPU's primary context.
    ///
    /// From CUDA 12.5.
    ///
    /// # Safety
    /// The stream must be live or a default one, and both outputs valid for a write.
    pub fn cuStreamGetCtx_v2(
        hStream: CUstream,
        pCtx: *mut CUcontext,
        pGreenCtx: *mut CUgreenCtx,
    ) -> CUresult, twin "_ptsz";
}
