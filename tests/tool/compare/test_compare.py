"""`gpuleak diff`, and `gpuleak report` on the reports of many ranks."""

import random
import statistics

import pytest
from harness import line_of, source_path
from stored import (
    FORMATS,
    KIB,
    MIB,
    as_report,
    awkward_report,
    frame,
    output_of,
    render,
    report,
    run_server,
    save,
    site,
)

pytestmark = [pytest.mark.quick, pytest.mark.asan]

SERVER = "video_server.c"


def save_both(gpuleak, before, after):
    return save(gpuleak, report(before, pid=1), "a.json"), save(
        gpuleak, report(after, pid=2), "b.json"
    )


def diff_report(gpuleak, *paths):
    return as_report(gpuleak, output_of(gpuleak, "diff", "--format", "json", *paths))


def changes(gpuleak, before, after):
    """The change in count at the innermost line of each site."""
    sites = diff_report(gpuleak, *save_both(gpuleak, before, after))["sites"]
    return sorted((each["frames"][0]["line"], each["count_change"]) for each in sites)


def in_main(line, count=1, size=MIB, **more):
    return site([frame("main", line, **more)], count, size)


def test_sites_match_across_a_rebuild_that_moves_every_line(gpuleak):
    before = run_server(gpuleak, frames=100).json_path.rename(gpuleak.folder / "before.json")
    moved = gpuleak.folder / SERVER
    moved.write_text(
        "\n" * 7 + "int padding(int n) { return n * n; }\n" + source_path(SERVER).read_text()
    )
    after = gpuleak.run(gpuleak.compile(moved, "-lOpenCL", name="rebuilt"), 300, 200)
    diff = diff_report(gpuleak, before, after.json_path)
    assert len(diff["sites"]) == len(after.report["sites"])
    changed = [(each["kind"], each["bytes_change"], each["count_change"]) for each in diff["sites"]]
    assert changed[:2] == [("buffer", 200 * 256 * KIB, 200), ("event", 0, 200)]
    assert all(change[1:] == (0, 0) for change in changed[2:])
    held = [diff["sites"][finding["site"]] for finding in diff.findings("held")]
    assert 4 * MIB in [each["live_bytes"] for each in held]

    text = output_of(gpuleak, "diff", before, after.json_path)
    assert "grew by 50 MiB" in text and "2 sites grew, and 0 shrank" in text
    assert f"denoise ({SERVER}:{line_of(SERVER, 'leak') + 8})" in text
    assert "load_weights" not in text


def test_a_call_that_takes_the_line_of_another(gpuleak):
    before = [in_main(10, 1), in_main(11, 50), in_main(12, 7)]
    after = [in_main(11, 1), in_main(12, 80), in_main(13, 7)]
    assert changes(gpuleak, before, after) == [(11, 0), (12, 30), (13, 0)]


def test_a_new_call_among_moved_ones(gpuleak):
    before = [in_main(10, 2, KIB), in_main(11, 3, MIB)]
    after = [in_main(10, 9, 64), in_main(11, 2, KIB), in_main(12, 3, MIB)]
    assert changes(gpuleak, before, after) == [(10, 9), (11, 0), (12, 0)]


def test_two_runs_of_one_build_that_took_other_paths(gpuleak):
    def at(line):
        return in_main(line, line, offset=hex(line))

    assert changes(gpuleak, [at(10), at(20)], [at(20), at(30)]) == [(10, -10), (20, 0), (30, 30)]


def test_the_callers_of_one_helper_stay_apart(gpuleak):
    def through(caller, line):
        return site([frame("helper", line), frame(caller)], 4)

    assert changes(gpuleak, [through("blur", 1)], [through("sharpen", 2)]) == [(1, -4), (2, 4)]


def test_an_upgraded_library_and_a_stripped_one(gpuleak):
    def under(function, offset, count):
        inner = frame(function, 0, "", module="/usr/lib/libdnn.so", offset=offset)
        return [site([inner, frame("main", 5)], count)]

    assert changes(gpuleak, under("old_name", "0x10", 1), under("new_name", "0x20", 3)) == [(0, 2)]
    assert changes(gpuleak, under("", "0x10", 1), under("", "0x20", 3)) == [(0, 2)]


