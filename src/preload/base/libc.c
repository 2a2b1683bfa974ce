#include "preload/base/libc.h"

#include "preload/base/compiler.h"
#include "preload/base/elf_lookup.h"

#include <dlfcn.h>

#if defined(__x86_64__)
#define OLDEST_GLIBC "GLIBC_2.2.5"
#else
#define OLDEST_GLIBC "GLIBC_2.17"
#endif

#define AS_TEXT(name) #name,
static const char *const names[LIBC_COUNT] = {LIBC_FUNCTIONS(AS_TEXT)};
static void *_Atomic functions[LIBC_COUNT];

UNSANITIZED dlsym_function *libc_dlsym(void) {
    static dlsym_function *_Atomic known;
    if (!known)
        known = dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
    return known;
}

UNSANITIZED void *libc_next_global(const char *name) {
    void *found = libc_dlsym()(RTLD_NEXT, name);
    if (!found)
        dlerror();
    return found;
}

/* Not with dlsym, which before glibc 2.36 gives the oldest version of posix_spawn. */
void libc_prepare(void) {
    for (int i = 0; i < LIBC_COUNT; i++)
        if (!functions[i])
            functions[i] = elf_find_next(NULL, names[i]);
}

UNSANITIZED void *libc_next(enum libc_function function) {
    if (UNLIKELY(!functions[function]))
        functions[function] = libc_next_global(names[function]);
    return functions[function];
}
