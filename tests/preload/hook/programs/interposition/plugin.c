/* A library that is linked to OpenCL, as a Python extension is. */
#include "opencl_setup.h"

#include <dlfcn.h>

void leak_in_plugin(void);
void leak_directly(void);

/* What libc has too, so that only a look-up from this library's own place skips it. */
long a64l(const char *text) {
    return *text;
}

void leak_directly(void) {
    clCreateBuffer(NULL, 0, 1000, NULL, NULL); /* @linked */
}

void leak_in_plugin(void) {
    leak_directly();
    printf("plugin: error kept %d\n", !!dlerror());
    __typeof__(&clCreateBuffer) create = dlsym(RTLD_DEFAULT, "clCreateBuffer");
    printf("plugin: error %d\n", !!dlerror());
    create(NULL, 0, 10000, NULL, NULL); /* @own_scope */
    printf("plugin: finds itself %d\n", dlsym(RTLD_DEFAULT, "leak_directly") == leak_directly);
    printf("plugin: next is libc's %d\n",
           ((long (*)(const char *))dlsym(RTLD_NEXT, "a64l"))("/") == 1);
}
