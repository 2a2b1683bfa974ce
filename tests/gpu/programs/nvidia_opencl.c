/* OpenCL where the device has memory of its own: `nvidia_opencl leak|fixed|held|mapped|exhaust`. */
#include "opencl_setup.h"

#include <string.h>

enum { SIZE = 4096 };

static cl_int fill(struct opencl cl, cl_mem buffer, size_t size) {
    const char byte = 7;
    cl_int error = clEnqueueFillBuffer(cl.queue, buffer, &byte, 1, 0, size, 0, NULL, NULL); // @fill
    return error ? error : clFinish(cl.queue);
}

static void leak(struct opencl cl, int is_fixed) {
    for (int i = 0; i < 3; i++) {
        cl_mem buffer = clCreateBuffer(cl.context, 0, SIZE, NULL, NULL); // @buffer
        cl_event done;
        char byte;
        CL_OK(fill(cl, buffer, SIZE));
        CL_OK(clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, 0, 1, &byte, 0, NULL, &done));
        printf("%d\n", byte);
        CL_OK(clReleaseEvent(done));
        if (is_fixed)
            CL_OK(clReleaseMemObject(buffer));
    }
}

static void CL_CALLBACK say_gone(cl_mem buffer, void *name) {
    (void)buffer;
    printf("%s gone\n", (const char *)name);
}

static cl_mem watched_buffer(struct opencl cl, char *name) {
    cl_mem buffer = clCreateBuffer(cl.context, 0, SIZE, NULL, NULL);
    CL_OK(fill(cl, buffer, SIZE));
    CL_OK(clSetMemObjectDestructorCallback(buffer, say_gone, name));
    return buffer;
}

/* Releases two buffers, one of which has a holder. The runtime says which ones went. */
static void held(struct opencl cl) {
    const cl_buffer_region region = {0, SIZE / 2};
    cl_mem viewed = watched_buffer(cl, "viewed"); // @viewed
    cl_mem plain = watched_buffer(cl, "plain");   // @plain
    REQUIRE(clCreateSubBuffer(viewed, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL));
    CL_OK(clReleaseMemObject(viewed));
    CL_OK(clReleaseMemObject(plain));
}

static long shared_kibibytes(void) {
    char line[256];
    long size = -1;
    FILE *status = fopen("/proc/self/status", "r");
    REQUIRE(status);
    while (fgets(line, sizeof line, status))
        sscanf(line, "RssShmem: %ld", &size);
    fclose(status);
    return size;
}

/* The runtime says that these buffers are gone, yet each open mapping keeps a pinned copy. Prints
 * the bytes by which the process has grown. */
static void leave_mapped(struct opencl cl) {
    const size_t size = 64 << 20;
    long before = shared_kibibytes();
    for (int i = 0; i < 4; i++) {
        cl_mem buffer = clCreateBuffer(cl.context, 0, size, NULL, NULL); // @mapped
        CL_OK(fill(cl, buffer, size));
        REQUIRE(clEnqueueMapBuffer(cl.queue, buffer, 1, CL_MAP_READ, 0, size, 0, NULL, NULL, NULL));
        CL_OK(clReleaseMemObject(buffer));
    }
    printf("%ld\n", (shared_kibibytes() - before) << 10);
}

/* NVIDIA's runtime takes any size, and allocates at first use. One buffer that is as large as the
 * device fails without starving the tests that run beside this one. */
static void exhaust(struct opencl cl) {
    cl_ulong size;
    CL_OK(clGetDeviceInfo(cl.device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof size, &size, NULL));
    cl_int error;
    cl_mem buffer = clCreateBuffer(cl.context, 0, size, NULL, &error); // @huge
    CL_OK(error);
    printf("%d\n", fill(cl, buffer, SIZE));
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    struct opencl cl = opencl_open();
    if (strcmp(argv[1], "held") == 0)
        held(cl);
    else if (strcmp(argv[1], "mapped") == 0)
        leave_mapped(cl);
    else if (strcmp(argv[1], "exhaust") == 0)
        exhaust(cl);
    else
        leak(cl, strcmp(argv[1], "fixed") == 0);
    opencl_close(cl);
}
