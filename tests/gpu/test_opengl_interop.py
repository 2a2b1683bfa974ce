"""Real OpenGL objects that are registered with CUDA."""

import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("opengl_interop.cu")
NO_OPENGL = 77
FRAMES = 40
PROBE = "#include <EGL/egl.h>\n#include <GL/gl.h>\nint main(void) { return !eglGetError(); }"


@pytest.fixture
def program(gpuleak):
    probe = ["cc", "-xc", "-", "-l:libEGL.so.1", "-o", gpuleak.folder / "probe"]
    if subprocess.run(probe, input=PROBE, text=True, check=False).returncode:
        pytest.skip("needs libEGL, and the headers of EGL and OpenGL")
    program = gpuleak.compile(SOURCE, "-l:libEGL.so.1")
    if gpuleak.run(program, "fixed", 0, preload=False).status == NO_OPENGL:
        pytest.skip("needs NVIDIA's EGL driver")
    return program


def shades(count):
    return "".join(f"{frame + 1}\n" for frame in range(count))


def test_unregistered_objects_are_no_leak(gpuleak, program):
    run = gpuleak.run(program, "fixed", FRAMES)
    assert (run.status, run.stdout) == (0, shades(FRAMES)), run.stderr
    assert [site for site in run.report.live if site["owner"] == "user"] == []
    assert run.report.site_at(SOURCE, "image")["allocations"] == FRAMES


def test_forgotten_registrations_and_an_open_mapping(gpuleak, program):
    run = gpuleak.run(program, "leak", FRAMES)
    assert (run.status, run.stdout) == (0, shades(FRAMES - 1)), run.stderr
    sites = [run.report.site_at(SOURCE, marker) for marker in ["image", "buffer", "map"]]
    assert [(site["api"], site["kind"], site["live_count"]) for site in sites] == [
        ("cudaGraphicsGLRegisterImage", "graphics-resource", FRAMES),
        ("cudaGraphicsGLRegisterBuffer", "graphics-resource", 1),
        ("cudaGraphicsMapResources", "mapping", 1),
    ]
    assert sites[0]["verdict"] == "growing"
    assert len([site for site in run.report.live if site["owner"] == "user"]) == len(sites)
