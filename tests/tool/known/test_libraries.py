"""Libraries that are known by their frames alone."""

import shutil
import sys

import pytest
from harness import source_path
from real_libraries import idle_libraries
from standin import StandIn

MIB = 1 << 20


@pytest.mark.parametrize("name", ["libnvinfer.so.10", "libtensorrt_rtx.so.1"])
@pytest.mark.parametrize("program", ["known/engines.cpp", "known/engines.py"])
def test_each_engine_and_context_is_one_handle_at_its_line(gpuleak, name, program):
    flags = ["-shared", "-fPIC", "-g0", "-s"]
    library = StandIn(gpuleak).compile("known/engine.cpp", *flags, link="static", name=name)
    is_python = program.endswith(".py")
    command = (
        [sys.executable, source_path(program), library]
        if is_python
        else [gpuleak.compile(program, "-O2", library)]
    )
    run = gpuleak.run(*command)
    assert run.status == 0, run.stderr
    expected = {
        "detector": (1, 1, 32),
        "segmenter": (1, 0, 0),
        "forgotten": (5, 5, 40),
        "deleted": (5, 0, 0),
    }
    for marker, (made, live, mebibytes) in expected.items():
        site = run.report.site_at(program, marker)
        assert (site["kind"], site["library"], site["leak"]) == ("handle", "TensorRT", live > 0)
        assert (site["allocations"], site["live_count"], site["live_bytes"]) == (
            made,
            live,
            mebibytes * MIB,
        )
    assert run.report.site_at(program, "forgotten")["api"] == (
        "TensorRT" if is_python else "createExecutionContext"
    )
    assert {site["kind"] for site in run.report["sites"] if site["leak"]} == {"handle"}
    assert "cudaFree" not in run.stderr


def test_a_line_that_misses_cubs_cache_is_not_blamed(gpuleak):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    idle = idle_libraries(gpuleak)
    libraries = ["-cudart=none", f"-L{idle}", "-l:libcudart.so.13", "-l:libcuda.so.1"]
    program = gpuleak.compile("known/cub_cache.cu", "-std=c++17", "-O2", *libraries)
    leaky = gpuleak.run(program, "forget", LD_LIBRARY_PATH=idle)
    [leak] = [site for site in leaky.report["sites"] if site["leak"]]
    assert (leak["library"], leak["owner"], leak["kind"]) == ("CUB", "pool", "device")
    assert "only missed the pool's cache" in leaky.stderr
    assert "cudaFree" not in leaky.stderr and "cudaEventDestroy" not in leaky.stderr

    healthy = gpuleak.run(program, LD_LIBRARY_PATH=idle)
    assert not any(site["leak"] for site in healthy.report["sites"])


@pytest.mark.parametrize(
    ("library", "name"), [("ggml", "libggml-cuda.so"), ("OpenCV CUDA", "libopencv_core.so")]
)
def test_a_pool_that_cannot_be_hooked_is_known_by_its_frame(gpuleak, library, name):
    source, flags = "known/unhooked_pools.cpp", ["-DLIBRARY", "-shared", "-fPIC", "-g0", "-s"]
    shared = StandIn(gpuleak).compile(source, *flags, link="static", name=name)
    run = gpuleak.run(StandIn(gpuleak).compile(source, shared, link="static"), library)
    site = run.report.site_at(source, "missed")
    assert (site["library"], site["owner"], site["live_bytes"]) == (library, "pool", 8 * MIB)
    assert not site["leak"] and "cudaFree" not in run.stderr
