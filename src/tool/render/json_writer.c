/* Jansson encodes text and real numbers. The rest is printed straight out: it is nearly all of a
 * report, and a value of Jansson's costs ten times as much. */
#include "tool/render/json_writer.h"

#include "tool/base/memory.h"
#include "tool/base/terminal.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void put(FILE *out, const char *text) {
    fputs_unlocked(text, out);
}

static void dump(FILE *out, json_t *value) {
    if (!value || (json_dumpf(value, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) && !ferror(out)))
        memory_exhausted();
    json_decref(value);
}

static json_t *repaired_string(const char *text) {
    char *repaired = NULL;
    FILE *out = memory_stream(&repaired, NULL);
    while (*text) {
        uint32_t code = 0;
        size_t length = utf8_character(text, &code);
        if (length)
            fwrite(text, 1, length, out);
        else
            fprintf(out, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    fclose(out);
    json_t *string = json_string(repaired);
    free(repaired);
    return string;
}

void json_write_text(FILE *out, const char *text) {
    size_t plain = 0;
    while (text[plain] >= ' ' && text[plain] <= '~' && text[plain] != '"' && text[plain] != '\\')
        plain++;
    if (text[plain]) {
        json_t *string = json_string(text);
        dump(out, string ? string : repaired_string(text));
        return;
    }
    putc_unlocked('"', out);
    fwrite_unlocked(text, 1, plain, out);
    putc_unlocked('"', out);
}

static void write_real(FILE *out, double value) {
    if (value == 0 || !isfinite(value))
        put(out, "0");
    else
        dump(out, json_real(value));
}

static void write_unsigned(FILE *out, uint64_t value) {
    /* Many readers, Jansson too, refuse a whole file for one integer beyond int64_t. A failed
     * allocation of (size_t)-1 has one. */
    if (value > INT64_MAX)
        write_real(out, (double)value);
    else
        fprintf(out, "%" PRIu64, value);
}

static void write_seconds(FILE *out, double seconds) {
    fprintf(out, "%.16g", isfinite(seconds) ? seconds : 0);
}

static void write_key(FILE *out, const char *key) {
    putc_unlocked('"', out);
    put(out, key);
    put(out, "\":");
}

static void write_members(FILE *out, const struct field *field, const void *value) {
    bool is_row = field->type == FIELD_ROW;
    bool is_first = true;
    putc_unlocked(is_row ? '[' : '{', out);
    for (const struct field *member = field->members; member->name; member++) {
        if (member->applies && !member->applies(value))
            continue;
        if (!is_first)
            putc_unlocked(',', out);
        if (!is_row)
            write_key(out, member->name);
        json_write_field(out, member, value);
        is_first = false;
    }
    putc_unlocked(is_row ? ']' : '}', out);
}

static void write_items(FILE *out, const struct field *field, const char *items, size_t count) {
    bool is_map = field->type == FIELD_MAP;
    putc_unlocked(is_map ? '{' : '[', out);
    for (size_t i = 0; i < count; i++) {
        if (i)
            putc_unlocked(',', out);
        if (field->line_each)
            putc_unlocked('\n', out);
        if (is_map)
            write_key(out, field->names[i]);
        json_write_field(out, field->item, items + i * field->item_size);
    }
    putc_unlocked(is_map ? '}' : ']', out);
}

static bool is_unknown(const struct field *field, const void *value) {
    if (field->type == FIELD_INT)
        return *(const int *)value < 0;
    if (field->type == FIELD_INT64)
        return *(const int64_t *)value < 0;
    return *(const double *)value < 0;
}

void json_write_field(FILE *out, const struct field *field, const void *holder) {
    const void *value = (const char *)holder + field->offset;
    if (field->nullable && is_unknown(field, value)) {
        put(out, "null");
        return;
    }
    switch (field->type) {
    case FIELD_BOOL:
        put(out, *(const bool *)value ? "true" : "false");
        break;
    case FIELD_EQUALS:
        put(out, *(const unsigned *)value == field->constant ? "true" : "false");
        break;
    case FIELD_INT:
        fprintf(out, "%d", *(const int *)value);
        break;
    case FIELD_UINT:
        write_unsigned(out, *(const unsigned *)value);
        break;
    case FIELD_INT64:
        fprintf(out, "%" PRId64, *(const int64_t *)value);
        break;
    case FIELD_UINT64:
        write_unsigned(out, *(const uint64_t *)value);
        break;
    case FIELD_ADDRESS:
        fprintf(out, "\"0x%" PRIx64 "\"", *(const uint64_t *)value);
        break;
    case FIELD_SECONDS:
        write_seconds(out, *(const double *)value);
        break;
    case FIELD_REAL:
        write_real(out, *(const double *)value);
        break;
    case FIELD_TEXT:
        json_write_text(out, *(const char *const *)value);
        break;
    case FIELD_NAME:
        json_write_text(out, field->names[*(const unsigned *)value]);
        break;
    case FIELD_OBJECT:
    case FIELD_ROW:
        write_members(out, field, value);
        break;
    case FIELD_LIST:
        write_items(out, field, *(const char *const *)value,
                    *(const size_t *)((const char *)holder + field->count_offset));
        break;
    case FIELD_MAP:
        write_items(out, field, value, field->name_count);
        break;
    }
}
