//! The paragraphs that many functions' documentation shares.

/// What the vendors say about a kind of call.
macro_rules! notes {
    (copy) => {
        "NVIDIA's runtime leaves a copy undefined if its sides overlap, and neither its driver nor \
         HIP promises more; see [`Transfer::may_overlap`](crate::Transfer::may_overlap)."
    };
    (enqueued_copy) => {
        "NVIDIA's runtime forbids the two sides to overlap, and neither its driver nor HIP promises \
         more; see [`Transfer::may_overlap`](crate::Transfer::may_overlap). With pageable memory the \
         call may block, or may not be done with that memory when it returns. A captured copy keeps \
         the addresses and runs at each launch of the graph, so it ends only with the last one."
    };
    (cuda_access_order) => {
        "Keep a pageable source until the stream has passed the call, whatever its access order. On a \
         blocked stream, driver 580 read 900 KB of one after a call that was told to read it at once."
    };
    (hip_rows) => {
        "Opposite an array, HIP rounds a pitch down to whole elements, and an address down to the \
         element or to 4 bytes, and still succeeds. HIP 6.0 also copies from the wrong place if a \
         region does not begin at the start of its allocation, and is either opposite an array, or is \
         pinned memory that was given as unified or with `hipMemcpyDefault`."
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
            " The work ends in the order of the stream, which must be live or a default one."
        )
    };
    (batch) => {
        "Each list must have as many entries as its count says, any `failIdx` must be valid for a \
         write, and the stream and any array must be live, though the stream may be a default one. \
         Until the stream has passed the call, each source must be readable and each destination \
         writable over its whole region, and nothing else, not even another of these copies, may write \
         a source or use a destination. The bytes written must be valid for the destination's type. \
         Unless its access order is the stream's, a source may be read before earlier work has ended."
    };
    (graph) => {
        "Each handle must be live, and each output valid for a write. No other thread may use the \
         graph during the call."
    };
    (node) => {
        "The node must be live and of this kind, and the descriptor valid for a write. No other thread \
         may use the graph during the call."
    };
    (set_node) => {
        "Each handle must be live, the node of this kind, and any descriptor valid for a read. No other \
         thread may use the graph during the call. The node keeps the addresses, so at every launch \
         they must be fit for the copy or fill, as if it were enqueued then."
    };
    (add_node) => {
        "The first argument must be valid for a write, the dependencies must be that many nodes of the \
         graph, each handle must be live, and any descriptor valid for a read. No other thread may use \
         the graph during the call. The node keeps the addresses, so at every launch they must be fit \
         for the copy or fill, as if it were enqueued then."
    };
}
