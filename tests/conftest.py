"""Options and fixtures that every test shares."""

from pathlib import Path

import pytest
from harness import ROOT, Gpuleak


def pytest_addoption(parser):
    parser.addoption(
        "--build-dir",
        default=ROOT / "build",
        type=Path,
        help="a build folder, or an unpacked bundle",
    )


@pytest.fixture
def gpuleak(request, tmp_path):
    """Builds and runs programs under the library, in a folder of this test's own."""
    tool = Gpuleak(request.config.getoption("--build-dir").resolve(), tmp_path)
    yield tool
    tool.stop_all()
