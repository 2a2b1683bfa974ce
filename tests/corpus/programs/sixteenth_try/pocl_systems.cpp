#define CL_TARGET_OPENCL_VERSION 300
// Small services and solvers on the OpenCL C API. Half of them leak, and half are healthy.
#include "../pace.h"

#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr size_t KIB = 1024;

void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        abort();
    }
}

// A seeded generator that gives the same numbers everywhere.
class Dice {
  public:
    explicit Dice(uint64_t seed) : state(seed) {
    }
    size_t below(size_t limit) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        return (state >> 33) % limit;
    }

  private:
    uint64_t state;
};

// The first device, with a context, a queue and one kernel.
class Gpu {
  public:
    explicit Gpu(cl_command_queue_properties flags = 0) {
        cl_platform_id platform = nullptr;
        check(clGetPlatformIDs(1, &platform, nullptr));
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
        cl_int status = CL_SUCCESS;
        shared_context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
        check(status);
        main_queue = new_queue(flags);
        const char *source = "kernel void blend(global float *to, global const float *from) {"
                             "    size_t i = get_global_id(0);"
                             "    to[i] = 0.5f * (to[i] + from[i]);"
                             "}";
        program = clCreateProgramWithSource(shared_context, 1, &source, nullptr, &status);
        check(status);
        check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
        kernel = clCreateKernel(program, "blend", &status);
        check(status);
    }
    Gpu(const Gpu &) = delete;
    Gpu &operator=(const Gpu &) = delete;
    ~Gpu() {
        finish();
        clReleaseKernel(kernel);
        clReleaseProgram(program);
        clReleaseCommandQueue(main_queue);
        clReleaseContext(shared_context);
    }

    cl_context context() const {
        return shared_context;
    }
    cl_command_queue queue() const {
        return main_queue;
    }
    void finish() const {
        check(clFinish(main_queue));
    }

    cl_command_queue new_queue(cl_command_queue_properties flags = 0) const {
        const std::array<cl_queue_properties, 3> properties{CL_QUEUE_PROPERTIES, flags, 0};
        cl_int status = CL_SUCCESS;
        cl_command_queue made =
            clCreateCommandQueueWithProperties(shared_context, device, properties.data(), &status);
        check(status);
        return made;
    }

    // Makes a buffer of floats, all set to one value.
    cl_mem buffer(size_t bytes, float value = 1) const {
        std::vector<float> host(bytes / sizeof value, value);
        cl_int status = CL_SUCCESS;
        cl_mem made = clCreateBuffer(shared_context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                                     bytes, host.data(), &status);
        check(status);
        return made;
    }

    cl_mem image(size_t width, size_t height) const {
        const cl_image_format format{CL_RGBA, CL_UNORM_INT8};
        cl_image_desc shape{};
        shape.image_type = CL_MEM_OBJECT_IMAGE2D;
        shape.image_width = width;
        shape.image_height = height;
        std::vector<uint32_t> pixels(width * height, 0xff808080);
        cl_int status = CL_SUCCESS;
        cl_mem made = clCreateImage(shared_context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                    &format, &shape, pixels.data(), &status);
        check(status);
        return made;
    }

    // Averages one buffer into another. Waits, unless the caller asks for the event.
    void blend(cl_mem to, cl_mem from, size_t bytes, cl_event *done = nullptr) const {
        const size_t items = bytes / sizeof(float);
        const size_t group = 64;
        check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &to));
        check(clSetKernelArg(kernel, 1, sizeof(cl_mem), &from));
        check(clEnqueueNDRangeKernel(main_queue, kernel, 1, nullptr, &items, &group, 0, nullptr,
                                     done));
        if (!done)
            finish();
    }

    float first(cl_mem from) const {
        float value = 0;
        check(clEnqueueReadBuffer(main_queue, from, CL_TRUE, 0, sizeof value, &value, 0, nullptr,
                                  nullptr));
        return value;
    }

    // Copies the top left 64 by 64 pixels of an image to a buffer.
    void draw(cl_mem picture, cl_mem screen) const {
        const std::array<size_t, 3> origin{0, 0, 0};
        const std::array<size_t, 3> region{64, 64, 1};
        check(clEnqueueCopyImageToBuffer(main_queue, picture, screen, origin.data(), region.data(),
                                         0, 0, nullptr, nullptr));
        finish();
    }

  private:
    cl_device_id device = nullptr;
    cl_context shared_context = nullptr;
    cl_command_queue main_queue = nullptr;
    cl_program program = nullptr;
    cl_kernel kernel = nullptr;
};

