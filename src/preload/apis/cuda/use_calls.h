/* The rows of calls.h that make nothing. They move the work clock, and show what is used.
 */
/* clang-format off */

/* Launches. */
STREAM_CALL(cuLaunchKernel, cuLaunchKernel, 4000, MAKES_NOTHING | INLINED, (CUfunction, GRID, CUstream, void **, void **), (LAUNCHES, a1, a9, a2, a3, a4, a5, a6, a7, a8, a10, a11))
STREAM_CALL(cuLaunchCooperativeKernel, cuLaunchCooperativeKernel, 9000, MAKES_NOTHING | INLINED, (CUfunction, GRID, CUstream, void **), (LAUNCHES, a1, a9, a2, a3, a4, a5, a6, a7, a8, a10, NULL))
#if CUDA_VERSION >= 11080
STREAM_CALL(cuLaunchKernelEx, cuLaunchKernelEx, 11060, MAKES_NOTHING | INLINED, (const CUlaunchConfig *, CUfunction, void **, void **), (LAUNCHES, a2, a1 ? a1->hStream : NULL, GRID_OF(a1), a3, a4))
#endif
CALL(cuLaunch, cuLaunch, 2000, MAKES_NOTHING, (CUfunction), (LAUNCHES_UNSEEN, 0))
CALL(cuLaunchGrid, cuLaunchGrid, 2000, MAKES_NOTHING, (CUfunction, int, int), (LAUNCHES_UNSEEN, 0))
CALL(cuLaunchGridAsync, cuLaunchGridAsync, 2000, MAKES_NOTHING, (CUfunction, int, int, CUstream), (LAUNCHES_UNSEEN, 0))
CALL(cuLaunchCooperativeKernelMultiDevice, cuLaunchCooperativeKernelMultiDevice, 9000, MAKES_NOTHING, (CUDA_LAUNCH_PARAMS *, unsigned, unsigned), (LAUNCHES_UNSEEN, 0))

/* Finding the code of a module or a library. */
CALL(cuModuleGetFunction, cuModuleGetFunction, 2000, MAKES_NOTHING, (CUfunction *, CUmodule, const char *), (FINDS_CODE, false, 1, a2))
#if CUDA_VERSION >= 12000
CALL(cuLibraryGetKernel, cuLibraryGetKernel, 12000, MAKES_NOTHING, (CUkernel *, CUlibrary, const char *), (FINDS_CODE, true, 1, a2))
CALL(cuLibraryGetModule, cuLibraryGetModule, 12000, MAKES_NOTHING, (CUmodule *, CUlibrary), (FINDS_MODULE, a2))
CALL(cuKernelGetFunction, cuKernelGetFunction, 12000, MAKES_NOTHING, (CUfunction *, CUkernel), (FINDS_CODE, false, 1, a2))
#endif
#if CUDA_VERSION >= 12040
CALL(cuModuleEnumerateFunctions, cuModuleEnumerateFunctions, 12040, MAKES_NOTHING, (CUfunction *, unsigned, CUmodule), (FINDS_CODE, false, a2, a3))
CALL(cuLibraryEnumerateKernels, cuLibraryEnumerateKernels, 12040, MAKES_NOTHING, (CUkernel *, unsigned, CUlibrary), (FINDS_CODE, true, a2, a3))
#endif

