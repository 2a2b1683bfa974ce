/* Seeded random reports, and cases that no program here can produce.
 * With a number of sites as its argument, it times one large report instead. */
#include "tool/judge/judge.h"
#include "tool/load/identify.h"
#include "tool/model/sites.h"
#include "tool/render/explain.h"
#include "tool/render/render.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(condition) check((condition) != 0, #condition, __LINE__)

enum { MIB = 1 << 20, SEEDS = 300, MAX_SITES = 40, MAX_DEPTH = 24 };

static int failures;
static uint64_t seed;

static void check(bool holds, const char *condition, int line) {
    if (!holds && failures++ < 10)
        printf("line %d: %s\n", line, condition);
}

static uint64_t below(uint64_t limit) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (seed >> 33) % limit;
}

static struct stack random_stack(struct report *report, size_t depth, uint32_t lines) {
    static const struct frame frames[] = {
        {"cudaMalloc", "", "/app", .in_program = true},
        {"cublasCreate_v2", "", "/usr/lib/libcublas.so.13", .offset = 1},
        {"", "", "/x/site-packages/torch/lib/libc10_cuda.so", .offset = 2},
        {"step", "/home/a/\033[2J.py", "", .line = 1, .language = LANGUAGE_PYTHON},
        {"load<int>(\n)", "/home/a/load.cpp", "/app", .line = 1, .in_program = true},
        {"main", "/home/a/main.c", "/app", .line = 1, .in_program = true},
    };
    struct stack stack = {report_alloc(report, depth, sizeof(struct frame)), depth, false};
    for (size_t i = 0; i < depth; i++) {
        stack.frames[i] = frames[below(sizeof frames / sizeof *frames)];
        stack.frames[i].line *= 1 + (uint32_t)below(lines);
    }
    return stack;
}

/* `count` blocks, one after another from `start`, none of which is released. */
static struct site *add_site(struct report *report, uint64_t count, uint64_t bytes, double start) {
    struct site *site = report_add_site(report);
    site->api = "cuMemAlloc";
    site->kind = KIND_DEVICE;
    site->allocations = count;
    site->smallest_bytes = site->largest_bytes = bytes;
    site->allocated_bytes = count * bytes;
    site->live = site->at_peak = (struct amount){count * bytes, count};
    site->history.buckets = report_alloc(report, count, sizeof(struct bucket));
    site->history.count = count;
    site->pile.top = site->live;
    site->lives = (struct lives){report_alloc(report, count, sizeof(struct lifetime)),
                                 count,
                                 start + (double)count,
                                 1,
                                 count,
                                 .local_of = ""};
    report->work = count > report->work ? count : report->work;
    for (uint64_t n = 1; n <= count; n++) {
        double time = start + (double)n;
        uint64_t sum = n * bytes;
        site->history.buckets[n - 1] = (struct bucket){time, time, 1, sum, sum, sum, n, n, n};
        site->lives.items[n - 1] =
            (struct lifetime){{bytes, 1}, time, n, n, count, .is_live = true};
    }
    return site;
}

static struct report *random_report(size_t count, size_t depth, uint32_t lines) {
    struct report *report = report_new();
    report->reason = below(REASON_COUNT);
    report->time = 30;
    for (size_t i = 0; i < count; i++) {
        struct site *site = add_site(report, below(12), 1 + i, (double)below(10));
        site->stack = random_stack(report, below(depth), lines);
        site->holds = report_alloc(report, 1, sizeof *site->holds);
        site->holds[0] = (struct hold){(int)below(count), site->live};
        site->hold_count = site->live.count && !below(4);
        if (site->live.count && !below(8))
            report_add_finding(report, FINDING_FAILED_RELEASE)->site = (int)i;
    }
    return report;
}

static void conclude(struct report *report) {
    identify_sites(report);
    judge(report);
    explain(report);
}

static char *text_of(const struct report *report, bool verbose) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    render_text(out, report, (struct text_style){.verbose = verbose});
    fclose(out);
    return text;
}

static bool is_site(const struct report *report, int index) {
    return index >= NO_SITE && index < (int)report->site_count;
}

