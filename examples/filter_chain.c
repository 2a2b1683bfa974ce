/* An OpenCL filter chain that leaks one image a frame. One helper makes all of its images, so only
 * the call stack tells which of them is lost.
 *
 *     cc -g filter_chain.c -o filter_chain -lOpenCL
 *     LD_PRELOAD=libgpuleak.so ./filter_chain [--fixed]
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 512, HEIGHT = 256, FRAMES = 60 };

static const char *source =
    "constant sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;\n"
    "#define AT(dx) read_imagef(in, nearest, (int2)(get_global_id(0) + dx, get_global_id(1)))\n"
    "#define FILTER(name, value) kernel void name(read_only image2d_t in, write_only image2d_t out)"
    " { write_imagef(out, (int2)(get_global_id(0), get_global_id(1)), value); }\n"
    "FILTER(blur, (AT(-1) + AT(0) + AT(1)) / 3)\n"
    "FILTER(sharpen, 3 * AT(0) - AT(-1) - AT(1))\n"
    "FILTER(invert, 1 - AT(0))\n";

static cl_context context;
static cl_command_queue queue;
static cl_kernel blur, sharpen, invert;

static void check(cl_int status, const char *what) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "filter_chain: cannot %s: OpenCL error %d\n", what, status);
        exit(1);
    }
}

static cl_mem make_image(void *pixels) {
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = WIDTH, .image_height = HEIGHT};
    cl_mem_flags flags = pixels ? CL_MEM_COPY_HOST_PTR : 0;
    cl_int status = 0;
    cl_mem image = clCreateImage(context, flags, &format, &shape, pixels, &status);
    check(status, "make an image");
    return image;
}

/* Returns a new image. */
static cl_mem apply(cl_kernel filter, cl_mem input) {
    cl_mem output = make_image(NULL);
    size_t size[] = {WIDTH, HEIGHT};
    check(clSetKernelArg(filter, 0, sizeof input, &input), "set the input");
    check(clSetKernelArg(filter, 1, sizeof output, &output), "set the output");
    check(clEnqueueNDRangeKernel(queue, filter, 2, NULL, size, NULL, 0, NULL, NULL), "filter");
    return output;
}

static void process_frame(void *pixels, bool fixed) {
    cl_mem frame = make_image(pixels);
    cl_mem image = apply(blur, frame);
    cl_mem blurred = image;
    image = apply(sharpen, image); /* the blurred image's handle is overwritten */
    cl_mem result = apply(invert, image);
    check(clFinish(queue), "finish the frame");

    clReleaseMemObject(frame);
    clReleaseMemObject(image);
    clReleaseMemObject(result);
    if (fixed)
        clReleaseMemObject(blurred);
}

static cl_kernel make_kernel(cl_program program, const char *name) {
    cl_int status = 0;
    cl_kernel filter = clCreateKernel(program, name, &status);
    check(status, "make a kernel");
    return filter;
}

static void set_up(void) {
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    cl_int status = 0;
    check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "find a device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "make a context");
    queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "make a queue");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "make a program");
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "build the filters");
    blur = make_kernel(program, "blur");
    sharpen = make_kernel(program, "sharpen");
    invert = make_kernel(program, "invert");
    clReleaseProgram(program);
}

static void tear_down(void) {
    clReleaseKernel(blur);
    clReleaseKernel(sharpen);
    clReleaseKernel(invert);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

int main(int argc, char **argv) {
    bool fixed = argc == 2 && strcmp(argv[1], "--fixed") == 0;
    if (argc > 1 && !fixed) {
        fputs("usage: filter_chain [--fixed]\n", stderr);
        return 2;
    }
    static unsigned char pixels[HEIGHT][WIDTH][4];
    set_up();
    for (int frame = 0; frame < FRAMES; frame++) {
        memset(pixels, frame, sizeof pixels);
        process_frame(pixels, fixed);
    }
    tear_down();
    printf("filtered %d frames\n", FRAMES);
    return 0;
}
