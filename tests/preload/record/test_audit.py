"""A build without optimisation checks the recorder's accounts as it goes, and so do all the tests
that run under a sanitizer. Here it meets planted faults."""

import signal

import pytest
from harness import ROOT
from sanitizers import WRONG_ACCOUNTS

pytestmark = [pytest.mark.asan, pytest.mark.tsan, pytest.mark.old_glibc]


def is_audited(gpuleak):
    return WRONG_ACCOUNTS.encode() in gpuleak.library.read_bytes()


def test_only_a_build_without_optimisation_has_the_checker(gpuleak):
    commands = gpuleak.build_dir / "compile_commands.json"
    assert is_audited(gpuleak) == (commands.exists() and " -O0 " in commands.read_text())


@pytest.mark.parametrize(
    ("arguments", "account"),
    [
        ("site", "what is live at a site"),
        ("site last", "what is live at a site"),
        ("bytes", "what is live at a site"),
        ("thread", "a thread's records"),
        ("total", "the totals"),
        ("peak last", "the peak"),
        ("handle", "the table of handles"),
        ("holders", "what keeps a handle alive"),
    ],
)
def test_a_planted_fault_is_caught(gpuleak, sanitizer_runtime, arguments, account):
    if not sanitizer_runtime and not is_audited(gpuleak):
        pytest.skip("needs a build without optimisation")
    program = gpuleak.compile("wrong_accounts.c", "-lOpenCL", f"-I{ROOT / 'src'}")
    process = gpuleak.start(program, *arguments.split())
    said = process.communicate()[1]
    assert process.returncode == -signal.SIGABRT
    assert f"{WRONG_ACCOUNTS} in {account}." in said
    assert ("went on" in said) == arguments.endswith("last")
