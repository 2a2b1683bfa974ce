/* The start of a wrapped call. record/recorder.h has the rest of the bracket. */
#pragma once

#include "preload/record/recorder.h"

/* Starts the recorder if need be. `subject` is the handle that the call acts on, or 0. A call
 * nested in the same call on the same subject (through another interposer, say) is not recorded
 * twice. */
void call_begin(struct call *call, struct api *api, uint64_t subject);
