#define CL_TARGET_OPENCL_VERSION 300
// Services, pipelines and solvers on the OpenCL C API.
#include "../pace.h"

#include <CL/cl.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

namespace {

constexpr size_t KIB = 1024;

void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        exit(1);
    }
}

const char *const SOURCE = R"(
__kernel void blend(__global float *to, __global const float *from, float weight) {
    size_t i = get_global_id(0);
    to[i] = (1.0f - weight) * to[i] + weight * from[i];
})";

struct Device {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernel;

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
        kernel = new_kernel();
    }
    Device(const Device &) = delete;
    ~Device() {
        finish();
        clReleaseKernel(kernel);
        clReleaseProgram(program);
        clReleaseCommandQueue(queue);
        clReleaseContext(context);
    }

    cl_command_queue new_queue() const {
        cl_int status;
        cl_command_queue made = clCreateCommandQueueWithProperties(context, id, nullptr, &status);
        check(status);
        return made;
    }
    cl_kernel new_kernel() const {
        cl_int status;
        cl_kernel made = clCreateKernel(program, "blend", &status);
        check(status);
        return made;
    }
    cl_mem buffer(size_t bytes, float value = 0) const {
        cl_int status;
        cl_mem made = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, &status);
        check(status);
        fill(made, bytes, value);
        return made;
    }
    void fill(cl_mem to, size_t bytes, float value) const {
        check(clEnqueueFillBuffer(queue, to, &value, sizeof value, 0, bytes, 0, nullptr, nullptr));
    }
    static void bind(cl_kernel of, cl_mem to, cl_mem from, float weight) {
        check(clSetKernelArg(of, 0, sizeof to, &to));
        check(clSetKernelArg(of, 1, sizeof from, &from));
        check(clSetKernelArg(of, 2, sizeof weight, &weight));
    }
    void launch(cl_kernel what, size_t bytes, cl_event *done = nullptr) const {
        size_t global = bytes / sizeof(float), local = 64;
        check(clEnqueueNDRangeKernel(queue, what, 1, nullptr, &global, &local, 0, nullptr, done));
    }
    void blend(cl_mem to, cl_mem from, size_t bytes, float weight, cl_event *done = nullptr) const {
        bind(kernel, to, from, weight);
        launch(kernel, bytes, done);
    }
    float first(cl_mem of) const {
        float value;
        check(clEnqueueReadBuffer(queue, of, CL_TRUE, 0, 4, &value, 0, nullptr, nullptr));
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

// Averages sonar pings. A saturated ping throws past the release of its samples, and the loop
// catches the exception and carries on.
void leak_sonar_saturated_pings() {
    Device device;
    std::mt19937 random(1);
    const size_t bytes = 768 * KIB;
    Shared echogram = share(device.buffer(bytes));
    int dropped = 0;
    for (int ping = 0; ping < 700; ping++) {
        try {
            float level = random() % 100;
            cl_mem samples = device.buffer(bytes, level); // @leak_sonar_saturated_pings
            if (device.first(samples) > 88)
                throw std::range_error("the receiver is saturated");
            device.blend(echogram.get(), samples, bytes, 0.1f);
            check(clReleaseMemObject(samples));
        } catch (const std::range_error &) {
            dropped++;
        }
        pace();
    }
    printf("%d pings dropped\n", dropped);
}

// Cuts each forecast grid into four bands. The release loop starts at band 1, and the sub-buffer
// that it misses keeps the whole released grid alive.
void leak_forecast_latitude_bands() {
    Device device;
    const size_t band = 512 * KIB;
    Shared mean = share(device.buffer(band));
    for (int hour = 0; hour < 84; hour++) {
        cl_mem grid = device.buffer(4 * band, hour); // @leak_forecast_latitude_bands
        auto cut = [&](size_t index) {
            cl_buffer_region region{index * band, band};
            cl_int status;
            cl_mem part = clCreateSubBuffer( // @leak_forecast_latitude_bands
                grid, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
            check(status);
            return part;
        };
        device.finish();
        cl_mem bands[4];
        for (size_t i = 0; i < 4; i++) {
            bands[i] = cut(i); // @leak_forecast_latitude_bands
            device.blend(mean.get(), bands[i], band, 0.25f);
        }
        device.finish();
        for (size_t i = 1; i < 4; i++)
            check(clReleaseMemObject(bands[i]));
        check(clReleaseMemObject(grid));
        pace();
    }
}

// Reprices a book of bonds on each tick. When the curve has moved, an extra pass writes its event
// to the variable that the pricing pass then overwrites, so that event is never released.
void leak_bond_repricing_events() {
    Device device;
    std::mt19937 random(3);
    const size_t bytes = 64 * KIB;
    cl_mem quotes = device.buffer(bytes, 1), curve = device.buffer(bytes);
    cl_mem prices = device.buffer(bytes);
    for (int tick = 0; tick < 1200; tick++) {
        cl_event done;
        if (random() % 5 < 2)
            device.blend(curve, quotes, bytes, 0.3f, &done); // @leak_bond_repricing_events
        device.blend(prices, curve, bytes, 0.9f, &done);
        check(clWaitForEvents(1, &done));
        check(clReleaseEvent(done));
        pace();
    }
    for (cl_mem buffer : {quotes, curve, prices})
        check(clReleaseMemObject(buffer));
}

// Recycles point clouds through a pool. Buffers are taken by rounded size but returned under the
// requested size, so the pool almost never has a hit and grows until shutdown empties it.
void leak_lidar_pool_size_classes() {
    Device device;
    std::mt19937 random(4);
    std::multimap<size_t, cl_mem> idle;
    auto take = [&](size_t bytes) {
        size_t rounded = (bytes + 64 * KIB - 1) / (64 * KIB) * (64 * KIB);
        auto found = idle.find(rounded);
        if (found == idle.end())
            return device.buffer(rounded); // @leak_lidar_pool_size_classes
        cl_mem reused = found->second;
        idle.erase(found);
        return reused;
    };
    Shared occupancy = share(device.buffer(MIB));
    for (int sweep = 0; sweep < 320; sweep++) {
        size_t bytes = (300 + random() % 400) * KIB;
        cl_mem cloud = take(bytes); // @leak_lidar_pool_size_classes
        device.fill(cloud, bytes, sweep);
        device.blend(occupancy.get(), cloud, bytes, 0.2f);
        device.finish();
        idle.emplace(bytes, cloud);
        pace();
    }
    for (auto &entry : idle)
        check(clReleaseMemObject(entry.second));
}

// Serves each dictation on its own thread. A thread makes its scratch buffer on first use and
// keeps it in a thread_local handle, which nothing releases when the thread ends.
void leak_dictation_thread_scratch() {
    Device device;
    const size_t bytes = 3 * MIB;
    auto transcribe = [&](float loudness) {
        thread_local cl_mem scratch = nullptr;
        if (!scratch)
            scratch = device.buffer(bytes); // @leak_dictation_thread_scratch
        Shared audio = share(device.buffer(256 * KIB, loudness));
        device.blend(scratch, audio.get(), 256 * KIB, 0.5f);
        device.finish();
    };
    std::mt19937 random(5);
    for (int call = 0; call < 45; call++) {
        int phrases = 2 + random() % 9;
        std::thread([&] {
            for (int phrase = 0; phrase < phrases; phrase++)
                transcribe(phrase); // @leak_dictation_thread_scratch
        }).join();
        pace();
    }
}

// Scores batches of DNA reads in shared virtual memory. The table is replaced when the batch's
// shape changes, but the old one is freed only if the new one is larger.
void leak_genome_score_table_resize() {
    Device device;
    std::mt19937 random(6);
    void *table = nullptr;
    size_t size = 0, wanted = MIB;
    for (int batch = 0; batch < 500; batch++) {
        if (random() % 4 == 0)
            wanted = (2 + random() % 7) * 256 * KIB;
        if (wanted != size) {
            if (table && wanted > size)
                clSVMFree(device.context, table);
            const cl_svm_mem_flags flags = CL_MEM_READ_WRITE;
            table = clSVMAlloc(device.context, flags, wanted, 0); // @leak_genome_score_table_resize
            check(table ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
            size = wanted;
        }
        float gap = -2;
        check(clEnqueueSVMMemFill(device.queue, table, &gap, 4, size, 0, nullptr, nullptr));
        Shared reads = share(device.buffer(size, batch % 4));
        cl_mem from = reads.get();
        float weight = 0.5f;
        check(clSetKernelArgSVMPointer(device.kernel, 0, table));
        check(clSetKernelArg(device.kernel, 1, sizeof from, &from));
        check(clSetKernelArg(device.kernel, 2, sizeof weight, &weight));
        device.launch(device.kernel, size);
        device.finish();
        pace();
    }
    clSVMFree(device.context, table);
}

// Denoises an endoscope's video against the frame before. Each frame owns its predecessor, so the
// newest holds the whole recording although only one step back is ever read.
void leak_endoscope_frame_chain() {
    struct Frame {
        Shared pixels;
        std::shared_ptr<Frame> previous;
    };
    Device device;
    const size_t bytes = 640 * 360 * sizeof(float);
    std::shared_ptr<Frame> newest;
    for (int number = 0; number < 210; number++) {
        auto frame = std::make_shared<Frame>();
        frame->pixels = share(device.buffer(bytes, number % 17)); // @leak_endoscope_frame_chain
        frame->previous = newest;
        if (frame->previous)
            device.blend(frame->pixels.get(), frame->previous->pixels.get(), bytes, 0.4f);
        device.finish();
        newest = frame;
        pace();
    }
}

// Delays a live broadcast by 150 frames. Memory climbs until the delay line is full, after which
// one frame leaves for each that enters.
void healthy_broadcast_profanity_delay() {
    Device device;
    const size_t bytes = 900 * KIB;
    Shared on_air = share(device.buffer(bytes));
    std::deque<Shared> line;
    for (int frame = 0; frame < 380; frame++) {
        line.push_back(share(device.buffer(bytes, frame)));
        if (line.size() > 150) {
            device.blend(on_air.get(), line.front().get(), bytes, 1);
            line.pop_front();
        }
        device.finish();
        pace();
    }
}

// Migrates three seismic shots. Each forward pass saves a wavefield for each of its 90 steps, and
// the backward pass consumes and releases them all.
void healthy_seismic_reverse_time_migration() {
    Device device;
    const size_t bytes = 1536 * KIB;
    const int steps = 90;
    Shared picture = share(device.buffer(bytes));
    for (int shot = 0; shot < 3; shot++) {
        std::vector<cl_mem> fields{device.buffer(bytes, shot + 1)};
        for (int step = 1; step < 2 * steps; step++) {
            if (step < steps) {
                cl_mem next = device.buffer(bytes);
                device.blend(next, fields.back(), bytes, 0.99f);
                fields.push_back(next);
            } else {
                device.blend(picture.get(), fields.back(), bytes, 0.01f);
                check(clReleaseMemObject(fields.back()));
                fields.pop_back();
            }
            device.finish();
            pace();
        }
    }
}

// Hands the used buffers and events of a packet scanner to a janitor thread. It releases them
// whenever 64 have collected, and the rest at shutdown.
void healthy_packet_scanner_janitor() {
    Device device;
    const size_t bytes = 384 * KIB, batch = 64;
    Shared scores = share(device.buffer(bytes));
    std::mutex mutex;
    std::condition_variable changed;
    std::vector<std::pair<cl_mem, cl_event>> retired;
    bool stopping = false;
    std::thread janitor([&] {
        std::unique_lock<std::mutex> lock(mutex);
        do {
            changed.wait(lock, [&] { return stopping || retired.size() >= batch; });
            for (auto &[buffer, done] : retired) {
                check(clWaitForEvents(1, &done));
                check(clReleaseEvent(done));
                check(clReleaseMemObject(buffer));
            }
            retired.clear();
            changed.notify_all();
        } while (!stopping);
    });
    for (int burst = 0; burst < 630; burst++) {
        cl_mem packets = device.buffer(bytes, burst % 7);
        cl_event done;
        device.blend(scores.get(), packets, bytes, 0.1f, &done);
        check(clFlush(device.queue));
        {
            std::unique_lock<std::mutex> lock(mutex);
            changed.wait(lock, [&] { return retired.size() < batch; });
            retired.emplace_back(packets, done);
        }
        changed.notify_all();
        pace();
    }
    {
        std::lock_guard<std::mutex> lock(mutex);
        stopping = true;
    }
    changed.notify_all();
    janitor.join();
}

// Gives each of a radio's 240 channels a bound kernel and a filter state when it is first heard.
// New channels turn up ever more rarely, and the band plan limits their number.
void healthy_radio_channel_filters() {
    struct Channel {
        cl_kernel filter = nullptr;
        Shared state;
    };
    Device device;
    std::mt19937 random(11);
    const size_t bytes = 192 * KIB;
    Shared antenna = share(device.buffer(bytes));
    std::vector<Channel> channels(240);
    for (int burst = 0; burst < 1100; burst++) {
        Channel &channel = channels[random() % channels.size()];
        if (!channel.filter) {
            channel.filter = device.new_kernel();
            channel.state = share(device.buffer(bytes));
            Device::bind(channel.filter, channel.state.get(), antenna.get(), 0.2f);
        }
        device.fill(antenna.get(), bytes, burst % 13);
        device.launch(channel.filter, bytes);
        device.finish();
        pace();
    }
    for (Channel &channel : channels)
        if (channel.filter)
            check(clReleaseKernel(channel.filter));
}

// Solves a crack problem on a mesh that is refined every 25 steps, up to level 9. Each level is
// larger than the last, which is released once its solution has been carried over.
void healthy_fracture_mesh_refinement() {
    Device device;
    size_t bytes = 512 * KIB;
    Shared strain = share(device.buffer(bytes)), load = share(device.buffer(bytes, 1));
    for (int step = 1, level = 0; step <= 270; step++) {
        if (step % 25 == 0 && level < 9) {
            level++;
            size_t finer = bytes * 3 / 2 / KIB * KIB;
            Shared refined = share(device.buffer(finer));
            device.blend(refined.get(), strain.get(), bytes, 1);
            strain = refined;
            load = share(device.buffer(finer, 1));
            bytes = finer;
        }
        device.blend(strain.get(), load.get(), bytes, 0.05f);
        device.finish();
        pace();
    }
    printf("strain %g\n", device.first(strain.get()));
}

// Submits pages to a printer's rasterizer, at most 12 at a time. The loop never releases a page
// itself: the completion callback does, on the driver's thread.
void healthy_print_rasterizer_callbacks() {
    struct Job {
        cl_mem page;
        std::atomic<int> *pending;
    };
    Device device;
    std::mt19937 random(13);
    Shared drum = share(device.buffer(4 * MIB));
    std::atomic<int> pending{0};
    auto printed = [](cl_event, cl_int, void *data) {
        std::unique_ptr<Job> job(static_cast<Job *>(data));
        check(clReleaseMemObject(job->page));
        --*job->pending;
    };
    auto wait_until_below = [&](int limit) {
        while (pending >= limit)
            std::this_thread::yield();
    };
    for (int document = 0; document < 90; document++) {
        for (int pages = 1 + random() % 8; pages > 0; pages--) {
            wait_until_below(12);
            size_t bytes = (1 + random() % 4) * MIB;
            cl_mem page = device.buffer(bytes, pages);
            cl_event done;
            device.blend(drum.get(), page, bytes, 1, &done);
            ++pending;
            check(clSetEventCallback(done, CL_COMPLETE, printed, new Job{page, &pending}));
            check(clReleaseEvent(done));
            check(clFlush(device.queue));
        }
        pace();
    }
    device.finish();
    wait_until_below(1);
}

// Keeps a turbine's vibration spectra at three resolutions: every one, every 6th and every 24th.
// The tiers fill at different speeds, and each drops its oldest beyond 20.
void healthy_turbine_spectrum_retention() {
    struct Tier {
        int every;
        std::deque<Shared> spectra;
    };
    Device device;
    const size_t bytes = MIB;
    Tier tiers[] = {{1, {}}, {6, {}}, {24, {}}};
    for (int second = 0; second < 800; second++) {
        Shared latest = share(device.buffer(bytes, second % 31));
        for (Tier &tier : tiers) {
            if (second % tier.every != 0)
                continue;
            Shared kept = share(device.buffer(bytes));
            device.blend(kept.get(), latest.get(), bytes, 1);
            tier.spectra.push_back(kept);
            if (tier.spectra.size() > 20)
                tier.spectra.pop_front();
        }
        device.finish();
        pace();
    }
}

} // namespace

int main(int argc, char **argv) {
    PROGRAM(leak_sonar_saturated_pings);
    PROGRAM(leak_forecast_latitude_bands);
    PROGRAM(leak_bond_repricing_events);
    PROGRAM(leak_lidar_pool_size_classes);
    PROGRAM(leak_dictation_thread_scratch);
    PROGRAM(leak_genome_score_table_resize);
    PROGRAM(leak_endoscope_frame_chain);
    PROGRAM(healthy_broadcast_profanity_delay);
    PROGRAM(healthy_seismic_reverse_time_migration);
    PROGRAM(healthy_packet_scanner_janitor);
    PROGRAM(healthy_radio_channel_filters);
    PROGRAM(healthy_fracture_mesh_refinement);
    PROGRAM(healthy_print_rasterizer_callbacks);
    PROGRAM(healthy_turbine_spectrum_retention);
}
