#include "tool/render/listing.h"

#include "tool/base/memory.h"
#include "tool/base/terminal.h"
#include "tool/render/site_place.h"

#include <stdarg.h>
#include <stdlib.h>

enum { CALLERS_SHOWN = 2, LINES_SHOWN = 7 };

void listing_print(FILE *out, struct text_style style, enum emphasis emphasis, const char *format,
                   ...) {
    static const char *const codes[] = {[EMPHASIS_STRONG] = "1",
                                        [EMPHASIS_FAINT] = "2",
                                        [EMPHASIS_BAD] = "1;31",
                                        [EMPHASIS_GOOD] = "32"};
    va_list arguments;
    va_start(arguments, format);
    char *text = memory_vformat(format, arguments);
    va_end(arguments);
    bool is_coloured = style.colour && emphasis != EMPHASIS_NONE;
    if (is_coloured)
        fprintf(out, "\033[%sm", codes[emphasis]);
    terminal_print(out, text);
    if (is_coloured)
        fputs("\033[0m", out);
    free(text);
}

static void print_lines(FILE *out, struct text_style style, enum emphasis emphasis,
                        const char *prefix, struct text_list lines) {
    for (size_t i = 0; i < lines.count; i++) {
        if (i == LINES_SHOWN && !style.verbose) {
            fprintf(out, "%s%zu more; --verbose lists them\n", prefix, lines.count - i);
            break;
        }
        listing_print(out, style, emphasis, "%s%s", prefix, lines.items[i]);
        fputc('\n', out);
    }
}

void listing_opening(FILE *out, struct text_style style, const struct report *report) {
    fputs("gpuleak: ", out);
    print_lines(out, style, EMPHASIS_NONE, "", report->judged.diagnosis);
    print_lines(out, style, EMPHASIS_BAD, "Not seen: ", report->judged.blind_spots);
    print_lines(out, style, EMPHASIS_FAINT, "Note: ", report->judged.remarks);
}

void listing_site(FILE *out, struct text_style style, const struct site *site, int indent) {
    const struct frame *main_frame = site_main_frame(site);
    listing_print(out, style, EMPHASIS_NONE, "%s %s at ", site->api, kind_names[site->kind]);
    listing_print(out, style, EMPHASIS_STRONG, "%s", frame_place(main_frame).text);
    int shown = 0;
    for (size_t i = 0; i < site->stack.count; i++) {
        const struct frame *frame = &site->stack.frames[i];
        bool is_caller = frame > main_frame && (frame->is_user || site->judged.user_frame < 0);
        if (style.verbose)
            fprintf(out, "\n%*s#%zu ", indent, "", i);
        else if (!is_caller || shown == CALLERS_SHOWN)
            continue;
        else if (shown++)
            fputs(", from ", out);
        else
            fprintf(out, "\n%*sfrom ", indent, "");
        listing_print(out, style, EMPHASIS_FAINT, "%s", frame_place(frame).text);
    }
    fputc('\n', out);
}

const char *plural_ending(uint64_t count) {
    return count == 1 ? "" : "s";
}
