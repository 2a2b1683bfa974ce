"""Measures what gpuleak costs. Bare, gpuleak and the peer take turns within one run.

Each line gives a median, what it adds to bare, its ratio to bare, and that ratio's 95% interval:
over several processes, or for PyTorch over the turns of one. The peer is compute-sanitizer's leak
check for CUDA, and a plain backtrace and uthash interposer for OpenCL.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import jobs
import pools
import pytorch
import scale
import speed
from harness import ROOT, Gpuleak
from measure import CannotRun

# Each part: the group that it belongs to, what runs it, and its rows.
PARTS = [
    ("cuda", speed.cuda, speed.CUDA_ROWS),
    ("jobs", jobs.run, jobs.ROWS),
    ("torch", pytorch.run, pytorch.ROWS),
    ("torch", scale.training_job, ["job"]),
    ("opencl", speed.opencl, speed.OPENCL_ROWS),
    ("opencl", speed.crowded, speed.CROWDED_ROWS),
    ("pools", pools.run, pools.ROWS),
    ("host", speed.start_up, ["start-up"]),
    ("host", speed.interpreted, ["interpreted"]),
    ("scale", scale.run, scale.ROWS),
]


class Bench:
    def __init__(self, arguments, folder):
        self.tool = Gpuleak(arguments.build_dir.resolve(), folder)
        self.has_peer = not arguments.no_peer
        self.uses_stand_in = arguments.stand_in
        self.copies, self.turns = arguments.copies, arguments.turns

    def bare(self, **variables):
        return self.tool.environment(preload=False, **variables)

    def watched(self, **variables):
        return self.tool.environment(GPULEAK_JSON=None, **variables)


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="groups and their rows:\n"
        + "\n".join(f"  {group:<8}{' '.join(rows)}" for group, _, rows in PARTS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", help="rows or groups to run; default: all")
    parser.add_argument(
        "--build-dir", type=Path, default=ROOT / "build", help="a build folder, or a bundle"
    )
    parser.add_argument("--no-peer", action="store_true", help="leave the peer out")
    parser.add_argument(
        "--stand-in", action="store_true", help="run the CUDA rows on the tests' stand-in driver"
    )
    parser.add_argument("--copies", type=int, default=6, help="processes on each side of a job")
    parser.add_argument("--turns", type=int, default=60, help="its length, in turns of about 0.2 s")
    arguments = parser.parse_args()
    if arguments.copies < 2 or arguments.turns < 1:
        parser.error("a whole job needs at least two copies and one turn")
    known = {name for group, _, rows in PARTS for name in [group, *rows]}
    for name in set(arguments.rows) - known:
        parser.error(f"no row or group is called {name}; --help lists them")
    return parser, arguments


def main():
    parser, arguments = parse_arguments()
    wanted, status = set(arguments.rows), 0
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments, Path(folder))
        if not bench.tool.library.exists():
            parser.error(f"{bench.tool.library} is missing: build it first")
        for group, run, rows in PARTS:
            names = [name for name in rows if not wanted or wanted & {group, name}]
            try:
                if names:
                    run(bench, names)
            except (CannotRun, OSError, subprocess.CalledProcessError) as cause:
                print(f"\nNot measured ({', '.join(names)}): {cause}", flush=True)
                status = 1 if wanted else status
    return status


if __name__ == "__main__":
    sys.exit(main())
