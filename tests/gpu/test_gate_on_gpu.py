"""Correct programs pass the gate with no suppressions, and leaking ones fail it."""

import importlib.util
import shutil
import socket
import sys

import pytest
from harness import Report, line_of, source_path

THRUST = "gate/thrust_sum.cu"
TORCH = "gate/torch_job.py"
FAILED = 23

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")


def gate(gpuleak, *words):
    return gpuleak.cli("run", "--exit-code", FAILED, "--json", gpuleak.json_path, *words)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_thrust_passes_until_it_leaks_and_then_with_its_suppressions(gpuleak):
    program = gpuleak.compile(THRUST)
    correct = gate(gpuleak, program)
    assert (correct.status, correct.stdout) == (0, "4999950000\n"), correct.stderr

    leaking = gate(gpuleak, program, "leak")
    assert leaking.status == FAILED
    assert f"thrust_sum.cu:{line_of(THRUST, 'forgotten')}" in leaking.stderr.splitlines()[-1]

    assert gpuleak.cli("suppress", gpuleak.json_path, "-o", "known.supp").status == 0
    assert gate(gpuleak, "--suppressions", "known.supp", program, "leak").status == 0


@needs_torch
@pytest.mark.parametrize("flags", [[], ["--fail-on", "growth"], ["--pools"]], ids=str)
def test_correct_pytorch_passes(gpuleak, flags):
    run = gate(gpuleak, *flags, sys.executable, source_path(TORCH), "correct")
    assert (run.status, run.stdout) == (0, "trained\n"), run.stderr
    assert run.report["totals"]["peak_bytes"] > 0


@needs_torch
def test_pytorch_that_hoards_tensors_fails_on_growth(gpuleak):
    run = gate(gpuleak, "--fail-on", "growth", sys.executable, source_path(TORCH), "hoarding")
    assert run.status == FAILED, run.stderr
    assert "growth to" in run.stderr.splitlines()[-1]


@needs_torch
def test_a_block_lost_beside_pytorch_fails(gpuleak):
    run = gate(gpuleak, sys.executable, source_path(TORCH), "raw")
    assert run.status == FAILED
    assert f"torch_job.py:{line_of(TORCH, 'forgotten')}" in run.stderr.splitlines()[-1]


@needs_torch
def test_torchrun_gives_a_report_for_each_rank(gpuleak):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # One node at a fixed address: --standalone would advertise the host's own name.
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=1", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    (gpuleak.folder / "ranks").mkdir()
    flags = ["--exit-code", FAILED, "--json", "ranks/%r.json"]
    run = gpuleak.cli("run", *flags, "--", *launcher, source_path(TORCH), "correct")
    assert run.status == 0, run.stderr

    reports = [Report.load(path) for path in (gpuleak.folder / "ranks").glob("*.json")]
    ranks = [report["process"]["rank"] for report in reports if report["totals"]["peak_bytes"]]
    assert sorted(ranks) == [0, 1]
    assert gpuleak.cli("report", "ranks").status == 0


def test_doctor_finds_the_driver_and_nvml(gpuleak):
    run = gpuleak.cli("doctor")
    assert run.status == 0, run.stdout
    assert "ok       CUDA: " in run.stdout
    assert "ok       NVML " in run.stdout
