"""However a program finds a CUDA call, each allocation counts once, under the name that it used."""

import pytest
from scenarios import Program, leaks

pytestmark = [pytest.mark.quick, pytest.mark.asan, pytest.mark.old_glibc]

BLOCK = ("cuMemAlloc", "device", 1, 1000)

either_runtime = pytest.mark.parametrize("runtime", ["static", "shared"])


def with_runtime(cuda, runtime, **variables):
    return Program(cuda, "runtime", link=f"{runtime} driver", **variables)


def allocations(report):
    return sum(site["allocations"] for site in report["sites"] if site["allocated_bytes"])


def test_look_ups_in_a_local_scope(cuda):
    routes = [
        "handle",
        "new_form",
        "legacy",
        "per_thread",
        "old_form",
        "new_by_itself",
        "old_by_itself",
        "mixed",
    ]
    report = Program(cuda, "routes", link="").check("local_scope", **dict.fromkeys(routes, BLOCK))
    assert allocations(report) == 2 * len(routes)


def test_look_ups_in_the_global_scope(cuda):
    report = Program(cuda, "routes", link="").check("global_scope", default=BLOCK, next=BLOCK)
    assert allocations(report) == 4


def test_one_name_with_three_signatures(cuda):
    context = ("cuCtxCreate", "context", 1, 0)
    Program(cuda, "routes", link="").check(
        "versions", oldest=context, middle=context, newest=context
    )


def test_each_default_stream_keeps_its_own_function(cuda):
    Program(cuda, "routes", link="").check(
        "both_default_streams", on_legacy=("cuMemAllocAsync", "device", 1, 2000)
    )


def test_a_call_that_is_missing_stays_missing(cuda):
    Program(cuda, "routes", link="").check_fixed("missing")


@either_runtime
def test_the_runtimes_memory_calls(cuda, runtime):
    report = with_runtime(cuda, runtime).check(
        "memory",
        block=("cudaMalloc", "device", 3, 3000),
        pitched=("cudaMallocPitch", "device", 1, 10240),
        managed=("cudaMallocManaged", "managed", 1, 2000),
        pinned=("cudaHostAlloc", "pinned", 1, 3000),
        host=("cudaMallocHost", "pinned", 1, 4000),
        registered=("cudaHostRegister", "registered", 1, 4096),
        ordered=("cudaMallocAsync", "device", 1, 5000),
        array=("cudaMallocArray", "array", 1, 512),
    )
    assert allocations(report) == 10


@either_runtime
def test_the_runtimes_object_calls(cuda, runtime):
    with_runtime(cuda, runtime).check(
        "objects",
        stream=("cudaStreamCreate", "stream", 1, 0),
        event=("cudaEventCreateWithFlags", "event", 1, 0),
        result=("cudaMallocAsync", "graph-memory", 1, 6000),
        graph=("cudaStreamEndCapture", "graph", 1, 0),
        exec=("cudaGraphInstantiate", "graph-exec", 1, 0),
    )


def test_a_stripped_static_runtime_leaves_the_drivers_name(cuda):
    program = Program(cuda, "runtime", "-s", link="static driver")
    sites = [site for site in program.run("reset").report.live if site["owner"] == "user"]
    assert [(site["api"], site["live_bytes"]) for site in sites] == [("cuMemAlloc", 200)]
    program.check_fixed("memory")


@either_runtime
def test_a_device_reset(cuda, runtime):
    with_runtime(cuda, runtime).check("reset", after_reset=("cudaMalloc", "device", 1, 200))


@either_runtime
def test_either_api_frees_the_others_memory(cuda, runtime):
    with_runtime(cuda, runtime).check("across_the_apis", by_driver=("cuMemAlloc", "device", 1, 500))


@either_runtime
def test_a_free_that_fails_in_the_runtime_is_one_finding(cuda, runtime):
    program = with_runtime(cuda, runtime)
    report = program.check("wrong_function", wrongly_freed=("cudaMallocHost", "pinned", 1, 600))
    [finding] = report["findings"]
    assert (finding["api"], finding["fault"], finding["count"]) == ("cudaFree", "wrong-function", 1)
    assert program.marker(finding) == "wrong_function"


def test_frees_after_the_runtime_has_shut_down_are_no_leak_and_no_finding(cuda):
    with_runtime(cuda, "shared").check_fixed("released_at_exit")


def test_a_static_runtime_hides_such_frees_so_their_blocks_stay_live(cuda):
    program = with_runtime(cuda, "static")
    report = program.run("released_at_exit").report
    assert leaks(report, program.source) == {
        "in_handler": ("cudaMalloc", "device", 1, 700),
        "in_destructor": ("cudaMalloc", "device", 1, 800),
    }
    assert report["findings"] == []


@either_runtime
@pytest.mark.parametrize("plugins_runtime", ["static", "shared"])
def test_two_runtimes_in_one_process(cuda, runtime, plugins_runtime):
    flags = ["-shared", "-fPIC", "-Wl,--exclude-libs,ALL"]
    plugin = cuda.compile("cuda/plugin.c", *flags, link=plugins_runtime, name="libplugin.so")
    report = with_runtime(cuda, runtime, PLUGIN=plugin).check(
        "two_runtimes",
        beside_plugin=("cudaMalloc", "device", 1, 900),
        in_plugin=("cudaMalloc", "device", 1, 1100),
    )
    assert allocations(report) == 2


@pytest.mark.parametrize("driver_comes", ["first", "last"])
def test_ucx_hooks_and_ours_both_fire(cuda, driver_comes):
    ucm = cuda.compile("cuda/ucm.c", "-shared", "-fPIC", link="", name="libucm.so.0")
    before = cuda.libraries()["driver"] if driver_comes == "first" else []
    program = Program(cuda, "under_ucm", "-Wl,--no-as-needed", *before, ucm, link="static driver")
    assert leaks(program.run("three_routes").report, program.source) == {
        "runtime": ("cudaMalloc", "device", 1, 100),
        "linked": ("cuMemAlloc", "device", 1, 200),
        "found": ("cuMemAlloc", "device", 1, 400),
    }
    program.check_fixed("three_routes")
    bare = program.run("three_routes", "fixed", preload=False).stdout
    assert not bare.startswith("0 ")
    assert program.run("three_routes", "fixed").stdout == bare
