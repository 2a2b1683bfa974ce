#include "preload/hook/blind.h"

#include "preload/base/elf_lookup.h"
#include "preload/hook/bypass.h"
#include "preload/hook/folder.h"
#include "preload/hook/hook.h"
#include "preload/hook/rebind.h"
#include "preload/process/lifecycle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHECKED_PLUGINS = 256, NAME_BYTES = 96, MOST_NAMED = 4 };

static _Atomic bool seen[API_COUNT];
static _Atomic bool is_watching, has_namespaces, has_blind_spot;

/* The modules from this index on came with the latest dlopen, which was RTLD_DEEPBIND; or 0. */
static _Atomic size_t first_deeply_bound;

void blind_saw(enum gpu_api api) {
    if (!atomic_load_explicit(&seen[api], memory_order_relaxed))
        atomic_store(&seen[api], true);
}

void blind_spot(enum notice_type type, const char *subject, int number) {
    has_blind_spot = true;
    if (!inside_recorder && recorder_start())
        record_notice(type, subject, number);
    else if (recorder_is_started())
        count_dropped();
}

/* The recorder cannot be started under the loader's lock, so names are gathered first. */
struct check {
    const struct link_map *only; /* NULL for all that were loaded after start-up */
    size_t first, index;
    char names[MOST_NAMED][NAME_BYTES];
    size_t name_count;
};

static void add_name(struct check *check, const char *path) {
    if (check->name_count < MOST_NAMED)
        snprintf(check->names[check->name_count++], NAME_BYTES, "%s", module_name(path));
}

static void admit(const struct check *check, enum notice_type type) {
    for (size_t i = 0; i < check->name_count; i++)
        blind_spot(type, check->names[i], 0);
}

static int check_module(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct check *check = context;
    size_t index = check->index++;
    if (index >= check->first && (!check->only || check->only->l_addr == info->dlpi_addr) &&
        module_bypasses_us(info, first_deeply_bound && index >= first_deeply_bound))
        add_name(check, info->dlpi_name);
    return 0;
}

static void check_modules(const void *only, size_t first) {
    struct check check = {.only = only, .first = first};
    if (first_deeply_bound || any_api_library_is_loaded())
        modules_walk(check_module, &check);
    admit(&check, BLIND_DEEPLY_BOUND);
}

static int find_video_library(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size, (void)context;
    const char *name = module_name(info->dlpi_name);
    return strncmp(name, "libnvbufsurface.", strlen("libnvbufsurface.")) == 0 ||
           strncmp(name, "libnvbuf_utils.", strlen("libnvbuf_utils.")) == 0;
}

bool blind_to_video_buffers(void) {
    return modules_walk(find_video_library, NULL);
}

static void check_video_buffers(void) {
    if (recorder_is_started() && blind_to_video_buffers())
        record_notice(REMARK_VIDEO_BUFFERS, "NvBufSurface", 0);
}

static int check_handle(struct dl_phdr_info *info, size_t size, void *context) {
    (void)info;
    (void)size;
    struct check *check = context;
    if (namespace_bypasses_us(check->only))
        add_name(check, check->only->l_name);
    return 1;
}

/* The driver opens these when it is initialised, and not when it is loaded: a discrete GPU's, a
 * Jetson's, and that of WSL2. */
static bool is_cuda_device(int folder, const char *descriptor, void *unused) {
    (void)unused;
    char path[32] = "";
    return readlinkat(folder, descriptor, path, sizeof path - 1) > 0 &&
           (strcmp(path, "/dev/nvidia-uvm") == 0 || strcmp(path, "/dev/nvmap") == 0 ||
            strcmp(path, "/dev/dxg") == 0);
}

static bool has_cuda_device_open(void) {
    return folder_visit("/proc/self/fd", is_cuda_device, NULL);
}

static int note_driver(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    bool *is_loaded = context;
    const char *prefix = api_traits[API_CUDA].library_prefix;
    is_loaded[API_CUDA] |= strncmp(module_name(info->dlpi_name), prefix, strlen(prefix)) == 0;
    is_loaded[API_OPENCL] |= is_opencl_vendor(info);
    return 0;
}

static int find_looked_up(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct check *check = context;
    if (check->index++ >= check->first && module_has_looked_up(info))
        add_name(check, info->dlpi_name);
    return 0;
}

/* dlopen must see its own caller, so we learn of its end only at the next call of the loader. By
 * then the library's constructors have run, and more of it too, unless it `is_being_entered`. */
static void rebind_latest_load(bool is_being_entered) {
    size_t first = first_deeply_bound;
    struct check bypassing = {.first = first};
    modules_walk(check_module, &bypassing);
    if (!bypassing.name_count)
        return;
    int saved_errno = errno;
    rebind_modules(first);
    struct check looked_up = {.first = first};
    modules_walk(find_looked_up, &looked_up);
    admit(&looked_up, BLIND_DEEPLY_BOUND);

    bool is_loaded[API_COUNT] = {0};
    modules_walk(note_driver, is_loaded);
    bool began_unseen =
        !seen[API_OPENCL] && (is_loaded[API_OPENCL] ||
                              (is_loaded[API_CUDA] && !seen[API_CUDA] && has_cuda_device_open()));
    bool may_have_worked = seen[API_CUDA] || seen[API_OPENCL] || recorder_is_started();
    if (began_unseen || (may_have_worked && !is_being_entered))
        admit(&bypassing, BLIND_DEEPLY_BOUND);
    else if (may_have_worked && !looked_up.name_count && recorder_start())
        record_notice(REMARK_BOUND_LATE, bypassing.names[0], 0);
    errno = saved_errno;
}

