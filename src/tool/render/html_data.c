#include "tool/render/html_data.h"

#include "tool/base/key_index.h"
#include "tool/model/sites.h"
#include "tool/render/account_words.h"
#include "tool/render/json_writer.h"
#include "tool/render/site_place.h"
#include "tool/render/wording.h"

#include <sys/param.h>

/* A site is minor when it is not among the first, and never made up a thousandth of the peak. */
enum { FIRST_SITES = 200, PEAK_PARTS = 1000, MINOR_BUCKETS = 4 };

struct page {
    FILE *out;
    const struct report *report;
    struct report *scratch;
    struct key_index frame_keys;
    const struct frame **frames;
    const struct field *site_fields, *frame_fields, *bucket_field;
};

static const char *const shown_of_site[] = {"api",
                                            "kind",
                                            "memory",
                                            "owner",
                                            "library",
                                            "phase",
                                            "device",
                                            "suppressed",
                                            "standing",
                                            "category",
                                            "leak",
                                            "leaked",
                                            "kept_by",
                                            "source",
                                            "pool",
                                            "segment_of",
                                            "advice",
                                            "allocations",
                                            "live_count",
                                            "live_bytes",
                                            "smallest_bytes",
                                            "largest_bytes",
                                            "at_peak",
                                            "bytes_change",
                                            "count_change",
                                            "verdict",
                                            "bytes_per_second",
                                            "count_per_second",
                                            "seconds_to_limit",
                                            "limit",
                                            "evidence",
                                            "user_frame",
                                            "frames_truncated",
                                            "retains",
                                            "spread",
                                            NULL};

static size_t index_of_frame(struct page *page, const struct frame *frame) {
    uint64_t key = key_with_text(key_with_text(frame->offset, frame->function), frame->file);
    key = key_with_number(key_with_text(key, frame->module),
                          (uint64_t)frame->line << 1 | frame->is_user);
    size_t known = page->frame_keys.count;
    size_t index = key_index_add(&page->frame_keys, key);
    if (index == known) {
        page->frames = report_grow(page->scratch, page->frames, known, sizeof *page->frames);
        page->frames[index] = frame;
    }
    return index;
}

static void write_member(FILE *out, const struct field *field, const void *holder) {
    if (!field || (field->applies && !field->applies(holder)))
        return;
    fprintf(out, "\"%s\":", field->name);
    json_write_field(out, field, holder);
    fputc(',', out);
}

static void widen(struct bucket *bucket, const struct bucket *next) {
    bucket->last = next->last;
    bucket->events += next->events;
    bucket->min_bytes = MIN(bucket->min_bytes, next->min_bytes);
    bucket->max_bytes = MAX(bucket->max_bytes, next->max_bytes);
    bucket->last_bytes = next->last_bytes;
    bucket->min_count = MIN(bucket->min_count, next->min_count);
    bucket->max_count = MAX(bucket->max_count, next->max_count);
    bucket->last_count = next->last_count;
}

static bool is_minor(const struct report *report, const struct site *site) {
    for (size_t i = 0; i < site->history.count; i++) {
        if (site->history.buckets[i].max_bytes > report->totals.peak_bytes / PEAK_PARTS)
            return false;
    }
    return site - report->sites >= FIRST_SITES;
}

static void write_history(struct page *page, const struct site *site) {
    size_t count = site->history.count;
    size_t step = is_minor(page->report, site) ? (count + MINOR_BUCKETS - 1) / MINOR_BUCKETS : 1;
    for (size_t i = 0; i < count; i += step) {
        struct bucket bucket = site->history.buckets[i];
        for (size_t j = i + 1; j < i + step && j < count; j++)
            widen(&bucket, &site->history.buckets[j]);
        fputs(i ? "," : "", page->out);
        json_write_field(page->out, page->bucket_field, &bucket);
    }
}

/* One site can fill several holders, and a search saw it at only one moment. So each is given the
 * share that it had then. Where the report names one holder, what was not found is theirs too. */
static void write_holder_shares(FILE *out, const struct site *site) {
    struct amount held = site_held(site);
    uint64_t sought = site_holder(site) ? held.count : MAX(held.count, site->searched_count);
    for (size_t i = 0, written = 0; i < site->holder_count && held.count; i++) {
        const struct holder *holder = &site->holders[i];
        if (!holder_is_named(holder) || holder->cause == CAUSE_OVERWRITTEN)
            continue;
        double share = held.bytes ? (double)holder->kept.bytes / (double)held.bytes
                                  : (double)holder->kept.count / (double)held.count;
        fputs(written++ ? ",[" : "[", out);
        json_write_text(out, holder->path);
        fprintf(out, ",%.9g]", share * (double)held.count / (double)sought);
    }
}

