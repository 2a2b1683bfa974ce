#include "tool/render/leak_words.h"

#include "shared/pile.h"
#include "tool/base/figures.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"
#include "tool/render/wording.h"

#include <string.h>
#include <sys/param.h>

static const char *const remedies[CAUSE_COUNT] = {
    [CAUSE_VARIABLE] = "Delete the variable when it is done with.",
    [CAUSE_CONTAINER] = "Take each one out when it is done with, or limit the container.",
    [CAUSE_DICT] = "Delete each entry when it is done with, or limit the dict.",
    [CAUSE_VIEW] = "What is kept is a small view, which holds all of its block: keep a copy, such "
                   "as x.clone().",
    [CAUSE_AUTOGRAD] = "A tensor with a graph keeps all that backward() would need: keep x.item() "
                       "or x.detach(), or compute it under torch.no_grad().",
    [CAUSE_GARBAGE] = "Break the cycle, with a weakref or by deleting the attribute, or call "
                      "gc.collect() now and then.",
    [CAUSE_EXCEPTION] = "An exception keeps the locals of every frame in its traceback: keep its "
                        "text, or call traceback.clear_frames.",
    [CAUSE_LRU_CACHE] = "The cache keeps its results and its arguments, self among them: give it a "
                        "maxsize, or use functools.cached_property.",
    [CAUSE_CLOSURE] = "A function keeps the variables that it closes over: drop the function, or "
                      "let it close over less.",
    [CAUSE_DEFAULT_ARGUMENT] =
        "A default argument is made once and shared by every call: use None as the default.",
    [CAUSE_HOOK] =
        "Each hook keeps what it closes over: register it once, or call remove() on its handle.",
    [CAUSE_NOTEBOOK] =
        "A notebook keeps each cell's result: end the cell with a semicolon, or run %reset -f out.",
    [CAUSE_COMPILE_CACHE] = "A compiled function keeps its constants: pass them as arguments, or "
                            "clear the framework's cache.",
    [CAUSE_NATIVE] = "No Python variable leads to them: look for a library's cache, or a reference "
                     "that C code never gave back.",
    [CAUSE_EXPRESSION] =
        "They are in a list or dict that an expression builds, or that native code "
        "holds: keep only what is needed of each.",
    [CAUSE_PARAMETERS] =
        "Take each layer or adapter out of the model when it is done with, or let go of the model.",
    [CAUSE_GRADIENTS] = "Call zero_grad(set_to_none=True).",
    [CAUSE_OPTIMIZER] = "An optimizer remembers every parameter that it has had: delete the state "
                        "of one that you replace, or let go of the optimizer.",
    [CAUSE_SHARED_CYCLE] = "Make one link of the cycle a weak_ptr.",
};

static const char *const remedies_by_contents[CONTENTS_COUNT] = {
    [CONTENTS_MODELS] = "Each item is a whole model: let go of it and of its optimizer, and keep "
                        "only its scores, or its state_dict() on the CPU.",
    [CONTENTS_OPTIMIZERS] = "Each item is an optimizer, with its state: let go of it and of its "
                            "model when they are done with.",
    [CONTENTS_KV_CACHES] = "Each item is a cache of keys and values: drop it when its request or "
                           "session ends, or limit how many are kept.",
};

/* Nothing happens by itself to a bare handle that is dropped. */
static const char *advise_on_handles(struct report *report, const struct site *site,
                                     const struct holder *holder) {
    const char *call = release_call(site);
    if (holder->cause == CAUSE_VARIABLE || holder->cause == CAUSE_NATIVE)
        return say_how_to_release(report, site);
    if (holder->cause == CAUSE_GARBAGE)
        return "The collector does not see GPU memory, and so is in no hurry: release each one "
               "yourself, as in a close() that try-with-resources calls.";
    if (!call || holder->cause == CAUSE_SHARED_CYCLE)
        return remedies[holder->cause];
    return report_format(report,
                         "When each is done with, release it with %s and take it out; or limit the "
                         "container.",
                         call);
}

/* Many blocks under a path of names alone: a step of it repeats. */
static bool is_chain(const struct holder *holder) {
    return holder->cause == CAUSE_CONTAINER && !holder_has_step(holder, STEP_ITEM) &&
           holder_plain_steps(holder) == holder->step_count;
}

