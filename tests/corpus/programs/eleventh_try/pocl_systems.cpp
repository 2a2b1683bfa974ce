// A mark must stay on the line of its call.
// clang-format off

// Services, engines and solvers on the OpenCL C API.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "../pace.h"

static const cl_mem_flags RW = CL_MEM_READ_WRITE;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel smooth;
static std::mt19937 dice(11);

static void check(cl_int status) {
    if (status == CL_SUCCESS)
        return;
    fprintf(stderr, "OpenCL error %d\n", status);
    exit(1);
}

static size_t between(size_t low, size_t high) {
    return low + dice() % (high - low + 1);
}

static void open_device() {
    const char *source =
        "kernel void smooth(global float *x) {"
        "    size_t i = get_global_id(0);"
        "    x[i] = 0.5f * x[i] + 1.0f;"
        "}";
    cl_platform_id platform;
    cl_int status;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    check(status);
    queue = clCreateCommandQueueWithProperties(context, device, nullptr, &status);
    check(status);
    program = clCreateProgramWithSource(context, 1, &source, nullptr, &status);
    check(status);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    smooth = clCreateKernel(program, "smooth", &status);
    check(status);
}

static void close_device() {
    check(clFinish(queue));
    clReleaseKernel(smooth);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

static cl_mem new_buffer(size_t bytes) {
    cl_int status;
    cl_mem buffer = clCreateBuffer(context, RW, bytes, nullptr, &status);
    check(status);
    return buffer;
}

static void fill(cl_mem buffer, size_t bytes, cl_command_queue on = queue) {
    float value = 1;
    check(clEnqueueFillBuffer(on, buffer, &value, sizeof value, 0, bytes, 0, nullptr, nullptr));
    check(clFinish(on));
}

// The size must be a multiple of 256 bytes.
static void process(cl_mem buffer, size_t bytes, cl_kernel kernel = smooth,
                    cl_command_queue on = queue) {
    size_t items = bytes / sizeof(float), group = 64;
    check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    check(clEnqueueNDRangeKernel(on, kernel, 1, nullptr, &items, &group, 0, nullptr, nullptr));
    check(clFinish(on));
}

static float first_value(cl_mem buffer) {
    float value;
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    return value;
}

// Processes each video frame's luma plane through a sub-buffer. The frame is released but the
// sub-buffer is not, and it keeps the frame's memory.
static void leak_luma_view() {
    const size_t luma = 640 * 480, whole = luma * 3 / 2;
    const cl_buffer_region region = {0, luma};
    const cl_buffer_create_type kind = CL_BUFFER_CREATE_TYPE_REGION;
    for (int i = 0; i < 300; i++) {
        cl_mem frame = new_buffer(whole);
        fill(frame, whole);
        cl_mem plane = clCreateSubBuffer(frame, RW, kind, &region, nullptr); // @leak_luma_view
        process(plane, luma);
        first_value(frame);
        clReleaseMemObject(frame);
        pace();
    }
}

// Runs query plans whose operators are deleted through a base class without a virtual
// destructor. A join's destructor never runs, so its hash table is lost.
static void leak_join_table() {
    struct Operator {
        cl_mem table = nullptr;
        size_t bytes = 0;
    };
    struct Join : Operator {
        explicit Join(size_t size) {
            bytes = size;
            table = clCreateBuffer(context, RW, size, nullptr, nullptr); // @leak_join_table
            fill(table, size);
        }
        ~Join() { clReleaseMemObject(table); }
    };
    cl_mem column = new_buffer(2 * MIB);
    fill(column, 2 * MIB);
    for (int query = 0; query < 280; query++) {
        process(column, 2 * MIB);
        if (between(0, 4) == 0) {
            std::unique_ptr<Operator> join(new Join(between(2, 48) * 65536));
            process(join->table, join->bytes);
        }
        pace();
    }
    clReleaseMemObject(column);
}

// Sends set points to a robot's planner and reads back the result. One variable takes the events
// of both commands, so only the second is released.
static void leak_servo() {
    float joints[64] = {};
    const size_t n = sizeof joints;
    cl_mem state = new_buffer(n);
    for (int tick = 0; tick < 1500; tick++) {
        cl_event done;
        clEnqueueWriteBuffer(queue, state, CL_FALSE, 0, n, joints, 0, NULL, &done); // @leak_servo
        process(state, n);
        check(clEnqueueReadBuffer(queue, state, CL_FALSE, 0, n, joints, 0, nullptr, &done));
        check(clWaitForEvents(1, &done));
        clReleaseEvent(done);
        pace();
    }
    clReleaseMemObject(state);
}

// Makes a new render target whenever the window's size changes. The smart handle retains what
// it is given, so the reference from the creation is never released.
static void leak_viewport() {
    struct Handle {
        cl_mem image = nullptr;
        void reset(cl_mem next) {
            if (next)
                clRetainMemObject(next);
            if (image)
                clReleaseMemObject(image);
            image = next;
        }
        ~Handle() { reset(nullptr); }
    } target;
    const cl_image_format rgba = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc size = {};
    size.image_type = CL_MEM_OBJECT_IMAGE2D;
    for (int frame = 0; frame < 420; frame++) {
        if (frame % 70 < 8) {  // The window's corner is being dragged.
            size.image_width = between(700, 1000);
            size.image_height = between(500, 700);
            target.reset(clCreateImage(context, RW, &rgba, &size, NULL, NULL)); // @leak_viewport
        }
        const float sky[4] = {0.2f, 0.4f, 0.9f, 1};
        const size_t origin[3] = {}, area[3] = {size.image_width, size.image_height, 1};
        check(clEnqueueFillImage(queue, target.image, sky, origin, area, 0, nullptr, nullptr));
        check(clFinish(queue));
        pace();
    }
}

// Decodes satellite bursts in shared virtual memory. A bad checksum throws past the call that
// frees the burst, which happens more often while the signal fades.
static void leak_downlink_burst() {
    const size_t bytes = 768 * 1024, items = bytes / sizeof(float);
    auto decode = [&](bool damaged) {
        void *burst = clSVMAlloc(context, RW, bytes, 0); // @leak_downlink_burst
        float zero = 0;
        check(clEnqueueSVMMemFill(queue, burst, &zero, sizeof zero, bytes, 0, nullptr, nullptr));
        check(clSetKernelArgSVMPointer(smooth, 0, burst));
        check(clEnqueueNDRangeKernel(queue, smooth, 1, nullptr, &items, nullptr, 0, NULL, NULL));
        check(clFinish(queue));
        if (damaged)
            throw std::runtime_error("bad checksum");
        clSVMFree(context, burst);
    };
    int dropped = 0;
    for (int i = 0; i < 600; i++) {
        try {
            decode(between(0, 99) < (i % 150 > 110 ? 50u : 4u));
        } catch (const std::runtime_error &) {
            dropped++;
        }
        pace();
    }
    printf("%d bursts dropped\n", dropped);
}

// Takes scratch space for each mesh from a pool. Blocks are looked up by the size asked for but
// come back under the rounded size, so none is used again before the pool is emptied at the end.
static void leak_mesh_bins() {
    std::multimap<size_t, cl_mem> spare;
    for (int mesh = 0; mesh < 260; mesh++) {
        size_t wanted = between(3000, 20000) * 36, rounded = (wanted / 65536 + 1) * 65536;
        cl_mem block;
        auto found = spare.find(wanted);
        if (found != spare.end()) {
            block = found->second;
            spare.erase(found);
        } else {
            block = clCreateBuffer(context, RW, rounded, nullptr, nullptr); // @leak_mesh_bins
        }
        fill(block, rounded);
        process(block, rounded);
        spare.emplace(rounded, block);
        pace();
    }
    for (auto &entry : spare)
        clReleaseMemObject(entry.second);
}

// Gives each client of a service its own kernel. The client's callback holds a shared pointer
// to the client, so its destructor never releases the kernel.
static void leak_client_cycle() {
    struct Client;
    struct Callback {
        std::shared_ptr<Client> owner;
    };
    struct Client {
        cl_kernel kernel = clCloneKernel(smooth, nullptr); // @leak_client_cycle
        Callback on_reply;
        ~Client() { clReleaseKernel(kernel); }
    };
    cl_mem message = new_buffer(16384);
    std::deque<std::shared_ptr<Client>> connected;
    for (int i = 0; i < 520; i++) {
        connected.push_back(std::make_shared<Client>());
        connected.back()->on_reply.owner = connected.back();
        if (connected.size() > 6)
            connected.pop_front();
        fill(message, 16384);
        process(message, 16384, connected[between(0, connected.size() - 1)]->kernel);
        pace();
    }
    clReleaseMemObject(message);
}

// Loads the terrain around a player who walks on and on. Chunks more than six cells away are
// released, so at most 169 are held.
static void healthy_terrain_around_player() {
    const size_t bytes = 512 * 1024;
    std::map<std::pair<int, int>, cl_mem> chunks;
    int x = 0, y = 0;
    for (int frame = 0; frame < 500; frame++) {
        if (frame % 25 == 24)
            (between(0, 1) ? x : y)++;
        for (auto at = chunks.begin(); at != chunks.end();) {
            bool far = abs(at->first.first - x) > 6 || abs(at->first.second - y) > 6;
            if (far)
                clReleaseMemObject(at->second);
            at = far ? chunks.erase(at) : std::next(at);
        }
        for (int cell = 0; cell < 169; cell++) {  // At most one chunk is loaded in a frame.
            cl_mem &chunk = chunks[{x - 6 + cell % 13, y - 6 + cell / 13}];
            if (chunk)
                continue;
            chunk = new_buffer(bytes);
            fill(chunk, bytes);
            break;
        }
        process(chunks.rbegin()->second, bytes);
        pace();
    }
    for (auto &chunk : chunks)
        clReleaseMemObject(chunk.second);
}

// Feeds a slow encoder from a fast decoder. The frames between them pile up until the queue
// holds 96, and then the decoder waits.
static void healthy_transcode_backpressure() {
    std::deque<cl_mem> frames;
    std::mutex lock;
    std::condition_variable changed;
    const int count = 330;
    std::thread encoder([&] {
        for (int i = 0; i < count; i++) {
            std::unique_lock<std::mutex> held(lock);
            changed.wait(held, [&] { return !frames.empty(); });
            cl_mem frame = frames.front();
            frames.pop_front();
            held.unlock();
            changed.notify_all();
            for (int pass = 0; pass < 2; pass++) {
                process(frame, MIB);
                pace();
            }
            clReleaseMemObject(frame);
        }
    });
    cl_command_queue uploads = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    for (int i = 0; i < count; i++) {
        cl_mem frame = new_buffer(MIB);
        fill(frame, MIB, uploads);
        std::unique_lock<std::mutex> held(lock);
        changed.wait(held, [&] { return frames.size() < 96; });
        frames.push_back(frame);
        held.unlock();
        changed.notify_all();
        pace();
    }
    encoder.join();
    clReleaseCommandQueue(uploads);
}

// Solves a plate on nine ever finer grids. The coarser grids stay, since every cycle visits all
// of them.
static void healthy_plate_nested_grids() {
    std::vector<std::pair<cl_mem, size_t>> grids;
    for (size_t bytes = MIB / 4; bytes <= 64 * MIB; bytes *= 2) {
        grids.emplace_back(new_buffer(bytes), bytes);
        fill(grids.back().first, bytes);
        for (int cycle = 0; cycle < 14; cycle++) {
            for (auto &grid : grids)
                process(grid.first, grid.second);
            pace();
        }
    }
    for (auto &grid : grids)
        clReleaseMemObject(grid.first);
}

// Gives each of 256 radio channels a queue, a kernel and a buffer when it first carries a call.
// They serve all later calls on that channel and live as long as the process.
static void healthy_trunked_radio_channels() {
    struct Channel {
        cl_command_queue commands;
        cl_kernel filter;
        cl_mem audio;
    };
    static std::array<Channel, 256> channels;
    for (int call = 0; call < 1100; call++) {
        Channel &channel = channels[between(0, 255)];
        if (!channel.commands) {
            channel.commands = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
            channel.filter = clCreateKernel(program, "smooth", nullptr);
            channel.audio = new_buffer(65536);
        }
        fill(channel.audio, 65536, channel.commands);
        process(channel.audio, 65536, channel.filter, channel.commands);
        pace();
    }
}

// Appends the changes to an order book as segments. When 48 have gathered, they are folded into
// a snapshot of fixed size and released.
static void healthy_order_book_compaction() {
    const size_t segment = MIB;
    cl_mem snapshot = new_buffer(8 * segment);
    fill(snapshot, 8 * segment);
    std::vector<cl_mem> journal;
    auto compact = [&] {
        for (cl_mem changes : journal) {
            size_t to = between(0, 7) * segment;
            check(clEnqueueCopyBuffer(queue, changes, snapshot, 0, to, segment, 0, NULL, NULL));
            clReleaseMemObject(changes);
        }
        journal.clear();
        process(snapshot, 8 * segment);
    };
    for (int batch = 0; batch < 280; batch++) {
        journal.push_back(new_buffer(segment));
        fill(journal.back(), segment);
        if (journal.size() == 48)
            compact();
        pace();
    }
    compact();
    clReleaseMemObject(snapshot);
}

// Hashes files without waiting for the results. Each command's completion callback releases its
// buffer and its event, on the driver's thread.
static void healthy_backup_released_in_callback() {
    auto finished = [](cl_event event, cl_int, void *file) {
        clReleaseMemObject(static_cast<cl_mem>(file));
        clReleaseEvent(event);
    };
    for (int i = 0; i < 480; i++) {
        size_t bytes = between(1, 40) * 65536, items = bytes / sizeof(float), group = 64;
        cl_mem file = new_buffer(bytes);
        cl_event done;
        fill(file, bytes);
        check(clSetKernelArg(smooth, 0, sizeof file, &file));
        check(clEnqueueNDRangeKernel(queue, smooth, 1, nullptr, &items, &group, 0, NULL, &done));
        check(clSetEventCallback(done, CL_COMPLETE, finished, file));
        check(clFlush(queue));
        pace();
    }
}

// Keeps each match's replay for 140 ticks, in case a player asks for it. The load rises
// during the run, and at most three replays come in a tick, which bounds the store.
static void healthy_replays_expire_under_load() {
    struct Replay {
        cl_mem frames;
        int expires;
    };
    const size_t bytes = 256 * 1024;
    std::deque<Replay> store;
    for (int tick = 0; tick < 640; tick++) {
        for (size_t n = between(0, std::min(3, 1 + tick / 160)); n > 0; n--) {
            store.push_back({new_buffer(bytes), tick + 140});
            fill(store.back().frames, bytes);
        }
        if (!store.empty())
            process(store.back().frames, bytes);
        while (!store.empty() && store.front().expires <= tick) {
            clReleaseMemObject(store.front().frames);
            store.pop_front();
        }
        pace();
    }
    for (Replay &replay : store)
        clReleaseMemObject(replay.frames);
}

// Fuses depth scans of a room into a sparse volume of 512 bricks. A brick is made when a scan
// first reaches it, and all of them are read for the mesh at the end.
static void healthy_room_scan_bricks() {
    const size_t bytes = 256 * 1024;
    std::array<cl_mem, 512> bricks = {};
    for (size_t scan = 0; scan < 420; scan++) {
        for (int ray = 0; ray < 4; ray++) {
            cl_mem &brick = bricks[(scan * 3 / 2 + between(0, 40)) % bricks.size()];
            if (!brick) {
                brick = new_buffer(bytes);
                fill(brick, bytes);
            }
            process(brick, bytes);
        }
        pace();
    }
    double surface = 0;
    for (cl_mem brick : bricks) {
        if (!brick)
            continue;
        surface += first_value(brick);
        clReleaseMemObject(brick);
    }
    printf("surface: %.1f\n", surface);
}

int main(int argc, char **argv) {
    open_device();
    PROGRAM(leak_luma_view);
    PROGRAM(leak_join_table);
    PROGRAM(leak_servo);
    PROGRAM(leak_viewport);
    PROGRAM(leak_downlink_burst);
    PROGRAM(leak_mesh_bins);
    PROGRAM(leak_client_cycle);
    PROGRAM(healthy_terrain_around_player);
    PROGRAM(healthy_transcode_backpressure);
    PROGRAM(healthy_plate_nested_grids);
    PROGRAM(healthy_trunked_radio_channels);
    PROGRAM(healthy_order_book_compaction);
    PROGRAM(healthy_backup_released_in_callback);
    PROGRAM(healthy_replays_expire_under_load);
    PROGRAM(healthy_room_scan_bricks);
    close_device();
    return 0;
}
