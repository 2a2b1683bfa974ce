/* Software for laboratory instruments, in C++ on the OpenCL C API. */
#include "../pace.h"
#include "../signals.h"

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

constexpr size_t KIB = 1024;

struct Release {
    void operator()(cl_mem memory) const {
        CL_OK(clReleaseMemObject(memory));
    }
};
using Signal = std::unique_ptr<_cl_mem, Release>;

/* A spectrometer skips the release when a saturated exposure throws. */
static void leak_saturated_exposure_throws_past_release() {
    Signal total(new_signal(768 * KIB));
    for (int shot = 0; shot < 180; shot++) {
        try {
            cl_mem raw = capture(768 * KIB); /* @leak_saturated_exposure_throws_past_release */
            if (shot % 5 == 2)
                throw std::range_error("saturated");
            add(total.get(), raw);
            CL_OK(clReleaseMemObject(raw));
        } catch (const std::range_error &) {
            pace();
        }
    }
    other_work();
}

/* A wrapper retains the buffer that it adopts, so the creator's reference is never dropped. */
static void leak_adopting_wrapper_retains_again() {
    struct Trace {
        cl_mem memory;
        explicit Trace(cl_mem adopted) : memory(adopted) {
            CL_OK(clRetainMemObject(memory));
        }
        Trace(const Trace &) = delete;
        ~Trace() {
            CL_OK(clReleaseMemObject(memory));
        }
    };
    for (int sweep = 0; sweep < 90; sweep++) {
        Trace trace(new_signal(320 * KIB)); /* @leak_adopting_wrapper_retains_again */
        add(trace.memory, trace.memory);
        pace();
    }
    other_work();
}

/* A region of interest is never released, and keeps its released parent frame alive. */
static void leak_region_keeps_parent_frame() {
    for (int shot = 0; shot < 50; shot++) {
        cl_mem frame = new_signal(MIB); /* @leak_region_keeps_parent_frame */
        cl_buffer_region part = {0, 16 * KIB};
        cl_mem region = clCreateSubBuffer(frame, 0, CL_BUFFER_CREATE_TYPE_REGION, &part, nullptr);
        REQUIRE(region);
        add(region, region);
        CL_OK(clReleaseMemObject(frame));
        pace();
    }
    other_work();
}

/* An oscilloscope waits for each read-back through an event that it never releases. */
static void leak_readback_event_only_waited() {
    Signal trace(new_signal(64 * KIB));
    std::vector<float> screen(256);
    for (int sweep = 0; sweep < 300; sweep++) {
        cl_mem from = trace.get();
        float *to = screen.data();
        cl_event read;
        add(from, from);
        clEnqueueReadBuffer(/* @leak_readback_event_only_waited */
                            gpu.queue, from, CL_FALSE, 0, KIB, to, 0, nullptr, &read);
        CL_OK(clWaitForEvents(1, &read));
        pace();
    }
    other_work();
}

/* A measurement and its calibration own each other through shared pointers. */
static void leak_measurement_calibration_owner_cycle() {
    struct Node {
        Signal data;
        std::shared_ptr<Node> partner;
    };
    for (int sample = 0; sample < 64; sample++) {
        auto run = std::make_shared<Node>();
        run->data.reset(capture(512 * KIB)); /* @leak_measurement_calibration_owner_cycle */
        run->partner = std::make_shared<Node>();
        run->partner->partner = run;
        add(run->data.get(), run->data.get());
    }
    other_work();
}

/* A change of the time base replaces the record buffer without releasing the old one. */
static void leak_timebase_change_overwrites_record() {
    std::mt19937 knob(3);
    cl_mem record = nullptr;
    size_t current = 0;
    for (int setting = 0; setting < 70; setting++) {
        size_t wanted = (256 * KIB) << knob() % 4;
        if (wanted != current) {
            record = new_signal(wanted); /* @leak_timebase_change_overwrites_record */
            current = wanted;
        }
        for (int sweep = 0; sweep < 4; sweep++) {
            add(record, record);
            pace();
        }
    }
    CL_OK(clReleaseMemObject(record));
    other_work();
}

