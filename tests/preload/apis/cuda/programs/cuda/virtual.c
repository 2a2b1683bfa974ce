/* Virtual memory, which lives until its last reference and its last mapping have gone. */
#include "scenario.h"

#include <unistd.h>

#define PAGE (2 * MIB)

static CUdeviceptr reserve(size_t pages) {
    CUdeviceptr range = 0;
    use_device(0);
    OK(cuMemAddressReserve(&range, pages * PAGE, 0, 0, 0)); // @range
    return range;
}

static CUmemGenericAllocationHandle map_page(CUdeviceptr address) {
    CUmemGenericAllocationHandle memory = 0;
    OK(cuMemCreate(&memory, PAGE, &on_device, 0)); // @physical
    OK(cuMemMap(address, PAGE, 0, memory, 0));     // @mapping
    return memory;
}

static void forgotten(void) {
    CUdeviceptr range = reserve(4);
    CUmemGenericAllocationHandle memory = map_page(range);
    IF_FIXED(cuMemUnmap(range, PAGE));
    IF_FIXED(cuMemRelease(memory));
    IF_FIXED(cuMemAddressFree(range, 4 * PAGE));
}

static void only_unmapped(void) {
    CUdeviceptr range = reserve(1);
    CUmemGenericAllocationHandle memory = map_page(range);
    OK(cuMemUnmap(range, PAGE));
    OK(cuMemAddressFree(range, PAGE));
    IF_FIXED(cuMemRelease(memory));
}

/* The driver may give out the released handle again while its memory is still mapped. */
static void only_released(void) {
    CUdeviceptr range = reserve(3);
    for (int page = 0; page < 3; page++)
        OK(cuMemRelease(map_page(range + page * PAGE)));
    IF_FIXED(cuMemUnmap(range, 3 * PAGE));
    IF_FIXED(cuMemAddressFree(range, 3 * PAGE));
}

static void partly_unmapped(void) {
    CUdeviceptr range = reserve(4);
    for (int page = 0; page < 4; page++)
        OK(cuMemRelease(map_page(range + page * PAGE)));
    OK(cuMemUnmap(range + PAGE, 2 * PAGE));
    OK(cuMemUnmap(range, PAGE));
    IF_FIXED(cuMemUnmap(range + 3 * PAGE, PAGE));
    IF_FIXED(cuMemAddressFree(range, 4 * PAGE));
}

static void unmapped_across_gaps(void) {
    CUdeviceptr range = reserve(6);
    for (int page = 0; page < 6; page += 2)
        OK(cuMemRelease(map_page(range + page * PAGE)));
    OK(cuMemUnmap(range, 4 * PAGE));
    IF_FIXED(cuMemUnmap(range + 4 * PAGE, PAGE));
    IF_FIXED(cuMemAddressFree(range, 6 * PAGE));
}

static void exported(void) {
    use_device(0);
    for (int i = 0; i < 3; i++) {
        CUmemGenericAllocationHandle memory = 0;
        CUmemAllocationHandleType type = on_device.requestedHandleTypes;
        int file = -1;
        OK(cuMemCreate(&memory, PAGE, &on_device, 0));            // @shared
        OK(cuMemExportToShareableHandle(&file, memory, type, 0)); // @export
        OK(cuMemRelease(memory));
        if (is_fixed || i == 0)
            OK(close(file));
    }
}

static void retained(void) {
    CUdeviceptr range = reserve(1);
    CUmemGenericAllocationHandle memory = map_page(range), again;
    OK(cuMemRetainAllocationHandle(&again, (void *)(range + 100))); // @retain
    EXPECT(again, memory);
    OK(cuMemRelease(memory));
    OK(cuMemUnmap(range, PAGE));
    OK(cuMemAddressFree(range, PAGE));
    IF_FIXED(cuMemRelease(again));
}

/* As NCCL frees: it keeps only the address, and asks for the handle when it needs one. */
static void retained_after_release(void) {
    CUdeviceptr range = reserve(1);
    CUmemGenericAllocationHandle again;
    OK(cuMemRelease(map_page(range)));
    OK(cuMemRetainAllocationHandle(&again, (void *)range));
    OK(cuMemUnmap(range, PAGE));
    OK(cuMemAddressFree(range, PAGE));
    IF_FIXED(cuMemRelease(again));
}

RUN_SCENARIOS(SCENARIO(forgotten), SCENARIO(only_unmapped), SCENARIO(only_released),
              SCENARIO(partly_unmapped), SCENARIO(unmapped_across_gaps), SCENARIO(exported),
              SCENARIO(retained), SCENARIO(retained_after_release))
