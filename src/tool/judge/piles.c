#include "tool/judge/piles.h"

#include "shared/pile.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"
#include "tool/trend/climb.h"

#include <string.h>
#include <sys/param.h>

enum {
    LEAST_HANDLES = 64,     /* of a leak without a size */
    MOST_LAYERS = 128,      /* of a model */
    WORK_TO_INITIALISE = 8, /* for each block of a model, at most */
};

/* Blocks that come with no work between have only time to go by. A set-up takes no longer than
 * this, beside the driver's calls: to begin, for each block, and for each byte. */
static const double set_up_seconds = 0.01, block_seconds = 2e-5, byte_seconds = 1e-9;

/* What the questions are asked of. */
struct facts {
    const struct report *report;
    const struct whole_pile *pile;
    const struct site *lead;
    const struct holder *holder; /* of the lead, or NULL */
    struct lifetime first, last;
    enum shape shape;
    struct amount size;
    uint64_t weight;     /* of handles without a size; the driver's pages say little of code */
    struct amount full;  /* the size that it will have, if its container has a bound */
    uint64_t span;       /* of the rise, in work */
    uint64_t work_since; /* most of it was released */
    bool is_live;        /* most of it */
    bool is_going;       /* it rose until the end, or until it was released */
    bool has_epochs;     /* it rose in stretches of about one size, with pauses between */
    bool may_go_on;      /* it is going, or is in one more of those pauses */
    enum use use;
};

struct trend trend_of_ground(enum ground ground) {
    static const enum conclusion conclusions[GROUND_COUNT] = {
        [NO_HISTORY] = CONCLUSION_NO_PILE,    [MADE_ONCE] = CONCLUSION_NO_PILE,
        [NEVER_ROSE] = CONCLUSION_NO_PILE,    [GOES_WITH_BLOCKS] = CONCLUSION_NO_PILE,
        [RECYCLES] = CONCLUSION_CACHE,        [POOLS_RESERVE] = CONCLUSION_RESERVE,
        [USED_AGAIN] = CONCLUSION_USED,       [OVER] = CONCLUSION_EARLIER,
        [STOPPED_UNSEEN] = CONCLUSION_UNSEEN,
    };
    enum conclusion conclusion = ground >= NEVER_USED_AGAIN ? CONCLUSION_LEAK
                                 : ground >= STILL_READ     ? CONCLUSION_GROWING
                                 : conclusions[ground]      ? conclusions[ground]
                                                            : CONCLUSION_SET_UP;
    enum verdict verdict = conclusion >= CONCLUSION_GROWING ? VERDICT_GROWING
                           : conclusion > CONCLUSION_SET_UP ? VERDICT_LEVELLED
                                                            : VERDICT_STEADY;
    return (struct trend){verdict, conclusion, .limit = "", .evidence = "", .basis.ground = ground};
}

static bool is_code(const struct site *site) {
    return site->kind == KIND_PROGRAM || site->kind == KIND_KERNEL || site->kind == KIND_MODULE ||
           site->kind == KIND_LIBRARY;
}

bool site_makes_a_fixed_set(const struct site *site) {
    if (site->judged.owner == OWNER_RUNTIME)
        return site->made_by_runtime || site->is_released || site->kind == KIND_MODULE ||
               site->kind == KIND_LIBRARY;
    return site_is_bounded_by_library(site);
}

static bool is_kept_as(const struct facts *facts, enum cause cause) {
    return facts->holder && facts->holder->cause == cause;
}

/* Whether another line of the user's began or ceased to allocate while the pile rose; or only one
 * that `repeats`, and replaces its blocks. The result of the call before is no part of that, if it
 * is released as this one returns. */
static bool has_returned(const struct facts *facts, const struct frame *caller, bool repeats) {
    const struct report *report = facts->report;
    const struct lifetime *first = facts->pile->rise.blocks;
    while (first->died < facts->last.died)
        first++;
    uint64_t start =
        shape_replaces_blocks(facts->shape) ? facts->last.born - facts->span : first->born;
    for (const struct site *site = report->sites; site < report->sites + report->site_count;
         site++) {
        uint64_t work =
            site->lives.first_work > start ? site->lives.first_work : site->lives.last_work;
        if (work > start && work < facts->last.born && site->pool != NO_POOL &&
            (!repeats || (site->lives.has_replaced && site->allocations >= PILE_LEAST)) &&
            innermost_user_frame(&site->stack) >= 0 && !stack_has_line_of(&site->stack, caller))
            return true;
    }
    return false;
}

