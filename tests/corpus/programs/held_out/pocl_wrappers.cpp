/* Programs that use OpenCL's C++ wrappers, each modelled on a public bug report. */
#include "../signals.h"

#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
#include <vector>

/* Wraps the caller's handle on the heap to keep it alive for the copy, and never deletes that. */
static void write_from_device(const cl::CommandQueue &queue, const cl::Buffer &to, cl_mem from) {
    auto *source = new cl::Buffer(from, true);
    CL_OK(queue.enqueueCopyBuffer(*source, to, 0, 0, MIB));
}

/* Each input goes out of scope, but a forgotten wrapper still holds a reference to it.
 * https://github.com/arrayfire/arrayfire/issues/735 */
static void leak_wrapper_left_on_the_heap(void) {
    cl::Context context(gpu.context, true);
    cl::CommandQueue queue(gpu.queue, true);
    cl::Buffer array(context, CL_MEM_READ_WRITE, MIB);
    for (int step = 0; step < 80; step++) {
        cl::Buffer input(context, CL_MEM_READ_WRITE, MIB); /* @leak_wrapper_left_on_the_heap */
        CL_OK(queue.enqueueFillBuffer(input, 1.0F, 0, MIB));
        write_from_device(queue, array, input());
        add(array(), array());
        pace();
    }
    other_work();
}

/* Fills a vector with small arrays, sums them, and drops the vector, once for each chunk of input.
 * https://github.com/arrayfire/arrayfire/issues/3112 */
static void healthy_vector_of_arrays_per_chunk(void) {
    const size_t bytes = 65536;
    cl::Context context(gpu.context, true);
    cl::CommandQueue queue(gpu.queue, true);
    cl::Buffer sum(context, CL_MEM_READ_WRITE, bytes);
    for (int length : {30, 45, 40, 65}) {
        std::vector<cl::Buffer> arrays;
        for (int i = 0; i < length; i++) {
            arrays.emplace_back(context, CL_MEM_READ_WRITE, bytes);
            CL_OK(queue.enqueueFillBuffer(arrays.back(), 1.0F, 0, bytes));
            pace();
        }
        for (const cl::Buffer &array : arrays)
            add(sum(), array());
    }
    other_work();
}

int main(int argc, char **argv) {
    signals_open();
    PROGRAM(leak_wrapper_left_on_the_heap);
    PROGRAM(healthy_vector_of_arrays_per_chunk);
    signals_close();
    return 0;
}
