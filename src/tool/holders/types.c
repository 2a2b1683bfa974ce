#include "tool/holders/types.h"

#include "tool/base/memory.h"
#include "tool/holders/plans.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_ALIASES = 64, MOST_VIRTUAL_FUNCTIONS = 64, MOST_INLINED = 16 };

/* Types by the address of an entry, of a function or of a table. */
struct memo {
    struct key_index keys;
    struct type **types;
};

static struct memo by_entry, by_address, of_plans;
static struct type void_type = {.kind = TYPE_OPAQUE, .name = "", .alignment = 1};

static struct type plan_type = {
    .kind = TYPE_PLAN, .name = "", .size = 4, .alignment = 4, .can_lead = true};

static size_t memo_number(struct memo *memo, uint64_t key, bool *is_new) {
    size_t number = 0;
    *is_new = key_index_add_new(&memo->keys, key_with_number(0, key), &number);
    if (*is_new) {
        memo->types = memory_grow(memo->types, number, sizeof *memo->types);
        memo->types[number] = &void_type;
    }
    return number;
}

static bool is_alias(int tag) {
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

static void add_member(struct type *type, Dwarf_Die *die) {
    struct member member = {.name = dwarf_tag(die) == DW_TAG_member ? die_name(die) : "",
                            .type = type_of(type->image, die),
                            .offset = die_number(die, DW_AT_data_member_location)};
    if (starts_with(member.name, "_vptr")) {
        type->is_polymorphic = true;
        return;
    }
    /* GCC's name for what a lambda captures. */
    if (!type->is_library && (!*type->name || *type->name == '<') && starts_with(member.name, "__"))
        member.name += 2;
    if (die_number(die, DW_AT_virtuality))
        member.virtual_base = *die;
    type->is_polymorphic |= dwarf_tag(die) == DW_TAG_inheritance && member.type->is_polymorphic;
    type->has_destructor |= member.type->has_destructor;
    type->can_lead |= member.type->can_lead;
    type->alignment = MAX(type->alignment, member.type->alignment);
    type->is_open_ended = member.type->kind == TYPE_ARRAY && !member.type->length;
    type->members = memory_grow(type->members, type->member_count, sizeof member);
    type->members[type->member_count++] = member;
}

/* A library's allocator lists all that it has given out, and also what has been lost. */
static bool owns_nothing(const struct type *type) {
    if (type->is_standard)
        return starts_with(type->name, "basic_string<");
    char *name = memory_format("%.*s", (int)strcspn(type->name, "<"), type->name);
    bool is_allocator =
        matches_any(name, PATTERNS("Allocator$", "_resource$", "_resource_adaptor$"));
    free(name);
    return is_pool_class(type->name) || (type->is_library && is_allocator);
}

static void read_class(struct type *type, const struct catalog_class *class) {
    type->key = class ? class->key : type->key;
    type->is_standard = class && class->is_standard;
    type->is_library = type->is_standard || !image_owns(type->image, "", die_file(&type->die));
    Dwarf_Die child;
    FOR_EACH_CHILD(child, &type->die) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram) {
            type->has_destructor |= *die_name(&child) == '~';
            type->is_polymorphic |= die_number(&child, DW_AT_virtuality) != 0;
        } else if (tag == DW_TAG_inheritance ||
                   (tag == DW_TAG_member && !dwarf_hasattr(&child, DW_AT_declaration) &&
                    !dwarf_hasattr(&child, DW_AT_bit_size))) {
            add_member(type, &child);
        }
    }
    /* Only now, so that a class that bad DWARF puts inside itself is opaque there. */
    type->kind = dwarf_tag(&type->die) == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
    if (owns_nothing(type))
        type->can_lead = type->is_polymorphic = false;
}

/* An array of several dimensions is taken as one long one. */
static void read_array(struct type *type) {
    struct type *item = type_inner(type);
    type->length = 1;
    Dwarf_Die range;
    FOR_EACH_CHILD(range, &type->die)
    type->length *= dwarf_hasattr(&range, DW_AT_upper_bound)
                        ? die_number(&range, DW_AT_upper_bound) + 1
                        : die_number(&range, DW_AT_count);
    type->kind = TYPE_ARRAY;
    type->size = type->length * item->size;
    type->alignment = item->alignment;
    type->has_destructor = item->has_destructor;
    type->can_lead = item->can_lead || (item->kind == TYPE_BYTE && type->size >= 8);
}

