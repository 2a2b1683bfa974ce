#include "preload/base/elf_tables.h"

#include "preload/base/compiler.h"

enum { VERSION_HIDDEN = 0x8000 };

/* The loader makes some of these addresses absolute, and leaves others as the file has them. */
UNSANITIZED static const void *located(const struct elf_tables *tables, uintptr_t address) {
    return (const void *)(address < tables->bias ? address + tables->bias : address);
}

UNSANITIZED static uintptr_t value_of(const ElfW(Dyn) * dynamic, ElfW(Sxword) tag) {
    while (dynamic->d_tag != DT_NULL && dynamic->d_tag != tag)
        dynamic++;
    return dynamic->d_tag == tag ? dynamic->d_un.d_val : 0;
}

UNSANITIZED static const void *table_of(const struct elf_tables *tables, ElfW(Sxword) tag) {
    uintptr_t address = value_of(tables->dynamic, tag);
    return address ? located(tables, address) : NULL;
}

struct elf_tables elf_tables_of(const struct dl_phdr_info *info) {
    const void *dynamic = NULL;
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            dynamic = (const void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    return elf_tables_at(info->dlpi_addr, dynamic);
}

UNSANITIZED struct elf_tables elf_tables_at(uintptr_t bias, const ElfW(Dyn) * dynamic) {
    struct elf_tables tables = {.bias = bias, .dynamic = dynamic};
    if (!tables.dynamic)
        return tables;
    tables.symbols = table_of(&tables, DT_SYMTAB);
    tables.strings = table_of(&tables, DT_STRTAB);
    tables.gnu_hash = table_of(&tables, DT_GNU_HASH);
    tables.sysv_hash = table_of(&tables, DT_HASH);
    tables.versions = table_of(&tables, DT_VERSYM);
    tables.version_definitions = table_of(&tables, DT_VERDEF);
    uintptr_t soname = value_of(tables.dynamic, DT_SONAME);
    tables.soname = soname ? tables.strings + soname : NULL;
    const ElfW(Rela) *data = table_of(&tables, DT_RELA);
    size_t count = value_of(tables.dynamic, DT_RELASZ) / sizeof *data;
    size_t relative = value_of(tables.dynamic, DT_RELACOUNT);
    if (data && relative < count) {
        tables.relocations[0].items = data + relative;
        tables.relocations[0].count = count - relative;
    }
    tables.relocations[1].items = table_of(&tables, DT_JMPREL);
    tables.relocations[1].count = value_of(tables.dynamic, DT_PLTRELSZ) / sizeof *data;
    return tables;
}

/* Not strcmp, which a sanitizer that is still starting may have taken over. */
UNSANITIZED static bool is_same(const char *left, const char *right) {
    for (; *left && *left == *right; left++)
        right++;
    return *left == *right;
}

UNSANITIZED static bool defines(const struct elf_tables *tables, uint32_t index, const char *name) {
    const ElfW(Sym) *symbol = &tables->symbols[index];
    int type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && type != STT_TLS && type != STT_GNU_IFUNC &&
           !(tables->versions && tables->versions[index] & VERSION_HIDDEN) &&
           is_same(tables->strings + symbol->st_name, name);
}

UNSANITIZED static uint32_t find_by_gnu_hash(const struct elf_tables *tables, const char *name) {
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint32_t bucket_count = tables->gnu_hash[0];
    uint32_t first_symbol = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + (size_t)2 * tables->gnu_hash[2];
    const uint32_t *hashes = buckets + bucket_count;
    for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i && i >= first_symbol;
         i++) {
        if ((hashes[i - first_symbol] | 1) == (hash | 1) && defines(tables, i, name))
            return i;
        if (hashes[i - first_symbol] & 1)
            break;
    }
    return 0;
}

UNSANITIZED static uint32_t find_by_sysv_hash(const struct elf_tables *tables, const char *name) {
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t bucket_count = tables->sysv_hash[0];
    const uint32_t *buckets = tables->sysv_hash + 2;
    uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0;
    while (i && !defines(tables, i, name))
        i = buckets[bucket_count + i];
    return i;
}

/* GNU's table does not say, but its last chain ends at the last symbol. */
size_t elf_symbol_count(const struct elf_tables *tables) {
    if (!tables->gnu_hash)
        return tables->sysv_hash ? tables->sysv_hash[1] : 0;
    uint32_t bucket_count = tables->gnu_hash[0];
    uint32_t first_symbol = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + (size_t)2 * tables->gnu_hash[2];
    uint32_t last = 0;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < first_symbol)
        return first_symbol;
    while (!(buckets[bucket_count + last - first_symbol] & 1))
        last++;
    return last + 1;
}

UNSANITIZED static const char *version_of(const struct elf_tables *tables, uint32_t index) {
    if (!tables->versions || tables->versions[index] <= VER_NDX_GLOBAL)
        return NULL;
    for (const ElfW(Verdef) *version = tables->version_definitions; version;) {
        const char *start = (const char *)version;
        if (version->vd_ndx == tables->versions[index])
            return tables->strings + ((const ElfW(Verdaux) *)(start + version->vd_aux))->vda_name;
        version = version->vd_next ? (const void *)(start + version->vd_next) : NULL;
    }
    return NULL;
}

UNSANITIZED struct elf_definition elf_definition_in(const struct elf_tables *tables,
                                                    const char *name) {
    uint32_t index = 0;
    if (tables->gnu_hash)
        index = find_by_gnu_hash(tables, name);
    else if (tables->sysv_hash)
        index = find_by_sysv_hash(tables, name);
    if (!index)
        return (struct elf_definition){0};
    return (struct elf_definition){(void *)(tables->bias + tables->symbols[index].st_value),
                                   version_of(tables, index)};
}
