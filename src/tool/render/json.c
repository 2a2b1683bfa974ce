/* The JSON report: a line for each of its members, and for each site and finding. */
#include "tool/render/json_writer.h"
#include "tool/render/render.h"

void render_json(FILE *out, const struct report *report) {
    fprintf(out, "{\"format\":%d", JSON_FORMAT);
    for (const struct field *field = report_fields; field->name; field++) {
        if (field->applies && !field->applies(report))
            continue;
        fprintf(out, ",\n\"%s\":", field->name);
        json_write_field(out, field, report);
    }
    fputs("}\n", out);
}
