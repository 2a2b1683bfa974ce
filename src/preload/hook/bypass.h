/* Tells from a loaded module whether its GPU calls would miss our wrappers. For use inside
 * modules_walk, which keeps it loaded. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* libcuda, or an OpenCL loader. */
bool is_api_library(const char *path);
bool any_api_library_is_loaded(void);

bool is_opencl_vendor(const struct dl_phdr_info *info);

/* Whether the loader has bound the module to a GPU library, or to libc's dlsym, and not to us. For
 * one that `is_deeply_bound`, also whether it will at the first call. */
bool module_bypasses_us(const struct dl_phdr_info *info, bool is_deeply_bound);

/* Whether the module lies in a namespace of dlmopen's that has, or may open, a GPU library. */
bool namespace_bypasses_us(const struct link_map *module);