/* Every scan makes a kernel object of its own, and releases only its buffer. */
static void leak_kernel_created_per_scan() {
    for (int scan = 0; scan < 220; scan++) {
        Signal line(new_signal(128 * KIB));
        cl_mem memory = line.get();
        size_t items = 256;
        cl_kernel sum = clCreateKernel(program, "add", nullptr); /* @leak_kernel_created_per_scan */
        CL_OK(clSetKernelArg(sum, 0, sizeof(cl_mem), &memory));
        CL_OK(clSetKernelArg(sum, 1, sizeof(cl_mem), &memory));
        CL_OK(clEnqueueNDRangeKernel(gpu.queue, sum, 1, nullptr, &items, nullptr, 0, nullptr,
                                     nullptr));
        CL_OK(clFinish(gpu.queue));
        pace();
    }
    other_work();
}

/* A tomograph needs every projection before it can reconstruct a slice. */
static void healthy_projections_kept_for_reconstruction() {
    std::vector<Signal> projections;
    for (int angle = 0; angle < 120; angle++)
        projections.emplace_back(capture(256 * KIB));
    for (int depth = 0; depth < 4; depth++) {
        Signal slice(new_signal(MIB));
        for (const Signal &projection : projections)
            add(slice.get(), projection.get());
        pace();
    }
    other_work();
}

/* A seismograph keeps the last 48 blocks, and sums them when something triggers it. */
static void healthy_pretrigger_window_of_blocks() {
    std::deque<Signal> window;
    Signal quake(new_signal(512 * KIB));
    for (int tick = 1; tick <= 170; tick++) {
        window.emplace_back(capture(512 * KIB));
        if (window.size() > 48)
            window.pop_front();
        if (tick % 75 == 0)
            for (const Signal &block : window)
                add(quake.get(), block.get());
    }
    other_work();
}

/* A particle counter doubles its table of hits when it is full, and analyses it at the end. */
static void healthy_hit_table_doubles_capacity() {
    size_t capacity = 256 * KIB, used = 0;
    Signal table(new_signal(capacity));
    for (int spill = 0; spill < 150; spill++) {
        Signal hits(capture(128 * KIB));
        if (used + 128 * KIB > capacity) {
            Signal larger(new_signal(capacity *= 2));
            CL_OK(clEnqueueCopyBuffer(gpu.queue, table.get(), larger.get(), 0, 0, used, 0, nullptr,
                                      nullptr));
            table = std::move(larger);
        }
        CL_OK(clEnqueueCopyBuffer(gpu.queue, hits.get(), table.get(), 0, used, 128 * KIB, 0,
                                  nullptr, nullptr));
        used += 128 * KIB;
    }
    add(table.get(), table.get());
    other_work();
}

/* A camera thread runs ahead of a slower analysis, until a bounded queue holds it back. */
static void healthy_camera_queue_with_backpressure() {
    std::deque<Signal> frames;
    std::mutex lock;
    std::condition_variable changed;
    std::thread camera([&] {
        for (int shot = 0; shot < 140; shot++) {
            Signal frame(new_signal(640 * KIB));
            pace();
            std::unique_lock held(lock);
            changed.wait(held, [&] { return frames.size() < 36; });
            frames.push_back(std::move(frame));
            changed.notify_all();
        }
    });
    for (int shot = 0; shot < 140; shot++) {
        std::unique_lock held(lock);
        changed.wait(held, [&] { return !frames.empty(); });
        Signal frame = std::move(frames.front());
        frames.pop_front();
        held.unlock();
        changed.notify_all();
        add(frame.get(), frame.get());
        pace();
        pace();
    }
    camera.join();
    other_work();
}

