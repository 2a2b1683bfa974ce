/* Allocates twice with one stack pointer: on a long coroutine stack, and then on what is left of it
 * when its upper part has been unmapped. */
#include "opencl_setup.h"

#include <alloca.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PART = 1 << 17 };

static char *stack;

__attribute__((noinline)) static void allocate(void) {
    REQUIRE(clCreateBuffer(NULL, 0, 1, NULL, NULL)); /* @buffer */
}

static void go_down(void) {
    size_t size = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)(stack + PART / 2);
    volatile char *room = alloca(size);
    room[0] = 0;
    allocate();
    room[0] = 1;
}

static void run_on(size_t size) {
    ucontext_t home;
    ucontext_t coroutine;
    REQUIRE(getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    coroutine.uc_link = &home;
    makecontext(&coroutine, go_down, 0);
    REQUIRE(swapcontext(&home, &coroutine) == 0);
}

int main(void) {
    size_t whole = 2 * (size_t)PART;
    stack = mmap(NULL, whole, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(stack != MAP_FAILED);
    /* The first call goes another way, while the library starts. */
    run_on(whole);
    run_on(whole);
    REQUIRE(mprotect(stack + PART, PART, PROT_NONE) == 0);
    run_on(PART);
    return 0;
}
