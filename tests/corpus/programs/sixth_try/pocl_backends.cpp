/* Back ends of servers, games and engineering tools, in C++ on OpenCL. */
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include "../pace.h"

#include <CL/opencl.hpp>
#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <memory>
#include <random>
#include <thread>
#include <vector>

constexpr size_t KIB = 1024;
constexpr cl_mem_flags RW = CL_MEM_READ_WRITE;

static const char SOURCE[] = R"(
kernel void mix_in(global float *to, global const float *from) {
    size_t i = get_global_id(0);
    to[i] = 0.5f * (to[i] + from[i]);
})";

struct Engine {
    cl::Context context{CL_DEVICE_TYPE_ALL};
    cl::Device device = context.getInfo<CL_CONTEXT_DEVICES>().front();
    cl::CommandQueue queue{context, device};
    cl::Program program{context, SOURCE, true};
};
static Engine *engine;
static cl_context context;

static void check(cl_int status) {
    if (status != CL_SUCCESS)
        throw cl::Error(status, "an OpenCL call failed");
}

/* Stands for an upload into the whole buffer. */
static void load(cl_mem memory, cl_command_queue queue = engine->queue()) {
    size_t size;
    float value = 1;
    check(clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, nullptr));
    check(clEnqueueFillBuffer(queue, memory, &value, sizeof value, 0, size, 0, nullptr, nullptr));
    check(clFinish(queue));
}

static void mix(cl_mem to, cl_mem from) {
    cl::Kernel kernel(engine->program, "mix_in");
    kernel.setArg(0, sizeof to, &to);
    kernel.setArg(1, sizeof from, &from);
    engine->queue.enqueueNDRangeKernel(kernel, cl::NullRange, cl::NDRange(4096));
    engine->queue.finish();
}

static cl::Buffer loaded(size_t size) {
    cl::Buffer buffer(engine->context, RW, size);
    load(buffer());
    return buffer;
}

/* A level change empties the table of textures without releasing the handles in it. */
static void leak_level_table_cleared() {
    cl::Buffer screen = loaded(MIB);
    std::map<int, cl_mem> textures;
    for (int level = 0; level < 14; level++) {
        for (int frame = 0; frame < 30; frame++) {
            cl_mem &map = textures[frame % 6];
            if (!map) {
                map = clCreateBuffer(context, RW, MIB / 2, 0, 0); // @leak_level_table_cleared
                load(map);
            }
            mix(screen(), map);
            pace();
        }
        textures.clear();
    }
    other_work();
}

/* A lazy initialiser never sets its flag, so every call makes the coefficients again. */
static void leak_ready_flag_never_set() {
    struct Resampler {
        bool ready = false;
        cl_mem taps = nullptr;

        void run(cl_mem block) {
            if (!ready) {
                taps = clCreateBuffer(context, RW, 96 * KIB, 0, 0); // @leak_ready_flag_never_set
                load(taps);
            }
            mix(block, taps);
        }
        ~Resampler() {
            clReleaseMemObject(taps);
        }
    } resampler;
    for (int index = 0; index < 400; index++) {
        resampler.run(loaded(256 * KIB)());
        pace();
    }
    other_work();
}

/* The clean-up loop counts up while its vector shrinks, and so releases half of the stripes. */
static void leak_cleanup_meets_midway() {
    cl::Buffer parity = loaded(128 * KIB);
    for (int file = 0; file < 70; file++) {
        std::vector<cl_mem> stripes(8);
        for (cl_mem &stripe : stripes) {
            stripe = clCreateBuffer(context, RW, 128 * KIB, 0, 0); // @leak_cleanup_meets_midway
            load(stripe);
            mix(parity(), stripe);
        }
        for (size_t i = 0; i < stripes.size(); i++) {
            check(clReleaseMemObject(stripes.back()));
            stripes.pop_back();
        }
        pace();
    }
    other_work();
}

/* A frame is retained for each output, but an output that has gone offline never releases it. */
static void leak_offline_output_share() {
    struct Output {
        cl::Buffer canvas = loaded(256 * KIB);
        bool online = true;
    } outputs[3];
    for (int index = 0; index < 320; index++) {
        if (index == 140)
            outputs[1].online = false;
        cl_mem frame = clCreateBuffer(context, RW, 256 * KIB, 0, 0); // @leak_offline_output_share
        load(frame);
        for (Output &output : outputs) {
            check(clRetainMemObject(frame));
            if (!output.online)
                continue;
            mix(output.canvas(), frame);
            check(clReleaseMemObject(frame));
        }
        check(clReleaseMemObject(frame));
        pace();
    }
    other_work();
}

/* Each connection's queue is finished when it closes, as if that released it. */
static void leak_queue_only_finished() {
    cl_device_id device = engine->device();
    auto serve = [device] {
        auto *queue = clCreateCommandQueue(context, device, 0, 0); // @leak_queue_only_finished
        cl::Buffer body(engine->context, RW, 64 * KIB);
        load(body(), queue);
        check(clFinish(queue));
    };
    for (int round = 0; round < 200; round++) {
        std::thread first(serve), second(serve);
        first.join();
        second.join();
        pace();
    }
    other_work();
}

