"""The viewer in Chromium: as a file with the network off, and in a JupyterLab on this computer."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import time

import nbformat
import numpy as np
import pytest
from helpers import ROOT
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from synthetic import stored
from viewer_pages import CLOSING, HOSTILE

from leaklab import analysis, capture
from leaklab.evaluate import locate_leaks, view
from leaklab.simulator import FrontEnd

pytestmark = pytest.mark.end_to_end

NCT, CTP = (
    capture.Experiment(variant, region="mac", inputs="fixed-vs-random-key", seed=1)
    for variant in ("gcm-nct", "gcm-ctp")
)
LAPTOP = {"viewport": {"width": 1280, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 800}, "has_touch": True, "is_mobile": True}
# Only so that a broken page fails in the end. A busy machine can be very slow.
PATIENCE_SECONDS = 180
expect.set_options(timeout=1000 * PATIENCE_SECONDS)


@pytest.fixture(scope="module")
def browser():
    assert shutil.which("chromium"), "Run scripts/install-tools.sh browser."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def ctp(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewed") / "ctp"
    return capture.record(CTP, folder, 200, front_end=FrontEnd(samples_per_cycle=4))


@pytest.fixture(scope="module")
def leaks(ctp):
    return locate_leaks(analysis.tvla(ctp), ctp).locations


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page with the network off. It must ask for nothing, and report no error."""
    pages, problems = [], []

    def opened(made, **device):
        made.save(file := tmp_path / "page.html")
        pages.append(page := browser.new_page(offline=True, **(device or LAPTOP)))
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        page.on("pageerror", problems.append)
        page.on("console", lambda said: said.type == "error" and problems.append(said.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        page.goto(file.as_uri())
        page.locator("body.ready, #status:has-text('could not')").wait_for()
        assert not problems
        return page

    yield opened
    for page in pages:
        page.close()
    assert not problems


def settle(page):
    page.evaluate("async () => { for (const _ of 'abc') await new Promise(requestAnimationFrame) }")


def shown(page):
    settle(page)
    return tuple(map(int, page.locator("#span").input_value().split(":")))


def point_of(page, sample, panel=0):
    (start, end), box = shown(page), page.locator(".plot .frame").nth(panel).bounding_box()
    x = box["x"] + box["width"] * (sample + 0.5 - start) / (end - start)
    return x, box["y"] + box["height"] / 2


def go_to(page, text):
    page.locator("#span").fill(str(text))
    page.locator("#span").press("Enter")


def expect_leak(page, leak):
    expect(page.locator(".position")).to_contain_text(f"Sample {leak.sample:,} ")
    expect(page.locator(".instruction")).to_have_text(leak.instruction)
    expect(page.locator(".where")).to_have_text(f"{leak.function}, {leak.file}:{leak.line}")
    # The box that is drawn over the middle of that cycle names it too.
    x = point_of(page, leak.sample // 4 * 4 + 1.5)[0]
    boxes = [(box.bounding_box(), box) for box in page.locator(".instructions .box").all()]
    (over,) = (box for area, box in boxes if 0 <= x - area["x"] < area["width"])
    assert over.get_attribute("title") == leak.instruction


def test_zoom_to_a_leak_with_the_mouse(show, ctp, leaks):
    page, leak = show(view(ctp)), leaks[0]
    assert shown(page) == (0, ctp.width)
    expect(page.locator(".functions")).to_contain_text("clmul32")
    expect(page.locator(".instructions .box")).to_have_count(0)

    page.mouse.move(*point_of(page, leak.sample - 200))
    page.mouse.down()
    page.mouse.move(*point_of(page, leak.sample + 200), steps=2)
    page.mouse.up()
    assert shown(page) == pytest.approx((leak.sample - 200, leak.sample + 200), abs=8)
    page.mouse.move(*point_of(page, leak.sample))
    page.mouse.wheel(0, -700)
    expect(page.locator(".instructions .operands").first).to_be_visible()
    go_to(page, "{}:{}".format(*shown(page)))  # to whole samples, which `point_of` assumes
    page.mouse.move(*point_of(page, leak.sample, panel=1))
    expect_leak(page, leak)
    source = next((ROOT / "firmware").rglob(leak.file)).read_text().split("\n")
    assert page.locator(".source").text_content() == source[leak.line - 1].strip()
    value = page.locator(".value").first.text_content()
    assert float(value) == pytest.approx(ctp.scaled(0)[leak.sample], rel=1e-3)

    page.mouse.wheel(0, -5000)
    page.wait_for_function("() => !document.querySelectorAll('.instructions .box')[2]")
    assert np.ptp(shown(page)) == 4  # one cycle
    page.mouse.dblclick(*point_of(page, leak.sample))
    assert shown(page) == (0, ctp.width)
    page.locator(".leaks button").nth(2).click()
    expect_leak(page, leaks[2])


def test_the_keyboard(show, ctp, leaks):
    page = show(view(ctp, zoom=(100, 900)))
    assert shown(page) == (100, 900)
    for key, keys_span in ("+", (300, 700)), ("Shift+ArrowRight", (400, 800)), ("b", (100, 900)):
        page.keyboard.press(key)
        assert shown(page) == keys_span
    for key in "nnp":
        page.keyboard.press(key)
    expect_leak(page, leaks[0])
    expect(page.locator("#spoken")).to_contain_text(leaks[0].instruction)
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".position")).to_contain_text(f"Sample {leaks[0].sample - 1:,} ")
    while not page.locator(".leaks button:focus").count():
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect_leak(page, leaks[1])
    page.keyboard.press("t")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 17, 17)")


