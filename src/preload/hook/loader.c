/* Most GPU programs find their entry points with dlsym, so that is where the wrappers go in. */

#include "preload/base/compiler.h"
#include "preload/base/elf_lookup.h"
#include "preload/base/libc.h"
#include "preload/hook/blind.h"
#include "preload/hook/frameworks.h"
#include "preload/hook/hook.h"
#include "preload/hook/refusal.h"

#include <dlfcn.h>
#include <string.h>

/* `version` is NULL for dlsym. */
struct question {
    void *handle;
    const char *name, *version;
    const void *caller;
};

/* For RTLD_DEFAULT and RTLD_NEXT, which start from this library. */
UNSANITIZED static void *ask_libc(void *handle, struct question question) {
    return question.version ? libc_dlvsym()(handle, question.name, question.version)
                            : libc_dlsym()(handle, question.name);
}

static void *if_of_version(void *found, struct question question) {
    return !question.version || elf_has_version(found, question.name, question.version) ? found
                                                                                        : NULL;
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
static void *find_behind_us(struct question question) {
    void *found = ask_libc(RTLD_NEXT, question);
    if (!found && question.handle == RTLD_DEFAULT &&
        (found = if_of_version(elf_find_in_dependencies(question.caller, question.name), question)))
        dlerror();
    return found;
}

/* RTLD_NEXT, for a module that comes after us. An interposer's callers have come through us
 * already. For a plugin only the loader knows the answer, and will not give it to us. */
static void *find_after_us(struct question question) {
    if (elf_find_beside(question.caller, question.name))
        return NULL;
    void *found = if_of_version(elf_find_after(question.caller, question.name), question);
    if (found)
        dlerror();
    else if (!must_get_real_pointer(question.caller) &&
             if_of_version(elf_find_in_dependencies(question.caller, question.name), question))
        blind_spot(BLIND_LOOKED_UP, question.name, 0);
    return found;
}

/* In two registers: the answer or, if `jump_to` is set, the function that is to give it. */
struct route {
    void *answer;
    void *jump_to;
};

static struct route route_hooked(struct hook *hook, struct question question) {
    void *found = NULL;
    if (question.handle == RTLD_NEXT && !elf_next_is_ours(question.caller, question.name)) {
        if (!(found = find_after_us(question)))
            return (struct route){.jump_to = question.version ? (void *)NEXT(dlvsym)
                                                              : (void *)NEXT(dlsym)};
    } else if (question.handle == RTLD_NEXT) {
        found = find_behind_us(question);
    } else if (question.handle == RTLD_DEFAULT) {
        found = ask_libc(RTLD_DEFAULT, question);
        found = found && !is_ours(found) ? found : find_behind_us(question);
    } else {
        found = question.version ? NEXT(dlvsym)(question.handle, question.name, question.version)
                                 : NEXT(dlsym)(question.handle, question.name);
        found = is_ours(found) ? find_behind_us(question) : found;
    }
    return (struct route){must_get_real_pointer(question.caller) ? found : hook_thunk(hook, found),
                          NULL};
}

UNSANITIZED __attribute__((used)) struct route
route_dlvsym(void *handle, const char *name, const char *version, const void *caller) {
    struct hook *hook = name && version ? hook_named(name) : NULL;
    return hook ? route_hooked(hook, (struct question){handle, name, version, caller})
                : (struct route){.jump_to = NEXT(dlvsym)};
}

UNSANITIZED __attribute__((used)) struct route route_dlsym(void *handle, const char *name,
                                                           const void *unused, const void *caller) {
    (void)unused;
    struct hook *hook = name ? hook_named(name) : NULL;
    if (hook)
        return route_hooked(hook, (struct question){handle, name, NULL, caller});
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT)
        return (struct route){.jump_to = NEXT(dlsym)};
    blind_check_plugin(handle);
    if (name && frameworks_want(name))
        return (struct route){.answer = frameworks_wrap(name, NEXT(dlsym)(handle, name))};
    return (struct route){.jump_to = NEXT(dlsym)};
}

