"""Usage: run.py [BUILD_DIR]

Prints what twenty interpreted frames add to a recorded call, under each interpreter that is found.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "support"))

import interpreters  # noqa: E402
import pytest  # noqa: E402
from harness import ROOT, Gpuleak  # noqa: E402

RUNS = 3


def python_command(_, version):
    return [interpreters.python(f"conda-{version}"), HERE / "frames.py"]


def java_command(folder, version):
    tools = interpreters.jdk(version) / "bin"
    subprocess.run([tools / "javac", "-d", folder, HERE / "Frames.java"], check=True)
    return [tools / "java", "-cp", folder, "Frames"]


def main(build_dir, folder):
    gpuleak = Gpuleak(build_dir, folder)
    library = gpuleak.compile(HERE / "pairs.c", "-O2", "-shared", "-fPIC", "-lOpenCL", "-pthread")
    rows = [("Python", version, python_command, 1000) for version in interpreters.VERSIONS]
    rows += [("JDK", version, java_command, 3000) for version in [17, 21]]
    for name, version, make_command, target in rows:
        try:
            command = [*make_command(folder, version), library]
        except pytest.skip.Exception as reason:
            print(f"{name} {version}: {reason}")
            continue
        runs = [gpuleak.run(*command, **interpreters.ENVIRONMENT) for _ in range(RUNS)]
        added = [float(run.stdout) for run in runs]
        print(
            f"20 frames, {name} {version}: +{statistics.median(added):.0f} ns "
            f"({min(added):.0f} to {max(added):.0f}; target +{target} ns)"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "build").resolve(), Path(scratch))
