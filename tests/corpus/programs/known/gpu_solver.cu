#include "../pace.h"

#include <thrust/device_vector.h>
#include <vector>

using Field = thrust::device_vector<float>;

__global__ void relax(float *to, const float *from) {
    to[threadIdx.x] += from[threadIdx.x];
}

static void step(Field &to, const Field &from) {
    relax<<<1, 256>>>(to.data().get(), from.data().get());
    cudaDeviceSynchronize();
    pace();
}

static void leak_of_checkpoints() {
    Field state(MIB);
    std::vector<Field> checkpoints;
    checkpoints.reserve(50);
    for (int i = 0; i < 50; i++) {
        step(state, state);
        checkpoints.push_back(state); // @leak_of_checkpoints
    }
    other_work();
}

static void leak_of_streams() {
    Field state(MIB);
    for (int i = 0; i < 50; i++) {
        cudaStream_t stream;
        cudaStreamCreate(&stream); // @leak_of_streams
        relax<<<1, 256, 0, stream>>>(state.data().get(), state.data().get());
        pace();
    }
    other_work();
}

static void healthy_adjoint() {
    std::vector<Field> tape;
    tape.reserve(50);
    Field state(MIB);
    for (int i = 0; i < 50; i++) {
        step(state, state);
        tape.push_back(state);
    }
    for (; !tape.empty(); tape.pop_back())
        step(state, tape.back());
    other_work();
}

static void healthy_scratch() {
    Field state(MIB);
    for (int i = 0; i < 50; i++)
        step(state, Field(MIB + 1024 * i));
    other_work();
}

int main(int argc, char **argv) {
    PROGRAM(leak_of_checkpoints);
    PROGRAM(leak_of_streams);
    PROGRAM(healthy_adjoint);
    PROGRAM(healthy_scratch);
}
