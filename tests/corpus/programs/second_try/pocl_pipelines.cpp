/* Small pipelines for video, maps, audio and numerical work in OpenCL. */
#include "../signals.h"

#include <deque>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <vector>

static const size_t KIB = 1024;

static unsigned below(unsigned limit) {
    static std::minstd_rand numbers(7);
    return numbers() % limit;
}

struct Release {
    void operator()(cl_mem memory) const {
        CL_OK(clReleaseMemObject(memory));
    }
};
using Owned = std::unique_ptr<_cl_mem, Release>;

struct Effect {
    virtual void apply(cl_mem frame) = 0;
};

struct Fade : Effect {
    explicit Fade(cl_mem memory) : mask(memory) {
    }
    void apply(cl_mem frame) override {
        add(frame, mask.get());
    }

  private:
    Owned mask;
};

/* An editor that destroys its effects through a base class with no virtual destructor. */
static void leak_effect_destroyed_as_its_base(void) {
    Owned frame(new_signal(MIB));
    alignas(Fade) char slot[sizeof(Fade)];
    for (int clip = 0; clip < 45; clip++) {
        Effect *effect = new (slot) Fade(new_signal(MIB)); /* @leak_effect_destroyed_as_its_base */
        for (unsigned left = 2 + below(9); left > 0; left--) {
            effect->apply(frame.get());
            pace();
        }
        effect->~Effect(); /* NOLINT: this is the mistake. */
    }
}

/* A map renderer whose insert fails when the tile is already there, which loses the new copy. */
static void leak_insert_refused_for_known_tile(void) {
    std::map<unsigned, cl_mem> tiles;
    Owned screen(new_signal(MIB));
    for (int update = 0; update < 280; update++) {
        unsigned place = below(64);
        cl_mem tile = capture(256 * KIB); /* @leak_insert_refused_for_known_tile */
        tiles.insert({place, tile});
        add(screen.get(), tiles[place]);
    }
    for (auto &entry : tiles)
        CL_OK(clReleaseMemObject(entry.second));
}

/* A mixer that calls release() on a unique_ptr to end a voice, where reset() was meant. */
static void leak_voice_released_instead_of_reset(void) {
    Owned voices[12], bus(new_signal(64 * KIB));
    for (int tick = 0; tick < 420; tick++) {
        Owned &voice = voices[below(12)];
        size_t bytes = (200 + below(400)) * KIB;
        if (!voice)
            voice.reset(new_signal(bytes)); /* @leak_voice_released_instead_of_reset */
        add(bus.get(), voice.get());
        if (below(4) == 0)
            voice.release(); /* NOLINT: this is the mistake. */
        pace();
    }
}

/* A reduction that makes a smaller buffer at each pass, and releases only the first and last. */
static void leak_reduction_loses_middle_passes(void) {
    for (int query = 0; query < 70; query++) {
        Owned column(capture(2048 * KIB));
        cl_mem partial = column.get();
        for (size_t bytes = 512 * KIB; bytes >= 2 * KIB; bytes /= 4) {
            cl_mem next = new_signal(bytes); /* @leak_reduction_loses_middle_passes */
            add(next, partial);
            partial = next;
        }
        CL_OK(clReleaseMemObject(partial));
    }
    other_work();
}

/* A camera that makes its ring of images again at each reconnect, and closes only its buffer. */
static void leak_camera_ring(void) {
    const cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    const size_t origin[3] = {0, 0, 0}, region[3] = {480, 270, 1};
    cl_image_desc shape = {};
    shape.image_type = CL_MEM_OBJECT_IMAGE2D;
    shape.image_width = region[0];
    shape.image_height = region[1];
    for (int connection = 0; connection < 16; connection++) {
        Owned packet(new_signal(512 * KIB));
        cl_mem ring[4];
        for (cl_mem &image : ring)
            image = clCreateImage(gpu.context, 0, &format, &shape, 0, 0); /* @leak_camera_ring */
        for (unsigned frame = 0, frames = 8 + below(40); frame < frames; frame++) {
            CL_OK(clEnqueueCopyBufferToImage(gpu.queue, packet.get(), ring[frame % 4], 0, origin,
                                             region, 0, nullptr, nullptr));
            CL_OK(clFinish(gpu.queue));
            pace();
        }
    }
}

