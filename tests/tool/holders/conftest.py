import pytest


@pytest.fixture
def gpuleak(gpuleak):
    """These programs make their piles at once. On a busy machine the reporter may not be ready
    within the longest pause, and then says so: such a run is repeated."""
    run_once = gpuleak.run

    def run(*command, **variables):
        for _ in range(4):
            result = run_once(*command, **variables)
            if "A search for holders was stopped" not in result.stderr:
                break
        return result

    gpuleak.run = run
    return gpuleak
