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
