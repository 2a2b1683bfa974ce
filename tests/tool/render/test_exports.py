"""Folded stacks and OpenMetrics text, each read by the tools that people read them with."""

import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import line_of, wait_for
from puppet import on_cuda
from stored import (
    AWKWARD,
    FIXTURE,
    KIB,
    MIB,
    awkward_report,
    frame,
    render,
    report,
    run_server,
    save,
    site,
)

pytestmark = pytest.mark.quick

SERVER = "video_server.c"


def tool(name, *other_folders):
    found = shutil.which(name) or next(
        (path for folder in other_folders if (path := Path(folder, name)).exists()), None
    )
    return found or pytest.skip(f"{name} is not installed")


def flame_titles(folded):
    script = tool("flamegraph.pl", "/usr/share/perl5/Devel/NYTProf")
    command = ["perl", script, "--countname", "bytes", "--minwidth", "0"]
    drawn = subprocess.run(command, input=folded.encode(), capture_output=True, check=True)
    assert drawn.stderr == b""
    titles = ElementTree.fromstring(drawn.stdout).iter("{http://www.w3.org/2000/svg}title")
    return [title.text for title in titles]


def samples_of(text):
    """The samples by family, as a strict OpenMetrics parser reads them."""
    parser = pytest.importorskip("prometheus_client.openmetrics.parser")
    series = [line.rsplit(" ", 1)[0] for line in text.split("\n") if not line.startswith("#")]
    assert len(series) == len(set(series))
    return {family.name: family.samples for family in parser.text_string_to_metric_families(text)}


def test_flamegraph_draws_a_real_run(gpuleak):
    path = gpuleak.folder / "stacks.folded"
    live = run_server(gpuleak, GPULEAK_FOLDED=path).report["totals"]["live_bytes"]
    titles = flame_titles(path.read_text())
    assert f"all ({live:,} bytes, 100%)" in titles
    leak = f"denoise ({SERVER}:{line_of(SERVER, 'leak')}) ({200 * 256 * KIB:,} bytes"
    assert any(title.startswith(leak) for title in titles)


def test_folded_stacks_go_outermost_first_and_count_nothing_twice(gpuleak):
    nameless = frame("", 0, "", module="/lib/libx.so", offset="0x1f0")
    named = frame("run(int)", 0, "", module="/lib/liby.so", offset="0x2a")
    sites = [
        site([nameless, named, frame("main", 9)], count=2),
        site([frame("step")], kind="pool-block", memory="pooled"),
        site([frame("wait")], kind="event", size=0),
        site([], size=5),
    ]
    assert render(gpuleak, "folded", save(gpuleak, report(sites))).splitlines() == [
        f"main (app.c:9);run(int) (liby.so);libx.so+0x1f0;clCreateBuffer {2 * MIB}",
        "clCreateBuffer 5",
    ]


def test_folded_stacks_keep_awkward_names_whole(gpuleak):
    folded = render(gpuleak, "folded", save(gpuleak, awkward_report()))
    assert [line.count(";") for line in folded.splitlines()] == [1] * len(AWKWARD)
    titles = flame_titles(folded)
    assert f"all ({sum(range(len(AWKWARD) + 1))} bytes, 100%)" in titles
    assert any(title.startswith("semi\\x3bcolon 12 (") for title in titles)


def test_the_metrics_of_a_real_run(gpuleak):
    path = gpuleak.folder / "app.prom"
    live = run_server(gpuleak, GPULEAK_METRICS=path).report
    samples = samples_of(path.read_text())
    (total,) = samples["gpuleak_live_bytes"]
    assert total.value == live["totals"]["live_bytes"]
    assert total.labels["program"] == "video_server"
    assert total.labels["pid"] == str(live["process"]["pid"])
    assert sum(each.value for each in samples["gpuleak_site_live_bytes"]) == total.value
    caller = f"denoise ({SERVER}:{line_of(SERVER, 'leak')})"
    leak = {
        name: each.value
        for name, family in samples.items()
        for each in family
        if each.labels.get("callers", "").startswith(caller)
    }
    assert leak["gpuleak_site_live_bytes"] == 200 * 256 * KIB
    assert (leak["gpuleak_site_live_objects"], leak["gpuleak_site_growing"]) == (200, 1)
    assert [each.value for each in samples["gpuleak_running"]] == [0]
    assert "driver" not in {each.labels["figure"] for each in samples["gpuleak_footprint_bytes"]}


