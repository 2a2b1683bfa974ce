// Leaks through the kinds of C++ function that are hard to name, or through each plugin that it is
// given. It unloads the plugins and pauses.
#include "any_gpu.h"

#include <dlfcn.h>

namespace media {

static inline __attribute__((always_inline)) void reserve(gpu_context context, size_t bytes) {
    REQUIRE(gpu_allocate(context, bytes)); /* @reserve */
}

template <typename Pixel> struct Frame {
    __attribute__((noinline)) void fill(gpu_context context, int count) {
        reserve(context, count * sizeof(Pixel)); /* @fill */
    }
};

} // namespace media

static void run_plugin(gpu_context context, const char *path) {
    void *plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin);
    auto *entry = reinterpret_cast<void (*)(gpu_context)>(dlsym(plugin, "plugin_entry"));
    entry(context); /* @plugin */
    REQUIRE(dlclose(plugin) == 0);
}

int main(int argc, char **argv) {
    gpu_context context = gpu_open();
    if (argc == 1)
        media::Frame<float>().fill(context, argc * 250); /* @main */
    for (int i = 1; i < argc; i++) {
        run_plugin(context, argv[i]);
        pause_at("paused");
    }
    gpu_close(context);
    return 0;
}
