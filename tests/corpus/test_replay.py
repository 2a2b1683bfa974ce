"""What the corpus's GPU programs did on an NVIDIA GPU, judged again without one."""

import json
import lzma
from pathlib import Path

import pytest
from corpus import programs
from harness import Report

pytestmark = [pytest.mark.quick, pytest.mark.asan]


RECORDED = Path(__file__).with_name("recorded")

# Of programs that are not in the corpus, only the recordings are kept. Any other of them opens with
# "Leak" if its name does, and otherwise with neither word.
GROWING = """fine_flax_optax fine_generate_once_with_scores fine_page_table fine_replay_just_started
    fine_scalar_losses_for_a_running_mean fine_trainer_predict leak_queue_drained
    leak_torchmetrics_not_reset"""


def judged_again(gpuleak, recorded):
    return replay(gpuleak, lzma.decompress(recorded.read_bytes()))


def replay(gpuleak, stored):
    gpuleak.json_path.write_bytes(stored)
    run = gpuleak.run(gpuleak.build_dir / "tests" / "replay", gpuleak.json_path, preload=False)
    assert run.status == 0, run.stderr
    return Report(json.loads(run.stdout))


@pytest.mark.parametrize("file", sorted(it.name for it in RECORDED.glob("outside/*.xz")))
def test_the_opening_of_an_outside_program(gpuleak, file):
    name = file.partition(".")[0]
    said = judged_again(gpuleak, RECORDED / "outside" / file)["diagnosis"]
    word = "Growing" if name in GROWING.split() else "Leak" if name.startswith("leak") else None
    words = [it for sentence in said for it in ("Leak", "Growing") if sentence.startswith(it)]
    assert next(iter(words), None) == word, said


@pytest.mark.parametrize("program", programs("gpu"), ids=str)
def test_the_answer_to_a_recorded_history(gpuleak, program):
    program.check_report(judged_again(gpuleak, RECORDED / f"{program.name}.json.xz"))


def test_a_search_after_a_rise_does_not_make_it_look_like_a_set_up(gpuleak):
    """Recorded on PoCL: the rise took 123 ms, and a search that followed it 69 ms."""
    said = judged_again(gpuleak, RECORDED / "search_after_the_rise.json.xz")["diagnosis"]
    assert said[0].startswith("Growing: listeners[*]"), said


def test_a_last_block_that_may_be_a_healthy_one_makes_an_uneven_size_inexact(gpuleak):
    """34 uploads failed, and the program ended with one that did not."""
    said = judged_again(gpuleak, RECORDED / "leak_failed_upscales_keep_tracebacks.json.xz")
    assert "about 78.5 MiB in 35 tensors" in said["diagnosis"][0]


@pytest.mark.parametrize(
    "name",
    [
        "healthy_catalogue_duplicates",
        "healthy_duplicate_ticket_search",
        "healthy_retrieval_recall_needs_whole_gallery",
        "healthy_scalar_losses_fetched_at_end",
        "healthy_training_curve_kept_on_device",
        "healthy_vit_photo_index_built_once_for_lookups",
    ],
)
def test_results_that_are_joined_in_the_end_are_not_growing(gpuleak, name):
    assert judged_again(gpuleak, RECORDED / f"{name}.json.xz")["diagnosis"][0] == "No leaks."


@pytest.mark.parametrize(
    "name", ["healthy_accelerate_thaws_six_blocks_in_turn", "healthy_blocks_thawed_one_per_stage"]
)
def test_an_optimizers_state_that_comes_in_stages_is_not_growing(gpuleak, name):
    assert judged_again(gpuleak, RECORDED / f"{name}.json.xz")["diagnosis"][0] == "No leaks."


def test_blocks_that_stray_addresses_named_count_with_their_leak(gpuleak):
    """Each of 30 requests keeps the keys and values of 12 layers."""
    said = judged_again(gpuleak, RECORDED / "outside" / "leak_generate_sessions.json.xz")
    assert "144 MiB in 720 tensors" in said["diagnosis"][0]


@pytest.mark.parametrize(
    "name", ["healthy_cleanup_deferred_during_burst", "healthy_option_batches_with_deferred_frees"]
)
def test_what_waits_in_numbas_queue_is_not_for_the_user_to_free(gpuleak, name):
    first = judged_again(gpuleak, RECORDED / f"{name}.json.xz")["diagnosis"][0]
    assert first.endswith("cuda.defer_cleanup(): leave that block now and then."), first


def test_streams_get_no_advice_that_is_for_arrays_or_bare_addresses(gpuleak):
    said = judged_again(gpuleak, RECORDED / "leak_pulsar_stream_per_block.json.xz")["diagnosis"]
    assert said[0].endswith("Take each one out when it is done with, or limit the container."), said


@pytest.mark.parametrize(
    ("bound", "opening", "ending"),
    [(1000, "Growing", "entries, about 545 MiB."), (1000000, "Leak", "would not fit: lower that.")],
)
def test_a_bound_on_streams_is_weighed_by_the_drivers_bytes(gpuleak, bound, opening, ending):
    """The driver took 218 MiB for 400 streams. Their list had 255 at the last search."""
    recorded = RECORDED / "leak_pulsar_stream_per_block.json.xz"
    report = json.loads(lzma.decompress(recorded.read_bytes()))
    for site in report["sites"]:
        for holder in site["kept_by"]:
            holder.update(bound=bound, length=255)
    said = replay(gpuleak, json.dumps(report).encode())["diagnosis"][0]
    assert said.startswith(f"{opening}: streams[*].ptr"), said
    assert said.endswith(ending), said


def test_numbas_queue_sets_no_bound_on_an_array_that_is_ever_larger(gpuleak):
    said = judged_again(gpuleak, RECORDED / "leak_snowplough_spray_dead_particles.json.xz")
    assert "but its entries are ever larger" in said["diagnosis"][0]


def test_an_optimizer_that_stays_in_use_is_not_only_to_be_let_go_of(gpuleak):
    said = judged_again(gpuleak, RECORDED / "leak_splat_optimizer_keeps_old_state.json.xz")
    assert "delete the state of one that you replace" in said["diagnosis"][0]
