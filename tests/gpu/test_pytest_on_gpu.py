"""`pytest --gpuleak` beside what real frameworks keep for themselves."""

import importlib.util

import pytest
from package import Package

SUITES = {
    "torch": "import torch\ndef make(size): return torch.ones(size, device='cuda')",
    # A copy from the host leaves a staging buffer.
    "cupy": "import cupy, numpy\ndef make(size): return cupy.asarray(numpy.ones(size))",
    # Its releases wait in a queue.
    "numba": "from numba import cuda\ndef make(size): return cuda.device_array(size)",
}
TESTS = """
kept = []
def test_small(): make(10)
def test_leaks(): kept.append(make(1 << 18))
def test_large(): make(1 << 20)
"""


@pytest.mark.parametrize("name", SUITES)
def test_only_the_leak_fails(gpuleak, tmp_path, name):
    if not importlib.util.find_spec(name):
        pytest.skip(f"needs the Python package {name}")
    (tmp_path / "test_arrays.py").write_text(SUITES[name] + TESTS)
    run = Package(gpuleak).run("-m", "pytest", "--gpuleak", "test_arrays.py")
    assert " 1 failed, 2 passed" in run.stdout, run.stdout
    assert "Leak: test_arrays.kept[*] keeps" in run.stdout
