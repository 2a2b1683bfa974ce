// Programs on the OpenCL C API and opencl.hpp: eight that leak and seven that are healthy.
#define CL_HPP_TARGET_OPENCL_VERSION 300
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "../pace.h"

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;

static const char *SOURCE = R"(
__kernel void scale(__global float *x, float gain) { x[get_global_id(0)] *= gain; }
__kernel void add(__global float *sum, __global const float *x, float weight) {
    sum[get_global_id(0)] += weight * x[get_global_id(0)];
}
__kernel void smooth(__global const float *x, __global float *y) {
    int i = get_global_id(0), last = get_global_size(0) - 1;
    y[i] = 0.5f * x[i] + 0.25f * (x[max(i - 1, 0)] + x[min(i + 1, last)]);
}
__kernel void halve(__global const float *x, __global float *y) {
    int i = get_global_id(0);
    y[i] = 0.5f * (x[2 * i] + x[2 * i + 1]);
}
__kernel void luma(__read_only image2d_t picture, __global float *y) {
    int i = get_global_id(0), width = get_image_width(picture);
    float4 p = read_imagef(picture, (int2)(i % width, i / width));
    y[i] = 0.3f * p.x + 0.59f * p.y + 0.11f * p.z;
}
)";

static void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        exit(1);
    }
}

static std::vector<float> samples(size_t count, unsigned seed) {
    std::minstd_rand rng(seed + 1);
    std::vector<float> values(count);
    for (float &value : values)
        value = (rng() % 10000) / 10000.0f;
    return values;
}

static cl_kernel kernel_named(const char *name) {
    cl_int status;
    cl_kernel kernel = clCreateKernel(program, name, &status);
    check(status);
    return kernel;
}

static cl_mem scratch(size_t count) {
    cl_int status;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4 * count, nullptr, &status);
    check(status);
    return buffer;
}

static void store(cl_mem buffer, const std::vector<float> &values) {
    size_t bytes = 4 * values.size();
    check(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, bytes, values.data(), 0, 0, 0));
}

static cl_mem upload(const std::vector<float> &values) {
    cl_mem buffer = scratch(values.size());
    store(buffer, values);
    return buffer;
}

template <class... Args> static void bind_args(cl_kernel kernel, Args... args) {
    cl_uint index = 0;
    (check(clSetKernelArg(kernel, index++, sizeof args, &args)), ...);
}

template <class... Args> static void launch(cl_kernel kernel, size_t count, Args... args) {
    bind_args(kernel, args...);
    check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &count, nullptr, 0, 0, 0));
}

static float first_value(cl_mem buffer, cl_command_queue on = queue) {
    float value;
    check(clEnqueueReadBuffer(on, buffer, CL_TRUE, 0, sizeof value, &value, 0, 0, 0));
    return value;
}

// Builds a pyramid of each aerial strip. The clean-up loop starts at level 1, as if level 0
// were the caller's, but that level is made here too.
static void leak_pyramid_skips_base_level() {
    const size_t n = 1 << 18;
    cl_kernel smooth = kernel_named("smooth"), halve = kernel_named("halve");
    cl_mem strip = scratch(n);
    float total = 0;
    for (int index = 0; index < 80; index++) {
        store(strip, samples(n, index));
        cl_mem levels[4];
        for (int level = 0; level < 4; level++) {
            size_t count = n >> level;
            size_t bytes = 4 * count;
            cl_mem m = clCreateBuffer(context, 0, bytes, 0, 0); /* @leak_pyramid_skips_base_level */
            levels[level] = m;
            launch(level ? halve : smooth, count, level ? levels[level - 1] : strip, levels[level]);
        }
        total += first_value(levels[3]);
        for (int level = 1; level < 4; level++)
            clReleaseMemObject(levels[level]);
        pace();
    }
    printf("%f\n", total);
    clReleaseMemObject(strip);
    clReleaseKernel(smooth);
    clReleaseKernel(halve);
    other_work();
}

// Smooths each block of an ECG in buffers that are made and released per block.
static void healthy_ecg_filter_releases_each_block() {
    const size_t n = 200000;
    cl_kernel smooth = kernel_named("smooth");
    float total = 0;
    for (int block = 0; block < 150; block++) {
        cl_mem raw = upload(samples(n, block)), clean = scratch(n);
        launch(smooth, n, raw, clean);
        total += first_value(clean);
        clReleaseMemObject(raw);
        clReleaseMemObject(clean);
        pace();
    }
    printf("%f\n", total);
    clReleaseKernel(smooth);
    other_work();
}

