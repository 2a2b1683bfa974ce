#define CL_TARGET_OPENCL_VERSION 300
// Services, pipelines and solvers on the OpenCL C API.
#include "../pace.h"

#include <CL/cl.h>
#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr size_t KIB = 1024;

const char *const SOURCE = R"(
kernel void blend(global float *out, global const float *in, float weight) {
    size_t i = get_global_id(0);
    out[i] += weight * (in[i] - out[i]);
})";

void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        exit(1);
    }
}

// The context, one in-order queue and the kernel that all the programs use.
struct Device {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernel;
    std::mutex launching;

    Device() {
        cl_platform_id platform;
        cl_int status;
        check(clGetPlatformIDs(1, &platform, nullptr));
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr));
        context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, &status);
        check(status);
        queue = new_queue();
        const char *source = SOURCE;
        program = clCreateProgramWithSource(context, 1, &source, nullptr, &status);
        check(status);
        check(clBuildProgram(program, 1, &id, "", nullptr, nullptr));
        kernel = clCreateKernel(program, "blend", &status);
        check(status);
    }

    ~Device() {
        finish();
        clReleaseKernel(kernel);
        clReleaseProgram(program);
        clReleaseCommandQueue(queue);
        clReleaseContext(context);
    }

    cl_command_queue new_queue() const {
        const cl_queue_properties wanted[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
        cl_int status;
        cl_command_queue made = clCreateCommandQueueWithProperties(context, id, wanted, &status);
        check(status);
        return made;
    }

    cl_mem filled(size_t bytes, float value) const {
        cl_int status;
        cl_mem made = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, &status);
        check(status);
        check(
            clEnqueueFillBuffer(queue, made, &value, sizeof value, 0, bytes, 0, nullptr, nullptr));
        return made;
    }

    void blend(cl_mem out, cl_mem in, size_t bytes, float weight, cl_event *done = nullptr) {
        std::lock_guard<std::mutex> lock(launching);
        size_t count = bytes / sizeof(float), group = 64;
        check(clSetKernelArg(kernel, 0, sizeof out, &out));
        check(clSetKernelArg(kernel, 1, sizeof in, &in));
        check(clSetKernelArg(kernel, 2, sizeof weight, &weight));
        check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &count, &group, 0, nullptr, done));
    }

    float first(cl_mem buffer) const {
        float value;
        check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, nullptr,
                                  nullptr));
        return value;
    }

    void finish() const {
        check(clFinish(queue));
    }
};

using Shared = std::shared_ptr<_cl_mem>;

Shared share(cl_mem buffer) {
    return Shared(buffer, clReleaseMemObject);
}

void stack_gather(Device &device, cl_mem stack, size_t bytes, float amplitude) {
    cl_mem traces = device.filled(bytes, amplitude); // @leak_seismic_stack_clipped_gathers
    if (device.first(traces) > 0.85f)
        throw std::range_error("the gather is clipped");
    device.blend(stack, traces, bytes, 0.05f);
    device.finish();
    check(clReleaseMemObject(traces));
}

// Stacks seismic gathers. A clipped gather is rejected by an exception, which skips the release.
void leak_seismic_stack_clipped_gathers() {
    Device device;
    const size_t bytes = 1536 * KIB;
    Shared stack = share(device.filled(bytes, 0));
    std::mt19937 random(11);
    std::uniform_real_distribution<float> amplitude(0, 1);
    int rejected = 0;
    for (int shot = 0; shot < 420; shot++) {
        try {
            float peak = amplitude(random);
            stack_gather(device, stack.get(), bytes, peak); // @leak_seismic_stack_clipped_gathers
        } catch (const std::range_error &) {
            rejected++;
        }
        pace();
    }
    printf("%d gathers rejected\n", rejected);
}

