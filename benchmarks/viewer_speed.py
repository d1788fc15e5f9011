"""The viewer on a million simulated samples, in headless Chromium. Run it as `run.py viewer`."""

import shutil
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import sync_playwright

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
    # Milliseconds on the clock, and of CPU. Opening is the median round's.
    opening: tuple[float, float]
    # The slowest key's, each key counting with its median round.
    redraw: tuple[float, float]


def measure() -> Figures:
    experiment = capture.Experiment("gcm-nct", inputs="fixed-vs-random-key", length=1024, seed=1)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        front_end = FrontEnd(samples_per_cycle=4)
        traces = capture.record(experiment, f"{folder}/set", 60, samples=10**6, front_end=front_end)
        evaluate.view(traces).save(file := Path(folder, "set.html"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        session = browser.new_browser_cdp_session()

        def cpu() -> float:
            processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
            return float(1000 * sum(process["cpuTime"] for process in processes))

        openings, redraws = [], []
        for _ in range(ROUNDS):
            page = browser.new_page(viewport={"width": 1440, "height": 900}, offline=True)
            page.add_init_script(WATCH)
            page.wait_for_timeout(3000)  # a new browser has work of its own
            before = cpu()
            page.goto(file.as_uri())
            page.locator("body.ready").wait_for()
            openings.append((page.evaluate("settled(0)"), cpu() - before))
            assert page.locator(".functions .box").count()
            for group in 0, 1:
                page.get_by_role("button", name=f"mean of group {group}").click()
            page.evaluate("settled(0)")
            times = []
            for key in KEYS:
                before = cpu()
                times.append((page.evaluate(PRESS, key), cpu() - before))
            redraws.append(times)
            page.close()
        slowest = max(_medians(list(times)) for times in zip(*redraws, strict=True))
        about = "a trace, two means, t and the instructions"
        return Figures(about, file.stat().st_size / 1e6, _medians(openings), slowest)


def _medians(pairs: list[tuple[float, float]]) -> tuple[float, float]:
    first, second = map(statistics.median, zip(*pairs, strict=True))
    return first, second
