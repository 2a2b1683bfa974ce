/* What the searches for holders found. */
#include "tool/load/reader_parts.h"

#include "shared/path.h"
#include "tool/base/key_index.h"
#include "tool/model/holders.h"

#include <sys/param.h>

/* Takes the name at the start of a packed path, or of what is left of one. */
static const char *take_name(struct report *report, const char **packed) {
    const char *start = *packed;
    while (**packed && !path_starts_step(**packed))
        ++*packed;
    return report_text(report, start, (size_t)(*packed - start));
}

static void unpack(struct report *report, struct holder *holder, const char *packed) {
    enum { MOST_STEPS = 256 };
    holder->name = take_name(report, &packed);
    while (*packed && *packed <= STEP_COUNT && holder->step_count < MOST_STEPS) {
        enum step_type type = (enum step_type)(*packed++ - 1);
        holder_add_step(report, holder, type, take_name(report, &packed));
    }
    holder_spell(report, holder);
}

const char *reading_path(struct reading *reading, ledger_ref ref) {
    struct holder holder = {.root = ROOT_GLOBAL};
    unpack(reading->report, &holder, reading_string(reading, ref));
    return holder.path;
}

/* A cycle without a name of its own starts at the holder's root. */
static const char *spell_cycle(struct report *report, const char *root, const char *packed) {
    struct holder cycle = {.root = ROOT_CYCLE, .path = ""};
    if (*packed)
        unpack(report, &cycle,
               path_starts_step(*packed) ? report_format(report, "%s%s", root, packed) : packed);
    return cycle.path;
}

static bool is_of_a_holder(const struct ledger_note *note) {
    return (note->key.type == NOTE_KEPT_BY || note->key.type == NOTE_KEPT_AT_PEAK) &&
           note->key.fault < CAUSE_COUNT && (uint32_t)note->key.error < ROOT_COUNT &&
           note->language < LANGUAGE_COUNT;
}

static struct holder holder_of(struct reading *reading, const struct ledger_note *note) {
    const char *detail = reading_string(reading, note->key.api);
    bool is_cycle = note->key.error == ROOT_CYCLE;
    struct holder holder = {
        .language = note->language,
        .root = (enum root)note->key.error,
        .local_of = is_cycle ? "" : detail,
        .lacks_types = note->lacks_types,
        .is_bare_handle = note->is_bare_handle,
        .is_in_array = note->is_in_array,
        .cause = note->key.fault,
        .contents = note->contents < CONTENTS_COUNT ? note->contents : CONTENTS_UNKNOWN,
        .kept = {reading_figure(reading, note->bytes), reading_figure(reading, note->count)},
        .bound = note->bound,
        .length = note->length,
    };
    unpack(reading->report, &holder, reading_string(reading, note->key.text));
    holder.cycle = is_cycle ? spell_cycle(reading->report, holder.name, detail) : "";
    return holder;
}

/* The path to a container depends on what was running: `self.rows` may be `log.rows` later. */
static uint64_t key_of_own_name(const struct ledger_note *note, const struct holder *holder) {
    const char *name = holder->name, *before_item = name;
    for (const struct step *step = holder->steps; step < holder->steps + holder->step_count; step++)
        if (step->type == STEP_ITEM)
            before_item = name;
        else
            name = step->name;
    return key_with_text(key_with_number(0, note->key.site), before_item);
}

/* A container inherits this from one of its own name that only earlier searches found. */
static void find_who_has_replaced(struct reading *reading, size_t count) {
    struct key_index names = {0};
    uint64_t *last_search = report_alloc(reading->scratch, count, sizeof *last_search);
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < count; i++) {
            const struct ledger_note *note = ledger_nth(reading->copy, LEDGER_NOTE, i);
            const struct ledger_site *site =
                ledger_entry_at(reading->copy, note->key.site, LEDGER_SITE);
            if (!site || note->key.type != NOTE_KEPT_BY || !reading->holders[i].container)
                continue;
            uint64_t *last =
                &last_search[key_index_add(&names, key_of_own_name(note, &reading->holders[i]))];
            bool has_replaced = note->lost_serial && note->lost_serial < site->lives.newest_serial;
            *last = has_replaced ? MAX(*last, note->last_work) : *last;
            reading->holders[i].has_replaced = has_replaced || (*last && *last < note->last_work);
        }
    key_index_free(&names);
}

void read_holders(struct reading *reading) {
    size_t count = reading->copy->entries[LEDGER_NOTE].count;
    struct key_index containers = {0};
    reading->holders = report_alloc(reading->scratch, count, sizeof *reading->holders);
    for (size_t i = 0; i < count; i++) {
        const struct ledger_note *note = ledger_nth(reading->copy, LEDGER_NOTE, i);
        if (!is_of_a_holder(note))
            continue;
        struct holder *holder = &reading->holders[i];
        *holder = holder_of(reading, note);
        if (holder_is_a_container(holder))
            holder->container = 1 + (uint32_t)key_index_add(&containers, holder_pile_key(holder));
    }
    key_index_free(&containers);
    find_who_has_replaced(reading, count);
}

void reading_add_holder(struct reading *reading, size_t note_index) {
    const struct ledger_note *note = ledger_nth(reading->copy, LEDGER_NOTE, note_index);
    struct holder holder = reading->holders[note_index];
    int index = reading_site(reading, note->key.site);
    const struct ledger_site *entry = ledger_entry_at(reading->copy, note->key.site, LEDGER_SITE);
    if (index == NO_SITE || !is_of_a_holder(note))
        return;
    struct site *site = &reading->report->sites[index];
    site->sightings = report_grow(reading->report, site->sightings, site->sighting_count,
                                  sizeof *site->sightings);
    site->sightings[site->sighting_count++] =
        (struct sighting){note->last_work, (uint64_t)((const char *)note - reading->copy->bytes),
                          holder, note->is_librarys};
    if (note->key.type == NOTE_KEPT_AT_PEAK)
        return;
    if (holder_is_of_a_call(&holder) && note->last_serial < entry->lives.newest_serial &&
        holder.kept.count > site->lives.local_count) {
        site->lives.local_of = holder.local_of;
        site->lives.local_count = holder.kept.count;
    }
    if (note->last_work != entry->walk)
        return;
    site->holders =
        report_grow(reading->report, site->holders, site->holder_count, sizeof *site->holders);
    site->holders[site->holder_count++] = holder;
}
