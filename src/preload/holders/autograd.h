/* What a PyTorch tensor keeps alive without a Python reference: its gradient, and what its graph
 * has saved for backward(). All of it needs the GIL. */
#pragma once

#include "preload/base/deadline.h"
#include "preload/holders/graph.h"

/* For when torch._C has been made, before a program can change it. */
void autograd_know_pytorch(py_ref module);

/* Whether a thread is inside backward(), which changes graphs and gradients without the GIL. While
 * one is, they must not be read. */
bool autograd_is_running(void);

/* For a thread that is about to evaluate a node, without the GIL. A library may let go of the GIL
 * in the middle of a walk, and so let a backward() begin. */
void autograd_wait_for_walk(void);

/* `tensor.grad = None` lets go of the GIL while the tensor still points to the dying gradient. So
 * gradients are read only once their setter has been replaced by what this returns. */
void *autograd_guard_setter(void *setter);

/* Until autograd_end, a tensor's methods do not call a subclass or a mode, and, if graphs may be
 * read, no backward() gets under way. The result may be NULL. */
py_ref autograd_begin(bool *may_read);
void autograd_end(py_ref guard);

/* Each gives 0 where there is none. */
uint64_t autograd_gradient_of(py_ref tensor);
uint64_t autograd_bytes_of(py_ref tensor);

/* Calls `visit` with the address of each tensor that the graph has saved. `seen` gathers the
 * graph's nodes, so that a part which two tensors share is visited once. */
void autograd_visit_saved(py_ref tensor, struct graph *seen, struct deadline *deadline,
                          void (*visit)(uint64_t address, void *context), void *context);
