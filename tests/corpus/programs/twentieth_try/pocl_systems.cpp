#define CL_TARGET_OPENCL_VERSION 300
// Services, pipelines and solvers on the OpenCL C API, written without sight of the detector.
#include "../pace.h"

#include <CL/cl.h>
#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr size_t KIB = 1024;

const char *SOURCE = R"(
kernel void blend(global float *to, global const float *from, float weight) {
    size_t i = get_global_id(0);
    to[i] = mix(to[i], from[i], weight);
})";

void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        exit(1);
    }
}

struct Device {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernel;
    std::mutex kernel_lock;

    Device() {
        cl_platform_id platform;
        cl_int status;
        check(clGetPlatformIDs(1, &platform, nullptr));
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr));
        context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, &status);
        check(status);
        cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
        queue = clCreateCommandQueueWithProperties(context, id, properties, &status);
        check(status);
        program = clCreateProgramWithSource(context, 1, &SOURCE, nullptr, &status);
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

    cl_mem filled(size_t bytes, float value = 0) const {
        cl_int status;
        cl_mem made = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, &status);
        check(status);
        check(clEnqueueFillBuffer(queue, made, &value, sizeof value, 0, bytes, 0, NULL, NULL));
        return made;
    }

    void blend(cl_mem to, cl_mem from, size_t bytes, cl_event *done = nullptr) {
        std::lock_guard<std::mutex> hold(kernel_lock);
        size_t items = bytes / sizeof(float), group = 64;
        float weight = 0.25f;
        check(clSetKernelArg(kernel, 0, sizeof to, &to));
        check(clSetKernelArg(kernel, 1, sizeof from, &from));
        check(clSetKernelArg(kernel, 2, sizeof weight, &weight));
        check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &group, 0, nullptr, done));
    }

    float first(cl_mem from) const {
        float value;
        check(clEnqueueReadBuffer(queue, from, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
        return value;
    }

    void finish() const {
        check(clFinish(queue));
    }
};

struct Release {
    void operator()(cl_mem memory) const {
        check(clReleaseMemObject(memory));
    }
};
using Owned = std::unique_ptr<_cl_mem, Release>;

} // namespace

// A groundwater solver builds a multigrid hierarchy for each time step. Its clean-up copies the
// bounds of the correction loop, which skips the coarsest level, so that one is never released.
void leak_aquifer_vcycle_coarsest_level() {
    Device gpu;
    const size_t finest = MIB;
    Owned head(gpu.filled(finest, 10));
    for (int step = 0; step < 320; step++) {
        std::vector<cl_mem> levels;
        for (int depth = 0; depth < 4; depth++) {
            size_t bytes = finest >> (2 * depth);
            levels.push_back(gpu.filled(bytes)); // @leak_aquifer_vcycle_coarsest_level
            gpu.blend(levels[depth], depth ? levels[depth - 1] : head.get(), bytes);
        }
        for (int depth = 2; depth >= 0; depth--)
            gpu.blend(levels[depth], levels[depth + 1], finest >> (2 * depth + 2));
        gpu.blend(head.get(), levels[0], finest);
        gpu.first(head.get());
        for (int depth = 2; depth >= 0; depth--)
            clReleaseMemObject(levels[depth]);
        pace();
    }
}

// A receiver collects the slices of each radar sweep. A slice that is sent twice is uploaded twice;
// emplace() keeps the first copy, and nobody releases the second.
void leak_radar_retransmitted_slices() {
    Device gpu;
    std::mt19937 random(2);
    const size_t bytes = 192 * KIB;
    Owned composite(gpu.filled(bytes));
    for (int sweep = 0; sweep < 90; sweep++) {
        std::vector<int> packets;
        for (int slice = 0; slice < 12; slice++)
            packets.insert(packets.end(), random() % 100 < 6 ? 2 : 1, slice);
        std::shuffle(packets.begin(), packets.end(), random);
        std::map<int, cl_mem> slices;
        for (int slice : packets) {
            slices.emplace(slice, gpu.filled(bytes, slice)); // @leak_radar_retransmitted_slices
            pace();
        }
        for (auto &[index, slice] : slices) {
            gpu.blend(composite.get(), slice, bytes);
            clReleaseMemObject(slice);
        }
        gpu.first(composite.get());
    }
}

