c_functions! {
    /// Streams and events.
    impl Runtime as streams;

    /// Creates a stream.
    ///
    /// # Safety
    /// `pStream` must be valid for a write.
    pub fn cudaStreamCreate(pStream: *mut cudaStream_t) -> cudaError_t;

    /// Creates a stream with [`cudaStreamDefault`] or [`cudaStreamNonBlocking`].
    ///
    /// # Safety
    /// `pStream` must be valid for a write.
    pub fn cudaStreamCreateWithFlags(pStream: *mut cudaStream_t, flags: c_uint) -> cudaError_t;

    /// Waits for all work on a stream.
    ///
    /// # Safety
    /// `stream` must be live or a default stream.
    pub fn cudaStreamSynchronize(stream: cudaStream_t) -> cudaError_t, twin "_ptsz";

    /// Destroys a stream. Its pending work still runs.
    ///
    /// # Safety
    /// `stream` must be live, and nothing may use it afterwards.
    pub fn cudaStreamDestroy(stream: cudaStream_t) -> cudaError_t;

    /// Creates an event.
    ///
    /// # Safety
    /// `event` must be valid for a write.
    pub fn cudaEventCreate(event: *mut cudaEvent_t) -> cudaError_t;

    /// Creates an event with flags, such as [`cudaEventDisableTiming`].
    ///
    /// # Safety
    /// `event` must be valid for a write.
    pub fn cudaEventCreateWithFlags(event: *mut cudaEvent_t, flags: c_uint) -> cudaError_t;

    /// Records an event, which completes when all the work that is on the stream so far has ended.
    ///
    /// # Safety
    /// `event` must be live. `stream` must be live or a default stream.
    pub fn cudaEventRecord(event: cudaEvent_t, stream: cudaStream_t) -> cudaError_t, twin "_ptsz";

    /// Succeeds if an event's work has ended. Until then it returns "not ready" (600), which does
    /// not mean that anything failed.
    ///
    /// # Safety
    /// `event` must be live.
    pub fn cudaEventQuery(event: cudaEvent_t) -> cudaError_t;

    /// Waits for an event's work.
    ///
    /// # Safety
    /// `event` must be live.
    pub fn cudaEventSynchronize(event: cudaEvent_t) -> cudaError_t;

    /// Gets the milliseconds between two events that have ended. Neither may have been created with
    /// timing disabled.
    ///
    /// # Safety
    /// `ms` must be valid for a write. `start` and `end` must be live.
    pub fn cudaEventElapsedTime(ms: *mut f32, start: cudaEvent_t, end: cudaEvent_t) -> cudaError_t;

    /// Destroys an event.
    ///
    /// # Safety
    /// `event` must be live, and nothing may use it afterwards.
    pub fn cudaEventDestroy(event: cudaEvent_t) -> cudaError_t;

    /// Makes a stream's later work wait for an event. The flags are 0 for a plain wait.
    ///
    /// # Safety
    /// `event` must be live. `stream` must be live or a default stream.
    pub fn cudaStreamWaitEvent(
        stream: cudaStream_t,
        event: cudaEvent_t,
        flags: c_uint,
    ) -> cudaError_t, twin "_ptsz";

    /// Succeeds if a stream's work has ended. Until then it returns "not ready" (600), which does
    /// not mean that anything failed.
    ///
    /// # Safety
    /// `stream` must be live or a default stream.
    pub fn cudaStreamQuery(stream: cudaStream_t) -> cudaError_t, twin "_ptsz";

    /// Enqueues a call of `function(userData)` on one of the library's threads. The stream waits
    /// for it.
    ///
    /// # Safety
    /// The stream must be live or a default one. The function must be sound to call with `userData`
    /// on another thread, once for each run, and must not call the library.
    pub fn cudaLaunchHostFunc(
        stream: cudaStream_t,
        function: cudaHostFn_t,
        userData: *mut c_void,
    ) -> cudaError_t, twin "_ptsz";
}
