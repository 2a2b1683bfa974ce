"""These tests run here against the stand-in driver, and in the gpu suite against the real one."""

import pytest
from standin import StandIn


@pytest.fixture
def cuda(gpuleak):
    return StandIn(gpuleak)
