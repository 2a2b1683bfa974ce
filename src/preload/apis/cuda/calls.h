/* The one table of wrapped CUDA driver calls, with use_calls.h. wrappers.c includes it with
 * different meanings of its row macro, and defines the effects. Parameters are named a1, a2 and so
 * on.
 *
 *     CALL(symbol, name, first version, flags, (parameter types), (effect...))
 *
 * cuGetProcAddress gives `symbol` for `name` from that version on. STREAM_CALL stands for two rows:
 * the symbol, and its _ptsz twin. So does COPY_CALL, with _ptds.
 * BARE_CALL is for a function without parameters. */
/* clang-format off */

/* Finding the driver's functions. */
CALL(cuInit, cuInit, 2000, MAKES_NOTHING, (unsigned), (STARTS_DRIVER, 0))
CALL(cuGetProcAddress, cuGetProcAddress, 11030, 0, (const char *, void **, int, cuuint64_t), (LOOKS_UP, 0))
CALL(cuGetProcAddress_v2, cuGetProcAddress, 12000, 0, (const char *, void **, int, cuuint64_t, lookup_status *), (LOOKS_UP, 0))

/* Device and host memory. */
CALL(cuMemAlloc_v2, cuMemAlloc, 3020, TIMED, (CUdeviceptr *, size_t), (ALLOCATES, DEVICE, DEVICE, MEMORY, *a1, a2))
CALL(cuMemAllocPitch_v2, cuMemAllocPitch, 3020, TIMED, (CUdeviceptr *, size_t *, size_t, size_t, unsigned), (ALLOCATES, DEVICE, DEVICE, MEMORY, *a1, (result ? a3 : *a2) * a4))
CALL(cuMemAllocManaged, cuMemAllocManaged, 6000, TIMED, (CUdeviceptr *, size_t, unsigned), (ALLOCATES, MANAGED, MANAGED, MEMORY, *a1, a2))
CALL(cuMemFree_v2, cuMemFree, 3020, TIMED, (CUdeviceptr), (FREES, MEMORY, DEVICE_POINTER_KINDS))
CALL(cuMemAllocHost_v2, cuMemAllocHost, 3020, TIMED, (void **, size_t), (ALLOCATES, PINNED, HOST, MEMORY, *a1, a2))
CALL(cuMemHostAlloc, cuMemHostAlloc, 2020, TIMED, (void **, size_t, unsigned), (ALLOCATES, PINNED, HOST, MEMORY, *a1, a2))
CALL(cuMemFreeHost, cuMemFreeHost, 2000, TIMED, (void *), (FREES, MEMORY, KIND_BIT(PINNED)))
CALL(cuMemHostRegister, cuMemHostRegister, 4000, TIMED, (void *, size_t, unsigned), (ALLOCATES, REGISTERED, HOST, REGISTERED, a1, a2))
CALL(cuMemHostRegister_v2, cuMemHostRegister, 6050, TIMED, (void *, size_t, unsigned), (ALLOCATES, REGISTERED, HOST, REGISTERED, a1, a2))
CALL(cuMemHostUnregister, cuMemHostUnregister, 4000, TIMED, (void *), (FREES, REGISTERED, KIND_BIT(REGISTERED)))
CALL(cuArrayCreate_v2, cuArrayCreate, 3020, TIMED, (CUarray *, const CUDA_ARRAY_DESCRIPTOR *), (ALLOCATES, ARRAY, DEVICE, OBJECT, *a1, cuda_flat_array_bytes(a2)))
CALL(cuArray3DCreate_v2, cuArray3DCreate, 3020, TIMED, (CUarray *, const CUDA_ARRAY3D_DESCRIPTOR *), (ALLOCATES, ARRAY, DEVICE, OBJECT, *a1, cuda_array_bytes(a2, 1)))
CALL(cuArrayDestroy, cuArrayDestroy, 2000, TIMED, (CUarray), (FREES, OBJECT, KIND_BIT(ARRAY)))
CALL(cuMipmappedArrayCreate, cuMipmappedArrayCreate, 5000, TIMED, (CUmipmappedArray *, const CUDA_ARRAY3D_DESCRIPTOR *, unsigned), (ALLOCATES, ARRAY, DEVICE, OBJECT, *a1, cuda_array_bytes(a2, a3)))
CALL(cuMipmappedArrayDestroy, cuMipmappedArrayDestroy, 5000, TIMED, (CUmipmappedArray), (FREES, OBJECT, KIND_BIT(ARRAY) | KIND_BIT(MAPPING)))

