"""The HTML report, as a user sees it in headless Chromium."""

import re
import shutil

import pytest
from harness import line_of
from stored import (
    AWKWARD,
    FIXTURE,
    KIB,
    MIB,
    awkward_report,
    frame,
    output_of,
    render,
    report,
    run_server,
    save,
    site,
)

SERVER, LIVES = "video_server.c", "peak/lives.c"
# WebDriver's codes for keys.
TAB, ENTER, END, LEFT = "\ue004", "\ue007", "\ue010", "\ue012"


@pytest.fixture(scope="module")
def chromium():
    webdriver = pytest.importorskip("selenium.webdriver")
    driver = shutil.which("chromedriver") or pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    # The sandbox needs privileges that containers lack. No name resolves, so the page is offline.
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1280,2000"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.add_argument("--disable-background-networking")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    browser = webdriver.Chrome(service=webdriver.chrome.service.Service(driver), options=options)
    yield browser
    browser.quit()


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder

    def open(self, html):
        path = self.folder / f"page-{len(list(self.folder.iterdir()))}.html"
        path.write_text(html)
        self.browser.get(path.as_uri())

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((it) => it.textContent)"
        return self.browser.execute_script(script, selector)

    def click(self, selector, text):
        found = [n for n, content in enumerate(self.texts(selector)) if text in content]
        self.all(selector)[found[0]].click()

    def rows(self, selector):
        """The visible rows of an account, as (size, words)."""
        rows = [row for row in self.all(f"{selector} .row") if row.is_displayed()]
        return [tuple(it.text for it in row.find_elements("xpath", "*")) for row in rows]

    def stack_by(self, stacking):
        self.one(f"#chart-stacking [value={stacking}]").click()
        return self.texts("#legend button")

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def stack_at_the_end(self):
        self.one("#chart").send_keys(END)
        return self.texts("#tip p")[1:]

    def column(self, title):
        return self.texts(f"tr.site td:nth-child({self.texts('#sites th').index(title) + 1})")


@pytest.fixture
def page(chromium, tmp_path):
    """Any error of a script, and any attempt to load something, fails the test."""
    yield Page(chromium, tmp_path)
    assert chromium.get_log("browser") == []


def test_the_page_of_a_real_run(gpuleak, page):
    path = gpuleak.folder / "report.html"
    live = run_server(gpuleak, GPULEAK_HTML=path).report
    page.open(path.read_text())
    leak = f"denoise ({SERVER}:{line_of(SERVER, 'leak')})"
    said = [sentence.replace("`", "") for sentence in live["diagnosis"]]
    assert page.texts("#diagnosis p")[: len(said)] == said
    assert page.texts("#figures dt")[:3] == ["Leaked", "Peak", "Live"]
    assert page.texts("#figures .figure")[:3] == ["78 MiB", "111 MiB", "94 MiB"]
    assert sum(it["leaked"]["bytes"] for it in live["sites"] if it["leak"]) == 78 * MIB
    assert len(page.all("#chart .layer")) == 5
    assert page.texts("#chart text.peak") == ["peak 111 MiB"]
    assert page.texts("#peak h2") == ["The peak was 111 MiB"]
    assert page.texts("#legend button")[0].startswith(f"leak {leak}")
    assert f"{leak}: 50 MiB" in page.texts("#flame .leak")
    assert len(page.all("#findings .finding")) == len(live["findings"]) > 0

    page.click("tr.site", leak)
    assert page.column("Live")[0] == "50 MiB" and page.column("Verdict")[0] == "leak"
    assert f"{SERVER}:{line_of(SERVER, 'make')}" in page.one(".details .stack").text
    assert live["sites"][0]["evidence"] in page.one(".details").text


def test_the_chart_tells_zooms_and_shows_the_driver(gpuleak, page):
    from selenium.webdriver import ActionChains

    rows = [[t, t, 1, *[t * KIB] * 3, t, t, t] for t in range(1, 101)]
    samples = [{"time": t, "bytes": {"driver": 200 * KIB}} for t in (0, 100)]
    made = report(
        [site([frame("drip")], 100, KIB, history=rows)], time=100, footprint={"samples": samples}
    )
    page.open(render(gpuleak, "html", save(gpuleak, made)))
    assert len(page.all("#chart .gauge")) == 1

    ActionChains(page.browser).move_to_element(page.one("#chart svg")).perform()
    when, driver, drip = page.texts("#tip p")
    assert driver == "200 KiB The driver's figure"
    assert drip == f"{int(float(when.split()[0]))} KiB leak drip (app.c:1)"

    labels = page.texts("#chart text")
    ActionChains(page.browser).click_and_hold().move_by_offset(100, 0).release().perform()
    assert page.texts("#chart text") != labels
    page.one("#chart-reset").click()
    assert page.texts("#chart text") == labels
    page.click("#legend button", "driver")
    assert page.all("#chart .gauge") == []


