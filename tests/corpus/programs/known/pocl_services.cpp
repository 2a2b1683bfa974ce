#include "../signals.h"

#include <deque>
#include <map>
#include <memory>
#include <thread>
#include <vector>

using Signal = std::shared_ptr<_cl_mem>;

static Signal receive() {
    return {capture(MIB), clReleaseMemObject};
}

static void leak_in_a_map_of_sessions() {
    std::map<int, Signal> sessions;
    for (int id = 0; id < 60; id++)
        sessions[id] = receive(); // @leak_in_a_map_of_sessions
    other_work();
}

static void leak_in_a_cycle_of_owners() {
    struct Stage {
        Signal scratch;
        std::shared_ptr<Stage> next;
    };
    for (int i = 0; i < 30; i++) {
        auto stage = std::make_shared<Stage>();
        stage->scratch = receive(); // @leak_in_a_cycle_of_owners
        stage->next = stage;
    }
    other_work();
}

static void leak_with_a_thread_for_each_request() {
    std::vector<Signal> log;
    auto serve = [&] {
        log.push_back(receive()); // @leak_with_a_thread_for_each_request
    };
    for (int i = 0; i < 40; i++)
        std::thread(serve).join();
    other_work();
}

static void healthy_cache_of_few_keys() {
    std::map<int, Signal> filters;
    Signal output = receive();
    for (int i = 0; i < 150; i++) {
        Signal &filter = filters[i * 7 % 20];
        if (!filter)
            filter = receive();
        add(output.get(), filter.get());
    }
    other_work();
}

static void healthy_sliding_window() {
    std::deque<Signal> window;
    for (int i = 0; i < 100; i++) {
        window.push_back(receive());
        if (window.size() > 30) {
            add(window.back().get(), window.front().get());
            window.pop_front();
        }
    }
    other_work();
}

static void healthy_data_set_and_epochs() {
    std::vector<Signal> data(40);
    for (Signal &sample : data)
        sample = receive();
    Signal model = receive();
    for (int epoch = 0; epoch < 2; epoch++)
        for (const Signal &sample : data)
            add(model.get(), sample.get());
    other_work();
}

int main(int argc, char **argv) {
    signals_open();
    PROGRAM(leak_in_a_map_of_sessions);
    PROGRAM(leak_in_a_cycle_of_owners);
    PROGRAM(leak_with_a_thread_for_each_request);
    PROGRAM(healthy_cache_of_few_keys);
    PROGRAM(healthy_sliding_window);
    PROGRAM(healthy_data_set_and_epochs);
    signals_close();
}
