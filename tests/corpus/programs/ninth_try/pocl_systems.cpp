// A mark must stay on the line of its call.
// clang-format off
// Services and engines on the OpenCL C API. Run one with: ./a.out NAME
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "../pace.h"

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel adder;
static thread_local cl_int status;
static constexpr cl_mem_flags RW = CL_MEM_READ_WRITE;
static constexpr size_t KIB = 1024;

static void check(cl_int code) {
    if (code != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", code);
        exit(1);
    }
}

static void open_device() {
    const char *source = "kernel void add(global float *to, global const float *from) {"
                         "    to[get_global_id(0)] += from[get_global_id(0)];"
                         "}";
    cl_platform_id platform;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    check(status);
    queue = clCreateCommandQueueWithProperties(context, device, nullptr, &status);
    check(status);
    program = clCreateProgramWithSource(context, 1, &source, nullptr, &status);
    check(status);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    adder = clCreateKernel(program, "add", &status);
    check(status);
}

static void close_device() {
    check(clFinish(queue));
    check(clReleaseKernel(adder));
    check(clReleaseProgram(program));
    check(clReleaseCommandQueue(queue));
    check(clReleaseContext(context));
}

static void fill(cl_mem buffer, size_t bytes, float value, cl_command_queue on = queue) {
    check(clEnqueueFillBuffer(on, buffer, &value, sizeof value, 0, bytes, 0, nullptr, nullptr));
    check(clFinish(on));
}

static cl_mem filled(size_t bytes, float value) {
    cl_mem buffer = clCreateBuffer(context, RW, bytes, nullptr, &status);
    check(status);
    fill(buffer, bytes, value);
    return buffer;
}

static void add(cl_mem to, cl_mem from, size_t bytes, cl_kernel kernel = adder) {
    size_t count = bytes / sizeof(float), group = 64;
    check(clSetKernelArg(kernel, 0, sizeof to, &to));
    check(clSetKernelArg(kernel, 1, sizeof from, &from));
    check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &count, &group, 0, nullptr, nullptr));
    check(clFinish(queue));
}

static float first(cl_mem buffer, cl_command_queue on = queue) {
    float value;
    check(clEnqueueReadBuffer(on, buffer, CL_TRUE, 0, sizeof value, &value, 0, nullptr, nullptr));
    return value;
}

// Decodes packets into a mix. A corrupt packet throws between the creation of its buffer and
// the release, and the caller carries on with the next one.
static void leak_corrupt_packet_unwinds_past_release() {
    const size_t n = MIB;
    std::mt19937 rng(1);
    cl_mem mix = filled(n, 0);
    auto decode = [&](float checksum) {
        cl_mem pcm = clCreateBuffer(context, RW, n, nullptr, &status); // @leak_corrupt_packet_unwinds_past_release
        check(status);
        fill(pcm, n, checksum);
        if (first(pcm) == 0)
            throw std::runtime_error("bad checksum");
        add(mix, pcm, n);
        check(clReleaseMemObject(pcm));
    };
    int dropped = 0;
    for (int packet = 0; packet < 500; packet++) {
        try {
            decode(rng() % 9);
        } catch (const std::runtime_error &) {
            dropped++;
        }
        pace();
    }
    printf("dropped %d\n", dropped);
    check(clReleaseMemObject(mix));
}

// Holds each depth map in a reference-counting wrapper. The wrapper retains a buffer that it
// was handed with one reference already, so the count never reaches zero.
static void leak_depth_map_wrapper_retains_twice() {
    struct Shared {
        cl_mem memory;
        explicit Shared(cl_mem adopted) : memory(adopted) {
            check(status);
            check(clRetainMemObject(memory));
        }
        Shared(const Shared &other) : memory(other.memory) { check(clRetainMemObject(memory)); }
        ~Shared() { check(clReleaseMemObject(memory)); }
    };
    const size_t n = 320 * 240 * sizeof(float);
    cl_mem fused = filled(n, 0);
    auto fuse = [&](Shared depth) { add(fused, depth.memory, n); };
    for (int frame = 0; frame < 300; frame++) {
        Shared depth(clCreateBuffer(context, RW, n, nullptr, &status)); // @leak_depth_map_wrapper_retains_twice
        fill(depth.memory, n, 1.5f);
        fuse(depth);
        pace();
    }
    printf("fused %g\n", first(fused));
    check(clReleaseMemObject(fused));
}

