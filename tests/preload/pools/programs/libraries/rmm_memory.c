/* Stands in for the two functions of RMM's arena that need its static runtime, and so NVIDIA's
 * driver. The symbols have the release in them, and come from the command line. */
#include <stddef.h>

#ifndef AVAILABLE
#define AVAILABLE "available"
#define ALLOCATE_SYNC "allocate_sync"
#define ALLOCATE "allocate"
#endif

struct sizes {
    size_t free, total;
};

struct sizes available(void) __asm__(AVAILABLE);
void *allocate_and_wait(void *resource, size_t bytes, size_t alignment) __asm__(ALLOCATE_SYNC);
void *allocate(void *resource, void *stream, size_t bytes, size_t alignment) __asm__(ALLOCATE);

struct sizes available(void) {
    return (struct sizes){(size_t)1 << 30, (size_t)1 << 30};
}

void *allocate_and_wait(void *resource, size_t bytes, size_t alignment) {
    return allocate(resource, NULL, bytes, alignment);
}
