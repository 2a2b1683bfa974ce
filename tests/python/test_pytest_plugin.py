"""`pytest --gpuleak` fails the tests that leak, and no others."""

import pytest
from harness import ROOT, line_of


@pytest.mark.parametrize("flags", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_each_failure_has_its_holder_and_line(package, flags):
    run, failures = package.pytest("suite", "--gpuleak", *flags)
    assert run.status == 1, run.stdout
    assert {name for name, text in failures.items() if text} == {
        name for name in failures if name.startswith("test_bad")
    }, run.stdout
    assert len(failures) == 17
    assert failures["test_bad_history"].startswith("Leak: filters.history[*] keeps 1 MiB in 1 ")
    assert f"filters.py:{line_of('suite/filters.py', 'image')}" in failures["test_bad_history"]
    for name in "test_bad_pool_block", "test_bad_fixture":
        assert failures[name].startswith("Leak: test_filters.results[*] keeps 1 MiB in 1 ")
    assert "5,242,880 bytes, over the limit of 4,194,304" in failures["test_bad_peak"]
    assert "Leak" not in failures["test_bad_assertion"]
    assert "gpuleak: checked 14 tests." in run.stdout
    assert run.stderr == ""


def test_without_the_flag_nothing_is_checked(package):
    run, failures = package.pytest("suite")
    assert [name for name, text in failures.items() if text] == ["test_bad_assertion"]
    assert "gpuleak:" not in run.stdout


def test_the_example(package):
    _, failures = package.pytest(ROOT / "examples" / "pytest", "--gpuleak")
    assert failures["test_apply"] is None
    assert failures["test_apply_with_debug"].startswith("Leak: fixtures['blur'].history[*] keeps")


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
        f"    assert ctypes.CDLL({str(plugin)!r}, os.RTLD_DEEPBIND).leak_directly\n"
    )
    run = package.run("-m", "pytest", "--gpuleak", *flags, "test_deep.py")
    assert run.status == 1 and "1 passed" in run.stdout, run.stdout
    assert "gpuleak: the check fails, since it is incomplete: deep.so" in run.stdout


def test_a_program_that_calls_pytest_is_not_started_twice(package):
    run = package.run("-c", "import pytest; print('once'); exit(pytest.main(['--gpuleak']))")
    assert (run.status, run.stdout) == (4, "once\n")
    assert "python -m gpuleak" in run.stderr
