/* The size of a CUDA array, which the driver does not tell. Its padding is not included. */
#pragma once

#include "preload/apis/cuda/driver.h"

uint64_t cuda_array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned levels);
uint64_t cuda_flat_array_bytes(const CUDA_ARRAY_DESCRIPTOR *array);
