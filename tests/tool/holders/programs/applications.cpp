// Twenty small applications that each leak one 1 MiB OpenCL buffer a round.
// Build: c++ -O2 -g applications.cpp -lOpenCL -pthread
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <algorithm>
#include <any>
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <queue>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

constexpr int Rounds = 40;
constexpr size_t BufferBytes = 1 << 20;

namespace gpu {
void check(cl_int status, const char *call) {
    if (status == CL_SUCCESS)
        return;
    std::fprintf(stderr, "%s failed: %d\n", call, status);
    std::exit(1);
}

struct Device {
    Device() {
        cl_platform_id platform;
        cl_device_id id;
        cl_int status;
        check(clGetPlatformIDs(1, &platform, nullptr), "clGetPlatformIDs");
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr), "clGetDeviceIDs");
        context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, &status);
        check(status, "clCreateContext");
        queue = clCreateCommandQueueWithProperties(context, id, nullptr, &status);
        check(status, "clCreateCommandQueueWithProperties");
    }
    cl_context context;
    cl_command_queue queue;
};

Device &device() {
    static Device instance;
    return instance;
}

cl_mem allocate() {
    cl_int status;
    cl_mem mem = clCreateBuffer(device().context, CL_MEM_READ_WRITE, BufferBytes, nullptr, &status);
    check(status, "clCreateBuffer");
    return mem;
}

/// Fills the buffer with a value and reads its first word back.
int compute(cl_mem mem, int value) {
    cl_command_queue queue = device().queue;
    check(clEnqueueFillBuffer(queue, mem, &value, 4, 0, BufferBytes, 0, nullptr, nullptr),
          "clEnqueueFillBuffer");
    int result = 0;
    check(clEnqueueReadBuffer(queue, mem, CL_TRUE, 0, 4, &result, 0, nullptr, nullptr),
          "clEnqueueReadBuffer");
    return result;
}

class Buffer {
  public:
    explicit Buffer(int value) : mem_(allocate()) {
        compute(mem_, value);
    }
    Buffer(Buffer &&other) noexcept : mem_(std::exchange(other.mem_, nullptr)) {
    }
    Buffer &operator=(Buffer &&other) noexcept {
        std::swap(mem_, other.mem_);
        return *this;
    }
    ~Buffer() {
        if (mem_)
            clReleaseMemObject(mem_);
    }

  private:
    cl_mem mem_;
};

struct Release {
    void operator()(cl_mem mem) const {
        clReleaseMemObject(mem);
    }
};
using UniqueMem = std::unique_ptr<std::remove_pointer_t<cl_mem>, Release>;
} // namespace gpu

// Mistake: sessions are stored by token but erased by user name.
namespace inference_server {
struct Session {
    Session(std::string name, int seed) : user(std::move(name)), state(seed) {
    }
    std::string user;
    gpu::Buffer state;
};

class Server {
  public:
    std::shared_ptr<Session> login(const std::string &user) {
        auto session = std::make_shared<Session>(user, ++serial_);
        sessions_["token-" + std::to_string(serial_)] = session;
        return session;
    }
    void logout(const Session &session) {
        sessions_.erase(session.user);
    }

  private:
    int serial_ = 0;
    std::unordered_map<std::string, std::shared_ptr<Session>> sessions_;
};

void run() {
    Server server;
    for (int round = 0; round < Rounds; ++round)
        server.logout(*server.login("user" + std::to_string(round % 3)));
}
} // namespace inference_server