/* Stream-ordered memory, and its pools. */
STREAM_CALL(cuMemAllocAsync, cuMemAllocAsync, 11020, TIMED, (CUdeviceptr *, size_t, CUstream), (ALLOCATES_ON_STREAM, NULL, a3))
STREAM_CALL(cuMemAllocFromPoolAsync, cuMemAllocFromPoolAsync, 11020, TIMED, (CUdeviceptr *, size_t, CUmemoryPool, CUstream), (ALLOCATES_ON_STREAM, a3, a4))
STREAM_CALL(cuMemFreeAsync, cuMemFreeAsync, 11020, TIMED, (CUdeviceptr, CUstream), (FREES_ON_STREAM, a2))
CALL(cuMemPoolCreate, cuMemPoolCreate, 11020, 0, (CUmemoryPool *, const CUmemPoolProps *), (ON_SUCCESS, 0, cuda_made_pool(&call, *a1, a2)))
CALL(cuDeviceGetDefaultMemPool, cuDeviceGetDefaultMemPool, 11020, MAKES_NOTHING, (CUmemoryPool *, CUdevice), (ON_SUCCESS, 0, cuda_found_device_pool(&call, *a1, a2)))
#if CUDA_VERSION >= 13000
CALL(cuMemGetDefaultMemPool, cuMemGetDefaultMemPool, 13000, 0, (CUmemoryPool *, CUmemLocation *, CUmemAllocationType), (ON_SUCCESS, 0, cuda_found_pool(&call, *a1, a2, a3)))
CALL(cuMemGetMemPool, cuMemGetMemPool, 13000, 0, (CUmemoryPool *, CUmemLocation *, CUmemAllocationType), (ON_SUCCESS, 0, cuda_found_pool(&call, *a1, a2, a3)))
#endif
CALL(cuMemPoolExportToShareableHandle, cuMemPoolExportToShareableHandle, 11020, 0, (void *, CUmemoryPool, CUmemAllocationHandleType, unsigned long long), (EXPORTS, OBJECT))
CALL(cuMemPoolImportFromShareableHandle, cuMemPoolImportFromShareableHandle, 11020, 0, (CUmemoryPool *, void *, CUmemAllocationHandleType, unsigned long long), (MAKES_GLOBAL, POOL, OBJECT, *a1))
CALL(cuMemPoolDestroy, cuMemPoolDestroy, 11020, 0, (CUmemoryPool), (DESTROYS_POOL, 0))
CALL(cuMemPoolImportPointer, cuMemPoolImportPointer, 11020, 0, (CUdeviceptr *, CUmemoryPool, CUmemPoolPtrExportData *), (ON_SUCCESS, 0, cuda_imported_pointer(&call, *a1, a3, false)))

