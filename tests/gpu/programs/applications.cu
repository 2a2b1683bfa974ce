// Small CUDA applications. Usage: applications NAME
// fine_* are healthy. Each leak_* has a line marked FAULT: the application's line that makes the
// memory, with what keeps it. "lost" means that no pointer to it is left.
#include <cub/util_allocator.cuh>
#include <cublas_v2.h>
#include <cudnn.h>
#include <cufft.h>
#include <curand.h>
#include <cusparse.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

// ---- What every application has ----

static void check(int status, int line) {
    if (status) {
        fprintf(stderr, "applications.cu:%d: error %d\n", line, status);
        _Exit(3);
    }
}
#define CHECK(call) check((int)(call), __LINE__)

constexpr size_t KB = 1024, MB = 1024 * KB;

__global__ void scale_kernel(float *data, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n)
        data[i] = data[i] * 0.5f + 1.0f;
}

__global__ void gather_kernel(float **pages, int count, float *out) {
    for (int i = 0; i < count; i++)
        out[threadIdx.x] += pages[i][threadIdx.x];
}

static void compute(void *data, size_t bytes, cudaStream_t stream = 0) {
    size_t n = bytes / sizeof(float);
    scale_kernel<<<(n + 255) / 256, 256, 0, stream>>>((float *)data, n);
    CHECK(cudaGetLastError());
}

static void pause_ms(int ms) {
    std::this_thread::sleep_for(std::chrono::milliseconds(ms));
}

static void end_frame() {
    CHECK(cudaDeviceSynchronize());
    pause_ms(4);
}

class DeviceBuffer {
  public:
    explicit DeviceBuffer(size_t bytes) : bytes_(bytes) {
        CHECK(cudaMalloc(&data_, bytes));
    }
    DeviceBuffer(DeviceBuffer &&other) noexcept : data_(other.data_), bytes_(other.bytes_) {
        other.data_ = nullptr;
    }
    ~DeviceBuffer() {
        if (data_)
            cudaFree(data_);
    }
    float *data() const {
        return (float *)data_;
    }
    void process(cudaStream_t stream = 0) {
        compute(data_, bytes_, stream);
    }

  private:
    void *data_ = nullptr;
    size_t bytes_;
};

class PinnedBuffer {
  public:
    explicit PinnedBuffer(size_t bytes) {
        CHECK(cudaMallocHost(&data_, bytes));
    }
    PinnedBuffer(const PinnedBuffer &) = delete;
    ~PinnedBuffer() {
        cudaFreeHost(data_);
    }
    float *data() const {
        return data_;
    }

  private:
    float *data_ = nullptr;
};

struct Stream {
    Stream() {
        CHECK(cudaStreamCreate(&handle));
    }
    Stream(const Stream &) = delete;
    ~Stream() {
        cudaStreamDestroy(handle);
    }
    cudaStream_t handle;
};

static volatile float sink;

// ---- A camera loop on a Jetson ----

static bool alloc_mapped(void **cpu, void **gpu, size_t bytes) {
    return !cudaHostAlloc(cpu, bytes, cudaHostAllocMapped) &&
           !cudaHostGetDevicePointer(gpu, *cpu, 0);
}

static bool map_frame(void **cpu, void **gpu, size_t bytes) {
    if (!alloc_mapped(cpu, gpu, bytes))
        return false; // FAULT keeps: lost
    memset(*cpu, 0, bytes);
    return true;
}

void leak_mapped_frame() {
    void *boxes_cpu, *boxes_gpu;
    CHECK(!alloc_mapped(&boxes_cpu, &boxes_gpu, 64 * KB));
    for (int frame = 0; frame < 100; frame++) {
        void *cpu, *gpu;
        CHECK(!map_frame(&cpu, &gpu, 2 * MB));
        compute(gpu, 2 * MB);
        compute(boxes_gpu, 64 * KB);
        end_frame();
    }
    cudaFreeHost(boxes_cpu);
}

// ---- A server whose sessions are erased only when the client says goodbye ----

struct Session {
    Session() : state(2 * MB), scratch(512 * KB) {
    }
    DeviceBuffer state, scratch;
    Stream stream;
};

class Server {
  public:
    void connect(int id) {
        sessions_[id] = std::make_shared<Session>(); // FAULT keeps: Server::sessions_
    }
    void request(int id) {
        Session &session = *sessions_.at(id);
        session.state.process(session.stream.handle);
        session.scratch.process(session.stream.handle);
        weights_.process(session.stream.handle);
    }
    void goodbye(int id) {
        sessions_.erase(id);
    }

