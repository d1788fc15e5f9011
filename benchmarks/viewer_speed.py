"""The viewer on a million simulated samples, in headless Chromium. Run it as `run.py viewer`."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from playwright.sync_api import Browser, Page, sync_playwright

from leaklab import capture, evaluate
from leaklab.simulator import FrontEnd

ROUNDS = 3
# Zooms in to the instructions and out again, then to a leak and back to everything.
KEYS = [*"+" * 13, *"-" * 13, "n", "0"]

# A drawing has ended at the first frame after the last stroke on any canvas. So the time includes
# Bokeh's own work, which comes a frame after the viewer's.
WATCH = """
const stroke = CanvasRenderingContext2D.prototype.stroke;
let waits = false;
CanvasRenderingContext2D.prototype.stroke = function (...given) {
  if (!waits) requestAnimationFrame(() => [waits, window.drawn] = [false, performance.now()]);
  waits = true;
  return stroke.apply(this, given);
};
window.settled = async (since) => {
  const isQuiet = () => !waits && window.drawn > since && performance.now() - window.drawn > 250;
  while (!isQuiet()) await new Promise((resolve) => setTimeout(resolve, 100));
  return window.drawn - since;
};
"""
PRESS = """(key) => {
  const since = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  return settled(since);
}"""


@dataclass(frozen=True)
class Figures:
    about: str
    megabytes: float
    # Milliseconds on the clock, of the main thread's CPU and of all CPU: the median of the rounds.
    opening: list[float]
    # The slowest key's, each key counting with its median round.
    redraw: list[float]


def measure() -> Figures:
    experiment = capture.Experiment("gcm-nct", inputs="fixed-vs-random-key", length=1024, seed=1)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        front_end = FrontEnd(samples_per_cycle=4)
        traces = capture.record(experiment, f"{folder}/set", 60, samples=10**6, front_end=front_end)
        evaluate.view(traces).save(file := Path(folder, "set.html"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        openings, redraws = [], []
        for _ in range(ROUNDS):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.add_init_script(WATCH)
            # Starting the browser and its process for files is no part of opening the page.
            (blank := Path(folder, "blank.html")).write_text("")
            page.goto(blank.as_uri())
            page.wait_for_timeout(3000)
            cpu = _cpu_meter(browser, page)
            before = cpu()
            page.goto(file.as_uri())
            page.wait_for_function("() => document.querySelector('body.ready')", polling=200)
            # The main thread's count starts again with each document.
            openings.append([page.evaluate("settled(0)"), *(cpu() - before * [0, 1])])
            assert page.locator(".functions .box").count()
            for group in 0, 1:
                page.get_by_role("button", name=f"mean of group {group}").click()
            page.evaluate("settled(0)")
            times = []
            for key in KEYS:
                before = cpu()
                times.append([page.evaluate(PRESS, key), *(cpu() - before)])
            redraws.append(times)
            page.close()
        opening, slowest = np.median(openings, axis=0), np.median(redraws, axis=0).max(axis=0)
        about = "a trace, two means, t and the instructions"
        return Figures(about, file.stat().st_size / 1e6, opening.tolist(), slowest.tolist())


def _cpu_meter(browser: Browser, page: Page) -> Callable[[], NDArray[np.float64]]:
    """The function returns the milliseconds used by the page's main thread, and by everything."""
    whole, own = browser.new_browser_cdp_session(), page.context.new_cdp_session(page)
    own.send("Performance.enable", {"timeDomain": "threadTicks"})

    def read() -> NDArray[np.float64]:
        metrics = {
            one["name"]: one["value"] for one in own.send("Performance.getMetrics")["metrics"]
        }
        processes = whole.send("SystemInfo.getProcessInfo")["processInfo"]
        seconds = [metrics["TaskDuration"], sum(one["cpuTime"] for one in processes)]
        return np.array([1000 * value for value in seconds], np.float64)

    return read
