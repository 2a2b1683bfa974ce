/* A plugin for symbols_app.cpp. Its helper follows an exported function, whose name it must not get
 * when the plugin is stripped. */
#include "any_gpu.h"

static void helper(gpu_context context);

void plugin_entry(gpu_context context) {
    helper(context); /* @entry */
}

static void helper(gpu_context context) {
#ifdef REBUILT
    REQUIRE(gpu_allocate(context, 2000)); /* @rebuilt */
#else
    REQUIRE(gpu_allocate(context, 1000)); /* @helper */
#endif
}
