// A mark must stay on the line of its call.
// clang-format off
// Services, simulations and pipelines on the OpenCL C API.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "../pace.h"

static const char *SOURCE = R"(
kernel void relax(global float *values) {
    size_t i = get_global_id(0);
    values[i] = 0.5f * values[i] + 1.0f;
})";
static const cl_mem_flags RW = CL_MEM_READ_WRITE;

static cl_device_id device;
static cl_context ctx;
static cl_command_queue queue;
static cl_program program;
static cl_kernel relax;
static std::mt19937 rng(12);

static void check(cl_int status) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "OpenCL error %d\n", status);
    exit(1);
}

static int between(int low, int high) {
    return std::uniform_int_distribution<int>(low, high)(rng);
}

static void open_device() {
    cl_platform_id platform;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    ctx = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueueWithProperties(ctx, device, nullptr, nullptr);
    program = clCreateProgramWithSource(ctx, 1, &SOURCE, nullptr, nullptr);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    relax = clCreateKernel(program, "relax", nullptr);
}

static void close_device() {
    check(clFinish(queue));
    check(clReleaseKernel(relax));
    check(clReleaseProgram(program));
    check(clReleaseCommandQueue(queue));
    check(clReleaseContext(ctx));
}

static void clear(cl_mem buffer, size_t bytes) {
    const float zero = 0;
    check(clEnqueueFillBuffer(queue, buffer, &zero, sizeof zero, 0, bytes, 0, nullptr, nullptr));
    check(clFinish(queue));
}

static cl_mem zeros(size_t bytes) {
    cl_int status;
    cl_mem buffer = clCreateBuffer(ctx, RW, bytes, nullptr, &status);
    check(status);
    clear(buffer, bytes);
    return buffer;
}

// The size must be a multiple of 256 bytes.
static void compute(cl_mem buffer, size_t bytes, cl_kernel kernel = relax,
                    cl_command_queue on = queue) {
    size_t items = bytes / sizeof(float), group = 64;
    check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    check(clEnqueueNDRangeKernel(on, kernel, 1, nullptr, &items, &group, 0, nullptr, nullptr));
    check(clFinish(on));
}

using Shared = std::shared_ptr<_cl_mem>;
static Shared shared(cl_mem buffer) { return Shared(buffer, clReleaseMemObject); }

// Unpacks compressed columns. A bad checksum throws past the release of the scratch buffer, and
// the scan goes on with the next column.
static void leak_column_scan_throws_past_release() {
    auto unpack = [](size_t n, bool intact) {
        cl_mem scratch = clCreateBuffer(ctx, RW, n, 0, 0); // @leak_column_scan_throws_past_release
        clear(scratch, n);
        compute(scratch, n);
        if (!intact) throw std::runtime_error("bad checksum");
        check(clReleaseMemObject(scratch));
    };
    int skipped = 0;
    for (int column = 0; column < 600; column++) {
        pace();
        try {
            unpack(between(4, 12) * MIB / 4, between(1, 100) > 7);
        } catch (const std::runtime_error &) {
            skipped++;
        }
    }
    printf("%d columns skipped\n", skipped);
}

// Filters the luma plane of each video frame through a sub-buffer. The frame is released but the
// sub-buffer is not, and it keeps the whole frame alive.
static void leak_luma_view_outlives_frame() {
    const size_t luma = 1024 * 576, n = luma * 3 / 2;
    const cl_buffer_region region = {0, luma};
    for (int index = 0; index < 170; index++) {
        pace();
        cl_mem frame = clCreateBuffer(ctx, RW, n, 0, 0); // @leak_luma_view_outlives_frame
        clear(frame, n);
        compute(clCreateSubBuffer(frame, RW, CL_BUFFER_CREATE_TYPE_REGION, &region, 0), luma);
        check(clReleaseMemObject(frame));
    }
}