/* Virtual memory. */
CALL(cuMemCreate, cuMemCreate, 10020, TIMED, (CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, unsigned long long), (AFTER, 0, cuda_made_physical(&call, result, a1, a2, a3)))
CALL(cuMemExportToShareableHandle, cuMemExportToShareableHandle, 10020, 0, (void *, CUmemGenericAllocationHandle, CUmemAllocationHandleType, unsigned long long), (EXPORTS, PHYSICAL))
CALL(cuMemImportFromShareableHandle, cuMemImportFromShareableHandle, 10020, 0, (CUmemGenericAllocationHandle *, void *, CUmemAllocationHandleType), (ON_SUCCESS, 0, cuda_imported_physical(&call, *a1)))
CALL(cuMemRetainAllocationHandle, cuMemRetainAllocationHandle, 11000, 0, (CUmemGenericAllocationHandle *, void *), (ON_SUCCESS, a2, record_retain(&call, KEY(PHYSICAL, *a1))))
CALL(cuMemRelease, cuMemRelease, 10020, TIMED, (CUmemGenericAllocationHandle), (FREES, PHYSICAL, KIND_BIT(VIRTUAL)))
CALL(cuMemMap, cuMemMap, 10020, 0, (CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long), (ON_SUCCESS, 0, cuda_mapped(&call, a1, a2, a3, a4)))
CALL(cuMemUnmap, cuMemUnmap, 10020, 0, (CUdeviceptr, size_t), (AFTER, a1, cuda_unmapped(&call, result, a1, a2)))
CALL(cuMemAddressReserve, cuMemAddressReserve, 10020, 0, (CUdeviceptr *, size_t, size_t, CUdeviceptr, unsigned long long), (MAKES_GLOBAL, ADDRESS_RANGE, RANGE, *a1))
CALL(cuMemAddressFree, cuMemAddressFree, 10020, 0, (CUdeviceptr, size_t), (DESTROYS, ADDRESS_RANGE, RANGE, a1))
#if CUDA_VERSION >= 12010
CALL(cuMulticastCreate, cuMulticastCreate, 12010, 0, (CUmemGenericAllocationHandle *, const CUmulticastObjectProp *), (MAKES_GLOBAL, VIRTUAL, PHYSICAL, *a1))
#endif

/* What goes to other processes and other devices. */
CALL(cuIpcGetMemHandle, cuIpcGetMemHandle, 4010, MAKES_NOTHING, (CUipcMemHandle *, CUdeviceptr), (EXPORTS_POINTER, a2, a1))
CALL(cuMemPoolExportPointer, cuMemPoolExportPointer, 11020, MAKES_NOTHING, (CUmemPoolPtrExportData *, CUdeviceptr), (EXPORTS_POINTER, a2, a1))
#if CUDA_VERSION >= 12010
CALL(cuMemGetHandleForAddressRange, cuMemGetHandleForAddressRange, 11070, MAKES_NOTHING, (void *, CUdeviceptr, size_t, CUmemRangeHandleType, unsigned long long), (EXPORTS_POINTER, a2, NULL))
CALL(cuMulticastBindAddr, cuMulticastBindAddr, 12010, MAKES_NOTHING, (CUmemGenericAllocationHandle, size_t, CUdeviceptr, size_t, unsigned long long), (EXPORTS_POINTER, a3, NULL))
CALL(cuMulticastBindAddr_v2, cuMulticastBindAddr, 13010, MAKES_NOTHING, (CUmemGenericAllocationHandle, CUdevice, size_t, CUdeviceptr, size_t, unsigned long long), (EXPORTS_POINTER, a4, NULL))
#endif

