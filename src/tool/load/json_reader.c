/* Jansson's tree of a value takes ten times its text. So this file steps through the outermost
 * object and its arrays itself, and has Jansson parse one member or item at a time. */
#include "tool/load/json_reader.h"

#include "tool/base/saved_text.h"
#include "tool/judge/judge.h"
#include "tool/load/json_complete.h"
#include "tool/load/json_decode.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* docs/formats.md states these, and Jansson's limit of 2048 on nesting. */
enum { FILE_LIMIT_GIB = 4, VALUE_LIMIT_MIB = 32 };

struct reader {
    const char *path;
    const char *start, *at, *end;
    struct decoder decoder;
    uint64_t members_seen; /* a bit for each of report_fields */
    bool has_format, has_user_frames;
    /* A field was wrong. Read on until the format is known: it may be the real cause. */
    bool is_invalid;
    struct read_error *error;
};

__attribute__((format(printf, 2, 3))) static bool refuse(struct reader *reader, const char *format,
                                                         ...) {
    char cause[480];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    snprintf(reader->error->message, sizeof reader->error->message, "%s: %s",
             strcmp(reader->path, "-") == 0 ? "standard input" : reader->path, cause);
    return false;
}

static bool refuse_as_truncated(struct reader *reader) {
    return refuse(reader, "truncated: the file ends in the middle of its JSON");
}

static bool refuse_syntax(struct reader *reader, const char *what) {
    size_t line = 1;
    for (const char *at = reader->start; at < reader->at; at++)
        line += *at == '\n';
    return refuse(reader, "not valid JSON at line %zu: %s", line, what);
}

static bool refuse_token(struct reader *reader, const char *what) {
    return reader->at == reader->end ? refuse_as_truncated(reader) : refuse_syntax(reader, what);
}

static bool is_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static void skip_space(struct reader *reader) {
    while (reader->at < reader->end && is_space(*reader->at))
        reader->at++;
}

static bool take(struct reader *reader, char punctuation) {
    skip_space(reader);
    bool found = reader->at < reader->end && *reader->at == punctuation;
    reader->at += found;
    return found;
}

static void explain_bad_value(struct reader *reader, const json_error_t *error, bool hit_limit) {
    if (json_error_code(error) == json_error_stack_overflow)
        refuse(reader, "nested too deeply: the limit is 2048 levels");
    else if (hit_limit)
        refuse(reader, "too large: the limit for one site or other value is %d MiB",
               VALUE_LIMIT_MIB);
    else if (json_error_code(error) == json_error_null_character)
        refuse(reader, "not a valid report: a string holds \\u0000");
    else if (json_error_code(error) == json_error_premature_end_of_input ||
             (reader->at == reader->end && reader->end[-1] != '}'))
        refuse_as_truncated(reader);
    else
        refuse_syntax(reader, error->text);
}

static json_t *parse_value(struct reader *reader) {
    const size_t flags = JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK;
    const size_t limit = (size_t)VALUE_LIMIT_MIB << 20;
    size_t left = reader->end - reader->at;
    size_t size = left < limit ? left : limit;
    json_error_t error;
    json_t *value = json_loadb(reader->at, size, flags, &error);
    /* jq, for one, prints our largest numbers as integers, which are beyond Jansson's. */
    if (!value && json_error_code(&error) == json_error_numeric_overflow)
        value = json_loadb(reader->at, size, flags | JSON_DECODE_INT_AS_REAL, &error);
    size_t used = error.position > 0 ? (size_t)error.position : 0;
    reader->at += used < size ? used : size;
    if (!value)
        explain_bad_value(reader, &error, used >= limit);
    return value;
}

static bool refuse_field(struct reader *reader, const struct field *field) {
    decode_failed_in(&reader->decoder, field->name);
    reader->is_invalid = true;
    refuse(reader, "not a valid report: %s %s", reader->decoder.place + 1, reader->decoder.problem);
    return !reader->has_format;
}

static bool read_format(struct reader *reader) {
    json_t *json = parse_value(reader);
    if (!json)
        return false;
    double format = json_number_value(json);
    json_decref(json);
    reader->has_format = true;
    if (format > JSON_FORMAT)
        return refuse(reader, "too new: it has format %g, and gpuleak %s reads format %d; upgrade",
                      format, GPULEAK_VERSION, JSON_FORMAT);
    if (format != JSON_FORMAT)
        return refuse(reader, "not a gpuleak report: its \"format\" is not %d", JSON_FORMAT);
    return !reader->is_invalid;
}

static void complete_site(struct reader *reader, struct site *site, const json_t *json) {
    if (!json_object_get(json, "memory"))
        json_derive_site(site);
    reader->has_user_frames |= json_object_get(json, "user_frame") != NULL;
}

static bool read_item(struct reader *reader, const struct field *list) {
    struct report *report = reader->decoder.report;
    json_t *json = parse_value(reader);
    if (!json)
        return false;
    bool going_on = true;
    if (list && !reader->is_invalid) {
        if (!decode_next_item(&reader->decoder, list, report, json))
            going_on = refuse_field(reader, list);
        else if (list->offset == offsetof(struct report, sites))
            complete_site(reader, &report->sites[report->site_count - 1], json);
    }
    json_decref(json);
    return going_on;
}

