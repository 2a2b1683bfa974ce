#include "preload/hook/descriptors.h"

#include "preload/hook/bracket.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static _Atomic int limit; /* above the highest that was recorded */

static struct key key_of(int descriptor) {
    return (struct key){(uint64_t)descriptor + 1, SCOPE_DESCRIPTOR};
}

static struct key file_key_of(int descriptor) {
    return (struct key){key_of(descriptor).handle, SCOPE_DESCRIPTORS_FILE};
}

static uint32_t inode_of(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

void descriptor_was_exported(struct call *call, int descriptor, struct key parent) {
    for (int seen = limit;
         seen <= descriptor && !atomic_compare_exchange_weak(&limit, &seen, descriptor + 1);) {
    }
    record_remember(call, file_key_of(descriptor), inode_of(descriptor));
    record_create(call, &(struct creation){.key = key_of(descriptor),
                                           .kind = KIND_DESCRIPTOR,
                                           .memory = MEMORY_NONE,
                                           .parent = parent});
}

/* A child of vfork closes its own copies, in our memory. */
UNSANITIZED static bool may_be_recorded(int descriptor) {
    return (unsigned)descriptor < (unsigned)limit && recorder_is_started() && !inside_recorder &&
           store_owner() == getpid();
}

COLD static void end(int descriptor) {
    static struct api api = {.name = "close"};
    struct call call;
    call_begin(&call, &api, key_of(descriptor).handle);
    record_release(&call, key_of(descriptor));
    call_end(&call);
}

UNSANITIZED void descriptor_is_closing(int descriptor) {
    if (may_be_recorded(descriptor))
        end(descriptor);
}

COLD static void copy(int from, int to) {
    static struct api api = {.name = "dup"};
    int saved_errno = errno;
    struct call call;
    call_begin(&call, &api, 0);
    struct key parent = record_parent(&call, key_of(from));
    /* The driver keeps a copy of what it imports, and closes that itself. */
    if (parent.handle && !call.outer)
        descriptor_was_exported(&call, to, parent);
    call_end(&call);
    errno = saved_errno;
}

UNSANITIZED int descriptor_was_copied(int from, int to) {
    if (to < 0 || to == from)
        return to;
    descriptor_is_closing(to);
    if (may_be_recorded(from))
        copy(from, to);
    return to;
}

void descriptors_check_at_exit(void) {
    static struct api api = {.name = "exit"};
    for (int descriptor = 0; may_be_recorded(descriptor); descriptor++) {
        struct call call;
        call_begin(&call, &api, key_of(descriptor).handle);
        if (record_recall(&call, file_key_of(descriptor)) != inode_of(descriptor))
            record_release(&call, key_of(descriptor));
        call_end(&call);
    }
}
