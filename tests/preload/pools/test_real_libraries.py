"""The pools of real RMM, PyCUDA, CuPy, TensorFlow and ONNX Runtime, over the stand-in driver."""

import shutil
import sys

import pytest
from harness import source_path
from installed import output_of
from pool_checks import (
    BARE_ADVICE,
    MIB,
    check_bare_advice,
    check_failure,
    check_figures,
    check_leak,
    reports_of,
)
from real_libraries import idle_libraries, packages_of, run_with
from standin import StandIn

tsan = pytest.mark.tsan


def run_program(gpuleak, library, *arguments, **variables):
    program = f"libraries/with_{library}.py"
    run = run_with(
        gpuleak, library, source_path(program), *arguments, GPULEAK_JSON="%n.json", **variables
    )
    return program, run, reports_of(gpuleak, run)


def rmm_library(release="rmm"):
    return packages_of(release) / "librmm" / "lib64" / "librmm.so"


def rmm_logger(release="rmm"):
    return packages_of(release) / "rapids_logger" / "lib64" / "librapids_logger.so"


@pytest.mark.parametrize("kind", [pytest.param("pool", marks=tsan), "arena", "pinned"])
def test_rmm(gpuleak, kind):
    names = output_of("nm", "--dynamic", "--defined-only", rmm_library()).split()
    parts = {
        "AVAILABLE": "available_device_memoryEv",
        "ALLOCATE_SYNC": "callback_memory_resource_impl13allocate_syncE",
        "ALLOCATE": "callback_memory_resource_impl8allocateE",
    }
    symbols = [f'-D{key}="{name}"' for key, part in parts.items() for name in names if part in name]
    first = gpuleak.compile(
        "libraries/rmm_memory.c",
        "-shared",
        "-fPIC",
        *symbols,
        rmm_library(),
        f"-Wl,-rpath,{rmm_library().parent}",
    )
    program, run, reports = run_program(gpuleak, "rmm", kind, rmm_logger(), first)
    pool = check_figures(run, reports, "RMM", on_host=kind == "pinned")
    assert pool["reserved_bytes"] == (128 if kind == "arena" else 4) * MIB
    check_leak(program, reports)
    check_failure(program, reports, "RMM", 1000 * MIB)


def test_rmm_from_cpp(gpuleak):
    headers, logger = rmm_library().parents[1] / "include", packages_of("rmm") / "rapids_logger"
    flags = [
        "-std=c++20",
        *(f"-I{each}" for each in (headers, headers / "rapids", logger / "include")),
    ]
    program = StandIn(gpuleak).compile(
        "libraries/with_rmm.cpp",
        *(*flags, rmm_library(), rmm_logger()),
        f"-Wl,-rpath,{idle_libraries(gpuleak)}:{rmm_library().parent}:{logger / 'lib64'}",
        idle_libraries(gpuleak) / "libcudart.so.13",
    )
    run = gpuleak.run(program)
    assert (run.status, run.stdout) == (0, "caught\n"), run.stderr
    [leak] = [site for site in run.report["sites"] if site["leak"]]
    assert (leak, leak["live_bytes"]) == (
        run.report.site_at("libraries/with_rmm.cpp", "lost"),
        1000,
    )
    assert [each["bytes"] for each in run.report.findings("allocation-failure")] == [1 << 30]


def test_an_rmm_whose_pool_is_all_in_headers_is_left_untouched(gpuleak):
    (folder := gpuleak.folder / "site-packages" / "rmm").mkdir(parents=True)
    (folder / "use.py").write_text(
        "import ctypes, steps\nsteps.start_driver()\n"
        "steps.driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), 4096)"
    )
    script = "import ctypes, sys; [*map(ctypes.CDLL, sys.argv[1:])]; import rmm.use"
    libraries = rmm_logger("rmm-old"), rmm_library("rmm-old")
    run = gpuleak.run(
        *(sys.executable, "-c", script, *libraries),
        PYTHONPATH=f"{folder.parent}:{source_path('libraries')}",
        LD_LIBRARY_PATH=idle_libraries(gpuleak),
    )
    assert (run.status, run.report["unseen"]) == (0, ["RMM"]), run.stderr
    assert "does not know this version of RMM" in run.stderr


@pytest.mark.parametrize("kind", ["device", "pinned"])
def test_pycuda(gpuleak, kind):
    program, run, reports = run_program(gpuleak, "pycuda", kind)
    check_figures(run, reports, "PyCUDA", on_host=kind == "pinned")
    check_leak(program, reports)
    if kind == "device":
        check_failure(program, reports, "PyCUDA", 4 << 40)
    else:
        assert "cuMemFreeHost failed" in run.stderr
    assert reports[-1].findings("failed-release") == []


def test_pycudas_late_frees_are_its_own_outside_site_packages_too(gpuleak):
    packages = shutil.copytree(packages_of("pycuda"), gpuleak.folder / "target")
    _, run, reports = run_program(gpuleak, "pycuda", "pinned", PYTHONPATH=packages)
    assert "cuMemFreeHost failed" in run.stderr
    assert reports[-1].findings("failed-release") == []


@tsan
def test_cupy(gpuleak):
    program, run, reports = run_program(gpuleak, "cupy")
    check_figures(run, reports, "CuPy")
    check_leak(program, reports)
    check_failure(program, reports, "CuPy", 1000 * MIB)


def test_tensorflow(gpuleak):
    program, run, reports = run_program(gpuleak, "tensorflow")
    assert check_figures(run, reports, "TensorFlow")["reserved_bytes"] == 256 * MIB
    check_leak(program, reports)
    check_failure(program, reports, "TensorFlow", 1000 * MIB)


@tsan
def test_onnx_runtimes_figure(gpuleak):
    _, run, reports = run_program(gpuleak, "onnxruntime", "c")
    check_figures(run, reports, "ONNX Runtime")


def test_onnx_runtime_from_python(gpuleak):
    program, _, reports = run_program(gpuleak, "onnxruntime", "python")
    check_leak(program, reports)
    check_failure(program, reports, "ONNX Runtime", 1000 * MIB)


@pytest.mark.parametrize("fate", BARE_ADVICE)
def test_a_bindings_bare_address_is_for_the_user_to_free(gpuleak, fate):
    run = run_with(gpuleak, "cupy", source_path("libraries/bare_handles.py"), "driver", fate)
    check_bare_advice(run, fate, "cuMemFree")
