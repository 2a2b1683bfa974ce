"""Builds test programs, runs them under the library, and reads their reports."""

import functools
import hashlib
import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from report_schema import check_schema

ROOT = Path(__file__).resolve().parents[2]
SHARED_PROGRAMS = ROOT / "tests" / "support" / "programs"
TIMEOUT = 120


@functools.cache
def source_path(name):
    """A test program, by its path inside whichever `programs` folder has it, or an absolute one."""
    found = {folder / name for folder in ROOT.glob("tests/**/programs") if (folder / name).exists()}
    assert len(found) == 1, f"{len(found)} test programs are called {name}"
    return found.pop()


def lines_of(source, marker):
    """The numbers of the lines of a test program that hold `@marker`, in a comment."""
    lines = source_path(source).read_text().splitlines()
    return [n for n, line in enumerate(lines, 1) if f"@{marker}" in line.split()]


def line_of(source, marker):
    found = lines_of(source, marker)
    assert len(found) == 1, f"{source} has {len(found)} lines marked @{marker}"
    return found[0]


def wait_for(condition, what, timeout=TIMEOUT):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


class Report(dict):
    """A JSON report."""

    @classmethod
    def load(cls, path):
        report = cls(json.loads(Path(path).read_text()))
        check_schema(report)
        return report

    @property
    def live(self):
        """The sites at which something is live."""
        return [site for site in self["sites"] if site["live_count"]]

    def sites_through(self, source, lines):
        """The sites whose stacks pass through any of these lines."""
        places = {(Path(source).name, line) for line in lines}
        return [
            site
            for site in self["sites"]
            if any((Path(frame["file"]).name, frame["line"]) in places for frame in site["frames"])
        ]

    def sites_at(self, source, marker):
        return self.sites_through(source, [line_of(source, marker)])

    def site_at(self, source, marker):
        sites = self.sites_at(source, marker)
        assert len(sites) == 1, f"{len(sites)} sites at @{marker}"
        return sites[0]

    def findings(self, kind):
        return [finding for finding in self["findings"] if finding["type"] == kind]


@dataclass
class Run:
    """A program that has ended, and whose reporter has too."""

    status: int
    stdout: str
    stderr: str
    json_path: Path

    @property
    def report(self):
        assert self.json_path.exists(), f"no report was written: {self.stderr}"
        return Report.load(self.json_path)


class Gpuleak:
    def __init__(self, build_dir, folder):
        bundled = (build_dir / "bin" / "gpuleak").exists()
        self.build_dir = build_dir
        self.library = build_dir / ("lib" if bundled else "") / "libgpuleak.so"
        self.command = build_dir / ("bin" if bundled else "") / "gpuleak"
        self.folder = folder
        self.json_path = folder / "report.json"
        self.started = []

    def compile(self, source, *flags, name=None, compiler=None):
        """Builds a test program, once for each content."""
        path = source_path(source)
        compiler = compiler or {".c": "cc", ".cpp": "c++", ".cu": "nvcc"}[path.suffix]
        arguments = [
            compiler,
            "-g",
            "-O0",
            f"-I{SHARED_PROGRAMS}",
            f"-I{ROOT / 'include'}",
            str(path),
        ]
        arguments += map(str, flags)
        digest = hashlib.sha256(repr(arguments).encode())
        headers = {
            *SHARED_PROGRAMS.glob("*.h"),
            *path.parent.glob("*.h"),
            *ROOT.glob("include/*.h"),
            *ROOT.glob("src/shared/*.h"),
        }
        for file in [path, *sorted(headers)]:
            digest.update(file.read_bytes())
        output = self.build_dir / "programs" / digest.hexdigest()[:16] / (name or path.stem)
        if not output.exists():
            output.parent.mkdir(parents=True, exist_ok=True)
            partial = output.with_name(f"{output.name}.{os.getpid()}")
            subprocess.run([*arguments, "-o", partial], check=True)
            partial.rename(output)
        return output

    def environment(self, preload=True, **variables):
        """The environment of a watched program. A variable of None is left out."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("GPULEAK_")}
        if preload:
            env.update(LD_PRELOAD=self.library, GPULEAK_JSON=self.json_path)
        env.update(variables)
        return {name: str(value) for name, value in env.items() if value is not None}

    def start(self, *command, preload=True, **variables):
        """Starts a program with pipes for its three streams."""
        process = subprocess.Popen(
            [str(word) for word in command],
            env=self.environment(preload, **variables),
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="surrogateescape",
        )
        self.started.append(process)
        return process

    def finish(self, process):
        """Closes a program's input and waits. The reporter holds its standard error to the end."""
        stdout, stderr = process.communicate(timeout=TIMEOUT)
        return Run(process.returncode, stdout, stderr, self.json_path)

    def run(self, *command, preload=True, **variables):
        if preload:
            self.json_path.unlink(missing_ok=True)
        return self.finish(self.start(*command, preload=preload, **variables))

    def cli(self, *arguments, **variables):
        """Runs the gpuleak command."""
        return self.run(self.command, *arguments, preload=False, **variables)

    def stop_all(self):
        for process in self.started:
            if process.poll() is None:
                process.kill()
                process.wait()