// Mistake: the denoiser's window is in milliseconds but time stamps are in seconds.
namespace video_pipeline {
struct Frame {
    double seconds;
    gpu::Buffer pixels;
};

struct Stage {
    virtual ~Stage() = default;
    virtual void process(const std::shared_ptr<Frame> &frame) = 0;
};

class Counter : public Stage {
    void process(const std::shared_ptr<Frame> &) override {
        ++seen_;
    }
    long seen_ = 0;
};

class Denoiser : public Stage {
    void process(const std::shared_ptr<Frame> &frame) override {
        referenceFrames_.push_back(frame);
        while (frame->seconds - referenceFrames_.front()->seconds > window_)
            referenceFrames_.pop_front();
    }
    double window_ = 120;
    std::deque<std::shared_ptr<Frame>> referenceFrames_;
};

void run() {
    std::vector<std::unique_ptr<Stage>> stages;
    stages.push_back(std::make_unique<Counter>());
    stages.push_back(std::make_unique<Denoiser>());
    for (int round = 0; round < Rounds; ++round) {
        auto frame = std::make_shared<Frame>(Frame{round / 25.0, gpu::Buffer(round)});
        for (auto &stage : stages)
            stage->process(frame);
    }
}
} // namespace video_pipeline

// Mistake: a checkpoint is taken for rollback at each step and not dropped when it converges.
namespace fluid_simulation {
class Solver {
  public:
    void step(double dt) {
        cl_mem field = gpu::allocate();
        int residual = gpu::compute(field, 0);
        m_checkpoints.push_back({m_time, dt, field});
        if (residual > 0) {
            clReleaseMemObject(field);
            m_checkpoints.pop_back();
            return;
        }
        m_time += dt;
    }

  private:
    struct Checkpoint {
        double time;
        double dt;
        cl_mem velocity;
    };
    double m_time = 0;
    std::vector<Checkpoint> m_checkpoints;
};

void run() {
    auto solver = std::make_unique<Solver>();
    for (int round = 0; round < Rounds; ++round)
        solver->step(0.01);
}
} // namespace fluid_simulation

// Mistake: unloading a plugin leaves its shutdown hook, which owns the plugin, registered.
namespace plugin_host {
struct Plugin {
    explicit Plugin(int preset) : impulse(preset) {
    }
    bool active = true;
    gpu::Buffer impulse;
};

class Host {
  public:
    static Host &instance() {
        static Host *host = new Host;
        return *host;
    }
    void load(const std::string &name, int preset) {
        auto plugin = std::make_shared<Plugin>(preset);
        loaded_[name] = plugin;
        shutdownHooks_.push_back([plugin] { plugin->active = false; });
    }
    void unload(const std::string &name) {
        loaded_.erase(name);
    }

  private:
    std::map<std::string, std::shared_ptr<Plugin>> loaded_;
    std::vector<std::function<void()>> shutdownHooks_;
};

void run() {
    for (int round = 0; round < Rounds; ++round) {
        Host::instance().load("reverb", round);
        Host::instance().unload("reverb");
    }
}
} // namespace plugin_host

// Mistake: the cache key includes the request time, so nothing is ever found or replaced.
namespace tile_server {
using TileKey = std::tuple<int, int, long>;
static std::map<TileKey, gpu::UniqueMem> g_tileCache;

cl_mem fetch(int x, int y, long now) {
    gpu::UniqueMem &tile = g_tileCache[{x, y, now}];
    if (!tile) {
        tile.reset(gpu::allocate());
        gpu::compute(tile.get(), x + y);
    }
    return tile.get();
}

void run() {
    for (int round = 0; round < Rounds; ++round)
        fetch(round % 2, 7, 1700000000L + round);
}
} // namespace tile_server

