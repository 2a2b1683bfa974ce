/* Compares what we know of JNI and JVMTI with the headers that this is compiled against. */
#include "preload/stacks/java_abi.h"

#include <assert.h>
#include <jvmti.h>
#include <stddef.h>
#include <string.h>

#define INDEX(table, function) (offsetof(struct table, function) / sizeof(void *))
#define JVMTI(index, function) static_assert((index) == INDEX(jvmtiInterface_1_, function), #index)

static_assert(VM_GET_ENV == INDEX(JNIInvokeInterface_, GetEnv), "GetEnv");
static_assert(JNI_DELETE_LOCAL_REF == INDEX(JNINativeInterface_, DeleteLocalRef), "DeleteLocalRef");
JVMTI(JVMTI_DEALLOCATE, Deallocate);
JVMTI(JVMTI_GET_CLASS_SIGNATURE, GetClassSignature);
JVMTI(JVMTI_GET_SOURCE_FILE_NAME, GetSourceFileName);
JVMTI(JVMTI_GET_METHOD_NAME, GetMethodName);
JVMTI(JVMTI_GET_METHOD_DECLARING_CLASS, GetMethodDeclaringClass);
JVMTI(JVMTI_GET_LINE_NUMBER_TABLE, GetLineNumberTable);
JVMTI(JVMTI_GET_STACK_TRACE, GetStackTrace);
JVMTI(JVMTI_ADD_CAPABILITIES, AddCapabilities);

static_assert(JAVA_JNI_VERSION == JNI_VERSION_1_6, "JNI's version");
static_assert((int)JAVA_JVMTI_VERSION == JVMTI_VERSION_1_2, "JVMTI's version");
static_assert(sizeof(struct java_frame) == sizeof(jvmtiFrameInfo), "frame");
static_assert(offsetof(struct java_frame, location) == offsetof(jvmtiFrameInfo, location), "frame");
static_assert(sizeof(struct java_line) == sizeof(jvmtiLineNumberEntry), "line");
static_assert(offsetof(struct java_line, number) == offsetof(jvmtiLineNumberEntry, line_number),
              "line");
static_assert(sizeof(struct java_capabilities) == sizeof(jvmtiCapabilities), "capabilities");

int main(void) {
    static const jvmtiCapabilities theirs = {.can_get_source_file_name = 1,
                                             .can_get_line_numbers = 1};
    struct java_capabilities ours;
    memcpy(&ours, &theirs, sizeof ours);
    return ours.bits[0] != (JAVA_CAN_GET_SOURCE_FILE_NAME | JAVA_CAN_GET_LINE_NUMBERS);
}
