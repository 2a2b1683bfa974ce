"""Options and fixtures that every test shares."""

from pathlib import Path

import pytest

pytest.register_assert_rewrite("cases", "scenarios")

from harness import ROOT, Gpuleak  # noqa: E402
from sanitizers import SanitizedGpuleak, runtime_of  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--build-dir",
        default=ROOT / "build",
        type=Path,
        help="a build folder, or an unpacked bundle",
    )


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
