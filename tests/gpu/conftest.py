"""The gpu suite: every test here needs an NVIDIA GPU, and skips without one.

Each run of a watched program leaves its output and its report in the test's folder, as
run-N.txt and run-N.json.
"""

import itertools
import shutil

import pytest
from standin import RealDriver, has_gpu


@pytest.fixture(autouse=True, scope="session")
def needs_gpu():
    if not has_gpu():
        pytest.skip("needs an NVIDIA GPU and its driver")


@pytest.fixture
def gpuleak(gpuleak):
    """The shared fixture, keeping what each run gave."""
    finish, numbers = gpuleak.finish, itertools.count(1)

    def finish_and_keep(process):
        run = finish(process)
        kept = gpuleak.folder / f"run-{next(numbers)}"
        kept.with_suffix(".txt").write_text(
            f"$ {' '.join(process.args)}\nstatus {run.status}\n{run.stdout}\n{run.stderr}",
            errors="surrogateescape",
        )
        if run.json_path.exists():
            shutil.copy(run.json_path, kept.with_suffix(".json"))
        return run

    gpuleak.finish = finish_and_keep
    return gpuleak


@pytest.fixture
def cuda(gpuleak):
    """Builds C programs against the real driver and runtime: see standin.py."""
    return RealDriver(gpuleak)


@pytest.fixture
def nvidia_opencl(tmp_path, monkeypatch):
    """Makes NVIDIA's the only OpenCL platform of every program that the test runs."""
    vendors = tmp_path / "vendors"
    vendors.mkdir()
    (vendors / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", f"{vendors}/")
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
