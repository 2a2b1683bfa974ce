#include "tool/render/account_words.h"

#include "tool/base/figures.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"
#include "tool/render/wording.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *say_category(enum category category) {
    static const char *const titles[CATEGORY_COUNT] = {
        [CATEGORY_WEIGHTS] = "weights",
        [CATEGORY_GRADIENTS] = "gradients",
        [CATEGORY_OPTIMIZER] = "optimizer state",
        [CATEGORY_ACTIVATIONS] = "activations kept for backward()",
        [CATEGORY_KV_CACHE] = "caches of keys and values",
        [CATEGORY_TEMPORARIES] = "temporaries",
        [CATEGORY_DATA] = "your data",
        [CATEGORY_PINNED] = "pinned memory",
        [CATEGORY_MANAGED] = "managed memory",
        [CATEGORY_WORKSPACES] = "libraries' workspaces",
        [CATEGORY_UNSEEN_POOL] = "pools that could not be seen into",
        [CATEGORY_RESERVE] = "reserved, and not in use",
        [CATEGORY_CONTEXT] = "the CUDA context",
        [CATEGORY_CODE] = "kernels' code, and the driver's buffers for it",
        [CATEGORY_STREAMS] = "streams",
        [CATEGORY_GRAPHS] = "CUDA graphs",
        [CATEGORY_KERNEL_STACKS] = "kernels' stacks",
        [CATEGORY_ROUNDING] = "rounding up to the driver's pages",
        [CATEGORY_UNEXPLAINED] = "unexplained",
    };
    return titles[category];
}

/* The category says what <parameters> and <gradients> would. */
static const char *say_path(struct report *arena, enum category category, const char *path) {
    const struct spelling *mark =
        &step_spellings[category == CATEGORY_WEIGHTS ? STEP_PARAMETERS : STEP_GRADIENTS];
    size_t length = strlen(path), tail = strlen(mark->before);
    return length > tail && strcmp(path + length - tail, mark->before) == 0
               ? report_text(arena, path, length - tail)
               : path;
}

/* A cycle's path alone would read like a variable's. */
static const char *say_keeper(struct report *arena, const struct site *site, const char *path) {
    const struct holder *holder = site_holder(site);
    return holder && holder->root == ROOT_CYCLE && strcmp(holder->path, path) == 0
               ? say_holder(arena, holder)
               : path;
}

/* One line of a framework's user makes blocks through many of its calls. */
static const char *say_making(struct report *arena, const struct site *site) {
    const char *place = say_callers(arena, site);
    if (site->is_released)
        place = report_format(arena, "%s (released, and held by commands)", place);
    for (size_t i = 0; i < site->survivor_count && site->live.count == 1; i++)
        if (*site->survivors[i].label)
            place = report_format(arena, "%s \"%s\"", place, site->survivors[i].label);
    return site->pool == NO_POOL ? report_format(arena, "%s %s", site->api, place)
                                 : report_format(arena, "made %s", place);
}

const char *say_item(struct report *arena, const struct report *report, enum category category,
                     const struct account_item *item) {
    if (item->site == NO_SITE)
        return report_format(arena, "%s%s's pool", category == CATEGORY_RESERVE ? "" : "spare in ",
                             item->holder);
    const char *making = say_making(arena, &report->sites[item->site]);
    if (!*item->holder)
        return making;
    const char *path =
        say_path(arena, category, say_keeper(arena, &report->sites[item->site], item->holder));
    return category >= CATEGORY_DATA && category <= CATEGORY_MANAGED
               ? report_format(arena, "%s, %s", path, making)
               : path;
}

static const char *say_shape(struct report *arena, const struct large_block *block) {
    const char *sizes = "";
    for (size_t i = 0; i < block->shape.count; i++)
        sizes = say_next(arena, sizes, report_format(arena, "%" PRIu64, block->shape.items[i]));
    return *sizes
               ? report_format(arena, "[%s]%s ", sizes, say_after(arena, " ", block->element_type))
               : "";
}

const char *say_large_block(struct report *arena, const struct report *report,
                            const struct large_block *block) {
    const struct site *site = &report->sites[block->site];
    const char *keeper =
        block->category == CATEGORY_DATA && *block->holder ? "" : say_category(block->category);
    if (*block->holder)
        keeper = say_next(
            arena, keeper,
            report_format(arena, "kept by %s", say_path(arena, block->category, block->holder)));
    return report_format(arena, "%sfrom %s%s %s: %s", say_shape(arena, block),
                         block->is_made_in_backward ? "the backward of " : "",
                         *block->layer ? block->layer : site->api, say_place(arena, site), keeper);
}

