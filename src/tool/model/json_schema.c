/* A program for developers, never installed: it writes the JSON Schema of a report to the path that
 * it is given. */
#include "tool/model/json_fields.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

static json_t *describe(json_t *definitions, const struct field *field);

static json_t *describe_members(json_t *definitions, const struct field *members) {
    json_t *properties = json_object(), *required = json_array();
    for (const struct field *member = members; member->name; member++) {
        json_object_set_new(properties, member->name, describe(definitions, member));
        if (member->required || member->promised)
            json_array_append_new(required, json_string(member->name));
    }
    json_t *schema = json_pack("{ss}", "type", "object");
    if (json_array_size(required))
        json_object_set(schema, "required", required);
    json_object_set_new(schema, "properties", properties);
    json_decref(required);
    return schema;
}

static json_t *describe_row(json_t *definitions, const struct field *members) {
    json_t *columns = json_array();
    for (const struct field *member = members; member->name; member++) {
        json_t *column = describe(definitions, member);
        json_object_set_new(column, "title", json_string(member->name));
        json_array_append_new(columns, column);
    }
    return json_pack("{ss si so}", "type", "array", "minItems", (int)json_array_size(columns),
                     "items", columns);
}

static json_t *refer_to_members(json_t *definitions, const struct field *field) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)(strlen(field->members_name) - strlen("_fields")),
             field->members_name);
    json_object_set_new(definitions, name,
                        field->type == FIELD_ROW ? describe_row(definitions, field->members)
                                                 : describe_members(definitions, field->members));
    return json_pack("{ss+}", "$ref", "#/definitions/", name);
}

static json_t *names_of(const struct field *field) {
    json_t *names = json_array();
    for (size_t i = 0; i < field->name_count; i++)
        json_array_append_new(names, json_string(field->names[i]));
    return names;
}

static json_t *of_type(const struct field *field, const char *type) {
    return field->nullable ? json_pack("{s[ss]}", "type", type, "null")
                           : json_pack("{ss}", "type", type);
}

static json_t *describe_type(json_t *definitions, const struct field *field) {
    switch (field->type) {
    case FIELD_BOOL:
    case FIELD_EQUALS:
        return of_type(field, "boolean");
    case FIELD_INT:
    case FIELD_INT64:
        return of_type(field, "integer");
    case FIELD_UINT:
    case FIELD_UINT64:
        return json_pack("{ss si}", "type", "integer", "minimum", 0);
    case FIELD_ADDRESS:
        return json_pack("{ss ss}", "type", "string", "pattern", "^0x[0-9a-f]{1,16}$");
    case FIELD_SECONDS:
    case FIELD_REAL:
        return of_type(field, "number");
    case FIELD_TEXT:
        return of_type(field, "string");
    case FIELD_NAME:
        return json_pack("{ss so}", "type", "string", field->open ? "examples" : "enum",
                         names_of(field));
    case FIELD_OBJECT:
    case FIELD_ROW:
        return refer_to_members(definitions, field);
    case FIELD_LIST:
        return json_pack("{ss so}", "type", "array", "items", describe(definitions, field->item));
    case FIELD_MAP:
        return json_pack("{ss s{so} so}", "type", "object", "propertyNames", "examples",
                         names_of(field), "additionalProperties",
                         describe(definitions, field->item));
    }
    return NULL;
}

static json_t *describe(json_t *definitions, const struct field *field) {
    json_t *schema = json_pack("{ss*}", "description", field->meaning);
    json_t *type = describe_type(definitions, field);
    json_object_update(schema, type);
    json_decref(type);
    return schema;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: report-schema FILE\n", stderr);
        return 2;
    }
    json_t *definitions = json_object();
    json_t *report = describe_members(definitions, report_fields);
    json_array_insert_new(json_object_get(report, "required"), 0, json_string("format"));
    json_object_set_new(json_object_get(report, "properties"), "format",
                        json_pack("{si}", "const", JSON_FORMAT));
    json_object_set_new(report, "definitions", definitions);
    json_t *schema = json_pack(
        "{ss ss ss}", "$schema", "http://json-schema.org/draft-07/schema#", "title",
        "gpuleak report", "description",
        "Later versions add fields. Unknown text is empty, and an unknown number is null.");
    json_object_update(schema, report);

    FILE *out = fopen(argv[1], "w");
    bool is_written = out && json_dumpf(schema, out, JSON_INDENT(2)) == 0 && fputc('\n', out) > 0;
    if (out && fclose(out) != 0)
        is_written = false;
    if (!is_written)
        perror(argv[1]);
    json_decref(schema);
    json_decref(report);
    return !is_written;
}
