"""Functions, files and lines, however a program was built and whatever became of its files."""

import ctypes.util
import http.server
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import SHARED_PROGRAMS, line_of, source_path, wait_for
from puppet import go_on, kill_whole, reach_pause, report_of_ledger, snapshot, with_own_mounts

pytestmark = [pytest.mark.quick, pytest.mark.asan]

APP = "symbols_app.cpp"
PLUGIN = "symbols_plugin.c"


def frames_of(report, size=1000):
    (site,) = [site for site in report.live if site["live_bytes"] == size]
    return site["frames"]


def places(frames):
    return [(frame["function"], Path(frame["file"]).name, frame["line"]) for frame in frames]


def check_app(frames):
    """The frames after that of the tests' own helper."""
    names, files, lines = zip(*places(frames[1:4]))
    assert lines == tuple(line_of(APP, marker) for marker in ("reserve", "fill", "main"))
    assert set(files) == {APP}
    assert "reserve" in names[0]
    assert names[1:] == ("media::Frame<float>::fill(_cl_context*, int)", "main")
    assert [frame["inlined"] for frame in frames[1:4]] == [True, False, False]


@pytest.fixture
def app(gpuleak):
    return gpuleak.compile(APP, "-lOpenCL", "-ldl")


def build_plugin(gpuleak, *flags):
    built = gpuleak.compile(PLUGIN, "-shared", "-fPIC", "-lOpenCL", "-Wl,--build-id", *flags)
    return Path(shutil.copy(built, gpuleak.folder / "next.so"))


def helper_place(marker="helper"):
    return ("helper", PLUGIN, line_of(PLUGIN, marker))


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("c++", "-O2 -fno-ipa-sra -fno-ipa-cp"),
        ("c++", "-no-pie -gdwarf-4 -gz"),
        ("c++", "-Wl,--build-id=none -ffunction-sections -Wl,--gc-sections"),
        ("clang++", "-O2"),
    ],
)
def test_inlined_and_demangled(gpuleak, compiler, flags):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    program = gpuleak.compile(APP, *flags.split(), "-lOpenCL", "-ldl", compiler=compiler)
    check_app(frames_of(gpuleak.run(program).report))


def test_split_dwarf_and_a_relative_source_path(gpuleak):
    source = os.path.relpath(source_path(APP), gpuleak.folder)
    build = f"c++ -g -gsplit-dwarf -I{SHARED_PROGRAMS} -c {source} -o app.o"
    build += " && c++ app.o -o app -lOpenCL -ldl"
    subprocess.run(["sh", "-c", build], cwd=gpuleak.folder, check=True)
    frames = frames_of(gpuleak.run("./app").report)
    check_app(frames)
    assert source_path(APP).samefile(frames[1]["file"])


@pytest.mark.parametrize("place", [".", ".debug"])
def test_separate_debug_file(gpuleak, app, place):
    script = (
        f"mkdir -p {place}; objcopy --only-keep-debug {app} {place}/app.debug;"
        f"objcopy --strip-all --add-gnu-debuglink={place}/app.debug {app} app"
    )
    subprocess.run(["sh", "-ec", script], cwd=gpuleak.folder, check=True)
    check_app(frames_of(gpuleak.run("./app").report))


def build_id_of(path):
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True, check=True)
    return notes.stdout.split("Build ID:")[1].split()[0]


def test_debug_file_by_build_id(gpuleak, app):
    if not Path("/usr/lib/debug").is_dir():
        pytest.skip("needs a /usr/lib/debug to mount over")
    build_id = build_id_of(app)
    debug = gpuleak.folder / "debug" / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", app, debug], check=True)
    subprocess.run(["strip", app, "-o", gpuleak.folder / "app"], check=True)
    run = gpuleak.run(*with_own_mounts("mount --bind debug /usr/lib/debug", "./app"))
    check_app(frames_of(run.report))


def test_network_is_used_only_when_asked_for(gpuleak, app):
    if not ctypes.util.find_library("debuginfod"):
        pytest.skip("needs libdebuginfod")
    requests = []

    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            is_known = self.path == f"/buildid/{build_id_of(app)}/debuginfo"
            self.send_response(200 if is_known else 404)
            self.end_headers()
            self.wfile.write(app.read_bytes() if is_known else b"")

    subprocess.run(["strip", app, "-o", gpuleak.folder / "app"], check=True)
    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        variables = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": gpuleak.folder / "cache",
            "no_proxy": "127.0.0.1",
        }
        assert frames_of(gpuleak.run("./app", **variables).report)[0]["line"] == 0
        assert requests == []
        check_app(frames_of(gpuleak.run("./app", GPULEAK_DEBUGINFOD=1, **variables).report))
        server.shutdown()


def test_stripped_library_gives_offsets_and_no_guesses(gpuleak, app):
    plugin = build_plugin(gpuleak)
    subprocess.run(["strip", plugin, "-o", gpuleak.folder / "stripped.so"], check=True)
    frames = frames_of(gpuleak.run(app, "./stripped.so").report)
    assert places(frames[1:3]) == [("", "", 0), ("plugin_entry", "", 0)]
    assert Path(frames[1]["module"]).samefile(gpuleak.folder / "stripped.so")
    lookup = ["addr2line", "-e", plugin, hex(int(frames[1]["offset"], 16) - 1)]
    answer = subprocess.run(lookup, capture_output=True, text=True, check=True).stdout
    assert f"{PLUGIN}:{line_of(PLUGIN, 'helper')}" in answer


def test_plugin_that_is_unloaded_replaced_and_loaded_again(gpuleak, app):
    path = build_plugin(gpuleak).rename(gpuleak.folder / "plugin.so")
    process = reach_pause(gpuleak.start(app, path, path))
    snapshot(gpuleak, process)
    build_plugin(gpuleak, "-DREBUILT").rename(path)
    go_on(process)
    snapshot(gpuleak, process)
    path.unlink()
    report = gpuleak.finish(process).report
    assert places(frames_of(report, 1000))[1] == helper_place()
    assert places(frames_of(report, 2000))[1] == helper_place("rebuilt")


def test_program_that_is_deleted_before_its_first_gpu_call(gpuleak, app):
    shutil.copy(app, gpuleak.folder / "app")
    run = gpuleak.run("sh", "-ec", "exec 5<app; rm app; exec /proc/self/fd/5")
    check_app(frames_of(run.report))


def test_library_that_is_written_over_in_place(gpuleak, app):
    path = build_plugin(gpuleak)
    process = reach_pause(gpuleak.start(app, path))
    snapshot(gpuleak, process)
    path.write_bytes(b"")
    assert places(frames_of(gpuleak.finish(process).report))[1] == helper_place()


@pytest.mark.parametrize("build_id", ["-Wl,--build-id=sha1", "-Wl,--build-id=none"])
def test_rebuilt_library_is_not_mistaken_for_the_one_that_ran(gpuleak, app, build_id):
    path = build_plugin(gpuleak, build_id).rename(gpuleak.folder / "plugin.so")
    process = reach_pause(gpuleak.start(app, path, GPULEAK_LEDGER_DIR="volume"))
    ledger = kill_whole(gpuleak, process)
    assert places(frames_of(report_of_ledger(gpuleak, ledger)))[1] == helper_place()
    if build_id.endswith("none"):
        ended = int(time.time())
        wait_for(lambda: time.time() > ended + 1.1, "a later date for the file")
    build_plugin(gpuleak, build_id, "-DREBUILT").rename(path)
    report = report_of_ledger(gpuleak, ledger)
    assert places(frames_of(report))[1] == ("", "", 0)
    assert [remark for remark in report["remarks"] if str(path) in remark]
