/* Software for scanners, sensors and other devices in OpenCL. */
#include "../signals.h"

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <vector>

static const size_t KIB = 1024;
static std::mt19937 dice(41);

using Shared = std::shared_ptr<_cl_mem>;
static Shared share(cl_mem memory) {
    return Shared(memory, [](cl_mem held) { CL_OK(clReleaseMemObject(held)); });
}

/* A barcode reader that returns early, without a release, when it sees no code. */
static void leak_scanner_returns_early_without_code(void) {
    auto decode = [](cl_mem frame) {
        cl_mem edges = new_signal(512 * KIB); /* @leak_scanner_returns_early_without_code */
        add(edges, frame);
        if (dice() % 4 == 0)
            return;
        add(frame, edges);
        CL_OK(clReleaseMemObject(edges));
    };
    for (int i = 0; i < 320; i++)
        decode(share(capture(MIB)).get());
}

/* An ultrasound probe whose reconnect makes all channels again and releases only the first. */
static void leak_reconnect_releases_first_channel_only(void) {
    for (int connection = 0; connection < 14; connection++) {
        cl_mem channels[8];
        for (cl_mem &one : channels)
            one = new_signal(384 * KIB); /* @leak_reconnect_releases_first_channel_only */
        for (int pulse = 0; pulse < 24; pulse++) {
            add(channels[0], channels[pulse % 8]);
            pace();
        }
        for (size_t i = 0; i < sizeof channels[0] / sizeof(cl_mem); i++)
            CL_OK(clReleaseMemObject(channels[i]));
    }
}

/* A lidar driver whose sweeps and their sectors own each other. */
static void leak_sweep_and_sector_own_each_other(void) {
    struct Node {
        Shared points;
        std::shared_ptr<Node> other;
    };
    for (int turn = 0; turn < 170; turn++) {
        auto sweep = std::make_shared<Node>(), sector = std::make_shared<Node>();
        sweep->points = share(capture(300 * KIB)); /* @leak_sweep_and_sector_own_each_other */
        sweep->other = sector;
        sector->other = sweep;
    }
}

/* A display whose move assignment takes the new surface without releasing its own. */
static void leak_move_assignment_drops_surface(void) {
    struct Surface {
        cl_mem pixels; /* NOLINT(misc-non-private-member-variables-in-classes) */
        explicit Surface(cl_mem memory) : pixels(memory) {
        }
        Surface &operator=(Surface &&from) noexcept {
            pixels = from.pixels;
            from.pixels = nullptr;
            return *this;
        }
        ~Surface() {
            if (pixels)
                CL_OK(clReleaseMemObject(pixels));
        }
    } shown(new_signal(MIB));
    for (int frame = 0; frame < 330; frame++) {
        if (frame % 9 == 0)
            shown = Surface(new_signal(MIB)); /* @leak_move_assignment_drops_surface */
        add(shown.pixels, shown.pixels);
        pace();
    }
}

/* A radar that filters its echoes with remove_if, and releases only those that remain. */
static void leak_remove_if_overwrites_weak_echoes(void) {
    for (int scan = 0; scan < 50; scan++) {
        std::vector<std::pair<cl_mem, bool>> echoes;
        for (int i = 0; i < 6; i++) {
            cl_mem echo = capture(400 * KIB); /* @leak_remove_if_overwrites_weak_echoes */
            echoes.push_back({echo, dice() % 3 == 0});
        }
        auto weak = [](auto &echo) { return echo.second; };
        echoes.erase(std::remove_if(echoes.begin(), echoes.end(), weak), echoes.end());
        for (auto &echo : echoes)
            CL_OK(clReleaseMemObject(echo.first));
    }
}

/* A printer that allocates two bands, and retries both when the second is refused. */
static void leak_retry_repeats_first_allocation(void) {
    for (int page = 0; page < 44; page++) {
        cl_mem color, black = nullptr;
        for (size_t bytes = 0; !black; bytes += 128 * KIB) { /* Its size starts out unknown. */
            color = capture(768 * KIB); /* @leak_retry_repeats_first_allocation */
            black = new_signal(bytes);
        }
        for (int band = 0; band < 4; band++) {
            add(color, black);
            pace();
        }
        CL_OK(clReleaseMemObject(color));
        CL_OK(clReleaseMemObject(black));
    }
}

/* A sonar whose clock wraps at 8 bits when it stores a ping, but not when it looks one up. */
static void leak_ping_lookup_ignores_wrapped_counter(void) {
    std::multimap<unsigned, Shared> waiting;
    for (unsigned ping = 0; ping < 480; ping++) {
        cl_mem sent = capture(192 * KIB); /* @leak_ping_lookup_ignores_wrapped_counter */
        waiting.emplace(ping & 255, share(sent));
        waiting.erase(ping - 3);
    }
}

/* A microscope whose filter chain replaces its image with each result, and frees only the last. */
static void leak_filter_chain_overwrites_its_input(void) {
    auto filter = [](cl_mem input) {
        cl_mem output = new_signal(256 * KIB); /* @leak_filter_chain_overwrites_its_input */
        add(output, input);
        pace();
        return output;
    };
    for (int slide = 0; slide < 70; slide++) {
        Shared raw = share(capture(256 * KIB));
        cl_mem image = raw.get();
        for (int stage = 0; stage < 4; stage++)
            image = filter(image);
        CL_OK(clReleaseMemObject(image));
    }
}

