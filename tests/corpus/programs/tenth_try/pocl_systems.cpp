// A mark must stay on the line of its call.
// clang-format off
// Small services and solvers on the OpenCL C API. The first argument names the one to run.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "../pace.h"

static const char *SOURCE = R"(
kernel void blend(global float *to, global const float *from, float share) {
    size_t i = get_global_id(0);
    to[i] += share * (from[i] - to[i]);
})";
static const size_t KIB = 1024;
static const cl_mem_flags RW = CL_MEM_READ_WRITE;

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel blender;
static thread_local cl_int status;

static void check(cl_int code) {
    if (code != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", code);
        exit(1);
    }
}

static void open_device() {
    cl_platform_id platform;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    check(status);
    queue = clCreateCommandQueueWithProperties(context, device, nullptr, &status);
    check(status);
    program = clCreateProgramWithSource(context, 1, &SOURCE, nullptr, &status);
    check(status);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    blender = clCreateKernel(program, "blend", &status);
    check(status);
}

static void close_device() {
    check(clFinish(queue));
    check(clReleaseKernel(blender));
    check(clReleaseProgram(program));
    check(clReleaseCommandQueue(queue));
    check(clReleaseContext(context));
}

static size_t size_of(cl_mem buffer) {
    size_t bytes;
    check(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof bytes, &bytes, nullptr));
    return bytes;
}

static void fill(cl_mem buffer, float value, cl_command_queue on = queue) {
    check(clEnqueueFillBuffer(on, buffer, &value, sizeof value, 0, size_of(buffer), 0, nullptr,
                              nullptr));
    check(clFinish(on));
}

static cl_mem filled(size_t bytes, float value) {
    cl_mem buffer = clCreateBuffer(context, RW, bytes, nullptr, &status);
    check(status);
    fill(buffer, value);
    return buffer;
}

static void blend(cl_mem to, cl_mem from, float share, cl_kernel kernel = blender) {
    size_t count = std::min(size_of(to), size_of(from)) / sizeof(float), group = 64;
    check(clSetKernelArg(kernel, 0, sizeof to, &to));
    check(clSetKernelArg(kernel, 1, sizeof from, &from));
    check(clSetKernelArg(kernel, 2, sizeof share, &share));
    check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &count, &group, 0, nullptr, nullptr));
    check(clFinish(queue));
}

static float first(cl_mem buffer) {
    float value;
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, nullptr,
                              nullptr));
    return value;
}

static void release(cl_mem buffer) { check(clReleaseMemObject(buffer)); }

static void report_and_release(cl_mem buffer) {
    printf("%g\n", first(buffer));
    release(buffer);
}

// Decodes packets. A bad checksum throws past the release of the packet's buffer.
static void leak_modem_packet_on_bad_checksum() {
    std::mt19937 random(1);
    cl_mem gain = filled(MIB, 0);
    auto decode = [&](int number) {
        cl_mem packet = clCreateBuffer(context, RW, MIB, nullptr, &status);  // @leak_modem_packet_on_bad_checksum
        check(status);
        fill(packet, number);
        if (random() % 9 == 0)
            throw std::runtime_error("bad checksum");
        blend(gain, packet, 0.1f);
        release(packet);
    };
    int dropped = 0;
    for (int number = 0; number < 600; number++) {
        try {
            decode(number);
        } catch (const std::runtime_error &) {
            dropped++;
        }
        pace();
    }
    printf("%d dropped\n", dropped);
    report_and_release(gain);
}

// Draws into a window that is being resized. Each resize overwrites the old surface's handle.
static void leak_viewport_surface_on_resize() {
    struct Viewport {
        cl_mem surface = nullptr;
        void resize(size_t bytes) {
            surface = clCreateBuffer(context, RW, bytes, nullptr, &status);  // @leak_viewport_surface_on_resize
            check(status);
            fill(surface, 0);
        }
        ~Viewport() { release(surface); }
    } viewport;
    std::mt19937 random(2);
    cl_mem scene = filled(4 * MIB, 1);
    for (int frame = 0; frame < 400; frame++) {
        if (frame == 0 || random() % 10 == 0)
            viewport.resize((400 + random() % 500) * 4 * KIB);
        blend(viewport.surface, scene, 0.5f);
        pace();
    }
    report_and_release(scene);
}