def held_from(time, size, count=1):
    return [time, time, count, *[size] * 3, *[count] * 3]


def made_at(line, mib, *, kept_by=(), **more):
    """A site that has held `mib` since the first second. `kept_by` is of (path, MiB)."""
    fields = {
        "history": [held_from(1, mib * MIB)],
        "at_peak": {"bytes": mib * MIB, "count": 1},
        "kept_by": [{"path": path, "bytes": n * MIB, "count": 1} for path, n in kept_by],
    }
    return site([frame("step", line)], 1, mib * MIB, **{**fields, **more})


def part(category, mib, *items, **more):
    """`items` are (site, holder, MiB)."""
    listed = [{"site": at, "holder": holder, "bytes": n * MIB} for at, holder, n in items]
    return {"category": category, "bytes": mib * MIB, "items": listed, **more}


def training(**more):
    """A pool that has reserved 100 MiB, for 90 MiB of tensors."""
    block = {"kind": "pool-block", "memory": "pooled", "pool": 0, "api": "Linear.forward"}
    sites = [
        made_at(1, 40, category="weights", kept_by=[("encoder", 30), ("head", 10)], **block),
        made_at(2, 30, category="activations", **block),
        made_at(2, 20, category="data", kept_by=[("logits", 20)], **block),
        made_at(3, 100, category="pool-reserve", segment_of=0, owner="pool"),
    ]
    pool = {
        "name": "PyTorch",
        "seen": True,
        "peak_in_use_bytes": 90 * MIB,
        "peak_reserved_bytes": 100 * MIB,
        "in_use_history": [held_from(1, 90 * MIB, 3)],
        "reserved_history": [held_from(1, 100 * MIB)],
    }
    logits = {"site": 2, "category": "data", "holder": "logits"}
    shaped = {"layer": "model.head", "type": "float32", "shape": [5, 1024, 1024]}
    peak = {
        "total_bytes": 200 * MIB,
        "drivers": True,
        "parts": [
            part("context", 102),
            part("weights", 40, (0, "encoder", 30), (0, "head", 8)),
            part("activations", 30, (1, "", 30)),
            part("data", 20, (2, "logits", 20)),
            part("pool-reserve", 10, (None, "PyTorch", 10)),
            part("unexplained", -2),
            part("pinned", 7, beside=True),
        ],
        "largest": [{**logits, **shaped, "bytes": 20 * MIB, "count": 1}],
        "past_use_bytes": 20 * MIB,
        "savings": [
            {
                **logits,
                "idle": {"bytes": 20 * MIB, "count": 1},
                "saved_bytes": 16 * MIB,
                "last_use": [frame("step", 9)],
            }
        ],
    }
    totals = {"live_bytes": 100 * MIB, "peak_bytes": 100 * MIB, "peak_time": 1}
    fields = {"reason": "snapshot", "time": 2, "pools": [pool], "peak": peak, "totals": totals}
    return report(sites, **{**fields, **more})


def show(gpuleak, page, made):
    page.open(render(gpuleak, "html", save(gpuleak, made)))


def test_the_peak_is_told_in_parts_that_add_up(gpuleak, page):
    show(gpuleak, page, training())
    assert page.texts("#peak h2") == ["The peak was 200 MiB as the driver counts it"]
    assert page.texts("#figures .figure")[:2] == ["200 MiB", "90 MiB"]
    assert page.texts("#chart text.peak") == ["peak 200 MiB in all"]
    assert page.rows("#peak .parts") == [
        ("102 MiB", "the CUDA context 51%"),
        ("40 MiB", "weights 20%"),
        ("30 MiB", "encoder, mainly made at app.c:1 in step"),
        ("8 MiB", "head, mainly made at app.c:1 in step"),
        ("2 MiB", "in smaller ones"),
        ("30 MiB", "activations kept for backward() 15%"),
        ("30 MiB", "made at app.c:2 in step"),
        ("20 MiB", "your data 10%"),
        ("20 MiB", "logits, made at app.c:2 in step"),
        ("10 MiB", "reserved, and not in use 5%"),
        ("10 MiB", "PyTorch's pool"),
        ("-2 MiB", "unexplained"),
        ("200 MiB", "in all"),
        ("7 MiB", "pinned memory, beside that figure"),
    ]
    assert page.rows("#peak .largest") == [
        ("20 MiB", "[5, 1024, 1024] float32 from model.head at app.c:2 in step: kept by logits")
    ]
    assert not page.one("#out_of_memory").is_displayed()
    page.click("#peak .items button", "logits")
    assert "Kept by logits" in page.one(".details").text


