// Small services and solvers on the OpenCL C API, some leaking and some healthy.
#define CL_TARGET_OPENCL_VERSION 300
#include "../pace.h"

#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr size_t KIB = 1024;

cl_device_id device;
cl_context context;
cl_command_queue queue;

void check(cl_int status) {
    if (status != CL_SUCCESS)
        throw std::runtime_error("OpenCL error " + std::to_string(status));
}

void open_device() {
    cl_platform_id platform = nullptr;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    cl_int status = CL_SUCCESS;
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    check(status);
    const std::array<cl_queue_properties, 3> properties = {CL_QUEUE_PROPERTIES,
                                                           CL_QUEUE_PROFILING_ENABLE, 0};
    queue = clCreateCommandQueueWithProperties(context, device, properties.data(), &status);
    check(status);
}

void close_device() {
    check(clFinish(queue));
    check(clReleaseCommandQueue(queue));
    check(clReleaseContext(context));
}

std::mt19937 seeded(unsigned seed) {
    return std::mt19937(seed);
}

cl_mem new_buffer(size_t bytes) {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    check(status);
    return buffer;
}

void fill(cl_mem buffer, size_t bytes, float value) {
    check(clEnqueueFillBuffer(queue, buffer, &value, sizeof value, 0, bytes, 0, nullptr, nullptr));
    check(clFinish(queue));
}

cl_mem upload(size_t bytes, float value) {
    cl_mem buffer = new_buffer(bytes);
    fill(buffer, bytes, value);
    return buffer;
}

void copy(cl_mem from, cl_mem to, size_t bytes, size_t offset = 0) {
    check(clEnqueueCopyBuffer(queue, from, to, 0, offset, bytes, 0, nullptr, nullptr));
    check(clFinish(queue));
}

float read_first(cl_mem buffer) {
    float value = 0;
    check(
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, nullptr, nullptr));
    return value;
}

void release(cl_mem buffer) {
    check(clReleaseMemObject(buffer));
}

cl_mem slice(cl_mem parent, size_t offset, size_t bytes) {
    const cl_buffer_region region = {offset, bytes};
    cl_int status = CL_SUCCESS;
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    check(status);
    return part;
}

// A seismic gather is split into a header and traces. Cleanup forgets the header's sub-buffer,
// which keeps the whole gather alive.
void leak_seismic_header_slice_pins_gather() {
    for (int shot = 0; shot < 240; shot++) {
        cl_mem gather = upload(512 * KIB, shot);   // @leak_seismic_header_slice_pins_gather
        cl_mem header = slice(gather, 0, 4 * KIB); // @leak_seismic_header_slice_pins_gather
        cl_mem traces = slice(gather, 4 * KIB, 508 * KIB);
        read_first(header);
        read_first(traces);
        release(traces);
        release(gather);
        pace();
    }
}

// A tick feed passes one event variable to its upload and then to its download, and releases only
// the second event.
void leak_tickfeed_event_slot_reused() {
    std::vector<float> prices(4096, 100);
    const size_t n = prices.size() * sizeof(float);
    void *p = prices.data();
    cl_mem book = new_buffer(n);
    cl_event done = nullptr;
    for (int tick = 0; tick < 700; tick++) {
        prices[tick] += 0.25F;
        check(clEnqueueWriteBuffer(queue, book, CL_FALSE, 0, // @leak_tickfeed_event_slot_reused
                                   n, p, 0, nullptr, &done));
        check(clEnqueueReadBuffer(queue, book, CL_FALSE, 0, n, p, 0, nullptr, &done));
        check(clWaitForEvents(1, &done));
        check(clReleaseEvent(done));
        pace();
    }
    release(book);
}

void CL_CALLBACK count_retired(cl_command_queue /*queue*/, cl_uint count, void ** /*pointers*/,
                               void *total) {
    *static_cast<std::atomic<unsigned> *>(total) += count;
}

// A sonar adds a statistics callback to clEnqueueSVMFree. With a callback the freeing becomes the
// callback's job, and this one only counts.
void leak_sonar_free_callback_only_counts() {
    const size_t n = 384 * KIB;
    const cl_mem_flags rw = CL_MEM_READ_WRITE;
    std::atomic<unsigned> retired = 0;
    for (int ping = 0; ping < 260; ping++) {
        void *echo = clSVMAlloc(context, rw, n, 0); // @leak_sonar_free_callback_only_counts
        check(clEnqueueSVMMemFill(queue, echo, &ping, sizeof ping, n, 0, nullptr, nullptr));
        check(clEnqueueSVMFree(queue, 1, &echo, count_retired, &retired, 0, nullptr, nullptr));
        check(clFinish(queue));
        pace();
    }
    printf("%u pings\n", retired.load());
}

