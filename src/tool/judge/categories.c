#include "tool/judge/categories.h"

#include "tool/base/key_index.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A block that lives for no more than this part of the run's work is a temporary. */
enum { BRIEF_SHARE = 4 };

static bool is_made_in_file(const struct site *site, const char *const *patterns) {
    for (size_t i = 0; patterns && i < site->stack.count && !site->stack.frames[i].is_user; i++)
        if (matches_any(site->stack.frames[i].file, patterns))
            return true;
    return false;
}

/* The library whose workspace it is; or NULL. */
static const char *owner_of_workspace(const struct site *site) {
    const struct library *library = library_of_site(site);
    if (site->pool != NO_POOL)
        return site_is_made_in(site, library->workspace_calls) ? "cuBLAS" : NULL;
    if (site->judged.owner == OWNER_RUNTIME)
        return *site->judged.library ? site->judged.library : "the runtime";
    if (site->kind == KIND_HANDLE && !library->runs_models)
        return handle_call_named(site->api) ? handle_call_named(site->api)->library : site->api;
    return library->role == ROLE_TOOLKIT && !library->runs_models ? library->name : NULL;
}

/* What the site's own facts settle, whoever holds its blocks; or CATEGORY_DATA. */
static enum category category_by_making(const struct site *site) {
    const struct library *library = library_of_site(site);
    if (site->judged.owner == OWNER_POOL && site->pool == NO_POOL)
        return CATEGORY_UNSEEN_POOL;
    if (owner_of_workspace(site))
        return CATEGORY_WORKSPACES;
    if (site->made_in_backward)
        return site->ended_elsewhere || !site->ended_in_backward ? CATEGORY_GRADIENTS
                                                                 : CATEGORY_TEMPORARIES;
    if (is_made_in_file(site, library->cache_files))
        return CATEGORY_KV_CACHE;
    if (site_is_made_in(site, library->optimizer_calls))
        return CATEGORY_OPTIMIZER;
    if (site_is_made_in(site, library->weight_calls))
        return CATEGORY_WEIGHTS;
    return site->ended_in_backward && !site->ended_elsewhere ? CATEGORY_ACTIVATIONS : CATEGORY_DATA;
}

static enum category category_by_holder(const struct holder *holder) {
    if (holder_has_step(holder, STEP_PARAMETERS))
        return CATEGORY_WEIGHTS;
    if (holder_has_step(holder, STEP_GRADIENTS))
        return CATEGORY_GRADIENTS;
    if (holder_has_step(holder, STEP_AUTOGRAD))
        return CATEGORY_ACTIVATIONS;
    if (holder->cause == CAUSE_OPTIMIZER || holder->contents == CONTENTS_OPTIMIZERS)
        return CATEGORY_OPTIMIZER;
    return holder->contents == CONTENTS_KV_CACHES ? CATEGORY_KV_CACHE : CATEGORY_DATA;
}

/* The variable through which one graph happened to be reached is not what keeps it. */
static struct portion portion_of_holder(const struct site *site, enum category by_making,
                                        const struct sighting *seen) {
    const struct holder *holder = &seen->holder;
    enum category category = category_by_holder(holder);
    category = category == CATEGORY_DATA ? by_making : category;
    bool is_passing = category == CATEGORY_ACTIVATIONS || category == CATEGORY_TEMPORARIES;
    bool is_named = holder_is_named(holder) && holder->cause != CAUSE_EXCEPTION &&
                    !seen->is_librarys &&
                    (!is_passing || site->judged.standing <= STANDING_GROWING);
    return (struct portion){category, is_named ? holder->path : "", holder->kept};
}

static bool says_nothing(const struct portion *portion) {
    return portion->category == CATEGORY_DATA && !*portion->holder;
}

static bool is_brief(const struct report *report, const struct site *site) {
    if (site->judged.standing <= STANDING_GROWING)
        return false;
    return site->allocations > 2 * site->pile.top.count ||
           (site->pool != NO_POOL && !site->live.count &&
            site->longest_life < report->work / BRIEF_SHARE);
}

static struct portion portion_without_holder(const struct report *report, const struct site *site,
                                             enum category category) {
    if (category == CATEGORY_DATA && site->ended_in_backward)
        category = CATEGORY_ACTIVATIONS;
    else if (category == CATEGORY_DATA && is_brief(report, site))
        category = CATEGORY_TEMPORARIES;
    const char *library = category == CATEGORY_WORKSPACES    ? owner_of_workspace(site)
                          : category == CATEGORY_UNSEEN_POOL ? site->judged.library
                                                             : "";
    return (struct portion){.category = category, .holder = library};
}

/* Two searches may have seen one block under two names, so only one counts: that which named the
 * most, and of those the latest. */
static uint64_t best_search(const struct site *site, enum category by_making, uint64_t bytes) {
    uint64_t best = 0, best_score = 0;
    const struct sighting *end = site->sightings + site->sighting_count;
    for (const struct sighting *one = site->sightings; one < end; one++) {
        uint64_t named = 0, sorted = 0;
        for (const struct sighting *other = site->sightings; other < end; other++) {
            if (other->search != one->search)
                continue;
            struct portion portion = portion_of_holder(site, by_making, other);
            named += *portion.holder ? portion.held.bytes : 0;
            sorted += says_nothing(&portion) ? 0 : portion.held.bytes;
        }
        uint64_t score = MIN(named, bytes) + MIN(sorted, bytes);
        if (score > best_score || (score == best_score && one->search > best)) {
            best = one->search;
            best_score = score;
        }
    }
    return best;
}

