// Services and engines written against the OpenCL C API.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "../pace.h"

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel smooth;

constexpr size_t KIB = 1024;
constexpr cl_mem_flags RW = CL_MEM_READ_WRITE;

static void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        exit(1);
    }
}

static void open_device() {
    const char *source = "kernel void smooth(global float *x) {"
                         "    x[get_global_id(0)] = 0.5f * x[get_global_id(0)] + 1;"
                         "}";
    cl_platform_id platform = nullptr;
    cl_int status = CL_SUCCESS;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    check(status);
    queue = clCreateCommandQueue(context, device, 0, &status);
    check(status);
    program = clCreateProgramWithSource(context, 1, &source, nullptr, &status);
    check(status);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    smooth = clCreateKernel(program, "smooth", &status);
    check(status);
}

static void close_device() {
    check(clFinish(queue));
    check(clReleaseKernel(smooth));
    check(clReleaseProgram(program));
    check(clReleaseCommandQueue(queue));
    check(clReleaseContext(context));
}

// A number from 0 up to the limit, from the same sequence in every run.
static size_t below(size_t limit) {
    static std::mt19937 numbers(13); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    return numbers() % limit;
}

static cl_mem new_buffer(size_t bytes) {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(context, RW, bytes, nullptr, &status);
    check(status);
    return buffer;
}

// Fills a buffer, whose size is a whole number of KiB, and runs the kernel over it.
static void process(cl_mem buffer, cl_command_queue on = queue, cl_kernel kernel = smooth) {
    size_t bytes = 0;
    check(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof bytes, &bytes, nullptr));
    const float one = 1;
    const size_t count = bytes / sizeof one;
    const size_t group = 64;
    check(clEnqueueFillBuffer(on, buffer, &one, sizeof one, 0, bytes, 0, nullptr, nullptr));
    check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    check(clEnqueueNDRangeKernel(on, kernel, 1, nullptr, &count, &group, 0, nullptr, nullptr));
    check(clFinish(on));
}

// A transcoder releases each picture, but not the view of its luma, which keeps the picture alive.
static void leak_y_plane_pins() {
    const size_t bytes = 192 * KIB;
    const cl_buffer_region luma = {0, 128 * KIB};
    const cl_buffer_create_type by = CL_BUFFER_CREATE_TYPE_REGION;
    for (int frame = 0; frame < 800; frame++) {
        cl_mem yuv = clCreateBuffer(context, RW, bytes, nullptr, nullptr); // @leak_y_plane_pins
        process(yuv);
        cl_mem y = clCreateSubBuffer(yuv, RW, by, &luma, nullptr); // @leak_y_plane_pins
        process(y);
        check(clReleaseMemObject(yuv));
        pace();
    }
}

// A player makes a reverb for each song. The reverb and its preset hold each other by shared_ptr,
// so the destructor that releases the tail never runs.
static void leak_reverb_tail() {
    struct Reverb;
    struct Preset {
        std::shared_ptr<Reverb> listener;
    };
    struct Reverb {
        std::shared_ptr<Preset> preset = std::make_shared<Preset>();
        std::shared_ptr<_cl_mem> tail;
    };
    cl_mem block = new_buffer(4 * KIB);
    for (int song = 0; song < 60; song++) {
        const auto reverb = std::make_shared<Reverb>();
        const size_t bytes = (200 + below(600)) * KIB;
        cl_mem tail = clCreateBuffer(context, RW, bytes, nullptr, nullptr); // @leak_reverb_tail
        reverb->tail.reset(tail, clReleaseMemObject);
        reverb->preset->listener = reverb;
        for (int i = 0; i < 20; i++) {
            process(block);
            process(reverb->tail.get());
            pace();
        }
    }
    check(clReleaseMemObject(block));
}

// A server makes a kernel for each connection's thread, and a thread ends without releasing it.
static void leak_thread_kernels() {
    cl_mem request = new_buffer(32 * KIB);
    for (int connection = 0; connection < 700; connection++) {
        std::thread([request] {
            thread_local cl_kernel mine = nullptr;
            for (int message = 0; message < 3; message++) {
                if (!mine)
                    mine = clCreateKernel(program, "smooth", nullptr); // @leak_thread_kernels
                process(request, queue, mine);
            }
        }).join();
        pace();
    }
    check(clReleaseMemObject(request));
}

// A terrain cache uploads a changed chunk and calls emplace(), which does nothing when the key is
// there already. The new buffer then has no owner.
static void leak_chunk_emplace() {
    const size_t size = 96 * KIB;
    std::map<size_t, cl_mem> chunks;
    for (int frame = 0; frame < 2000; frame++) {
        const size_t place = below(48);
        if (chunks.count(place) == 0 || below(10) == 0) {
            cl_mem up = clCreateBuffer(context, RW, size, nullptr, nullptr); // @leak_chunk_emplace
            process(up);
            chunks.emplace(place, up);
        }
        process(chunks.at(place));
        pace();
    }
    for (const auto &chunk : chunks)
        check(clReleaseMemObject(chunk.second));
}

