#include "tool/holders/untyped.h"

#include "tool/base/memory.h"
#include "tool/holders/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* In words. A pile's own blocks earn more, so that only a branch that leads nowhere is cut. */
enum {
    BUDGET = 1 << 18,
    BRANCH_BUDGET = 1 << 15,
    EARNED_BY_A_HIT = 256,
    MOST_OF_A_BLOCK = 1 << 14
};

struct search {
    struct walk *walk;
    const struct native_block *newest;
    int64_t budget;
    bool is_unsure;
};

/* All that one word leads to. */
struct branch {
    struct path *path;
    uint64_t *blocks;
    size_t block_count;
    int64_t budget;
    bool may_enter_libraries, has_strayed;
};

/* Such an object starts with a table of a library's functions, and is mostly shared by all the
 * library's users, as an allocator is. */
static bool is_a_librarys(const struct walk *walk, uint64_t block) {
    uint64_t first = target_word(walk->images->target, block);
    const struct image *image =
        target_mapping(walk->images->target, first) ? image_at(walk->images, first) : NULL;
    return image && !image->is_users;
}

static void add_block(struct walk *walk, struct branch *branch, uint64_t word) {
    if (!heap_block_size(walk->images->target, word) ||
        (!branch->may_enter_libraries && is_a_librarys(walk, word)) || !walk_mark(walk, word, 0))
        return;
    branch->blocks = memory_grow(branch->blocks, branch->block_count, sizeof word);
    branch->blocks[branch->block_count++] = word;
}

/* Handles that nothing has written there are lost, unless the program only skipped the block's
 * first word. So neither is said. */
static void note(struct search *search, uint64_t block, uint64_t word, struct path *path) {
    if (heap_is_unwritten(search->walk->images->target, block))
        search->is_unsure = true;
    else
        walk_note(search->walk, word, path);
}

static void scan_block(struct search *search, struct branch *branch, uint64_t block) {
    struct walk *walk = search->walk;
    uint64_t count = heap_block_size(walk->images->target, block) / 8;
    for (uint64_t i = 0, quiet = 0; i < count && !walk_is_late(walk); i++) {
        uint64_t word = target_word(walk->images->target, block + i * 8);
        const struct native_block *found = walk_find_block(walk, word);
        int64_t earned = found ? EARNED_BY_A_HIT : -1;
        branch->budget += earned;
        search->budget += earned;
        /* CUDA may have stored it already, in the array that a variable points to. */
        branch->has_strayed |= found && found == search->newest && block != branch->blocks[0];
        quiet = found ? 0 : quiet + 1;
        if (found)
            note(search, block, word, branch->path);
        else if (quiet < MOST_OF_A_BLOCK)
            add_block(walk, branch, word);
        else
            break;
    }
}

static void follow_branch(struct search *search, const struct lead *lead, uint64_t word) {
    struct walk *walk = search->walk;
    struct branch branch = {.path = path_to_untyped(lead->place.path),
                            .budget = BRANCH_BUDGET,
                            .may_enter_libraries =
                                !lead->size && lead->place.link != LINK_OF_LIBRARY};
    size_t first_hit = walk->hit_count;
    size_t done = 0;
    add_block(walk, &branch, word);
    for (; done < branch.block_count && branch.budget > 0 && !walk->is_late; done++)
        scan_block(search, &branch, branch.blocks[done]);
    search->is_unsure |= done < branch.block_count;
    /* One that was cut might have come to the newest block. Its hits keep their room. */
    for (size_t i = first_hit;
         (branch.has_strayed || done < branch.block_count) && i < walk->hit_count; i++)
        walk->hits[i].path = NULL;
    free(branch.blocks);
}

static void follow_words(struct search *search, const struct lead *lead) {
    struct walk *walk = search->walk;
    uint64_t end = lead->address + MIN(lead->size, MOST_OF_A_BLOCK * 8);
    for (uint64_t at = roundup(lead->address, 8);
         at + 8 <= end && search->budget-- > 0 && !walk_is_late(walk); at += 8) {
        uint64_t word = target_word(walk->images->target, at);
        if (walk_find_block(walk, word))
            note(search, lead->address, word, path_to_untyped(lead->place.path));
        else if (heap_block_size(walk->images->target, word))
            follow_branch(search, lead, word);
    }
}

bool untyped_follow_leads(struct walk *walk, const struct native_block *newest) {
    struct search search = {.walk = walk, .newest = newest, .budget = BUDGET};
    for (enum round round = 0; round < ROUND_COUNT; round++)
        for (size_t i = 0; i < walk->lead_count && search.budget > 0; i++) {
            const struct lead *lead = &walk->leads[i];
            if (lead->place.round == round && lead->size)
                follow_words(&search, lead);
            else if (lead->place.round == round)
                follow_branch(&search, lead, lead->address);
        }
    return !search.is_unsure && search.budget > 0;
}