// A scoring server gives each connection a thread. The thread_local workspace dates from when it
// had a fixed pool of threads: it is a raw handle, and is lost whenever a connection closes.
void leak_scoring_connection_workspace() {
    Device gpu;
    std::mt19937 random(3);
    Owned weights(gpu.filled(8 * MIB, 0.5f));
    auto serve = [&](int requests) {
        thread_local cl_mem workspace = nullptr;
        for (int request = 0; request < requests; request++) {
            if (!workspace)
                workspace = gpu.filled(2 * MIB); // @leak_scoring_connection_workspace
            Owned features(gpu.filled(32 * KIB, request));
            gpu.blend(workspace, weights.get(), 32 * KIB);
            gpu.blend(features.get(), workspace, 32 * KIB);
            gpu.first(features.get());
            pace();
        }
    };
    std::deque<std::thread> connections;
    for (int accepted = 0; accepted < 55; accepted++) {
        if (connections.size() == 3) {
            connections.front().join();
            connections.pop_front();
        }
        connections.emplace_back(serve, 3 + random() % 40);
    }
    for (auto &connection : connections)
        connection.join();
}

// A mixing desk times its equaliser for a load meter. One event variable serves both the kernel
// and the read, so the kernel's event is overwritten before the one release.
void leak_mixing_desk_meter_event() {
    Device gpu;
    std::vector<float> block(1024, 0.1f);
    const size_t bytes = block.size() * sizeof(float);
    Owned samples(gpu.filled(bytes)), curve(gpu.filled(bytes, 1));
    double busy = 0;
    for (int period = 0; period < 1500; period++) {
        cl_event event;
        cl_ulong start, end;
        check(clEnqueueWriteBuffer(gpu.queue, samples.get(), CL_TRUE, 0, bytes, block.data(), 0,
                                   nullptr, nullptr));
        gpu.blend(samples.get(), curve.get(), bytes, &event); // @leak_mixing_desk_meter_event
        check(clWaitForEvents(1, &event));
        clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, nullptr);
        check(clEnqueueReadBuffer(gpu.queue, samples.get(), CL_FALSE, 0, bytes, block.data(), 0,
                                  nullptr, &event));
        check(clWaitForEvents(1, &event));
        clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr);
        clReleaseEvent(event);
        busy += (end - start) * 1e-9;
        pace();
    }
    printf("busy for %.3f s\n", busy);
}

// A transcoder returns its surfaces to a free list keyed by their padded size, but looks them up by
// the unpadded size. Renditions that need padding never hit, and their list grows until shutdown.
void leak_transcoder_padded_free_list() {
    Device gpu;
    std::map<size_t, std::vector<Owned>> spare;
    auto take = [&](size_t bytes) {
        auto &list = spare[bytes];
        size_t padded = (bytes + 4095) / 4096 * 4096;
        if (list.empty())
            return Owned(gpu.filled(padded)); // @leak_transcoder_padded_free_list
        Owned surface = std::move(list.back());
        list.pop_back();
        return surface;
    };
    auto give = [&](Owned surface) {
        size_t bytes;
        check(clGetMemObjectInfo(surface.get(), CL_MEM_SIZE, sizeof bytes, &bytes, nullptr));
        spare[bytes].push_back(std::move(surface));
    };
    Owned decoded(gpu.filled(2 * MIB, 0.5f));
    for (int frame = 0; frame < 400; frame++) {
        for (size_t bytes : {1280 * 720, 640 * 480, 640 * 360}) {
            Owned surface = take(bytes);
            gpu.blend(surface.get(), decoded.get(), bytes);
            gpu.first(surface.get());
            give(std::move(surface));
        }
        pace();
    }
}

// A batch tool levels each scanned page through a sub-buffer that skips the header. It releases the
// page but not the sub-buffer, which keeps the whole page alive.
void leak_scan_body_view() {
    Device gpu;
    std::mt19937 random(6);
    Owned paper(gpu.filled(2 * MIB, 0.9f));
    for (int number = 0; number < 130; number++) {
        size_t bytes = (100 + random() % 250) * 4 * KIB;
        cl_mem page = gpu.filled(bytes, 0.4f); // @leak_scan_body_view
        cl_buffer_region region{4 * KIB, bytes - 4 * KIB};
        auto kind = CL_BUFFER_CREATE_TYPE_REGION;
        cl_int error;
        auto *body = clCreateSubBuffer(page, 0, kind, &region, &error); // @leak_scan_body_view
        check(error);
        gpu.blend(body, paper.get(), region.size);
        gpu.first(body);
        clReleaseMemObject(page);
        pace();
    }
    other_work();
}

