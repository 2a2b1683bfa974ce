/* Each scenario keeps a block in each round, and then works in one way. Only when it is `fixed`
 * does that work use the blocks. All are freed in the end. */
#include "work.h"

#include <dlfcn.h>
#include <gpuleak.h>

enum { BYTES = 256 };

static CUdeviceptr blocks[ROUNDS];

static void keep_blocks(void) {
    for (int i = 0; i < ROUNDS; i++) {
        OK(cuMemAlloc(&blocks[i], MIB)); /* @kept */
        launch(blocks[i]);
    }
}

static void free_blocks(void) {
    OK(cuCtxSynchronize());
    for (int i = 0; i < ROUNDS; i++)
        OK(cuMemFree(blocks[i]));
    finish();
}

static void work_with(void (*use)(CUdeviceptr)) {
    start();
    keep_blocks();
    for (int i = 0; i < PASSES * ROUNDS; i++) {
        use(is_fixed ? blocks[i % ROUNDS] + BYTES : scratch + BYTES);
        launch(scratch);
    }
    free_blocks();
}

#define WAY(name)                                \
    static void use_##name(CUdeviceptr address); \
    static void name(void) {                     \
        work_with(use_##name);                   \
    }                                            \
    static void use_##name(CUdeviceptr address)

static void need(CUresult result, const char *reason) {
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        skip(reason);
    OK(result);
}

static CUmemcpyAttributes in_order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};

WAY(kernel_argument) {
    launch(address);
}

WAY(copy_without_direction) {
    OK(cuMemcpy(scratch, address, BYTES));
}

WAY(copy_2d) {
    static char rows[BYTES];
    OK(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                   .srcDevice = address,
                                   .dstMemoryType = CU_MEMORYTYPE_HOST,
                                   .dstHost = rows,
                                   .WidthInBytes = BYTES,
                                   .Height = 1}));
}

WAY(copy_from_array) {
    static CUarray array;
    static int calls;
    if (!calls++)
        OK(cuArrayCreate(&array,
                         &(CUDA_ARRAY_DESCRIPTOR){BYTES, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1}));
    OK(cuMemcpyAtoD(address, array, 0, BYTES));
    if (calls == PASSES * ROUNDS)
        OK(cuArrayDestroy(array));
}

WAY(batch) {
    OK(cuMemcpyBatchAsync(&scratch, &address, &(size_t){BYTES}, 1, &in_order, &(size_t){0}, 1,
                          stream));
}

WAY(batch_of_12_8) {
    CUresult (*copy)(CUdeviceptr *, CUdeviceptr *, size_t *, size_t, CUmemcpyAttributes *, size_t *,
                     size_t, size_t *, CUstream) = NULL;
    OK(cuGetProcAddress("cuMemcpyBatchAsync", (void **)&copy, 12080, 0, NULL));
    OK(copy((CUdeviceptr[]){scratch, scratch + 2UL * BYTES},
            (CUdeviceptr[]){scratch + MIB / 2, address}, (size_t[]){BYTES, BYTES}, 2, &in_order,
            &(size_t){0}, 1, &(size_t){0}, stream));
}

WAY(batch_3d) {
    CUDA_MEMCPY3D_BATCH_OP copy = {.src = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = address},
                                   .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = scratch},
                                   .extent = {BYTES, 1, 1},
                                   .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    OK(cuMemcpy3DBatchAsync(1, &copy, 0, stream));
}

WAY(copy_with_attributes) {
    CUresult (*copy)(CUdeviceptr, CUdeviceptr, size_t, CUmemcpyAttributes *, CUstream) =
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemcpyWithAttributesAsync");
    if (!copy)
        skip("needs the driver of CUDA 13.2");
    OK(copy(scratch, address, BYTES, &in_order, stream));
}

WAY(decompression) {

    OK(cuMemBatchDecompressAsync(&(CUmemDecompressParams){.src = (void *)address}, 1, 0, NULL,
                                 stream));
}

WAY(fill_16) {
    OK(cuMemsetD16(address, 1, BYTES));
}

WAY(fill_2d) {
    OK(cuMemsetD2D32Async(address, BYTES, 1, 4, 4, stream));
}

WAY(one_word) {
    need(cuStreamWriteValue32(stream, address, 1, 0), "needs operations on single words");
}

WAY(batch_of_words) {
    CUstreamBatchMemOpParams write = {.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, address}};
    need(cuStreamBatchMemOp(stream, 1, &write, 0), "needs operations on single words");
}

WAY(tensor_map) {
    static CUtensorMap map;
    need(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, (void *)address,
                                (cuuint64_t[]){64, 64}, (cuuint64_t[]){256}, (cuuint32_t[]){8, 8},
                                (cuuint32_t[]){1, 1}, 0, 0, 0, 0),
         "needs a device with tensor maps");
}