/* What comes from other processes and other APIs. */
CALL(cuIpcOpenMemHandle, cuIpcOpenMemHandle, 4010, 0, (CUdeviceptr *, CUipcMemHandle, unsigned), (ON_SUCCESS, 0, cuda_imported_pointer(&call, *a1, &a2, true)))
CALL(cuIpcOpenMemHandle_v2, cuIpcOpenMemHandle, 11000, 0, (CUdeviceptr *, CUipcMemHandle, unsigned), (ON_SUCCESS, 0, cuda_imported_pointer(&call, *a1, &a2, true)))
CALL(cuIpcCloseMemHandle, cuIpcCloseMemHandle, 4010, 0, (CUdeviceptr), (DESTROYS, IPC_MEMORY, MEMORY, a1))
CALL(cuIpcOpenEventHandle, cuIpcOpenEventHandle, 4010, 0, (CUevent *, CUipcEventHandle), (MAKES, EVENT, OBJECT, *a1))
CALL(cuImportExternalMemory, cuImportExternalMemory, 10000, 0, (CUexternalMemory *, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *), (ALLOCATES, EXTERNAL_MEMORY, IMPORTED, OBJECT, *a1, a2 ? a2->size : 0))
CALL(cuDestroyExternalMemory, cuDestroyExternalMemory, 10000, 0, (CUexternalMemory), (DESTROYS, EXTERNAL_MEMORY, OBJECT, a1))
CALL(cuExternalMemoryGetMappedBuffer, cuExternalMemoryGetMappedBuffer, 10000, 0, (CUdeviceptr *, CUexternalMemory, const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *), (MAKES_COUNTED, MAPPING, MEMORY, *a1))
CALL(cuExternalMemoryGetMappedMipmappedArray, cuExternalMemoryGetMappedMipmappedArray, 10000, 0, (CUmipmappedArray *, CUexternalMemory, const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC *), (MAKES, MAPPING, OBJECT, *a1))
CALL(cuImportExternalSemaphore, cuImportExternalSemaphore, 10000, 0, (CUexternalSemaphore *, const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *), (MAKES, SEMAPHORE, OBJECT, *a1))
CALL(cuDestroyExternalSemaphore, cuDestroyExternalSemaphore, 10000, 0, (CUexternalSemaphore), (DESTROYS, SEMAPHORE, OBJECT, a1))
CALL(cuGraphicsGLRegisterBuffer, cuGraphicsGLRegisterBuffer, 3000, 0, (CUgraphicsResource *, unsigned, unsigned), (MAKES, GRAPHICS_RESOURCE, OBJECT, *a1))
CALL(cuGraphicsGLRegisterImage, cuGraphicsGLRegisterImage, 3000, 0, (CUgraphicsResource *, unsigned, unsigned, unsigned), (MAKES, GRAPHICS_RESOURCE, OBJECT, *a1))
CALL(cuGraphicsEGLRegisterImage, cuGraphicsEGLRegisterImage, 7000, 0, (CUgraphicsResource *, void *, unsigned), (MAKES, GRAPHICS_RESOURCE, OBJECT, *a1))
CALL(cuGraphicsVDPAURegisterVideoSurface, cuGraphicsVDPAURegisterVideoSurface, 3010, 0, (CUgraphicsResource *, uint32_t, unsigned), (MAKES, GRAPHICS_RESOURCE, OBJECT, *a1))
CALL(cuGraphicsVDPAURegisterOutputSurface, cuGraphicsVDPAURegisterOutputSurface, 3010, 0, (CUgraphicsResource *, uint32_t, unsigned), (MAKES, GRAPHICS_RESOURCE, OBJECT, *a1))
CALL(cuGraphicsUnregisterResource, cuGraphicsUnregisterResource, 3000, 0, (CUgraphicsResource), (AFTER, a1, cuda_unregistered(&call, result, a1)))
STREAM_CALL(cuGraphicsMapResources, cuGraphicsMapResources, 3000, 0, (unsigned, CUgraphicsResource *, CUstream), (ON_SUCCESS, 0, for (unsigned i = 0; i < a1; i++) cuda_made(&call, KIND_MAPPING, KEY(GRAPHICS_MAPPING, a2[i]), IN_CONTEXT)))
STREAM_CALL(cuGraphicsUnmapResources, cuGraphicsUnmapResources, 3000, 0, (unsigned, CUgraphicsResource *, CUstream), (AFTER, a2, for (unsigned i = 0; a2 && i < a1; i++) cuda_released(&call, result, KEY(GRAPHICS_MAPPING, a2[i]), KIND_BIT(MAPPING))))
CALL(cuGLRegisterBufferObject, cuGLRegisterBufferObject, 2000, 0, (unsigned), (MAKES, GRAPHICS_RESOURCE, OLD_GL_BUFFER, a1))
CALL(cuGLUnregisterBufferObject, cuGLUnregisterBufferObject, 2000, 0, (unsigned), (DESTROYS, GRAPHICS_RESOURCE, OLD_GL_BUFFER, a1))
CALL(cuEGLStreamConsumerConnect, cuEGLStreamConsumerConnect, 7000, 0, (egl_connection *, void *), (MAKES, EGL_STREAM, OBJECT, *a1))
CALL(cuEGLStreamConsumerConnectWithFlags, cuEGLStreamConsumerConnectWithFlags, 8000, 0, (egl_connection *, void *, unsigned), (MAKES, EGL_STREAM, OBJECT, *a1))
CALL(cuEGLStreamConsumerDisconnect, cuEGLStreamConsumerDisconnect, 7000, 0, (egl_connection *), (DESTROYS, EGL_STREAM, OBJECT, a1 ? *a1 : NULL))
CALL(cuEGLStreamProducerConnect, cuEGLStreamProducerConnect, 7000, 0, (egl_connection *, void *, int32_t, int32_t), (MAKES, EGL_STREAM, OBJECT, *a1))
CALL(cuEGLStreamProducerDisconnect, cuEGLStreamProducerDisconnect, 7000, 0, (egl_connection *), (DESTROYS, EGL_STREAM, OBJECT, a1 ? *a1 : NULL))

