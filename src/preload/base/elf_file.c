#include "preload/base/elf_file.h"

#include "preload/base/compiler.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COMPARED_BYTES = 1024 };

struct table {
    const char *file;
    size_t file_size;
    const ElfW(Sym) * symbols;
    size_t count;
    const char *strings;
    size_t strings_size;
};

static bool holds(const struct table *table, uint64_t offset, uint64_t size) {
    return offset <= table->file_size && size <= table->file_size - offset;
}

static void find_symbols(struct table *table) {
    const ElfW(Ehdr) *header = (const void *)table->file;
    if (!holds(table, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr))))
        return;
    const ElfW(Shdr) *sections = (const void *)(table->file + header->e_shoff);
    for (const ElfW(Shdr) *section = sections; section < sections + header->e_shnum; section++) {
        if (section->sh_type != SHT_SYMTAB || section->sh_link >= header->e_shnum)
            continue;
        const ElfW(Shdr) *strings = &sections[section->sh_link];
        if (!holds(table, section->sh_offset, section->sh_size) ||
            !holds(table, strings->sh_offset, strings->sh_size) || !strings->sh_size ||
            table->file[strings->sh_offset + strings->sh_size - 1])
            return;
        table->symbols = (const void *)(table->file + section->sh_offset);
        table->count = section->sh_size / sizeof *table->symbols;
        table->strings = table->file + strings->sh_offset;
        table->strings_size = strings->sh_size;
    }
}

/* It has no symbols if the file is not the one that was loaded: the headers and the build id come
 * first in both. */
UNSANITIZED static struct table open_table(const struct module *module) {
    struct stat status;
    int descriptor = open(module->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return (struct table){0};
    size_t size = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    void *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED)
        return (struct table){0};
    struct table table = {.file = file, .file_size = size};
    if (size >= COMPARED_BYTES && memcmp(file, (const void *)module->start, COMPARED_BYTES) == 0)
        find_symbols(&table);
    return table;
}

static void close_table(struct table table) {
    if (table.file)
        munmap((void *)table.file, table.file_size);
}

static bool is_function(const struct table *table, const ElfW(Sym) * symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_name < table->strings_size;
}

bool elf_file_find(const struct module *module, const char *const *names, void **functions,
                   size_t count) {
    struct table table = open_table(module);
    size_t found = 0;
    for (size_t i = 0; i < table.count && found < count; i++)
        for (size_t j = 0; j < count && is_function(&table, &table.symbols[i]); j++)
            if (!functions[j] && strcmp(table.strings + table.symbols[i].st_name, names[j]) == 0) {
                functions[j] = (void *)(module->bias + table.symbols[i].st_value);
                found++;
            }
    close_table(table);
    return found == count;
}

bool elf_file_function_ends_in(const void *function, const char *ending) {
    const struct module *module = module_at((uintptr_t)function);
    struct table table = module ? open_table(module) : (struct table){0};
    bool is_found = false;
    for (size_t i = 0; i < table.count && !is_found; i++) {
        const ElfW(Sym) *symbol = &table.symbols[i];
        if (module->bias + symbol->st_value != (uintptr_t)function || !is_function(&table, symbol))
            continue;
        const char *name = table.strings + symbol->st_name;
        size_t length = strcspn(name, ".");
        is_found = length >= strlen(ending) &&
                   strncmp(name + length - strlen(ending), ending, strlen(ending)) == 0;
    }
    close_table(table);
    return is_found;
}
