// Parts of renderers, solvers and media engines, in C++17 on the OpenCL C API.
#include "../pace.h"
#include "../signals.h"

#include <algorithm>
#include <deque>
#include <future>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <type_traits>
#include <vector>

using Buffer = std::shared_ptr<std::remove_pointer_t<cl_mem>>;

static Buffer own(cl_mem memory) {
    REQUIRE(memory);
    return Buffer(memory, clReleaseMemObject);
}

// Layers are deleted through a base class whose destructor is not virtual.
static void leak_layer_base_destructor_not_virtual() {
    struct Layer {
        int opacity = 100;
    };
    struct Blur : Layer {
        cl_mem scratch;
        Blur() {
            // As large as the picture.
            scratch = new_signal(MIB); /* @leak_layer_base_destructor_not_virtual */
        }
        ~Blur() {
            clReleaseMemObject(scratch);
        }
    };
    Buffer picture = own(new_signal(MIB));
    for (int frame = 0; frame < 60; frame++) {
        auto blur = std::make_unique<Blur>();
        add(picture.get(), blur->scratch);
        std::unique_ptr<Layer> top = std::move(blur);
        pace();
    }
    other_work();
}

// A scene's nodes point to their parents with shared_ptr, so no scene is ever destroyed.
static void leak_scene_nodes_own_parents() {
    struct Node {
        std::shared_ptr<Node> parent;
        std::vector<std::shared_ptr<Node>> children;
        Buffer vertices;
    };
    Buffer target = own(new_signal(4 * MIB));
    for (int scene = 0; scene < 40; scene++) {
        auto root = std::make_shared<Node>();
        for (size_t part = 1; part <= 3; part++) {
            auto node = std::make_shared<Node>();
            node->vertices = own(new_signal(part * 150000)); /* @leak_scene_nodes_own_parents */
            node->parent = root;
            root->children.push_back(node);
            add(target.get(), node->vertices.get());
        }
        pace();
    }
    other_work();
}

// A damaged block throws past the release of the decoder's output.
static void leak_damaged_block_throws_past_release() {
    std::minstd_rand channel(7);
    auto decode = [&](cl_mem input) {
        cl_mem output = new_signal(MIB / 2); /* @leak_damaged_block_throws_past_release */
        add(output, input);
        if (channel() % 5 == 0)
            throw std::runtime_error("bad checksum");
        CL_OK(clReleaseMemObject(output));
    };
    int skipped = 0;
    for (int block = 0; block < 300; block++) {
        Buffer input = own(new_signal(MIB / 8));
        try {
            decode(input.get());
        } catch (const std::runtime_error &) {
            skipped++;
        }
        pace();
    }
    printf("%d skipped\n", skipped);
    other_work();
}

// A wrapper retains what it is given, and its creator does not drop the first reference.
static void leak_wrapper_retains_fresh_plane() {
    struct Plane {
        cl_mem memory;
        explicit Plane(cl_mem given) : memory(given) {
            clRetainMemObject(memory);
        }
        Plane(const Plane &) = delete;
        ~Plane() {
            clReleaseMemObject(memory);
        }
    };
    for (int frame = 0; frame < 90; frame++) {
        Plane luma(new_signal(640 * 480)); /* @leak_wrapper_retains_fresh_plane */
        Buffer chroma = own(new_signal(640 * 240));
        add(luma.memory, chroma.get());
        pace();
    }
    other_work();
}

// One variable takes the upload's event and then the kernel's; only the second is released.
static void leak_upload_event_overwritten_by_launch() {
    Buffer samples = own(new_signal(MIB));
    std::vector<float> host(256, 1);
    auto upload = [&](cl_event *done) {
        cl_command_queue q = gpu.queue;
        cl_mem to = samples.get();
        return clEnqueueWriteBuffer(/* @leak_upload_event_overwritten_by_launch */
                                    q, to, CL_FALSE, 0, 1024, host.data(), 0, nullptr, done);
    };
    for (int block = 0; block < 300; block++) {
        cl_event event;
        CL_OK(upload(&event));
        add_with_event(samples.get(), samples.get(), &event);
        CL_OK(clWaitForEvents(1, &event));
        CL_OK(clReleaseEvent(event));
        pace();
    }
    other_work();
}

