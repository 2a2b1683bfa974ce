// Two lines take blocks of one size from CUB's cache. Usage: cub_cache [forget]
#include <cub/util_allocator.cuh>
#include <cuda.h>

static void *take(cub::CachingDeviceAllocator &pool) {
    void *block = nullptr;
    pool.DeviceAllocate(&block, 1 << 20);
    char first[4];
    cuMemcpyDtoH(first, reinterpret_cast<CUdeviceptr>(block), sizeof first);
    return block;
}

int main(int argc, char **) {
    cub::CachingDeviceAllocator pool;
    for (int round = 0; round < 150; round++) {
        pool.DeviceFree(take(pool)); // @innocent
        void *block = take(pool);
        if (argc == 1)
            pool.DeviceFree(block);
    }
}