// Filters the middle of each CT slab through a sub-buffer. The slab is released, but the
// sub-buffer is not, and it keeps the slab alive.
static void leak_ct_slab_held_by_region() {
    cl_mem projection = filled(128 * KIB, 0);
    for (int number = 0; number < 150; number++) {
        cl_mem slab = clCreateBuffer(context, RW, MIB, nullptr, &status);  // @leak_ct_slab_held_by_region
        check(status);
        fill(slab, number);
        cl_buffer_region middle = {256 * KIB, 128 * KIB};
        cl_mem region = clCreateSubBuffer(slab, RW, CL_BUFFER_CREATE_TYPE_REGION, &middle, &status);
        check(status);
        blend(projection, region, 0.05f);
        release(slab);
        pace();
    }
    report_and_release(projection);
}

// Uploads quotes and reads back an average. One event variable serves two commands, so the
// first event is overwritten before it is released.
static void leak_ticker_upload_event_overwritten() {
    std::vector<float> quotes(4096, 100);
    size_t bytes = quotes.size() * sizeof(float);
    cl_mem in = filled(bytes, 0), average = filled(bytes, 0);
    for (int tick = 0; tick < 800; tick++) {
        cl_event done;
        float *host = quotes.data();
        check(clEnqueueWriteBuffer(queue, in, CL_FALSE, 0, bytes, host, 0, nullptr, &done));  // @leak_ticker_upload_event_overwritten
        blend(average, in, 0.1f);
        check(clEnqueueReadBuffer(queue, average, CL_FALSE, 0, bytes, host, 0, nullptr, &done));
        check(clWaitForEvents(1, &done));
        check(clReleaseEvent(done));
        pace();
    }
    release(in);
    report_and_release(average);
}

// Builds an effect for each video clip. The base class has no virtual destructor, so the
// effect's lookup table is never released.
static void leak_colour_effect_without_virtual_destructor() {
    struct Effect {
        virtual void apply(cl_mem frame) = 0;
    };
    struct Grade : Effect {
        cl_mem table;
        explicit Grade(float warmth) {
            table = clCreateBuffer(context, RW, MIB, nullptr, &status);  // @leak_colour_effect_without_virtual_destructor
            check(status);
            fill(table, warmth);
        }
        ~Grade() { release(table); }
        void apply(cl_mem frame) override { blend(frame, table, 0.2f); }
    };
    cl_mem frame = filled(MIB, 0);
    for (int clip = 0; clip < 80; clip++) {
        std::unique_ptr<Effect> effect = std::make_unique<Grade>(clip);
        for (int i = 0; i < 5; i++) {
            effect->apply(frame);
            pace();
        }
    }
    report_and_release(frame);
}

// Steps a cloth simulation. Each step makes its kernel anew and does not release it.
static void leak_cloth_kernel_per_substep() {
    cl_mem position = filled(64 * KIB, 1), rest = filled(64 * KIB, 0);
    for (int frame = 0; frame < 200; frame++) {
        for (int substep = 0; substep < 4; substep++) {
            cl_kernel spring = clCreateKernel(program, "blend", &status);  // @leak_cloth_kernel_per_substep
            check(status);
            blend(position, rest, 0.001f, spring);
        }
        pace();
    }
    release(rest);
    report_and_release(position);
}

// Recycles staging buffers for a transcoder. The pool gives them out by their exact size but
// files them under a rounded one, so none is found again until shutdown frees them.
static void leak_transcoder_pool_with_mismatched_keys() {
    std::multimap<size_t, cl_mem> idle;
    auto take = [&](size_t bytes) {
        if (auto found = idle.find(bytes); found != idle.end())
            return idle.extract(found).mapped();
        cl_mem made = clCreateBuffer(context, RW, bytes, nullptr, &status);  // @leak_transcoder_pool_with_mismatched_keys
        check(status);
        return made;
    };
    cl_mem reference = filled(MIB, 0);
    for (int frame = 0; frame < 240; frame++) {
        cl_mem staging = take(800 * 600);
        fill(staging, frame);
        blend(reference, staging, 0.5f);
        idle.emplace((size_of(staging) + 4095) / 4096 * 4096, staging);
        pace();
    }
    for (auto &entry : idle)
        release(entry.second);
    report_and_release(reference);
}

