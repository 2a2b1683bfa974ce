#include "tool/load/json_decode.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) static bool fail(struct decoder *decoder, const char *format,
                                                       ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(decoder->problem, sizeof decoder->problem, format, arguments);
    va_end(arguments);
    decoder->place[0] = '\0';
    return false;
}

static bool prefix_place(struct decoder *decoder, const char *step) {
    size_t length = strlen(step);
    if (length + strlen(decoder->place) < sizeof decoder->place) {
        memmove(decoder->place + length, decoder->place, strlen(decoder->place) + 1);
        while (length--)
            decoder->place[length] = step[length];
    }
    return false;
}

static bool decode_failed_in(struct decoder *decoder, const char *name) {
    prefix_place(decoder, name);
    return prefix_place(decoder, ".");
}

static bool failed_at(struct decoder *decoder, size_t index) {
    char step[32];
    snprintf(step, sizeof step, "[%zu]", index);
    return prefix_place(decoder, step);
}

/* A long double holds every 64-bit integer. A real counts too, if it is whole: some tools know no
 * other numbers. */
static bool decode_integer(struct decoder *decoder, const struct field *field, void *value,
                           json_t *json) {
    static const struct {
        long double least, most;
    } ranges[] = {
        [FIELD_INT] = {INT_MIN, INT_MAX},
        [FIELD_UINT] = {0, UINT_MAX},
        [FIELD_INT64] = {-0x1p63L, 0x1p63L},
        [FIELD_UINT64] = {0, 0x1p64L},
    };
    long double number = json_integer_value(json);
    if (json_is_real(json))
        number = json_real_value(json);
    if (!json_is_integer(json) && (!json_is_real(json) || number != floorl(number)))
        return fail(decoder, "should be a whole number");
    if (number < ranges[field->type].least || number > ranges[field->type].most)
        return fail(decoder, "is out of range: %.19Lg", number);
    if (field->type == FIELD_INT)
        *(int *)value = field->nullable && number < 0 ? -1 : (int)number;
    else if (field->type == FIELD_UINT)
        *(unsigned *)value = (unsigned)number;
    else if (field->type == FIELD_UINT64)
        *(uint64_t *)value = number > UINT64_MAX ? UINT64_MAX : (uint64_t)number;
    else if (field->nullable && number < 0)
        *(int64_t *)value = UNKNOWN_BYTES;
    else
        *(int64_t *)value = number > INT64_MAX ? INT64_MAX : (int64_t)number;
    return true;
}

static bool decode_address(struct decoder *decoder, uint64_t *value, json_t *json) {
    const char *text = json_string_value(json);
    char *end = NULL;
    errno = 0;
    if (text && strncmp(text, "0x", 2) == 0)
        *value = strtoull(text, &end, 16);
    return (end && !*end && !errno) || fail(decoder, "should be an address such as \"0x1f00\"");
}

static bool decode_text(struct decoder *decoder, const char **value, json_t *json) {
    const char *text = json_string_value(json);
    if (!text)
        return fail(decoder, "should be a string");
    size_t length = json_string_length(json);
    size_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hash * 31 + (unsigned char)text[i];
    const char **recent = &decoder->recent_texts[hash % DECODER_RECENT_TEXTS];
    if (!*recent || strcmp(*recent, text) != 0)
        *recent = report_text(decoder->report, text, length);
    *value = *recent;
    return true;
}

static bool decode_name(struct decoder *decoder, const struct field *field, unsigned *value,
                        json_t *json) {
    const char *text = json_string_value(json);
    if (!text)
        return fail(decoder, "should be a string such as \"%s\"", field->names[0]);
    for (unsigned i = 0; i < field->name_count; i++) {
        *value = i;
        if (strcmp(text, field->names[i]) == 0)
            return true;
    }
    decoder->met_unknown_name = true;
    return field->open ||
           fail(decoder, "is \"%.60s\", which this version of gpuleak does not know", text);
}

