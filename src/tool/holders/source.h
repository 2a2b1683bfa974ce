/* What DWARF does not say of a declaration, and its source file does, if that is still there. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Whether one of these lines, of the file in which the entry is declared, matches a pattern. */
bool source_matches(Dwarf_Die *declaration, uint64_t first, uint64_t last,
                    const char *const *patterns);
