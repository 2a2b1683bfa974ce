// Services, pipelines and simulations in C++17 on the OpenCL API.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <stdexcept>
#include <thread>
#include <type_traits>
#include <vector>

#include "../pace.h"

namespace {

constexpr size_t KIB = 1024;
constexpr cl_mem_flags RW = CL_MEM_READ_WRITE;

const char *SOURCE = R"(
kernel void shade(global float *out, float seed) {
    size_t i = get_global_id(0);
    out[i] = seed + (i % 251) * 0.004f;
}

kernel void blend(global float *into, global const float *from, float weight) {
    size_t i = get_global_id(0);
    into[i] += weight * (from[i] - into[i]);
}
)";

void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        exit(1);
    }
}

struct ReleaseMemory {
    void operator()(cl_mem memory) const {
        check(clReleaseMemObject(memory));
    }
};
using Buffer = std::unique_ptr<std::remove_pointer_t<cl_mem>, ReleaseMemory>;

size_t size_of(cl_mem memory) {
    size_t bytes = 0;
    check(clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof bytes, &bytes, nullptr));
    return bytes;
}

// A context, a queue and two kernels.
struct Device {
    cl_device_id id;
    cl_context ctx;
    cl_command_queue queue;
    cl_program program;
    cl_kernel shade_kernel, blend_kernel;

    Device() {
        cl_platform_id platform;
        cl_int status;
        check(clGetPlatformIDs(1, &platform, nullptr));
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr));
        ctx = clCreateContext(nullptr, 1, &id, nullptr, nullptr, &status);
        check(status);
        queue = clCreateCommandQueueWithProperties(ctx, id, nullptr, &status);
        check(status);
        program = clCreateProgramWithSource(ctx, 1, &SOURCE, nullptr, &status);
        check(status);
        check(clBuildProgram(program, 1, &id, "", nullptr, nullptr));
        shade_kernel = clCreateKernel(program, "shade", &status);
        check(status);
        blend_kernel = clCreateKernel(program, "blend", &status);
        check(status);
    }
    Device(const Device &) = delete;
    Device &operator=(const Device &) = delete;

    ~Device() {
        clFinish(queue);
        clReleaseKernel(blend_kernel);
        clReleaseKernel(shade_kernel);
        clReleaseProgram(program);
        clReleaseCommandQueue(queue);
        clReleaseContext(ctx);
    }

    Buffer allocate(size_t bytes) const {
        cl_int status;
        cl_mem memory = clCreateBuffer(ctx, RW, bytes, nullptr, &status); // @leak_radio_stage_ring
        check(status);
        return Buffer(memory);
    }

    Buffer shaded(size_t bytes, float seed) const {
        Buffer buffer = allocate(bytes);
        shade(buffer.get(), seed);
        return buffer;
    }

    void launch(cl_kernel kernel, size_t bytes, cl_event *done = nullptr) const {
        size_t items = bytes / sizeof(float), group = 64;
        check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &group, 0, nullptr, done));
    }

    void shade(cl_mem out, float seed, cl_event *done = nullptr) const {
        check(clSetKernelArg(shade_kernel, 0, sizeof out, &out));
        check(clSetKernelArg(shade_kernel, 1, sizeof seed, &seed));
        launch(shade_kernel, size_of(out), done);
    }

    void blend(cl_mem into, cl_mem from, float weight) const {
        check(clSetKernelArg(blend_kernel, 0, sizeof into, &into));
        check(clSetKernelArg(blend_kernel, 1, sizeof from, &from));
        check(clSetKernelArg(blend_kernel, 2, sizeof weight, &weight));
        launch(blend_kernel, std::min(size_of(into), size_of(from)));
    }

    float first(cl_mem memory) const {
        float x = 0;
        check(clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof x, &x, 0, nullptr, nullptr));
        return x;
    }
};