// Uploads the channels of a scope in one batch. Every upload writes its event to the same
// variable, so only the last event of each batch is released.
static void leak_scope_channels_share_event_slot() {
    const size_t n = 4096;
    std::vector<char> trace(n);
    cl_mem all = zeros(4 * n);
    auto upload = [&](size_t at, cl_event *e) {
        auto *const q = queue;
        const void *p = trace.data();
        clEnqueueWriteBuffer(q, all, 0, at, n, p, 0, 0, e); // @leak_scope_channels_share_event_slot
    };
    for (int sweep = 0; sweep < 500; sweep++) {
        pace();
        cl_event uploaded;
        for (int channel = 0; channel < 4; channel++) upload(channel * n, &uploaded);
        check(clWaitForEvents(1, &uploaded));
        check(clReleaseEvent(uploaded));
        compute(all, 4 * n);
    }
    check(clReleaseMemObject(all));
}

// Runs an effect for each block of audio. Its wrapper retains a kernel that was created with a
// reference already, so the destructor never frees it.
static void leak_effect_wrapper_retains_new_kernel() {
    struct Effect {
        cl_kernel kernel;
        Effect() {
            kernel = clCreateKernel(program, "relax", 0); // @leak_effect_wrapper_retains_new_kernel
            check(clRetainKernel(kernel));
        }
        ~Effect() { clReleaseKernel(kernel); }
    };
    Shared block = shared(zeros(8192));
    for (int index = 0; index < 800; index++) {
        pace();
        compute(block.get(), 8192, Effect().kernel);
    }
}

// A viewer rebuilds its render targets when the window is resized. It releases the colour image
// and forgets the depth image.
static void leak_resize_forgets_depth_image() {
    const cl_image_format f = {CL_R, CL_FLOAT};
    const float far[4] = {1, 1, 1, 1};
    const size_t origin[3] = {};
    cl_image_desc d = {};
    d.image_type = CL_MEM_OBJECT_IMAGE2D;
    cl_mem colour = nullptr, depth = nullptr;
    for (int frame = 0; frame < 640; frame++) {
        pace();
        if (frame % 130 < 9) { // A drag resizes the window for a few frames in a row.
            d.image_width = between(700, 1000);
            d.image_height = between(500, 700);
            if (colour) check(clReleaseMemObject(colour));
            colour = clCreateImage(ctx, RW, &f, &d, 0, 0);
            depth = clCreateImage(ctx, RW, &f, &d, 0, 0); // @leak_resize_forgets_depth_image
        }
        const size_t region[3] = {d.image_width, d.image_height, 1};
        for (cl_mem image : {colour, depth})
            check(clEnqueueFillImage(queue, image, far, origin, region, 0, nullptr, nullptr));
        check(clFinish(queue));
    }
    check(clReleaseMemObject(colour));
    check(clReleaseMemObject(depth));
}

// Plans routes on a cost map in shared virtual memory. The planner is deleted through a base
// class without a virtual destructor, so its map is never freed.
static void leak_planner_base_lacks_virtual_destructor() {
    struct Planner {
        virtual void plan() = 0;
    };
    struct GridPlanner : Planner {
        size_t n = 640 * 1024;
        void *costs = clSVMAlloc(ctx, RW, n, 0); // @leak_planner_base_lacks_virtual_destructor
        ~GridPlanner() { clSVMFree(ctx, costs); }
        void plan() override {
            const float open = 1;
            check(clEnqueueSVMMemFill(queue, costs, &open, sizeof open, n, 0, nullptr, nullptr));
            check(clFinish(queue));
        }
    };
    for (int goal = 0; goal < 150; goal++) {
        pace();
        std::unique_ptr<Planner> planner(new GridPlanner);
        for (int attempt = between(1, 4); attempt > 0; attempt--) planner->plan();
    }
}

// Lends work buffers from a free list. Buffers come back under the size that was used and are
// looked up under the rounded size, so most are never lent again.
static void leak_free_list_files_under_used_size() {
    std::multimap<size_t, cl_mem> spare;
    const size_t step = 128 * 1024;
    for (int message = 0; message < 380; message++) {
        pace();
        const size_t used = between(4, 24) * step / 4, n = (used + step - 1) / step * step;
        cl_mem work;
        if (auto found = spare.find(n); found != spare.end()) {
            work = found->second;
            spare.erase(found);
        } else {
            work = clCreateBuffer(ctx, RW, n, 0, 0); // @leak_free_list_files_under_used_size
        }
        clear(work, used);
        compute(work, used);
        spare.emplace(used, work);
    }
    for (auto &entry : spare) check(clReleaseMemObject(entry.second));
}

