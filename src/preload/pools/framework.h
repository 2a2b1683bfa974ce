/* A framework's descriptor: the moments at which its file in this folder is called. The linker
 * gathers the descriptors, so no list names them.
 *
 * A hook checks its ground first. On a version that it does not know it touches nothing, and says
 * so with record_pool_hook. With GPULEAK_POOLS=0, nothing that hooks a pool is called. */
#pragma once

#include "preload/pools/extension.h"

struct framework {
    /* A part of the path of its Python extensions. The search for holders gets ready at the
     * import of one. */
    const char *package;
    struct extension *const *extensions; /* to hook as they are imported: see EXTENSIONS */

    /* Looks for it among the loaded modules. It is called by any thread, whenever the program
     * starts a GPU API, and before one of the package's extensions is run. */
    void (*survey)(void);

    /* A function that a program finds with dlsym before it uses the framework. The hook returns
     * what the program is to get in place of `found`. */
    const char *entry;
    void *(*hook_entry)(void *found);
};

#define EXTENSIONS(...) ((struct extension *const[]){__VA_ARGS__, NULL})

/* At most one in a file. */
#define FRAMEWORK(...)                                                                           \
    static const struct framework framework = {__VA_ARGS__};                                     \
    __attribute__((used, section("gpuleak_frameworks"))) static const struct framework *listed = \
        &framework
