/* Small audio, video and numerical services in OpenCL. */
#include "../signals.h"

#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

static const size_t KIB = 1024;

/* A repeatable number from 0 to limit - 1. */
static unsigned draw(unsigned limit) {
    static unsigned state = 2463534242U;
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    return state % limit;
}

static void silence(cl_command_queue queue, cl_mem signal, size_t bytes) {
    const float zero = 0;
    CL_OK(clEnqueueFillBuffer(queue, signal, &zero, sizeof zero, 0, bytes, 0, nullptr, nullptr));
    CL_OK(clFinish(queue));
}

static void check_packet(unsigned checksum) {
    if (checksum == 0)
        throw std::runtime_error("bad checksum");
}

/* A decoder whose check of a packet throws past the release of its scratch buffer. */
static void leak_decoder_throws_past_release(void) {
    cl::Buffer output(new_signal(512 * KIB));
    int rejected = 0;
    for (int packet = 0; packet < 400; packet++) {
        try {
            size_t bytes = (256 + draw(768)) * KIB;
            cl_mem scratch = capture(bytes); /* @leak_decoder_throws_past_release */
            check_packet(draw(8));
            add(output(), scratch);
            CL_OK(clReleaseMemObject(scratch));
        } catch (const std::runtime_error &) {
            rejected++;
        }
    }
    printf("%d packets rejected\n", rejected);
}

/* A wrapper told to retain a handle that it was meant to take over. */
static void leak_wrapper_retains_owned_handle(void) {
    cl::Buffer mix(new_signal(MIB));
    std::deque<cl::Buffer> echo;
    for (int block = 0; block < 300; block++) {
        cl_mem raw = capture(192 * KIB); /* @leak_wrapper_retains_owned_handle */
        echo.emplace_back(raw, true);
        if (echo.size() > 8)
            echo.pop_front();
        add(mix(), echo.front()());
    }
}

/* A renderer that replaces its target when the window is resized, and forgets the old one. */
static void leak_resize_forgets_old_target(void) {
    cl_mem target = nullptr;
    size_t width = 0, wanted = 800;
    for (int frame = 0; frame < 450; frame++) {
        if (frame % 90 >= 80 && frame % 2 == 0)
            wanted = 640 + draw(640);
        if (wanted != width) {
            width = wanted;
            target = new_signal(width * 600 * 4); /* @leak_resize_forgets_old_target */
        }
        cl::Buffer overlay(capture(128 * KIB));
        add(target, overlay());
    }
    CL_OK(clReleaseMemObject(target));
}

/* A stereo splitter that releases each block and its left half, but not its right half. */
static void leak_sub_buffer_pins_block(void) {
    for (int number = 0; number < 140; number++) {
        cl_mem block = capture(512 * KIB); /* @leak_sub_buffer_pins_block */
        cl_mem halves[2];
        for (size_t side = 0; side < 2; side++) {
            cl_buffer_region region = {side * 256 * KIB, 256 * KIB};
            halves[side] =
                clCreateSubBuffer(block, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr);
            REQUIRE(halves[side]);
        }
        add(halves[0], halves[1]);
        release_all(halves, 1);
        CL_OK(clReleaseMemObject(block));
    }
}

struct Call {
    cl::Buffer history;
    std::function<void(cl_mem)> on_audio;
};

/* Calls whose audio callback holds a shared pointer to the call that holds the callback. */
static void leak_call_owned_by_its_callback(void) {
    std::shared_ptr<Call> lines[5];
    for (int tick = 0; tick < 380; tick++) {
        std::shared_ptr<Call> &line = lines[draw(5)];
        if (!line) {
            auto call = std::make_shared<Call>();
            call->history = cl::Buffer(new_signal(MIB)); /* @leak_call_owned_by_its_callback */
            call->on_audio = [call](cl_mem audio) { add(call->history(), audio); };
            line = call;
        }
        cl::Buffer audio(capture(16 * KIB));
        line->on_audio(audio());
        if (draw(6) == 0)
            line.reset();
    }
}

