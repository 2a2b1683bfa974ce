"""The HTML report, as a user sees it in headless Chromium."""

import re
import shutil

import pytest
from harness import line_of
from stored import (
    AWKWARD,
    FIXTURE,
    KIB,
    awkward_report,
    frame,
    output_of,
    render,
    report,
    run_server,
    save,
    site,
)

SERVER = "video_server.c"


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
    assert page.texts("#diagnosis p")[: len(live["diagnosis"])] == live["diagnosis"]
    assert page.texts("#figures .figure")[0] == "94 MiB"
    assert page.texts("#figures .figure")[3] == "unknown"
    assert len(page.all("#chart .layer")) == 5
    assert page.texts("#chart text.peak") == ["peak 111 MiB"]
    assert leak in page.texts("#legend button")[0]
    assert f"{leak}: 50 MiB" in page.texts("#flame .growing")
    assert len(page.all("#findings .finding")) == len(live["findings"]) > 0

    page.click("tr.site", leak)
    assert page.column("Live")[0] == "50 MiB" and page.column("Verdict")[0] == "growing"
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
    assert drip == f"{int(float(when.split()[0]))} KiB drip (app.c:1)"

    labels = page.texts("#chart text")
    ActionChains(page.browser).click_and_hold().move_by_offset(100, 0).release().perform()
    assert page.texts("#chart text") != labels
    page.one("#chart-reset").click()
    assert page.texts("#chart text") == labels
    page.click("#legend button", "driver")
    assert page.all("#chart .gauge") == []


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
    page.click("#flame button", "clCreateBuffer")
    assert "b /src/app.c:1" in page.one(".details").text


def test_10000_sites_are_sorted_and_searched_in_a_small_document(gpuleak, page):
    sites = [site([frame(f"make{n}"), frame(f"group{n % 100}_")], n, KIB) for n in range(1, 10_001)]
    page.open(render(gpuleak, "html", save(gpuleak, report(sites))))
    assert page.browser.execute_script("return document.querySelectorAll('*').length") < 3000
    page.click("#sites th", "Objects")
    assert page.column("Objects")[:2] == ["10,000", "9,999"]
    page.click("#sites th", "Objects")
    page.one("#search").send_keys("GROUP7_ steady")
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

    pairs = [
        (text, "section") for text in ("td", ".faint", ".badge.growing", ".badge.warn", ".link")
    ]
    for text, ground in [*pairs, *((f"#flame .{tone}",) * 2 for tone in ("user", "growing"))]:
        ratio = brightness(text, "color") / brightness(ground, "background-color")
        assert (ratio if scheme == "dark" else 1 / ratio) > 4.5, text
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
