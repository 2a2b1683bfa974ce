/* Notices GPU work that goes round the wrappers, so that no report calls such a process clean. */
#pragma once

#include "shared/apis.h"
#include "shared/notices.h"

/* The program has called this API through a wrapper. */
void blind_saw(enum gpu_api api);

/* Whether NvBufSurface is loaded, whose camera and video buffers are no API's that we wrap. */
bool blind_to_video_buffers(void);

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