// Smooths an order book in two launches a tick. Both write to one event variable, so only the
// second launch's event is released.
void leak_order_book_overwritten_event() {
    Device device;
    const size_t bytes = 32 * KIB;
    Shared quotes = share(device.filled(bytes, 100));
    Shared fast = share(device.filled(bytes, 0)), slow = share(device.filled(bytes, 0));
    for (int tick = 0; tick < 850; tick++) {
        cl_event done;
        cl_mem in = quotes.get();
        device.blend(fast.get(), in, bytes, 0.3f, &done); // @leak_order_book_overwritten_event
        device.blend(slow.get(), fast.get(), bytes, 0.02f, &done);
        check(clWaitForEvents(1, &done));
        check(clReleaseEvent(done));
        pace();
    }
    printf("slow average %.2f\n", device.first(slow.get()));
}

class VoxelGrid {
  public:
    explicit VoxelGrid(cl_mem owned) : cells(owned) {
    }
    VoxelGrid(VoxelGrid &&other) noexcept : cells(std::exchange(other.cells, nullptr)) {
    }
    VoxelGrid &operator=(VoxelGrid &&other) noexcept {
        cells = std::exchange(other.cells, nullptr);
        return *this;
    }
    ~VoxelGrid() {
        if (cells)
            clReleaseMemObject(cells);
    }
    cl_mem cells;
};

// Keeps an occupancy grid around a vehicle and recentres it every few metres. The wrapper's move
// assignment drops the old grid without releasing it.
void leak_lidar_grid_recentring() {
    Device device;
    const size_t bytes = 4 * MIB, scan_bytes = 512 * KIB;
    VoxelGrid grid(device.filled(bytes, 0)); // @leak_lidar_grid_recentring
    std::mt19937 random(12);
    std::uniform_real_distribution<float> speed(0.1f, 0.9f);
    float travelled = 0;
    for (int sweep = 0; sweep < 480; sweep++) {
        VoxelGrid scan(device.filled(scan_bytes, speed(random)));
        device.blend(grid.cells, scan.cells, scan_bytes, 0.2f);
        travelled += speed(random);
        if (travelled > 7) {
            VoxelGrid moved(device.filled(bytes, 0)); // @leak_lidar_grid_recentring
            check(clEnqueueCopyBuffer(device.queue, grid.cells, moved.cells, 64 * KIB, 0,
                                      bytes - 64 * KIB, 0, nullptr, nullptr));
            grid = std::move(moved);
            travelled = 0;
        }
        device.finish();
        pace();
    }
}

// An alignment service holds each result until its client collects it. Results of clients that
// went away never expire, and are released only when the service stops.
void leak_genome_aligner_uncollected_results() {
    Device device;
    Shared reference = share(device.filled(MIB, 3));
    std::map<int, Shared> results;
    std::multimap<int, int> collections;
    std::mt19937 random(13);
    for (int job = 0; job < 800; job++) {
        size_t bytes = (2 + random() % 14) * 64 * KIB;
        cl_mem scores = device.filled(bytes, 0); // @leak_genome_aligner_uncollected_results
        device.blend(scores, reference.get(), bytes, 0.5f);
        results[job] = share(scores);
        if (random() % 8 != 0)
            collections.emplace(job + 1 + int(random() % 25), job);
        while (!collections.empty() && collections.begin()->first <= job) {
            int ticket = collections.begin()->second;
            device.first(results.at(ticket).get());
            results.erase(ticket);
            collections.erase(collections.begin());
        }
        pace();
    }
}

cl_mem slice(cl_mem parent, size_t origin, size_t bytes) {
    cl_buffer_region region{origin, bytes};
    cl_int status;
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    check(status);
    return part;
}