/* A thread for each connection, with a thread-local workspace that outlives the thread. */
static void leak_workspace_of_finished_thread(void) {
    auto serve = [] {
        static thread_local cl_mem workspace;
        cl_command_queue queue = clCreateCommandQueue(gpu.context, gpu.device, 0, nullptr);
        for (int request = 0; request < 5; request++) {
            if (!workspace)
                workspace = new_signal(768 * KIB); /* @leak_workspace_of_finished_thread */
            silence(queue, workspace, 768 * KIB);
            pace();
        }
        CL_OK(clReleaseCommandQueue(queue));
    };
    for (int wave = 0; wave < 30; wave++) {
        std::vector<std::thread> connections(1 + draw(4));
        for (std::thread &connection : connections)
            connection = std::thread(serve);
        for (std::thread &connection : connections)
            connection.join();
    }
}

/* A pool that files spare buffers by their rounded size, and looks for them by the exact size. */
static void leak_pool_looks_up_unrounded_size(void) {
    std::multimap<size_t, cl_mem> spare;
    for (int request = 0; request < 260; request++) {
        size_t bytes = (4 + draw(20)) * 16 * KIB;
        size_t rounded = (bytes + 64 * KIB - 1) / (64 * KIB) * (64 * KIB);
        auto found = spare.find(bytes);
        cl_mem buffer;
        if (found == spare.end()) {
            buffer = new_signal(rounded); /* @leak_pool_looks_up_unrounded_size */
        } else {
            buffer = found->second;
            spare.erase(found);
        }
        add(buffer, buffer);
        spare.emplace(rounded, buffer);
        pace();
    }
    for (auto &entry : spare)
        CL_OK(clReleaseMemObject(entry.second));
}

/* A tracker that builds a pyramid for each frame, and releases every level but the coarsest. */
static void leak_pyramid_coarsest_level(void) {
    const int top = 3;
    cl::Buffer motion(new_signal(MIB));
    for (int frame = 0; frame < 220; frame++) {
        cl_mem levels[top + 1];
        for (int level = 0; level <= top; level++)
            levels[level] = new_signal(1024 * KIB >> level); /* @leak_pyramid_coarsest_level */
        for (cl_mem level : levels)
            add(motion(), level);
        release_all(levels, top);
        pace();
    }
    other_work();
}

/* A receiver that holds packets to put them in order, with a delay that adapts up to a limit. */
static void healthy_adaptive_jitter_buffer(void) {
    cl::Buffer speaker(new_signal(384 * KIB));
    std::multimap<unsigned, cl::Buffer> waiting;
    size_t depth = 4;
    for (unsigned packet = 0; packet < 480; packet++) {
        unsigned lateness = draw(2 + packet / 4);
        depth = std::min<size_t>(std::max<size_t>(depth, lateness), 80);
        waiting.emplace(packet + lateness, cl::Buffer(capture(384 * KIB)));
        while (waiting.size() > depth) {
            add(speaker(), waiting.begin()->second());
            waiting.erase(waiting.begin());
        }
    }
}

/* An adjoint solver: saves every third state going forward, and uses them up going back. */
static void healthy_adjoint_checkpoints(void) {
    cl::Buffer state(new_signal(MIB)), gradient(new_signal(MIB));
    std::vector<cl::Buffer> saved;
    for (int step = 0; step < 270; step++) {
        cl::Buffer forcing(capture(64 * KIB));
        add(state(), forcing());
        if (step % 3 == 0) {
            saved.emplace_back(new_signal(MIB));
            add(saved.back()(), state());
        }
    }
    for (; !saved.empty(); saved.pop_back())
        add(gradient(), saved.back()());
    other_work();
}

/* A recorder that appends a take to one buffer, which grows by half when full, and then saves. */
static void healthy_recorder_grows_by_half(void) {
    const size_t block = 128 * KIB;
    size_t capacity = 4 * block, used = 0;
    cl::Buffer take(new_signal(capacity));
    cl::CommandQueue queue(gpu.queue, true);
    for (int number = 0; number < 360; number++) {
        cl::Buffer input(capture(block));
        if (used + block > capacity) {
            capacity += capacity / 2;
            cl::Buffer larger(new_signal(capacity));
            CL_OK(queue.enqueueCopyBuffer(take, larger, 0, 0, used));
            take = larger;
        }
        CL_OK(queue.enqueueCopyBuffer(input, take, 0, used, block));
        used += block;
    }
    std::vector<char> file(used);
    CL_OK(queue.enqueueReadBuffer(take, CL_TRUE, 0, used, file.data()));
}

