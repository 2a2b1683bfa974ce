// Services, simulations and pipelines on the OpenCL C API.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "../pace.h"

namespace {

constexpr size_t KIB = 1024;

const char *const SOURCE = R"(
kernel void gain(global const float *in, global float *out) {
    size_t i = get_global_id(0);
    out[i] = 0.5f * in[i] + 1.0f;
}
kernel void smooth(global const float *in, global float *out) {
    size_t i = get_global_id(0), n = get_global_size(0);
    out[i] = (in[(i + n - 1) % n] + in[i] + in[(i + 1) % n]) / 3.0f;
}
kernel void accumulate(global const float *in, global float *out) {
    size_t i = get_global_id(0);
    out[i] += in[i];
}
)";

void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        abort();
    }
}

std::mt19937 seeded(unsigned seed) {
    return std::mt19937(seed);
}

struct ReleaseMemory {
    void operator()(cl_mem memory) const {
        check(clReleaseMemObject(memory));
    }
};
using Memory = std::unique_ptr<std::remove_pointer_t<cl_mem>, ReleaseMemory>;

// The first device, with a queue and the kernels of SOURCE.
struct Engine {
    cl_device_id device = nullptr;
    cl_context context = nullptr;
    cl_command_queue queue = nullptr;
    cl_program program = nullptr;
    cl_kernel gain = nullptr;
    cl_kernel smooth = nullptr;
    cl_kernel accumulate = nullptr;

    Engine() {
        cl_platform_id platform = nullptr;
        cl_int status = CL_SUCCESS;
        check(clGetPlatformIDs(1, &platform, nullptr));
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
        context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
        check(status);
        queue = new_queue();
        const char *source = SOURCE;
        program = clCreateProgramWithSource(context, 1, &source, nullptr, &status);
        check(status);
        check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
        gain = new_kernel("gain");
        smooth = new_kernel("smooth");
        accumulate = new_kernel("accumulate");
    }
    Engine(const Engine &) = delete;
    Engine &operator=(const Engine &) = delete;
    ~Engine() {
        clFinish(queue);
        for (cl_kernel kernel : {gain, smooth, accumulate})
            clReleaseKernel(kernel);
        clReleaseProgram(program);
        clReleaseCommandQueue(queue);
        clReleaseContext(context);
    }

    cl_command_queue new_queue(cl_queue_properties flags = 0) const {
        const cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, flags, 0};
        cl_int status = CL_SUCCESS;
        cl_command_queue made =
            clCreateCommandQueueWithProperties(context, device, properties, &status);
        check(status);
        return made;
    }

    cl_kernel new_kernel(const char *name) const {
        cl_int status = CL_SUCCESS;
        cl_kernel made = clCreateKernel(program, name, &status);
        check(status);
        return made;
    }

    // A buffer of `count` floats, all equal to `value`.
    cl_mem upload(size_t count, float value = 0) const {
        std::vector<float> host(count, value);
        cl_int status = CL_SUCCESS;
        cl_mem made = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                                     count * sizeof(float), host.data(), &status);
        check(status);
        return made;
    }

    void run(cl_kernel kernel, cl_mem in, cl_mem out, size_t count) const {
        launch(queue, kernel, in, out, count);
    }

    static void launch(cl_command_queue on, cl_kernel kernel, cl_mem in, cl_mem out, size_t count,
                       cl_event *done = nullptr) {
        const size_t group = 64;
        check(clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<void *>(&in)));
        check(clSetKernelArg(kernel, 1, sizeof(cl_mem), static_cast<void *>(&out)));
        check(clEnqueueNDRangeKernel(on, kernel, 1, nullptr, &count, &group, 0, nullptr, done));
    }

    // Waits for the queue and returns the buffer's first float.
    float first(cl_mem buffer) const {
        float value = 0;
        check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, nullptr,
                                  nullptr));
        return value;
    }
};

cl_mem slice(cl_mem parent, size_t offset, size_t count) {
    const cl_buffer_region region{offset * sizeof(float), count * sizeof(float)};
    cl_int status = CL_SUCCESS;
    cl_mem made = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    check(status);
    return made;
}

// Releases each sweep but not the sub-buffer of its near range, which keeps the sweep alive.
void leak_radar_near_range_window() {
    Engine engine;
    const size_t gates = 32 * KIB;
    const size_t near_gates = 4 * KIB;
    Memory clutter(engine.upload(near_gates));
    for (int turn = 0; turn < 400; turn++) {
        cl_mem sweep = engine.upload(gates, float(turn % 5)); // @leak_radar_near_range_window
        cl_mem near_range = slice(sweep, 0, near_gates);      // @leak_radar_near_range_window
        engine.run(engine.accumulate, near_range, clutter.get(), near_gates);
        check(clFinish(engine.queue));
        check(clReleaseMemObject(sweep));
        pace();
    }
    printf("clutter %.0f\n", engine.first(clutter.get()));
}

