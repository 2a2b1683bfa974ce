/* Engines for media, maps and data, on the OpenCL C API and its C++ bindings. */
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include "../pace.h"

#include <CL/opencl.hpp>
#include <algorithm>
#include <deque>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

constexpr cl_mem_flags RW = CL_MEM_READ_WRITE;
constexpr size_t TILE = MIB / 2;
static cl_context ctx;
static cl_command_queue queue;

static void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        exit(1);
    }
}

static size_t size_of(cl_mem memory) {
    size_t size;
    check(clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, nullptr));
    return size;
}

static void fill(cl_mem memory, int value) {
    check(clEnqueueFillBuffer(queue, memory, &value, sizeof value, 0, size_of(memory), 0, nullptr,
                              nullptr));
    check(clFinish(queue));
}

static void copy(cl_mem from, cl_mem to) {
    size_t size = std::min(size_of(from), size_of(to));
    check(clEnqueueCopyBuffer(queue, from, to, 0, 0, size, 0, nullptr, nullptr));
    check(clFinish(queue));
}

static int download(cl_mem memory) {
    std::vector<int> host(size_of(memory) / sizeof(int));
    check(clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, host.size() * sizeof(int), host.data(), 0,
                              nullptr, nullptr));
    return host[0];
}

/* A unique_ptr is told to release(), which gives up the buffer without freeing it. */
static void leak_release_for_reset() {
    using Owner = std::unique_ptr<_cl_mem, decltype(&clReleaseMemObject)>;
    Owner waveform(nullptr, clReleaseMemObject);
    for (int track = 0; track < 70; track++) {
        cl_mem peaks = clCreateBuffer(ctx, RW, TILE, nullptr, nullptr); // @leak_release_for_reset
        waveform.reset(peaks);
        fill(waveform.get(), track);
        for (int redraw = 0; redraw < 4; redraw++) {
            download(waveform.get());
            pace();
        }
        (void)waveform.release();
    }
    other_work();
}

/* The clean-up loop erases and also advances, so it skips every second plane. */
static void leak_erase_skips() {
    for (int picture = 0; picture < 70; picture++) {
        std::vector<cl_mem> planes;
        for (int channel = 0; channel < 4; channel++) {
            cl_mem plane = clCreateBuffer(ctx, RW, TILE, nullptr, nullptr); // @leak_erase_skips
            fill(plane, channel);
            planes.push_back(plane);
        }
        for (cl_mem plane : planes)
            download(plane);
        for (size_t i = 0; i < planes.size(); i++) {
            check(clReleaseMemObject(planes[i]));
            planes.erase(planes.begin() + i);
        }
        pace();
    }
    other_work();
}

/* A constructor throws on a bad header after it has allocated, so no destructor runs. */
static void leak_ctor_throws() {
    struct Decoder {
        cl_mem window;
        explicit Decoder(bool valid) {
            window = clCreateBuffer(ctx, RW, MIB, nullptr, nullptr); // @leak_ctor_throws
            fill(window, 0);
            if (!valid)
                throw std::runtime_error("bad header");
        }
        Decoder(const Decoder &) = delete;
        ~Decoder() {
            clReleaseMemObject(window);
        }
    };
    std::mt19937 random(1);
    for (int file = 0; file < 450; file++) {
        try {
            Decoder decoder(random() % 11 != 0);
            download(decoder.window);
        } catch (const std::runtime_error &) {
            /* The file is skipped. */
        }
        pace();
    }
    other_work();
}

/* Each frame is mapped and unmapped, and the event of the unmapping is never released. */
static void leak_unmap_event() {
    cl::Buffer frame(RW, TILE);
    for (int number = 0; number < 700; number++) {
        cl_int status;
        void *host = clEnqueueMapBuffer(queue, frame(), CL_TRUE, CL_MAP_WRITE, 0, TILE, 0, nullptr,
                                        nullptr, &status);
        check(status);
        memset(host, number, TILE);
        cl_event done;
        clEnqueueUnmapMemObject(queue, frame(), host, 0, nullptr, &done); // @leak_unmap_event
        check(clWaitForEvents(1, &done));
        download(frame());
        pace();
    }
    other_work();
}

