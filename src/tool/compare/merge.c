/* Takes from each report the little that a merge needs. */
#include "tool/compare/keys.h"
#include "tool/compare/merge_state.h"
#include "tool/judge/classify.h"
#include "tool/model/holders.h"
#include "tool/model/names.h"

#include <string.h>

static const char *copy_text(struct merge *merge, const char *text) {
    return *text ? report_text(merge->report, text, strlen(text)) : "";
}

static struct stack copy_stack(struct merge *merge, struct stack stack) {
    struct stack copy = stack;
    copy.frames = report_alloc(merge->report, stack.count, sizeof *copy.frames);
    for (size_t i = 0; i < stack.count; i++) {
        copy.frames[i] = stack.frames[i];
        copy.frames[i].function = copy_text(merge, stack.frames[i].function);
        copy.frames[i].file = copy_text(merge, stack.frames[i].file);
        copy.frames[i].module = copy_text(merge, stack.frames[i].module);
    }
    return copy;
}

static struct holder *copy_holder(struct merge *merge, const struct holder *holder) {
    struct holder *copy = report_alloc(merge->report, 1, sizeof *copy);
    *copy = *holder;
    copy->name = copy_text(merge, holder->name);
    copy->local_of = copy_text(merge, holder->local_of);
    copy->path = copy_text(merge, holder->path);
    copy->cycle = copy_text(merge, holder->cycle);
    copy->steps = report_alloc(merge->report, holder->step_count, sizeof *copy->steps);
    for (size_t i = 0; i < holder->step_count; i++)
        copy->steps[i] =
            (struct step){holder->steps[i].type, copy_text(merge, holder->steps[i].name)};
    return copy;
}

