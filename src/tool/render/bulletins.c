#include "tool/render/bulletins.h"

#include "tool/compare/keys.h"
#include "tool/model/names.h"
#include "tool/render/annotations.h"
#include "tool/render/render.h"

#include <stdlib.h>
#include <sys/param.h>

static uint64_t *size_said(struct bulletins *said, uint64_t subject) {
    size_t count = said->subjects.count;
    size_t index = key_index_add(&said->subjects, subject);
    if (index == count) {
        said->sizes = memory_grow(said->sizes, count, sizeof *said->sizes);
        said->sizes[index] = 0;
    }
    return &said->sizes[index];
}

/* A pile is known by each of its sites, since it gains sites and changes its largest. */
static bool is_news_of_pile(struct bulletins *said, const struct report *report,
                            const struct annotation *annotation) {
    const struct entry *entry = annotation->entry;
    uint64_t size = MAX(entry->size.bytes ? entry->size.bytes : entry->size.count, 1);
    uint64_t before = 0;
    for (size_t i = 0; i < entry->member_count; i++) {
        uint64_t site = key_of_entry(&report->sites[entry->members[i]]);
        uint64_t last = *size_said(said, key_with_number(site, annotation->problem));
        before = MAX(before, last);
    }
    bool is_news = size / 2 >= before;
    for (size_t i = 0; i < entry->member_count; i++) {
        uint64_t site = key_of_entry(&report->sites[entry->members[i]]);
        *size_said(said, key_with_number(site, annotation->problem)) = is_news ? size : before;
    }
    return is_news;
}

/* A finding's message has figures that change, so it is known by its stack. */
static bool is_news(struct bulletins *said, const struct report *report,
                    const struct annotation *annotation) {
    if (annotation->entry)
        return is_news_of_pile(said, report, annotation);
    uint64_t *mentions = size_said(said, annotation->stack ? key_with_stack(0, annotation->stack)
                                                           : key_with_text(0, annotation->message));
    return !(*mentions)++;
}

struct text bulletins_for(struct bulletins *said, const struct report *report) {
    struct annotations list = annotations_of(report);
    struct text lines = {0};
    FILE *out = memory_stream(&lines.bytes, &lines.size);
    for (const struct annotation *each = list.items; each < list.items + list.count; each++)
        if (is_news(said, report, each))
            render_line(out, report, each->message);
    fclose(out);
    report_free(list.arena);
    return lines;
}

void bulletins_free(struct bulletins *said) {
    key_index_free(&said->subjects);
    free(said->sizes);
}