/* Copies. */
COPY_CALL(cuMemcpy, cuMemcpy, 4000, MAKES_NOTHING, (CUdeviceptr, CUdeviceptr, size_t), (COPIES, NULL, a1, a2, a3, UNIFIED))
STREAM_CALL(cuMemcpyAsync, cuMemcpyAsync, 4000, MAKES_NOTHING, (CUdeviceptr, CUdeviceptr, size_t, CUstream), (COPIES, a4, a1, a2, a3, UNIFIED))
COPY_CALL(cuMemcpyHtoD_v2, cuMemcpyHtoD, 3020, MAKES_NOTHING, (CUdeviceptr, const void *, size_t), (COPIES, NULL, a1, a2, a3, HOST))
STREAM_CALL(cuMemcpyHtoDAsync_v2, cuMemcpyHtoDAsync, 3020, MAKES_NOTHING, (CUdeviceptr, const void *, size_t, CUstream), (COPIES, a4, a1, a2, a3, HOST))
COPY_CALL(cuMemcpyDtoH_v2, cuMemcpyDtoH, 3020, MAKES_NOTHING, (void *, CUdeviceptr, size_t), (COPIES, NULL, a1, a2, a3, DEVICE))
STREAM_CALL(cuMemcpyDtoHAsync_v2, cuMemcpyDtoHAsync, 3020, MAKES_NOTHING, (void *, CUdeviceptr, size_t, CUstream), (COPIES, a4, a1, a2, a3, DEVICE))
COPY_CALL(cuMemcpyDtoD_v2, cuMemcpyDtoD, 3020, MAKES_NOTHING, (CUdeviceptr, CUdeviceptr, size_t), (COPIES, NULL, a1, a2, a3, DEVICE))
STREAM_CALL(cuMemcpyDtoDAsync_v2, cuMemcpyDtoDAsync, 3020, MAKES_NOTHING, (CUdeviceptr, CUdeviceptr, size_t, CUstream), (COPIES, a4, a1, a2, a3, DEVICE))
COPY_CALL(cuMemcpyPeer, cuMemcpyPeer, 4000, MAKES_NOTHING, (CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t), (COPIES, NULL, a1, a3, a5, DEVICE))
STREAM_CALL(cuMemcpyPeerAsync, cuMemcpyPeerAsync, 4000, MAKES_NOTHING, (CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t, CUstream), (COPIES, a6, a1, a3, a5, DEVICE))
COPY_CALL(cuMemcpyHtoA_v2, cuMemcpyHtoA, 3020, MAKES_NOTHING, (CUarray, size_t, const void *, size_t), (COPIES, NULL, 0, a3, a4, HOST))
STREAM_CALL(cuMemcpyHtoAAsync_v2, cuMemcpyHtoAAsync, 3020, MAKES_NOTHING, (CUarray, size_t, const void *, size_t, CUstream), (COPIES, a5, 0, a3, a4, HOST))
COPY_CALL(cuMemcpyAtoH_v2, cuMemcpyAtoH, 3020, MAKES_NOTHING, (void *, CUarray, size_t, size_t), (COPIES, NULL, a1, 0, a4, ARRAY))
STREAM_CALL(cuMemcpyAtoHAsync_v2, cuMemcpyAtoHAsync, 3020, MAKES_NOTHING, (void *, CUarray, size_t, size_t, CUstream), (COPIES, a5, a1, 0, a4, ARRAY))
COPY_CALL(cuMemcpyDtoA_v2, cuMemcpyDtoA, 3020, MAKES_NOTHING, (CUarray, size_t, CUdeviceptr, size_t), (COPIES, NULL, 0, a3, a4, DEVICE))
COPY_CALL(cuMemcpyAtoD_v2, cuMemcpyAtoD, 3020, MAKES_NOTHING, (CUdeviceptr, CUarray, size_t, size_t), (COPIES, NULL, a1, 0, a4, ARRAY))
COPY_CALL(cuMemcpy2D_v2, cuMemcpy2D, 3020, MAKES_NOTHING, (const CUDA_MEMCPY2D *), (COPIES_SHAPE, NULL))
STREAM_CALL(cuMemcpy2DAsync_v2, cuMemcpy2DAsync, 3020, MAKES_NOTHING, (const CUDA_MEMCPY2D *, CUstream), (COPIES_SHAPE, a2))
COPY_CALL(cuMemcpy3D_v2, cuMemcpy3D, 3020, MAKES_NOTHING, (const CUDA_MEMCPY3D *), (COPIES_SHAPE, NULL))
STREAM_CALL(cuMemcpy3DAsync_v2, cuMemcpy3DAsync, 3020, MAKES_NOTHING, (const CUDA_MEMCPY3D *, CUstream), (COPIES_SHAPE, a2))
COPY_CALL(cuMemcpy3DPeer, cuMemcpy3DPeer, 4000, MAKES_NOTHING, (const CUDA_MEMCPY3D_PEER *), (COPIES_SHAPE, NULL))
STREAM_CALL(cuMemcpy3DPeerAsync, cuMemcpy3DPeerAsync, 4000, MAKES_NOTHING, (const CUDA_MEMCPY3D_PEER *, CUstream), (COPIES_SHAPE, a2))
COPY_CALL(cuMemcpy2DUnaligned_v2, cuMemcpy2DUnaligned, 3020, MAKES_NOTHING, (const CUDA_MEMCPY2D *), (COPIES_SHAPE, NULL))
#if CUDA_VERSION >= 12080
STREAM_CALL(cuMemcpyBatchAsync, cuMemcpyBatchAsync, 12080, MAKES_NOTHING, (CUdeviceptr *, CUdeviceptr *, size_t *, size_t, CUmemcpyAttributes *, size_t *, size_t, size_t *, CUstream), (COPIES_BATCH, a9))
STREAM_CALL(cuMemcpyBatchAsync_v2, cuMemcpyBatchAsync, 13000, MAKES_NOTHING, (CUdeviceptr *, CUdeviceptr *, size_t *, size_t, CUmemcpyAttributes *, size_t *, size_t, CUstream), (COPIES_BATCH, a8))
STREAM_CALL(cuMemcpyWithAttributesAsync, cuMemcpyWithAttributesAsync, 13020, MAKES_NOTHING, (CUdeviceptr, CUdeviceptr, size_t, CUmemcpyAttributes *, CUstream), (COPIES, a5, a1, a2, a3, UNIFIED))
STREAM_CALL(cuMemcpy3DBatchAsync, cuMemcpy3DBatchAsync, 12080, MAKES_NOTHING, (size_t, CUDA_MEMCPY3D_BATCH_OP *, size_t *, unsigned long long, CUstream), (RUNS_LIST, a5, a2, a1))
STREAM_CALL(cuMemcpy3DBatchAsync_v2, cuMemcpy3DBatchAsync, 13000, MAKES_NOTHING, (size_t, CUDA_MEMCPY3D_BATCH_OP *, unsigned long long, CUstream), (RUNS_LIST, a4, a2, a1))
STREAM_CALL(cuMemcpy3DWithAttributesAsync, cuMemcpy3DWithAttributesAsync, 13020, MAKES_NOTHING, (CUDA_MEMCPY3D_BATCH_OP *, unsigned long long, CUstream), (RUNS_LIST, a3, a1, 1))
STREAM_CALL(cuMemBatchDecompressAsync, cuMemBatchDecompressAsync, 12060, MAKES_NOTHING, (CUmemDecompressParams *, size_t, unsigned, size_t *, CUstream), (RUNS_LIST, a5, a1, a2))
#endif

