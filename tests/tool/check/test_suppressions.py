"""Suppression files, and the command that writes them."""

import importlib.util
import json
import subprocess
import sys

import pytest
from commands import FAILED, STEPS, gate, steps, stored
from harness import SHARED_PROGRAMS, source_path

pytestmark = [pytest.mark.quick, pytest.mark.asan]

APP = """
#include "opencl_setup.h"
static struct opencl cl;
{padding}
__attribute__((noinline)) void make_buffer(size_t size) {{
    REQUIRE(clCreateBuffer(cl.context, CL_MEM_READ_WRITE, size, NULL, NULL));
}}
{padding}
__attribute__((noinline)) void load_table(void) {{
    {new_in_load_table}
    make_buffer(4096);
    make_buffer(8192);
    puts("loaded");
}}
__attribute__((noinline)) void draw(void) {{
    make_buffer(4096);
    puts("drawn");
}}
int main(void) {{
    cl = opencl_open();
    {new_in_main}
    load_table();
    opencl_close(cl);
}}
"""


def build_app(gpuleak, *flags, padding="", new_in_load_table="", new_in_main=""):
    source = gpuleak.folder / "app.c"
    source.write_text(
        APP.format(padding=padding, new_in_load_table=new_in_load_table, new_in_main=new_in_main)
    )
    program = gpuleak.folder / "app"
    include = f"-I{SHARED_PROGRAMS}"
    subprocess.run(["cc", "-g", include, source, *flags, "-lOpenCL", "-o", program], check=True)
    return program


def adopt(gpuleak, *command):
    """Writes known.supp for what a program leaks today."""
    run = gpuleak.cli("suppress", stored(gpuleak, "today.json", *command), "-o", "known.supp")
    assert run.status == 0, run.stderr
    return (gpuleak.folder / "known.supp").read_text()


def gate_with_rules(gpuleak, *command):
    return gate(gpuleak, "--suppressions", "known.supp", *command)


def unsuppressed_bytes(report):
    return sorted(site["live_bytes"] for site in report.live if not site["suppressed"])


def frame(function="", file="", module="", language="native", line=1):
    return {
        "function": function,
        "file": file,
        "line": line,
        "module": module,
        "language": language,
    }


def store_sites(gpuleak, stacks):
    """A stored report with only the contract's fields, and one leak for each stack."""
    site = {"api": "cudaMalloc", "kind": "device", "allocations": 1, "live_count": 1}
    site.update(verdict="steady", suppressed=False)
    report = {
        "format": 1,
        "reason": "exit",
        "process": {"pid": 1, "command": ["app"], "host": "", "rank": None, "started": ""},
        "totals": {"live_bytes": 0, "peak_bytes": 0},
        "sites": [{**site, "live_bytes": n, "frames": stack} for n, stack in enumerate(stacks, 1)],
        "findings": [],
    }
    (gpuleak.folder / "sites.json").write_text(json.dumps(report))


def apply_rules(gpuleak, content):
    (gpuleak.folder / "known.supp").write_bytes(content)
    return gpuleak.cli("report", "--suppressions", "known.supp", "--format", "json", "sites.json")


def covered(run):
    """The numbers of the suppressed sites of store_sites."""
    assert run.status == 0, run.stderr
    return sorted(s["live_bytes"] for s in json.loads(run.stdout)["sites"] if s["suppressed"])


STACKS = [
    [frame("make", "/src/util.c", "/opt/app"), frame("load_weights", "/src/model.c", "/opt/app")],
    [frame("ns::Pool<int>::grow(unsigned long)", "", "/usr/lib/libpool.so.1")],
    [frame("train_step", "/home/größe/train.py", language="python")],
    [frame("com.example.Filter$Stage.apply", "Filter.java", language="java")],
    [frame("main::{lambda()#1}::operator()() const", "/src/main.cpp", "/opt/app")],
]


@pytest.mark.parametrize(
    ("pattern", "sites"),
    [
        ("weights", [1]),
        ("^load_weights$", [1]),
        ("^weights", []),
        ("load$", []),
        ("LOAD_WEIGHTS", []),
        ("model.c", [1]),
        ("^/opt/app$", [1, 5]),
        ("libpool.so", [2]),
        ("ns::*::grow", [2]),
        ("grow*Pool", []),
        ("unsigned long", [2]),
        ("größe/*.py$", [3]),
        ("Filter$Stage", [4]),
        ("lambda()#1", [5]),
        ("^cudaMalloc$", [1, 2, 3, 4, 5]),
        ("*", [1, 2, 3, 4, 5]),
    ],
)
def test_a_pattern_matches_any_frames_function_file_or_module(gpuleak, pattern, sites):
    store_sites(gpuleak, STACKS)
    assert covered(apply_rules(gpuleak, f"leak:{pattern}\n".encode())) == sites


