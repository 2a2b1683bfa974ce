"""A pool's blocks take the quickest way through the recorder, and every count stays exact."""

import pytest

pytestmark = pytest.mark.asan

PROGRAM = "busy_blocks.c"
FIGURES = ["allocations", "allocated_bytes", "live_count", "live_bytes"]


@pytest.mark.parametrize(("seed", "ending"), [(1, []), (2, ["kill"])])
def test_the_report_agrees_with_the_programs_own_books(gpuleak, seed, ending):
    run = gpuleak.run(gpuleak.compile(PROGRAM, "-lOpenCL"), seed, *ending)
    assert run.status == (-9 if ending else 0), run.stderr
    for marker, books in zip(["first", "second"], run.stdout.splitlines()):
        site = run.report.site_at(PROGRAM, marker)
        assert [site[name] for name in FIGURES] == [*map(int, books.split())]
        # The last block comes after a pause of 0.3 s, and is not dated before it.
        *earlier, last = (survivor["born"] for survivor in site["survivors"])
        assert last - max(earlier) > 0.25


@pytest.mark.parametrize("ending", [[], ["kill"]])
def test_a_rise_after_a_long_calm_is_drawn_in_detail(gpuleak, ending):
    run = gpuleak.run(gpuleak.compile("calm_blocks.c", "-lOpenCL"), *ending)
    site = run.report.site_at("calm_blocks.c", "block")
    assert [site[name] for name in FIGURES] == [2080, 2080 * 512, 40, 40 * 512]
    assert site["verdict"] == "growing"
    events, highest = zip(*((bucket[2], bucket[7]) for bucket in site["history"]))
    assert (sum(events), max(highest)) == (2080 + 2040, 41)
    assert {count for count, top in zip(events, highest) if top > 3} <= {1, 2, 3, 4}
