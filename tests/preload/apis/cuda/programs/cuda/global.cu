/* A global that frees its block in its destructor, and prints what cudaFree gave. It is filled in
 * its constructor with -DIN_CONSTRUCTOR, and else from main. */
#include <cstdio>

struct holder {
    void *block = nullptr;

    void fill() {
        cudaMalloc(&block, 1000);
    }

    ~holder() {
        printf("%d\n", cudaFree(block));
    }
};

#ifdef IN_CONSTRUCTOR
static struct filled : holder {
    filled() {
        fill();
    }
} global;
#else
static holder global;
#endif

__global__ void touch(char *block) {
    *block = 1;
}

int main() {
    if (!global.block)
        global.fill();
    touch<<<1, 1>>>(static_cast<char *>(global.block));
    return cudaDeviceSynchronize();
}
