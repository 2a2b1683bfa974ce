#include "tool/known/libraries.h"

#include "tool/model/holders.h"
#include "tool/model/names.h"

#include <ctype.h>
#include <string.h>

#define BIT(kind) (UINT64_C(1) << KIND_##kind)

/* Its configuration or the first stream makes the whole pool, and a stripped library shows no more
 * than that. What a BufferPool itself takes from the driver did not fit, and is a plain GpuMat. */
static const char *const opencv_cuda_pool[] = {"^cv::cuda::setBufferPoolConfig",
                                               "^cv::cuda::Stream::Impl::Impl",
                                               "^cv::cuda::Stream::Stream", NULL};

/* The first match wins, so NVIDIA's libraries come before the packages that bundle them. */
static const struct library libraries[] = {
    {"cuBLAS", ROLE_TOOLKIT, .paths = PATTERNS("^libcublas", "^libnvblas")},
    {"cuDNN", ROLE_TOOLKIT, .paths = PATTERNS("^libcudnn")},
    {"cuFFT", ROLE_TOOLKIT, .paths = PATTERNS("^libcufft")},
    {"cuSPARSE", ROLE_TOOLKIT, .paths = PATTERNS("^libcusparse")},
    {"cuSOLVER", ROLE_TOOLKIT, .paths = PATTERNS("^libcusolver")},
    {"cuRAND", ROLE_TOOLKIT, .paths = PATTERNS("^libcurand")},
    {"cuTENSOR", ROLE_TOOLKIT, .paths = PATTERNS("^libcutensor")},
    {"nvJPEG", ROLE_TOOLKIT, .paths = PATTERNS("^libnvjpeg")},
    {"NCCL", ROLE_TOOLKIT, .paths = PATTERNS("^libnccl")},
    {"clFFT", ROLE_TOOLKIT, .paths = PATTERNS("^libclFFT")},
    {"TensorRT", ROLE_TOOLKIT, .paths = PATTERNS("^libnvinfer", "^libtensorrt_rtx"),
     .functions = PATTERNS("^nvinfer1::"), .any_call_makes_handles = true, .runs_models = true},
    {"PyTorch",
     ROLE_FRAMEWORK,
     .paths = PATTERNS("^libtorch.so", "^libtorch_c", "^libtorch_python", "^libtorch_nvshmem",
                       "^libc10.so", "^libc10_", "-packages/torch/", "/torchinductor_"),
     .functions = PATTERNS("^c10::", "^at::", "^torch::"),
     .pool = PATTERNS("/libc10_cuda", "HostAllocator"),
     .pool_advice = "Set PYTORCH_NO_CUDA_MEMORY_CACHING=1 to see each tensor by itself.",
     .reserve_advice = "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
     .reports_failure = true,
     .block_noun = "tensor",
     .block_call = "a PyTorch operation",
     .block_advice = "To keep only a value, store x.item() or x.detach().cpu().",
     .package = "torch",
     .layer_call = "forward",
     .plumbing = PATTERNS("^_call_impl$", "^_wrapped_call_impl$", "^wrapper$", "^decorate_context$",
                          "^_use_grad$"),
     .stream_calls = PATTERNS("streams.py"),
     .graph_recorder = "cudagraph_trees.py",
     .graph_advice =
         "torch.compile records CUDA graphs for each size of input to the model that this line "
         "runs: pad the inputs to a few sizes, or compile it without mode=\"reduce-overhead\".",
     .weight_calls = PATTERNS("^_apply$"),
     .optimizer_calls = PATTERNS("^_init_group$"),
     .cache_files = PATTERNS("/transformers/cache_utils.py$"),
     .workspace_calls = PATTERNS("CUDABlas", "at::cuda::getNewWorkspace", "at::cuda::setWorkspace"),
     .cap_setting = "torch.cuda.set_per_process_memory_fraction",
     .binding_prefix = "torch::autograd::THPVariable_",
     .array_class = "Tensor",
     .methods =
         PATTERNS("^to$", "^cuda$", "^float$", "^half$", "^double$", "^bfloat16$", "^long$",
                  "^type$", "^contiguous$", "^pin_memory$", "^new", "^repeat$", "^getitem$", "_$"),
     .cached_library = "cuFFT",
     .cache_advice = "They are in PyTorch's plan cache, which has a cuFFT plan for each shape: pad "
                     "to fewer shapes, or lower torch.backends.cuda.cufft_plan_cache.max_size.",
     .bounded_kinds = BIT(STREAM)},
    {"Triton", ROLE_FRAMEWORK, .paths = PATTERNS("-packages/triton/", "/.triton/")},
    {"CuPy", ROLE_BINDING,
     .paths = PATTERNS("-packages/cupy/", "-packages/cupy_backends/", "-packages/cupyx/"),
     .pool = PATTERNS("/cupy/cuda/memory.", "/cupy/cuda/pinned_memory."),
     .pool_advice = "Call cupy.cuda.set_allocator(None) first, to see the line of each array.",
     .reserve_advice = "Call cupy.get_default_memory_pool().free_all_blocks() between phases.",
     .cap_setting = "CUPY_GPU_MEMORY_LIMIT, or the pool's set_limit", .reports_failure = true,
     .block_noun = "array", .block_call = "a CuPy operation", .package = "cupy",
     .block_advice = "To keep only a value, store x.get().",
     .stream_calls = PATTERNS("stream.cpython"), .bare_calls = PATTERNS("/cupy_backends/cuda/api/"),
     .cached_kinds = BIT(CONTEXT) | BIT(MODULE) | BIT(LIBRARY) | BIT(HANDLE) | BIT(EVENT)},
    {"XLA", ROLE_FRAMEWORK, .functions = PATTERNS("DeviceAddressVmmAllocator::"),
     .pool = PATTERNS("DeviceAddressVmmAllocator::"),
     .pool_advice = "Run it without XLA_PYTHON_CLIENT_ALLOCATOR=vmm, to see each array."},
    {"JAX", ROLE_FRAMEWORK,
     .paths = PATTERNS("-packages/jax/", "/jaxlib/", "/jax_plugins/", "-packages/jax_cuda"),
     .pool = PATTERNS("BFCAllocator"),
     .pool_advice = "Set XLA_PYTHON_CLIENT_ALLOCATOR=platform to see each array by itself.",
     .cap_setting = "XLA_PYTHON_CLIENT_MEM_FRACTION", .reports_failure = true,
     .block_noun = "array", .block_call = "a JAX operation", .package = "jax",
     .plumbing = PATTERNS("^_", "_op$", "^reraise_", "^cache_miss$", "^bind", "^process_",
                          "^apply_primitive$", "^op$"),
     .block_advice = "To keep only a value, store jax.device_get(x)."},
    {"TensorFlow", ROLE_FRAMEWORK, .paths = PATTERNS("^libtensorflow", "-packages/tensorflow/"),
     .pool = PATTERNS("BFCAllocator"),
     .pool_advice = "Set TF_GPU_ALLOCATOR=cuda_malloc to see each tensor by itself.",
     .cap_setting = "the device's memory_limit", .reports_failure = true, .block_noun = "tensor",
     .block_call = "a TensorFlow operation",
     .block_advice = "To keep only a value, store x.numpy()."},
    {"ONNX Runtime", ROLE_FRAMEWORK, .paths = PATTERNS("^libonnxruntime", "-packages/onnxruntime/"),
     .functions = PATTERNS("^onnxruntime::", "^Ort::", "^ai.onnxruntime."),
     .pool = PATTERNS("/libonnxruntime", "BFCArena"),
     .pool_advice = "Set the provider option arena_extend_strategy to kSameAsRequested, to see "
                    "each request that the arena cannot serve.",
     .reserve_advice = "Set the provider option arena_extend_strategy to kSameAsRequested.",
     .cap_setting = "the provider option gpu_mem_limit", .reports_failure = true,
     .block_noun = "tensor", .block_call = "an ONNX Runtime session", .package = "onnxruntime",
     .block_advice = "To keep only a value, store x.numpy()."},
    {"RMM", ROLE_BINDING,
     .paths = PATTERNS("^librmm.", "^librmm-", "-packages/rmm/", "/include/rmm/"),
     .functions = PATTERNS("^rmm::"),
     .pool = PATTERNS("pool_memory_resource", "arena_memory_resource",
                      "stream_ordered_memory_resource"),
     .has_several_paths = true,
     .pool_advice = "Use a CudaMemoryResource in place of the pool, to see each buffer by itself.",
     .cap_setting = "maximum_pool_size, or the arena's size", .reports_failure = true,
     .block_noun = "buffer", .block_call = "RMM's pool",
     .cached_kinds = BIT(CONTEXT) | BIT(EVENT) | BIT(POOL)},
    {"Numba", ROLE_FRAMEWORK, .paths = PATTERNS("-packages/numba/", "/numba_cuda/"),
     .stream_calls = PATTERNS("*"), .release_queue = ".deallocations", .most_queued = 12,
     .queue_advice = "The program has let go of them, but Numba frees nothing inside "
                     "cuda.defer_cleanup(): leave that block now and then."},
    {"CUB", ROLE_BINDING, .paths = PATTERNS("/cub/util_allocator.cuh"),
     .functions = PATTERNS("::CachingDeviceAllocator::"),
     .pool = PATTERNS("/cub/util_allocator.cuh", "::CachingDeviceAllocator::"),
     .pool_kinds = BIT(EVENT),
     .pool_advice = "Call SetMaxCachedBytes(0) on the allocator, to see which DeviceAllocate made "
                    "each block."},
    {"ggml", ROLE_BINDING, .paths = PATTERNS("^libggml-cuda"),
     .functions = PATTERNS("^ggml_cuda_pool", "^ggml_cuda_device_malloc"),
     .pool = PATTERNS("^ggml_cuda_pool"),
     .pool_advice =
         "It holds the scratch space of the largest operation so far, until ggml_backend_free.",
     .bounded_kinds = BIT(VIRTUAL) | BIT(MAPPING),
     .cached_kinds = BIT(CONTEXT) | BIT(MODULE) | BIT(LIBRARY)},
    {"OpenCV CUDA", ROLE_BINDING, .functions = opencv_cuda_pool, .pool = opencv_cuda_pool,
     .pool_advice = "Its size is what cv::cuda::setBufferPoolConfig says."},
    {"Taichi", ROLE_FRAMEWORK, .paths = PATTERNS("-packages/taichi/")},
    {"OpenCV", ROLE_BINDING,
     .paths = PATTERNS("^libopencv_", "^cv2.", "/include/opencv2/", "/opencv4/opencv2/"),
     .functions = PATTERNS("^cv::", "^org.opencv."),
     .pool = PATTERNS("cv::UMat::create", "OpenCLBufferPool", "/cv2."),
     .pool_advice = "Set OPENCV_OPENCL_BUFFERPOOL_LIMIT=0 to rule out OpenCV's own pool.",
     .user_frees_blocks = true, .block_noun = "UMat", .block_call = "OpenCV",
     .late_allocator = "cv::UMat::create", .late_allocator_frames = 2,
     .late_advice = "Make the UMat once, and reuse it.",
     .cached_kinds = ~(BIT(DEVICE) | BIT(PINNED) | BIT(REGISTERED))},
    {"PyOpenCL", ROLE_BINDING, .paths = PATTERNS("-packages/pyopencl/"),
     .pool = PATTERNS("memory_pool", "buffer_allocator"),
     .pool_advice = "Pass the pool's ImmediateAllocator in place of the MemoryPool, to see each "
                    "buffer by itself.",
     .reserve_advice = "Call the pool's free_held() between phases.", .block_noun = "buffer",
     .block_call = "a MemoryPool", .array_file = "pyopencl/array.py",
     .cached_kinds = BIT(CONTEXT) | BIT(QUEUE) | BIT(PROGRAM) | BIT(KERNEL)},
    {"PyCUDA", ROLE_BINDING, .paths = PATTERNS("-packages/pycuda/", "/pycuda/_driver."),
     .pool = PATTERNS("pycuda::memory_pool", "_pool_allocate$", "pooled_allocation",
                      "pooled_device_allocation"),
     .pool_advice = "Allocate with mem_alloc in place of the pool, to see each array by itself.",
     .reserve_advice = "Call the pool's free_held() between phases.", .reports_failure = true,
     .block_noun = "array", .block_call = "a memory pool", .package = "pycuda",
     .plumbing = PATTERNS("^_new_like_me$"), .releases_once = true, .cached_kinds = BIT(MODULE)},
    {"CUDA Python", ROLE_BINDING, .paths = PATTERNS("-packages/cuda/"),
     .bare_calls = PATTERNS("/cuda/bindings/", "/cuda/cuda.cpython", "/cuda/cudart.cpython")},
    {"MPI", ROLE_FRAMEWORK,
     .paths = PATTERNS("^libmpi.", "^libopen-pal.", "/openmpi/mca_", "^libuct", "^libucp")},
    {"LWJGL", ROLE_BINDING, .paths = PATTERNS("^liblwjgl"), .functions = PATTERNS("^org.lwjgl.")},
    {"JOCL", ROLE_BINDING, .paths = PATTERNS("^libJOCL", "^libjocl", "^libgluegen"),
     .functions = PATTERNS("^org.jocl.", "^com.jogamp.", "^jogamp.")},
    {"JCuda", ROLE_BINDING, .paths = PATTERNS("^libJCuda"), .functions = PATTERNS("^jcuda.")},
    {"JavaCPP", ROLE_BINDING, .paths = PATTERNS("/.javacpp/"),
     .functions = PATTERNS("^org.bytedeco.")},
};