/* Fills, and single words. */
COPY_CALL(cuMemsetD8_v2, cuMemsetD8, 3020, MAKES_NOTHING, (CUdeviceptr, unsigned char, size_t), (FILLS, NULL, a1))
STREAM_CALL(cuMemsetD8Async, cuMemsetD8Async, 3020, MAKES_NOTHING, (CUdeviceptr, unsigned char, size_t, CUstream), (FILLS, a4, a1))
COPY_CALL(cuMemsetD2D8_v2, cuMemsetD2D8, 3020, MAKES_NOTHING, (CUdeviceptr, size_t, unsigned char, size_t, size_t), (FILLS, NULL, a1))
STREAM_CALL(cuMemsetD2D8Async, cuMemsetD2D8Async, 3020, MAKES_NOTHING, (CUdeviceptr, size_t, unsigned char, size_t, size_t, CUstream), (FILLS, a6, a1))
COPY_CALL(cuMemsetD16_v2, cuMemsetD16, 3020, MAKES_NOTHING, (CUdeviceptr, unsigned short, size_t), (FILLS, NULL, a1))
STREAM_CALL(cuMemsetD16Async, cuMemsetD16Async, 3020, MAKES_NOTHING, (CUdeviceptr, unsigned short, size_t, CUstream), (FILLS, a4, a1))
COPY_CALL(cuMemsetD2D16_v2, cuMemsetD2D16, 3020, MAKES_NOTHING, (CUdeviceptr, size_t, unsigned short, size_t, size_t), (FILLS, NULL, a1))
STREAM_CALL(cuMemsetD2D16Async, cuMemsetD2D16Async, 3020, MAKES_NOTHING, (CUdeviceptr, size_t, unsigned short, size_t, size_t, CUstream), (FILLS, a6, a1))
COPY_CALL(cuMemsetD32_v2, cuMemsetD32, 3020, MAKES_NOTHING, (CUdeviceptr, unsigned, size_t), (FILLS, NULL, a1))
STREAM_CALL(cuMemsetD32Async, cuMemsetD32Async, 3020, MAKES_NOTHING, (CUdeviceptr, unsigned, size_t, CUstream), (FILLS, a4, a1))
COPY_CALL(cuMemsetD2D32_v2, cuMemsetD2D32, 3020, MAKES_NOTHING, (CUdeviceptr, size_t, unsigned, size_t, size_t), (FILLS, NULL, a1))
STREAM_CALL(cuMemsetD2D32Async, cuMemsetD2D32Async, 3020, MAKES_NOTHING, (CUdeviceptr, size_t, unsigned, size_t, size_t, CUstream), (FILLS, a6, a1))
STREAM_CALL(cuStreamWriteValue32, cuStreamWriteValue32, 8000, MAKES_NOTHING, (CUstream, CUdeviceptr, cuuint32_t, unsigned), (FILLS, a1, a2))
STREAM_CALL(cuStreamWriteValue64, cuStreamWriteValue64, 9000, MAKES_NOTHING, (CUstream, CUdeviceptr, cuuint64_t, unsigned), (FILLS, a1, a2))
STREAM_CALL(cuStreamWaitValue32, cuStreamWaitValue32, 8000, MAKES_NOTHING, (CUstream, CUdeviceptr, cuuint32_t, unsigned), (FILLS, a1, a2))
STREAM_CALL(cuStreamWaitValue64, cuStreamWaitValue64, 9000, MAKES_NOTHING, (CUstream, CUdeviceptr, cuuint64_t, unsigned), (FILLS, a1, a2))
STREAM_CALL(cuStreamBatchMemOp, cuStreamBatchMemOp, 8000, MAKES_NOTHING, (CUstream, unsigned, CUstreamBatchMemOpParams *, unsigned), (RUNS_LIST, a1, a3, a2))
STREAM_CALL(cuStreamWriteValue32_v2, cuStreamWriteValue32, 11070, MAKES_NOTHING, (CUstream, CUdeviceptr, cuuint32_t, unsigned), (FILLS, a1, a2))
STREAM_CALL(cuStreamWriteValue64_v2, cuStreamWriteValue64, 11070, MAKES_NOTHING, (CUstream, CUdeviceptr, cuuint64_t, unsigned), (FILLS, a1, a2))
STREAM_CALL(cuStreamWaitValue32_v2, cuStreamWaitValue32, 11070, MAKES_NOTHING, (CUstream, CUdeviceptr, cuuint32_t, unsigned), (FILLS, a1, a2))
STREAM_CALL(cuStreamWaitValue64_v2, cuStreamWaitValue64, 11070, MAKES_NOTHING, (CUstream, CUdeviceptr, cuuint64_t, unsigned), (FILLS, a1, a2))
STREAM_CALL(cuStreamBatchMemOp_v2, cuStreamBatchMemOp, 11070, MAKES_NOTHING, (CUstream, unsigned, CUstreamBatchMemOpParams *, unsigned), (RUNS_LIST, a1, a3, a2))

