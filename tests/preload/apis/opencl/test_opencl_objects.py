"""Every kind of OpenCL object, who holds whom, and releases that fail."""

import pytest
from harness import line_of

pytestmark = [pytest.mark.quick, pytest.mark.asan, pytest.mark.tsan, pytest.mark.emulated]

OBJECTS = "opencl/objects.c"
EXTENSIONS = "opencl/extensions.c"


@pytest.fixture
def on_pocl(gpuleak):
    return gpuleak.compile(OBJECTS, "-lOpenCL", "-pthread")


@pytest.fixture
def on_other_runtime(gpuleak):
    runtime = gpuleak.compile("opencl/other_runtime.c", "-shared", "-fPIC", name="libOpenCL.so.1")
    return gpuleak.compile(EXTENSIONS, runtime)


def run_both(gpuleak, program, scenario):
    """Checks that the correct twin prints one line, and gives the run of the faulty one."""
    twin = gpuleak.run(program, scenario, "fixed")
    assert twin.status == 0, twin.stderr
    assert twin.report.live == []
    assert not twin.report.findings("held") + twin.report.findings("failed-release")
    assert scenario == "threads" or len(twin.stderr.splitlines()) == 1
    run = gpuleak.run(program, scenario)
    assert (run.status, run.stdout) == (0, twin.stdout), run.stderr
    return run


def check_live(report, source, expected):
    found = {marker: report.site_at(source, marker) for marker in expected}
    assert {
        marker: (site["api"], site["kind"], site["live_count"], site["live_bytes"])
        for marker, site in found.items()
    } == expected
    assert len(report.live) == len(expected)


LEAKS = {
    "buffers": {
        "plain": ("clCreateBuffer", "buffer", 3, 3000),
        "listed": ("clCreateBufferWithProperties", "buffer", 1, 200),
        "lent": ("clCreateBuffer", "buffer", 1, 512),
    },
    "images": {
        "image": ("clCreateImage", "image", 1, 64 * 4),
        "listed_image": ("clCreateImageWithProperties", "image", 1, 64 * 4),
        "flat": ("clCreateImage2D", "image", 1, 64 * 32 * 4),
        "deep": ("clCreateImage3D", "image", 1, 16 * 8 * 4 * 4),
    },
    "shared_memory": {
        "svm": ("clSVMAlloc", "svm", 1, 4096),
        "on_svm": ("clCreateBuffer", "buffer", 1, 0),
        "svm_map": ("clEnqueueSVMMap", "mapping", 1, 0),
    },
    "views": {
        "viewed": ("clCreateBuffer", "buffer", 1, 4096),
        "part": ("clCreateSubBuffer", "sub-buffer", 1, 0),
        "pictured": ("clCreateBuffer", "buffer", 1, 1024),
        "picture": ("clCreateImage", "image", 1, 0),
    },
    "mappings": {
        "mapped": ("clCreateBuffer", "buffer", 1, 2048),
        "map": ("clEnqueueMapBuffer", "mapping", 2, 0),
    },
    "retains": {"retained": ("clCreateBuffer", "buffer", 1, 300)},
    "revived": {"revived": ("clCreateBuffer", "buffer", 1, 4096)},
    "events": {
        "context": ("clCreateContext", "context", 1, 0),
        "queue": ("clCreateCommandQueue", "queue", 1, 0),
        "write": ("clEnqueueWriteBuffer", "event", 4, 0),
        "marker": ("clEnqueueMarkerWithWaitList", "event", 1, 0),
        "user_event": ("clCreateUserEvent", "event", 1, 0),
    },
    "kernels": {
        "own_context": ("clCreateContext", "context", 1, 0),
        "program": ("clCreateProgramWithSource", "program", 1, 0),
        "kernel": ("clCreateKernel", "kernel", 1, 0),
        "clone": ("clCloneKernel", "kernel", 1, 0),
        "all_kernels": ("clCreateKernelsInProgram", "kernel", 2, 0),
    },
    "samplers": {"sampler": ("clCreateSampler", "sampler", 1, 0)},
    "sub_devices": {"sub_device": ("clCreateSubDevices", "sub-device", 1, 0)},
    "callbacks": {"inner": ("clCreateBuffer", "buffer", 1, 70)},
    "threads": {"of_thread": ("clCreateBuffer", "buffer", 8, 800)},
}

HOLDS = {
    "views": {("viewed", "part"), ("pictured", "picture")},
    "mappings": {("mapped", "map")},
    "events": {("context", "queue"), ("queue", "write"), ("queue", "marker")},
    "kernels": {
        ("own_context", "program"),
        ("program", "kernel"),
        ("program", "clone"),
        ("program", "all_kernels"),
    },
}


NEEDS_COMPILER = {"kernels": pytest.mark.no_qemu("PoCL cannot compile for qemu's processor")}


