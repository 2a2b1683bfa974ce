#include "tool/holders/source.h"

#include "tool/base/memory.h"
#include "tool/base/pattern.h"
#include "tool/holders/catalog.h"

#include <dwarf.h>
#include <stdlib.h>
#include <sys/stat.h>

static FILE *open_source(Dwarf_Die *declaration) {
    const char *name = die_file(declaration);
    Dwarf_Die unit;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(
        dwarf_attr(dwarf_diecu(declaration, &unit, NULL, NULL), DW_AT_comp_dir, &attribute));
    char *path = memory_format("%s/%s", folder && *name != '/' ? folder : "", name);
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    free(path);
    return file;
}

bool source_matches(Dwarf_Die *declaration, uint64_t first, uint64_t last,
                    const char *const *patterns) {
    FILE *file = open_source(declaration);
    if (!file)
        return false;
    char *line = NULL;
    size_t room = 0;
    bool matches = false;
    for (uint64_t number = 1; !matches && number <= last && getline(&line, &room, file) > 0;
         number++)
        matches = number >= first && matches_any(line, patterns);
    free(line);
    fclose(file);
    return matches;
}
