// A stand-in for the two functions through which PyTorch makes tensors, with their names and types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace c10 {

template <typename T> struct ArrayRef {
    const T *data;
    size_t length;
};
struct Allocator;
struct DispatchKeySet {
    uint64_t bits;
};
enum class ScalarType : int8_t { Half = 5, Float = 6 };
enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast };

} // namespace c10

namespace at {

// One word that has a destructor, and so is returned through a pointer of the caller's.
struct TensorBase {
    uint64_t sum; // of all the arguments
    explicit TensorBase(uint64_t value) : sum(value) {
    }
    TensorBase(const TensorBase &) = delete;
    TensorBase &operator=(const TensorBase &) = delete;
    ~TensorBase();
};

namespace detail {

TensorBase empty_generic(c10::ArrayRef<int64_t> sizes, c10::Allocator *allocator,
                         c10::DispatchKeySet keys, c10::ScalarType type,
                         std::optional<c10::MemoryFormat> format);
TensorBase empty_strided_generic(c10::ArrayRef<int64_t> sizes, c10::ArrayRef<int64_t> strides,
                                 c10::Allocator *allocator, c10::DispatchKeySet keys,
                                 c10::ScalarType type);

} // namespace detail
} // namespace at
