"""pip gives the command, the library and the module: from a wheel, an sdist and a git URL."""

import shutil
import sys
import zipfile

import pytest
from harness import ROOT, source_path
from installed import assert_leak_found, leaking_program, output_of
from package import Package

EM_AARCH64 = 183

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("micromamba"), reason="the old glibc needs micromamba"),
]


@pytest.fixture(scope="module")
def wheel():
    return output_of(ROOT / "scripts" / "wheel").strip()


def new_environment(folder, *requirements, **options):
    output_of(sys.executable, "-m", "venv", folder)
    output_of(folder / "bin" / "pip", "install", *requirements, **options)
    return folder


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    users_own = ["pytest", "pytest-xdist", "pyopencl", "ipykernel", "opencv-python-headless"]
    return new_environment(tmp_path_factory.mktemp("new user"), wheel, *users_own)


def assert_command_works(gpuleak, environment):
    words = ["run", "--json", gpuleak.json_path, "--", leaking_program(gpuleak)]
    assert_leak_found(gpuleak.run(environment / "bin" / "gpuleak", *words, preload=False))
    (library,) = environment.rglob("libgpuleak.so")
    assert b"cuMemAlloc" in library.read_bytes()


def test_one_wheel_serves_every_python_and_brings_no_other_library(wheel):
    assert "-py3-none-manylinux" in wheel and "manylinux_2_17" in wheel
    names = [name.rpartition("/")[2] for name in zipfile.ZipFile(wheel).namelist()]
    assert [name for name in names if ".so" in name] == ["libgpuleak.so"]
    assert {"gpuleak.h", "py.typed", "LGPL-3"} <= set(names)


def test_the_command(gpuleak, environment):
    assert_command_works(gpuleak, environment)


def test_the_readmes_line_for_ld_preload(gpuleak, environment):
    line = f"LD_PRELOAD=$(gpuleak --library) {leaking_program(gpuleak)}"
    variables = {"PATH": f"{environment / 'bin'}:/usr/bin:/bin", "GPULEAK_JSON": gpuleak.json_path}
    assert_leak_found(gpuleak.run("sh", "-c", line, preload=False, **variables))


def test_installed_into_a_target_folder(gpuleak, wheel, environment):
    target = gpuleak.folder / "target"
    output_of(environment / "bin" / "pip", "install", "--target", target, wheel)
    assert_command_works(gpuleak, target)
    words = ["-m", "gpuleak", "run", "--json", gpuleak.json_path, leaking_program(gpuleak)]
    gpuleak.json_path.unlink()
    assert_leak_found(gpuleak.run(sys.executable, *words, preload=False, PYTHONPATH=target))


def test_a_script_a_suite_and_a_notebook(gpuleak, environment):
    package = Package(gpuleak, environment / "bin" / "python", installed=True)
    assert "Leak: results[*]" in package.run("-m", "gpuleak", source_path("uses_module.py")).stdout

    run, failures = package.pytest("suite", "--gpuleak", "-n", "2")
    assert all(bool(text) == name.startswith("test_bad") for name, text in failures.items()), (
        run.stdout
    )
    _, (_, left) = package.notebook(
        "import pyopencl as cl; context = cl.create_some_context(interactive=False)",
        "%%gpuleak\nscratch = cl.Buffer(context, 0, 4096)",
    )
    assert "Left behind: scratch keeps 4 KiB" in left["text/plain"]
    assert "In [2], line 2" in left["text/plain"]


def test_a_git_url_without_a_toolkit_takes_nvidias_headers(gpuleak, tmp_path):
    without_toolkit = gpuleak.environment(preload=False, PATH="/usr/bin:/bin")
    environment = new_environment(tmp_path / "env", f"git+file://{ROOT}", env=without_toolkit)
    assert_command_works(gpuleak, environment)


def test_an_sdist(gpuleak, tmp_path):
    python = new_environment(tmp_path / "maker", "build") / "bin" / "python"
    output_of(python, "-m", "build", "--sdist", "--outdir", tmp_path, ROOT)
    assert_command_works(gpuleak, new_environment(tmp_path / "env", *tmp_path.glob("*.tar.gz")))


def test_the_wheel_for_a_jetson_is_made_on_any_machine():
    wheel = output_of(ROOT / "scripts" / "wheel", "aarch64").strip()
    assert "manylinux2014_aarch64" in wheel
    with zipfile.ZipFile(wheel) as archive:
        binaries = [
            data for data in map(archive.read, archive.namelist()) if data[:4] == b"\x7fELF"
        ]
    assert [int.from_bytes(binary[18:20], "little") for binary in binaries] == [EM_AARCH64] * 2