  private:
    DeviceBuffer weights_{64 * MB};
    std::map<int, std::shared_ptr<Session>> sessions_;
};

// Each client stays while `overlap` others arrive.  One in `timeouts` never says goodbye.
static void serve(Server &server, int overlap, int timeouts) {
    for (int id = 0; id < 300; id++) {
        server.connect(id);
        for (int other = std::max(0, id - overlap); other <= id; other++)
            server.request(other);
        int done = id - overlap;
        if (done >= 0 && !(timeouts && done % timeouts == 0))
            server.goodbye(done);
        end_frame();
    }
}

void leak_sessions() {
    Server server;
    serve(server, 0, 1);
}
void leak_sessions_overlap() {
    Server server;
    serve(server, 20, 1);
}
void leak_sessions_timeout() {
    Server server;
    serve(server, 20, 5);
}
void fine_sessions() {
    Server server;
    serve(server, 20, 0);
}
void fine_sessions_sigterm() {
    Server server;
    serve(server, 20, 0);
    raise(SIGTERM);
}
void fine_sessions_exit() {
    Server server;
    serve(server, 20, 0);
    exit(0);
}

// ---- A decoder thread that is faster than the detector ----

class Pipeline {
  public:
    Pipeline(size_t limit, bool drain) : limit_(limit), drain_(drain) {
    }
    void run() {
        std::thread detector(&Pipeline::detect, this);
        std::thread(&Pipeline::decode, this).join();
        detector.join();
    }

  private:
    void decode() {
        for (int i = 0; i < 400; i++) {
            auto frame = std::make_unique<DeviceBuffer>(2 * MB); // FAULT keeps: Pipeline::queue_
            frame->process();
            pause_ms(3);
            std::unique_lock<std::mutex> lock(mutex_);
            changed_.wait(lock, [&] { return queue_.size() < limit_; });
            queue_.push_back(std::move(frame));
            stopped_ = i == 399;
            changed_.notify_all();
        }
    }
    void detect() {
        for (;;) {
            std::unique_lock<std::mutex> lock(mutex_);
            changed_.wait(lock, [&] { return stopped_ || !queue_.empty(); });
            if (queue_.empty() || (stopped_ && !drain_))
                return;
            auto frame = std::move(queue_.front());
            queue_.pop_front();
            changed_.notify_all();
            lock.unlock();
            frame->process();
            pause_ms(12);
        }
    }
    size_t limit_;
    bool drain_, stopped_ = false;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::unique_ptr<DeviceBuffer>> queue_;
};

void leak_queue() {
    Pipeline(SIZE_MAX, false).run();
}
void leak_queue_drained() {
    Pipeline(SIZE_MAX, true).run();
}
void fine_queue_bounded() {
    Pipeline(32, false).run();
}

// ---- A shared_ptr cycle ----

struct Frame;
struct Detection {
    std::shared_ptr<Frame> frame;
};
struct Frame {
    DeviceBuffer pixels{2 * MB};
    std::vector<std::shared_ptr<Detection>> detections;
};

void leak_cycle() {
    for (int i = 0; i < 200; i++) {
        auto frame =
            std::make_shared<Frame>(); // FAULT keeps: cycle Frame::detections -> Detection::frame
        frame->pixels.process();
        if (i % 3 == 0)
            frame->detections.push_back(std::make_shared<Detection>(Detection{frame}));
        end_frame();
    }
}

// ---- An exception that skips the free, on three frames of 300 ----

static void decode_packet(int packet) {
    void *bitstream;
    CHECK(cudaMalloc(&bitstream, 8 * MB)); // FAULT keeps: lost
    compute(bitstream, 8 * MB);
    if (packet % 100 == 37)
        throw std::runtime_error("corrupt packet");
    cudaFree(bitstream);
}

void leak_exception() {
    for (int packet = 0; packet < 300; packet++) {
        try {
            decode_packet(packet);
        } catch (const std::exception &) {
        }
        end_frame();
    }
}

// ---- A base class without a virtual destructor ----

struct Filter {
    virtual void apply() = 0;
};
struct Blur : Filter {
    void apply() override {
        taps.process();
    }
    DeviceBuffer taps{1 * MB};
};

void leak_base_destructor() {
    for (int i = 0; i < 100; i++) {
        std::unique_ptr<Filter> filter =
            std::make_unique<Blur>(); // FAULT keeps: lost (~Filter is not virtual)
        filter->apply();
        end_frame();
    }
}

// ---- Thrust: a solver that keeps every state, and needs only the last ----

