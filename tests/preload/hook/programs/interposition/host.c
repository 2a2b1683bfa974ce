/* Calls leak_directly of each plugin. Usage: host MODE PLUGIN..., where MODE holds any of the words
 * "deep", "lazy", "close" and "kill". */
#include "opencl_setup.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        /* Only the last plugin is bound deeply, so that the recorder may have started by then. */
        int deep = strstr(argv[1], "deep") && i == argc - 1 ? RTLD_DEEPBIND : 0;
        void *plugin = dlopen(argv[i], deep | (strstr(argv[1], "lazy") ? RTLD_LAZY : RTLD_NOW));
        REQUIRE(plugin);
        ((void (*)(void))dlsym(plugin, "leak_directly"))();
        if (strstr(argv[1], "close"))
            dlclose(plugin);
    }
    return strstr(argv[1], "kill") ? raise(SIGKILL) : 0;
}
