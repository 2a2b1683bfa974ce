/* Writes `site` rules for the leaks of today. */
#include "tool/check/call_sites.h"
#include "tool/check/rules.h"
#include "tool/check/suppressions.h"
#include "tool/model/names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A star takes the place of whatever the reader would take for something else, a terminal would
 * obey, or an editor might recode. */
static void write_name(FILE *out, const char *name, size_t length) {
    for (size_t i = 0; i < length; i++) {
        bool is_plain = name[i] >= ' ' && name[i] <= '~';
        bool starts_syntax = name[i] == ' ' && (name[i + 1] == '#' || name[i + 1] == '@' ||
                                                name[i + 1] == RULE_ARROW[0]);
        fputc(is_plain && !starts_syntax ? name[i] : '*', out);
    }
}

static void write_pattern(FILE *out, const struct frame *frame, const char *function) {
    if (*function) {
        fputc('^', out);
        write_name(out, function, strlen(function));
        fputc('$', out);
    } else if (*frame->module) {
        const char *name = basename(frame->module);
        const char *version = strstr(name, ".so.");
        fputs(name == frame->module ? "^" : "/", out);
        write_name(out, name, version ? (size_t)(version - name) + strlen(".so") : strlen(name));
        fputs(version ? "" : "$", out);
    } else {
        fputc('*', out);
    }
    if (*frame->file) {
        fputs(RULE_FILE "^", out);
        write_name(out, base_name(frame->file), strlen(base_name(frame->file)));
        fputc('$', out);
    }
}

/* A setting ends at a space, and the settings at a colon. */
static void write_holders(FILE *out, struct text_list holders) {
    for (size_t i = 0; i < holders.count; i++) {
        fputs(i ? "," : " holder=", out);
        for (const char *at = holders.items[i]; *at; at++)
            fputc(*at > ' ' && *at <= '~' && !strchr(":,", *at) ? *at : '*', out);
    }
}

static void write_rule(FILE *out, const struct call_site *call) {
    const struct frame *innermost = call->frames[0];
    const char *api = call->sites[0]->api;
    const char *file = basename(innermost->line ? innermost->file : innermost->module);
    fputs("\n# ", out);
    write_name(out, api, strlen(api));
    fputs(*file ? " in " : "", out);
    write_name(out, file, strlen(file));
    fprintf(out, "\nsite kind=%s", kind_names[call->kind]);
    write_holders(out, call->holders);
    if (call->leaked.bytes)
        fprintf(out, " bytes=%" PRIu64, call->leaked.bytes);
    fprintf(out, " count=%" PRIu64, call->leaked.count);
    if (call->size)
        fprintf(out, " size=%" PRIu64, call->size);
    for (size_t i = 0; i < call->frame_count && call->lines[0]; i++)
        fprintf(out, "%s%" PRIu64, i ? "," : " lines=", call->lines[i]);
    for (size_t i = 0; i < call->frame_count; i++) {
        fputs(i ? " " RULE_ARROW " " : ": ", out);
        write_pattern(out, call->frames[i], call->names[i]);
    }
    fputs(call->is_singleton ? " " RULE_ARROW " " RULE_ANY_CALLERS "\n" : "\n", out);
}

static int by_code(const void *a, const void *b) {
    return call_site_compare(a, b);
}

size_t suppressions_write(FILE *out, struct report *const *reports, size_t report_count) {
    struct report *memory = report_new();
    struct call_sites all = {0};
    for (size_t i = 0; i < report_count; i++) {
        struct call_sites own = leaking_call_sites(reports[i], CHAIN_LASTING);
        for (size_t j = 0; j < own.count; j++) {
            all.items = report_grow(memory, all.items, all.count, sizeof *all.items);
            all.items[all.count++] = own.items[j];
        }
    }
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, by_code);
    size_t written = 0;
    for (size_t i = 0; i < all.count; written++) {
        /* Each process is checked by itself, so the budget is that of the worst. */
        struct call_site call = all.items[i];
        for (; i < all.count && call_site_compare(&call, &all.items[i]) == 0; i++) {
            call.leaked.bytes = MAX(call.leaked.bytes, all.items[i].leaked.bytes);
            call.leaked.count = MAX(call.leaked.count, all.items[i].leaked.count);
            call_site_add_holders(memory, &call, all.items[i].holders);
        }
        write_rule(out, &call);
    }
    report_free(memory);
    return written;
}