/* Frames are kept for a subtitle stream that has ended, so the slowest reader never moves. */
static void leak_ended_reader_pins_log() {
    std::map<int, cl::Buffer> frames;
    std::map<std::string, int> next = {{"video", 0}, {"subtitles", 0}};
    for (int number = 0; number < 200; number++) {
        frames[number] = cl::Buffer(RW, TILE); // @leak_ended_reader_pins_log
        fill(frames[number](), number);
        download(frames.at(next["video"]++)());
        if (number < 50)
            download(frames.at(next["subtitles"]++)());
        int oldest = std::min(next["video"], next["subtitles"]);
        frames.erase(frames.begin(), frames.lower_bound(oldest));
        pace();
    }
    other_work();
}

/* A plug-in counts its users, but one of the two ways to close a session does not count down. */
static void leak_timeout_no_unref() {
    struct Reverb {
        cl_mem tail;
        int users;
    };
    auto unref = [](Reverb *reverb) {
        if (--reverb->users == 0) {
            check(clReleaseMemObject(reverb->tail));
            delete reverb;
        }
    };
    std::mt19937 random(2);
    std::deque<Reverb *> sessions;
    for (int call = 0; call < 260; call++) {
        cl_mem tail = clCreateBuffer(ctx, RW, TILE, nullptr, nullptr); // @leak_timeout_no_unref
        fill(tail, call);
        sessions.push_back(new Reverb{tail, 1});
        for (Reverb *session : sessions)
            download(session->tail);
        if (sessions.size() > 10) {
            bool timed_out = random() % 4 == 0;
            if (!timed_out)
                unref(sessions.front());
            sessions.pop_front();
        }
        pace();
    }
    for (Reverb *session : sessions)
        unref(session);
    other_work();
}

/* A column that outgrows its buffer is copied to a larger one, and the old one is lost. */
static void leak_outgrown() {
    for (int query = 0; query < 24; query++) {
        cl_mem column = nullptr;
        for (size_t size = 64 * 1024; size <= size_t(MIB) << (query % 3); size *= 2) {
            cl_mem larger = clCreateBuffer(ctx, RW, size, nullptr, nullptr); // @leak_outgrown
            fill(larger, query);
            if (column)
                copy(column, larger);
            column = larger;
            pace();
        }
        download(column);
        check(clReleaseMemObject(column));
    }
    other_work();
}

/* A tile is queued for deletion when it scrolls away, but only shutdown empties that list. */
static void leak_trash_emptied_at_exit() {
    std::deque<cl::Buffer> visible;
    std::vector<cl::Buffer> trash;
    for (int row = 0; row < 170; row++) {
        cl::Buffer tile(RW, TILE); // @leak_trash_emptied_at_exit
        fill(tile(), row);
        visible.push_back(tile);
        if (visible.size() > 9) {
            trash.push_back(visible.front());
            visible.pop_front();
        }
        for (const cl::Buffer &shown : visible)
            download(shown());
        pace();
    }
    check(clFinish(queue));
    trash.clear();
    other_work();
}

/* A sparse volume gets a brick where the scanner first sees a surface, in a room of fixed size. */
static void healthy_room_scan_allocates_bricks() {
    std::map<int, cl::Buffer> bricks;
    cl::Buffer depth(RW, TILE / 2);
    std::mt19937 random(3);
    for (int frame = 0; frame < 320; frame++) {
        fill(depth(), frame);
        for (int ray = 0; ray < 3; ray++) {
            int cell = (frame / 2 + random() % 20) % 150;
            auto brick = bricks.try_emplace(cell, RW, TILE / 2).first;
            copy(depth(), brick->second());
        }
        pace();
    }
    for (auto &brick : bricks)
        download(brick.second());
    other_work();
}

/* A convolution keeps as many input blocks as its impulse response has partitions. */
static void healthy_partitioned_reverb_history() {
    std::deque<cl::Buffer> history;
    cl::Buffer output(RW, 4096);
    for (int block = 0; block < 260; block++) {
        history.emplace_front(RW, TILE / 2);
        fill(history.front()(), block);
        if (history.size() > 128)
            history.pop_back();
        for (const cl::Buffer &partition : history)
            copy(partition(), output());
        download(output());
        pace();
    }
    other_work();
}

/* Nodes that the script can no longer reach are swept when the heap has doubled. */
static void healthy_interpreter_marks_and_sweeps() {
    std::list<cl_mem> heap;
    std::vector<cl_mem> variables(24);
    std::mt19937 random(4);
    size_t threshold = 16;
    for (int statement = 0; statement < 500; statement++) {
        heap.push_back(clCreateBuffer(ctx, RW, MIB, nullptr, nullptr));
        fill(heap.back(), statement);
        variables[random() % variables.size()] = heap.back();
        if (cl_mem operand = variables[random() % variables.size()])
            download(operand);
        if (heap.size() >= threshold) {
            heap.remove_if([&](cl_mem node) {
                bool dead = !std::count(variables.begin(), variables.end(), node);
                if (dead)
                    check(clReleaseMemObject(node));
                return dead;
            });
            threshold = 2 * heap.size() + 8;
        }
        pace();
    }
    for (cl_mem node : heap)
        check(clReleaseMemObject(node));
    other_work();
}

