/* Calls that keep no books here: they succeed, whatever they are given. */

#define SUCCEEDS(name) \
    int name(void) {   \
        return 0;      \
    }

SUCCEEDS(cuEventElapsedTime_v2)
SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuStreamWaitEvent)
SUCCEEDS(cuGraphExecChildGraphNodeSetParams)
SUCCEEDS(cuGraphExecKernelNodeSetParams_v2)
SUCCEEDS(cuGraphExecMemcpyNodeSetParams)
SUCCEEDS(cuGraphExecMemsetNodeSetParams)
SUCCEEDS(cuGraphExecNodeSetParams)
SUCCEEDS(cuMemBatchDecompressAsync)
SUCCEEDS(cuMemcpy)
SUCCEEDS(cuMemcpy2D_v2)
SUCCEEDS(cuMemcpy3DBatchAsync_v2)
SUCCEEDS(cuMemcpyAtoD_v2)
SUCCEEDS(cuMemcpyBatchAsync)
SUCCEEDS(cuMemcpyBatchAsync_v2)
SUCCEEDS(cuMemcpyDtoH_v2)
SUCCEEDS(cuMemcpyHtoD_v2)
SUCCEEDS(cuMemcpyWithAttributesAsync)
SUCCEEDS(cuMemsetD16_v2)
SUCCEEDS(cuMemsetD2D32Async)
SUCCEEDS(cuStreamBatchMemOp_v2)
SUCCEEDS(cuStreamWriteValue32_v2)
SUCCEEDS(cuTensorMapEncodeTiled)