static const struct handle_call handle_calls[] = {
    {PATTERNS("^cublasCreate$", "^cublasCreate_v2$"), "cuBLAS", "cublasDestroy"},
    {PATTERNS("^cublasLtCreate$"), "cuBLAS", "cublasLtDestroy"},
    {PATTERNS("^cublasXtCreate$", "^cublasXtDeviceSelect$"), "cuBLAS", "cublasXtDestroy"},
    {PATTERNS("^cudnnCreate$"), "cuDNN", "cudnnDestroy"},
    {PATTERNS("^cufftCreate$", "^cufftPlan", "^cufftMakePlan", "^cufftXtMakePlan"), "cuFFT",
     "cufftDestroy"},
    {PATTERNS("^cusparseCreate$"), "cuSPARSE", "cusparseDestroy"},
    {PATTERNS("^cusolverDnCreate$"), "cuSOLVER", "cusolverDnDestroy"},
    {PATTERNS("^cusolverSpCreate$"), "cuSOLVER", "cusolverSpDestroy"},
    /* A generator gets its memory when it is first used. */
    {PATTERNS("^curandCreateGenerator$", "^curandGenerate"), "cuRAND", "curandDestroyGenerator"},
    {PATTERNS("^cutensorCreate$"), "cuTENSOR", "cutensorDestroy"},
    {PATTERNS("^nvjpegCreate"), "nvJPEG", "nvjpegDestroy"},
    {PATTERNS("^ncclCommInit", "^pncclCommInit", "^ncclCommSplit$", "^pncclCommSplit$"), "NCCL",
     "ncclCommDestroy"},
    {PATTERNS("^clfftBakePlan$", "^clfftEnqueueTransform$"), "clFFT", "clfftDestroyPlan"},
    {PATTERNS("^createInferRuntime", "^createInferBuilder", "^nvinfer1::createInfer",
              "::deserializeCudaEngine$", "::createExecutionContext"),
     "TensorRT", "delete"},
};