/* A decoder that retains a key frame for each frame that refers to it, and releases it once. */
static void leak_key_frame_retained_per_reference(void) {
    for (int group = 0; group < 36; group++) {
        cl_mem key = capture(1200 * KIB); /* @leak_key_frame_retained_per_reference */
        unsigned followers = below(12);
        for (unsigned number = 0; number < followers; number++) {
            CL_OK(clRetainMemObject(key));
            Owned frame(capture(1200 * KIB));
            add(frame.get(), key);
        }
        CL_OK(clReleaseMemObject(key));
    }
}

/* A writer that saves results in order, and waits forever for the number of a skipped job. */
static void leak_ordered_writer_waits_on_gap(void) {
    std::map<int, Owned> finished;
    Owned file(new_signal(320 * KIB));
    int next = 0;
    for (int number = 0; number < 400; number++) {
        int job = number ^ 3;
        if (job == 215)
            continue;
        finished[job].reset(capture(320 * KIB)); /* @leak_ordered_writer_waits_on_gap */
        for (; finished.count(next); finished.erase(next++))
            add(file.get(), finished[next].get());
    }
}

/* A cache that counts bytes in as KiB and out as bytes, so it soon believes that it is empty. */
static void leak_cache_budget_mixes_units(void) {
    std::deque<std::pair<Owned, long>> thumbnails;
    Owned sheet(new_signal(MIB));
    long held = 0;
    for (int photo = 0; photo < 320; photo++) {
        long bytes = (128 + below(192)) * KIB;
        thumbnails.emplace_back(capture(bytes), bytes); /* @leak_cache_budget_mixes_units */
        add(sheet.get(), thumbnails.back().first.get());
        for (held += bytes / KIB; held > 8192; thumbnails.pop_front())
            held -= thumbnails.front().second;
    }
}

/* An encoder that holds frames until a scene ends, or until 90 are waiting. */
static void healthy_lookahead_until_scene_cut(void) {
    Owned stream(new_signal(MIB));
    std::vector<Owned> ahead;
    for (int scene : {14, 33, 21, 58, 130, 76}) {
        for (int frame = 1; frame <= scene; frame++) {
            ahead.emplace_back(capture(600 * KIB));
            if (frame < scene && ahead.size() < 90)
                continue;
            for (Owned &waiting : ahead)
                add(stream.get(), waiting.get());
            ahead.clear();
        }
    }
}

/* A sum by pairs, which holds one partial result for each set bit of the count so far. */
static void healthy_pairwise_sum_of_exposures(void) {
    std::vector<Owned> partials;
    for (unsigned count = 1; count <= 255; count++) {
        partials.emplace_back(capture(4096 * KIB));
        for (unsigned carry = count; carry % 2 == 0; carry /= 2) {
            add(partials[partials.size() - 2].get(), partials.back().get());
            partials.pop_back();
        }
    }
    for (size_t index = 1; index < partials.size(); index++)
        add(partials[0].get(), partials[index].get());
}

static void CL_CALLBACK report_done(cl_event event, cl_int status, void *promise) {
    std::unique_ptr<std::promise<void>> done(static_cast<std::promise<void> *>(promise));
    done->set_value();
}

/* Uploads that wait behind a user event, and are released together when their copies are done. */
static void healthy_uploads_wait_behind_gate(void) {
    Owned atlas(new_signal(512 * KIB));
    for (int level = 0; level < 4; level++) {
        cl_event gate = clCreateUserEvent(gpu.context, nullptr), copied;
        std::vector<Owned> staged;
        for (unsigned left = 50 + below(30); left > 0; left--) {
            staged.emplace_back(new_signal(512 * KIB));
            CL_OK(clEnqueueCopyBuffer(gpu.queue, staged.back().get(), atlas.get(), 0, 0, 512 * KIB,
                                      1, &gate, nullptr));
            pace();
        }
        auto *done = new std::promise<void>;
        std::future<void> finished = done->get_future();
        CL_OK(clEnqueueMarkerWithWaitList(gpu.queue, 0, nullptr, &copied));
        CL_OK(clSetEventCallback(copied, CL_COMPLETE, report_done, done));
        CL_OK(clSetUserEventStatus(gate, CL_COMPLETE));
        CL_OK(clFinish(gpu.queue));
        finished.wait();
        CL_OK(clReleaseEvent(copied));
        CL_OK(clReleaseEvent(gate));
    }
}

