"""Runs real releases of PyTorch over the stand-in driver. scripts/install-pytorch provides them.

NVIDIA's libraries are replaced by ones whose functions do nothing, so the allocators, autograd and
the Python objects are real, and the numbers in the tensors are not.
"""

import fcntl
import re
import subprocess

import pytest
from installed import needed_by, output_of
from interpreters import CACHE
from standin import SOURCES, StandIn, toolkit

RELEASES = sorted((CACHE / "gpuleak" / "pytorch").glob("[0-9]*")) or [
    pytest.param(None, marks=pytest.mark.skip(reason="needs scripts/install-pytorch"))
]
NVIDIAS = re.compile(r"lib(cu|nccl|nv).*")


def _imports(libraries):
    """{version: names}. A version is a library's name, but for NVSHMEM's, and may be empty."""
    names = {}
    for line in output_of("nm", "--dynamic", "--undefined-only", *libraries).splitlines():
        name, _, version = line.rpartition(" ")[2].partition("@")
        if NVIDIAS.match(version) or re.match(r"cu[a-z]|cuFile|nccl|nv", name):
            names.setdefault(version, set()).add(name)
    return names


def _build(folder, libraries):
    imports = _imports(libraries)
    present = {library.name for library in libraries} | {"libcuda.so.1"}
    for name in {need for library in libraries for need in needed_by(library)} - present:
        if not NVIDIAS.match(name):
            continue
        version = "NVSHMEM" if "nvshmem" in name else name
        functions = imports.get(version, set()) | imports.get("", set())
        stubs = (f"__attribute__((weak)) int {each}() {{ return 0; }}\n" for each in functions)
        (folder / "stubs.c").write_text("".join(stubs))
        (folder / "versions").write_text(f"{version} {{ global: *; }};")
        command = ["cc", "-O1", "-shared", "-fPIC", "-D_GNU_SOURCE", "stubs.c", "-o", name]
        if name.startswith("libcudart"):
            older = CACHE / "gpuleak" / "cuda-headers" / "older"
            headers = toolkit() / "include" if name.endswith("13") else older
            command += ["-isystem", headers, SOURCES / "runtime.c", SOURCES / "idle_gpu.c"]
        flags = f"-Wl,-Bsymbolic,-soname,{name},--version-script,versions"
        subprocess.run([*command, flags], cwd=folder, check=True)


def environment_for(gpuleak, release):
    """The variables under which `import torch` gives this release, with a GPU."""
    driver, packages = StandIn(gpuleak).folder, release / "site-packages"
    folder = driver / f"pytorch-{release.name}"
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            _build(folder, [*(packages / "torch" / "lib").glob("*.so*")])
            (folder / "done").touch()
    return {"PYTHONPATH": packages, "LD_LIBRARY_PATH": f"{folder}:{driver}"}