// Serves voice calls. A call and its echo canceller own each other through shared pointers,
// so the canceller's shared virtual memory is never freed.
static void leak_voice_call_ownership_cycle() {
    struct Call;
    struct Canceller {
        std::shared_ptr<Call> call;
        void *taps;
        Canceller() {
            taps = clSVMAlloc(context, RW, 512 * KIB, 0);  // @leak_voice_call_ownership_cycle
            check(taps ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
        }
        ~Canceller() { clSVMFree(context, taps); }
    };
    struct Call {
        std::shared_ptr<Canceller> canceller = std::make_shared<Canceller>();
    };
    for (int number = 0; number < 140; number++) {
        auto call = std::make_shared<Call>();
        call->canceller->call = call;
        for (float level : {0.f, 0.5f, 0.25f}) {
            check(clEnqueueSVMMemFill(queue, call->canceller->taps, &level, sizeof level, 512 * KIB,
                                      0, nullptr, nullptr));
            check(clFinish(queue));
            pace();
        }
    }
    puts("140 calls");
}

// Loads a table's columns into an array that doubles when full. The old array is released at
// each move, and the closing scan reads all the rows.
static void healthy_column_store_doubling() {
    size_t used = 0, batch = 128 * KIB;
    cl_mem column = filled(batch, 0);
    for (int number = 0; number < 450; number++, used += batch) {
        if (used == size_of(column)) {
            cl_mem larger = filled(2 * used, 0);
            check(clEnqueueCopyBuffer(queue, column, larger, 0, 0, used, 0, nullptr, nullptr));
            release(column);
            column = larger;
        }
        std::vector<float> rows(batch / sizeof(float), number);
        check(clEnqueueWriteBuffer(queue, column, CL_TRUE, used, batch, rows.data(), 0, nullptr,
                                   nullptr));
        pace();
    }
    std::vector<float> rows(used / sizeof(float));
    check(clEnqueueReadBuffer(queue, column, CL_TRUE, 0, used, rows.data(), 0, nullptr, nullptr));
    printf("%g\n", *std::max_element(rows.begin(), rows.end()));
    release(column);
}

// Times 600 copies. It keeps their events so as not to disturb the run, then reads and
// releases each of them.
static void healthy_bandwidth_benchmark_events() {
    cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    cl_command_queue bench = clCreateCommandQueueWithProperties(context, device, timed, &status);
    check(status);
    cl_mem from = filled(MIB, 1), to = filled(MIB, 0);
    std::vector<cl_event> events(600);
    for (cl_event &event : events) {
        check(clEnqueueCopyBuffer(bench, from, to, 0, 0, MIB, 0, nullptr, &event));
        check(clFlush(bench));
        pace();
    }
    check(clFinish(bench));
    cl_ulong total = 0, start, end;
    for (cl_event event : events) {
        check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, 8, &start, nullptr));
        check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &end, nullptr));
        total += end - start;
        check(clReleaseEvent(event));
    }
    printf("%g ns a copy\n", total / 600.0);
    release(from);
    release(to);
    check(clReleaseCommandQueue(bench));
}

// Loads each of a font's 96 glyph pages when the text first needs it. The pages serve the
// whole process, and are left for its exit to free.
static void healthy_glyph_pages_for_process_lifetime() {
    static cl_mem pages[96];
    std::mt19937 random(4);
    std::geometric_distribution<int> frequency(0.04);
    cl_mem line = filled(512 * KIB, 0);
    for (int run = 0; run < 700; run++) {
        int page = frequency(random) % 96;
        if (!pages[page])
            pages[page] = filled(512 * KIB, page);
        blend(line, pages[page], 0.5f);
        pace();
    }
    report_and_release(line);
}

// Keeps a session's state for 150 ticks after its last request. Sessions arrive all the time,
// and a sweep releases the expired ones.
static void healthy_matchmaking_sessions_expire() {
    struct Session {
        cl_mem state;
        int seen;
    };
    std::map<int, Session> sessions;
    std::mt19937 random(5);
    cl_mem ratings = filled(256 * KIB, 1500);
    for (int tick = 0; tick < 700; tick++) {
        int player = tick + random() % 40;
        Session &session = sessions[player];
        if (!session.state)
            session.state = filled(256 * KIB, player);
        session.seen = tick;
        blend(session.state, ratings, 0.1f);
        if (tick % 50 == 49)
            for (auto it = sessions.begin(); it != sessions.end();) {
                if (tick - it->second.seen < 150) {
                    ++it;
                    continue;
                }
                release(it->second.state);
                it = sessions.erase(it);
            }
        pace();
    }
    for (auto &entry : sessions)
        release(entry.second.state);
    report_and_release(ratings);
}

