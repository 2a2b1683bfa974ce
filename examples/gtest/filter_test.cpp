// Fails a GoogleTest test that leaks GPU objects, and shows where they were made.
//
//     c++ -g filter_test.cpp $(pkg-config --cflags --libs gpuleak gtest_main OpenCL)
//     LD_PRELOAD=libgpuleak.so ./a.out
//
// One test fails, on purpose.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gpuleak.h>
#include <gtest/gtest.h>

namespace {

// The code under test. It makes a table on first use, and a scratch buffer on each call.
class Filter {
  public:
    Filter() {
        cl_platform_id platform = nullptr;
        cl_device_id device = nullptr;
        clGetPlatformIDs(1, &platform, nullptr);
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
        context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    }

    ~Filter() {
        if (table)
            clReleaseMemObject(table);
        clReleaseContext(context);
    }

    bool apply(int radius) {
        if (!table)
            table = clCreateBuffer(context, CL_MEM_READ_ONLY, 1024, nullptr, nullptr);
        cl_mem scratch = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, nullptr, nullptr);
        if (radius < 0)
            return false; // The leak: this forgets `scratch`.
        return clReleaseMemObject(scratch) == CL_SUCCESS;
    }

  private:
    cl_context context = nullptr;
    cl_mem table = nullptr;
};

class FilterTest : public testing::Test {
  protected:
    void SetUp() override {
        if (!gpuleak_is_active())
            GTEST_SKIP() << "run with LD_PRELOAD=libgpuleak.so";
        filter.apply(1); // Warm up, so that the table is not taken for a leak.
        mark = gpuleak_mark();
    }

    void TearDown() override {
        EXPECT_EQ(gpuleak_check_since(mark), 0U) << "GPU objects leaked: see the report above";
    }

    bool apply(int radius) {
        return filter.apply(radius);
    }

  private:
    Filter filter;
    uint64_t mark = 0;
};

TEST_F(FilterTest, Applies) {
    EXPECT_TRUE(apply(3));
}

TEST_F(FilterTest, RejectsNegativeRadius) {
    EXPECT_FALSE(apply(-1));
}

} // namespace
