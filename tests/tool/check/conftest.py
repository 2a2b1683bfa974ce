import pytest
from commands import FAILED, gate


@pytest.fixture(params=["preloaded", "run"])
def gated(request, gpuleak):
    """Runs a program under the gate, in each of the two ways."""
    if request.param == "run":
        return lambda *command, **variables: gate(gpuleak, *command, **variables)
    return lambda *words, **variables: gpuleak.run(*words, GPULEAK_EXIT_CODE=FAILED, **variables)
