// Ways in which C and C++ programs keep, or lose, OpenCL buffers. Usage: shapes NAME
// Each makes a buffer and runs a kernel on it in each of 40 rounds.
// NOLINTBEGIN: the faults and the styles are those of other people's programs
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#define CL_HPP_TARGET_OPENCL_VERSION 200
#include <CL/opencl.hpp>
#include <opencv2/core.hpp>
#include <opencv2/core/ocl.hpp>

#include <any>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <queue>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <unordered_map>
#include <variant>
#include <vector>

#define NOINLINE __attribute__((noinline))
#define EACH_ROUND for (int round = 0; round < ROUNDS; round++)
enum { ROUNDS = 40, BYTES = 1 << 18 };

static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;

static void check(cl_int error) {
    if (error != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", error);
        exit(2);
    }
}

static void start() {
    const char *source = "kernel void fill(global int *p) { p[get_global_id(0)] = 1; }";
    cl_platform_id platform;
    cl_device_id device;
    cl_int error;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &error);
    check(error);
    queue = clCreateCommandQueue(context, device, 0, &error);
    check(error);
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, &error);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    kernel = clCreateKernel(program, "fill", &error);
    check(error);
    clReleaseProgram(program);
}

static void stop() {
    clReleaseKernel(kernel);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

static void launch() {
    size_t items = 64;
    check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, nullptr, 0, nullptr, nullptr));
    check(clFinish(queue));
}

static cl_mem fill(cl_mem mem) {
    check(clSetKernelArg(kernel, 0, sizeof mem, &mem));
    launch();
    return mem;
}

static cl_mem make() {
    return fill(clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, nullptr, nullptr));
}

class Buffer {
    size_t bytes_ = BYTES;
    cl_mem mem_;

  public:
    Buffer() : mem_(make()) {
    }
    Buffer(Buffer &&other) noexcept : mem_(other.mem_) {
        other.mem_ = nullptr;
    }
    ~Buffer() {
        if (mem_)
            clReleaseMemObject(mem_);
    }
};

struct Session {
    std::string user = "someone with a rather long name";
    Buffer scratch;
};

// ---- Kept: standard containers

std::vector<cl_mem> g_frames;
NOINLINE void global_vector() {
    EACH_ROUND g_frames.push_back(make());
}

NOINLINE void local_vector() {
    std::vector<cl_mem> outputs;
    EACH_ROUND outputs.push_back(make());
    for (cl_mem mem : outputs)
        clReleaseMemObject(mem);
}

class Server {
    int port_ = 80;
    std::map<int, std::shared_ptr<Session>> sessions_;

  public:
    void accept(int id) {
        sessions_[id] = std::make_shared<Session>();
    }
};
NOINLINE void map_of_shared() {
    Server server;
    EACH_ROUND server.accept(round);
}

struct PlanCache {
    struct Plan {
        int size = 0;
        Buffer twiddles;
    };
    std::unordered_map<std::string, Plan> plans_;
    static PlanCache &get() {
        static PlanCache instance;
        return instance;
    }
};
NOINLINE void singleton() {
    EACH_ROUND PlanCache::get().plans_["fft" + std::to_string(round)];
}

struct Tracker {
    struct Frame {
        double pose[12] = {};
        Buffer pyramid;
    };
    std::deque<Frame> history_;
};
NOINLINE void deque() {
    auto tracker = std::make_unique<Tracker>();
    EACH_ROUND tracker->history_.emplace_back();
}

struct Lru { // the index refers to each entry too
    struct Entry {
        int key = 0;
        Buffer tile;
    };
    std::unordered_map<int, std::list<Entry>::iterator> index_;
    std::list<Entry> entries_;
};
NOINLINE void lru_list() {
    Lru lru;
    EACH_ROUND {
        lru.entries_.emplace_front();
        lru.index_[round] = lru.entries_.begin();
    }
}

struct Job {
    int id = 0;
    std::optional<Buffer> result;
    std::variant<int, Buffer> payload;
};
NOINLINE void optional() {
    std::vector<Job> jobs;
    EACH_ROUND jobs.emplace_back().result.emplace();
}
NOINLINE void variant() {
    std::vector<Job> jobs;
    EACH_ROUND jobs.emplace_back().payload.emplace<Buffer>();
}

// ---- Kept: classes

class Decoder {
    struct Impl;
    std::unique_ptr<Impl> impl_;

  public:
    Decoder();
    ~Decoder();
    void decode(int stream);
};
struct Decoder::Impl {
    std::map<int, std::vector<Buffer>> references;
};
Decoder::Decoder() : impl_(new Impl) {
}
Decoder::~Decoder() = default;
void Decoder::decode(int stream) {
    impl_->references[stream].emplace_back();
}
NOINLINE void pimpl() {
    Decoder decoder;
    EACH_ROUND decoder.decode(round % 3);
}

