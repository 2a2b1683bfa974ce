/* Looks calls up as the CUDA 13 runtime does, and uses some of them. */
#include "scenario.h"

static void *look_up(const char *name) {
    void *function = NULL;
    OK(cuGetProcAddress(name, &function, 13000, 0, NULL));
    return function;
}

static void looked_up(void) {
    CUresult (*synchronize)(CUcontext) = look_up("cuCtxSynchronize");
    REQUIRE(look_up("cuCtxCreate"));
    OK(synchronize(use_device(0)));
}

static void called(void) {
    __typeof__(&cuCtxCreate) create = look_up("cuCtxCreate");
    CUcontext context;
    use_device(0);
    OK(create(&context, NULL, 0, 0));
    OK(cuCtxDestroy(context));
}

RUN_SCENARIOS(SCENARIO(looked_up), SCENARIO(called))
