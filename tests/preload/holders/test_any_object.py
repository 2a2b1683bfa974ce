"""Holders in Python programs that use no class that the search knows."""

import pytest
from harness import line_of, source_path
from interpreters import ENVIRONMENT, python, python_headers, python_with
from real_libraries import idle_libraries


def run_on(gpuleak, interpreter, program, *arguments, **variables):
    words = [interpreter, source_path(program), *arguments]
    run = gpuleak.run(*words, GPULEAK_MIN_LEAK="16K", **ENVIRONMENT, **variables)
    assert run.status == 0, run.stderr
    return run


def piles(run, program, markers):
    return {
        marker: max(run.report.sites_at(program, marker), key=lambda s: s["pile"]["top"]["count"])
        for marker in markers
    }


def paths(sites):
    return {marker: [h["path"] for h in site["kept_by"][:1]] for marker, site in sites.items()}


@pytest.mark.parametrize("name", ["system", "conda-3.8", "conda-3.14"])
@pytest.mark.parametrize("thread", ["main", "worker"])
def test_bare_handles_have_holders(gpuleak, name, thread):
    program = "any_object.py"
    expected = {
        "integer": ["integers[*]"],
        "pointer": ["pointers[*]"],
        "structure": ["structures[*]"],
        "owned": ["images[*].handle"],
        "array": ["table[*]"],
        "key": ["stage.seen[*]"],
        "overwritten": ["stage.output"],
        "forgotten": [],
    }
    run = run_on(gpuleak, python(name), program, thread)
    sites = piles(run, program, expected)
    assert paths(sites) == expected
    assert sites["overwritten"]["kept_by"][0]["cause"] == "overwritten"
    assert sites["integer"]["filled_at"]["line"] == line_of(program, "filled")
    assert sites["integer"]["advice"].endswith("each also needs a call of clReleaseMemObject.")
    # Its __del__ releases it, so a call of the user's would be a second release.
    assert sites["owned"]["advice"].endswith("or limit the container.")
    holder = sites["key"]["kept_by"][0]
    assert (holder["language"], holder["root"], holder["name"]) == ("python", "global", "stage")
    assert holder["steps"] == [{"type": "member", "name": "seen"}, {"type": "item", "name": ""}]


def test_objects_of_unknown_native_classes_have_holders(gpuleak):
    program = "unknown_classes.py"
    expected = {
        "object_array": ["grid[*]"],
        "parts": ["records[*]"],
        "queue": ["queues[*]"],
        "svm": ["shared[*]"],
        "view": ["views[*]"],
        "module": ["store.Shelf.items[*]"],
    }
    run = run_on(gpuleak, python_with("system", "pyopencl"), program)
    assert paths(piles(run, program, expected)) == expected


def run_with_results(gpuleak, program, *arguments):
    interpreter = python("system")
    flags = ["-shared", "-fPIC", f"-I{python_headers(interpreter)}", "-lOpenCL"]
    module = gpuleak.compile("native_results.c", *flags, name="results.so")
    return run_on(gpuleak, interpreter, program, *arguments, PYTHONPATH=module.parent)


def test_a_long_chain_of_pointers_to_one_block_of_a_pile_is_no_holder(gpuleak):
    program = "far_pointer.py"
    site = piles(run_with_results(gpuleak, program), program, ["lost"])["lost"]
    assert (site["leak"], site["kept_by"]) == (True, [])


@pytest.mark.parametrize("seed", range(24))
def test_each_instance_of_a_native_class_gets_its_own_block(gpuleak, seed):
    program = "native_results.py"
    run = run_with_results(gpuleak, program, str(seed))
    holders = piles(run, program, ["kept"])["kept"]["kept_by"]
    assert [(it["path"], it["count"]) for it in holders] == [("history[*]", 75), ("rejects[*]", 25)]


@pytest.mark.parametrize(
    ("what", "opening", "ending"),
    [
        ("launches", "Leak: profiler.launches[*] keeps 200 events", "limit the container."),
        ("copies", "Leak: profiler.copies[*] keeps 200 events", "limit the dict."),
        ("kernels", "Leak: profiler.kernels[*] keeps 200 kernels", "limit the container."),
        ("programs", "Leak: profiler.programs[*]._prg keeps 200 programs", "limit the container."),
        ("recent", "Growing: profiler.recent[*] keeps 200 events", "its bound of 1,000 entries."),
        ("from arrays", "Leak: profiler.launches[*] keeps 200 events", "limit the container."),
        ("in arrays", "No leaks.", ""),
        ("added to arrays", "No leaks.", ""),
        ("appended to an array", "Leak: result keeps 200 events", ""),
        ("last", "No leaks.", ""),
        ("none", "No leaks.", ""),
    ],
)
def test_opencls_objects_without_a_size_have_holders(gpuleak, what, opening, ending):
    run = run_on(gpuleak, python_with("system", "pyopencl"), "without_a_size.py", what)
    (said,) = run.report["diagnosis"]
    assert said.startswith(opening), said
    assert said.endswith(ending), said


@pytest.mark.parametrize(
    ("what", "searches", "conclusion"),
    [
        ("from arrays by stage", 1, "leak"),
        ("from arrays", 0, "growing"),
        ("in arrays", 0, "set-up"),
    ],
)
def test_events_are_their_arrays_only_where_they_were_found(gpuleak, what, searches, conclusion):
    program, interpreter = "without_a_size.py", python_with("system", "pyopencl")
    run = run_on(gpuleak, interpreter, program, what, GPULEAK_HOLDERS=searches)
    site = piles(run, program, ["fill"])["fill"]
    assert site["conclusion"] == conclusion, run.stderr


def test_a_holder_is_not_given_the_events_of_others(gpuleak):
    run = run_on(gpuleak, python_with("system", "pyopencl"), "without_a_size.py", "by stage")
    (said,) = run.report["diagnosis"]
    assert said.startswith("Leak: forward[*] keeps at least 150 of 200 events"), said


def test_opencvs_gpumat_and_a_view_of_one_have_holders(gpuleak):
    program = "gpu_mats.py"
    run = gpuleak.run(
        python_with("system", "cv2"), source_path(program), LD_LIBRARY_PATH=idle_libraries(gpuleak)
    )
    assert run.status == 0, run.stderr
    expected = {"whole": ["frames[*]"], "part": ["regions[*]"]}
    assert paths(piles(run, program, expected)) == expected


WINDOW = """
handles = []
def add(handle, release):
    handles.append(handle)
    if len(handles) > 40:
        release(handles.pop(0))
"""


@pytest.mark.parametrize(
    ("owner", "path", "conclusion"),
    [("library", "window.handles[*]", "cache"), ("cycle", "Job.handle", "leak")],
)
def test_garbage_that_has_a_handles_number_yields_to_a_library(gpuleak, owner, path, conclusion):
    packages = gpuleak.folder / "site-packages"
    packages.mkdir()
    (packages / "window.py").write_text(WINDOW)
    run = gpuleak.run(
        python("system"), source_path("noted_in_garbage.py"), owner, PYTHONPATH=packages
    )
    site = max(run.report["sites"], key=lambda site: site["pile"]["top"]["count"])
    assert (site["kept_by"][0]["path"], site["conclusion"]) == (path, conclusion), run.stderr