@pytest.mark.parametrize(
    "scenario", [pytest.param(name, marks=NEEDS_COMPILER.get(name, ())) for name in LEAKS]
)
def test_on_pocl(gpuleak, on_pocl, scenario):
    report = run_both(gpuleak, on_pocl, scenario).report
    expected = LEAKS[scenario]
    check_live(report, OBJECTS, expected)
    counted = [leak[3] for marker, leak in expected.items() if marker != "lent"]
    assert report["totals"]["live_bytes"] == sum(counted)
    markers = {report["sites"].index(report.site_at(OBJECTS, name)): name for name in expected}
    holds = {(markers[held["site"]], markers[held["holder"]]) for held in report.findings("held")}
    assert holds == HOLDS.get(scenario, set())


def test_one_retain_too_many_shows_both_lines(gpuleak, on_pocl):
    run = gpuleak.run(on_pocl, "retains")
    for marker in ("retained", "retain"):
        assert f"objects.c:{line_of(OBJECTS, marker)}" in run.stderr


def test_threads_that_reuse_each_others_addresses_are_counted_exactly(gpuleak, on_pocl):
    report = gpuleak.run(on_pocl, "threads").report
    churned = report.site_at(OBJECTS, "churned")
    assert (churned["allocations"], churned["live_count"]) == (8 * 20000, 0)
    assert report.findings("failed-release") == []
    assert [(t["ended"], t["live_bytes"]) for t in report["threads"]] == [(True, 100)] * 8


@pytest.mark.parametrize("seed", range(1, 7))
def test_we_agree_with_the_runtimes_destructor_callbacks(gpuleak, seed):
    program = gpuleak.compile("opencl/random_life.c", "-lOpenCL")
    run = gpuleak.run(program, seed, POCL_MAX_PTHREAD_COUNT=1)
    assert run.status == 0, run.stderr

    def count(kind):
        return sum(site["live_count"] for site in run.report.live if site["kind"] == kind)

    ours = [count("buffer"), run.report["totals"]["live_bytes"], count("sub-buffer")]
    assert ours == [int(word) for word in run.stdout.split()]
    assert run.report.findings("held")
    assert run.report.findings("failed-release") == []


def test_a_crowd_of_handles_is_counted_exactly(gpuleak):
    source = "opencl/crowd.c"
    run = gpuleak.run(gpuleak.compile(source, "-lOpenCL"), 1)
    assert run.status == 0, run.stderr
    sites = [run.report.site_at(source, marker) for marker in ["first", "second"]]
    ours = [site[figure] for site in sites for figure in ["live_count", "live_bytes"]]
    assert ours == [int(word) for word in run.stdout.split()]
    assert run.report.findings("failed-release") == []


def test_pipes_and_imported_memory(gpuleak, on_other_runtime):
    report = run_both(gpuleak, on_other_runtime, "pipes_and_imports").report
    expected = {
        "pipe": ("clCreatePipe", "pipe", 1, 1600),
        "from_gl": ("clCreateFromGLBuffer", "buffer", 1, 5000),
    }
    check_live(report, EXTENSIONS, expected)
    assert report["totals"]["live_bytes"] == 1600


def test_each_platform_keeps_its_own_extension(gpuleak, on_other_runtime):
    run = run_both(gpuleak, on_other_runtime, "unified_memory")
    assert run.stdout == "first second "
    expected = {
        "first": ("clDeviceMemAllocINTEL", "usm", 1, 111),
        "second": ("clDeviceMemAllocINTEL", "usm", 1, 222),
    }
    check_live(run.report, EXTENSIONS, expected)


def test_extension_objects(gpuleak, on_other_runtime):
    expected = {
        "semaphore": ("clCreateSemaphoreWithPropertiesKHR", "semaphore", 1, 0),
        "commands": ("clCreateCommandBufferKHR", "command-buffer", 1, 0),
    }
    report = run_both(gpuleak, on_other_runtime, "extension_objects").report
    check_live(report, EXTENSIONS, expected)


def check_failed_release(report, fault, error, made, released):
    (finding,) = report.findings("failed-release")
    assert (finding["fault"], finding["error"], finding["count"]) == (fault, error, 1)
    assert finding["frames"][0]["line"] == line_of(EXTENSIONS, released)
    site = report["sites"].index(report.site_at(EXTENSIONS, made)) if made else None
    assert finding.get("site") == site


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("second_release", ("second-release", -38, "twice", "again")),
        ("second_svm_free", ("second-release", 0, "svm_twice", "svm_again")),
        ("never_made", ("unknown-handle", -38, None, "junk")),
    ],
)
def test_a_failed_release(gpuleak, on_other_runtime, scenario, expected):
    check_failed_release(run_both(gpuleak, on_other_runtime, scenario).report, *expected)


def test_a_second_release_that_kills_the_program_is_still_shown(gpuleak, on_other_runtime):
    run = gpuleak.run(on_other_runtime, "second_release", CRASH_ON_DEAD_HANDLE=1)
    assert (run.status, run.report["reason"]) == (11, "abrupt")
    check_failed_release(run.report, "second-release", 0, "twice", "again")
