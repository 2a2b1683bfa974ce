"""Runs each NAME_test.c, which tests a part of the code directly."""

import pytest
from harness import ROOT

pytestmark = [pytest.mark.quick, pytest.mark.asan]

NAMES = sorted(path.stem for path in ROOT.glob("tests/**/*_test.c"))


@pytest.mark.parametrize("name", NAMES)
def test_unit(gpuleak, name):
    run = gpuleak.run(gpuleak.build_dir / "tests" / name, preload=False)
    assert run.status == 0, run.stdout + run.stderr
