/* Usage: twin_worker LIBRARY... Each library is cuda_rows.c with a CUDA runtime of its own. A
 * request is `COMMAND NUMBER INDEX`, and is otherwise as in worker.h. */
#include "worker.h"

#include <dlfcn.h>

int main(int argc, char **argv) {
    const struct command *commands[2] = {NULL, NULL};
    for (int i = 0; i + 1 < argc && i < 2; i++) {
        void *library = dlopen(argv[i + 1], RTLD_NOW);
        if (!library)
            fail(dlerror());
        commands[i] = ((const struct command *(*)(void))dlsym(library, "start_rows"))();
    }
    serve_each(commands);
}
