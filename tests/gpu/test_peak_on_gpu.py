"""The account of the peak against the driver, a model's own sums and PyTorch's profiler."""

import json
import sys

import pytest
from harness import line_of, source_path
from peak_checks import MIB, TRAINING, check_cap, check_training, parts_of

pytest.importorskip("torch")


def train(gpuleak, *changes, **variables):
    return gpuleak.run(sys.executable, source_path(TRAINING), *changes, **variables)


def run_case(gpuleak, name):
    return gpuleak.run(sys.executable, source_path("fits.py"), name)


def check_named(account):
    assert account["drivers"] and not account["estimate"]
    assert abs(parts_of(account).get("unexplained", 0)) <= account["total_bytes"] / 20


def test_a_training_step_in_the_models_own_terms(gpuleak):
    run = train(gpuleak, "accumulate")
    check_training(run)
    check_named(run.report["peak"])
    owners = [
        item["holder"]
        for part in run.report["peak"]["parts"]
        for item in part["items"]
        if part["category"] == "workspaces"
    ]
    assert "cuBLAS" in owners


def test_the_categories_are_the_profilers(gpuleak):
    run = train(gpuleak, "accumulate", "profile")
    theirs, ours = json.loads(run.stdout)["profiler"], parts_of(run.report["peak"])
    for category, name in [
        ("weights", "PARAMETER"),
        ("gradients", "GRADIENT"),
        ("optimizer-state", "OPTIMIZER_STATE"),
    ]:
        assert ours[category] == pytest.approx(theirs[name], rel=0.05), theirs
    # It counts a result that a variable keeps as an activation too.
    assert ours["activations"] + ours["data"] == pytest.approx(
        theirs["ACTIVATION"] + theirs["INPUT"], rel=0.05
    ), theirs


@pytest.mark.parametrize(
    ("program", "change", "holder", "marker"),
    [
        (["accumulate"], "delete-logits", "logits", "loss"),
        (["evaluate"], "zero-early", "model <gradients>", "step"),
    ],
)
def test_a_promise_is_what_the_change_gains(gpuleak, program, change, holder, marker):
    before = train(gpuleak, *program)
    [saving] = [it for it in before.report["peak"]["savings"] if it["holder"] == holder]
    line = next(frame["line"] for frame in saving["last_use"] if frame["is_user"])
    assert line == line_of(TRAINING, marker)
    after = train(gpuleak, *program, change)
    gain = json.loads(before.stdout)["peak"] - json.loads(after.stdout)["peak"]
    assert saving["saved_bytes"] == pytest.approx(gain, rel=0.05)


def test_a_cache_of_keys_and_values(gpuleak):
    run = run_case(gpuleak, "generates")
    assert parts_of(run.report["peak"])["kv-cache"] == pytest.approx(int(run.stdout), rel=0.1)


def test_several_engines(gpuleak):
    """The run is longer than the stretch for which any program's commands are read."""
    peak = gpuleak.run(gpuleak.compile("idle_engines.cu", "-arch=native")).report["peak"]
    check_named(peak)
    assert (parts_of(peak)["data"], peak["never_used_bytes"]) == (1296 * MIB, 1008 * MIB)
    assert [(it["holder"], it["saved_bytes"] // MIB) for it in peak["savings"]] == [
        ("classifier.workspace", 512),
        ("segmenter.workspace", 384),
        ("classifier.weights", 64),
        ("segmenter.weights", 48),
    ]


def test_running_into_a_memory_fraction(gpuleak):
    check_cap(train(gpuleak, "cap"))


def test_an_error_that_was_caught_stands_beside_its_leak(gpuleak):
    report = run_case(gpuleak, "catches_the_error_of_a_leak").report
    assert report["diagnosis"][0].startswith("Leak: losses[*]")
    assert (
        "and the program caught the error. The limit was not the device" in report["diagnosis"][0]
    )
    largest = report["out_of_memory"]["parts"][0]
    assert (largest["category"], largest["items"][0]["holder"]) == (
        "activations",
        "losses[*] <autograd graph>",
    )
    assert largest["items"][0]["bytes"] > 800 * MIB


def test_asking_for_more_than_the_device_has(gpuleak):
    run = run_case(gpuleak, "asks_for_more_than_the_device")
    assert run.report["out_of_memory"]["limit"] == "device"


def test_another_process_has_the_room(gpuleak):
    other = gpuleak.start(sys.executable, source_path("fits.py"), "holds_a_third", preload=False)
    held = int(other.stdout.readline())
    account = run_case(gpuleak, "asks_for_most_of_the_device").report["out_of_memory"]
    gpuleak.finish(other)
    assert (account["limit"], account["limit_bytes"] > held) == ("other-processes", True)
