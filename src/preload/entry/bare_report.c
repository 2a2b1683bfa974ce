#include "preload/entry/bare_report.h"

#include "preload/process/streams.h"
#include "preload/store/store.h"

#include <inttypes.h>

enum { MOST_SITES = 20, MOST_FRAMES = 12 };

#define STRING_OF(ref) \
    string_length(ref), (const char *)ledger_at(ref) + sizeof(struct ledger_string)

static int string_length(ledger_ref ref) {
    const struct ledger_entry *entry = ledger_at(ref);
    return ref ? (int)(entry->size - sizeof *entry) : 0;
}

static const struct ledger_site *next_live_site(const struct ledger_site *previous) {
    size_t offset = sizeof *ledger;
    if (previous)
        offset = ledger_ref_of(previous) + sizeof *previous;
    while (offset < atomic_load(&ledger->used)) {
        const struct ledger_site *site = ledger_at((ledger_ref)offset);
        if (site->entry.type == LEDGER_SITE && site->live_count &&
            !ledger_is_set_apart(site->key.flags, 0))
            return site;
        if (site->entry.size < sizeof site->entry)
            break;
        offset += (site->entry.size + (size_t)7) & ~(size_t)7;
    }
    return NULL;
}

static bool is_worse(const struct ledger_site *a, const struct ledger_site *b) {
    if (a->live_bytes != b->live_bytes)
        return a->live_bytes > b->live_bytes;
    return a->live_count != b->live_count ? a->live_count > b->live_count : a < b;
}

static const struct ledger_site *worst_after(const struct ledger_site *shown) {
    const struct ledger_site *worst = NULL;
    for (const struct ledger_site *site = NULL; (site = next_live_site(site));)
        if ((!shown || is_worse(shown, site)) && (!worst || is_worse(site, worst)))
            worst = site;
    return worst;
}

static void print_site(const struct ledger_site *site) {
    stderr_line("  %" PRIu64 " bytes in %" PRIu64 " from %.*s", site->live_bytes, site->live_count,
                STRING_OF(site->key.api));
    if (!site->key.trace.native)
        return;
    const struct ledger_native_stack *stack = ledger_at(site->key.trace.native);
    size_t count = (stack->entry.size - sizeof *stack) / sizeof *stack->frames;
    for (size_t i = 0; i < count && i < MOST_FRAMES && stack->frames[i].module; i++) {
        const struct ledger_module *module = ledger_at(stack->frames[i].module);
        /* Less one, so that addr2line names the call and not what follows it. */
        stderr_line("      %.*s+0x%" PRIx64, STRING_OF(module->path), stack->frames[i].address - 1);
    }
}

void bare_report(const char *cause) {
    uint64_t count = 0;
    for (const struct ledger_site *site = NULL; (site = next_live_site(site));)
        count += site->live_count;
    stderr_line("gpuleak: %" PRIu64 " bytes in %" PRIu64 " handles are unreleased at exit. This is "
                "a bare list, because %s.",
                ledger->live_bytes, count, cause);
    if (atomic_load(&ledger->dropped))
        stderr_line("gpuleak: %" PRIu64 " more could not be recorded.",
                    atomic_load(&ledger->dropped));
    const struct ledger_site *site = NULL;
    for (int i = 0; i < MOST_SITES && (site = worst_after(site)); i++)
        print_site(site);
    if (ledger_path()[0])
        stderr_line("gpuleak: for the full report, run: gpuleak report %s", ledger_path());
}
