"""Builds and runs CUDA programs against the stand-in driver in drivers/, or the real one.

    cuda = StandIn(gpuleak)
    program = cuda.compile("app.c", link="static")
    report = gpuleak.run(program).report

A program that is built here finds the stand-in by itself. Any other, such as Python with ctypes,
needs `cuda.folder` in LD_LIBRARY_PATH, or `cuda.driver` by its path.
"""

import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT

SOURCES = ROOT / "tests" / "support" / "drivers"

# In a process of its own: a driver that is initialised here would be of no use after a fork.
COUNT_DEVICES = """
import ctypes
driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
assert driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0
assert count.value > 0
"""


@functools.cache
def has_gpu():
    probe = subprocess.run([sys.executable, "-c", COUNT_DEVICES], capture_output=True, check=False)
    return probe.returncode == 0


def toolkit():
    """The folder of the CUDA Toolkit. Skips the test where there is none."""
    nvcc = shutil.which("nvcc")
    folders = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")]
    folders += [nvcc and Path(nvcc).resolve().parent.parent, "/usr/local/cuda"]
    for folder in filter(None, folders):
        if (Path(folder) / "include" / "cuda.h").exists():
            return Path(folder)
    return pytest.skip("needs the headers of the CUDA Toolkit")


def toolkit_version():
    """As CUDA_VERSION gives it: 13000 for 13.0."""
    header = (toolkit() / "include" / "cuda.h").read_text(errors="replace")
    return int(header.split("#define CUDA_VERSION", 1)[1].split()[0])


def _require_toolkit_13():
    if toolkit_version() < 13000:
        pytest.skip("the CUDA test programs are written against Toolkit 13")


def _build(folder):
    cc = ["cc", "-O1", "-fPIC", "-D_GNU_SOURCE", "-Wall", "-Werror", "-pthread"]
    cc += ["-isystem", toolkit() / "include"]
    shared = [*cc, "-shared", "-Wl,-Bsymbolic,-z,nodelete"]
    driver = sorted((SOURCES / "libcuda").glob("*.c"))
    runtime = [SOURCES / "runtime.c", "-Wl,-rpath,$ORIGIN"]
    # Like NVIDIA's, these libraries have no debug info.
    for command in [
        [*shared, *driver, "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1", "-ldl"],
        [*shared, *runtime, "-Wl,-soname,libcudart.so.13", "-o", "libcudart.so.13", "-ldl"],
        [*cc, "-c", SOURCES / "runtime.c", "-o", "runtime.o"],
        ["ar", "rcs", "libcudart_static.a", "runtime.o"],
    ]:
        subprocess.run(command, cwd=folder, check=True)


class StandIn:
    is_real = False

    def __init__(self, gpuleak):
        _require_toolkit_13()
        self.gpuleak = gpuleak
        digest = hashlib.sha256(Path(__file__).read_bytes())
        for source in sorted(SOURCES.rglob("*.[ch]")):
            digest.update(source.read_bytes())
        self.folder = gpuleak.build_dir / "drivers" / digest.hexdigest()[:16]
        self.driver = self.folder / "libcuda.so.1"
        self.folder.mkdir(parents=True, exist_ok=True)
        with open(self.folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.folder / "libcudart_static.a").exists():
                _build(self.folder)

    def libraries(self):
        return {
            "driver": [self.driver],
            "shared": [self.folder / "libcudart.so.13"],
            "static": [self.folder / "libcudart_static.a"],
        }

    def compile(self, source, *flags, link="driver", name=None):
        """Builds a C or C++ test program.

        `link` is any of the words "driver", "static" and "shared": libcuda and the two forms of
        the runtime. It is empty for a program that opens the driver itself.
        """
        libraries = [item for word in link.split() for item in self.libraries()[word]]
        return self.gpuleak.compile(
            source,
            *("-D_GNU_SOURCE", "-isystem", toolkit() / "include", *flags, *libraries),
            # An RPATH, unlike a RUNPATH, wins over a real driver in LD_LIBRARY_PATH.
            *(f"-Wl,--disable-new-dtags,-rpath,{self.folder}", "-ldl", "-pthread"),
            name=name,
        )


class RealDriver(StandIn):
    """The same, with NVIDIA's driver and runtime."""

    is_real = True

    def __init__(self, gpuleak):
        _require_toolkit_13()
        self.gpuleak = gpuleak
        self.folder = toolkit() / "lib64"
        self.driver = "libcuda.so.1"

    def libraries(self):
        return {
            "driver": [self.folder / "stubs" / "libcuda.so"],
            "shared": [self.folder / "libcudart.so.13"],
            "static": [self.folder / "libcudart_static.a", "-lrt", "-lstdc++"],
        }
