"""A pool whose version is not known is left untouched, and the report says so."""

import shutil
import sys

import pytest
from interpreters import python, python_headers
from standin import StandIn

SHARED = ["-shared", "-fPIC", "-g0"]
CALLS_WORK = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).work()"


def assert_said(gpuleak, run, library):
    assert run.report["unseen"] == [library]
    for text in run.stderr, gpuleak.cli("report", run.json_path).stdout:
        assert f"does not know this version of {library}" in text
        assert "nothing is known to leak" in text and "no leaks" not in text


@pytest.mark.parametrize("flags", [['-DVERSION="9.0"'], ["-DSHIFTED"]])
def test_opencv(gpuleak, flags):
    library = gpuleak.compile(
        "unknown/opencv.cpp", *SHARED, *flags, "-lOpenCL", name="libopencv_core.so"
    )
    run = gpuleak.run(sys.executable, "-c", CALLS_WORK, library)
    assert (run.status, run.stdout.partition(": ")[2]) == (0, "2 3 4\n"), run.stderr
    assert_said(gpuleak, run, "OpenCV")


@pytest.mark.parametrize("flags", [[], ["-DNO_POINTER"]])
def test_pytorchs_pinned_allocator(gpuleak, flags):
    library = StandIn(gpuleak).compile(
        "unknown/torch.cpp", *SHARED, *flags, name="libtorch_cuda.so"
    )
    run = gpuleak.run(sys.executable, "-c", CALLS_WORK, library)
    assert (run.status, run.stdout) == (0, "7 64\n"), run.stderr
    assert_said(gpuleak, run, "PyTorch")


@pytest.mark.parametrize(("version", "is_known"), [("14.0.1", True), ("15.0.0", False)])
@pytest.mark.parametrize("name", ["conda-3.9", "conda-3.15"])
def test_cupy(gpuleak, name, version, is_known):
    interpreter = python(name)
    package = gpuleak.folder / "site-packages" / "cupy"
    (package / "cuda").mkdir(parents=True)
    (package / "__init__.py").write_text("from . import _version")
    (package / "_version.py").write_text(f"__version__ = '{version}'")
    built = StandIn(gpuleak).compile("unknown/cupy.c", *SHARED, f"-I{python_headers(interpreter)}")
    shutil.copy(built, package / "cuda" / "memory.so")
    script = "from cupy.cuda import memory; print(memory.is_changed())"
    run = gpuleak.run(interpreter, "-c", script, PYTHONPATH=package.parent)
    assert (run.status, run.stdout) == (0, f"{is_known}\n"), run.stderr
    if is_known:
        assert run.report["unseen"] == []
    else:
        assert_said(gpuleak, run, "CuPy")


@pytest.mark.parametrize(
    ("title", "name", "flags"),
    [
        ("ONNX Runtime", "libonnxruntime.so", []),
        ("TensorFlow", "libtensorflow_framework.so", ["-DTENSORFLOW"]),
    ],
)
def test_an_arena(gpuleak, title, name, flags):
    library = StandIn(gpuleak).compile("unknown/arenas.cpp", *SHARED, *flags, name=name)
    run = gpuleak.run(sys.executable, "-c", CALLS_WORK, library)
    assert (run.status, run.stdout) == (0, "206 256 "), run.stderr
    assert_said(gpuleak, run, title)
