#include "preload/holders/autograd.h"

#include "preload/base/lock.h"
#include "preload/holders/locals.h"
#include "preload/holders/types.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { MOST_GRAPH_NODES = 100000 };

/* A process id, so that a child which is forked meanwhile does not wait for ever. */
READ_MOSTLY static _Atomic uint32_t walking_process;

/* Older releases call the engine straight from torch.autograd.backward and grad. */
static void find_engine_call(const char *function, const char *name, py_ref value, void *found) {
    (void)value;
    if (strcmp(function, "_engine_run_backward") == 0 ||
        (strcmp(name, "create_graph") == 0 &&
         (strcmp(function, "backward") == 0 || strcmp(function, "grad") == 0)))
        *(bool *)found = true;
}

bool autograd_is_running(void) {
    bool found = false;
    return py_module("torch._C") &&
           (!locals_of_running_frames(CODE_OF_ANYONE, find_engine_call, &found) || found);
}

void autograd_wait_for_walk(void) {
    for (uint32_t seen = 0; (seen = walking_process) && seen == (uint32_t)getpid();)
        futex_wait(&walking_process, seen, 0);
}

static py_ref guard_class;

void autograd_know_pytorch(py_ref module) {
    guard_class = py_attribute(module, "DisableTorchFunction");
    types_know_pytorch(module);
}

py_ref autograd_begin(bool *may_read) {
    *may_read = !autograd_is_running();
    walking_process = *may_read ? (uint32_t)getpid() : 0;
    py_ref guard = guard_class ? py.PyObject_CallFunctionObjArgs(guard_class, NULL) : NULL;
    if (guard)
        py.Py_DecRef(py.PyObject_CallMethod(guard, "__enter__", NULL));
    py.PyErr_Clear();
    return guard;
}

void autograd_end(py_ref guard) {
    walking_process = 0;
    futex_wake(&walking_process, INT_MAX);
    if (guard)
        py.Py_DecRef(py.PyObject_CallMethod(guard, "__exit__", "sss", NULL, NULL, NULL));
    py.Py_DecRef(guard);
    py.PyErr_Clear();
}

/* 0 for anything but a tensor. */
static uint64_t address_of(py_ref tensor) {
    const struct known_type *known = tensor ? type_known_as(tensor->type) : NULL;
    return known && known->role >= ROLE_TENSOR ? known->read_address(known, tensor) : 0;
}

/* The same, and takes over the reference. */
static uint64_t take_address(py_ref tensor) {
    uint64_t address = address_of(tensor);
    py.Py_DecRef(tensor);
    return address;
}

static int (*real_setter)(py_ref tensor, py_ref gradient, void *closure);
static unsigned setters_running; /* under the GIL */

static int set_gradient(py_ref tensor, py_ref gradient, void *closure) {
    setters_running++;
    int result = real_setter(tensor, gradient, closure);
    setters_running--;
    return result;
}

void *autograd_guard_setter(void *setter) {
    if (!real_setter)
        real_setter = setter;
    return setter && setter == real_setter ? (void *)set_gradient : setter;
}

/* Asking any other tensor for its gradient would print a warning. */
uint64_t autograd_gradient_of(py_ref tensor) {
    struct known_type known = *type_known_as(tensor->type);
    return take_truth(type_get(&known, tensor, "is_leaf")) && real_setter && !setters_running
               ? take_address(type_get(&known, tensor, "grad"))
               : 0;
}

uint64_t autograd_bytes_of(py_ref tensor) {
    struct known_type known = *type_known_as(tensor->type);
    return take_number(type_call(&known, tensor, "numel")) *
           take_number(type_call(&known, tensor, "element_size"));
}

/* A node has one Python object only for as long as that is kept. */
static void add_node(struct graph *seen, py_ref node) {
    if (node && strcmp(node->type->name, "NoneType") != 0 && seen->count < MOST_GRAPH_NODES)
        graph_pin(seen, graph_add(seen, node, NO_NODE));
}

static void add_next_nodes(struct graph *seen, py_ref edges) {
    for (ssize_t i = 0; py_is(edges, PY_TUPLE) && i < py.PyTuple_Size(edges); i++)
        add_node(seen, py.PyTuple_GetItem(py.PyTuple_GetItem(edges, i), 0));
}

static ssize_t count_of(py_ref one_or_tuple) {
    return py_is(one_or_tuple, PY_TUPLE) ? py.PyTuple_Size(one_or_tuple) : one_or_tuple != NULL;
}

static py_ref item_of(py_ref one_or_tuple, ssize_t index) {
    return py_is(one_or_tuple, PY_TUPLE) ? py.PyTuple_GetItem(one_or_tuple, index) : one_or_tuple;
}

/* The object wraps a SavedVariable, which starts with its tensor. A hook that packs it leaves an
 * UndefinedTensorImpl there. */
static bool is_saved_without_hook(py_ref saved) {
    if (strcmp(type_name(saved->type), "SavedTensor") != 0)
        return false;
    const char *const *const *const *const *variable = *(const void *const *)(saved + 1);
    return variable && *variable && strcmp((**variable)[-1][1], "N3c1010TensorImplE") == 0;
}

/* `_saved_x` would run the hooks that unpack it, and may recompute a checkpoint. `_raw_saved_x`
 * does not, but older releases give it no `data`. */
static void visit_raw(py_ref node, const char *name, py_ref saved, void (*visit)(uint64_t, void *),
                      void *context) {
    bool can_unpack = count_of(saved);
    for (ssize_t i = 0; i < count_of(saved); i++) {
        py_ref data = py_attribute(item_of(saved, i), "data");
        can_unpack = can_unpack && !data && is_saved_without_hook(item_of(saved, i));
        visit(take_address(data), context);
    }
    py_ref unpacked = can_unpack ? py_attribute(node, name + strlen("_raw")) : NULL;
    for (ssize_t i = 0; i < count_of(unpacked); i++)
        visit(address_of(item_of(unpacked, i)), context);
    py.Py_DecRef(unpacked);
}

static void visit_node(py_ref node, struct graph *seen, void (*visit)(uint64_t, void *),
                       void *context) {
    for (const struct py_type *type = node->type; type; type = type->base)
        for (const struct py_getter *getter = type->getters; getter && getter->name; getter++) {
            bool is_edges = strcmp(getter->name, "next_functions") == 0;
            if (!is_edges && strncmp(getter->name, "_raw_saved_", strlen("_raw_saved_")) != 0)
                continue;
            py_ref value = getter->get(node, getter->closure);
            py.PyErr_Clear();
            if (is_edges)
                add_next_nodes(seen, value);
            else
                visit_raw(node, getter->name, value, visit, context);
            py.Py_DecRef(value);
        }
}

void autograd_visit_saved(py_ref tensor, struct graph *seen, struct deadline *deadline,
                          void (*visit)(uint64_t address, void *context), void *context) {
    uint32_t next = seen->count;
    py_ref first = type_get(type_known_as(tensor->type), tensor, "grad_fn");
    add_node(seen, first);
    py.Py_DecRef(first);
    for (; next < seen->count && !deadline_has_passed(deadline); next++)
        visit_node(seen->nodes[next].object, seen, visit, context);
}
