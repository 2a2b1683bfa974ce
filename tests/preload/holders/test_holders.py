"""What keeps a block alive: its path and its cause, on each supported Python."""

import pytest
from harness import source_path
from interpreters import CONDA, ENVIRONMENT, python_with

PROGRAM = "keepers.py"
PYTHONS = ["system", *CONDA]
KEEPERS = {
    "in_global": ("results[*]", "container"),
    "after_a_temporary": ("results[*]", "container"),
    "in_attribute": ("trainer.history[*]['output']", "container"),
    "in_log_records": (
        "logging.Logger.manager.loggerDict['monitor'].handlers[*].buffer[*].args[*]",
        "container",
    ),
    "in_slot": ("worker.pending[*]", "container"),
    "under_secret_keys": ("sessions[*]", "dict"),
    "in_lru_cache": ("cached <lru_cache>", "lru-cache"),
    "in_closures": ("results[*] <closure of on_done()>", "closure"),
    "in_default_argument": ("remember <default argument of remember()>[*]", "default-argument"),
    "in_tracebacks": ("results[*] <traceback> <attempt()>.features", "exception"),
    "in_garbage": ("Trainer.weights", "garbage-cycle"),
    "as_cycles_in_a_list": ("trainers[*].weights", "container"),
    "in_a_local_with_a_cycle": ("trainer.history[*]", "container"),
    "in_numbas_queue_for_good": ("results[*]", "container"),
    "left_in_numbas_queue": ("results[*]", "container"),
    "in_another_thread": ("backlog[*]", "container"),
    "beside_hostile_objects": ("results[*][*].data", "container"),
    "from_many_cells": ("results[*]", "container"),
    "until_killed": ("results[*]", "container"),
    "in_a_forked_parent": ("results[*]", "container"),
}


def run_on(gpuleak, name, program, *arguments, **variables):
    python = python_with(name, "pyopencl")
    return gpuleak.run(
        python, source_path(program), *arguments, GPULEAK_MIN_LEAK="16K", **ENVIRONMENT, **variables
    )


@pytest.mark.parametrize("way", KEEPERS)
@pytest.mark.parametrize("name", PYTHONS)
def test_a_leak_opens_with_its_holder(gpuleak, name, way):
    run = run_on(gpuleak, name, PROGRAM, way)
    assert run.status == (-9 if way == "until_killed" else 0), run.stderr
    keeper = run.report["sites"][0]["kept_by"][0]
    assert (keeper["path"], keeper["cause"]) == KEEPERS[way], run.stderr
    first = run.report["diagnosis"][0]
    assert (
        first.startswith("Leak: ") and keeper["path"] in first and "64 KiB in 16 buffers" in first
    )
    assert "hunter" not in str([site.get("kept_by") for site in run.report["sites"]])


@pytest.mark.parametrize("name", PYTHONS)
def test_garbage_is_no_leak_while_the_program_collects_it(gpuleak, name):
    assert "no leaks" in run_on(gpuleak, name, PROGRAM, "collected_by_hand").stderr
    said = run_on(gpuleak, name, PROGRAM, "collected_only_at_first").report["diagnosis"]
    assert said[0].startswith("Leak: garbage that waits for the collector"), said


def test_one_class_that_is_left_in_its_cycle_is_no_leak(gpuleak):
    assert "no leaks" in run_on(gpuleak, "system", PROGRAM, "in_a_class_of_a_call").stderr


def test_numbas_queue_of_releases_has_a_bound(gpuleak):
    site = run_on(gpuleak, "system", PROGRAM, "in_numbas_queue").report["sites"][0]
    assert (site["leak"], site["conclusion"], site["kept_by"][0]["bound"]) == (False, "growing", 10)


def test_a_chain_of_one_class_is_one_holder(gpuleak):
    first = run_on(gpuleak, "system", PROGRAM, "behind_an_unread_iterator").report["diagnosis"][0]
    assert first.startswith("Leak: recorded <_tee> <_tee_dataobject> (a local of"), first


def test_a_pile_that_is_spread_over_holders_opens_with_the_largest(gpuleak):
    report = run_on(gpuleak, "system", PROGRAM, "in_three_lists").report
    assert "256 KiB in 64 buffers" in report["diagnosis"][0]
    assert "Several holders keep them, such as red[*] (a local of" in report["diagnosis"][0]
    assert report["sites"][0]["advice"].startswith("Take each one out")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", PYTHONS)
def test_every_path_leads_to_its_block(gpuleak, name, seed):
    run = run_on(gpuleak, name, "random_graph.py", 100 * PYTHONS.index(name) + seed)
    assert (run.status, run.stdout) == (0, "30\n"), run.stderr


def test_with_the_walk_off_a_leak_has_its_line_alone(gpuleak):
    report = run_on(gpuleak, "system", PROGRAM, "in_attribute", GPULEAK_HOLDERS=0).report
    assert report["diagnosis"][0].startswith(f"Leak at {PROGRAM}:")
    assert not any(site.get("kept_by") for site in report["sites"])