/* An inner declaration hides the handle that the clean-up at the end looks at. */
static void leak_padded_copy_shadowed() {
    std::mt19937 random(5);
    cl::Buffer product = loaded(MIB);
    for (int job = 0; job < 260; job++) {
        size_t rows = 200 + random() % 56, size = (rows + 3) / 4 * 4 * KIB;
        cl::Buffer matrix = loaded(rows * KIB);
        cl_mem padded = nullptr;
        if (rows % 4) {
            cl_mem padded = clCreateBuffer(context, RW, size, 0, 0); // @leak_padded_copy_shadowed
            load(padded);
            mix(padded, matrix());
            mix(product(), padded);
        } else {
            mix(product(), matrix());
        }
        if (padded)
            check(clReleaseMemObject(padded));
        pace();
    }
    other_work();
}

/* A polling loop asks for a marker event on every tick and never releases one. */
static void leak_polled_markers() {
    cl::Buffer field = loaded(MIB), source = loaded(MIB);
    cl_command_queue queue = engine->queue();
    for (int tick = 0; tick < 700; tick++) {
        mix(field(), source());
        cl_event marker;
        check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker)); // @leak_polled_markers
        check(clFlush(queue));
        cl_int status;
        do {
            pace();
            check(clGetEventInfo(marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                                 nullptr));
        } while (status > CL_COMPLETE);
    }
    other_work();
}

/* Slots are marked free, but the search never goes back to them, so the table only grows. */
static void leak_free_slots_unsought() {
    struct Slot {
        cl::Image2D image;
        bool used;
    };
    const cl::ImageFormat format(CL_RGBA, CL_UNORM_INT8);
    const cl::Context &owner = engine->context;
    std::vector<Slot> slots;
    std::vector<cl_uint> pixels(320 * 240, 0xff808080);
    size_t next = 0;
    for (int photo = 0; photo < 150; photo++) {
        /* Starts after the slot last given out, and does not wrap round. */
        while (next < slots.size() && slots[next].used)
            next++;
        if (next == slots.size()) {
            cl::Image2D image(owner, RW, format, 320, 240); // @leak_free_slots_unsought
            slots.push_back({image, false});
        }
        Slot &slot = slots[next++];
        slot.used = true;
        engine->queue.enqueueWriteImage(slot.image, CL_TRUE, {0, 0, 0}, {320, 240, 1}, 0, 0,
                                        pixels.data());
        engine->queue.enqueueReadImage(slot.image, CL_TRUE, {0, 0, 0}, {320, 240, 1}, 0, 0,
                                       pixels.data());
        slot.used = false;
        pace();
    }
    other_work();
}

/* A block factorisation keeps each panel it computes, and every solve then reads them all. */
static void healthy_factor_panels_kept_for_solves() {
    std::vector<cl::Buffer> panels;
    for (int column = 0; column < 72; column++) {
        cl::Buffer panel = loaded((80 - column) * 16 * KIB);
        for (size_t back = 1; back <= std::min<size_t>(4, panels.size()); back++)
            mix(panel(), panels[panels.size() - back]());
        panels.push_back(panel);
        pace();
    }
    for (int load_case = 0; load_case < 2; load_case++) {
        cl::Buffer forces = loaded(64 * KIB);
        for (cl::Buffer &panel : panels)
            mix(forces(), panel());
    }
    other_work();
}

/* A frame arena adds a chunk when a busier scene outgrows it, and reuses all of them each frame. */
static void healthy_frame_arena_follows_busiest_scene() {
    std::vector<cl::Buffer> chunks;
    cl::Buffer screen = loaded(MIB);
    for (int frame = 0; frame < 160; frame++) {
        size_t objects = 8 + std::min(frame, 220 - frame);
        for (size_t object = 0; object < objects; object += 2) {
            if (object / 4 == chunks.size())
                chunks.push_back(loaded(MIB));
            cl_buffer_region region{object % 4 * 256 * KIB, 512 * KIB};
            cl::Buffer part =
                chunks[object / 4].createSubBuffer(RW, CL_BUFFER_CREATE_TYPE_REGION, &region);
            mix(screen(), part());
        }
        pace();
    }
    other_work();
}

/* Each packet's buffer and event are released by the callback of the command that used them. */
static void healthy_completion_callback_frees_packet() {
    static std::atomic<int> in_flight;
    auto done = [](cl_event event, cl_int, void *packet) {
        clReleaseMemObject(static_cast<cl_mem>(packet));
        clReleaseEvent(event);
        in_flight--;
    };
    for (int burst = 0; burst < 25; burst++) {
        for (int index = 0; index < 8 + burst % 5 * 6; index++) {
            cl_mem packet = clCreateBuffer(context, RW, 512 * KIB, nullptr, nullptr);
            cl_event event;
            check(clEnqueueFillBuffer(engine->queue(), packet, &index, sizeof index, 0, 512 * KIB,
                                      0, nullptr, &event));
            in_flight++;
            check(clSetEventCallback(event, CL_COMPLETE, done, packet));
        }
        engine->queue.flush();
        do
            pace();
        while (in_flight);
    }
    other_work();
}

