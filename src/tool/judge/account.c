/* Accounts for the peak and for the moment at which memory ran out, in parts that add up. */
#include "tool/base/key_index.h"
#include "tool/judge/categories.h"
#include "tool/judge/judge.h"
#include "tool/judge/large_blocks.h"
#include "tool/known/libraries.h"
#include "tool/model/sites.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_ITEMS = 20 };

/* The driver's figure is of whole pages, and may have been read a moment early. */
enum { DRIVER_TOLERANCE = 50 };

/* More is a damaged or made-up figure, and would overflow the sums. */
static struct amount credible(struct amount held) {
    return held.bytes >> 48 || held.count >> 32 ? (struct amount){0} : held;
}

/* What a site had at the moment. */
typedef struct amount moment(const struct report *report, const struct site *site);

static struct amount at_peak(const struct report *report, const struct site *site) {
    (void)report;
    return credible(site->at_peak);
}

static struct amount at_failure(const struct report *report, const struct site *site) {
    (void)report;
    return credible(site->share_at_failure.held);
}

static struct amount at_highest_reading(const struct report *report, const struct site *site) {
    const struct bucket *bucket = bucket_before(&site->history, report->peak_facts.highest_time);
    return bucket ? credible((struct amount){bucket->last_bytes, bucket->last_count})
                  : (struct amount){0};
}

struct books {
    struct report *report;
    struct account_part parts[CATEGORY_COUNT];
    struct key_index keys[CATEGORY_COUNT];
    uint64_t *leads[CATEGORY_COUNT]; /* by item: what its site has of it */
};

static void add_item(struct books *books, uint64_t key, int site, struct portion portion) {
    struct account_part *part = &books->parts[portion.category];
    uint64_t **leads = &books->leads[portion.category];
    size_t at = key_index_add(&books->keys[portion.category], key);
    if (at == part->item_count) {
        part->items = report_grow(books->report, part->items, at, sizeof *part->items);
        *leads = report_grow(books->report, *leads, at, sizeof **leads);
        part->items[part->item_count++].holder = portion.holder;
    }
    if (portion.held.bytes >= (*leads)[at]) {
        (*leads)[at] = portion.held.bytes;
        part->items[at].site = site;
    }
    amount_add(&part->items[at].held, portion.held);
    part->bytes += (int64_t)portion.held.bytes;
}

/* The driver takes device memory in whole pages, and packs small blocks into them. */
static void add_rounding(struct books *books, const struct site *site, struct amount held,
                         uint64_t *small_bytes) {
    uint64_t page = api_traits[site->gpu_api].page_bytes;
    if (!page || site->memory != MEMORY_DEVICE || site->is_pooled_by_driver || !held.count)
        return;
    uint64_t each = held.bytes / held.count;
    if (each <= page / 2 || site->smallest_bytes != site->largest_bytes)
        *small_bytes += held.bytes;
    else
        books->parts[CATEGORY_ROUNDING].bytes +=
            (int64_t)((page - each % page) % page * held.count);
    if (*small_bytes >= page)
        *small_bytes %= page;
}

static void add_pools_reserves(struct books *books, const uint64_t *reserved,
                               const uint64_t *used) {
    const struct report *report = books->report;
    for (size_t i = 0; i < report->pool_count; i++) {
        const struct pool *pool = &report->pools[i];
        if (reserved[i] > used[i])
            add_item(books, i + 1, NO_SITE,
                     (struct portion){pool->is_on_host ? CATEGORY_PINNED : CATEGORY_RESERVE,
                                      pool->name,
                                      {reserved[i] - used[i], 0}});
    }
}

/* A pool's blocks stand in place of its segments. Without those, they lie in another site's memory.
 */
