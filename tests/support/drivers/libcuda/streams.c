/* Streams, their capture into graphs, and events. */
#include "driver.h"

static __thread struct object per_thread_stream;

/* One capture at a time is all that the tests need. */
static struct object *capturing;
static __thread bool is_capturing_here;
static __thread CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static bool is_legacy(CUstream stream) {
    return !stream || stream == CU_STREAM_LEGACY;
}

static struct object *stream_find(CUstream stream) {
    return stream == CU_STREAM_PER_THREAD ? &per_thread_stream
                                          : object_find(STREAM, (uintptr_t)stream);
}

struct object *capture_graph(CUstream stream) {
    return capturing && capturing == stream_find(stream) ? capturing->parent : NULL;
}

static CUresult spoil_capture(void) {
    capturing->capture.status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult capture_forbid(void) {
    if (!capturing || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_SUCCESS;
    CUstreamCaptureMode mode = capturing->capture.mode;
    bool is_barred = is_capturing_here
                         ? mode != CU_STREAM_CAPTURE_MODE_RELAXED
                         : mode == CU_STREAM_CAPTURE_MODE_GLOBAL && mode == thread_mode;
    return is_barred ? spoil_capture() : CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

/* `graph` is NULL for a new one. */
static CUresult begin_capture(CUstream handle, CUgraph graph, CUstreamCaptureMode mode) {
    ENTER_CONTEXT();
    NEED(!is_legacy(handle), STREAM_CAPTURE_UNSUPPORTED);
    struct object *stream = stream_find(handle);
    NEED(stream, INVALID_HANDLE);
    NEED(!capturing, ILLEGAL_STATE);
    stream->parent = graph ? (struct object *)graph : object_add(GRAPH, NULL, 0);
    stream->capture.status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    stream->capture.mode = mode;
    capturing = stream;
    is_capturing_here = true;
    return CUDA_SUCCESS;
}

static CUresult end_capture(CUstream stream, CUgraph *graph) {
    ENTER_CONTEXT();
    NEED(capture_graph(stream), ILLEGAL_STATE);
    bool is_whole = capturing->capture.status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    *graph = is_whole ? (CUgraph)capturing->parent : NULL;
    capturing = NULL;
    is_capturing_here = false;
    return is_whole ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

static CUresult is_capturing(CUstream stream, CUstreamCaptureStatus *status) {
    ENTER_CONTEXT();
    NEED(is_legacy(stream) || stream_find(stream), INVALID_HANDLE);
    NEED(!is_legacy(stream) || !capturing, STREAM_CAPTURE_IMPLICIT);
    *status = capture_graph(stream) ? capturing->capture.status : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

static CUresult synchronize(CUstream stream) {
    ENTER_CONTEXT();
    if (capture_graph(stream))
        return spoil_capture();
    pools_trim();
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
    return begin_capture(stream, NULL, mode);
}

CUresult cuStreamBeginCapture_v2_ptsz(CUstream stream, CUstreamCaptureMode mode) {
    return begin_capture(PER_THREAD(stream), NULL, mode);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                     const CUgraphEdgeData *edges, size_t count,
                                     CUstreamCaptureMode mode) {
    return begin_capture(stream, graph, mode);
}

CUresult cuStreamBeginCaptureToGraph_ptsz(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                          const CUgraphEdgeData *edges, size_t count,
                                          CUstreamCaptureMode mode) {
    return begin_capture(PER_THREAD(stream), graph, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    return end_capture(stream, graph);
}

CUresult cuStreamEndCapture_ptsz(CUstream stream, CUgraph *graph) {
    return end_capture(PER_THREAD(stream), graph);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return is_capturing(stream, status);
}

CUresult cuStreamIsCapturing_ptsz(CUstream stream, CUstreamCaptureStatus *status) {
    return is_capturing(PER_THREAD(stream), status);
}

CUresult cuStreamSynchronize(CUstream stream) {
    return synchronize(stream);
}

CUresult cuStreamSynchronize_ptsz(CUstream stream) {
    return synchronize(PER_THREAD(stream));
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return create_plain(STREAM, stream);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    return create_plain(STREAM, stream);
}

CUresult cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx context, unsigned flags,
                                int priority) {
    ENTER();
    NEED(object_find(GREEN_CONTEXT, (uintptr_t)context), INVALID_CONTEXT);
    *stream = (CUstream)object_add(STREAM, NULL, 0);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    return destroy_plain(STREAM, (uintptr_t)stream);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    return create_plain(EVENT, event);
}

CUresult cuEventDestroy_v2(CUevent event) {
    return destroy_plain(EVENT, (uintptr_t)event);
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event) {
    ENTER_CONTEXT();
    memset(handle, 1, sizeof *handle);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle) {
    NEED(handle.reserved[sizeof handle - 1] == 1, INVALID_HANDLE);
    return create_plain(EVENT, event);
}