// Runs a chain of copies, each waiting for the one before. The event variable is overwritten
// at each link, and only the last event of each chain is released.
static void leak_halo_exchange_overwrites_events() {
    const size_t n = 16 * KIB;
    cl_mem parts[4];
    for (cl_mem &part : parts)
        part = filled(2 * n, 1);
    for (int step = 0; step < 350; step++) {
        cl_event last = nullptr;
        for (int i = 0; i < 4; i++) {
            cl_event before = last;
            cl_mem from = parts[i], to = parts[(i + 1) % 4];
            cl_uint waits = before ? 1 : 0;
            const cl_event *list = before ? &before : nullptr;
            check(clEnqueueCopyBuffer(queue, from, to, 0, n, n, waits, list, &last)); // @leak_halo_exchange_overwrites_events
        }
        check(clWaitForEvents(1, &last));
        check(clReleaseEvent(last));
        pace();
    }
    for (cl_mem part : parts)
        check(clReleaseMemObject(part));
}

// Redraws a window while the user drags its corner. Each resize makes new colour and depth
// images, but releases only the old colour image.
static void leak_window_resize_forgets_depth_image() {
    cl_mem colour = nullptr, depth = nullptr;
    const cl_image_format rgba = {CL_RGBA, CL_UNORM_INT8}, single = {CL_R, CL_FLOAT};
    cl_image_desc shape = {};
    shape.image_type = CL_MEM_OBJECT_IMAGE2D;
    for (int frame = 0; frame < 420; frame++) {
        if (frame % 60 < 9) {
            shape.image_width = 560 + 16 * (frame % 13);
            shape.image_height = 400 + 8 * (frame % 11);
            if (colour)
                check(clReleaseMemObject(colour));
            colour = clCreateImage(context, RW, &rgba, &shape, nullptr, &status);
            check(status);
            depth = clCreateImage(context, RW, &single, &shape, nullptr, &status); // @leak_window_resize_forgets_depth_image
            check(status);
        }
        const float white[4] = {1, 1, 1, 1};
        const size_t origin[3] = {}, region[3] = {shape.image_width, shape.image_height, 1};
        for (cl_mem image : {colour, depth})
            check(clEnqueueFillImage(queue, image, white, origin, region, 0, nullptr, nullptr));
        check(clFinish(queue));
        pace();
    }
    check(clReleaseMemObject(colour));
    check(clReleaseMemObject(depth));
}

// Looks up font atlases in a map. The atlas is created before emplace finds that the font is
// there already, and the spare one is lost.
static void leak_font_atlas_made_before_emplace() {
    const size_t n = 256 * KIB;
    std::mt19937 rng(2);
    std::map<int, cl_mem> atlases;
    cl_mem page = filled(n, 0);
    for (int line = 0; line < 330; line++) {
        cl_mem atlas = clCreateBuffer(context, RW, n, nullptr, &status); // @leak_font_atlas_made_before_emplace
        check(status);
        fill(atlas, n, 1);
        add(page, atlases.emplace(rng() % 24, atlas).first->second, n);
        pace();
    }
    for (auto &[font, atlas] : atlases)
        check(clReleaseMemObject(atlas));
    check(clReleaseMemObject(page));
}

