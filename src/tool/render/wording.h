/* The words that the findings, the diagnosis and the text report share. Results are raw bytes, and
 * live as long as `arena`. */
#pragma once

#include "tool/model/model.h"

/* "pinned block", or with a count other than 1, "pinned blocks". */
const char *say_kind(struct report *arena, enum kind kind, uint64_t count);

/* "8 MiB in 2 buffers", or without bytes, "1,000 events". */
const char *say_amount(struct report *arena, enum kind kind, struct amount amount);

/* The same of a site's, which may be "20 buffers over 32 MiB of the program's own memory". */
const char *say_site_amount(struct report *arena, const struct site *site, struct amount amount);

/* "tensors", or what say_kind gives. */
const char *say_site_kind(struct report *arena, const struct site *site, uint64_t count);

/* "history[*] (a local of train)" */
const char *say_holder(struct report *arena, const struct holder *holder);

/* ", kept by history[*]", or for a holder that was seen with only a part of `whole`, ", at least
 * 8 MiB of it kept by history[*]". "" for a site without a holder. */
const char *say_kept_by(struct report *arena, const struct site *site, struct amount whole);

/* "at least 8 MiB" if that is less than `whole`, in the digits that reports show; or "". Handles
 * without a size go by their count. */
const char *say_part(struct report *arena, struct amount part, struct amount whole);

/* "PyTorch's pool", "CuPy's pinned pool". */
const char *say_pool(struct report *arena, const struct pool *pool);

/* The same of objects of any kind: "8 MiB in 5 objects". */
const char *say_objects(struct report *arena, struct amount amount);

/* Whether the host's anonymous memory has buffers in it that are not the heap's, as on a Jetson. */
bool heap_includes_buffers(const struct report *report);

/* "heap", or in that case "anonymous". */
const char *say_heap(const struct report *report);

/* "once", "twice", "1,000 times". */
const char *say_times(struct report *arena, uint64_t count);

/* "8 MiB/s", or for objects without a size, "30 events/s". "" if the rate is unknown. */
const char *say_rate(struct report *arena, enum kind kind, const struct trend *trend);

/* "499 MiB over the baseline", or "". */
const char *say_over_baseline(struct report *arena, const struct site *site);

/* The two together; or "" if `text` is. */
const char *say_after(struct report *arena, const char *lead, const char *text);

/* "camera.c:42", or without a line, "camera+0x1a2b". */
const char *say_location(struct report *arena, const struct frame *frame);

/* "at camera.c:42 in grab", of the user's innermost frame; failing that, "inside libfoo.so". */
const char *say_stack_place(struct report *arena, const struct stack *stack);

/* The same of a site's frame to fix, with the helper that it went through, if any. */
const char *say_place(struct report *arena, const struct site *site);

/* The same with the next callers, to tell the users of one helper apart: "at a.c:3 in f < b.c:9".
 */
const char *say_callers(struct report *arena, const struct site *site);

/* How to give back what the site makes, as a sentence. */
const char *say_how_to_release(struct report *arena, const struct site *site);

/* The call that releases what the site makes, or NULL where the user does not call one. */
const char *release_call(const struct site *site);

/* Appends `item` to a list such as "a, b". */
const char *say_next(struct report *arena, const char *list, const char *item);

/* " with CUDA_ERROR_OUT_OF_MEMORY", or "". */
const char *say_error(struct report *arena, const struct finding *finding);

/* The file of the installed library, unknown to us, whose own code made it; or NULL. */
const char *making_library(const struct site *site);

/* The call that undoes the one that made it, whoever is to call that; or NULL. */
const char *counterpart_call(const struct site *site);
