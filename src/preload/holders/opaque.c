#include "preload/holders/opaque.h"

#include <unistd.h>

enum {
    MOST_WORDS = 48,
    WORDS_OF_UNKNOWN_PART = 4,
    MOST_PARTS = 160,
    MISSES_PER_SKIP = 4,
    SMALLEST_CHUNK = 32,
    LARGEST_CHUNK = 1 << 16,
    LOWEST_ADDRESS = 1 << 16,
    ADDRESS_BITS = 48,
};

/* The instance itself, or something that it points to. */
struct part {
    uint64_t words[MOST_WORDS];
    size_t count;
};

static struct part instance_of(py_ref object) {
    size_t count = ((size_t)object->type->basic_size - sizeof *object) / sizeof(uint64_t);
    struct part part = {.count = count < MOST_WORDS ? count : MOST_WORDS};
    memcpy(part.words, object + 1, part.count * sizeof *part.words);
    return part;
}

/* The word before a block of glibc's malloc has its size. Reading on would find a neighbour's. */
static size_t words_in(uint64_t address, uint64_t size_word) {
    uint64_t size = size_word & ~(uint64_t)7;
    if (address % 16 || size % 16 || size < SMALLEST_CHUNK || size > LARGEST_CHUNK)
        return WORDS_OF_UNKNOWN_PART;
    return size / sizeof(uint64_t) - 1;
}

static bool may_be_pointer(uint64_t word) {
    return word >= LOWEST_ADDRESS && !(word >> ADDRESS_BITS) && !(word % sizeof(uint64_t));
}

static struct part part_at(const struct opaque_search *search, uint64_t address) {
    uint64_t words[1 + MOST_WORDS];
    struct part part = {.count = 0};
    if (!may_be_pointer(address) || holders_find_block(search->blocks, address))
        return part;
    ssize_t size = pread(search->memory, words, sizeof words, (off_t)(address - sizeof *words));
    if (size <= (ssize_t)sizeof *words)
        return part;
    size_t read = (size_t)size / sizeof *words - 1;
    size_t wanted = words_in(address, words[0]);
    part.count = wanted < read ? wanted : read;
    memcpy(part.words, words + 1, part.count * sizeof *words);
    return part;
}

static struct live_block *block_at(const struct opaque_search *search, uint64_t word) {
    struct live_block *block = word ? holders_find_block(search->blocks, word) : NULL;
    return block && block->start == word ? block : NULL;
}

static const struct live_block *first_block(const struct opaque_search *search,
                                            const struct part *part) {
    const struct live_block *block = NULL;
    for (size_t i = 0; !block && i < part->count; i++)
        block = block_at(search, part->words[i]);
    return block;
}

static struct part follow(const struct opaque_search *search, py_ref object, struct route route) {
    struct part part = instance_of(object);
    for (size_t i = 0; i < route.length; i++)
        part = part_at(search, route.words[i] < part.count ? part.words[route.words[i]] : 0);
    return part;
}

/* Breadth first. What lies behind a handle is the driver's, which knows every block. */
static bool find_route(const struct opaque_search *search, py_ref object, struct route *found) {
    struct {
        struct route route;
        uint64_t address;
    } queue[MOST_PARTS] = {0};
    for (size_t at = 0, count = 1; at < count; at++) {
        struct route route = queue[at].route;
        if (at && holders_is_handle(queue[at].address))
            continue;
        struct part part = at ? part_at(search, queue[at].address) : instance_of(object);
        if (first_block(search, &part)) {
            *found = route;
            return true;
        }
        for (size_t i = 0; route.length < ROUTE_MOST_STEPS && i < part.count; i++)
            if (count < MOST_PARTS && may_be_pointer(part.words[i])) {
                queue[count].address = part.words[i];
                queue[count].route = route;
                queue[count].route.words[queue[count].route.length++] = (uint8_t)i;
                count++;
            }
    }
    return false;
}

/* Returns whether the route took it to a block, and not to the same as the last instance. */
static bool visit_by(const struct opaque_search *search, py_ref object, struct known_route *known,
                     opaque_visitor *visit, void *context) {
    struct part part = follow(search, object, known->route);
    const struct live_block *first = first_block(search, &part);
    if (!first)
        return false;
    /* A long route may meet a block by chance, but hardly most of a pile. */
    for (size_t i = 0; i < part.count; i++) {
        struct live_block *block = block_at(search, part.words[i]);
        if (block && (block->is_suspect || known->route.length <= 1))
            visit(block, 2 * known->route.length + (block != first), context);
    }
    bool is_own = first->record != known->last_reached;
    known->last_reached = first->record;
    return is_own;
}

/* Returns its place, shortest first; or NULL if it is known already. */
static struct known_route *add_route(struct route_memo *memo, struct route route) {
    for (size_t i = 0; i < memo->count; i++)
        if (memcmp(&memo->routes[i].route, &route, sizeof route) == 0)
            return NULL;
    struct known_route *place = memo->routes + memo->count++;
    for (; place > memo->routes && place[-1].route.length > route.length; place--)
        *place = place[-1];
    *place = (struct known_route){.route = route};
    return place;
}

/* Instances of one class are alike, but one without a block may lead to another's: through what all
 * share, or through stale bytes. So a class has several routes, and one that keeps missing is
 * looked into ever more rarely. */
bool opaque_visit_blocks(const struct opaque_search *search, py_ref object, opaque_visitor *visit,
                         void *context) {
    struct route_memo memo = *type_route_memo(object->type); /* `visit` may evict it */
    struct known_route *added = NULL;
    bool has_own = false;
    for (size_t i = 0; !has_own && i < memo.count; i++)
        has_own = visit_by(search, object, &memo.routes[i], visit, context);
    if (!has_own && memo.count < MOST_ROUTES && ++memo.misses > memo.skips_until) {
        memo.skips_until = memo.misses + memo.misses / MISSES_PER_SKIP;
        struct route route;
        added = find_route(search, object, &route) ? add_route(&memo, route) : NULL;
    }
    if (added)
        visit_by(search, object, added, visit, context);
    *type_route_memo(object->type) = memo;
    return added;
}
