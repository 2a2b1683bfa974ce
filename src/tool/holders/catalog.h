/* The classes and the global variables in one module's DWARF, from one pass over all of it. */
#pragma once

#include "tool/base/key_index.h"
#include "tool/base/ranges.h"

#include <elfutils/libdw.h>

struct catalog_class {
    Dwarf_Die die;
    uint64_t key; /* of its qualified name */
    bool is_standard;
};

struct catalog {
    struct catalog_class *classes; /* declarations too */
    size_t class_count;
    struct ranges extents; /* of their entries, in libdw's memory */
    struct key_index defined;
    size_t *definitions; /* by the number of a key: its class, or SIZE_MAX if they differ */
    Dwarf_Die *globals;  /* those that may have an address, outside the standard library */
    size_t global_count;
};

/* `catalog` must be zero. It lasts as long as the process. */
void catalog_read(struct catalog *catalog, Dwarf *dwarf);

/* The class that this entry is, or else the innermost that it lies in; or NULL. */
const struct catalog_class *catalog_class_at(const struct catalog *catalog, const Dwarf_Die *die);

const struct catalog_class *catalog_definition(const struct catalog *catalog, uint64_t key);

/* These follow an entry to its declaration and its abstract origin. For want of the attribute they
 * give "", 0 and false. */
const char *die_name(Dwarf_Die *die);
uint64_t die_number(Dwarf_Die *die, unsigned attribute);
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *result);
const char *die_file(Dwarf_Die *die);

#define FOR_EACH_CHILD(child, parent)                                                  \
    for (bool child##_is_there = dwarf_child(parent, &(child)) == 0; child##_is_there; \
         child##_is_there = dwarf_siblingof(&(child), &(child)) == 0)
