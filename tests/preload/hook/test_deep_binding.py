"""A library that is loaded with RTLD_DEEPBIND is seen, and is otherwise bound as it would be."""

import pytest
from tiny_opencl import tiny_runtime

pytestmark = [pytest.mark.quick, pytest.mark.emulated]

SOURCE = "interposition/deep.c"


def run_deep(gpuleak, mode, way, is_second=False):
    runtime = tiny_runtime(gpuleak, name="libOpenCL.so.1")
    flags = {
        "linked": [runtime],
        "relro": [runtime, "-fno-plt", "-Wl,-z,now,-z,relro"],
        "dlsym": [f'-DLOOKS_UP="{runtime}"', "-ldl"],
        "constructor": [f'-DLOOKS_UP="{runtime}"', "-ldl", "-DEARLY"],
    }[way]
    shared = ["-D_GNU_SOURCE", "-shared", "-fPIC"]
    first = gpuleak.compile("interposition/plugin.c", *shared, runtime, name="plugin.so")
    deep = gpuleak.compile(SOURCE, *shared, *flags, name="deep.so")
    host = gpuleak.compile("interposition/host.c", "-D_GNU_SOURCE", "-ldl")
    command = [host, mode, *[first] * is_second, deep]
    bare, run = gpuleak.run(*command, preload=False), gpuleak.run(*command)
    assert (run.status, run.stdout) == (bare.status, bare.stdout), run.stderr
    assert "kill" in mode or f"a64l gives {ord('/')}" in run.stdout
    return run


@pytest.mark.parametrize("mode", ["deep", "deep,lazy", "deep,close", "deep,kill"])
@pytest.mark.parametrize("way", ["linked", "relro", "dlsym"])
def test_its_calls_are_seen(gpuleak, mode, way):
    run = run_deep(gpuleak, mode, way)
    assert run.report.site_at(SOURCE, "deep")["live_bytes"] == 3000
    assert run.report["blind_spots"] == [] and "RTLD_DEEPBIND" not in run.stderr


def test_once_the_gpu_is_in_use_its_constructors_are_in_doubt(gpuleak):
    run = run_deep(gpuleak, "deep", "linked", is_second=True)
    assert (run.report["totals"]["live_bytes"], run.report["blind_spots"]) == (4000, [])
    assert "but for any that its constructors made" in run.stderr


@pytest.mark.parametrize("is_second", [False, True])
def test_what_a_constructor_has_looked_up_is_a_blind_spot(gpuleak, is_second):
    run = run_deep(gpuleak, "deep", "constructor", is_second)
    [blind_spot] = run.report["blind_spots"]
    assert blind_spot.startswith("deep.so was loaded with RTLD_DEEPBIND")
    assert "no leaks" not in run.stderr