// Solves a fractional diffusion equation. Each step sums over all the earlier states, so the
// whole history is needed.
static void healthy_fractional_diffusion_history() {
    std::vector<cl_mem> history = {filled(256 * KIB, 1)};
    for (int step = 1; step < 130; step++) {
        cl_mem next = filled(256 * KIB, 0);
        for (int past = 0; past < step; past++)
            blend(next, history[past], 0.5f / (step - past));
        history.push_back(next);
        pace();
    }
    printf("%g\n", first(history.back()));
    for (cl_mem state : history)
        release(state);
}

// Runs each hashing job on a new thread with its own queue and scratch buffer. Both are
// thread-local, and are released when the thread ends.
static void healthy_hash_jobs_with_thread_local_scratch() {
    struct Local {
        cl_command_queue lane;
        cl_mem scratch = filled(2 * MIB, 0);
        Local() {
            lane = clCreateCommandQueueWithProperties(context, device, nullptr, &status);
            check(status);
        }
        ~Local() {
            release(scratch);
            check(clReleaseCommandQueue(lane));
        }
    };
    for (int job = 0; job < 300; job++) {
        std::thread([job] {
            thread_local Local local;
            fill(local.scratch, job, local.lane);
        }).join();
        pace();
    }
    puts("300 jobs");
}

// Merges partial aggregates of equal rank, as a binary counter carries. Old ones live long,
// but there is never more than one for each bit of the batch count.
static void healthy_telemetry_pairwise_rollup() {
    std::vector<std::pair<int, cl_mem>> partials;
    for (int batch = 0; batch < 255; batch++) {
        int rank = 0;
        cl_mem sum = filled(4 * MIB, batch);
        for (; !partials.empty() && partials.back().first == rank; rank++) {
            blend(sum, partials.back().second, 0.5f);
            release(partials.back().second);
            partials.pop_back();
        }
        partials.emplace_back(rank, sum);
        pace();
    }
    for (auto &partial : partials)
        report_and_release(partial.second);
}

// Streams terrain around a camera whose view distance ramps up to a limit. Chunks that fall
// behind are released, and the rest are drawn.
static void healthy_terrain_view_distance_ramp() {
    std::deque<std::pair<int, cl_mem>> chunks;
    cl_mem picture = filled(16 * KIB, 0);
    int next = 0;
    for (int frame = 0; frame < 240; frame++) {
        int camera = frame / 2, distance = std::min(8 + frame / 3, 72);
        for (; next < camera + distance; next++)
            chunks.emplace_back(next, filled(MIB, next));
        for (; chunks.front().first < camera; chunks.pop_front())
            release(chunks.front().second);
        for (auto &chunk : chunks)
            blend(picture, chunk.second, 0.02f);
        pace();
    }
    for (auto &chunk : chunks)
        release(chunk.second);
    report_and_release(picture);
}

int main(int argc, char **argv) {
    open_device();
    PROGRAM(leak_modem_packet_on_bad_checksum);
    PROGRAM(leak_viewport_surface_on_resize);
    PROGRAM(leak_ct_slab_held_by_region);
    PROGRAM(leak_ticker_upload_event_overwritten);
    PROGRAM(leak_colour_effect_without_virtual_destructor);
    PROGRAM(leak_cloth_kernel_per_substep);
    PROGRAM(leak_transcoder_pool_with_mismatched_keys);
    PROGRAM(leak_voice_call_ownership_cycle);
    PROGRAM(healthy_column_store_doubling);
    PROGRAM(healthy_bandwidth_benchmark_events);
    PROGRAM(healthy_glyph_pages_for_process_lifetime);
    PROGRAM(healthy_matchmaking_sessions_expire);
    PROGRAM(healthy_fractional_diffusion_history);
    PROGRAM(healthy_hash_jobs_with_thread_local_scratch);
    PROGRAM(healthy_telemetry_pairwise_rollup);
    PROGRAM(healthy_terrain_view_distance_ramp);
    close_device();
}
