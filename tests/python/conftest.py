import pytest
from package import Package


@pytest.fixture
def package(gpuleak):
    pytest.importorskip("pyopencl")
    return Package(gpuleak)