static void write_site(struct page *page, const struct site *site) {
    FILE *out = page->out;
    fputc('{', out);
    for (const char *const *name = shown_of_site; *name; name++)
        write_member(out, field_named(page->site_fields, *name), site);
    fputs("\"labels\":[", out);
    for (size_t i = 0, written = 0; i < site->survivor_count; i++) {
        if (!*site->survivors[i].label)
            continue;
        fputs(written++ ? "," : "", out);
        json_write_text(out, site->survivors[i].label);
    }
    fputs("],\"holder_shares\":[", out);
    write_holder_shares(out, site);
    fputs("],\"frames\":[", out);
    for (size_t i = 0; i < site->stack.count; i++)
        fprintf(out, "%s%zu", i ? "," : "", index_of_frame(page, &site->stack.frames[i]));
    fputs("],\"history\":[", out);
    write_history(page, site);
    fputs("]}", out);
}

static void write_frames(struct page *page) {
    for (size_t i = 0; i < page->frame_keys.count; i++) {
        fputs(i ? ",\n{" : "\n{", page->out);
        for (const struct field *field = page->frame_fields; field->name; field++)
            write_member(page->out, field, page->frames[i]);
        fputs("\"place\":", page->out);
        json_write_text(page->out, frame_place(page->frames[i]).text);
        fputc('}', page->out);
    }
}

static void write_listed(FILE *out, size_t index, const char *text) {
    fputs(index ? "," : "", out);
    json_write_text(out, text);
}

/* Of a model's parts, the text names only the holder. The page has room for the line too. */
static void write_item_words(struct page *page, const struct account_part *part) {
    for (size_t i = 0; i < part->item_count; i++) {
        const struct account_item *item = &part->items[i];
        bool lacks_place = item->site != NO_SITE && *item->holder && part->category < CATEGORY_DATA;
        fputs(i ? ",[" : "[", page->out);
        write_listed(page->out, 0, say_item(page->scratch, page->report, part->category, item));
        write_listed(page->out, 1,
                     lacks_place ? say_place(page->scratch, &page->report->sites[item->site]) : "");
        fputc(']', page->out);
    }
}

/* Each list is in the order of the account's own. */
static void write_account_words(struct page *page, const struct account *account) {
    FILE *out = page->out;
    fputs("{\"items\":[", out);
    for (size_t i = 0; i < account->part_count; i++) {
        fputs(i ? ",[" : "[", out);
        write_item_words(page, &account->parts[i]);
        fputc(']', out);
    }
    fputs("],\"largest\":[", out);
    for (size_t i = 0; i < account->largest_count; i++)
        write_listed(out, i, say_large_block(page->scratch, page->report, &account->largest[i]));
    fputs("],\"savings\":[", out);
    for (size_t i = 0; i < account->saving_count; i++)
        write_listed(out, i,
                     say_saving(page->scratch, page->report, account, &account->savings[i]));
    fputs("]}", out);
}

static void write_words(struct page *page) {
    FILE *out = page->out;
    fputs("{\"categories\":{", out);
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        fprintf(out, "%s\"%s\":", category ? "," : "", category_names[category]);
        json_write_text(out, say_category(category));
    }
    fputs("},\"pools\":[", out);
    for (size_t i = 0; i < page->report->pool_count; i++)
        write_listed(out, i, say_pool(page->scratch, &page->report->pools[i]));
    fputs("],\"idle\":", out);
    json_write_text(out, say_idle(page->scratch, page->report));
    fputs(",\"peak\":", out);
    write_account_words(page, &page->report->judged.peak);
    fputs(",\"out_of_memory\":", out);
    write_account_words(page, &page->report->judged.failure);
    fputc('}', out);
}

void html_write_data(FILE *out, const struct report *report) {
    const struct field *sites = field_named(report_fields, "sites");
    struct page page = {
        .out = out,
        .report = report,
        .scratch = report_new(),
        .site_fields = sites->item->members,
        .frame_fields = field_named(sites->item->members, "frames")->item->members,
        .bucket_field = field_named(sites->item->members, "history")->item,
    };
    fprintf(out, "{\"needs_attention\":%s,", report->judged.needs_attention ? "true" : "false");
    for (const struct field *field = report_fields; field->name; field++) {
        if (field != sites)
            write_member(out, field, report);
    }
    fputs("\"words\":", out);
    write_words(&page);
    fputs(",\"sites\":[", out);
    for (size_t i = 0; i < report->site_count; i++) {
        fputs(i ? ",\n" : "\n", out);
        write_site(&page, &report->sites[i]);
    }
    fputs("],\"frames\":[", out);
    write_frames(&page);
    fputs("]}", out);
    key_index_free(&page.frame_keys);
    report_free(page.scratch);
}
