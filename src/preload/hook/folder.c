#include "preload/hook/folder.h"

#include "preload/process/raw_child.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>

bool folder_visit(const char *path, bool (*visit)(int folder, const char *name, void *context),
                  void *context) {
    _Alignas(struct dirent64) char entries[1024] = "";
    long folder = raw(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_done = false;
    for (long size = 0;
         !is_done && (size = raw(SYS_getdents64, folder, (long)entries, sizeof entries)) > 0;)
        for (long at = 0; at < size && !is_done;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            at += entry->d_reclen;
            is_done = entry->d_name[0] != '.' && visit((int)folder, entry->d_name, context);
        }
    raw(SYS_close, folder, 0, 0);
    return is_done;
}
