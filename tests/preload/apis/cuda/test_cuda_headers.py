"""The library builds with the headers of other Toolkits, and then serves a CUDA 13 program."""

import shutil
import subprocess

import pytest
from commands import FAILED
from harness import ROOT
from interpreters import CACHE, first_of
from scenarios import Program

pytestmark = pytest.mark.slow


def build_with(gpuleak, name):
    missing = "needs other Toolkits' headers: run scripts/install-cuda-headers"
    headers = first_of([CACHE / "gpuleak" / "cuda-headers" / name], missing)
    if not shutil.which("meson"):
        pytest.skip("needs Meson")
    build = gpuleak.folder / "build"
    options = ["--werror", "-Doptimization=0", "-Dcuda=enabled", f"-Dtoolkit_include={headers}"]
    subprocess.run(["meson", "setup", build, ROOT, *options], check=True)
    subprocess.run(["ninja", "-C", build, "libgpuleak.so"], check=True)
    (build / "gpuleak").symlink_to(gpuleak.command)
    return build / "libgpuleak.so"


@pytest.mark.parametrize("headers", ["older", "newer"])
def test_a_newer_form_is_a_blind_spot_only_when_it_is_called(gpuleak, cuda, headers):
    program = Program(cuda, "newest_forms").path
    variables = {"LD_PRELOAD": build_with(gpuleak, headers), "GPULEAK_EXIT_CODE": FAILED}
    run = gpuleak.run(program, "looked_up", **variables)
    assert (run.status, run.report["blind_spots"]) == (0, []), run.stdout + run.stderr
    run = gpuleak.run(program, "called", **variables)
    is_blind = headers == "older"
    assert (run.status, run.stdout) == (FAILED if is_blind else 0, "")
    assert ["cuCtxCreate" in text for text in run.report["blind_spots"]] == [True] * is_blind