float calibrate(const Engine &engine, cl_mem readings, size_t count) {
    Memory calibrated(engine.upload(count));
    engine.run(engine.gain, readings, calibrated.get(), count);
    const float level = engine.first(calibrated.get());
    if (level > 46)
        throw std::range_error("the sensor is saturated");
    return level;
}

// A saturated scan throws past the release of its input.
void leak_spectrometer_saturated_scans() {
    Engine engine;
    auto random = seeded(11);
    int rejected = 0;
    for (int scan = 0; scan < 700; scan++) {
        const size_t count = (16 + random() % 48) * KIB;
        const auto light = float(random() % 100);
        try {
            cl_mem raw = engine.upload(count, light); // @leak_spectrometer_saturated_scans
            calibrate(engine, raw, count);
            check(clReleaseMemObject(raw));
        } catch (const std::range_error &) {
            rejected++;
        }
        pace();
    }
    printf("%d scans rejected\n", rejected);
}

// Two queues hand over through an event, and each new one overwrites the last unreleased.
void leak_tide_handover_fence() {
    Engine engine;
    const size_t cells = 8 * KIB;
    cl_command_queue readback = engine.new_queue();
    Memory inflow(engine.upload(cells, 0.25f));
    Memory height(engine.upload(cells));
    cl_event fence = nullptr;
    float gauge = 0;
    for (int step = 0; step < 900; step++) {
        cl_command_queue q = engine.queue;
        engine.run(engine.accumulate, inflow.get(), height.get(), cells);
        check(clEnqueueMarkerWithWaitList(q, 0, nullptr, &fence)); // @leak_tide_handover_fence
        check(clFlush(q));
        check(clEnqueueReadBuffer(readback, height.get(), CL_TRUE, 0, sizeof gauge, &gauge, 1,
                                  &fence, nullptr));
        pace();
    }
    check(clReleaseEvent(fence));
    check(clFinish(readback));
    check(clReleaseCommandQueue(readback));
    printf("gauge %.2f\n", gauge);
}

// Shares a memory object by adding a reference of its own.
class SharedImage {
  public:
    explicit SharedImage(cl_mem image) : image_(image) {
        check(clRetainMemObject(image_));
    }
    SharedImage(const SharedImage &other) : SharedImage(other.image_) {
    }
    SharedImage &operator=(const SharedImage &) = delete;
    ~SharedImage() {
        clReleaseMemObject(image_);
    }
    cl_mem get() const {
        return image_;
    }

  private:
    cl_mem image_;
};

cl_mem new_image(const Engine &engine, size_t side) {
    const cl_image_format format{CL_RGBA, CL_UNORM_INT8};
    cl_image_desc shape{};
    shape.image_type = CL_MEM_OBJECT_IMAGE2D;
    shape.image_width = side;
    shape.image_height = side;
    cl_int status = CL_SUCCESS;
    cl_mem made =
        clCreateImage(engine.context, CL_MEM_READ_WRITE, &format, &shape, nullptr, &status);
    check(status);
    return made;
}

// Wraps each new image in a class that retains it, so the creator's reference is never dropped.
void leak_caption_layer_retained_twice() {
    Engine engine;
    const size_t side = 192;
    const size_t origin[] = {0, 0, 0};
    const size_t region[] = {side, side, 1};
    Memory screen(new_image(engine, side));
    int captions = 0;
    std::deque<SharedImage> shown;
    for (int frame = 0; frame < 720; frame++) {
        if (frame % 4 == 0) {
            SharedImage layer(new_image(engine, side)); // @leak_caption_layer_retained_twice
            const float colour[] = {float(captions++ % 10) / 10, 1, 1, 1};
            check(clEnqueueFillImage(engine.queue, layer.get(), colour, origin, region, 0, nullptr,
                                     nullptr));
            shown.push_back(layer);
            if (shown.size() > 2)
                shown.pop_front();
        }
        for (const SharedImage &layer : shown)
            check(clEnqueueCopyImage(engine.queue, layer.get(), screen.get(), origin, origin,
                                     region, 0, nullptr, nullptr));
        check(clFinish(engine.queue));
        pace();
    }
    printf("%d captions\n", captions);
}