def test_touch_on_a_dark_phone(show, ctp, leaks):
    page = show(view(ctp), **PHONE, color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 17, 17)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    session, (x, y) = page.context.new_cdp_session(page), point_of(page, ctp.width / 2)

    def touch(*moments):
        kinds = ["touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"]
        for kind, offsets in zip(kinds, [*moments, []], strict=True):
            points = [{"x": x + offset, "y": y, "id": i} for i, offset in enumerate(offsets)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        return shown(page)

    start, end = touch([-25, 25], [-50, 50], [-100, 100])
    assert (start, end) == pytest.approx((ctp.width * 3 / 8, ctp.width * 5 / 8), rel=0.02)
    moved = touch([0], [-30], [-60])
    assert moved[0] - start == pytest.approx(moved[1] - end, abs=1)
    assert moved[0] > start
    # A new page, because the browser may use a tap only to stop the glide after a swipe.
    page = show(view(ctp), **PHONE, color_scheme="dark")
    page.locator(".leaks button").first.tap()
    expect_leak(page, leaks[0])
    # Scrolling down to the list puts the first panel under the readout.
    page.touchscreen.tap(*point_of(page, leaks[0].sample + 3, panel=1))
    expect(page.locator(".position")).to_contain_text(f"Sample {leaks[0].sample + 3:,} ")


def test_two_sets_and_the_band_of_the_trace_that_is_shown(show, ctp, tmp_path):
    page = show(view(capture.record(NCT, tmp_path / "nct", 4), ctp, tvla=False))
    left, right = page.locator(".set").all()
    assert left.bounding_box()["y"] == right.bounding_box()["y"]
    expect(left.locator(".caution")).to_contain_text("Other traces run other instructions")
    expect(right.locator(".caution")).to_be_empty()
    go_to(page, 1000)
    texts = [capture.listing(NCT, row).during(1000, 1001)[0].text for row in range(4)]
    other = next(row for row, text in enumerate(texts) if text != texts[0])
    expect(left.locator(".instruction")).to_have_text(texts[0])
    for row in other, 0:
        left.get_by_role("button", name=f"trace {row}").click()
    expect(left.locator(".instruction")).to_have_text(texts[other])
    expect(left.locator(".position")).to_contain_text(f"trace {other}")
    expect(right.locator(".position")).to_contain_text("cycle 1,000")
    expected = capture.listing(CTP).during(1000, 1001)[0].text
    expect(right.locator(".instruction")).to_have_text(expected)


def test_a_scopes_offset_lines_up_with_a_set_that_has_none(show, ctp, tmp_path):
    scope = capture.scope_named("stand-in-lite", offset=40, samples_per_cycle=1)
    late = capture.record(CTP, tmp_path / "late", 1, scope=scope)
    page = show(view(late, ctp, tvla=False))
    left, right = page.locator(".position").all()
    assert shown(page)[0] == -40
    go_to(page, 60)
    expect(left).to_contain_text("Sample 60 · cycle 100 ")
    expect(right).to_contain_text("cycle 100 ")
    go_to(page, "-30:-10")
    page.mouse.move(*point_of(page, -20))
    expect(left).to_have_text(f"No sample here. This set has 0 to {late.width - 1:,}")
    expect(right).to_contain_text("cycle 20 ")


def test_a_band_in_doubt_names_no_instruction(show, tmp_path):
    page = show(view(capture.record(CTP, tmp_path / "set", 1, front_end=FrontEnd(jitter=3))))
    go_to(page, 500)
    expect(page.locator(".where")).to_have_text("about clmul32")
    expect(page.locator(".instruction")).to_be_empty()
    expect(page.locator(".instructions .box")).to_have_count(0)


def test_one_sample_in_a_million_shows(show, tmp_path):
    samples = np.zeros((1, 10**6), np.float32)
    samples[0, [123_457, 999_999]], samples[0, 400_000:600_000] = 1, np.nan
    page = show(view(stored(tmp_path / "set", samples)))
    settle(page)
    picture = Image.open(io.BytesIO(page.locator(".plot .frame").screenshot())).convert("RGB")
    red, _, blue = np.asarray(picture, int).transpose(2, 0, 1)
    heights = (blue - red > 40).sum(axis=0) / len(red)
    places = np.flatnonzero(heights > 0.7) / len(heights)
    assert set(places.round(2)) == {0.12, 1.0}
    assert heights[len(heights) // 2] == 0 < heights[len(heights) // 3]
    page.mouse.move(*point_of(page, 123_457))
    expect(page.locator(".position")).to_have_text("Sample 123,457")


def test_each_pixel_has_the_extremes_of_its_samples(show, tmp_path):
    samples = np.random.default_rng(1).normal(size=10_007).astype(np.float32)
    samples[[31, 64, 700]] = np.nan
    bars = show(view(stored(tmp_path / "set", samples[None]))).evaluate(
        """async (values) => (await import("viewer/decimation.js"))
        .decimate({values: Float32Array.from(values), start: 0, scale: 1, offset: 0}, 7, 10007, 80)
        .y""",
        samples.tolist(),
    )
    pixels = [samples[max(7, start - 1) : start + 125] for start in range(7, 10_007, 125)]
    assert bars[0::3] == [np.nanmin(pixel) for pixel in pixels]
    assert bars[1::3] == [np.nanmax(pixel) for pixel in pixels]


def test_text_stays_text(show, leaklab, tmp_path):
    leaklab("new mine")
    line = f"left += mix(right) ^ (sum + key[sum & 3]); /* {CLOSING} {HOSTILE} */"
    file = tmp_path / "mine/cipher.c"
    file.write_text(file.read_text().replace(line.split(" /*")[0], line), encoding="utf-8")
    experiment = capture.Experiment(tmp_path / "mine", seed=1)
    traces = capture.record(experiment, tmp_path / HOSTILE, 1)
    page = show(view(traces, firmware="mine", curves={CLOSING: np.ones(traces.width)}))
    number = file.read_text(encoding="utf-8").split("\n").index(f"        {line}") + 1
    listing = capture.listing(experiment)
    go_to(page, next(one.start for one in listing if (one.file, one.line) == ("cipher.c", number)))
    expect(page.locator(".source")).to_have_text(line)
    expect(page.locator("h2")).to_have_text(HOSTILE)
    expect(page.locator(".legend > b").last).to_have_text(CLOSING)
    assert page.title() == f"{HOSTILE} - leaklab"
    assert page.evaluate("window.broken") is None


@pytest.fixture
def jupyter(tmp_path):
    """Yields the address of a JupyterLab that has its own settings, and a port of its choice."""
    names = "CONFIG", "DATA", "RUNTIME"
    folders = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in names}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--port=0"]
    command += ["--ip=127.0.0.1", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--LanguageServerManager.autodetect=False"]
    environment = os.environ | folders | {"IPYTHONDIR": str(tmp_path / "ipython")}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            while not list(tmp_path.glob("RUNTIME/jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.2)
            yield json.loads(next(tmp_path.glob("RUNTIME/jpserver-*.json")).read_text())
        finally:
            server.terminate()


def test_in_jupyterlab(browser, jupyter, ctp, leaks, tmp_path):
    cell = nbformat.v4.new_code_cell(f"from leaklab.evaluate import view\nview({str(ctp.path)!r})")
    # As if someone else had run it, so that Jupyter does not trust the output.
    output = {"text/html": view(ctp, tvla=False).iframe()}
    cell.outputs = [nbformat.v4.new_output("display_data", output)]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "a.ipynb")
    with browser.new_context(**LAPTOP) as context:
        context.set_default_timeout(1000 * PATIENCE_SECONDS)
        context.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        page = context.new_page()
        page.goto(f"{jupyter['url']}doc/tree/a.ipynb?token={jupyter['token']}")
        expect(page.locator(".jp-OutputArea-output")).to_contain_text("Run this cell again")
        page.get_by_text("(ipykernel) | Idle").wait_for()
        page.locator(".jp-Cell .cm-content").click()
        page.keyboard.press("Control+Enter")

        element = page.locator(".jp-OutputArea-output iframe")
        frame = element.element_handle().content_frame()
        frame.locator("body.ready").wait_for()
        frame.locator(".leaks button").first.click()
        expect_leak(frame, leaks[0])
        page.keyboard.press("n")
        expect_leak(frame, leaks[1])
        assert frame.evaluate("document.documentElement.scrollHeight <= innerHeight")
        page.evaluate("document.body.dataset.jpThemeLight = 'false'")
        expect(frame.locator("body")).to_have_css("background-color", "rgb(17, 17, 17)")
