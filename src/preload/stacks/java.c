#include "preload/stacks/java.h"

#include "preload/base/elf_lookup.h"
#include "preload/store/store.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_NAME_BYTES = 512,
    /* Local references go when the native method returns. -Xcheck:jni warns of more than 32, but it
     * also warns of deleting one in a critical region: so only those beyond this many are deleted.
     */
    SPARE_REFERENCES = 16,
    HIDDEN_FRAME = 1, /* in the cache; no entry of the ledger has this offset */
};

typedef int32_t list_vms(struct java_interface **vms, int32_t room, int32_t *count);

READ_MOSTLY static list_vms *_Atomic get_created_vms;
static struct java_interface *_Atomic shared_jvmti;
static _Atomic bool is_off;

/* A forked child has none of the JVM's threads, and could wait for them for ever. */
static void turn_off(void) {
    atomic_store(&is_off, true);
}

void java_find(void) {
    list_vms *found = elf_find("JNI_GetCreatedJavaVMs");
    if (!atomic_exchange(&get_created_vms, found) && found)
        pthread_atfork(NULL, NULL, turn_off);
}

bool java_is_found(void) {
    return atomic_load_explicit(&get_created_vms, memory_order_relaxed) != NULL;
}

/* Threads that race here get an environment each, and all but one lie idle. */
static struct java_interface *open_jvmti(struct java_interface *vm) {
    static const struct java_capabilities wanted = {
        {JAVA_CAN_GET_SOURCE_FILE_NAME | JAVA_CAN_GET_LINE_NUMBERS}};
    struct java_interface *jvmti = atomic_load(&shared_jvmti);
    if (jvmti)
        return jvmti;
    if (JAVA_CALL(vm, VM_GET_ENV, &jvmti, JAVA_JVMTI_VERSION) != 0) {
        turn_off();
        record_notice(REMARK_NO_JVMTI, NULL, 0);
        return NULL;
    }
    JAVA_CALL(jvmti, JVMTI_ADD_CAPABILITIES, &wanted);
    atomic_store(&shared_jvmti, jvmti);
    return jvmti;
}

struct java_interface *java_vm(void) {
    list_vms *list = atomic_load(&get_created_vms);
    struct java_interface *vm = NULL;
    int32_t count = 0;
    return list && !atomic_load(&is_off) && list(&vm, 1, &count) == 0 && count > 0 ? vm : NULL;
}

static bool join_vm(struct java_stack *stack) {
    struct java_interface *vm = java_vm();
    if (!vm || JAVA_CALL(vm, VM_GET_ENV, &stack->jni, JAVA_JNI_VERSION) != 0)
        return false;
    stack->jvmti = open_jvmti(vm);
    return stack->jvmti != NULL;
}

uint64_t java_stack_key(struct java_stack *stack, int depth) {
    if (!join_vm(stack))
        return 0;
    int32_t count = 0;
    if (JAVA_CALL(stack->jvmti, JVMTI_GET_STACK_TRACE, NULL, 0, depth + 1, stack->frames, &count) !=
        0)
        return 0;
    stack->truncated = count > depth;
    stack->count = stack->truncated ? depth : count;
    uint64_t key = stack->truncated;
    for (int i = 0; i < stack->count; i++)
        key =
            key_fold(key, (uintptr_t)stack->frames[i].method, (uint64_t)stack->frames[i].location);
    return key;
}

static int line_of(struct java_interface *jvmti, struct java_frame frame) {
    struct java_line *lines = NULL;
    int32_t count = 0;
    if (JAVA_CALL(jvmti, JVMTI_GET_LINE_NUMBER_TABLE, frame.method, &count, &lines) != 0)
        return 0;
    struct java_line best = {.start = -1};
    for (int32_t i = 0; i < count; i++)
        if (lines[i].start <= frame.location && lines[i].start > best.start)
            best = lines[i];
    java_release(jvmti, lines);
    return best.number;
}

/* The classes behind lambdas, method handles and reflection come and go as the JVM warms up, and
 * some have an address in their name, after a dot. A signature is "Lpackage/Class;". */
static bool is_plumbing(const char *signature) {
    static const char *const prefixes[] = {"Ljdk/internal/reflect/", "Lsun/reflect/",
                                           "Ljava/lang/invoke/"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(signature, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return strchr(signature, '.') != NULL;
}

/* "package.Class.method" */
static ledger_ref intern_name(struct java_interface *jvmti, const char *signature, void *method) {
    char *name = NULL;
    if (JAVA_CALL(jvmti, JVMTI_GET_METHOD_NAME, method, &name, NULL, NULL) != 0)
        return 0;
    char text[MAX_NAME_BYTES];
    snprintf(text, sizeof text, "%.*s.%s", (int)strlen(signature) - 2, signature + 1, name);
    java_release(jvmti, name);
    for (char *slash = strchr(text, '/'); slash; slash = strchr(slash, '/'))
        *slash = '.';
    return record_string(text);
}

static ledger_ref describe(struct java_interface *jvmti, void *class, struct java_frame frame,
                           bool is_entry) {
    char *signature = NULL;
    if (JAVA_CALL(jvmti, JVMTI_GET_CLASS_SIGNATURE, class, &signature, NULL) != 0)
        return 0;
    ledger_ref ref = HIDDEN_FRAME;
    if (!is_plumbing(signature)) {
        char *source = NULL;
        JAVA_CALL(jvmti, JVMTI_GET_SOURCE_FILE_NAME, class, &source);
        ledger_ref file = record_string(source ? source : "");
        ledger_ref name = intern_name(jvmti, signature, frame.method);
        ref = name ? script_frame_intern(LANGUAGE_JAVA, name, 0, file, line_of(jvmti, frame),
                                         is_entry)
                   : 0;
        java_release(jvmti, source);
    }
    java_release(jvmti, signature);
    return ref;
}

static ledger_ref intern_frame(const struct java_stack *stack, struct java_frame frame,
                               bool is_entry, int *references) {
    uint64_t key = key_fold((uint64_t)frame.location << 1 | is_entry, (uintptr_t)frame.method,
                            (uint64_t)LANGUAGE_JAVA << 56);
    ledger_ref ref = key_cache_get(key);
    void *class = NULL;
    if (ref || JAVA_CALL(stack->jvmti, JVMTI_GET_METHOD_DECLARING_CLASS, frame.method, &class) != 0)
        return ref;
    ref = describe(stack->jvmti, class, frame, is_entry);
    if (++*references > SPARE_REFERENCES)
        JAVA_CALL_FOR(void, stack->jni, JNI_DELETE_LOCAL_REF, class);
    if (ref)
        key_cache_put(key, ref);
    return ref;
}

/* Works inwards, since a frame is an entry when the one that called it is a native method. */
bool java_stack_append(const struct java_stack *stack, struct script_frames *frames) {
    ledger_ref *start = frames->frames + frames->count;
    ledger_ref *end = start + stack->count;
    ledger_ref *first = end;
    bool is_entry = true;
    int references = 0;
    for (int i = stack->count - 1; i >= 0; i--) {
        ledger_ref ref = intern_frame(stack, stack->frames[i], is_entry, &references);
        if (!ref)
            return false;
        if (ref != HIDDEN_FRAME) {
            *--first = ref;
            is_entry = stack->frames[i].location == JAVA_NATIVE_LOCATION;
        }
    }
    memmove(start, first, (size_t)(end - first) * sizeof *first);
    frames->count += (uint32_t)(end - first);
    frames->truncated |= stack->truncated;
    return true;
}
