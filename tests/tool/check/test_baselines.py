"""The rules that `gpuleak suppress` writes accept today's leak, and no more."""

import sys

import pytest
from commands import FAILED, gate, stored
from standin import StandIn

pytestmark = pytest.mark.quick

LOSE = """import ctypes
cuda, handle = ctypes.CDLL("{driver}"), ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0)
cuda.cuCtxSetCurrent(handle)
def lose(sizes):
    for size in sizes:
        cuda.cuMemAlloc_v2(ctypes.byref(handle), ctypes.c_size_t(int(size)))
def lose_elsewhere(sizes):
    for size in sizes:
        cuda.cuMemAlloc_v2(ctypes.byref(handle), ctypes.c_size_t(int(size)))
"""
MAIN = "import sys\nglobals()[sys.argv[1]](sys.argv[2:])\n"


def script(gpuleak, name, ending=MAIN):
    path = gpuleak.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(LOSE.format(driver=StandIn(gpuleak).driver) + ending)
    return path


def adopt(gpuleak, *command):
    today = stored(gpuleak, "today.json", *command)
    assert gpuleak.cli("suppress", today, "-o", "known.supp").status == 0
    assert check(gpuleak, *command).status == 0


def check(gpuleak, *command):
    return gate(gpuleak, "--suppressions", "known.supp", *command)


def over_baseline(run):
    return [
        s["over_baseline"] for s in run.report["sites"] if s.get("over_baseline", {}).get("count")
    ]


def test_what_exceeds_the_budget_fails(gpuleak):
    job = [sys.executable, script(gpuleak, "job.py"), "lose"]
    adopt(gpuleak, *job, 1000, 1000)
    assert check(gpuleak, *job, 1000).status == 0
    run = check(gpuleak, *job, *[1000] * 5)
    assert (run.status, over_baseline(run)) == (FAILED, [{"bytes": 3000, "count": 3}])
    assert "over the baseline" in run.stderr and "no leaks" not in run.stderr
    assert check(gpuleak, *job, 1000, 1 << 23).status == FAILED


def test_a_rule_does_not_cover_another_script(gpuleak):
    adopt(gpuleak, sys.executable, script(gpuleak, "job.py"), "lose", 64)
    assert check(gpuleak, sys.executable, script(gpuleak, "other.py"), "lose", 64).status == FAILED


def test_a_rule_does_not_cover_a_whole_installed_package(gpuleak):
    job = [sys.executable, script(gpuleak, "lib/python3/site-packages/tool/cli.py")]
    adopt(gpuleak, *job, "lose", 64)
    assert check(gpuleak, *job, "lose_elsewhere", 64).status == FAILED


@pytest.mark.parametrize("folder", ["secondary", "mambas", "anaconda-notes"])
def test_a_folder_that_only_looks_like_condas_is_the_users(gpuleak, folder):
    report = gpuleak.run(sys.executable, script(gpuleak, f"{folder}/lib/job.py"), "lose", 64).report
    (site,) = [site for site in report.live if site["live_bytes"]]
    assert site["frames"][site["user_frame"]]["function"] == "lose"


def test_a_stale_report_does_not_bring_a_mended_leak_back(gpuleak):
    job = f"{sys.executable} {script(gpuleak, 'job.py')} lose"
    (gpuleak.folder / "out").mkdir()
    for workers in f"{job}; {job} 64", job:
        gpuleak.cli("run", "--json", "out/report.json", "sh", "-c", workers)
    run = gpuleak.cli("report", "--format", "folded", "out")
    assert (run.status, run.stdout) == (0, "")


TRAINER = """import pyopencl as cl
context = cl.create_some_context(interactive=False)
class Trainer:
    def fit(self, step):
        for _ in range(16):
            self.{inner}(step)
    def {inner}(self, step):
        step(cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20))
        cl.Buffer(context, cl.mem_flags.READ_WRITE, 64)
"""
TRAINING = """import sys
sys.path.append("site-packages")
import trainer
losses, outputs = [], []
trainer.Trainer().fit(globals()[sys.argv[1]].append)
"""


def test_a_rule_outlasts_an_upgrade_and_is_for_one_holder(gpuleak):
    pytest.importorskip("pyopencl")
    package, rules = gpuleak.folder / "site-packages" / "trainer.py", gpuleak.folder / "known.supp"
    package.parent.mkdir()
    package.write_text(TRAINER.format(inner="_advance"))
    (gpuleak.folder / "train.py").write_text(TRAINING)
    job = sys.executable, "-B", "train.py"
    adopt(gpuleak, *job, "losses")
    settings = "bytes=16777216 count=16 size=1048576"
    rule = f"site kind=buffer holder=losses {settings} lines=5: ^<module>$ @ ^train.py$"
    assert rules.read_text().splitlines()[-1] == rule
    assert check(gpuleak, *job, "outputs").status == FAILED

    stored_rule = (
        f"site kind=buffer {settings} lines=8,6,5: ^_advance$ @ ^trainer.py$ <- "
        "^fit$ @ ^trainer.py$ <- ^<module>$ @ ^train.py$"
    )
    rules.write_text(stored_rule)
    assert check(gpuleak, *job, "losses").status == 0

    rules.write_text(rule)
    package.write_text("\n\n" + TRAINER.format(inner="_run_one_batch"))
    assert check(gpuleak, *job, "losses").status == 0


def test_a_singletons_rule_is_for_whichever_caller_comes_first(gpuleak):
    program = gpuleak.compile("gate/singleton.c", "-lOpenCL")
    strict = "--fail-on", "unreleased", program
    assert gate(gpuleak, *strict, "blur").status == FAILED
    adopt(gpuleak, program, "blur")
    rules = (gpuleak.folder / "known.supp").read_text()
    assert "holder=lookup " in rules and "blur" not in rules and rules.count(" <- ...\n") == 2
    run = check(gpuleak, *strict, "sharpen")
    assert (run.status, "unused" in run.stderr) == (0, False), run.stderr
