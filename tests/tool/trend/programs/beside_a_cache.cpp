// Usage: beside_a_cache SEED drain|keep|kill. One call fills a global cache, some of whose keys
// never come again, and loses a share of its buffers, at random. It prints how many those were.
#include "opencl_setup.h"

#include <csignal>
#include <cstdio>
#include <map>
#include <random>
#include <string>

namespace {
std::map<size_t, cl_mem> tiles;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    std::mt19937 choose(std::stoul(argv[1]));
    const std::string end = argv[2];
    const struct opencl cl = opencl_open();
    int lost = 0;
    for (int step = 0, word = 0; step < 1000; step++) {
        cl_mem buffer = clCreateBuffer(cl.context, 0, 256 << 10, nullptr, nullptr);
        clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, 0, sizeof word, &word, 0, nullptr, nullptr);
        if (choose() % 100 < 15) {
            lost++;
            continue;
        }
        cl_mem &tile = tiles[choose() % (step < 300 ? 43 : 40)];
        if (tile != nullptr)
            clReleaseMemObject(tile);
        tile = buffer;
    }
    std::printf("%d\n", lost);
    std::fflush(stdout);
    if (end == "kill")
        std::raise(SIGKILL);
    if (end == "drain")
        for (const auto &entry : tiles)
            clReleaseMemObject(entry.second);
    opencl_close(cl);
}