/* Textures, which stay bound, and tensor maps, which are made for a launch. */
CALL(cuTexRefSetAddress_v2, cuTexRefSetAddress, 3020, MAKES_NOTHING, (size_t *, CUtexref, CUdeviceptr, size_t), (THEN, use_escapes(a3, UNSEEN_TEXTURE)))
CALL(cuTexRefSetAddress2D_v2, cuTexRefSetAddress2D, 3020, MAKES_NOTHING, (CUtexref, const CUDA_ARRAY_DESCRIPTOR *, CUdeviceptr, size_t), (THEN, use_escapes(a3, UNSEEN_TEXTURE)))
CALL(cuTexRefSetAddress2D_v3, cuTexRefSetAddress2D, 4010, MAKES_NOTHING, (CUtexref, const CUDA_ARRAY_DESCRIPTOR *, CUdeviceptr, size_t), (THEN, use_escapes(a3, UNSEEN_TEXTURE)))
#if CUDA_VERSION >= 12000
CALL(cuTensorMapEncodeTiled, cuTensorMapEncodeTiled, 12000, MAKES_NOTHING, (TENSOR, const cuuint32_t *, const cuuint32_t *, CUtensorMapInterleave, TENSOR_ACCESS), (FILLS, NULL, a4))
CALL(cuTensorMapEncodeIm2col, cuTensorMapEncodeIm2col, 12000, MAKES_NOTHING, (TENSOR, const int *, const int *, cuuint32_t, cuuint32_t, const cuuint32_t *, CUtensorMapInterleave, TENSOR_ACCESS), (FILLS, NULL, a4))
CALL(cuTensorMapReplaceAddress, cuTensorMapReplaceAddress, 12000, MAKES_NOTHING, (CUtensorMap *, void *), (FILLS, NULL, a2))
#endif
#if CUDA_VERSION >= 12080
CALL(cuTensorMapEncodeIm2colWide, cuTensorMapEncodeIm2colWide, 12080, MAKES_NOTHING, (TENSOR, int, int, cuuint32_t, cuuint32_t, const cuuint32_t *, CUtensorMapInterleave, CUtensorMapIm2ColWideMode, TENSOR_ACCESS), (FILLS, NULL, a4))
#endif

