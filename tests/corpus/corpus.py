"""The programs of the corpus, and what the right answer to each is.

A program is a function called leak_... or healthy_... in a file called pocl_... or gpu_.... A leak
marks the line that makes what it loses with its own name. The rules were developed on those in
`known`. Those in `held_out` were written afterwards, without sight of the rules.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from commands import FAILED, gate

# A leak that is only named as undecided: whether an event is used again cannot be seen.
MISSED = {"leak_profile_log_holds_events"}

FOLDER = Path(__file__).resolve().parent / "programs"


@dataclass(frozen=True)
class Program:
    source: Path
    name: str

    def __str__(self):
        return f"{self.source.parent.name}-{self.name}"

    @property
    def leaks(self):
        return self.name.startswith("leak_")

    def command(self, gpuleak):
        if self.source.suffix == ".py":
            return [sys.executable, self.source, self.name]
        flags = ["-arch=native"] if self.source.suffix == ".cu" else ["-lOpenCL", "-pthread"]
        return [gpuleak.compile(self.source, *flags), self.name]

    def run(self, gpuleak, **variables):
        return gate(
            gpuleak,
            "--",
            *self.command(gpuleak),
            PYTHONPATH=FOLDER,
            PYTHONDONTWRITEBYTECODE=1,
            OPENCV_OPENCL_DEVICE=":CPU:",
            XLA_PYTHON_CLIENT_MEM_FRACTION=".03",
            **variables,
        )

    def check(self, run):
        """The gate agrees, and the first leak is the marked one."""
        if self.name in MISSED:
            (site,) = [
                it for it in run.report.sites_at(self.source, self.name) if it["allocations"] > 1
            ]
            assert (run.status, site["conclusion"]) == (0, "undecided"), run.stderr
            assert f"Undecided: {site['allocations']} events" in run.stderr
            return
        assert run.status == (FAILED if self.leaks else 0), run.stderr
        self.check_report(run.report)

    def check_report(self, report):
        said = report["diagnosis"]
        assert said[0].startswith("Leak") == self.leaks, said
        assert any(site["leak"] for site in report["sites"]) == self.leaks, said
        if self.leaks:
            assert report["sites"][0] in report.sites_at(self.source, self.name), said


def programs(device):
    return [
        Program(source, name)
        for source in sorted(FOLDER.glob(f"*/{device}_*"))
        for name in re.findall(
            r"^(?:def|static void) ((?:leak|healthy)_\w+)", source.read_text(), re.MULTILINE
        )
    ]
