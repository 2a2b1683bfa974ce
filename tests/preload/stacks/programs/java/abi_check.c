/* Compares what we know of JNI and JVMTI with the headers that this is compiled against. */
#include "preload/stacks/java_abi.h"

#include <assert.h>
#include <jvmti.h>
#include <stddef.h>
#include <string.h>

#define INDEX(table, function) (offsetof(struct table, function) / sizeof(void *))
#define JNI(index, function) static_assert((index) == INDEX(JNINativeInterface_, function), #index)
#define SAME(ours, theirs) static_assert((int)(ours) == (int)(theirs), #ours)
#define JVMTI(index, function) static_assert((index) == INDEX(jvmtiInterface_1_, function), #index)

static_assert(VM_GET_ENV == INDEX(JNIInvokeInterface_, GetEnv), "GetEnv");
static_assert(JNI_DELETE_LOCAL_REF == INDEX(JNINativeInterface_, DeleteLocalRef), "DeleteLocalRef");
static_assert(VM_DETACH == INDEX(JNIInvokeInterface_, DetachCurrentThread), "detach");
static_assert(VM_ATTACH_AS_DAEMON == INDEX(JNIInvokeInterface_, AttachCurrentThreadAsDaemon),
              "attach");
JNI(JNI_GET_SUPERCLASS, GetSuperclass);
JNI(JNI_IS_ASSIGNABLE_FROM, IsAssignableFrom);
JNI(JNI_PUSH_LOCAL_FRAME, PushLocalFrame);
JNI(JNI_POP_LOCAL_FRAME, PopLocalFrame);
JNI(JNI_ENSURE_LOCAL_CAPACITY, EnsureLocalCapacity);
JVMTI(JVMTI_SET_EVENT_NOTIFICATION_MODE, SetEventNotificationMode);
JVMTI(JVMTI_GET_CLASS_FIELDS, GetClassFields);
JVMTI(JVMTI_GET_IMPLEMENTED_INTERFACES, GetImplementedInterfaces);
JVMTI(JVMTI_GET_FIELD_NAME, GetFieldName);
JVMTI(JVMTI_GET_METHOD_MODIFIERS, GetMethodModifiers);
JVMTI(JVMTI_GET_MAX_LOCALS, GetMaxLocals);
JVMTI(JVMTI_GET_LOADED_CLASSES, GetLoadedClasses);
JVMTI(JVMTI_GET_VERSION_NUMBER, GetVersionNumber);
JVMTI(JVMTI_GET_TAG, GetTag);
JVMTI(JVMTI_SET_TAG, SetTag);
JVMTI(JVMTI_FOLLOW_REFERENCES, FollowReferences);
JVMTI(JVMTI_SET_EVENT_CALLBACKS, SetEventCallbacks);
JVMTI(JVMTI_DISPOSE_ENVIRONMENT, DisposeEnvironment);
JVMTI(JVMTI_GET_SYSTEM_PROPERTY, GetSystemProperty);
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

SAME(JAVA_LONG, JVMTI_PRIMITIVE_TYPE_LONG);
SAME(JAVA_EVENT_VM_DEATH, JVMTI_EVENT_VM_DEATH);
SAME(JAVA_VISIT_OBJECTS, JVMTI_VISIT_OBJECTS);
SAME(JAVA_VISIT_ABORT, JVMTI_VISIT_ABORT);
SAME(JAVA_BY_FIELD, JVMTI_HEAP_REFERENCE_FIELD);
SAME(JAVA_BY_ELEMENT, JVMTI_HEAP_REFERENCE_ARRAY_ELEMENT);
SAME(JAVA_BY_STATIC_FIELD, JVMTI_HEAP_REFERENCE_STATIC_FIELD);
SAME(JAVA_FROM_JNI_GLOBAL, JVMTI_HEAP_REFERENCE_JNI_GLOBAL);
SAME(JAVA_FROM_STACK, JVMTI_HEAP_REFERENCE_STACK_LOCAL);
SAME(JAVA_FROM_THREAD, JVMTI_HEAP_REFERENCE_THREAD);
SAME(sizeof(struct java_heap_callbacks), sizeof(jvmtiHeapCallbacks));
SAME(sizeof(struct java_attachment), sizeof(JavaVMAttachArgs));
SAME(offsetof(struct java_event_callbacks, on_death), offsetof(jvmtiEventCallbacks, VMDeath));
SAME(offsetof(union java_reference, local.slot), offsetof(jvmtiHeapReferenceInfoStackLocal, slot));

int main(void) {
    static const jvmtiCapabilities theirs = {.can_get_source_file_name = 1,
                                             .can_get_line_numbers = 1};
    struct java_capabilities ours;
    memcpy(&ours, &theirs, sizeof ours);
    return ours.bits[0] != (JAVA_CAN_GET_SOURCE_FILE_NAME | JAVA_CAN_GET_LINE_NUMBERS);
}