/* Changes to an executable graph. */
CALL(cuGraphExecKernelNodeSetParams, cuGraphExecKernelNodeSetParams, 10010, MAKES_NOTHING, (CUgraphExec, CUgraphNode, const cuda_launch *), (THEN, cuda_set_kernel(real, a1, a2, a3, NULL)))
CALL(cuGraphExecMemcpyNodeSetParams, cuGraphExecMemcpyNodeSetParams, 10020, MAKES_NOTHING, (CUgraphExec, CUgraphNode, const CUDA_MEMCPY3D *, CUcontext), (THEN, cuda_set_copy(a1, a2, a3)))
CALL(cuGraphExecMemsetNodeSetParams, cuGraphExecMemsetNodeSetParams, 10020, MAKES_NOTHING, (CUgraphExec, CUgraphNode, const CUDA_MEMSET_NODE_PARAMS *, CUcontext), (THEN, cuda_set_words(a1, a2, &a3->dst, sizeof a3->dst)))
CALL(cuGraphExecEventWaitNodeSetEvent, cuGraphExecEventWaitNodeSetEvent, 11010, MAKES_NOTHING, (CUgraphExec, CUgraphNode, CUevent), (THEN, cuda_set_words(a1, a2, &a3, sizeof(CUevent))))
CALL(cuGraphExecChildGraphNodeSetParams, cuGraphExecChildGraphNodeSetParams, 11010, MAKES_NOTHING, (CUgraphExec, CUgraphNode, CUgraph), (THEN, cuda_set_child(real, a1, a2, a3)))
#if CUDA_VERSION >= 12000
CALL(cuGraphExecKernelNodeSetParams_v2, cuGraphExecKernelNodeSetParams, 12000, MAKES_NOTHING, (CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS *), (THEN, cuda_set_kernel(real, a1, a2, (const void *)a3, a3->kern)))
CALL(cuGraphExecBatchMemOpNodeSetParams, cuGraphExecBatchMemOpNodeSetParams, 11070, MAKES_NOTHING, (CUgraphExec, CUgraphNode, const CUDA_BATCH_MEM_OP_NODE_PARAMS *), (THEN, cuda_set_words(a1, a2, a3->paramArray, a3->count * sizeof *a3->paramArray)))
#endif
#if CUDA_VERSION >= 12030
CALL(cuGraphExecNodeSetParams, cuGraphExecNodeSetParams, 12020, MAKES_NOTHING, (CUgraphExec, CUgraphNode, CUgraphNodeParams *), (THEN, cuda_set_node(real, a1, a2, a3)))
#endif

/* Events. */
CALL(cuEventQuery, cuEventQuery, 2000, MAKES_NOTHING, (CUevent), (USES_EVENT, a1))
CALL(cuEventSynchronize, cuEventSynchronize, 2000, MAKES_NOTHING, (CUevent), (USES_EVENT, a1))
CALL(cuEventElapsedTime, cuEventElapsedTime, 2000, MAKES_NOTHING, (float *, CUevent, CUevent), (TIMES_EVENTS, 0))
CALL(cuEventElapsedTime_v2, cuEventElapsedTime, 12080, MAKES_NOTHING, (float *, CUevent, CUevent), (TIMES_EVENTS, 0))
STREAM_CALL(cuStreamWaitEvent, cuStreamWaitEvent, 3020, MAKES_NOTHING, (CUstream, CUevent, unsigned), (USES_EVENT, a2))
CALL(cuCtxWaitEvent, cuCtxWaitEvent, 12050, MAKES_NOTHING, (CUcontext, CUevent), (USES_EVENT, a2))
#if CUDA_VERSION >= 12050
CALL(cuGreenCtxWaitEvent, cuGreenCtxWaitEvent, 12040, MAKES_NOTHING, (CUgreenCtx, CUevent), (USES_EVENT, a2))
#endif

/* clang-format on */
