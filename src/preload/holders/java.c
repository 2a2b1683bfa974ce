/* Searches Java's heap through JVMTI. A thread of ours does it, since a binding may call from a
 * critical region of JNI, and the allocating thread waits for it. The last search is made as the
 * JVM ends. */
#include "preload/stacks/java.h"
#include "preload/base/elf_lookup.h"
#include "preload/base/startup.h"
#include "preload/holders/java_heap.h"
#include "preload/holders/schedule.h"
#include "shared/pile.h"

#include <unistd.h>

enum {
    COPY_SHARE = 60, /* of a search's time, in percent */
    LOCAL_REFERENCES = 16,
    PAUSE_US = 1000,
    FIRST_JDK_WITH_MARK_BITS = 19,
    SWEPT_BYTES_PER_NS = 4,
};

static _Atomic bool is_prepared, is_searching, has_stopped;

/* Older JVMs mark the objects themselves, and then go over the whole heap to undo that, which
 * nothing can cut short. */
static uint64_t sweep_ns(struct java_interface *jvmti) {
    int32_t version = 0;
    JAVA_CALL(jvmti, JVMTI_GET_VERSION_NUMBER, &version);
    int64_t (*total)(void) = elf_find("JVM_TotalMemory");
    int64_t (*unused)(void) = elf_find("JVM_FreeMemory");
    if (java_major_version(version) >= FIRST_JDK_WITH_MARK_BITS || !total || !unused)
        return 0;
    return (uint64_t)(total() - unused()) / SWEPT_BYTES_PER_NS;
}

/* The newest block of a pile has not yet reached the program. */
static bool has_explained(const struct java_heap *heap, bool explains_all) {
    size_t unexplained = 0;
    for (size_t i = 0; i < heap->blocks.count; i++)
        unexplained +=
            !heap->blocks.items[i].holder && (explains_all || heap->blocks.items[i].is_suspect);
    return unexplained < (explains_all ? 1 : PILE_LEAST / 2);
}

/* First samples of the large containers, then all of those that led to a block, and then all. */
static enum walk_end find_holders(struct java_heap *heap, uint64_t end_ns, bool explains_all) {
    uint64_t sweep = sweep_ns(heap->classes.jvmti);
    heap->deadline.ns = end_ns > sweep ? end_ns - sweep : 0;
    while (clock_exact() < heap->deadline.ns) {
        java_heap_copy(heap);
        bool wants_more = java_claim_blocks(heap);
        if (!heap->is_stopped && !heap->is_sampled)
            return WALK_EXHAUSTIVE;
        if (has_explained(heap, explains_all))
            return WALK_SATISFIED;
        if (heap->is_stopped)
            break;
        heap->takes_all = !wants_more;
    }
    return WALK_STOPPED;
}

/* Each search has an environment of its own, so that its tags go with it. */
static void search_blocks(struct java_interface *jni, struct live_blocks blocks, struct turn turn) {
    static const struct java_capabilities wanted = {{JAVA_CAN_TAG_OBJECTS}};
    struct java_heap heap = {.classes.jni = jni, .blocks = blocks};
    struct java_interface *vm = java_vm();
    if (!vm || JAVA_CALL(vm, VM_GET_ENV, &heap.classes.jvmti, JAVA_JVMTI_VERSION) != 0)
        return;
    if (JAVA_CALL(heap.classes.jvmti, JVMTI_ADD_CAPABILITIES, &wanted) == 0 &&
        labels_open(&heap.labels) &&
        JAVA_CALL(jni, JNI_PUSH_LOCAL_FRAME, (int32_t)LOCAL_REFERENCES) == 0) {
        if (java_classes_load(&heap.classes)) {
            enum walk_end end =
                find_holders(&heap, turn.start_ns + turn.limit_ns / 100 * COPY_SHARE,
                             turn.is_asked_for || blocks.is_at_exit);
            holders_store(blocks, blocks.is_partial ? WALK_STOPPED : end, labels_describe,
                          &heap.labels);
        }
        JAVA_CALL_FOR(void *, jni, JNI_POP_LOCAL_FRAME, NULL);
    }
    ((int32_t(*)(void *))heap.classes.jvmti->functions[JVMTI_DISPOSE_ENVIRONMENT])(
        heap.classes.jvmti);
    java_heap_free(&heap);
    java_classes_free(&heap.classes);
    labels_free(&heap.labels);
}