namespace net {
struct Named {
    virtual ~Named() = default;
    std::string name;
};
struct Layer {
    virtual ~Layer() = default;
    virtual void forward() = 0;
};
template <class T, int N> struct Conv : Named, Layer {
    std::vector<Buffer> saved_;
    void forward() override {
        saved_.emplace_back();
    }
};
struct Model {
    std::vector<std::unique_ptr<Layer>> layers_;
};
} // namespace net
NOINLINE void virtual_class() {
    net::Model model;
    for (int i = 0; i < 4; i++)
        model.layers_.push_back(std::make_unique<net::Conv<unsigned long, 3>>());
    EACH_ROUND model.layers_[round % 4]->forward();
}

struct SceneNode {
    SceneNode *parent = nullptr;
    std::vector<std::unique_ptr<SceneNode>> children;
    std::unique_ptr<Buffer> mesh;
};
NOINLINE void tree() {
    SceneNode scene;
    SceneNode *at = &scene;
    EACH_ROUND {
        SceneNode *child = at->children.emplace_back(new SceneNode).get();
        child->parent = at;
        child->mesh = std::make_unique<Buffer>();
        at = round % 3 ? at : child;
    }
}

std::vector<std::weak_ptr<Session>> g_watchers; // neither of these owns anything
std::vector<Session *> g_by_age;
NOINLINE void observers() {
    struct {
        std::vector<std::shared_ptr<Session>> members;
    } room;
    EACH_ROUND {
        room.members.push_back(std::make_shared<Session>());
        g_watchers.push_back(room.members.back());
        g_by_age.push_back(room.members.back().get());
    }
}

// ---- Kept: types erased

struct EventLoop {
    std::vector<std::function<void()>> callbacks_;
};
NOINLINE void closure() {
    EventLoop loop;
    EACH_ROUND loop.callbacks_.push_back([session = std::make_shared<Session>()] {});
}

NOINLINE void any() {
    std::map<int, std::any> blackboard;
    EACH_ROUND blackboard[round] = std::make_shared<Session>();
}

struct plugin {
    const char *name;
    void *user_data;
} g_plugin;
NOINLINE void void_pointer() {
    auto *state = new std::list<Session>;
    g_plugin = {"blur", state};
    state = nullptr;
    EACH_ROUND static_cast<std::list<Session> *>(g_plugin.user_data)->emplace_back();
}

struct Pool { // an arena of bytes, with an aligned pointer into it
    char *storage = new char[ROUNDS * 64 + 64];
    size_t used = 0;
    void *take() {
        return (void *)(((uintptr_t)storage + 63 + 64 * used++) & ~uintptr_t{63});
    }
} * g_pool;
NOINLINE void arena() {
    g_pool = new Pool;
    EACH_ROUND new (g_pool->take()) Buffer;
}

// ---- Kept: plain C

struct node {
    struct node *next;
    int id;
    cl_mem image;
};
struct pipeline {
    struct node *pending;
    struct slot {
        int width;
        void *handle;
    } * slots;
    int slot_count;
};
NOINLINE void push(struct pipeline *p) {
    struct node *n = (struct node *)malloc(sizeof *n);
    *n = {p->pending, 0, make()};
    p->pending = n;
}
NOINLINE void c_list() {
    struct pipeline *pipe = (struct pipeline *)calloc(1, sizeof *pipe);
    EACH_ROUND push(pipe);
}

NOINLINE void append(struct pipeline *p) {
    void *handle = make();
    p->slots = (pipeline::slot *)realloc(p->slots, (p->slot_count + 1) * sizeof *p->slots);
    p->slots[p->slot_count++] = {640, handle};
}
NOINLINE void c_array() {
    struct pipeline pipe = {};
    EACH_ROUND append(&pipe);
}

struct link {
    struct link *next, *prev;
} g_requests = {&g_requests, &g_requests};
struct request {
    char tag[24];
    struct link link; // the list points into the middle
    cl_mem staging;
};
NOINLINE void c_intrusive() {
    EACH_ROUND {
        struct request *r = (struct request *)calloc(1, sizeof *r);
        r->staging = make();
        r->link = {g_requests.next, &g_requests};
        g_requests.next = g_requests.next->prev = &r->link;
    }
}

NOINLINE void svm_interior() { // as a CUDA program keeps an offset device pointer
    struct View {
        float *data;
        size_t count;
    };
    std::vector<View> views;
    EACH_ROUND {
        float *base = (float *)clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
        check(clSetKernelArgSVMPointer(kernel, 0, base));
        launch();
        views.push_back({base + 64, 100});
    }
    for (View view : views)
        clSVMFree(context, view.data - 64);
}

// ---- Kept: threads

