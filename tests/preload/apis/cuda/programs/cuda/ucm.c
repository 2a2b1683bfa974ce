/* Watches cuMemAlloc and cuMemFree as UCX's libucm does: it looks each one up, and writes a jump to
 * its own hook over the first bytes of the code. A hook puts those bytes back while it calls the
 * original, which is enough for one thread. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <cuda.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __aarch64__
#define JUMP_CODE 0x50, 0x00, 0x00, 0x58, 0x00, 0x02, 0x1f, 0xd6 /* ldr x16, .+8; br x16 */
#else
#define JUMP_CODE 0x66, 0x90, 0xff, 0x25, 0x00, 0x00, 0x00, 0x00 /* nop; jmp *0(%rip) */
#endif

struct patch {
    char *code;
    struct {
        unsigned char jump[8];
        void *target;
    } other; /* the bytes that are not in place now */
};

static struct patch allocate_patch, free_patch;
int ucm_allocations, ucm_frees;

static void toggle(struct patch *patch) {
    char present[sizeof patch->other];
    memcpy(present, patch->code, sizeof present);
    memcpy(patch->code, &patch->other, sizeof present);
    memcpy(&patch->other, present, sizeof present);
    __builtin___clear_cache(patch->code, patch->code + sizeof present);
}

static CUresult on_allocate(CUdeviceptr *address, size_t bytes) {
    ucm_allocations++;
    toggle(&allocate_patch);
    CUresult result = ((__typeof__(&cuMemAlloc))allocate_patch.code)(address, bytes);
    toggle(&allocate_patch);
    return result;
}

static CUresult on_free(CUdeviceptr address) {
    ucm_frees++;
    toggle(&free_patch);
    CUresult result = ((__typeof__(&cuMemFree))free_patch.code)(address);
    toggle(&free_patch);
    return result;
}

static void install(struct patch *patch, const char *name, void *hook) {
    char *code = dlsym(RTLD_NEXT, name);
    if (!code)
        code = dlsym(RTLD_DEFAULT, name);
    size_t into_page = (uintptr_t)code % sysconf(_SC_PAGESIZE);
    if (mprotect(code - into_page, into_page + sizeof patch->other,
                 PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        abort();
    *patch = (struct patch){code, {{JUMP_CODE}, hook}};
    toggle(patch);
}

void ucm_install(void) {
    install(&allocate_patch, "cuMemAlloc_v2", on_allocate);
    install(&free_patch, "cuMemFree_v2", on_free);
}