/* The thread is the JVM's only for this long, so that the program does not meet it. */
static void search_on_our_thread(bool is_asked_for) {
    if (!is_asked_for)
        schedule_rest();
    struct java_attachment attachment = {.version = JAVA_JNI_VERSION, .name = "gpuleak"};
    struct java_interface *vm = java_vm();
    struct java_interface *jni = NULL;
    if (!vm || !is_prepared || has_stopped || atomic_exchange(&is_searching, true))
        return;
    struct turn turn = schedule_begin(is_asked_for);
    struct live_blocks blocks = holders_list_blocks(LANGUAGE_JAVA, 0, turn.limit_ns);
    if (blocks.count && JAVA_CALL(vm, VM_ATTACH_AS_DAEMON, &jni, &attachment) == 0) {
        search_blocks(jni, blocks, turn);
        ((int32_t(*)(void *))vm->functions[VM_DETACH])(vm);
    }
    holders_free_blocks(blocks);
    schedule_end(turn);
    is_searching = false;
}

static void on_death(struct java_interface *jvmti, struct java_interface *jni) {
    (void)jvmti;
    if (!java_vm() || !recorder_is_started())
        return;
    has_stopped = true;
    thread_lasts_to_the_exit();
    if (!startup_options()->holders)
        return;
    for (uint64_t end = clock_exact() + HOLDERS_EXIT_NS; atomic_exchange(&is_searching, true);) {
        if (clock_exact() > end)
            return;
        usleep(PAUSE_US);
    }
    struct turn turn = {.limit_ns = HOLDERS_EXIT_NS, .start_ns = clock_exact()};
    struct live_blocks blocks = holders_list_blocks_at_exit(LANGUAGE_JAVA, turn.limit_ns);
    if (blocks.count)
        search_blocks(jni, blocks, turn);
    holders_free_blocks(blocks);
}

/* The sources lie near the classes, as a rule. */
static void record_class_path(struct java_interface *jvmti) {
    char *path = NULL;
    if (JAVA_CALL(jvmti, JVMTI_GET_SYSTEM_PROPERTY, (const char *)"java.class.path", &path) == 0)
        ledger->class_path = record_string(path);
    java_release(jvmti, path);
}

static void watch_for_death(struct java_interface *vm) {
    static const struct java_event_callbacks callbacks = {.on_death = on_death};
    struct java_interface *jvmti = NULL;
    if (JAVA_CALL(vm, VM_GET_ENV, &jvmti, JAVA_JVMTI_VERSION) != 0)
        return;
    record_class_path(jvmti);
    JAVA_CALL(jvmti, JVMTI_SET_EVENT_CALLBACKS, &callbacks, (int32_t)sizeof callbacks);
    ((int32_t(*)(void *, int32_t, int32_t, void *,
                 ...))jvmti->functions[JVMTI_SET_EVENT_NOTIFICATION_MODE])(
        jvmti, JAVA_ENABLE, JAVA_EVENT_VM_DEATH, NULL);
}

static bool prepare(void) {
    struct java_interface *vm = java_vm();
    if (vm && !atomic_exchange(&is_prepared, true))
        watch_for_death(vm);
    return vm && !has_stopped && startup_options()->holders;
}

/* A program that is owed a rest goes on, and is searched afterwards. */
static void on_due(void) {
    schedule_wake(LANGUAGE_JAVA, schedule_must_rest() ? 0 : HOLDERS_PAUSE_NS);
}

__attribute__((constructor)) static void add_searcher(void) {
    static const struct searcher searcher = {prepare, on_due, search_on_our_thread};
    schedule_add(LANGUAGE_JAVA, &searcher);
}
