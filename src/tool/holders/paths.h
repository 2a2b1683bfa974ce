/* The paths of one walk, as a tree in which each is stored once. */
#pragma once

#include "shared/native_search.h"

#include <elfutils/libdw.h>

struct path_root {
    enum root type;
    const char *name, *function;
    bool lacks_types;
    Dwarf_Die declaration; /* of a local */
    uint32_t line;         /* that its function is running */
};

struct path {
    struct path *parent, *first_child, *next_sibling;
    enum { PATH_TOP, PATH_ROOT, PATH_MEMBER, PATH_ITEM, PATH_UNTYPED, PATH_OBJECT } type;
    unsigned depth;
    const char *name; /* of a member; it must outlast the path */
    uint64_t key;     /* of a root, or of an object's class */
    bool is_repeated; /* objects of its class lead to further ones */
    struct path_root *root;
    uint32_t plan_count; /* of the plans of cuFFT at its end */
    uint32_t holder;     /* the caller's own */
};

/* `top` starts as zero. The root's strings are copied. */
struct path *path_of_root(struct path *top, struct path_root root);
void paths_free(struct path *top);

struct path *path_to_member(struct path *path, const char *name);
struct path *path_to_item(struct path *path);
struct path *path_to_untyped(struct path *path);

/* Notes that the path has come to an object of a class. If it has done so before, as in a list or a
 * tree, it goes back to there, and all such objects read as items. */
struct path *path_to_object(struct path *path, uint64_t key);

/* Adds its steps to a packed path. */
void path_pack(const struct path *path, char *packed, size_t size);
