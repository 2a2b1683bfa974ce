/* One leak of each kind of OpenCL object, and each way in which one holds another. */
#include "scenario.h"

#include <pthread.h>

static const cl_image_format rgba = {CL_RGBA, CL_UNORM_INT8};
static const char *source = "kernel void one(global int *a) { *a = 1; }"
                            "kernel void two(global int *a) { *a = 2; }";

static void buffers(void) {
    static char host[512];
    for (int i = 0; i < 3; i++) {
        cl_mem plain = clCreateBuffer(cl.context, 0, 1000, NULL, NULL); /* @plain */
        IF_FIXED(clReleaseMemObject(plain));
    }
    cl_context in = cl.context;
    cl_mem listed = clCreateBufferWithProperties(in, NULL, 0, 200, NULL, NULL); /* @listed */
    cl_mem lent = clCreateBuffer(in, CL_MEM_USE_HOST_PTR, 512, host, NULL);     /* @lent */
    IF_FIXED(clReleaseMemObject(listed));
    IF_FIXED(clReleaseMemObject(lent));
    REQUIRE(!clCreateBuffer(in, 0, 0, NULL, NULL));
    REQUIRE(clReleaseMemObject(NULL) == CL_INVALID_MEM_OBJECT);
}

static void images(void) {
    cl_context in = cl.context;
    cl_image_desc row = {.image_type = CL_MEM_OBJECT_IMAGE1D, .image_width = 64};
    cl_mem made[] = {
        clCreateImage(in, 0, &rgba, &row, NULL, NULL),                     /* @image */
        clCreateImageWithProperties(in, NULL, 0, &rgba, &row, NULL, NULL), /* @listed_image */
        clCreateImage2D(in, 0, &rgba, 64, 32, 0, NULL, NULL),              /* @flat */
        clCreateImage3D(in, 0, &rgba, 16, 8, 4, 0, 0, NULL, NULL),         /* @deep */
    };
    for (size_t i = 0; i < sizeof made / sizeof *made; i++)
        IF_FIXED(clReleaseMemObject(made[i]));
}

static void shared_memory(void) {
    void *block = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 4096, 0);                 /* @svm */
    cl_mem view = clCreateBuffer(cl.context, CL_MEM_USE_HOST_PTR, 4096, block, NULL); /* @on_svm */
    CL_OK(clEnqueueSVMMap(cl.queue, CL_TRUE, CL_MAP_READ, block, 64, 0, NULL, NULL)); /* @svm_map */
    IF_FIXED(clEnqueueSVMUnmap(cl.queue, block, 0, NULL, NULL));
    IF_FIXED(clReleaseMemObject(view));
    CL_OK(clFinish(cl.queue));
    if (fixed)
        clSVMFree(cl.context, block);

    void *queued = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 128, 0);
    CL_OK(clEnqueueSVMFree(cl.queue, 1, &queued, NULL, NULL, 0, NULL, NULL));
}

static void views(void) {
    cl_mem first = new_buffer(4096);          /* @viewed */
    cl_mem part = new_sub_buffer(first, 256); /* @part */
    cl_mem second = new_buffer(1024);         /* @pictured */
    cl_image_desc over = {
        .image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = 256, .buffer = second};
    cl_mem picture = clCreateImage(cl.context, 0, &rgba, &over, NULL, NULL); /* @picture */
    CL_OK(clReleaseMemObject(first));
    CL_OK(clReleaseMemObject(second));
    IF_FIXED(clReleaseMemObject(part));
    IF_FIXED(clReleaseMemObject(picture));
}

static void *map(cl_mem buffer) {
    return clEnqueueMapBuffer(cl.queue, buffer, CL_TRUE, CL_MAP_READ, 0, 64, 0, NULL, NULL, NULL);
}

static void mappings(void) {
    cl_mem buffer = new_buffer(2048); /* @mapped */
    void *pointers[3];
    for (int i = 0; i < 3; i++)
        pointers[i] = map(buffer); /* @map */
    for (int i = 0; i < (fixed ? 3 : 1); i++)
        CL_OK(clEnqueueUnmapMemObject(cl.queue, buffer, pointers[i], 0, NULL, NULL));
    CL_OK(clFinish(cl.queue));
    CL_OK(clReleaseMemObject(buffer));
}

static void retains(void) {
    cl_mem buffer = new_buffer(300);  /* @retained */
    CL_OK(clRetainMemObject(buffer)); /* @retain */
    CL_OK(clReleaseMemObject(buffer));
    IF_FIXED(clReleaseMemObject(buffer));
}