/* A database that builds a hash table in chunks from one relation, then probes it with another. */
static void healthy_hash_join_builds_then_probes(void) {
    std::list<Owned> buckets[8];
    for (int page = 0; page < 260; page++) {
        Owned rows(capture(96 * KIB));
        std::list<Owned> &bucket = buckets[below(8)];
        if (bucket.empty() || below(3) == 0)
            bucket.emplace_back(new_signal(512 * KIB));
        add(bucket.back().get(), rows.get());
    }
    for (int page = 0; page < 48; page++) {
        Owned rows(capture(96 * KIB));
        for (Owned &chunk : buckets[page % 8])
            add(rows.get(), chunk.get());
    }
}

/* A game that loads terrain near the player, and unloads it only when it is well behind. */
static void healthy_terrain_follows_player(void) {
    std::map<std::pair<int, int>, Owned> chunks;
    Owned view(new_signal(MIB));
    int x = 0, y = 0;
    for (int frame = 0; frame < 400; frame++) {
        if (frame % 8 == 0)
            (below(3) ? x : y)++;
        for (int near = 0; near < 25; near++) {
            Owned &chunk = chunks[{x + near % 5 - 2, y + near / 5 - 2}];
            if (!chunk)
                chunk.reset(new_signal(384 * KIB));
            if (near == frame % 25)
                add(view.get(), chunk.get());
        }
        for (auto at = chunks.begin(); at != chunks.end();) {
            bool far = x - at->first.first + y - at->first.second > 18;
            at = far ? chunks.erase(at) : std::next(at);
        }
        pace();
    }
}

/* A solver that replaces a workspace with a larger one whenever a job needs more, up to 24 MiB. */
static void healthy_workspaces_fit_largest_job(void) {
    struct {
        Owned memory;
        size_t bytes = 0;
    } workspaces[4];
    for (int job = 0; job < 380; job++) {
        auto &workspace = workspaces[below(4)];
        size_t needed = (64 + below(150) * below(160)) * KIB;
        if (needed > workspace.bytes) {
            workspace.memory.reset(new_signal(needed));
            workspace.bytes = needed;
        }
        Owned input(capture(48 * KIB));
        add(workspace.memory.get(), input.get());
    }
}

/* Snapshots of a volume that share unchanged bricks, with the twelve newest snapshots kept. */
static void healthy_snapshots_share_bricks(void) {
    using Volume = std::vector<std::shared_ptr<_cl_mem>>;
    Volume live;
    for (int brick = 0; brick < 40; brick++)
        live.emplace_back(new_signal(256 * KIB), Release());
    std::deque<Volume> snapshots;
    for (int stroke = 0; stroke < 420; stroke++) {
        auto &brick = live[below(40)];
        if (brick.use_count() > 1) {
            Owned own(new_signal(256 * KIB));
            add(own.get(), brick.get());
            brick = std::move(own);
        }
        add(brick.get(), brick.get());
        if (stroke % 22 == 0)
            snapshots.push_back(live);
        if (snapshots.size() > 12)
            snapshots.pop_front();
        pace();
    }
}

int main(int argc, char **argv) {
    signals_open();
    PROGRAM(leak_effect_destroyed_as_its_base);
    PROGRAM(leak_insert_refused_for_known_tile);
    PROGRAM(leak_voice_released_instead_of_reset);
    PROGRAM(leak_reduction_loses_middle_passes);
    PROGRAM(leak_camera_ring);
    PROGRAM(leak_key_frame_retained_per_reference);
    PROGRAM(leak_ordered_writer_waits_on_gap);
    PROGRAM(leak_cache_budget_mixes_units);
    PROGRAM(healthy_lookahead_until_scene_cut);
    PROGRAM(healthy_pairwise_sum_of_exposures);
    PROGRAM(healthy_uploads_wait_behind_gate);
    PROGRAM(healthy_hash_join_builds_then_probes);
    PROGRAM(healthy_terrain_follows_player);
    PROGRAM(healthy_workspaces_fit_largest_job);
    PROGRAM(healthy_snapshots_share_bricks);
    signals_close();
}
