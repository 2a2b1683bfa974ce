/* The sentence that backs a verdict. */
#include "tool/base/figures.h"
#include "tool/model/sites.h"
#include "tool/render/explain.h"

#include <math.h>

static const char *const sentences[GROUND_COUNT] = {
    [NO_HISTORY] = "It has no history.",
    [MADE_ONCE] = "It allocated once.",
    [ONLY_GARBAGE] = "Only garbage cycles held them.",
    [PART_OF_MODEL] = "They belong to one model.",
    [WITHIN_ONE_CALL] = "They were made within one call or expression.",
    [HOLDER_NOT_YET_SOUGHT] = "It may be a set-up that is under way: its holder is not known yet.",
    [PART_OF_A_LEAK] = "It has the line and the holder of a leak.",
    [FIXED_SET] = "A library makes only a fixed set of these.",
    [FRAMEWORK_SET_UP] = "It rose, but no further than a framework's set-up may.",
    [POOLS_RESERVE] = "It is a pool's reserve, whose blocks are judged by themselves.",
    [GOES_WITH_BLOCKS] = "A library makes these along with blocks that piled up.",
    [NOT_MEASURED] = "It could not be measured.",
    [RUN_TOO_SHORT] = "The run was too short to tell.",
    [STILL_WARMING_UP] = "It rose, but the program may still have been warming up.",
};

static const char *const endings[GROUND_COUNT] = {
    [TOO_FEW_ROUNDS] = "too few to tell a leak from a set-up",
    [USED_AGAIN] = "and most were used again",
    [USE_UNSEEN] = "and whether they were used again could not be seen",
    [STILL_RISING] = "and was still rising",
    [ROSE_EVENLY] = "evenly and to the end",
    [DRAINED] = "and then went on without them",
    [LEVELLED_OFF] = "and then levelled off",
    [LIKE_WARM_UP] = "which a warm-up could explain",
};

static struct figure format_level(double level) {
    return format_bytes((uint64_t)fmin(fmax(level, 0), 0x1p63));
}

void explain_gauge(struct report *report, struct trend *trend) {
    const struct basis *basis = &trend->basis;
    if (sentences[basis->ground])
        trend->evidence = sentences[basis->ground];
    else if (basis->ground == ROSE_LITTLE)
        trend->evidence =
            report_format(report, "Its floor rose by less than %s in %s.",
                          format_level(basis->to).text, format_duration(basis->seconds).text);
    else
        trend->evidence =
            report_format(report, "It rose from %s to %s in %s, %s.",
                          format_level(basis->from).text, format_level(basis->to).text,
                          format_duration(basis->seconds).text, endings[basis->ground]);
}

static const char *say_rise(struct report *report, const struct pile *pile) {
    if (!pile->teeth)
        return report_format(report, "It rose to %s", format_count(pile->top.count).text);
    return report_format(report, "Beneath %s temporaries it rose to %s",
                         format_count(pile->temporaries.count).text,
                         format_count(pile_kept(pile).count).text);
}

static const char *say_pile(struct report *report, const struct site *site) {
    const struct pile *pile = &site->pile;
    const struct basis *basis = &site->judged.trend.basis;
    struct figure top = format_count(pile->top.count);
    if (sentences[basis->ground])
        return sentences[basis->ground];
    if (basis->stacks)
        return report_format(report, "It is one of %s call stacks that piled up together.",
                             format_count(basis->stacks).text);
    switch (basis->ground) {
    case NEVER_ROSE:
        return report_format(report, "Over %s allocations it held at most %s at a time.",
                             format_count(site->allocations).text, top.text);
    case MADE_IN_ONE_GO:
        return report_format(report, "It made %s with little or no work between, as a set-up does.",
                             top.text);
    case EXTENDED:
        return report_format(report, "It replaced its blocks with larger ones, up to %s.",
                             format_bytes(pile->top.bytes).text);
    case RECYCLES:
        return report_format(report, "It held at most %s, and replaced %s.", top.text,
                             format_count(pile->evicted).text);
    case NEVER_USED_AGAIN:
        return report_format(report, "%s over %s rounds, and %s were never used again.",
                             say_rise(report, pile), format_count(pile->rounds).text,
                             format_count(pile->unused.count).text);
    case STILL_RISING:
        return report_format(report, "%s in %s, %s.", say_rise(report, pile),
                             format_duration(pile->last - pile->first).text, endings[STILL_RISING]);
    default:
        return report_format(report, "%s over %s round%s, %s.", say_rise(report, pile),
                             format_count(pile->rounds).text, pile->rounds == 1 ? "" : "s",
                             endings[basis->ground]);
    }
}

void explain_pile(struct report *report, struct site *site) {
    site->judged.trend.evidence = say_pile(report, site);
}
