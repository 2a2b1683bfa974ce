"""The corpus's programs for an NVIDIA GPU."""

import pytest
from corpus import programs


@pytest.mark.parametrize("program", programs("gpu"), ids=str)
def test_the_answer(gpuleak, program):
    run = program.run(gpuleak)
    if "ModuleNotFoundError" in run.stderr:
        pytest.skip(run.stderr.partition("ModuleNotFoundError: ")[2].splitlines()[0])
    program.check(run)
