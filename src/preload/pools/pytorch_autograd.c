/* PyTorch runs backward() on threads of its own, which have no Python stack. Each node of the graph
 * gets a number as the forward operation makes it, so the stack of that moment can be lent to the
 * thread that evaluates the node. */
#include "preload/base/arena.h"
#include "preload/holders/autograd.h"
#include "preload/hook/bracket.h"
#include "preload/pools/framework.h"
#include "preload/pools/interposed.h"

#include <string.h>

/* at::sequence_number::get_and_increment, torch::autograd::Engine::evaluate_function, and the
 * type_info of torch::autograd::Node */
#define NEXT_NUMBER "_ZN2at15sequence_number17get_and_incrementEv"
#define EVALUATE                                                                         \
    "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_" \
    "4NodeERNS0_"                                                                        \
    "11InputBufferERKS2_INS0_10ReadyQueueEE"
#define NODE_TYPE "_ZTIN5torch8autograd4NodeE"

enum { REMEMBERED_NODES = 1 << 15 };

EXPORTED uint64_t pytorch_next_number(void) __asm__(NEXT_NUMBER);
EXPORTED void pytorch_evaluate(void *engine, void *task, const uint64_t *node, void *inputs,
                               void *queue) __asm__(EVALUATE);

READ_MOSTLY static struct api api = {.name = "backward"};

/* Each thread numbers its own nodes. Where two have used one number, `stack` is 0. */
static struct node_origin {
    _Atomic uint64_t number;
    const void *_Atomic thread;
    _Atomic ledger_ref stack;
    _Atomic uint32_t generation;
} origins[REMEMBERED_NODES];

static bool is_wanted(void) {
    return recorder_is_started() && startup_options()->pools;
}

HOT uint64_t pytorch_next_number(void) {
    __auto_type original = ORIGINAL(pytorch_next_number, NEXT_NUMBER);
    uint64_t number = original ? original() : 0;
    if (!is_wanted())
        return number;
    struct call call;
    call_begin(&call, &api, 0);
    struct node_origin *origin = &origins[number % REMEMBERED_NODES];
    ledger_ref stack = record_script_stack(&call);
    bool is_shared = origin->generation == recorder_generation && origin->number == number &&
                     origin->thread != call.thread && origin->stack != stack;
    atomic_store_explicit(&origin->stack, is_shared ? 0 : stack, memory_order_relaxed);
    atomic_store_explicit(&origin->thread, call.thread, memory_order_relaxed);
    atomic_store_explicit(&origin->number, number, memory_order_relaxed);
    atomic_store_explicit(&origin->generation, recorder_generation, memory_order_relaxed);
    call_end(&call);
    return number;
}

/* A node's number is its first member. RTTI says which base class comes before that. */
COLD static int find_number_word(void) {
    const void *const *type = elf_find(NODE_TYPE);
    if (!type)
        return -1;
    const char *class_of_type = ((const char *const *const *const *)type)[0][-1][1];
    const char *const *base = type[strstr(class_of_type, "__vmi_class") ? 3 : 2];
    if (!strstr(class_of_type, "__vmi_class") && !strstr(class_of_type, "__si_class"))
        return -1;
    if (strstr(base[1], "enable_shared_from_this"))
        return 3;
    return strstr(base[1], "intrusive_ptr_target") ? 2 : -1;
}

static void lend_stack_of(const uint64_t *node) {
    READ_MOSTLY static _Atomic int number_word;
    if (!number_word)
        number_word = find_number_word();
    /* A node without a number adds up the gradient of the one before, whose line stands. */
    if (number_word < 0 || node[number_word] == UINT64_MAX)
        return;
    const struct node_origin *origin = &origins[node[number_word] % REMEMBERED_NODES];
    bool is_known =
        origin->generation == recorder_generation && origin->number == node[number_word];
    struct call call;
    call_begin(&call, &api, 0);
    record_backward_step(&call);
    record_lend_script_stack(&call, is_known ? origin->stack : 0);
    call_end(&call);
}

HOT void pytorch_evaluate(void *engine, void *task, const uint64_t *node, void *inputs,
                          void *queue) {
    autograd_wait_for_walk();
    if (is_wanted())
        lend_stack_of(node);
    __auto_type original = ORIGINAL(pytorch_evaluate, EVALUATE);
    if (original)
        original(engine, task, node, inputs, queue);
}

/* A descriptor points to its definition, which we replace with a copy. */
static void guard_gradients(py_ref module) {
    enum { DEFINITION_WORD = 5 };
    static const char *const names[] = {"grad", "_grad"};
    static struct py_getter copies[COUNT_OF(names)];
    struct py_type *tensor = extension_type(module, "TensorBase");
    tensor = tensor ? tensor : extension_type(module, "_TensorBase");
    for (size_t i = 0; tensor && i < COUNT_OF(names); i++) {
        py_ref descriptor = py.PyDict_GetItemString(tensor->dict, names[i]);
        if (!descriptor || strcmp(descriptor->type->name, "getset_descriptor") != 0)
            return;
        struct py_getter **definition = (struct py_getter **)descriptor + DEFINITION_WORD;
        copies[i] = **definition;
        copies[i].set = autograd_guard_setter(copies[i].set);
        *definition = &copies[i];
    }
}

static bool prepare_walks(py_ref module) {
    autograd_know_pytorch(module);
    guard_gradients(module);
    return true;
}

DEFINE_EXTENSION(pytorch_module, "_C", "/torch/_C.", prepare_walks, NULL);

FRAMEWORK(.package = "/torch/_C.", .extensions = EXTENSIONS(&pytorch_module));
