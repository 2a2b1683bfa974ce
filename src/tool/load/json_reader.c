#include "tool/load/json_reader.h"

#include "tool/base/saved_text.h"
#include "tool/load/json_decode.h"
#include "tool/load/json_indexes.h"
#include "tool/load/json_paths.h"
#include "tool/model/sites.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_LIMIT_GIB = 4 };

/* Each function that can fail returns NULL, or the cause, which lives in the report. */

static const char *parse(struct report *report, struct text text, json_t **json) {
    size_t start = strspn(text.bytes, " \t\r\n");
    if (!text.bytes[start])
        return "the file is empty: not a report, or truncated";
    if (text.bytes[start] != '{')
        return "not a gpuleak report: it is not a JSON object, as GPULEAK_JSON gives";
    json_error_t error;
    *json = json_loads(text.bytes, JSON_REJECT_DUPLICATES, &error);
    /* jq, for one, prints our largest numbers as integers, which are beyond Jansson's. */
    if (!*json && json_error_code(&error) == json_error_numeric_overflow)
        *json = json_loads(text.bytes, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
    if (*json)
        return NULL;
    if (json_error_code(&error) == json_error_stack_overflow)
        return "nested too deeply: the limit is 2048 levels";
    if (json_error_code(&error) == json_error_end_of_input_expected)
        return "more follows the report; keep each in a file of its own";
    size_t length = strlen(text.bytes);
    if (json_error_code(&error) == json_error_premature_end_of_input ||
        ((unsigned)error.position >= length && text.bytes[length - 1] != '}'))
        return "truncated: the file ends in the middle of its JSON";
    return report_format(report, "not valid JSON at line %d: %s", error.line, error.text);
}

static const char *check_format(struct report *report, const json_t *json) {
    if (!json_object_get(json, "format"))
        return "not a gpuleak report: it has no \"format\"";
    double format = json_number_value(json_object_get(json, "format"));
    if (format > JSON_FORMAT)
        return report_format(report,
                             "too new: it has format %g, and gpuleak %s reads format %d; upgrade",
                             format, GPULEAK_VERSION, JSON_FORMAT);
    if (format != JSON_FORMAT)
        return report_format(report, "not a gpuleak report: its \"format\" is not %d", JSON_FORMAT);
    for (const struct field *field = report_fields; field->name; field++)
        if (field->required && !json_object_get(json, field->name))
            return report_format(report, "not a gpuleak report: it has no \"%s\"", field->name);
    return NULL;
}

static void keep_as_notices(struct report *report, struct text_list sentences,
                            enum notice_type type) {
    for (size_t i = 0; i < sentences.count; i++)
        report_add_notice(report, type, sentences.items[i], 0);
}

/* Earlier releases did not store a pile's own size, but only that of a leak. */
static void migrate_piles(struct report *report) {
    for (size_t i = 0; i < report->finding_count; i++) {
        const struct finding *freed = &report->findings[i];
        if (freed->type != FINDING_FREED_AT_SHUTDOWN || freed->site == NO_SITE)
            continue;
        struct site *site = &report->sites[freed->site];
        if (!site->judged.leaked.count) {
            site->judged.leaked = site_unreleased(site);
            amount_add(&site->judged.leaked, (struct amount){freed->bytes, freed->count});
        }
    }
    for (struct site *site = report->sites; site < report->sites + report->site_count; site++)
        if (!report->min_leak && !site->lives.count) {
            site->pile.stored.is_present = true;
            site->pile.kept = site->judged.leaked;
        }
}

static const char *decode(struct report *report, json_t *json) {
    const struct field whole = {.type = FIELD_OBJECT, .members = report_fields};
    struct decoder decoder = {.report = report};
    if (!decode_field(&decoder, &whole, report, json))
        return report_format(report, "not a valid report: %s %s", decoder.place + 1,
                             decoder.problem);
    const char *problem = json_check_indexes(report);
    if (problem)
        return report_format(report, "not a valid report: %s", problem);
    keep_as_notices(report, report->judged.blind_spots, BLIND_STORED);
    keep_as_notices(report, report->judged.remarks, REMARK_STORED);
    if (decoder.met_unknown_name)
        report_add_notice(report, REMARK_UNKNOWN_KIND, "", 0);
    migrate_piles(report);
    json_migrate_paths(report);
    sum_sites(report);
    return NULL;
}

static const char *read_into(struct report *report, const char *path) {
    struct text text;
    int error = saved_text_load(&text, path, (size_t)FILE_LIMIT_GIB << 30);
    if (error == EFBIG)
        return report_format(report, "too large: the limit for a report is %d GiB", FILE_LIMIT_GIB);
    if (error)
        return strerror(error);
    json_t *json = NULL;
    const char *cause = parse(report, text, &json);
    free(text.bytes);
    cause = cause ? cause : check_format(report, json);
    cause = cause ? cause : decode(report, json);
    json_decref(json);
    return cause;
}

struct report *json_read_report(const char *path, struct read_error *error) {
    struct report *report = report_new();
    const char *cause = read_into(report, path);
    if (!cause)
        return report;
    snprintf(error->message, sizeof error->message, "%s: %s",
             strcmp(path, "-") == 0 ? "standard input" : path, cause);
    report_free(report);
    return NULL;
}
