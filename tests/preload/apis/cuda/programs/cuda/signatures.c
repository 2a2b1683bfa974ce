/* A kernel whose parameters have the sizes in $SIZES, such as 4_8_640. Only when it is `fixed` are
 * the kept blocks given to it, each in another word. Otherwise they lie just past each parameter.
 */
#include "work.h"

enum { MOST = 32, MOST_WORDS = 512 };

static size_t sizes[MOST], count;
static CUdeviceptr values[MOST][MOST_WORDS + 1];

static CUfunction load_sized(CUmodule *module) {
    char name[256];
    char text[4096];
    char *rest = getenv("SIZES");
    if (!rest)
        abort();
    snprintf(name, sizeof name, "sizes_%s", rest);
    int length = sprintf(text, ".version 8.0\n.target sm_75\n.address_size 64\n.entry %s(", name);
    for (; *rest; rest += *rest == '_', count++) {
        sizes[count] = strtoul(rest, &rest, 10);
        length += sprintf(text + length, ".param .align 4 .b8 p%zu[%zu]%s", count, sizes[count],
                          *rest ? ", " : ") { ret; }\n");
    }
    CUfunction function = NULL;
    OK(cuModuleLoadData(module, text));
    OK(cuModuleGetFunction(&function, *module, name));
    return function;
}

static void launch_with(CUfunction function, CUdeviceptr block, size_t turn) {
    void *arguments[MOST];
    if (!count)
        abort();
    for (size_t i = 0; i < count; i++)
        arguments[i] = values[i];
    size_t index = turn % count;
    while (is_fixed && sizes[index] < sizeof block)
        index = (index + 1) % count;
    size_t words = sizes[index] / sizeof block;
    CUdeviceptr *word = &values[index][!is_fixed ? words : turn / count % 2 ? 0 : words - 1];
    *word = block;
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
    *word = 0;
}

static void sized(void) {
    CUdeviceptr blocks[ROUNDS];
    CUmodule module = NULL;
    start();
    CUfunction function = load_sized(&module);
    for (int i = 0; i < ROUNDS; i++) {
        OK(cuMemAlloc(&blocks[i], MIB)); /* @kept */
        launch(blocks[i]);
    }
    for (int i = 0; i < PASSES * ROUNDS; i++)
        launch_with(function, blocks[i % ROUNDS], (size_t)i % ROUNDS);
    OK(cuCtxSynchronize());
    for (int i = 0; i < ROUNDS; i++)
        OK(cuMemFree(blocks[i]));
    OK(cuModuleUnload(module));
    finish();
}

RUN_SCENARIOS(SCENARIO(sized))