// Mixes audio blocks, with the kernel waiting on the upload's event. The same variable then
// receives the kernel's event, so the upload's is never released.
static void leak_mixer_overwrites_upload_event() {
    size_t n = 4096;
    cl_kernel add = kernel_named("add");
    cl_mem bus = upload(std::vector<float>(n)), in = scratch(n);
    bind_args(add, bus, in, 0.01f);
    auto send = [q = queue, b = 4 * n, in](const float *p, cl_event *e) {
        clEnqueueWriteBuffer(q, in, 0, 0, b, p, 0, 0, e); /* @leak_mixer_overwrites_upload_event */
    };
    for (int block = 0; block < 800; block++) {
        std::vector<float> voice = samples(n, block);
        cl_event event;
        send(voice.data(), &event);
        cl_event after[] = {event};
        check(clEnqueueNDRangeKernel(queue, add, 1, nullptr, &n, nullptr, 1, after, &event));
        check(clWaitForEvents(1, &event));
        clReleaseEvent(event);
        pace();
    }
    printf("%f\n", first_value(bus));
    clReleaseMemObject(bus);
    clReleaseMemObject(in);
    clReleaseKernel(add);
    other_work();
}

// Times the steps of a heat solver. Events pile up for 128 steps, and are then read and released.
static void healthy_heat_solver_harvests_timing_events() {
    size_t n = 1 << 16;
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    cl_command_queue timed = clCreateCommandQueueWithProperties(context, device, properties, 0);
    cl_kernel smooth = kernel_named("smooth");
    cl_mem now = upload(samples(n, 4)), next = scratch(n);
    std::vector<cl_event> events;
    cl_ulong busy = 0;
    auto harvest = [&] {
        check(clFinish(timed));
        for (cl_event event : events) {
            cl_ulong start, end;
            clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, 0);
            clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, 0);
            busy += end - start;
            clReleaseEvent(event);
        }
        events.clear();
    };
    for (int step = 0; step < 700; step++) {
        bind_args(smooth, now, next);
        check(clEnqueueNDRangeKernel(timed, smooth, 1, 0, &n, 0, 0, 0, &events.emplace_back()));
        std::swap(now, next);
        if (events.size() == 128)
            harvest();
        pace();
    }
    harvest();
    printf("%f in %.1f ms\n", first_value(now), busy / 1e6);
    clReleaseMemObject(now);
    clReleaseMemObject(next);
    clReleaseKernel(smooth);
    clReleaseCommandQueue(timed);
    other_work();
}

// Calibrates CT slices through a C++ wrapper. It wraps a new handle with retain set to true,
// so the wrapper's release leaves one reference.
static void leak_wrapper_retains_new_handle() {
    const size_t n = 512 * 512;
    cl::Kernel scale(kernel_named("scale"));
    cl::CommandQueue commands(queue, true);
    float total = 0;
    for (int index = 0; index < 90; index++) {
        std::vector<float> slice = samples(n, index);
        cl_mem raw = clCreateBuffer(context, 0, 4 * n, 0, 0); /* @leak_wrapper_retains_new_handle */
        store(raw, slice);
        cl::Buffer density(raw, true);
        scale.setArg(0, density);
        scale.setArg(1, 1000.0f);
        commands.enqueueNDRangeKernel(scale, cl::NullRange, cl::NDRange(n));
        commands.enqueueReadBuffer(density, CL_TRUE, 0, 4 * n, slice.data());
        total += slice[n / 2];
        pace();
    }
    printf("%f\n", total);
    other_work();
}

// Scores loan portfolios with opencl.hpp objects. Bad requests throw, and unwinding releases all.
static void healthy_risk_requests_unwind_through_wrappers() {
    cl::Context shared(context, true);
    cl::CommandQueue commands(queue, true);
    cl::Program library(program, true);
    int refused = 0;
    float total = 0;
    for (int request = 0; request < 140; request++) {
        try {
            std::vector<float> loans = samples(65536 * (1 + request % 4), request);
            cl::Buffer exposure(shared, CL_MEM_COPY_HOST_PTR, 4 * loans.size(), loans.data());
            cl::KernelFunctor<cl::Buffer, float> scale(library, "scale");
            if (loans[100] < 0.2f)
                throw std::invalid_argument("no rating");
            scale(cl::EnqueueArgs(commands, cl::NDRange(loans.size())), exposure, 0.45f).wait();
            total += first_value(exposure());
        } catch (const std::invalid_argument &) {
            refused++;
        }
        pace();
    }
    printf("%f, %d refused\n", total, refused);
    other_work();
}

