"""Short-lived handles cancel out in a thread's journal, and every count stays exact."""

import pytest

pytestmark = [pytest.mark.asan, pytest.mark.tsan]

PROGRAM = "busy_pairs.c"
FIGURES = ["allocations", "allocated_bytes", "live_count", "live_bytes"]


@pytest.mark.parametrize("ending", [[], ["kill"]], ids=["exit", "kill"])
@pytest.mark.parametrize(("seed", "threads"), [(1, 1), (2, 1), (3, 4), (4, 8)])
def test_the_report_agrees_with_the_programs_own_books(gpuleak, seed, threads, ending):
    run = gpuleak.run(gpuleak.compile(PROGRAM, "-lOpenCL", "-pthread"), seed, threads, *ending)
    assert run.status == (-9 if ending else 0), run.stderr
    *books, peak = map(int, run.stdout.split())
    sites = run.report.sites_at(PROGRAM, "pair")
    assert [sum(site[name] for site in sites) for name in FIGURES] == books
    assert run.report.findings("failed-release") == []
    assert threads > 1 or run.report["totals"]["peak_bytes"] == peak


@pytest.mark.parametrize("earlier", [0, 5 * 4096, 1 << 22])
@pytest.mark.parametrize("own", [0, 2 * 4096])
def test_the_peak_counts_what_all_threads_hold_at_once(gpuleak, earlier, own):
    run = gpuleak.run(gpuleak.compile("shared_peak.c", "-lOpenCL", "-pthread"), earlier, own)
    together = 4 * 4096 + own
    assert int(run.stdout) == together
    assert run.report["totals"]["peak_bytes"] == max(earlier, together)