/* An electrode array opens a queue and a buffer for each of its 128 channels, then records. */
static void healthy_queue_for_each_electrode() {
    std::vector<std::pair<cl_command_queue, Signal>> channels;
    for (int channel = 0; channel < 128; channel++) {
        cl_command_queue queue = clCreateCommandQueue(gpu.context, gpu.device, 0, nullptr);
        REQUIRE(queue);
        channels.emplace_back(queue, capture(160 * KIB));
    }
    std::vector<float> samples(256, 1);
    for (int block = 0; block < 30; block++) {
        for (auto &[queue, signal] : channels)
            CL_OK(clEnqueueWriteBuffer(queue, signal.get(), CL_TRUE, 0, KIB, samples.data(), 0,
                                       nullptr, nullptr));
        pace();
    }
    for (auto &channel : channels)
        CL_OK(clReleaseCommandQueue(channel.first));
    other_work();
}

/* A radar gives each target a buffer, and drops the tracks that it has not seen for a while. */
static void healthy_radar_tracks_time_out() {
    std::mt19937 sky(8);
    std::multimap<unsigned, Signal> tracks;
    for (unsigned turn = 0; turn < 220; turn++) {
        for (unsigned fresh = sky() % 3; fresh > 0; fresh--)
            tracks.emplace(turn + 10 + sky() % 70, new_signal(400 * KIB));
        tracks.erase(tracks.begin(), tracks.upper_bound(turn));
        if (turn % 4 == 0)
            for (auto &track : tracks)
                add(track.second.get(), track.second.get());
        pace();
    }
    other_work();
}

/* A correlator merges partial sums in pairs, so it holds one for each bit of its count. */
static void healthy_pairwise_partial_sum_levels() {
    std::map<int, Signal> levels;
    for (int block = 0; block < 255; block++) {
        Signal carry(capture(3 * MIB));
        int level = 0;
        for (; levels.count(level); level++) {
            add(carry.get(), levels[level].get());
            levels.erase(level);
        }
        levels[level] = std::move(carry);
    }
    Signal total(new_signal(3 * MIB));
    for (auto &level : levels)
        add(total.get(), level.second.get());
    other_work();
}

/* A telescope takes a new dark frame at intervals; queued exposures share the old one. */
static void healthy_dark_frames_shared_until_unused() {
    std::shared_ptr<_cl_mem> dark;
    std::vector<std::pair<Signal, std::shared_ptr<_cl_mem>>> pending;
    for (int shot = 0; shot < 160; shot++) {
        if (shot % 14 == 0)
            dark = Signal(capture(MIB));
        pending.emplace_back(capture(MIB), dark);
        if (pending.size() == 32) {
            for (auto &[exposure, its_dark] : pending)
                add(exposure.get(), its_dark.get());
            pending.clear();
        }
    }
    other_work();
}

int main(int argc, char **argv) {
    signals_open();
    PROGRAM(leak_saturated_exposure_throws_past_release);
    PROGRAM(leak_adopting_wrapper_retains_again);
    PROGRAM(leak_region_keeps_parent_frame);
    PROGRAM(leak_readback_event_only_waited);
    PROGRAM(leak_measurement_calibration_owner_cycle);
    PROGRAM(leak_timebase_change_overwrites_record);
    PROGRAM(leak_kernel_created_per_scan);
    PROGRAM(healthy_projections_kept_for_reconstruction);
    PROGRAM(healthy_pretrigger_window_of_blocks);
    PROGRAM(healthy_hit_table_doubles_capacity);
    PROGRAM(healthy_camera_queue_with_backpressure);
    PROGRAM(healthy_queue_for_each_electrode);
    PROGRAM(healthy_radar_tracks_time_out);
    PROGRAM(healthy_pairwise_partial_sum_levels);
    PROGRAM(healthy_dark_frames_shared_until_unused);
    signals_close();
}
