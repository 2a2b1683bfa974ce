"""The recorder's unwinder and its memo, against libgcc's full unwind."""

from collections import Counter
from pathlib import Path

import pytest
from tiny_opencl import tiny_runtime

pytestmark = pytest.mark.emulated

BUILDS = {
    "plain": ["-O0"],
    "optimised": ["-O2", "-fomit-frame-pointer"],
    "frame-pointers": ["-O2", "-fno-omit-frame-pointer", "-no-pie"],
}


def comparable(frames):
    """The frames of the program and its plugins. libc's debug info adds inlined ones to its own."""
    return tuple((name, offset) for name, offset in frames if name.startswith(("random", "plugin")))


@pytest.mark.parametrize(("seed", "build"), enumerate(BUILDS))
def test_every_stack_is_that_of_a_full_unwind(gpuleak, seed, build):
    # Without symbols the report keeps every return address apart.
    flags = [*BUILDS[build], "-s", "-D_GNU_SOURCE"]
    plugins = [
        gpuleak.compile(
            "unwinding/plugin.c", *flags, "-shared", "-fPIC", f"-DROOM={room}", name=f"plugin{room}"
        )
        for room in (256, 512)
    ]
    libraries = [tiny_runtime(gpuleak), "-ldl", "-pthread"]
    program = gpuleak.compile("unwinding/random_stacks.c", *flags, *libraries)
    run = gpuleak.run(program, seed, *plugins, GPULEAK_DEPTH=128)
    assert run.status == 0, run.stderr

    expected = Counter()
    for line in run.stdout.splitlines():
        words = (word.rsplit("+", 1) for word in line.split())
        expected[comparable((name, hex(int(address))) for name, address in words)] += 1
    ours = Counter()
    for site in run.report["sites"]:
        frames = [(Path(frame["module"]).name, frame["offset"]) for frame in site["frames"][1:]]
        ours[comparable(frames)] += site["allocations"]
    assert len(expected) > 300
    assert ours == expected


def test_a_coroutines_stack_may_be_shorter_the_next_time(gpuleak):
    source = "unwinding/shrinking_stack.c"
    run = gpuleak.run(gpuleak.compile(source, tiny_runtime(gpuleak)))
    assert run.status == 0, run.stderr
    site = run.report.site_at(source, "buffer")
    assert site["allocations"] == 3
    assert [frame["function"] for frame in site["frames"][:2]] == ["allocate", "go_down"]


@pytest.fixture
def wrong_frames(gpuleak):
    return gpuleak.compile("unwinding/wrong_frames.c", tiny_runtime(gpuleak))


@pytest.mark.no_qemu("qemu dies of reading past a mapped file")
def test_wrong_unwind_information_only_ends_the_stack(gpuleak, wrong_frames):
    run = gpuleak.run(wrong_frames)
    assert run.status == 0
    site = run.report.site_at("unwinding/wrong_frames.c", "misdescribed")
    assert [frame["function"] for frame in site["frames"]] == ["misdescribed"]


@pytest.mark.parametrize(("depth", "frames"), [(None, 64), (1, 1), (200, 200)])
@pytest.mark.no_qemu("qemu dies of reading past a mapped file")
def test_a_deep_stack_is_cut_at_the_depth(gpuleak, wrong_frames, depth, frames):
    report = gpuleak.run(wrong_frames, GPULEAK_DEPTH=depth).report
    site = report.site_at("unwinding/wrong_frames.c", "deep")
    assert [frame["function"] for frame in site["frames"]] == ["recurse"] * frames
    assert site["frames_truncated"]
