/* Addresses to functions, files and lines. Every answer is remembered, so a reporter that asks
 * while it is idle has them at once when the program ends. For one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* An unknown string is "", and an unknown line 0. */
struct location {
    char *function; /* demangled */
    char *file;
    uint32_t line;
};

/* What is at one address: at least one location, innermost first, each inlined into the next. */
struct locations {
    struct location *items;
    size_t count;
};

/* Keeps libdw off the network in the only way there is: it takes DEBUGINFOD_URLS out of the
 * environment. Call it before any thread starts. */
void symbols_stay_offline(void);

/* `pid` is a running process through which to reach files that have been deleted or are in another
 * mount namespace, or 0. Unless `use_debuginfod`, this calls symbols_stay_offline. */
struct symbols *symbols_new(int pid, bool use_debuginfod);
void symbols_free(struct symbols *symbols);

/* Has modules looked for under this folder first. It must outlive `symbols`, and may be NULL. */
void symbols_set_sysroot(struct symbols *symbols, const char *folder);
const char *symbols_sysroot(const struct symbols *symbols);

/* The module with this path and build id (raw bytes). The first call opens its file. */
struct symbol_module *symbols_module(struct symbols *symbols, const char *path,
                                     const void *build_id, size_t build_id_size);

/* NULL if there is none to read. */
struct elf_file *symbols_module_file(const struct symbol_module *module);

/* Whether the file that the program loaded is gone or has changed, so that it has no names. */
bool symbols_module_is_lost(const struct symbol_module *module);

/* Whether its file was written after this time: without a build id, the only sign of a rebuild. */
bool symbols_module_is_newer(const struct symbol_module *module, time_t moment);

/* `address` is that of an instruction in the module's ELF file. The answer belongs to `symbols`. */
struct locations symbols_find(struct symbol_module *module, uint64_t address);

/* A C++ symbol as its source has it, to be freed; NULL for any other. */
char *symbols_demangle(const char *name);
