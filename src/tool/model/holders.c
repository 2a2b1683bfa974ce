#include "tool/model/holders.h"

#include "shared/pile.h"
#include "tool/base/key_index.h"

#include <stdio.h>

#define AS_SPELLING(constant, name, before, after) {before, after},
const struct spelling root_spellings[] = {ROOTS(AS_SPELLING)};
const struct spelling step_spellings[] = {STEPS(AS_SPELLING)};

void holder_add_step(struct report *report, struct holder *holder, enum step_type type,
                     const char *name) {
    holder->steps = report_grow(report, holder->steps, holder->step_count, sizeof *holder->steps);
    holder->steps[holder->step_count++] = (struct step){type, name};
}

/* Part 0 is the root, and the steps follow. Returns its length, and writes it if there is room. */
static size_t spell_part(const struct holder *holder, size_t part, char *text, size_t room) {
    struct step step = part ? holder->steps[part - 1] : (struct step){0};
    struct spelling spelling = part ? step_spellings[step.type] : root_spellings[holder->root];
    const char *name = part ? step.name : *holder->name ? holder->name : "unnamed";
    if (part == 1 && step.type == STEP_MEMBER && holder->root == ROOT_RECEIVER &&
        holder->language == LANGUAGE_NATIVE)
        spelling.before = "->";
    return (size_t)snprintf(text, room, "%s%s%s", spelling.before, name, spelling.after);
}

void holder_spell(struct report *report, struct holder *holder) {
    size_t size = 1;
    for (size_t part = 0; part <= holder->step_count; part++)
        size += spell_part(holder, part, NULL, 0);
    char *path = report_alloc(report, size, 1);
    for (size_t part = 0, at = 0; part <= holder->step_count; part++)
        at += spell_part(holder, part, path + at, size - at);
    holder->path = path;
}

struct amount site_held(const struct site *site) {
    struct amount held = {0};
    for (size_t i = 0; i < site->holder_count; i++)
        amount_add(&held, site->holders[i].kept);
    return held;
}

bool holder_is_outdated(const struct site *site, const struct holder *holder) {
    return (holder->cause == CAUSE_NATIVE || holder->cause == CAUSE_EXPRESSION) &&
           site->searched_count && site->searched_count < site->pile.top.count / 4;
}

const struct holder *site_holder(const struct site *site) {
    if (!site->holder_count || site->holders->cause == CAUSE_OVERWRITTEN ||
        holder_is_outdated(site, site->holders))
        return NULL;
    uint64_t count = site_held(site).count;
    count = count > site->searched_count ? count : site->searched_count;
    /* A variable that was written over each time has only the last of many. */
    if (site->holders->cause == CAUSE_GLOBAL && site->live.count > count)
        count = site->live.count + 1;
    return 2 * site->holders->kept.count >= count ? site->holders : NULL;
}

const struct holder *site_largest_holder(const struct site *site) {
    bool is_spread = site->holder_count > 1 && holder_is_named(&site->holders[0]) &&
                     site->holders->kept.count > 1 && site->holders->cause != CAUSE_OVERWRITTEN &&
                     holder_is_named(&site->holders[1]) &&
                     2 * site_held(site).count >= site->searched_count;
    return is_spread ? site->holders : site_holder(site);
}

bool site_is_left_to_the_collector(const struct site *site) {
    const struct holder *holder = site_holder(site);
    /* A call in its first quarter may be a part of the set-up. */
    bool is_collected =
        4 * site->lives.collected_work > 3 * site->lives.first_work + site->lives.last_work;
    return holder && holder->cause == CAUSE_GARBAGE && holder->kept.count >= PILE_LEAST &&
           !is_collected;
}

const struct holder *site_overwritten_holder(const struct site *site) {
    for (size_t i = 0; !site_holder(site) && i < site->holder_count; i++)
        if (site->holders[i].cause == CAUSE_OVERWRITTEN)
            return &site->holders[i];
    return NULL;
}

bool holder_is_named(const struct holder *holder) {
    return holder->cause != CAUSE_NATIVE && holder->cause != CAUSE_EXPRESSION &&
           holder->cause != CAUSE_GLOBAL;
}

bool holder_is_of_a_call(const struct holder *holder) {
    return *holder->local_of && !(holder->root == ROOT_RECEIVER && holder->step_count);
}

static bool is_part_of_a_model(const struct holder *holder) {
    return holder->cause == CAUSE_PARAMETERS || holder->cause == CAUSE_GRADIENTS ||
           holder->cause == CAUSE_OPTIMIZER;
}

bool holder_is_a_container(const struct holder *holder) {
    return holder && holder_is_named(holder) && holder->cause != CAUSE_VARIABLE &&
           holder->cause != CAUSE_COMPILE_CACHE && !is_part_of_a_model(holder);
}

size_t holder_find_step(const struct holder *holder, enum step_type type) {
    size_t index = 0;
    while (index < holder->step_count && holder->steps[index].type != type)
        index++;
    return index;
}

static bool is_plain(enum step_type type) {
    return type == STEP_MEMBER || type == STEP_ITEM || type == STEP_KEY;
}

size_t holder_plain_steps(const struct holder *holder) {
    size_t count = 0;
    while (count < holder->step_count && is_plain(holder->steps[count].type))
        count++;
    return count;
}

uint64_t key_with_holder(uint64_t key, const struct holder *holder, size_t step_count) {
    key = key_with_text(key_with_text(key, holder->local_of), holder->name);
    for (size_t i = 0; i < step_count; i++)
        key = key_with_text(key_with_number(key, holder->steps[i].type), holder->steps[i].name);
    return key;
}

uint64_t holder_pile_key(const struct holder *holder) {
    if (!holder || !holder_is_named(holder) || holder->cause == CAUSE_VARIABLE)
        return 0;
    size_t count = is_part_of_a_model(holder) ? holder->step_count : holder_plain_steps(holder);
    for (size_t i = 0; i < holder->step_count; i++)
        if (holder->steps[i].type == STEP_ITEM)
            count = i;
    return key_with_holder(0, holder, count);
}
