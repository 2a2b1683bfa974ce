// The stand-in libc10.so. Its profiler prints what it is told.
#include "c10.h"

#include <cstdio>

void c10::reportMemoryUsageToProfiler(void *block, int64_t bytes, size_t allocated, size_t reserved,
                                      Device device) {
    printf("%d %ld %zu %zu %d:%d\n", block ? 1 : 0, bytes, allocated, reserved, device.type,
           device.index);
}