/* Memory ran out after the rise, and no search for the peak saw the blocks in a container. */
static bool may_be_a_failed_pass(const struct facts *facts) {
    const struct report *report = facts->report;
    const struct sighting *seen = facts->lead->sightings;
    for (size_t i = 0; i < facts->lead->sighting_count; i++)
        if (seen[i].holder.cause == CAUSE_CONTAINER || seen[i].holder.cause == CAUSE_DICT)
            return false;
    for (const struct finding *it = report->findings; it < report->findings + report->finding_count;
         it++)
        if (it->type == FINDING_ALLOCATION_FAILURE && it->seconds >= facts->last.time)
            return true;
    return false;
}

/* The frame of the one call in which the pile rose, and whose variables kept it; or NULL. */
static const struct frame *call_around(const struct facts *facts) {
    const struct site *lead = facts->lead;
    const char *function =
        4 * lead->lives.local_count >= lead->pile.kept.count ? lead->lives.local_of : "";
    if (!*function && facts->holder && holder_is_of_a_call(facts->holder))
        function = facts->holder->local_of;
    /* So few blocks start no search while the call runs. */
    if (!*function && facts->shape == SHAPE_FEW_ROUNDS && may_be_a_failed_pass(facts) &&
        (!facts->holder || is_kept_as(facts, CAUSE_AUTOGRAD)) && library_of_site(lead)->layer_call)
        function = library_of_site(lead)->layer_call;
    const struct frame *call = NULL, *caller = NULL;
    for (size_t i = lead->stack.count; *function && !call && i-- > 0;) {
        const struct frame *frame = &lead->stack.frames[i];
        call = strcmp(frame->function, function) == 0 ? frame : NULL;
        caller = !call && frame->is_user ? frame : caller;
    }
    return call && !(caller && has_returned(facts, caller, false)) ? call : NULL;
}

/* One model is made in one go, where many come with the work that each is for. */
static bool is_one_model(const struct facts *facts) {
    const struct site *lead = facts->lead;
    const struct library *library = library_of_site(lead);
    bool is_model =
        is_kept_as(facts, CAUSE_PARAMETERS) || is_kept_as(facts, CAUSE_OPTIMIZER) ||
        (!is_kept_as(facts, CAUSE_CONTAINER) && (site_is_made_in(lead, library->weight_calls) ||
                                                 site_is_made_in(lead, library->optimizer_calls)));
    int line = innermost_user_frame(&lead->stack);
    return is_kept_as(facts, CAUSE_GRADIENTS) ||
           (is_model && facts->span <= WORK_TO_INITIALISE * facts->size.count &&
            (line < 0 || !has_returned(facts, &lead->stack.frames[line], true)));
}

static struct amount size_when_full(const struct facts *facts) {
    double bytes = 0, count = 0;
    for (size_t i = 0; facts->holder && facts->holder->bound && i < facts->pile->member_count;
         i++) {
        const struct holder *part = site_holder(&facts->report->sites[facts->pile->members[i]]);
        bytes += part ? (double)part->kept.bytes * part->bound / MAX(part->length, 1) : 0;
        count += part ? (double)part->kept.count * part->bound / MAX(part->length, 1) : 0;
    }
    return (struct amount){(uint64_t)MIN(bytes, 0x1p62), (uint64_t)MIN(count, 0x1p62)};
}

/* Handles without a size need what the driver takes for them. */
static uint64_t bytes_when_full(const struct facts *facts) {
    double each = (double)facts->weight / (double)MAX(facts->size.count, 1);
    return facts->size.bytes ? facts->full.bytes
                             : (uint64_t)MIN(each * (double)facts->full.count, 0x1p62);
}