class Field {
  public:
    explicit Field(size_t bytes) {
        memory = upload(bytes, 0); // @leak_glacier_move_assignment_drops_field
    }
    Field(const Field &) = delete;
    Field &operator=(const Field &) = delete;
    Field &operator=(Field &&other) noexcept {
        memory = std::exchange(other.memory, nullptr);
        return *this;
    }
    ~Field() {
        if (memory)
            clReleaseMemObject(memory);
    }
    [[nodiscard]] cl_mem get() const {
        return memory;
    }

  private:
    cl_mem memory;
};

// An ice model owns its fields through a wrapper whose move assignment overwrites the old handle.
void leak_glacier_move_assignment_drops_field() {
    const size_t bytes = 400 * KIB;
    Field thickness(bytes); // @leak_glacier_move_assignment_drops_field
    for (int year = 0; year < 300; year++) {
        Field next(bytes); // @leak_glacier_move_assignment_drops_field
        copy(thickness.get(), next.get(), bytes);
        thickness = std::move(next);
        pace();
    }
}

class Cheque {
  public:
    explicit Cheque(unsigned skew)
        : scan(upload(MIB, 1)) { // @leak_cheque_constructor_throws_after_upload
        if (skew > 16)
            throw std::invalid_argument("the scan is too crooked");
        code_line = upload(64 * KIB, 0);
    }
    Cheque(const Cheque &) = delete;
    Cheque &operator=(const Cheque &) = delete;
    ~Cheque() {
        clReleaseMemObject(code_line);
        clReleaseMemObject(scan);
    }
    void recognise() {
        copy(scan, code_line, 64 * KIB);
        read_first(code_line);
    }

  private:
    cl_mem scan;
    cl_mem code_line = nullptr;
};

// A cheque reader rejects crooked scans by throwing from a constructor. The destructor then never
// runs, and the scan stays on the device.
void leak_cheque_constructor_throws_after_upload() {
    auto random = seeded(5);
    int rejected = 0;
    for (int item = 0; item < 500; item++) {
        try {
            Cheque cheque(random() % 20); // @leak_cheque_constructor_throws_after_upload
            cheque.recognise();
        } catch (const std::invalid_argument &) {
            rejected++;
        }
        pace();
    }
    printf("%d rejected\n", rejected);
}

cl_kernel find_effect(cl_program library, const std::string &wanted) {
    std::array<cl_kernel, 3> all{};
    cl_kernel *k = all.data();
    check(clCreateKernelsInProgram(library, 3, k, nullptr)); // @leak_pedalboard_unchosen_kernels
    for (cl_kernel kernel : all) {
        std::array<char, 64> name{};
        check(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr));
        if (wanted == name.data())
            return kernel;
    }
    throw std::invalid_argument("no such effect");
}

// An audio effect is looked up by making all of a program's kernels. Only the match is released.
void leak_pedalboard_unchosen_kernels() {
    const char *source = "kernel void boost(global float *x) { x[get_global_id(0)] *= 2; }"
                         "kernel void invert(global float *x) { x[get_global_id(0)] *= -1; }"
                         "kernel void mute(global float *x) { x[get_global_id(0)] = 0; }";
    cl_int status = CL_SUCCESS;
    cl_program library = clCreateProgramWithSource(context, 1, &source, nullptr, &status);
    check(status);
    check(clBuildProgram(library, 1, &device, "", nullptr, nullptr));
    const size_t samples = 2048;
    cl_mem audio = upload(samples * sizeof(float), 0.5F);
    for (int block = 0; block < 350; block++) {
        cl_kernel effect = find_effect(library, "invert"); // @leak_pedalboard_unchosen_kernels
        check(clSetKernelArg(effect, 0, sizeof(cl_mem), &audio));
        check(clEnqueueNDRangeKernel(queue, effect, 1, nullptr, &samples, nullptr, 0, nullptr,
                                     nullptr));
        read_first(audio);
        check(clReleaseKernel(effect));
        pace();
    }
    release(audio);
    check(clReleaseProgram(library));
}

void match_fingerprint(cl_mem gallery) {
    thread_local cl_mem scratch = nullptr;
    if (!scratch)
        scratch = new_buffer(768 * KIB); // @leak_turnstile_scratch_outlives_thread
    copy(gallery, scratch, 768 * KIB);
    read_first(scratch);
}

