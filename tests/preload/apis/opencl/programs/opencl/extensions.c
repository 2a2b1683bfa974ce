/* Runs on other_runtime.c. */
#define WITHOUT_DEVICE
#include "scenario.h"

#include <CL/cl_gl.h>

typedef void *allocator(cl_context, cl_device_id, const cl_ulong *, size_t, cl_uint, cl_int *);

static void *find(int platform, const char *name) {
    return clGetExtensionFunctionAddressForPlatform(platform ? (cl_platform_id)&cl : NULL, name);
}

static void pipes_and_imports(void) {
    cl_mem pipe = clCreatePipe(NULL, 0, 16, 100, NULL, NULL); /* @pipe */
    cl_mem shared = clCreateFromGLBuffer(NULL, 0, 1, NULL);   /* @from_gl */
    IF_FIXED(clReleaseMemObject(pipe));
    IF_FIXED(clReleaseMemObject(shared));
}

static void unified_memory(void) {
    allocator *first = find(0, "clDeviceMemAllocINTEL");
    allocator *second = find(1, "clDeviceMemAllocINTEL");
    cl_int (*free_pointer)(cl_context, void *) = find(0, "clMemFreeINTEL");
    REQUIRE(!find(0, "clHostMemAllocINTEL"));
    void *one = first(NULL, NULL, NULL, 111, 0, NULL);    /* @first */
    void *other = second(NULL, NULL, NULL, 222, 0, NULL); /* @second */
    IF_FIXED(free_pointer(NULL, one));
    IF_FIXED(free_pointer(NULL, other));
}

static void extension_objects(void) {
    void *(*make_semaphore)(cl_context, const cl_ulong *, cl_int *) =
        find(0, "clCreateSemaphoreWithPropertiesKHR");
    void *(*make_commands)(cl_uint, const cl_command_queue *, const cl_ulong *, cl_int *) =
        find(0, "clCreateCommandBufferKHR");
    cl_int (*release_semaphore)(void *) = find(0, "clReleaseSemaphoreKHR");
    cl_int (*release_commands)(void *) = find(0, "clReleaseCommandBufferKHR");
    void *semaphore = make_semaphore(NULL, NULL, NULL);  /* @semaphore */
    void *commands = make_commands(0, NULL, NULL, NULL); /* @commands */
    IF_FIXED(release_semaphore(semaphore));
    IF_FIXED(release_commands(commands));
}

static void second_release(void) {
    cl_mem buffer = new_buffer(10); /* @twice */
    CL_OK(clReleaseMemObject(buffer));
    if (!fixed)
        REQUIRE(clReleaseMemObject(buffer) == CL_INVALID_MEM_OBJECT); /* @again */
}

static void second_svm_free(void) {
    void *block = clSVMAlloc(NULL, 0, 10, 0); /* @svm_twice */
    clSVMFree(NULL, block);
    if (!fixed)
        clSVMFree(NULL, block); /* @svm_again */
}

static void never_made(void) {
    static long long junk[2];
    CL_OK(clReleaseMemObject(new_buffer(10)));
    if (!fixed)
        REQUIRE(clReleaseMemObject((cl_mem)junk) == CL_INVALID_MEM_OBJECT); /* @junk */
}

RUN_SCENARIOS(SCENARIO(pipes_and_imports), SCENARIO(unified_memory), SCENARIO(extension_objects),
              SCENARIO(second_release), SCENARIO(second_svm_free), SCENARIO(never_made))
