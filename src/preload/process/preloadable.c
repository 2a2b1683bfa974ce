#include "preload/process/preloadable.h"

#include "preload/process/raw_child.h"
#include "shared/options.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The caller's stack may be small. A longer path, or a later header, counts as not preloadable. */
enum { PATH_BYTES = 1024, HEAD_BYTES = 256 };

static char own_loader[HEAD_BYTES];

static bool read_at(long fd, void *bytes, size_t size, uint64_t offset) {
    memset(bytes, 0, size);
    return syscall(SYS_pread64, fd, bytes, size, offset) > 0;
}

static bool read_loader(long fd, char loader[HEAD_BYTES]) {
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    if (!read_at(fd, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (read_at(fd, &segment, sizeof segment, header.e_phoff + i * sizeof segment) &&
            segment.p_type == PT_INTERP)
            return read_at(fd, loader, HEAD_BYTES - 1, segment.p_offset);
    return false;
}

static int note_own_loader(struct dl_phdr_info *program, size_t size, void *context) {
    (void)size;
    (void)context;
    for (int i = 0; i < program->dlpi_phnum; i++)
        if (program->dlpi_phdr[i].p_type == PT_INTERP)
            strncpy(own_loader, (const char *)(program->dlpi_addr + program->dlpi_phdr[i].p_vaddr),
                    sizeof own_loader - 1);
    return 1;
}

void preloadable_prepare(void) {
    dl_iterate_phdr(note_own_loader, NULL);
}

static bool is_program(const char *path, struct stat *status) {
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && access(path, X_OK) == 0;
}

/* Raw calls, because open and close would let a thread be cancelled inside exec. */
static bool file_is_preloadable(const char *path, bool may_be_script) {
    struct stat status;
    if (!is_program(path, &status) || status.st_mode & (S_ISUID | S_ISGID))
        return false;
    long fd = raw(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char text[HEAD_BYTES] = "";
    bool is_script = read_at(fd, text, sizeof text - 1, 0) && strncmp(text, "#!", 2) == 0;
    bool has_our_loader = !is_script && read_loader(fd, text) && strcmp(text, own_loader) == 0;
    raw(SYS_close, fd, 0, 0);
    if (!is_script || !may_be_script)
        return has_our_loader;
    char *interpreter = text + 2 + strspn(text + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    return file_is_preloadable(interpreter, false);
}

bool is_preloadable(const char *program, bool searches) {
    if (!searches || strchr(program, '/'))
        return file_is_preloadable(program, true);
    const char *folders = environment_value(environ, "PATH");
    char path[PATH_BYTES];
    struct stat status;
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        size_t length = strcspn(at, ":");
        if (length + strlen(program) + 2 > sizeof path)
            return false;
        stpcpy(stpcpy(mempcpy(path, at, length), length ? "/" : ""), program);
        if (is_program(path, &status))
            return file_is_preloadable(path, true);
        at += length;
        if (!*at)
            return false;
    }
}
