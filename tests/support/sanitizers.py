"""Runs the tests on a build that was made with -Db_sanitize, and fails them on its findings."""

import re
import subprocess

from harness import ROOT, Gpuleak

# Test programs crash on purpose, and have to die as they would without a sanitizer.
COMMON = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:allocator_may_return_null=1"
WRONG_ACCOUNTS = "the accounts are wrong"  # see record/audit.c
SUPPRESSIONS = ROOT / "tests" / "support" / "tsan.supp"


def runtime_of(library):
    """The path of the sanitizer's runtime that a library needs, or None."""
    listing = subprocess.run(["ldd", library], capture_output=True, text=True, check=False).stdout
    found = re.search(r"lib[at]san\S* => (\S+)", listing)
    return found and found[1]


class SanitizedGpuleak(Gpuleak):
    def __init__(self, build_dir, folder, runtime, logs):
        super().__init__(build_dir, folder)
        self.runtime = runtime
        self.logs = logs
        # Only in our own command is memory that is never freed a fault.
        (logs / "gpuleak.options").write_text("detect_leaks=1")

    def environment(self, preload=True, **variables):
        env = super().environment(preload, **variables)
        # The runtime has to come before libc, also in programs that were built without it.
        env["LD_PRELOAD"] = f"{env.get('LD_PRELOAD', '')} {self.runtime}".strip()
        common = f"{COMMON}:log_path={self.logs}/finding"
        env["ASAN_OPTIONS"] = (
            f"{common}:detect_leaks=0:verify_asan_link_order=0"
            f":include_if_exists={self.logs}/%b.options"
        )
        env["TSAN_OPTIONS"] = f"{common}:die_after_fork=0:suppressions={SUPPRESSIONS}"
        env["UBSAN_OPTIONS"] = "print_stacktrace=1:halt_on_error=1"
        return env

    def finish(self, process):
        run = super().finish(process)
        # Beside ASan, GCC's UBSan ignores log_path.
        assert "runtime error:" not in run.stderr, run.stderr
        assert WRONG_ACCOUNTS not in run.stderr, run.stderr
        return run

    def stop_all(self):
        super().stop_all()
        findings = [path.read_text(errors="replace") for path in self.logs.glob("finding.*")]
        assert not findings, "\n".join(findings)
