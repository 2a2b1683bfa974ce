/* Hashes by which the sites of different processes are recognised. None depends on a load address
 * or on the folder that a program was built or installed in. */
#pragma once

#include "tool/base/key_index.h"
#include "tool/model/model.h"

/* The call, the kind, and the function and file of each frame: what survives a rebuild. With
 * `user_frames_only` it also survives a change of libraries, and is 0 without such frames. */
uint64_t key_of_functions(const struct site *site, bool user_frames_only);

/* For what a global keeps, and did not pile up: the call, the holder and the function that makes
 * it, but not the callers, since any of them may come first. 0 for another site. */
uint64_t key_of_singleton(const struct site *site);

/* Where in its function a frame is: its line, or without one its offset. */
uint64_t position_of(const struct frame *frame);
uint64_t key_of_positions(const struct site *site, bool user_frames_only);

/* Equal only for the same machine code. 0 when the report has no offsets. */
uint64_t key_of_offsets(const struct site *site);

/* The same for sites that differ only in library frames, which a reader takes for one. */
uint64_t key_of_entry(const struct site *site);

uint64_t key_of_process(const struct process *process);

/* Copies what says which site this is, and none of its figures. Text and frames are shared. */
void site_copy_identity(struct site *to, const struct site *from);
