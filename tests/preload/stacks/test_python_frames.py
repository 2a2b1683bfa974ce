"""Python frames, under each version and kind of build."""

import itertools
import json
import signal
import subprocess
from pathlib import Path

import interpreters
import pytest
from harness import ROOT, Report, line_of, source_path
from interpreters import CONDA, ENVIRONMENT, PYTHONS, configuration, python_with, script_frames

LIVES = "python/lives.py"
EMBED = "python/embed.c"
# One of each layout of frames: objects, a stack with entry flags, and a stack with shims.
SOME_PYTHONS = ["conda-3.8", "system", "conda-3.14"]


def run_python(gpuleak, name, script, *arguments, **variables):
    command = [interpreters.python(name), source_path(script), *arguments]
    return gpuleak.run(*command, **ENVIRONMENT, **variables)


def buffers(report):
    return [site for site in report.live if site["kind"] == "buffer"]


def is_interpreter(frame):
    return Path(frame["module"]).name.startswith(("python", "libpython"))


@pytest.mark.parametrize("name", PYTHONS)
def test_stacks_are_those_that_python_gives(gpuleak, name):
    run = run_python(gpuleak, name, "python/stacks.py", GPULEAK_DEPTH=128)
    assert run.status == 0, run.stderr
    expected = {
        int(size): (made["count"], [tuple(frame) for frame in made["stack"]])
        for size, made in json.loads(run.stdout).items()
    }
    sites = buffers(run.report)
    found = {
        site["live_bytes"] // site["live_count"]: (
            site["live_count"],
            script_frames(site, "python"),
        )
        for site in sites
    }
    assert found == expected
    assert len(sites) == len(expected)
    assert not [frame for site in sites for frame in site["frames"] if is_interpreter(frame)]

    frames = run.report.site_at("python/stacks.py", "callback")["frames"]
    runs = [
        (language, [frame["function"] for frame in group])
        for language, group in itertools.groupby(frames, lambda frame: frame["language"])
    ]
    assert [language for language, _ in runs] == ["native", "python", "native", "python"]
    assert runs[1][1] == ["leak", "compare"]
    assert any("qsort" in function for function in runs[2][1])
    assert runs[3][1] == ["<module>"]


@pytest.mark.parametrize("name", ["system", *CONDA])
def test_pyopencl_leak_has_its_line(gpuleak, name):
    python_with(name, "pyopencl")
    source = "python/frames_pyopencl.py"
    run = run_python(gpuleak, name, source)
    assert run.status == 0, run.stderr
    [site] = buffers(run.report)
    assert (site["live_count"], site["live_bytes"], site["verdict"]) == (100, 200_000, "growing")
    assert script_frames(site, "python") == [
        ("process_frame", str(source_path(source)), line_of(source, "kept")),
        ("<module>", str(source_path(source)), line_of(source, "loop")),
    ]
    assert run.report.site_at(source, "dropped")["allocations"] == 100
    assert f"frames_pyopencl.py:{line_of(source, 'kept')}" in run.stderr


def test_lines_survive_a_kill(gpuleak):
    run = run_python(gpuleak, "system", LIVES, "killed")
    assert run.status == -signal.SIGKILL
    assert run.report["reason"] == "abrupt"
    assert run.report.site_at(LIVES, "leak")["live_bytes"] == 4096


@pytest.mark.parametrize("name", SOME_PYTHONS)
@pytest.mark.parametrize("depth", [3, 40])
def test_a_cut_stack_keeps_its_innermost_python_frames(gpuleak, name, depth):
    run = run_python(gpuleak, name, LIVES, "deep", GPULEAK_DEPTH=depth)
    site = run.report.site_at(LIVES, "leak")
    assert site["live_count"] == 100
    functions = [function for function, _, _ in script_frames(site, "python")]
    assert functions == ["buffer", "leak", *["descend_through_c"] * (depth - 2)]


@pytest.mark.parametrize("name", ["system", *CONDA])
def test_a_librarys_recursion_does_not_crowd_out_the_users_line(gpuleak, name):
    python_with(name, "pyopencl")
    source = "python/deep_copy.py"
    report = run_python(gpuleak, name, source).report
    assert [report.site_at(source, it)["allocations"] for it in ("first", "second")] == [1, 1]