// Streams the chunks of a voxel world around a walking player. The cache fills to its budget of
// 96 chunks and then drops the one that was used longest ago.
static void healthy_voxel_chunks_within_budget() {
    using Place = std::pair<int, int>;
    std::list<std::pair<Place, Shared>> recent;
    Place player;
    for (int tick = 0; tick < 520; tick++) {
        pace();
        player.first += between(-1, 1);
        player.second += between(-1, 1);
        auto found = std::find_if(recent.begin(), recent.end(),
                                  [&](auto &chunk) { return chunk.first == player; });
        if (found != recent.end()) recent.splice(recent.begin(), recent, found);
        else recent.emplace_front(player, shared(zeros(MIB)));
        if (recent.size() > 96) recent.pop_back();
        compute(recent.front().second.get(), MIB);
    }
}

// A fast reader feeds a slow encoder on another thread. The backlog grows until it reaches 64
// frames, where the reader has to wait.
static void healthy_encoder_backlog_blocks_reader() {
    std::deque<Shared> backlog;
    std::mutex lock;
    std::condition_variable changed;
    const int frames = 260;
    std::thread encoder([&] {
        for (int index = 0; index < frames; index++) {
            std::unique_lock<std::mutex> held(lock);
            changed.wait(held, [&] { return !backlog.empty(); });
            Shared frame = std::move(backlog.front());
            backlog.pop_front();
            held.unlock();
            changed.notify_all();
            for (int pass = 0; pass < 3; pass++) {
                pace();
                compute(frame.get(), MIB);
            }
        }
    });
    for (int index = 0; index < frames; index++) {
        pace();
        Shared frame = shared(zeros(MIB));
        std::unique_lock<std::mutex> held(lock);
        changed.wait(held, [&] { return backlog.size() < 64; });
        backlog.push_back(std::move(frame));
        changed.notify_all();
    }
    encoder.join();
}

// Keeps a contact list for a pile of grains that settles. The list is replaced by one half as
// large again when it overflows, and the number of contacts has a ceiling.
static void healthy_grain_contacts_outgrow_list() {
    size_t capacity = MIB;
    Shared contacts = shared(zeros(capacity));
    for (size_t step = 1; step <= 240; step++) {
        pace();
        const size_t needed = std::min<size_t>(step, 200) * MIB / 4;
        if (needed > capacity) {
            const size_t larger = capacity * 3 / 2;
            Shared next = shared(zeros(larger));
            check(clEnqueueCopyBuffer(queue, contacts.get(), next.get(), 0, 0, capacity, 0, 0, 0));
            contacts = next;
            capacity = larger;
        }
        compute(contacts.get(), needed);
    }
}

// Holds the event of every transfer in a report period of 400 ticks to sum up their times. The
// report releases them all.
static void healthy_transfer_report_drains_events() {
    const cl_queue_properties timing[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    cl_command_queue timed = clCreateCommandQueueWithProperties(ctx, device, timing, nullptr);
    Shared status = shared(zeros(4096));
    std::vector<cl_event> period;
    char copy[4096];
    const int ticks = 1350;
    for (int tick = 1; tick <= ticks; tick++) {
        pace();
        check(clEnqueueReadBuffer(timed, status.get(), CL_TRUE, 0, sizeof copy, copy, 0, nullptr,
                                  &period.emplace_back()));
        if (tick % 400 && tick < ticks) continue;
        cl_ulong total = 0, start, end;
        for (cl_event event : period) {
            check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, 8, &start, nullptr));
            check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &end, nullptr));
            total += end - start;
            check(clReleaseEvent(event));
        }
        period.clear();
        printf("%lu ns\n", (unsigned long)total);
    }
    check(clReleaseCommandQueue(timed));
}

// Writes sorted runs to a store and merges every four of a level into one of the next. Merging
// drops overwritten keys, so no run outgrows the fixed key space.
static void healthy_sorted_runs_compact_by_level() {
    const size_t sizes[] = {MIB / 2, 2 * MIB, 8 * MIB, 24 * MIB};
    std::vector<Shared> levels[4];
    for (int flush = 0; flush < 430; flush++) {
        pace();
        levels[0].push_back(shared(zeros(sizes[0])));
        compute(levels[0].back().get(), sizes[0]);
        for (int level = 0; level < 4 && levels[level].size() == 4; level++) {
            const int next = std::min(level + 1, 3);
            Shared merged = shared(zeros(sizes[next]));
            size_t at = 0;
            for (Shared &run : levels[level]) {
                check(clEnqueueCopyBuffer(queue, run.get(), merged.get(), 0, at % sizes[next],
                                          sizes[level], 0, nullptr, nullptr));
                at += sizes[level];
            }
            check(clFinish(queue));
            levels[level].clear();
            levels[next].push_back(merged);
        }
    }
}

