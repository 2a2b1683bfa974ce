"""One call of PyTorch fills a healthy container and, now and then, one that leaks."""

import re
import sys

import pytest
from commands import FAILED, gate
from harness import source_path


@pytest.mark.parametrize("scope", ["global", "local"])
@pytest.mark.parametrize("healthy", ["random", "least recent", "memo", "window", "epochs"])
def test_each_container_answers_for_itself(gpuleak, healthy, scope):
    pytest.importorskip("torch")
    command = [sys.executable, source_path("two_containers.py"), 0, healthy, scope]
    run = gate(gpuleak, *command, 0.05, "torch")
    said = run.report["diagnosis"][0]
    size = re.match(r"Leak: failed\[\*\] .*?(about )?[\d.]+ MiB in (\d+) tensors", said)
    assert run.status == FAILED, run.stderr
    assert size, said
    assert int(size[2]) == pytest.approx(int(run.stdout), rel=0.2 if size[1] else 0), said
    twin = gate(gpuleak, *command, 0, "torch")
    assert (twin.status, twin.report["diagnosis"][0]) == (0, "No leaks."), twin.stderr