CLEAN = "leak:^load_weights$\nleak:größe\nleak:never_called\n"
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "no-last-newline": CLEAN.strip().encode(),
    "blank-lines": CLEAN.replace("\n", "\n\n \t\n").encode(),
    "comments": ("# ours\n  #leak:*\n" + CLEAN.replace("\n", "\t# why\n")).encode(),
    "spaces": CLEAN.replace("leak:", " \tleak :\u00a0 ").replace("\n", "  \n").encode(),
    "letter-case": CLEAN.replace("leak", "LEAK", 1).replace("leak", "Leak").encode(),
    "joined-files": CLEAN.replace("leak", "\ufeffleak").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_a_clean_one(gpuleak, form):
    store_sites(gpuleak, STACKS)
    run = apply_rules(gpuleak, SAVED[form])
    assert covered(run) == [1, 3]
    (unused,) = json.loads(run.stdout)["unused_suppressions"]
    assert unused.endswith("never_called")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("load_weights", 'expected leak:PATTERN, not "load_weights"'),
        ("race:worker", 'expected leak:PATTERN, not "race:worker"'),
        ("leaks:x", 'unknown keyword "leaks"; did you mean "leak"?'),
        ("leak:", "the pattern is empty"),
        ("leak: # all", "the pattern is empty"),
        ("site kind=bufer: main", 'unknown kind "bufer"; did you mean "buffer"?'),
        ("site size=big: main", "size= takes a number of bytes"),
        ("site lines=1,,2: main", "lines= takes numbers with commas between them"),
        (
            "site colour=red: main",
            'expected kind=, holder=, bytes=, count=, size= or lines=, not "colour"',
        ),
        ("site: make <-", "the pattern is empty"),
        ("\x1b[2J", 'expected leak:PATTERN, not "\\x1b[2J"'),
    ],
)
def test_a_bad_line_is_named_by_file_and_number(gpuleak, line, message):
    store_sites(gpuleak, STACKS)
    run = apply_rules(gpuleak, f"# ours\r\n\r\n{line}\r\nleak:fine\r\n".encode())
    assert (run.status, run.stderr) == (2, f"gpuleak: known.supp:3: {message}\n")


@pytest.mark.parametrize(
    ("path", "cause"),
    [(".", "Is a directory"), ("/bin/sh", "not text"), ("/dev/zero", "larger than")],
)
def test_what_is_no_suppression_file_is_refused(gpuleak, path, cause):
    run = gpuleak.cli("report", "--suppressions", path, "unread.json")
    assert run.status == 2
    assert run.stderr.startswith(f"gpuleak: cannot read suppressions from {path}: ")
    assert cause in run.stderr


def test_suppressed_sites_are_counted_and_unused_rules_are_listed(gpuleak):
    (gpuleak.folder / "known.supp").write_text("leak:load_weights\nleak:fixed_long_ago\n")
    run = gate_with_rules(gpuleak, steps(gpuleak), "leak")
    assert run.status == 0
    assert run.report.site_at(STEPS, "weights")["suppressed"]
    assert run.report["totals"]["suppressed"] == {"bytes": 1 << 20, "count": 1}
    assert run.report["unused_suppressions"] == ["leak:fixed_long_ago"]
    assert "suppressed" in run.stderr.lower()
    assert "leak:fixed_long_ago" in run.stderr
    assert gate_with_rules(gpuleak, steps(gpuleak), "leak", "grow").status == FAILED


def test_what_a_suppressed_leak_holds_is_suppressed_with_it(gpuleak):
    (gpuleak.folder / "known.supp").write_text("leak:lose_event\nleak:clCreateSubBuffer\n")
    run = gate_with_rules(gpuleak, steps(gpuleak), "event", "view")
    assert run.status == 0, run.stderr
    assert {"event", "queue", "sub-buffer", "buffer"} <= {site["kind"] for site in run.report.live}


@pytest.mark.parametrize("check", ["unreleased", "growth"])
def test_written_rules_pass_the_gate_and_are_all_used(gpuleak, check):
    command = [steps(gpuleak), "leak", "event", "view", "hoard"]
    assert adopt(gpuleak, *command).count("\nsite ") == 4
    run = gate_with_rules(gpuleak, "--fail-on", check, *command)
    assert (run.status, run.report["unused_suppressions"]) == (0, []), run.stderr


@pytest.mark.parametrize("flags", [[], ["-O2"]], ids=str)
def test_written_rules_survive_a_rebuild_with_moved_lines(gpuleak, flags):
    rules = adopt(gpuleak, build_app(gpuleak))
    chain = " <- ".join(f"^{name}$ @ ^app.c$" for name in ("make_buffer", "load_table", "main"))
    assert f"bytes=8192 count=1 size=8192 lines=6,12,22: {chain}\n" in rules
    run = gate_with_rules(gpuleak, build_app(gpuleak, *flags, padding="\n" * 30))
    assert (run.status, run.report["unused_suppressions"]) == (0, []), run.stderr