static void add_sites(struct books *books, moment *held_by) {
    struct report *report = books->report;
    uint64_t *reserved = report_alloc(report, report->pool_count, sizeof *reserved);
    uint64_t *used = report_alloc(report, report->pool_count, sizeof *used);
    uint64_t small_bytes = 0, page = 0;
    const struct site *end = report->sites + report->site_count;
    for (const struct site *site = report->sites; site < end; site++) {
        if (site_is_seen_reserve(report, site) &&
            (memory_is_counted(site->memory) || site->pool != NO_POOL))
            reserved[site->segment_of] += held_by(report, site).bytes;
        add_rounding(books, site, held_by(report, site), &small_bytes);
        page = MAX(page, api_traits[site->gpu_api].page_bytes);
    }
    books->parts[CATEGORY_ROUNDING].bytes += small_bytes ? (int64_t)(page - small_bytes) : 0;
    for (const struct site *site = report->sites; site < end; site++) {
        struct amount held = held_by(report, site);
        if (!held.bytes ||
            !(site->pool != NO_POOL ? reserved[site->pool] > 0 : memory_is_counted(site->memory)))
            continue;
        if (site->pool != NO_POOL)
            used[site->pool] += held.bytes;
        struct portion portions[MOST_PORTIONS];
        size_t count =
            site_is_seen_reserve(report, site) ? 0 : portions_of(report, site, held, portions);
        for (size_t i = 0; i < count; i++)
            add_item(books, key_of_portion(site, &portions[i]), (int)(site - report->sites),
                     portions[i]);
    }
    add_pools_reserves(books, reserved, used);
}

static bool is_on_host(enum category category) {
    return category == CATEGORY_PINNED || category == CATEGORY_MANAGED;
}

static int64_t sum_on_devices(const struct books *books) {
    int64_t sum = 0;
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        sum += is_on_host(category) ? 0 : books->parts[category].bytes;
    return sum;
}

static int64_t sum_of(const int64_t overheads[OVERHEAD_COUNT]) {
    int64_t sum = 0;
    for (int i = 0; i < OVERHEAD_COUNT; i++)
        sum += overheads[i];
    return sum;
}

static void add_overheads(struct books *books, const int64_t overheads[OVERHEAD_COUNT]) {
    static const enum category categories[OVERHEAD_COUNT] = {
        [OVERHEAD_CONTEXT] = CATEGORY_CONTEXT,
        [OVERHEAD_MODULES] = CATEGORY_CODE,
        [OVERHEAD_STREAMS] = CATEGORY_STREAMS,
        [OVERHEAD_GRAPHS] = CATEGORY_GRAPHS,
        [OVERHEAD_POOL_RESERVE] = CATEGORY_RESERVE,
        [OVERHEAD_FIRST_LAUNCH] = CATEGORY_CODE,
        [OVERHEAD_KERNEL_STACKS] = CATEGORY_KERNEL_STACKS};
    for (int i = 0; i < OVERHEAD_COUNT; i++)
        if (i == OVERHEAD_POOL_RESERVE && overheads[i])
            add_item(books, 0, NO_SITE,
                     (struct portion){CATEGORY_RESERVE, "the driver", {(uint64_t)overheads[i], 0}});
        else
            books->parts[categories[i]].bytes += overheads[i];
}

/* What was measured at the first launch includes the rounding up to then. */
static void settle_with_driver(struct books *books, uint64_t driver_bytes, int64_t first_launch) {
    int64_t rest = (int64_t)driver_bytes - sum_on_devices(books);
    int64_t counted_twice = MIN(MAX(-rest, 0), first_launch);
    books->parts[CATEGORY_CODE].bytes -= counted_twice;
    books->parts[CATEGORY_UNEXPLAINED].bytes = rest + counted_twice;
}

static int largest_item_first(const void *left, const void *right) {
    const struct account_item *a = left, *b = right;
    int order = larger_first(a->held.bytes, b->held.bytes);
    return order ? order : a->site - b->site;
}

static int largest_part_first(const void *left, const void *right) {
    const struct account_part *a = left, *b = right;
    int order = a->is_beside - b->is_beside;
    order = order ? order
                  : (a->category == CATEGORY_UNEXPLAINED) - (b->category == CATEGORY_UNEXPLAINED);
    order = order ? order : larger_first((uint64_t)a->bytes, (uint64_t)b->bytes);
    return order ? order : (int)a->category - (int)b->category;
}