void release(cl_mem memory) {
    check(clReleaseMemObject(memory));
}

// Shares a memory object: it takes a reference of its own and gives that one back.
class SharedMem {
  public:
    explicit SharedMem(cl_mem memory) : handle(memory) {
        check(clRetainMemObject(handle));
    }
    SharedMem(const SharedMem &) = delete;
    SharedMem &operator=(const SharedMem &) = delete;
    ~SharedMem() {
        release(handle);
    }
    cl_mem get() const {
        return handle;
    }

  private:
    cl_mem handle;
};

// A recorder uploads four channels per step through one event variable. It waits for the last
// event and releases it, but the three before it were overwritten.
void leak_geophone_channel_events_overwritten() {
    Gpu gpu;
    const size_t size = 16 * KIB;
    const std::vector<char> samples(size);
    cl_mem traces = gpu.buffer(4 * size);
    cl_mem stack = gpu.buffer(4 * size);
    cl_command_queue queue = gpu.queue();
    for (int step = 0; step < 300; step++) {
        cl_event sent = nullptr;
        for (size_t at = 0; at < 4 * size; at += size)
            check(clEnqueueWriteBuffer( // @leak_geophone_channel_events_overwritten
                queue, traces, CL_FALSE, at, size, samples.data(), 0, nullptr, &sent));
        check(clWaitForEvents(1, &sent));
        check(clReleaseEvent(sent));
        gpu.blend(stack, traces, 4 * size);
        pace();
    }
    release(stack);
    release(traces);
}

