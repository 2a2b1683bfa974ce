/* What the Python package asks of the recorder, beyond gpuleak.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* _library.py has these two layouts as well. */
struct listed_handle {
    uint64_t serial; /* on the scale of marks */
    uint64_t handle, bytes;
};

struct use_figures {
    uint64_t live_bytes, peak_bytes;    /* taken from the driver */
    uint64_t in_use_bytes, block_count; /* with a pool's blocks in place of its reserve */
    uint64_t handle_count;              /* without a size */
};

/* Lists what record_live_since counts, without the pools' segments. Returns how many there are,
 * which may be more than `room`. */
size_t record_list_since(uint64_t mark, struct listed_handle *items, size_t room);

struct use_figures record_use_figures(void);

/* Has the reporter write a JSON report to a descriptor above 2: since a mark, or for 0 of all. With
 * `text` that gets its opening; without, it is also a snapshot. Returns false if the process has no
 * ledger. For one thread at a time. */
bool recorder_report_to(int descriptor, uint64_t mark, char *text, size_t size);

/* The last report need not be made, unless it is to be written somewhere or judged. */
void recorder_waive_last_report(void);