/* Each batch fans out to threads with their own queues and buffers, which end with the task. */
static void healthy_async_tasks_own_queues() {
    for (int batch = 0; batch < 60; batch++) {
        std::vector<std::future<int>> tasks;
        for (int part = 0; part < 2 + batch / 10; part++)
            tasks.push_back(std::async(std::launch::async, [part] {
                cl::CommandQueue own(cl::Context::getDefault(), cl::Device::getDefault());
                cl::Buffer scratch(RW, 2 * MIB);
                int answer;
                own.enqueueFillBuffer(scratch, part, 0, 2 * MIB);
                own.enqueueReadBuffer(scratch, CL_TRUE, 0, sizeof answer, &answer);
                pace();
                return answer;
            }));
        for (auto &task : tasks)
            task.get();
    }
    other_work();
}

/* A path search keeps every level of its frontier, and walks them back to find the route. */
static void healthy_frontiers_kept_for_route() {
    std::vector<cl::Buffer> levels;
    levels.emplace_back(RW, TILE);
    fill(levels[0](), 1);
    for (int distance = 1; distance < 140; distance++) {
        cl::Buffer frontier(RW, TILE);
        copy(levels.back()(), frontier());
        levels.push_back(frontier);
        pace();
    }
    for (auto level = levels.rbegin(); level != levels.rend(); ++level)
        download((*level)());
    other_work();
}

/* A trace keeps one event per command for a fixed capture, reads their times, and frees them. */
static void healthy_capture_of_first_frames() {
    cl::CommandQueue timed(cl::Context::getDefault(), cl::Device::getDefault(),
                           CL_QUEUE_PROFILING_ENABLE);
    cl::Buffer target(RW, TILE);
    std::vector<cl::Event> capture;
    std::vector<cl_ulong> ends;
    for (int frame = 0; frame < 500; frame++) {
        cl::Event drawn;
        timed.enqueueFillBuffer(target, frame, 0, TILE, nullptr, &drawn);
        drawn.wait();
        if (frame < 400)
            capture.push_back(drawn);
        if (frame == 400) {
            for (const cl::Event &event : capture)
                ends.push_back(event.getProfilingInfo<CL_PROFILING_COMMAND_END>());
            capture.clear();
        }
        pace();
    }
    other_work();
}

/* A pool adds a packet only when all are busy, so it stops at the size of the worst burst. */
static void healthy_packet_pool_meets_worst_burst() {
    std::vector<cl::Buffer> spare;
    std::deque<cl::Buffer> busy;
    for (int burst : {6, 14, 9, 30, 12, 44, 20, 64, 18, 40, 8, 25}) {
        for (int packet = 0; packet < burst; packet++) {
            if (spare.empty())
                spare.emplace_back(RW, TILE);
            busy.push_back(std::move(spare.back()));
            spare.pop_back();
            fill(busy.back()(), packet);
        }
        for (; !busy.empty(); busy.pop_front()) {
            download(busy.front()());
            spare.push_back(std::move(busy.front()));
            pace();
        }
    }
    other_work();
}

int main(int argc, char **argv) {
    ctx = cl::Context::getDefault()();
    queue = cl::CommandQueue::getDefault()();
    PROGRAM(leak_release_for_reset);
    PROGRAM(leak_erase_skips);
    PROGRAM(leak_ctor_throws);
    PROGRAM(leak_unmap_event);
    PROGRAM(leak_ended_reader_pins_log);
    PROGRAM(leak_timeout_no_unref);
    PROGRAM(leak_outgrown);
    PROGRAM(leak_trash_emptied_at_exit);
    PROGRAM(healthy_room_scan_allocates_bricks);
    PROGRAM(healthy_partitioned_reverb_history);
    PROGRAM(healthy_interpreter_marks_and_sweeps);
    PROGRAM(healthy_async_tasks_own_queues);
    PROGRAM(healthy_frontiers_kept_for_route);
    PROGRAM(healthy_capture_of_first_frames);
    PROGRAM(healthy_packet_pool_meets_worst_burst);
}