// Meters video frames. A frame that is too dark takes an early return, which skips the release
// of its image.
static void leak_dark_frames_skip_release() {
    const size_t side = 512, n = side * side;
    cl_kernel luma = kernel_named("luma");
    cl_mem grey = scratch(n);
    const cl_image_format rgba = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc desc = {};
    desc.image_type = CL_MEM_OBJECT_IMAGE2D;
    desc.image_width = desc.image_height = side;
    const cl_mem_flags f = CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
    auto meter = [&](void *p) {
        cl_mem frame;
        frame = clCreateImage(context, f, &rgba, &desc, p, 0); /* @leak_dark_frames_skip_release */
        launch(luma, n, frame, grey);
        float level = first_value(grey);
        if (level < 0.3f)
            return 0.0f;
        clReleaseMemObject(frame);
        return level;
    };
    std::mt19937 rng(7);
    float total = 0;
    for (int index = 0; index < 200; index++) {
        std::vector<unsigned char> pixels(4 * n, rng() % 256);
        total += meter(pixels.data());
        pace();
    }
    printf("%f\n", total);
    clReleaseMemObject(grey);
    clReleaseKernel(luma);
    other_work();
}

// A decoder thread uploads sonar pings for a slower consumer. The backlog builds up, but stops
// at 24, where the decoder waits.
static void healthy_sonar_pipeline_with_back_pressure() {
    const size_t n = 1 << 18;
    const int pings = 140;
    std::deque<cl_mem> backlog;
    std::mutex lock;
    std::condition_variable changed;
    std::thread decoder([&] {
        std::vector<float> ping = samples(n, 8);
        for (int index = 0; index < pings; index++) {
            ping[0] = index;
            cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * n, ping.data(), 0);
            std::unique_lock<std::mutex> held(lock);
            changed.wait(held, [&] { return backlog.size() < 24; });
            backlog.push_back(buffer);
            changed.notify_all();
        }
    });
    cl_kernel add = kernel_named("add");
    cl_mem stack = upload(std::vector<float>(n));
    for (int index = 0; index < pings; index++) {
        std::unique_lock<std::mutex> held(lock);
        changed.wait(held, [&] { return !backlog.empty(); });
        cl_mem ping = backlog.front();
        backlog.pop_front();
        changed.notify_all();
        held.unlock();
        launch(add, n, stack, ping, 1.0f / pings);
        check(clFinish(queue));
        clReleaseMemObject(ping);
        pace();
    }
    decoder.join();
    printf("%f\n", first_value(stack));
    clReleaseMemObject(stack);
    clReleaseKernel(add);
    other_work();
}

struct Effect {
    virtual float apply(cl_mem signal) = 0;
    virtual void shutdown() {
    }
    virtual ~Effect() = default;
};

// Makes an echo effect per clip. Its clean-up method is misspelled, so it overrides nothing and
// the base class's empty one runs.
static void leak_echo_cleanup_overrides_nothing() {
    static const size_t n = 192000;
    struct Echo : Effect {
        cl_kernel add;
        cl_mem tail;
        Echo(cl_kernel add, unsigned room) : add(add) {
            size_t b = 4 * n;
            tail = clCreateBuffer(context, 0, b, 0, 0); /* @leak_echo_cleanup_overrides_nothing */
            store(tail, samples(n, room));
        }
        float apply(cl_mem signal) override {
            launch(add, n, signal, tail, 0.3f);
            return first_value(signal);
        }
        // NOLINTNEXTLINE(bugprone-virtual-near-miss,readability-make-member-function-const)
        void shutDown() {
            clReleaseMemObject(tail);
        }
    };
    cl_kernel add = kernel_named("add");
    cl_mem signal = scratch(n);
    float total = 0;
    for (int clip = 0; clip < 100; clip++) {
        store(signal, samples(n, clip));
        std::unique_ptr<Effect> effect = std::make_unique<Echo>(add, clip % 7);
        total += effect->apply(signal);
        effect->shutdown();
        pace();
    }
    printf("%f\n", total);
    clReleaseMemObject(signal);
    clReleaseKernel(add);
    other_work();
}

