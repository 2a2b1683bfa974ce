"""The JSON report: its schema, its round trip, and what the reader makes of other files."""

import copy
import json
import os
import random

import pytest
from report_schema import SCHEMA, check_schema, validator
from stored import (
    AWKWARD,
    FIXTURE,
    FORMATS,
    KIB,
    MIB,
    as_report,
    awkward_report,
    frame,
    render,
    report,
    run_server,
    save,
    site,
)

pytestmark = [pytest.mark.quick, pytest.mark.asan]

SMALL = report([site([frame("caf\u00e9_\U0001f680", 7), frame("main", 30)], count=3)])


def refusal(gpuleak, content):
    path = content if isinstance(content, os.PathLike) else save(gpuleak, content)
    run = gpuleak.cli("report", path)
    assert (run.status, run.stdout) == (2, "")
    assert len(run.stderr.splitlines()) == 1 and str(path) in run.stderr
    return run.stderr


def changed(path, value):
    """SMALL with another value at a path of keys."""
    parent = made = copy.deepcopy(SMALL)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return made


def test_the_published_schema_is_that_of_the_code(gpuleak):
    writer = gpuleak.build_dir / "src" / "tool" / "model" / "report-schema"
    if not writer.exists():
        pytest.skip("the schema's writer is only in a build folder")
    assert gpuleak.run(writer, "schema.json", preload=False).status == 0
    written = (gpuleak.folder / "schema.json").read_text()
    assert written == SCHEMA.read_text(), "run: ninja -C build update-schema"


def test_the_schema_takes_a_whole_report_and_refuses_a_wrong_one(gpuleak):
    jsonschema = pytest.importorskip("jsonschema")
    validator().check_schema(validator().schema)
    check_schema(run_server(gpuleak).report, whole=True)
    check_schema(SMALL, whole=True)
    for path, value in [
        (["format"], 2),
        (["process"], {"pid": 1}),
        (["sites", 0, "verdict"], "leaking"),
        (["sites", 0, "frames", 0, "line"], "7"),
    ]:
        with pytest.raises(jsonschema.ValidationError):
            check_schema(changed(path, value))


def test_a_stored_report_renders_as_the_live_one_did(gpuleak):
    live = {form: gpuleak.folder / f"live.{form}" for form in FORMATS}
    variables = {f"GPULEAK_{form.upper()}": path for form, path in live.items() if form != "text"}
    run_server(gpuleak, *AWKWARD, GPULEAK_OUTPUT=live["text"], **variables)
    for form, path in live.items():
        assert render(gpuleak, form, live["json"]) == path.read_bytes().decode(), form


def test_arguments_stay_text(gpuleak):
    run = run_server(
        gpuleak,
        *AWKWARD,
        b"\xff\xc3(\xed\xa0\x80\xc3\xa9".decode(errors="surrogateescape"),
        GPULEAK_ARGUMENTS=1,
    )
    assert run.json_path.read_bytes().isascii()
    assert run.report["process"]["command"][3:] == [*AWKWARD, "\\xff\\xc3(\\xed\\xa0\\x80\u00e9"]


@pytest.mark.parametrize(
    ("name", "word", "forms"),
    [
        ("format-1.json", "denoise", FORMATS),
        ("format-1-with-piles.json", "keeps 4 MiB in 16 buffers", ["text", "html"]),
    ],
)
def test_a_report_of_format_1_opens_for_ever(gpuleak, name, word, forms):
    def keeps(new, old):
        if isinstance(old, dict):
            return all(keeps(new[name], value) for name, value in old.items())
        if isinstance(old, list):
            return len(new) >= len(old) and all(map(keeps, new, old))
        return new == old

    fixture = FIXTURE.with_name(name)
    outputs = {form: render(gpuleak, form, fixture) for form in FORMATS}
    assert keeps(as_report(gpuleak, outputs["json"]), json.loads(fixture.read_text()))
    assert all(word in outputs[form] for form in forms)