def test_a_forked_child_has_lines_of_its_own(gpuleak):
    run = run_python(gpuleak, "system", LIVES, "forked", GPULEAK_JSON="%p.json")
    assert run.status == 0, run.stderr
    reports = [Report.load(path) for path in gpuleak.folder.glob("*.json")]
    assert [report.site_at(LIVES, "leak")["live_count"] for report in reports] == [1, 1]


@pytest.mark.parametrize("name", PYTHONS)
def test_daemon_threads_survive_shutdown(gpuleak, name):
    for _ in range(3):
        run = run_python(gpuleak, name, LIVES, "daemons", PYTHONMALLOC="malloc_debug")
        assert run.status == 0, run.stderr
        assert run.report.site_at(LIVES, "leak")["live_count"] == 1


def test_a_file_name_of_odd_bytes_stays_text(gpuleak):
    run = run_python(gpuleak, "system", LIVES, "odd_name")
    file = script_frames(run.report.site_at(LIVES, "leak"), "python")[2][1]
    assert file.startswith("caf") and file.endswith("[2J.py")
    assert "\x1b" not in run.stderr


@pytest.mark.parametrize(
    ("name", "build"),
    [("conda-3.7", "this is Python 3.7."), ("conda-3.14t", "this is free-threaded Python 3.14.")],
)
def test_an_unknown_build_gives_native_frames_and_says_so(gpuleak, name, build):
    run = run_python(gpuleak, name, LIVES, "deep")
    assert run.status == 0, run.stderr
    sites = buffers(run.report)
    assert sum(site["live_count"] for site in sites) == 100
    assert {frame["language"] for site in sites for frame in site["frames"]} == {"native"}
    assert " ".join(run.stderr.split()).count(build) == 1


def system_library(variables):
    python = interpreters.python("system")
    path = Path(configuration(python, f"'/'.join(get_config_vars{variables!r})"))
    return interpreters.first_of([path], f"needs {path.name}")


def check_embedded(run):
    assert run.status == 0, run.stderr
    for marker in ["first_call", "second_call"]:
        assert run.report.site_at(EMBED, marker)["live_count"] == 30
    sites = run.report.sites_at(EMBED, "from_python")
    (site,) = [site for site in sites if site["live_count"] == 100]
    functions = [frame["function"] for frame in site["frames"]]
    assert functions[:6] == ["make_buffer", "leak", "step", "<module>", "run_script", "main"]
    assert script_frames(site, "python") == [("step", "<string>", 2), ("<module>", "<string>", 4)]
    for marker in ["before", "after"]:
        assert script_frames(run.report.site_at(EMBED, marker), "python") == []


def test_an_interpreter_loaded_late_in_local_scope(gpuleak):
    library = system_library(("LIBDIR", "INSTSONAME"))
    check_embedded(gpuleak.run(gpuleak.compile(EMBED, "-lOpenCL", "-ldl"), library))


def test_a_program_that_has_its_own_copy_of_libpythons_data(gpuleak):
    library = system_library(("LIBDIR", "INSTSONAME"))
    flags = ["-DCOPIES_CODE_TYPE", "-fno-pie", "-no-pie", library, "-lOpenCL", "-ldl"]
    check_embedded(gpuleak.run(gpuleak.compile(EMBED, *flags)))


def test_an_interpreter_linked_into_the_program(gpuleak):
    archive = system_library(("LIBPL", "LIBRARY"))
    flags = ["-no-pie", "-rdynamic", "-Wl,-u,Py_Main", archive]
    libraries = ["-lOpenCL", "-ldl", "-lm", "-lz", "-lexpat"]
    check_embedded(gpuleak.run(gpuleak.compile(EMBED, *flags, *libraries)))


@pytest.mark.parametrize("name", PYTHONS)
def test_offsets_match_the_headers(gpuleak, name):
    headers = interpreters.python_headers(interpreters.python(name))
    program = gpuleak.folder / "check"
    source = source_path("python/layout_check.c")
    subprocess.run(["cc", f"-I{headers}", f"-I{ROOT / 'src'}", source, "-o", program], check=True)
    run = gpuleak.run(program, preload=False)
    assert (run.status, run.stdout) == (0, "")
