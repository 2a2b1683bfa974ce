#include "tool/holders/plans.h"

#include "tool/holders/source.h"
#include "tool/model/names.h"

#include <dwarf.h>
#include <stdlib.h>

static bool is_cufft(const struct image *image) {
    return starts_with(base_name(image->path), "libcufft");
}

bool plans_are_in(const struct type *type, Dwarf_Die *declaration) {
    if (!type->is_standard || !matches_any(type->name, PATTERNS("<int,", " int,")))
        return false;
    const struct images *images = type->image->all;
    bool has_cufft = false;
    for (size_t i = 0; i < images->count; i++)
        has_cufft |= is_cufft(images->loaded[i]);
    uint64_t line = die_number(declaration, DW_AT_decl_line);
    return has_cufft && line && image_owns(type->image, "", die_file(declaration)) &&
           source_matches(declaration, line, line, PATTERNS("cufftHandle"));
}

uint32_t plans_count(struct walk *walk, struct type *type, uint64_t address) {
    struct target *target = walk->images->target;
    const struct type *container = type_inner(type);
    if (starts_with(container->name, "vector<"))
        return (target_word(target, address + 8) - target_word(target, address)) / sizeof(int);
    struct member count = type_find_member(container, "_M_node_count");
    count = count.type ? count : type_find_member(container, "_M_element_count");
    return count.type ? target_word(target, address + count.offset) : 0;
}

static bool is_of_a_plan(const struct walk *walk, const struct native_block *block) {
    for (size_t i = 0; block->module && i < walk->images->count; i++)
        if (walk->images->loaded[i]->loaded.entry == block->module)
            return is_cufft(walk->images->loaded[i]);
    return false;
}

static long distance(const struct path *path, long count) {
    return labs((long)path->plan_count - count);
}

static struct path *find_nearest(struct path *parent, long count, struct path *nearest) {
    for (struct path *path = parent->first_child; path; path = path->next_sibling) {
        if (distance(path, count) <= (nearest ? distance(nearest, count) : count / 4))
            nearest = path;
        nearest = find_nearest(path, count, nearest);
    }
    return nearest;
}

static void match_site(struct walk *walk, uint32_t site) {
    const struct native_block *blocks = walk->question->blocks;
    long count = 0;
    for (size_t i = 0; i < walk->question->block_count; i++)
        count += blocks[i].site == site;
    struct path *path = find_nearest(&walk->paths, count, NULL);
    for (size_t i = 0; path && i < walk->question->block_count; i++)
        if (blocks[i].site == site)
            walk_note(walk, blocks[i].start, path_to_untyped(path));
}

void plans_match(struct walk *walk) {
    struct key_index sites = {0};
    for (size_t i = 0; i < walk->question->block_count && !walk_is_late(walk); i++) {
        const struct native_block *block = &walk->question->blocks[i];
        if (block->is_suspect && key_index_add_new(&sites, key_with_number(0, block->site), NULL) &&
            is_of_a_plan(walk, block))
            match_site(walk, block->site);
    }
    key_index_free(&sites);
}
