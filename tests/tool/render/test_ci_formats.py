"""SARIF, JUnit XML and GitHub's commands put each leak at its line."""

import json
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from harness import ROOT, line_of
from stored import AWKWARD, awkward_report, frame, output_of, render, report, run_server, save, site

pytestmark = pytest.mark.quick

SERVER = "tests/support/programs/video_server.c"


def sarif_results(text):
    (run,) = json.loads(text)["runs"]
    rules = [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert all(rules[result["ruleIndex"]] == result["ruleId"] for result in run["results"])
    return run["results"]


def place_of(result):
    place = result["locations"][0]["physicalLocation"]
    return unquote(place["artifactLocation"]["uri"]), place.get("region", {}).get("startLine")


def junit_cases(text):
    suite = ElementTree.fromstring(text.encode()).find("testsuite")
    for figure, element in [("failures", "failure"), ("errors", "error"), ("skipped", "skipped")]:
        assert int(suite.get(figure)) == len(suite.findall(f"testcase/{element}"))
    assert int(suite.get("tests")) == len({case.get("name") for case in suite}) == len(suite)
    return [*suite]


def github_commands(text):
    found = [re.fullmatch(r"::(\w+) ([^:]*)::(.*)", line) for line in text.split("\n")[:-1]]
    return [
        (level, {k: unquote(v) for k, v in (it.split("=", 1) for it in settings.split(","))}, text)
        for level, settings, text in (each.groups() for each in found)
    ]


def test_a_real_leak_is_at_its_line_in_the_checkout(gpuleak):
    path, line = run_server(gpuleak).json_path, line_of("video_server.c", "leak")
    words = gpuleak.command, "report", path

    def in_the_checkout(*flags):
        return gpuleak.run("env", "-C", ROOT, *words, *flags, preload=False).stdout

    for name in "leaks.sarif", "leaks.xml":
        in_the_checkout("-o", gpuleak.folder / name)
    # On a slow machine, a warning of churn may follow.
    result, *_ = sarif_results((gpuleak.folder / "leaks.sarif").read_text())
    assert (result["ruleId"], result["level"], place_of(result)) == (
        "leak",
        "error",
        (SERVER, line),
    )
    assert result["properties"] == {"bytes": 200 << 18, "count": 200}
    case, *_ = junit_cases((gpuleak.folder / "leaks.xml").read_text())
    assert (case.get("file"), case.get("line")) == (SERVER, str(line))
    (level, settings, text), *_ = github_commands(in_the_checkout("-f", "github"))
    assert (level, settings["file"], settings["line"]) == ("error", SERVER, str(line))
    assert text == result["message"]["text"] == case.find("failure").text.split("\n")[0]
    assert "50 MiB in 200 buffers" in text


def test_files_are_found_in_a_checkout_that_has_moved(gpuleak):
    for name in ".git/HEAD", "src/a b.c", "build/.keep":
        (gpuleak.folder / name).parent.mkdir()
        (gpuleak.folder / name).touch()
    sites = [
        site([frame("moved", 3, "/container/build/../src/a b.c")], size=4),
        site([frame("outside", 5, "/opt/lib.c"), frame("caller", 7, "../src/a b.c")], size=3),
        site([frame("elsewhere", 9, "/opt/lib.c")], size=2),
        site([frame("stripped", 0, "", is_user=True)], size=1),
    ]
    path = save(gpuleak, report(sites))
    words = "env", "-C", "build", gpuleak.command, "report", "-f", "sarif", path
    assert [*map(place_of, sarif_results(gpuleak.run(*words, preload=False).stdout))] == [
        ("src/a b.c", 3),
        ("src/a b.c", 7),
        ("file:///opt/lib.c", 9),
        ("file:///bin/app", None),
    ]


def test_only_what_fails_the_gate_is_an_error(gpuleak):
    growing = site([frame("cache", 4)], 9, verdict="growing", conclusion="growing")
    sites = [growing, site([frame("known", 8)], suppressed=True)]
    path = save(gpuleak, report(sites, reason="snapshot"))
    assert [
        (it["ruleId"], it["level"]) for it in sarif_results(render(gpuleak, "sarif", path))
    ] == [("growing", "warning")]
    assert [[part.tag for part in it] for it in junit_cases(render(gpuleak, "junit", path))] == [
        ["system-out"],
        [],
    ]
    blind = save(gpuleak, report([], blind_spots=["deep.so went round us."]))
    assert junit_cases(render(gpuleak, "junit", blind))[0].find("error") is not None
    assert render(gpuleak, "github", blind).startswith("::error title=")
    empty = save(gpuleak, report([]))
    assert junit_cases(render(gpuleak, "junit", empty))[0].find("skipped") is not None
    assert "Nothing was checked" in render(gpuleak, "github", empty)


def test_ranks_are_merged_into_one_result(gpuleak):
    paths = [
        save(gpuleak, report([site([frame("step", 4)])], pid=rank + 1, rank=rank), f"{rank}.json")
        for rank in range(2)
    ]
    (result,) = sarif_results(output_of(gpuleak, "report", "-f", "sarif", *paths))
    assert result["properties"] == {"bytes": 2 << 20, "count": 2}


def test_a_diff_has_no_result_for_a_leak_that_was_fixed(gpuleak):
    before = save(gpuleak, report([site([frame("old", 4)], 9, verdict="growing")]), "before.json")
    after = save(gpuleak, report([site([frame("new", 8)])]), "after.json")
    (result,) = sarif_results(output_of(gpuleak, "diff", "-f", "sarif", before, after))
    assert place_of(result) == ("file:///src/app.c", 8)


def test_users_text_stays_text(gpuleak):
    made = awkward_report()
    more = ["[click](http://example.com)", "100%0A,line=1::stop\n::error::x", "]]>\uffff"]
    made["sites"] += [site([frame(text, 1, text)], advice=text) for text in more]
    path = save(gpuleak, made)
    texts = [it["message"]["text"] for it in sarif_results(render(gpuleak, "sarif", path))]
    for text in AWKWARD:
        assert any(each.endswith(text.replace("{", "{{").replace("}", "}}")) for each in texts)
    assert any(each.endswith(r"\[click\](http://example.com)") for each in texts)

    cases = junit_cases(render(gpuleak, "junit", path))
    assert {part.tag for case in cases for part in case.iter()} <= {
        *("testcase", "failure", "error", "system-out")
    }
    assert {AWKWARD[2], r"two\x0alines\x0d", r"]]>\xef\xbf\xbf"} <= {it.get("file") for it in cases}

    commands = github_commands(render(gpuleak, "github", path))
    assert len(commands) == len(cases) == len(texts)
    assert r"100%0A,line=1::stop\x0a::error::x" in {it[1].get("file") for it in commands}
    assert any(it[2].endswith(r"100%250A,line=1::stop\x0a::error::x") for it in commands)
