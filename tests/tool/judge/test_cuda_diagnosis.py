"""What is read from a CUDA program's stacks: the call as it was written, and libraries' handles."""

import pytest
from harness import line_of
from standin import StandIn

pytestmark = pytest.mark.quick

APP = "diagnosis/toolkit_app.c"
HANDLE_BYTES = (1 << 10) + (128 << 10) + (64 << 20)
TABLE_BYTES = 4096


@pytest.fixture
def cuda(gpuleak):
    return StandIn(gpuleak)


@pytest.fixture(params=["-DMANY_SITES", "-DONE_SITE"])
def app(request, cuda):
    flags = ["-shared", "-fPIC", "-s", request.param]
    library = cuda.compile("diagnosis/toolkit.c", *flags, name="libcublas.so.13")
    return cuda.compile(APP, library, link="static")


@pytest.mark.parametrize("count", [1, 3])
def test_what_a_library_keeps_for_good_is_no_leak(gpuleak, app, count):
    run = gpuleak.run(app, count, 0, GPULEAK_EXIT_CODE=3)
    assert run.status == 0
    assert len(run.stderr.splitlines()) == 1
    assert "4 KiB kept by cuBLAS" in gpuleak.cli("report", "-v", run.json_path).stdout
    assert run.report.site_at(APP, "handle")["allocations"] == count


@pytest.mark.parametrize(("count", "forgotten"), [(1, 1), (2, 2), (3, 1), (5, 3), (30, 30)])
def test_forgotten_handles_are_one_entry(gpuleak, app, count, forgotten):
    run = gpuleak.run(app, count, forgotten)
    site = run.report.site_at(APP, "handle")
    assert (site["api"], site["kind"], site["library"]) == ("cublasCreate", "handle", "cuBLAS")
    assert (site["allocations"], site["live_count"]) == (count, forgotten)
    # A single call does not show which of its pieces a second one would not have made.
    assert site["live_bytes"] == forgotten * HANDLE_BYTES + (TABLE_BYTES if count == 1 else 0)
    assert run.report["totals"]["live_bytes"] == forgotten * HANDLE_BYTES + TABLE_BYTES
    assert (site["conclusion"] == "leak") == (forgotten == 30)
    assert f"Leak at toolkit_app.c:{line_of(APP, 'handle')} in main" in run.stderr
    assert "with cublasDestroy." in run.stderr


@pytest.mark.parametrize("link", ["static", "shared"])
@pytest.mark.parametrize("flags", [[], ["-O2"], ["-g0"]])
def test_calls_are_named_as_the_user_wrote_them(gpuleak, cuda, link, flags):
    run = gpuleak.run(cuda.compile("diagnosis/runtime_names.cpp", *flags, link=link))
    leaks = [site for site in run.report.live if site["owner"] == "user"]
    assert [(site["api"], site["live_bytes"]) for site in leaks] == [
        ("cudaMallocHost", 2048),
        ("cudaMalloc", 1024),
    ]
    to_fix = [site["frames"][site["user_frame"]]["function"] for site in leaks]
    assert [function.split("(")[0] for function in to_fix] == ["cudaAllocMapped", "main"]
