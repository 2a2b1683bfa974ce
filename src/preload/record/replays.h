/* A replay is a list of commands that is made once and run many times: CUDA's executable graph.
 * This keeps what each of its steps names, so that a run can count as a use of it all. Every
 * function is thread-safe, and may be called before the recorder has started. */
#pragma once

#include "preload/record/recorder.h"

/* Replaces what a step names: addresses, and handles in the scope of the replay's own. A step is
 * any word but 0. */
void replay_set_step(struct key replay, uint64_t step, const uint64_t *words, size_t count);

/* It has a step that could not be read, which may use any block that there is now. */
void replay_set_unread(struct key replay, enum unseen_reason reason);

void replay_run(struct key replay);
void replay_clear(struct key replay);
