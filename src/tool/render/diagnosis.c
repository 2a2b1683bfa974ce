/* The few sentences that open a report: what is wrong, where, how fast, and what to do. */
#include "tool/base/figures.h"
#include "tool/judge/entries.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"
#include "tool/render/account_words.h"
#include "tool/render/circumstances.h"
#include "tool/render/explain.h"
#include "tool/render/leak_words.h"
#include "tool/render/wording.h"

#include <string.h>

enum { MAX_LEAKS_NAMED = 3, MAX_FINDINGS_NAMED = 2 };

static const int64_t large_host_bytes = 512 << 20;

static void say(struct report *report, const char *sentence) {
    for (size_t i = 0; i < report->judged.diagnosis.count; i++)
        if (strcmp(report->judged.diagnosis.items[i], sentence) == 0)
            return;
    if (*sentence)
        report_add_text(report, &report->judged.diagnosis, sentence);
}

/* Each item of the diagnosis is one problem: its evidence and advice follow it in the same item. */
static void go_on(struct report *report, const char *sentence) {
    if (!*sentence || !report->judged.diagnosis.count)
        return;
    const char **item = &report->judged.diagnosis.items[report->judged.diagnosis.count - 1];
    *item = report_format(report, "%s %s", *item, sentence);
}

static void say_limit(struct report *report, enum kind kind, const struct trend *trend) {
    if (trend->seconds_to_limit <= 0)
        return;
    bool is_over = report_has_ended(report);
    go_on(report, report_format(report, "At %s the %s %s out of memory in %s.",
                                say_rate(report, kind, trend), trend->limit,
                                is_over ? "would have run" : "runs",
                                format_duration(trend->seconds_to_limit).text));
}

/* A program that catches the error would otherwise never learn what caused it. */
static void say_caught_failure(struct report *report, const struct entry *entry) {
    const struct account *account = &report->judged.failure;
    const struct finding *failure =
        account->finding < 0 ? NULL : &report->findings[account->finding];
    if (!failure || failure->judged.matters || failure->judged.suppressed ||
        !entry->site->share_at_failure.held.bytes || entry->size.bytes < failure->bytes)
        return;
    go_on(report, report_format(report, "Memory ran out %s, and the program caught the error.",
                                say_stack_place(report, &failure->stack)));
    go_on(report, say_limit_hit(report));
}

/* What tells it from another entry of the same line, where no holder does; or "". */
static const char *say_caller(struct report *report, struct entries entries,
                              const struct entry *entry) {
    const struct stack *stack = &entry->site->stack;
    const struct holder *holder = site_holder(entry->site);
    int line = entry->site->judged.user_frame;
    if (line < 0 || (holder && holder_is_named(holder)))
        return "";
    for (const struct entry *other = entries.items; other < entries.items + entries.count;
         other++) {
        if (other->standing != entry->standing || other->site->kind != entry->site->kind ||
            !stack_has_line_of(&other->site->stack, &stack->frames[line]))
            continue;
        for (const struct frame *frame = stack->frames + line; frame < stack->frames + stack->count;
             frame++)
            if (frame->is_user && !stack_has_line_of(&other->site->stack, frame))
                return report_format(report, " These are from the call at %s.",
                                     say_location(report, frame));
    }
    return "";
}

static void say_entry(struct report *report, struct entries entries, const struct entry *entry) {
    say(report, report_format(report, "%s%s", describe_leak(report, entry),
                              say_caller(report, entries, entry)));
    go_on(report, say_circumstances(report, entry));
}

static void say_leaks(struct report *report, struct entries entries, enum standing standing,
                      size_t *named) {
    for (size_t i = 0; i < entries.count && *named < MAX_LEAKS_NAMED; i++) {
        const struct entry *entry = &entries.items[i];
        if (entry->standing != standing)
            continue;
        say_entry(report, entries, entry);
        const char *excess = say_over_baseline(report, entry->site);
        if (*excess)
            go_on(report, report_format(report, "That is %s.", excess));
        if ((*named)++)
            continue;
        say_caught_failure(report, entry);
        if (entry->live.count)
            say_limit(report, entry->site->kind, &entry->trend);
        go_on(report, entry_advice(entry));
    }
}

