#pragma once

#include <stdint.h>

/* Tells the timeline the shape, the type and the layer of the tensor for which this thread has just
 * been given a block. */
void pytorch_describe_block(uint64_t block, uint64_t bytes);
