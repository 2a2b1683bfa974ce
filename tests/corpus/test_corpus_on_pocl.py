"""Each program gets the right answer, whatever its pace and whatever follows its loop."""

import os

import pytest
from corpus import programs

CONDITIONS = {
    "usual": {"PAUSE": 1},
    "quick": {"PAUSE": 0.1},
    "slow": {"PAUSE": 10, "OTHER_WORK": os.environ.get("OTHER_WORK", 0.3)},
}


RUNS = [
    (program, condition)
    for program in programs("pocl")
    for condition in CONDITIONS
    if condition == "usual" or program.source.parent.name in ("known", "held_out")
]


@pytest.mark.parametrize(("program", "condition"), RUNS, ids=str)
def test_the_answer(gpuleak, program, condition):
    if program.source.suffix == ".py":
        pytest.importorskip("pyopencl")
        pytest.importorskip("cv2")
    program.check(program.run(gpuleak, **{"OTHER_WORK": 0, **CONDITIONS[condition]}))