static int is_of_latest_load(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct check *check = context;
    return check->index++ >= check->first && check->only->l_addr == info->dlpi_addr;
}

/* Checked as early as this, a blind spot is in the report after a kill too. */
static void check_plugin(void *handle) {
    if (first_deeply_bound)
        check_modules(NULL, first_deeply_bound);
    if (is_watching)
        check_modules(handle, modules_at_start());
    check_video_buffers();
    if (has_namespaces) {
        struct check check = {.only = handle};
        modules_walk(check_handle, &check);
        admit(&check, BLIND_OTHER_NAMESPACE);
    }
}

static void *_Atomic checked[CHECKED_PLUGINS];

UNSANITIZED static void *_Atomic *check_mark_of(const void *handle) {
    return &checked[(uintptr_t)handle / 16 % CHECKED_PLUGINS];
}

UNSANITIZED void blind_check_plugin(void *handle) {
    if ((is_watching || has_namespaces || first_deeply_bound) && !inside_recorder &&
        atomic_exchange(check_mark_of(handle), handle) != handle) {
        if (first_deeply_bound)
            rebind_latest_load(modules_walk(
                is_of_latest_load, &(struct check){.only = handle, .first = first_deeply_bound}));
        check_plugin(handle);
    }
}

void blind_check_before_close(void *handle) {
    if (!handle || inside_recorder)
        return;
    if (first_deeply_bound)
        rebind_latest_load(false);
    check_plugin(handle);
    check_modules(handle, modules_at_start());
    *check_mark_of(handle) = NULL; /* the next plugin may get the same handle */
    first_deeply_bound = 0;
}

UNSANITIZED void blind_note_load(bool is_deeply_bound) {
    if (inside_recorder)
        return;
    if (first_deeply_bound) {
        rebind_latest_load(false);
        check_modules(NULL, first_deeply_bound);
    }
    first_deeply_bound = is_deeply_bound ? modules_count() : 0;
}

UNSANITIZED void blind_note_namespace(void) {
    has_namespaces = true;
}

void blind_check_at_load(void) {
    /* A second copy, beside one that was preloaded, misses nothing. */
    if (modules_we_came_late() && !elf_find("gpuleak_is_active"))
        blind_spot(BLIND_LOADED_LATE, NULL, 0);
}

void blind_check_at_start(void) {
    int saved_errno = errno;
    is_watching = true;
    check_modules(NULL, modules_at_start());
    check_video_buffers();
    errno = saved_errno;
}

/* Only the kernel's list of mappings has the GPU libraries of other namespaces. */
static void read_mapping(const char *line, struct check *foreign) {
    const char *path = strchr(line, '/');
    if (path && is_api_library(path) && strstr(line, " r-xp ") &&
        !module_at(strtoull(line, NULL, 16)))
        add_name(foreign, path);
}

static void read_mappings(struct check *foreign) {
    static char text[8192];
    int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    for (ssize_t length; fd >= 0 && (length = read(fd, text + size, sizeof text - size)) > 0;) {
        char *line = text;
        char *end = text + size + length;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
             line = newline + 1) {
            *newline = '\0';
            read_mapping(line, foreign);
        }
        size = (size_t)(end - line);
        memmove(text, line, size);
    }
    if (fd >= 0)
        close(fd);
}

void blind_check_at_exit(void) {
    /* A forked child has its parent's libraries, and may never have used them. */
    if ((recorder_is_forked() && !recorder_is_started()) || modules_we_came_late())
        return;
    check_modules(NULL, modules_at_start());
    check_video_buffers();
    bool is_loaded[API_COUNT] = {0};
    if (!has_blind_spot)
        modules_walk(note_driver, is_loaded);
    /* NVIDIA's OpenCL loads libcuda too. */
    bool doubts_cuda = is_loaded[API_CUDA] && !seen[API_CUDA] && !seen[API_OPENCL];
    struct check foreign = {0};
    if (has_namespaces && !has_blind_spot)
        read_mappings(&foreign);
    admit(&foreign, BLIND_OTHER_NAMESPACE);
    if (is_loaded[API_OPENCL] && !seen[API_OPENCL])
        blind_spot(BLIND_NO_CALL_SEEN, api_traits[API_OPENCL].title, 0);
    if (doubts_cuda && has_cuda_device_open())
        blind_spot(cuda_hooks[0] ? BLIND_NO_CALL_SEEN : BLIND_API_NOT_BUILT,
                   api_traits[API_CUDA].title, 0);
}
