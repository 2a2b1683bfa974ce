#include "preload/base/libc.h"

#include "preload/base/compiler.h"
#include "preload/base/elf_lookup.h"
#include "preload/base/elf_tables.h"

#include <dlfcn.h>

#if defined(__x86_64__)
#define OLDEST_GLIBC "GLIBC_2.2.5"
#else
#define OLDEST_GLIBC "GLIBC_2.17"
#endif

#define AS_TEXT(name) #name,
static const char *const names[LIBC_COUNT] = {LIBC_FUNCTIONS(AS_TEXT)};
static void *_Atomic functions[LIBC_COUNT];

/* Both of the loader's look-ups are behind exports of ours, so one has to be found by hand. Unlike
 * an interposer's, glibc's has a version. */
UNSANITIZED dlvsym_function *libc_dlvsym(void) {
    static dlvsym_function *_Atomic known;
    for (const struct link_map *module = _r_debug.r_map; !known && module;
         module = module->l_next) {
        struct elf_tables tables = elf_tables_at(module->l_addr, module->l_ld);
        struct elf_definition found = elf_definition_in(&tables, "dlvsym");
        if (found.version && found.version[0] == 'G' && found.version[1] == 'L')
            known = found.address;
    }
    return known;
}

UNSANITIZED dlsym_function *libc_dlsym(void) {
    static dlsym_function *_Atomic known;
    if (!known)
        known = libc_dlvsym()(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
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