static const char *const system_modules[] = {
    "^libc.so",   "^libc-2",    "^libpthread", "^libdl.",     "^libdl-",    "^ld-linux",
    "^ld-2",      "^libstdc++", "^libgcc_s",   "^libgomp",    "^libomp.",   "^libiomp",
    "^libtbb",    "^libffi.",   "^libffi-",    "^libasan",    "^libtsan",   "^linux-vdso",
    "^libgtest",  "^libOpenCL", "^libpocl",    "^libcuda.so", "^libcudart", "^libnvidia-",
    "^libpython", "^python$",   "^python2",    "^python3",    "^_ctypes.",  "^_cffi_backend.",
    "^java$",     "^libjvm.",   "^libjli.",    "^libjava.",   NULL};
static const char *const system_sources[] = {
    "^/usr/include/",   "^/usr/local/include/", "^/usr/lib/gcc/",
    "^/rustc/",         "/include/c++/",        "/include/cccl/",
    "/include/rapids/", "/include/thrust/",     "/include/cub/",
    "/include/cuda/",   "/include/crt/",        "/include/boost/",
    "/include/CL/",     "/CL/opencl.hpp$",      "/CL/cl.hpp$",
    "/CL/cl2.hpp$",     "/cuda_runtime.h$",     "/sysdeps/",
    ".stub.c$",         "/.cargo/registry/",    NULL};
