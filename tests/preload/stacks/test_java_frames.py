"""Java frames, for calls that come through JNI."""

import signal
import subprocess
from pathlib import Path

import interpreters
import pytest
from harness import ROOT, TIMEOUT, Report, line_of, source_path, wait_for
from interpreters import ENVIRONMENT, script_frames

STACKS = "java/Stacks.java"
CHAIN = "java/FilterChain.java"
LWJGL = Path("/usr/share/java/lwjgl.jar")
FAILURES = [
    "IllegalStateException",
    "NullPointerException",
    "ArithmeticException",
    "StackOverflowError",
]


@pytest.fixture(params=[17, 21], scope="module")
def jdk(request):
    return interpreters.jdk(request.param)


@pytest.fixture(scope="module")
def classes(jdk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    sources = [STACKS, "java/Binding.java", *([CHAIN] if LWJGL.exists() else [])]
    command = [jdk / "bin" / "javac", "-cp", LWJGL, "-d", folder]
    subprocess.run([*command, *(source_path(source) for source in sources)], check=True)
    return folder


def header_flags(jdk):
    return [f"-I{jdk}/include", f"-I{jdk}/include/linux"]


@pytest.fixture
def stacks(gpuleak, jdk, classes):
    """The command that runs Stacks.java, with the JVM checking each use of JNI."""
    flags = ["-shared", "-fPIC", *header_flags(jdk), "-ldl", "-pthread"]
    binding = gpuleak.compile("java/binding.c", *flags, name="libbinding.so")
    options = ["-Xcheck:jni", "-Xbatch", f"-Dbinding={binding}", "-cp", classes]
    return [jdk / "bin" / "java", *options, "demo.Stacks"]


def functions(site):
    return [function for function, _, _ in script_frames(site, "java")]


def test_each_way_of_calling_has_its_line(gpuleak, stacks):
    run = gpuleak.run(*stacks, **ENVIRONMENT)
    assert run.status == 0, run.stderr
    assert "JNI" not in run.stdout
    assert set(FAILURES) <= set(run.stdout.split())
    report = run.report
    sizes = {
        "critical": 100,
        "deep": 32,
        "callback": 64,
        "thread": 128,
        "pending": 256,
        "hook": 512,
    }
    assert {marker: report.site_at(STACKS, marker)["live_bytes"] for marker in sizes} == sizes

    # Interpreted at first, then compiled twice over and inlined: still one site.
    hot = report.site_at(STACKS, "hot")
    assert hot["live_count"] == 20000
    assert [(frame["function"], frame["language"]) for frame in hot["frames"]] == [
        ("Java_demo_Binding_create", "native"),
        ("demo.Binding.create", "java"),
        ("demo.Stacks.hot", "java"),
        ("demo.Stacks.main", "java"),
    ]
    assert script_frames(hot, "java")[2][1:] == ("Stacks.java", line_of(STACKS, "loop"))

    assert report.site_at(STACKS, "reflected")["live_count"] == 200
    assert functions(report.site_at(STACKS, "deep"))[1:] == ["demo.Stacks.descend"] * 63
    callback = functions(report.site_at(STACKS, "callback"))
    assert callback[2:] == ["demo.Binding.callBack", "demo.Stacks.main"]
    assert functions(report.site_at("java/binding.c", "native_thread")) == []


def test_the_jvms_signals_and_ours_both_work(gpuleak, stacks):
    process = gpuleak.start(*stacks, **ENVIRONMENT)
    assert "waiting\n" in process.stdout
    process.send_signal(signal.SIGUSR1)
    wait_for(gpuleak.json_path.exists, "the snapshot")
    assert Report.load(gpuleak.json_path).site_at(STACKS, "hot")["live_count"] == 20000
    process.send_signal(signal.SIGQUIT)
    assert any(line.startswith("Full thread dump") for line in process.stdout)
    process.send_signal(signal.SIGTERM)
    process.wait(TIMEOUT)
    run = gpuleak.finish(process)
    assert run.status == 128 + signal.SIGTERM
    assert run.report.site_at(STACKS, "hook")["live_count"] == 1


@pytest.mark.skipif(not LWJGL.exists(), reason="needs LWJGL (liblwjgl-java)")
def test_an_overwritten_image_is_reported_at_its_line(gpuleak, jdk, classes):
    libraries = f"-Djava.library.path=/usr/lib/jni:{jdk}/lib"
    command = [jdk / "bin" / "java", libraries, "-cp", f"{classes}:{LWJGL}", "FilterChain"]
    run = gpuleak.run(*command, **ENVIRONMENT)
    assert run.status == 0, run.stderr
    assert len(run.report.sites_at(CHAIN, "make")) == 3
    [site] = [site for site in run.report.live if site["kind"] == "image"]
    assert site == run.report.site_at(CHAIN, "lost")
    assert (site["live_count"], site["live_bytes"]) == (100, 100 * 64 * 64 * 4)
    assert site["verdict"] == "growing"
    assert f"FilterChain.java:{line_of(CHAIN, 'lost')}" in run.stderr


def test_the_interface_matches_the_headers(gpuleak, jdk):
    program = gpuleak.folder / "check"
    source = source_path("java/abi_check.c")
    subprocess.run(["cc", *header_flags(jdk), f"-I{ROOT}/src", source, "-o", program], check=True)
    run = gpuleak.run(program, preload=False)
    assert run.status == 0, run.stderr
