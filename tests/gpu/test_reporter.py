"""The reporter beside a real driver: NVML's figures, and the report of a large job."""

import sys
import time

import pytest
from puppet import go_on, live_at, reach_pause, snapshot

MIB = 1 << 20

JOB = """
import atexit, time
atexit.register(lambda: print(time.time(), flush=True))
import torch
model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.Flatten(), torch.nn.LazyLinear(10))
model.cuda()
for _ in range(20):
    model(torch.randn(16, 3, 32, 32, device="cuda")).sum().backward()
"""


def test_drivers_figure_follows_an_allocation(gpuleak, cuda):
    puppet = cuda.compile("puppet.c", "-DWITH_CUDA")
    words = [f"leak={2 * MIB}", "work=1000", "pause", f"leak={256 * MIB}", "pause"]
    process = reach_pause(gpuleak.start(puppet, *words))
    before = snapshot(gpuleak, process)["footprint"]["samples"][-1]["bytes"]["driver"]
    go_on(process)
    report = snapshot(gpuleak, process)
    process.kill()
    assert live_at(gpuleak.finish(process).report, "leak") == (2, 258 * MIB)
    (device,) = report["devices"]
    assert 0 < device["free_bytes"] < device["total_bytes"]
    if before is None:
        pytest.skip("NVML does not list this process here")
    assert report["footprint"]["samples"][-1]["bytes"]["driver"] - before == 256 * MIB


def test_frames_in_pytorchs_libraries_have_names(gpuleak):
    pytest.importorskip("torch")
    delays = []
    for preload in (False, True):
        run = gpuleak.run(sys.executable, "-c", JOB, preload=preload)
        assert run.status == 0, run.stderr
        delays.append(time.time() - float(run.stdout))
    (gpuleak.folder / "exit-seconds.txt").write_text(
        "bare {:.3f}\nwatched {:.3f}\n".format(*delays)
    )
    functions = [frame["function"] for site in run.report["sites"] for frame in site["frames"]]
    assert any(function.startswith("at::") for function in functions)
