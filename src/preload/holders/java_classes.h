/* The JVM's classes, as one search sees them. Each has a number from 1, which is also its tag. 0 is
 * any that was loaded later. All of it needs a thread that the JVM knows. */
#pragma once

#include "preload/stacks/java_abi.h"

#include <stdbool.h>
#include <stddef.h>

enum class_sort {
    CLASS_OF_PLATFORM, /* a path does not show its fields */
    CLASS_OF_USER,
    CLASS_LAMBDA,
    CLASS_CONTAINER, /* an array, a collection, or a part of one */
    CLASS_LEAF,      /* it can lead to no handle */
    /* Its instances stand for handles. What they refer to is the binding's own bookkeeping. */
    CLASS_OF_BINDING,
    CLASS_THREAD,
    CLASS_THREAD_LOCAL_ENTRY,
    CLASS_CLEANER,   /* a part of a java.lang.ref.Cleaner */
    CLASS_FINALIZER, /* the reference to an object that has a finalize() */
};

enum { JAVA_NAME_BYTES = 56, JAVA_CACHED_FIELDS = 128, JAVA_NO_FIELD = -1 };

struct java_class {
    void *reference;
    enum class_sort sort;
    int32_t referent; /* the number of its weak field, or JAVA_NO_FIELD */
};

struct java_classes {
    struct java_interface *jni, *jvmti;
    struct java_class *items;
    uint32_t count; /* with 0 */
    struct java_field {
        uint32_t class;
        int32_t number;
        char name[JAVA_NAME_BYTES];
    } cache[JAVA_CACHED_FIELDS];
};

/* Tags every loaded class. `jni` and `jvmti` must be set, and the rest zero. */
bool java_classes_load(struct java_classes *classes);
void java_classes_free(struct java_classes *classes);

/* Without its package and the classes around it. */
void java_class_name(const struct java_classes *classes, uint32_t class,
                     char name[JAVA_NAME_BYTES]);

/* By the number that FollowReferences gives it; or "". It is good until the next call. */
const char *java_field_name(struct java_classes *classes, uint32_t class, int32_t number);

struct java_method {
    char name[JAVA_NAME_BYTES]; /* Class.method */
    bool is_users, is_static;
    int32_t local_count; /* later slots hold the operands of an expression */
};

struct java_method java_method_of(const struct java_classes *classes, void *method);