// A radio builds a chain at each retuning, and its two stages own each other through shared_ptr.
void leak_radio_stage_ring() {
    struct Stage {
        Buffer samples;
        std::shared_ptr<Stage> upstream, downstream;
    };
    Device d;
    float level = 0;
    for (int station = 0; station < 90; station++) {
        auto tuner = std::make_shared<Stage>(), filter = std::make_shared<Stage>();
        tuner->samples = d.shaded(512 * KIB, 0);
        filter->samples = d.shaded(128 * KIB, 0);
        tuner->downstream = filter;
        filter->upstream = tuner;
        for (int block = 0; block < 8; block++) {
            d.shade(tuner->samples.get(), float(block));
            d.blend(filter->samples.get(), filter->upstream->samples.get(), 0.3f);
            level += d.first(filter->samples.get());
            pace();
        }
    }
    printf("level %.0f\n", level);
}

// A decoder throws on a damaged packet, past the line that releases its scratch buffer.
void leak_codec_throw() {
    Device d;
    std::mt19937 rng(2);
    auto decode = [&](unsigned checksum) {
        cl_mem scratch = clCreateBuffer(d.ctx, RW, MIB, nullptr, nullptr); // @leak_codec_throw
        d.shade(scratch, float(checksum % 100));
        float quality = d.first(scratch);
        if (quality < 9)
            throw std::runtime_error("damaged packet");
        check(clReleaseMemObject(scratch));
        return quality;
    };
    int damaged = 0;
    for (int packet = 0; packet < 900; packet++) {
        try {
            decode(rng());
        } catch (const std::runtime_error &) {
            damaged++;
        }
        pace();
    }
    printf("%d damaged packets\n", damaged);
}

// An uploader passes one event variable to three writes, and releases only the last event.
void leak_yuv_events() {
    Device d;
    Buffer picture = d.allocate(192 * KIB);
    std::vector<char> plane(64 * KIB, 16);
    auto upload = [&](size_t at, cl_event *e) {
        cl_command_queue q = d.queue;
        cl_mem m = picture.get();
        size_t n = plane.size();
        const char *p = plane.data();
        return clEnqueueWriteBuffer(q, m, CL_FALSE, at, n, p, 0, nullptr, e); // @leak_yuv_events
    };
    for (int frame = 0; frame < 800; frame++) {
        cl_event uploaded = nullptr;
        for (size_t index = 0; index < 3; index++)
            check(upload(index * plane.size(), &uploaded));
        check(clWaitForEvents(1, &uploaded));
        check(clReleaseEvent(uploaded));
        pace();
    }
    puts("800 frames uploaded");
}

// A wrapper retains the handle that it is given, and nobody releases the creator's reference.
void leak_label_adopt() {
    class Shared {
        cl_mem memory;

      public:
        explicit Shared(cl_mem handle) : memory(handle) {
            check(clRetainMemObject(memory));
        }
        Shared(const Shared &other) : Shared(other.memory) {
        }
        Shared &operator=(const Shared &) = delete;
        ~Shared() {
            clReleaseMemObject(memory);
        }
        cl_mem get() const {
            return memory;
        }
    };
    Device d;
    Buffer page = d.shaded(256 * KIB, 0);
    std::vector<Shared> spool;
    for (int order = 0; order < 600; order++) {
        size_t bytes = (64 + 32 * (order % 5)) * KIB;
        Shared label(clCreateBuffer(d.ctx, RW, bytes, nullptr, nullptr)); // @leak_label_adopt
        d.shade(label.get(), float(order % 9));
        spool.push_back(label);
        if (spool.size() == 12) {
            for (const Shared &waiting : spool)
                d.blend(page.get(), waiting.get(), 0.1f);
            check(clFinish(d.queue));
            spool.clear();
        }
        pace();
    }
    printf("ink %.2f\n", d.first(page.get()));
}

// A viewer makes a new target at each resize; emplace ignores it if that pane already has one.
void leak_pane_emplace() {
    Device d;
    std::mt19937 rng(5);
    std::map<int, cl_mem> targets;
    auto resize = [&](int pane, size_t bytes) {
        cl_mem target = clCreateBuffer(d.ctx, RW, bytes, nullptr, nullptr); // @leak_pane_emplace
        d.shade(target, 0);
        targets.emplace(pane, target);
    };
    for (int pane = 0; pane < 3; pane++)
        resize(pane, 512 * KIB);
    for (int frame = 0; frame < 1000; frame++) {
        if (frame % 125 >= 115) // the user drags a splitter
            resize(frame / 125 % 3, (400 + rng() % 400) * KIB);
        for (auto &[pane, target] : targets)
            d.shade(target, float(frame + pane));
        check(clFinish(d.queue));
        pace();
    }
    for (auto &entry : targets)
        check(clReleaseMemObject(entry.second));
    puts("1000 frames drawn");
}