class Solver {
  public:
    void step() {
        compute(thrust::raw_pointer_cast(field_.data()), field_.size() * sizeof(float));
        history_.push_back(field_); // FAULT keeps: Solver::history_
        sink = thrust::reduce(history_.back().begin(), history_.back().end());
    }

  private:
    thrust::device_vector<float> field_ = thrust::device_vector<float>(512 * KB);
    std::vector<thrust::device_vector<float>> history_;
};

void leak_thrust_history() {
    Solver solver;
    for (int i = 0; i < 140; i++) {
        solver.step();
        end_frame();
    }
}

// ---- CUB's caching allocator ----

static void sort_batch(cub::CachingDeviceAllocator &pool, size_t bytes) {
    void *keys;
    CHECK(pool.DeviceAllocate(&keys, bytes));
    compute(keys, bytes);
    CHECK(pool.DeviceFree(keys));
}

static void count_batch(cub::CachingDeviceAllocator &pool, size_t bytes, bool forget) {
    void *bins;
    CHECK(pool.DeviceAllocate(&bins, bytes)); // FAULT keeps: lost
    compute(bins, bytes);
    if (!forget)
        CHECK(pool.DeviceFree(bins));
}

static void run_batches(bool forget) {
    cub::CachingDeviceAllocator pool;
    std::mt19937 random(1);
    for (int i = 0; i < 150; i++) {
        size_t bytes = 300 * KB + random() % MB;
        sort_batch(pool, bytes);
        count_batch(pool, bytes, forget);
        end_frame();
    }
}

void leak_cub_cache() {
    run_batches(true);
}
void fine_cub_cache() {
    run_batches(false);
}

// ---- The application's own pool: one slab, cut into slots ----

class SlotPool {
  public:
    SlotPool() {
        for (size_t i = 0; i < 256; i++)
            free_.push_back(slab_.data() + i * MB / sizeof(float));
    }
    float *take() {
        float *slot = free_.back();
        free_.pop_back();
        return slot;
    }

  private:
    DeviceBuffer slab_{256 * MB};
    std::vector<float *> free_;
};

void leak_own_pool() {
    SlotPool pool;
    for (int i = 0; i < 250; i++) {
        compute(pool.take(), MB); // FAULT keeps: lost (inside SlotPool::slab_)
        end_frame();
    }
}

// ---- NVIDIA's libraries ----

class Spectrum {
  public:
    ~Spectrum() {
        for (auto &entry : plans_)
            cufftDestroy(entry.second);
    }
    void transform(int length) {
        if (!plans_.count(length))
            CHECK(cufftPlan1d(&plans_[length], length, CUFFT_C2C,
                              8)); // FAULT keeps: Spectrum::plans_
        auto *data = (cufftComplex *)signal_.data();
        CHECK(cufftExecC2C(plans_[length], data, data, CUFFT_FORWARD));
    }

  private:
    DeviceBuffer signal_{8 * MB};
    std::map<int, cufftHandle> plans_;
};

void leak_fft_plans() {
    Spectrum spectrum;
    for (int clip = 0; clip < 80; clip++) {
        spectrum.transform(40001 + 2 * clip);
        end_frame();
    }
}

static void multiply(cublasHandle_t blas, DeviceBuffer &m) {
    const float one = 1, zero = 0;
    float *a = m.data();
    CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 128, 128, 128, &one, a, 128, a, 128, &zero,
                      a + 128 * 128, 128));
}

static cublasHandle_t thread_blas() {
    thread_local cublasHandle_t handle;
    if (!handle)
        CHECK(cublasCreate(&handle)); // FAULT keeps: lost (thread_local of a thread that ended)
    return handle;
}

void leak_thread_handle() {
    DeviceBuffer matrix(MB);
    for (int request = 0; request < 20; request++) {
        std::thread([&] { multiply(thread_blas(), matrix); }).join();
        end_frame();
    }
}

void leak_descriptors() {
    DeviceBuffer image(MB);
    cudnnHandle_t dnn;
    CHECK(cudnnCreate(&dnn));
    for (int i = 0; i < 300; i++) {
        cusparseHandle_t sparse;
        CHECK(cusparseCreate(&sparse)); // FAULT keeps: lost
        cudnnTensorDescriptor_t shape;
        CHECK(cudnnCreateTensorDescriptor(&shape)); // FAULT keeps: lost
        image.process();
        end_frame();
    }
    cudnnDestroy(dnn);
}