/* Streams and events. */
CALL(cuStreamCreate, cuStreamCreate, 2000, 0, (CUstream *, unsigned), (MAKES_MEASURED, STREAM, STREAMS, IN_CONTEXT))
CALL(cuStreamCreateWithPriority, cuStreamCreateWithPriority, 5050, 0, (CUstream *, unsigned, int), (MAKES_MEASURED, STREAM, STREAMS, IN_CONTEXT))
CALL(cuStreamDestroy, cuStreamDestroy, 2000, 0, (CUstream), (DESTROYS_MEASURED, STREAM, STREAMS))
CALL(cuStreamDestroy_v2, cuStreamDestroy, 4000, 0, (CUstream), (DESTROYS_MEASURED, STREAM, STREAMS))
CALL(cuEventCreate, cuEventCreate, 2000, 0, (CUevent *, unsigned), (MAKES, EVENT, OBJECT, *a1))
CALL(cuEventCreateFromEGLSync, cuEventCreateFromEGLSync, 9000, 0, (CUevent *, void *, unsigned), (MAKES, EVENT, OBJECT, *a1))
CALL(cuEventDestroy, cuEventDestroy, 2000, 0, (CUevent), (DESTROYS, EVENT, OBJECT, a1))
CALL(cuEventDestroy_v2, cuEventDestroy, 4000, 0, (CUevent), (DESTROYS, EVENT, OBJECT, a1))

