#include "preload/holders/native_question.h"

#include "preload/base/clock.h"
#include "preload/base/modules.h"
#include "preload/hook/folder.h"
#include "preload/process/raw_child.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* A thread that is running mostly has to wait soon, for the GPU or for the one that asks. */
enum { PATIENCE_NS = 3000000, PAUSE_NS = 100000 };

static int add_module(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct native_question *question = context;
    const struct module *module = module_at((uintptr_t)info->dlpi_phdr);
    if (module && question->module_count < NATIVE_MOST_MODULES)
        question->modules[question->module_count++] = (struct native_module){
            .start = module->start,
            .end = module->end,
            .bias = module->bias,
            .path = (uintptr_t)module->path,
            .build_id = (uintptr_t)module->build_id,
            .thread_data = (uintptr_t)info->dlpi_tls_data,
            .path_size = (uint16_t)strlen(module->path),
            .build_id_size = (uint16_t)module->build_id_size,
            .is_program = module->is_program,
            .is_ours = module->is_ours,
            .entry = (uint32_t)module->cached_ref,
        };
    return 0;
}

void question_add_modules(struct native_question *question) {
    modules_walk(add_module, question);
}

/* For a thread that waits, the kernel's line ends with its stack pointer and its pc. Returns false
 * for one that is running. */
static bool read_thread(struct native_registers *thread, long folder, const char *name) {
    static char text[256];
    snprintf(text, sizeof text, "%.16s/syscall", name);
    long file = raw(SYS_openat, folder, (long)text, O_RDONLY | O_CLOEXEC);
    long size = raw(SYS_read, file, (long)text, sizeof text - 1);
    raw(SYS_close, file, 0, 0);
    text[size > 0 ? size : 0] = '\0';
    thread->known = UINT64_C(1) << NATIVE_SP;
    for (const char *at = text; (at = strchr(at, ' ')); at++) {
        thread->values[NATIVE_SP] = thread->pc;
        thread->pc = strtoull(at, NULL, 16);
    }
    return text[0] != 'r';
}

struct census {
    struct native_question *question;
    long self;
    uint64_t end_ns;
};

static bool add_thread(int folder, const char *name, void *context) {
    const struct census *census = context;
    struct native_question *question = census->question;
    if (strtol(name, NULL, 10) == census->self)
        return false;
    struct native_registers *thread = &question->threads[question->thread_count++];
    while (!read_thread(thread, folder, name) && clock_exact() < census->end_ns)
        raw(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = PAUSE_NS}, 0, 0);
    return question->thread_count == NATIVE_MOST_THREADS;
}

void question_add_other_threads(struct native_question *question) {
    folder_visit("/proc/self/task", add_thread,
                 &(struct census){question, raw(SYS_gettid, 0, 0, 0), clock_exact() + PATIENCE_NS});
}
