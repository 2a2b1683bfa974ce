/* Finds OpenCL by each route that dlsym has, leaks one buffer through each, and prints what the
 * look-ups, dlerror and errno gave. It is not linked to OpenCL. Usage: lookups RUNTIME PLUGIN */
#include "opencl_setup.h"

#include <dlfcn.h>
#include <errno.h>

typedef cl_mem create_buffer(cl_context, cl_mem_flags, size_t, void *, cl_int *);

static create_buffer *find(const char *route, void *handle, const char *name) {
    errno = EDOM;
    create_buffer *found = dlsym(handle, name);
    int errno_is_kept = errno == EDOM;
    printf("%s: found %d, error %d, errno kept %d\n", route, !!found, !!dlerror(), errno_is_kept);
    return found;
}

static void probe(void) {
    REQUIRE(!find("default", RTLD_DEFAULT, "clCreateBuffer"));
    REQUIRE(!find("next", RTLD_NEXT, "clCreateBuffer"));
    REQUIRE(!find("program", dlopen(NULL, RTLD_NOW), "clCreateBuffer"));
    REQUIRE(!find("driver", RTLD_DEFAULT, "cuMemAlloc_v2"));
    REQUIRE(!find("runtime", RTLD_DEFAULT, "cudaMalloc"));
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    probe();
    for (int i = 0; i < 20; i++) {
        void *local = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
        create_buffer *create = find("handle", local, "clCreateBuffer");
        REQUIRE(!find("longer name", local, "clCreateBufferX"));
        REQUIRE(!find("missing", local, "clCreateSubBuffer"));
        REQUIRE(!dlopen("/no/such/library", RTLD_NOW));
        errno = EDOM;
        create(NULL, 0, 1, NULL, NULL); /* @handle */
        printf("after a call: errno kept %d, ", errno == EDOM);
        printf("error kept %d\n", !!dlerror());
        dlclose(local);
    }

    void *plugin = dlopen(argv[2], RTLD_NOW | RTLD_LOCAL);
    void (*leak_in_plugin)(void) = dlsym(plugin, "leak_in_plugin");
    probe();
    REQUIRE(!dlopen("/no/such/library", RTLD_NOW));
    leak_in_plugin();

    REQUIRE(dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL));
    find("default", RTLD_DEFAULT, "clCreateBuffer")(NULL, 0, 10, NULL, NULL); /* @default */
    find("next", RTLD_NEXT, "clCreateBuffer")(NULL, 0, 100, NULL, NULL);      /* @next */
    return 0;
}