// A solver throws when a load case diverges, and the exception skips the release of its scratch.
static void leak_diverged_case() {
    const auto solve = [](size_t bytes, bool diverges) {
        cl_mem work = clCreateBuffer(context, RW, bytes, nullptr, nullptr); // @leak_diverged_case
        for (int iteration = 0; iteration < 4; iteration++) {
            process(work);
            if (diverges && iteration == 2)
                throw std::runtime_error("the residual grows");
        }
        check(clReleaseMemObject(work));
    };
    int skipped = 0;
    for (int load = 0; load < 600; load++) {
        try {
            solve((256 + below(1500)) * KIB, below(20) == 0);
        } catch (const std::runtime_error &) {
            skipped++;
        }
        pace();
    }
    printf("%d cases skipped\n", skipped);
}

// The map and the unmap write their events to one variable, so only the unmap's is released.
static void leak_map_event_overwritten() {
    const size_t bytes = 16 * KIB;
    cl_mem ticks = new_buffer(bytes);
    for (int update = 0; update < 2500; update++) {
        cl_event done = nullptr;
        void *host = clEnqueueMapBuffer( // @leak_map_event_overwritten
            queue, ticks, CL_TRUE, CL_MAP_WRITE, 0, bytes, 0, nullptr, &done, nullptr);
        memset(host, 0, bytes);
        check(clEnqueueUnmapMemObject(queue, ticks, host, 0, nullptr, &done));
        check(clWaitForEvents(1, &done));
        check(clReleaseEvent(done));
        process(ticks);
        pace();
    }
    check(clReleaseMemObject(ticks));
}

// A window's resize makes a whole new pyramid for its glow, but releases from level 1 up only.
static void leak_glow_base() {
    std::array<cl_mem, 5> glow{};
    for (int frame = 0; frame < 1500; frame++) {
        if (frame % 30 == 0) {
            for (size_t level = 1; frame > 0 && level < glow.size(); level++)
                check(clReleaseMemObject(glow[level]));
            size_t bytes = (2 + below(6)) * 256 * KIB;
            for (cl_mem &level : glow) {
                level = clCreateBuffer(context, RW, bytes, nullptr, nullptr); // @leak_glow_base
                bytes /= 4;
            }
        }
        for (cl_mem level : glow)
            process(level);
        pace();
    }
    for (cl_mem level : glow)
        check(clReleaseMemObject(level));
}

// A column store writes a run for each batch and merges each eight runs into one of the same size,
// as the keys repeat. After three such levels, it writes the run out.
static void healthy_column_runs_compacted() {
    std::array<std::vector<cl_mem>, 3> levels;
    for (int batch = 0; batch < 1500; batch++) {
        levels[0].push_back(new_buffer(256 * KIB));
        process(levels[0].back());
        for (size_t level = 0; level < levels.size() && levels[level].size() == 8; level++) {
            if (level + 1 < levels.size()) {
                levels[level + 1].push_back(new_buffer(256 * KIB));
                process(levels[level + 1].back());
            }
            for (cl_mem run : levels[level])
                check(clReleaseMemObject(run));
            levels[level].clear();
        }
        pace();
    }
    for (const auto &level : levels)
        for (cl_mem run : level)
            check(clReleaseMemObject(run));
}

// Callers join a conference all through its first part, each with a queue and an echo filter, and
// all leave when it ends.
static void healthy_conference_fills_up() {
    std::vector<std::pair<cl_command_queue, cl_mem>> callers;
    for (size_t tick = 0; tick < 1600; tick++) {
        if (callers.size() < 64 && below(18) == 0)
            callers.emplace_back(clCreateCommandQueue(context, device, 0, nullptr),
                                 new_buffer(128 * KIB));
        if (!callers.empty()) {
            const auto &speaker = callers[below(callers.size())];
            process(speaker.second, speaker.first);
        }
        pace();
    }
    for (const auto &caller : callers) {
        check(clReleaseMemObject(caller.second));
        check(clReleaseCommandQueue(caller.first));
    }
}

// A packet filter hands each buffer to the callback of its last command, which releases it.
static void healthy_packets_freed_by_callback() {
    const auto release = [](cl_event, cl_int, void *buffer) {
        clReleaseMemObject(static_cast<cl_mem>(buffer));
    };
    for (int burst = 0; burst < 600; burst++) {
        for (size_t left = 1 + below(12); left > 0; left--) {
            const size_t bytes = (1 + below(64)) * KIB;
            const cl_uint zero = 0;
            cl_mem packets = new_buffer(bytes);
            cl_event done = nullptr;
            check(clEnqueueFillBuffer(queue, packets, &zero, 4, 0, bytes, 0, nullptr, &done));
            check(clSetEventCallback(done, CL_COMPLETE, release, packets));
            check(clReleaseEvent(done));
        }
        check(clFlush(queue));
        pace();
    }
}

