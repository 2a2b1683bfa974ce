#include "tool/model/model.h"

#include "tool/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const api_names[] = {GPU_APIS(AS_NAME)};
const char *const standing_names[] = {STANDINGS(AS_NAME)};
const char *const kind_names[] = {KINDS(AS_NAME)};
const char *const memory_names[] = {MEMORIES(AS_NAME)};
const char *const language_names[] = {LANGUAGES(AS_NAME)};
const char *const fault_names[] = {RELEASE_FAULTS(AS_NAME)};
const char *const overhead_names[] = {OVERHEADS(AS_NAME)};
const char *const reason_names[] = {REASONS(AS_NAME)};
const char *const verdict_names[] = {VERDICTS(AS_NAME)};
const char *const conclusion_names[] = {CONCLUSIONS(AS_NAME)};
const char *const cause_names[] = {CAUSES(AS_NAME)};
#define AS_PATH_NAME(constant, name, ...) name,
const char *const root_names[] = {ROOTS(AS_PATH_NAME)};
const char *const step_names[] = {STEPS(AS_PATH_NAME)};
const char *const contents_names[] = {CONTENTS(AS_NAME)};
const char *const owner_names[] = {OWNERS(AS_NAME)};
const char *const finding_names[] = {FINDING_TYPES(AS_NAME)};
const char *const unseen_names[] = {UNSEEN_REASONS(AS_NAME)};
const char *const gauge_names[] = {GAUGES(AS_NAME)};
const char *const category_names[] = {CATEGORIES(AS_NAME)};
const char *const limit_names[] = {LIMITS(AS_NAME)};

/* Blocks start small, as some reports are only scratch space. */
enum { ARENA_FIRST_BYTES = 8 * 1024, ARENA_BLOCK_BYTES = 256 * 1024, ARENA_ALIGNMENT = 16 };

struct arena {
    struct arena *previous;
    size_t used, size;
    _Alignas(ARENA_ALIGNMENT) char bytes[];
};

static const struct trend no_trend = {.limit = "", .evidence = ""};

void *report_alloc(struct report *report, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        memory_exhausted();
    bytes = (bytes + ARENA_ALIGNMENT - 1) & ~(size_t)(ARENA_ALIGNMENT - 1);
    struct arena *block = report->arena;
    if (!block || block->size - block->used < bytes) {
        size_t room = block ? 2 * block->size : ARENA_FIRST_BYTES;
        room = room < ARENA_BLOCK_BYTES ? room : ARENA_BLOCK_BYTES;
        room = room > bytes ? room : bytes;
        block = memory_alloc(1, sizeof *block + room);
        block->previous = report->arena;
        block->size = room;
        report->arena = block;
    }
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

const char *report_text(struct report *report, const char *text, size_t length) {
    return memcpy(report_alloc(report, length + 1, 1), text, length);
}

const char *report_format(struct report *report, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = memory_vformat(format, arguments);
    va_end(arguments);
    const char *copy = report_text(report, text, strlen(text));
    free(text);
    return copy;
}

void *report_grow(struct report *report, void *items, size_t count, size_t size) {
    /* The capacity is the next power of two, so it needs no field of its own. */
    if (count & (count - 1)) {
        memset((char *)items + count * size, 0, size);
        return items;
    }
    void *larger = report_alloc(report, count ? 2 * count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

struct site *report_add_site(struct report *report) {
    report->sites = report_grow(report, report->sites, report->site_count, sizeof(struct site));
    struct site *site = &report->sites[report->site_count++];
    site->api = site->phase = site->maker = site->judged.library = site->judged.advice = "";
    site->judged.source = site->lives.local_of = "";
    site->device = site->judged.user_frame = -1;
    site->pool = site->segment_of = NO_POOL;
    site->judged.goes_with = NO_SITE;
    site->judged.category = CATEGORY_DATA;
    site->judged.trend = no_trend;
    return site;
}

struct finding *report_add_finding(struct report *report, enum finding_type type) {
    report->findings =
        report_grow(report, report->findings, report->finding_count, sizeof(struct finding));
    struct finding *finding = &report->findings[report->finding_count++];
    finding->type = type;
    finding->site = finding->holder = NO_SITE;
    finding->pool = NO_POOL;
    finding->api = finding->error_name = finding->judged.message = finding->judged.advice = "";
    return finding;
}

void report_add_notice(struct report *report, enum notice_type type, const char *subject,
                       uint64_t number) {
    report->notices =
        report_grow(report, report->notices, report->notice_count, sizeof *report->notices);
    report->notices[report->notice_count++] =
        (struct notice){type, report_text(report, subject, strlen(subject)), number};
}

void report_add_text(struct report *report, struct text_list *list, const char *text) {
    list->items = report_grow(report, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = text;
}

struct report *report_new(void) {
    struct report *report = memory_alloc(1, sizeof *report);
    report->number = 1;
    report->judged.unexplained_growth = GAUGE_COUNT;
    report->judged.peak = report->judged.failure = no_account;
    report->process = (struct process){
        .host = "", .started = "", .rank = -1, .rank_count = -1, .exit_status = -1};
    struct footprint *footprint = &report->footprint;
    for (int i = 0; i < OVERHEAD_COUNT; i++)
        footprint->overheads[i] = UNKNOWN_BYTES;
    for (int i = 0; i < GAUGE_COUNT; i++)
        footprint->judged.trends[i] = no_trend;
    footprint->rounding_bytes = UNKNOWN_BYTES;
    footprint->container_limit_bytes = footprint->container_used_bytes = UNKNOWN_BYTES;
    footprint->host_total_bytes = footprint->host_available_bytes = UNKNOWN_BYTES;
    return report;
}

void report_free(struct report *report) {
    if (!report)
        return;
    while (report->arena) {
        struct arena *previous = report->arena->previous;
        free(report->arena);
        report->arena = previous;
    }
    free(report);
}
