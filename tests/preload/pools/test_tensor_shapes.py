"""The functions that make PyTorch's tensors return a C++ object, differently on each machine."""

import pytest

pytestmark = [pytest.mark.quick, pytest.mark.asan, pytest.mark.emulated]


def test_their_arguments_results_and_exceptions_pass_through(gpuleak):
    shared = ["-std=c++17", "-shared", "-fPIC"]
    c10 = gpuleak.compile("pytorch/c10.cpp", *shared, name="libc10.so")
    library = gpuleak.compile("pytorch/empty.cpp", *shared, c10, name="libtorch_cpu.so")
    program = gpuleak.compile("pytorch/makes_tensors.cpp", "-std=c++17", library, c10, "-lOpenCL")
    bare, run = gpuleak.run(program, preload=False), gpuleak.run(program)
    assert (run.status, run.stdout) == (0, bare.stdout)
    assert run.stdout.startswith("no allocator\n") and run.stdout.endswith("8193004 513304\n")
    tensors = [it for it in run.report["peak"]["largest"] if it["shape"]]
    assert [(it["shape"], it["type"]) for it in tensors] == [
        ([8, 64, 4000], "float32"),
        ([64, 4000], "float16"),
    ]
