/* Why memory ran out, and why a pool reserves more than it uses. */
#include "tool/base/figures.h"
#include "tool/known/libraries.h"
#include "tool/model/sites.h"
#include "tool/render/account_words.h"
#include "tool/render/leak_words.h"
#include "tool/render/wording.h"

enum { MANY_STREAMS = 4 };

/* The account is of one failure. */
static bool is_accounted_for(const struct report *report, const struct finding *finding) {
    return finding - report->findings == report->judged.failure.finding;
}

static const char *say_cause(struct report *report, const struct finding *finding) {
    return is_accounted_for(report, finding) ? say_why_it_failed(report) : "";
}

static const struct site *site_that_pins_most(const struct report *report, int pool) {
    const struct site *best = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        struct pool_share share = report->sites[i].share_at_failure;
        if (report->sites[i].pool == pool && share.pinned_bytes > share.held.bytes + most) {
            best = &report->sites[i];
            most = share.pinned_bytes - share.held.bytes;
        }
    }
    return best;
}

static const char *reserve_advice(const struct pool *pool) {
    const char *advice = library_named(pool->name)->reserve_advice;
    return advice && !pool->is_on_host ? advice : "";
}

static void explain_pool_failure(struct report *report, struct finding *finding,
                                 const char *times) {
    const struct pool *pool = &report->pools[finding->pool];
    const struct pool_layout *layout = &pool->layout_at_failure;
    const struct site *pinning = site_that_pins_most(report, finding->pool);
    bool is_fragmented = pinning &&
                         layout->occupied_bytes >= layout->in_use_bytes + finding->bytes &&
                         layout->occupied_bytes - layout->in_use_bytes > layout->in_use_bytes / 4;
    finding->judged.message = report_format(
        report, "Out of memory%s %s: %s was asked for %s%s%s.",
        is_fragmented ? " by fragmentation" : "", say_stack_place(report, &finding->stack),
        say_pool(report, pool), format_bytes(finding->bytes).text, times,
        layout->occupied_bytes ? report_format(report, ", and its largest free piece was %s",
                                               format_bytes(layout->largest_free_bytes).text)
                               : "");
    finding->judged.advice =
        is_fragmented
            ? report_format(
                  report,
                  "%s in use pins %s of segments. The blocks that pin the most were made %s.%s%s",
                  format_bytes(layout->in_use_bytes).text,
                  format_bytes(layout->occupied_bytes).text, say_place_and_source(report, pinning),
                  say_after(report, " ",
                            is_accounted_for(report, finding) ? say_limit_hit(report) : ""),
                  say_after(report, " ", reserve_advice(pool)))
            : say_cause(report, finding);
}

void explain_allocation_failure(struct report *report, struct finding *finding) {
    const char *times =
        finding->count > 1 ? report_format(report, " %s", say_times(report, finding->count)) : "";
    if (finding->pool != NO_POOL) {
        explain_pool_failure(report, finding, times);
        return;
    }
    const char *request = finding->bytes ? report_format(report, " asked for %s and",
                                                         format_bytes(finding->bytes).text)
                                         : "";
    finding->judged.message = report_format(report, "Out of memory: %s %s%s failed%s%s.",
                                            finding->api, say_stack_place(report, &finding->stack),
                                            request, times, say_error(report, finding));
    finding->judged.advice = say_cause(report, finding);
}

static const char *say_why_reserved(struct report *report, const struct pool *pool,
                                    const struct site *site) {
    const char *place = say_place(report, site);
    if (site->pool != NO_POOL)
        return report_format(report, "Small blocks made %s pin large segments.", place);
    if (report->stream_count >= MANY_STREAMS &&
        pool->layout.idle.count >= 2 * pool->layout.idle_sizes)
        return report_format(report,
                             "It keeps free blocks for each of many streams, most of them for what "
                             "is made %s: use fewer streams.",
                             place);
    return report_format(report,
                         "The sizes that are asked for keep changing %s, so its free blocks do not "
                         "fit: pad them to a few sizes.",
                         place);
}

void explain_reserve(struct report *report, struct finding *finding) {
    const struct pool *pool = &report->pools[finding->pool];
    const char *figures = report_format(report, "%s for at most %s in use",
                                        format_bytes(pool->peak_reserved_bytes).text,
                                        format_bytes(pool->peak_in_use_bytes).text);
    finding->judged.message =
        finding->judged.matters
            ? report_format(report,
                            "The reserve of %s keeps growing, though what is in use does not: %s.",
                            say_pool(report, pool), figures)
            : report_format(report, "The reserve of %s has levelled off, at %s: that is healthy.",
                            say_pool(report, pool), figures);
    finding->judged.advice =
        report_format(report, "%s%s", say_why_reserved(report, pool, &report->sites[finding->site]),
                      say_after(report, " ", reserve_advice(pool)));
}
