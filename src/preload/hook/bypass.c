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

static bool is_part_of_driver(const struct dl_phdr_info *info) {
    return is_api_library(info->dlpi_name) || is_opencl_vendor(info) ||
           strncmp(module_name(info->dlpi_name), "libnvidia-", strlen("libnvidia-")) == 0;
}

struct bypass_search {
    const struct dl_phdr_info *info;
    bool is_deeply_bound;
    bool (*visit)(const struct bypass *bypass, void *context);
    void *context;
};

static bool visit_if_bypass(const struct import *import, void *context) {
    const struct bypass_search *search = context;
    const char *name = import->name;
    struct bypass bypass = {.slot = import->slot,
                            .hook = hook_named(name),
                            .is_versioned = name[0] == 'd' && strcmp(name, "dlvsym") == 0};
    if (import->is_defined_here ||
        !(bypass.hook || bypass.is_versioned || (name[0] == 'd' && strcmp(name, "dlsym") == 0)))
        return false;
    memcpy(&bypass.target, import->slot, sizeof bypass.target);
    /* Until the first call, a lazily bound slot points into the module itself. */
    if (search->is_deeply_bound && module_holds(search->info, bypass.target))
        bypass.target = elf_find_in_dependencies(bypass.target, name);
    void *of_libc = bypass.is_versioned ? (void *)libc_dlvsym() : (void *)libc_dlsym();
    return (bypass.hook ? is_in_api_library(bypass.target)
                        : bypass.target == of_libc && names_api_library(search->info)) &&
           search->visit(&bypass, search->context);
}

bool bypasses_visit(const struct dl_phdr_info *info, bool is_deeply_bound,
                    bool (*visit)(const struct bypass *bypass, void *context), void *context) {
    return !is_part_of_driver(info) &&
           imports_visit(info, visit_if_bypass,
                         &(struct bypass_search){info, is_deeply_bound, visit, context});
}

static bool stop(const struct bypass *bypass, void *context) {
    (void)bypass, (void)context;
    return true;
}

bool module_bypasses_us(const struct dl_phdr_info *info, bool is_deeply_bound) {
    return bypasses_visit(info, is_deeply_bound, stop, NULL);
}

static bool is_hooked_function(const struct dl_phdr_info *library, const void *address) {
    struct elf_tables tables = elf_tables_of(library);
    for (size_t i = 1, count = elf_symbol_count(&tables); i < count; i++)
        if (tables.bias + tables.symbols[i].st_value == (uintptr_t)address &&
            hook_named(tables.strings + tables.symbols[i].st_name))
            return true;
    return false;
}

UNSANITIZED static int find_stored_function(struct dl_phdr_info *library, size_t size,
                                            void *context) {
    (void)size;
    const struct dl_phdr_info *info = context;
    const struct module *module =
        is_api_library(library->dlpi_name) ? module_at((uintptr_t)library->dlpi_phdr) : NULL;
    for (const ElfW(Phdr) *header = info->dlpi_phdr;
         module && header < info->dlpi_phdr + info->dlpi_phnum; header++) {
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_W))
            continue;
        uintptr_t start = info->dlpi_addr + header->p_vaddr;
        const uintptr_t *end = (const uintptr_t *)((start + header->p_memsz) & -sizeof *end);
        for (const uintptr_t *word = (const uintptr_t *)(start & -sizeof *end); word < end; word++)
            if (*word - module->start < module->end - module->start &&
                is_hooked_function(library, (const void *)*word))
                return true;
    }
    return false;
}

bool module_has_looked_up(const struct dl_phdr_info *info) {
    return !is_part_of_driver(info) && names_api_library(info) &&
           modules_walk(find_stored_function, (void *)info);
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
