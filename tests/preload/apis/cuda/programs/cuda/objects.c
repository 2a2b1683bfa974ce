/* Each kind of object that has no size. */
#include "scenario.h"

/* Declared by headers that need those of OpenGL and EGL. */
CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *resource, unsigned buffer, unsigned flags);
CUresult cuGraphicsGLRegisterImage(CUgraphicsResource *resource, unsigned image, unsigned target,
                                   unsigned flags);
CUresult cuGraphicsEGLRegisterImage(CUgraphicsResource *resource, void *image, unsigned flags);
CUresult cuEGLStreamConsumerConnect(void **connection, void *stream);
CUresult cuEGLStreamConsumerDisconnect(void **connection);
CUresult cuEGLStreamProducerConnect(void **connection, void *stream, int width, int height);
CUresult cuEGLStreamProducerDisconnect(void **connection);

static void streams(void) {
    use_device(0);
    CUstream stream, urgent;
    CUevent event;
    OK(cuStreamCreate(&stream, 0));                 // @stream
    OK(cuStreamCreateWithPriority(&urgent, 0, -1)); // @urgent
    for (int i = 0; i < 5; i++) {
        OK(cuEventCreate(&event, 0)); // @event
        IF_FIXED(cuEventDestroy(event));
    }
    IF_FIXED(cuStreamDestroy(stream));
    IF_FIXED(cuStreamDestroy(urgent));
}

static void code(void) {
    use_device(0);
    CUmodule module, tuned;
    CUlibrary library;
    CUlinkState link;
    CUlibraryOption option = CU_LIBRARY_BINARY_IS_PRESERVED;
    void *value = (void *)1;
    OK(cuModuleLoadData(&module, empty_kernel));                                      // @module
    OK(cuModuleLoadDataEx(&tuned, empty_kernel, 0, NULL, NULL));                      // @tuned
    OK(cuLibraryLoadData(&library, empty_kernel, NULL, NULL, 0, &option, &value, 1)); // @library
    OK(cuLinkCreate(0, NULL, NULL, &link));                                           // @link
    IF_FIXED(cuModuleUnload(module));
    IF_FIXED(cuModuleUnload(tuned));
    IF_FIXED(cuLibraryUnload(library));
    IF_FIXED(cuLinkDestroy(link));
}

static CUDA_RESOURCE_DESC new_image(void) {
    const CUDA_ARRAY3D_DESCRIPTOR shape = {
        8, 8, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
    CUDA_RESOURCE_DESC image = {.resType = CU_RESOURCE_TYPE_ARRAY};
    OK(cuArray3DCreate(&image.res.array.hArray, &shape)); // @image
    return image;
}

static const CUDA_TEXTURE_DESC sampling;

static void textures(void) {
    use_device(0);
    CUDA_RESOURCE_DESC image = new_image();
    CUtexObject texture;
    CUsurfObject surface;
    OK(cuTexObjectCreate(&texture, &image, &sampling, NULL)); // @texture
    OK(cuSurfObjectCreate(&surface, &image));                 // @surface
    IF_FIXED(cuTexObjectDestroy(texture));
    IF_FIXED(cuSurfObjectDestroy(surface));
    IF_FIXED(cuArrayDestroy(image.res.array.hArray));
}

/* Both textures have the same number. */
static void textures_of_two_contexts(void) {
    use_device(0);
    CUDA_RESOURCE_DESC image = new_image();
    CUtexObject first, second;
    OK(cuTexObjectCreate(&first, &image, &sampling, NULL)); // @first_texture

    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 0));
    CUDA_RESOURCE_DESC other_image = new_image();
    OK(cuTexObjectCreate(&second, &other_image, &sampling, NULL));
    EXPECT(second, first);
    OK(cuTexObjectDestroy(second));
    OK(cuArrayDestroy(other_image.res.array.hArray));
    OK(cuCtxDestroy(other));

    IF_FIXED(cuTexObjectDestroy(first));
    IF_FIXED(cuArrayDestroy(image.res.array.hArray));
}