void fine_libraries() {
    cublasHandle_t blas;
    cusparseHandle_t sparse;
    cudnnHandle_t dnn;
    curandGenerator_t noise;
    CHECK(cublasCreate(&blas));
    CHECK(cusparseCreate(&sparse));
    CHECK(cudnnCreate(&dnn));
    CHECK(curandCreateGenerator(&noise, CURAND_RNG_PSEUDO_DEFAULT));
    Spectrum spectrum;
    DeviceBuffer matrix(MB);
    std::mt19937 random(1);
    for (int i = 0; i < 200; i++) {
        CHECK(curandGenerateUniform(noise, matrix.data(), 128 * 128));
        multiply(blas, matrix);
        spectrum.transform(40001 + 2 * (random() % 16));
        end_frame();
    }
    curandDestroyGenerator(noise);
    cudnnDestroy(dnn);
    cusparseDestroy(sparse);
    cublasDestroy(blas);
}

// ---- CUDA graphs, one for each shape, with buffers that only the replay uses ----

struct Captured {
    explicit Captured(cudaStream_t stream) {
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        activations.process(stream);
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&exec, graph));
        cudaGraphDestroy(graph);
    }
    ~Captured() {
        cudaGraphExecDestroy(exec);
    }
    DeviceBuffer activations{4 * MB};
    cudaGraphExec_t exec;
};

class GraphRunner {
  public:
    void infer(int key) {
        auto &graph = graphs_[key];
        if (!graph)
            graph = std::make_unique<Captured>(stream_.handle); // FAULT keeps: GraphRunner::graphs_
        CHECK(cudaGraphLaunch(graph->exec, stream_.handle));
        end_frame();
    }

  private:
    Stream stream_;
    std::map<int, std::unique_ptr<Captured>> graphs_;
};

void leak_graph_cache() {
    GraphRunner runner;
    for (int request = 0; request < 150; request++)
        runner.infer(request);
}

void fine_graph_cache() {
    GraphRunner runner;
    std::mt19937 random(1);
    for (int request = 0; request < 400; request++)
        runner.infer(random() % 24);
}

// ---- Pinned results that the host reads ----

class Recorder {
  public:
    explicit Recorder(size_t slots) : slots_(slots) {
    }
    void run() {
        for (size_t frame = 0; frame < 200; frame++) {
            if (results_.size() < slots_)
                results_.push_back(
                    std::make_unique<PinnedBuffer>(MB)); // FAULT keeps: Recorder::results_
            float *slot = results_[frame % slots_]->data();
            mask_.process();
            CHECK(cudaMemcpyAsync(slot, mask_.data(), MB, cudaMemcpyDeviceToHost));
            end_frame();
            sink = slot[0];
        }
    }

  private:
    size_t slots_;
    DeviceBuffer mask_{MB};
    std::vector<std::unique_ptr<PinnedBuffer>> results_;
};

void leak_pinned_results() {
    Recorder(SIZE_MAX).run();
}
void fine_pinned_ring() {
    Recorder(48).run();
}

// ---- Managed memory: tracks that are marked dead, and never removed ----

struct Track {
    static void *operator new(size_t bytes) {
        void *memory;
        CHECK(cudaMallocManaged(&memory, bytes));
        return memory;
    }
    static void operator delete(void *memory) {
        cudaFree(memory);
    }
    float appearance[64 * KB];
};

void leak_managed_tracks() {
    std::vector<std::unique_ptr<Track>> tracks;
    for (size_t frame = 0; frame < 200; frame++) {
        tracks.emplace_back(new Track); // FAULT keeps: tracks
        for (size_t i = frame < 3 ? 0 : frame - 3; i <= frame; i++)
            compute(tracks[i]->appearance, sizeof(Track));
        end_frame();
    }
}

// ---- Stream-ordered memory on worker threads ----

static void work_on_tiles(bool skip_empty) {
    Stream stream;
    for (int tile = 0; tile < 100; tile++) {
        void *scratch;
        CHECK(cudaMallocAsync(&scratch, (1 + tile % 4) * MB, stream.handle)); // FAULT keeps: lost
        compute(scratch, MB, stream.handle);
        CHECK(cudaStreamSynchronize(stream.handle));
        pause_ms(4);
        if (skip_empty && tile % 7 == 0)
            continue;
        CHECK(cudaFreeAsync(scratch, stream.handle));
    }
    CHECK(cudaStreamSynchronize(stream.handle));
}

static void run_workers(bool skip_empty) {
    cudaMemPool_t pool;
    uint64_t keep = UINT64_MAX;
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
    std::vector<std::thread> workers;
    for (int i = 0; i < 4; i++)
        workers.emplace_back(work_on_tiles, skip_empty);
    for (auto &worker : workers)
        worker.join();
}

void leak_async_workers() {
    run_workers(true);
}
void fine_async_workers() {
    run_workers(false);
}

