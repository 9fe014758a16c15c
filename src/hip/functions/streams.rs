c_functions! {
    /// Streams and events.
    impl Runtime as streams;

    /// Creates a stream.
    ///
    /// # Safety
    /// `stream` must be valid for a write.
    pub fn hipStreamCreate(stream: *mut hipStream_t) -> hipError_t;

    /// Creates a stream with [`hipStreamDefault`] or [`hipStreamNonBlocking`].
    ///
    /// # Safety
    /// `stream` must be valid for a write.
    pub fn hipStreamCreateWithFlags(stream: *mut hipStream_t, flags: c_uint) -> hipError_t;

    /// Waits for all work on a stream.
    ///
    /// # Safety
    /// `stream` must be live or a default stream.
    pub fn hipStreamSynchronize(stream: hipStream_t) -> hipError_t, twin "_spt";

    /// Destroys a stream.
    ///
    /// # Safety
    /// `stream` must be live, and nothing may use it afterwards.
    pub fn hipStreamDestroy(stream: hipStream_t) -> hipError_t;

    /// Gets the flags that a stream was created with. It refuses the null stream.
    ///
    /// # Safety
    /// `stream` must be live or a default stream, and `flags` valid for a write.
    pub fn hipStreamGetFlags(stream: hipStream_t, flags: *mut c_uint) -> hipError_t, twin "_spt";

    /// Has a stream write a word once its earlier work has ended.
    ///
    /// # Safety
    /// `stream` must be live or a default stream. `ptr` must be an aligned address that the GPU may write, and
    /// must stay so until the stream gets there.
    pub fn hipStreamWriteValue32(
        stream: hipStream_t,
        ptr: *mut c_void,
        value: u32,
        flags: c_uint,
    ) -> hipError_t;

    /// Creates an event.
    ///
    /// # Safety
    /// `event` must be valid for a write.
    pub fn hipEventCreate(event: *mut hipEvent_t) -> hipError_t;

    /// Creates an event with flags, such as [`hipEventDisableTiming`].
    ///
    /// # Safety
    /// `event` must be valid for a write.
    pub fn hipEventCreateWithFlags(event: *mut hipEvent_t, flags: c_uint) -> hipError_t;

    /// Records an event, which completes when all the work that is on the stream so far has ended.
    ///
    /// # Safety
    /// `event` must be live. `stream` must be live or a default stream.
    pub fn hipEventRecord(event: hipEvent_t, stream: hipStream_t) -> hipError_t, twin "_spt";

    /// Succeeds if an event's work has ended. Until then it returns "not ready" (600), which does
    /// not mean that anything failed.
    ///
    /// # Safety
    /// `event` must be live.
    pub fn hipEventQuery(event: hipEvent_t) -> hipError_t;

    /// Waits for an event's work.
    ///
    /// # Safety
    /// `event` must be live.
    pub fn hipEventSynchronize(event: hipEvent_t) -> hipError_t;

    /// Gets the milliseconds between two events that have ended. Neither may have been created with
    /// timing disabled.
    ///
    /// # Safety
    /// `ms` must be valid for a write. `start` and `stop` must be live.
    pub fn hipEventElapsedTime(ms: *mut f32, start: hipEvent_t, stop: hipEvent_t) -> hipError_t;

    /// Destroys an event.
    ///
    /// # Safety
    /// `event` must be live, and nothing may use it afterwards.
    pub fn hipEventDestroy(event: hipEvent_t) -> hipError_t;

    /// Makes a stream's later work wait for an event. The flags are 0 for a plain wait.
    ///
    /// # Safety
    /// `event` must be live. `stream` must be live or a default stream.
    pub fn hipStreamWaitEvent(
        stream: hipStream_t,
        event: hipEvent_t,
        flags: c_uint,
    ) -> hipError_t, twin "_spt";

    /// Succeeds if a stream's work has ended. Until then it returns "not ready" (600), which does
    /// not mean that anything failed.
    ///
    /// # Safety
    /// `stream` must be live or a default stream.
    pub fn hipStreamQuery(stream: hipStream_t) -> hipError_t, twin "_spt";

    /// Enqueues a call of `function(userData)` on one of the library's threads. The stream waits
    /// for it.
    ///
    /// # Safety
    /// The stream must be live or a default one. The function must be sound to call with `userData`
    /// on another thread, once for each run, and must not call the library.
    pub fn hipLaunchHostFunc(
        stream: hipStream_t,
        function: hipHostFn_t,
        userData: *mut c_void,
    ) -> hipError_t, twin "_spt";

    /// Gives a stream's GPU.
    ///
    /// # Safety
    /// The stream must be live or a default one, and `device` valid for a write.
    pub fn hipStreamGetDevice(stream: hipStream_t, device: *mut hipDevice_t) -> hipError_t;
}