static const char *const system_functions[] = {"^std::",          "^__gnu_cxx::",
                                               "^thrust::",       "^cub::",
                                               "^cuda::std::",    "^cuda::mr::",
                                               "^boost::",        "^pybind11::",
                                               "^testing::",      "^Kokkos::",
                                               "^cl::Buffer::",   "^cl::Image",
                                               "^cl::Context::",  "^cl::CommandQueue::",
                                               "^cl::Program::",  "^cl::Kernel::",
                                               "^cl::detail::",   "^libcudart_static_",
                                               "^cudart::",       "^__cuda",
                                               "^__device_stub_", "^__libc_",
                                               "^_start$",        "^_Py",
                                               "^PyEval_",        "^PyObject_",
                                               "^PyRun_",         NULL};
static const char *const system_classes[] = {
    "^java.", "^javax.", "^jdk.", "^sun.", "^com.sun.", "^kotlin.", "^scala.", "^org.junit.", NULL};
static const char *const package_paths[] = {"/site-packages/",
                                            "/dist-packages/",
                                            "^/usr/lib/",
                                            "^/usr/lib64/",
                                            "^/lib/",
                                            "^/lib64/",
                                            "^/usr/local/cuda/",
                                            "^/usr/local/cuda-1",
                                            "^/opt/nvidia/",
                                            "^/opt/intel/",
                                            "^/opt/rocm/",
                                            "^/opt/rocm-",
                                            "^/nix/store/",
                                            NULL};
