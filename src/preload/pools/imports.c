#include "preload/pools/imports.h"

#include "preload/base/compiler.h"
#include "preload/base/elf_lookup.h"
#include "preload/base/elf_tables.h"
#include "preload/base/modules.h"
#include "preload/base/patch.h"

#include <string.h>

struct search {
    const struct diversion *diversions;
    size_t count;
    const void *inside;
    const struct dl_phdr_info *info;
    struct patches *patches;
};

static const struct diversion *diversion_named(const struct search *search, const char *name) {
    for (const struct diversion *each = search->diversions;
         each < search->diversions + search->count; each++) {
        size_t at = 0;
        while (each->start[at] && each->start[at] == name[at])
            at++;
        if (each->start[at])
            continue;
        const char *rest = strstr(name + at, each->middle);
        size_t length = rest ? strlen(rest) : 0;
        size_t end_length = strlen(each->end);
        if (rest && (*each->middle || *each->end || !length) && length >= end_length &&
            strcmp(rest + length - end_length, each->end) == 0)
            return each;
    }
    return NULL;
}

static int find_definitions(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    const struct search *search = context;
    if (!module_holds(info, search->inside))
        return 0;
    struct elf_tables tables = elf_tables_of(info);
    for (size_t i = 1, count = elf_symbol_count(&tables); i < count; i++) {
        const ElfW(Sym) *symbol = &tables.symbols[i];
        const struct diversion *diversion =
            symbol->st_shndx != SHN_UNDEF
                ? diversion_named(search, tables.strings + symbol->st_name)
                : NULL;
        if (diversion)
            *diversion->original = (void *)(tables.bias + symbol->st_value);
    }
    return 1;
}

bool imports_find(const void *inside, const struct diversion *diversions, size_t count) {
    modules_walk(find_definitions, &(struct search){diversions, count, .inside = inside});
    for (size_t i = 0; i < count; i++)
        if (!*diversions[i].original)
            return false;
    return true;
}

/* A module may be bound to another copy of the framework, which is left alone. */
UNSANITIZED static bool note_slot(const struct import *import, void *context) {
    struct search *search = context;
    const struct diversion *diversion = diversion_named(search, import->name);
    if (!diversion || (import->is_defined_here && diversion->only_from_outside))
        return false;
    void *target = *import->slot;
    bool will_lead_there =
        import->is_lazy && module_holds(search->info, target) &&
        (import->is_defined_here ? module_holds(search->info, *diversion->original)
                                 : elf_find_next(target, import->name) == *diversion->original);
    return (target == *diversion->original || will_lead_there) &&
           patches_add(search->patches, (struct patch){import->slot, diversion->replacement, NULL});
}

static bool gather(const struct dl_phdr_info *info, struct patches *patches, const void *context) {
    struct search search = *(const struct search *)context;
    search.info = info;
    search.patches = patches;
    return imports_visit(info, note_slot, &search);
}

bool imports_divert(const struct diversion *diversions, size_t count) {
    struct search search = {.diversions = diversions, .count = count};
    return patch_modules((struct patcher){.gather = gather, .context = &search});
}
