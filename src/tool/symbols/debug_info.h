/* Source lines and inlined calls, from one module's DWARF.
 *
 * libdw's own look-ups need .debug_aranges, which clang leaves out, and walk a whole compilation
 * unit for each address. This indexes the units once, and each unit when it is first needed. */
#pragma once

#include <elfutils/libdw.h>
#include <stddef.h>
#include <stdint.h>

/* The strings belong to libdw, and each may be NULL. */
struct source_place {
    const char *function; /* mangled, where the compiler recorded that name */
    const char *file;
    const char *directory; /* of the compilation: where a relative `file` starts */
    uint32_t line;
    Dwarf_Die scope; /* the function or the inlined call; or zero */
};

struct debug_info *debug_info_new(Dwarf *dwarf);
void debug_info_free(struct debug_info *info);

/* Fills in the calls at `address`, innermost first, each inlined into the next, and returns how
 * many there are: 0 if the address has no debug info. */
size_t debug_info_find(struct debug_info *info, uint64_t address, struct source_place *places,
                       size_t capacity);
