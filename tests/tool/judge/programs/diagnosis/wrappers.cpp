/* A buffer that is lost behind the C++ bindings and the standard library. */
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
#include <memory>

namespace imaging {
template <typename Pixel> std::unique_ptr<cl::Buffer> make_plane(const cl::Context &context) {
    return std::make_unique<cl::Buffer>(context, CL_MEM_READ_WRITE, sizeof(Pixel)); /* @plane */
}
} // namespace imaging

int main() {
    const cl::Context context(CL_DEVICE_TYPE_ALL);
    return imaging::make_plane<float>(context).release() == nullptr ? 1 : 0;
}