// A server starts a thread for each client, and the thread's own queue is never released.
void leak_client_queue() {
    Device d;
    Buffer table = d.shaded(256 * KIB, 2);
    check(clFinish(d.queue));
    auto own_queue = [&] {
        thread_local cl_command_queue q = nullptr;
        if (!q)
            q = clCreateCommandQueueWithProperties(d.ctx, d.id, {}, {}); // @leak_client_queue
        return q;
    };
    float total = 0;
    for (size_t client = 0; client < 200; client++) {
        std::thread([&] {
            for (size_t request = 0; request < 3; request++) {
                float price = 0;
                check(clEnqueueReadBuffer(own_queue(), table.get(), CL_TRUE,
                                          (client + request) * sizeof price, sizeof price, &price,
                                          0, nullptr, nullptr));
                total += price;
                pace();
            }
        }).join();
    }
    printf("total %.1f\n", total);
}

// A pipeline tears its effects down through a virtual method that the blur does not override.
void leak_blur_teardown() {
    struct Effect {
        virtual ~Effect() = default;
        virtual void apply(const Device &d, cl_mem frame) = 0;
        virtual void tear_down() {
        }
    };
    struct Fade : Effect {
        Buffer black;
        explicit Fade(const Device &d) : black(d.shaded(MIB, 0)) {
        }
        void apply(const Device &d, cl_mem frame) override {
            d.blend(frame, black.get(), 0.1f);
        }
    };
    struct Blur : Effect {
        cl_mem trail;
        explicit Blur(const Device &d) {
            trail = clCreateBuffer(d.ctx, RW, MIB, nullptr, nullptr); // @leak_blur_teardown
            d.shade(trail, 0);
        }
        void apply(const Device &d, cl_mem frame) override {
            d.blend(trail, frame, 0.5f);
            d.blend(frame, trail, 0.5f);
        }
        void free_buffers() const {
            check(clReleaseMemObject(trail));
        }
    };
    Device d;
    Buffer frame = d.allocate(MIB);
    for (int clip = 0; clip < 120; clip++) {
        std::vector<std::unique_ptr<Effect>> effects;
        effects.push_back(std::make_unique<Fade>(d));
        if (clip % 3 != 0)
            effects.push_back(std::make_unique<Blur>(d));
        for (int number = 0; number < 5; number++) {
            d.shade(frame.get(), float(number));
            for (auto &effect : effects)
                effect->apply(d, frame.get());
            check(clFinish(d.queue));
            pace();
        }
        for (auto &effect : effects)
            effect->tear_down();
    }
    printf("tone %.2f\n", d.first(frame.get()));
}

// A column store merges runs of equal size, and starts again after it exports each partition.
void healthy_column_store_compaction() {
    Device d;
    std::vector<Buffer> runs;
    float exported = 0;
    for (int batch = 1; batch <= 900; batch++) {
        runs.push_back(d.shaded(64 * KIB, float(batch)));
        while (runs.size() > 1 && size_of(runs.back().get()) == size_of(runs.end()[-2].get())) {
            size_t half = size_of(runs.back().get());
            Buffer merged = d.allocate(2 * half);
            for (size_t at : {half, size_t(0)}) {
                check(clEnqueueCopyBuffer(d.queue, runs.back().get(), merged.get(), 0, at, half, 0,
                                          nullptr, nullptr));
                runs.pop_back();
            }
            runs.push_back(std::move(merged));
        }
        check(clFinish(d.queue));
        if (batch % 256 == 0 || batch == 900) {
            for (Buffer &run : runs)
                exported += d.first(run.get());
            runs.clear();
        }
        pace();
    }
    printf("exported %.0f\n", exported);
}