// A flood model refines the cells that the water reaches, and coarsens them as it drains away.
static void healthy_flood_mesh_follows_water() {
    std::deque<cl_mem> patches;
    for (size_t step = 0; step < 1500; step++) {
        const size_t wet = 4 + (step < 1200 ? step / 4 : 1500 - step) + below(4);
        while (patches.size() < wet) {
            patches.push_back(new_buffer(160 * KIB));
            process(patches.back());
        }
        for (; patches.size() > wet; patches.pop_front())
            check(clReleaseMemObject(patches.front()));
        process(patches[below(patches.size())]);
        pace();
    }
    for (cl_mem patch : patches)
        check(clReleaseMemObject(patch));
}

// A text renderer adds atlas pages as it meets the glyphs of a font of 6000. The pages last as long
// as the process does.
static void healthy_glyph_atlas_pages() {
    static std::vector<cl_mem> pages;
    std::map<size_t, size_t> page_of;
    for (int line = 0; line < 2000; line++) {
        size_t page = 0;
        for (int letter = 0; letter < 24; letter++) {
            page = page_of.emplace(below(1 + below(6000)), page_of.size() / 128).first->second;
            if (page == pages.size()) {
                pages.push_back(new_buffer(256 * KIB));
                process(pages.back());
            }
        }
        process(pages[page]);
        pace();
    }
}

// Each new version of a table shares most of its pages with the one before, by retaining them. The
// last 100 versions stay readable, and a page goes with the last version that has it.
static void healthy_versions_share_pages() {
    std::deque<std::array<cl_mem, 16>> versions(1);
    for (cl_mem &page : versions.back())
        page = new_buffer(128 * KIB);
    const auto drop_oldest = [&versions] {
        for (cl_mem page : versions.front())
            check(clReleaseMemObject(page));
        versions.pop_front();
    };
    for (int commit = 0; commit < 1200; commit++) {
        auto next = versions.back();
        for (cl_mem page : next)
            check(clRetainMemObject(page));
        cl_mem &changed = next[below(next.size())];
        check(clReleaseMemObject(changed));
        changed = new_buffer(128 * KIB);
        process(changed);
        versions.push_back(next);
        if (versions.size() > 100)
            drop_oldest();
        pace();
    }
    while (!versions.empty())
        drop_oldest();
}

// A telescope's frames pile up while its uplink is down, to a limit, and drain when it is back.
static void healthy_uplink_outage_spool() {
    std::deque<cl_mem> spool;
    for (int frame = 0; frame < 1800 || !spool.empty(); frame++) {
        const bool down = (frame > 200 && frame < 350) || (frame > 900 && frame < 1600);
        if (frame < 1800 && spool.size() < 800) {
            spool.push_back(new_buffer(200 * KIB));
            process(spool.back());
        }
        for (int sent = 0; !down && sent < 4 && !spool.empty(); sent++) {
            check(clReleaseMemObject(spool.front()));
            spool.pop_front();
        }
        pace();
    }
}

// A convergence study runs ever finer grids. It keeps only the previous one, to compare with.
static void healthy_grid_convergence_study() {
    cl_mem coarse = nullptr;
    for (size_t side = 64; side <= 1536; side += 32) {
        cl_mem fine = new_buffer(side * side * sizeof(float));
        for (int sweep = 0; sweep < 12; sweep++) {
            process(fine);
            pace();
        }
        if (coarse) {
            process(coarse);
            check(clReleaseMemObject(coarse));
        }
        coarse = fine;
    }
    other_work();
    check(clReleaseMemObject(coarse));
}

int main(int argc, char **argv) {
    open_device();
    PROGRAM(leak_y_plane_pins);
    PROGRAM(leak_reverb_tail);
    PROGRAM(leak_thread_kernels);
    PROGRAM(leak_chunk_emplace);
    PROGRAM(leak_diverged_case);
    PROGRAM(leak_map_event_overwritten);
    PROGRAM(leak_glow_base);
    PROGRAM(healthy_column_runs_compacted);
    PROGRAM(healthy_conference_fills_up);
    PROGRAM(healthy_packets_freed_by_callback);
    PROGRAM(healthy_flood_mesh_follows_water);
    PROGRAM(healthy_glyph_atlas_pages);
    PROGRAM(healthy_versions_share_pages);
    PROGRAM(healthy_uplink_outage_spool);
    PROGRAM(healthy_grid_convergence_study);
    close_device();
    return 0;
}
