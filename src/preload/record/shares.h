/* Memory that is shared with another process. An exported block's use is unseen until the other
 * side is done with it, and a mapping is told when its exporter has freed it. All are thread-safe.
 *
 * `name` is what one process passes to the other, and may be NULL where that is no more than a
 * descriptor. */
#pragma once

#include "preload/record/recorder.h"

/* `key` is that of the driver's allocation, in which there may be a pool's blocks. */
void record_export(struct call *call, struct key key, uint64_t bytes, const void *name,
                   size_t name_size);

/* For each place where this physical memory is mapped; `size_scope` has each mapping's pages. */
void record_export_mappings(struct call *call, struct key physical, enum scope size_scope);

void record_import(struct call *call, struct key key, const void *name, size_t name_size);

/* For the end of the process, before its report. */
void shares_finish(void);

enum { MAPPING_PAGE = 4096 }; /* no mapping is finer */
