//! The paragraphs that many functions' documentation shares.

/// A warning or a rule that applies to several functions.
macro_rules! notes {
    (copy) => {
        "NVIDIA's runtime leaves a copy undefined if its sides overlap, and neither its driver nor \
         HIP promises more; see [`Transfer::may_overlap`](crate::Transfer::may_overlap)."
    };
    (enqueued_copy) => {
        "NVIDIA's runtime forbids the two sides to overlap, and neither its driver nor HIP \
         promises more; see [`Transfer::may_overlap`](crate::Transfer::may_overlap). With pageable \
         memory the call may block, or may still need that memory after it returns. A copy that is \
         captured into a graph keeps the addresses and runs at each launch, so it has ended only \
         when the last launch has."
    };
    (cuda_access_order) => {
        "Keep a pageable source alive until the stream has passed the call, whatever access order \
         you give. On a stream that was blocked, driver 580 read 900 KB of such a source after the \
         call had returned, although the access order told it to read during the call."
    };
    (hip_rows) => {
        "In a copy between linear memory and an array, HIP rounds the pitch down to whole \
         elements. It also rounds the address down to a multiple of the element size or of 4, \
         whichever is less, and it still reports success. HIP 6.0 also copies from the wrong place \
         if a region does not begin at the start of its allocation, in two cases: the other side \
         is an array, or the region is pinned memory that was given as unified or with \
         `hipMemcpyDefault`."
    };
    (cuda_batch_stream) => {
        "The null and legacy streams are refused. On a stream that is being captured, the call \
         returns 900 (capture unsupported). Ending the capture still succeeds, but the graph lacks \
         these copies."
    };
    (cuda_batch_attributes) => {
        "Every copy needs attributes. `attrs[i]` applies to the copies from index `attrsIdxs[i]` \
         on, so `attrsIdxs` must start at 0 and rise strictly."
    };
    (hip_pinned_destination) => {
        "HIP 6.1 reads the address of a pinned destination from `dstDevice`, so put it in both \
         `dstHost` and `dstDevice`. A descriptor that is made from a `Transfer` has both."
    };
    (hip_parms) => {
        "A pitch must be below 2³¹ − 1 and at least x + width, even for one row. Leave `xsize` 0, \
         or else HIP requires the last slice to be padded to its full height."
    };
    (hip_not_captured) => {
        "**Stream capture does not record this call.** It copies at once, and the graph gets no \
         node. [`hipMemcpy3DAsync`] can be captured."
    };
    (hip_graph_copy) => {
        "In a graph, a copy between two pageable buffers ignores the pitches, and a copy between \
         pageable memory and an array crashes if its kind is `hipMemcpyDefault`. On HIP 7.2, a \
         graph that copies within a GPU other than the current one crashed in our tests."
    };
}

/// The `# Safety` section of a kind of call.
macro_rules! safety {
    (descriptor) => {
        "The argument must point to a descriptor whose handles are live. Each linear side must be the \
         kind of memory that it claims, the source readable and the destination writable over the whole \
         region. Until the copy ends, nothing else may write the source or use the destination, and the \
         bytes written must be valid for the destination's type. A copy into GPU memory may end after \
         the call returns."
    };
    (copy) => {
        "Any array or context must be live. Each linear side must be the kind of memory that the call \
         says, the source readable and the destination writable over the whole region, and the two \
         must not overlap. Until the copy ends, nothing else may write the source or use the \
         destination, and the bytes written must be valid for the destination's type. A copy into GPU \
         memory may end after the call returns."
    };
    (fill) => {
        "The whole region must be writable by the GPU. Until the fill ends, which may be after the \
         call returns, nothing else may use the region, and the bytes written must be valid for its \
         type."
    };
    ($work:ident, stream) => {
        concat!(
            safety!($work),
            " The work runs in stream order. The stream must be live or a default one."
        )
    };
    (batch) => {
        "Each list must have as many entries as its count says, and any `failIdx` must be valid \
         for a write. Any array must be live, and the stream must be live or a default one. Until \
         the stream has passed the call, each source must be readable and each destination \
         writable over its whole region. During that time nothing else, not even another of these \
         copies, may write a source or use a destination. The bytes written must be valid for the \
         destination's type. Unless its access order is stream order, a source may be read before \
         earlier work on the stream has ended."
    };
    (graph) => {
        "Each handle must be live, and each output valid for a write. No other thread may use the \
         graph during the call."
    };
    (node) => {
        "The node must be live and of the kind that this function reads, and the descriptor valid \
         for a write. No other thread may use the graph during the call."
    };
    (set_node) => {
        "Each handle must be live, the node must be of the kind that this function sets, and any \
         descriptor must be valid for a read. No other thread may use the graph during the call. \
         The node keeps the addresses, so at every launch the memory must meet the same conditions \
         as if the copy or fill were enqueued then."
    };
    (add_node) => {
        "The first argument must be valid for a write, and the list of dependencies must hold \
         `numDependencies` nodes of the graph. Each handle must be live, and any descriptor valid \
         for a read. No other thread may use the graph during the call. The node keeps the \
         addresses, so at every launch the memory must meet the same conditions as if the copy or \
         fill were enqueued then."
    };
    (hip_overwrites) => {
        "HIP may write to the descriptor although the pointer is `const`; its 3D copies do so for \
         unified and pinned memory. For the extern, the pointer must come from a `*mut` that \
         nothing else uses. The method of `Runtime` passes a private copy, so a shared reference \
         is enough there."
    };
}
