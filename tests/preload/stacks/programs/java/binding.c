/* The native half of Binding.java. Like JOCL, it is not linked to OpenCL but opens it by name, and
 * calls it with a Java array pinned. */
#include "opencl_setup.h"

#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>

#define CL(name) ((__typeof__(name) *)dlsym(library, #name))

static void *library;
static cl_context context;
static __typeof__(clCreateBuffer) *create_buffer;
static __typeof__(clReleaseMemObject) *release;

/* NOLINTBEGIN(misc-unused-parameters): JNI sets the parameters. */
JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved) {
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    library = dlopen("libOpenCL.so.1", RTLD_LAZY);
    REQUIRE(library);
    CL_OK(CL(clGetPlatformIDs)(1, &platform, NULL));
    CL_OK(CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    create_buffer = CL(clCreateBuffer);
    release = CL(clReleaseMemObject);
    return JNI_VERSION_1_6;
}

JNIEXPORT jlong Java_demo_Binding_create(JNIEnv *jni, jclass class, jint size) {
    return (jlong)create_buffer(context, 0, (size_t)size, NULL, NULL);
}

JNIEXPORT void Java_demo_Binding_createAndRelease(JNIEnv *jni, jclass class) {
    CL_OK(release(create_buffer(context, 0, 64, NULL, NULL)));
}

JNIEXPORT void Java_demo_Binding_copy(JNIEnv *jni, jclass class, jbyteArray array) {
    size_t size = (size_t)(*jni)->GetArrayLength(jni, array);
    void *bytes = (*jni)->GetPrimitiveArrayCritical(jni, array, NULL);
    REQUIRE(create_buffer(context, CL_MEM_COPY_HOST_PTR, size, bytes, NULL));
    (*jni)->ReleasePrimitiveArrayCritical(jni, array, bytes, JNI_ABORT);
}

JNIEXPORT void Java_demo_Binding_throwAndCreate(JNIEnv *jni, jclass class, jint size) {
    (*jni)->ThrowNew(jni, (*jni)->FindClass(jni, "java/lang/IllegalStateException"), "pending");
    REQUIRE(create_buffer(context, 0, (size_t)size, NULL, NULL));
}

JNIEXPORT void Java_demo_Binding_callBack(JNIEnv *jni, jclass class, jobject action) {
    jmethodID run = (*jni)->GetMethodID(jni, (*jni)->GetObjectClass(jni, action), "run", "()V");
    (*jni)->CallVoidMethod(jni, action, run);
}

static void *create_natively(void *unused) {
    return create_buffer(context, 0, 1, NULL, NULL); /* @native_thread */
}

JNIEXPORT void Java_demo_Binding_createOnNativeThread(JNIEnv *jni, jclass class) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, create_natively, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}
/* NOLINTEND(misc-unused-parameters) */
