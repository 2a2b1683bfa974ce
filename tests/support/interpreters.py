"""Finds the Pythons and JDKs to test under. scripts/install-interpreters provides most of them."""

import functools
import os
import subprocess
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
INSTALLED = Path(os.environ.get("INTERPRETERS_DIR") or CACHE / "gpuleak" / "interpreters")
VERSIONS = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]

# conda's and Debian's builds are static, and Debian's is stripped. pyenv's use libpython.
CONDA = [f"conda-{version}" for version in VERSIONS]
PYTHONS = ["system", *CONDA, "pyenv-3.8", "pyenv-3.11", "pyenv-3.13"]

# conda's OpenCL loader looks in its own prefix, and PoCL's handler would hide Java's SIGFPE.
ENVIRONMENT = {
    "OCL_ICD_VENDORS": os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/"),
    "POCL_SIGFPE_HANDLER": 0,
    "PYTHONDONTWRITEBYTECODE": 1,
}


def first_of(paths, missing):
    for path in paths:
        if path.exists():
            return path
    return pytest.skip(missing)


def python(name):
    """The interpreter that a name of PYTHONS stands for. Skips the test if it is missing."""
    origin, _, version = name.partition("-")
    if origin == "system":
        return first_of([Path("/usr/bin/python3")], "needs the distribution's python3")
    if origin == "pyenv":
        root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
        found = sorted(root.glob(f"versions/{version}.*/bin/python"))
        return first_of(found, f"needs Python {version} from pyenv")
    path = INSTALLED / f"python{version}" / "bin" / "python"
    return first_of([path], f"needs Python {version}: run scripts/install-interpreters")


def python_with(name, package):
    """The same, and also skips the test if that interpreter lacks the package."""
    interpreter = python(name)
    finds_it = f"__import__('importlib.util').util.find_spec('{package}') or ''"
    if not configuration(interpreter, finds_it):
        pytest.skip(f"needs {package} for {interpreter}")
    return interpreter


@functools.cache
def configuration(interpreter, expression):
    """The value of an expression that uses sysconfig, as text."""
    command = [interpreter, "-c", f"from sysconfig import *; print({expression})"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def python_headers(interpreter):
    folder = Path(configuration(interpreter, "get_path('include')"))
    return first_of([folder / "Python.h"], f"needs the headers of {interpreter}").parent


def jdk(version):
    """The home folder of a JDK. Skips the test if it is missing."""
    homes = [*Path("/usr/lib/jvm").glob(f"java-{version}-*"), INSTALLED / f"jdk{version}/lib/jvm"]
    compilers = [home / "bin" / "javac" for home in homes]
    return first_of(compilers, f"needs JDK {version}: run scripts/install-interpreters").parents[1]


def script_frames(site, language):
    """A site's frames of one language, as (function, file, line)."""
    frames = [frame for frame in site["frames"] if frame["language"] == language]
    return [(frame["function"], frame["file"], frame["line"]) for frame in frames]