const char *advise_on_holder(struct report *report, const struct site *site,
                             const struct holder *holder) {
    if (holder->cause == CAUSE_GLOBAL)
        return report_format(
            report, "%s held by the global %s. %s%s", site->live.count == 1 ? "It is" : "They are",
            holder->path, say_how_to_release(report, site),
            starts_with(site->api, "cuda") ? " Do so before main returns: a global's destructor "
                                             "runs after the CUDA runtime has shut down."
                                           : "");
    if (holder->bound)
        return report_format(report, "At its bound of %s entries it would not fit: lower that.",
                             format_count(holder->bound).text);
    if (holder->language != LANGUAGE_PYTHON)
        return advise_on_handles(report, site, holder);
    const struct library *library = library_of_site(site);
    if (library->release_queue && strstr(holder->path, library->release_queue))
        return library->queue_advice;
    if (holder->is_bare_handle && counterpart_call(site))
        return report_format(report, "%s These are bare addresses: each also needs a call of %s.",
                             remedies[holder->cause], counterpart_call(site));
    bool is_in_container = holder->cause == CAUSE_CONTAINER || holder->cause == CAUSE_DICT;
    if (is_in_container && holder->contents)
        return remedies_by_contents[holder->contents];
    if (is_chain(holder))
        return "Each one refers to another, so the first keeps them all: cut the link to those "
               "that are done with.";
    bool are_arrays =
        site->memory != MEMORY_NONE && !site_is_called_through(site, library->bare_calls);
    const char *value = is_in_container && are_arrays ? library->block_advice : NULL;
    return report_format(report, "%s%s", remedies[holder->cause],
                         say_after(report, " ", value ? value : ""));
}

static const char *with_source(struct report *report, const char *place, const struct site *site) {
    const char *source = site->judged.source;
    return *source && !strchr(source, '`') ? report_format(report, "%s: `%s`", place, source)
                                           : place;
}

const char *say_place_and_source(struct report *report, const struct site *site) {
    return with_source(report, say_place(report, site), site);
}

/* The stacks of a thin leak have only their innermost line in common. */
static const char *place_of(struct report *report, const struct entry *entry) {
    const struct site *last = &report->sites[entry->members[entry->member_count - 1]];
    const char *place = say_place(report, entry->site);
    const char *innermost = say_stack_place(report, &last->stack);
    bool is_shared = strcmp(innermost, say_stack_place(report, &entry->site->stack)) == 0;
    return is_shared && strcmp(place, say_place(report, last)) != 0 ? innermost : place;
}

static bool is_released_now(const struct entry *entry) {
    return entry->standing == STANDING_PILED_UP && entry->trend.verdict != VERDICT_GROWING &&
           entry->live.count <= entry->size.count / 2;
}

static const char *say_state(struct report *report, const struct entry *entry) {
    const char *state =
        report->since_mark ? "made since the mark and still live" : "never released";
    if (entry->site->is_released)
        state = "released, but held by commands that can never run";
    else if (is_released_now(entry))
        state = "which have been released since";
    else if (entry->standing == STANDING_PILED_UP)
        state = report_has_ended(report) ? "which piled up to the end" : "and still piling up";
    else if (entry->release_failed)
        state = "whose release failed";
    if (!entry->held_bytes)
        return state;
    return report_format(report, "%s, which keeps %s alive", state,
                         format_bytes(entry->held_bytes).text);
}

/* Of the entry's own line, which one caller after another may have gone on with. */
static uint64_t count_calls_in_turn(const struct report *report, const struct entry *entry) {
    int line = innermost_user_frame(&entry->site->stack);
    uint64_t calls = 0;
    for (size_t i = 0; line >= 0 && i < entry->member_count; i++) {
        const struct site *site = &report->sites[entry->members[i]];
        bool is_new =
            site->pile.calls && stack_has_line_of(&site->stack, &entry->site->stack.frames[line]);
        for (size_t j = 0; is_new && j < i; j++)
            is_new = piles_rose_apart(&site->pile, &report->sites[entry->members[j]].pile);
        calls += is_new ? site->pile.calls : 0;
    }
    return calls;
}

/* ", 4.8 MiB in each of 30 calls", where that can be told; or "". */
static const char *say_each(struct report *report, const struct entry *entry) {
    uint64_t calls = entry->site->pile.calls;
    if (calls < 2 || !entry->size.bytes || entry->pile.kept.count != entry->size.count ||
        entry->site->memory == MEMORY_BORROWED)
        return "";
    /* What came before those calls, or after them, is none of theirs. */
    uint64_t bytes = entry->size.bytes;
    for (size_t i = 0; i < entry->member_count; i++) {
        const struct pile *part = &report->sites[entry->members[i]].pile;
        bytes -= piles_rose_apart(part, &entry->site->pile) ? MIN(part->kept.bytes, bytes) : 0;
    }
    uint64_t each = bytes / calls, all_calls = count_calls_in_turn(report, entry);
    return report_format(
        report, "%s in each of %s calls", format_bytes(each).text,
        format_count(each * all_calls == entry->size.bytes ? all_calls : calls).text);
}

