#include "tool/render/circumstances.h"

#include "shared/pile.h"
#include "tool/base/figures.h"
#include "tool/known/libraries.h"
#include "tool/model/sites.h"

#include <string.h>

/* More blocks than this for each thread come from its loop, and not from its start. */
enum { MOST_BLOCKS_OF_A_THREAD = 4 };

static bool is_shared(const struct site *site) {
    return site->lives.shared_count && 2 * site->lives.shared_count >= site->pile.kept.count;
}

static bool has_named_holder(const struct site *site) {
    return site_holder(site) && holder_is_named(site_holder(site));
}

/* A framework keeps what it has sent until the receiver says that it is done. */
static bool awaits_receiver(const struct site *site) {
    return is_shared(site) && site->pool != NO_POOL && !has_named_holder(site);
}

static bool is_left_by_threads(const struct site *site) {
    const struct lives *lives = &site->lives;
    return lives->threads >= PILE_LEAST && 2 * lives->threads_ended >= lives->threads &&
           site->pile.kept.count >= lives->threads / 2 &&
           site->pile.kept.count <= MOST_BLOCKS_OF_A_THREAD * lives->threads;
}

static const char *graph_advice_of(const struct site *site) {
    const struct library *library = library_of_site(site);
    bool is_graph = site->kind == KIND_GRAPH || site->kind == KIND_GRAPH_EXEC;
    for (size_t i = 0; is_graph && library->graph_recorder && i < site->stack.count; i++)
        if (strstr(site->stack.frames[i].file, library->graph_recorder))
            return library->graph_advice;
    return NULL;
}

static const char *say_sharing(struct report *report, const struct site *site) {
    const char *peer = site->lives.peer ? report_format(report, "process %d", site->lives.peer)
                                        : "another process";
    if (!is_shared(site))
        return "";
    if (site->kind == KIND_IPC_MEMORY)
        return report_format(report,
                             " The sender, %s, freed these, and process %d's mappings keep them.",
                             peer, report->process.pid);
    bool was_given_up = site->pile.unused.count > site->pile.kept.count / 4;
    return report_format(report, " They were exported to %s%s.", peer,
                         awaits_receiver(site) ? ", which never gave them back"
                         : was_given_up        ? ", which is done with them"
                                               : "");
}

static const char *say_threads(struct report *report, const struct site *site) {
    if (!is_left_by_threads(site))
        return "";
    uint64_t each = (site->pile.kept.count + site->lives.threads / 2) / site->lives.threads;
    return report_format(report, " Each of %s threads left %s when it ended.%s",
                         format_count(site->lives.threads).text,
                         each > 1 ? format_count(each).text : "one",
                         has_named_holder(site) ? " Reuse a thread, if each needs its own." : "");
}

static bool belongs_to(const struct report *report, const struct site *site,
                       const struct entry *entry) {
    for (size_t i = 0; i < entry->member_count; i++)
        if (entry->members[i] == site - report->sites ||
            entry->members[i] == site->judged.goes_with)
            return true;
    return false;
}

/* The driver's bytes for the entry's own sites have been told already. */
static const char *say_graphs(struct report *report, const struct entry *entry) {
    struct amount beside = {0};
    uint64_t private_bytes = 0;
    for (const struct site *site = report->sites; site < report->sites + report->site_count; site++)
        if (site->kind == KIND_GRAPH_EXEC && belongs_to(report, site, entry)) {
            private_bytes += site_private_bytes(site);
            if (site->judged.goes_with != NO_SITE)
                amount_add(&beside, (struct amount){site_weight(site), site->pile.kept.count});
        }

    if (!beside.count)
        return private_bytes ? report_format(report, " Their private pools hold %s.",
                                             format_bytes(private_bytes).text)
                             : "";
    if (!private_bytes)
        return report_format(report, " They come with %s CUDA graphs.",
                             format_count(beside.count).text);
    return report_format(report,
                         " They come with %s CUDA graphs, which take %s with their private pools.",
                         format_count(beside.count).text, format_bytes(beside.bytes).text);
}

const char *say_circumstances(struct report *report, const struct entry *entry) {
    const char *text = report_format(report, "%s%s%s", say_sharing(report, entry->site),
                                     say_threads(report, entry->site), say_graphs(report, entry));
    return text + (*text == ' ');
}

const char *advise_on_circumstances(const struct site *site) {
    if (graph_advice_of(site))
        return graph_advice_of(site);
    if (site->kind == KIND_IPC_MEMORY && is_shared(site))
        return "Close each mapping when its transfer is done, or have the sender reuse one buffer. "
               "If a library caches them, as MPI does, limit that cache.";
    if (awaits_receiver(site))
        return "The receiver must open each one exactly once for each time that it is sent, and "
               "then delete it. Or send one buffer once, and refill it.";
    if (is_left_by_threads(site) && !has_named_holder(site))
        return "Reuse a thread, as a pool does, or let go of each thread's when it ends.";
    return "";
}
