/* The program's types, as far as a search for handles needs them. Each is read from DWARF when it
 * is first needed, and lasts as long as the process. */
#pragma once

#include "tool/holders/images.h"

enum type_kind {
    TYPE_OTHER,  /* it cannot hold a handle, nor lead to one */
    TYPE_OPAQUE, /* void, or only declared */
    TYPE_BYTE,
    TYPE_WORD,  /* an integer of 64 bits */
    TYPE_PLAN,  /* of cuFFT */
    TYPE_PLANS, /* a container of those, which is its inner type */
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_STRUCT,
    TYPE_UNION,
};

struct member {
    const char *name; /* "" for a base class, and for an unnamed struct or union */
    struct type *type;
    uint64_t offset;
    Dwarf_Die virtual_base; /* whose offset depends on the object; or zero */
};

struct type {
    enum type_kind kind;
    const char *name; /* without its scope */
    uint64_t key;     /* the same for one class in every unit */
    uint64_t size, alignment;
    uint64_t length; /* of an array; 0 if it is flexible */
    struct member *members;
    size_t member_count;
    bool can_lead; /* to a handle */
    bool is_standard, is_library;
    bool is_polymorphic, has_destructor;
    bool is_open_ended; /* its last member is a flexible array */

    struct image *image;
    Dwarf_Die die;
    struct type *inner;          /* type_inner's own */
    struct container *container; /* containers.c's own */
};

/* Only type_argument and the last two may return NULL. */

/* The type of a variable, or of another entry with DW_AT_type. */
struct type *type_of(struct image *image, Dwarf_Die *die);

/* What a pointer points to, or an array is made of. */
struct type *type_inner(struct type *type);

/* Of a template. A negative index counts from the last. */
struct type *type_argument(struct type *type, int index);

/* The member of this name that is nearest to the top, with its offset in the whole. Its type is
 * NULL if there is none. */
struct member type_find_member(const struct type *type, const char *name);

/* Whether it has a pointer to its own kind, as the node of a list has. */
bool type_is_linked(struct type *type);

/* The class of which the function at this address is a member. */
struct type *type_of_method(struct images *images, uint64_t address);

/* The class of the whole object whose table of virtual functions is this. */
struct type *type_of_vtable(struct images *images, uint64_t vtable);