static const char *say_last_use(struct report *arena, const struct saving *saving) {
    int frame = innermost_user_frame(&saving->last_use);
    if (saving->was_used_in_backward)
        return " in backward()";
    return frame < 0 ? ""
                     : report_format(arena, " at %s",
                                     say_location(arena, &saving->last_use.frames[frame]));
}

const char *say_saving(struct report *arena, const struct report *report,
                       const struct account *account, const struct saving *saving) {
    const struct site *site = &report->sites[saving->site];
    struct figure idle = format_bytes(saving->idle.bytes);
    /* A stray address in a kernel's arguments can make one of its lives look longer. */
    const char *saved =
        report_format(arena, "%s%s", saving->saved_bytes < saving->idle.bytes ? "at least " : "",
                      format_bytes(saving->saved_bytes).text);
    const char *path = say_path(arena, saving->category, saving->holder);
    const char *place = say_last_use(arena, saving);
    if (account->finding >= 0)
        return report_format(arena, "%s (%s) was last used%s: delete it there, if it is done with.",
                             path, idle.text, *place ? place : " earlier");
    if (saving->category == CATEGORY_GRADIENTS && !saving->is_never_used)
        return report_format(arena,
                             "The gradients%s (%s) are last used%s, but live through the peak. "
                             "Calling zero_grad() right after that would lower it by %s.",
                             say_after(arena, " of ", path), idle.text, *place ? place : " earlier",
                             saved);
    const char *subject =
        *saving->holder && (saving->category != CATEGORY_DATA || !saving->is_never_used)
            ? report_format(arena, "%s (%s)", path, idle.text)
        : *saving->holder
            ? report_format(arena, "%s (%s, %s)", path, idle.text, say_making(arena, site))
            : report_format(arena, "%s %s%s", idle.text, site->pool == NO_POOL ? "from " : "",
                            say_making(arena, site));
    if (saving_is_hindsight(saving))
        return report_format(
            arena,
            "%s is in %s blocks that were not used again. Releasing each after its "
            "last use would lower the peak by %s.",
            subject, format_count(saving->idle.count).text, saved);
    if (saving->is_never_used)
        return report_format(
            arena, "%s %s. Making it only when it is needed would lower the peak by %s.", subject,
            report_has_ended(report) ? "is never used" : "has not been used", saved);
    return report_format(
        arena,
        "%s is last used%s, but lives through the peak. %s it there would lower the peak by %s.",
        subject, *place ? place : " earlier", site->pool != NO_POOL ? "Deleting" : "Releasing",
        saved);
}

const char *say_idle(struct report *arena, const struct report *report) {
    const struct account *peak = &report->judged.peak;
    struct figure never = format_bytes(peak->never_used_bytes);
    struct figure past = format_bytes(peak->past_use_bytes);
    const char *verb = report_has_ended(report) ? "was never used" : "has not been used";
    if (peak->never_used_bytes && peak->past_use_bytes)
        return report_format(arena, "%s of the peak %s, and %s was past its last use.", never.text,
                             verb, past.text);
    if (peak->never_used_bytes)
        return report_format(arena, "%s of the peak %s.", never.text, verb);
    return peak->past_use_bytes
               ? report_format(arena, "%s of the peak was past its last use.", past.text)
               : "";
}

static const struct account_part *part_of(const struct account *account, enum category category) {
    for (size_t i = 0; i < account->part_count; i++)
        if (account->parts[i].category == category)
            return &account->parts[i];
    return NULL;
}

static uint64_t bytes_of(const struct account *account, enum category category) {
    const struct account_part *part = part_of(account, category);
    return part && part->bytes > 0 ? (uint64_t)part->bytes : 0;
}