// Mistake: the worker posts each finished scan to a channel which nobody reads.
namespace scan_worker {
template <typename T> class Channel {
  public:
    void send(T item) {
        std::lock_guard<std::mutex> lock(mutex_);
        items_.push(std::move(item));
        ready_.notify_one();
    }
    T receive() {
        std::unique_lock<std::mutex> lock(mutex_);
        ready_.wait(lock, [this] { return !items_.empty(); });
        T item = std::move(items_.front());
        items_.pop();
        return item;
    }

  private:
    std::mutex mutex_;
    std::condition_variable ready_;
    std::queue<T> items_;
};

struct Reconstructor {
    void serve() {
        while (std::optional<int> slice = requests_.receive()) {
            previews_.send(gpu::Buffer(*slice));
            progress_.send(*slice);
        }
    }
    Channel<std::optional<int>> requests_;
    Channel<gpu::Buffer> previews_;
    Channel<int> progress_;
};

void run() {
    Reconstructor service;
    std::thread worker(&Reconstructor::serve, &service);
    for (int round = 0; round < Rounds; ++round) {
        service.requests_.send(round);
        service.progress_.receive();
    }
    service.requests_.send(std::nullopt);
    worker.join();
}
} // namespace scan_worker

// Mistake: the undo limit of zero, meant as "no undo", is treated as "unlimited".
namespace photo_editor {
struct Command {
    virtual ~Command() = default;
    virtual const char *label() const = 0;
};

class BrushStroke : public Command {
  public:
    explicit BrushStroke(int colour) : before_(colour) {
    }
    const char *label() const override {
        return "Brush stroke";
    }

  private:
    gpu::Buffer before_;
};

class Document {
  public:
    explicit Document(size_t undoLimit);
    void apply(std::unique_ptr<Command> command);

  private:
    struct Impl;
    std::unique_ptr<Impl> impl_;
};

struct Document::Impl {
    size_t undoLimit = 0;
    std::string status;
    std::list<std::unique_ptr<Command>> undoHistory;
};

Document::Document(size_t undoLimit) : impl_(new Impl) {
    impl_->undoLimit = undoLimit;
}

void Document::apply(std::unique_ptr<Command> command) {
    impl_->status = command->label();
    impl_->undoHistory.push_back(std::move(command));
    if (impl_->undoLimit && impl_->undoHistory.size() > impl_->undoLimit)
        impl_->undoHistory.pop_front();
}

void run() {
    Document document(0);
    for (int round = 0; round < Rounds; ++round)
        document.apply(std::make_unique<BrushStroke>(round));
}
} // namespace photo_editor

// Mistake: finished explosions are hidden and never detached from their layer.
namespace scene_graph {
class Node {
  public:
    virtual ~Node() = default;
    template <typename T, typename... Args> T &add(Args... args) {
        children_.push_back(std::make_unique<T>(args...));
        children_.back()->parent_ = this;
        return static_cast<T &>(*children_.back());
    }
    void hide() {
        visible_ = false;
    }

  private:
    Node *parent_ = nullptr;
    bool visible_ = true;
    std::vector<std::unique_ptr<Node>> children_;
};

struct Explosion : Node {
    explicit Explosion(int seed) : particles(seed) {
    }
    gpu::Buffer particles;
};

void run() {
    Node scene;
    scene.add<Node>();
    Node &effects = scene.add<Node>().add<Node>();
    for (int round = 0; round < Rounds; ++round)
        effects.add<Explosion>(round).hide();
}
} // namespace scene_graph

// Mistake: blocks are returned under their size in bytes but looked up by element count.
namespace tensor_pool {
class Pool {
  public:
    cl_mem acquire(size_t elements) {
        auto found = freeBlocks_.find(elements);
        if (found == freeBlocks_.end())
            return gpu::allocate();
        cl_mem block = found->second;
        freeBlocks_.erase(found);
        return block;
    }
    void recycle(cl_mem block, size_t bytes) {
        freeBlocks_.emplace(bytes, block);
    }

  private:
    std::multimap<size_t, cl_mem> freeBlocks_;
};

Pool &threadPool() {
    thread_local Pool pool;
    return pool;
}

void run() {
    for (int round = 0; round < Rounds; ++round) {
        cl_mem activations = threadPool().acquire(BufferBytes / sizeof(float));
        gpu::compute(activations, round);
        threadPool().recycle(activations, BufferBytes);
    }
}
} // namespace tensor_pool