/* A camera thread that outruns its encoder, and waits when 48 frames are queued. */
static void healthy_encoder_back_pressure(void) {
    const int frames = 220;
    std::deque<cl::Buffer> queued;
    std::mutex mutex;
    std::condition_variable changed;
    std::thread camera([&] {
        for (int number = 0; number < frames; number++) {
            cl::Buffer frame(new_signal(MIB));
            silence(gpu.queue, frame(), MIB);
            pace();
            std::unique_lock<std::mutex> lock(mutex);
            changed.wait(lock, [&] { return queued.size() < 48; });
            queued.push_back(frame);
            changed.notify_all();
        }
    });
    cl::Buffer reference(new_signal(MIB));
    for (int number = 0; number < frames; number++) {
        std::unique_lock<std::mutex> lock(mutex);
        changed.wait(lock, [&] { return !queued.empty(); });
        cl::Buffer frame = queued.front();
        queued.pop_front();
        changed.notify_all();
        lock.unlock();
        add(reference(), frame());
        for (int pass = 0; pass < 3; pass++)
            pace();
    }
    camera.join();
}

/* A sampler that loads each of a piano's 88 notes when first played, and keeps them until exit. */
static void healthy_sampler_loads_notes_lazily(void) {
    static cl_mem notes[88];
    cl::Buffer mix(new_signal(256 * KIB));
    for (int beat = 0; beat < 500; beat++) {
        unsigned key = draw(44) + draw(45);
        if (!notes[key])
            notes[key] = capture((1024 - 8 * key) * KIB);
        add(mix(), notes[key]);
        pace();
    }
}

/* An index that adds a segment for each batch, and merges ten at a time into one of fixed size.
 * It keeps the six newest merged segments. */
static void healthy_index_merges_segments(void) {
    std::vector<cl::Buffer> fresh;
    std::deque<cl::Buffer> merged;
    for (int batch = 0; batch < 137; batch++) {
        fresh.emplace_back(capture((512 + draw(1024)) * KIB));
        if (fresh.size() == 10) {
            merged.emplace_back(new_signal(6144 * KIB));
            for (cl::Buffer &segment : fresh)
                add(merged.back()(), segment());
            fresh.clear();
        }
        if (merged.size() > 6)
            merged.pop_front();
        cl::Buffer hits(capture(32 * KIB));
        for (cl::Buffer &segment : merged)
            add(hits(), segment());
    }
}

/* A server whose clients never say goodbye: a periodic sweep drops those that have gone quiet. */
static void healthy_idle_clients_swept(void) {
    struct Client {
        cl::Buffer state;
        unsigned last_seen;
    };
    std::map<unsigned, Client> clients;
    for (unsigned now = 0; now < 520; now++) {
        Client &client = clients[now / 3 + draw(12)];
        if (!client.state())
            client.state = cl::Buffer(new_signal(640 * KIB));
        client.last_seen = now;
        cl::Buffer request(capture(32 * KIB));
        add(client.state(), request());
        if (now % 140 == 139)
            for (auto at = clients.begin(); at != clients.end();)
                at = now - at->second.last_seen > 60 ? clients.erase(at) : std::next(at);
    }
}

int main(int argc, char **argv) {
    signals_open();
    PROGRAM(leak_decoder_throws_past_release);
    PROGRAM(leak_wrapper_retains_owned_handle);
    PROGRAM(leak_resize_forgets_old_target);
    PROGRAM(leak_sub_buffer_pins_block);
    PROGRAM(leak_call_owned_by_its_callback);
    PROGRAM(leak_workspace_of_finished_thread);
    PROGRAM(leak_pool_looks_up_unrounded_size);
    PROGRAM(leak_pyramid_coarsest_level);
    PROGRAM(healthy_adaptive_jitter_buffer);
    PROGRAM(healthy_adjoint_checkpoints);
    PROGRAM(healthy_recorder_grows_by_half);
    PROGRAM(healthy_encoder_back_pressure);
    PROGRAM(healthy_sampler_loads_notes_lazily);
    PROGRAM(healthy_index_merges_segments);
    PROGRAM(healthy_idle_clients_swept);
    signals_close();
}