/* An oscilloscope that holds 100 traces before a trigger, and clears them once it has fired. */
static void healthy_scope_pretrigger_memory(void) {
    std::deque<Shared> traces;
    Shared screen = share(new_signal(MIB));
    for (int tick = 1; tick <= 430; tick++) {
        traces.push_back(share(capture(320 * KIB)));
        if (traces.size() > 100)
            traces.pop_front();
        if (tick % 170 == 0)
            for (; !traces.empty(); traces.pop_front())
                add(screen.get(), traces.front().get());
    }
}

/* A tomograph that needs all 240 projections before it can reconstruct. */
static void healthy_projections_of_one_rotation(void) {
    cl_mem projections[240];
    for (cl_mem &projection : projections)
        projection = capture(200 * KIB);
    Shared volume = share(new_signal(16 * MIB));
    for (cl_mem projection : projections)
        add(volume.get(), projection);
    other_work();
    release_all(projections, 240);
}

/* A hub with 32 ports, which gives each camera its buffer while it is plugged in. */
static void healthy_cameras_plugged_and_unplugged(void) {
    Shared ports[32], wall = share(new_signal(MIB));
    for (int tick = 0; tick < 420; tick++) {
        Shared &port = ports[dice() % 32];
        if (!port && dice() % 3 == 0)
            port = share(new_signal(MIB + dice() % 4 * 256 * KIB));
        else if (dice() % 20 == 0)
            port.reset();
        if (port)
            add(wall.get(), port.get());
        pace();
    }
}

/* A display that retires surfaces to a list, and releases the list when it passes 30 MiB. */
static void healthy_retired_surfaces_released_in_bulk(void) {
    std::vector<cl_mem> retired;
    for (int frame = 0; frame < 290; frame++) {
        retired.push_back(capture(384 * KIB));
        if (retired.size() * 384 * KIB > 30 * MIB) {
            release_all(retired.data(), (int)retired.size());
            retired.clear();
        }
    }
    release_all(retired.data(), (int)retired.size());
}

/* A cleaning robot that maps a closed room, with one grid for each cell that it visits. */
static void healthy_robot_maps_closed_room(void) {
    std::map<int, Shared> cells;
    int x = 0, y = 0;
    for (int move = 0; move < 520; move++) {
        x = std::min(std::max(x + (int)(dice() % 3) - 1, 0), 8);
        y = std::min(std::max(y + (int)(dice() % 3) - 1, 0), 8);
        Shared &cell = cells[9 * y + x];
        if (!cell)
            cell = share(new_signal(512 * KIB));
        add(cell.get(), share(capture(64 * KIB)).get());
    }
}

/* A spectrometer that carves records out of slabs, which it reuses for each later sample. */
static void healthy_slabs_reused_between_samples(void) {
    std::vector<Shared> slabs;
    for (size_t records : {60, 110, 80, 140, 90})
        for (size_t record = 0; record < records; record++) {
            if (record / 8 == slabs.size())
                slabs.push_back(share(new_signal(2 * MIB)));
            cl_buffer_region region = {record % 8 * 256 * KIB, 256 * KIB};
            Shared part = share(clCreateSubBuffer(slabs[record / 8].get(), 0,
                                                  CL_BUFFER_CREATE_TYPE_REGION, &region, NULL));
            add(part.get(), part.get());
            pace();
        }
}

/* A frame grabber that retains a frame for each consumer, each of which releases it later. */
static void healthy_consumers_release_at_own_delay(void) {
    std::deque<cl_mem> consumers[3];
    const size_t delays[3] = {2, 25, 90};
    for (int number = 0; number < 300; number++) {
        Shared frame = share(capture(300 * KIB));
        for (int i = 0; i < 3; i++) {
            CL_OK(clRetainMemObject(frame.get()));
            consumers[i].push_back(frame.get());
            if (consumers[i].size() > delays[i]) {
                add(frame.get(), share(consumers[i].front()).get());
                consumers[i].pop_front();
            }
        }
    }
    for (auto &frames : consumers)
        for (cl_mem frame : frames)
            CL_OK(clReleaseMemObject(frame));
}

int main(int argc, char **argv) {
    signals_open();
    PROGRAM(leak_scanner_returns_early_without_code);
    PROGRAM(leak_reconnect_releases_first_channel_only);
    PROGRAM(leak_sweep_and_sector_own_each_other);
    PROGRAM(leak_move_assignment_drops_surface);
    PROGRAM(leak_remove_if_overwrites_weak_echoes);
    PROGRAM(leak_retry_repeats_first_allocation);
    PROGRAM(leak_ping_lookup_ignores_wrapped_counter);
    PROGRAM(leak_filter_chain_overwrites_its_input);
    PROGRAM(healthy_scope_pretrigger_memory);
    PROGRAM(healthy_projections_of_one_rotation);
    PROGRAM(healthy_cameras_plugged_and_unplugged);
    PROGRAM(healthy_retired_surfaces_released_in_bulk);
    PROGRAM(healthy_robot_maps_closed_room);
    PROGRAM(healthy_slabs_reused_between_samples);
    PROGRAM(healthy_consumers_release_at_own_delay);
    signals_close();
}
