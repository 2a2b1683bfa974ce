/* The little of JNI and JVMTI that reading a stack takes, so that the build needs no JDK. Both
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
    VM_GET_ENV = 6,
    JNI_DELETE_LOCAL_REF = 23,
    JVMTI_DEALLOCATE = 46,
    JVMTI_GET_CLASS_SIGNATURE = 47,
    JVMTI_GET_SOURCE_FILE_NAME = 49,
    JVMTI_GET_METHOD_NAME = 63,
    JVMTI_GET_METHOD_DECLARING_CLASS = 64,
    JVMTI_GET_LINE_NUMBER_TABLE = 69,
    JVMTI_GET_STACK_TRACE = 103,
    JVMTI_ADD_CAPABILITIES = 141,
};

enum {
    JAVA_JNI_VERSION = 0x00010006,
    JAVA_JVMTI_VERSION = 0x30010200,
    JAVA_CAN_GET_SOURCE_FILE_NAME = 1 << 11,
    JAVA_CAN_GET_LINE_NUMBERS = 1 << 12,
    JAVA_NATIVE_LOCATION = -1,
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
