"""A forgotten handle of one of NVIDIA's libraries is one entry, and a destroyed one is none."""

from pathlib import Path

import pytest
from harness import line_of

SOURCE = Path(__file__).with_name("library_handles.cu")
LIBRARIES = ["cublas", "cublasLt", "cudnn", "cufft", "curand", "cusolver", "cusparse", "nccl"]
# The handles of cuBLASLt and cuSPARSE hold nothing on the device.
CALLS = {
    "cublas": "cublasCreate",
    "cudnn": "cudnnCreate",
    "cufft": "cufftPlan1d",
    "curand": "curandGenerateUniform",
    "cusolver": "cusolverDnCreate",
    "nccl": "ncclCommInitRank",
}


@pytest.fixture
def program(gpuleak):
    return gpuleak.compile(SOURCE, *(f"-l{library}" for library in LIBRARIES))


@pytest.mark.parametrize("library", [*CALLS, "cublaslt", "cusparse"])
def test_destroyed_handles_are_no_leak(gpuleak, program, library):
    run = gpuleak.run(program, library, 1, 0)
    assert run.status == 0, run.stderr
    assert [site for site in run.report.live if site["owner"] == "user"] == []
    assert len(run.stderr.splitlines()) == 1


@pytest.mark.parametrize(("count", "forgotten"), [(1, 1), (3, 2)])
@pytest.mark.parametrize("library", CALLS)
def test_forgotten_handles_are_one_entry(gpuleak, program, library, count, forgotten):
    run = gpuleak.run(program, library, count, forgotten)
    assert run.status == 0, run.stderr
    leaks = [site for site in run.report.live if site["owner"] == "user"]
    assert [(site["api"], site["kind"], site["live_count"]) for site in leaks] == [
        (CALLS[library], "handle", forgotten)
    ]
    assert f"Leak at {SOURCE.name}:{line_of(SOURCE, library)} " in run.stderr
