c_functions! {
    /// Graphs and capture.
    impl Runtime as graphs;

    /// Creates an empty graph. `flags` must be 0.
    ///
    /// # Safety
    /// `pGraph` must be valid for a write.
    pub fn cudaGraphCreate(pGraph: *mut cudaGraph_t, flags: c_uint) -> cudaError_t;

    /// Destroys a graph and its nodes. What was instantiated from it stays usable.
    ///
    /// # Safety
    /// `graph` must be live, and nothing may use it or its nodes afterwards.
    pub fn cudaGraphDestroy(graph: cudaGraph_t) -> cudaError_t;

    /// Makes an executable graph. Later changes to either graph do not reach the other. `flags` is
    /// 0 for a plain one.
    ///
    /// # Safety
    #[doc = safety!(graph)]
    pub fn cudaGraphInstantiateWithFlags(
        pGraphExec: *mut cudaGraphExec_t,
        graph: cudaGraph_t,
        flags: u64,
    ) -> cudaError_t;

    /// Enqueues one run of an executable graph.
    ///
    /// # Safety
    /// Both handles must be live, though the stream may be a default one, and no other thread may
    /// use the graph during the call. The contract of each node's copy, fill or kernel must hold
    /// until the stream has passed this run.
    pub fn cudaGraphLaunch(
        graphExec: cudaGraphExec_t,
        stream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";

    /// Destroys an executable graph.
    ///
    /// # Safety
    /// `graphExec` must be live, and nothing may use it afterwards.
    pub fn cudaGraphExecDestroy(graphExec: cudaGraphExec_t) -> cudaError_t;

    /// Gets up to `*numNodes` of a graph's nodes. If `nodes` is null, it gets only their number.
    ///
    /// # Safety
    /// The graph must be live, and no other thread may use it during the call. `numNodes` must be
    /// valid for a read and a write, and `nodes` null or valid for that many writes.
    pub fn cudaGraphGetNodes(
        graph: cudaGraph_t,
        nodes: *mut cudaGraphNode_t,
        numNodes: *mut usize,
    ) -> cudaError_t;

    /// Gets the kind of a node.
    ///
    /// # Safety
    #[doc = safety!(graph)]
    pub fn cudaGraphNodeGetType(
        node: cudaGraphNode_t,
        pType: *mut cudaGraphNodeType,
    ) -> cudaError_t;

    /// Adds a node that does a 3D copy after its dependencies.
    ///
    /// # Safety
    #[doc = safety!(add_node)]
    pub fn cudaGraphAddMemcpyNode(
        pGraphNode: *mut cudaGraphNode_t,
        graph: cudaGraph_t,
        pDependencies: *const cudaGraphNode_t,
        numDependencies: usize,
        pCopyParams: *const cudaMemcpy3DParms,
    ) -> cudaError_t;

    /// Gets the descriptor of a node that does a 3D copy.
    ///
    /// # Safety
    #[doc = safety!(node)]
    pub fn cudaGraphMemcpyNodeGetParams(
        node: cudaGraphNode_t,
        pNodeParams: *mut cudaMemcpy3DParms,
    ) -> cudaError_t;

    /// Replaces the descriptor of a node that does a 3D copy. Executable graphs keep the old one.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    pub fn cudaGraphMemcpyNodeSetParams(
        node: cudaGraphNode_t,
        pNodeParams: *const cudaMemcpy3DParms,
    ) -> cudaError_t;

    /// Replaces the descriptor of a node that does a 3D copy, in one executable graph. The node
    /// must still be in the graph that it came from.
    ///
    /// The old and the new copy must both be one-dimensional and not empty, and must use the same
    /// contexts. For a 2D or 3D copy, instantiate the graph again.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    pub fn cudaGraphExecMemcpyNodeSetParams(
        hGraphExec: cudaGraphExec_t,
        node: cudaGraphNode_t,
        pNodeParams: *const cudaMemcpy3DParms,
    ) -> cudaError_t;

    /// Adds a node that does a fill after its dependencies.
    ///
    /// # Safety
    #[doc = safety!(add_node)]
    pub fn cudaGraphAddMemsetNode(
        pGraphNode: *mut cudaGraphNode_t,
        graph: cudaGraph_t,
        pDependencies: *const cudaGraphNode_t,
        numDependencies: usize,
        pMemsetParams: *const cudaMemsetParams,
    ) -> cudaError_t;

    /// Gets the descriptor of a node that does a fill.
    ///
    /// # Safety
    #[doc = safety!(node)]
    pub fn cudaGraphMemsetNodeGetParams(
        node: cudaGraphNode_t,
        pNodeParams: *mut cudaMemsetParams,
    ) -> cudaError_t;

    /// Replaces the descriptor of a node that does a fill. Executable graphs keep the old one.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    pub fn cudaGraphMemsetNodeSetParams(
        node: cudaGraphNode_t,
        pNodeParams: *const cudaMemsetParams,
    ) -> cudaError_t;

    /// Replaces the descriptor of a node that does a fill, in one executable graph. The node must
    /// still be in the graph that it came from.
    ///
    /// A 2D fill can change only its address and its value.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    pub fn cudaGraphExecMemsetNodeSetParams(
        hGraphExec: cudaGraphExec_t,
        node: cudaGraphNode_t,
        pNodeParams: *const cudaMemsetParams,
    ) -> cudaError_t;

    /// Adds a node that does a flat copy after its dependencies.
    ///
    /// # Safety
    #[doc = safety!(add_node)]
    pub fn cudaGraphAddMemcpyNode1D(
        pGraphNode: *mut cudaGraphNode_t,
        graph: cudaGraph_t,
        pDependencies: *const cudaGraphNode_t,
        numDependencies: usize,
        dst: *mut c_void,
        src: *const c_void,
        count: usize,
        kind: cudaMemcpyKind,
    ) -> cudaError_t;

    /// Makes a copy node do this flat copy. Executable graphs keep the old one.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    pub fn cudaGraphMemcpyNodeSetParams1D(
        node: cudaGraphNode_t,
        dst: *mut c_void,
        src: *const c_void,
        count: usize,
        kind: cudaMemcpyKind,
    ) -> cudaError_t;

    /// Makes a copy node do this flat copy, in one executable graph. The node must still be in the
    /// graph that it came from.
    ///
    /// The old and the new copy must both be one-dimensional and not empty, and must use the same
    /// contexts. For a 2D or 3D copy, instantiate the graph again.
    ///
    /// # Safety
    #[doc = safety!(set_node)]
    pub fn cudaGraphExecMemcpyNodeSetParams1D(
        hGraphExec: cudaGraphExec_t,
        node: cudaGraphNode_t,
        dst: *mut c_void,
        src: *const c_void,
        count: usize,
        kind: cudaMemcpyKind,
    ) -> cudaError_t;

    /// Starts to record a stream's work into a graph, instead of running it. The legacy stream
    /// cannot be captured.
    ///
    /// # Safety
    /// `stream` must be live or a default stream.
    pub fn cudaStreamBeginCapture(
        stream: cudaStream_t,
        mode: cudaStreamCaptureMode,
    ) -> cudaError_t, twin "_ptsz";

    /// Stops recording, and gets the graph.
    ///
    /// # Safety
    /// `pGraph` must be valid for a write. `stream` must be live or a default stream.
    pub fn cudaStreamEndCapture(
        stream: cudaStream_t,
        pGraph: *mut cudaGraph_t,
    ) -> cudaError_t, twin "_ptsz";

    /// Gets whether a stream is being recorded.
    ///
    /// # Safety
    /// `pCaptureStatus` must be valid for a write. `stream` must be live or a default stream.
    pub fn cudaStreamIsCapturing(
        stream: cudaStream_t,
        pCaptureStatus: *mut cudaStreamCaptureStatus,
    ) -> cudaError_t, twin "_ptsz";

    /// Sets which calls this thread may make while a capture goes on, and gets the previous mode.
    ///
    /// # Safety
    /// `mode` must be valid for a read and a write.
    pub fn cudaThreadExchangeStreamCaptureMode(mode: *mut cudaStreamCaptureMode) -> cudaError_t;
}