static void contexts(void) {
    OK(cuInit(0));
    CUcontext context;
    OK(cuCtxCreate(&context, NULL, 0, 0)); // @context
    IF_FIXED(cuCtxDestroy(context));
}

static CUgreenCtx new_green_context(void) {
    CUdevResource processors;
    CUdevResourceDesc share;
    CUgreenCtx green = NULL;
    OK(cuDeviceGetDevResource(0, &processors, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevResourceGenerateDesc(&share, &processors, 1));
    OK(cuGreenCtxCreate(&green, share, 0, CU_GREEN_CTX_DEFAULT_STREAM)); // @green
    return green;
}

static void green_contexts(void) {
    use_device(0);
    CUgreenCtx green = new_green_context();
    CUstream stream;
    OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0)); // @green_stream
    IF_FIXED(cuStreamDestroy(stream));
    IF_FIXED(cuGreenCtxDestroy(green));
}

/* A green context holds the primary context, and here it is the last to do so. */
static void last_holder_is_green(void) {
    CUdeviceptr block;
    use_device(0);
    CUgreenCtx green = new_green_context();
    OK(cuMemAlloc(&block, 100)); // @under_green
    OK(cuDevicePrimaryCtxRelease(0));
    IF_FIXED(cuGreenCtxDestroy(green));
}

static void made_under_a_green_context(void) {
    CUcontext primary = use_device(0), as_context;
    CUgreenCtx green = new_green_context();
    CUdeviceptr block;
    CUtexObject texture;
    OK(cuCtxFromGreenCtx(&as_context, green));
    OK(cuCtxSetCurrent(as_context));
    CUDA_RESOURCE_DESC image = new_image();
    OK(cuTexObjectCreate(&texture, &image, &sampling, NULL));
    OK(cuMemAlloc(&block, 300)); // @outlives_green
    OK(cuCtxSetCurrent(primary));
    OK(cuTexObjectDestroy(texture));
    OK(cuArrayDestroy(image.res.array.hArray));
    OK(cuGreenCtxDestroy(green));
    IF_FIXED(cuDevicePrimaryCtxReset(0));
}

/* The names of the graphics objects are made up, so this runs on the stand-in alone. */
static void graphics(void) {
    use_device(0);
    CUgraphicsResource resources[3];
    OK(cuGraphicsGLRegisterBuffer(&resources[0], 1, 0));    // @gl_buffer
    OK(cuGraphicsGLRegisterImage(&resources[1], 2, 0, 0));  // @gl_image
    OK(cuGraphicsEGLRegisterImage(&resources[2], NULL, 0)); // @egl_image
    OK(cuGraphicsMapResources(2, resources, NULL));         // @mapped
    IF_FIXED(cuGraphicsUnmapResources(2, resources, NULL));
    for (int i = 0; i < 3; i++)
        IF_FIXED(cuGraphicsUnregisterResource(resources[i]));

    void *consumer, *producer;
    OK(cuEGLStreamConsumerConnect(&consumer, NULL));       // @consumer
    OK(cuEGLStreamProducerConnect(&producer, NULL, 8, 8)); // @producer
    IF_FIXED(cuEGLStreamConsumerDisconnect(&consumer));
    IF_FIXED(cuEGLStreamProducerDisconnect(&producer));

    const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC signal = {0};
    CUexternalSemaphore semaphore;
    OK(cuImportExternalSemaphore(&semaphore, &signal)); // @semaphore
    IF_FIXED(cuDestroyExternalSemaphore(semaphore));
}

RUN_SCENARIOS(SCENARIO(streams), SCENARIO(code), SCENARIO(textures),
              SCENARIO(textures_of_two_contexts), SCENARIO(contexts), SCENARIO(green_contexts),
              SCENARIO(last_holder_is_green), SCENARIO(made_under_a_green_context),
              SCENARIO(graphics))
