/* The one table of wrapped CUDA runtime calls. They are reached only where the runtime is a shared
 * library, and record nothing themselves: the driver's calls inside them do, under these names.
 *
 *     CALL(symbol, name, (parameter types), (effect...))
 */
/* clang-format off */

CALL(cudaMalloc, cudaMalloc, (void **, size_t), (NAMES, 0))
CALL(cudaMallocPitch, cudaMallocPitch, (void **, size_t *, size_t, size_t), (NAMES, 0))
CALL(cudaMalloc3D, cudaMalloc3D, (struct cudaPitchedPtr *, struct cudaExtent), (NAMES, 0))
CALL(cudaMallocManaged, cudaMallocManaged, (void **, size_t, unsigned), (NAMES, 0))
CALL(cudaFree, cudaFree, (void *), (FREES, MEMORY, DEVICE_POINTER_KINDS))
CALL(cudaMallocHost, cudaMallocHost, (void **, size_t), (NAMES, 0))
CALL(cudaHostAlloc, cudaHostAlloc, (void **, size_t, unsigned), (NAMES, 0))
CALL(cudaFreeHost, cudaFreeHost, (void *), (FREES, MEMORY, KIND_BIT(PINNED)))
CALL(cudaHostRegister, cudaHostRegister, (void *, size_t, unsigned), (NAMES, 0))
CALL(cudaHostUnregister, cudaHostUnregister, (void *), (FREES, REGISTERED, KIND_BIT(REGISTERED)))
CALL(cudaMallocArray, cudaMallocArray, (cudaArray_t *, const struct cudaChannelFormatDesc *, size_t, size_t, unsigned), (NAMES, 0))
CALL(cudaMalloc3DArray, cudaMalloc3DArray, (cudaArray_t *, const struct cudaChannelFormatDesc *, struct cudaExtent, unsigned), (NAMES, 0))
CALL(cudaFreeArray, cudaFreeArray, (cudaArray_t), (FREES, OBJECT, KIND_BIT(ARRAY)))
CALL(cudaMallocMipmappedArray, cudaMallocMipmappedArray, (cudaMipmappedArray_t *, const struct cudaChannelFormatDesc *, struct cudaExtent, unsigned, unsigned), (NAMES, 0))
CALL(cudaFreeMipmappedArray, cudaFreeMipmappedArray, (cudaMipmappedArray_t), (FREES, OBJECT, KIND_BIT(ARRAY)))
STREAM_CALL(cudaMallocAsync, cudaMallocAsync, (void **, size_t, cudaStream_t), (NAMES, 0))
STREAM_CALL(cudaMallocFromPoolAsync, cudaMallocFromPoolAsync, (void **, size_t, cudaMemPool_t, cudaStream_t), (NAMES, 0))
STREAM_CALL(cudaFreeAsync, cudaFreeAsync, (void *, cudaStream_t), (FREES, MEMORY, DEVICE_POINTER_KINDS))

/* clang-format on */
