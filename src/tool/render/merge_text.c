#include "tool/base/figures.h"
#include "tool/compare/merge_state.h"
#include "tool/render/listing.h"
#include "tool/render/merge_names.h"

/* One screen. Sites without a size have places of their own, so that large ones don't hide them. */
enum {
    SIZED_SHOWN = 6,
    SIZELESS_SHOWN = 2,
    FINDINGS_SHOWN = 4,
    COLUMN = 10,
    INDENT = 3 * COLUMN + 2
};

static void print_growth(FILE *out, struct text_style style, struct merge *merge,
                         const struct tally *tally) {
    const struct trend *trend = &tally->site.judged.trend;
    double members = (double)tally->growing.count;
    struct figure rate = trend->bytes_per_second > 0
                             ? format_byte_rate(trend->bytes_per_second / members)
                             : format_count_rate(trend->count_per_second / members);
    listing_print(out, style, EMPHASIS_BAD, "%*sgrowing on %s", INDENT, "",
                  member_names(merge, tally->growing));
    if (trend->bytes_per_second > 0 || trend->count_per_second > 0)
        fprintf(out, ", by %s%s", rate.text, members > 1 ? " each on average" : "");
    fputc('\n', out);
}

static void print_site(FILE *out, struct text_style style, struct merge *merge,
                       const struct tally *tally) {
    struct figure (*format)(uint64_t) = tally->by_count ? format_count : format_bytes;
    struct spread spread = tally->live.spread;
    fprintf(out, "%*s%*s%*s  ", COLUMN, format(spread.min).text, COLUMN, format(spread.median).text,
            COLUMN, format(spread.max).text);
    if (tally->site.judged.suppressed)
        fputs("(suppressed) ", out);
    else if (tally->site.judged.owner != OWNER_USER)
        fprintf(out, "(%s) ", owner_names[tally->site.judged.owner]);
    listing_site(out, style, &tally->site, INDENT);
    if (tally->growing.count)
        print_growth(out, style, merge, tally);
    if (tally->live.outlier_count) {
        listing_print(out, style, EMPHASIS_NONE, "%*sstanding out: %s", INDENT, "",
                      outlier_names(merge, &tally->live, tally->by_count));
        fputc('\n', out);
    }
}

static void print_sites(FILE *out, struct text_style style, struct merge *merge) {
    size_t sized = 0, sizeless = 0, printed = 0, left_out = 0;
    for (size_t i = 0; i < merge->report->site_count; i++) {
        const struct tally *tally = merge->sorted[i];
        const struct site *site = &tally->site;
        if (!site->live.count && !tally->growing.count)
            continue;
        bool is_routine = site->judged.suppressed ||
                          (site->judged.owner == OWNER_RUNTIME && !tally->growing.count);
        if (!style.verbose && (is_routine || (tally->by_count ? ++sizeless > SIZELESS_SHOWN
                                                              : ++sized > SIZED_SHOWN))) {
            left_out++;
            continue;
        }
        if (!printed++)
            fprintf(out, "\n%*s%*s%*s  live at each site (bytes, or else handles), worst first\n",
                    COLUMN, "minimum", COLUMN, "median", COLUMN, "maximum");
        print_site(out, style, merge, tally);
    }
    if (left_out && printed)
        fprintf(out, "%*sand %s more; --verbose lists them\n", INDENT, "",
                format_count(left_out).text);
}

static void print_findings(FILE *out, struct text_style style, const struct report *report) {
    size_t count = 0;
    for (size_t i = 0; i < report->finding_count; i++) {
        const struct finding *finding = &report->findings[i];
        if (!style.verbose && !finding->judged.matters)
            continue;
        if (++count > FINDINGS_SHOWN && !style.verbose)
            continue;
        if (count == 1)
            fputc('\n', out);
        listing_print(out, style, EMPHASIS_STRONG, "[%s]", finding_names[finding->type]);
        listing_print(out, style, EMPHASIS_NONE, " %s", finding->judged.message);
        fputc('\n', out);
    }
    if (count > FINDINGS_SHOWN && !style.verbose)
        fprintf(out, "and %s more; --verbose lists them\n",
                format_count(count - FINDINGS_SHOWN).text);
}

void merge_render_text(FILE *out, struct merge *merge, struct text_style style) {
    listing_opening(out, style, merge_as_report(merge));
    print_sites(out, style, merge);
    print_findings(out, style, merge->report);
}