/* The parent comes back from a query, after the program has let go of it. */
static void revived(void) {
    cl_mem parent = new_buffer(4096); /* @revived */
    cl_mem part = new_sub_buffer(parent, 256);
    CL_OK(clReleaseMemObject(parent));
    CL_OK(clGetMemObjectInfo(part, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof parent, &parent, NULL));
    CL_OK(clRetainMemObject(parent));
    CL_OK(clReleaseMemObject(part));
    IF_FIXED(clReleaseMemObject(parent));
}

static void events(void) {
    cl_context context = clCreateContext(NULL, 1, &cl.device, NULL, NULL, NULL); /* @context */
    cl_command_queue queue = clCreateCommandQueue(context, cl.device, 0, NULL);  /* @queue */
    cl_mem buffer = clCreateBuffer(context, 0, 64, NULL, NULL);
    cl_event made[6];
    int word = 0;
    for (int i = 0; i < 4; i++)
        CL_OK(clEnqueueWriteBuffer(queue, buffer, 1, 0, 4, &word, 0, NULL, &made[i])); /* @write */
    CL_OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &made[4]));                      /* @marker */
    made[5] = clCreateUserEvent(context, NULL); /* @user_event */
    CL_OK(clSetUserEventStatus(made[5], CL_COMPLETE));
    cl_event untouched = made[0];
    REQUIRE(clEnqueueReadBuffer(queue, buffer, 1, 0, 999, &word, 0, NULL, &untouched));
    CL_OK(clFinish(queue));
    for (int i = 0; i < 6; i++)
        IF_FIXED(clReleaseEvent(made[i]));
    CL_OK(clReleaseMemObject(buffer));
    CL_OK(clReleaseCommandQueue(queue));
    CL_OK(clReleaseContext(context));
}

static void kernels(void) {
    cl_context in = clCreateContext(NULL, 1, &cl.device, NULL, NULL, NULL);  /* @own_context */
    cl_program code = clCreateProgramWithSource(in, 1, &source, NULL, NULL); /* @program */
    CL_OK(clBuildProgram(code, 0, NULL, NULL, NULL, NULL));
    cl_kernel made[4];
    made[0] = clCreateKernel(code, "one", NULL);              /* @kernel */
    made[1] = clCloneKernel(made[0], NULL);                   /* @clone */
    CL_OK(clCreateKernelsInProgram(code, 2, &made[2], NULL)); /* @all_kernels */
    for (int i = 0; i < 4; i++)
        IF_FIXED(clReleaseKernel(made[i]));
    CL_OK(clReleaseProgram(code));
    CL_OK(clReleaseContext(in));
}

static void samplers(void) {
    cl_addressing_mode clamp = CL_ADDRESS_CLAMP;
    cl_sampler made = clCreateSampler(cl.context, 0, clamp, CL_FILTER_NEAREST, NULL); /* @sampler */
    IF_FIXED(clReleaseSampler(made));
}

static void sub_devices(void) {
    cl_device_partition_property one[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0};
    cl_device_id part = NULL;
    CL_OK(clRetainDevice(cl.device));
    CL_OK(clCreateSubDevices(cl.device, one, 1, &part, NULL)); /* @sub_device */
    IF_FIXED(clReleaseDevice(part));
}

static void CL_CALLBACK release_another(cl_mem gone, void *another) {
    (void)gone;
    CL_OK(clReleaseMemObject(another));
}

/* The runtime calls back into the program, and so into a wrapper, from inside a wrapper. */
static void callbacks(void) {
    cl_mem inner = new_buffer(70); /* @inner */
    cl_mem outer = new_buffer(80);
    IF_FIXED(clSetMemObjectDestructorCallback(outer, release_another, inner));
    CL_OK(clReleaseMemObject(outer));
}

enum { THREADS = 8, ROUNDS = 20000 };

static void *churn_and_leak(void *unused) {
    for (int i = 0; i < ROUNDS; i++)
        CL_OK(clReleaseMemObject(new_buffer(64))); /* @churned */
    cl_mem last = new_buffer(100);                 /* @of_thread */
    IF_FIXED(clReleaseMemObject(last));
    return unused;
}

static void threads(void) {
    pthread_t workers[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&workers[i], NULL, churn_and_leak, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_join(workers[i], NULL) == 0);
}

RUN_SCENARIOS(SCENARIO(buffers), SCENARIO(images), SCENARIO(shared_memory), SCENARIO(views),
              SCENARIO(mappings), SCENARIO(retains), SCENARIO(revived), SCENARIO(events),
              SCENARIO(kernels), SCENARIO(samplers), SCENARIO(sub_devices), SCENARIO(callbacks),
              SCENARIO(threads))
