/* Memory whose bytes belong to another process, or to another API. */
#include "scenario.h"

#include <sys/socket.h>
#include <unistd.h>

struct exports {
    CUipcMemHandle memory;
    CUipcEventHandle event;
};

/* The peer: writes its handles to standard input, a socket, and lives until that is closed. */
static void exporter(void) {
    use_device(0);
    struct exports exports;
    CUdeviceptr block;
    CUevent event;
    OK(cuMemAlloc(&block, 4 * MIB));
    OK(cuEventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    OK(cuIpcGetMemHandle(&exports.memory, block));
    OK(cuIpcGetEventHandle(&exports.event, event));
    EXPECT(write(STDIN_FILENO, &exports, sizeof exports), sizeof exports);
    EXPECT(read(STDIN_FILENO, &exports, 1), 0);
}

static struct exports start_exporter(void) {
    int ends[2];
    OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    if (fork() == 0) {
        dup2(ends[1], STDIN_FILENO);
        setenv("GPULEAK_JSON", "exporter.json", 1);
        setenv("GPULEAK_OUTPUT", "exporter.txt", 1);
        execl("/proc/self/exe", "imports", "exporter", NULL);
        _exit(1);
    }
    close(ends[1]);
    struct exports exports;
    EXPECT(recv(ends[0], &exports, sizeof exports, MSG_WAITALL), sizeof exports);
    return exports;
}

static void from_a_peer(void) {
    struct exports exports = start_exporter();
    const unsigned flags = CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
    use_device(0);
    CUdeviceptr own, shared, again;
    CUevent event;
    OK(cuMemAlloc(&own, 1000));                             // @own
    OK(cuIpcOpenMemHandle(&shared, exports.memory, flags)); // @shared
    OK(cuIpcOpenMemHandle(&again, exports.memory, flags));  // @reopened
    EXPECT(again, shared);
    OK(cuIpcOpenEventHandle(&event, exports.event)); // @shared_event
    OK(cuIpcCloseMemHandle(again));
    IF_FIXED(cuIpcCloseMemHandle(shared));
    IF_FIXED(cuEventDestroy(event));
    IF_FIXED(cuMemFree(own));
}

static int exported_descriptor(void) {
    use_device(0);
    CUmemGenericAllocationHandle memory;
    int descriptor = -1;
    OK(cuMemCreate(&memory, 4 * MIB, &on_device, 0));
    OK(cuMemExportToShareableHandle(&descriptor, memory, on_device.requestedHandleTypes, 0));
    OK(cuMemRelease(memory));
    return descriptor;
}

/* The import has no size: only its mapping tells. */
static void virtual_memory(void) {
    int file = exported_descriptor();
    void *descriptor = (void *)(intptr_t)file;
    const CUmemAllocationHandleType type = on_device.requestedHandleTypes;
    CUmemGenericAllocationHandle memory;
    CUdeviceptr range;
    OK(cuMemImportFromShareableHandle(&memory, descriptor, type)); // @imported
    OK(cuMemAddressReserve(&range, 4 * MIB, 0, 0, 0));             // @range
    OK(cuMemMap(range, 4 * MIB, 0, memory, 0));                    // @mapping
    OK(close(file));
    IF_FIXED(cuMemUnmap(range, 4 * MIB));
    IF_FIXED(cuMemRelease(memory));
    IF_FIXED(cuMemAddressFree(range, 4 * MIB));
}

static void external_memory(void) {
    const CUDA_EXTERNAL_MEMORY_HANDLE_DESC whole = {
        .type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
        .handle.fd = exported_descriptor(),
        .size = 4 * MIB,
    };
    const CUDA_EXTERNAL_MEMORY_BUFFER_DESC part = {.size = 2 * MIB};
    CUexternalMemory memory;
    CUdeviceptr buffer;
    if (cuImportExternalMemory(&memory, &whole)) // @external
        skip("this driver does not import its own memory as external");
    OK(cuExternalMemoryGetMappedBuffer(&buffer, memory, &part)); // @view
    IF_FIXED(cuMemFree(buffer));
    IF_FIXED(cuDestroyExternalMemory(memory));
}

static void pool_pointer(void) {
    use_device(0);
    const CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemPoolProps shareable = pool_on_device;
    shareable.handleTypes = type;
    CUmemoryPool pool, peer;
    CUdeviceptr block, shared;
    CUmemPoolPtrExportData exported;
    int descriptor;
    OK(cuMemPoolCreate(&pool, &shareable));                   // @exporting_pool
    OK(cuMemAllocFromPoolAsync(&block, 4 * MIB, pool, NULL)); // @exported_block
    OK(cuStreamSynchronize(NULL));
    OK(cuMemPoolExportToShareableHandle(&descriptor, pool, type, 0));
    OK(cuMemPoolExportPointer(&exported, block));
    void *handle = (void *)(intptr_t)descriptor;
    OK(cuMemPoolImportFromShareableHandle(&peer, handle, type, 0)); // @imported_pool
    OK(cuMemPoolImportPointer(&shared, peer, &exported));           // @imported_block
    OK(close(descriptor));
    IF_FIXED(cuMemFree(shared));
    IF_FIXED(cuMemPoolDestroy(peer));
    IF_FIXED(cuMemFree(block));
    IF_FIXED(cuMemPoolDestroy(pool));
}

RUN_SCENARIOS(SCENARIO(exporter), SCENARIO(from_a_peer), SCENARIO(virtual_memory),
              SCENARIO(external_memory), SCENARIO(pool_pointer))