static void check_consistent(const struct report *report) {
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        CHECK(site->allocations && site->judged.user_frame < (int)site->stack.count);
        CHECK(!i || site[-1].judged.standing <= site->judged.standing || site->hold_count ||
              site[-1].hold_count);
        for (size_t j = 0; j < i; j++)
            CHECK(site_identity(site) != site_identity(&report->sites[j]));
        for (size_t j = 0; j < site->hold_count; j++)
            CHECK(is_site(report, site->holds[j].holder));
    }
    for (size_t i = 0; i < report->finding_count; i++) {
        const struct finding *finding = &report->findings[i];
        CHECK(finding->site != NO_SITE && is_site(report, finding->site));
        CHECK(is_site(report, finding->holder) && *finding->judged.message);
    }
}

static void test_random_reports(void) {
    for (int round = 0; round < SEEDS; round++) {
        seed = (uint64_t)round;
        struct report *report = random_report(1 + below(MAX_SITES), 4, 2);
        uint64_t live_bytes = 0;
        for (size_t i = 0; i < report->site_count; i++)
            live_bytes += report->sites[i].live.bytes;
        conclude(report);
        CHECK(report->totals.live_bytes == live_bytes);
        CHECK(report->judged.diagnosis.count);
        check_consistent(report);
        char *text = text_of(report, round % 2);
        CHECK(!strchr(text, '\033'));
        free(text);
        report_free(report);
    }
}

static void check_says(struct report *report, const char *said, const char *unsaid) {
    conclude(report);
    char *text = text_of(report, false);
    if (!strstr(text, said) || strstr(text, unsaid)) {
        printf("expected \"%s\" and not \"%s\" in:\n%s\n", said, unsaid, text);
        failures++;
    }
    free(text);
    report_free(report);
}

static void test_what_could_not_be_seen(void) {
    struct report *report = report_new();
    report->totals.dropped = 1200;
    check_says(report, "incomplete: there was no room to record 1,200 objects", "o leaks");
    report = report_new();
    report_add_notice(report, BLIND_STORED, "libcuda was loaded, but not seen.", 0);
    check_says(report, "incomplete: libcuda was loaded, but not seen.", "o leaks");
}

/* A snapshot after 20 s in which the driver's figure and the mapped libraries gain so much a
 * second. */
static struct report *sampled_report(int64_t driver_rate, int64_t library_rate) {
    enum { SECONDS = 20 };
    struct report *report = report_new();
    struct footprint *footprint = &report->footprint;
    report->reason = REASON_SNAPSHOT;
    report->time = SECONDS;
    add_site(report, 1, 64 * (uint64_t)MIB, 0);
    footprint->overheads[OVERHEAD_CONTEXT] = 500 * (int64_t)MIB;
    footprint->samples = report_alloc(report, SECONDS + 1, sizeof(struct sample));
    for (int64_t time = 0; time <= SECONDS; time++)
        footprint->samples[footprint->sample_count++] = (struct sample){
            .time = (double)time,
            .cpu_seconds = (double)time,
            .bytes = {[GAUGE_TRACKED] = 64 * (int64_t)MIB,
                      [GAUGE_DRIVER] = (600 + driver_rate * time) * MIB,
                      [GAUGE_RESIDENT] = UNKNOWN_BYTES,
                      [GAUGE_LIBRARIES] = (100 + library_rate * time) * MIB},
        };
    return report;
}

static void test_footprint(void) {
    check_says(sampled_report(0, 0),
               "600 MiB (steady): tracked 64 MiB, context 500 MiB, unexplained 36 MiB",
               "growing by");
    check_says(sampled_report(0, 0), "Host       unknown", "0 B");
    check_says(sampled_report(10, 0),
               "\nThe driver's figure for this process is growing by 10 MiB/s",
               "Nothing is growing");
    check_says(sampled_report(10, 5), "Nothing is growing", "growing by");
}

/* The host's heap gains 10 MiB a second while the program makes these. */
static struct report *with_growing_heap(enum kind kind, uint64_t count) {
    struct report *report = sampled_report(0, 0);
    for (int64_t i = 0; i < (int64_t)report->footprint.sample_count; i++)
        report->footprint.samples[i].bytes[GAUGE_HEAP] = (100 + 10 * i) * MIB;
    struct site *site = add_site(report, count, 0, 0);
    site->kind = kind;
    site->memory = MEMORY_NONE;
    return report;
}

static void test_the_hosts_heap(void) {
    check_says(with_growing_heap(KIND_EVENT, 1), "The host's heap is growing", "Leak");
    check_says(with_growing_heap(KIND_PROGRAM, 2), "Nothing is growing", "heap is growing");
    check_says(with_growing_heap(KIND_QUEUE, 100), "live\n\nLeak at an unknown place: 100 queues",
               "Nothing");
}

