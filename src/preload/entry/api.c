/* The library's side of gpuleak.h, which has each function's contract. */
#define GPULEAK_IMPLEMENTATION
#include "gpuleak.h"

#include "preload/hook/blind.h"
#include "preload/hook/refusal.h"
#include "preload/pools/blocks.h"
#include "preload/record/marks.h"

int gpuleak_is_active(void) {
    return !modules_we_came_late();
}

void gpuleak_snapshot(void) {
    recorder_snapshot();
}

void gpuleak_phase(const char *name) {
    record_phase(name ? name : "");
}

int gpuleak_label(const void *handle, const char *label) {
    return record_label((uintptr_t)handle, label ? label : "");
}

int gpuleak_keep(const void *handle) {
    return record_keep((uintptr_t)handle);
}

static struct pool own_pool = POOL("gpuleak_pool_alloc", API_CUDA, SCOPE_OWN_BLOCK, false);

void gpuleak_pool_alloc(const void *block, size_t bytes) {
    pool_block_made(&own_pool, (uintptr_t)block, bytes, 0);
}

void gpuleak_pool_free(const void *block) {
    pool_block_freed(&own_pool, (uintptr_t)block);
}

uint64_t gpuleak_mark(void) {
    return record_mark();
}

struct live {
    uint64_t count, bytes;
};

static struct live live_since(uint64_t mark) {
    struct live live = {0};
    record_live_since(mark, &live.count, &live.bytes);
    return live;
}

uint64_t gpuleak_live_count_since(uint64_t mark) {
    return live_since(mark).count;
}

uint64_t gpuleak_live_bytes_since(uint64_t mark) {
    return live_since(mark).bytes;
}

uint64_t gpuleak_check_since(uint64_t mark) {
    return recorder_check(mark, NULL, 0);
}

uint64_t gpuleak_explain_since(uint64_t mark, char *text, size_t size) {
    char nowhere = 0;
    return recorder_check(mark, text ? text : &nowhere, text ? size : 0);
}

uint64_t gpuleak_take_peak(void) {
    return record_take_peak();
}

void gpuleak_name_cell(const char *file, int number, const char *source) {
    if (file && source)
        record_cell(file, number, source);
}

/* The rest is for the Python package, which comes with the library. It is no part of the contract.
 */
EXPORTED size_t gpuleak_private_list(uint64_t mark, struct listed_handle *items, size_t room);
EXPORTED void gpuleak_private_figures(struct use_figures *figures);
EXPORTED int gpuleak_private_report(int descriptor, uint64_t mark, char *text, size_t size);
EXPORTED void gpuleak_private_look_for_gaps(void);
EXPORTED void gpuleak_private_waive(void);

size_t gpuleak_private_list(uint64_t mark, struct listed_handle *items, size_t room) {
    return record_list_since(mark, items, room);
}

void gpuleak_private_figures(struct use_figures *figures) {
    *figures = record_use_figures();
}

int gpuleak_private_report(int descriptor, uint64_t mark, char *text, size_t size) {
    return recorder_report_to(descriptor, mark, text, size);
}

/* What is otherwise noticed only at exit, which is too late for a test runner's status. */
void gpuleak_private_look_for_gaps(void) {
    blind_check_at_exit();
    refusal_at_end();
}

void gpuleak_private_waive(void) {
    recorder_waive_last_report();
}
