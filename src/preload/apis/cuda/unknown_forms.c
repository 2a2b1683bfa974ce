#include "preload/apis/cuda/unknown_forms.h"

#include "preload/hook/blind.h"
#include "preload/store/store.h"

#include <errno.h>

/* The signature is unknown. The driver takes only integers, pointers and structs, which travel in
 * the integer registers and then on the stack, so passing on more words than it has is harmless. */
#define WORDS(T)                                                                                   \
    T a, T b, T c, T d, T e, T f, T g, T h, T i, T j, T k, T l, T m, T n, T o, T p, T q, T r, T s, \
        T t
typedef uintptr_t any_call(WORDS(uintptr_t));

/* clang-format off */
#define SLOTS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) \
    X(15) X(16) X(17) X(18) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26) X(27) X(28) X(29) X(30) X(31)
/* clang-format on */
enum { SLOT_COUNT = 32 };

static struct form {
    void *_Atomic real;
    const char *_Atomic name;
    _Atomic int version;
} forms[SLOT_COUNT];

COLD static any_call *note_call(struct form *form) {
    int saved_errno = errno;
    blind_spot(BLIND_NEWER_CALL, form->name, form->version);
    errno = saved_errno;
    return form->real;
}

#define DEFINE_THUNK(slot)                                        \
    UNSANITIZED static uintptr_t thunk_##slot(WORDS(uintptr_t)) { \
        return note_call(&forms[slot])(WORDS());                  \
    }
SLOTS(DEFINE_THUNK)

#define AS_THUNK(slot) thunk_##slot,
static any_call *const thunks[SLOT_COUNT] = {SLOTS(AS_THUNK)};

void *cuda_unknown_form(const char *name, int version, void *real) {
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        void *holder = NULL;
        if (atomic_compare_exchange_strong(&forms[slot].real, &holder, real) || holder == real) {
            forms[slot].name = name;
            forms[slot].version = version;
            return thunks[slot];
        }
    }
    blind_spot(BLIND_NEWER_CALL, name, version);
    return real;
}