thread_local std::vector<Buffer> t_workspaces;
NOINLINE void thread_local_() {
    std::thread([] { EACH_ROUND t_workspaces.emplace_back(); }).join();
}

NOINLINE void worker() { // the main thread owns it, and waits
    Server server;
    std::thread([&] { EACH_ROUND server.accept(round); }).join();
}

static std::atomic<cl_mem> g_mailbox;
static void produce() {
    EACH_ROUND {
        g_mailbox = make();
        while (g_mailbox)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}
static NOINLINE void consume(bool spins) { // only this thread can reach the pile
    std::vector<cl_mem> received;
    std::thread producer(produce);
    while (received.size() < ROUNDS)
        if (cl_mem mem = g_mailbox) {
            received.push_back(mem);
            g_mailbox = nullptr;
        } else if (!spins)
            std::this_thread::sleep_for(std::chrono::milliseconds(5));
    producer.join();
}
NOINLINE void consumer_asleep() {
    consume(false);
}
NOINLINE void consumer_busy() {
    consume(true);
}

// ---- Kept: libraries

NOINLINE void clhpp() {
    struct Solver {
        std::vector<cl::Buffer> snapshots;
    } solver;
    cl::Context shared(context, true);
    EACH_ROUND fill(solver.snapshots.emplace_back(shared, CL_MEM_READ_WRITE, BYTES)());
}
NOINLINE void umat() { // on PoCL, set OPENCV_OPENCL_DEVICE=:CPU:0
    struct Stabilizer {
        std::vector<cv::UMat> keyframes;
    } stabilizer;
    cv::UMat input(256, 256, CV_32F, cv::Scalar(1));
    EACH_ROUND {
        cv::UMat output;
        cv::add(input, input, output);
        cv::ocl::finish();
        stabilizer.keyframes.push_back(output);
    }
}

// ---- Lost

struct Filter {
    cl_mem output_ = nullptr;
    NOINLINE void resize() {
        output_ = make();
    }
};
NOINLINE void overwritten() {
    Filter filter;
    EACH_ROUND filter.resize();
}

NOINLINE void step() {
    make();
}
NOINLINE void forgotten() {
    EACH_ROUND step();
}

NOINLINE void erased() {
    std::map<int, cl_mem> window;
    EACH_ROUND {
        window[round] = make();
        window.erase(round - 4);
    }
}

NOINLINE void cleared() { // the values stay behind in spare capacity
    std::vector<cl_mem> batch;
    EACH_ROUND {
        batch.push_back(make());
        if (round == 29)
            batch.clear();
    }
}

NOINLINE void c_count_reset() { // likewise, but nothing says where the array ends
    static struct {
        cl_mem items[ROUNDS];
        int count;
    } batch;
    EACH_ROUND {
        batch.items[batch.count++] = make();
        if (round == 29)
            batch.count = 0;
    }
    fill(batch.items[0]);
}

NOINLINE void freed_owner() {
    struct pipeline pipe = {};
    EACH_ROUND {
        push(&pipe);
        while (round % 10 == 9 && pipe.pending) {
            struct node *next = pipe.pending->next;
            free(pipe.pending);
            pipe.pending = next;
        }
    }
}

Session *volatile g_current;
NOINLINE void leaked_owner() {
    EACH_ROUND g_current = new Session;
}

struct Peer {
    std::shared_ptr<Peer> other;
    Buffer window;
};
std::vector<std::weak_ptr<Peer>> g_peers;
NOINLINE void cycle() {
    EACH_ROUND {
        auto peer = std::make_shared<Peer>();
        peer->other = peer;
        g_peers.push_back(peer);
    }
}

NOINLINE void extra_retain() {
    EACH_ROUND {
        cl_mem mem = make();
        clRetainMemObject(mem);
        clReleaseMemObject(mem);
    }
}

NOINLINE void lost_svm() {
    EACH_ROUND {
        check(
            clSetKernelArgSVMPointer(kernel, 0, clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0)));
        launch();
    }
}

// ---- Harder ones, kept and lost

struct Releaser {
    void operator()(void *mem) const {
        clReleaseMemObject((cl_mem)mem);
    }
};
NOINLINE void shared_void() {
    struct Tensor {
        std::vector<int> shape;
        std::shared_ptr<void> storage;
    };
    std::queue<Tensor> backlog;
    EACH_ROUND backlog.push({{1, 3}, std::shared_ptr<void>(make(), Releaser())});
}

template <class T> struct Registry {
    using Owner = std::unique_ptr<_cl_mem, decltype(&clReleaseMemObject)>;
    static inline std::multimap<T, Owner> by_size;
};
NOINLINE void static_member() {
    EACH_ROUND Registry<int>::by_size.emplace(7, Registry<int>::Owner(make(), clReleaseMemObject));
}

