#include "tool/load/json_paths.h"

#include "tool/model/holders.h"
#include "tool/model/names.h"

#include <string.h>

enum { MOST_STEPS = 160 };

/* The length of the name at `text`, which ends at `after` or else at the next step; or -1. */
static ptrdiff_t name_length(const char *text, const char *after) {
    if (!*after)
        return (ptrdiff_t)strcspn(text, ".[ ");
    const char *end = strstr(text, after);
    return end && !memchr(text + 1, '<', end > text ? (size_t)(end - text - 1) : 0) ? end - text
                                                                                    : -1;
}

/* Returns what follows the step; or NULL. Of the spellings that fit, the longest is meant. */
static const char *read_step(struct report *report, struct holder *holder, const char *text) {
    enum step_type best = STEP_COUNT;
    size_t best_length = 0;
    for (enum step_type type = 0; type < STEP_COUNT; type++) {
        struct spelling spelling = step_spellings[type];
        size_t length = strlen(spelling.before) + strlen(spelling.after);
        if (type != STEP_UNTYPED && length > best_length && starts_with(text, spelling.before) &&
            name_length(text + strlen(spelling.before), spelling.after) >= 0) {
            best = type;
            best_length = length;
        }
    }
    if (best == STEP_COUNT)
        return NULL;
    const char *name = text + strlen(step_spellings[best].before);
    size_t length = (size_t)name_length(name, step_spellings[best].after);
    holder_add_step(report, holder, best, report_text(report, name, length));
    return text + best_length + length;
}

static enum root root_of(const struct holder *holder) {
    if (starts_with(holder->path, root_spellings[ROOT_EXPRESSION].before))
        return ROOT_EXPRESSION;
    if (holder->path[0] == '<')
        return ROOT_NATIVE;
    if (holder->cause == CAUSE_GARBAGE)
        return ROOT_CYCLE;
    return *holder->local_of ? ROOT_LOCAL : ROOT_GLOBAL;
}

static void migrate(struct report *report, struct holder *holder) {
    holder->name = holder->path;
    if (holder->cause == CAUSE_GLOBAL)
        return;
    holder->language = LANGUAGE_PYTHON;
    holder->root = root_of(holder);
    struct spelling spelling = root_spellings[holder->root];
    const char *name = holder->path + strlen(spelling.before);
    ptrdiff_t length = name_length(name, spelling.after);
    if (length < 0)
        return;
    holder->name = report_text(report, name, (size_t)length);
    if (holder->root == ROOT_LOCAL && strcmp(holder->name, "self") == 0)
        holder->root = ROOT_RECEIVER;
    for (const char *rest = name + length + strlen(spelling.after);
         rest && *rest && holder->step_count < MOST_STEPS;)
        rest = read_step(report, holder, rest);
}

void json_migrate_paths(struct report *report) {
    for (struct site *site = report->sites; site < report->sites + report->site_count; site++)
        for (size_t i = 0; i < site->holder_count; i++)
            if (!*site->holders[i].name && site->holders[i].root == ROOT_GLOBAL &&
                !site->holders[i].step_count)
                migrate(report, &site->holders[i]);
}