/* A library here is the user's own if it has lines. */
static const char *const shared_paths[] = {
    "^/usr/local/lib/", "^/usr/local/lib64/", "/conda/",     "/.conda/",
    "/anaconda/",       "/anaconda3/",        "/miniconda/", "/miniconda3/",
    "/miniforge/",      "/miniforge3/",       "/mamba/",     "/.mamba/",
    "/mambaforge/",     "/micromamba/",       "/.pixi/",     NULL};

const struct library *library_named(const char *name) {
    static const struct library none = {.name = ""};
    for (size_t i = 0; *name && i < sizeof libraries / sizeof *libraries; i++)
        if (strcmp(libraries[i].name, name) == 0)
            return &libraries[i];
    return &none;
}

const struct library *library_of_site(const struct site *site) {
    return library_named(site->judged.library);
}

bool is_pool_class(const char *name) {
    return matches_any(name, PATTERNS("^pool_memory_resource", "^arena_memory_resource",
                                      "^CachingDeviceAllocator$"));
}

const struct handle_call *handle_call_named(const char *function) {
    for (size_t i = 0; i < sizeof handle_calls / sizeof *handle_calls; i++)
        if (matches_any(function, handle_calls[i].functions))
            return &handle_calls[i];
    return NULL;
}

/* The program's own path says nothing: it may be called anything. */
static const char *path_of(const struct frame *frame) {
    return frame->language != LANGUAGE_NATIVE || frame->in_program ? frame->file : frame->module;
}

/* A pattern that starts a text is for a shared library's name: a user's folder or source file may
 * be called libtorch-demo. */
static const struct library *library_of(const struct frame *frame, const char *function) {
    const char *module = frame->in_program ? "" : base_name(frame->module);
    const char *folders = strchr(path_of(frame), '/') ? strchr(path_of(frame), '/') : "";
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
        if (matches_any(module, libraries[i].paths) || matches_any(folders, libraries[i].paths) ||
            matches_any(function, libraries[i].functions))
            return &libraries[i];
    return NULL;
}

/* TorchInductor names a file by a digest, in whichever folder it is given. PyTorch Geometric names
 * one after a layer and its method. */
static bool is_generated_file(const char *file) {
    enum { DIGEST_LENGTH = 51 };
    const char *name = base_name(file);
    if (name[0] == 'c' && strspn(name + 1, "abcdefghijklmnopqrstuvwxyz234567") == DIGEST_LENGTH)
        return strcmp(name + 1 + DIGEST_LENGTH, ".py") == 0;
    bool is_temporary =
        name - file >= (int)strlen("/tmp/") && starts_with(name - strlen("/tmp/"), "/tmp/");
    return starts_with(name, "torch_geometric.") || strstr(file, "/.cache/pyg/") ||
           (is_temporary && matches_any(name, PATTERNS("_propagate_", "_edge_updater_")));
}

