// Usage: beside_a_queue LENGTH PERCENT drain|kill. One call fills a local queue of that length, and
// loses that share of its buffers, at random. It prints how many those were.
#include "opencl_setup.h"

#include <csignal>
#include <cstdio>
#include <deque>
#include <random>
#include <string>

int main(int argc, char **argv) {
    REQUIRE(argc == 4);
    const size_t length = std::stoul(argv[1]), percent = std::stoul(argv[2]);
    std::mt19937 choose(length);
    const struct opencl cl = opencl_open();
    std::deque<cl_mem> in_flight;
    int lost = 0;
    for (int step = 0, word = 0; step < 1000; step++) {
        cl_mem buffer = clCreateBuffer(cl.context, 0, 256 << 10, nullptr, nullptr);
        clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, 0, sizeof word, &word, 0, nullptr, nullptr);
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
    opencl_close(cl);
}