static void test_time_to_the_limit(void) {
    struct report *report = report_new();
    report->reason = REASON_SNAPSHOT;
    report->time = 30;
    report->devices = report_alloc(report, 1, sizeof *report->devices);
    report->devices[report->device_count++] =
        (struct device){.name = "", .total_bytes = UNKNOWN_BYTES, .free_bytes = 600 * (int64_t)MIB};
    add_site(report, 30, MIB, 0)->device = 0;
    check_says(report, "At 1 MiB/s the device runs out of memory in 10 min.", "host runs");
}

static void check_owner(struct frame frame, enum owner owner, bool is_user) {
    struct report *report = report_new();
    add_site(report, 1, MIB, 0)->stack = (struct stack){&frame, 1, false};
    conclude(report);
    if (report->sites->judged.owner != owner || frame.is_user != is_user) {
        printf("misjudged %s in %s%s\n", frame.function, frame.module, frame.file);
        failures++;
    }
    report_free(report);
}

static struct frame native(const char *function, const char *file, const char *module) {
    return (struct frame){function, file, module, .line = *file != 0,
                          .in_program = strcmp(module, "/app") == 0};
}

static struct frame python(const char *file) {
    return (struct frame){"f", file, "", .line = 1, .language = LANGUAGE_PYTHON};
}

/* To mistake the user's code for a library's would hide a leak. */
static void test_whose_code(void) {
    check_owner(native("main", "/home/a/libtorch-demo/main.cpp", "/app"), OWNER_USER, true);
    check_owner(native("main", "libtorch_demo.cpp", "/app"), OWNER_USER, true);
    check_owner(native("f", "/src/cuda_utils.cu", "/libcublas-tests/libown.so"), OWNER_USER, true);
    check_owner(native("cudaAllocMapped", "/usr/src/app/include/a.h", "/app"), OWNER_USER, true);
    check_owner(native("Net::createExecutionContext()", "/src/net.cpp", "/app"), OWNER_USER, true);
    check_owner(python("/home/a/pyopencl/cuda_utils.py"), OWNER_USER, true);
    check_owner(python("/venv/lib/python3.12/site-packages/own/a.py"), OWNER_USER, true);
    check_owner(python("/usr/lib/python3.12/threading.py"), OWNER_USER, false);
    check_owner(native("thrust::device_vector<int>::resize()", "", "/app"), OWNER_USER, false);
    check_owner(native("", "", "/opt/libtorch/lib/libc10_cuda.so"), OWNER_POOL, false);
    check_owner(native("", "", "/v/site-packages/torch/lib/libcudnn.so.9"), OWNER_RUNTIME, false);
    check_owner(native("cv::cuda::GpuMat::create()", "", "/l/libopencv_core.so"), OWNER_USER,
                false);
    check_owner(python("/v/site-packages/numba/cuda/api.py"), OWNER_FRAMEWORK, false);
}

static struct report *framework_events(uint64_t count) {
    struct report *report = report_new();
    struct site *site = add_site(report, count, 0, 0);
    report->time = (double)count;
    site->kind = KIND_EVENT;
    site->memory = MEMORY_NONE;
    site->stack = (struct stack){report_alloc(report, 1, sizeof(struct frame)), 1, false};
    site->stack.frames[0] = python("/v/site-packages/jax/a.py");
    return report;
}

static void test_a_frameworks_setup_is_no_leak(void) {
    check_says(framework_events(18), "no leaks", "growing");
    check_says(framework_events(200), "Leak inside JAX: 200 events", "no leaks");
}

static void time_a_large_report(size_t count) {
    struct report *report = random_report(count, MAX_DEPTH, 1000);
    clock_t start = clock();
    conclude(report);
    free(text_of(report, false));
    printf("%zu sites: %.2f s\n", count, (double)(clock() - start) / CLOCKS_PER_SEC);
    report_free(report);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        time_a_large_report(strtoul(argv[1], NULL, 10));
        return 0;
    }
    test_random_reports();
    test_what_could_not_be_seen();
    test_whose_code();
    test_a_frameworks_setup_is_no_leak();
    test_footprint();
    test_the_hosts_heap();
    test_time_to_the_limit();
    return failures != 0;
}