void member_list_add(struct merge *merge, struct member_list *list, unsigned member) {
    list->items = report_grow(merge->report, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = member;
}

static unsigned newest_member(const struct merge *merge) {
    return merge->member_count - 1;
}

/* Returns whether the report is the latest of its process so far. */
static bool add_member(struct merge *merge, const struct report *report) {
    struct member added = {
        .key = key_of_process(&report->process),
        .rank = report->process.rank,
        .pid = report->process.pid,
        .host = copy_text(merge, report->process.host),
        .time = report->time,
        .number = report->number,
        .live_bytes = report->totals.live_bytes,
        .peak_bytes = report->totals.peak_bytes,
        .dropped = report->totals.dropped,
    };
    for (size_t i = 0; i < merge->member_count; i++) {
        struct member *other = &merge->members[i];
        if (other->key != added.key || other->is_superseded)
            continue;
        added.is_superseded =
            added.time == other->time ? added.number < other->number : added.time < other->time;
        other->is_superseded = !added.is_superseded;
    }
    merge->members = report_grow(merge->report, merge->members, merge->member_count, sizeof added);
    merge->members[merge->member_count++] = added;
    return !added.is_superseded;
}

static struct tally *tally_of(struct merge *merge, const struct site *site) {
    uint64_t key = key_of_entry(site);
    struct tally *tally = NULL;
    HASH_FIND(hh, merge->tallies, &key, sizeof key, tally);
    if (tally)
        return tally;
    tally = report_alloc(merge->report, 1, sizeof *tally);
    tally->key = key;
    tally->stack_key = key_with_stack(0, &site->stack);
    site_copy_identity(&tally->site, site);
    tally->site.api = copy_text(merge, site->api);
    tally->site.judged.library = copy_text(merge, site->judged.library);
    tally->site.stack = copy_stack(merge, site->stack);
    tally->site.judged.advice = "";
    HASH_ADD(hh, merge->tallies, key, sizeof key, tally);
    return tally;
}

static void add_site(struct merge *merge, const struct report *report, const struct site *site) {
    struct tally *tally = tally_of(merge, site);
    const struct holder *holder = site_holder(site);
    if (holder &&
        (!tally->site.holder_count || holder->kept.bytes > tally->site.holders->kept.bytes)) {
        tally->site.holders = copy_holder(merge, holder);
        tally->site.holder_count = 1;
    }
    const struct site *blamed = site_to_blame(report, site);
    if (blamed != site)
        tally->held_by = tally_of(merge, blamed);
    else
        tally->is_its_own |= site->live.count > 0;
    tally->site.judged.suppressed &= site->judged.suppressed;
    if (!*tally->site.judged.advice)
        tally->site.judged.advice = copy_text(merge, site->judged.advice);
    tally->stacks_differ |= key_with_stack(0, &site->stack) != tally->stack_key;
    /* Some ranks may lack the evidence that an inner frame is only a helper. */
    int helpers = 0;
    for (int i = 0; i < site->judged.user_frame; i++)
        helpers += site->stack.frames[i].is_user;
    if (helpers > tally->helper_frames)
        tally->helper_frames = helpers;
    if (site->live.bytes)
        tally->site.memory = site->memory;

    unsigned member = newest_member(merge);
    if (!tally->share_count || tally->shares[tally->share_count - 1].member != member)
        tally->shares =
            report_grow(merge->report, tally->shares, tally->share_count++, sizeof(struct share));
    struct share *share = &tally->shares[tally->share_count - 1];
    share->member = member;
    amount_add(&share->live, site->live);
    share->allocations += site->allocations;
    share->bytes_per_second += (float)site->judged.trend.bytes_per_second;
    share->count_per_second += (float)site->judged.trend.count_per_second;
    if (site->judged.trend.verdict > share->verdict)
        share->verdict = site->judged.trend.verdict;
    if (site->judged.trend.conclusion > share->conclusion)
        share->conclusion = site->judged.trend.conclusion;
}

/* Adds the newest member to the note with this key. A new note gets this text. */
static struct note *add_note(struct merge *merge, enum note_type type, uint64_t key,
                             const char *text) {
    struct note *note = NULL;
    HASH_FIND(hh, merge->notes, &key, sizeof key, note);
    if (!note) {
        note = report_alloc(merge->report, 1, sizeof *note);
        *note = (struct note){.key = key, .type = type, .text = copy_text(merge, text)};
        HASH_ADD(hh, merge->notes, key, sizeof key, note);
    }
    struct member_list *members = &note->members;
    if (!members->count || members->items[members->count - 1] != newest_member(merge))
        member_list_add(merge, members, newest_member(merge));
    return note;
}

static void add_sentence(struct merge *merge, enum note_type type, const char *text) {
    add_note(merge, type, key_with_text(type, text), text);
}

static void add_finding(struct merge *merge, const struct report *report,
                        const struct finding *finding) {
    struct tally *site =
        finding->site == NO_SITE ? NULL : tally_of(merge, &report->sites[finding->site]);
    uint64_t key = key_with_stack(key_with_text(0, finding->api), &finding->stack);
    key = key_with_number(key_with_number(key, finding->type), site ? site->key : 0);
    struct note *note = add_note(merge, NOTE_FINDING, key, finding->judged.message);
    if (note->finding.api) {
        note->finding.judged.suppressed &= finding->judged.suppressed;
        return;
    }
    note->site = site;
    if (finding->holder != NO_SITE)
        note->holder = tally_of(merge, &report->sites[finding->holder]);
    note->finding = *finding;
    note->finding.pool = NO_POOL;
    note->finding.api = copy_text(merge, finding->api);
    note->finding.error_name = copy_text(merge, finding->error_name);
    note->finding.judged.advice = copy_text(merge, finding->judged.advice);
    note->finding.stack = copy_stack(merge, finding->stack);
}

static void add_notes(struct merge *merge, const struct report *report) {
    enum gauge growing = report->judged.unexplained_growth;
    if (report->reason == REASON_ABRUPT)
        add_sentence(merge, NOTE_ABRUPT, "");
    if (growing == GAUGE_DRIVER)
        add_sentence(merge, NOTE_DRIVER_GROWS, "");
    else if (growing != GAUGE_COUNT)
        add_sentence(merge, NOTE_HOST_GROWS, "");
    for (size_t i = 0; i < report->judged.blind_spots.count; i++)
        add_sentence(merge, NOTE_BLIND_SPOT, report->judged.blind_spots.items[i]);
    for (size_t i = 0; i < report->finding_count; i++)
        add_finding(merge, report, &report->findings[i]);
}

static void describe_job(struct merge *merge, const struct report *report) {
    struct report *merged = merge->report;
    struct process *job = &merged->process;
    if (merge->member_count == 1) {
        merged->reason = report->reason;
        job->started = copy_text(merge, report->process.started);
        job->command_count = report->process.command_count;
        job->command = report_alloc(merged, job->command_count, sizeof *job->command);
        for (size_t i = 0; i < job->command_count; i++)
            job->command[i] = copy_text(merge, report->process.command[i]);
    }
    if (report->process.rank_count > job->rank_count)
        job->rank_count = report->process.rank_count;
    if (report->time > merged->time) {
        merged->time = report->time;
        merged->reason = report->reason;
    }
}

void merge_add(struct merge *merge, const struct report *report) {
    if (!add_member(merge, report))
        return;
    describe_job(merge, report);
    for (size_t i = 0; i < report->site_count; i++)
        add_site(merge, report, &report->sites[i]);
    add_notes(merge, report);
}

struct merge *merge_new(void) {
    struct report *report = report_new();
    struct merge *merge = report_alloc(report, 1, sizeof *merge);
    merge->report = report;
    return merge;
}

void merge_free(struct merge *merge) {
    if (!merge)
        return;
    HASH_CLEAR(hh, merge->tallies);
    HASH_CLEAR(hh, merge->notes);
    report_free(merge->report);
}