// Runs each query through operators that are made for it. The base class has a close method
// that the aggregate does not override, so the aggregate's kernel is never released.
static void leak_query_aggregate_keeps_kernel() {
    struct Operator {
        virtual ~Operator() = default;
        virtual void run(cl_mem result, cl_mem column) = 0;
        virtual void close() {}
    };
    struct Reset : Operator {
        void run(cl_mem result, cl_mem) override { fill(result, 64 * KIB, 0); }
    };
    struct Aggregate : Operator {
        cl_kernel sum;
        Aggregate() {
            sum = clCreateKernel(program, "add", &status); // @leak_query_aggregate_keeps_kernel
            check(status);
        }
        void run(cl_mem result, cl_mem column) override { add(result, column, 64 * KIB, sum); }
    };
    cl_mem column = filled(64 * KIB, 2), result = filled(64 * KIB, 0);
    for (int query = 0; query < 600; query++) {
        std::unique_ptr<Operator> plan[] = {std::make_unique<Reset>(),
                                            std::make_unique<Aggregate>()};
        for (auto &step : plan) {
            step->run(result, column);
            step->close();
        }
        pace();
    }
    check(clReleaseMemObject(column));
    check(clReleaseMemObject(result));
}

// Recycles lidar buffers through a pool. They are asked for by exact size but handed back under
// their rounded size, so a request almost never finds one and the pool only grows.
static void leak_lidar_pool_files_under_rounded_size() {
    std::multimap<size_t, cl_mem> spare;
    std::mt19937 rng(3);
    auto rounded = [](size_t bytes) { return (bytes + 64 * KIB - 1) / (64 * KIB) * (64 * KIB); };
    auto acquire = [&](size_t bytes) {
        if (auto found = spare.find(bytes); found != spare.end())
            return spare.extract(found).mapped();
        cl_mem made = clCreateBuffer(context, RW, rounded(bytes), nullptr, &status); // @leak_lidar_pool_files_under_rounded_size
        check(status);
        return made;
    };
    double range = 0;
    for (int sweep = 0; sweep < 240; sweep++) {
        size_t bytes = 16 * (20000 + rng() % 12000);
        cl_mem points = acquire(bytes);
        fill(points, bytes, 12.5f);
        range += first(points);
        spare.emplace(rounded(bytes), points);
        pace();
    }
    printf("range %g\n", range);
    for (auto &[bytes, buffer] : spare)
        check(clReleaseMemObject(buffer));
}