// ---- Healthy programs that look odd ----

// A Meyers singleton, made before the first CUDA call, whose destructor frees all that it has.
class Engine {
  public:
    static Engine &instance() {
        static Engine engine;
        return engine;
    }
    void load() {
        weights_ = std::make_unique<DeviceBuffer>(128 * MB);
    }
    void infer() {
        weights_->process();
    }

  private:
    std::unique_ptr<DeviceBuffer> weights_;
};

void fine_singleton() {
    Engine::instance().load();
    for (int i = 0; i < 100; i++) {
        Engine::instance().infer();
        end_frame();
    }
}

// A paged cache that grows by one page in each step.  Every step reads all pages, through a table.
void fine_page_table() {
    std::vector<DeviceBuffer> pages;
    DeviceBuffer table(KB * sizeof(float *)), out(KB);
    for (int step = 0; step < 64; step++) {
        pages.emplace_back(2 * MB);
        pages.back().process();
        float *page = pages.back().data();
        CHECK(
            cudaMemcpy((float **)table.data() + step, &page, sizeof page, cudaMemcpyHostToDevice));
        gather_kernel<<<1, 256>>>((float **)table.data(), step + 1, out.data());
        end_frame();
    }
}

// A dashcam keeps the last 120 frames, and reads them only after an alarm that never comes.
void fine_dashcam() {
    std::deque<DeviceBuffer> recent;
    for (int frame = 0; frame < 180; frame++) {
        if (recent.size() == 120)
            recent.pop_front();
        recent.emplace_back(2 * MB);
        recent.back().process();
        end_frame();
    }
}

// Three models, each with its own workspace, of which only one ever runs.  No leak, but a waste.
struct Model {
    Model(size_t weights, size_t workspace) : weights(weights), workspace(workspace) {
    }
    DeviceBuffer weights, workspace;
};

void fine_idle_engines() {
    std::vector<Model> models;
    for (size_t size : {256, 384, 512})
        models.emplace_back(size / 8 * MB, size * MB);
    for (int i = 0; i < 200; i++) {
        models[0].weights.process();
        models[0].workspace.process();
        end_frame();
    }
}

// ---- The runtime is given the address of the variable itself ----

struct Scaler {
    void resize() {
        CHECK(cudaMalloc(&output_, MB));
    } // FAULT keeps: lost (overwritten)
    float *output_ = nullptr;
};

void leak_overwritten() {
    auto scaler = std::make_shared<Scaler>();
    for (int i = 0; i < 100; i++) {
        scaler->resize();
        compute(scaler->output_, MB);
        end_frame();
    }
}

std::vector<void *> outputs;

void leak_outputs() {
    for (int i = 0; i < 100; i++) {
        CHECK(cudaMalloc(&outputs.emplace_back(), MB)); // FAULT keeps: outputs
        compute(outputs.back(), MB);
        end_frame();
    }
}

#define CASE(name) \
    { #name, name }
static const struct {
    const char *name;
    void (*run)();
} cases[] = {
    CASE(leak_overwritten),    CASE(leak_outputs),          CASE(leak_mapped_frame),
    CASE(leak_sessions),       CASE(leak_sessions_overlap), CASE(leak_sessions_timeout),
    CASE(leak_queue),          CASE(leak_queue_drained),    CASE(leak_cycle),
    CASE(leak_exception),      CASE(leak_base_destructor),  CASE(leak_thrust_history),
    CASE(leak_cub_cache),      CASE(leak_own_pool),         CASE(leak_fft_plans),
    CASE(leak_thread_handle),  CASE(leak_descriptors),      CASE(leak_graph_cache),
    CASE(leak_pinned_results), CASE(leak_managed_tracks),   CASE(leak_async_workers),
    CASE(fine_sessions),       CASE(fine_sessions_sigterm), CASE(fine_sessions_exit),
    CASE(fine_queue_bounded),  CASE(fine_cub_cache),        CASE(fine_libraries),
    CASE(fine_graph_cache),    CASE(fine_pinned_ring),      CASE(fine_async_workers),
    CASE(fine_singleton),      CASE(fine_page_table),       CASE(fine_dashcam),
    CASE(fine_idle_engines),
};

int main(int argc, char **argv) {
    bool list = argc == 2 && !strcmp(argv[1], "list");
    for (auto &c : cases) {
        if (list)
            puts(c.name);
        if (argc == 2 && !strcmp(argv[1], c.name)) {
            c.run();
            return 0;
        }
    }
    if (!list)
        fprintf(stderr, "usage: applications list | applications NAME\n");
    return list ? 0 : 2;
}
