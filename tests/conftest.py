"""Options and fixtures that every test shares."""

from pathlib import Path

import pytest
from harness import ROOT, Gpuleak
from sanitizers import SanitizedGpuleak, runtime_of
from selections import SELECTIONS, is_selected


def pytest_addoption(parser):
    parser.addoption(
        "--build-dir",
        default=ROOT / "build",
        type=Path,
        help="a build folder, or an unpacked bundle",
    )
    parser.addoption("--selection", choices=SELECTIONS, help="a part of the suite, by its name")


def pytest_collection_modifyitems(config, items):
    if selection := config.getoption("--selection"):
        items[:] = [item for item in items if is_selected(selection, item.nodeid)]


@pytest.fixture(scope="session")
def build_dir(request):
    return request.config.getoption("--build-dir").resolve()


@pytest.fixture(scope="session")
def sanitizer_runtime(build_dir):
    return runtime_of(build_dir / "libgpuleak.so")


@pytest.fixture
def gpuleak(build_dir, sanitizer_runtime, tmp_path, tmp_path_factory):
    """Builds and runs programs under the library, in a folder of this test's own."""
    if sanitizer_runtime:
        logs = tmp_path_factory.mktemp("sanitizer")
        tool = SanitizedGpuleak(build_dir, tmp_path, sanitizer_runtime, logs)
    else:
        tool = Gpuleak(build_dir, tmp_path)
    yield tool
    tool.stop_all()
