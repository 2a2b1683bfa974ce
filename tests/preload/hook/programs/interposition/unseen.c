/* Usage: unseen PLUGIN. Loads a plugin in a way that goes round LD_PRELOAD, and calls it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>

int main(int argc, char **argv) {
    void *plugin = dlmopen(LM_ID_NEWLM, argv[argc - 1], RTLD_NOW);
    if (!plugin)
        return 2;
    ((void (*)(void))dlsym(plugin, "leak_directly"))();
    _exit(0);
}
