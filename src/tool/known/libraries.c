#include "tool/known/libraries.h"

#include "tool/model/names.h"

#include <ctype.h>
#include <string.h>

#define BIT(kind) (UINT64_C(1) << KIND_##kind)

/* The first match wins, so NVIDIA's libraries come before the packages that bundle them. */
static const struct library libraries[] = {
    {"cuBLAS", ROLE_TOOLKIT, .paths = "^libcublas|^libnvblas"},
    {"cuDNN", ROLE_TOOLKIT, .paths = "^libcudnn"},
    {"cuFFT", ROLE_TOOLKIT, .paths = "^libcufft"},
    {"cuSPARSE", ROLE_TOOLKIT, .paths = "^libcusparse"},
    {"cuSOLVER", ROLE_TOOLKIT, .paths = "^libcusolver"},
    {"cuRAND", ROLE_TOOLKIT, .paths = "^libcurand"},
    {"cuTENSOR", ROLE_TOOLKIT, .paths = "^libcutensor"},
    {"nvJPEG", ROLE_TOOLKIT, .paths = "^libnvjpeg"},
    {"NCCL", ROLE_TOOLKIT, .paths = "^libnccl"},
    {"TensorRT", ROLE_TOOLKIT, .paths = "^libnvinfer", .functions = "^nvinfer1::"},
    {"PyTorch", ROLE_FRAMEWORK, .paths = "^libtorch|^libc10|-packages/torch/|/torchinductor_",
     .functions = "^c10::|^at::|^torch::", .pool = "/libc10_cuda|HostAllocator",
     .pool_advice = "Set GPULEAK_POOLS=1 to see which line keeps the tensors inside it.",
     .bounded_kinds = BIT(STREAM)},
    {"Triton", ROLE_FRAMEWORK, .paths = "-packages/triton/|/.triton/"},
    {"CuPy", ROLE_BINDING, .paths = "-packages/cupy/|-packages/cupy_backends/|-packages/cupyx/",
     .pool = "/cupy/cuda/memory.|/cupy/cuda/pinned_memory.",
     .pool_advice = "Call cupy.cuda.set_allocator(None) first, to see the line of each array.",
     .cached_kinds = BIT(CONTEXT) | BIT(MODULE) | BIT(LIBRARY) | BIT(HANDLE) | BIT(EVENT)},
    {"JAX", ROLE_FRAMEWORK, .paths = "-packages/jax/|/jaxlib/|/jax_plugins/|-packages/jax_cuda",
     .pool = "BFCAllocator",
     .pool_advice = "Set XLA_PYTHON_CLIENT_ALLOCATOR=platform to see each array by itself."},
    {"TensorFlow", ROLE_FRAMEWORK, .paths = "^libtensorflow|-packages/tensorflow/",
     .pool = "BFCAllocator",
     .pool_advice = "Set TF_GPU_ALLOCATOR=cuda_malloc to see each tensor by itself."},
    {"ONNX Runtime", ROLE_FRAMEWORK, .paths = "^libonnxruntime|-packages/onnxruntime/",
     .functions = "^onnxruntime::|^Ort::|^ai.onnxruntime.", .pool = "/libonnxruntime|BFCArena",
     .pool_advice = "Set the provider option arena_extend_strategy to kSameAsRequested, to see "
                    "each request that the arena cannot serve."},
    {"Numba", ROLE_FRAMEWORK, .paths = "-packages/numba/|/numba_cuda/"},
    {"OpenCV", ROLE_BINDING, .paths = "^libopencv_|^cv2.|/include/opencv2/|/opencv4/opencv2/",
     .functions = "^cv::|^org.opencv.", .pool = "cv::UMat::create|OpenCLBufferPool|/cv2.",
     .pool_advice = "Look for UMats that are kept or never deleted. Set "
                    "OPENCV_OPENCL_BUFFERPOOL_LIMIT=0 to rule out OpenCV's own pool.",
     .cached_kinds = ~(BIT(DEVICE) | BIT(PINNED) | BIT(REGISTERED))},
    {"PyOpenCL", ROLE_BINDING, .paths = "-packages/pyopencl/",
     .pool = "memory_pool|buffer_allocator",
     .pool_advice = "Pass the pool's ImmediateAllocator in place of the MemoryPool, to see each "
                    "buffer by itself.",
     .cached_kinds = BIT(CONTEXT) | BIT(QUEUE) | BIT(PROGRAM) | BIT(KERNEL)},
    {"PyCUDA", ROLE_BINDING, .paths = "-packages/pycuda/", .cached_kinds = BIT(MODULE)},
    {"CUDA Python", ROLE_BINDING, .paths = "-packages/cuda/"},
    {"MPI", ROLE_FRAMEWORK, .paths = "^libmpi.|^libopen-pal.|/openmpi/mca_|^libuct|^libucp"},
    {"LWJGL", ROLE_BINDING, .paths = "^liblwjgl", .functions = "^org.lwjgl."},
    {"JOCL", ROLE_BINDING, .paths = "^libJOCL|^libjocl|^libgluegen",
     .functions = "^org.jocl.|^com.jogamp.|^jogamp."},
    {"JCuda", ROLE_BINDING, .paths = "^libJCuda", .functions = "^jcuda."},
    {"JavaCPP", ROLE_BINDING, .paths = "/.javacpp/", .functions = "^org.bytedeco."},
};

