// Sorts and sums with Thrust. With an argument, it also forgets a block.
#include <cstdio>
#include <thrust/device_malloc.h>
#include <thrust/device_vector.h>
#include <thrust/functional.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

int main(int argc, char **) {
    thrust::device_vector<long> numbers(100000);
    thrust::sequence(numbers.begin(), numbers.end());
    thrust::sort(numbers.begin(), numbers.end(), thrust::greater<long>());
    std::printf("%ld\n", thrust::reduce(numbers.begin(), numbers.end()));
    if (argc > 1)
        thrust::device_malloc<float>(1024); // @forgotten
}
