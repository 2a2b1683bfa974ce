"""The number of sites is bounded, whatever the number of stacks."""

PROGRAM = "many_stacks.c"
WHOLE_STACKS = 32_768


def test_later_stacks_are_folded_and_keep_their_lines(gpuleak):
    report = gpuleak.run(gpuleak.compile(PROGRAM, "-lOpenCL"), 200_000).report
    assert len(report["sites"]) < WHOLE_STACKS + 20
    assert report["totals"]["allocations"] == 200_000 + 2
    (lost,) = report.live
    assert lost == report.site_at(PROGRAM, "lost") and lost["live_bytes"] == 4096
    assert any(f"the first {WHOLE_STACKS} call stacks" in it for it in report["remarks"])
