"""PyOpenCL's MemoryPool and OpenCV's UMats, for real on PoCL."""

import pytest
from harness import Report, source_path
from interpreters import CONDA, ENVIRONMENT, python_with

PROGRAM = "opencl_pools.py"


def run_pool(gpuleak, library, python="system", **variables):
    interpreter = python_with(python, "cv2" if library == "opencv" else library)
    variables.update(ENVIRONMENT, GPULEAK_JSON="%n.json", OPENCV_OPENCL_DEVICE=":CPU:")
    run = gpuleak.run(interpreter, source_path(PROGRAM), library, **variables)
    assert run.status == 0, run.stderr
    return run, [Report.load(path) for path in sorted(gpuleak.folder.glob("*.json"))]


# Debian's PyOpenCL is built with pybind11, and conda-forge's with nanobind.
@pytest.mark.parametrize(
    ("library", "python"),
    [*(("pyopencl", python) for python in ["system", *CONDA]), ("opencv", "system")],
)
def test_what_is_in_use_is_exact(gpuleak, library, python):
    run, reports = run_pool(gpuleak, library, python)
    for line, report in zip(run.stdout.splitlines(), reports):
        (pool,) = report["pools"]
        assert "{bytes} {count}".format(**pool["in_use"]) == line
        assert pool["seen"] and pool["reserved_bytes"] >= pool["in_use"]["bytes"]
        blocks = [site for site in report.live if site["kind"] == "pool-block"]
        assert all(site in report.sites_at(PROGRAM, "block") for site in blocks)
    assert len(reports) == 4


def test_with_pools_off_the_report_does_not_clear_what_it_cannot_see(gpuleak):
    run, reports = run_pool(gpuleak, "opencv", GPULEAK_POOLS=0)
    assert not any(site["kind"] == "pool-block" for site in reports[-1]["sites"])
    assert "no leaks" not in run.stderr.lower()


def test_a_tidy_pool_passes_on_the_newest_python(gpuleak):
    python = python_with(CONDA[-1], "pyopencl")
    run = gpuleak.run(python, source_path("tidy_pool.py"), GPULEAK_EXIT_CODE=9, **ENVIRONMENT)
    assert (run.status, run.report["diagnosis"][-1]) == (0, "No leaks."), run.stderr