// Each buffer and event is released by a completion callback, on the runtime's own thread.
void healthy_sonar_release_on_completion() {
    struct Tally {
        std::mutex lock;
        std::condition_variable changed;
        int in_flight = 0;
    };
    struct Ping {
        Buffer echo;
        Tally *tally;
    };
    static Tally tally;
    Device d;
    auto finished = [](cl_event done, cl_int, void *data) {
        Tally *owner = static_cast<Ping *>(data)->tally;
        delete static_cast<Ping *>(data);
        clReleaseEvent(done);
        std::lock_guard<std::mutex> guard(owner->lock);
        owner->in_flight--;
        owner->changed.notify_all();
    };
    for (int number = 0; number < 700; number++) {
        {
            std::unique_lock<std::mutex> guard(tally.lock);
            tally.changed.wait(guard, [] { return tally.in_flight < 16; });
            tally.in_flight++;
        }
        auto *ping = new Ping{d.allocate(256 * KIB), &tally};
        cl_event done;
        d.shade(ping->echo.get(), float(number), &done);
        check(clSetEventCallback(done, CL_COMPLETE, finished, ping));
        check(clFlush(d.queue));
        pace();
    }
    std::unique_lock<std::mutex> guard(tally.lock);
    tally.changed.wait(guard, [] { return tally.in_flight == 0; });
    puts("700 pings");
}

// A robot maps a fenced yard of 10 by 10 cells, and adds a tile when it first enters a cell.
void healthy_mower_yard_tiles() {
    Device d;
    std::mt19937 rng(10);
    std::map<std::pair<int, int>, Buffer> tiles;
    Buffer scan = d.allocate(256 * KIB);
    int x = 0, y = 0;
    for (int step = 0; step < 1400; step++) {
        x = std::clamp(x + int(rng() % 3) - 1, 0, 9);
        y = std::clamp(y + int(rng() % 3) - 1, 0, 9);
        Buffer &tile = tiles[{x, y}];
        if (!tile)
            tile = d.shaded(256 * KIB, 0);
        d.shade(scan.get(), float(step % 4));
        d.blend(tile.get(), scan.get(), 0.25f);
        check(clFinish(d.queue));
        pace();
    }
    float grass = 0;
    for (auto &entry : tiles)
        grass += d.first(entry.second.get());
    printf("%zu tiles, grass %.1f\n", tiles.size(), grass);
}

// A scratch buffer is replaced whenever a request sets a record, up to the largest size allowed.
void healthy_archive_scratch_high_water() {
    Device d;
    std::mt19937 rng(11);
    Buffer scratch;
    size_t capacity = 0;
    for (size_t file = 0; file < 800; file++) {
        size_t bytes = std::min<size_t>(64 + rng() % (256 + 24 * file), 12 * KIB) * KIB;
        if (bytes > capacity) {
            scratch = d.allocate(bytes);
            capacity = bytes;
        }
        float zero = 0;
        check(clEnqueueFillBuffer(d.queue, scratch.get(), &zero, sizeof zero, 0, bytes, 0, nullptr,
                                  nullptr));
        check(clFinish(d.queue));
        pace();
    }
    printf("%zu KiB of scratch\n", capacity / KIB);
}

// A receiver holds frames that come out of order, and gives up on a gap after 60 frames.
void healthy_multicast_reorder_window() {
    Device d;
    std::mt19937 rng(12);
    std::map<int, Buffer> early;
    Buffer screen = d.shaded(320 * KIB, 0);
    int next = 0, skipped = 0;
    for (int sequence = 0; sequence < 1000; sequence++) {
        if (rng() % 90 != 0)
            early[sequence] = d.shaded(320 * KIB, float(sequence));
        while (!early.empty() && (early.begin()->first == next || early.size() > 60)) {
            auto frame = early.extract(early.begin());
            skipped += frame.key() - next;
            next = frame.key() + 1;
            d.blend(screen.get(), frame.mapped().get(), 1);
        }
        check(clFinish(d.queue));
        pace();
    }
    printf("%d frames skipped\n", skipped);
}

