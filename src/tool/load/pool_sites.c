/* Ties sites to pools: which are a reserve, and what the user calls the making of a block. */
#include "tool/known/libraries.h"
#include "tool/load/identify.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <string.h>

static const char *name_in_package(struct report *report, const struct library *library,
                                   const struct frame *frame) {
    const char *name =
        frame->qualified_name && *frame->qualified_name ? frame->qualified_name : frame->function;
    if (strchr(name, '<'))
        return NULL;
    return strchr(name, '.') ? name : report_format(report, "%s.%s", library->package, name);
}

static const char *name_of_binding(struct report *report, const struct library *library,
                                   const struct frame *frame) {
    if (!library->binding_prefix || !strstr(frame->function, library->binding_prefix))
        return NULL;
    struct short_name name = short_function_name(frame);
    if (!starts_with(name.text, library->binding_prefix))
        return NULL;
    const char *call = name.text + strlen(library->binding_prefix);
    bool is_method = matches_any(call, library->methods);
    return report_format(report, "%s.%s", is_method ? library->array_class : library->package,
                         call);
}

/* A pool may serve another library's arrays, whose calls then say more. */
static const struct library *library_called(const struct site *site) {
    const struct library *library = library_named(site->maker);
    for (size_t i = 0; !library->package && i < site->stack.count && !site->stack.frames[i].is_user;
         i++) {
        const struct library *outer = facts_of_frame(&site->stack.frames[i]).library;
        library = outer && outer->package ? outer : library;
    }
    return library;
}

/* The layer that made it, or else the outermost of the library's calls. */
static const char *call_of_block(struct report *report, const struct site *site) {
    const struct library *library = library_called(site);
    const char *call = NULL;
    for (size_t i = 0; library->package && i < site->stack.count && !site->stack.frames[i].is_user;
         i++) {
        const struct frame *frame = &site->stack.frames[i];
        bool is_python = frame->language == LANGUAGE_PYTHON;
        if (is_python && library->layer_call && strcmp(frame->function, library->layer_call) == 0)
            return frame->qualified_name && *frame->qualified_name ? frame->qualified_name
                                                                   : frame->function;
        const char *name = NULL;
        if (!is_python)
            name = name_of_binding(report, library, frame);
        else if (facts_of_frame(frame).library == library &&
                 !matches_any(frame->function, library->plumbing))
            name = name_in_package(report, library, frame);
        call = name ? name : call;
    }
    return call ? call : library->block_call;
}

static int pool_of_library(struct report *report, const char *name, bool is_on_host) {
    for (size_t i = 0; i < report->pool_count; i++)
        if (strcmp(report->pools[i].name, name) == 0 && report->pools[i].is_on_host == is_on_host)
            return (int)i;
    report->pools = report_grow(report, report->pools, report->pool_count, sizeof *report->pools);
    report->pools[report->pool_count] = (struct pool){.name = name, .is_on_host = is_on_host};
    return (int)report->pool_count++;
}

/* A pool that is seen has shown the recorder its segments, unless it maps them from virtual memory.
 * What else comes from its code is an array that went round it. */
static void find_reserve(struct report *report, struct site *site) {
    bool is_virtual = site->kind == KIND_VIRTUAL || site->kind == KIND_ADDRESS_RANGE ||
                      (site->kind == KIND_MAPPING && api_traits[site->gpu_api].maps_device_memory);
    if (!site->in_pool || site->in_handle_call ||
        !(is_virtual || memory_is_counted(site->memory)) || strstr(site->api, "Async"))
        return;
    int pool = pool_of_library(report, site->maker,
                               site->kind == KIND_PINNED || site->kind == KIND_REGISTERED);
    if (is_virtual || !report->pools[pool].is_seen)
        site->segment_of = pool;
}

/* A framework's templates and parameters would be half of the report. */
static void shorten_library_frames(struct report *report, struct stack stack) {
    for (struct frame *frame = stack.frames; frame < stack.frames + stack.count && !frame->is_user;
         frame++)
        if (frame->language == LANGUAGE_NATIVE && strchr(frame->function, '('))
            frame->function = report_format(report, "%s", short_function_name(frame).text);
}

/* The pool's own code has no names if it was inlined into a stripped library. */
static void drop_pool_frames(struct stack *stack) {
    while (stack->count > 1 && !stack->frames->is_user &&
           stack->frames->language == LANGUAGE_NATIVE &&
           (!*stack->frames->function || facts_of_frame(stack->frames).in_pool)) {
        stack->frames++;
        stack->count--;
    }
}

void name_pool_site(struct report *report, struct site *site) {
    if (site->segment_of != NO_POOL)
        site->maker = report->pools[site->segment_of].name;
    else if (site->pool == NO_POOL)
        find_reserve(report, site);
    if (site->pool == NO_POOL || !*library_named(report->pools[site->pool].name)->name)
        return;
    site->maker = report->pools[site->pool].name;
    site->api = call_of_block(report, site);
    if (library_named(site->maker)->has_several_paths)
        drop_pool_frames(&site->stack);
    shorten_library_frames(report, site->stack);
}

void sum_pools(struct report *report) {
    int *members = report_alloc(report, report->site_count, sizeof *members);
    for (size_t index = 0; index < report->pool_count; index++) {
        struct pool *pool = &report->pools[index];
        size_t count = 0;
        for (size_t i = 0; i < report->site_count; i++) {
            const struct site *site = &report->sites[i];
            if (site->pool == (int)index)
                amount_add(&pool->in_use, site->live);
            if (site->segment_of == (int)index && site->allocated_bytes && !site->is_released) {
                pool->reserved_bytes += site->live.bytes;
                members[count++] = (int)i;
            }
        }
        struct history history = merged_history(report, members, count);
        pool->reserved_history = (struct history){history.buckets, history.count, NULL, 0};
        uint64_t most = history_greatest(&history).bytes;
        pool->peak_reserved_bytes = most > pool->reserved_bytes ? most : pool->reserved_bytes;
    }
}
