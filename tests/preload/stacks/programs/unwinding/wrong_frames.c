/* Allocates below a frame whose unwind information points into memory that is not mapped. */
#include "opencl_setup.h"

__attribute__((noinline)) static void misdescribed(void) {
#if defined(__x86_64__)
    __asm__ volatile(".cfi_remember_state\n.cfi_def_cfa 7, 0x40000000");
#else
    __asm__ volatile(".cfi_remember_state\n.cfi_def_cfa 31, 0x40000000");
#endif
    REQUIRE(clCreateBuffer(NULL, 0, 1, NULL, NULL)); /* @misdescribed */
    __asm__ volatile(".cfi_restore_state");
}

__attribute__((noinline)) static void recurse(int depth) {
    if (depth)
        recurse(depth - 1);
    else
        REQUIRE(clCreateBuffer(NULL, 0, 2, NULL, NULL)); /* @deep */
}

int main(void) {
    misdescribed();
    recurse(300);
    return 0;
}
