c_functions! {
    /// Graphs and capture.
    impl Driver as graphs;

    /// Creates an empty graph. `flags` must be 0.
    ///
    /// # Safety
    /// `phGraph` must be valid for a write.
    pub fn cuGraphCreate(phGraph: *mut CUgraph, flags: c_uint) -> CUresult;

    /// Destroys a graph and its nodes. What was instantiated from it stays usable.
    ///
    /// # Safety
    /// `hGraph` must be live, and nothing may use it or its nodes afterwards.
    pub fn cuGraphDestroy(hGraph: CUgraph) -> CUresult;

    /// Makes an executable graph. Later changes to either graph do not reach the other. `flags` is
    /// 0 for a plain one.
    ///
    /// # Safety
    #[doc = safety!(graph)]
    pub fn cuGraphInstantiateWithFlags(
        phGraphExec: *mut CUgraphExec,
        hGraph: CUgraph,
        flags: u64,
    ) -> CUresult;

    /// Enqueues one run of an executable graph.
    ///
    /// # Safety
    /// Both handles must be live, though the stream may be a default one, and no other thread may
    /// use the graph during the call. The contract of each node's copy, fill or kernel must hold
    /// until the stream has passed this run.
    pub fn cuGraphLaunch(hGraphExec: CUgraphExec, hStream: CUstream) -> CUresult, twin "_ptsz";

    /// Destroys an executable graph.
    ///
    /// # Safety
    /// `hGraphExec` must be live, and nothing may use it afterwards.
    pub fn cuGraphExecDestroy(hGraphExec: CUgraphExec) -> CUresult;

    /// Gets up to `*numNodes` of a graph's nodes. If `nodes` is null, it gets only their number.
    ///
    /// # Safety
    /// The graph must be live, and no other thread may use it during the call. `numNodes` must be
    /// valid for a read and a write, and `nodes` null or valid for that many writes.
    pub fn cuGraphGetNodes(
        hGraph: CUgraph,
        nodes: *mut CUgraphNode,
        numNodes: *mut usize,
    ) -> CUresult;

    /// Gets the kind of a node.
    ///
    /// # Safety
    #[doc = safety!(graph)]
    pub fn cuGraphNodeGetType(hNode: CUgraphNode, type_: *mut CUgraphNodeType) -> CUresult;

    /// Adds a node that does a 3D copy after its dependencies.
    ///
    /// Managed memory may not be given the unified memory type if any GPU lacks concurrent managed
    /// access.
    ///
    /// # Safety
    #[doc = safety!(add_node)]
    pub fn cuGraphAddMemcpyNode(
        phGraphNode: *mut CUgraphNode,
        hGraph: CUgraph,
        dependencies: *const CUgraphNode,
        numDependencies: usize,
        copyParams: *const CUDA_MEMCPY3D,
        ctx: CUcontext,
    ) -> CUresult;

    /// Gets the descriptor of a node that does a 3D copy.
    ///
    /// # Safety
    #[doc = safety!(node)]
    pub fn cuGraphMemcpyNodeGetParams(
        hNode: CUgraphNode,
        nodeParams: *mut CUDA_MEMCPY3D,
    ) -> CUresult;

    /// Replaces the descriptor of a node that does a 3D copy. Executable graphs keep the old one.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    pub fn cuGraphMemcpyNodeSetParams(
        hNode: CUgraphNode,
        nodeParams: *const CUDA_MEMCPY3D,
    ) -> CUresult;

    /// Replaces the descriptor of a node that does a 3D copy, in one executable graph. The node
    /// must still be in the graph that it came from.
    ///
    /// The old and the new copy must both be one-dimensional and not empty, and must use the same
    /// contexts. For a 2D or 3D copy, instantiate the graph again.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    pub fn cuGraphExecMemcpyNodeSetParams(
        hGraphExec: CUgraphExec,
        hNode: CUgraphNode,
        copyParams: *const CUDA_MEMCPY3D,
        ctx: CUcontext,
    ) -> CUresult;

    /// Adds a node that does a fill after its dependencies.
    ///
    /// # Safety
    #[doc = safety!(add_node)]
    pub fn cuGraphAddMemsetNode(
        phGraphNode: *mut CUgraphNode,
        hGraph: CUgraph,
        dependencies: *const CUgraphNode,
        numDependencies: usize,
        memsetParams: *const CUDA_MEMSET_NODE_PARAMS,
        ctx: CUcontext,
    ) -> CUresult;

    /// Gets the descriptor of a node that does a fill.
    ///
    /// # Safety
    #[doc = safety!(node)]
    pub fn cuGraphMemsetNodeGetParams(
        hNode: CUgraphNode,
        nodeParams: *mut CUDA_MEMSET_NODE_PARAMS,
    ) -> CUresult;

    /// Replaces the descriptor of a node that does a fill. Executable graphs keep the old one.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    pub fn cuGraphMemsetNodeSetParams(
        hNode: CUgraphNode,
        nodeParams: *const CUDA_MEMSET_NODE_PARAMS,
    ) -> CUresult;

    /// Replaces the descriptor of a node that does a fill, in one executable graph. The node must
    /// still be in the graph that it came from.
    ///
    /// A 2D fill can change only its address and its value.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    pub fn cuGraphExecMemsetNodeSetParams(
        hGraphExec: CUgraphExec,
        hNode: CUgraphNode,
        memsetParams: *const CUDA_MEMSET_NODE_PARAMS,
        ctx: CUcontext,
    ) -> CUresult;

    /// Starts to record a stream's work into a graph, instead of running it. The legacy stream
    /// cannot be captured.
    ///
    /// # Safety
    /// `hStream` must be live or a default stream.
    pub fn cuStreamBeginCapture_v2(
        hStream: CUstream,
        mode: CUstreamCaptureMode,
    ) -> CUresult, twin "_ptsz";

    /// Stops recording, and gets the graph.
    ///
    /// # Safety
    /// `phGraph` must be valid for a write. `hStream` must be live or a default stream.
    pub fn cuStreamEndCapture(hStream: CUstream, phGraph: *mut CUgraph) -> CUresult, twin "_ptsz";

    /// Gets whether a stream is being recorded.
    ///
    /// # Safety
    /// `captureStatus` must be valid for a write. `hStream` must be live or a default stream.
    pub fn cuStreamIsCapturing(
        hStream: CUstream,
        captureStatus: *mut CUstreamCaptureStatus,
    ) -> CUresult, twin "_ptsz";

    /// Sets which calls this thread may make while a capture goes on, and gets the previous mode.
    ///
    /// # Safety
    /// `mode` must be valid for a read and a write.
    pub fn cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode) -> CUresult;

    /// Tells whether a stream is being captured, and into which graph.
    ///
    /// # Safety
    /// The stream must be live or a default one. `captureStatus_out` must be valid for a write, and
    /// so must each other output unless it is null.
    pub fn cuStreamGetCaptureInfo_v2(
        hStream: CUstream,
        captureStatus_out: *mut CUstreamCaptureStatus,
        id_out: *mut u64,
        graph_out: *mut CUgraph,
        dependencies_out: *mut *const CUgraphNode,
        numDependencies_out: *mut usize,
    ) -> CUresult, twin "_ptsz";

    /// Makes a counted object, which calls `destroy` with `ptr` once its last reference is gone.
    /// `flags` must be 1, which says that nothing waits for that call.
    ///
    /// # Safety
    /// `object_out` must be valid for a write. `destroy` must be sound to call on any thread, and
    /// must not call this library.
    pub fn cuUserObjectCreate(
        object_out: *mut CUuserObject,
        ptr: *mut c_void,
        destroy: CUhostFn,
        initialRefcount: c_uint,
        flags: c_uint,
    ) -> CUresult;

    /// Gives up references to an object.
    ///
    /// # Safety
    /// The caller must hold `count` references to `object`.
    pub fn cuUserObjectRelease(object: CUuserObject, count: c_uint) -> CUresult;

    /// Gives a graph references to an object. With the flag 1 they are the caller's own, and with 0
    /// they are new.
    ///
    /// # Safety
    /// `graph` and `object` must be live.
    pub fn cuGraphRetainUserObject(
        graph: CUgraph,
        object: CUuserObject,
        count: c_uint,
        flags: c_uint,
    ) -> CUresult;
}