// Each task creates its own kernel, to be safe among threads, and does not release it.
static void leak_kernel_per_async_task() {
    Buffer field = own(new_signal(MIB));
    auto task = [](cl_mem data) {
        cl_kernel k = clCreateKernel(program, "add", nullptr); /* @leak_kernel_per_async_task */
        size_t items = 256;
        CL_OK(clSetKernelArg(k, 0, sizeof data, &data));
        CL_OK(clSetKernelArg(k, 1, sizeof data, &data));
        CL_OK(clEnqueueNDRangeKernel(gpu.queue, k, 1, nullptr, &items, nullptr, 0, nullptr, 0));
        CL_OK(clFinish(gpu.queue));
    };
    for (int job = 0; job < 200; job++) {
        std::async(std::launch::async, task, field.get()).get();
        pace();
    }
    other_work();
}

// While a window is dragged, its depth target is made anew without releasing the old one.
static void leak_resize_forgets_depth_target() {
    cl_mem color = nullptr, depth = nullptr;
    for (size_t frame = 0; frame < 240; frame++) {
        if (frame % 5 == 0) {
            size_t pixels = (480 + frame * 7 % 200) * 360;
            if (color)
                CL_OK(clReleaseMemObject(color));
            color = new_signal(4 * pixels);
            depth = new_signal(4 * pixels); /* @leak_resize_forgets_depth_target */
        }
        add(color, depth);
        pace();
    }
    CL_OK(clReleaseMemObject(color));
    CL_OK(clReleaseMemObject(depth));
    other_work();
}

// The terrain's chunks within three steps of a walking player are loaded, and the rest dropped.
static void healthy_terrain_chunks_follow_player() {
    std::map<std::pair<int, int>, Buffer> chunks;
    Buffer view = own(new_signal(2 * MIB));
    for (int frame = 0; frame < 300; frame++) {
        int x = frame / 15, y = frame / 40, budget = 1;
        for (auto it = chunks.begin(); it != chunks.end();) {
            bool far = abs(it->first.first - x) > 3 || abs(it->first.second - y) > 3;
            it = far ? chunks.erase(it) : std::next(it);
        }
        for (int i = x - 3; i <= x + 3; i++)
            for (int j = y - 3; j <= y + 3; j++)
                if (!chunks.count({i, j}) && budget-- > 0)
                    chunks[{i, j}] = own(new_signal(MIB / 2));
        for (auto &chunk : chunks)
            add(view.get(), chunk.second.get());
        pace();
    }
    other_work();
}

// A workspace is replaced by one half as large again whenever a batch does not fit.
static void healthy_contact_workspace_grows_to_fit() {
    Buffer bodies = own(new_signal(MIB)), workspace;
    size_t capacity = 0;
    std::minstd_rand jitter(3);
    for (size_t step = 0; step < 250; step++) {
        size_t needed = (std::min<size_t>(step, 160) + 1 + jitter() % 10) * 200000;
        if (needed > capacity) {
            capacity = needed * 3 / 2;
            workspace = own(new_signal(capacity));
        }
        add(workspace.get(), bodies.get());
        pace();
    }
    other_work();
}

// An encoder holds a group of 32 pictures for reference, and drops them at each key frame.
static void healthy_references_dropped_at_key_frames() {
    std::vector<Buffer> references;
    for (int frame = 0; frame < 180; frame++) {
        if (frame % 32 == 0)
            references.clear();
        Buffer picture = own(new_signal(1280 * 720));
        for (size_t back = 1; back <= references.size(); back *= 2)
            add(picture.get(), references[references.size() - back].get());
        references.push_back(picture);
        pace();
    }
    other_work();
}

// A model's 96 weight tensors are loaded one by one, and then serve a few prompts.
static void healthy_weights_loaded_tensor_by_tensor() {
    std::vector<cl_mem> weights;
    for (int tensor = 0; tensor < 96; tensor++)
        weights.push_back(capture(tensor % 3 == 2 ? 2 * MIB : MIB / 2));
    for (int prompt = 0; prompt < 10; prompt++) {
        Buffer hidden = own(new_signal(MIB / 4));
        for (cl_mem tensor : weights)
            add(hidden.get(), tensor);
        pace();
    }
    release_all(weights.data(), static_cast<int>(weights.size()));
    other_work();
}

