"""`pytest --gpuleak` fails the tests that leak, and no others."""

import signal
from collections import Counter

import pytest
from harness import ROOT, Report, line_of, wait_for
from real_pytorch import RELEASES, environment_for


@pytest.mark.parametrize("flags", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_each_failure_has_its_holder_and_line(package, flags):
    run, failures = package.pytest("suite", "--gpuleak", *flags)
    assert run.status == 1, run.stdout
    assert {name for name, text in failures.items() if text} == {
        name for name in failures if name.startswith("test_bad")
    }, run.stdout
    assert len(failures) == 17
    assert failures["test_bad_history"].startswith("Leak: filters.history[*] keeps 7 MiB in 7 ")
    assert f"filters.py:{line_of('suite/filters.py', 'image')}" in failures["test_bad_history"]
    for name in "test_bad_pool_block", "test_bad_fixture":
        assert failures[name].startswith("Leak: test_filters.results[*] keeps 7 MiB in 7 ")
    assert "5,242,880 bytes, over the limit of 4,194,304" in failures["test_bad_peak"]
    assert "Leak" not in failures["test_bad_assertion"]
    assert "gpuleak: checked 14 tests." in run.stdout
    assert run.stderr == ""


def failed(failures):
    return {name for name, text in failures.items() if text}


def bad(failures):
    return {name for name in failures if name.startswith("test_bad")}


def test_what_goes_on_fails_whatever_its_name_or_folder(package, tmp_path):
    run, failures = package.pytest("evidence", "--gpuleak-html=out/a.html", "--gpuleak-json=a.json")
    assert failed(failures) == bad(failures), run.stdout
    assert run.status == 1 and " 11 failed, 29 passed" in run.stdout
    assert (tmp_path / "results.xml").read_text().count("<testcase ") == len(failures) == 40
    for name, holder in [
        ("list_in_a_package", "everything[*]"),
        ("last_and_history", "history[*]"),
        ("dict_called_cache", "cache[*]"),
        ("store[a]", "by_name[*]"),
    ]:
        assert failures[f"test_bad_{name}"].startswith(f"Leak: installed.{holder} keeps")
    assert "_pytest_again" not in run.stdout
    assert "which the test started" in failures["test_bad_child"]
    assert "test_must_run_once left 2,097,152 bytes, and may not be run again" in run.stdout
    assert "test_cannot_be_repeated left 4,194,304 bytes, and failed when it was run" in run.stdout

    runs = Counter((tmp_path / "runs.txt").read_text().split())
    for name in "keeps_an_attribute", "logs_a_block", "makes_garbage", "must_run_once", "takes":
        assert runs[f"test_{name}"] == 1, name
    assert [runs[f"test_replaces_the_last[{number}]"] for number in range(4)] == [1, 1, 1, 3]
    assert (runs["test_first_use"], runs["test_keeps_the_last_three"]) == (2, 4)
    assert sum(count - 1 for name, count in runs.items() if "test_memo" in name) == 3

    assert "installed.everything[*]" in (tmp_path / "out" / "a.html").read_text()
    leaks = [site for site in Report.load(tmp_path / "a.json")["sites"] if site["leak"]]
    tests = {it["function"] for site in leaks for it in site["frames"]}
    assert {name for name in tests if name.startswith("test_")} == {
        name.partition("[")[0] for name in bad(failures) - {"test_bad_child"}
    }


def test_forked_tests_are_checked(package):
    pytest.importorskip("pytest_forked")
    chosen = "list_in_a_package or linked or first_use or garbage"
    run, failures = package.pytest("evidence", "--gpuleak", "--forked", "-k", chosen)
    assert failed(failures) == bad(failures) and len(failures) == 4, run.stdout
    assert "gpuleak: checked 4 tests." in run.stdout and "process" not in run.stdout


def test_it_works_beside_retries_and_time_limits(package, tmp_path):
    pytest.importorskip("pytest_rerunfailures")
    pytest.importorskip("pytest_timeout")
    (tmp_path / "test_flaky.py").write_text(
        "import pyopencl as cl\n"
        "context = cl.create_some_context(interactive=False)\n"
        "kept, tries = [], []\n"
        "def test_leaks():\n"
        "    kept.append(cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096))\n"
        "def test_flaky():\n"
        "    tries.append(1)\n"
        "    assert len(tries) == 2\n"
    )
    run = package.run("-m", "pytest", "--gpuleak", "--reruns=2", "--timeout=100", "test_flaky.py")
    assert " 1 failed, 1 passed, 1 rerun" in run.stdout, run.stdout
    assert "FAILED test_flaky.py::test_leaks" in run.stdout


def test_a_leak_is_not_hidden_by_what_another_test_left(package, tmp_path):
    """As with CuPy, whose next copy releases the staging buffer of the last."""
    (tmp_path / "test_staged.py").write_text(
        "import pyopencl as cl\n"
        "context = cl.create_some_context(interactive=False)\n"
        "def make(size): return cl.Buffer(context, cl.mem_flags.READ_WRITE, size)\n"
        "kept, staging = [], []\n"
        "def test_leaks():\n"
        "    staging.clear()\n"
        "    kept.append(make(2 << 20))\n"
        "def test_stages():\n"
        "    staging[:] = staging or [make(8 << 20)]\n"
    )
    run = package.run("-m", "pytest", "--gpuleak", "test_staged.py")
    assert " 1 failed, 1 passed" in run.stdout, run.stdout
    assert "Leak: test_staged.kept[*] keeps 14 MiB in 7 " in run.stdout


@pytest.mark.parametrize("late", range(1, 8))
def test_a_leak_is_not_hidden_by_staging_buffers_that_go_together(package, tmp_path, late):
    """In one run, a busy GPU has not finished the last copy."""
    (tmp_path / "test_late.py").write_text(
        "import pyopencl as cl\n"
        "context = cl.create_some_context(interactive=False)\n"
        "def make(): return cl.Buffer(context, cl.mem_flags.READ_WRITE, 2 << 20)\n"
        "kept, staging = [], []\n"
        "def test_leaks():\n"
        f"    del staging[: 0 if len(kept) == {late} else None]\n"
        "    staging.append(make())\n"
        "    kept.append(make())\n"
    )
    run = package.run("-m", "pytest", "--gpuleak", "test_late.py")
    assert " 1 failed in" in run.stdout, run.stdout
    assert "Leak: test_late.kept[*] keeps 14 MiB in 7 " in run.stdout


def test_warning_only_and_a_least_size(package):
    chosen = "list_in_a_package or subtests"
    run, failures = package.pytest(
        "evidence", "--gpuleak-warn", "--gpuleak-min-leak=1KiB", "-k", chosen
    )
    assert (run.status, failed(failures)) == (0, set())
    assert "test_bad_list_in_a_package: Leak: installed.everything[*]" in run.stdout
    assert "test_bad_with_subtests" not in run.stdout
    run = package.run("-m", "pytest", "--gpuleak-min-leak=much")
    assert run.status == 4 and "expected a size" in run.stderr


def test_an_interrupt_runs_no_test_again(package, tmp_path):
    (tmp_path / "test_slow.py").write_text(
        "import pathlib, signal, time, pyopencl as cl\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it\n"
        "context = cl.create_some_context(interactive=False)\n"
        "kept = []\n"
        "def test_leaks():\n"
        "    kept.append(cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20))\n"
        "    if len(kept) == 2:\n"
        "        pathlib.Path('waiting').touch()\n"
        "        time.sleep(1000)\n"
        "    assert len(kept) < 3 or pathlib.Path('went_on').touch()\n"
    )
    words = package.python, "-m", "pytest", "--gpuleak", "test_slow.py"
    process = package.gpuleak.start(*words, preload=False, **package.variables)
    wait_for((tmp_path / "waiting").exists, "the second run")
    process.send_signal(signal.SIGINT)
    run = package.gpuleak.finish(process)
    assert run.status == 2 and "KeyboardInterrupt" in run.stdout, run.stdout
    assert not (tmp_path / "went_on").exists() and "gpuleak:" not in run.stdout


@pytest.mark.parametrize(
    "attempt",
    ["pyopencl.get_platforms()", "ctypes.CDLL('/none/libcuda.so.1')"],
    ids=["no device", "no driver"],
)
def test_a_run_that_was_refused_a_gpu_fails(package, tmp_path, attempt):
    (tmp_path / "test_skips.py").write_text(
        "import ctypes, pytest, pyopencl\n"
        "def test_on_gpu():\n"
        f"    try: {attempt}\n"
        "    except Exception: pytest.skip('no GPU')\n"
    )
    package.variables["OCL_ICD_VENDORS"] = "/none"
    run = package.run("-m", "pytest", "--gpuleak", "test_skips.py")
    assert run.status == 1 and "1 skipped" in run.stdout, run.stdout
    assert "Nothing could be checked, because" in run.stdout


def test_without_the_flag_nothing_is_checked(package):
    run, failures = package.pytest("suite")
    assert [name for name, text in failures.items() if text] == ["test_bad_assertion"]
    assert "gpuleak:" not in run.stdout


def test_the_example(package):
    _, failures = package.pytest(ROOT / "examples" / "pytest", "--gpuleak")
    assert failures["test_apply"] is None
    assert failures["test_apply_with_debug"].startswith("Leak: fixtures['blur'].history[*] keeps")


def test_a_gate_around_it_still_judges_the_whole_process(package):
    gate = "-m", "gpuleak", "--exit-code=9", "--max-peak=1K", "-o", "/dev/null"
    suite = ROOT / "examples" / "pytest"
    run = package.run(*gate, "-m", "pytest", "-p", "no:cacheprovider", "--gpuleak-warn", suite)
    assert run.status == 9 and "over the limit of 1 KiB" in run.stderr, run.stderr


def test_a_suite_without_a_gpu_is_told_so(package, tmp_path):
    (tmp_path / "test_plain.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    run = package.run("-m", "pytest", "--gpuleak", "test_plain.py")
    assert run.status == 0 and "gpuleak: nothing was checked" in run.stdout


@pytest.mark.parametrize("flags", [[], ["-n", "1"]], ids=["alone", "xdist"])
def test_a_run_whose_calls_could_not_all_be_seen_fails(package, tmp_path, flags):
    plugin = package.gpuleak.compile(
        "interposition/plugin.c", "-shared", "-fPIC", "-D_GNU_SOURCE", "-lOpenCL", name="deep.so"
    )
    (tmp_path / "test_deep.py").write_text(
        "import ctypes, os, pyopencl\n"
        "context = pyopencl.create_some_context(interactive=False)\n"
        "def test_load():\n"
        f"    assert ctypes.CDLL({str(plugin)!r}, os.RTLD_DEEPBIND)\n"
    )
    run = package.run("-m", "pytest", "--gpuleak", *flags, "test_deep.py")
    assert run.status == 1 and "1 passed" in run.stdout, run.stdout
    assert "gpuleak: the check fails, since it is incomplete: deep.so" in run.stdout


def test_a_leak_in_a_deeply_bound_library_fails_its_test(package, tmp_path):
    library = package.gpuleak.compile("deep_leak.c", "-shared", "-fPIC", "-lOpenCL", name="deep.so")
    (tmp_path / "test_deep.py").write_text(
        "import ctypes, os\n"
        f"library = ctypes.CDLL({str(library)!r}, os.RTLD_DEEPBIND)\n"
        "def test_leaks():\n"
        "    library.leak()\n"
    )
    run = package.run("-m", "pytest", "--gpuleak", "test_deep.py")
    assert run.status == 1 and " 1 failed" in run.stdout, run.stdout
    assert "28 MiB in 7 buffers from clCreateBuffer" in run.stdout


@pytest.mark.parametrize("release", RELEASES[-1:], ids=lambda it: it and it.name)
def test_pytorchs_tests(package, release):
    variables = environment_for(package.gpuleak, release)
    variables["PYTHONPATH"] = f"{variables['PYTHONPATH']}:{package.variables['PYTHONPATH']}"
    package.variables.update(variables)
    run, failures = package.pytest("frameworks_suite", "--gpuleak")
    assert failed(failures) == bad(failures) and len(failures) == 9, run.stdout
    assert "test_torch.losses[*]" in failures["test_bad_scalar"]


def test_a_program_that_calls_pytest_is_not_started_twice(package):
    run = package.run("-c", "import pytest; print('once'); exit(pytest.main(['--gpuleak']))")
    assert (run.status, run.stdout) == (4, "once\n")
    assert "python -m gpuleak" in run.stderr
