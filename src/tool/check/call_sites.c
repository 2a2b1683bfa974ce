#include "tool/check/call_sites.h"

#include "tool/known/libraries.h"
#include "tool/model/holders.h"
#include "tool/model/names.h"

#include <stdlib.h>
#include <string.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int frame_compare(const struct frame *a, const struct frame *b) {
    int order = strcmp(a->file, b->file);
    if (!order)
        order = ORDER(a->line, b->line);
    if (!order)
        order = strcmp(a->function, b->function);
    if (!order && !a->line)
        order = strcmp(a->module, b->module);
    if (!order && !a->line)
        order = ORDER(a->offset, b->offset);
    return order;
}

int call_site_compare(const struct call_site *a, const struct call_site *b) {
    /* Outermost first, which reads as the program does. */
    for (size_t i = a->frame_count, j = b->frame_count; i && j; i--, j--) {
        int order = frame_compare(a->frames[i - 1], b->frames[j - 1]);
        if (order)
            return order;
    }
    int order = ORDER(a->frame_count, b->frame_count);
    if (!order)
        order = ORDER(a->kind, b->kind);
    if (!order)
        order = ORDER(a->is_singleton, b->is_singleton);
    /* Singletons that one helper makes differ only in their holders. */
    return !order && a->is_singleton ? strcmp(a->holders.items[0], b->holders.items[0]) : order;
}

/* Inlined, a lambda or a function of an unnamed namespace loses its qualifiers; and lambdas are
 * numbered anew when one is added. So of those only the last part counts. */
static const char *stable_name(struct report *report, const struct frame *frame) {
    struct short_name name = short_function_name(frame);
    const char *last_colon = strrchr(name.text, ':');
    bool is_local =
        strstr(name.text, "{lambda") || strstr(name.text, "(anonymous") || strstr(name.text, "$_");
    const char *stable = is_local && last_colon ? last_colon + 1 : name.text;
    return report_text(report, stable, strlen(stable));
}

static bool is_python_package(const struct frame *frame) {
    return frame->language == LANGUAGE_PYTHON && facts_of_frame(frame).origin == ORIGIN_PACKAGE;
}

static bool is_users_function(const struct site *site, const char *function) {
    for (size_t i = 0; i < site->stack.count; i++)
        if (site->stack.frames[i].is_user && strcmp(site->stack.frames[i].function, function) == 0)
            return true;
    return false;
}

/* What an upgrade leaves of a holder's name: the variable, and one member unless that is private.
 * For a module that is a package, or a module and its variable. NULL if no such name is known. */
static const char *lasting_holder(struct report *report, const struct site *site) {
    const struct holder *holder = site_holder(site);
    if (!holder || !*holder->name || holder->root > ROOT_RECEIVER ||
        (*holder->local_of && !is_users_function(site, holder->local_of)))
        return NULL;
    if (holder->root == ROOT_MODULE && strchr(holder->name, '.'))
        return report_text(report, holder->name, strcspn(holder->name, "."));
    const struct step *step = holder->step_count ? holder->steps : NULL;
    return step && step->type == STEP_MEMBER && *step->name != '_'
               ? report_format(report, "%s.%s", holder->name, step->name)
               : holder->name;
}

void call_site_add_holders(struct report *arena, struct call_site *call, struct text_list holders) {
    struct text_list all = {0};
    for (size_t i = 0; i < call->holders.count + holders.count; i++) {
        const char *name = i < call->holders.count ? call->holders.items[i]
                                                   : holders.items[i - call->holders.count];
        bool is_new = true;
        for (size_t j = 0; j < all.count; j++)
            is_new &= strcmp(all.items[j], name) != 0;
        if (is_new)
            report_add_text(arena, &all, name);
    }
    call->holders = all;
}

static bool has_package_frame(const struct call_site *call) {
    for (size_t i = 0; i < call->frame_count; i++)
        if (!call->frames[i]->is_user && is_python_package(call->frames[i]))
            return true;
    return false;
}

static struct call_site call_site_of(struct report *report, struct site *site, enum chain chain) {
    const struct stack *stack = &site->stack;
    struct call_site call = {.kind = site->kind,
                             .site_count = 1,
                             .size = site->largest_bytes,
                             .leaked = site->judged.leaked};
    call.sites = report_grow(report, NULL, 0, sizeof(struct site *));
    call.sites[0] = site;
    const char *holder = lasting_holder(report, site);
    if (holder)
        report_add_text(report, &call.holders, holder);
    call.is_singleton = chain == CHAIN_LASTING && holder && site->judged.user_frame >= 0 &&
                        site->judged.standing == STANDING_STILL_HELD;
    size_t depth = call.is_singleton ? (size_t)site->judged.user_frame + 1 : stack->count;
    bool has_user_frame = false;
    size_t outermost = 0; /* what lies beyond the user's code, such as a test runner, is left out */
    for (size_t i = 0; i < stack->count; i++) {
        has_user_frame |= stack->frames[i].is_user;
        outermost = stack->frames[i].is_user ? i : outermost;
    }
    call.frames = report_alloc(report, stack->count + 1, sizeof(struct frame *));
    for (size_t i = 0; i < depth; i++)
        if (stack->frames[i].is_user || !has_user_frame ||
            (chain == CHAIN_WITH_PACKAGES && i < outermost && is_python_package(&stack->frames[i])))
            call.frames[call.frame_count++] = &stack->frames[i];
    if (!call.frame_count) {
        static const struct frame unknown = {.function = "", .file = "", .module = ""};
        call.frames[call.frame_count++] = &unknown;
    }
    call.lines = report_alloc(report, call.frame_count, sizeof *call.lines);
    call.names = report_alloc(report, call.frame_count, sizeof *call.names);
    for (size_t i = 0; i < call.frame_count; i++) {
        call.names[i] = stable_name(report, call.frames[i]);
        call.lines[i] = call.frames[i]->line ? call.frames[i]->line : call.frames[i]->offset;
    }
    return call;
}

static void absorb(struct report *report, struct call_site *call, const struct call_site *same) {
    call->sites = report_grow(report, call->sites, call->site_count, sizeof(struct site *));
    call->sites[call->site_count++] = same->sites[0];
    call->size = same->size > call->size ? same->size : call->size;
    amount_add(&call->leaked, same->leaked);
    call_site_add_holders(report, call, same->holders);
}

static int by_code(const void *a, const void *b) {
    return call_site_compare(a, b);
}

struct call_sites leaking_call_sites(struct report *report, enum chain chain) {
    struct call_site *items = report_alloc(report, report->site_count, sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        bool fails = false;
        for (enum fail_on check = 0; check < FAIL_ON_COUNT; check++)
            fails |= site->judged.fails[check];
        if (!fails || site->judged.suppressed)
            continue;
        items[count] = call_site_of(report, site, chain);
        count += chain != CHAIN_WITH_PACKAGES || has_package_frame(&items[count]);
    }
    qsort(items, count, sizeof *items, by_code);
    struct call_sites calls = {.items = items};
    for (size_t i = 0; i < count; i++) {
        if (calls.count && call_site_compare(&items[calls.count - 1], &items[i]) == 0)
            absorb(report, &items[calls.count - 1], &items[i]);
        else
            items[calls.count++] = items[i];
    }
    return calls;
}