/* A store keeps one copy of each distinct block; new ones get rarer, and all are read to restore.
 */
static void healthy_deduplicated_blocks_of_backup() {
    std::mt19937 random(3);
    std::map<unsigned, cl::Buffer> store;
    std::vector<unsigned> recipe;
    for (int block = 0; block < 500; block++) {
        cl::Buffer incoming = loaded(128 * KIB);
        unsigned digest = random() % 320;
        store.try_emplace(digest, incoming);
        recipe.push_back(digest);
        pace();
    }
    cl::Buffer checksum = loaded(128 * KIB);
    for (unsigned digest : recipe)
        mix(checksum(), store.at(digest)());
    other_work();
}

/* Each plug-in opens a context of its own, which goes with all that is in it when it is unloaded.
 */
static void healthy_plug_ins_scanned_in_own_contexts() {
    struct PlugIn {
        cl::Context own{engine->device};
        cl::CommandQueue queue{own, engine->device};
        std::vector<cl::Buffer> tables;
    };
    std::vector<std::unique_ptr<PlugIn>> chosen;
    for (int index = 0; index < 90; index++) {
        auto plug_in = std::make_unique<PlugIn>();
        for (int table = 0; table <= index % 4; table++) {
            plug_in->tables.emplace_back(plug_in->own, RW, MIB);
            load(plug_in->tables.back()(), plug_in->queue());
        }
        if (index == 7 || index == 38 || index == 71)
            chosen.push_back(std::move(plug_in));
        pace();
    }
    for (int block = 0; block < 40; block++) {
        for (auto &plug_in : chosen)
            for (cl::Buffer &table : plug_in->tables)
                load(table(), plug_in->queue());
        pace();
    }
    other_work();
}

/* Old versions of a table live only while a reader that started on them is still running. */
static void healthy_table_versions_outlived_by_readers() {
    struct Reader {
        cl::Buffer version;
        int ends;
    };
    std::mt19937 random(8);
    std::vector<Reader> readers;
    cl::Buffer current = loaded(512 * KIB), answer = loaded(64 * KIB);
    for (int tick = 0; tick < 360; tick++) {
        cl::Buffer next = loaded(512 * KIB);
        mix(next(), current());
        current = next;
        readers.push_back({current, tick + int(tick % 3 ? random() % 6 : 60 + random() % 120)});
        for (auto reader = readers.begin(); reader != readers.end();) {
            if (reader->ends > tick) {
                ++reader;
                continue;
            }
            mix(answer(), reader->version());
            reader = readers.erase(reader);
        }
        pace();
    }
    other_work();
}

/* The two halves of each batch are baked by tasks, and the atlas is then made from all of them. */
static void healthy_light_maps_baked_then_packed() {
    auto bake = [](int count) {
        cl::CommandQueue queue(engine->context, engine->device);
        std::vector<cl::Buffer> maps;
        for (int index = 0; index < count; index++) {
            maps.emplace_back(engine->context, RW, 256 * KIB);
            load(maps.back()(), queue());
            pace();
        }
        return maps;
    };
    for (int surfaces : {30, 55, 110}) {
        std::future<std::vector<cl::Buffer>> halves[] = {
            std::async(std::launch::async, bake, surfaces),
            std::async(std::launch::async, bake, surfaces)};
        cl::Buffer atlas = loaded(4 * MIB);
        for (auto &half : halves)
            for (cl::Buffer &map : half.get())
                mix(atlas(), map());
    }
    other_work();
}

int main(int argc, char **argv) {
    Engine opened;
    engine = &opened;
    context = opened.context();
    PROGRAM(leak_level_table_cleared);
    PROGRAM(leak_ready_flag_never_set);
    PROGRAM(leak_cleanup_meets_midway);
    PROGRAM(leak_offline_output_share);
    PROGRAM(leak_queue_only_finished);
    PROGRAM(leak_padded_copy_shadowed);
    PROGRAM(leak_polled_markers);
    PROGRAM(leak_free_slots_unsought);
    PROGRAM(healthy_factor_panels_kept_for_solves);
    PROGRAM(healthy_frame_arena_follows_busiest_scene);
    PROGRAM(healthy_completion_callback_frees_packet);
    PROGRAM(healthy_deduplicated_blocks_of_backup);
    PROGRAM(healthy_plug_ins_scanned_in_own_contexts);
    PROGRAM(healthy_table_versions_outlived_by_readers);
    PROGRAM(healthy_light_maps_baked_then_packed);
    engine = nullptr;
}
