/* What the source says of a site: the text of the line to fix, the class that owns what it made,
 * and the line that fills its holder. */
#include "tool/judge/passes.h"
#include "tool/judge/source_text.h"
#include "tool/model/holders.h"
#include "tool/model/names.h"

#include <string.h>

enum { MOST_QUOTED = 64, LONGEST_LINE = 160, NEAR_LINES = 30, NEAR_LINES_WITHOUT_NAME = 3 };

static const char *quote(struct report *report, struct source source, uint32_t line) {
    const char *text = line && line <= source.count ? source.lines[line - 1] : "";
    return strlen(text) <= LONGEST_LINE ? report_text(report, text, strlen(text)) : "";
}

/* The class, if the frame is of a constructor; or NULL. */
static const char *class_constructed(struct report *report, const struct frame *frame) {
    struct short_name name = short_function_name(frame);
    char *own = strrchr(name.text, ':');
    if (frame->language != LANGUAGE_NATIVE || !own || own == name.text)
        return NULL;
    own[-1] = '\0';
    const char *scope = strrchr(name.text, ':') ? strrchr(name.text, ':') + 1 : name.text;
    return strcmp(scope, own + 1) == 0 ? report_text(report, scope, strlen(scope)) : NULL;
}

/* Such a constructor is right, and so are those of the objects that its object is a member of. */
static void skip_owners(struct sources *sources, struct site *site) {
    const struct frame *frames = site->stack.frames;
    const struct frame *maker = &frames[innermost_user_frame(&site->stack)];
    const char *class = class_constructed(sources->report, maker);
    if (!class || !source_has_releasing_destructor(source_of(sources, maker), class))
        return;
    site->judged.owner_class = class;
    for (size_t i = (size_t)site->judged.user_frame; i < site->stack.count; i++)
        if (frames[i].is_user && frames[i].line &&
            !class_constructed(sources->report, &frames[i])) {
            site->judged.user_frame = (int)i;
            return;
        }
}

struct match {
    const struct frame *frame; /* in whose file it is */
    uint32_t line;
};

/* The nearest at or after one of the stack's lines, in the same function. With a `function`, only
 * after that one's. */
static struct match find_near(struct sources *sources, const struct stack *stack,
                              struct container_name container, const char *function) {
    struct match best = {0};
    uint32_t nearest = container.name ? NEAR_LINES : NEAR_LINES_WITHOUT_NAME;
    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (!frame->is_user || !frame->line || !strstr(frame->function, function))
            continue;
        struct source source = source_of(sources, frame);
        for (uint32_t i = 0; i < nearest && frame->line - 1 + (uint64_t)i < source.count; i++) {
            const char *line = source.lines[frame->line - 1 + i];
            if (i && line_starts_definition(line))
                break;
            if (line_fills(line, container)) {
                best = (struct match){frame, frame->line + i};
                nearest = i;
            }
        }
    }
    return best;
}

/* The only one in all the files of the stack. */
static struct match find_only(struct sources *sources, const struct stack *stack,
                              struct container_name container) {
    struct match only = {0};
    struct key_index seen = {0};
    size_t count = 0;
    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        size_t known = seen.count;
        if (!frame->is_user || key_index_add(&seen, key_with_text(0, frame->file)) != known)
            continue;
        struct source source = source_of(sources, frame);
        for (uint32_t i = 0; i < source.count; i++)
            if (line_fills(source.lines[i], container) && !count++)
                only = (struct match){frame, i + 1};
    }
    key_index_free(&seen);
    return count == 1 ? only : (struct match){0};
}

static const char *name_after(const struct holder *holder, size_t steps) {
    return steps ? holder->steps[steps - 1].name : holder->name;
}

/* The container that these first steps lead to goes by the last name among them. */
static struct match find_filling(struct sources *sources, const struct site *site,
                                 const struct holder *holder, size_t steps) {
    while (steps && holder->steps[steps - 1].type != STEP_MEMBER)
        steps--;
    if (!steps && holder->root == ROOT_UNNAMED_LOCAL)
        return find_near(sources, &site->stack, (struct container_name){0}, holder->local_of);
    if (!steps && holder->root != ROOT_GLOBAL && holder->root != ROOT_LOCAL)
        return (struct match){0};
    const char *name = name_after(holder, steps);
    struct step next = holder->steps[steps];
    struct container_name container = {.key = next.type == STEP_KEY ? next.name : NULL};
    struct match match = {0};
    /* Other objects may have a member of that name, and be filled first. */
    if (steps) {
        container.name =
            report_format(sources->report, "%s.%s", name_after(holder, steps - 1), name);
        match = find_near(sources, &site->stack, container, "");
    }
    bool has_dot = holder->language == LANGUAGE_PYTHON && steps > (holder->root == ROOT_MODULE);
    container.name = has_dot ? report_format(sources->report, ".%s", name) : name;
    match = match.line ? match : find_near(sources, &site->stack, container, "");
    return match.line || (!steps && holder->root == ROOT_LOCAL)
               ? match
               : find_only(sources, &site->stack, container);
}

static bool is_librarys_local(const struct site *site, const struct holder *holder) {
    bool is_librarys = false;
    for (const struct frame *frame = site->stack.frames;
         *holder->local_of && frame < site->stack.frames + site->stack.count; frame++)
        if (strcmp(short_function_name(frame).text, holder->local_of) == 0) {
            if (frame->is_user)
                return false;
            is_librarys = true;
        }
    return is_librarys;
}

/* Of containers in containers, the outermost that the source is seen to fill. A sum of losses is
 * filled too, with their graphs. */
static void find_filled(struct sources *sources, struct site *site) {
    const struct holder *holder = site_holder(site);
    if (!holder || holder->root == ROOT_CYCLE || is_librarys_local(site, holder))
        return;
    struct match match = {0};
    for (size_t i = 0; i < holder->step_count && !match.line; i++)
        if (holder->steps[i].type == STEP_ITEM ||
            (holder->steps[i].type == STEP_AUTOGRAD && !holder_has_step(holder, STEP_ITEM)))
            match = find_filling(sources, site, holder, i);
    const char *text =
        match.line ? quote(sources->report, source_of(sources, match.frame), match.line) : "";
    if (*text)
        site->judged.filled = (struct source_line){match.frame->file, text, match.line};
}

void quote_sources(struct report *report) {
    struct sources sources = {.report = report};
    for (size_t i = 0; i < report->site_count && i < MOST_QUOTED; i++) {
        struct site *site = &report->sites[i];
        if (site->judged.standing > STANDING_IN_USE || site->judged.user_frame < 0)
            continue;
        if (site->judged.standing <= STANDING_GROWING) {
            skip_owners(&sources, site);
            find_filled(&sources, site);
        }
        const struct frame *frame = &site->stack.frames[site->judged.user_frame];
        site->judged.source = quote(report, source_of(&sources, frame), frame->line);
    }
    sources_free(&sources);
}
