// A library with OpenCV's name and allocator class, whose VERSION and whose functions may not be
// those that the hook knows. With SHIFTED, another function comes first.
#include "opencl_setup.h"

#ifndef VERSION
#define VERSION "4.20"
#endif

namespace cv {
namespace ocl {

#define FUNCTION(name, number) \
    virtual long name() {      \
        return number;         \
    }

struct OpenCLAllocator {
    virtual ~OpenCLAllocator() = default;
#ifdef SHIFTED
    FUNCTION(added, 1)
#endif
    FUNCTION(allocate, 2)
    FUNCTION(attach, 3)
    FUNCTION(deallocate, 4)
    FUNCTION(map, 5)
    FUNCTION(unmap, 6)
    FUNCTION(download, 7)
    FUNCTION(upload, 8)
    FUNCTION(copy, 9)
    FUNCTION(controller, 10)
};

} // namespace ocl
} // namespace cv

extern "C" void work() {
    opencl cl = opencl_open();
    auto *allocator = new cv::ocl::OpenCLAllocator;
    CL_OK(clReleaseMemObject(clCreateBuffer(cl.context, 0, 4096, nullptr, nullptr)));
    printf("%s: %ld %ld %ld\n", "General configuration for OpenCV " VERSION, allocator->allocate(),
           allocator->attach(), allocator->deallocate());
    delete allocator;
    opencl_close(cl);
}
