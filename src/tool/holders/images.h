/* The modules that the program has loaded, with their files, and which code in them is the user's.
 */
#pragma once

#include "shared/native_search.h"
#include "tool/holders/catalog.h"
#include "tool/holders/target.h"
#include "tool/symbols/elf_file.h"
#include "tool/symbols/symbols.h"

/* A variable, as the symbol table has it. */
struct data_symbol {
    const char *name; /* mangled */
    uint64_t address, size;
};

/* It lasts as long as the process. Its addresses are those of the file, but for `loaded`. */
struct image {
    struct images *all;
    struct native_module loaded;
    char *path;
    struct symbol_module *symbols; /* NULL until its file is needed */
    bool is_users;

    /* Only for the user's. */
    struct catalog catalog;
    uint64_t dwarf_bias;
    bool has_dwarf;
    struct data_symbol *data;
    size_t data_count;
    struct ranges data_ranges;
    struct globals *globals; /* roots.c's own */
};

struct images {
    struct target *target;
    struct symbols *symbols;
    const char *mine;
    struct image **known, **loaded; /* ever, and now */
    size_t known_count, count;
};

/* Takes the question's list, and reads the debug information of the user's new modules. */
void images_update(struct images *images, const struct native_question *question);

/* These take an address in the program, and give NULL for nothing. */
struct image *image_at(const struct images *images, uint64_t address);
const struct data_symbol *image_symbol_at(const struct image *image, uint64_t address);

struct elf_file *image_file(struct image *image);

/* Whether its variables may be holders. A driver keeps every handle for reasons of its own, and is
 * in no stack. */
bool image_has_roots(const struct image *image);

/* Whether the function or variable of this name, from this source file, is the user's, as a report
 * would judge a frame. Either may be "". */
bool image_owns(const struct image *image, const char *name, const char *file);