// Splits each radio capture into channels. The clean-up loop skips the pilot channel, whose
// sub-buffer keeps the whole released capture alive.
void leak_radio_channelizer_pilot_slice() {
    Device device;
    const size_t width = 128 * KIB;
    Shared power = share(device.filled(width, 0));
    for (int block = 0; block < 190; block++) {
        std::array<cl_mem, 6> channels;
        cl_mem capture = device.filled(6 * width, block); // @leak_radio_channelizer_pilot_slice
        for (size_t c = 0; c < channels.size(); c++)
            channels[c] = slice(capture, c * width, width); // @leak_radio_channelizer_pilot_slice
        device.finish();
        device.first(channels[0]);
        for (size_t c = 1; c < channels.size(); c++)
            device.blend(power.get(), channels[c], width, 0.1f);
        device.finish();
        for (size_t c = 1; c < channels.size(); c++)
            check(clReleaseMemObject(channels[c]));
        check(clReleaseMemObject(capture));
        pace();
    }
}

class ContactPool {
  public:
    explicit ContactPool(cl_context owner) : context(owner) {
    }
    ~ContactPool() {
        for (auto &entry : idle)
            clSVMFree(context, entry.second);
    }
    void *take(size_t bytes) {
        size_t rounded = 64 * KIB;
        while (rounded < bytes)
            rounded *= 2;
        auto found = idle.find(rounded);
        if (found == idle.end())
            return clSVMAlloc(context, CL_MEM_READ_WRITE, rounded, 0); // @leak_granular_pool_bins
        void *block = found->second;
        idle.erase(found);
        return block;
    }
    void give(void *block, size_t bytes) {
        idle.emplace(bytes, block);
    }

  private:
    cl_context context;
    std::multimap<size_t, void *> idle;
};