/* A NULL `field` is one that we don't know, and is passed over. */
static bool read_value(struct reader *reader, const struct field *field) {
    if ((!field || field->type == FIELD_LIST) && take(reader, '[')) {
        if (take(reader, ']'))
            return true;
        do {
            if (!read_item(reader, field))
                return false;
        } while (take(reader, ','));
        return take(reader, ']') || refuse_token(reader, "',' or ']' expected");
    }
    json_t *json = parse_value(reader);
    if (!json)
        return false;
    bool going_on = !field || reader->is_invalid ||
                    decode_field(&reader->decoder, field, reader->decoder.report, json) ||
                    refuse_field(reader, field);
    json_decref(json);
    return going_on;
}

static uint64_t bit_of(const struct field *field) {
    return field ? UINT64_C(1) << (field - report_fields) : 0;
}

static bool read_member(struct reader *reader) {
    json_t *key = parse_value(reader);
    if (!key)
        return false;
    const char *name = json_string_value(key);
    bool is_key = name != NULL;
    bool is_format = name && strcmp(name, "format") == 0;
    const struct field *field = name ? field_named(report_fields, name) : NULL;
    json_decref(key);
    if (!is_key || !take(reader, ':'))
        return refuse_token(reader, "a name and ':' expected");
    if (reader->members_seen & bit_of(field))
        return refuse(reader, "not a valid report: it has \"%s\" twice", field->name);
    reader->members_seen |= bit_of(field);
    return is_format ? read_format(reader) : read_value(reader, field);
}

/* Rules out at once what would take long to parse, or has a better name than "not JSON". */
static bool could_be_report(struct reader *reader) {
    static const char key[] = "\"format\"";
    const size_t quick_to_parse = 1 << 20;
    skip_space(reader);
    size_t size = reader->end - reader->at;
    if (size == 0)
        return refuse(reader, "the file is empty: not a report, or truncated");
    if (size >= 2 && memcmp(reader->at, "\x1f\x8b", 2) == 0)
        return refuse(reader, "not a gpuleak report: it is compressed; pass it through zcat");
    if (*reader->at != '{')
        return refuse(reader,
                      "not a gpuleak report: it is not a JSON object, as GPULEAK_JSON gives");
    return size < quick_to_parse || memmem(reader->at, size, key, strlen(key)) ||
           refuse(reader, "not a gpuleak report: it has no \"format\"");
}

static bool read_members(struct reader *reader) {
    if (take(reader, '{') && !take(reader, '}')) {
        do {
            if (!read_member(reader))
                return false;
        } while (take(reader, ','));
        if (!take(reader, '}'))
            return refuse_token(reader, "',' or '}' expected");
    }
    if (!reader->has_format)
        return refuse(reader, "not a gpuleak report: it has no \"format\"");
    skip_space(reader);
    return reader->at == reader->end ||
           refuse_syntax(reader, "more follows the report; keep each in a file of its own");
}

static bool complete(struct reader *reader) {
    struct report *report = reader->decoder.report;
    for (const struct field *field = report_fields; field->name; field++) {
        if (field->required && !(reader->members_seen & bit_of(field)))
            return refuse(reader, "not a gpuleak report: it has no \"%s\"", field->name);
    }
    const char *problem = json_check_indexes(report);
    if (problem)
        return refuse(reader, "not a valid report: %s", problem);
    if (reader->decoder.met_unknown_name)
        report_add_text(report, &report->remarks,
                        "Kinds that this version of gpuleak does not know are shown as handles.");
    if (!reader->has_user_frames)
        analysis_mark_user_frames(report);
    if (!(reader->members_seen & bit_of(field_named(report_fields, "diagnosis"))))
        json_derive_summary(report);
    return true;
}

struct report *json_read_report(const char *path, struct read_error *error) {
    struct reader reader = {.path = path, .error = error};
    struct saved_text text;
    int failure = saved_text_load(&text, path, (size_t)FILE_LIMIT_GIB << 30);
    if (failure == EFBIG)
        refuse(&reader, "too large: the limit for a report is %d GiB", FILE_LIMIT_GIB);
    else if (failure)
        refuse(&reader, "%s", strerror(failure));
    if (failure)
        return NULL;

    reader.start = reader.at = text.bytes;
    reader.end = text.bytes + text.size;
    /* DOS ends a file with Ctrl-Z, and a crash can leave zeroes in place of its end. */
    while (reader.end > reader.start &&
           (is_space(reader.end[-1]) || reader.end[-1] == '\x1a' || reader.end[-1] == '\0'))
        reader.end--;
    struct report *report = reader.decoder.report = report_new();
    bool is_read = could_be_report(&reader) && read_members(&reader) && complete(&reader);
    saved_text_free(&text);
    if (is_read)
        return report;
    report_free(report);
    return NULL;
}
