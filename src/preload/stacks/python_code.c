#include "preload/stacks/python_code.h"

#include "preload/base/compiler.h"
#include "preload/stacks/python_layout.h"

#include <stdbool.h>

/* Addresses that share a flag share an era too, so the flag can be cleared for all of them. */
enum { FLAGS = 16 * CODE_ERAS };

typedef void destructor(void *object);

_Atomic uint32_t code_eras[CODE_ERAS];
READ_MOSTLY _Atomic uint32_t code_ends;
static _Atomic bool is_watched[FLAGS];
static destructor *_Atomic real_destructor, *_Atomic current_listener;

static void count_end(void) {
    if (code_ends < FEW_CODE_ENDS)
        code_ends++;
}

static void destroy_code(void *code) {
    size_t place = (uintptr_t)code / CODE_ALIGNMENT;
    if (is_watched[place % FLAGS]) {
        is_watched[place % FLAGS] = false;
        code_eras[place % CODE_ERAS]++;
        count_end();
    }
    destructor *listener = current_listener;
    if (listener)
        listener(code);
    atomic_load (&real_destructor)(code);
}

void python_code_listen(void (*listener)(void *code)) {
    current_listener = listener;
}

void python_code_hook(const char *code_type) {
    destructor *_Atomic *slot = (destructor * _Atomic *)(code_type + PYTHON_TYPE_DESTRUCTOR);
    destructor *real = *slot;
    if (real == destroy_code)
        return;
    real_destructor = real;
    *slot = destroy_code;
    python_code_end_all();
}

void python_code_watch(const char *code) {
    _Atomic bool *flag = &is_watched[(uintptr_t)code / CODE_ALIGNMENT % FLAGS];
    if (!*flag)
        *flag = true;
}

void python_code_end_all(void) {
    for (size_t i = 0; i < CODE_ERAS; i++)
        code_eras[i]++;
    count_end();
}
