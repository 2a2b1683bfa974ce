"""After any sequence of calls, right or wrong, we agree with the stand-in driver's own books."""

import pytest
from scenarios import Program

pytestmark = [pytest.mark.quick, pytest.mark.asan, pytest.mark.tsan, pytest.mark.old_glibc]


@pytest.mark.parametrize("seed", range(8))
def test_random_calls(cuda, seed):
    run = Program(cuda, "random_calls").run("at_random", SEED=seed)
    ours = {device["ordinal"]: device["live_bytes"] for device in run.report["devices"]}
    assert ours == dict(enumerate(map(int, run.stdout.split())))
