/* Finds the path from a name to an object, such as trainer.history[*]['output']. A path holds
 * only names that are in the program's code, and never a value. Indices and other names are folded,
 * so the many blocks of one holder get one label. */
#pragma once

#include "preload/stacks/python_api.h"
#include "shared/kinds.h"
#include "shared/path.h"

struct __attribute__((packed)) label { /* so that equal ones have equal bytes */
    char path[160];                    /* packed */
    char detail[64];                   /* as in NOTE_KEPT_BY */
    uint32_t bound, length; /* of the first container on the path, where that has a bound */
    uint8_t root, cause;
    uint8_t model_length; /* of the path, where it entered a model; or 0 */
    bool is_folded;       /* it stands for many objects */
    bool model_is_folded;
    bool is_closed; /* what lies beyond adds nothing to it */
    bool is_in_array;
    bool is_in_buffers;  /* of a model */
    bool is_void;        /* it is not to be stored */
    bool has_attributes; /* its object is a dict of an object's attributes */
    bool is_transparent; /* its object is a tuple that only the interpreter knows of */
};

/* Equal labels have one number, which is never 0. */
struct labels {
    struct label *items;
    uint32_t count;
    uint16_t *slots;
};

/* Returns false if there is no memory for them. */
bool labels_open(struct labels *labels);
uint32_t labels_number(struct labels *labels, const struct label *label);
const struct label *labels_at(const struct labels *labels, uint32_t number);
void labels_free(struct labels *labels);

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
