/* The NVIDIA driver's own figures, from NVML. The library is loaded at the first measurement, which
 * can take seconds, and a sick driver can block any of them for ever: keep them off the main
 * thread.
 */
#pragma once

#include "shared/ledger.h"

#include <stdbool.h>

bool nvml_is_wanted(const struct ledger_header *header);

/* Loads the library, once. Returns whether it works. */
bool nvml_load(void);

/* The device memory of the process `pid`, or UNKNOWN_BYTES. `has_context` is false when that is
 * not known. */
int64_t nvml_process_bytes(const struct ledger_header *header, int pid, bool has_context);

/* Or UNKNOWN_BYTES. */
int64_t nvml_free_bytes(const struct ledger_device *device);
