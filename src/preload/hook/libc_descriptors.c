/* Stands in front of the calls that redirect or close a descriptor, to learn which standard streams
 * are meant (process/streams.h), and when a descriptor that holds GPU memory ends. */

#include "preload/base/libc.h"
#include "preload/hook/descriptors.h"
#include "preload/process/reporter.h"
#include "preload/process/streams.h"
#include "preload/store/store.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

UNSANITIZED static int redirected(int descriptor) {
    int saved_errno = errno;
    if (streams_note_redirect(descriptor) && recorder_is_started() && !inside_recorder)
        reporter_follow_stderr();
    errno = saved_errno;
    return descriptor;
}

static FILE *reopened(FILE *stream) {
    if (stream)
        redirected(fileno(stream));
    return stream;
}

EXPORTED UNSANITIZED int close(int descriptor) {
    streams_note_close(descriptor);
    descriptor_is_closing(descriptor);
    return NEXT(close)(descriptor);
}

EXPORTED UNSANITIZED int dup(int from) {
    return redirected(descriptor_was_copied(from, NEXT(dup)(from)));
}

EXPORTED UNSANITIZED int dup2(int from, int to) {
    return redirected(descriptor_was_copied(from, NEXT(dup2)(from, to)));
}

EXPORTED UNSANITIZED int dup3(int from, int to, int flags) {
    return redirected(descriptor_was_copied(from, NEXT(dup3)(from, to, flags)));
}

/* Under other names, since libc's header may rename the first to the second. */
EXPORTED __typeof__(freopen) reopen __asm__("freopen");
EXPORTED __typeof__(freopen) reopen64 __asm__("freopen64");

FILE *reopen(const char *path, const char *mode, FILE *stream) {
    return reopened(NEXT(freopen)(path, mode, stream));
}

FILE *reopen64(const char *path, const char *mode, FILE *stream) {
    return reopened(NEXT(freopen64)(path, mode, stream));
}