def test_a_device_has_its_own_number_and_each_image_of_a_process_its_own_series(gpuleak):
    words = ["leak=100", "snapshots=1", "exec", "leak=200"]
    (gpuleak.folder / "out").mkdir()
    gpuleak.run(on_cuda(gpuleak), *words, GPULEAK_METRICS="out/app.prom", DEVICE=1)
    files = [samples_of(path.read_text()) for path in (gpuleak.folder / "out").iterdir()]
    samples = [sample for each in files for sample in each["gpuleak_device_live_bytes"]]
    assert [sample.labels["device"] for sample in samples] == ["1", "1"]
    assert samples[0].labels != samples[1].labels


def test_series_are_few_and_growing_sites_have_their_own(gpuleak):
    sites = [
        site([frame("f", n), frame("g"), frame("h"), frame("main", m)])
        for n in range(1, 500)
        for m in (1, 2)
    ]
    sites.append(site([frame("drip")], size=1, verdict="growing"))
    samples = samples_of(render(gpuleak, "metrics", save(gpuleak, report(sites))))
    by_site = {each.labels["site"]: each.value for each in samples["gpuleak_site_live_bytes"]}
    assert len(by_site) == 51
    assert (by_site["drip (app.c:1)"], by_site["f (app.c:1)"]) == (1, 2 * MIB)
    assert by_site["other"] == (499 - 49) * 2 * MIB


def test_labels_stay_text(gpuleak):
    samples = samples_of(render(gpuleak, "metrics", save(gpuleak, awkward_report())))
    assert samples["gpuleak_live_bytes"][0].labels["host"] == AWKWARD[3]
    calls = [each.labels["api"] for each in samples["gpuleak_site_live_bytes"]]
    assert calls[:4] == AWKWARD[:4] and calls[5] == "two\\x0alines\\x0d"


def test_promtool_has_no_complaint(gpuleak):
    command = [tool("promtool"), "check", "metrics"]
    for path in (FIXTURE, save(gpuleak, awkward_report())):
        text = render(gpuleak, "metrics", path)
        checked = subprocess.run(command, input=text.encode(), capture_output=True)
        assert (checked.returncode, checked.stdout, checked.stderr) == (0, b"", b"")


def test_node_exporter_serves_the_files_of_several_processes(gpuleak):
    exporter = tool("prometheus-node-exporter")
    pids = [
        run_server(gpuleak, GPULEAK_METRICS="%p.prom").report["process"]["pid"] for _ in range(2)
    ]
    awkward = render(gpuleak, "metrics", save(gpuleak, awkward_report()))
    (gpuleak.folder / "awkward.prom").write_text(awkward)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = [
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--web.listen-address={address}",
    ]
    server = gpuleak.start(
        exporter, *flags, f"--collector.textfile.directory={gpuleak.folder}", preload=False
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape():
        assert server.poll() is None, server.stderr.read()
        try:
            return direct.open(f"http://{address}/metrics").read().decode()
        except OSError:
            return None

    lines = wait_for(scrape, "node exporter").splitlines()
    server.terminate()
    assert "level=error" not in gpuleak.finish(server).stderr.lower()
    assert "node_textfile_scrape_error 0" in lines
    totals = [line for line in lines if line.startswith("gpuleak_live_bytes{")]
    assert all(any(f'pid="{pid}"' in line for line in totals) for pid in [*pids, 4242])
