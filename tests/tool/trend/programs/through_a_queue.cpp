// Every buffer passes through a short global queue, and one in six is lost after that. So the first
// search finds half of the site in the queue.
#include "opencl_setup.h"

#include <queue>
#include <thread>

struct Job {
    int number;
    cl_mem page;
};

std::queue<Job> spool;

static void print(struct opencl cl) {
    for (int number = 0, word = 0; number < 600; number++) {
        spool.push({number, clCreateBuffer(cl.context, 0, 512 << 10, nullptr, nullptr)});
        CL_OK(clEnqueueReadBuffer(cl.queue, spool.back().page, CL_TRUE, 0, sizeof word, &word, 0,
                                  nullptr, nullptr));
        if (spool.size() < 5)
            continue;
        const Job job = spool.front();
        spool.pop();
        if (job.number % 6)
            CL_OK(clReleaseMemObject(job.page));
    }
}

int main() {
    const struct opencl cl = opencl_open();
    std::thread(print, cl).join();
    opencl_close(cl);
}