struct Resource {
    virtual ~Resource() = default;
    std::vector<cl_mem> owned_;
};
struct Readable : virtual Resource {};
struct Writable : virtual Resource {};
struct Stream : Readable, Writable {};
NOINLINE void virtual_base() {
    std::vector<Readable *> streams = {new Stream, new Stream};
    EACH_ROUND streams[round % 2]->owned_.push_back(make());
}

NOINLINE void pmr() {
    std::pmr::monotonic_buffer_resource memory;
    std::pmr::map<int, Session> table(&memory);
    EACH_ROUND table[round];
}

static struct {
    struct node **buckets;
    unsigned bucket_count;
} g_table;
NOINLINE void c_hash() {
    g_table = {(struct node **)calloc(16, sizeof(struct node *)), 16};
    EACH_ROUND {
        struct node *n = (struct node *)malloc(sizeof *n), **bucket = &g_table.buckets[round % 16];
        *n = {*bucket, round, make()};
        *bucket = n;
    }
}

struct ring {
    size_t count;
    cl_mem items[];
} * g_ring;
NOINLINE void c_flexible() {
    g_ring = (struct ring *)calloc(1, sizeof *g_ring + ROUNDS * sizeof(cl_mem));
    EACH_ROUND g_ring->items[g_ring->count++] = make();
}

cl_mem *g_mapped;
NOINLINE void c_mmap() {
    g_mapped =
        (cl_mem *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EACH_ROUND g_mapped[round] = make();
}

NOINLINE void tagged() {
    std::vector<uint64_t> ids;
    EACH_ROUND ids.push_back((uint64_t)make() | uint64_t{5} << 56);
}

NOINLINE void dangling() { // the owners are freed, but still listed
    std::vector<struct request *> done;
    EACH_ROUND {
        done.push_back((struct request *)calloc(1, sizeof(struct request)));
        done.back()->staging = make();
        if (round == 29)
            for (struct request *r : done)
                free(r);
    }
}

NOINLINE void recycled() { // uninitialised blocks take over the memory that held the handles
    std::vector<void *> messages;
    EACH_ROUND {
        cl_mem volatile *holder = (cl_mem *)malloc(200);
        holder[10] = make();
        free((void *)holder);
        messages.push_back(malloc(200));
    }
}

NOINLINE void recycled_bytes() { // likewise, where the new blocks have a type
    struct Message {
        char body[200];
    };
    std::vector<std::unique_ptr<Message>> messages;
    EACH_ROUND {
        cl_mem volatile *holder = (cl_mem *)malloc(200);
        holder[10] = make();
        free((void *)holder);
        messages.emplace_back(new Message);
    }
}

// Each lost buffer was in a deque before, and the frame has a stray pointer to that one's block.
NOINLINE void popped() {
    std::deque<cl_mem> waiting;
    void *volatile stray = nullptr;
    EACH_ROUND {
        waiting.push_back(make());
        stray = stray ? stray : &waiting.front();
        waiting.pop_front();
    }
}

#define SHAPE(name) \
    { #name, name }

int main(int, char **argv) {
    const std::pair<const char *, void (*)()> shapes[] = {
        SHAPE(global_vector),
        SHAPE(local_vector),
        SHAPE(map_of_shared),
        SHAPE(singleton),
        SHAPE(deque),
        SHAPE(lru_list),
        SHAPE(optional),
        SHAPE(variant),
        SHAPE(pimpl),
        SHAPE(virtual_class),
        SHAPE(tree),
        SHAPE(observers),
        SHAPE(closure),
        SHAPE(any),
        SHAPE(void_pointer),
        SHAPE(arena),
        SHAPE(c_list),
        SHAPE(c_array),
        SHAPE(c_intrusive),
        SHAPE(svm_interior),
        SHAPE(thread_local_),
        SHAPE(worker),
        SHAPE(consumer_asleep),
        SHAPE(consumer_busy),
        SHAPE(clhpp),
        SHAPE(umat),
        SHAPE(overwritten),
        SHAPE(forgotten),
        SHAPE(erased),
        SHAPE(cleared),
        SHAPE(c_count_reset),
        SHAPE(freed_owner),
        SHAPE(leaked_owner),
        SHAPE(cycle),
        SHAPE(extra_retain),
        SHAPE(lost_svm),
        SHAPE(shared_void),
        SHAPE(static_member),
        SHAPE(virtual_base),
        SHAPE(pmr),
        SHAPE(c_hash),
        SHAPE(c_flexible),
        SHAPE(c_mmap),
        SHAPE(tagged),
        SHAPE(dangling),
        SHAPE(recycled),
        SHAPE(recycled_bytes),
        SHAPE(popped),
    };
    for (const auto &shape : shapes)
        if (!strcmp(argv[1], shape.first)) {
            start();
            shape.second();
            stop();
            return 0;
        }
    return 2;
}
// NOLINTEND
