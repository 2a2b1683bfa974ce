"""Programs as nvcc builds them, NVIDIA's libraries, and the parts of the footprint."""

import os
import re
import shutil
import sysconfig
from pathlib import Path

import pytest
from scenarios import MIB, Program, leaks
from standin import toolkit


class NvccProgram(Program):
    def __init__(self, gpuleak, *flags):
        self.source = "cuda/kernels.cu"
        self.path = gpuleak.compile(self.source, "-arch=native", *flags)
        self.gpuleak = gpuleak
        self.variables = {"LD_LIBRARY_PATH": library_path(toolkit() / "lib64")}


def library_path(folder):
    return f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")


def footprint(report):
    return {part["name"]: part["bytes"] for part in report["footprint"]["parts"]}


@pytest.mark.parametrize("flags", [[], ["-cudart", "shared"]], ids=["default", "shared"])
def test_planted_leaks(gpuleak, flags):
    program = NvccProgram(gpuleak, *flags)
    program.check(
        "planted",
        values=("cudaMalloc", "device", 3, 3072),
        pinned=("cudaMallocHost", "pinned", 1, 5000),
        managed=("cudaMallocManaged", "managed", 1, 7000),
        pitched=("cudaMallocPitch", "device", 1, 9216),
    )
    assert program.run("planted").stdout == "255\n" * 5


def test_counts_and_bytes_equal_compute_sanitizers(gpuleak):
    sanitizer = shutil.which("compute-sanitizer") or pytest.skip("needs compute-sanitizer")
    program = NvccProgram(gpuleak)
    peer = gpuleak.run(sanitizer, "--leak-check", "full", program.path, "planted", preload=False)
    if "Device not supported" in peer.stdout:
        pytest.skip("compute-sanitizer does not support this device")
    found = re.search(r"LEAK SUMMARY: ([\d,]+) bytes leaked in (\d+) allocation", peer.stdout)
    ours = leaks(program.run("planted").report, program.source).values()
    assert sum(leak[3] for leak in ours) == int(found[1].replace(",", "")) > 0
    assert sum(leak[2] for leak in ours) == int(found[2])


@pytest.mark.parametrize("runtime", ["static", "shared"])
@pytest.mark.parametrize("filled", ["IN_CONSTRUCTOR", "IN_MAIN"])
def test_a_global_that_frees_in_its_destructor(gpuleak, runtime, filled):
    program = gpuleak.compile("cuda/global.cu", "-arch=native", "-cudart", runtime, f"-D{filled}")
    run = gpuleak.run(program, LD_LIBRARY_PATH=library_path(toolkit() / "lib64"))
    assert (run.status, run.report["findings"]) == (0, [])
    # A global that is older than the runtime's first use outlives the runtime.
    assert run.stdout == ("4\n" if filled == "IN_MAIN" else "0\n")
    is_hidden = (runtime, filled) == ("static", "IN_MAIN")
    assert run.report["totals"]["live_bytes"] == (1000 if is_hidden else 0)


def test_a_captured_graph(gpuleak):
    program = NvccProgram(gpuleak)
    program.check(
        "captured",
        in_graph=("cudaMallocAsync", "graph-memory", 1, 1024),
        graph=("cudaStreamEndCapture", "graph", 1, 0),
        exec=("cudaGraphInstantiate", "graph-exec", 1, 0),
    )
    assert program.run("captured").stdout == "255\n"


@pytest.mark.parametrize(
    ("scenario", "part", "least"),
    [("many_streams", "streams", 300 * MIB), ("big_stack", "kernel stacks", 500 * MIB)],
)
def test_the_footprint_names_what_the_driver_holds(gpuleak, scenario, part, least):
    parts = footprint(NvccProgram(gpuleak).run(scenario).report)
    assert parts[part] > least
    assert abs(parts["unexplained"]) < 0.1 * sum(parts.values())


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("cublas", "cublasCreate"),
        ("cufft", "cufftPlan1d"),
        ("cudnn", "cudnnCreate"),
        ("nccl", "ncclCommInitAll"),
    ],
)
def test_a_forgotten_library_handle_is_one_entry(cuda, name, call):
    wheels = Path(sysconfig.get_path("purelib")) / "nvidia"
    found = [*cuda.folder.glob(f"lib{name}.so.*"), *wheels.glob(f"*/lib/lib{name}.so.*")]
    library = found[0] if found else pytest.skip(f"needs lib{name}")
    flags = [f"-D{name.upper()}", library]
    program = Program(cuda, "handles", *flags, LD_LIBRARY_PATH=library_path(library.parent))
    forgotten = program.run("forget").report
    fixed = program.run("forget", "fixed")
    entries = {marker: leak[:3] for marker, leak in leaks(forgotten, program.source).items()}
    assert entries == {name: (call, "handle", 1)}
    assert len(fixed.stderr.splitlines()) == 1, fixed.stderr
