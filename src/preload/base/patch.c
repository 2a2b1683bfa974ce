#include "preload/base/patch.h"

#include "preload/base/compiler.h"
#include "preload/base/elf_tables.h"
#include "preload/base/modules.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, DATA_SLOT = R_X86_64_GLOB_DAT, POINTER = R_X86_64_64 };
#else
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, DATA_SLOT = R_AARCH64_GLOB_DAT, POINTER = R_AARCH64_ABS64 };
#endif

enum { SLOTS_AT_ONCE = 32 };

/* Only one thread at a time is inside a walk, so none protects a page that another is writing. */
static int store(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    const struct patch *patch = context;
    if (!module_holds(info, patch->slot))
        return 0;
    uintptr_t address = (uintptr_t)patch->slot;
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    bool is_data = false;
    bool is_protected = false;
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum;
         header++) {
        uintptr_t start = info->dlpi_addr + header->p_vaddr;
        if (address - start >= header->p_memsz)
            continue;
        is_data |= header->p_type == PT_LOAD && header->p_flags & PF_W;
        /* The loader leaves the last page writable, if it is shared with other data. */
        is_protected |=
            header->p_type == PT_GNU_RELRO && address < ((start + header->p_memsz) & -page_bytes);
    }
    void *page = (void *)(address & -page_bytes);
    if (!is_data || (is_protected && mprotect(page, page_bytes, PROT_READ | PROT_WRITE)))
        return -1;
    __atomic_store_n(patch->slot, patch->value, __ATOMIC_RELEASE);
    if (is_protected)
        mprotect(page, page_bytes, PROT_READ);
    return 1;
}

bool patch_slot(void **slot, void *value) {
    /* A module is listed before it is relocated. dladdr takes the lock that is held over both. */
    Dl_info unused;
    return dladdr(slot, &unused) && modules_walk(store, &(struct patch){slot, value, NULL}) == 1;
}

struct patches {
    struct patcher patcher;
    size_t module_index;
    size_t to_skip; /* slots that an earlier batch could not change */
    struct patch items[SLOTS_AT_ONCE];
    size_t count;
};

bool patches_add(struct patches *patches, struct patch patch) {
    if (patches->to_skip)
        patches->to_skip--;
    else
        patches->items[patches->count++] = patch;
    return patches->count == SLOTS_AT_ONCE;
}

static int gather(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct patches *patches = context;
    return patches->module_index++ >= patches->patcher.first_module &&
           patches->patcher.gather(info, patches, patches->patcher.context);
}

bool patch_modules(struct patcher patcher) {
    size_t failures = 0;
    for (bool has_more = true; has_more;) {
        struct patches patches = {patcher, .to_skip = failures};
        has_more = modules_walk(gather, &patches);
        for (struct patch *patch = patches.items; patch < patches.items + patches.count; patch++) {
            void *value = patcher.finish ? patcher.finish(*patch) : patch->value;
            failures += !value || !patch_slot(patch->slot, value);
        }
    }
    return !failures;
}

bool imports_visit(const struct dl_phdr_info *info,
                   bool (*visit)(const struct import *import, void *context), void *context) {
    struct elf_tables tables = elf_tables_of(info);
    for (size_t list = 0; list < COUNT_OF(tables.relocations); list++) {
        for (size_t i = 0; i < tables.relocations[list].count; i++) {
            const ElfW(Rela) *relocation = &tables.relocations[list].items[i];
            const ElfW(Sym) *symbol = &tables.symbols[ELF64_R_SYM(relocation->r_info)];
            uint32_t type = ELF64_R_TYPE(relocation->r_info);
            if (!symbol->st_name || relocation->r_addend ||
                (type != CALL_SLOT && type != DATA_SLOT && type != POINTER))
                continue;
            struct import import = {.name = tables.strings + symbol->st_name,
                                    .slot = (void **)(tables.bias + relocation->r_offset),
                                    .is_defined_here = symbol->st_shndx != SHN_UNDEF,
                                    .is_lazy = type == CALL_SLOT};
            if (visit(&import, context))
                return true;
        }
    }
    return false;
}
