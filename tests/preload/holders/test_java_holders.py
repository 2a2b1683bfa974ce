"""What keeps a Java program's handles, on LWJGL and PoCL."""

import shutil
import subprocess
from pathlib import Path

import interpreters
import pytest
from harness import line_of, source_path
from interpreters import ENVIRONMENT

SHAPES = "java/Shapes.java"
LWJGL = Path("/usr/share/java/lwjgl.jar")
KEPT = {
    "list": "Shapes.frames[*]",
    "map": "Filter.cache[*].image",
    "record": "Shapes.history[*].pixels",
    "chain": "Shapes.pending[*].mem",
    "tree": "Shapes.tree.children[*].leaf",
    "long_field": "Shapes.rawTiles[*].handle",
    "boxed": "Shapes.boxed[*]",
    "long_array": "Shapes.handles[*]",
    "lambda": "Shapes.listeners[*] <lambda>",
    "thread_local": "Shapes.workspaces <ThreadLocal>[*]",
    "cleanable": "Shapes.managed[*].cleanable.mem",
    "local_object": "<Server>.sessions[*].image",
    "local_list": "<ArrayList>[*]",
}

pytestmark = pytest.mark.skipif(not LWJGL.exists(), reason="needs LWJGL (liblwjgl-java)")


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    """Laid out as Maven does it."""
    project = tmp_path_factory.mktemp("project")
    (project / "src/main/java").mkdir(parents=True)
    source = shutil.copy(source_path(SHAPES), project / "src/main/java")
    javac = interpreters.jdk(17) / "bin" / "javac"
    subprocess.run([javac, "-cp", LWJGL, "-d", project / "target/classes", source], check=True)
    return project / "target/classes"


@pytest.fixture(params=[17, 21])
def shapes(request, gpuleak, classes):
    jdk = interpreters.jdk(request.param)

    def run(way, *options, **variables):
        command = [jdk / "bin" / "java", f"-Djava.library.path=/usr/lib/jni:{jdk}/lib", *options]
        command += ["-cp", f"{classes}:{LWJGL}", "Shapes", way]
        run = gpuleak.run(*command, GPULEAK_MIN_LEAK="16K", **ENVIRONMENT, **variables)
        assert run.status == 0, run.stderr
        return run

    return run


def test_each_way_of_keeping_has_its_path_and_what_is_lost_has_none(shapes):
    run = shapes("all")

    def site(marker):
        return run.report.site_at(SHAPES, marker)

    assert {marker: site(marker)["kept_by"][0]["path"] for marker in KEPT} == KEPT
    assert site("local_list")["kept_by"][0]["local_of"] == "Shapes.all"
    assert site("forgotten")["kept_by"] == site("only_weak")["kept_by"] == []
    assert [(h["path"], h["cause"]) for h in site("overwritten")["kept_by"]] == [
        ("Shapes.stage.output", "overwritten")
    ]
    assert site("uncollected")["kept_by"][0]["cause"] == "garbage-cycle"
    assert "secret" not in str([each["kept_by"] for each in run.report["sites"]])
    fills = {"list": "filled", "map": "map", "local_object": "open", "local_list": "local_list"}
    for marker, fill in fills.items():
        assert site(marker)["filled_at"]["line"] == line_of(SHAPES, fill)


def test_a_local_that_another_thread_fills(shapes):
    run = shapes("thread", "-Xcheck:jni")
    assert "JNI" not in run.stdout
    first = run.report["diagnosis"][0]
    assert first.startswith(
        "Leak: <Server>.sessions[*].image (a local of Shapes.inAnotherThread) keeps "
    )
    assert f"It is filled at Shapes.java:{line_of(SHAPES, 'open')}: `void open(" in first
    assert "release it with clReleaseMemObject" in first
    assert run.report["sites"][0]["source"].startswith("static CLMem make()")


def test_a_pile_is_found_beside_millions_of_objects(shapes):
    first = shapes("millions").report["diagnosis"][0]
    assert first.startswith("Leak: Shapes.frames[*] keeps 2.5 MiB in 40 buffers")


def test_statics_are_held_at_exit_and_main_has_not_ended(shapes):
    report = shapes("tidy").report
    assert {(site["kind"], site["held_at_exit"]) for site in report.live} == {
        ("context", 1),
        ("queue", 1),
    }
    assert [thread["ended"] for thread in report["threads"]] == [False]


def test_applications_that_were_written_without_sight_of_the_search(gpuleak):
    jdk = interpreters.jdk(17)
    source = source_path("java/Applications.java")
    subprocess.run([jdk / "bin/javac", "-cp", LWJGL, "-d", gpuleak.folder, source], check=True)
    command = [jdk / "bin/java", f"-Djava.library.path=/usr/lib/jni:{jdk}/lib"]
    command += ["-cp", f"{gpuleak.folder}:{LWJGL}", "Applications"]
    names = gpuleak.run(*command, "list", preload=False, **ENVIRONMENT).stdout.split()
    assert len(names) == 10
    for name in names:
        run = gpuleak.run(*command, name, **ENVIRONMENT)
        said = run.report["diagnosis"][0]
        # The JVM does not tell the name of a local.
        expected = "<TreeMap>" if name == "weather_model" else run.stdout.split()[1]
        holder = said.partition(" keeps ")[0]
        assert said.startswith("Leak at ") if expected == "lost" else expected in holder, said