static void close_books(struct books *books, struct account *account) {
    account->parts = report_alloc(books->report, CATEGORY_COUNT, sizeof *account->parts);
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        struct account_part part = books->parts[category];
        key_index_free(&books->keys[category]);
        if (!part.bytes || (category == CATEGORY_ROUNDING && !account->is_drivers))
            continue;
        part.category = category;
        part.is_beside = account->is_drivers && is_on_host(category);
        if (part.item_count)
            qsort(part.items, part.item_count, sizeof *part.items, largest_item_first);
        part.item_count = MIN(part.item_count, MOST_ITEMS);
        account->total_bytes += part.is_beside ? 0 : (uint64_t)part.bytes;
        account->parts[account->part_count++] = part;
    }
    qsort(account->parts, account->part_count, sizeof *account->parts, largest_part_first);
}

static bool is_near(int64_t bytes, uint64_t driver_bytes) {
    return bytes - bytes / DRIVER_TOLERANCE <= (int64_t)driver_bytes;
}

/* The recorder books what a call cost only after the reading that showed it. If no lower reading
 * has followed, what it has booked since is part of the highest. */
static void find_overheads_at_highest(const struct report *report, int64_t tracked,
                                      int64_t overheads[OVERHEAD_COUNT]) {
    const struct peak_facts *facts = &report->peak_facts;
    const struct sample *last = latest_sample(report, GAUGE_DRIVER);
    for (int i = 0; i < OVERHEAD_COUNT; i++)
        overheads[i] = MAX(report->footprint.overheads[i], facts->overheads_at_highest[i]);
    if ((last && last->time > facts->highest_time &&
         (uint64_t)last->bytes[GAUGE_DRIVER] < facts->highest_bytes) ||
        !is_near(tracked + sum_of(overheads), facts->highest_bytes))
        memcpy(overheads, facts->overheads_at_highest, sizeof facts->overheads_at_highest);
}

/* The driver's figure is sampled, so it can miss a brief peak. It can also be highest when there
 * are more contexts, graphs or modules, and fewer blocks. */
static void account_for_peak(struct report *report, struct account *account) {
    const struct peak_facts *facts = &report->peak_facts;
    struct books books = {.report = report};
    add_sites(&books, at_peak);
    int64_t tracked = sum_on_devices(&books);
    int64_t at_highest[OVERHEAD_COUNT];
    find_overheads_at_highest(report, tracked, at_highest);
    int64_t own = sum_of(facts->overheads_at_peak), sampled = sum_of(at_highest);
    account->time = facts->block_peak_time &&
                            report->totals.judged.peak_in_use_bytes != report->totals.peak_bytes
                        ? facts->block_peak_time
                        : report->totals.peak_time;
    account->is_drivers = facts->highest_bytes || facts->overheads_at_peak[OVERHEAD_CONTEXT];
    account->is_estimate = account->is_drivers && !is_near(tracked + own, facts->highest_bytes);
    const int64_t *overheads =
        account->is_estimate || own > sampled ? facts->overheads_at_peak : at_highest;
    if (account->is_drivers && !account->is_estimate &&
        !is_near(tracked + sum_of(overheads), facts->highest_bytes)) {
        close_books(&books, &(struct account){0});
        books = (struct books){.report = report};
        add_sites(&books, at_highest_reading);
        account->time = facts->highest_time;
    } else {
        find_large_blocks(report, account, false);
    }
    if (account->is_drivers)
        add_overheads(&books, overheads);
    if (account->is_drivers && !account->is_estimate)
        settle_with_driver(&books, facts->highest_bytes, overheads[OVERHEAD_FIRST_LAUNCH]);
    close_books(&books, account);
}

/* The layout is that of the last failure. A pool's own comes after the driver's refusals. */
static const struct finding *last_failure(const struct report *report) {
    const struct finding *last = NULL;
    for (const struct finding *it = report->findings; it < report->findings + report->finding_count;
         it++)
        if (it->type == FINDING_ALLOCATION_FAILURE && (it->pool != NO_POOL || it->judged.matters) &&
            (!last || it->work_after < last->work_after ||
             (it->work_after == last->work_after && it->pool != NO_POOL)))
            last = it;
    return last;
}

