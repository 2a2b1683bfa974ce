#include "render/render.h"
#include "render/terminal.h"

void render_text(FILE *out, const struct report *report, struct text_style style) {
    for (size_t i = 0; i < report->diagnosis.count; i++) {
        fputs("gpuleak: ", out);
        terminal_print(out, report->diagnosis.items[i]);
        fputc('\n', out);
    }
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        if (!site->live.count && !style.verbose)
            continue;
        fprintf(out, "%s in %s from ", format_bytes(site->live.bytes).text,
                format_count(site->live.count).text);
        terminal_print(out, site->api);
        for (size_t j = 0; j < site->stack.count; j++) {
            fputs("\n    ", out);
            terminal_print(out, site->stack.frames[j].function);
            fputc(' ', out);
            terminal_print(out, site->stack.frames[j].file);
            fprintf(out, ":%u", site->stack.frames[j].line);
        }
        fputc('\n', out);
    }
}
