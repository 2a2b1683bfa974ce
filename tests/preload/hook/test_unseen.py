"""Where the library cannot see, the check fails and the report does not say "no leaks"."""

import sys

import pytest
from commands import FAILED, gate

pytestmark = pytest.mark.quick


def test_a_plugin_that_goes_round_the_library(gpuleak):
    plugin = gpuleak.compile(
        "interposition/plugin.c", "-shared", "-fPIC", "-D_GNU_SOURCE", "-lOpenCL", name="p.so"
    )
    run = gate(gpuleak, gpuleak.compile("interposition/unseen.c", "-ldl"), plugin)
    assert run.status == FAILED
    assert "dlmopen" in run.report["blind_spots"][0]
    assert "no leaks" not in run.stderr


def test_loaded_late_it_is_not_active_and_says_so(gpuleak):
    script = f"import ctypes; print(ctypes.CDLL('{gpuleak.library}').gpuleak_is_active())"
    run = gpuleak.run(sys.executable, "-c", script, preload=False, GPULEAK_EXIT_CODE=FAILED)
    assert (run.status, run.stdout) == (FAILED, "0\n")
    assert "LD_PRELOAD" in run.stderr and "no leaks" not in run.stderr


def test_without_a_platform_nothing_was_checked(gpuleak):
    (gpuleak.folder / "none").mkdir()
    run = gpuleak.run(gpuleak.compile("one_leak.c", "-lOpenCL"), OCL_ICD_VENDORS="none")
    assert "nothing was checked" in run.stderr.lower()
    assert "no leaks" not in run.stderr
