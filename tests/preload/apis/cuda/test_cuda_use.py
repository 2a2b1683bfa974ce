"""Every way in which a CUDA program can use what it keeps is seen, or is said to be unseen."""

import json
import re

import pytest
from harness import Report, source_path
from old_driver import without_calls
from scenarios import MIB, Program

pytestmark = [pytest.mark.quick, pytest.mark.asan]

ROUNDS, HANDLES = 24, 80


def ways(name, macros):
    text = source_path(f"cuda/{name}.c").read_text()
    return re.findall(rf"^(?:{macros})\((\w+)", text, re.MULTILINE)


def check_pair(program, scenario, marker, count, unused=None):
    """A leak of exactly that many, and nothing once they are used."""
    report = program.run(scenario).report
    (site,) = [it for it in report["sites"] if it["leak"]]
    assert (program.marker(site), site["leaked"]["count"]) == (marker, count)
    assert unused is None or site["pile"]["unused"]["count"] == unused
    fixed = program.run(scenario, "fixed").report
    assert fixed["diagnosis"][0] == "No leaks.", fixed["diagnosis"]
    assert fixed.site_at(program.source, marker)["conclusion"] == "used"
    return report


@pytest.mark.parametrize("way", ways("use", "WAY"))
def test_a_copy_or_a_fill_is_a_use(cuda, way):
    if way == "decompression" and cuda.is_real:
        pytest.skip("needs compressed data, and a device that decompresses")
    check_pair(Program(cuda, "use"), way, "kept", ROUNDS, ROUNDS)


@pytest.mark.parametrize(
    "sizes",
    ["8", "4_4_16_4", "4_12_24", "8_2600_40_4", "24_24_16_8_4_8", "640_880_1016"]
    + ["_".join(["8"] * count) for count in (15, 16, 17)],
)
def test_each_word_of_a_kernels_parameters_is_read_and_no_other(cuda, sizes):
    app = Program(cuda, "signatures", SIZES=sizes)
    check_pair(app, "sized", "kept", ROUNDS, ROUNDS)
    assert app.run("sized", "fixed").report.site_at(app.source, "kept")["pile"]["unused"] == {
        "count": 0,
        "bytes": 0,
    }


def test_a_block_of_the_programs_own_pool_is_watched(cuda):
    check_pair(Program(cuda, "use"), "own_pool", "announced", ROUNDS, ROUNDS)


def test_virtual_memory_is_watched_if_it_starts_its_range(cuda):
    app = Program(cuda, "use")
    check_pair(app, "own_ranges", "mapped", ROUNDS, ROUNDS)
    shared = app.run("one_range", "fixed").report
    assert shared.site_at(app.source, "mapped")["conclusion"] == "unseen"


def test_a_copy_without_a_direction_is_work_unless_it_is_an_upload(cuda):
    app = Program(cuda, "use")
    assert app.run("only_copies").report.site_at(app.source, "copied")["conclusion"] == "leak"
    site = app.run("only_copies", "fixed").report.site_at(app.source, "copied")
    assert (site["conclusion"], site["pile"]["rounds"]) == ("set-up", 1)


@pytest.mark.parametrize("table", ["sent_table", "pinned_table", "managed_table"])
def test_a_table_of_addresses_is_named_as_the_reason(cuda, table):
    app = Program(cuda, "use")
    assert app.run(table).report.site_at(app.source, "listed")["conclusion"] == "leak"
    said = app.run(table, "fixed").report["diagnosis"][0]
    assert said.startswith("Growing") and "their addresses are in a table" in said


@pytest.mark.parametrize("way", ways("graph_use", "BUILT|SET"))
def test_a_replay_uses_what_its_graph_names_now(cuda, way):
    check_pair(Program(cuda, "graph_use"), way, "kept", ROUNDS)


def test_graphs_that_are_prepared_for_sizes_that_never_come(cuda):
    app = Program(cuda, "graph_use")
    assert app.run("one_is_needed", "fixed").report["diagnosis"][0] == "No leaks."


@pytest.mark.parametrize(
    ("way", "marker"),
    [(way, "event") for way in ways("handle_use", "EVENTS")]
    + [("streams", "stream"), ("modules", "module"), ("graphs", "graph")],
)
def test_a_handle_without_a_size(cuda, way, marker):
    check_pair(Program(cuda, "handle_use"), way, marker, HANDLES)