// Gives each call an echo canceller in shared virtual memory. The call's own callback captures
// a shared pointer to the call, so its destructor never runs.
static void leak_voice_call_callback_owns_its_call() {
    static constexpr size_t n = 512 * KIB;
    struct Call {
        void *taps;
        std::function<void(float)> on_audio;
        Call() {
            taps = clSVMAlloc(context, RW, n, 0); // @leak_voice_call_callback_owns_its_call
            check(taps ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
        }
        ~Call() { clSVMFree(context, taps); }
    };
    for (int number = 0; number < 140; number++) {
        auto call = std::make_shared<Call>();
        call->on_audio = [call](float level) {
            check(clEnqueueSVMMemFill(queue, call->taps, &level, 4, n, 0, nullptr, nullptr));
            check(clFinish(queue));
        };
        for (int packet = 0; packet < 3; packet++) {
            call->on_audio(0.1f * packet);
            pace();
        }
    }
}

// Stores counters as runs of increments, and merges each six of a tier into one of the next. The runs
// pile up between merges, but the last tier is folded into a single base.
static void healthy_counter_store_compacts_in_tiers() {
    const size_t n = 2 * MIB;
    cl_mem base = filled(n, 0);
    std::vector<cl_mem> tiers[3];
    auto fold = [&](std::vector<cl_mem> &runs, cl_mem into) {
        for (cl_mem run : runs) {
            add(into, run, n);
            check(clReleaseMemObject(run));
        }
        runs.clear();
    };
    for (int flush = 0; flush < 400; flush++) {
        tiers[0].push_back(filled(n, 1));
        for (int tier = 0; tier < 3 && tiers[tier].size() == 6; tier++) {
            if (tier < 2)
                tiers[tier + 1].push_back(filled(n, 0));
            fold(tiers[tier], tier < 2 ? tiers[tier + 1].back() : base);
        }
        pace();
    }
    for (auto &runs : tiers)
        fold(runs, base);
    printf("count %g\n", first(base));
    check(clReleaseMemObject(base));
}

// Builds a resampling table for each pitch the first time that it is played. There are 88
// pitches, and their tables are meant to last as long as the process.
static void healthy_piano_tables_live_until_exit() {
    const size_t n = 512 * KIB;
    static std::array<cl_mem, 88> tables;
    std::mt19937 rng(4);
    std::normal_distribution<double> melody(44, 16);
    cl_mem output = filled(n, 0);
    for (int note = 0; note < 550; note++) {
        int pitch = std::clamp(int(melody(rng)), 0, 87);
        if (!tables[pitch])
            tables[pitch] = filled(n, pitch / 88.0f);
        add(output, tables[pitch], n);
        pace();
    }
    printf("level %g\n", first(output));
    check(clReleaseMemObject(output));
}

// Keeps a buffer for each player while a game server gets busier. Players who have been silent
// for ninety ticks are swept out, and at most two join per tick.
static void healthy_lobby_expires_idle_players() {
    const size_t n = 384 * KIB;
    struct Player {
        cl_mem view;
        int seen;
    };
    std::mt19937 rng(5);
    std::deque<Player> players;
    cl_mem world = filled(n, 1);
    for (int tick = 0; tick < 500; tick++) {
        for (int seat = 0; seat < 2; seat++)
            if (int(rng() % 600) < 60 + tick)
                players.push_back({filled(n, 0), tick});
        if (!players.empty()) {
            Player &player = players[rng() % players.size()];
            add(player.view, world, n);
            player.seen = tick;
        }
        if (tick % 25 == 0) {
            auto idle = std::partition(players.begin(), players.end(),
                                       [&](const Player &p) { return tick - p.seen < 90; });
            for (auto player = idle; player != players.end(); ++player)
                check(clReleaseMemObject(player->view));
            players.erase(idle, players.end());
        }
        pace();
    }
    for (Player &player : players)
        check(clReleaseMemObject(player.view));
    check(clReleaseMemObject(world));
}

// Keeps the last thirty versions of a voxel world. Versions share unchanged chunks by retaining
// them, so there are far more retains than buffers, and each is matched by a release.
static void healthy_voxel_versions_share_chunks() {
    const size_t n = MIB;
    using Version = std::array<cl_mem, 24>;
    std::mt19937 rng(6);
    std::deque<Version> versions(1);
    for (cl_mem &chunk : versions.front())
        chunk = filled(n, 0);
    auto drop_oldest = [&] {
        for (cl_mem chunk : versions.front())
            check(clReleaseMemObject(chunk));
        versions.pop_front();
    };
    for (int edit = 0; edit < 260; edit++) {
        Version next = versions.back();
        size_t changed = rng() % next.size();
        for (size_t i = 0; i < next.size(); i++)
            if (i != changed)
                check(clRetainMemObject(next[i]));
        next[changed] = filled(n, 1);
        add(next[changed], versions.back()[changed], n);
        versions.push_back(next);
        if (versions.size() > 30)
            drop_oldest();
        pace();
    }
    while (!versions.empty())
        drop_oldest();
}

// Aligns reads that arrive sorted by length. The workspace is replaced by a larger one whenever
// a read does not fit, and the old one is released first.
static void healthy_aligner_workspace_follows_read_length() {
    cl_mem workspace = nullptr;
    size_t capacity = 0;
    double score = 0;
    for (size_t length = 400; length < 3600; length += 24) {
        size_t bytes = length * length * sizeof(float);
        if (bytes > capacity) {
            if (workspace)
                check(clReleaseMemObject(workspace));
            capacity = bytes + bytes / 16;
            workspace = clCreateBuffer(context, RW, capacity, nullptr, &status);
            check(status);
        }
        fill(workspace, bytes, -1);
        score += first(workspace);
        pace();
    }
    printf("score %g\n", score);
    check(clReleaseMemObject(workspace));
}

// Makes thumbnails on short-lived threads, each with its own queue. The workers create the
// buffers and never release them: the main thread does, after it has read each album.
static void healthy_album_workers_hand_buffers_to_main() {
    const size_t n = 256 * KIB;
    double brightness = 0;
    for (int photos : {30, 70, 45, 120, 190}) {
        std::vector<cl_mem> album(photos);
        auto work = [&](int start) {
            auto *own = clCreateCommandQueueWithProperties(context, device, nullptr, &status);
            check(status);
            for (int i = start; i < photos; i += 2) {
                album[i] = clCreateBuffer(context, RW, n, nullptr, &status);
                check(status);
                fill(album[i], n, 0.5f, own);
                pace();
            }
            check(clReleaseCommandQueue(own));
        };
        std::thread even(work, 0), odd(work, 1);
        even.join();
        odd.join();
        for (cl_mem thumbnail : album) {
            brightness += first(thumbnail);
            check(clReleaseMemObject(thumbnail));
        }
    }
    printf("brightness %g\n", brightness);
}

// Loads a sparse matrix block by block, as sub-buffers carved from slabs, then sums its blocks.
// Hundreds of handles build up during the load, and the sum needs every one.
static void healthy_sparse_blocks_carved_from_slabs() {
    const size_t n = 128 * KIB, per_slab = 32;
    std::vector<cl_mem> slabs, blocks;
    for (size_t i = 0; i < 560; i++) {
        if (i % per_slab == 0)
            slabs.push_back(filled(per_slab * n, 0.25f));
        cl_buffer_region region = {i % per_slab * n, n};
        blocks.push_back(
            clCreateSubBuffer(slabs.back(), RW, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
        check(status);
        pace();
    }
    cl_mem total = filled(n, 0);
    for (cl_mem block : blocks)
        add(total, block, n);
    printf("total %g\n", first(total));
    other_work();
    for (cl_mem block : blocks)
        check(clReleaseMemObject(block));
    for (cl_mem slab : slabs)
        check(clReleaseMemObject(slab));
    check(clReleaseMemObject(total));
}

// Retires each frame's uniforms with a fence instead of releasing them at once. When 128 have
// gathered, the older half is waited for and released, so the list stays short.
static void healthy_renderer_retires_uniforms_behind_fences() {
    const size_t n = 384 * KIB;
    std::deque<std::pair<cl_event, cl_mem>> retired;
    auto reclaim = [&](size_t leave) {
        for (; retired.size() > leave; retired.pop_front()) {
            auto [fence, uniforms] = retired.front();
            check(clWaitForEvents(1, &fence));
            check(clReleaseEvent(fence));
            check(clReleaseMemObject(uniforms));
        }
    };
    cl_mem target = filled(n, 0);
    for (int frame = 0; frame < 440; frame++) {
        cl_mem uniforms = filled(n, frame);
        cl_event fence;
        check(clEnqueueCopyBuffer(queue, uniforms, target, 0, 0, n, 0, nullptr, &fence));
        retired.emplace_back(fence, uniforms);
        if (retired.size() == 128)
            reclaim(64);
        pace();
    }
    reclaim(0);
    check(clReleaseMemObject(target));
}

int main(int argc, char **argv) {
#define ENTRY(name) {#name, name}
    const std::map<std::string, void (*)()> programs = {
        ENTRY(leak_corrupt_packet_unwinds_past_release),
        ENTRY(leak_depth_map_wrapper_retains_twice),
        ENTRY(leak_halo_exchange_overwrites_events),
        ENTRY(leak_window_resize_forgets_depth_image),
        ENTRY(leak_font_atlas_made_before_emplace),
        ENTRY(leak_query_aggregate_keeps_kernel),
        ENTRY(leak_lidar_pool_files_under_rounded_size),
        ENTRY(leak_voice_call_callback_owns_its_call),
        ENTRY(healthy_counter_store_compacts_in_tiers),
        ENTRY(healthy_piano_tables_live_until_exit),
        ENTRY(healthy_lobby_expires_idle_players),
        ENTRY(healthy_voxel_versions_share_chunks),
        ENTRY(healthy_aligner_workspace_follows_read_length),
        ENTRY(healthy_album_workers_hand_buffers_to_main),
        ENTRY(healthy_sparse_blocks_carved_from_slabs),
        ENTRY(healthy_renderer_retires_uniforms_behind_fences),
    };
    if (argc != 2 || !programs.count(argv[1])) {
        fprintf(stderr, "usage: %s NAME\n", argv[0]);
        return 2;
    }
    open_device();
    programs.at(argv[1])();
    close_device();
}
