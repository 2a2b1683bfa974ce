/* Tells from a loaded module whether its GPU calls would miss our wrappers. For use inside
 * modules_walk, which keeps it loaded. */
#pragma once

#include "preload/base/patch.h"

#include <link.h>
#include <stdbool.h>

/* libcuda, or an OpenCL loader. */
bool is_api_library(const char *path);
bool any_api_library_is_loaded(void);

bool is_opencl_vendor(const struct dl_phdr_info *info);

/* An import that the loader has bound to a GPU library, or to libc's dlsym, and not to us. */
struct bypass {
    void **slot;
    void *target;
    struct hook *hook; /* NULL for dlsym and dlvsym */
    bool is_versioned; /* it is dlvsym */
};

/* Visits those of a module that is no part of a driver, until `visit` returns true. For one that
 * `is_deeply_bound`, also those that will be bound so at their first call. */
bool bypasses_visit(const struct dl_phdr_info *info, bool is_deeply_bound,
                    bool (*visit)(const struct bypass *bypass, void *context), void *context);

bool module_bypasses_us(const struct dl_phdr_info *info, bool is_deeply_bound);

/* Whether the module's variables hold a GPU function that it has looked up without us. */
bool module_has_looked_up(const struct dl_phdr_info *info);

/* Whether the module lies in a namespace of dlmopen's that has, or may open, a GPU library. */
bool namespace_bypasses_us(const struct link_map *module);
