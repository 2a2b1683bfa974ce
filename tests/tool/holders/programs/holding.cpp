// What is held at exit, and searches under hard conditions. Usage: holding CASE...
// NOLINTBEGIN: the faults are meant
#include "any_gpu.h"

#include <atomic>
#include <cstring>
#include <deque>
#include <err.h>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

enum { ROUNDS = 40, BYTES = 1 << 20 };

static gpu_context context;

/* A block that follows a release counts as work. */
static gpu_block make() {
    gpu_release(gpu_allocate(context, 16));
    return gpu_allocate(context, BYTES); // @make
}

struct Buffer {
    gpu_block block = make();
    ~Buffer() {
        gpu_release(block);
    }
};

struct Server {
    std::map<std::string, std::shared_ptr<Buffer>> sessions;

    void serve(int rounds) {
        for (int i = 0; i < rounds; i++)
            sessions["private" + std::to_string(i)] = std::make_shared<Buffer>();
    }
};

static void pile() {
    Server server;
    server.serve(ROUNDS);
}

std::vector<gpu_block> frames;

static void global_pile() {
    for (int i = 0; i < ROUNDS; i++)
        frames.push_back(make());
}

static gpu_block table(int size) {
    static std::map<int, gpu_block> tables;
    if (!tables.count(size))
        tables[size] = make();
    return tables[size];
}

static void blur() {
    for (int i = 0; i < ROUNDS; i++)
        table(i % 3);
}

static void sharpen() {
    for (int i = 0; i < ROUNDS; i++)
        table(i % 3);
}

static void never_deleted() {
    static Server *server = new Server;
    server->serve(3);
}

static void exit_in_a_call() {
    Server server;
    server.serve(3);
    exit(0);
}

static void few_in_a_vector() {
    for (int i = 0; i < 3; i++)
        frames.push_back(make());
}

static void exit_in_a_thread() {
    few_in_a_vector();
    std::thread(exit, 0).join();
}

static void error_in_a_thread() {
    few_in_a_vector();
    std::thread([] { errx(0, "done"); }).join();
}

static void returned() {
    std::vector<gpu_block> blocks;
    for (int i = 0; i < 33; i++)
        blocks.push_back(gpu_allocate(context, BYTES));
    for (int i = 0; i < 30; i++)
        gpu_release(blocks[i]);
}

static void set_up() {
    std::vector<gpu_block> weights;
    for (int i = 0; i < 100; i++)
        weights.push_back(gpu_allocate(context, 1 << 16));
    for (gpu_block block : weights)
        gpu_release(block);
}

/* Of one line's two blocks, a destructor releases the one that is held. */
static void held_beside_lost() {
    static std::unique_ptr<Buffer> current;
    for (int i = 0; i < 2; i++) {
        (void)current.release();
        current.reset(new Buffer);
    }
}

struct {
    gpu_block output;
} filter;

static void overwritten() {
    for (int i = 0; i < 3; i++)
        filter.output = make();
}

static void only_reachable() {
    static void *user_data = new Buffer;
}

struct Frame;
struct Detection {
    std::shared_ptr<Frame> frame;
};
struct Frame {
    Buffer pixels;
    std::vector<std::shared_ptr<Detection>> detections;
};

static std::shared_ptr<Frame> detect() {
    auto frame = std::make_shared<Frame>();
    frame->detections.push_back(std::make_shared<Detection>(Detection{frame}));
    return frame;
}

static void cycle() {
    for (int i = 0; i < ROUNDS; i++)
        detect();
}

/* A reference that no walk can see keeps each of them alive. */
static void cycle_with_an_owner() {
    void *room = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < ROUNDS; i++)
        new ((std::shared_ptr<Frame> *)room + i) std::shared_ptr<Frame>(detect());
}

struct Shelves {
    std::mutex mutex;
    std::deque<std::unique_ptr<Buffer>> places[3];
    std::atomic<bool> is_over{false};
};

static void racing() {
    Shelves shelves;
    std::thread mover([&] {
        for (unsigned i = 0; !shelves.is_over; i++) {
            std::lock_guard<std::mutex> lock(shelves.mutex);
            auto &from = shelves.places[i % 3];
            for (; !from.empty(); from.pop_front())
                shelves.places[(i + 1) % 3].push_back(std::move(from.front()));
            from.shrink_to_fit();
        }
    });
    for (int i = 0; i < 130; i++) {
        auto buffer = std::make_unique<Buffer>();
        std::lock_guard<std::mutex> lock(shelves.mutex);
        shelves.places[0].push_back(std::move(buffer));
    }
    shelves.is_over = true;
    mover.join();
}

std::vector<uint64_t> samples;
std::map<uint64_t, uint64_t> by_time;

static void much_else() {
    samples.resize(20'000'000, 1 << 30);
    for (uint64_t i = 0; i < 300'000; i++)
        by_time.emplace_hint(by_time.end(), i, i);
}

alignas(65536) char *guarded[65536 / 8];

static void protected_page() {
    REQUIRE(mprotect(guarded, sizeof guarded, PROT_NONE) == 0);
}

static void not_dumpable() {
    REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
}

static void in_a_child() {
    pid_t child = fork();
    if (child)
        _exit(waitpid(child, nullptr, 0) == child ? 0 : 1);
    context = gpu_open();
}

static void no_children() {
    REQUIRE(wait(nullptr) == -1);
}

static void wait_for_input() {
    puts("paused");
    fflush(stdout);
    getchar();
}

#define CASE(name) \
    { #name, name }

int main(int argc, char **argv) {
    const std::pair<const char *, void (*)()> cases[] = {
        CASE(pile),
        CASE(global_pile),
        CASE(blur),
        CASE(sharpen),
        CASE(never_deleted),
        CASE(exit_in_a_call),
        CASE(few_in_a_vector),
        CASE(exit_in_a_thread),
        CASE(error_in_a_thread),
        CASE(returned),
        CASE(set_up),
        CASE(held_beside_lost),
        CASE(overwritten),
        CASE(only_reachable),
        CASE(cycle),
        CASE(cycle_with_an_owner),
        CASE(racing),
        CASE(much_else),
        CASE(protected_page),
        CASE(not_dumpable),
        CASE(in_a_child),
        CASE(no_children),
        CASE(wait_for_input),
    };
    context = gpu_open();
    for (int i = 1; i < argc; i++)
        for (const auto &known : cases)
            if (!strcmp(argv[i], known.first))
                known.second();
    gpu_close(context);
    return 0;
}
// NOLINTEND
