/* Most GPU programs find their entry points with dlsym, so that is where the wrappers go in. */
#include "preload/hook/loader.h"

#include "preload/base/compiler.h"
#include "preload/base/elf_lookup.h"
#include "preload/hook/blind.h"
#include "preload/hook/hook.h"

#include <dlfcn.h>
#include <string.h>

#if defined(__x86_64__)
#define OLDEST_GLIBC "GLIBC_2.2.5"
#else
#define OLDEST_GLIBC "GLIBC_2.17"
#endif

typedef void *dlsym_function(void *handle, const char *name);

UNSANITIZED void *loader_libc_dlsym(void) {
    static void *_Atomic known;
    if (!known)
        known = dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
    return known;
}

UNSANITIZED static void *ask_libc(void *handle, const char *name) {
    return ((dlsym_function *)loader_libc_dlsym())(handle, name);
}

/* libc's, or that of another interposer after us. */
UNSANITIZED static dlsym_function *next_dlsym(void) {
    static dlsym_function *_Atomic known;
    if (!known)
        known = ask_libc(RTLD_NEXT, "dlsym");
    return known;
}

void *loader_next_global(const char *name) {
    void *found = ask_libc(RTLD_NEXT, name);
    if (!found)
        dlerror();
    return found;
}

static bool is_ours(const void *address) {
    const struct module *module = address ? module_at((uintptr_t)address) : NULL;
    return module && module->is_ours;
}

/* An ICD loader that is given a wrapper for a vendor's function may drop the vendor. UCX patches
 * the code that it finds: on the real function its hook fires for every route, under ours. */
static bool must_get_real_pointer(const void *caller) {
    const struct module *module = module_at((uintptr_t)caller);
    const char *name = module ? module_name(module->path) : "";
    return strncmp(name, "libOpenCL", strlen("libOpenCL")) == 0 ||
           strncmp(name, "libucm", strlen("libucm")) == 0;
}

/* What the look-up would have found without our export, which must not answer a probe for an API
 * that is not loaded. When that is NULL, dlerror says so. */
static void *find_behind_us(void *handle, const char *name, const void *caller) {
    void *found = ask_libc(RTLD_NEXT, name);
    if (!found && handle == RTLD_DEFAULT && (found = elf_find_in_dependencies(caller, name)))
        dlerror();
    return found;
}

/* In two registers: the answer or, if `jump_to` is set, the function that is to give it. */
struct route {
    void *answer;
    dlsym_function *jump_to;
};

static struct route route_hooked(struct hook *hook, void *handle, const char *name,
                                 const void *caller) {
    void *found = NULL;
    if (handle == RTLD_NEXT) {
        if (!elf_next_is_ours(caller, name))
            return (struct route){.jump_to = next_dlsym()};
        found = find_behind_us(handle, name, caller);
    } else {
        found = handle == RTLD_DEFAULT ? ask_libc(handle, name) : next_dlsym()(handle, name);
        if (is_ours(found) || (!found && handle == RTLD_DEFAULT))
            found = find_behind_us(handle, name, caller);
    }
    return (struct route){must_get_real_pointer(caller) ? found : hook_thunk(hook, found), NULL};
}

UNSANITIZED __attribute__((used)) struct route route_dlsym(void *handle, const char *name,
                                                           const void *caller) {
    struct hook *hook = name ? hook_named(name) : NULL;
    if (hook)
        return route_hooked(hook, handle, name, caller);
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT)
        blind_check_plugin(handle);
    return (struct route){.jump_to = next_dlsym()};
}

/* What dlsym finds depends on its return address. For a name that we do not wrap it must see the
 * caller's, and C cannot promise a tail call. */
__asm__(".pushsection .text\n"
        ".globl dlsym\n"
        ".type dlsym, %function\n"
        ".p2align 4\n"
        "dlsym:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "endbr64\n"
        "mov (%rsp), %rdx\n"
        "sub $24, %rsp\n"
        ".cfi_adjust_cfa_offset 24\n"
        "mov %rdi, (%rsp)\n"
        "mov %rsi, 8(%rsp)\n"
        "call route_dlsym\n"
        "mov (%rsp), %rdi\n"
        "mov 8(%rsp), %rsi\n"
        "add $24, %rsp\n"
        ".cfi_adjust_cfa_offset -24\n"
        "test %rdx, %rdx\n"
        "jz 1f\n"
        "jmp *%rdx\n"
#else
        "hint 34\n" /* bti c */
        "stp x29, x30, [sp, #-32]!\n"
        ".cfi_adjust_cfa_offset 32\n"
        ".cfi_offset x29, -32\n"
        ".cfi_offset x30, -24\n"
        "mov x29, sp\n"
        "stp x0, x1, [sp, #16]\n"
        "mov x2, x30\n"
        "bl route_dlsym\n"
        "mov x16, x1\n"
        "ldp x2, x1, [sp, #16]\n"
        "ldp x29, x30, [sp], #32\n"
        ".cfi_adjust_cfa_offset -32\n"
        ".cfi_restore x29\n"
        ".cfi_restore x30\n"
        "cbz x16, 1f\n"
        "mov x0, x2\n"
        "br x16\n"
#endif
        "1: ret\n"
        ".cfi_endproc\n"
        ".size dlsym, . - dlsym\n"
        ".popsection\n");

/* Unlike dlopen, dlclose does not depend on its caller. Hearing of it here spares every recorded
 * call from asking the loader, under its lock, whether anything was unloaded. */
EXPORTED int dlclose(void *handle) {
    static int (*_Atomic next)(void *);
    if (!next)
        next = ask_libc(RTLD_NEXT, "dlclose");
    blind_check_before_close(handle);
    modules_unload_begin();
    int result = next(handle);
    modules_unload_end();
    return result;
}

/* AddressSanitizer's shared runtime ends a program in which it is not the first library. We replace
 * nothing that it needs. */
EXPORTED UNSANITIZED const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}