def test_the_smaller_items_of_a_part_unfold(gpuleak, page):
    made = training()
    made["peak"]["parts"] = [part("data", 200, *((2, f"v{n}", 20 - n) for n in range(8)))]
    show(gpuleak, page, made)
    first = [f"{n} MiB" for n in range(20, 15, -1)]
    assert page.texts("#peak .items .number") == [*first, "110 MiB"]
    page.one("#peak .items .more").send_keys(ENTER)
    assert page.texts("#peak .items .number") == [*first, "15 MiB", "14 MiB", "13 MiB", "68 MiB"]
    assert page.browser.switch_to.active_element.text.startswith("v5, ")


def test_what_could_go_in_a_real_run(gpuleak, page):
    path = gpuleak.folder / "report.html"
    steps = ["/", "m0:24", "u0", "m1:40", "u1", "r1", "r0"]
    gpuleak.run(gpuleak.compile(LIVES, "-lOpenCL"), *steps, GPULEAK_HTML=path)
    page.open(path.read_text())
    assert page.rows("#peak .sum") == [("64 MiB", "in all")]
    assert page.texts("#peak .savings p") == ["24 MiB of the peak was past its last use."]
    [(size, words)] = page.rows("#peak .savings")
    assert size == "24 MiB"
    assert words.endswith(
        f"is last used at lives.c:{line_of(LIVES, 'use')}, but lives through the peak. "
        "Releasing it there would lower the peak by 24 MiB."
    )


def test_a_failure_has_its_own_account_and_a_mark(gpuleak, page):
    failure = {"type": "allocation-failure", "seconds": 1.5, "message": "Full.", "advice": "Cut."}
    parts = [part("activations", 30, (1, "", 30))]
    account = {"total_bytes": 30 * MIB, "estimate": True, "parts": parts, "finding": 0}
    show(gpuleak, page, training(findings=[failure], out_of_memory=account))
    assert page.texts("section:not([hidden]) h2")[1:3] == [
        "When memory ran out, it had about 30 MiB",
        "The peak was 200 MiB as the driver counts it",
    ]
    assert page.texts("#out_of_memory > p") == ["Full.", "Cut."]
    assert page.rows("#out_of_memory")[0] == ("30 MiB", "activations kept for backward() 100%")
    assert page.texts("#chart text.failure") == ["memory ran out"]


def test_each_stacking_adds_up_to_the_blocks_without_their_reserve(gpuleak, page):
    show(gpuleak, page, training())
    assert page.one("#chart-stacking").get_attribute("value") == "category"
    activations = "30 MiB activations kept for backward()"
    for stacking, layers in {
        "category": [activations, "20 MiB your data", "40 MiB weights"],
        "holder": ["10 MiB head", "20 MiB logits", activations, "30 MiB encoder"],
        "line": ["40 MiB step (app.c:1)", "50 MiB step (app.c:2)"],
    }.items():
        page.stack_by(stacking)
        assert page.stack_at_the_end() == ["100 MiB Reserved by PyTorch's pool", *layers]
    assert page.texts("#flame button")[0] == "all: 90 MiB"


def test_a_pool_inside_another_is_counted_once(gpuleak, page):
    made = training()
    made["pools"].append({"name": "RMM", "seen": True, "peak_reserved_bytes": 128 * MIB})
    made["sites"][3].update(kind="pool-block", memory="pooled", pool=1)
    made["sites"].append(made_at(4, 128, category="pool-reserve", segment_of=1, owner="pool"))
    show(gpuleak, page, made)
    page.stack_by("line")
    assert page.stack_at_the_end()[1:] == ["40 MiB step (app.c:1)", "50 MiB step (app.c:2)"]


def test_temporaries_that_take_turns_stack_no_higher_than_their_pool(gpuleak, page):
    made = training()
    for each in made["sites"][:3]:
        each["history"] = [[1, 3, 99, 0, 90 * MIB, 0, 0, 1, 0]]
    made["pools"][0]["in_use_history"] = [[1, 3, 297, 0, 90 * MIB, 0, 0, 1, 0]]
    show(gpuleak, page, made)
    page.one("#chart").send_keys(LEFT)
    assert [it.split(" MiB")[0] for it in page.texts("#tip p")[1:]] == ["100", "30", "30", "30"]