/* A bound on the number of entries is none on their size. */
static bool has_ever_larger_blocks(struct rise rise) {
    if (rise.shape == SHAPE_SWELLS)
        return true;
    for (size_t i = 1; i < rise.count; i++)
        if (bytes_of_each(&rise.blocks[i]) < bytes_of_each(&rise.blocks[i - 1]))
            return false;
    return bytes_of_each(&rise.blocks[rise.count - 1]) > 2 * bytes_of_each(rise.blocks);
}

static enum ground ground_with_a_bound(const struct facts *facts) {
    bool is_full =
        facts->first.is_among_replaced && weight_of(facts->size) >= weight_of(facts->full);
    if (facts->may_go_on && has_ever_larger_blocks(facts->pile->rise))
        return OUTGROWS_ITS_BOUND;
    return facts->may_go_on && !is_full ? BOUNDED : RECYCLES;
}

/* A loop with no work between its blocks differs from a set-up only in going on. */
static enum ground ground_without_work(const struct facts *facts) {
    const struct report *report = facts->report;
    const struct lives *lives = &facts->lead->lives;
    /* Searches for holders are not the program's time. */
    double seconds = MAX(facts->last.time - facts->first.time - lives->search_seconds, 0);
    double since =
        report->time - facts->last.time - (report->search_seconds - lives->search_seconds_before);
    bool is_recent = rise_is_recent(0, seconds, seconds + MAX(since, 0));
    bool has_worked = report->work > facts->last.born;
    bool was_stopped = report->reason == REASON_EXIT || report->reason == REASON_ALLOCATION_FAILURE;
    if (facts->size.count >= PILE_LEAST && (facts->is_live || facts->lead->reclaimed.count) &&
        (was_stopped ? !has_worked : is_recent && seconds >= set_up_seconds))
        return STILL_RISING;
    double making = set_up_seconds + 2 * facts->lead->call_seconds +
                    block_seconds * (double)facts->size.count +
                    (is_recent ? 0 : byte_seconds * (double)facts->size.bytes);
    bool is_slow = facts->size.count >= PILE_LEAST && !has_worked && seconds >= making;
    bool has_rounds = facts->shape == SHAPE_FEW_ROUNDS && facts->is_going &&
                      MAX(facts->size.bytes, facts->weight) >= report->min_leak;
    return is_slow || has_rounds ? TOO_FEW_ROUNDS : MADE_IN_ONE_GO;
}

/* Graphs are prepared for many sizes, each with its blocks, and a run may need only one. */
static bool serves_prepared_graphs(const struct facts *facts) {
    const struct report *report = facts->report;
    for (const struct site *site = report->sites; site < report->sites + report->site_count; site++)
        if (site->kind == KIND_GRAPH_EXEC && site->pile.kept.count >= PILE_LEAST &&
            site->pile.first_work <= facts->last.born && site->pile.last_work >= facts->first.born)
            for (size_t i = 0; i < site->lives.count; i++)
                if (!rise_is_recent((double)site->pile.first_work, (double)site->pile.last_work,
                                    (double)site->lives.items[i].used))
                    return true;
    return false;
}

/* Nothing shows that it is used. That speaks against it, if any use would have been seen. */
static enum ground ground_without_use(const struct facts *facts) {
    const struct site *lead = facts->lead;
    bool is_stale = facts->use == USE_STALE;
    bool is_early = facts->span < facts->report->work / SET_UP_SHARE;
    /* Code and graphs are prepared in case they are needed. */
    bool is_prepared = is_code(lead) || lead->kind == KIND_GRAPH || lead->kind == KIND_GRAPH_EXEC;
    if (!facts->is_going && !is_stale)
        return is_early ? MADE_EARLY : STOPPED_UNSEEN;
    if (!facts->is_going &&
        (facts->size.bytes ? serves_prepared_graphs(facts) : is_early || is_prepared))
        return MADE_EARLY;
    if (site_serves_its_library(lead) &&
        !(facts->report->reason == REASON_EXIT && facts->is_live && facts->is_going))
        return facts->is_going ? LIBRARYS_OWN : MADE_EARLY;
    if (is_stale)
        return NEVER_USED_AGAIN;
    enum unseen_reason reason = lead->lives.unseen_reason;
    return reason == UNSEEN_KIND || (reason == UNSEEN_UNWATCHED && facts->is_live) ? STILL_RISING
                                                                                   : USE_UNSEEN;
}

