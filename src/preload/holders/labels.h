/* Labels the path from a Python name to an object, such as trainer.history[*]['output']. A path
 * holds only names that are in the program's code, and never a value. */
#pragma once

#include "preload/holders/label_table.h"
#include "preload/stacks/python_api.h"

/* Each starts a path. `module` is "" for the main one. */
struct label label_of_global(const char *module, const char *name);
struct label label_of_local(const char *function, const char *name);
struct label label_of_orphan(py_ref object, enum cause cause);

/* Takes a label of `parent` on to its `child`. */
void label_follow(struct label *label, py_ref parent, py_ref child);

/* Appends a step such as STEP_AUTOGRAD. The first cause that is more than a container stands.
 */
void label_mark(struct label *label, enum step_type step, const char *name, enum cause cause);

/* Cuts the path back to the model that it entered, and marks that. */
void label_as_part_of_model(struct label *label, enum step_type step, enum cause cause);
