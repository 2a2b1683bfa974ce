"""A run that checked nothing, or whose process goes its own way, does not pass the gate unseen."""

import importlib.util
import re
import shutil
import sys

import pytest
from commands import FAILED, gate, paused, steps, stored
from harness import source_path, wait_for
from standin import StandIn, has_gpu

NO_DRIVER = {"DRIVER": "/nowhere/libcuda.so.1"}
REFUSALS = {
    "platform": ("any", {"OCL_ICD_VENDORS": "/nowhere"}, "clGetPlatformIDs gave error -1001"),
    "device": ("custom", {}, "clGetDeviceIDs gave error -1"),
    "context": ("context", {}, "clCreateContext gave none"),
    "driver": ("driver", NO_DRIVER, "libcuda.so could not be loaded"),
}


def asks(gpuleak):
    return gpuleak.compile("gate/asks.c", "-lOpenCL", "-ldl")


@pytest.mark.parametrize("end", [[], ["_exit"]])
@pytest.mark.parametrize("what", REFUSALS)
def test_a_program_that_is_refused_a_gpu_fails(gpuleak, gated, what, end):
    way, variables, reason = REFUSALS[what]
    run = gated(asks(gpuleak), way, *end, GPULEAK_QUIET=1, **variables)
    assert run.status == FAILED
    opening = "gpuleak: the check failed: nothing could be checked, because"
    assert re.fullmatch(f"{opening} (CUDA|OpenCL) found no device: {reason}\n", run.stderr)


def test_so_does_one_with_nvidias_static_runtime_and_no_driver(gpuleak, gated):
    if has_gpu() or not shutil.which("nvcc"):
        pytest.skip("needs nvcc, and a machine without a driver")
    source = gpuleak.folder / "skips.cu"
    source.write_text(
        "__global__ void k() {}\nint main(int n, char **) { if (n > 1) cudaGetDeviceCount(&n); }\n"
    )
    program = gpuleak.compile(source)
    assert (gated(program).status, gated(program, "asks").status) == (0, FAILED)


def test_one_that_is_given_a_device_and_makes_nothing_passes(gpuleak, gated):
    assert gated(asks(gpuleak), "any").status == 0
    assert gated(asks(gpuleak), "driver", DRIVER=StandIn(gpuleak).driver).status == 0


def test_a_refusal_does_not_fail_a_run_that_made_an_object(gpuleak):
    script = f"{asks(gpuleak)} custom && {steps(gpuleak)} && {asks(gpuleak)} custom"
    run = gate(gpuleak, "sh", "-c", script)
    assert (run.status, run.report["totals"]["allocations"]) == (0, 3), run.stderr
    assert [path.name for path in gpuleak.folder.iterdir()] == ["report.json"]


@pytest.mark.parametrize("names", [["last.json"], ["1.json", "2.json"]])
@pytest.mark.parametrize("way", ["preloaded", "run", "run without asking", "run of nothing"])
def test_a_run_without_a_report_leaves_no_earlier_one(gpuleak, way, names):
    for name in names:
        stored(gpuleak, name, steps(gpuleak))
    pattern = names[0].replace("1", "%n")
    if way == "preloaded":
        gpuleak.run(asks(gpuleak), "custom", GPULEAK_JSON=pattern)
    else:
        program = {"run": [asks(gpuleak), "custom"], "run without asking": ["true"]}
        gpuleak.cli("run", "--json", pattern, *program.get(way, ["./missing"]))
    assert list(gpuleak.folder.iterdir()) == []


def test_a_preloaded_command_that_never_asks_leaves_the_report_alone(gpuleak):
    path = stored(gpuleak, "last.json", steps(gpuleak))
    assert gpuleak.run("cat", path, GPULEAK_JSON=path).stdout == path.read_text() != ""


def test_an_earlier_report_is_gone_before_the_new_one_is_due(gpuleak):
    path = stored(gpuleak, "last.json", steps(gpuleak))
    path.chmod(0o600)
    process = paused(gpuleak, steps(gpuleak), "pause", GPULEAK_JSON=path)
    wait_for(lambda: not path.stat().st_size, "the earlier report to go")
    gpuleak.finish(process)
    assert path.stat().st_size and path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "wrapper",
    [
        "env -i GPULEAK_JSON=own.json",
        "env -i GPULEAK_QUIET=1 env -i",
        "env GPULEAK_EXIT_CODE= GPULEAK_RUN_FOLDER=",
        "env -u GPULEAK_EXIT_CODE -u GPULEAK_RUN_FOLDER",
    ],
)
def test_a_childs_own_variables_leave_it_in_the_gate(gpuleak, gated, wrapper):
    assert gated(*wrapper.split(), steps(gpuleak), "leak").status == FAILED
    assert gated(*wrapper.split(), steps(gpuleak)).status == 0
    assert (gpuleak.folder / "own.json").exists() == ("own.json" in wrapper)


def test_a_childs_own_check_does_not_replace_that_of_run(gpuleak):
    assert gate(gpuleak, "env", "GPULEAK_FAIL_ON=growth", steps(gpuleak), "leak").status == FAILED


def test_nor_does_a_run_of_its_own(gpuleak):
    script = f"{gpuleak.command} run {steps(gpuleak)} leak; true"
    assert gate(gpuleak, "sh", "-c", script).status == FAILED


@pytest.mark.parametrize("end", ["_exit", "quick_exit"])
def test_a_program_that_ends_at_once_gets_the_status(gpuleak, gated, end):
    assert gated(steps(gpuleak), "leak", "close", end).status == FAILED
    assert gated(steps(gpuleak), "close", end).status == 0


@pytest.mark.skipif(not importlib.util.find_spec("pyopencl"), reason="needs PyOpenCL")
@pytest.mark.parametrize(
    ("way", "holders", "status", "text"),
    [
        ("kept", 1, 0, "gpuleak: no leaks in"),
        ("lost", 1, FAILED, "1 MiB in 1 buffer from clCreateBuffer, never released"),
        ("lost-slowly", 1, FAILED, "1 MiB in 1 buffer from clCreateBuffer, never released"),
        ("lost", 0, 0, "gpuleak: nothing is known to leak"),
    ],
)
def test_a_forked_worker_answers_for_what_no_variable_holds(
    gpuleak, gated, way, holders, status, text
):
    program = source_path("gate/lost_in_worker.py")
    run = gated(sys.executable, program, way, GPULEAK_HOLDERS=holders)
    assert run.status == status, run.stderr
    assert text in run.stderr and text in gpuleak.cli("report", run.json_path).stdout
