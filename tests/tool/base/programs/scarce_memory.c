/* A preload under which the heap runs dry: every request of SCARCE_BYTES or more fails, and so does
 * the one that SCARCE_TURN counts to. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static size_t limit(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtoul(text, NULL, 10) : (size_t)-1;
}

static bool is_refused(size_t size) {
    static size_t turn;
    if (++turn != limit("SCARCE_TURN") && size < limit("SCARCE_BYTES"))
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) {
    return is_refused(size) ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size) {
    return is_refused(nmemb * size) ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size) {
    return is_refused(size) ? NULL : __libc_realloc(ptr, size);
}

int posix_memalign(void **memptr, size_t alignment, size_t size) {
    *memptr = is_refused(size) ? NULL : __libc_memalign(alignment, size);
    return *memptr ? 0 : ENOMEM;
}
