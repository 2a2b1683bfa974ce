#include "tool/holders/catalog.h"

#include "tool/base/memory.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_NESTING = 128, MOST_CLASSES_BACK = 1 << 16 };

struct scope {
    uint64_t key;
    bool is_standard;
    int depth;
};

const char *die_name(Dwarf_Die *die) {
    const char *name = dwarf_diename(die);
    return name ? name : "";
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute) {
    Dwarf_Attribute found;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) ? 0 : number;
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *result) {
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), result);
}

/* dwarf_decl_file refuses file 0 of DWARF 5, and aborts in a split unit. */
const char *die_file(Dwarf_Die *die) {
    Dwarf_Attribute found;
    Dwarf_Word number = 0;
    Dwarf_Die unit;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &found), &number) ||
        !dwarf_cu_die(found.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL))
        return "";
    const char *file = dwarf_filesrc(files, number, NULL, NULL);
    return file ? file : "";
}

static void define(struct catalog *catalog, size_t index) {
    struct catalog_class *class = &catalog->classes[index];
    size_t number = 0;
    if (key_index_add_new(&catalog->defined, class->key, &number)) {
        catalog->definitions =
            memory_grow(catalog->definitions, number, sizeof *catalog->definitions);
        catalog->definitions[number] = index;
    }
    /* Two files of C may each have their own `struct node`. */
    size_t first = catalog->definitions[number];
    if (first != SIZE_MAX &&
        dwarf_bytesize(&catalog->classes[first].die) != dwarf_bytesize(&class->die))
        catalog->definitions[number] = SIZE_MAX;
}

/* A nested class that is defined outside its own has the name of its declaration. */
static struct scope scope_of_class(const struct catalog *catalog, Dwarf_Die *die,
                                   struct scope outer) {
    Dwarf_Die declaration;
    if (die_reference(die, DW_AT_specification, &declaration))
        for (size_t back = 1; back <= catalog->class_count && back < MOST_CLASSES_BACK; back++) {
            const struct catalog_class *class = &catalog->classes[catalog->class_count - back];
            if (class->die.addr == declaration.addr)
                return (struct scope){class->key, class->is_standard, outer.depth};
        }
    const char *name = die_name(die);
    outer.key =
        *name ? key_with_text(outer.key, name) : key_with_number(outer.key, (uintptr_t)die->addr);
    return outer;
}

static uintptr_t read_children(struct catalog *catalog, Dwarf_Die *parent, struct scope scope);

static uintptr_t read_class(struct catalog *catalog, Dwarf_Die *die, struct scope outer) {
    struct scope scope = scope_of_class(catalog, die, outer);
    size_t index = catalog->class_count++;
    catalog->classes = memory_grow(catalog->classes, index, sizeof *catalog->classes);
    catalog->classes[index] = (struct catalog_class){*die, scope.key, scope.is_standard};
    if (dwarf_hasattr(die, DW_AT_byte_size) && !dwarf_hasattr(die, DW_AT_declaration))
        define(catalog, index);
    uintptr_t last = read_children(catalog, die, scope);
    ranges_add(&catalog->extents, (uintptr_t)die->addr, last + 1, (uint32_t)index);
    return last;
}

static void read_variable(struct catalog *catalog, Dwarf_Die *die) {
    Dwarf_Attribute location;
    Dwarf_Block block;
    if (!dwarf_attr(die, DW_AT_location, &location) || dwarf_formblock(&location, &block) ||
        !block.length)
        return;
    uint8_t first = block.data[0];
    uint8_t last = block.data[block.length - 1];
    if (first != DW_OP_addr && first != DW_OP_addrx && first != DW_OP_GNU_addr_index &&
        first != DW_OP_piece && last != DW_OP_form_tls_address &&
        last != DW_OP_GNU_push_tls_address)
        return;
    catalog->globals = memory_grow(catalog->globals, catalog->global_count, sizeof *die);
    catalog->globals[catalog->global_count++] = *die;
}

/* Returns the address of the last entry that it met. */
static uintptr_t read_entry(struct catalog *catalog, Dwarf_Die *die, struct scope scope) {
    switch (dwarf_tag(die)) {
    case DW_TAG_namespace:
        scope.is_standard |=
            !scope.key && (!strcmp(die_name(die), "std") || !strcmp(die_name(die), "__gnu_cxx"));
        scope.key = key_with_text(scope.key, die_name(die));
        return read_children(catalog, die, scope);
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return read_class(catalog, die, scope);
    case DW_TAG_subprogram:
    case DW_TAG_lexical_block:
        if (dwarf_hasattr(die, DW_AT_declaration) && scope.is_standard)
            break;
        scope.key = key_with_number(scope.key, (uintptr_t)die->addr);
        return read_children(catalog, die, scope);
    case DW_TAG_variable:
        if (!scope.is_standard)
            read_variable(catalog, die);
        break;
    default:
        break;
    }
    return (uintptr_t)die->addr;
}

static uintptr_t read_children(struct catalog *catalog, Dwarf_Die *parent, struct scope scope) {
    uintptr_t last = (uintptr_t)parent->addr;
    Dwarf_Die child;
    if (scope.depth++ < MAX_NESTING)
        FOR_EACH_CHILD(child, parent)
    last = read_entry(catalog, &child, scope);
    return last;
}

void catalog_read(struct catalog *catalog, Dwarf *dwarf) {
    Dwarf_Die die;
    Dwarf_Die split;
    uint8_t type = 0;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, &type, &die, &split) == 0;)
        if (die.addr)
            read_children(catalog, type == DW_UT_skeleton && split.addr ? &split : &die,
                          (struct scope){0});
    ranges_sort(&catalog->extents);
}

const struct catalog_class *catalog_class_at(const struct catalog *catalog, const Dwarf_Die *die) {
    const struct range *range = ranges_find(&catalog->extents, (uintptr_t)die->addr);
    return range ? &catalog->classes[range->value] : NULL;
}

const struct catalog_class *catalog_definition(const struct catalog *catalog, uint64_t key) {
    if (!key_index_has(&catalog->defined, key))
        return NULL;
    size_t index = catalog->definitions[key_index_add((struct key_index *)&catalog->defined, key)];
    return index == SIZE_MAX ? NULL : &catalog->classes[index];
}
