#include "preload/apis/cuda/arrays.h"

#include "preload/base/compiler.h"

enum { LAYERED = 0x01, CUBEMAP = 0x04, SPARSE = 0x40, DEFERRED_MAPPING = 0x80 };

enum packing { PER_CHANNEL, PER_PIXEL, IN_BLOCKS_OF_16 };

/* By number, since older headers lack most of the names. */
static const struct format {
    uint8_t first, last;
    uint8_t bits;
    enum packing packing;
} formats[] = {
    {0x01, 0x01, 8, PER_CHANNEL},     {0x02, 0x02, 16, PER_CHANNEL}, /* unsigned */
    {0x03, 0x03, 32, PER_CHANNEL},    {0x08, 0x08, 8, PER_CHANNEL},  /* and signed */
    {0x09, 0x09, 16, PER_CHANNEL},    {0x0a, 0x0a, 32, PER_CHANNEL},
    {0x10, 0x10, 16, PER_CHANNEL},    {0x20, 0x20, 32, PER_CHANNEL},    /* half and float */
    {0xc0, 0xc2, 8, PER_CHANNEL},     {0xc3, 0xc5, 16, PER_CHANNEL},    /* UNORM */
    {0xc6, 0xc8, 8, PER_CHANNEL},     {0xc9, 0xcb, 16, PER_CHANNEL},    /* SNORM */
    {0x91, 0x92, 4, IN_BLOCKS_OF_16}, {0x93, 0x96, 8, IN_BLOCKS_OF_16}, /* BC1 to BC3 */
    {0x97, 0x98, 4, IN_BLOCKS_OF_16}, {0x99, 0x9e, 8, IN_BLOCKS_OF_16}, /* BC4 to BC7 */
    {0xb0, 0xb0, 12, PER_PIXEL},      {0x9f, 0xa1, 24, PER_PIXEL},      /* NV12; P010 and P016 */
    {0xa2, 0xa2, 16, PER_PIXEL},      {0xa3, 0xa4, 32, PER_PIXEL},      /* NV16; P210 and P216 */
    {0xa5, 0xa5, 16, PER_PIXEL},      {0xa6, 0xa9, 32, PER_PIXEL},      /* YUY2; Y210 to Y410 */
    {0xb1, 0xb1, 64, PER_PIXEL},      {0x50, 0x50, 32, PER_PIXEL},      /* Y416; 10-10-10-2 */
    {0xb3, 0xb3, 16, PER_CHANNEL},    {0xb5, 0xb5, 16, PER_CHANNEL},    /* 16-bit YUV 4:4:4 */
};

static struct format format_of(CUarray_format format) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (format >= formats[i].first && format <= formats[i].last)
            return formats[i];
    return formats[0];
}

static uint64_t at_level(uint64_t extent, unsigned level) {
    return extent >> level ? extent >> level : 1;
}

uint64_t cuda_array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned levels) {
    /* These are backed by virtual memory, which has records of its own. */
    if (!array || array->Flags & (SPARSE | DEFERRED_MAPPING))
        return 0;
    struct format format = format_of(array->Format);
    bool has_layers = array->Flags & (LAYERED | CUBEMAP);
    uint64_t largest = array->Width | array->Height | (has_layers ? 0 : array->Depth);
    uint64_t rounding = format.packing == IN_BLOCKS_OF_16 ? 3 : 0;
    uint64_t pixels = 0;
    for (unsigned level = 0; !level || (level < levels && level < 64 && largest >> level); level++)
        pixels += ((at_level(array->Width, level) + rounding) & ~rounding) *
                  ((at_level(array->Height, level) + rounding) & ~rounding) *
                  at_level(array->Depth, has_layers ? 0 : level);
    return pixels * format.bits * (format.packing == PER_CHANNEL ? array->NumChannels : 1) / 8;
}

uint64_t cuda_flat_array_bytes(const CUDA_ARRAY_DESCRIPTOR *array) {
    if (!array)
        return 0;
    return cuda_array_bytes(&(CUDA_ARRAY3D_DESCRIPTOR){.Width = array->Width,
                                                       .Height = array->Height,
                                                       .Format = array->Format,
                                                       .NumChannels = array->NumChannels},
                            1);
}