def test_a_leak_is_marked_everywhere_and_apart_from_its_line(gpuleak, page):
    sites = [
        made_at(1, 8, kept_by=[("history[*]", 8)]),
        made_at(1, 4, owner="kept"),
        made_at(2, 3, verdict="growing", conclusion="growing", held_by_globals=True),
        made_at(3, 2, conclusion="still-held", held_by_globals=True),
        made_at(4, 1, suppressed=True),
    ]
    show(gpuleak, page, report(sites, time=2))
    assert page.column("Verdict") == ["leak", "steady", "growing", "still held", "suppressed"]
    assert page.texts("#figures .leak, #figures .growing") == ["8 MiB", "3 MiB"]
    assert page.one("#chart-stacking").get_attribute("value") == "holder"
    assert page.texts("#legend button")[0] == "leak history[*]"
    assert page.stack_by("line") == [
        "leak step (app.c:1)",
        "growing step (app.c:2)",
        *(f"step (app.c:{line})" for line in (4, 3, 1)),
    ]
    assert page.texts("#peak .items .badge") == ["leak", "growing"]


def test_the_temporaries_of_a_leaking_line_are_not_drawn_as_the_leak(gpuleak, page):
    leaky = made_at(1, 2, kept_by=[("losses[*]", 2)], history=[held_from(1, 32 * MIB)])
    leaky["at_peak"] = {"bytes": 32 * MIB, "count": 2}
    show(gpuleak, page, report([leaky], time=2))
    assert page.texts("#peak .badge") == ["leak, in part"]
    assert page.stack_at_the_end() == ["2 MiB leak losses[*]", "30 MiB step (app.c:1)"]


@pytest.mark.parametrize("path", sorted(FIXTURE.parent.glob("*.json")), ids=lambda it: it.name)
def test_an_older_report_has_a_distinct_legend_in_each_stacking(gpuleak, page, path):
    page.open(render(gpuleak, "html", path))
    assert page.column("Verdict")[0] == "leak"
    for option in page.all("#chart-stacking option"):
        legend = page.stack_by(option.get_attribute("value"))
        assert legend[0].startswith("leak ") and len(set(legend)) == len(legend)


def test_quoted_source_is_code(gpuleak, page):
    said = ["Leak at a.c:1: `x = f(<b>. 1)`, twice. It is filled at a.c:2: `y`.", "In a`b and c`d."]
    show(gpuleak, page, report([made_at(1, 1)], diagnosis=said))
    assert page.texts("#diagnosis code") == ["x = f(<b>. 1)", "y"]
    assert page.texts("#diagnosis b") == ["Leak at a.c:1: x = f(<b>. 1), twice. "]
    assert page.texts("#diagnosis p")[1] == said[1]


def test_the_chart_opens_after_a_long_start_and_follows_the_keys(gpuleak, page):
    sites = [made_at(1, 1), made_at(2, 99, history=[held_from(90, 99 * MIB)])]
    show(gpuleak, page, report(sites, time=100))

    def times():
        return [it for it in page.texts("#chart text") if re.fullmatch(r"[\d.]+ s", it)]

    assert times()[0] == "88 s"
    page.one("#chart-reset").send_keys(ENTER)
    assert times()[0] == "0 s"
    page.press(END, "+", LEFT)
    assert times()[0] == "50 s" and page.texts("#tip p")[0] == "99.5 s"
    page.press("-")
    assert times()[0] == "0 s"
    page.press(TAB)
    page.press(ENTER)
    assert len(page.all("#chart .layer")) == 1 and not page.one("#tip").is_displayed()


def test_a_phone_does_not_scroll_sideways(gpuleak, page):
    screen = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    made = training()
    made["peak"]["parts"][1]["items"][0]["holder"] = "encoder" * 30
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    try:
        show(gpuleak, page, made)
        page.click("#peak .items button", "logits")
        script = "const it = document.documentElement; return it.scrollWidth - it.clientWidth"
        assert page.browser.execute_script(script) == 0
        assert page.one(".details div").size["width"] < 360
    finally:
        page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_awkward_holders_stay_text(gpuleak, page):
    made = training()
    text = AWKWARD[2]
    made["sites"][2]["kept_by"][0]["path"] = text
    peak = made["peak"]
    for each in (peak["parts"][3]["items"], peak["largest"], peak["savings"]):
        each[0]["holder"] = text
    show(gpuleak, page, made)
    assert text in page.stack_by("holder")
    assert sum(text in words for _, words in page.rows("#peak")) == 3
    assert page.all("img") == []


