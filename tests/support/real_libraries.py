"""Runs the libraries that scripts/install-pool-libraries provides over the stand-in driver.

Every call of NVIDIA's that the stand-in lacks does nothing and succeeds. So the allocators and the
Python objects are real, and the numbers in the arrays are not.
"""

import fcntl
import hashlib
import subprocess
from pathlib import Path

import pytest
from installed import output_of
from interpreters import CACHE, python
from standin import SOURCES, StandIn, toolkit

# The Toolkit's file that has its names, and the files that the libraries ask for.
IDLE = {
    "libcublas.so": ["libcublas.so.12", "libcublas.so.13"],
    "libcublasLt.so": ["libcublasLt.so.12", "libcublasLt.so.13"],
    "libcurand.so": ["libcurand.so.10"],
    None: ["libcufft.so.11", "libcusolver.so.11", "libcusparse.so.12"],
}
OF_CUDA_12 = ["cudaGetDeviceProperties_v2", "cudaStreamGetCaptureInfo_v2"]


def _functions(library):
    if not library.exists():
        pytest.skip(f"needs the CUDA Toolkit's {library.name}")
    lines = output_of("nm", "--dynamic", "--defined-only", library).splitlines()
    return [line.split()[2].partition("@")[0] for line in lines if line.split()[1] == "T"]


def _link(folder, name, functions, *sources, version=True):
    """Each function that the sources lack is one more name for a function that returns 0."""
    aliases = (f'__attribute__((weak, alias("idle"))) int {each}();\n' for each in functions)
    (folder / "idle.c").write_text(f"static int idle() {{ return 0; }}\n{''.join(aliases)}")
    (folder / "versions").write_text(f"{name if version else ''} {{ global: *; }};")
    flags = f"-Wl,-Bsymbolic,-z,nodelete,-soname,{name},--version-script,versions"
    command = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "idle.c", *sources, flags, "-o", name]
    subprocess.run(command, cwd=folder, check=True)


def _build(folder):
    libraries, headers = toolkit() / "lib64", ["-isystem", toolkit() / "include"]
    driver = [*sorted((SOURCES / "libcuda").glob("*.c")), SOURCES / "idle_driver.c"]
    driver += ["-DcuDeviceGetAttribute=standin_attribute"]
    functions = _functions(libraries / "stubs" / "libcuda.so")
    _link(folder, "libcuda.so.1", functions, *headers, *driver, version=False)
    runtime = [SOURCES / name for name in ("runtime.c", "idle_gpu.c")]
    functions = _functions(libraries / "libcudart.so")
    _link(folder, "libcudart.so.13", functions, *headers, *runtime)
    older = ["-isystem", CACHE / "gpuleak" / "cuda-headers" / "older"]
    _link(folder, "libcudart.so.12", functions + OF_CUDA_12, *older, *runtime)
    _link(folder, "libnvidia-ml.so.1", ["nvmlInit_v2"], version=False)
    _link(folder, "libcudnn.so.9", ["cudnnCreate", "cudnnSetStream", "cudnnDestroy"])
    for source, names in IDLE.items():
        for name in names:
            _link(folder, name, _functions(libraries / source) if source else [])


def packages_of(name):
    folder = CACHE / "gpuleak" / "libraries" / name / "site-packages"
    if not folder.exists():
        pytest.skip(f"needs scripts/install-pool-libraries {name}")
    return folder


def idle_libraries(gpuleak):
    """The folder of NVIDIA's libraries, as they are here."""
    digest = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
    folder = StandIn(gpuleak).folder / f"idle-{digest}"
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            _build(folder)
            (folder / "done").touch()
    return folder


def run_with(gpuleak, library, *arguments, **variables):
    """Runs Python with this library, and a GPU."""
    packages = packages_of(library)
    variables = {"PYTHONPATH": packages, "LD_LIBRARY_PATH": idle_libraries(gpuleak), **variables}
    return gpuleak.run(python("conda-3.12"), *arguments, **variables)
