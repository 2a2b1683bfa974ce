"""The ledger's reader: every fact comes through, and no damage makes it crash, hang or lie."""

import json
import random
import struct

import pytest
from harness import line_of
from puppet import kill_whole, ledger_of, on_cuda, reach_pause, report_of_ledger, snapshot

pytestmark = [pytest.mark.quick, pytest.mark.asan]

SOURCE = "rich_ledger.c"
VERSION_AT, USED_AT = 8, 12


@pytest.fixture
def ledger(gpuleak):
    program = gpuleak.compile(SOURCE, "-lOpenCL", "-ldl")
    process = gpuleak.start(program, GPULEAK_LEDGER_DIR="volume", GPULEAK_DEPTH=2)
    return kill_whole(gpuleak, reach_pause(process))


def used_part(ledger):
    content = ledger.read_bytes()
    return bytearray(content[: struct.unpack_from("I", content, USED_AT)[0]])


def test_facts(gpuleak, ledger):
    report = report_of_ledger(gpuleak, ledger)
    whole, view, kept = (report.site_at(SOURCE, name) for name in ("whole", "view", "kept"))
    held = {"bytes": 4096, "count": 1}
    assert whole["holds"] == [{"holder": report["sites"].index(view), "held": held}]
    assert [survivor["label"] for survivor in whole["survivors"]] == ["weights"]
    assert (whole["phase"], kept["phase"]) == ("setting up", "working")

    retains = {retain["frames"][0]["line"]: retain["handles"] for retain in kept["retains"]}
    assert retains == {line_of(SOURCE, "odd"): 100, line_of(SOURCE, "tenth"): 20}
    sizes = [survivor["bytes"] for survivor in kept["survivors"]]
    assert (len(sizes), sizes[0], sizes[-1], sizes) == (64, 100, 299, sorted(set(sizes)))
    assert sum(bucket[2] for bucket in kept["history"]) == 200
    assert kept["recent_history"][-1][-1] == kept["history"][-1][-1] == 200
    assert kept["at_peak"] == {"bytes": sum(range(100, 299)), "count": 199}
    assert (
        sum(site["at_peak"]["bytes"] for site in report["sites"]) == report["totals"]["peak_bytes"]
    )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:1000], "truncated"),
        (lambda content: content[:VERSION_AT] + b"\xff" + content[VERSION_AT + 1 :], "version"),
        (lambda content: content[:USED_AT] + bytes(4) + content[USED_AT + 4 :], "damaged"),
    ],
)
def test_unreadable_ledger_is_named_with_the_cause(gpuleak, ledger, damage, cause):
    ledger.write_bytes(damage(used_part(ledger)))
    run = gpuleak.cli("report", ledger)
    (line,) = run.stderr.splitlines()
    assert (run.status != 0, run.stdout) == (True, "")
    assert ledger.name in line
    assert cause in line


def test_ledger_that_is_cut_short_does_not_read_as_whole(gpuleak, ledger):
    ledger.write_bytes(used_part(ledger)[:-9])
    (blind_spot,) = report_of_ledger(gpuleak, ledger)["blind_spots"]
    assert "truncated" in blind_spot


def test_program_that_writes_over_its_header_fails_the_gate_and_ends(gpuleak):
    command = [on_cuda(gpuleak), "leak=8", "release", "pause"]
    process = reach_pause(gpuleak.start(*command, GPULEAK_EXIT_CODE=9))
    snapshot(gpuleak, process)
    ledger = ledger_of(process.pid)
    with ledger.open("r+b") as file:
        file.write(b"scribble")
    run = gpuleak.finish(process)
    assert (run.status, ledger.exists()) == (9, False)
    assert "written over its ledger" in run.stderr


def scribble(content, chance):
    """Changes words that are in use: to extremes, by a bit, or to others, such as references."""
    words = memoryview(content).cast("I")
    in_use = [i for i in range(USED_AT // 4 + 1, len(words)) if words[i]]
    for _ in range(chance.choice([1, 5, 40])):
        i = min(chance.choice(in_use) + chance.choice([0, 0, 1]), len(words) - 1)
        flipped = words[i] ^ 1 << chance.randrange(32)
        words[i] = chance.choice([0, 2**31, 2**32 - 1, flipped, words[chance.choice(in_use)]])
    return content


@pytest.mark.slow
def test_seeded_fuzz(gpuleak, ledger):
    original = used_part(ledger)
    for seed in range(150):
        ledger.write_bytes(scribble(original.copy(), random.Random(seed)))
        form = ["json", "json", "text", "html"][seed % 4]
        run = gpuleak.cli("report", ledger, "--format", form)
        assert (run.status, run.stderr) == (0, ""), f"seed {seed}"
        if form == "json":
            report = json.loads(run.stdout)
            assert report["totals"]["live_bytes"] <= report["totals"]["peak_bytes"], f"seed {seed}"
            assert all(site["live_count"] <= site["allocations"] for site in report["sites"])