def test_the_flame_graph_zooms_and_leads_to_the_site(gpuleak, page):
    library = frame("cudnnAlloc", 0, "", module="/usr/lib/libcudnn.so")
    sites = [
        site([library, frame(name), frame("main")], count) for name, count in [("a", 3), ("b", 1)]
    ]
    page.open(render(gpuleak, "html", save(gpuleak, report(sites))))
    trail = ["all: 4 MiB", "main (app.c:1): 4 MiB"]
    assert page.texts("#flame button")[:3] == [*trail, "a (app.c:1): 3 MiB"]
    assert len(page.all("#flame button")) == 6
    page.one("#flame-libraries").click()
    page.click("#flame button", "b (app.c:1)")
    inner = ["b (app.c:1): 1 MiB", "cudnnAlloc (libcudnn.so): 1 MiB", "clCreateBuffer: 1 MiB"]
    assert page.texts("#flame button") == trail + inner
    assert page.browser.switch_to.active_element.text == inner[0]
    page.click("#flame button", "clCreateBuffer")
    assert "b /src/app.c:1" in page.one(".details").text


def test_10000_sites_are_sorted_and_searched_in_a_small_document(gpuleak, page):
    sites = [site([frame(f"make{n}"), frame(f"group{n % 100}_")], n, KIB) for n in range(1, 10_001)]
    page.open(render(gpuleak, "html", save(gpuleak, report(sites))))
    assert page.browser.execute_script("return document.querySelectorAll('*').length") < 3000
    page.click("#sites th", "Objects")
    assert page.column("Objects")[:2] == ["10,000", "9,999"]
    page.click("#sites th", "Objects")
    page.one("#search").send_keys("GROUP7_ leak")
    assert page.one("#site-count").text == "100 of 10,000"
    page.one("#more").click()
    assert page.column("Objects") == [f"{n:,}" for n in range(7, 10_000, 100)]
    assert not page.one("#more").is_displayed()


def test_awkward_text_stays_text(gpuleak, page):
    page.open(render(gpuleak, "html", save(gpuleak, awkward_report())))
    for row in page.all("tr.site"):
        row.click()
    assert page.browser.title.startswith("gpuleak: ")
    assert len(page.all("script")) == 2 and page.all("img") == []
    shown = page.texts("#diagnosis p")
    assert shown[:4] == AWKWARD[:4] and shown[4] == "\\x1b[31mred\\x07\\xc2\\x9b"
    assert AWKWARD[2] in page.texts("#text pre")[0]


def luminance(colour):
    channels = [float(part) / 255 for part in re.findall(r"[\d.]+", colour)[:3]]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_themes_are_readable(gpuleak, page, scheme):
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    page.open(render(gpuleak, "html", FIXTURE))

    def brightness(selector, name):
        return luminance(page.one(selector).value_of_css_property(name)) + 0.05

    page.click("#flame-measure option", "Bytes at the peak")
    texts = ("td", ".faint", ".figure.leak", ".badge.warn", "#findings .link", ".items .number")
    pairs = [(text, "section") for text in texts]
    for text, ground in [*pairs, *((it, it) for it in ("#flame .user", "#flame .leak"))]:
        ratio = brightness(text, "color") / brightness(ground, "background-color")
        assert (ratio if scheme == "dark" else 1 / ratio) > 4.5, text
    ratio = brightness(".badge.leak", "color") / brightness(".badge.leak", "background-color")
    assert max(ratio, 1 / ratio) > 4.5
    page.one("#theme").click()
    assert (brightness("body", "background-color") > 0.5) == (scheme == "dark")


def test_without_scripts_the_text_shows(gpuleak, page):
    page.browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        page.open(render(gpuleak, "html", FIXTURE))
    finally:
        page.browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert "denoise" in page.one("body").text


def test_an_empty_report_a_diff_and_a_merge(gpuleak, page):
    page.open(render(gpuleak, "html", save(gpuleak, report([]))))
    assert page.one("#diagnosis").get_attribute("class") == "good"
    assert not page.one("#stacks").is_displayed()
    paths = [
        save(gpuleak, report([site([frame("f")], 1 + 2 * n)], rank=n), f"{n}.json")
        for n in range(3)
    ]
    page.open(output_of(gpuleak, "diff", "--format", "html", *paths[:2]))
    assert page.column("Change") == ["+2 MiB"]
    page.open(render(gpuleak, "html", *paths))
    assert [page.column(it) for it in ("Minimum", "Median", "Maximum")] == [
        ["1 MiB"],
        ["3 MiB"],
        ["5 MiB"],
    ]
