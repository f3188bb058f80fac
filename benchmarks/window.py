"""Times the real window on a folder of images.

    python benchmarks/window.py IMAGES [--features classic] [--topics K]

Without a screen, run it under `xvfb-run -a -s '-screen 0 1600x1000x24'`. A stall is the longest gap
between two ticks of a 2 ms timer on the main thread. Times end when the canvas has been drawn.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, Qt, QTimer

from rtm_napari.controller.controller import LEARN, Controller
from rtm_napari.launch import open_dock
from rtm_napari.layers import maps
from rtm_napari.layers.canvas import Canvas

STEPS, STROKES = 20, 10


class Bench:
    def __init__(self) -> None:
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1366, 768)
        self.session = open_dock(self.viewer).session
        self.controller: Controller = self.session.controller
        self._failures: list[BaseException] = []
        self.controller.workers.failed.connect(self._failures.append)
        self.rest()

    def time(self, start: Callable[[], object], finished: Callable[[], object]) -> tuple[float, float]:
        """The seconds from `start` until `finished` holds and is on screen, and the longest stall."""
        loop, timer, ticks = QEventLoop(), QTimer(), [time.perf_counter()]

        def tick() -> None:
            ticks.append(time.perf_counter())
            if self._failures or finished():
                loop.quit()

        timer.setTimerType(Qt.TimerType.PreciseTimer)
        timer.timeout.connect(tick)
        timer.start(2)
        start()
        loop.exec()
        timer.stop()
        if self._failures:
            raise self._failures[0]
        loop.processEvents()
        ticks.append(time.perf_counter())
        return ticks[-1] - ticks[0], float(np.diff(ticks).max())

    def idle(self) -> bool:
        return self.controller.workers.idle

    def drawn(self) -> bool:
        return not any(map(self.controller.workers.jobs, ("open", "image", LEARN, maps.CHANNEL)))

    def rest(self, seconds: float = 0.5, idle: bool = True) -> None:
        until = time.perf_counter() + seconds
        self.time(lambda: None, lambda: time.perf_counter() > until and (self.idle() or not idle))

    def stroke(self, random: np.random.Generator) -> None:
        """Paint the class that is shown at a random place, as live mode would see it."""
        canvas = Canvas.of(self.controller)
        classes = canvas.maps.classes.values
        at = np.unravel_index(random.choice(np.flatnonzero(classes)), classes.shape)
        leading = (0,) * len(canvas.frame.plane_shape)
        canvas.strokes.layer.paint((*leading, *at), int(classes[at]))
        canvas.strokes.flush()


def report(what: str, *runs: tuple[float, float]) -> None:
    seconds, stall = statistics.median(run[0] for run in runs), max(run[1] for run in runs)
    print(f"| {what} | {seconds:.3f} | {1000 * stall:.0f} |", flush=True)


def measure(images: Path, folder: Path, features: str, topics: int) -> None:
    from rtm_core import Project

    bench = Bench()
    controller, steps, started = bench.controller, bench.session.steps, time.perf_counter()
    project = Project.create(folder, [images], features=features)
    print(f"{len(project.images)} images, {features} features, {os.cpu_count()} cores\n")
    print("| work | seconds | longest stall, ms |\n|---|---|---|")
    report("show the first image", bench.time(lambda: controller.set_project(project), bench.drawn))
    steps.discover.count.setValue(topics)
    stall = bench.time(steps.discover.discover.click, bench.drawn)[1]
    report("from opening the folder to the first topics", (time.perf_counter() - started, stall))
    report("prepare the rest, and fill the topic list", bench.time(lambda: None, bench.idle))
    steps.discover.count.setValue(topics)
    report("discover again, in all", bench.time(steps.discover.discover.click, bench.drawn))
    report("fill the topic list", bench.time(lambda: bench.rest(), bench.idle))
    controller.edit(lambda project: project.name_topics({t.id: f"class {t.id}" for t in project.topics}))
    bench.rest()
    report("next image (median)", *(bench.time(steps.images.next.click, bench.drawn) for _ in range(STEPS)))

    steps.paint.live.setChecked(True)
    random, runs = np.random.default_rng(0), []
    for _ in range(STROKES + 1):
        bench.time(steps.images.next.click, bench.drawn)
        bench.rest(1, idle=False)
        runs.append(bench.time(lambda: bench.stroke(random), lambda: bench.drawn() and not project.stale))
    report("first stroke to redraw", runs[0])
    report("stroke to redraw (median)", *runs[1:])

    page = steps.questions
    report("first question", bench.time(steps.paint.ask.click, lambda: page.asked))
    for pause in (1, 0.2):
        runs = []
        for _ in range(STEPS):
            bench.rest(pause, idle=False)
            runs.append(bench.time(page.agree.click, lambda: page.asked))
        report(f"next question, answering every {pause} s (median)", *runs)
        report("the slowest of those", max(runs))
    bench.viewer.close()

    bench = Bench()
    report("reopen, libraries loaded", bench.time(lambda: bench.session.opener.open(folder), bench.drawn))
    bench.viewer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images", type=Path)
    parser.add_argument("--features", choices=["deep", "classic"], default="deep")
    parser.add_argument("--topics", type=int, default=0, help="0 lets the model choose")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # Keep the run out of the user's list of recent projects.
        os.environ["XDG_DATA_HOME"] = scratch
        measure(arguments.images, Path(scratch, "project"), arguments.features, arguments.topics)


if __name__ == "__main__":
    main()
