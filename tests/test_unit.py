"""Runs the C programs of tests/unit."""

import pytest
from harness import ROOT

NAMES = sorted(path.stem for path in (ROOT / "tests" / "unit").glob("*_test.c"))


@pytest.mark.parametrize("name", NAMES)
def test_unit(gpuleak, name):
    run = gpuleak.run(gpuleak.build_dir / "tests" / "unit" / name, preload=False)
    assert run.status == 0, run.stdout + run.stderr
