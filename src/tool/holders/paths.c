#include "tool/holders/paths.h"

#include "tool/base/key_index.h"
#include "tool/base/memory.h"

#include <stdlib.h>

enum { MOST_DEPTH = 96 };

static struct path *child_of(struct path *parent, struct path like) {
    if (parent->depth == MOST_DEPTH)
        return parent;
    for (struct path *child = parent->first_child; child; child = child->next_sibling)
        if (child->type == like.type && child->name == like.name && child->key == like.key)
            return child;
    struct path *child = memory_alloc(1, sizeof *child);
    *child = like;
    child->parent = parent;
    child->next_sibling = parent->first_child;
    child->depth = parent->depth + 1;
    child->root = parent->root;
    return parent->first_child = child;
}

/* Roots are many, so they are not looked up: equal holders are joined by their words. */
struct path *path_of_root(struct path *top, struct path_root root) {
    struct path *path = memory_alloc(1, sizeof *path);
    *path = (struct path){.next_sibling = top->first_child, .type = PATH_ROOT};
    path->root = memory_alloc(1, sizeof root);
    *path->root = root;
    path->root->name = memory_copy(root.name);
    path->root->function = memory_copy(root.function ? root.function : "");
    return top->first_child = path;
}

void paths_free(struct path *top) {
    for (struct path *path = top->first_child, *next = NULL; path; path = next) {
        next = path->next_sibling;
        paths_free(path);
        if (path->type == PATH_ROOT) {
            free((char *)path->root->name);
            free((char *)path->root->function);
            free(path->root);
        }
        free(path);
    }
    top->first_child = NULL;
}

struct path *path_to_member(struct path *path, const char *name) {
    return child_of(path, (struct path){.type = PATH_MEMBER, .name = name});
}

struct path *path_to_item(struct path *path) {
    return child_of(path, (struct path){.type = PATH_ITEM});
}

struct path *path_to_untyped(struct path *path) {
    return child_of(path, (struct path){.type = PATH_UNTYPED});
}

static bool ends_in_item(const struct path *path) {
    while (path->type == PATH_OBJECT && !path->is_repeated)
        path = path->parent;
    return path->type == PATH_ITEM || path->is_repeated;
}

struct path *path_to_object(struct path *path, uint64_t key) {
    bool has_passed_item = false;
    for (struct path *earlier = path; earlier->parent; earlier = earlier->parent) {
        has_passed_item |= earlier->type == PATH_ITEM;
        if (earlier->type != PATH_OBJECT || earlier->key != key)
            continue;
        /* `scene.children[*]` says more than `scene[*]`. */
        if (has_passed_item && !ends_in_item(earlier))
            break;
        earlier->is_repeated = true;
        return earlier;
    }
    return child_of(path, (struct path){.type = PATH_OBJECT, .key = key});
}

void path_pack(const struct path *path, char *packed, size_t size) {
    if (!path->parent)
        return;
    path_pack(path->parent, packed, size);
    if (path->type == PATH_MEMBER)
        path_add(packed, size, STEP_MEMBER, path->name);
    else if (path->type == PATH_UNTYPED)
        path_add(packed, size, STEP_UNTYPED, "");
    else if (path->type == PATH_ITEM || (path->is_repeated && !ends_in_item(path->parent)))
        path_add(packed, size, STEP_ITEM, "");
}
