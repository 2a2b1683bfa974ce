"""What a call costs: bare, under gpuleak, and under the peer."""

import functools
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pytest
from measure import CannotRun, alternate, show, show_paired, take_turns, workers_of
from standin import StandIn, has_gpu

HERE = Path(__file__).resolve().parent

# name: (the worker's request, the title, the target)
CUDA_ROWS = {
    "launch": ("launch 200", "Kernel launch", "1.01x"),
    "launch-pile": ("piled-launch 200", "Kernel launch, while a pile is watched", "1.05x"),
    "malloc": ("malloc 50", "cudaMalloc + cudaFree, 4 KiB", "1.05x"),
    "async": ("async 200", "cudaMallocAsync + cudaFreeAsync", "1.15x"),
    "event": ("event 200", "Event create + destroy", "1.30x"),
    "threads": ("threads 3200", "The async pair in 16 threads at once", "1.15x"),
}
CUDA_ROUNDS = 25
OPENCL_ROWS = {
    "buffer": ("buffer 200", "clCreateBuffer + release, 32 frames deep", "1.6x"),
    "enqueue": ("enqueue 200", "OpenCL enqueue without an event", "+10 ns"),
    "enqueue-event": ("enqueue-event 200", "OpenCL enqueue with an event", "+150 ns"),
    "sites": ("sites 10000", "A pair at 10,000 sites in turn", "+750 ns"),
}
CROWDED_ROWS = {"million": ("replace 200", "A pair among a million live handles", "+750 ns")}


def variants_of(bench, command, copies):
    return {
        "bare": (copies, command, bench.bare()),
        "gpuleak": (copies, command, bench.watched()),
    }


def with_sanitizer(bench, command):
    sanitizer = shutil.which("compute-sanitizer")
    if not bench.has_peer or not sanitizer:
        return {}
    return {"peer": (1, [sanitizer, "--leak-check", "full", *command], bench.bare())}


def show_rows(workers, table, names, rounds, suffix=""):
    for name in names:
        request, title, target = table[name]
        show(title + suffix, target, take_turns(workers, request, rounds))


def require_gpu():
    if not has_gpu():
        raise CannotRun("needs an NVIDIA GPU")


def cuda_libraries(bench):
    """The rows twice over, each with its own runtime: one unseen by gpuleak, and one watched."""
    source, flags = HERE / "cuda_rows.c", ["-O2", "-shared"]
    unwatched = bench.tool.compile(HERE / "unwatched.c", "-c", "-fPIC", name="unwatched.o")
    extras = [[unwatched, "-Xlinker", "--wrap=dlsym"], []]
    if bench.uses_stand_in:
        try:
            compile_rows = functools.partial(StandIn(bench.tool).compile, link="static")
        except pytest.skip.Exception as missing:
            raise CannotRun(missing.msg) from None
        return [compile_rows(source, *flags, "-fPIC", *extra) for extra in extras]
    require_gpu()
    flags_for_cuda = ["-Xcompiler", "-O2", "-c", "-x", "cu", "-arch=native", "-Xcompiler", "-fPIC"]
    rows = bench.tool.compile(source, *flags_for_cuda, compiler="nvcc", name="rows.o")
    return [bench.tool.compile(rows, "-shared", *extra, compiler="nvcc") for extra in extras]


def cuda(bench, names):
    bare, watched = cuda_libraries(bench)
    host = bench.tool.compile(HERE / "twin_worker.c", "-O2", "-ldl")
    # Which of the two is loaded first may matter, so half of the processes have each order.
    variants = {
        "bare first": (4, [host, bare, watched], bench.watched()),
        "bare second": (4, [host, watched, bare], bench.watched()),
    }
    if bench.uses_stand_in:
        names = [name for name in names if not name.startswith("launch")]
    else:
        variants.update(with_sanitizer(bench, [host, bare]))
    with workers_of(variants) as workers:
        # A process has its first 16,384 blocks watched for use, which is not the lasting cost.
        for worker in workers["bare first"] + workers["bare second"]:
            alternate(worker, "async 20000", "01", 0)
        for name in names:
            request, title, target = CUDA_ROWS[name]
            pairs = {"gpuleak": []}
            for variant, modes in [("bare first", "01"), ("bare second", "10")]:
                for worker in workers[variant]:
                    rounds = alternate(worker, request, modes, CUDA_ROUNDS)
                    rounds.sort(key=lambda pair: pair[0] / pair[1])
                    pairs["gpuleak"].append(rounds[CUDA_ROUNDS // 2])
            usual = statistics.median(figure for _, figure in pairs["gpuleak"])
            for peer in workers.get("peer", []):
                pairs["peer"] = [(peer.ask(request), usual)]
            show_paired(title + ", on the stand-in driver" * bench.uses_stand_in, target, pairs)


def opencl_worker(bench, runtime="-lOpenCL"):
    return [bench.tool.compile(HERE / "opencl_worker.c", "-O2", runtime)]


def null_runtime(bench):
    flags = ["-O2", "-shared", "-fPIC"]
    return bench.tool.compile(HERE / "null_opencl.c", *flags, name="libOpenCL.so.1")


def opencl(bench, names):
    command = opencl_worker(bench)
    variants = variants_of(bench, command, 5)
    if bench.has_peer:
        peer = bench.tool.compile(HERE / "plain_peer.c", "-O2", "-shared", "-fPIC", "-ldl")
        variants["peer"] = (1, command, bench.bare(LD_PRELOAD=peer))
    with workers_of(variants) as workers:
        show_rows(workers, OPENCL_ROWS, names, 15)
    enqueues = [name for name in names if name.startswith("enqueue")]
    if enqueues:
        command = opencl_worker(bench, null_runtime(bench))
        with workers_of(variants_of(bench, command, 5)) as workers:
            show_rows(workers, OPENCL_ROWS, enqueues, 15, ", on a runtime that does no work")


def crowded(bench, names):
    with workers_of(variants_of(bench, opencl_worker(bench), 2)) as workers:
        pauses = {name: [w.ask("grow 1000000") for w in copies] for name, copies in workers.items()}
        show_rows(workers, CROWDED_ROWS, names, 15)
        show("The longest call while they were made", "5 ms", pauses)


def start_up(bench, _names):
    program, environments = shutil.which("true"), {"bare": bench.bare(), "gpuleak": bench.watched()}
    times = {name: [] for name in environments}
    for _ in range(500):
        for name, environment in environments.items():
            start = time.perf_counter_ns()
            os.waitpid(os.posix_spawn(program, [program], environment), 0)
            times[name].append(time.perf_counter_ns() - start)
    hundreds = {
        name: [statistics.median(each[first : first + 100]) for first in range(0, 500, 100)]
        for name, each in times.items()
    }
    show("Start-up of a process that uses no GPU", "+1 ms", hundreds)


def interpreted(bench, _names):
    print(flush=True)
    script = HERE / "interpreted" / "run.py"
    subprocess.run([sys.executable, script, bench.tool.build_dir], check=True)
