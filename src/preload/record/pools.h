/* What only the hooks of pools tell the recorder. The rules of recorder.h hold here too. */
#pragma once

#include "preload/record/recorder.h"

/* This thread's last allocation is a segment of the pool, if it came after record_last_serial gave
 * `serial`. Only a pool that takes memory before a block is asked for need say so. */
void record_pool_segment(struct call *call, const struct pool *pool, uint64_t serial);

/* As record_handle_of_object, and forgets it. */
uint64_t record_take_handle_of_object(uint64_t object);
