"""Each kind of pile gets its word, the same in a snapshot and at exit."""

import sys

import pytest
from cases import snapshot
from commands import FAILED, gate, paused
from harness import source_path
from stored import render

PROGRAM = "piles.py"
DECODER = """
import pyopencl as cl

def decode(queue, count):
    steps = []
    for _ in range(count):
        steps.append(cl.Buffer(queue.context, 0, 1 << 20))
        cl.enqueue_copy(queue, bytearray(4), steps[-1])
    return steps
"""

# The conclusion, how the report opens, and what else it says there.
PILES = {
    "appended": ("leak", "Leak: kept[*]", "1 MiB in each of 32 calls"),
    "in_two_phases": ("leak", "Leak: kept[*]", ", 1 MiB in each of 48 calls"),
    "comprehension": ("leak", "Leak", "32 MiB in 32 buffers"),
    "chained": ("leak", "Leak: top.below.pixels", "cut the link to those that are done with"),
    "one_read_again": ("leak", "Leak: kept[*]", "32 buffers, of which 31 were never used again"),
    "bounded_too_high": ("leak", "Leak: kept[*]", "100,000,000 entries it would not fit"),
    "small": ("growing", "Growing: kept[*]", "128 KiB in 32 buffers"),
    "read_each_round": ("growing", "Growing: kept[*]", "still read"),
    "read_each_epoch": ("growing", "Growing: kept[*]", "still read"),
    "bounded": ("growing", "Growing: kept[*]", "its bound of 100 entries, about 100 MiB"),
    "memoised": ("growing", "Growing: cached <lru_cache>", "bound of 64 entries, about 64 MiB"),
    "swelling": ("growing", "Growing: kept[*]", "but its entries are ever larger"),
    "swelling_when_full": ("growing", "Growing: kept[*]", "but its entries are ever larger"),
    "one_call": ("growing", "Growing: steps[*]", "within one call of a library"),
    "earlier": ("earlier", "No", "Earlier: 32 MiB in 32 buffers"),
    "lazily_loaded": ("used", "No", "32 MiB in 32 buffers"),
    "joined_after_a_look": ("used", "No", "32 MiB in 32 buffers"),
}


@pytest.fixture
def command(gpuleak):
    pytest.importorskip("pyopencl")
    packages = gpuleak.folder / "site-packages"
    packages.mkdir()
    (packages / "decoder.py").write_text(DECODER)
    return ["env", f"PYTHONPATH={packages}", sys.executable, source_path(PROGRAM)]


@pytest.mark.parametrize("name", PILES)
def test_a_snapshot_and_the_exit_agree(gpuleak, command, name):
    conclusion, opening, detail = PILES[name]
    process = paused(gpuleak, *command, name)
    for report in snapshot(gpuleak, process), gpuleak.finish(process).report:
        site = max(report["sites"], key=lambda it: it["pile"]["kept"]["bytes"])
        said = "\n".join(report["diagnosis"])
        assert (site["conclusion"], site["leak"]) == (conclusion, conclusion == "leak"), said
        assert said.startswith(opening) and detail in said, said


@pytest.mark.parametrize(
    ("name", "flags", "status"),
    [
        ("small", [], 0),
        ("small", ["--min-leak", "128K"], FAILED),
        ("small", ["--fail-on", "growth"], FAILED),
        ("read_each_round", ["--fail-on", "growth"], FAILED),
        ("earlier", ["--fail-on", "growth"], 0),
    ],
)
def test_the_gate(gpuleak, command, name, flags, status):
    run = gate(gpuleak, *flags, "--", *command, name)
    assert run.status == status, run.stderr
    assert ("no leaks" in run.stderr) == ("\nEarlier: " in run.stderr) == (name == "earlier")


def test_a_window_that_has_only_just_filled_is_not_growing(gpuleak, command):
    assert gpuleak.run(*command, "just_full").report["diagnosis"][0] == "No leaks."


def test_garbage_is_a_leak_though_the_collector_catches_up(gpuleak, command):
    said = gpuleak.run(*command, "in_cycles").report["diagnosis"][0]
    assert said.startswith("Leak: garbage that waits for the collector"), said
    assert "Layer.pixels, in a cycle through Layer.below" in said


def test_what_grows_is_in_the_opening_beside_a_leak(gpuleak, command):
    leak, growth, *_ = gpuleak.run(*command, "beside_a_leak").report["diagnosis"]
    assert leak.startswith("Leak: lost[*]") and growth.startswith("Growing: kept[*]")


def test_a_pile_that_has_been_released_is_not_kept_or_growing(gpuleak, command):
    report = snapshot(gpuleak, paused(gpuleak, *command, "released"))
    assert "They have been released since." in report["diagnosis"][0]
    text = render(gpuleak, "text", gpuleak.json_path)
    assert "keeps" not in text and "growing" not in text and "Kept by" not in text
    metrics = render(gpuleak, "metrics", gpuleak.json_path).splitlines()
    assert [it.split()[-1] for it in metrics if it.startswith("gpuleak_growing_sites")] == ["0"]
