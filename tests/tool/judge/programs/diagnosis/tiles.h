/* A small library, as a user or a vendor might write one. */
#pragma once

#include "opencl_setup.h"

cl_mem tile_create(cl_context context);

/* The tile is really released by the next tile_create, or by tile_flush. */
void tile_drop(cl_mem tile);
void tile_flush(void);

/* Uses a temporary buffer. */
void tile_filter(cl_context context);