// Mistake: the timeout timer of an answered request is not cancelled and holds its payload.
namespace rpc_gateway {
struct Request {
    explicit Request(int id) : payload(id) {
    }
    gpu::Buffer payload;
    bool finished = false;
};

class EventLoop {
  public:
    void after(long delay, std::function<void()> action) {
        timers_.push({now_ + delay, std::move(action)});
    }
    void tick() {
        for (++now_; !timers_.empty() && timers_.top().due <= now_; timers_.pop())
            timers_.top().action();
    }

  private:
    struct Timer {
        long due;
        std::function<void()> action;
        bool operator<(const Timer &other) const {
            return due > other.due;
        }
    };
    long now_ = 0;
    std::priority_queue<Timer> timers_;
};

void run() {
    EventLoop loop;
    for (int round = 0; round < Rounds; ++round) {
        auto request = std::make_shared<Request>(round);
        loop.after(3600000, [request] { request->finished = true; });
        request->finished = true;
        loop.tick();
    }
}
} // namespace rpc_gateway

// Mistake: completed transfers are flagged but never unlinked from the driver's list.
namespace radar_capture {
struct transfer {
    transfer *next;
    unsigned sequence;
    int done;
    cl_mem samples;
};

struct capture_device {
    char name[16];
    unsigned sequence;
    transfer *inflight_head;
};

capture_device *open_device(const char *name) {
    auto *dev = static_cast<capture_device *>(std::calloc(1, sizeof(capture_device)));
    if (!dev)
        std::abort();
    std::snprintf(dev->name, sizeof dev->name, "%s", name);
    return dev;
}

transfer *submit(capture_device *dev) {
    dev->inflight_head = new transfer{dev->inflight_head, dev->sequence++, 0, gpu::allocate()};
    return dev->inflight_head;
}

capture_device *active_device;

void run() {
    active_device = open_device("radar0");
    for (int round = 0; round < Rounds; ++round) {
        transfer *sweep = submit(active_device);
        gpu::compute(sweep->samples, round);
        sweep->done = 1;
    }
}
} // namespace radar_capture

// Mistake: the futures of the pricing jobs are waited for but never taken or cleared.
namespace risk_engine {
struct Valuation {
    double price;
    gpu::Buffer paths;
};

class Engine {
  public:
    void price(int trade) {
        outstanding_.push_back(std::async(std::launch::async, [trade] {
            return Valuation{trade * 1.5, gpu::Buffer(trade)};
        }));
    }
    void barrier() {
        for (auto &job : outstanding_)
            job.wait();
    }

  private:
    std::vector<std::future<Valuation>> outstanding_;
};

void run() {
    Engine engine;
    for (int round = 0; round < Rounds; ++round) {
        engine.price(round);
        engine.barrier();
    }
}
} // namespace risk_engine

// Mistake: destroying an entity removes its position but not its cloth component.
namespace game_world {
struct Cloth {
    float stiffness;
    gpu::Buffer vertices;
};

struct World {
    unsigned spawn() {
        unsigned entity = nextEntity++;
        positions[entity] = {0, 1, 0};
        clothSlots.resize(nextEntity);
        clothSlots[entity] = Cloth{0.4f, gpu::Buffer(entity)};
        return entity;
    }
    void destroy(unsigned entity) {
        positions.erase(entity);
    }

    unsigned nextEntity = 0;
    std::unordered_map<unsigned, std::array<float, 3>> positions;
    std::vector<std::optional<Cloth>> clothSlots;
};

void run() {
    static World world;
    for (int round = 0; round < Rounds; ++round)
        world.destroy(world.spawn());
}
} // namespace game_world

// Mistake: each node's output is published under a fresh name in a scope that is never reset.
namespace workflow_runner {
class Scope {
  public:
    void publish(const std::string &name, std::any value) {
        bindings_[name] = std::move(value);
    }

