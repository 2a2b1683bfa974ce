/* Code, textures, and what is shared with graphics APIs: objects with nothing inside them here. */
#include "driver.h"

#include <unistd.h>

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    return create_plain(MODULE, module);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    return create_plain(MODULE, module);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
    return create_plain(MODULE, module);
}

CUresult cuModuleUnload(CUmodule module) {
    return destroy_plain(MODULE, (uintptr_t)module);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count) {
    ENTER();
    /* The last two arguments come on the stack, where a wrapper could lose them. */
    NEED(count <= 1 && !values == !count, INVALID_VALUE);
    *library = (CUlibrary)object_add(LIBRARY, NULL, 0);
    return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library) {
    return destroy_plain(LIBRARY, (uintptr_t)library);
}

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values, CUlinkState *link) {
    return create_plain(LINK_STATE, link);
}

CUresult cuLinkDestroy(CUlinkState link) {
    return destroy_plain(LINK_STATE, (uintptr_t)link);
}

/* Each context numbers its textures from 1, and its surfaces too. */
static CUresult create_numbered(enum type type, unsigned long long *number) {
    ENTER_CONTEXT();
    *number = 1;
    while (object_find(type, *number))
        ++*number;
    object_add(type, context_current(), *number);
    return CUDA_SUCCESS;
}

CUresult cuTexObjectCreate(CUtexObject *texture, const CUDA_RESOURCE_DESC *resource,
                           const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *view) {
    return create_numbered(TEXTURE, texture);
}

CUresult cuTexObjectDestroy(CUtexObject texture) {
    return destroy_plain(TEXTURE, texture);
}

CUresult cuSurfObjectCreate(CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource) {
    return create_numbered(SURFACE, surface);
}

CUresult cuSurfObjectDestroy(CUsurfObject surface) {
    return destroy_plain(SURFACE, surface);
}

CUresult cuImportExternalMemory(CUexternalMemory *memory,
                                const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *description) {
    TRY(create_plain(EXTERNAL_MEMORY, memory));
    close(description->handle.fd);
    return CUDA_SUCCESS;
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr *address, CUexternalMemory memory,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *description) {
    return create_plain(IMPORTED_MEMORY, address);
}

CUresult cuDestroyExternalMemory(CUexternalMemory memory) {
    return destroy_plain(EXTERNAL_MEMORY, (uintptr_t)memory);
}

CUresult cuImportExternalSemaphore(CUexternalSemaphore *semaphore,
                                   const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *description) {
    return create_plain(EXTERNAL_SEMAPHORE, semaphore);
}

CUresult cuDestroyExternalSemaphore(CUexternalSemaphore semaphore) {
    return destroy_plain(EXTERNAL_SEMAPHORE, (uintptr_t)semaphore);
}

CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *resource, unsigned buffer, unsigned flags) {
    return create_plain(GRAPHICS_RESOURCE, resource);
}

CUresult cuGraphicsGLRegisterImage(CUgraphicsResource *resource, unsigned image, unsigned target,
                                   unsigned flags) {
    return create_plain(GRAPHICS_RESOURCE, resource);
}

CUresult cuGraphicsEGLRegisterImage(CUgraphicsResource *resource, void *image, unsigned flags) {
    return create_plain(GRAPHICS_RESOURCE, resource);
}

CUresult cuGraphicsUnregisterResource(CUgraphicsResource resource) {
    return destroy_plain(GRAPHICS_RESOURCE, (uintptr_t)resource);
}

static CUresult check_resources(unsigned count, CUgraphicsResource *resources) {
    ENTER_CONTEXT();
    for (unsigned i = 0; i < count; i++)
        NEED(object_find(GRAPHICS_RESOURCE, (uintptr_t)resources[i]), INVALID_HANDLE);
    return CUDA_SUCCESS;
}

CUresult cuGraphicsMapResources(unsigned count, CUgraphicsResource *resources, CUstream stream) {
    return check_resources(count, resources);
}

CUresult cuGraphicsUnmapResources(unsigned count, CUgraphicsResource *resources, CUstream stream) {
    return check_resources(count, resources);
}

CUresult cuEGLStreamConsumerConnect(void **connection, void *stream) {
    return create_plain(EGL_CONNECTION, connection);
}

CUresult cuEGLStreamConsumerDisconnect(void **connection) {
    return destroy_plain(EGL_CONNECTION, (uintptr_t)*connection);
}

CUresult cuEGLStreamProducerConnect(void **connection, void *stream, int width, int height) {
    return create_plain(EGL_CONNECTION, connection);
}

CUresult cuEGLStreamProducerDisconnect(void **connection) {
    return destroy_plain(EGL_CONNECTION, (uintptr_t)*connection);
}
