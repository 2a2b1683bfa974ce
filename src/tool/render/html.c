/* The HTML report: page/page.html, with each of its {{slots}} filled in. */
#include "tool/base/memory.h"
#include "tool/base/terminal.h"
#include "tool/model/names.h"
#include "tool/render/html_data.h"
#include "tool/render/render.h"

#include <string.h>

static const unsigned char markup[] = {
#include "tool/render/page/markup.h"
    0};
static const unsigned char style[] = {
#include "tool/render/page/style.h"
    0};
static const unsigned char script[] = {
#include "tool/render/page/script.h"
    0};

struct slot {
    const char *name;
    void (*write)(FILE *out, const struct report *report);
    /* How the program's text spells what could start a tag or an entity. NULL leaves it. */
    const char *less_than, *ampersand;
};

struct escaper {
    FILE *out;
    const struct slot *slot;
};

static void write_title(FILE *out, const struct report *report) {
    const struct process *process = &report->process;
    terminal_print(out, process->command_count ? base_name(process->command[0]) : "report");
}

static void write_style(FILE *out, const struct report *report) {
    (void)report;
    fputs((const char *)style, out);
}

static void write_script(FILE *out, const struct report *report) {
    (void)report;
    fputs((const char *)script, out);
}

static void write_text(FILE *out, const struct report *report) {
    render_text(out, report, (struct text_style){0});
}

/* In the order of the page. */
static const struct slot slots[] = {
    {"{{title}}", write_title, "&lt;", "&amp;"}, {"{{style}}", write_style, NULL, NULL},
    {"{{text}}", write_text, "&lt;", "&amp;"},   {"{{data}}", html_write_data, "\\u003c", NULL},
    {"{{script}}", write_script, NULL, NULL},
};

static ssize_t write_escaped(void *cookie, const char *bytes, size_t size) {
    const struct escaper *escaper = cookie;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '<' && escaper->slot->less_than)
            fputs(escaper->slot->less_than, escaper->out);
        else if (bytes[i] == '&' && escaper->slot->ampersand)
            fputs(escaper->slot->ampersand, escaper->out);
        else
            putc_unlocked(bytes[i], escaper->out);
    }
    return (ssize_t)size;
}

/* Escaping the stream, not each string, leaves no string to forget. */
static void fill_slot(FILE *out, const struct slot *slot, const struct report *report) {
    struct escaper escaper = {out, slot};
    FILE *escaped = fopencookie(&escaper, "w", (cookie_io_functions_t){.write = write_escaped});
    if (!escaped)
        memory_exhausted();
    slot->write(escaped, report);
    fclose(escaped);
}

void render_html(FILE *out, const struct report *report) {
    const char *rest = (const char *)markup;
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
        const char *place = strstr(rest, slots[i].name);
        fwrite(rest, 1, place - rest, out);
        fill_slot(out, &slots[i], report);
        rest = place + strlen(slots[i].name);
    }
    fputs(rest, out);
}