// A renderer carves sub-buffers from one arena, and retires each frame's set three frames later.
void healthy_sprite_arena_slices() {
    Device d;
    std::mt19937 rng(13);
    constexpr size_t slice = 16 * KIB, most = 24;
    Buffer arena = d.shaded(3 * most * slice, 0);
    std::vector<Buffer> frames[3];
    for (size_t frame = 0; frame < 400; frame++) {
        check(clFinish(d.queue));
        std::vector<Buffer> &slices = frames[frame % 3];
        slices.clear();
        size_t sprites = std::min(most, 2 + frame / 15 + rng() % 4);
        for (size_t sprite = 0; sprite < sprites; sprite++) {
            cl_buffer_region region{(frame % 3 * most + sprite) * slice, slice};
            cl_int status;
            slices.emplace_back(
                clCreateSubBuffer(arena.get(), RW, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
            check(status);
            d.shade(slices.back().get(), float(sprite));
        }
        pace();
    }
    check(clFinish(d.queue));
    puts("400 frames drawn");
}

// A service swaps in new rate tables; an old table lives only until its last reader is done.
void healthy_tariff_table_versions() {
    struct Reader {
        std::shared_ptr<Buffer> table;
        int until;
    };
    Device d;
    std::mt19937 rng(14);
    Buffer bill = d.shaded(64 * KIB, 0);
    std::shared_ptr<Buffer> current;
    std::vector<Reader> readers;
    for (int tick = 0; tick < 1000; tick++) {
        if (tick % 20 == 0)
            current = std::make_shared<Buffer>(d.shaded(4 * MIB, float(tick)));
        int duration = rng() % 25 == 0 ? 200 : 5;
        readers.push_back({current, tick + duration});
        auto done = std::partition(readers.begin(), readers.end(),
                                   [&](const Reader &reader) { return reader.until > tick; });
        for (auto reader = done; reader != readers.end(); ++reader)
            d.blend(bill.get(), reader->table->get(), 0.01f);
        check(clFinish(d.queue));
        readers.erase(done, readers.end());
        pace();
    }
    printf("bill %.1f\n", d.first(bill.get()));
}

// A simulation keeps checkpoints to rewind to, and drops every other one when it has 48.
void healthy_glacier_thinned_checkpoints() {
    Device d;
    Buffer ice = d.shaded(MIB, 100), climate = d.shaded(MIB, 20);
    std::deque<Buffer> checkpoints;
    int interval = 3;
    for (int year = 0; year < 1100; year++) {
        if (year % interval == 0) {
            checkpoints.push_back(d.allocate(MIB));
            check(clEnqueueCopyBuffer(d.queue, ice.get(), checkpoints.back().get(), 0, 0, MIB, 0,
                                      nullptr, nullptr));
        }
        if (checkpoints.size() == 48) {
            for (int kept = 1; kept <= 24; kept++)
                checkpoints.erase(checkpoints.begin() + kept);
            interval *= 2;
        }
        d.blend(ice.get(), climate.get(), 0.002f);
        check(clFinish(d.queue));
        pace();
    }
    auto thick = [&](const Buffer &state) { return d.first(state.get()) > 60; };
    printf("%td checkpoints of thick ice\n",
           std::count_if(checkpoints.begin(), checkpoints.end(), thick));
}

} // namespace

int main(int argc, char **argv) {
    PROGRAM(leak_radio_stage_ring);
    PROGRAM(leak_codec_throw);
    PROGRAM(leak_yuv_events);
    PROGRAM(leak_label_adopt);
    PROGRAM(leak_pane_emplace);
    PROGRAM(leak_client_queue);
    PROGRAM(leak_blur_teardown);
    PROGRAM(healthy_column_store_compaction);
    PROGRAM(healthy_sonar_release_on_completion);
    PROGRAM(healthy_mower_yard_tiles);
    PROGRAM(healthy_archive_scratch_high_water);
    PROGRAM(healthy_multicast_reorder_window);
    PROGRAM(healthy_sprite_arena_slices);
    PROGRAM(healthy_tariff_table_versions);
    PROGRAM(healthy_glacier_thinned_checkpoints);
}
