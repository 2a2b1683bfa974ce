"""scripts/bench still runs. What its figures are is no matter for a test."""

import re

from harness import ROOT


def bench(gpuleak, *arguments):
    script = ROOT / "scripts" / "bench"
    return gpuleak.run(script, "--build-dir", gpuleak.build_dir, *arguments, preload=False)


def test_a_row_compares_bare_gpuleak_and_the_peer(gpuleak):
    run = bench(gpuleak, "buffer")
    assert run.status == 0, run.stdout + run.stderr
    compared = re.findall(r"^  (\w+) .* \d+\.\d{3}x", run.stdout, flags=re.MULTILINE)
    assert compared == ["bare", "gpuleak", "peer"]


def test_a_whole_job_needs_two_copies_for_its_interval(gpuleak):
    run = bench(gpuleak, "--copies", 1, "jobs")
    assert run.status == 2
    assert "at least two copies" in run.stderr


def test_an_unknown_row_is_named(gpuleak):
    run = bench(gpuleak, "bufer")
    assert run.status == 2
    assert "no row or group is called bufer" in run.stderr