/* Graphs. */
STREAM_CALL(cuStreamBeginCapture, cuStreamBeginCapture, 10000, 0, (CUstream), (BEGINS_CAPTURE, false))
STREAM_CALL(cuStreamBeginCapture_v2, cuStreamBeginCapture, 10010, 0, (CUstream, CUstreamCaptureMode), (BEGINS_CAPTURE, false))
STREAM_CALL(cuStreamEndCapture, cuStreamEndCapture, 10000, 0, (CUstream, CUgraph *), (AFTER, 0, cuda_ended_capture(&call, result, STREAM(a1), a2)))
CALL(cuGraphCreate, cuGraphCreate, 10000, 0, (CUgraph *, unsigned), (MAKES_GLOBAL, GRAPH, OBJECT, *a1))
CALL(cuGraphClone, cuGraphClone, 10000, 0, (CUgraph *, CUgraph), (MAKES_GLOBAL, GRAPH, OBJECT, *a1))
CALL(cuGraphDestroy, cuGraphDestroy, 10000, 0, (CUgraph), (DESTROYS_GRAPH, 0))
CALL(cuGraphAddMemAllocNode, cuGraphAddMemAllocNode, 11040, 0, (CUgraphNode *, CUgraph, const CUgraphNode *, size_t, CUDA_MEM_ALLOC_NODE_PARAMS *), (ON_SUCCESS, 0, cuda_planned_allocation(&call, a5->dptr)))
CALL(cuGraphInstantiate, cuGraphInstantiate, 10000, 0, (CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t), (INSTANTIATES, 0))
CALL(cuGraphInstantiate_v2, cuGraphInstantiate, 11000, 0, (CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t), (INSTANTIATES, 0))
CALL(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, 11040, 0, (CUgraphExec *, CUgraph, unsigned long long), (INSTANTIATES, a3))
CALL(cuGraphExecUpdate, cuGraphExecUpdate, 10020, 0, (CUgraphExec, CUgraph, CUgraphNode *, CUgraphExecUpdateResult *), (UPDATES_EXEC, 0))
CALL(cuGraphExecDestroy, cuGraphExecDestroy, 10000, 0, (CUgraphExec), (DESTROYS_EXEC, 0))
STREAM_CALL(cuGraphLaunch, cuGraphLaunch, 10000, 0, (CUgraphExec, CUstream), (LAUNCHES_GRAPH, 0))
#if CUDA_VERSION >= 12000
CALL(cuGraphExecUpdate_v2, cuGraphExecUpdate, 12000, 0, (CUgraphExec, CUgraph, CUgraphExecUpdateResultInfo *), (UPDATES_EXEC, 0))
STREAM_CALL(cuGraphInstantiateWithParams, cuGraphInstantiateWithParams, 12000, 0, (CUgraphExec *, CUgraph, CUDA_GRAPH_INSTANTIATE_PARAMS *), (INSTANTIATES, a3->flags))
#endif
#if CUDA_VERSION >= 12030
STREAM_CALL(cuStreamBeginCaptureToGraph, cuStreamBeginCaptureToGraph, 12030, 0, (CUstream, CUgraph, const CUgraphNode *, const CUgraphEdgeData *, size_t, CUstreamCaptureMode), (BEGINS_CAPTURE, true))
CALL(cuGraphAddNode, cuGraphAddNode, 12020, 0, (CUgraphNode *, CUgraph, const CUgraphNode *, size_t, CUgraphNodeParams *), (ON_SUCCESS, 0, cuda_added_node(&call, a5)))
CALL(cuGraphAddNode_v2, cuGraphAddNode, 12030, 0, (CUgraphNode *, CUgraph, const CUgraphNode *, const CUgraphEdgeData *, size_t, CUgraphNodeParams *), (ON_SUCCESS, 0, cuda_added_node(&call, a6)))
CALL(cuGraphAddNode_v3, cuGraphAddNode, 13040, 0, (CUgraphNode *, CUgraph, const CUgraphNode *, const CUgraphEdgeData *, size_t, CUgraphNodeParams *), (ON_SUCCESS, 0, cuda_added_node(&call, a6)))
#endif
STREAM_CALL(cuStreamBeginRecaptureToGraph, cuStreamBeginRecaptureToGraph, 13030, 0, (CUstream, CUstreamCaptureMode, CUgraph, recapture_callback, void *), (BEGINS_CAPTURE, true))