// Each request runs on a new thread, whose thread-local queue nobody releases.
void leak_quote_server_thread_local_queue() {
    Engine engine;
    const size_t paths = 4 * KIB;
    double total = 0;
    auto price = [&](float spot) {
        thread_local cl_command_queue own = nullptr;
        if (!own)
            own = engine.new_queue(); // @leak_quote_server_thread_local_queue
        Memory spots(engine.upload(paths, spot));
        Memory payoffs(engine.upload(paths));
        Engine::launch(own, engine.gain, spots.get(), payoffs.get(), paths);
        check(clFinish(own));
        total += engine.first(payoffs.get());
    };
    for (int request = 0; request < 300; request++) {
        std::thread(price, float(90 + request % 20)).join();
        pace();
    }
    printf("quoted %.1f\n", total);
}

std::string name_of(cl_kernel kernel) {
    std::array<char, 64> name{};
    check(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr));
    return name.data();
}

// Makes all of the program's kernels to find one by name, and releases only that one.
void leak_effect_rack_spare_kernels() {
    Engine engine;
    const size_t samples = 2 * KIB;
    Memory dry(engine.upload(samples, 3));
    Memory wet(engine.upload(samples));
    cl_program rack = engine.program;
    double level = 0;
    for (int block = 0; block < 500; block++) {
        const std::string wanted = block % 3 ? "gain" : "smooth";
        cl_kernel all[3] = {};
        check(clCreateKernelsInProgram(rack, 3, all, nullptr)); // @leak_effect_rack_spare_kernels
        for (cl_kernel effect : all) {
            if (name_of(effect) != wanted)
                continue;
            engine.run(effect, dry.get(), wet.get(), samples);
            level += engine.first(wet.get());
            check(clReleaseKernel(effect));
        }
        pace();
    }
    printf("level %.1f\n", level);
}

