#include "preload/pools/throws.h"

#include "preload/base/compiler.h"

#include <stdint.h>
#include <unwind.h>

struct watch {
    void (*on_throw)(void *context);
    void *context;
    struct watch *outer;
};

static THREAD_LOCAL struct watch *innermost;

/* The unwinder asks this about each watching frame that it meets. It passes twice, first to search
 * for a handler, and with none it ends the program there. A cancelled thread gets only the second
 * pass. */
__attribute__((used)) _Unwind_Reason_Code gpuleak_personality(int version, _Unwind_Action actions,
                                                              uint64_t language, void *exception,
                                                              void *frame) {
    (void)version, (void)language, (void)exception, (void)frame;
    struct watch *watch = innermost;
    if (watch && actions & (_UA_SEARCH_PHASE | _UA_FORCE_UNWIND)) {
        innermost = watch->outer;
        watch->on_throw(watch->context);
    }
    return _URC_CONTINUE_UNWIND;
}

OPAQUE void run_watching_for_throw(void (*run)(void *context), void (*on_throw)(void *context),
                                   void *context) {
    __asm__(".cfi_personality 0x1b, gpuleak_personality"); /* a 32-bit offset from here */
    struct watch watch = {on_throw, context, innermost};
    innermost = &watch;
    run(context);
    innermost = watch.outer;
}
