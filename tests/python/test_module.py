"""`python -m gpuleak` and `import gpuleak`."""

import json

import pytest
from harness import Report, line_of, source_path
from interpreters import CONDA, python_with
from package import Package

PROGRAM = "uses_module.py"


@pytest.mark.parametrize("name", ["system", CONDA[0], CONDA[-2]])
def test_each_function_under_the_launcher(gpuleak, name):
    package = Package(gpuleak, python_with(name, "pyopencl"))
    run = package.run("-m", "gpuleak", "--json", "%n.json", source_path(PROGRAM))
    assert run.status == 0, run.stderr
    started, kept, leak = run.stdout.split("\n", 2)
    assert (started, kept) == ("True True False", "True")
    assert leak.startswith("Leak: results[*] keeps 4 KiB in 1 ")
    assert f"{PROGRAM}:{line_of(PROGRAM, 'leak')}" in leak
    snapshot = Report.load(gpuleak.folder / "1.json")
    (table,) = [site for site in snapshot.sites_at(PROGRAM, "table") if site["live_bytes"]]
    assert (table["phase"], table["survivors"][0]["label"]) == ("loading", "lookup")


def test_a_check_goes_by_evidence(package):
    leaks = ["keep_all", "keep_last_and_all", "keep_in_a_dict"]
    names = [*leaks, "link", "table", "keep_last"]
    run = package.run("-m", "gpuleak", source_path("checks.py"), "block", *names)
    assert run.stdout.splitlines() == [
        *(f"{name} leak leak" for name in leaks),
        "link fine leak",
        "table fine fine",
        "keep_last fine fine",
    ], run.stderr
    run = package.run("-m", "gpuleak", source_path("checks.py"), "function", *names, "keep_three")
    assert run.stdout.split()[1::2] == ["leak"] * 4 + ["fine"] * 3, run.stderr


def test_results_as_data(package, tmp_path):
    (tmp_path / "data.py").write_text(
        "import json, gpuleak, pyopencl as cl, pyopencl.tools as tools\n"
        "assert gpuleak.snapshot() is None\n"
        "queue = cl.CommandQueue(cl.create_some_context(interactive=False))\n"
        "pool = tools.MemoryPool(tools.ImmediateAllocator(queue))\n"
        "blocks = [pool.allocate(4351) for _ in range(3)]\n"
        "del blocks[1:]\n"
        "print(json.dumps([gpuleak.stats(), gpuleak.snapshot(write=False), gpuleak.snapshot()]))\n"
    )
    run = package.run("-m", "gpuleak", "--json", "%n.json", "data.py")
    stats, unwritten, written = json.loads(run.stdout)
    assert stats == {
        "gpuleak/live_bytes": 3 * 4351,
        "gpuleak/peak_bytes": 3 * 4351,
        "gpuleak/in_use_bytes": 4351,
        "gpuleak/block_count": 1,
        "gpuleak/handle_count": 2,
    }
    assert unwritten["totals"]["live_bytes"] == 3 * 4351
    assert written == Report.load(tmp_path / "1.json")
    assert run.stderr.count("gpuleak: snapshot of") == 1
    code = "import gpuleak; print(gpuleak.stats(), gpuleak.snapshot())"
    assert package.run("-c", code).stdout == "{} None\n"


def test_without_the_library_a_check_says_how_to_start(package):
    run = package.run(source_path(PROGRAM))
    assert (run.status, run.stdout) == (1, "False False False\n")
    assert "NotActiveError" in run.stderr and "python -m gpuleak" in run.stderr


def test_the_script_gets_its_arguments_its_flags_and_its_status(package, tmp_path):
    (tmp_path / "show.py").write_text("import sys; print(sys.argv, __debug__); sys.exit(5)")
    run = package.run("-O", "-m", "gpuleak", "-q", "--depth", "8", "show.py", "--json", "a b")
    assert (run.status, run.stdout) == (5, "['show.py', '--json', 'a b'] False\n")
    assert package.run("-m", "gpuleak", "-m", "show").status == 5


def test_without_a_script_it_prints_its_usage(package):
    run = package.run("-m", "gpuleak")
    assert run.status == 2 and run.stderr.startswith("Usage: python -m gpuleak")


def test_the_commands_run_through_the_module(gpuleak, package):
    assert package.run("-m", "gpuleak", "top", "--help").stdout.startswith("Usage: gpuleak top")
    (gpuleak.folder / "top").write_text("print('a script')")
    assert package.run("-m", "gpuleak", "top").stdout == "a script\n"