static enum type_kind kind_of_number(struct type *type) {
    uint64_t encoding = die_number(&type->die, DW_AT_encoding);
    if (type->size == 1)
        return TYPE_BYTE;
    return type->size == 8 && (encoding == DW_ATE_unsigned || encoding == DW_ATE_signed)
               ? TYPE_WORD
               : TYPE_OTHER;
}

static void read_type(struct type *type, const struct catalog_class *class) {
    switch (dwarf_tag(&type->die)) {
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        type->kind = TYPE_POINTER;
        type->key = type->size = type->alignment = 8;
        type->can_lead = true;
        break;
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type:
        type->kind = kind_of_number(type);
        type->key = type->size;
        type->alignment = MAX(type->size, 1);
        type->can_lead = type->kind == TYPE_WORD;
        break;
    case DW_TAG_array_type:
        read_array(type);
        break;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        if (!dwarf_hasattr(&type->die, DW_AT_declaration))
            read_class(type, class);
        break;
    default:
        type->kind = TYPE_OTHER;
    }
}

/* A unit may only declare a class that another defines, perhaps in another module. */
static void find_definition(struct image **image, const struct catalog_class **class) {
    const struct images *all = (*image)->all;
    for (size_t i = 0; i <= all->count; i++) {
        struct image *other = i ? all->loaded[i - 1] : *image;
        const struct catalog_class *found = catalog_definition(&other->catalog, (*class)->key);
        if (found) {
            *image = other;
            *class = found;
            return;
        }
    }
}

static struct type *type_at(struct image *image, Dwarf_Die die) {
    for (int i = 0; i < MOST_ALIASES && is_alias(dwarf_tag(&die)); i++) {
        if (strcmp(die_name(&die), "cufftHandle") == 0)
            return &plan_type;
        if (!die_reference(&die, DW_AT_type, &die))
            return &void_type;
    }
    if (dwarf_hasattr(&die, DW_AT_signature) && !die_reference(&die, DW_AT_signature, &die))
        return &void_type;
    const struct catalog_class *class = catalog_class_at(&image->catalog, &die);
    class = class && class->die.addr == die.addr ? class : NULL;
    /* A handle's type is the driver's own, whoever else defines it. */
    if (class && dwarf_hasattr(&die, DW_AT_declaration) && !starts_with(die_name(&die), "_cl_")) {
        find_definition(&image, &class);
        die = class->die;
    }
    bool is_new = false;
    size_t number = memo_number(&by_entry, (uintptr_t)die.addr, &is_new);
    if (is_new) {
        struct type *type = by_entry.types[number] = memory_alloc(1, sizeof *type);
        *type = (struct type){.kind = TYPE_OPAQUE,
                              .name = die_name(&die),
                              .key = (uintptr_t)die.addr,
                              .size = die_number(&die, DW_AT_byte_size),
                              .alignment = MAX(die_number(&die, DW_AT_alignment), 1),
                              .image = image,
                              .die = die};
        read_type(type, class);
    }
    return by_entry.types[number];
}

struct type *type_of(struct image *image, Dwarf_Die *die) {
    Dwarf_Die entry;
    struct type *type = die_reference(die, DW_AT_type, &entry) ? type_at(image, entry) : &void_type;
    if (!plans_are_in(type, die))
        return type;
    bool is_new = false;
    size_t number = memo_number(&of_plans, (uintptr_t)type, &is_new);
    if (is_new) {
        struct type *plans = of_plans.types[number] = memory_alloc(1, sizeof *plans);
        *plans = *type;
        plans->kind = TYPE_PLANS;
        plans->can_lead = true;
        plans->inner = type;
    }
    return of_plans.types[number];
}

struct type *type_inner(struct type *type) {
    if (!type->inner)
        type->inner = type_of(type->image, &type->die);
    return type->inner;
}

