"""One call fills a healthy container and, now and then, one that leaks. Each answers for itself."""

import re
import sys

import pytest
from commands import FAILED, gate
from harness import source_path

pytestmark = [
    pytest.mark.parametrize("seed", [0, 1, 8, 9]),
    pytest.mark.parametrize("scope", ["global", "local"]),
    pytest.mark.parametrize("healthy", ["random", "least recent", "memo", "window", "epochs"]),
]


def run_with(gpuleak, *arguments):
    pytest.importorskip("pyopencl")
    return gate(gpuleak, sys.executable, source_path("two_containers.py"), *arguments)


def test_the_leak_has_its_own_holder_and_size(gpuleak, healthy, scope, seed):
    run = run_with(gpuleak, seed, healthy, scope, 0.05)
    said = run.report["diagnosis"][0]
    size = re.match(r"Leak: failed\[\*\] .*?(about )?[\d.]+ MiB in (\d+) buffers", said)
    assert run.status == FAILED, run.stderr
    assert size, said
    # The last search counts a global's blocks.
    assert not (scope == "global" and size[1]), said
    # Where one container's run of releases meets the other's, a block may be either's.
    assert int(size[2]) == pytest.approx(int(run.stdout), abs=1 if size[1] else 0), said


def test_the_healthy_container_alone_passes(gpuleak, healthy, scope, seed):
    run = run_with(gpuleak, seed, healthy, scope, 0)
    assert (run.status, run.report["diagnosis"][0]) == (0, "No leaks."), run.stderr