static const struct handle_call handle_calls[] = {
    {"^cublasCreate$|^cublasCreate_v2$", "cuBLAS", "cublasDestroy"},
    {"^cublasLtCreate$", "cuBLAS", "cublasLtDestroy"},
    {"^cublasXtCreate$|^cublasXtDeviceSelect$", "cuBLAS", "cublasXtDestroy"},
    {"^cudnnCreate$", "cuDNN", "cudnnDestroy"},
    {"^cufftCreate$|^cufftPlan|^cufftMakePlan|^cufftXtMakePlan", "cuFFT", "cufftDestroy"},
    {"^cusparseCreate$", "cuSPARSE", "cusparseDestroy"},
    {"^cusolverDnCreate$", "cuSOLVER", "cusolverDnDestroy"},
    {"^cusolverSpCreate$", "cuSOLVER", "cusolverSpDestroy"},
    /* A generator gets its memory when it is first used. */
    {"^curandCreateGenerator$|^curandGenerate", "cuRAND", "curandDestroyGenerator"},
    {"^cutensorCreate$", "cuTENSOR", "cutensorDestroy"},
    {"^nvjpegCreate", "nvJPEG", "nvjpegDestroy"},
    {"^ncclCommInit|^pncclCommInit|^ncclCommSplit$|^pncclCommSplit$", "NCCL", "ncclCommDestroy"},
    {"^createInferRuntime|^createInferBuilder|^nvinfer1::createInfer|::deserializeCudaEngine$|"
     "::createExecutionContext",
     "TensorRT", "delete"},
};

static const char system_modules[] =
    "^libc.so|^libc-2|^libpthread|^libdl.|^libdl-|^ld-linux|^ld-2|^libstdc++|^libgcc_s|^libgomp|^"
    "libomp.|"
    "^libiomp|^libtbb|^libffi|^libasan|^libtsan|^linux-vdso|^libgtest|^libOpenCL|^libpocl|"
    "^libcuda.so|^libcudart|^libnvidia-|^libpython|^python$|^python2|^python3|^_ctypes.|"
    "^_cffi_backend.|^java$|^libjvm.|^libjli.|^libjava.";
static const char system_sources[] =
    "^/usr/include/|^/usr/local/include/|^/usr/lib/gcc/|^/rustc/|/include/c++/|/include/cccl/|"
    "/include/thrust/|/include/cub/|/include/cuda/|/include/crt/|/include/boost/|/include/CL/|"
    "/CL/opencl.hpp$|/CL/cl.hpp$|/CL/cl2.hpp$|/cuda_runtime.h$|/sysdeps/|.stub.c$|/.cargo/"
    "registry/";
static const char system_functions[] =
    "^std::|^__gnu_cxx::|^thrust::|^cub::|^cuda::std::|^boost::|^pybind11::|^testing::|^Kokkos::|"
    "^rmm::|^cl::Buffer::|^cl::Image|^cl::Context::|^cl::CommandQueue::|^cl::Program::|"
    "^cl::Kernel::|^cl::detail::|^libcudart_static_|^cudart::|^__cuda|^__device_stub_|^__libc_|"
    "^_start$|^_Py|^PyEval_|^PyObject_|^PyRun_";
static const char system_classes[] = "^java.|^javax.|^jdk.|^sun.|^com.sun.|^kotlin.|^scala.|"
                                     "^org.junit.";
static const char package_paths[] =
    "/site-packages/|/dist-packages/|^/usr/lib/|^/usr/lib64/|^/lib/|^/lib64/|^/usr/local/cuda|"
    "^/opt/nvidia/|^/opt/intel/|^/opt/rocm|^/nix/store/";