struct type *type_argument(struct type *type, int index) {
    Dwarf_Die found = {0};
    Dwarf_Die child;
    int count = 0;
    FOR_EACH_CHILD(child, &type->die)
    if (dwarf_tag(&child) == DW_TAG_template_type_parameter && (index < 0 || count++ == index))
        found = child;
    return found.addr ? type_of(type->image, &found) : NULL;
}

struct member type_find_member(const struct type *type, const char *name) {
    for (size_t i = 0; i < type->member_count; i++)
        if (strcmp(type->members[i].name, name) == 0)
            return type->members[i];
    for (size_t i = 0; i < type->member_count; i++) {
        const struct type *part = type->members[i].type;
        struct member found = part != type ? type_find_member(part, name) : (struct member){0};
        found.offset += type->members[i].offset;
        if (found.type)
            return found;
    }
    return (struct member){0};
}

bool type_is_linked(struct type *type) {
    for (size_t i = 0; i < type->member_count; i++)
        if (type->members[i].type->kind == TYPE_POINTER &&
            type_inner(type->members[i].type)->key == type->key)
            return true;
    return false;
}

static struct type *find_type_of_method(struct images *images, uint64_t address) {
    struct image *image = image_at(images, address);
    struct elf_file *file = image && image->has_dwarf ? image_file(image) : NULL;
    struct source_place places[MOST_INLINED];
    size_t count =
        file ? elf_file_places(file, address - image->loaded.bias, places, MOST_INLINED) : 0;
    if (!count || !places[count - 1].scope.addr)
        return NULL;
    Dwarf_Die function = places[count - 1].scope;
    Dwarf_Die object;
    if (die_reference(&function, DW_AT_object_pointer, &object))
        return type_inner(type_of(image, &object));
    die_reference(&function, DW_AT_specification, &function);
    const struct catalog_class *class = catalog_class_at(&image->catalog, &function);
    return class ? type_at(image, class->die) : NULL;
}

/* Whether the symbols of a function and of a table name one class. */
static bool is_own_method(struct image *image, uint64_t function, const char *table) {
    const char *symbol = elf_file_symbol(image_file(image), function - image->loaded.bias);
    const char *class = table + strlen("_ZTV");
    size_t length = strlen(class);
    if (*class == 'N') {
        class ++;
        length -= 2;
    }
    return symbol && starts_with(symbol, "_ZN") &&
           strncmp(symbol + strlen("_ZN") + (symbol[strlen("_ZN")] == 'K'), class, length) == 0;
}

/* The names in RTTI and in DWARF are spelled differently, but its functions know their class. Some
 * are inherited, and a compiler may have merged others with their like in another class. */
static struct type *find_type_of_vtable(struct images *images, uint64_t vtable) {
    struct image *image = image_at(images, vtable);
    const struct data_symbol *table = image ? image_symbol_at(image, vtable) : NULL;
    if (!table || !starts_with(table->name, "_ZTV"))
        return NULL;
    uint64_t end = image->loaded.bias + table->address + table->size;
    struct type *largest = NULL;
    for (uint64_t slot = vtable; slot < MIN(end, vtable + MOST_VIRTUAL_FUNCTIONS * 8); slot += 8) {
        uint64_t function = target_word(images->target, slot);
        if (function && target_mapping(images->target, function) != MAPPING_CODE)
            break;
        struct type *type = type_of_method(images, function);
        if (!type || type->kind != TYPE_STRUCT)
            continue;
        if (is_own_method(image_at(images, function), function, table->name))
            return type;
        largest = !largest || type->size > largest->size ? type : largest;
    }
    return largest;
}

static struct type *remember(struct images *images, uint64_t address,
                             struct type *(*find)(struct images *images, uint64_t address)) {
    bool is_new = false;
    size_t number =
        memo_number(&by_address, key_with_number(address, images->known_count), &is_new);
    if (is_new) {
        struct type *type = find(images, address);
        by_address.types[number] = type;
    }
    return by_address.types[number];
}

struct type *type_of_method(struct images *images, uint64_t address) {
    return target_mapping(images->target, address) == MAPPING_CODE
               ? remember(images, address, find_type_of_method)
               : NULL;
}

struct type *type_of_vtable(struct images *images, uint64_t vtable) {
    return target_mapping(images->target, vtable) && image_at(images, vtable)
               ? remember(images, vtable, find_type_of_vtable)
               : NULL;
}