@pytest.mark.parametrize(
    ("change", "new_leaks"),
    [
        ({"new_in_main": "draw();"}, [4096]),
        ({"new_in_main": "make_buffer(4096);"}, [4096]),
        ({"new_in_main": "load_table();"}, [4096, 8192]),
        ({"new_in_load_table": "make_buffer(512);"}, [512]),
        ({"new_in_load_table": "make_buffer(512);\n", "padding": "\n\n"}, [512]),
        ({"new_in_load_table": "make_buffer(4096);"}, [4096]),
    ],
    ids=str,
)
def test_a_new_leak_through_the_same_helper_still_fails(gpuleak, change, new_leaks):
    adopt(gpuleak, build_app(gpuleak))
    run = gate_with_rules(gpuleak, build_app(gpuleak, **change))
    assert (run.status, unsuppressed_bytes(run.report)) == (FAILED, new_leaks)


@pytest.mark.parametrize("flag", ["-g0", "-s"])
def test_rules_work_without_debug_info_or_symbols(gpuleak, flag):
    adopt(gpuleak, build_app(gpuleak, flag))
    moved = build_app(gpuleak, flag, new_in_main='puts("moves the code");')
    assert gate_with_rules(gpuleak, moved).status == 0
    run = gate_with_rules(gpuleak, build_app(gpuleak, flag, new_in_load_table="make_buffer(512);"))
    assert (run.status, unsuppressed_bytes(run.report)) == (FAILED, [512])


def test_cpp_rules_are_short_and_survive_optimisation(gpuleak):
    builds = [gpuleak.compile("gate/uploads.cpp", level, "-lOpenCL") for level in ("-O0", "-O2")]
    for written_for, tried_on in builds, builds[::-1]:
        (gpuleak.folder / "known.supp").unlink(missing_ok=True)
        rules = adopt(gpuleak, written_for).replace(" @ ^uploads.cpp$", "")
        assert ": ^upload$ <- ^Model::Model$ <- ^main$\n" in rules
        run = gate_with_rules(gpuleak, tried_on)
        assert run.status == 0, run.stderr


@pytest.mark.skipif(not importlib.util.find_spec("pyopencl"), reason="needs PyOpenCL")
def test_rules_for_python_name_the_users_functions(gpuleak):
    script = gpuleak.folder / "workers.py"
    script.write_text(source_path("gate/workers.py").read_text())
    command = [sys.executable, script, "fork", 1]
    (gpuleak.folder / "reports").mkdir()
    assert gpuleak.cli("run", "--json", "reports/%p.json", *command).status == 0
    assert gpuleak.cli("suppress", "reports", "-o", "known.supp").status == 0
    chain = ": ^work$ @ ^workers.py$ <- ^<module>$ @ ^workers.py$\n"
    assert chain in (gpuleak.folder / "known.supp").read_text()
    script.write_text("\n\n" + script.read_text())
    assert gate_with_rules(gpuleak, *command).status == 0


def test_adding_to_a_file_keeps_what_it_has(gpuleak):
    own = "# Ours.\nleak:load_weights"
    (gpuleak.folder / "known.supp").write_text(own)
    rules = adopt(gpuleak, steps(gpuleak), "leak", "grow")
    assert rules.startswith(own + "\n")
    assert rules.count("\nsite ") == 1
    assert adopt(gpuleak, steps(gpuleak), "leak", "grow") == rules


def test_a_utf16_file_is_not_added_to(gpuleak):
    store_sites(gpuleak, STACKS)
    (gpuleak.folder / "known.supp").write_bytes(SAVED["utf-16"])
    run = gpuleak.cli("suppress", "sites.json", "-o", "known.supp")
    assert (run.status, "UTF-16" in run.stderr) == (2, True)
    assert (gpuleak.folder / "known.supp").read_bytes() == SAVED["utf-16"]


def test_printed_rules_are_complete_and_each_is_printed_once(gpuleak):
    rules = adopt(gpuleak, steps(gpuleak), "leak")
    passed = gate_with_rules(gpuleak, steps(gpuleak), "leak")
    assert gpuleak.cli("suppress", passed.json_path).stdout == rules
    assert gpuleak.cli("suppress", passed.json_path, "today.json").stdout == rules


def test_any_name_makes_a_rule_that_matches_it(gpuleak):
    names = ["a <- b", "x # y", "two\nlines", "\x1b[31m", "größe", "$", "^", "f.isra.0", " pad "]
    names += ["Shift<-1>::run(char*)", "g(int) [clone .cold]"]
    stacks = [[frame(name, "a.c", "/opt/app", line=n)] for n, name in enumerate(names, 1)]
    store_sites(gpuleak, [*stacks, *STACKS, [frame(line=0)], []])
    rules = gpuleak.cli("suppress", "sites.json").stdout
    assert rules.isascii()
    assert "\x1b" not in rules
    assert len(covered(apply_rules(gpuleak, rules.encode()))) == len(names) + len(STACKS) + 2