/* Tables of addresses, which a kernel is given in each round. */

static void work_with_table(CUdeviceptr table, void (*write)(CUdeviceptr table, int count)) {
    for (int i = 0; i < ROUNDS; i++) {
        OK(cuMemAlloc(&blocks[i], MIB)); /* @listed */
        launch(blocks[i]);
        OK(cuCtxSynchronize());
        write(table, is_fixed ? i + 1 : 0);
        launch(table);
    }
    free_blocks();
}

static void send_without_direction(CUdeviceptr table, int count) {
    OK(cuMemcpy(table, (CUdeviceptr)blocks, (size_t)count * sizeof *blocks));
}

static void write_in_place(CUdeviceptr table, int count) {
    memset((void *)table, 0, sizeof blocks);
    memcpy((void *)table, blocks, (size_t)count * sizeof *blocks);
}

static void sent_table(void) {
    start();
    work_with_table(scratch, send_without_direction);
}

static void pinned_table(void) {
    void *table = NULL;
    start();
    OK(cuMemAllocHost(&table, sizeof blocks));
    work_with_table((CUdeviceptr)table, write_in_place);
    OK(cuMemFreeHost(table));
}

static void managed_table(void) {
    CUdeviceptr table = 0;
    start();
    OK(cuMemAllocManaged(&table, sizeof blocks, CU_MEM_ATTACH_GLOBAL));
    work_with_table(table, write_in_place);
    OK(cuMemFree(table));
}

/* No kernel ever runs. */
static void only_copies(void) {
    start();
    for (int i = 0; i < ROUNDS; i++) {
        OK(cuMemAlloc(&blocks[i], MIB)); /* @copied */
        OK(cuMemcpy(blocks[i], is_fixed ? (CUdeviceptr)idle_kernel : scratch, 4));
    }
    for (int i = 0; is_fixed && i < ROUNDS; i++)
        launch(blocks[i]);
    free_blocks();
}

static void own_pool(void) {
    CUdeviceptr arena = 0;
    start();
    OK(cuMemAlloc(&arena, ROUNDS * MIB));
    for (size_t i = 0; i < ROUNDS; i++) {
        gpuleak_pool_alloc((void *)(arena + i * MIB), MIB); /* @announced */
        launch(arena + i * MIB);
    }
    for (size_t i = 0; i < (size_t)PASSES * ROUNDS; i++)
        launch(is_fixed ? arena + i % ROUNDS * MIB : scratch);
    OK(cuCtxSynchronize());
    for (size_t i = 0; i < ROUNDS; i++)
        gpuleak_pool_free((void *)(arena + i * MIB));
    OK(cuMemFree(arena));
    finish();
}

/* Each block has a range of its own, as with JAX's `platform` allocator, or all share one. */
static void map_blocks(size_t per_range) {
    const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                           .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle handles[ROUNDS];
    start();
    for (size_t i = 0; i < ROUNDS; i++) {
        if (i % per_range)
            blocks[i] = blocks[i - 1] + 2 * MIB;
        else
            OK(cuMemAddressReserve(&blocks[i], per_range * 2 * MIB, 0, 0, 0));
        OK(cuMemCreate(&handles[i], 2 * MIB, &on_device, 0)); /* @mapped */
        OK(cuMemMap(blocks[i], 2 * MIB, 0, handles[i], 0));
        launch(blocks[i]);
    }
    for (size_t i = 0; i < (size_t)PASSES * ROUNDS; i++)
        launch(is_fixed ? blocks[i % ROUNDS / per_range] + BYTES : scratch);
    OK(cuCtxSynchronize());
    for (size_t i = 0; i < ROUNDS; i++) {
        OK(cuMemUnmap(blocks[i], 2 * MIB));
        OK(cuMemRelease(handles[i]));
    }
    for (size_t i = 0; i < ROUNDS; i += per_range)
        OK(cuMemAddressFree(blocks[i], per_range * 2 * MIB));
    finish();
}

static void own_ranges(void) {
    map_blocks(1);
}

static void one_range(void) {
    map_blocks(ROUNDS);
}

RUN_SCENARIOS(SCENARIO(kernel_argument), SCENARIO(copy_without_direction), SCENARIO(copy_2d),
              SCENARIO(copy_from_array), SCENARIO(batch), SCENARIO(batch_of_12_8),
              SCENARIO(batch_3d), SCENARIO(copy_with_attributes), SCENARIO(decompression),
              SCENARIO(fill_16), SCENARIO(fill_2d), SCENARIO(one_word), SCENARIO(batch_of_words),
              SCENARIO(tensor_map), SCENARIO(sent_table), SCENARIO(pinned_table),
              SCENARIO(managed_table), SCENARIO(only_copies), SCENARIO(own_pool),
              SCENARIO(own_ranges), SCENARIO(one_range))
