/* Notices that a process has asked for a GPU and been refused. A run in which that happened, and no
 * GPU object was made, has checked nothing. A forked child starts afresh. */
#pragma once

#include "shared/apis.h"

/* `call` gave no device. `error` is 0 if it gave none. */
void refusal_note(enum gpu_api api, const char *call, int error);

/* For before dlopen and dlclose: where there is no driver, that is all there is to see. */
void refusal_note_load(const char *file);
void refusal_check_before_close(void);

/* For the end of the process: the first refusal, as a clause; or NULL. Async-signal-safe. */
const char *refusal_at_end(void);
