#include "stacks/script.h"

ledger_ref script_stack_capture(void **state, int depth) {
    (void)state;
    (void)depth;
    return 0;
}
