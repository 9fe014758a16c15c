c_functions! {
    /// Graphs and capture.
    impl Runtime as graphs;

    /// Creates an empty graph. `flags` must be 0.
    ///
    /// # Safety
    /// `pGraph` must be valid for a write.
    pub fn hipGraphCreate(pGraph: *mut hipGraph_t, flags: c_uint) -> hipError_t;

    /// Destroys a graph and its nodes. What was instantiated from it stays usable.
    ///
    /// # Safety
    /// `graph` must be live, and nothing may use it or its nodes afterwards.
    pub fn hipGraphDestroy(graph: hipGraph_t) -> hipError_t;

    /// Makes an executable graph. Later changes to either graph do not reach the other. `flags` is
    /// 0 for a plain one.
    ///
    /// # Safety
    #[doc = safety!(graph)]
    pub fn hipGraphInstantiateWithFlags(
        pGraphExec: *mut hipGraphExec_t,
        graph: hipGraph_t,
        flags: u64,
    ) -> hipError_t;

    /// Enqueues one run of an executable graph.
    ///
    /// # Safety
    /// Both handles must be live, though the stream may be a default one, and no other thread may
    /// use the graph during the call. The contract of each node's copy, fill or kernel must hold
    /// until the stream has passed this run.
    pub fn hipGraphLaunch(
        graphExec: hipGraphExec_t,
        stream: hipStream_t,
    ) -> hipError_t, twin "_spt";

    /// Destroys an executable graph.
    ///
    /// # Safety
    /// `graphExec` must be live, and nothing may use it afterwards.
    pub fn hipGraphExecDestroy(graphExec: hipGraphExec_t) -> hipError_t;

    /// Gets up to `*numNodes` of a graph's nodes. If `nodes` is null, it gets only their number.
    ///
    /// # Safety
    /// The graph must be live, and no other thread may use it during the call. `numNodes` must be
    /// valid for a read and a write, and `nodes` null or valid for that many writes.
    pub fn hipGraphGetNodes(
        graph: hipGraph_t,
        nodes: *mut hipGraphNode_t,
        numNodes: *mut usize,
    ) -> hipError_t;

    /// Gets the kind of a node.
    ///
    /// # Safety
    #[doc = safety!(graph)]
    pub fn hipGraphNodeGetType(node: hipGraphNode_t, pType: *mut hipGraphNodeType) -> hipError_t;

    /// Adds a node that does a 3D copy after its dependencies.
    ///
    #[doc = notes!(hip_graph_copy)]
    ///
    /// # Safety
    #[doc = safety!(add_node)]
    pub fn hipGraphAddMemcpyNode(
        pGraphNode: *mut hipGraphNode_t,
        graph: hipGraph_t,
        pDependencies: *const hipGraphNode_t,
        numDependencies: usize,
        pCopyParams: *const hipMemcpy3DParms,
    ) -> hipError_t;

    /// Adds a node that does a 3D copy after its dependencies.
    ///
    /// A copy between two pageable buffers ignores the pitches. HIP 6.1 has this function but
    /// refuses most copies, so use it only from 6.3. The context must not be null, and only HIP's
    /// deprecated calls give one, so prefer [`hipGraphAddMemcpyNode`].
    ///
    /// # Safety
    #[doc = safety!(add_node)]
    ///
    #[doc = safety!(hip_overwrites)]
    pub fn hipDrvGraphAddMemcpyNode(
        phGraphNode: *mut hipGraphNode_t,
        hGraph: hipGraph_t,
        dependencies: *const hipGraphNode_t,
        numDependencies: usize,
        copyParams: *const HIP_MEMCPY3D,
        ctx: hipCtx_t,
    ) -> hipError_t, overwrites copyParams;

    /// Gets the descriptor of a node that does a 3D copy.
    ///
    /// # Safety
    #[doc = safety!(node)]
    /// The node must not come from [`hipDrvGraphAddMemcpyNode`], which HIP does not check.
    pub fn hipGraphMemcpyNodeGetParams(
        node: hipGraphNode_t,
        pNodeParams: *mut hipMemcpy3DParms,
    ) -> hipError_t;

    /// Gets the descriptor of a node that does a 3D copy.
    ///
    /// From HIP 6.3.
    ///
    /// # Safety
    #[doc = safety!(node)]
    /// The node must come from [`hipDrvGraphAddMemcpyNode`], which HIP does not check.
    pub fn hipDrvGraphMemcpyNodeGetParams(
        hNode: hipGraphNode_t,
        nodeParams: *mut HIP_MEMCPY3D,
    ) -> hipError_t;

    /// Replaces the descriptor of a node that does a 3D copy. Executable graphs keep the old one.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    /// The node must not come from [`hipDrvGraphAddMemcpyNode`], which HIP does not check.
    pub fn hipGraphMemcpyNodeSetParams(
        node: hipGraphNode_t,
        pNodeParams: *const hipMemcpy3DParms,
    ) -> hipError_t;

    /// Replaces the descriptor of a node that does a 3D copy. Executable graphs keep the old one.
    ///
    /// From HIP 6.3.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    /// The node must come from [`hipDrvGraphAddMemcpyNode`], which HIP does not check.
    ///
    #[doc = safety!(hip_overwrites)]
    pub fn hipDrvGraphMemcpyNodeSetParams(
        hNode: hipGraphNode_t,
        nodeParams: *const HIP_MEMCPY3D,
    ) -> hipError_t, overwrites nodeParams;

    /// Replaces the descriptor of a node that does a 3D copy, in one executable graph. The node
    /// must still be in the graph that it came from.
    ///
    /// HIP refuses to change the copy's `kind`.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    /// The node must not come from [`hipDrvGraphAddMemcpyNode`], which HIP does not check.
    pub fn hipGraphExecMemcpyNodeSetParams(
        hGraphExec: hipGraphExec_t,
        node: hipGraphNode_t,
        pNodeParams: *mut hipMemcpy3DParms,
    ) -> hipError_t;

    /// Replaces the descriptor of a node that does a 3D copy, in one executable graph. The node
    /// must still be in the graph that it came from.
    ///
    /// From HIP 6.3.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    /// The node must come from [`hipDrvGraphAddMemcpyNode`], which HIP does not check.
    ///
    #[doc = safety!(hip_overwrites)]
    pub fn hipDrvGraphExecMemcpyNodeSetParams(
        hGraphExec: hipGraphExec_t,
        hNode: hipGraphNode_t,
        copyParams: *const HIP_MEMCPY3D,
        ctx: hipCtx_t,
    ) -> hipError_t, overwrites copyParams;

    /// Adds a node that does a fill after its dependencies.
    ///
    /// # Safety
    #[doc = safety!(add_node)]
    pub fn hipGraphAddMemsetNode(
        pGraphNode: *mut hipGraphNode_t,
        graph: hipGraph_t,
        pDependencies: *const hipGraphNode_t,
        numDependencies: usize,
        pMemsetParams: *const hipMemsetParams,
    ) -> hipError_t;

    /// Gets the descriptor of a node that does a fill.
    ///
    /// # Safety
    #[doc = safety!(node)]
    pub fn hipGraphMemsetNodeGetParams(
        node: hipGraphNode_t,
        pNodeParams: *mut hipMemsetParams,
    ) -> hipError_t;

    /// Replaces the descriptor of a node that does a fill. Executable graphs keep the old one.
    ///
    /// HIP refuses a fill of more than one row if the memory comes from [`hipMalloc`].
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    pub fn hipGraphMemsetNodeSetParams(
        node: hipGraphNode_t,
        pNodeParams: *const hipMemsetParams,
    ) -> hipError_t;

    /// Replaces the descriptor of a node that does a fill, in one executable graph. The node must
    /// still be in the graph that it came from.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    pub fn hipGraphExecMemsetNodeSetParams(
        hGraphExec: hipGraphExec_t,
        node: hipGraphNode_t,
        pNodeParams: *const hipMemsetParams,
    ) -> hipError_t;

    /// Adds a node that does a flat copy after its dependencies.
    ///
    /// # Safety
    #[doc = safety!(add_node)]
    pub fn hipGraphAddMemcpyNode1D(
        pGraphNode: *mut hipGraphNode_t,
        graph: hipGraph_t,
        pDependencies: *const hipGraphNode_t,
        numDependencies: usize,
        dst: *mut c_void,
        src: *const c_void,
        count: usize,
        kind: hipMemcpyKind,
    ) -> hipError_t;

    /// Makes a copy node do this flat copy. Executable graphs keep the old one.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    /// The node must not come from [`hipDrvGraphAddMemcpyNode`], which HIP does not check.
    pub fn hipGraphMemcpyNodeSetParams1D(
        node: hipGraphNode_t,
        dst: *mut c_void,
        src: *const c_void,
        count: usize,
        kind: hipMemcpyKind,
    ) -> hipError_t;

    /// Makes a copy node do this flat copy, in one executable graph. The node must still be in the
    /// graph that it came from.
    ///
    /// HIP refuses to change the copy's `kind`.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    /// The node must not come from [`hipDrvGraphAddMemcpyNode`], which HIP does not check.
    pub fn hipGraphExecMemcpyNodeSetParams1D(
        hGraphExec: hipGraphExec_t,
        node: hipGraphNode_t,
        dst: *mut c_void,
        src: *const c_void,
        count: usize,
        kind: hipMemcpyKind,
    ) -> hipError_t;

    /// Starts to record a stream's work into a graph, instead of running it. The legacy stream
    /// cannot be captured.
    ///
    /// # Safety
    /// `stream` must be live or a default stream.
    pub fn hipStreamBeginCapture(
        stream: hipStream_t,
        mode: hipStreamCaptureMode,
    ) -> hipError_t, twin "_spt";

    /// Stops recording, and gets the graph.
    ///
    /// # Safety
    /// `pGraph` must be valid for a write. `stream` must be live or a default stream.
    pub fn hipStreamEndCapture(
        stream: hipStream_t,
        pGraph: *mut hipGraph_t,
    ) -> hipError_t, twin "_spt";

    /// Gets whether a stream is being recorded.
    ///
    /// # Safety
    /// `pCaptureStatus` must be valid for a write. `stream` must be live or a default stream.
    pub fn hipStreamIsCapturing(
        stream: hipStream_t,
        pCaptureStatus: *mut hipStreamCaptureStatus,
    ) -> hipError_t, twin "_spt";

    /// Sets which calls this thread may make while a capture goes on, and gets the previous mode.
    ///
    /// # Safety
    /// `mode` must be valid for a read and a write.
    pub fn hipThreadExchangeStreamCaptureMode(mode: *mut hipStreamCaptureMode) -> hipError_t;

    /// Tells whether a stream is being captured, and into which graph.
    ///
    /// # Safety
    /// The stream must be live or a default one. `captureStatus_out` must be valid for a write, and
    /// so must each other output unless it is null.
    pub fn hipStreamGetCaptureInfo_v2(
        stream: hipStream_t,
        captureStatus_out: *mut hipStreamCaptureStatus,
        id_out: *mut u64,
        graph_out: *mut hipGraph_t,
        dependencies_out: *mut *const hipGraphNode_t,
        numDependencies_out: *mut usize,
    ) -> hipError_t, twin "_spt";

    /// Makes a counted object, which calls `destroy` with `ptr` once its last reference is gone.
    /// `flags` must be 1, which says that nothing waits for that call.
    ///
    /// # Safety
    /// `object_out` must be valid for a write. `destroy` must be sound to call on any thread, and
    /// must not call this library.
    pub fn hipUserObjectCreate(
        object_out: *mut hipUserObject_t,
        ptr: *mut c_void,
        destroy: hipHostFn_t,
        initialRefcount: c_uint,
        flags: c_uint,
    ) -> hipError_t;

    /// Gives up references to an object.
    ///
    /// # Safety
    /// The caller must hold `count` references to `object`.
    pub fn hipUserObjectRelease(object: hipUserObject_t, count: c_uint) -> hipError_t;

    /// Gives a graph references to an object. With the flag 1 they are the caller's own, and with 0
    /// they are new.
    ///
    /// # Safety
    /// `graph` and `object` must be live.
    pub fn hipGraphRetainUserObject(
        graph: hipGraph_t,
        object: hipUserObject_t,
        count: c_uint,
        flags: c_uint,
    ) -> hipError_t;
}