// Smooths a spray of particles that keeps gaining members up to its emitter's limit. The buffers
// are replaced by larger ones when needed, and the old ones are released.
static void healthy_particle_spray_regrows_its_buffers() {
    cl_kernel smooth = kernel_named("smooth");
    const size_t burst = 32768, limit = 64 * burst;
    size_t count = 0, capacity = burst;
    cl_mem speed = scratch(capacity), spare = scratch(capacity);
    for (int frame = 0; frame < 90; frame++) {
        if (count < limit) {
            if (count + burst > capacity) {
                capacity += capacity / 2 + burst;
                cl_mem larger = scratch(capacity);
                check(clEnqueueCopyBuffer(queue, speed, larger, 0, 0, 4 * count, 0, 0, 0));
                clReleaseMemObject(speed);
                clReleaseMemObject(spare);
                speed = larger;
                spare = scratch(capacity);
            }
            std::vector<float> born = samples(burst, frame);
            check(
                clEnqueueWriteBuffer(queue, speed, 1, 4 * count, 4 * burst, born.data(), 0, 0, 0));
            count += burst;
        }
        launch(smooth, count, speed, spare);
        std::swap(speed, spare);
        check(clFinish(queue));
        pace();
    }
    printf("%f\n", first_value(speed));
    clReleaseMemObject(speed);
    clReleaseMemObject(spare);
    clReleaseKernel(smooth);
    other_work();
}

// Converts the units of meter readings per request. The kernel is meant to be made once, but the
// flag that says so is never set.
static void leak_lazy_kernel_made_every_call() {
    const size_t n = 8192;
    struct Converter {
        cl_kernel scale = nullptr;
        bool ready = false;
        void run(cl_mem readings, size_t count) {
            if (!ready)
                scale = clCreateKernel(program, "scale", 0); /* @leak_lazy_kernel_made_every_call */
            launch(scale, count, readings, 3.6f);
        }
        ~Converter() {
            clReleaseKernel(scale);
        }
    } converter;
    cl_mem readings = scratch(n);
    float total = 0;
    for (int request = 0; request < 600; request++) {
        store(readings, samples(n, request));
        converter.run(readings, n);
        total += first_value(readings);
        pace();
    }
    printf("%f\n", total);
    clReleaseMemObject(readings);
    other_work();
}

// Averages the traces of each seismic station, with an accumulator made at its first report.
// There are 60 stations, and all the accumulators are read and released in the end.
static void healthy_station_accumulators_made_on_demand() {
    const size_t n = 1 << 17;
    cl_kernel add = kernel_named("add");
    cl_mem trace = scratch(n);
    std::map<int, cl_mem> sums;
    std::mt19937 rng(12);
    for (int report = 0; report < 280; report++) {
        cl_mem &sum = sums[rng() % 60];
        if (!sum)
            sum = upload(std::vector<float>(n));
        store(trace, samples(n, report));
        launch(add, n, sum, trace, 1.0f);
        pace();
    }
    float total = 0;
    for (auto &[station, sum] : sums) {
        total += first_value(sum);
        clReleaseMemObject(sum);
    }
    printf("%f from %zu stations\n", total, sums.size());
    clReleaseMemObject(trace);
    clReleaseKernel(add);
    other_work();
}

// Streams a game world in pairs of chunks. The two hold each other by shared_ptr, so a pair that
// the player has left is never destroyed.
static void leak_world_chunks_own_their_neighbours() {
    const size_t n = 48 * 48 * 48;
    struct Chunk {
        cl::Buffer density;
        std::shared_ptr<Chunk> neighbour;
    };
    cl::Context world(context, true);
    cl::Kernel add(kernel_named("add"));
    auto load = [&](unsigned seed) {
        auto chunk = std::make_shared<Chunk>();
        cl::Buffer b(world, CL_MEM_READ_WRITE, 4 * n); /* @leak_world_chunks_own_their_neighbours */
        store(b(), samples(n, seed));
        chunk->density = std::move(b);
        return chunk;
    };
    std::deque<std::shared_ptr<Chunk>> visible;
    float total = 0;
    for (int step = 0; step < 90; step++) {
        auto ground = load(2 * step), sky = load(2 * step + 1);
        ground->neighbour = sky;
        sky->neighbour = ground;
        launch(add(), n, ground->density(), sky->density(), 0.1f);
        total += first_value(ground->density());
        visible.push_back(ground);
        if (visible.size() > 6)
            visible.pop_front();
        pace();
    }
    printf("%f\n", total);
    other_work();
}

