/* The smallest leak, for the tests of installing and bundling. */
#include "opencl_setup.h"

int main(void) {
    struct opencl cl = opencl_open();
    REQUIRE(clCreateBuffer(cl.context, CL_MEM_READ_WRITE, 4096, NULL, NULL)); /* @leak */
    opencl_close(cl);
    return 0;
}