static size_t count_leaks(struct entries entries) {
    size_t count = 0;
    while (count < entries.count && entries.items[count].standing <= STANDING_UNRELEASED)
        count++;
    return count;
}

static void say_findings(struct report *report, enum finding_type type) {
    size_t named = 0;
    for (size_t i = 0; i < report->finding_count && named < MAX_FINDINGS_NAMED; i++) {
        const struct finding *finding = &report->findings[i];
        if (finding->type != type || !finding->judged.matters)
            continue;
        say(report, finding->judged.message);
        if (!named++)
            go_on(report, finding->judged.advice);
    }
}

static void say_untracked_growth(struct report *report) {
    enum gauge gauge = report->judged.unexplained_growth;
    if (gauge == GAUGE_COUNT)
        return;
    const struct trend *trend = &report->footprint.judged.trends[gauge];
    bool may_be_buffers = gauge == GAUGE_HEAP && heap_includes_buffers(report);
    const char *subject = gauge == GAUGE_DRIVER ? "The driver's figure for this process"
                          : may_be_buffers      ? "The host's anonymous memory"
                          : gauge == GAUGE_HEAP ? "The host's heap"
                                                : "The host's shared memory";
    say(report,
        report_format(report,
                      "%s is growing by %s, to %s, and tracked GPU memory does not explain it.",
                      subject, format_byte_rate(trend->bytes_per_second).text,
                      format_bytes((uint64_t)latest_sample(report, gauge)->bytes[gauge]).text));
    say_limit(report, KIND_DEVICE, trend);
    go_on(report, gauge == GAUGE_DRIVER
                      ? "Look for growing streams, graphs or modules, or a graphics or video API."
                  : may_be_buffers
                      ? "Camera and video buffers count there too: look for an NvBufSurface that "
                        "is never destroyed. If it is none, try heaptrack or memray."
                      : "Look for it with heaptrack, or in Python with memray.");
}

static void say_blind_spots(struct report *report) {
    for (size_t i = 0; i < report->judged.blind_spots.count; i++)
        say(report, report_format(report, "This report is incomplete: %s",
                                  report->judged.blind_spots.items[i]));
    if (report->totals.dropped)
        say(report, report_format(report,
                                  "This report is incomplete: there was no room to record %s "
                                  "objects. GPULEAK_LEDGER_DIR can name a larger volume.",
                                  format_count(report->totals.dropped).text));
}

static const char *say_healthy(struct report *report, struct entries entries) {
    if (!report->site_count)
        return "Nothing was checked: the program made no GPU object.";
    if (report->judged.is_in_doubt)
        return "Nothing is known to leak.";
    if (report->reason == REASON_EXIT || !entries.count)
        return report->totals.judged.suppressed.count ? "No leaks but those that are suppressed."
                                                      : "No leaks.";
    return "Nothing is growing.";
}

static const char *say_named_holder(struct report *report, const struct site *site,
                                    struct amount whole) {
    return site_holder(site) && holder_is_named(site_holder(site))
               ? say_kept_by(report, site, whole)
               : "";
}

/* Whatever grows is in the opening, whatever else was found. */
static void say_growth(struct report *report, struct entries entries) {
    size_t count = 0;
    for (const struct entry *entry = entries.items; entry < entries.items + entries.count;
         entry++) {
        if (entry->standing != STANDING_GROWING || count++ >= MAX_LEAKS_NAMED)
            continue;
        say_entry(report, entries, entry);
        go_on(report, entry->trend.evidence);
        go_on(report, entry->site->judged.advice);
    }
    if (count > MAX_LEAKS_NAMED)
        say(report, report_format(report, "%s more growing.",
                                  count == MAX_LEAKS_NAMED + 1
                                      ? "There is 1"
                                      : report_format(report, "There are %s",
                                                      format_count(count - MAX_LEAKS_NAMED).text)));
}