def test_random_edits_never_confuse_sites_of_different_sizes(gpuleak):
    rng = random.Random(6)
    before, after, expected = [], [], []
    for function in map("f{}".format, range(40)):
        old_line = new_line = 0
        for size in rng.sample(range(1, 1000), 8):
            old_line += rng.randint(1, 3)
            new_line += rng.randint(1, 3)
            old, new = rng.randint(1, 9), rng.randint(1, 9)
            before.append(site([frame(function, old_line)], old, size))
            if function < "f3" and rng.random() < 0.2:
                new = 0
            else:
                after.append(site([frame(function, new_line)], new, size))
            expected.append((function, (new - old) * size))
    rng.shuffle(after)
    sites = diff_report(gpuleak, *save_both(gpuleak, before, after))["sites"]
    found = [(each["frames"][0]["function"], each["bytes_change"]) for each in sites]
    assert sorted(found) == sorted(expected)


def test_thousands_of_sites_in_one_function(gpuleak):
    before = [in_main(line) for line in range(2, 3002, 2)]
    assert {
        count for _, count in changes(gpuleak, before, [in_main(n) for n in range(4, 3004, 2)])
    } == {0}
    assert [it for it in changes(gpuleak, before, [*before, in_main(7)]) if it[1]] == [(7, 1)]


def test_the_text_of_a_diff(gpuleak):
    def events(count):
        return site([frame("wait", 3)], count, 0, api="clCreateUserEvent", kind="event")

    before = [in_main(10, 2), site([frame("old")], 1, KIB), events(1)]
    after = [in_main(12, 5), events(1001)]
    assert output_of(gpuleak, "diff", *save_both(gpuleak, before, after)).splitlines()[3:] == [
        "Live memory grew by 3 MiB, from 2 MiB to 5 MiB. 2 sites grew, and 1 shrank.",
        "The peak went from 2 MiB to 5 MiB.",
        "",
        "Grew, most first:",
        "      +3 MiB  clCreateBuffer buffer at main (app.c:12)",
        "              2 MiB -> 5 MiB, 2 -> 5 live (+3); was at line 10; steady",
        "      +1,000  clCreateUserEvent event at wait (app.c:3)",
        "              1 -> 1,001 live (+1,000); steady",
        "",
        "Shrank, most first:",
        "      -1 KiB  clCreateBuffer buffer at old (app.c:1)",
        "              1 KiB -> 0 B, 1 -> 0 live (-1); the site is gone",
    ]
    same = output_of(gpuleak, "diff", *save_both(gpuleak, before, before))
    assert same == "gpuleak: Live memory stayed at 2 MiB. No site changed.\n"


def save_rank(gpuleak, rank, sites, size=None, **more):
    made = report(sites, pid=1000 + rank, rank=rank, **more)
    made["process"]["rank_count"] = size
    return save(gpuleak, made, f"rank-{rank}-{more.get('time', 0)}.json")


def test_512_ranks_fit_on_one_screen(gpuleak):
    rng = random.Random(512)
    missing = [0, 100, 101, 102, 511]
    halos = {rank: rng.randint(90, 110) for rank in range(512) if rank not in missing}
    halos[317] = 4000
    paths = []
    for rank, count in halos.items():
        sites = [site([frame("halo", 40)], count, verdict="growing" if rank == 317 else "steady")]
        sites += [site([frame(f"field{n}", n)], size=n * MIB) for n in range(1, 20)]
        sites += [site([frame("gather", 9)], size=KIB)] * (rank == 8)
        paths.append(
            save_rank(gpuleak, rank, sites, 512, reason="abrupt" if rank == 317 else "exit")
        )
    rng.shuffle(paths)

    merged = as_report(gpuleak, render(gpuleak, "json", *paths))
    job, halo = merged["job"], merged["sites"][0]
    assert (job["process_count"], job["missing"], job["outliers"]) == (507, missing, [317])
    assert halo["live_count"] == sum(halos.values()) and halo["verdict"] == "growing"
    median = statistics.median(halos.values())
    assert halo["spread"]["count"] == {"min": 90, "median": median, "max": 4000}
    assert [each["spread"]["outliers"] for each in merged["sites"]] == [[317], [8]] + [[]] * 19

    text = output_of(gpuleak, "report", *paths)
    assert len(text.splitlines()) <= 24 and max(map(len, text.splitlines())) <= 100
    assert "no report from ranks 0, 100-102, 511." in text
    assert (
        "is growing on rank 317." in text
        and "(killed, crashed, _exit or exec) on rank 317." in text
    )
    rows = [" ".join(line.split()) for line in text.splitlines()]
    assert f"90 MiB {median} MiB 3.9 GiB clCreateBuffer buffer at halo (app.c:40)" in rows
    assert "0 B 0 B 1 KiB clCreateBuffer buffer at gather (app.c:9)" in rows
    assert "field1 " not in text and "field1 " in output_of(gpuleak, "report", "--verbose", *paths)