static int largest_first(const void *left, const void *right) {
    return larger_first(((const struct portion *)left)->held.bytes,
                        ((const struct portion *)right)->held.bytes);
}

static size_t held_portions(const struct site *site, enum category by_making, uint64_t bytes,
                            struct portion *portions) {
    uint64_t search = best_search(site, by_making, bytes);
    size_t count = 0;
    for (size_t i = 0; i < site->sighting_count; i++) {
        struct portion portion = portion_of_holder(site, by_making, &site->sightings[i]);
        if (site->sightings[i].search != search || says_nothing(&portion))
            continue;
        size_t at = 0;
        while (at < count && (portions[at].category != portion.category ||
                              strcmp(portions[at].holder, portion.holder) != 0))
            at++;
        if (at < count)
            amount_add(&portions[at].held, portion.held);
        else if (count < MOST_PORTIONS - 1)
            portions[count++] = portion;
    }
    qsort(portions, count, sizeof *portions, largest_first);
    return count;
}

/* How many of the site's blocks the last search showed to be in no variable. */
static uint64_t count_lost(const struct site *site) {
    uint64_t held = site_held(site).count;
    uint64_t lost = site->was_searched_fully ? MAX(site->searched_count, held) - held : 0;
    for (const struct holder *it = site->holders; it < site->holders + site->holder_count; it++)
        lost += it->cause == CAUSE_NATIVE ? it->kept.count : 0;
    return lost;
}

static enum category category_by_place(const struct report *report, const struct site *site) {
    if (site->memory == MEMORY_HOST ||
        (site->pool != NO_POOL && report->pools[site->pool].is_on_host))
        return CATEGORY_PINNED;
    return site->memory == MEMORY_MANAGED ? CATEGORY_MANAGED : CATEGORY_COUNT;
}

size_t portions_of(const struct report *report, const struct site *site, struct amount whole,
                   struct portion portions[MOST_PORTIONS]) {
    enum category by_making = category_by_making(site);
    struct portion rest = portion_without_holder(report, site, by_making);
    bool is_librarys = rest.category == CATEGORY_UNSEEN_POOL ||
                       (rest.category == CATEGORY_WORKSPACES && site->judged.owner != OWNER_USER);
    size_t found = is_librarys ? 0 : held_portions(site, by_making, whole.bytes, portions);
    size_t count = 0;
    for (rest.held = whole; count < found && rest.held.bytes; count++) {
        struct amount *held = &portions[count].held;
        *held =
            (struct amount){MIN(held->bytes, rest.held.bytes), MIN(held->count, rest.held.count)};
        rest.held.bytes -= held->bytes;
        rest.held.count -= held->count;
    }
    /* A new gradient is a temporary, where it is added to one that is there. */
    if (count && portions->category == CATEGORY_GRADIENTS && site->ended_in_backward)
        rest.category = CATEGORY_TEMPORARIES;
    /* A search sees only what had been made by then. What came later went the same way, unless the
     * site also makes blocks of another sort, or most of what was seen went elsewhere. */
    uint64_t seen = whole.count - rest.held.count + count_lost(site);
    if (count && rest.held.bytes &&
        (portions->category != CATEGORY_DATA || 2 * portions->held.count >= seen) &&
        (portions->category == rest.category || says_nothing(&rest) ||
         (portions->category != CATEGORY_DATA && portions->category != CATEGORY_GRADIENTS)))
        amount_add(&portions->held, rest.held);
    else if (rest.held.bytes || !count)
        portions[count++] = rest;
    qsort(portions, count, sizeof *portions, largest_first);
    enum category place = category_by_place(report, site);
    for (size_t i = 0; i < count && place != CATEGORY_COUNT; i++)
        portions[i].category = place;
    return count;
}

const char *holder_of_span(const struct report *report, const struct span *span) {
    const struct site *site = &report->sites[span->site];
    for (size_t i = 0; span->holder && i < site->sighting_count; i++)
        if (site->sightings[i].number == span->holder)
            return site->sightings[i].holder.path;
    return "";
}

struct portion portion_of_span(const struct report *report, const struct span *span,
                               const struct portion *portions, size_t count) {
    const struct site *site = &report->sites[span->site];
    struct amount held = {span->bytes, 1};
    if (span->ended_in_backward)
        return (struct portion){
            site->made_in_backward ? CATEGORY_TEMPORARIES : CATEGORY_ACTIVATIONS, "", held};
    size_t best = 0;
    for (size_t i = count; i-- > 0;)
        if (*portions[i].holder && span->bytes <= portions[i].held.bytes)
            best = i;
    for (size_t i = 0; i < count; i++)
        if (*portions[i].holder && strcmp(portions[i].holder, holder_of_span(report, span)) == 0)
            best = i;
    return (struct portion){portions[best].category, portions[best].holder, held};
}

uint64_t key_of_portion(const struct site *site, const struct portion *portion) {
    uint64_t key = key_with_text(key_with_number(0, portion->category), portion->holder);
    bool is_by_line = !*portion->holder ||
                      (portion->category >= CATEGORY_DATA && portion->category <= CATEGORY_MANAGED);
    if (is_by_line && site->pool == NO_POOL)
        key = key_with_text(key, site->api);
    for (size_t i = 0; is_by_line && i < site->stack.count; i++)
        if (site->stack.frames[i].is_user)
            key = key_with_frame(key, &site->stack.frames[i]);
    return key;
}