static const char *say_largest_item(struct report *report, const struct account *account) {
    const struct account_part *best = NULL;
    uint64_t in_use = 0;
    for (const struct account_part *part = account->parts;
         part < account->parts + account->part_count; part++) {
        if (part->category >= CATEGORY_RESERVE || !part->item_count || part->items->site == NO_SITE)
            continue;
        in_use += (uint64_t)part->bytes;
        best = !best || part->items->held.bytes > best->items->held.bytes ? part : best;
    }
    if (!best)
        return "This process held no tracked memory.";
    const struct account_item *item = best->items;
    const struct site *site = &report->sites[item->site];
    if (best->category < CATEGORY_DATA)
        return report_format(report, "Of the %s in use, %s was %s%s%s.", format_bytes(in_use).text,
                             format_bytes(item->held.bytes).text, say_category(best->category),
                             *item->holder ? ", held by " : ", ",
                             say_item(report, report, best->category, item));
    return report_format(
        report, "Of the %s in use, %s came from %s %s%s.", format_bytes(in_use).text,
        say_site_amount(report, site, item->held), site->api, say_place(report, site),
        best->category <= CATEGORY_MANAGED
            ? say_after(report, ", kept by ", say_keeper(report, site, item->holder))
            : "");
}

const char *say_limit_hit(struct report *report) {
    const struct account *account = &report->judged.failure;
    struct figure bytes =
        format_bytes(account->limit_bytes < 0 ? 0 : (uint64_t)account->limit_bytes);
    const struct finding *failure = &report->findings[account->finding];
    if (account->limit == LIMIT_CAP && failure->pool != NO_POOL) {
        const struct pool *pool = &report->pools[failure->pool];
        const char *setting = library_named(pool->name)->cap_setting;
        return report_format(report, "The limit was not the device, but the cap on %s%s.",
                             say_pool(report, pool),
                             setting ? report_format(report, " (%s)", setting) : "");
    }
    if (account->limit == LIMIT_OTHER_PROCESSES)
        return report_format(
            report, "It would have fitted, but other processes held %s of the device.", bytes.text);
    if (account->limit == LIMIT_CAP || account->limit == LIMIT_UNKNOWN)
        return "";
    return report_format(report, "The limit was the %s's %s.", limit_names[account->limit],
                         bytes.text);
}

struct change {
    uint64_t bytes;
    const char *sentence;
};

static int largest_first(const void *left, const void *right) {
    return larger_first(((const struct change *)left)->bytes,
                        ((const struct change *)right)->bytes);
}

static struct change change_of(struct report *report, uint64_t bytes, const char *text) {
    return (struct change){
        bytes, report_format(report, "%s would free %s.", text, format_bytes(bytes).text)};
}

static uint64_t leaked_at_failure(const struct report *report) {
    uint64_t bytes = 0;
    for (const struct site *site = report->sites; site < report->sites + report->site_count; site++)
        if (site->judged.standing == STANDING_PILED_UP)
            bytes += site->share_at_failure.held.bytes;
    return bytes;
}

/* Only a change that frees what was asked for is worth naming. */
static const char *say_changes(struct report *report, const struct account *account) {
    enum { MOST_NAMED = 2 };
    uint64_t wanted = report->findings[account->finding].bytes;
    uint64_t leaked = leaked_at_failure(report);
    if (leaked && leaked >= wanted)
        return "Mending the leak would make room.";
    uint64_t of_batch =
        bytes_of(account, CATEGORY_ACTIVATIONS) + bytes_of(account, CATEGORY_KV_CACHE);
    bool has_model = of_batch || part_of(account, CATEGORY_WEIGHTS);
    of_batch += has_model ? bytes_of(account, CATEGORY_TEMPORARIES) : 0;
    struct change changes[] = {
        {of_batch / 2 + (of_batch ? wanted / 2 : 0),
         report_format(report, "Half the batch would need about %s less.",
                       format_bytes(of_batch / 2 + wanted / 2).text)},
        change_of(report, bytes_of(account, CATEGORY_OPTIMIZER) / 4 * 3, "An 8-bit optimizer"),
        change_of(report, bytes_of(account, CATEGORY_WEIGHTS) / 2, "Weights of half the width"),
        {account->saving_count ? account->savings->saved_bytes : 0,
         account->saving_count ? say_saving(report, report, account, account->savings) : ""},
    };
    qsort(changes, sizeof changes / sizeof *changes, sizeof *changes, largest_first);
    const char *text = "";
    for (size_t i = 0; i < MOST_NAMED && changes[i].bytes && changes[i].bytes >= wanted; i++)
        text = report_format(report, "%s%s%s", text, i ? " " : "", changes[i].sentence);
    return text;
}

const char *say_why_it_failed(struct report *report) {
    const struct account *account = &report->judged.failure;
    return report_format(report, "%s%s%s", say_largest_item(report, account),
                         say_after(report, " ", say_limit_hit(report)),
                         say_after(report, " ", say_changes(report, account)));
}