/* How many blocks that other lines had put in its container were released while it rose. */
static uint64_t count_displaced(const struct facts *facts) {
    const struct report *report = facts->report;
    uint64_t container = holder_pile_key(facts->holder), count = 0;
    for (const struct site *site = report->sites;
         container && site < report->sites + report->site_count; site++) {
        bool is_beside = false;
        for (size_t i = 0; i < site->holder_count; i++)
            is_beside |= holder_pile_key(&site->holders[i]) == container;
        if (!is_beside || site->kind != facts->lead->kind || site == facts->lead ||
            site->lives.last_work > facts->first.born)
            continue;
        for (const struct lifetime *life = site->lives.items;
             life < site->lives.items + site->lives.count; life++)
            if (!life->is_live && life->died > facts->lead->lives.first_work &&
                life->died <= facts->last.born + 1 && life->died < report->work)
                count += life->size.count;
    }
    return count;
}

/* The three questions. */
static enum ground ground_of_rise(const struct facts *facts, bool is_one_call) {
    enum shape shape = facts->shape;
    if (site_is_left_to_the_collector(facts->lead))
        return ONLY_GARBAGE;
    bool is_view = is_kept_as(facts, CAUSE_VIEW) && shape == SHAPE_PILES_UP;
    bool is_used = facts->use == USE_AGAIN && !is_view && !shape_replaces_blocks(shape);
    bool is_over = !facts->is_live && facts->work_since > (is_one_call ? 0 : facts->span);
    /* A stray address may have named one old block, while the rest waited for the rise to end. */
    bool is_reread = facts->pile->lives.longest_reuse > facts->span / 4 &&
                     4 * facts->pile->lives.woken_count < 3 * facts->size.count &&
                     (facts->has_epochs || !facts->pile->rise.is_slowing);
    if (shape == SHAPE_IN_ONE_GO || shape == SHAPE_FEW_ROUNDS)
        return is_used ? MADE_IN_ONE_GO : ground_without_work(facts);
    if (is_used)
        return facts->may_go_on && is_reread && !is_over ? STILL_READ : USED_AGAIN;
    if (shape == SHAPE_FELL_BACK || is_over)
        return OVER;
    if (shape == SHAPE_SWELLS ||
        (shape == SHAPE_TURNS_OVER && (facts->use != USE_STALE || !facts->is_going)))
        return facts->is_going ? TURNS_OVER : RECYCLES;
    return is_view ? ONLY_VIEWS : ground_without_use(facts);
}

/* What makes less of a pile that grows or leaks. */
static enum ground ground_with_excuses(const struct facts *facts, enum ground ground,
                                       bool is_one_call, bool is_small) {
    const struct report *report = facts->report;
    uint64_t displaced = count_displaced(facts);
    if (displaced >= PILE_LEAST && 2 * displaced > facts->size.count &&
        !shape_replaces_blocks(facts->shape))
        return displaced + PILE_LEAST > facts->size.count ? RECYCLES : TURNS_OVER;
    if (is_one_call)
        return facts->is_going && !is_small ? WITHIN_ONE_CALL : MADE_IN_ONE_GO;
    uint64_t room = largest_device_bytes(report);
    if (facts->full.count && (!room || bytes_when_full(facts) <= room))
        return ground_with_a_bound(facts);
    if (is_small && ground != STILL_READ)
        return facts->may_go_on || ground == STILL_RISING ? SMALL : MADE_EARLY;
    if (facts->size.count <= library_of_site(facts->lead)->most_queued &&
        !holder_is_a_container(facts->holder))
        return TOO_FEW_ROUNDS;
    bool is_unsought = report->reason == REASON_SNAPSHOT && !report->since_mark &&
                       report->walk_time > 0 && facts->first.time > report->walk_time &&
                       facts->lead->pool != NO_POOL;
    if (ground < NEVER_USED_AGAIN)
        return ground;
    return facts->pile->rise.is_repeat ? RELEASED_ONCE
           : is_unsought               ? HOLDER_NOT_YET_SOUGHT
                                       : ground;
}