/* A library here is the user's own if it has lines. */
static const char shared_paths[] = "^/usr/local/lib|conda|mamba";

const struct library *library_named(const char *name) {
    for (size_t i = 0; *name && i < sizeof libraries / sizeof *libraries; i++)
        if (strcmp(libraries[i].name, name) == 0)
            return &libraries[i];
    return NULL;
}

const struct handle_call *handle_call_named(const char *function) {
    for (size_t i = 0; i < sizeof handle_calls / sizeof *handle_calls; i++)
        if (has_mark(function, handle_calls[i].functions))
            return &handle_calls[i];
    return NULL;
}

/* The program's own path says nothing: it may be called anything. */
static const char *path_of(const struct frame *frame) {
    return frame->language != LANGUAGE_NATIVE || frame->in_program ? frame->file : frame->module;
}

/* A mark that starts a text is for a shared library's name: a user's folder or source file may be
 * called libtorch-demo. */
static const struct library *library_of(const struct frame *frame, const char *function) {
    const char *module = frame->in_program ? "" : base_name(frame->module);
    const char *folders = strchr(path_of(frame), '/') ? strchr(path_of(frame), '/') : "";
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
        if (has_mark(module, libraries[i].paths) || has_mark(folders, libraries[i].paths) ||
            has_mark(function, libraries[i].functions))
            return &libraries[i];
    return NULL;
}

static enum origin python_origin(const char *file) {
    if (file[0] == '<')
        return has_mark(file, "^<stdin|^<string|^<ipython|^<python-input") ? ORIGIN_OWN
                                                                           : ORIGIN_SYSTEM;
    bool is_launcher = strstr(file, "/bin/") && !strchr(base_name(file), '.');
    if (is_launcher || has_mark(file, "/site-packages/|/dist-packages/"))
        return ORIGIN_PACKAGE;
    return has_mark(file, "/lib/python3|/lib64/python3") ? ORIGIN_SYSTEM : ORIGIN_OWN;
}

static enum origin native_origin(const struct frame *frame, const char *function) {
    if (!*frame->module || has_mark(base_name(frame->module), system_modules) ||
        strstr(frame->module, "/lib-dynload/") || has_mark(frame->file, system_sources) ||
        has_mark(function, system_functions))
        return ORIGIN_SYSTEM;
    if (has_mark(path_of(frame), package_paths) && !frame->in_program)
        return ORIGIN_PACKAGE;
    bool is_installed = !frame->in_program && !frame->line && has_mark(frame->module, shared_paths);
    return is_installed ? ORIGIN_PACKAGE : ORIGIN_OWN;
}

static enum origin origin_of(const struct frame *frame, const char *function) {
    if (frame->language == LANGUAGE_PYTHON)
        return python_origin(frame->file);
    if (frame->language == LANGUAGE_JAVA)
        return has_mark(function, system_classes) ? ORIGIN_SYSTEM : ORIGIN_OWN;
    return native_origin(frame, function);
}

/* A function of the user's may be named like one of the runtime's, but then it has lines. */
static void recognise_runtime_call(const struct frame *frame, const char *function,
                                   struct frame_facts *facts) {
    if (!starts_with(function, "cuda") || !isupper((unsigned char)function[strlen("cuda")]) ||
        strchr(function, ':') || (frame->line && facts->origin != ORIGIN_SYSTEM))
        return;
    facts->is_runtime_call = true;
    if (frame->line)
        facts->is_runtime_wrapper = has_mark(frame->file, "cuda_runtime.h$");
    else
        facts->is_runtime_wrapper =
            has_mark(function, "^cudaMalloc|^cudaHostAlloc$|^cudaEventCreate$|^cudaGraphInst");
}

struct frame_facts facts_of_frame(const struct frame *frame) {
    struct short_name name = short_function_name(frame);
    struct frame_facts facts = {.origin = origin_of(frame, name.text),
                                .library = library_of(frame, name.text)};
    if (frame->language == LANGUAGE_NATIVE) {
        recognise_runtime_call(frame, name.text, &facts);
        facts.handle = handle_call_named(name.text);
        /* Likewise for a method such as Engine::createExecutionContext. */
        if (!facts.library && facts.origin == ORIGIN_OWN && frame->in_program && frame->line)
            facts.handle = NULL;
        if (facts.handle)
            facts.library = library_named(facts.handle->library);
    }
    if (facts.library) {
        facts.origin = ORIGIN_KNOWN;
        facts.in_pool = has_mark(path_of(frame), facts.library->pool) ||
                        has_mark(name.text, facts.library->pool);
    }
    return facts;
}
