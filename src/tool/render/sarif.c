/* SARIF 2.1.0, which code scanning services and editors read. */
#include "tool/base/memory.h"
#include "tool/compare/keys.h"
#include "tool/render/annotations.h"
#include "tool/render/json_writer.h"
#include "tool/render/render.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* In a message, {0} is a placeholder and [text](target) is a link. */
static void put_message(FILE *out, const char *text) {
    char *escaped = NULL;
    FILE *stream = memory_stream(&escaped, NULL);
    for (bool has_link = strstr(text, "]("); *text; text++) {
        if (strchr("{}", *text))
            fputc(*text, stream);
        else if (has_link && strchr("[]\\", *text))
            fputc('\\', stream);
        fputc(*text, stream);
    }
    fclose(stream);
    fputs("\"message\":{\"text\":", out);
    json_write_text(out, escaped);
    fputc('}', out);
    free(escaped);
}

static void put_artifact(FILE *out, const char *path) {
    fprintf(out, "\"artifactLocation\":{\"uri\":\"%s", *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        bool is_plain = (*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z') ||
                        strchr("0123456789/-._~", *at);
        fprintf(out, is_plain ? "%c" : "%%%02X", *at);
    }
    fputs(*path == '/' ? "\"}" : "\",\"uriBaseId\":\"%SRCROOT%\"}", out);
}

/* Without a line, the place is the executable or library. */
static void put_location(FILE *out, const struct frame *frame, const char *path) {
    const char *artifact = frame->line && *path ? path : frame->module;
    fputc('{', out);
    if (*artifact) {
        fputs("\"physicalLocation\":{", out);
        put_artifact(out, artifact);
        if (artifact == path)
            fprintf(out, ",\"region\":{\"startLine\":%u}", frame->line);
        fputs(*frame->function ? "}," : "}", out);
    }
    if (*frame->function) {
        fputs("\"logicalLocations\":[{\"kind\":\"function\",\"fullyQualifiedName\":", out);
        json_write_text(out, frame->function);
        fputs("}]", out);
    }
    fputc('}', out);
}

static void put_stack(FILE *out, const struct stack *stack) {
    fputs(",\"stacks\":[{\"frames\":[", out);
    const char *comma = "";
    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (!frame->is_user)
            continue;
        fprintf(out, "%s{\"location\":", comma);
        put_location(out, frame, frame->file);
        fputc('}', out);
        comma = ",";
    }
    fputs("]}]", out);
}

static void put_result(FILE *out, struct report *arena, const struct annotation *annotation) {
    const struct problem_traits *traits = &problem_traits[annotation->problem];
    fprintf(out, "{\"ruleId\":\"%s\",\"ruleIndex\":%d,\"level\":\"%s\",", traits->name,
            annotation->problem, traits->is_error ? "error" : "warning");
    put_message(out, annotation_text(arena, annotation));
    /* GitHub refuses a whole file for one result without a place. */
    const struct frame *frame = annotation->frame;
    fputs(",\"locations\":[", out);
    if (frame && (*annotation->path || *frame->module))
        put_location(out, frame, annotation->path);
    else
        put_location(out, &(struct frame){.function = "", .module = "."}, "");
    fputc(']', out);
    if (frame)
        put_stack(out, annotation->stack);
    if (annotation->entry)
        fprintf(out,
                ",\"partialFingerprints\":{\"callers/v1\":\"%016" PRIx64
                "\"},\"properties\":{\"bytes\":%" PRIu64 ",\"count\":%" PRIu64 "}",
                key_of_functions(annotation->entry->site, frame), annotation->entry->size.bytes,
                annotation->entry->size.count);
    fputc('}', out);
}

void render_sarif(FILE *out, const struct report *report) {
    fputs("{\"$schema\":\"https://json.schemastore.org/sarif-2.1.0.json\",\"version\":\"2.1.0\","
          "\"runs\":[{\n\"tool\":{\"driver\":{\"name\":\"gpuleak\",\"version\":\"" GPULEAK_VERSION
          "\",\"rules\":[",
          out);
    for (int i = 0; i < PROBLEM_COUNT; i++)
        fprintf(out, "%s\n{\"id\":\"%s\",\"shortDescription\":{\"text\":\"%s\"}}", i ? "," : "",
                problem_traits[i].name, problem_traits[i].title);
    fputs("]}},\n\"results\":[", out);
    struct annotations list = annotations_of(report);
    for (size_t i = 0; i < list.count; i++) {
        fputs(i ? ",\n" : "\n", out);
        put_result(out, list.arena, &list.items[i]);
    }
    fputs("]}]}\n", out);
    report_free(list.arena);
}