UNSANITIZED __attribute__((used)) struct route route_dlopen(const char *file, int flags) {
    if (file && !(flags & RTLD_NOLOAD)) {
        blind_note_load(flags & RTLD_DEEPBIND);
        refusal_note_load(file);
    }
    return (struct route){.jump_to = NEXT(dlopen)};
}

UNSANITIZED __attribute__((used)) struct route route_dlmopen(Lmid_t namespace, const char *file,
                                                             int flags) {
    if (namespace == LM_ID_BASE)
        route_dlopen(file, flags);
    else
        blind_note_namespace();
    return (struct route){.jump_to = NEXT(dlmopen)};
}

/* What these functions find depends on their return address: the caller's scope, and its RUNPATH.
 * So the real one must see the caller's, and C cannot promise a tail call. Each calls route_NAME
 * with its three arguments and that address, and then returns the answer or jumps. */
/* clang-format off */
#if defined(__x86_64__)
#define ROUTE_THEN_JUMP(name)               \
    "endbr64\n"                             \
    "mov (%rsp), %rcx\n"                    \
    "sub $24, %rsp\n"                       \
    ".cfi_adjust_cfa_offset 24\n"           \
    "mov %rdi, (%rsp)\n"                    \
    "mov %rsi, 8(%rsp)\n"                   \
    "mov %rdx, 16(%rsp)\n"                  \
    "call route_" name "\n"                 \
    "mov %rdx, %r11\n"                      \
    "mov (%rsp), %rdi\n"                    \
    "mov 8(%rsp), %rsi\n"                   \
    "mov 16(%rsp), %rdx\n"                  \
    "add $24, %rsp\n"                       \
    ".cfi_adjust_cfa_offset -24\n"          \
    "test %r11, %r11\n"                     \
    "jz 1f\n"                               \
    "jmp *%r11\n"
#else
#define ROUTE_THEN_JUMP(name)               \
    "hint 34\n" /* bti c */                 \
    "stp x29, x30, [sp, #-48]!\n"           \
    ".cfi_adjust_cfa_offset 48\n"           \
    ".cfi_offset x29, -48\n"                \
    ".cfi_offset x30, -40\n"                \
    "mov x29, sp\n"                         \
    "stp x0, x1, [sp, #16]\n"               \
    "str x2, [sp, #32]\n"                   \
    "mov x3, x30\n"                         \
    "bl route_" name "\n"                   \
    "mov x16, x1\n"                         \
    "ldp x3, x1, [sp, #16]\n"               \
    "ldr x2, [sp, #32]\n"                   \
    "ldp x29, x30, [sp], #48\n"             \
    ".cfi_adjust_cfa_offset -48\n"          \
    ".cfi_restore x29\n"                    \
    ".cfi_restore x30\n"                    \
    "cbz x16, 1f\n"                         \
    "mov x0, x3\n"                          \
    "br x16\n"
#endif

#define EXPORT_ROUTED(name)                 \
    __asm__(".pushsection .text\n"          \
            ".globl " name "\n"             \
            ".type " name ", %function\n"   \
            ".p2align 4\n"                  \
            ".globl own_" name "\n"         \
            ".hidden own_" name "\n"        \
            "own_" name ":\n"               \
            name ":\n"                      \
            ".cfi_startproc\n"              \
            ROUTE_THEN_JUMP(name)           \
            "1: ret\n"                      \
            ".cfi_endproc\n"                \
            ".size " name ", . - " name "\n" \
            ".popsection\n")
/* clang-format on */

EXPORT_ROUTED("dlsym");
EXPORT_ROUTED("dlvsym");
EXPORT_ROUTED("dlopen");
EXPORT_ROUTED("dlmopen");

/* Unlike dlopen, dlclose does not depend on its caller. Hearing of it here spares every recorded
 * call from asking the loader, under its lock, whether anything was unloaded. */
EXPORTED int dlclose(void *handle) {
    blind_check_before_close(handle);
    refusal_check_before_close();
    modules_unload_begin();
    int result = NEXT(dlclose)(handle);
    modules_unload_end();
    return result;
}

/* AddressSanitizer's shared runtime ends a program in which it is not the first library. We replace
 * nothing that it needs. */
EXPORTED UNSANITIZED const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}
