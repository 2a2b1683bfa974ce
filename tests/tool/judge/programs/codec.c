/* An installed library, with LIBRARY defined, and a program that never frees what it gives. */
#include "opencl_setup.h"

void codec_decode(cl_context context);

#ifdef LIBRARY
void codec_decode(cl_context context) {
    REQUIRE(clCreateBuffer(context, 0, 4096, NULL, NULL));
}
#else
int main(void) {
    struct opencl cl = opencl_open();
    codec_decode(cl.context); /* @decode */
    opencl_close(cl);
    return 0;
}
#endif