// A matcher keeps scratch per thread, as suits a pool. The server starts a thread per connection.
void leak_turnstile_scratch_outlives_thread() {
    cl_mem gallery = upload(768 * KIB, 3);
    for (int visitor = 0; visitor < 140; visitor++) {
        std::thread connection([gallery] {
            for (int attempt = 0; attempt < 3; attempt++) {
                match_fingerprint(gallery); // @leak_turnstile_scratch_outlives_thread
                pace();
            }
        });
        connection.join();
    }
    release(gallery);
}

// A bounded tile cache trims its oldest entries. A redrawn tile is stored with emplace, which
// ignores the new buffer if the key is still there.
void leak_seachart_emplace_ignores_redraw() {
    auto random = seeded(8);
    std::map<unsigned, cl_mem> tiles;
    std::deque<unsigned> order;
    for (int update = 0; update < 600; update++) {
        const unsigned key = random() % 96;
        cl_mem drawn = upload(256 * KIB, update); // @leak_seachart_emplace_ignores_redraw
        if (tiles.emplace(key, drawn).second)
            order.push_back(key);
        read_first(tiles.at(key));
        if (order.size() > 40) {
            release(tiles.at(order.front()));
            tiles.erase(order.front());
            order.pop_front();
        }
        pace();
    }
    for (const auto &entry : tiles)
        release(entry.second);
}

// A synthesiser loads each of 88 piano notes when it is first played. The outer notes are rare.
void healthy_piano_notes_loaded_when_struck() {
    auto random = seeded(9);
    std::normal_distribution<double> pitch(44, 16);
    std::array<cl_mem, 88> notes{};
    cl_mem mix = new_buffer(128 * KIB);
    for (int beat = 0; beat < 800; beat++) {
        const int key = std::clamp(static_cast<int>(pitch(random)), 0, 87);
        if (!notes[key])
            notes[key] = upload(MIB, key);
        copy(notes[key], mix, 128 * KIB);
        pace();
    }
    for (cl_mem note : notes)
        if (note)
            release(note);
    release(mix);
}

// A dashcam holds its last 240 frames, so memory rises until the window is full.
void healthy_dashcam_window_fills_then_rolls() {
    std::deque<cl_mem> window;
    for (int frame = 0; frame < 620; frame++) {
        window.push_back(upload(360 * KIB, frame));
        if (window.size() > 240) {
            release(window.front());
            window.pop_front();
        }
        if (frame % 200 == 199)
            read_first(window.front());
        pace();
    }
    for (cl_mem frame : window)
        release(frame);
}

// A read aligner replaces its workspace with a larger one whenever a read sets a length record.
void healthy_nanopore_workspace_follows_record() {
    auto random = seeded(11);
    std::lognormal_distribution<double> length(6.0, 1.3);
    size_t capacity = 64 * KIB;
    cl_mem workspace = new_buffer(capacity);
    for (int read = 0; read < 600; read++) {
        const size_t bytes = KIB * std::clamp<size_t>(length(random), 1, 64 * KIB);
        if (bytes > capacity) {
            release(workspace);
            capacity = bytes + bytes / 4;
            workspace = new_buffer(capacity);
        }
        fill(workspace, bytes, read);
        pace();
    }
    release(workspace);
}

struct Parcel {
    cl_mem photo;
    std::atomic<int> *pending;
};

void CL_CALLBACK parcel_done(cl_event event, cl_int /*status*/, void *data) {
    auto *parcel = static_cast<Parcel *>(data);
    clReleaseMemObject(parcel->photo);
    clReleaseEvent(event);
    --*parcel->pending;
    delete parcel;
}

// A parcel sorter never releases in its loop: each completion callback frees its photo and event.
void healthy_parcel_callbacks_own_cleanup() {
    std::atomic<int> pending = 0;
    for (int item = 0; item < 500; item++) {
        cl_mem photo = new_buffer(MIB);
        cl_event done = nullptr;
        check(clEnqueueFillBuffer(queue, photo, &item, sizeof item, 0, MIB, 0, nullptr, &done));
        pending++;
        check(clSetEventCallback(done, CL_COMPLETE, parcel_done, new Parcel{photo, &pending}));
        check(clFlush(queue));
        if (pending > 32)
            check(clFinish(queue));
        pace();
    }
    check(clFinish(queue));
    while (pending > 0)
        std::this_thread::yield();
}

// An adjoint solver stores every forward state, then uses and frees them in reverse order.
void healthy_aquifer_adjoint_unwinds_states() {
    const size_t bytes = 448 * KIB;
    cl_mem gradient = upload(bytes, 0);
    std::vector<cl_mem> states = {upload(bytes, 1)};
    for (int step = 0; step < 320; step++) {
        cl_mem next = new_buffer(bytes);
        copy(states.back(), next, bytes);
        states.push_back(next);
        pace();
    }
    while (!states.empty()) {
        copy(states.back(), gradient, bytes);
        release(states.back());
        states.pop_back();
        pace();
    }
    read_first(gradient);
    release(gradient);
}

