"""One call fills several containers. Those that leak are named, and no healthy one."""

import re
import signal
import sys

import pytest
from commands import FAILED, gate
from harness import source_path


@pytest.mark.parametrize("scope", ["global", "local", "killed"])
@pytest.mark.parametrize("seed", [*range(16), 1100, 1221, 1254])
def test_only_the_containers_that_leak_are_named(gpuleak, seed, scope):
    pytest.importorskip("pyopencl")
    run = gate(gpuleak, sys.executable, source_path("many_containers.py"), seed, scope)
    leaked, *leaky = run.stdout.split()
    said = run.report["diagnosis"][0]
    assert run.status == (-signal.SIGKILL if scope == "killed" else FAILED), run.stderr
    assert said.startswith("Leak") and "_window" not in said, said
    [data] = run.report["peak"]["parts"]
    assert all(it["count"] <= 41 for it in data["items"] if "_window" in it["holder"]), data
    assert len(set(re.findall(r"server\.(leaky_\w+)", said))) == min(len(leaky), 2), said
    about, count = re.search(r"(about )?[\d.]+ MiB in (\d+) buffers", said).groups()
    # A local is gone before the last search, and the pace may have to count its newest blocks.
    assert not about or scope != "global" or not leaky, said
    assert int(count) == pytest.approx(int(leaked), rel=0.25 if about else 0), said