  private:
    std::map<std::string, std::any> bindings_;
};

void segment(Scope &scope, int batch) {
    scope.publish("batch", batch);
    scope.publish("mask/" + std::to_string(batch), std::make_shared<gpu::Buffer>(batch));
}

void run() {
    Scope scope;
    scope.publish("model", std::string("organs-v2"));
    for (int round = 0; round < Rounds; ++round)
        segment(scope, round);
}
} // namespace workflow_runner

// Mistake: the receiver waits for sequence number 0, but the sender starts at 1.
namespace stream_receiver {
struct Heartbeat {};
struct Picture {
    int width;
    gpu::Buffer surface;
};

struct Packet {
    unsigned sequence;
    std::variant<Heartbeat, std::string, Picture> body;
    bool operator<(const Packet &other) const {
        return sequence < other.sequence;
    }
};

class Ordering {
  protected:
    void accept(Packet packet) {
        reorderBuffer_.insert(std::move(packet));
        while (!reorderBuffer_.empty() && reorderBuffer_.begin()->sequence == expected_) {
            reorderBuffer_.erase(reorderBuffer_.begin());
            ++expected_;
        }
    }

  private:
    unsigned expected_ = 0;
    std::set<Packet> reorderBuffer_;
};

struct Statistics {
    long packets = 0;
};

struct Receiver : Statistics, Ordering {
    void onPicture(unsigned sequence) {
        ++packets;
        accept({sequence, Picture{512, gpu::Buffer(sequence)}});
    }
};

void run() {
    auto receiver = std::make_shared<Receiver>();
    for (int round = 0; round < Rounds; ++round)
        receiver->onPicture(round + 1);
}
} // namespace stream_receiver

// Mistake: deferred releases are filed by frame, but only a resize ever flushes them.
namespace frame_renderer {
class Renderer {
  public:
    void draw(int frame, int width) {
        if (width != width_)
            resize(width);
        cl_mem uniforms = gpu::allocate();
        gpu::compute(uniforms, frame);
        frames_[frame % frames_.size()].retired.push_back(uniforms);
    }

  private:
    void resize(int width) {
        width_ = width;
        for (FrameContext &context : frames_)
            for (cl_mem mem : std::exchange(context.retired, {}))
                clReleaseMemObject(mem);
    }
    struct FrameContext {
        std::vector<cl_mem> retired;
    };
    int width_ = 0;
    std::array<FrameContext, 3> frames_;
};

void run() {
    Renderer renderer;
    for (int round = 0; round < Rounds; ++round)
        renderer.draw(round, 1920);
}
} // namespace frame_renderer

// Mistake: closing a chart does not unsubscribe it, so the feed keeps its reference.
namespace market_dashboard {
class RefCounted {
  public:
    void retain() {
        ++references_;
    }
    void release() {
        if (--references_ == 0)
            delete this;
    }

  protected:
    virtual ~RefCounted() = default;

  private:
    std::atomic<int> references_{1};
};

struct Observer : virtual RefCounted {
    virtual void onQuote(double price) = 0;
};

struct Widget : virtual RefCounted {
    std::string title = "Depth";
};

struct Feed {
    static void subscribe(const std::string &symbol, Observer *observer) {
        observer->retain();
        s_subscribers[symbol].push_back(observer);
    }
    static void publish(const std::string &symbol, double price) {
        for (Observer *observer : s_subscribers[symbol])
            observer->onQuote(price);
    }
    static inline std::unordered_map<std::string, std::vector<Observer *>> s_subscribers;
};

class Chart : public Widget, public Observer {
  public:
    explicit Chart(int theme) : canvas_(theme) {
    }
    void onQuote(double price) override {
        last_ = price;
    }

  private:
    gpu::Buffer canvas_;
    double last_ = 0;
};

void run() {
    for (int round = 0; round < Rounds; ++round) {
        auto *chart = new Chart(round);
        const char *symbol = round % 2 ? "GOLD" : "OIL";
        Feed::subscribe(symbol, chart);
        Feed::publish(symbol, 100.0 + round);
        chart->release();
    }
}
} // namespace market_dashboard

