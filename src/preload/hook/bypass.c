#include "preload/hook/bypass.h"

#include "preload/base/elf_lookup.h"
#include "preload/base/elf_tables.h"
#include "preload/base/libc.h"
#include "preload/hook/hook.h"

#include <string.h>
#include <sys/mman.h>

bool is_api_library(const char *path) {
    const char *name = module_name(path);
    for (int api = 0; api < API_COUNT; api++)
        if (strncmp(name, api_traits[api].library_prefix, strlen(api_traits[api].library_prefix)) ==
            0)
            return true;
    return false;
}

static int find_api_library(struct dl_phdr_info *info, size_t size, void *address) {
    (void)size;
    return is_api_library(info->dlpi_name) && (!address || module_holds(info, address));
}

bool any_api_library_is_loaded(void) {
    return modules_walk(find_api_library, NULL);
}

static bool is_in_api_library(void *address) {
    return address && modules_walk(find_api_library, address);
}

bool is_opencl_vendor(const struct dl_phdr_info *info) {
    struct elf_tables tables = elf_tables_of(info);
    return !module_is_ours(info) && !is_api_library(info->dlpi_name) &&
           (elf_definition_in(&tables, "clIcdGetPlatformIDsKHR").address ||
            (elf_definition_in(&tables, "clGetExtensionFunctionAddress").address &&
             !elf_definition_in(&tables, "clCreateBuffer").address));
}

static bool names_api_library(const struct dl_phdr_info *info) {
    for (int api = 0; api < API_COUNT; api++)
        if (module_text_in(info, api_traits[api].library_file))
            return true;
    return false;
}

bool module_bypasses_us(const struct dl_phdr_info *info, bool is_deeply_bound) {
    struct elf_tables tables = elf_tables_of(info);
    for (size_t list = 0; list < COUNT_OF(tables.relocations); list++) {
        for (size_t i = 0; i < tables.relocations[list].count; i++) {
            const ElfW(Rela) *relocation = &tables.relocations[list].items[i];
            const ElfW(Sym) *symbol = &tables.symbols[ELF64_R_SYM(relocation->r_info)];
            if (symbol->st_shndx != SHN_UNDEF || !symbol->st_name)
                continue;
            const char *name = tables.strings + symbol->st_name;
            bool is_dlsym = name[0] == 'd' && strcmp(name, "dlsym") == 0;
            if (!is_dlsym && !hook_named(name))
                continue;
            void *target = NULL;
            memcpy(&target, (const void *)(tables.bias + relocation->r_offset), sizeof target);
            /* Until the first call, a lazily bound slot points into the module itself. */
            if (is_deeply_bound && module_holds(info, target))
                target = elf_find_in_dependencies(target, name);
            if (is_dlsym ? target == libc_dlsym() && names_api_library(info)
                         : is_in_api_library(target))
                return true;
        }
    }
    return false;
}

bool namespace_bypasses_us(const struct link_map *module) {
    while (module->l_prev)
        module = module->l_prev;
    if (module == _r_debug.r_map)
        return false;
    for (; module; module = module->l_next) {
        const ElfW(Ehdr) *header = (const void *)module->l_addr;
        if (is_api_library(module->l_name))
            return true;
        /* A library that was linked for a fixed address does not start at its bias. */
        unsigned char is_resident = 0;
        if (mincore((void *)header, 1, &is_resident) != 0 || memcmp(header, ELFMAG, SELFMAG) != 0)
            continue;
        struct dl_phdr_info info = {.dlpi_addr = module->l_addr,
                                    .dlpi_phdr = (const void *)(module->l_addr + header->e_phoff),
                                    .dlpi_phnum = header->e_phnum};
        if (names_api_library(&info))
            return true;
    }
    return false;
}
