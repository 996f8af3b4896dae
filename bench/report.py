"""How long a report of 100,000 events takes to write, to open and to redraw."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from browser.chromium import headless_chromium
from browser.histories import long_run

from bench.figure import Figure

EVENTS = 100_000
_REDRAW = """() => {
  showWhole();
  const start = performance.now();
  for (let frame = 0; frame < 20; frame++) (draw(), pen.getImageData(0, 0, 1, 1));
  return (performance.now() - start) / 20;
}"""


def figures() -> Iterator[Figure]:
    name = f"report of {EVENTS:,} events"
    with tempfile.TemporaryDirectory() as folder, headless_chromium() as browser:
        run = long_run(Path(folder), EVENTS)
        start = time.process_time()
        report = run.report()
        yield Figure(f"{name}, write", time.process_time() - start, "s", 10)
        yield Figure(f"{name}, size", report.stat().st_size / 2**20, "MiB")
        tab = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
        start = time.perf_counter()
        tab.goto(report.as_uri())
        tab.locator("#status", has_text="lanes").wait_for()
        yield Figure(f"{name}, open", time.perf_counter() - start, "s", 3)
        yield Figure(f"{name}, redraw", tab.evaluate(_REDRAW), "ms", 100)
