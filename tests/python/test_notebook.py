"""The kernel and its magics, in a real ipykernel."""

import html

import pytest

SET_UP = """\
import numpy as np, pyopencl as cl, pyopencl.array as arrays
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
frames = []"""
KEEP = "frames.append(arrays.zeros(queue, 1 << 18, np.float32) + 1)"


@pytest.fixture(autouse=True)
def needs_a_kernel():
    pytest.importorskip("ipykernel")


def test_the_runs_of_a_cell_are_one_site_with_a_holder(package):
    run, (empty, *_, held, verbose, refused) = package.notebook(
        "%gpuleak", SET_UP, *[KEEP] * 12, "%gpuleak", "%gpuleak -v", "%%gpuleak -x\nprint('ran')"
    )
    assert empty["text/plain"] == "gpuleak: nothing has been made on a GPU yet.\n"
    text = held["text/plain"]
    assert "Leak: frames[*] keeps 12 MiB in 12 " in text
    assert f"In [14], line 1: `{KEEP}`" in text, text
    assert ".py:1\n" not in text and "\n 2. " not in text
    assert html.escape(text) in held["text/html"] and "<iframe" in held["text/html"]
    assert "Leak: frames[*] keeps 12 MiB" in run.stderr
    assert "ipkernel.py" in verbose["text/plain"] and "ipkernel.py" not in text
    assert refused["text/plain"] == "UsageError: %gpuleak takes only -v, and not -x\n"


def test_a_cell_says_what_it_left_behind(package):
    _, (*_, left, clean, failed) = package.notebook(
        SET_UP,
        KEEP,
        "%%gpuleak\nlarge = arrays.zeros(queue, 1 << 20, np.float32)",
        "%%gpuleak\nlarge += 1\nprint((large * 2).get()[0])",
        "%%gpuleak\n1 / 0",
    )
    assert "Left behind: large keeps 4 MiB in 1 " in left["text/plain"]
    assert "In [3], line 2" in left["text/plain"] and "frames[" not in left["text/plain"]
    assert (
        clean["text/plain"].startswith("2.0\n") and "Nothing was left behind" in clean["text/plain"]
    )
    assert failed["text/plain"].count("division by zero") == 1


def test_a_cells_result_is_kept_by_out(package):
    cells = [f"arrays.zeros(queue, 1 << 18, np.float32) + {number}" for number in range(12)]
    _, (*_, held) = package.notebook(SET_UP, *cells, "%gpuleak")
    text = held["text/plain"]
    assert "Leak: Out[*] keeps 12 MiB in 12 buffers" in text and "%reset -f out" in text
    assert text.count("Leak") == 1 and "Holders    12 MiB by Out[*]\n" in text