static enum origin python_origin(const char *file) {
    if (is_generated_file(file) ||
        matches_any(file,
                    PATTERNS("/gpuleak/_pytest_", "/gpuleak/_leftovers.py", "/gpuleak/_check.py",
                             "/gpuleak/__init__.py", "/gpuleak/notebook.py")))
        return ORIGIN_SYSTEM;
    if (file[0] == '<')
        return matches_any(file, PATTERNS("^<stdin", "^<string", "^<ipython", "^<python-input"))
                   ? ORIGIN_OWN
                   : ORIGIN_SYSTEM;
    bool is_launcher = strstr(file, "/bin/") && !strchr(base_name(file), '.');
    if (is_launcher || matches_any(file, PATTERNS("/site-packages/", "/dist-packages/")))
        return ORIGIN_PACKAGE;
    return matches_any(file, PATTERNS("/lib/python3.", "/lib/python3/", "/lib64/python3."))
               ? ORIGIN_SYSTEM
               : ORIGIN_OWN;
}

static enum origin native_origin(const struct frame *frame, const char *function) {
    if (!*frame->module || matches_any(base_name(frame->module), system_modules) ||
        strstr(frame->module, "/lib-dynload/") || matches_any(frame->file, system_sources) ||
        matches_any(function, system_functions))
        return ORIGIN_SYSTEM;
    if (matches_any(path_of(frame), package_paths) && !frame->in_program)
        return ORIGIN_PACKAGE;
    bool is_installed =
        !frame->in_program && !frame->line && matches_any(frame->module, shared_paths);
    return is_installed ? ORIGIN_PACKAGE : ORIGIN_OWN;
}

static enum origin origin_of(const struct frame *frame, const char *function) {
    if (frame->language == LANGUAGE_PYTHON)
        return python_origin(frame->file);
    if (frame->language == LANGUAGE_JAVA)
        return matches_any(function, system_classes) ? ORIGIN_SYSTEM : ORIGIN_OWN;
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
        facts->is_runtime_wrapper = matches_any(frame->file, PATTERNS("cuda_runtime.h$"));
    else
        facts->is_runtime_wrapper =
            matches_any(function, PATTERNS("^cudaMalloc", "^cudaHostAlloc$", "^cudaEventCreate$",
                                           "^cudaGraphInst"));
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
        facts.in_pool = matches_any(path_of(frame), facts.library->pool) ||
                        matches_any(name.text, facts.library->pool);
    }
    return facts;
}

bool site_is_made_in(const struct site *site, const char *const *patterns) {
    for (size_t i = 0; patterns && i < site->stack.count && !site->stack.frames[i].is_user; i++)
        if (matches_any(site->stack.frames[i].function, patterns))
            return true;
    return false;
}

bool site_is_called_through(const struct site *site, const char *const *patterns) {
    int user = innermost_user_frame(&site->stack);
    for (; user > 0 && patterns && *patterns; patterns++)
        if (pattern_matches_frame(*patterns, &site->stack.frames[user - 1]))
            return true;
    return false;
}

static bool are_events_made_by_arrays(const struct site *site) {
    const char *file = site->kind == KIND_EVENT ? library_of_site(site)->array_file : NULL;
    for (size_t i = 0; file && i < site->stack.count && !site->stack.frames[i].is_user; i++)
        if (strstr(site->stack.frames[i].file, file))
            return true;
    return false;
}

/* Whether a search found most of its blocks in arrays, or in containers outside any array. */
static bool were_found(const struct site *site, bool in_arrays) {
    uint64_t count = 0;
    for (const struct holder *it = site->holders; it < site->holders + site->holder_count; it++)
        if (in_arrays ? it->is_in_array : !it->is_in_array && holder_is_a_container(it))
            count += it->kept.count;
    return count && 2 * count >= site->searched_count;
}

bool site_serves_its_library(const struct site *site) {
    if (are_events_made_by_arrays(site))
        return !were_found(site, false);
    return site->judged.owner != OWNER_USER &&
           (site->kind == KIND_EVENT || site->kind == KIND_STREAM) &&
           !site_is_called_through(site, library_of_site(site)->stream_calls);
}

bool site_is_bounded_by_library(const struct site *site) {
    return (site->kind == KIND_EVENT && were_found(site, true)) ||
           library_of_site(site)->bounded_kinds & kind_bit(site->kind);
}
