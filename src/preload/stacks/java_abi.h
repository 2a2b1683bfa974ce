/* The little of JNI and JVMTI that stacks and holders take, so that the build needs no JDK. Both
 * specifications number their functions, and the numbers never change.
 * tests/preload/stacks/programs/java/abi_check.c compares this file with a JDK's headers. */
#pragma once

#include <stdint.h>

/* A JavaVM, a JNIEnv or a jvmtiEnv. */
struct java_interface {
    void *const *functions;
};

/* Indexes into `functions`. */
enum {
    VM_DETACH = 5,
    VM_GET_ENV = 6,
    VM_ATTACH_AS_DAEMON = 7,
    JNI_GET_SUPERCLASS = 10,
    JNI_IS_ASSIGNABLE_FROM = 11,
    JNI_PUSH_LOCAL_FRAME = 19,
    JNI_POP_LOCAL_FRAME = 20,
    JNI_DELETE_LOCAL_REF = 23,
    JNI_ENSURE_LOCAL_CAPACITY = 26,
    JVMTI_SET_EVENT_NOTIFICATION_MODE = 1,
    JVMTI_DEALLOCATE = 46,
    JVMTI_GET_CLASS_SIGNATURE = 47,
    JVMTI_GET_SOURCE_FILE_NAME = 49,
    JVMTI_GET_CLASS_FIELDS = 52,
    JVMTI_GET_IMPLEMENTED_INTERFACES = 53,
    JVMTI_GET_FIELD_NAME = 59,
    JVMTI_GET_METHOD_NAME = 63,
    JVMTI_GET_METHOD_DECLARING_CLASS = 64,
    JVMTI_GET_METHOD_MODIFIERS = 65,
    JVMTI_GET_MAX_LOCALS = 67,
    JVMTI_GET_LINE_NUMBER_TABLE = 69,
    JVMTI_GET_LOADED_CLASSES = 77,
    JVMTI_GET_VERSION_NUMBER = 87,
    JVMTI_GET_STACK_TRACE = 103,
    JVMTI_GET_TAG = 105,
    JVMTI_SET_TAG = 106,
    JVMTI_FOLLOW_REFERENCES = 114,
    JVMTI_SET_EVENT_CALLBACKS = 121,
    JVMTI_DISPOSE_ENVIRONMENT = 126,
    JVMTI_GET_SYSTEM_PROPERTY = 130,
    JVMTI_ADD_CAPABILITIES = 141,
};

/* Calls one of them. Each argument must have exactly the parameter's type. */
#define JAVA_CALL(to, index, ...) JAVA_CALL_FOR(int32_t, to, index, __VA_ARGS__)
/* NOLINTBEGIN(bugprone-macro-parentheses): a type can't be in parentheses. */
#define JAVA_CALL_FOR(result, to, index, ...) \
    ((result(*)(void *, JAVA_TYPES_OF(__VA_ARGS__)))(to)->functions[index])(to, __VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */
#define JAVA_TYPES_OF(...)                                                                    \
    JAVA_SIXTH(__VA_ARGS__, JAVA_TYPES5, JAVA_TYPES4, JAVA_TYPES3, JAVA_TYPES2, __typeof__, ) \
    (__VA_ARGS__)
#define JAVA_SIXTH(a, b, c, d, e, sixth, ...) sixth
#define JAVA_TYPES2(a, b) __typeof__(a), __typeof__(b)
#define JAVA_TYPES3(a, ...) __typeof__(a), JAVA_TYPES2(__VA_ARGS__)
#define JAVA_TYPES4(a, ...) __typeof__(a), JAVA_TYPES3(__VA_ARGS__)
#define JAVA_TYPES5(a, ...) __typeof__(a), JAVA_TYPES4(__VA_ARGS__)

/* Frees what JVMTI has returned, which may be NULL. */
static inline void java_release(struct java_interface *jvmti, void *memory) {
    if (memory)
        JAVA_CALL(jvmti, JVMTI_DEALLOCATE, memory);
}

static inline int java_major_version(int32_t jvmti_version) {
    return jvmti_version >> 16 & 0xfff;
}

enum {
    JAVA_JNI_VERSION = 0x00010006,
    JAVA_JVMTI_VERSION = 0x30010200,
    JAVA_CAN_TAG_OBJECTS = 1 << 0,
    JAVA_CAN_GET_SOURCE_FILE_NAME = 1 << 11,
    JAVA_CAN_GET_LINE_NUMBERS = 1 << 12,
    JAVA_NATIVE_LOCATION = -1,
    JAVA_STATIC = 8,
    JAVA_LONG = 'J',
    JAVA_ENABLE = 1,
    JAVA_EVENT_VM_DEATH = 51,
    JAVA_VISIT_OBJECTS = 0x100,
    JAVA_VISIT_ABORT = 0x8000,
};

/* The kinds of reference. */
enum {
    JAVA_BY_FIELD = 2,
    JAVA_BY_ELEMENT = 3,
    JAVA_BY_STATIC_FIELD = 8,
    JAVA_FROM_JNI_GLOBAL = 21,
    JAVA_FROM_STACK = 24,
    JAVA_FROM_THREAD = 26,
};

union java_reference {
    int32_t index; /* of a field or an element */
    struct {
        int64_t thread_tag, thread_id;
        int32_t depth;
        void *method;
        int64_t location;
        int32_t slot;
    } local;
};

struct java_heap_callbacks {
    void *on_object;
    int32_t (*on_reference)(int32_t kind, const union java_reference *info, int64_t class_tag,
                            int64_t from_class_tag, int64_t size, int64_t *tag, int64_t *from_tag,
                            int32_t length, void *context);
    int32_t (*on_field)(int32_t kind, const union java_reference *info, int64_t class_tag,
                        int64_t *tag, uint64_t value, int32_t type, void *context);
    int32_t (*on_array)(int64_t class_tag, int64_t size, int64_t *tag, int32_t count, int32_t type,
                        const void *items, void *context);
    void *others[12];
};

struct java_event_callbacks {
    void *on_start;
    void (*on_death)(struct java_interface *jvmti, struct java_interface *jni);
};

struct java_attachment {
    int32_t version;
    const char *name;
    void *group;
};

struct java_capabilities {
    uint32_t bits[4];
};

struct java_frame {
    void *method;
    int64_t location;
};

struct java_line {
    int64_t start;
    int32_t number;
};
