"""Each framework is seen, and computes what it does without us."""

import importlib.util
import shutil
import sys

import pytest
from harness import Report, source_path

SCRIPTS = source_path("frameworks/train.py").parent
KEPT_BYTES = 64 << 20


def require(*packages):
    for package in packages:
        if not importlib.util.find_spec(package):
            pytest.skip(f"needs the Python package {package}")


def run_both_ways(gpuleak, *command, **variables):
    """The report of a command, which must end well, and print the same with and without us."""
    bare = gpuleak.start(*command, preload=False, **variables)
    watched = gpuleak.run(*command, **variables)
    bare = gpuleak.finish(bare)
    assert (bare.status, watched.status) == (0, 0), bare.stderr + watched.stderr
    assert watched.stdout == bare.stdout != ""
    assert watched.report.findings("failed-release") == []
    assert watched.report["blind_spots"] == []
    return watched.report


def kinds_at_peak(report):
    return {site["kind"] for site in report["sites"] if site["at_peak"]["bytes"] >= 2 << 20}


@pytest.mark.parametrize(
    ("framework", "settings", "kinds"),
    [
        ("torch", {}, {"device"}),
        ("torch", {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}, {"virtual"}),
        ("cupy", {}, {"device"}),
        ("jax", {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}, {"device", "virtual"}),
        ("numba", {}, {"device"}),
    ],
    ids=["torch", "torch-expandable", "cupy", "jax", "numba"],
)
def test_a_framework_is_seen_and_undisturbed(gpuleak, framework, settings, kinds):
    require(framework)
    report = run_both_ways(gpuleak, sys.executable, SCRIPTS / "compute.py", framework, **settings)
    assert report["totals"]["peak_bytes"] >= KEPT_BYTES
    assert kinds & kinds_at_peak(report)


def test_the_footprint_of_a_training_job_is_named(gpuleak):
    require("torch", "torchvision")
    run = gpuleak.run(sys.executable, SCRIPTS / "train.py")
    assert run.status == 0, run.stderr
    pool = [
        site for site in run.report.live if (site["owner"], site["memory"]) == ("pool", "device")
    ]
    assert sum(site["live_bytes"] for site in pool) == int(run.stdout)
    parts = {part["name"]: part["bytes"] for part in run.report["footprint"]["parts"]}
    assert abs(parts["unexplained"]) <= 0.05 * sum(parts.values()), parts


def test_a_job_with_workers_graphs_and_compilation(gpuleak):
    require("torch", "triton")
    report = run_both_ways(
        gpuleak,
        *(sys.executable, SCRIPTS / "full_job.py"),
        TORCHINDUCTOR_COMPILE_THREADS=1,
    )
    made = {site["kind"] for site in report["sites"]}
    assert made >= {"device", "pinned", "graph", "graph-exec", "module"}
    assert [site for site in report["sites"] if site["verdict"] == "growing"] == []


@pytest.mark.parametrize("route", ["cuda-aware", "staged"])
def test_mpi_with_two_ranks(gpuleak, route):
    require("mpi4py", "cupy")
    mpirun = shutil.which("mpirun") or pytest.skip("needs mpirun")
    command = [mpirun, "-n", "2", sys.executable, SCRIPTS / "two_ranks.py", route]
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
    bare = gpuleak.run(*command, preload=False, **as_root)
    if bare.status != 0 and route == "cuda-aware":
        pytest.skip("this MPI cannot send device memory, even without gpuleak")
    watched = gpuleak.run(*command, GPULEAK_JSON=gpuleak.folder / "rank-%r.json", **as_root)
    assert (watched.status, watched.stdout) == (0, bare.stdout)
    for rank in range(2):
        report = Report.load(gpuleak.folder / f"rank-{rank}.json")
        assert report["totals"]["peak_bytes"] >= 4 << 20
        assert report.findings("failed-release") == []
