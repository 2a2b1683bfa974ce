"""What differs on a Jetson and under WSL2, over stand-ins."""

import shutil
import sys

import pytest
from commands import FAILED
from scenarios import Program
from standin import StandIn, toolkit

pytestmark = pytest.mark.quick


def run_jetson(gpuleak, way):
    flags = ["-shared", "-fPIC", "-isystem", toolkit() / "include"]
    driver = gpuleak.compile("cuda/jetson_driver.c", *flags, name="libjetson.so")
    program = StandIn(gpuleak).compile("cuda/jetson.c", "-rdynamic", driver)
    run = gpuleak.run(program, way, STANDIN_CUDA_JETSON=1)
    assert run.status == 0, run.stderr
    return run


@pytest.mark.parametrize(("source", "touched"), [("managed", 0), ("protected", 0), ("ordinary", 1)])
def test_an_upload_is_read_only_where_the_cpu_may(gpuleak, source, touched):
    assert int(run_jetson(gpuleak, source).stdout) == touched


def test_managed_memory_that_may_be_a_table_is_not_read(cuda):
    report = Program(cuda, "use", STANDIN_CUDA_JETSON=1).run("managed_table", "fixed").report
    assert report["diagnosis"][0].startswith("Growing")
    assert "memory that the CPU may not read" in report["diagnosis"][0]


def test_a_function_that_the_driver_lacks_is_looked_for_once(gpuleak):
    assert int(run_jetson(gpuleak, "launches").stdout) == 0


@pytest.mark.parametrize(
    ("device", "status"), [("nvmap", FAILED), ("dxg", FAILED), ("nvidia-uvm", FAILED), ("fb0", 0)]
)
def test_a_driver_that_was_started_out_of_sight(gpuleak, device, status):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if gpuleak.run(*private, "mount -t tmpfs none /dev", preload=False).status:
        pytest.skip("needs a mount namespace, for a /dev of its own")
    script = (
        f"import ctypes, os; ctypes.CDLL('{StandIn(gpuleak).driver}'); os.open('/dev/{device}', 0)"
    )
    setup = f"mount -t tmpfs none /dev; touch /dev/{device} /dev/null"
    command = f'{setup}; LD_PRELOAD={gpuleak.library} exec {sys.executable} -c "$0"'
    run = gpuleak.run(*private, command, script, preload=False, GPULEAK_EXIT_CODE=FAILED)
    assert run.status == status, run.stderr
    assert ("no CUDA call passed through gpuleak" in run.stderr) == bool(status)


@pytest.fixture
def video_library(gpuleak):
    return shutil.copy(
        gpuleak.compile("interposition/plugin.c", "-shared", "-fPIC", "-D_GNU_SOURCE", "-lOpenCL"),
        gpuleak.folder / "libnvbufsurface.so.1.0.0",
    )


@pytest.mark.parametrize("end", ["pass", "os.kill(os.getpid(), 9)"])
def test_video_buffers_are_said_to_be_unseen(gpuleak, video_library, end):
    script = f"""
import ctypes, os
cuda, context = ctypes.CDLL('{StandIn(gpuleak).driver}'), ctypes.c_void_p()
assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
ctypes.CDLL('{video_library}').leak_directly
{end}"""
    run = gpuleak.run(sys.executable, "-c", script)
    assert run.report["unseen"] == ["NvBufSurface"]
    for text in run.stderr, gpuleak.cli("report", run.json_path).stdout:
        assert "camera and video buffers do not pass through CUDA" in text
        assert "no leaks" not in text.lower()
    rows = gpuleak.cli("report", "--verbose", run.json_path).stdout
    assert "heap" not in rows and ("anonymous" in rows or end != "pass")


def test_video_buffers_alone_are_not_checked(gpuleak, video_library):
    run = gpuleak.run(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{video_library}')")
    assert "nothing was checked" in run.stderr and "NvBufSurface" in run.stderr