def test_the_latest_report_of_a_process_counts(gpuleak):
    old = save_rank(gpuleak, 0, [in_main(1, 100), in_main(2)], time=5, blind_spots=["stale"])
    new = save_rank(gpuleak, 0, [in_main(1, 1)], time=9)
    other = save_rank(gpuleak, 1, [in_main(1, 2)])
    for paths in ([old, new, other], [new, other, old]):
        merged = as_report(gpuleak, render(gpuleak, "json", *paths))
        (only,) = merged["sites"]
        assert only["spread"]["bytes"] == {"min": MIB, "median": 3 * MIB // 2, "max": 2 * MIB}
        assert (merged["job"]["process_count"], merged["blind_spots"]) == (2, [])


def test_a_merge_keeps_findings_and_blind_spots(gpuleak):
    failure = {"type": "failed-release", "site": 1, "message": "It was freed twice."}
    sites = [in_main(1), in_main(2, 9)]
    paths = [save_rank(gpuleak, rank, sites, findings=[failure] * (rank > 0)) for rank in range(4)]
    paths.append(save_rank(gpuleak, 4, [], blind_spots=["A library went round us."]))
    merged = as_report(gpuleak, render(gpuleak, "json", *paths))
    (finding,) = merged["findings"]
    assert merged["sites"][finding["site"]]["frames"][0]["line"] == 2
    text = render(gpuleak, "text", *paths)
    assert "On ranks 1-3: It was freed twice." in text
    assert "On rank 4: A library went round us." in text
    assert "Standing out: rank 4 (0 B)." in text


def through_layers(*counts):
    """One line of the user's that allocates by a different way through a library for each count."""
    layers = [frame(f"layer{n}", 0, "", module="/usr/lib/libdnn.so") for n in range(len(counts))]
    return [site([layer, frame("main", 5)], count) for layer, count in zip(layers, counts)]


def test_stacks_that_differ_only_in_a_library_read_as_one(gpuleak):
    paths = save_both(gpuleak, through_layers(1, 5), through_layers(4, 3, 2))
    text = output_of(gpuleak, "diff", *paths)
    assert "1 site grew, and 0 shrank" in text and "6 -> 9 live (+3); 3 stacks" in text
    (only,) = as_report(gpuleak, render(gpuleak, "json", *paths))["sites"]
    assert ([each["function"] for each in only["frames"]], only["user_frame"]) == (["main"], 0)
    assert only["spread"]["count"] == {"min": 6, "median": 7, "max": 9}


def test_real_ranks_merge(gpuleak):
    for rank, frames in [(0, 100), (1, 100), (3, 900)]:
        launcher = {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": 5}
        run_server(gpuleak, frames=frames, GPULEAK_JSON="rank-%r.json", **launcher)
    paths = list(gpuleak.folder.glob("rank-*.json"))
    merged = as_report(gpuleak, render(gpuleak, "json", *paths))
    assert (merged["job"]["missing"], merged["job"]["outliers"]) == ([2, 4], [3])
    assert merged.site_at(SERVER, "leak")["spread"]["count"] == {
        "min": 100,
        "median": 100,
        "max": 900,
    }
    assert all("denoise" in render(gpuleak, form, *paths) for form in FORMATS)


def test_awkward_text_is_safe_on_a_terminal(gpuleak):
    awkward, plain = save(gpuleak, awkward_report()), save(gpuleak, report([], pid=1), "plain.json")
    for command in ("diff", "report"):
        text = output_of(gpuleak, command, "--verbose", plain, awkward)
        assert "\\x1b[31mred" in text and "two\\x0alines" in text
        assert all(line.isprintable() for line in text.split("\n"))


def test_a_merge_keeps_what_holds_a_leak(gpuleak):
    program = gpuleak.compile("kept_parts.c", "-lOpenCL")
    for rank in range(2):
        gpuleak.run(program, GPULEAK_JSON="rank-%r.json", OMPI_COMM_WORLD_RANK=rank)
    paths = list(gpuleak.folder.glob("rank-*.json"))
    merged = as_report(gpuleak, render(gpuleak, "json", *paths))
    part, whole = (merged.site_at("kept_parts.c", marker) for marker in ("part", "whole"))
    assert [holder["path"] for holder in part["kept_by"]] == ["parts[*]"]
    assert [merged["sites"][hold["holder"]] for hold in whole["holds"]] == [part]
    assert len(render(gpuleak, "github", *paths).splitlines()) == 1