// Weights the bands of each satellite scene through sub-buffers. The views and the scene are
// released once its work is queued, and the runtime frees them when that work ends.
static void healthy_satellite_bands_as_sub_buffers() {
    const size_t n = 1 << 16, bands = 6;
    cl_kernel add = kernel_named("add");
    cl_mem mosaic = upload(std::vector<float>(n));
    for (int index = 0; index < 90; index++) {
        cl_mem scene = upload(samples(bands * n, index));
        for (size_t band = 0; band < bands; band++) {
            cl_buffer_region region = {4 * n * band, 4 * n};
            cl_int status;
            cl_mem view =
                clCreateSubBuffer(scene, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
            check(status);
            launch(add, n, mosaic, view, 0.002f * (band + 1));
            clReleaseMemObject(view);
        }
        clReleaseMemObject(scene);
        pace();
    }
    printf("%f\n", first_value(mosaic));
    clReleaseMemObject(mosaic);
    clReleaseKernel(add);
    other_work();
}

// Evolves wing profiles held in shared virtual memory. The unfit half of each generation is
// erased from the population without clSVMFree.
static void leak_culled_genomes_never_freed() {
    const size_t n = 1 << 16, bytes = 4 * n;
    struct Wing {
        float *shape;
        float drag;
    };
    cl_kernel smooth = kernel_named("smooth");
    cl_mem noise = scratch(n);
    const cl_svm_mem_flags flags = CL_MEM_READ_WRITE;
    std::vector<Wing> population;
    unsigned births = 0;
    for (int generation = 0; generation < 60; generation++) {
        while (population.size() < 8) {
            void *p = clSVMAlloc(context, flags, bytes, 0); /* @leak_culled_genomes_never_freed */
            Wing wing = {static_cast<float *>(p), 0};
            store(noise, samples(n, births++));
            bind_args(smooth, noise);
            check(clSetKernelArgSVMPointer(smooth, 1, wing.shape));
            check(clEnqueueNDRangeKernel(queue, smooth, 1, nullptr, &n, nullptr, 0, 0, 0));
            check(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, wing.shape, bytes, 0, 0, 0));
            wing.drag = std::accumulate(wing.shape, wing.shape + n, 0.0f) / n;
            check(clEnqueueSVMUnmap(queue, wing.shape, 0, 0, 0));
            population.push_back(wing);
        }
        std::sort(population.begin(), population.end(),
                  [](const Wing &a, const Wing &b) { return a.drag < b.drag; });
        population.erase(population.begin() + 4, population.end());
        pace();
    }
    check(clFinish(queue));
    printf("%f\n", population[0].drag);
    for (Wing &wing : population)
        clSVMFree(context, wing.shape);
    clReleaseMemObject(noise);
    clReleaseKernel(smooth);
    other_work();
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    cl_int status;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    check(status);
    queue = clCreateCommandQueueWithProperties(context, device, nullptr, &status);
    check(status);
    program = clCreateProgramWithSource(context, 1, &SOURCE, nullptr, &status);
    check(status);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));

    PROGRAM(leak_pyramid_skips_base_level);
    PROGRAM(healthy_ecg_filter_releases_each_block);
    PROGRAM(leak_mixer_overwrites_upload_event);
    PROGRAM(healthy_heat_solver_harvests_timing_events);
    PROGRAM(leak_wrapper_retains_new_handle);
    PROGRAM(healthy_risk_requests_unwind_through_wrappers);
    PROGRAM(leak_dark_frames_skip_release);
    PROGRAM(healthy_sonar_pipeline_with_back_pressure);
    PROGRAM(leak_echo_cleanup_overrides_nothing);
    PROGRAM(healthy_particle_spray_regrows_its_buffers);
    PROGRAM(leak_lazy_kernel_made_every_call);
    PROGRAM(healthy_station_accumulators_made_on_demand);
    PROGRAM(leak_world_chunks_own_their_neighbours);
    PROGRAM(healthy_satellite_bands_as_sub_buffers);
    PROGRAM(leak_culled_genomes_never_freed);

    check(clFinish(queue));
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return 0;
}