// Mistake: validation throws past the release of a raw handle.
namespace upload_validator {
void validate(int header) {
    cl_mem staging = gpu::allocate();
    if (gpu::compute(staging, header) != 0x474e5089)
        throw std::runtime_error("not a PNG file");
    clReleaseMemObject(staging);
}

void run() {
    std::vector<std::string> errors;
    for (int round = 0; round < Rounds; ++round) {
        try {
            validate(round);
        } catch (const std::exception &error) {
            errors.push_back(error.what());
        }
    }
}
} // namespace upload_validator

// Mistake: reconfiguring overwrites the handle of the spectrum without releasing the old one.
namespace spectrum_analyzer {
class Analyzer {
  public:
    ~Analyzer() {
        if (spectrum_)
            clReleaseMemObject(spectrum_);
    }
    void tune(int band) {
        spectrum_ = gpu::allocate();
        peaks_.push_back(gpu::compute(spectrum_, band));
    }

  private:
    cl_mem spectrum_ = nullptr;
    std::vector<int> peaks_;
};

void run() {
    Analyzer analyzer;
    for (int round = 0; round < Rounds; ++round)
        analyzer.tune(round);
}
} // namespace spectrum_analyzer

// Mistake: a job's completion callback captures the job, an unreachable shared_ptr cycle.
namespace transcode_jobs {
struct Job {
    explicit Job(int clip) : scratch(clip) {
    }
    gpu::Buffer scratch;
    bool complete = false;
    std::function<void()> onComplete;
};

void transcode(int clip) {
    auto job = std::make_shared<Job>(clip);
    job->onComplete = [job] { job->complete = true; };
    job->onComplete();
}

void run() {
    for (int round = 0; round < Rounds; ++round)
        transcode(round);
}
} // namespace transcode_jobs

struct Program {
    const char *name;
    const char *expected;
    void (*run)();
};

const Program Programs[] = {
    {"inference_server", "sessions_", inference_server::run},
    {"video_pipeline", "referenceFrames_", video_pipeline::run},
    {"fluid_simulation", "m_checkpoints", fluid_simulation::run},
    {"plugin_host", "shutdownHooks_", plugin_host::run},
    {"tile_server", "g_tileCache", tile_server::run},
    {"scan_worker", "previews_", scan_worker::run},
    {"photo_editor", "undoHistory", photo_editor::run},
    {"scene_graph", "children_", scene_graph::run},
    {"tensor_pool", "freeBlocks_", tensor_pool::run},
    {"rpc_gateway", "timers_", rpc_gateway::run},
    {"radar_capture", "inflight_head", radar_capture::run},
    {"risk_engine", "outstanding_", risk_engine::run},
    {"game_world", "clothSlots", game_world::run},
    {"workflow_runner", "bindings_", workflow_runner::run},
    {"stream_receiver", "reorderBuffer_", stream_receiver::run},
    {"frame_renderer", "retired", frame_renderer::run},
    {"market_dashboard", "s_subscribers", market_dashboard::run},
    {"upload_validator", "lost", upload_validator::run},
    {"spectrum_analyzer", "lost", spectrum_analyzer::run},
    {"transcode_jobs", "lost", transcode_jobs::run},
};

int main(int argc, char **argv) {
    const std::string wanted = argc == 2 ? argv[1] : "";
    for (const Program &program : Programs) {
        if (wanted == "list") {
            std::puts(program.name);
        } else if (wanted == program.name) {
            std::printf("EXPECT %s\n", program.expected);
            std::fflush(stdout);
            program.run();
            return 0;
        }
    }
    if (wanted == "list")
        return 0;
    std::fprintf(stderr, "usage: %s list|PROGRAM\n", argv[0]);
    return 2;
}