static enum ground ground_of(const struct facts *facts) {
    const struct site *lead = facts->lead;
    const struct report *report = facts->report;
    const struct frame *call = call_around(facts);
    bool is_heavy = facts->shape == SHAPE_PILES_UP && facts->weight >= MAX(report->min_leak, 1);
    bool is_few = !facts->size.bytes && facts->size.count < LEAST_HANDLES && !is_heavy;
    bool is_librarys = lead->judged.owner != OWNER_USER || site_serves_its_library(lead);
    /* A library builds code for whatever text it is given. */
    if (site_makes_a_fixed_set(lead) || (is_few && is_librarys && !is_code(lead)))
        return FIXED_SET;
    if (is_one_model(facts))
        return PART_OF_MODEL;
    const char *layer_call = library_of_site(lead)->layer_call;
    if (layer_call && lead->pile.kept.count <= MOST_LAYERS &&
        (lead->pile.calls == 1 || (call && strcmp(call->function, layer_call) == 0)))
        return MADE_BY_LAYERS;

    bool is_one_call =
        call ? !call->is_user && call - lead->stack.frames < innermost_user_frame(&lead->stack)
             : lead->pile.calls == 1 && !facts->holder && !facts->is_live;
    enum ground ground = ground_of_rise(facts, is_one_call);
    bool is_lost = report->reason == REASON_EXIT && lead->judged.owner == OWNER_USER &&
                   (facts->is_live || lead->reclaimed.count);
    if (is_lost && ground == USE_UNSEEN)
        return STILL_RISING;
    if (ground < STILL_READ || (ground >= NEVER_USED_AGAIN && is_lost))
        return ground;
    bool is_light = facts->size.bytes && facts->size.bytes < report->min_leak &&
                    (lead->kind != KIND_HANDLE || facts->size.count < LEAST_HANDLES);
    return ground_with_excuses(facts, ground, is_one_call, is_few || is_light);
}

struct trend judge_pile(const struct report *report, const struct whole_pile *pile) {
    const struct lifetime *blocks = pile->rise.blocks;
    size_t count = pile->rise.count;
    struct facts facts = {report, pile, pile->lead, .holder = site_holder(pile->lead)};
    facts.first = blocks[0];
    facts.last = blocks[count - 1];
    facts.shape = pile->rise.shape;
    facts.size = lifetimes_sum(blocks, count);
    facts.weight = is_code(pile->lead) ? 0 : site_weight(pile->lead);
    facts.full = size_when_full(&facts);
    facts.is_live = 2 * count_live(blocks, count) > facts.size.count;
    uint64_t since =
        shape_replaces_blocks(facts.shape) ? facts.lead->pile.first_work : blocks->born;
    uint64_t end = MAX(facts.last.born, pile->lead->lives.last_work);
    facts.span = facts.last.born - MIN(since, facts.last.born);
    facts.work_since = report->work - MIN(report->work, blocks[count / 2].died);
    double now = (double)MIN(facts.first.died, report->work);
    /* An optimizer's state comes in stretches too, as a model's layers are thawed. */
    double pause =
        is_kept_as(&facts, CAUSE_OPTIMIZER) ? 0 : (double)pause_between_epochs(pile->rise);
    facts.is_going = rise_is_recent((double)since, (double)end, now);
    facts.has_epochs = pause > 0;
    /* To read all of it after a second epoch takes twice as long as after the first. */
    facts.may_go_on = rise_is_recent((double)since, (double)end, now - 2 * pause);
    facts.use = use_of_pile(blocks, count, end);

    enum ground ground = ground_of(&facts);
    /* What a program has released and outlived is not growing. Garbage comes back. */
    bool is_gone = !facts.is_live && report->reason != REASON_EXIT && ground != ONLY_GARBAGE;
    struct trend trend = trend_of_ground(
        is_gone && ground >= STILL_READ && ground < NEVER_USED_AGAIN ? OVER : ground);
    trend.verdict = is_gone ? MIN(trend.verdict, VERDICT_LEVELLED) : trend.verdict;
    trend.basis.full_bytes = bytes_when_full(&facts);
    return trend;
}
