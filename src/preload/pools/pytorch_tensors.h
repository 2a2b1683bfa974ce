#pragma once

#include "preload/record/timeline.h"

enum { LARGEST_ELEMENT = 16, LEAST_DESCRIBED_BYTES = TIMELINE_LEAST_BYTES / LARGEST_ELEMENT };

/* Tells the timeline the shape, the type and the layer of the tensor for which this thread has just
 * been given a block. Call it for each of at least LEAST_DESCRIBED_BYTES. */
void pytorch_describe_block(uint64_t block, uint64_t bytes);
