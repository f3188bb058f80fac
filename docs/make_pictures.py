"""Makes docs/pictures/ by following the tutorial on the samples, in a real window.

    python docs/make_pictures.py

Without a screen, run it under `xvfb-run -a -s '-screen 0 1600x1000x24'`. The names and the stroke that a
user would supply come from the scenes' exact masks, and for the tissue from each topic's mean colour.
"""

import os
import tempfile
from pathlib import Path

import napari
import numpy as np
from PIL import Image
from qtpy.QtCore import QEventLoop, QPoint, QTimer
from qtpy.QtWidgets import QWidget
from scipy.ndimage import distance_transform_edt

from rtm_core.annotations.tables import read_class_list
from rtm_napari.launch import open_dock
from rtm_napari.layers.canvas import Canvas
from rtm_napari.samples import sample_folder

PICTURES = Path(__file__).parent / "pictures"
SCENES = sample_folder("scenes").parent
TOO_FEW_TOPICS = 4
"""The scenes hold five things, so one is left for the tutorial to paint."""
COIN_STROKES = {
    "table": [(20, 20, 290), (88, 20, 370), (230, 20, 370)],
    "coin": [(54, 34, 56), (124, 258, 282), (196, 34, 54), (194, 262, 286), (262, 162, 186)],
}
"""The row, and the first and last column, of each stroke."""
TISSUE_COLORS = {
    "glass": (0.95, 0.95, 0.95),
    "epidermis": (0.47, 0.29, 0.46),
    "dermis": (0.75, 0.51, 0.64),
    "": (0.59, 0.45, 0.58),
}


class Studio:
    def __init__(self) -> None:
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1366, 740)
        self.dock = open_dock(self.viewer)
        self.steps, self.controller = self.dock.session.steps, self.dock.controller

    def wait(self) -> None:
        quiet = 0
        while quiet < 12:
            loop = QEventLoop()
            QTimer.singleShot(50, loop.quit)
            loop.exec()
            quiet = quiet + 1 if self.controller.workers.idle else 0

    def discover(self, topics: int) -> None:
        self.steps.discover.count.setValue(topics)
        self.steps.discover.discover.click()
        self.wait()

    def name_topics(self, name_of) -> None:
        """`name_of` gets, for each image, the mask of one topic."""
        project = self.controller.project
        maps = {image: project.topic_map(image) for image in project.images}
        names = {t.id: name_of({image: ids == t.id for image, ids in maps.items()}) for t in project.topics}
        self.controller.edit(lambda project: project.name_topics(names))

    def shoot(self, name: str, whole: bool = False, dock: QWidget | None = None) -> None:
        """Save the window, or its canvas and dock at a smaller size."""
        self.wait()
        picture = Image.fromarray(self.viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
        if not whole:
            dock = dock or self.dock
            corner = dock.mapTo(dock.window(), QPoint(0, 0))
            picture = picture.crop((corner.x() - 624, corner.y(), picture.width, corner.y() + dock.height()))
            picture.save(PICTURES / f"{name}.webp", quality=70, method=6)
        else:
            picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(
                PICTURES / f"{name}.png", optimize=True
            )


def true_mask(image: str) -> np.ndarray:
    return np.array(Image.open(SCENES / "masks" / f"{image}.png"))


def tutorial(studio: Studio) -> None:
    controller, names = studio.controller, read_class_list(SCENES / "classes.txt").names
    studio.steps.opener.open_sample("scenes")
    studio.shoot("open")
    studio.discover(TOO_FEW_TOPICS)
    studio.shoot("discover")

    def name_of(masks: dict[str, np.ndarray]) -> str:
        return names[np.bincount(np.concatenate([true_mask(i)[mask] for i, mask in masks.items()])).argmax()]

    studio.name_topics(name_of)
    project = controller.project
    value = next(value for value, name in names.items() if not project.legend.has_name(name))
    controller.select_class(controller.edit(lambda project: project.add_class(names[value])).id)
    Canvas.of(controller).strokes.use("paint")
    depth = distance_transform_edt(np.pad(true_mask(controller.image) == value, 1))[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    reach = int(depth.max()) - 8
    for step in range(-reach, reach):
        Canvas.of(controller).strokes.layer.paint((row + step // 3, column + step), controller.selected_class)
    studio.shoot("paint")
    studio.steps.paint.retrain.click()
    controller.go_to(max(project.images[1:], key=lambda image: (true_mask(image) == value).sum()))
    studio.shoot("retrain")
    studio.steps.paint.ask.click()
    studio.shoot("question")
    studio.steps.questions.done.click()


def counting(studio: Studio) -> None:
    """napari's sample of 24 coins."""
    controller, steps = studio.controller, studio.steps
    controller.set_project(None)
    studio.viewer.open_sample("napari", "coins")
    studio.wait()
    steps.images.use_layers.click()
    studio.wait()
    for name, strokes in COIN_STROKES.items():
        controller.select_class(controller.edit(lambda project, name=name: project.add_class(name)).id)
        Canvas.of(controller).strokes.use("paint")
        for row, left, right in strokes:
            for column in range(left, right):
                Canvas.of(controller).strokes.layer.paint((row, column), controller.selected_class)
        studio.wait()
        steps.paint.ticks.boxes["count" if name == "coin" else "background"].click()
    steps.paint.retrain.click()
    studio.wait()
    print("The coins:", steps.paint.ticks.count.text())
    steps.paint.ticks.details.click()
    studio.shoot("count", dock=steps.workbench)


def front_page(studio: Studio) -> None:
    studio.steps.opener.open_sample("tissue")
    studio.wait()
    studio.discover(5)
    project = studio.controller.project

    def name_of(masks: dict[str, np.ndarray]) -> str:
        pixels = np.concatenate([project.source(image).read()[mask] for image, mask in masks.items()])
        return min(TISSUE_COLORS, key=lambda name: np.linalg.norm(pixels.mean(0) - TISSUE_COLORS[name]))

    studio.name_topics(name_of)
    studio.controller.go_to("tile_09")
    studio.wait()
    for name in ("Topics", "Classes"):
        studio.viewer.layers[name].opacity = 0.45
    studio.shoot("window", whole=True)


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        # A new user's window, whatever was opened on this machine before.
        os.environ["XDG_DATA_HOME"] = scratch
        studio = Studio()
        tutorial(studio)
        front_page(studio)
        counting(studio)
        studio.viewer.close()
