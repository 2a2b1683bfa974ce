/* Linked with --wrap=dlsym, this lets a static CUDA runtime find the driver's own functions in a
 * process that gpuleak watches. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dlfcn.h>
#include <gnu/lib-names.h>

__attribute__((visibility("hidden"))) void *
unhooked_dlsym(void *library, const char *name) __asm__("__wrap_dlsym");

void *unhooked_dlsym(void *library, const char *name) {
    void *(*real)(void *, const char *) = dlvsym(dlopen(LIBC_SO, RTLD_NOW), "dlsym", "GLIBC_2.34");
    return real(library, name);
}