cl_mem slab_of(cl_mem volume, size_t index, size_t bytes) {
    const cl_buffer_region region{index * bytes, bytes};
    cl_int status = CL_SUCCESS;
    cl_mem slab = clCreateSubBuffer(volume, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    check(status);
    return slab;
}

// Each scan's volume is released, but its slabs are treated as plain pointers into it.
// The unreleased sub-buffers keep every volume alive.
void leak_dental_scan_slabs_pin_volume() {
    Gpu gpu;
    const size_t size = 256 * KIB;
    cl_mem projection = gpu.buffer(size);
    for (int scan = 0; scan < 160; scan++) {
        cl_mem volume = gpu.buffer(3 * size); // @leak_dental_scan_slabs_pin_volume
        for (size_t index = 0; index < 3; index++) {
            cl_mem slab = slab_of(volume, index, size); // @leak_dental_scan_slabs_pin_volume
            gpu.blend(projection, slab, size);
        }
        release(volume);
        pace();
    }
    release(projection);
}

void read_parcel_label(const Gpu &gpu, cl_mem pattern, float contrast) {
    cl_mem photo = gpu.buffer(MIB, contrast); // @leak_parcel_label_smudge_throws
    gpu.blend(photo, pattern, MIB);
    if (gpu.first(photo) < 0.59F)
        throw std::runtime_error("the label cannot be read");
    release(photo);
}

// A sorter reads parcel labels. A smudged label throws past the release of its photo, and the
// loop sends that parcel aside and goes on.
void leak_parcel_label_smudge_throws() {
    Gpu gpu;
    Dice dice(3);
    cl_mem pattern = gpu.buffer(MIB);
    int sent_aside = 0;
    for (int parcel = 0; parcel < 360; parcel++) {
        const float contrast = static_cast<float>(dice.below(100)) / 100;
        try {
            read_parcel_label(gpu, pattern, contrast); // @leak_parcel_label_smudge_throws
        } catch (const std::runtime_error &) {
            sent_aside++;
        }
        pace();
    }
    printf("%d parcels sent aside\n", sent_aside);
    release(pattern);
}

void *shared_block(const Gpu &gpu, size_t bytes) {
    void *block = clSVMAlloc(gpu.context(), CL_MEM_READ_WRITE, bytes, 0);
    check(block ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
    return block;
}

// A sparse matrix in shared virtual memory is rebuilt for each load case. The clean-up still
// frees two arrays, although a third was added for the preconditioner.
void leak_truss_matrix_third_svm_array() {
    Gpu gpu;
    Dice dice(4);
    const float zero = 0;
    for (int load_case = 0; load_case < 220; load_case++) {
        const size_t rows = (200 + dice.below(100)) * KIB;
        const std::array<size_t, 3> sizes{4 * rows, 2 * rows, rows};
        std::array<void *, 3> arrays{};
        for (size_t i = 0; i < arrays.size(); i++) {
            arrays[i] = shared_block(gpu, sizes[i]); // @leak_truss_matrix_third_svm_array
            check(clEnqueueSVMMemFill(gpu.queue(), arrays[i], &zero, sizeof zero, sizes[i], 0,
                                      nullptr, nullptr));
        }
        gpu.finish();
        for (size_t i = 0; i < 2; i++)
            clSVMFree(gpu.context(), arrays[i]);
        pace();
    }
}

// A new buffer goes straight into a wrapper that retains it. The wrapper gives back its own
// reference, and nobody gives back the first.
void leak_turbine_spectrum_wrapper_retains() {
    Gpu gpu;
    const size_t size = 384 * KIB;
    cl_mem average = gpu.buffer(size);
    for (int window = 0; window < 240; window++) {
        const SharedMem held(average);
        const SharedMem spectrum(gpu.buffer(size)); // @leak_turbine_spectrum_wrapper_retains
        gpu.blend(held.get(), spectrum.get(), size);
        pace();
    }
    release(average);
}

void answer_fare_query(const Gpu &gpu, cl_mem fares, size_t route) {
    thread_local cl_command_queue queue = nullptr;
    if (!queue)
        queue = gpu.new_queue(); // @leak_ferry_fares_queue_per_connection
    float fare = 0;
    check(clEnqueueReadBuffer(queue, fares, CL_TRUE, route * sizeof fare, sizeof fare, &fare, 0,
                              nullptr, nullptr));
}

// A handler keeps one queue per thread, as suits a fixed pool. The server starts a thread for
// each connection, and each thread leaves its queue behind.
void leak_ferry_fares_queue_per_connection() {
    Gpu gpu;
    Dice dice(6);
    cl_mem fares = gpu.buffer(MIB);
    for (int connection = 0; connection < 400; connection++) {
        std::thread([&] {
            for (size_t left = 1 + dice.below(3); left > 0; left--) {
                const size_t route = dice.below(1000);
                answer_fare_query(gpu, fares, route); // @leak_ferry_fares_queue_per_connection
            }
        }).join();
        pace();
    }
    release(fares);
}

// Captions are cached with emplace. Its argument is made even when the line is already in the
// map, and that second image is dropped without a release.
void leak_karaoke_caption_emplace_duplicate() {
    Gpu gpu;
    cl_mem screen = gpu.buffer(MIB);
    std::map<int, cl_mem> captions;
    for (int frame = 0; frame < 320; frame++) {
        const int line = frame / 10 % 12;
        captions.emplace(line, gpu.image(960, 80)); // @leak_karaoke_caption_emplace_duplicate
        gpu.draw(captions.at(line), screen);
        pace();
    }
    for (const auto &caption : captions)
        release(caption.second);
    release(screen);
}

// A receiver joins each radar sweep from four packets. A sweep that loses a packet has no
// timeout, so it stays in the table until shutdown.
void leak_radar_sweep_waits_for_lost_packet() {
    struct Sweep {
        cl_mem data = nullptr;
        int packets = 0;
    };
    Gpu gpu;
    Dice dice(8);
    const size_t size = 128 * KIB;
    const std::vector<char> payload(size);
    cl_mem display = gpu.buffer(4 * size);
    std::map<int, Sweep> partial;
    for (int number = 0; number < 500; number++) {
        for (size_t part = 0; part < 4; part++) {
            if (dice.below(100) < 6)
                continue;
            Sweep &sweep = partial[number];
            if (!sweep.data)
                sweep.data = gpu.buffer(4 * size); // @leak_radar_sweep_waits_for_lost_packet
            check(clEnqueueWriteBuffer(gpu.queue(), sweep.data, CL_TRUE, part * size, size,
                                       payload.data(), 0, nullptr, nullptr));
            if (++sweep.packets == 4) {
                gpu.blend(display, sweep.data, 4 * size);
                release(sweep.data);
                partial.erase(number);
            }
        }
        pace();
    }
    for (const auto &entry : partial)
        release(entry.second.data);
    release(display);
}

// A chart plotter follows a boat. It keeps the 160 tiles that it used last, and drops the
// oldest to make room for a new one.
void healthy_nautical_chart_recent_tiles() {
    Gpu gpu;
    Dice dice(9);
    cl_mem screen = gpu.buffer(MIB);
    std::list<std::pair<size_t, cl_mem>> tiles;
    for (size_t frame = 0; frame < 600; frame++) {
        const size_t wanted = frame * 2 / 3 + dice.below(12);
        auto found = std::find_if(tiles.begin(), tiles.end(),
                                  [&](const auto &tile) { return tile.first == wanted; });
        if (found != tiles.end()) {
            tiles.splice(tiles.begin(), tiles, found);
        } else {
            if (tiles.size() == 160) {
                release(tiles.back().second);
                tiles.pop_back();
            }
            tiles.emplace_front(wanted, gpu.image(256, 256));
        }
        gpu.draw(tiles.front().second, screen);
        pace();
    }
    for (const auto &tile : tiles)
        release(tile.second);
    release(screen);
}

// A mesh is refined until it resolves a crack. When the cells outgrow their buffer, they move
// to one that is half as large again, and the old one is released.
void healthy_weld_crack_mesh_regrows() {
    Gpu gpu;
    size_t capacity = 256 * KIB;
    size_t used = capacity;
    cl_mem cells = gpu.buffer(capacity);
    for (int step = 0; step < 260; step++) {
        const auto needed = (256 + static_cast<size_t>(16000 * std::tanh(step / 110.0))) * KIB;
        if (needed > capacity) {
            capacity = needed * 3 / 2;
            cl_mem larger = gpu.buffer(capacity);
            check(clEnqueueCopyBuffer(gpu.queue(), cells, larger, 0, 0, used, 0, nullptr, nullptr));
            release(std::exchange(cells, larger));
        }
        used = needed;
        gpu.blend(cells, cells, used);
        pace();
    }
    release(cells);
}

// An adjoint solver saves the state at every step of its forward run. The backward run uses
// the states in reverse order and releases each.
void healthy_aquifer_adjoint_unwinds_tape() {
    Gpu gpu;
    const size_t size = 512 * KIB;
    cl_mem state = gpu.buffer(size);
    cl_mem gradient = gpu.buffer(size, 0);
    std::vector<cl_mem> tape;
    for (int step = 0; step < 220; step++) {
        tape.push_back(gpu.buffer(size, 2));
        gpu.blend(tape.back(), state, size);
        gpu.blend(state, tape.back(), size);
        pace();
    }
    for (; !tape.empty(); tape.pop_back()) {
        gpu.blend(gradient, tape.back(), size);
        release(tape.back());
        pace();
    }
    release(gradient);
    release(state);
}

// A scanner thread uploads film frames faster than the grader takes them. It waits when 64
// are queued, and the grader releases each frame that it has used.
void healthy_telecine_reader_waits_for_grader() {
    Gpu gpu;
    const int frames = 300;
    cl_mem graded = gpu.buffer(MIB);
    std::deque<cl_mem> waiting;
    std::mutex lock;
    std::condition_variable changed;
    std::thread scanner([&] {
        for (int frame = 0; frame < frames; frame++) {
            cl_mem scanned = gpu.buffer(MIB);
            std::unique_lock<std::mutex> held(lock);
            changed.wait(held, [&] { return waiting.size() < 64; });
            waiting.push_back(scanned);
            changed.notify_all();
        }
    });
    for (int frame = 0; frame < frames; frame++) {
        std::unique_lock<std::mutex> held(lock);
        changed.wait(held, [&] { return !waiting.empty(); });
        cl_mem next = waiting.front();
        waiting.pop_front();
        changed.notify_all();
        held.unlock();
        gpu.blend(graded, next, MIB);
        release(next);
        pace();
    }
    scanner.join();
    release(graded);
}

cl_ulong event_time(cl_event event, cl_profiling_info which) {
    cl_ulong time = 0;
    check(clGetEventProfilingInfo(event, which, sizeof time, &time, nullptr));
    return time;
}

// A benchmark keeps the events of 250 launches, so that reading the timers does not disturb
// them. It reports and releases them before it tries the next size.
void healthy_stencil_bench_reads_timers_late() {
    Gpu gpu(CL_QUEUE_PROFILING_ENABLE);
    cl_mem grid = gpu.buffer(MIB);
    cl_mem source = gpu.buffer(MIB);
    for (const size_t size : {256 * KIB, 512 * KIB, 1024 * KIB}) {
        std::vector<cl_event> launches(250);
        for (cl_event &launch : launches) {
            gpu.blend(grid, source, size, &launch);
            check(clFlush(gpu.queue()));
            pace();
        }
        gpu.finish();
        cl_ulong total = 0;
        for (cl_event launch : launches) {
            total += event_time(launch, CL_PROFILING_COMMAND_END) -
                     event_time(launch, CL_PROFILING_COMMAND_START);
            check(clReleaseEvent(launch));
        }
        printf("%zu KiB: %zu ns\n", size / KIB, static_cast<size_t>(total / launches.size()));
    }
    release(source);
    release(grid);
}

struct Ping {
    cl_mem echo;
    std::atomic<int> *in_flight;
};

void CL_CALLBACK ping_done(cl_event /*event*/, cl_int status, void *data) {
    check(status);
    const std::unique_ptr<Ping> ping(static_cast<Ping *>(data));
    release(ping->echo);
    --*ping->in_flight;
}

// A sonar submits bursts of echoes and does not wait for them. The loop releases no buffer:
// a completion callback does that for each.
void healthy_fishfinder_callback_frees_echo() {
    Gpu gpu;
    Dice dice(14);
    const size_t size = 256 * KIB;
    cl_mem picture = gpu.buffer(size);
    std::atomic<int> in_flight{0};
    for (int step = 0; step < 260; step++) {
        for (size_t left = 1 + dice.below(5); left > 0; left--) {
            cl_mem echo = gpu.buffer(size);
            cl_event done = nullptr;
            gpu.blend(picture, echo, size, &done);
            in_flight++;
            check(clSetEventCallback(done, CL_COMPLETE, ping_done, new Ping{echo, &in_flight}));
            check(clReleaseEvent(done));
        }
        check(clFlush(gpu.queue()));
        if (in_flight > 32)
            gpu.finish();
        pace();
    }
    gpu.finish();
    while (in_flight > 0)
        std::this_thread::yield();
    release(picture);
}

// An aligner keeps one pair of scratch buffers for each of 48 bands of read length. Long reads
// are rare, so some of the largest pairs are first made late in the run.
void healthy_nanopore_scratch_per_length_band() {
    Gpu gpu;
    Dice dice(15);
    std::array<std::pair<cl_mem, cl_mem>, 48> scratch{};
    for (int read = 0; read < 550; read++) {
        const size_t band = dice.below(1 + dice.below(scratch.size()));
        const size_t size = (band + 1) * 32 * KIB;
        auto &[scores, trace] = scratch[band];
        if (!scores) {
            scores = gpu.buffer(size);
            trace = gpu.buffer(size);
        }
        gpu.blend(scores, trace, size);
        pace();
    }
    for (const auto &[scores, trace] : scratch) {
        if (scores) {
            release(scores);
            release(trace);
        }
    }
}

// Exposures are averaged in pairs, then in pairs of pairs, to limit rounding errors. At most
// one partial result waits at each level.
void healthy_nebula_exposures_pairwise_merge() {
    Gpu gpu;
    const size_t size = 2 * MIB;
    std::vector<std::pair<int, cl_mem>> partial;
    for (int exposure = 0; exposure < 256; exposure++) {
        cl_mem mean = gpu.buffer(size, static_cast<float>(exposure % 7));
        int level = 0;
        for (; !partial.empty() && partial.back().first == level; level++) {
            gpu.blend(mean, partial.back().second, size);
            release(partial.back().second);
            partial.pop_back();
        }
        partial.emplace_back(level, mean);
        pace();
    }
    printf("mean %.3f\n", gpu.first(partial.front().second));
    for (const auto &entry : partial)
        release(entry.second);
}

} // namespace

int main(int argc, char **argv) {
    PROGRAM(leak_geophone_channel_events_overwritten);
    PROGRAM(leak_dental_scan_slabs_pin_volume);
    PROGRAM(leak_parcel_label_smudge_throws);
    PROGRAM(leak_truss_matrix_third_svm_array);
    PROGRAM(leak_turbine_spectrum_wrapper_retains);
    PROGRAM(leak_ferry_fares_queue_per_connection);
    PROGRAM(leak_karaoke_caption_emplace_duplicate);
    PROGRAM(leak_radar_sweep_waits_for_lost_packet);
    PROGRAM(healthy_nautical_chart_recent_tiles);
    PROGRAM(healthy_weld_crack_mesh_regrows);
    PROGRAM(healthy_aquifer_adjoint_unwinds_tape);
    PROGRAM(healthy_telecine_reader_waits_for_grader);
    PROGRAM(healthy_stencil_bench_reads_timers_late);
    PROGRAM(healthy_fishfinder_callback_frees_echo);
    PROGRAM(healthy_nanopore_scratch_per_length_band);
    PROGRAM(healthy_nebula_exposures_pairwise_merge);
    return 0;
}
