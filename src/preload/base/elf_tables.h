/* A loaded module's dynamic tables. Use them only inside modules_walk, which keeps it loaded. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_tables {
    uintptr_t bias;
    const ElfW(Dyn) * dynamic; /* NULL if the module has none */
    const ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash, *sysv_hash;
    const ElfW(Half) * versions;
    const ElfW(Verdef) * version_definitions;
    const char *soname; /* may be NULL */
    struct {
        const ElfW(Rela) * items;
        size_t count;
    } relocations[2]; /* those of data, less the relative ones; those of the PLT */
};

struct elf_definition {
    void *address;       /* NULL if there is none */
    const char *version; /* NULL if it has none */
};

struct elf_tables elf_tables_of(const struct dl_phdr_info *info);

/* The number of entries in `symbols`. */
size_t elf_symbol_count(const struct elf_tables *tables);

/* These two call nothing, and so work before any constructor has run. */
struct elf_tables elf_tables_at(uintptr_t bias, const ElfW(Dyn) * dynamic);
struct elf_definition elf_definition_in(const struct elf_tables *tables, const char *name);