static bool decode_members(struct decoder *decoder, const struct field *field, void *value,
                           json_t *json) {
    bool is_row = field->type == FIELD_ROW;
    if (json && json_typeof(json) != (is_row ? JSON_ARRAY : JSON_OBJECT))
        return fail(decoder, "should be an %s", is_row ? "array" : "object");
    for (const struct field *member = field->members; member->name; member++) {
        json_t *given = is_row ? json_array_get(json, member - field->members)
                               : json_object_get(json, member->name);
        if (!decode_field(decoder, member, value, given))
            return decode_failed_in(decoder, member->name);
    }
    return true;
}

static bool decode_map(struct decoder *decoder, const struct field *field, char *items,
                       json_t *json) {
    if (json && !json_is_object(json))
        return fail(decoder, "should be an object");
    for (size_t i = 0; i < field->name_count; i++) {
        json_t *given = json_object_get(json, field->names[i]);
        if (!decode_field(decoder, field->item, items + i * field->item_size, given))
            return decode_failed_in(decoder, field->names[i]);
    }
    return true;
}

static bool decode_list(struct decoder *decoder, const struct field *list, void *holder,
                        json_t *json) {
    if (json && !json_is_array(json))
        return fail(decoder, "should be an array");
    size_t count = json_array_size(json);
    char *items = NULL;
    /* With the capacity that report_grow counts on, since texts are added later. */
    size_t capacity = 1;
    while (capacity < count)
        capacity *= 2;
    if (count)
        items = report_alloc(decoder->report, capacity, list->item_size);
    *(char **)((char *)holder + list->offset) = items;
    *(size_t *)((char *)holder + list->count_offset) = count;
    for (size_t i = 0; i < count; i++) {
        if (!decode_field(decoder, list->item, items + i * list->item_size,
                          json_array_get(json, i)))
            return failed_at(decoder, i);
    }
    return true;
}

/* The struct is zeroed or new, so only the unknowns that are not zero need setting. */
static void set_unknown(const struct field *field, void *value) {
    if (field->type == FIELD_TEXT)
        *(const char **)value = "";
    else if (field->nullable && field->type == FIELD_INT)
        *(int *)value = -1;
    else if (field->nullable && field->type == FIELD_INT64)
        *(int64_t *)value = UNKNOWN_BYTES;
    else if (field->nullable)
        *(double *)value = -1;
}

static bool decode_scalar(struct decoder *decoder, const struct field *field, void *value,
                          json_t *json) {
    switch (field->type) {
    case FIELD_BOOL:
        *(bool *)value = json_is_true(json);
        return json_is_boolean(json) || fail(decoder, "should be true or false");
    case FIELD_EQUALS:
        if (json_is_true(json))
            *(unsigned *)value = field->constant;
        return json_is_boolean(json) || fail(decoder, "should be true or false");
    case FIELD_ADDRESS:
        return decode_address(decoder, value, json);
    case FIELD_SECONDS:
    case FIELD_REAL:
        *(double *)value = json_number_value(json);
        return json_is_number(json) || fail(decoder, "should be a number");
    case FIELD_TEXT:
        return decode_text(decoder, value, json);
    case FIELD_NAME:
        return decode_name(decoder, field, value, json);
    default:
        return decode_integer(decoder, field, value, json);
    }
}

bool decode_field(struct decoder *decoder, const struct field *field, void *holder, json_t *json) {
    void *value = (char *)holder + field->offset;
    bool is_null = json_is_null(json);
    json = is_null ? NULL : json;
    if (!json && field->required)
        return fail(decoder, "is missing");
    /* An older report may lack a field, but null says that there was a value and it is unknown. */
    if (is_null && !field->nullable && !field->applies && field->type != FIELD_TEXT)
        return fail(decoder,
                    "is null, and the report would be false with 0 or nothing in its place");
    if (field->type == FIELD_OBJECT || field->type == FIELD_ROW)
        return decode_members(decoder, field, value, json);
    if (field->type == FIELD_MAP)
        return decode_map(decoder, field, value, json);
    if (field->type == FIELD_LIST)
        return decode_list(decoder, field, holder, json);
    if (json)
        return decode_scalar(decoder, field, value, json);
    set_unknown(field, value);
    return true;
}
