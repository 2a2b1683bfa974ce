/* A plugin for RTLD_DEEPBIND. With LOOKS_UP it finds OpenCL by itself, and with EARLY it does so in
 * a constructor. */
#include "opencl_setup.h"

#include <dlfcn.h>

void leak_directly(void);

/* libc has this too, and comes first for a library that is not bound deeply. */
long a64l(const char *text) {
    return *text;
}

#ifdef LOOKS_UP
static __typeof__(&clCreateBuffer) create;

#ifdef EARLY
__attribute__((constructor))
#endif
static void
look_up(void) {
    if (!create)
        create = dlsym(dlopen(LOOKS_UP, RTLD_NOW), "clCreateBuffer");
}
#else
#define create clCreateBuffer
#define look_up()
#endif

void leak_directly(void) {
    look_up();
    create(NULL, 0, 3000, NULL, NULL); /* @deep */
    printf("a64l gives %ld\n", a64l("/"));
}
