/* The sentence that backs a verdict. */
#include "tool/base/figures.h"
#include "tool/model/sites.h"
#include "tool/render/explain.h"

#include <math.h>

static const char *const sentences[GROUND_COUNT] = {
    [NO_HISTORY] = "It has no history.",
    [MADE_ONCE] = "It allocated once.",
    [PART_OF_MODEL] = "They belong to one model.",
    [MADE_BY_LAYERS] = "They were made within one pass through a model's layers.",
    [FIXED_SET] = "Its library makes a fixed set of these.",
    [POOLS_RESERVE] = "It is a pool's reserve, whose blocks have sites of their own.",
    [GOES_WITH_BLOCKS] = "Its library makes these along with blocks that piled up.",
    [OVER] = "They were released, and the program went on without them.",
    [STILL_READ] = ("They are still read as it grows. Unless something limits or clears them, "
                    "memory will run out."),
    [TURNS_OVER] = ("They are replaced as it grows, so none stays. If a longer run needs more "
                    "still, it needs a limit."),
    [OUTGROWS_ITS_BOUND] = ("Their container has a bound, but its entries are ever larger. If a "
                            "longer run needs more still, they need a limit."),
    [WITHIN_ONE_CALL] = ("They lie within one call of a library. It is a leak only if the results "
                         "of many calls are kept."),
    [TOO_FEW_ROUNDS] = ("They came in too few steps of work to tell a leak from a set-up. A longer "
                        "run, or a snapshot while it rises, would settle it."),
    [RELEASED_ONCE] =
        ("The line has once released a pile like it. It is a leak unless a longer run "
         "releases this one too."),
    [LIBRARYS_OWN] = "A library makes these for its own work, and may release them later.",
    [HOLDER_NOT_YET_SOUGHT] =
        "It may be a set-up that is under way. A snapshot finds its holder, and settles it.",
    [ONLY_GARBAGE] = "Only garbage cycles held them.",
    [NOT_MEASURED] = "It could not be measured.",
    [RUN_TOO_SHORT] = "The run was too short to tell.",
    [STILL_WARMING_UP] = "It rose, but the program may still have been warming up.",
};

static const char *const blinders[UNSEEN_COUNT] = {
    [UNSEEN_UNWATCHED] = "they were not watched for long enough",
    [UNSEEN_KIND] = "no command names them",
    [UNSEEN_PARAMETERS] =
        "the driver does not tell a kernel's parameters, as it does from CUDA 12.4",
    [UNSEEN_GRAPH] = "a graph has a part that cannot be read, or is launched by the device",
    [UNSEEN_COMMAND] = "some commands do not name what they use",
    [UNSEEN_UNREADABLE] = "their addresses may be in memory that the CPU may not read",
    [UNSEEN_TABLE] = "their addresses are in a table that kernels read",
    [UNSEEN_TEXTURE] = "they are read through textures",
    [UNSEEN_EXPORTED] = "another process or device may use them",
};

static const char *const endings[GROUND_COUNT] = {
    [MADE_EARLY] = "and then stopped",
    [USED_AGAIN] = "and most were used again",
    [ONLY_VIEWS] = "and only small views of them were kept",
    [STILL_RISING] = "and was still rising",
    [ROSE_EVENLY] = "evenly and to the end",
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

static const char *say_pile(struct report *report, const struct site *site) {
    const struct pile *pile = &site->pile;
    const struct basis *basis = &site->judged.trend.basis;
    const struct holder *holder = site_holder(site);
    struct figure top = format_count(pile->top.count);
    struct figure kept = format_count(pile->kept.count);
    if (sentences[basis->ground])
        return sentences[basis->ground];
    if (basis->ground == STOPPED_UNSEEN || basis->ground == USE_UNSEEN)
        return report_format(
            report, "Whether they were used again could not be seen: %s. %s",
            blinders[site->lives.unseen_reason],
            basis->ground == USE_UNSEEN
                ? "If the program does not need them all, it is a leak."
                : "The rise has stopped. If a longer run makes more, it is a leak.");
    if (basis->ground == BOUNDED && holder && !basis->full_bytes)
        return report_format(report, "It will stop at its bound of %s entries.",
                             format_count(holder->bound).text);
    if (basis->ground == BOUNDED && holder)
        return report_format(report, "It will stop at its bound of %s entries, about %s.",
                             format_count(holder->bound).text,
                             format_bytes(basis->full_bytes).text);
    if (basis->ground == SMALL || basis->ground == BOUNDED)
        return pile->kept.bytes
                   ? report_format(report, "It is small so far: from %s on, it counts as a leak.",
                                   format_bytes(report->min_leak).text)
                   : "They are few so far. If a longer run makes many more, it is a leak.";
    if (basis->stacks)
        return report_format(report, "It is one of %s call stacks that piled up together.",
                             format_count(basis->stacks).text);
    switch (basis->ground) {
    case NEVER_ROSE:
        return report_format(report, "Over %s allocations it held at most %s at a time.",
                             format_count(site->allocations).text, top.text);
    case MADE_IN_ONE_GO:
        return report_format(report, "It made %s with little or no work between, as a set-up does.",
                             kept.text);
    case RECYCLES:
        return report_format(report, "It held at most %s, and does not grow beyond that.",
                             top.text);
    case NEVER_USED_AGAIN:
        return report_format(report, "It kept %s, and %s were never used again.", kept.text,
                             format_count(pile->unused.count).text);
    default:
        return report_format(report, "It rose to %s in %s, %s.", kept.text,
                             format_duration(pile->last - pile->first).text,
                             endings[basis->ground]);
    }
}

void explain_pile(struct report *report, struct site *site) {
    site->judged.trend.evidence = say_pile(report, site);
}
