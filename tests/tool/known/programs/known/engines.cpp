#include "engine.h"

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks)
int main() {
    auto *runtime = createInferRuntime_INTERNAL();
    auto *detector = runtime->deserializeCudaEngine();  // @detector
    auto *segmenter = runtime->deserializeCudaEngine(); // @segmenter
    for (int request = 0; request < 5; request++) {
        detector->createExecutionContext();         // @forgotten
        delete segmenter->createExecutionContext(); // @deleted
    }
    delete segmenter;
    return 0;
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