// A pricing service reloads its volatility surface when the market moves. A rejected quote throws
// past the unpin, so each surface that ever served one keeps a reader and is never retired.
void leak_pricer_pinned_by_rejected_quote() {
    struct Surface {
        cl_mem grid;
        int readers;
    };
    Device gpu;
    std::mt19937 random(7);
    std::vector<Surface> surfaces;
    int rejected = 0;
    for (int request = 0; request < 1600; request++) {
        if (request % 25 == 0) {
            for (auto old = surfaces.begin(); old != surfaces.end();) {
                if (old->readers == 0) {
                    clReleaseMemObject(old->grid);
                    old = surfaces.erase(old);
                } else {
                    ++old;
                }
            }
            cl_mem grid = gpu.filled(3 * MIB, 0.2f); // @leak_pricer_pinned_by_rejected_quote
            surfaces.push_back({grid, 0});
        }
        try {
            Surface &current = surfaces.back();
            current.readers++;
            Owned paths(gpu.filled(64 * KIB, 100));
            if (random() % 60 == 0)
                throw std::out_of_range("strike is off the grid");
            gpu.blend(paths.get(), current.grid, 64 * KIB);
            gpu.first(paths.get());
            current.readers--;
        } catch (const std::out_of_range &) {
            rejected++;
        }
        pace();
    }
    if (surfaces.back().readers == 0)
        clReleaseMemObject(surfaces.back().grid);
    printf("%d rejected\n", rejected);
}

// A seismic migration keeps every eighth wavefield of a shot on the way forward, and uses them up
// on the way back. The length of a shot bounds the memory.
void healthy_seismic_shot_snapshots() {
    Device gpu;
    const size_t bytes = 512 * KIB;
    Owned image(gpu.filled(bytes)), velocity(gpu.filled(bytes, 1.5f));
    for (int steps : {320, 400}) {
        Owned field(gpu.filled(bytes));
        std::vector<Owned> snapshots;
        for (int step = 0; step < steps; step++) {
            gpu.blend(field.get(), velocity.get(), bytes);
            if (step % 8 == 0) {
                snapshots.emplace_back(gpu.filled(bytes));
                gpu.blend(snapshots.back().get(), field.get(), bytes);
            }
            gpu.finish();
            pace();
        }
        for (; !snapshots.empty(); snapshots.pop_back()) {
            gpu.blend(image.get(), snapshots.back().get(), bytes);
            gpu.finish();
            pace();
        }
    }
    other_work();
}

// A subtitle renderer uploads a page of glyphs when it first needs it. Rare pages still turn up
// late in the film, but the font has only 96.
void healthy_subtitle_font_pages() {
    Device gpu;
    std::mt19937 random(9);
    std::vector<double> frequency;
    for (int rank = 1; rank <= 96; rank++)
        frequency.push_back(std::pow(rank, -1.5));
    std::discrete_distribution<int> pick(frequency.begin(), frequency.end());
    std::vector<Owned> pages(frequency.size());
    for (int cue = 0; cue < 900; cue++) {
        Owned overlay(gpu.filled(128 * KIB));
        for (int run = 0; run < 2; run++) {
            Owned &page = pages[pick(random)];
            if (!page)
                page.reset(gpu.filled(256 * KIB, 1));
            gpu.blend(overlay.get(), page.get(), 128 * KIB);
        }
        gpu.first(overlay.get());
        pace();
    }
}

// A camera feeds an encoder that is slower than it. The backlog builds up to the queue's limit of
// 48 frames, then the camera waits; the encoder's thread releases every frame.
void healthy_dashcam_encoder_backpressure() {
    Device gpu;
    const size_t bytes = 600 * KIB;
    const int frames = 480;
    std::deque<Owned> backlog;
    std::mutex lock;
    std::condition_variable changed;
    std::thread encoder([&] {
        Owned reference(gpu.filled(bytes));
        for (int encoded = 0; encoded < frames; encoded++) {
            std::unique_lock<std::mutex> hold(lock);
            changed.wait(hold, [&] { return !backlog.empty(); });
            Owned frame = std::move(backlog.front());
            backlog.pop_front();
            hold.unlock();
            changed.notify_all();
            gpu.blend(reference.get(), frame.get(), bytes);
            gpu.first(reference.get());
            pace();
            if (encoded % 4 == 0)
                pace(); // a key frame takes longer
        }
    });
    for (int captured = 0; captured < frames; captured++) {
        pace();
        std::unique_lock<std::mutex> hold(lock);
        changed.wait(hold, [&] { return backlog.size() < 48; });
        backlog.emplace_back(gpu.filled(bytes, captured));
        changed.notify_all();
    }
    encoder.join();
}

// A thermal monitor keeps maps at three resolutions in time: the last 12 ticks, 12 averages of six
// ticks, and 12 averages of 36. Each tier drops its oldest map when it is full.
void healthy_furnace_rollup_tiers() {
    Device gpu;
    const size_t bytes = 300 * KIB;
    std::deque<Owned> tiers[3];
    for (int tick = 1; tick <= 1000; tick++) {
        tiers[0].emplace_back(gpu.filled(bytes, 900 + tick % 17));
        for (int tier = 1, period = 6; tier < 3 && tick % period == 0; tier++, period *= 6) {
            tiers[tier].emplace_back(gpu.filled(bytes));
            for (auto map = tiers[tier - 1].end() - 6; map != tiers[tier - 1].end(); ++map)
                gpu.blend(tiers[tier].back().get(), map->get(), bytes);
        }
        for (auto &tier : tiers)
            if (tier.size() > 12)
                tier.pop_front();
        gpu.finish();
        pace();
    }
}

