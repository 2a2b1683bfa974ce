// Usage: beside_a_queue LENGTH PERCENT drain|kill. One call fills a local queue of that length, and
// loses that share of its buffers, at random. It prints how many those were.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <csignal>
#include <cstdio>
#include <deque>
#include <random>
#include <string>

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    const size_t length = std::stoul(argv[1]), percent = std::stoul(argv[2]);
    std::mt19937 choose(length);
    cl_device_id device = nullptr;
    cl_context context =
        clCreateContextFromType(nullptr, CL_DEVICE_TYPE_ALL, nullptr, nullptr, nullptr);
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(cl_device_id), &device, nullptr);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
    std::deque<cl_mem> in_flight;
    int lost = 0;
    for (int step = 0, word = 0; step < 1000; step++) {
        cl_mem buffer = clCreateBuffer(context, 0, 256 << 10, nullptr, nullptr);
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof word, &word, 0, nullptr, nullptr);
        if (choose() % 100 < percent) {
            lost++;
            continue;
        }
        in_flight.push_back(buffer);
        if (in_flight.size() > length) {
            clReleaseMemObject(in_flight.front());
            in_flight.pop_front();
        }
    }
    std::printf("%d\n", lost);
    std::fflush(stdout);
    if (std::string(argv[3]) == "kill")
        std::raise(SIGKILL);
    for (cl_mem buffer : in_flight)
        clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