def test_the_contract_alone_is_enough(gpuleak):
    library = frame("allocate", 0, "", module="/usr/lib/libblas.so")
    sites = [
        site([library, frame("main", 30)], count=3, verdict="growing"),
        site([], kind="pinned", api="cudaHostAlloc", memory="host"),
        site([frame("step", 2, "a.py", language="python")], kind="event", size=0),
    ]
    path = save(gpuleak, report(sites, findings=[{"type": "churn", "site": 1}, {"type": "held"}]))
    outputs = {form: render(gpuleak, form, path) for form in FORMATS}
    read = as_report(gpuleak, outputs["json"])
    assert [each["memory"] for each in read["sites"]] == ["device", "host", "none"]
    assert [each["user_frame"] for each in read["sites"]] == [1, None, 0]
    assert (read["totals"]["live_bytes"], read["totals"]["live_count"]) == (4 * MIB, 5)
    assert [finding.get("site") for finding in read["findings"]] == [1, None]
    assert "app.c:30" in outputs["text"] and "growing" in outputs["text"]


def test_fields_and_kinds_of_later_versions_are_passed_over(gpuleak):
    later = changed(["sites", 0, "colour"], {"a": [1, None]})
    later.update(notes=[{"a": 1}, []], weather="fine")
    assert render(gpuleak, "json", save(gpuleak, later)) == render(
        gpuleak, "json", save(gpuleak, SMALL)
    )
    path = save(gpuleak, changed(["sites", 0, "kind"], "tensor-map"))
    read = as_report(gpuleak, render(gpuleak, "json", path))
    assert read["sites"][0]["kind"] == "handle" and "does not know" in read["remarks"][0]


def test_64_bit_values_survive(gpuleak):
    made = report([site([frame("f", offset="0xffffffffffffff01")], size=2**63 - 1)])
    made["findings"] = [{"type": "allocation-failure"}]
    read = as_report(gpuleak, render(gpuleak, "json", save(gpuleak, made)))
    assert read["sites"][0]["live_bytes"] == 2**63 - 1
    assert read["sites"][0]["frames"][0]["offset"] == "0xffffffffffffff01"
    for huge in (2**64 - 1, float(2**64)):
        made["findings"][0]["bytes"] = huge
        read = as_report(gpuleak, render(gpuleak, "json", save(gpuleak, made)))
        assert read["findings"][0]["bytes"] == 2**64


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(gpuleak, encoding):
    text = json.dumps(SMALL, indent="\t", sort_keys=True, ensure_ascii=False)
    saved = save(gpuleak, f"\n {text}\n\n".replace("\n", "\r\n").encode(encoding), "saved.json")
    assert render(gpuleak, "json", saved) == render(gpuleak, "json", save(gpuleak, SMALL))


def test_a_report_comes_through_a_pipe(gpuleak):
    path = save(gpuleak, report([site([frame("f", n)], size=KIB) for n in range(1, 1000)]))
    script = 'cat "$1" | "$0" report --format folded -'
    run = gpuleak.run("sh", "-c", script, gpuleak.command, path, preload=False)
    assert run.stdout == render(gpuleak, "folded", path)


