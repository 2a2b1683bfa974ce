/* Finds what a loaded module does not export, in the symbol table of its file. */
#pragma once

#include "preload/base/modules.h"

/* Returns whether all were found. It fails if the file is stripped, or is no longer the one that
 * was loaded. */
bool elf_file_find(const struct module *module, const char *const *names, void **functions,
                   size_t count);

/* Whether a function's symbol ends so. A C++ symbol ends in its name and its parameters' types. */
bool elf_file_function_ends_in(const void *function, const char *ending);