// A packet classifier keeps the event of every batch for a latency report. Each report, once in 350
// batches, releases them all.
void healthy_classifier_latency_report() {
    Device gpu;
    Owned rules(gpu.filled(16 * KIB, 1)), packets(gpu.filled(16 * KIB));
    std::vector<cl_event> timed;
    auto report = [&] {
        cl_ulong worst = 0, start, end;
        for (cl_event event : timed) {
            clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED, sizeof start, &start, NULL);
            clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
            worst = std::max(worst, end - start);
            clReleaseEvent(event);
        }
        printf("worst of %zu: %.2f ms\n", timed.size(), worst * 1e-6);
        timed.clear();
    };
    for (int batch = 0; batch < 1300; batch++) {
        gpu.blend(packets.get(), rules.get(), 16 * KIB, &timed.emplace_back());
        gpu.first(packets.get());
        if (timed.size() == 350)
            report();
        pace();
    }
    report();
}

// A read aligner has six lanes, each with a scratch buffer that is replaced when a longer read
// comes. The input is sorted by length, so they grow all along, up to the longest read allowed.
void healthy_aligner_length_sorted_scratch() {
    Device gpu;
    std::mt19937 random(13);
    const size_t longest = 16000, bytes_per_base = 512;
    std::lognormal_distribution<double> length(8, 0.7);
    std::vector<size_t> reads(600);
    for (size_t &bases : reads)
        bases = std::clamp<size_t>(length(random), 200, longest);
    std::sort(reads.begin(), reads.end());
    Owned genome(gpu.filled(16 * MIB, 2)), scratch[6];
    size_t capacity[6] = {};
    for (size_t i = 0; i < reads.size(); i++) {
        size_t lane = i % 6, needed = reads[i] * bytes_per_base;
        if (needed > capacity[lane]) {
            capacity[lane] = (needed + needed / 4 + 255) / 256 * 256;
            scratch[lane].reset(gpu.filled(capacity[lane]));
        }
        gpu.blend(scratch[lane].get(), genome.get(), 64 * KIB);
        gpu.first(scratch[lane].get());
        pace();
    }
}

// A speech service holds a decoder state for each call. Some callers vanish without hanging up;
// a sweep every 100 ticks releases the states that have been idle for 200.
void healthy_dictation_abandoned_calls_swept() {
    struct Call {
        Owned state;
        int heard, ends;
        bool hangs_up;
    };
    Device gpu;
    std::mt19937 random(14);
    Owned model(gpu.filled(12 * MIB, 0.3f));
    std::map<int, Call> calls;
    for (int tick = 0; tick < 1200; tick++) {
        if (random() % 5 == 0) {
            int ends = tick + 4 + random() % 20;
            calls[tick] = Call{Owned(gpu.filled(768 * KIB)), tick, ends, random() % 3 != 0};
        }
        for (auto entry = calls.begin(); entry != calls.end();) {
            Call &call = entry->second;
            if (tick < call.ends) {
                gpu.blend(call.state.get(), model.get(), 16 * KIB);
                call.heard = tick;
            }
            bool closed = call.hangs_up && tick == call.ends;
            bool swept = tick % 100 == 0 && tick - call.heard > 200;
            entry = closed || swept ? calls.erase(entry) : std::next(entry);
        }
        gpu.finish();
        pace();
    }
}

int main(int argc, char **argv) {
    PROGRAM(leak_aquifer_vcycle_coarsest_level);
    PROGRAM(leak_radar_retransmitted_slices);
    PROGRAM(leak_scoring_connection_workspace);
    PROGRAM(leak_mixing_desk_meter_event);
    PROGRAM(leak_transcoder_padded_free_list);
    PROGRAM(leak_scan_body_view);
    PROGRAM(leak_pricer_pinned_by_rejected_quote);
    PROGRAM(healthy_seismic_shot_snapshots);
    PROGRAM(healthy_subtitle_font_pages);
    PROGRAM(healthy_dashcam_encoder_backpressure);
    PROGRAM(healthy_furnace_rollup_tiers);
    PROGRAM(healthy_classifier_latency_report);
    PROGRAM(healthy_aligner_length_sorted_scratch);
    PROGRAM(healthy_dictation_abandoned_calls_swept);
}