float *shared_floats(const Engine &engine, size_t count) {
    void *block = clSVMAlloc(engine.context, CL_MEM_READ_WRITE, count * sizeof(float), 0);
    check(block ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
    return static_cast<float *>(block);
}

// Reallocates the shared contact list whenever its length changes, without freeing the old one.
void leak_granular_contacts_svm_resize() {
    Engine engine;
    auto random = seeded(23);
    float *forces = nullptr;
    size_t contacts = 0;
    int rebuilds = 0;
    for (int step = 0; step < 600; step++) {
        const size_t found = step % 5 ? contacts : (40 + random() % 16) * KIB;
        if (found != contacts) {
            forces = shared_floats(engine, found); // @leak_granular_contacts_svm_resize
            contacts = found;
            rebuilds++;
        }
        const float preload = 2;
        const size_t group = 64;
        check(clEnqueueSVMMemFill(engine.queue, forces, &preload, sizeof preload,
                                  contacts * sizeof(float), 0, nullptr, nullptr));
        check(clSetKernelArgSVMPointer(engine.gain, 0, forces));
        check(clSetKernelArgSVMPointer(engine.gain, 1, forces));
        check(clEnqueueNDRangeKernel(engine.queue, engine.gain, 1, nullptr, &contacts, &group, 0,
                                     nullptr, nullptr));
        check(clFinish(engine.queue));
        pace();
    }
    clSVMFree(engine.context, forces);
    printf("%d rebuilds\n", rebuilds);
}

struct Call {
    Memory echo;
    int packets_left = 0;
    std::function<void()> on_hold_timeout;
};

// A call that was put on hold stores a handler that owns the call, so it outlives the hang-up.
void leak_switchboard_hold_handler_cycle() {
    Engine engine;
    auto random = seeded(37);
    const size_t taps = 16 * KIB;
    Memory packet(engine.upload(taps, 1));
    std::list<std::shared_ptr<Call>> calls;
    int held = 0;
    for (int tick = 0; tick < 700; tick++) {
        if (calls.size() < 8 && random() % 2) {
            auto call = std::make_shared<Call>();
            call->echo.reset(engine.upload(taps)); // @leak_switchboard_hold_handler_cycle
            call->packets_left = 4 + int(random() % 16);
            if (random() % 3 == 0) {
                call->on_hold_timeout = [call] { call->packets_left = 0; };
                held++;
            }
            calls.push_back(call);
        }
        for (const auto &call : calls) {
            engine.run(engine.accumulate, packet.get(), call->echo.get(), taps);
            call->packets_left--;
        }
        check(clFinish(engine.queue));
        calls.remove_if([](const auto &call) { return call->packets_left <= 0; });
        pace();
    }
    printf("%d calls were held\n", held);
}

// Keeps the most recently used terrain patches of varying size within a budget of 24 MiB.
void healthy_terrain_patches_byte_budget() {
    struct Patch {
        unsigned id;
        size_t count;
        Memory heights;
    };
    Engine engine;
    auto random = seeded(41);
    const size_t budget = 24 * KIB * KIB / sizeof(float);
    Memory view(engine.upload(4 * KIB));
    std::list<Patch> cache;
    size_t used = 0;
    int misses = 0;
    for (unsigned frame = 0; frame < 800; frame++) {
        const unsigned id = frame / 2 + unsigned(random() % 40);
        auto hit = std::find_if(cache.begin(), cache.end(),
                                [id](const Patch &patch) { return patch.id == id; });
        if (hit != cache.end()) {
            cache.splice(cache.begin(), cache, hit);
        } else {
            const size_t count = (16 * KIB) << (id % 3);
            for (; used + count > budget; cache.pop_back())
                used -= cache.back().count;
            cache.push_front({id, count, Memory(engine.upload(count, float(id % 7)))});
            used += count;
            misses++;
        }
        engine.run(engine.smooth, cache.front().heights.get(), view.get(), 4 * KIB);
        check(clFinish(engine.queue));
        pace();
    }
    printf("%d misses, %zu patches cached\n", misses, cache.size());
}

// Makes the correction table of each of a receiver's 48 channels when it is first tuned in.
void healthy_scanner_channel_tables_on_demand() {
    Engine engine;
    auto random = seeded(43);
    const size_t bins = 32 * KIB;
    std::array<Memory, 48> tables;
    double power = 0;
    for (int dwell = 0; dwell < 700; dwell++) {
        const size_t one = random() % tables.size();
        const size_t channel = std::min<size_t>(one, random() % tables.size());
        if (!tables[channel])
            tables[channel].reset(engine.upload(bins, float(channel)));
        Memory spectrum(engine.upload(bins, 1));
        engine.run(engine.accumulate, tables[channel].get(), spectrum.get(), bins);
        power += engine.first(spectrum.get());
        pace();
    }
    printf("power %.0f\n", power);
}

// Keeps the event of every launch of a trial, reads their timings together and releases them.
void healthy_kernel_timings_read_per_trial() {
    Engine engine;
    cl_command_queue timed = engine.new_queue(CL_QUEUE_PROFILING_ENABLE);
    Memory in(engine.upload(16 * KIB, 1));
    Memory out(engine.upload(16 * KIB));
    int measured = 0;
    for (size_t trial = 1; trial <= 6; trial++) {
        std::vector<cl_event> launches(150);
        for (cl_event &launch : launches) {
            Engine::launch(timed, engine.smooth, in.get(), out.get(), 2 * trial * KIB, &launch);
            pace();
        }
        check(clFinish(timed));
        for (cl_event launch : launches) {
            cl_ulong end = 0;
            check(clGetEventProfilingInfo(launch, CL_PROFILING_COMMAND_END, sizeof end, &end,
                                          nullptr));
            measured += end > 0;
            check(clReleaseEvent(launch));
        }
    }
    check(clReleaseCommandQueue(timed));
    printf("%d launches measured\n", measured);
}

// A plain diffusion solver that swaps two grids and makes a scratch grid for each report.
void healthy_kiln_wall_two_grids() {
    Engine engine;
    const size_t cells = 48 * KIB;
    Memory now(engine.upload(cells, 900));
    Memory next(engine.upload(cells));
    float reported = 0;
    for (int step = 0; step < 600; step++) {
        engine.run(engine.smooth, now.get(), next.get(), cells);
        std::swap(now, next);
        if (step % 25 == 0) {
            Memory scaled(engine.upload(cells));
            engine.run(engine.gain, now.get(), scaled.get(), cells);
            reported = engine.first(scaled.get());
        }
        check(clFinish(engine.queue));
        pace();
    }
    printf("reading %.1f\n", reported);
}

// One thread uploads slices and another frees them, through a mailbox of 32 places.
void healthy_tomography_slices_bounded_mailbox() {
    Engine engine;
    const size_t pixels = 48 * KIB;
    const int slices = 600;
    Memory volume(engine.upload(pixels));
    std::deque<Memory> mailbox;
    std::mutex mutex;
    std::condition_variable changed;
    std::thread reader([&] {
        for (int index = 0; index < slices; index++) {
            Memory projection(engine.upload(pixels, float(index % 4)));
            std::unique_lock<std::mutex> lock(mutex);
            changed.wait(lock, [&] { return mailbox.size() < 32; });
            mailbox.push_back(std::move(projection));
            changed.notify_all();
        }
    });
    for (int index = 0; index < slices; index++) {
        std::unique_lock<std::mutex> lock(mutex);
        changed.wait(lock, [&] { return !mailbox.empty(); });
        Memory projection = std::move(mailbox.front());
        mailbox.pop_front();
        changed.notify_all();
        lock.unlock();
        engine.run(engine.accumulate, projection.get(), volume.get(), pixels);
        check(clFinish(engine.queue));
        pace();
    }
    reader.join();
    printf("density %.0f\n", engine.first(volume.get()));
}

// Keeps at most 20 checkpoints: when they are full, drops every other and saves less often.
void healthy_orbit_checkpoints_thinned_out() {
    Engine engine;
    const size_t bodies = 64 * KIB;
    Memory velocity(engine.upload(bodies, 0.5f));
    Memory position(engine.upload(bodies));
    std::map<int, Memory> checkpoints;
    int interval = 4;
    for (int step = 0; step < 600; step++) {
        engine.run(engine.accumulate, velocity.get(), position.get(), bodies);
        if (checkpoints.size() == 20) {
            interval *= 2;
            for (auto it = checkpoints.begin(); it != checkpoints.end();)
                it = it->first % interval ? checkpoints.erase(it) : std::next(it);
        }
        if (step % interval == 0) {
            checkpoints[step].reset(engine.upload(bodies));
            check(clEnqueueCopyBuffer(engine.queue, position.get(), checkpoints[step].get(), 0, 0,
                                      bodies * sizeof(float), 0, nullptr, nullptr));
        }
        check(clFinish(engine.queue));
        pace();
    }
    printf("%zu checkpoints, %d steps apart\n", checkpoints.size(), interval);
}

// Loads an atlas of 120 templates one at a time, then compares every query against some of them.
void healthy_fingerprint_atlas_loaded_then_queried() {
    Engine engine;
    auto random = seeded(53);
    const size_t features = 32 * KIB;
    std::vector<Memory> atlas;
    for (int index = 0; index < 120; index++) {
        Memory raw(engine.upload(features, float(index)));
        atlas.emplace_back(engine.upload(features));
        engine.run(engine.gain, raw.get(), atlas.back().get(), features);
        check(clFinish(engine.queue));
        pace();
    }
    float best = 0;
    for (int query = 0; query < 400; query++) {
        Memory score(engine.upload(features));
        for (int probe = 0; probe < 3; probe++)
            engine.run(engine.accumulate, atlas[random() % atlas.size()].get(), score.get(),
                       features);
        best = std::max(best, engine.first(score.get()));
        pace();
    }
    printf("best score %.1f\n", best);
}

// Reuses one workspace, replaced when a longer read arrives, and cuts two views from it per read.
void healthy_read_aligner_high_water_workspace() {
    Engine engine;
    auto random = seeded(59);
    const size_t longest = 256 * KIB;
    Memory workspace;
    size_t capacity = 0;
    int replaced = 0;
    for (size_t read = 0; read < 500; read++) {
        const size_t length = std::min(longest, (1 + random() % (8 + read)) * KIB);
        if (length > capacity) {
            workspace.reset(engine.upload(2 * length, 1));
            capacity = length;
            replaced++;
        }
        Memory previous_row(slice(workspace.get(), 0, length));
        Memory current_row(slice(workspace.get(), capacity, length));
        engine.run(engine.gain, previous_row.get(), current_row.get(), length);
        check(clFinish(engine.queue));
        pace();
    }
    printf("workspace replaced %d times\n", replaced);
}

} // namespace

int main(int argc, char **argv) {
    PROGRAM(leak_radar_near_range_window);
    PROGRAM(leak_spectrometer_saturated_scans);
    PROGRAM(leak_tide_handover_fence);
    PROGRAM(leak_caption_layer_retained_twice);
    PROGRAM(leak_quote_server_thread_local_queue);
    PROGRAM(leak_effect_rack_spare_kernels);
    PROGRAM(leak_granular_contacts_svm_resize);
    PROGRAM(leak_switchboard_hold_handler_cycle);
    PROGRAM(healthy_terrain_patches_byte_budget);
    PROGRAM(healthy_scanner_channel_tables_on_demand);
    PROGRAM(healthy_kernel_timings_read_per_trial);
    PROGRAM(healthy_kiln_wall_two_grids);
    PROGRAM(healthy_tomography_slices_bounded_mailbox);
    PROGRAM(healthy_orbit_checkpoints_thinned_out);
    PROGRAM(healthy_fingerprint_atlas_loaded_then_queried);
    PROGRAM(healthy_read_aligner_high_water_workspace);
}