/* Code. */
CALL(cuModuleLoad, cuModuleLoad, 2000, 0, (CUmodule *, const char *), (MAKES_MEASURED, MODULE, MODULES, IN_CONTEXT))
CALL(cuModuleLoadData, cuModuleLoadData, 2000, 0, (CUmodule *, const void *), (MAKES_MEASURED, MODULE, MODULES, IN_CONTEXT | cuda_image_traits(a2)))
CALL(cuModuleLoadDataEx, cuModuleLoadDataEx, 2010, 0, (CUmodule *, const void *, unsigned, CUjit_option *, void **), (MAKES_MEASURED, MODULE, MODULES, IN_CONTEXT | cuda_image_traits(a2)))
CALL(cuModuleLoadFatBinary, cuModuleLoadFatBinary, 2000, 0, (CUmodule *, const void *), (MAKES_MEASURED, MODULE, MODULES, IN_CONTEXT | cuda_image_traits(a2)))
CALL(cuModuleUnload, cuModuleUnload, 2000, 0, (CUmodule), (UNLOADS_MODULE, 0))
CALL(cuLinkCreate, cuLinkCreate, 5050, 0, (unsigned, CUjit_option *, void **, CUlinkState *), (MAKES, LINK_STATE, OBJECT, *a4))
CALL(cuLinkCreate_v2, cuLinkCreate, 6050, 0, (unsigned, CUjit_option *, void **, CUlinkState *), (MAKES, LINK_STATE, OBJECT, *a4))
CALL(cuLinkDestroy, cuLinkDestroy, 5050, 0, (CUlinkState), (DESTROYS, LINK_STATE, OBJECT, a1))
#if CUDA_VERSION >= 12000
CALL(cuLibraryLoadData, cuLibraryLoadData, 12000, 0, (CUlibrary *, const void *, LIBRARY_OPTIONS), (LOADS_LIBRARY, a2))
CALL(cuLibraryLoadFromFile, cuLibraryLoadFromFile, 12000, 0, (CUlibrary *, const char *, LIBRARY_OPTIONS), (LOADS_LIBRARY, NULL))
CALL(cuLibraryUnload, cuLibraryUnload, 12000, 0, (CUlibrary), (UNLOADS_LIBRARY, 0))
#endif

/* Textures and surfaces. */
CALL(cuTexObjectCreate, cuTexObjectCreate, 5000, 0, (CUtexObject *, const CUDA_RESOURCE_DESC *, const CUDA_TEXTURE_DESC *, const CUDA_RESOURCE_VIEW_DESC *), (ON_SUCCESS, 0, if (a2->resType >= CU_RESOURCE_TYPE_LINEAR) use_escapes(a2->res.linear.devPtr, UNSEEN_TEXTURE); cuda_made(&call, KIND_TEXTURE, KEY(TEXTURE, cuda_qualified(&call, *a1)), IN_CONTEXT)))
CALL(cuTexObjectDestroy, cuTexObjectDestroy, 5000, 0, (CUtexObject), (AFTER, a1, cuda_released(&call, result, KEY(TEXTURE, cuda_qualified(&call, a1)), KIND_BIT(TEXTURE))))
CALL(cuSurfObjectCreate, cuSurfObjectCreate, 5000, 0, (CUsurfObject *, const CUDA_RESOURCE_DESC *), (MAKES, SURFACE, SURFACE, cuda_qualified(&call, *a1)))
CALL(cuSurfObjectDestroy, cuSurfObjectDestroy, 5000, 0, (CUsurfObject), (AFTER, a1, cuda_released(&call, result, KEY(SURFACE, cuda_qualified(&call, a1)), KIND_BIT(SURFACE))))
CALL(cuTexRefCreate, cuTexRefCreate, 2000, 0, (CUtexref *), (MAKES, TEXTURE, OBJECT, *a1))
CALL(cuTexRefDestroy, cuTexRefDestroy, 2000, 0, (CUtexref), (DESTROYS, TEXTURE, OBJECT, a1))

