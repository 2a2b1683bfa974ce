"""The search for holders changes nothing, stops in time, and says only what it saw and may show."""

import pytest
from harness import source_path
from interpreters import CONDA, ENVIRONMENT, python_with

SECRET = "qzwxpatient"
ENDS = [CONDA[0], "system", CONDA[-1]]
STOPPED = "A search for holders was stopped"


def run_case(gpuleak, case, python="system", **variables):
    words = [python_with(python, "pyopencl"), source_path("searches.py"), case]
    return gpuleak.run(*words, SECRET=SECRET, **ENVIRONMENT, **variables)


def test_garbage_that_shares_a_large_list_is_found(gpuleak):
    report = run_case(gpuleak, "garbage_that_shares_a_list").report
    keeper = report["sites"][0]["kept_by"][0]
    assert (keeper["path"], keeper["cycle"]) == ("Sample.buffer", "Sample.on_done")
    assert keeper["count"] == 2048


def test_a_data_set_does_not_crowd_the_holder_out(gpuleak):
    report = run_case(gpuleak, "beside_a_data_set").report
    assert [(it["path"], it["count"]) for it in report["sites"][0]["kept_by"]] == [
        ("history[*]", 4096)
    ]


def test_a_search_that_stopped_says_so(gpuleak):
    run = run_case(gpuleak, "beside_more_than_can_be_searched")
    assert run.report["sites"][0]["live_count"] == 16
    assert [remark.startswith(STOPPED) for remark in run.report["remarks"]] == [True]
    assert STOPPED in run.stderr


def test_new_garbage_is_found_however_many_other_objects_there_are(gpuleak):
    report = run_case(gpuleak, "garbage_beside_more_than_can_be_searched").report
    assert report["sites"][0]["kept_by"][0]["cause"] == "garbage-cycle"
    assert report["remarks"] == []


def test_the_holder_of_one_block_is_not_given_the_pile(gpuleak):
    run = run_case(gpuleak, "of_the_newest_alone")
    assert run.report["diagnosis"][0].startswith("Leak at searches.py:")
    assert "400 KiB in 100 buffers" in run.report["diagnosis"][0]
    assert " keeps " not in run.stderr


def test_a_holder_is_given_what_it_was_seen_to_keep(gpuleak):
    report = run_case(gpuleak, "that_grew_after_the_search").report
    seen = report["sites"][0]["kept_by"][0]["count"]
    assert 48 <= seen < 100
    assert f"keeps at least {4 * seen} KiB of 400 KiB in 100 buffers" in report["diagnosis"][0]


def test_the_items_of_an_array_of_objects_are_found(gpuleak):
    report = run_case(gpuleak, "in_an_array_of_objects").report
    assert report["diagnosis"][0].startswith("Growing: kept[*][*] keeps 64 KiB in 16 buffers")


@pytest.mark.parametrize(
    ("case", "output"),
    [
        ("under_audit", "[]"),
        ("with_a_patched_class", "[]"),
        ("between_collections", "True"),
        ("while_a_tuple_is_filled", "16"),
    ],
)
@pytest.mark.parametrize("python", ENDS)
def test_the_program_notices_nothing(gpuleak, python, case, output):
    run = run_case(gpuleak, case, python)
    assert (run.status, run.stdout) == (0, output + "\n"), run.stderr
    assert any(site["searched_count"] for site in run.report["sites"])


def test_a_forked_worker_goes_on_sharing_its_parents_pages(gpuleak):
    run = run_case(gpuleak, "in_a_forked_worker")
    assert run.report["sites"][0]["kept_by"][0]["cause"] == "native-code"
    assert int(run.stdout) < 8, "of the 110 MiB that it shares"


@pytest.mark.parametrize(
    ("case", "path"),
    [
        ("as_attribute", "kept[*][*]"),
        ("as_interned_key", "kept[*][*]"),
        ("as_global", "globals()[*][*]"),
        ("as_module", "sys.modules[*].store[*]"),
        ("as_slot", "kept[*][*]"),
        ("as_field", "kept[*][*]"),
        ("as_class", "object.data"),
        ("as_function", "kept[*] <closure of *()>"),
    ],
)
@pytest.mark.parametrize("python", ENDS)
def test_a_name_from_outside_is_in_no_output(gpuleak, python, case, path):
    outputs = {f"GPULEAK_{form}": form for form in ["HTML", "FOLDED", "METRICS"]}
    run = run_case(gpuleak, case, python, **outputs)
    assert run.report["sites"][0]["kept_by"][0]["path"] == path
    files = [file.read_text() for file in gpuleak.folder.iterdir()]
    assert len(files) == 4 and not any(SECRET in text for text in [run.stderr, *files])