static void say_still_held(struct report *report, struct entries entries) {
    const struct entry *largest = NULL;
    struct amount rest = {0};
    for (const struct entry *entry = entries.items; entry < entries.items + entries.count; entry++)
        if (entry->standing == STANDING_STILL_HELD && largest)
            amount_add(&rest, entry->size);
        else if (entry->standing == STANDING_STILL_HELD)
            largest = entry;
    if (!largest || !largest->site->holder_count)
        return;
    const struct site *site = largest->site;
    say(report, report_format(report, "Still held: %s keeps %s from %s %s.",
                              say_holder(report, site->holders),
                              say_site_amount(report, site, largest->size), site->api,
                              say_place(report, site)));
    if (rest.count)
        go_on(report,
              report_format(report, "Other variables keep %s more.", say_objects(report, rest)));
}

/* The large piles that are no leak, or are not known to be one. */
static void say_large_piles(struct report *report, bool is_healthy) {
    size_t named = 0;
    for (size_t i = 0; i < report->site_count && named < MAX_FINDINGS_NAMED; i++) {
        const struct site *site = &report->sites[i];
        const struct trend *trend = &site->judged.trend;
        bool is_earlier = trend->conclusion == CONCLUSION_EARLIER;
        if (!site_is_notable(report, site) || !(is_earlier || is_healthy))
            continue;
        const char *title = is_earlier                       ? "Earlier"
                            : site_is_in_doubt(report, site) ? "Out of sight"
                                                             : "Behind the peak";
        struct amount size = pile_size(&site->pile);
        say(report,
            report_format(report, "%s: %s from %s %s%s. %s", title,
                          say_site_amount(report, site, size), site->api, say_place(report, site),
                          say_named_holder(report, site, size), trend->evidence));
        named++;
    }
}

static void say_maybe_lost(struct report *report) {
    for (size_t i = 0, named = 0; i < report->site_count && named < MAX_FINDINGS_NAMED; i++) {
        const struct site *site = &report->sites[i];
        if (!site_may_be_lost(report, site))
            continue;
        say(report, report_format(report,
                                  "It ended without shutting Python down, and no variable was "
                                  "found for all of the %s from %s %s.",
                                  say_site_amount(report, site, site_unreleased(site)), site->api,
                                  say_place(report, site)));
        named++;
    }
}

static void say_pools(struct report *report) {
    for (size_t i = 0; i < report->pool_count; i++) {
        const struct pool *pool = &report->pools[i];
        const char *advice = library_named(pool->name)->pool_advice;
        if (pool->is_seen || !pool->peak_reserved_bytes)
            continue;
        say(report,
            report_format(report, "The %s in %s could not be seen into.",
                          format_bytes(pool->peak_reserved_bytes).text, say_pool(report, pool)));
        if (!report->pools_requested && library_named(pool->name)->block_noun)
            go_on(report, "GPULEAK_POOLS is off.");
        else if (advice && !pool->is_on_host)
            go_on(report, advice);
    }
    for (size_t i = 0; i < report->finding_count; i++)
        if (report->findings[i].type == FINDING_POOL_RESERVE && !report->findings[i].judged.matters)
            say(report, report->findings[i].judged.message);
}

static void say_unexplained(struct report *report) {
    int64_t bytes = large_unexplained_part(report);
    if (bytes && report->judged.unexplained_growth != GAUGE_DRIVER)
        say(report,
            report_format(
                report,
                "Of the %s that the driver counts, %s is unexplained: no call that gpuleak saw "
                "asked for it.",
                format_bytes((uint64_t)latest_sample(report, GAUGE_DRIVER)->bytes[GAUGE_DRIVER])
                    .text,
                format_bytes((uint64_t)bytes).text));
}

/* The answer to "why is it so big?" */
static void say_where_memory_is(struct report *report, struct entries entries) {
    const struct entry *largest = NULL;
    for (size_t i = 0; i < entries.count; i++)
        if (entries.items[i].live.bytes > (largest ? largest->live.bytes : 0) &&
            !site_is_seen_reserve(report, entries.items[i].site))
            largest = &entries.items[i];
    if (largest && largest->site->judged.owner == OWNER_POOL)
        say(report,
            report_format(report, "The most is in %s's pool.", largest->site->judged.library));
    else if (largest)
        say(report,
            report_format(report, "The most is held %s: %s from %s%s.",
                          say_callers(report, largest->site),
                          say_site_amount(report, largest->site, largest->live), largest->site->api,
                          say_named_holder(report, largest->site, largest->live)));
}