// Gives each of a radio's 200 channels its own kernel and filter state when it is first heard.
// They are reused from then on and left to the end of the process.
static void healthy_radio_channels_set_up_when_heard() {
    struct Channel {
        cl_kernel filter;
        cl_mem state;
    };
    static Channel channels[200];
    const size_t bytes = 256 * 1024;
    for (int burst = 0; burst < 900; burst++) {
        pace();
        Channel &channel = channels[between(0, 199)];
        if (!channel.filter) channel = {clCreateKernel(program, "relax", nullptr), zeros(bytes)};
        compute(channel.state, bytes, channel.filter);
    }
}

// Hands each packet's buffer to a completion callback and forgets it. The callback releases the
// buffer on the driver's thread once a gate lets the batch run.
static void healthy_gated_packets_freed_by_callback() {
    auto done = [](cl_event, cl_int, void *packet) { clReleaseMemObject((cl_mem)packet); };
    const size_t bytes = MIB / 2;
    const int blank = 0;
    for (int batch = 0; batch < 9; batch++) {
        cl_event gate = clCreateUserEvent(ctx, nullptr);
        for (int left = 20 + 10 * batch; left > 0; left--) {
            pace();
            cl_mem packet = clCreateBuffer(ctx, RW, bytes, nullptr, nullptr);
            cl_event wiped;
            check(clEnqueueFillBuffer(queue, packet, &blank, 4, 0, bytes, 1, &gate, &wiped));
            check(clSetEventCallback(wiped, CL_COMPLETE, done, packet));
            check(clReleaseEvent(wiped));
        }
        check(clSetUserEventStatus(gate, CL_COMPLETE));
        check(clFinish(queue));
        check(clReleaseEvent(gate));
    }
}

// Serves a conference that fills up in the morning and then turns over. Each participant owns a
// queue and a buffer while present, and the room seats 120.
static void healthy_conference_seats_fill_and_turn_over() {
    struct Seat {
        cl_command_queue lane = clCreateCommandQueueWithProperties(ctx, device, nullptr, nullptr);
        Shared video = shared(zeros(MIB / 2));
        ~Seat() { clReleaseCommandQueue(lane); }
    };
    std::vector<std::unique_ptr<Seat>> room;
    for (int tick = 0; tick < 900; tick++) {
        pace();
        if (room.size() < 120 && between(1, 100) <= 40) room.push_back(std::make_unique<Seat>());
        if (room.empty()) continue;
        auto speaker = room.begin() + between(0, room.size() - 1);
        compute((*speaker)->video.get(), MIB / 2, relax, (*speaker)->lane);
        if (between(1, 100) <= 15) room.erase(speaker);
    }
}

int main(int argc, char **argv) {
    open_device();
    PROGRAM(leak_column_scan_throws_past_release);
    PROGRAM(leak_luma_view_outlives_frame);
    PROGRAM(leak_scope_channels_share_event_slot);
    PROGRAM(leak_effect_wrapper_retains_new_kernel);
    PROGRAM(leak_resize_forgets_depth_image);
    PROGRAM(leak_planner_base_lacks_virtual_destructor);
    PROGRAM(leak_free_list_files_under_used_size);
    PROGRAM(healthy_voxel_chunks_within_budget);
    PROGRAM(healthy_encoder_backlog_blocks_reader);
    PROGRAM(healthy_grain_contacts_outgrow_list);
    PROGRAM(healthy_transfer_report_drains_events);
    PROGRAM(healthy_sorted_runs_compact_by_level);
    PROGRAM(healthy_radio_channels_set_up_when_heard);
    PROGRAM(healthy_gated_packets_freed_by_callback);
    PROGRAM(healthy_conference_seats_fill_and_turn_over);
    close_device();
}
