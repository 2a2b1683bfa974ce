/* The peak in use over a stretch of the run, such as one test. A pool counts by its blocks. */
#include "preload/record/state.h"

READ_MOSTLY bool peak_is_watched;

/* Each is a change since the stretch began. */
static struct {
    int64_t in_use, peak;
    int64_t virtual_bytes; /* beside a pool's blocks, these are its expandable segments */
} watch;

static int64_t in_use(void) {
    return watch.in_use + (ledger->block_peak_bytes ? 0 : watch.virtual_bytes);
}

/* A segment is known as one only at its first block. So the peak is read when use falls, and not
 * when it rises. */
static void read_peak(void) {
    if (in_use() > watch.peak)
        watch.peak = in_use();
}

uint64_t peak_watch_room(void) {
    return watch.peak > in_use() ? (uint64_t)(watch.peak - in_use()) : 0;
}

OUT_OF_LINE void peak_watch_change(const struct ledger_site *site, int64_t bytes) {
    bool is_frameworks_block = site->total && !(site->key.flags & SITE_OWN_POOL);
    if (site->segment_of || !(is_frameworks_block || memory_is_counted(site->key.memory)))
        return;
    if (bytes < 0)
        read_peak();
    *(site->key.kind == KIND_VIRTUAL ? &watch.virtual_bytes : &watch.in_use) += bytes;
}

void peak_watch_forget(uint64_t segment_bytes) {
    watch.in_use -= (int64_t)segment_bytes;
}

uint64_t record_take_peak(void) {
    if (inside_recorder)
        return 0;
    recorder_lock();
    if (recorder_is_started()) {
        journals_close();
        read_peak();
    }
    uint64_t peak = peak_is_watched ? (uint64_t)watch.peak : 0;
    watch.in_use = watch.peak = watch.virtual_bytes = 0;
    peak_is_watched = true;
    recorder_unlock();
    return peak;
}
