#include "tool/holders/plans.h"

#include "tool/base/memory.h"
#include "tool/model/names.h"

#include <dwarf.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool is_cufft(const struct image *image) {
    return starts_with(base_name(image->path), "libcufft");
}

static bool line_has(const char *path, uint64_t number, const char *word) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    char *line = NULL;
    size_t room = 0;
    while (file && number && getline(&line, &room, file) > 0)
        number--;
    bool has_word = line && !number && strstr(line, word);
    free(line);
    if (file)
        fclose(file);
    return has_word;
}

bool plans_are_in(const struct type *type, Dwarf_Die *declaration) {
    if (!type->is_standard || !matches_any(type->name, PATTERNS("<int,", " int,")))
        return false;
    const struct images *images = type->image->all;
    bool has_cufft = false;
    for (size_t i = 0; i < images->count; i++)
        has_cufft |= is_cufft(images->loaded[i]);
    const char *file = has_cufft ? die_file(declaration) : "";
    if (!*file || !image_owns(type->image, "", file))
        return false;
    Dwarf_Die unit;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(
        dwarf_attr(dwarf_diecu(declaration, &unit, NULL, NULL), DW_AT_comp_dir, &attribute));
    char *path = memory_format("%s/%s", folder && *file != '/' ? folder : "", file);
    bool has_plans = line_has(path, die_number(declaration, DW_AT_decl_line), "cufftHandle");
    free(path);
    return has_plans;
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
        size_t known = sites.count;
        if (block->is_suspect && key_index_add(&sites, key_with_number(0, block->site)) == known &&
            is_of_a_plan(walk, block))
            match_site(walk, block->site);
    }
    key_index_free(&sites);
}
