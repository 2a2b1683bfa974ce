/* Folded stacks, for flame graph viewers: "outermost;...;innermost;call bytes". The bytes add up to
 * the live total, so pool blocks and imported memory, which would count twice, are left out. */
#include "tool/base/terminal.h"
#include "tool/render/render.h"
#include "tool/render/site_place.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The format has no escapes, so its separators are spelled as other unsafe bytes are. */
static void print_name(FILE *out, const char *name, const char *separators) {
    for (const char *separator; (separator = strpbrk(name, separators)); name = separator + 1) {
        char *piece = strndup(name, separator - name);
        terminal_print(out, piece ? piece : "");
        free(piece);
        fprintf(out, "\\x%02x", *separator);
    }
    terminal_print(out, name);
}

static void print_frame(FILE *out, const struct frame *frame) {
    struct frame nameless = *frame;
    nameless.function = "";
    nameless.offset = *frame->function ? 0 : frame->offset;
    bool has_both = *frame->function && (*frame->file || *frame->module);
    print_name(out, frame->function, ";");
    if (has_both)
        fputs(" (", out);
    if (has_both || !*frame->function)
        print_name(out, frame_place(&nameless).text, ";");
    fputs(has_both ? ");" : ";", out);
}

void render_folded(FILE *out, const struct report *report) {
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        if (!site->live.bytes || !memory_is_counted(site->memory))
            continue;
        for (size_t j = site->stack.count; j-- > 0;)
            print_frame(out, &site->stack.frames[j]);
        /* A space and a number at the end of a name would be taken for its bytes. */
        print_name(out, *site->api ? site->api : kind_names[site->kind], "; ");
        fprintf(out, " %" PRIu64 "\n", site->live.bytes);
    }
}
