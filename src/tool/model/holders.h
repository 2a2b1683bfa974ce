/* What can be asked of a holder. Its `path` is for showing, and nothing is to be read from it. */
#pragma once

#include "tool/model/model.h"

/* Appends a step. Call holder_spell after the last. */
void holder_add_step(struct report *report, struct holder *holder, enum step_type type,
                     const char *name);

/* Sets its `path`. */
void holder_spell(struct report *report, struct holder *holder);

/* What is written around the name of a root or a step. */
struct spelling {
    const char *before, *after;
};
extern const struct spelling root_spellings[ROOT_COUNT], step_spellings[STEP_COUNT];

/* The holder of at least half of the blocks that were searched for; or NULL. */
const struct holder *site_holder(const struct site *site);

/* The same; or else the largest of several named ones that have so many between them. */
const struct holder *site_largest_holder(const struct site *site);

/* Whether enough blocks for a pile wait for a collector that the program does not run itself. */
bool site_is_left_to_the_collector(const struct site *site);

/* Whether it has no name, and was seen only while the pile was small: it may have been a call that
 * was still running. */
bool holder_is_outdated(const struct site *site, const struct holder *holder);

/* The variable that has only the site's newest block, where nothing keeps the rest; or NULL. */
const struct holder *site_overwritten_holder(const struct site *site);

/* What all of its holders were seen to keep. */
struct amount site_held(const struct site *site);

/* Whether its path starts at a name in the program, or at a cycle. */
bool holder_is_named(const struct holder *holder);

/* Whether it ends with a running function. What a method keeps in its object does not. */
bool holder_is_of_a_call(const struct holder *holder);

/* Whether it is a container, or the like, that the program itself fills. It may be NULL. */
bool holder_is_a_container(const struct holder *holder);

/* The index of its first step of this type; or its `step_count`. */
size_t holder_find_step(const struct holder *holder, enum step_type type);

static inline bool holder_has_step(const struct holder *holder, enum step_type type) {
    return holder_find_step(holder, type) < holder->step_count;
}

/* How many of its first steps could be written in the program: members, items and keys. */
size_t holder_plain_steps(const struct holder *holder);

/* Adds its root and its first `step_count` steps to a key. */
uint64_t key_with_holder(uint64_t key, const struct holder *holder, size_t step_count);

/* A key that is the same for all the parts of a container's items, and for a tensor and its graph.
 * 0 for NULL, and for a holder that is unnamed or a single variable. */
uint64_t holder_pile_key(const struct holder *holder);