/* Contexts. */
CALL(cuCtxCreate, cuCtxCreate, 2000, 0, (CUcontext *, unsigned, CUdevice), (MAKES_CONTEXT, a3, false))
CALL(cuCtxCreate_v2, cuCtxCreate, 3020, 0, (CUcontext *, unsigned, CUdevice), (MAKES_CONTEXT, a3, false))
CALL(cuCtxCreate_v3, cuCtxCreate, 11040, 0, (CUcontext *, CUexecAffinityParam *, int, unsigned, CUdevice), (MAKES_CONTEXT, a5, false))
CALL(cuGLCtxCreate_v2, cuGLCtxCreate, 3020, 0, (CUcontext *, unsigned, CUdevice), (MAKES_CONTEXT, a3, false))
CALL(cuVDPAUCtxCreate_v2, cuVDPAUCtxCreate, 3020, 0, (CUcontext *, unsigned, CUdevice, uint32_t, void *), (MAKES_CONTEXT, a3, false))
CALL(cuCtxDestroy, cuCtxDestroy, 2000, 0, (CUcontext), (AFTER, a1, cuda_destroyed_context(&call, result, a1)))
CALL(cuCtxDestroy_v2, cuCtxDestroy, 4000, 0, (CUcontext), (AFTER, a1, cuda_destroyed_context(&call, result, a1)))
CALL(cuCtxAttach, cuCtxAttach, 2000, 0, (CUcontext *, unsigned), (ON_SUCCESS, 0, record_retain(&call, KEY(CONTEXT, *a1))))
CALL(cuCtxDetach, cuCtxDetach, 2000, 0, (CUcontext), (AFTER, a1, cuda_detached_context(&call, result, a1)))
CALL(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, 7000, 0, (CUcontext *, CUdevice), (MAKES_CONTEXT, a2, true))
CALL(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease, 7000, 0, (CUdevice), (ON_SUCCESS, a1 + 1, cuda_released_primary(&call, a1)))
CALL(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease, 11000, 0, (CUdevice), (ON_SUCCESS, a1 + 1, cuda_released_primary(&call, a1)))
CALL(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset, 7000, 0, (CUdevice), (AFTER, a1 + 1, cuda_reset_primary(&call, result, a1)))
CALL(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset, 11000, 0, (CUdevice), (AFTER, a1 + 1, cuda_reset_primary(&call, result, a1)))
#if CUDA_VERSION >= 12050
CALL(cuCtxCreate_v4, cuCtxCreate, 12050, 0, (CUcontext *, CUctxCreateParams *, unsigned, CUdevice), (MAKES_CONTEXT, a4, false))
CALL(cuGreenCtxCreate, cuGreenCtxCreate, 12040, 0, (CUgreenCtx *, CUdevResourceDesc, CUdevice, unsigned), (MAKES_GLOBAL, CONTEXT, OBJECT, *a1))
CALL(cuGreenCtxDestroy, cuGreenCtxDestroy, 12040, 0, (CUgreenCtx), (AFTER, a1, cuda_destroyed_green_context(&call, result, a1)))
CALL(cuGreenCtxStreamCreate, cuGreenCtxStreamCreate, 12050, 0, (CUstream *, CUgreenCtx, unsigned, int), (MAKES_MEASURED, STREAM, STREAMS, 0))
#endif

#include "preload/apis/cuda/use_calls.h"

/* After these, the driver may hold more or less for kernel stacks and pools. */
BARE_CALL(cuCtxSynchronize, cuCtxSynchronize, 2000, MAKES_NOTHING, (void), (SETTLES, 0))
STREAM_CALL(cuStreamSynchronize, cuStreamSynchronize, 2000, MAKES_NOTHING, (CUstream), (SETTLES, 0))
CALL(cuCtxSetLimit, cuCtxSetLimit, 3010, MAKES_NOTHING, (CUlimit, size_t), (SETTLES, 0))
CALL(cuMemPoolTrimTo, cuMemPoolTrimTo, 11020, MAKES_NOTHING, (CUmemoryPool, size_t), (SETTLES, 0))
CALL(cuDeviceGraphMemTrim, cuDeviceGraphMemTrim, 11040, MAKES_NOTHING, (CUdevice), (SETTLES, 0))
#if CUDA_VERSION >= 13000
CALL(cuCtxSynchronize_v2, cuCtxSynchronize, 13000, MAKES_NOTHING, (CUcontext), (SETTLES, 0))
#endif

/* clang-format on */
