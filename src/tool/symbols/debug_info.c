#include "tool/symbols/debug_info.h"

#include "tool/base/memory.h"
#include "tool/base/ranges.h"

#include <dwarf.h>
#include <stdbool.h>
#include <stdlib.h>

enum { MAX_NESTING = 512 };

/* A function's code, or that of one inlined call. */
struct scope {
    Dwarf_Die die;
    uint32_t caller; /* 1 + the index of the scope that it is inlined into, or 0 */
};

struct unit {
    Dwarf_Die die;
    bool is_indexed;
    struct scope *scopes;
    size_t scope_count;
    struct ranges scope_ranges;
};

struct debug_info {
    struct unit *units;
    size_t unit_count;
    struct ranges unit_ranges;
};

/* Returns whether the entry has any code. */
static bool add_ranges(struct ranges *ranges, Dwarf_Die *die, size_t value) {
    size_t before = ranges->count;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        ranges_add(ranges, start, end, (uint32_t)value);
    return ranges->count > before;
}

struct debug_info *debug_info_new(Dwarf *dwarf) {
    struct debug_info *info = memory_alloc(1, sizeof *info);
    Dwarf_Die die;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &die, NULL) == 0;) {
        if (!die.addr || !add_ranges(&info->unit_ranges, &die, info->unit_count))
            continue;
        info->units = memory_grow(info->units, info->unit_count, sizeof *info->units);
        info->units[info->unit_count++] = (struct unit){.die = die};
    }
    ranges_sort(&info->unit_ranges);
    return info;
}

void debug_info_free(struct debug_info *info) {
    if (!info)
        return;
    for (size_t i = 0; i < info->unit_count; i++) {
        free(info->units[i].scopes);
        ranges_free(&info->units[i].scope_ranges);
    }
    ranges_free(&info->unit_ranges);
    free(info->units);
    free(info);
}

/* Returns 1 + the new scope's index, or 0 if the entry has no code. */
static uint32_t add_scope(struct unit *unit, Dwarf_Die *die, uint32_t caller) {
    if (!add_ranges(&unit->scope_ranges, die, unit->scope_count))
        return 0;
    unit->scopes = memory_grow(unit->scopes, unit->scope_count, sizeof *unit->scopes);
    unit->scopes[unit->scope_count++] = (struct scope){.die = *die, .caller = caller};
    return (uint32_t)unit->scope_count;
}

// NOLINTNEXTLINE(misc-no-recursion): a tree, of bounded depth
static void index_children(struct unit *unit, Dwarf_Die *parent, uint32_t caller, int depth) {
    Dwarf_Die die;
    if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        switch (dwarf_tag(&die)) {
        case DW_TAG_subprogram:
            index_children(unit, &die, add_scope(unit, &die, 0), depth + 1);
            break;
        case DW_TAG_inlined_subroutine:
            index_children(unit, &die, add_scope(unit, &die, caller), depth + 1);
            break;
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
            index_children(unit, &die, caller, depth + 1);
            break;
        default:
            break;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

static void index_unit(struct unit *unit) {
    /* With -gsplit-dwarf the functions are in another file, and only the lines are here. */
    uint8_t type = 0;
    Dwarf_Die split = {0};
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    index_children(unit, type == DW_UT_skeleton && split.addr ? &split : &unit->die, 0, 0);
    ranges_sort(&unit->scope_ranges);
    unit->is_indexed = true;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool number_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word *number) {
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

static const char *function_name(Dwarf_Die *die) {
    const char *name = text_attribute(die, DW_AT_linkage_name);
    if (!name)
        name = text_attribute(die, DW_AT_MIPS_linkage_name);
    return name ? name : text_attribute(die, DW_AT_name);
}

static void find_line(struct unit *unit, uint64_t address, struct source_place *place) {
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line = 0;
    if (row && dwarf_lineno(row, &line) == 0) {
        place->file = dwarf_linesrc(row, NULL, NULL);
        place->line = (uint32_t)line;
    }
}

static void find_call(struct unit *unit, Dwarf_Die *inlined, struct source_place *place) {
    Dwarf_Files *files = NULL;
    Dwarf_Word number = 0;
    if (number_attribute(inlined, DW_AT_call_file, &number) &&
        dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        place->file = dwarf_filesrc(files, number, NULL, NULL);
    if (number_attribute(inlined, DW_AT_call_line, &number))
        place->line = (uint32_t)number;
}

size_t debug_info_find(struct debug_info *info, uint64_t address, struct source_place *places,
                       size_t capacity) {
    const struct range *range = ranges_find(&info->unit_ranges, address);
    if (!range)
        return 0;
    struct unit *unit = &info->units[range->value];
    if (!unit->is_indexed)
        index_unit(unit);

    const struct source_place unknown = {.directory = text_attribute(&unit->die, DW_AT_comp_dir)};
    size_t count = 1;
    places[0] = unknown;
    find_line(unit, address, &places[0]);
    range = ranges_find(&unit->scope_ranges, address);
    for (struct scope *scope = range ? &unit->scopes[range->value] : NULL; scope;) {
        places[count - 1].function = function_name(&scope->die);
        places[count - 1].scope = scope->die;
        if (!scope->caller)
            break;
        /* Out of room, give up calls in the middle: the last place must be the outermost. */
        count += count < capacity;
        places[count - 1] = unknown;
        find_call(unit, &scope->die, &places[count - 1]);
        scope = &unit->scopes[scope->caller - 1];
    }
    return count;
}