// A key-value store appends a segment per write batch and compacts them once there are 110.
void healthy_inventory_segments_compacted() {
    const size_t bytes = 320 * KIB;
    const size_t table_bytes = 16 * bytes;
    cl_mem table = upload(table_bytes, 0);
    std::vector<cl_mem> segments;
    for (int batch = 0; batch < 530; batch++) {
        segments.push_back(upload(bytes, batch));
        if (segments.size() == 110) {
            cl_mem merged = new_buffer(table_bytes);
            copy(table, merged, table_bytes);
            for (size_t i = 0; i < segments.size(); i++) {
                copy(segments[i], merged, bytes, i % 16 * bytes);
                release(segments[i]);
            }
            segments.clear();
            release(std::exchange(table, merged));
        }
        pace();
    }
    for (cl_mem segment : segments)
        release(segment);
    release(table);
}

// A bandwidth test keeps the events of its 300 trials per size, so that reading the timings does
// not disturb them.
void healthy_bandwidth_trials_read_afterwards() {
    for (const size_t bytes : {64 * KIB, 1024 * KIB}) {
        cl_mem from = upload(bytes, 1);
        cl_mem to = new_buffer(bytes);
        std::array<cl_event, 300> trials{};
        for (cl_event &trial : trials) {
            check(clEnqueueCopyBuffer(queue, from, to, 0, 0, bytes, 0, nullptr, &trial));
            pace();
        }
        check(clFinish(queue));
        cl_ulong best = CL_ULONG_MAX;
        for (cl_event trial : trials) {
            cl_ulong start = 0, end = 0;
            const size_t size = sizeof start;
            check(
                clGetEventProfilingInfo(trial, CL_PROFILING_COMMAND_START, size, &start, nullptr));
            check(clGetEventProfilingInfo(trial, CL_PROFILING_COMMAND_END, size, &end, nullptr));
            best = std::min(best, end - start);
            check(clReleaseEvent(trial));
        }
        printf("%zu bytes: %.0f ns\n", bytes, static_cast<double>(best));
        release(to);
        release(from);
    }
}

// A film scanner runs ahead of its slower encoder thread until a limit of 64 frames holds it back.
void healthy_telecine_backlog_meets_limit() {
    constexpr int FRAMES = 320;
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<cl_mem> backlog;
    std::thread encoder([&] {
        for (int frame = 0; frame < FRAMES; frame++) {
            std::unique_lock lock(mutex);
            changed.wait(lock, [&] { return !backlog.empty(); });
            cl_mem picture = backlog.front();
            backlog.pop_front();
            lock.unlock();
            changed.notify_all();
            for (int pass = 0; pass < 3; pass++) {
                read_first(picture);
                pace();
            }
            release(picture);
        }
    });
    for (int frame = 0; frame < FRAMES; frame++) {
        cl_mem picture = upload(MIB, frame);
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return backlog.size() < 64; });
        backlog.push_back(picture);
        lock.unlock();
        changed.notify_all();
        pace();
    }
    encoder.join();
}

} // namespace

int main(int argc, char **argv) {
    try {
        open_device();
        PROGRAM(leak_seismic_header_slice_pins_gather);
        PROGRAM(leak_tickfeed_event_slot_reused);
        PROGRAM(leak_sonar_free_callback_only_counts);
        PROGRAM(leak_glacier_move_assignment_drops_field);
        PROGRAM(leak_cheque_constructor_throws_after_upload);
        PROGRAM(leak_pedalboard_unchosen_kernels);
        PROGRAM(leak_turnstile_scratch_outlives_thread);
        PROGRAM(leak_seachart_emplace_ignores_redraw);
        PROGRAM(healthy_piano_notes_loaded_when_struck);
        PROGRAM(healthy_dashcam_window_fills_then_rolls);
        PROGRAM(healthy_nanopore_workspace_follows_record);
        PROGRAM(healthy_parcel_callbacks_own_cleanup);
        PROGRAM(healthy_aquifer_adjoint_unwinds_states);
        PROGRAM(healthy_inventory_segments_compacted);
        PROGRAM(healthy_bandwidth_trials_read_afterwards);
        PROGRAM(healthy_telecine_backlog_meets_limit);
        close_device();
    } catch (const std::exception &error) {
        fprintf(stderr, "%s\n", error.what());
        return 1;
    }
    return 0;
}
