// RMM's pool from C++, where the program itself has half of the pool's code.
#if __has_include(<rmm/mr/pool_memory_resource.hpp>)
#include <cuda.h>

#include <cstdio>
#include <rmm/mr/callback_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

int main() {
    cudaFree(nullptr);
    rmm::mr::callback_memory_resource upstream(
        [](auto bytes, auto...) {
            CUdeviceptr address = 0;
            cuMemAlloc(&address, bytes);
            return reinterpret_cast<void *>(address);
        },
        [](auto...) {});
    static auto &pool = *new rmm::mr::pool_memory_resource(upstream, 1 << 20, 1 << 22);
    pool.deallocate_sync(pool.allocate_sync(5000), 5000);
    (void)pool.allocate_sync(1000); // @lost
    try {
        (void)pool.allocate_sync(1 << 30);
    } catch (const rmm::out_of_memory &) {
        std::puts("caught");
    }
}
#endif
