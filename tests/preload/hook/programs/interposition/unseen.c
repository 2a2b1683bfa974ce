/* Usage: unseen WAY PLUGIN. Loads a plugin in a way that goes round LD_PRELOAD, and calls it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    void *plugin = strcmp(argv[1], "dlmopen") == 0 ? dlmopen(LM_ID_NEWLM, argv[2], RTLD_NOW)
                                                   : dlopen(argv[2], RTLD_LAZY | RTLD_DEEPBIND);
    if (!plugin)
        return 2;
    ((void (*)(void))dlsym(plugin, "leak_directly"))();
    _exit(0);
}