/* "599 were never used again", if that is what makes it a leak; or "". */
static const char *say_unused(struct report *report, const struct entry *entry) {
    uint64_t count =
        entry->pile.unused.count < entry->size.count ? entry->pile.unused.count : entry->size.count;
    if (entry->standing != STANDING_PILED_UP || 2 * count <= entry->size.count ||
        count <= entry->pile.used_count)
        return "";
    if (count == entry->size.count)
        return "none was used again";
    return report_format(report, "%s were never used again", format_count(count).text);
}

static bool is_all_plain(const struct holder *holder) {
    return holder_plain_steps(holder) == holder->step_count;
}

/* The holder of an entry whose sites are different parts of each item is the item. */
static struct holder common_holder(struct report *report, const struct entry *entry) {
    struct holder common = *site_holder(entry->site);
    size_t item = holder_find_step(&common, STEP_ITEM);
    for (size_t i = 0; item < holder_plain_steps(&common) && i < entry->member_count; i++) {
        const struct holder *other = site_holder(&report->sites[entry->members[i]]);
        if (other && is_all_plain(&common) && is_all_plain(other) &&
            key_with_holder(0, other, other->step_count) !=
                key_with_holder(0, &common, common.step_count)) {
            common.step_count = item + 1;
            holder_spell(report, &common);
            break;
        }
    }
    return common;
}

/* A notebook's cell is meant to leave its variables to the next. */
static bool is_cells_result(const struct report *report, const struct site *site) {
    for (size_t i = 0; report->since_mark && i < site->stack.count; i++)
        if (frame_is_cell(&site->stack.frames[i]))
            return site->judged.trend.conclusion != CONCLUSION_LEAK;
    return false;
}

/* What a path ends in, such as its tensors' graphs, is kept by the same variable as the rest. */
static bool is_part_of(const struct holder *part, const struct holder *whole) {
    if (whole->cause == CAUSE_GARBAGE)
        return part->cause == CAUSE_GARBAGE;
    size_t count = holder_plain_steps(whole);
    return part->step_count >= count &&
           key_with_holder(0, part, count) == key_with_holder(0, whole, count);
}

static const char *say_size(struct report *report, const struct entry *entry) {
    bool is_estimate = entry->pile.is_estimate && entry->pile.kept.count == entry->size.count;
    return report_format(report, "%s%s", is_estimate ? "about " : "",
                         say_site_amount(report, entry->site, entry->size));
}

/* The pile may have grown since the last search, and others may keep some of it. */
static const char *say_seen_amount(struct report *report, const struct entry *entry,
                                   const struct holder *holder) {
    struct amount seen = {0};
    for (size_t i = 0; i < entry->member_count; i++) {
        const struct site *site = &report->sites[entry->members[i]];
        for (size_t j = 0; j < site->holder_count; j++)
            if (is_part_of(&site->holders[j], holder))
                amount_add(&seen, site->holders[j].kept);
    }
    const char *part = say_part(report, seen, entry->size);
    return report_format(report, "%s%s%s", part, *part ? " of " : "", say_size(report, entry));
}

static const char *title_of(const struct report *report, const struct entry *entry) {
    if (entry->standing == STANDING_GROWING)
        return "Growing";
    return is_cells_result(report, entry->site) ? "Left behind" : "Leak";
}

/* The line that fills the holder, unless it is the one that is quoted already; or "". */
static const char *say_filled(struct report *report, const struct site *site) {
    struct source_line filled = site->judged.filled;
    if (!filled.line || strcmp(filled.text, site->judged.source) == 0)
        return "";
    struct frame frame = {
        .file = filled.file, .line = filled.line, .language = site_holder(site)->language};
    const char *place = say_location(report, &frame);
    return strchr(filled.text, '`')
               ? report_format(report, "It is filled at %s.", place)
               : report_format(report, "It is filled at %s: `%s`.", place, filled.text);
}

