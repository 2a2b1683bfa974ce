/* Notices GPU work that goes round the wrappers, so that no report calls such a process clean. */
#pragma once

#include "shared/apis.h"
#include "shared/notices.h"

/* The program has called this API through a wrapper, and has or has not found a device there. */
void blind_saw(enum gpu_api api);
void blind_saw_no_device(enum gpu_api api);

/* The title of an API that found no device, or NULL. */
const char *blind_api_without_device(void);

/* Says what could not be seen. It starts the recorder, so that there is a report even after a kill
 * or _exit. */
void blind_spot(enum notice_type type, const char *subject, int number);

void blind_check_at_load(void);
void blind_check_at_start(void);
void blind_check_at_exit(void);

/* For before dlopen, and before dlmopen into another namespace. */
void blind_note_load(bool is_deeply_bound);
void blind_note_namespace(void);

/* `handle` is from dlopen. */
void blind_check_plugin(void *handle);
void blind_check_before_close(void *handle);