def test_every_cut_is_called_truncated(gpuleak):
    whole = json.dumps({**SMALL, "time": -1.5e-3}).encode()
    for length in [*range(0, len(whole), 7), *range(len(whole) - 12, len(whole))]:
        assert "truncated" in refusal(gpuleak, whole[:length]), whole[:length]
    assert "truncated" in refusal(gpuleak, whole[:200] + bytes(4096))


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"gpuleak: 3 MiB is live\n", "not a gpuleak report"),
        (b"\x1f\x8b\x08\x00", "not a gpuleak report"),
        ([SMALL], "not a gpuleak report"),
        ({"sites": ["a.example"], "name": "x"}, 'not a gpuleak report: it has no "format"'),
        ({"format": "png"}, "not a gpuleak report"),
        ({"format": 1}, 'not a gpuleak report: it has no "totals"'),
        (changed(["format"], 2), "too new: it has format 2"),
        ({"sites": {"of": "another shape"}, "format": 3}, "too new: it has format 3"),
        (b'{"format": 1,\n\n"sites": [{"api" 1}]}', "not valid JSON at line 3"),
        (b'{"format": 1,\n}', "not valid JSON at line 2"),
        (json.dumps(SMALL).encode() * 2, "more follows the report"),
        (b'{"format": 1, "sites": [], "sites": []}', "duplicate object key near '\"sites\"'"),
        (changed(["sites", 0, "live_bytes"], -1), "sites[0].live_bytes is out of range: -1"),
        (changed(["sites", 0, "live_count"], 1.5), "sites[0].live_count should be a whole number"),
        (
            changed(["sites", 0, "frames", 1, "file"], 3),
            "sites[0].frames[1].file should be a string",
        ),
        (changed(["sites", 0, "frames"], None), "sites[0].frames is missing"),
        (changed(["totals", "peak_bytes"], None), "totals.peak_bytes is null"),
        (changed(["totals", "dropped"], None), "totals.dropped is null"),
        (changed(["blind_spots"], None), "blind_spots is null"),
        (changed(["sites", 0, "verdict"], "\x1b[2J"), 'sites[0].verdict is "\\x1b[2J"'),
        (changed(["sites", 0, "device"], 0), "sites[0].device is not an index"),
        (changed(["sites", 0, "user_frame"], 2), "sites[0].user_frame is not an index"),
        (changed(["sites", 0, "holds"], [{"holder": -1}]), "holder that is not an index"),
        (changed(["sites", 0, "handovers"], [{"next": 1}]), "next that is not an index"),
        (changed(["sites", 0, "survivors"], [{"device": 0}]), "device that is not an index"),
        (changed(["findings"], [{"type": "held", "site": 1}]), "findings[0].site is not an index"),
        (changed(["findings"], [{"type": "held", "holder": 9}]), "holder is not an index"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(gpuleak, content, cause):
    assert cause in refusal(gpuleak, content)


def test_the_limits(gpuleak):
    assert "limit is 2048 levels" in refusal(gpuleak, b'{"format": 1, "a": ' + b"[" * 100_000)
    sparse = save(gpuleak, SMALL)
    os.truncate(sparse, (4 << 30) + 1)
    assert "is 4 GiB" in refusal(gpuleak, sparse)
    sparse.unlink()


def test_awkward_text_stays_text(gpuleak):
    path = save(gpuleak, awkward_report())
    read = as_report(gpuleak, render(gpuleak, "json", path))
    assert [each["frames"][0]["function"] for each in read["sites"]] == AWKWARD


def containers(value):
    if isinstance(value, (dict, list)) and value:
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from containers(child)


def mutate(rng, whole):
    """Mostly keeps a value's type, so that the report gets past the reader to the renderers."""
    made = json.loads(whole)
    places = [
        (parent, key)
        for parent in containers(made)
        for key in (parent if isinstance(parent, dict) else range(len(parent)))
        if not isinstance(key, int) or rng.random() < 0.1
    ]
    extremes = {
        int: [0, 0, 1, 2**31 - 1],
        float: [0.0, -1.0, 1e-300, 1e308],
        str: ["", "x" * 5000, *AWKWARD],
        bool: [True, False],
        list: [[]],
    }
    fragile = {"format", "holder", "next", "site", "device", "user_frame", "frames", "sites"}
    fragile |= {"devices", "kind", "memory", "owner", "verdict", "language", "offset", "handle"}
    for parent, key in rng.sample(places, rng.choice([3, 30, 200])):
        if rng.random() < 0.003:
            parent[key] = rng.choice([None, -1, 2**40, "", {}, [[]]])
        elif "bytes" in str(key) and type(parent[key]) is int:
            parent[key] = rng.choice([0, 1, 2**63 - 1])
        elif key not in fragile | {"type", "reason"}:
            parent[key] = rng.choice(extremes.get(type(parent[key]), [parent[key]]))
    content = bytearray(json.dumps(made).encode())
    if rng.random() < 0.2:
        content[rng.randrange(len(content))] = rng.randrange(256)
    return bytes(content)


def test_fuzzed_reports_are_refused_or_rendered(gpuleak):
    rng = random.Random(int(os.environ.get("FUZZ_SEED", "1")))
    rounds, accepted = int(os.environ.get("FUZZ_ROUNDS", "30")), 0
    for _ in range(rounds):
        path = save(gpuleak, mutate(rng, FIXTURE.read_text()))
        if gpuleak.cli("report", "--verbose", path).status != 0:
            refusal(gpuleak, path)
            continue
        accepted += 1
        commands = [["report", "--format", form, path] for form in FORMATS]
        for form in ("text", rng.choice(FORMATS)):
            commands.append(["diff", "--format", form, FIXTURE, path])
            commands.append(["report", "--format", form, FIXTURE, path])
        for command in commands:
            run = gpuleak.cli(*command)
            assert (run.status, run.stderr) == (0, ""), command
            assert "\x1b" not in run.stdout
            if "json" in command:
                json.loads(run.stdout)
    assert accepted > rounds / 3