// A frame's uniforms and its event are retired three frames later.
static void healthy_uniforms_retired_behind_fences() {
    std::deque<std::pair<cl_event, Buffer>> in_flight;
    Buffer target = own(new_signal(8 * MIB));
    auto retire = [&] {
        CL_OK(clWaitForEvents(1, &in_flight.front().first));
        CL_OK(clReleaseEvent(in_flight.front().first));
        in_flight.pop_front();
    };
    for (int frame = 0; frame < 260; frame++) {
        if (in_flight.size() == 3)
            retire();
        Buffer uniforms = own(new_signal(MIB / 4));
        cl_event fence;
        add_with_event(target.get(), uniforms.get(), &fence);
        in_flight.emplace_back(fence, uniforms);
        pace();
    }
    while (!in_flight.empty())
        retire();
    other_work();
}

// Each of a mixer's 24 channels gets a queue and a delay line when it first plays.
static void healthy_mixer_channels_open_on_demand() {
    struct Channel {
        cl_command_queue queue = nullptr;
        Buffer delay;
    } channels[24];
    Buffer master = own(new_signal(MIB));
    std::minstd_rand score(11);
    for (int beat = 0; beat < 260; beat++) {
        Channel &channel = channels[score() % std::min(24, 4 + beat / 6)];
        if (!channel.queue) {
            channel.queue = clCreateCommandQueue(gpu.context, gpu.device, 0, nullptr);
            channel.delay = own(new_signal(MIB));
        }
        float note = static_cast<float>(beat);
        CL_OK(clEnqueueFillBuffer(channel.queue, channel.delay.get(), &note, sizeof note, 0, 4096,
                                  0, nullptr, nullptr));
        CL_OK(clFinish(channel.queue));
        add(master.get(), channel.delay.get());
        pace();
    }
    for (Channel &channel : channels)
        if (channel.queue)
            CL_OK(clReleaseCommandQueue(channel.queue));
    other_work();
}

// Exposures are summed pairwise for accuracy, which holds one partial sum for each power of two.
static void healthy_exposures_summed_in_pairs() {
    std::vector<std::pair<int, Buffer>> partial;
    for (int exposure = 0; exposure < 255; exposure++) {
        Buffer sum = own(capture(3 * MIB));
        int level = 0;
        for (; !partial.empty() && partial.back().first == level; level++) {
            add(sum.get(), partial.back().second.get());
            partial.pop_back();
        }
        partial.emplace_back(level, sum);
    }
    for (size_t i = 1; i < partial.size(); i++)
        add(partial[0].second.get(), partial[i].second.get());
    other_work();
}

// A flow solver refines patches as a shock spreads, and updates all of them in every step.
static void healthy_mesh_refined_around_shock() {
    std::vector<Buffer> patches;
    Buffer coarse = own(new_signal(4 * MIB));
    for (size_t step = 0; step < 150; step++) {
        while (patches.size() < std::min<size_t>(2 + step / 2, 48))
            patches.push_back(own(new_signal(MIB / 2)));
        for (const Buffer &patch : patches)
            add(patch.get(), coarse.get());
        pace();
    }
    other_work();
}

int main(int argc, char **argv) {
    signals_open();
    PROGRAM(leak_layer_base_destructor_not_virtual);
    PROGRAM(leak_scene_nodes_own_parents);
    PROGRAM(leak_damaged_block_throws_past_release);
    PROGRAM(leak_wrapper_retains_fresh_plane);
    PROGRAM(leak_upload_event_overwritten_by_launch);
    PROGRAM(leak_kernel_per_async_task);
    PROGRAM(leak_resize_forgets_depth_target);
    PROGRAM(healthy_terrain_chunks_follow_player);
    PROGRAM(healthy_contact_workspace_grows_to_fit);
    PROGRAM(healthy_references_dropped_at_key_frames);
    PROGRAM(healthy_weights_loaded_tensor_by_tensor);
    PROGRAM(healthy_uniforms_retired_behind_fences);
    PROGRAM(healthy_mixer_channels_open_on_demand);
    PROGRAM(healthy_exposures_summed_in_pairs);
    PROGRAM(healthy_mesh_refined_around_shock);
    signals_close();
}
