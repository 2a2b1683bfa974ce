/* Includes gpuleak.h beside dlfcn.h and uses little of it, for compilers with every warning on. */
#include <dlfcn.h>
#include <gpuleak.h>

int main(void) {
    static char block;
    gpuleak_phase("idle");
    gpuleak_snapshot();
    gpuleak_pool_free(&block);
    return gpuleak_check_since(gpuleak_mark()) == 0 ? gpuleak_is_active() : 2;
}
