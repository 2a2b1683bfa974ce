"""In C and C++, a healthy container is neither counted with the leak at its line, nor blamed."""

import re

import pytest
from commands import FAILED, gate


def check_count(said, lost):
    about, count = re.search(r"(about )?[\d.]+ MiB in (\d+) buffers", said).groups()
    assert int(count) == pytest.approx(lost, rel=0.25 if about else 0), said


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("length", [3, 10, 60, 200, 400])
@pytest.mark.parametrize("leak", ["lost", "listed"])
def test_what_a_ring_has_at_exit_is_no_part_of_the_leak(gpuleak, leak, length, optimisation):
    program = gpuleak.compile("beside_a_ring.c", optimisation, "-lOpenCL")
    run = gate(gpuleak, program, length, leak)
    [site] = [it for it in run.report["sites"] if it["leak"]]
    said = run.report["diagnosis"][0]
    assert (run.status, run.stdout) == (FAILED, "300\n"), run.stderr
    assert site["leaked"] == site["pile"]["kept"] == {"bytes": 75 << 20, "count": 300}
    assert "75 MiB in 300 buffers" in said and "ring[" not in said, said
    assert said.startswith("Leak: listed[*] keeps 75 MiB") == (leak == "listed"), said


@pytest.mark.parametrize("end", ["drain", "kill"])
@pytest.mark.parametrize("percent", [5, 15])
@pytest.mark.parametrize("length", [8, 30, 90])
def test_a_queue_is_not_blamed_for_what_was_lost(gpuleak, length, percent, end):
    program = gpuleak.compile("beside_a_queue.cpp", "-lOpenCL")
    run = gate(gpuleak, program, length, percent, end)
    said = run.report["diagnosis"][0]
    assert said.startswith("Leak at beside_a_queue.cpp") and "in_flight" not in said, said
    check_count(said, int(run.stdout))


@pytest.mark.parametrize("end", ["drain", "keep", "kill"])
@pytest.mark.parametrize("seed", range(6))
def test_a_caches_oldest_entries_are_no_part_of_what_was_lost(gpuleak, seed, end):
    run = gate(gpuleak, gpuleak.compile("beside_a_cache.cpp", "-lOpenCL"), seed, end)
    said = run.report["diagnosis"][0]
    assert said.startswith("Leak at beside_a_cache.cpp") and "tiles" not in said, said
    check_count(said, int(run.stdout))


@pytest.mark.parametrize("count", [10, 100, 300])
def test_temporaries_that_no_search_can_see_do_not_hide_the_holder(gpuleak, count):
    run = gate(gpuleak, gpuleak.compile("beneath_temporaries.cpp", "-lOpenCL"), count)
    said = run.report["diagnosis"][0]
    assert run.status == FAILED and said.startswith("Leak: kept[*] (a local of main)"), said
    assert "15 MiB in 60 buffers" in said


@pytest.mark.parametrize("flags", [[], ["-static-libstdc++"]], ids=["shared", "static"])
def test_a_later_search_clears_a_queue_that_the_first_one_named(gpuleak, flags):
    program = gpuleak.compile("through_a_queue.cpp", "-O2", "-lOpenCL", "-pthread", *flags)
    run = gate(gpuleak, program)
    said = run.report["diagnosis"][0]
    assert run.status == FAILED and said.startswith("Leak at through_a_queue.cpp"), said
    assert "50 MiB in 100 buffers" in said and "spool[" not in said, said
