/* One module's ELF file, with its separate debug file if there is one. */
#pragma once

#include "tool/symbols/debug_info.h"

#include <elfutils/libdwfl.h>
#include <stdbool.h>
#include <time.h>

/* Opens `path` if it is an ELF file with this build id (in hexadecimal; "" for none), and returns
 * NULL otherwise. The file stays readable when it is deleted, or replaced by a rename. */
struct elf_file *elf_file_open(const char *path, const char *build_id);
void elf_file_close(struct elf_file *file);

/* Whether it has been written over since it was opened. It must then not be read again. */
bool elf_file_has_changed(const struct elf_file *file);

time_t elf_file_modified(const struct elf_file *file);

/* Its addresses are those of the file. */
Dwfl_Module *elf_file_module(const struct elf_file *file);

/* The symbol whose extent holds `address`, or NULL: never merely the nearest one. */
const char *elf_file_symbol(struct elf_file *file, uint64_t address);

/* As debug_info_find. */
size_t elf_file_places(struct elf_file *file, uint64_t address, struct source_place *places,
                       size_t capacity);