def test_contexts_weigh_what_the_driver_took(cuda):
    scenario, count = ("few_contexts", 12) if cuda.is_real else ("many_contexts", HANDLES)
    report = check_pair(Program(cuda, "handle_use"), scenario, "context", count)
    if cuda.is_real:
        assert report["sites"][0]["driver_bytes"] > count * 100 * MIB
        assert "The driver took" in report["diagnosis"][0]


def test_blocks_that_ended_threads_left(cuda):
    app = Program(cuda, "handle_use")
    said = app.run("threads").report["diagnosis"][0]
    assert said.startswith("Leak") and f"Each of {ROUNDS} threads left one when it ended." in said
    assert "Reuse a thread" in said
    assert app.run("threads", "fixed").report["diagnosis"][0] == "No leaks."


@pytest.mark.parametrize(("name", "way"), [("use", "kernel_argument"), ("graph_use", "captured")])
def test_a_driver_before_12_4(cuda, name, way):
    old = without_calls(cuda.gpuleak)
    check_pair(Program(cuda, name, LD_PRELOAD=old), way, "kept", ROUNDS)


def test_a_driver_that_tells_nothing_is_named_as_the_reason(cuda):
    old = without_calls(cuda.gpuleak, "cuGraphAddKernelNode")
    report = Program(cuda, "use", LD_PRELOAD=old).run("kernel_argument").report
    assert report["diagnosis"][0] == "Nothing is known to leak."
    assert "the driver does not tell a kernel's parameters" in report["diagnosis"][1]


def run_ranks(cuda, *arguments):
    folder = cuda.gpuleak.folder
    (folder / "ledgers").mkdir(exist_ok=True)
    variables = {"GPULEAK_JSON": folder / "%p.json", "GPULEAK_LEDGER_DIR": folder / "ledgers"}
    pids = Program(cuda, "ranks", **variables).run(*arguments).stdout.split()
    assert list(folder.glob("ledgers/*.shares")) == []
    reports = [Report(json.loads((folder / f"{pid}.json").read_text())) for pid in pids]
    return *pids, *(report["diagnosis"][0] for report in reports)


def test_a_receiver_that_caches_its_mappings(cuda):
    sender, receiver, sent, received = run_ranks(cuda, "receiver_caches")
    assert sent == "No leaks." or sent.startswith("Churn")
    assert received.startswith("Leak") and "48 MiB in 24 " in received
    keeps = (
        f"The sender, process {sender}, freed these, and process {receiver}'s mappings keep them."
    )
    assert keeps in received
    assert not any("Leak" in said for said in run_ranks(cuda, "receiver_caches", "fixed"))


def test_a_sender_that_keeps_what_it_has_sent(cuda):
    _, receiver, sent, received = run_ranks(cuda, "sender_keeps")
    assert sent.startswith("Leak") and "48 MiB in 24 " in sent and "Leak" not in received
    assert f"They were exported to process {receiver}, which is done with them." in sent
    _, receiver, sent, received = run_ranks(cuda, "sender_keeps", "fixed")
    assert sent.startswith("Growing") and f"They were exported to process {receiver}." in sent
    assert received.startswith("Growing") and "still read" in received


@pytest.mark.parametrize(("scenario", "size"), [("lingering", 16), ("half_written", 4100)])
def test_an_address_in_a_structs_padding_does_not_hide_a_last_use(cuda, scenario, size):
    program = Program(cuda, "padding")
    stray = program.run(scenario).report["peak"]["past_use_bytes"]
    real = program.run(scenario, "fixed").report["peak"]["past_use_bytes"]
    assert stray - real == size * MIB


@pytest.mark.no_asan("that build's checker of the accounts visits every block")
def test_gpuleak_leaves_no_old_address_for_a_kernels_unset_struct(cuda):
    program = Program(cuda, "padding")
    pile = program.run("left_on_the_stack").report.site_at(program.source, "kept")["pile"]
    assert (pile["kept"]["count"], pile["unused"]["count"]) == (600, 600)


def test_each_later_peak_starts_the_timeline_again(cuda):
    peak = Program(cuda, "peaks").run("one_after_another").report["peak"]
    assert [(it["bytes"], it["count"]) for it in peak["largest"]] == [(128 * MIB, 1), (MIB, 1)]


def test_a_block_that_was_released_just_before_a_failure_is_no_part_of_it(gpuleak, cuda):
    run = gpuleak.run(Program(cuda, "peaks").path, "released_before_the_failure")
    assert [it["bytes"] for it in run.report["out_of_memory"]["largest"]] == [16 * MIB, MIB]
