#include "preload/pools/imports.h"

#include "preload/base/compiler.h"
#include "preload/base/elf_lookup.h"
#include "preload/base/elf_tables.h"
#include "preload/base/modules.h"
#include "preload/base/patch.h"

#include <string.h>

enum { SLOTS_AT_ONCE = 32 };

struct search {
    const struct diversion *diversions;
    size_t count;
    const void *inside;
    const struct dl_phdr_info *info;
    struct {
        void **slot;
        void *replacement;
    } found[SLOTS_AT_ONCE];
    size_t found_count;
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
    if (target == *diversion->original || will_lead_there) {
        search->found[search->found_count].slot = import->slot;
        search->found[search->found_count++].replacement = diversion->replacement;
    }
    return search->found_count == SLOTS_AT_ONCE;
}

static int find_slots(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    search->info = info;
    return imports_visit(info, note_slot, search);
}

bool imports_divert(const struct diversion *diversions, size_t count) {
    for (bool has_more = true; has_more;) {
        struct search search = {diversions, count, .found_count = 0};
        has_more = modules_walk(find_slots, &search);
        for (size_t i = 0; i < search.found_count; i++)
            if (!patch_slot(search.found[i].slot, search.found[i].replacement))
                return false;
    }
    return true;
}