static const char *describe_kept(struct report *report, const struct entry *entry,
                                 const struct holder *holder) {
    const char *amount = say_seen_amount(report, entry, holder);
    const char *title = title_of(report, entry);
    const char *keeps = is_released_now(entry) ? "kept" : "keeps";
    const char *unused = say_after(report, ", of which ", say_unused(report, entry));
    const char *first = NULL;
    if (holder->cause == CAUSE_GARBAGE)
        first = report_format(report, "%s: garbage that waits for the collector %s %s: %s%s.",
                              title, keeps, amount, holder->path,
                              say_after(report, ", in a cycle through ", holder->cycle));
    else if (holder_has_step(holder, STEP_UNTYPED))
        first = report_format(report, "%s: %s, reachable from %s%s.", title, amount,
                              say_holder(report, holder), unused);
    else
        first = report_format(report, "%s: %s %s %s%s.", title, say_holder(report, holder), keeps,
                              amount, unused);
    const char *place = place_of(report, entry);
    if (strcmp(place, say_place(report, entry->site)) == 0)
        place = with_source(report, place, entry->site);
    return report_format(report, "%s%s %s made %s%s.%s", first,
                         say_after(report, " ", say_filled(report, entry->site)),
                         entry->size.count == 1 ? "It was" : "They were", place,
                         say_after(report, ", ", say_each(report, entry)),
                         is_released_now(entry) ? " They have been released since." : "");
}

static const char *describe_cause(struct report *report, const struct entry *entry) {
    const struct site *site = entry->site;
    const struct holder *holder = site_holder(site);
    const char *place = place_of(report, entry);
    const char *size = say_size(report, entry);
    const char *each = say_after(report, ", ", say_each(report, entry));
    if (holder && holder_is_named(holder)) {
        struct holder common = common_holder(report, entry);
        return describe_kept(report, entry, &common);
    }
    if (site->judged.owner == OWNER_POOL)
        return report_format(report, "%s: %s's pool keeps growing %s: %s so far.",
                             title_of(report, entry), site->judged.library,
                             site->judged.user_frame < 0 ? "in a thread of its own" : place,
                             format_bytes(entry->size.bytes + entry->held_bytes).text);
    if (entry->standing == STANDING_GROWING)
        return report_format(report, "Growing %s: %s from %s%s.", place, size, site->api, each);
    const char *unused = say_unused(report, entry);
    if (*unused)
        return report_format(report, "Leak %s: %s from %s piled up%s, and %s.%s", place, size,
                             site->api, each, unused,
                             is_released_now(entry) ? " They have been released since." : "");
    if (entry->freed_at_shutdown && *entry->freed_at_shutdown->judged.message)
        return entry->freed_at_shutdown->judged.message;
    return report_format(report, "Leak %s: %s from %s, %s.", place, size, site->api,
                         say_state(report, entry));
}

/* Mending the first container would leave this one's part of the pile. */
static const char *say_second_container(struct report *report, const struct site *site) {
    for (const struct holder *it = site->holders; it < site->holders + site->holder_count; it++)
        if (site->pile.kept.count && it->container && it->container != site->holders->container &&
            it->kept.count >= PILE_LEAST && !is_part_of(it, site->holders))
            return report_format(report, "Some of them are in %s.", say_holder(report, it));
    return "";
}

/* What is known of a leak that no one holder keeps; or "". */
static const char *say_lost(struct report *report, const struct entry *entry) {
    const struct site *site = entry->site;
    const struct holder *overwritten = site_overwritten_holder(site);
    if (entry->standing > STANDING_GROWING)
        return "";
    if (site_holder(site))
        return say_second_container(report, site);
    if (site_largest_holder(site))
        return report_format(report, "Several holders keep them, such as %s and %s.",
                             say_holder(report, &site->holders[0]),
                             say_holder(report, &site->holders[1]));
    if (overwritten)
        return report_format(report, "Only the newest is still in %s: each new one overwrites it.",
                             say_holder(report, overwritten));
    if (site->was_searched_fully && !site_is_left_to_python(site) && site->searched_count > 1 &&
        4 * site_held(site).count < site->searched_count && !site->retain_count)
        return "No variable that gpuleak can see points to them.";
    return "";
}

const char *describe_leak(struct report *report, const struct entry *entry) {
    const struct holder *holder = site_holder(entry->site);
    const char *more = holder && holder->lacks_types ? "Build with -g to get the whole path."
                                                     : say_lost(report, entry);
    const char *text =
        report_format(report, "%s%s", describe_cause(report, entry), say_after(report, " ", more));
    if (entry->driver_bytes > (int64_t)entry->size.bytes / 10 && entry->driver_bytes >= 1 << 20)
        text = report_format(report, "%s The driver took %s more along with them.", text,
                             format_bytes((uint64_t)entry->driver_bytes).text);
    return text;
}