static void say_footprint(struct report *report) {
    const struct footprint *footprint = &report->footprint;
    const struct sample *sample = latest_sample(report, GAUGE_DRIVER);
    /* With two parts, only "tracked" has a name. */
    if (!sample || footprint->judged.part_count <= 2 ||
        footprint->judged.parts[0].bytes > sample->bytes[GAUGE_DRIVER] / 2)
        return;
    /* The figure is stale if the named parts come to far more. */
    if (footprint->judged.parts[footprint->judged.part_count - 1].bytes <
        -sample->bytes[GAUGE_DRIVER] / 20)
        return;
    const char *parts = "";
    for (size_t i = 0; i < footprint->judged.part_count; i++)
        if (footprint->judged.parts[i].bytes > sample->bytes[GAUGE_DRIVER] / 20)
            parts = say_next(
                report, parts,
                report_format(report, "%s %s", footprint->judged.parts[i].name,
                              format_bytes((uint64_t)footprint->judged.parts[i].bytes).text));
    if (*parts)
        say(report, report_format(report, "The driver counts %s: %s.",
                                  format_bytes((uint64_t)sample->bytes[GAUGE_DRIVER]).text, parts));
}

static void say_host(struct report *report) {
    const struct sample *sample = latest_sample(report, GAUGE_RESIDENT);
    if (!sample || sample->bytes[GAUGE_RESIDENT] < large_host_bytes ||
        (uint64_t)sample->bytes[GAUGE_RESIDENT] / 4 < report->totals.peak_bytes ||
        sample->bytes[GAUGE_HEAP] < 0 || sample->bytes[GAUGE_LIBRARIES] < 0)
        return;
    say(report,
        report_format(report, "The host holds %s: %s %s, libraries %s.",
                      format_bytes((uint64_t)sample->bytes[GAUGE_RESIDENT]).text, say_heap(report),
                      format_bytes((uint64_t)sample->bytes[GAUGE_HEAP]).text,
                      format_bytes((uint64_t)sample->bytes[GAUGE_LIBRARIES]).text));
}

void explain_diagnosis(struct report *report) {
    struct entries entries = entries_of(report, report);
    size_t leaks = count_leaks(entries);
    size_t named = 0;
    report->judged.diagnosis = (struct text_list){0};
    /* A check since a mark is not about what happened before it. */
    if (!report->since_mark) {
        say_findings(report, FINDING_ALLOCATION_FAILURE);
        say_leaks(report, entries, STANDING_PILED_UP, &named);
        say_findings(report, FINDING_FAILED_RELEASE);
    }
    say_leaks(report, entries, STANDING_UNRELEASED, &named);
    if (leaks > named)
        say(report,
            report_format(report, "There %s %s more leak%s.", leaks - named == 1 ? "is" : "are",
                          format_count(leaks - named).text, leaks - named == 1 ? "" : "s"));
    size_t faults = report->judged.diagnosis.count;
    say_growth(report, entries);
    size_t growths = report->judged.diagnosis.count - faults;
    if (!report->since_mark)
        say_untracked_growth(report);
    say_blind_spots(report);
    bool is_healthy = report->judged.diagnosis.count == growths;
    if (report->since_mark) {
        say(report, is_healthy ? "Nothing was left behind." : "");
        return;
    }
    say_findings(report, FINDING_POOL_RESERVE);
    say_findings(report, FINDING_QUEUED);
    say_findings(report, FINDING_LATE_RELEASE);
    say_findings(report, FINDING_CHURN);
    if (is_healthy && !growths)
        say(report, say_healthy(report, entries));
    say_still_held(report, entries);
    say_unexplained(report);
    if (is_healthy) {
        say_maybe_lost(report);
        say_pools(report);
    }
    say_large_piles(report, is_healthy);
    if (peak_is_much_idle(report))
        say(report, report_format(report, "Idle: %s", say_idle(report, report)));
    if (!is_healthy)
        return;
    if (report->reason != REASON_EXIT)
        say_where_memory_is(report, entries);
    say_footprint(report);
    say_host(report);
}
