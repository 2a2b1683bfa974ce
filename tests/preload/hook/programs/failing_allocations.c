/* Linked into a build of the library with --wrap, this fails the recorder's Nth request for memory
 * or for room in the ledger, and with FAIL_FOR_GOOD every one after it. It says when it has. */
#include "preload/base/arena.h"
#include "preload/store/writer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *__real_arena_alloc(size_t size);
void *__wrap_arena_alloc(size_t size);
void *__real_ledger_reserve(enum ledger_type type, size_t size);
void *__wrap_ledger_reserve(enum ledger_type type, size_t size);

static bool fails(void) {
    static _Atomic long requests;
    const char *nth = getenv("FAIL_REQUEST");
    long distance = nth ? ++requests - strtol(nth, NULL, 10) : -1;
    if (distance == 0 && write(STDERR_FILENO, "[failed]\n", strlen("[failed]\n")) < 0)
        abort();
    return distance == 0 || (distance > 0 && getenv("FAIL_FOR_GOOD"));
}

void *__wrap_arena_alloc(size_t size) {
    return fails() ? NULL : __real_arena_alloc(size);
}

void *__wrap_ledger_reserve(enum ledger_type type, size_t size) {
    return fails() ? NULL : __real_ledger_reserve(type, size);
}
