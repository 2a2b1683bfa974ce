"""RMM, PyCUDA, Taichi and TensorRT-RTX, and the other allocators of PyTorch and JAX."""

import importlib.util
import sys

import pytest
from commands import FAILED, gate
from harness import source_path
from pool_checks import MIB, check_failure, check_figures, check_leak, reports_of

CASES = source_path("pool_cases.py")
ALLOCATORS = "other_allocators.py"


def require(*packages):
    for package in packages:
        if not importlib.util.find_spec(package):
            pytest.skip(f"needs the Python package {package}")


@pytest.mark.parametrize(
    ("library", "kind", "too_much"),
    [("RMM", "pool", 1000 * MIB), ("RMM", "arena", 1000 * MIB), ("PyCUDA", "device", 4 << 40)],
)
def test_figures_lines_holders_and_failures(gpuleak, library, kind, too_much):
    require(library.lower())
    program = f"libraries/with_{library.lower()}.py"
    run = gpuleak.run(sys.executable, source_path(program), kind, GPULEAK_JSON="%n.json")
    reports = reports_of(gpuleak, run)
    check_figures(run, reports, library)
    check_leak(program, reports)
    check_failure(program, reports, library, too_much)


@pytest.mark.parametrize(
    "name",
    [
        *(
            f"{verdict}_rmm_{kind}"
            for verdict in ("fine", "leak")
            for kind in ("pool", "arena", "async", "cupy")
        ),
        *(
            f"{verdict}_pycuda_{kind}"
            for verdict in ("fine", "leak")
            for kind in ("pool", "pinned_pool")
        ),
        *["leak_rmm_pool_growing", "leak_rmm_numba", "leak_pycuda_pool_inputs"],
        *["fine_taichi", "leak_taichi_ndarrays", "leak_taichi_fields"],
    ],
)
def test_a_leak_is_at_its_line(gpuleak, name):
    require(name.split("_")[1])
    run = gate(gpuleak, sys.executable, CASES, name)
    assert run.status == (FAILED if name.startswith("leak") else 0), run.stderr
    assert run.report["blind_spots"] == run.report.findings("failed-release") == []
    lines = CASES.read_text().splitlines()
    for site in (site for site in run.report["sites"] if site["leak"]):
        assert site["allocations"] == (40 if "fields" in name else 200)
        own = [frame["line"] for frame in site["frames"] if frame["file"] == str(CASES)]
        assert "FAULT" in lines[own[0] - 1]


@pytest.mark.parametrize("keeps", ["keep", "drop"])
@pytest.mark.parametrize("way", ["pluggable", "mempool", "own_mempool", "rmm", "jax"])
def test_another_allocator(gpuleak, way, keeps):
    require("jax" if way == "jax" else "torch", *["rmm"] * (way == "rmm"))
    allocator = gpuleak.compile(
        "own_allocator.cpp", "-shared", "-Xcompiler=-fPIC", "-cudart=shared", compiler="nvcc"
    )
    command = [sys.executable, source_path(ALLOCATORS), way, keeps, allocator]
    run = gpuleak.run(
        *command, XLA_PYTHON_CLIENT_ALLOCATOR="cuda_async", XLA_PYTHON_CLIENT_MEM_FRACTION=".05"
    )
    assert run.status == 0, run.stderr
    leaks = [line for line in run.report["diagnosis"] if line.startswith("Leak")]
    assert [line.split(" in ")[0] for line in leaks] == ["Leak: results[*] keeps 200 MiB"] * (
        keeps == "keep"
    )


@pytest.mark.parametrize("keeps", ["keep", "drop"])
def test_jaxs_platform_allocator(gpuleak, keeps):
    require("jax")
    command = [sys.executable, source_path(ALLOCATORS), "jax", keeps]
    run = gpuleak.run(*command, XLA_PYTHON_CLIENT_ALLOCATOR="platform")
    leaks = [line for line in run.report["diagnosis"] if line.startswith("Leak")]
    assert [line.split(" keeps ")[0] for line in leaks] == ["Leak: results[*]"] * (keeps == "keep")


def test_jaxs_vmm_allocator_is_said_to_be_unseen(gpuleak):
    require("jax")
    run = gpuleak.run(
        sys.executable, source_path(ALLOCATORS), "jax", "keep", XLA_PYTHON_CLIENT_ALLOCATOR="vmm"
    )
    assert {pool["seen"] for pool in run.report["pools"] if pool["name"] == "XLA"} == {False}
    assert "no leaks" not in run.stderr


@pytest.mark.parametrize("keeps", ["keep", "drop"])
@pytest.mark.parametrize(("loads", "count"), [("one", 1), ("many", 10)])
def test_tensorrts_engines_and_contexts(gpuleak, loads, count, keeps):
    require("tensorrt_rtx_bindings")
    program = "tensorrt_engines.py"
    run = gate(gpuleak, sys.executable, source_path(program), loads, keeps)
    assert run.status == (FAILED if keeps == "keep" else 0), run.stderr
    for marker in "engine", "context":
        site = run.report.site_at(program, marker)
        assert (site["kind"], site["library"], site["allocations"]) == ("handle", "TensorRT", count)
        assert (site["live_count"], site["leak"]) == (
            (count, True) if keeps == "keep" else (0, False)
        )