// A granular flow simulation takes contact lists from a pool of shared virtual memory. The pool
// looks blocks up by rounded size but files them by requested size, so it almost never reuses one.
void leak_granular_pool_bins() {
    Device device;
    ContactPool pool(device.context);
    std::mt19937 random(14);
    for (int step = 0; step < 330; step++) {
        size_t bytes = (9000 + random() % 14000) * 16;
        void *contacts = pool.take(bytes); // @leak_granular_pool_bins
        check(contacts ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
        float force = 0.01f * step;
        check(clEnqueueSVMMemFill(device.queue, contacts, &force, sizeof force, bytes, 0, nullptr,
                                  nullptr));
        device.finish();
        pool.give(contacts, bytes);
        pace();
    }
}

cl_command_queue own_queue(Device &device) {
    thread_local cl_command_queue queue = device.new_queue(); // @leak_badge_reader_thread_queues
    return queue;
}

// A door-badge server answers each connection on a new thread. Each thread lazily makes its own
// command queue, which nothing releases when the thread ends.
void leak_badge_reader_thread_queues() {
    Device device;
    Shared gallery = share(device.filled(8 * MIB, 0.5f));
    device.finish();
    for (size_t connection = 0; connection < 360; connection++) {
        std::thread handler([&] {
            cl_command_queue queue = own_queue(device); // @leak_badge_reader_thread_queues
            std::vector<float> record(KIB);
            check(clEnqueueReadBuffer(queue, gallery.get(), CL_TRUE, connection * 4 * KIB, 4 * KIB,
                                      record.data(), 0, nullptr, nullptr));
        });
        pace();
        handler.join();
    }
}

// Serves terrain tiles from a least-recently-used cache with a budget in bytes. It fills for a good
// part of the run and then evicts.
void healthy_terrain_tiles_byte_budget() {
    struct Tile {
        int key;
        size_t bytes;
        Shared heights;
    };
    Device device;
    Shared view = share(device.filled(256 * KIB, 0));
    std::list<Tile> tiles;
    size_t held = 0;
    std::mt19937 random(21);
    std::geometric_distribution<int> popularity(0.012);
    for (int request = 0; request < 900; request++) {
        int key = popularity(random);
        auto hit = std::find_if(tiles.begin(), tiles.end(), [&](Tile &t) { return t.key == key; });
        if (hit != tiles.end()) {
            tiles.splice(tiles.begin(), tiles, hit);
        } else {
            size_t bytes = (1 + key % 4) * 256 * KIB;
            for (; held + bytes > 96 * MIB; tiles.pop_back())
                held -= tiles.back().bytes;
            tiles.push_front({key, bytes, share(device.filled(bytes, key))});
            held += bytes;
        }
        device.blend(view.get(), tiles.front().heights.get(), 256 * KIB, 1);
        device.finish();
        pace();
    }
}

// Factorises the fronts of a sparse matrix from the leaves to the root. The one workspace is
// replaced by a larger one as the fronts grow, up to the size of the root.
void healthy_multifrontal_workspace_regrowth() {
    Device device;
    Shared update = share(device.filled(MIB, 1)), workspace;
    size_t capacity = 0;
    for (size_t front = 1; front <= 300; front++) {
        size_t needed = MIB + front * front * 768;
        if (needed > capacity) {
            workspace.reset();
            capacity = (needed * 5 / 4 / MIB + 1) * MIB;
            workspace = share(device.filled(capacity, 0));
        }
        device.blend(workspace.get(), update.get(), MIB, 0.5f);
        device.finish();
        pace();
    }
}

struct Flight {
    std::mutex mutex;
    std::condition_variable changed;
    std::vector<std::pair<cl_event, cl_mem>> frames;
    bool closed = false;
};

// An ultrasound scanner hands frames to a reaper thread, which releases them in batches. The
// producer waits when 48 frames are pending.
void healthy_ultrasound_batch_reaper() {
    Device device;
    const size_t bytes = 640 * KIB;
    Shared image = share(device.filled(bytes, 0));
    Flight flight;
    std::thread reaper([&] {
        for (bool last = false; !last;) {
            std::vector<std::pair<cl_event, cl_mem>> batch;
            {
                std::unique_lock<std::mutex> lock(flight.mutex);
                flight.changed.wait(lock,
                                    [&] { return flight.closed || flight.frames.size() >= 40; });
                batch.swap(flight.frames);
                last = flight.closed;
            }
            flight.changed.notify_all();
            for (auto &[done, echoes] : batch) {
                check(clWaitForEvents(1, &done));
                check(clReleaseEvent(done));
                check(clReleaseMemObject(echoes));
            }
        }
    });
    for (int frame = 0; frame < 620; frame++) {
        cl_mem echoes = device.filled(bytes, frame % 17);
        cl_event done;
        device.blend(image.get(), echoes, bytes, 0.25f, &done);
        check(clFlush(device.queue));
        {
            std::unique_lock<std::mutex> lock(flight.mutex);
            flight.changed.wait(lock, [&] { return flight.frames.size() < 48; });
            flight.frames.emplace_back(done, echoes);
        }
        flight.changed.notify_all();
        pace();
    }
    {
        std::lock_guard<std::mutex> lock(flight.mutex);
        flight.closed = true;
    }
    flight.changed.notify_all();
    reaper.join();
}

// Computes the gradient of a glacier model by the adjoint method. The forward pass stores each of
// a fixed number of states, and the backward pass uses and releases them.
void healthy_glacier_adjoint_tape() {
    Device device;
    const size_t bytes = 768 * KIB;
    Shared adjoint = share(device.filled(bytes, 0));
    for (int descent = 0; descent < 2; descent++) {
        std::vector<Shared> tape{share(device.filled(bytes, 1))};
        for (int year = 0; year < 160; year++) {
            Shared next = share(device.filled(bytes, 0.1f * descent));
            device.blend(next.get(), tape.back().get(), bytes, 0.98f);
            device.finish();
            tape.push_back(next);
            pace();
        }
        for (; !tape.empty(); tape.pop_back()) {
            device.blend(adjoint.get(), tape.back().get(), bytes, 0.01f);
            device.finish();
            pace();
        }
    }
}

// Keeps turbine vibration spectra at three resolutions, as a round-robin database does. Each tier
// has a fixed length, and the coarser tiers fill more slowly.
void healthy_turbine_spectra_retention_tiers() {
    struct Tier {
        int every;
        size_t length;
        std::deque<Shared> spectra;
    };
    Device device;
    const size_t bytes = 512 * KIB;
    std::array<Tier, 3> tiers{{{1, 30, {}}, {6, 30, {}}, {24, 20, {}}}};
    for (int second = 0; second < 840; second++) {
        Shared sample = share(device.filled(bytes, second % 50));
        for (Tier &tier : tiers) {
            if (second % tier.every == 0) {
                if (tier.spectra.size() == tier.length)
                    tier.spectra.pop_front();
                tier.spectra.push_back(share(device.filled(bytes, 0)));
            }
            device.blend(tier.spectra.back().get(), sample.get(), bytes, 1.0f / tier.every);
        }
        device.finish();
        pace();
    }
}

// A route planner reloads its traffic table now and then. A trip pins the table that it started
// with, so a few generations overlap until their last trips end.
void healthy_route_planner_pinned_generations() {
    Device device;
    Shared table;
    std::multimap<int, std::pair<Shared, Shared>> trips;
    std::mt19937 random(25);
    for (int now = 0; now < 700; now++) {
        if (now % 55 == 0)
            table = share(device.filled(18 * MIB, now));
        Shared costs = share(device.filled(64 * KIB, 0));
        device.blend(costs.get(), table.get(), 64 * KIB, 1);
        device.finish();
        trips.emplace(now + 5 + int(random() % 130), std::make_pair(table, costs));
        trips.erase(trips.begin(), trips.upper_bound(now));
        pace();
    }
}

// Times each launch of a kiln simulation. The events are kept for a reporting period of 400 steps,
// and then read and released together.
void healthy_kiln_solver_timing_report() {
    Device device;
    const size_t bytes = 128 * KIB;
    Shared wall = share(device.filled(bytes, 20)), gas = share(device.filled(bytes, 1200));
    std::vector<cl_event> launches;
    auto report = [&] {
        device.finish();
        cl_ulong total = 0;
        for (cl_event launch : launches) {
            cl_ulong start, end;
            check(clGetEventProfilingInfo(launch, CL_PROFILING_COMMAND_START, sizeof start, &start,
                                          nullptr));
            check(clGetEventProfilingInfo(launch, CL_PROFILING_COMMAND_END, sizeof end, &end,
                                          nullptr));
            total += end - start;
            check(clReleaseEvent(launch));
        }
        printf("%zu launches in %.2f ms\n", launches.size(), total / 1e6);
        launches.clear();
    };
    for (int step = 1; step <= 1150; step++) {
        device.blend(wall.get(), gas.get(), bytes, 0.002f, &launches.emplace_back());
        if (step % 400 == 0)
            report();
        pace();
    }
    report();
}

} // namespace

int main(int argc, char **argv) {
    PROGRAM(leak_seismic_stack_clipped_gathers);
    PROGRAM(leak_order_book_overwritten_event);
    PROGRAM(leak_lidar_grid_recentring);
    PROGRAM(leak_genome_aligner_uncollected_results);
    PROGRAM(leak_radio_channelizer_pilot_slice);
    PROGRAM(leak_granular_pool_bins);
    PROGRAM(leak_badge_reader_thread_queues);
    PROGRAM(healthy_terrain_tiles_byte_budget);
    PROGRAM(healthy_multifrontal_workspace_regrowth);
    PROGRAM(healthy_ultrasound_batch_reaper);
    PROGRAM(healthy_glacier_adjoint_tape);
    PROGRAM(healthy_turbine_spectra_retention_tiers);
    PROGRAM(healthy_route_planner_pinned_generations);
    PROGRAM(healthy_kiln_solver_timing_report);
    return 0;
}