static const struct finding *refusal_behind(const struct report *report,
                                            const struct finding *failure) {
    for (const struct finding *it = report->findings; it < report->findings + report->finding_count;
         it++)
        if (it->type == FINDING_ALLOCATION_FAILURE && it->pool == NO_POOL &&
            (it == failure ||
             (failure->pool != NO_POOL && it->work_after <= failure->work_after + 1)))
            return it;
    return NULL;
}

static void find_host_limit(const struct footprint *footprint, uint64_t wanted,
                            struct account *account) {
    int64_t room = footprint->container_limit_bytes - footprint->container_used_bytes;
    bool is_container = footprint->container_limit_bytes >= 0 &&
                        footprint->container_used_bytes >= 0 && (uint64_t)MAX(room, 0) < wanted;
    bool is_host =
        footprint->host_available_bytes >= 0 && (uint64_t)footprint->host_available_bytes < wanted;
    account->limit = is_container ? LIMIT_CONTAINER : is_host ? LIMIT_HOST : LIMIT_UNKNOWN;
    account->limit_bytes = is_container ? footprint->container_limit_bytes
                           : is_host    ? footprint->host_total_bytes
                                        : UNKNOWN_BYTES;
}

static void find_limit(const struct report *report, const struct finding *failure,
                       struct account *account) {
    const struct finding *refusal = refusal_behind(report, failure);
    const struct peak_facts *facts = &report->peak_facts;
    uint64_t size = largest_device_bytes(report);
    bool shares_host = false;
    for (size_t i = 0; i < report->device_count; i++)
        shares_host |= report->devices[i].shares_host_memory;
    uint64_t wanted = refusal ? MAX(refusal->bytes, failure->bytes) : failure->bytes;
    uint64_t own = MAX(facts->refused_bytes, account->total_bytes);
    uint64_t others = facts->refused_device_bytes - MIN(own, facts->refused_device_bytes);
    account->limit = LIMIT_UNKNOWN;
    account->limit_bytes = UNKNOWN_BYTES;
    if (!refusal && (!size || wanted <= size)) {
        account->limit = LIMIT_CAP;
    } else if (shares_host || (refusal && strstr(refusal->api, "Host"))) {
        find_host_limit(&report->footprint, wanted, account);
    } else if (size && (wanted > size || own + wanted > size - size / DRIVER_TOLERANCE)) {
        account->limit = LIMIT_DEVICE;
        account->limit_bytes = (int64_t)size;
    } else if (size && own + others + wanted > size - size / DRIVER_TOLERANCE) {
        account->limit = LIMIT_OTHER_PROCESSES;
        account->limit_bytes = (int64_t)others;
    }
}

static void account_for_failure(struct report *report, struct account *account) {
    const struct peak_facts *facts = &report->peak_facts;
    const struct finding *failure = last_failure(report);
    if (!failure)
        return;
    struct books books = {.report = report};
    add_sites(&books, at_failure);
    account->finding = (int)(failure - report->findings);
    account->time = failure->seconds;
    account->is_drivers = facts->overheads_at_failure[OVERHEAD_CONTEXT];
    if (account->is_drivers)
        add_overheads(&books, facts->overheads_at_failure);
    /* A pool gives back what it can between the driver's refusal and its own. */
    account->is_estimate =
        account->is_drivers && (failure->pool != NO_POOL || failure->count > 1 ||
                                !is_near(sum_on_devices(&books), facts->refused_bytes));
    if (account->is_drivers && !account->is_estimate)
        settle_with_driver(&books, facts->refused_bytes,
                           facts->overheads_at_failure[OVERHEAD_FIRST_LAUNCH]);
    close_books(&books, account);
    find_large_blocks(report, account, true);
    find_limit(report, failure, account);
}

void judge_accounts(struct report *report) {
    if (report->since_mark)
        return;
    for (struct site *site = report->sites; site < report->sites + report->site_count; site++) {
        struct portion portions[MOST_PORTIONS];
        portions_of(report, site, site->at_peak.bytes ? site->at_peak : site->pile.top, portions);
        site->judged.category =
            site_is_seen_reserve(report, site) ? CATEGORY_RESERVE : portions->category;
    }
    report->judged.peak = report->judged.failure = no_account;
    account_for_peak(report, &report->judged.peak);
    account_for_failure(report, &report->judged.failure);
}
