"""What the model sees at the working scale, and which scale predicts the user's labels best."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.viewing import to_rgb
from rtm_core.images.window import Window
from rtm_core.images.working_scale import MOST_ENLARGED, WHOLE_VIEW, micrometres_of, side_of
from rtm_core.numerics import spread_over
from rtm_core.parallel import cores
from rtm_core.progress import Progress, silent
from rtm_core.project.insight.accuracy import obstacle
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.state import State
from rtm_core.settings import changed

STEPS = (1, 0.5, 0.7, 1.4)
"""The scales to compare, as multiples of the present one."""
LABELLED_PIXELS, FEWEST_TILES = 2**22, 6
"""About how much of what is labelled is compared, at the working scale."""
CLEAR_GAIN = 0.15
"""Another scale must mend this share of the errors, and a hundredth of the labels: less is often luck."""
SECONDS_PER_PIXEL, SECONDS_PER_SCALE = 1e-6, 2
"""On an ordinary laptop: for one core to prepare a working pixel, and to learn and judge at one scale."""


@dataclass(frozen=True)
class ScaleInUse:
    scale: float
    """Of the usual image: what `FeatureSettings.scale` is, or stands for when it is 0."""
    description: str
    """In a sentence, the size at which one image is seen."""
    preparing: float
    """About the seconds that preparing the collection takes."""
    comparing: float | None
    """About the seconds that `compare_scales` takes; None until there are enough labels."""


@dataclass(frozen=True)
class ScaleComparison:
    accuracy: dict[float, float]
    """By scale, the mean over the classes of the share of held-out labels predicted rightly."""
    present: float
    best: float
    """The present one, unless another is clearly better."""

    def __str__(self) -> str:
        if self.best == self.present:
            return f"No scale predicts your labels clearly better than {self.present:.2g}."
        return (
            f"Scale {self.best:g} predicts {self.accuracy[self.best]:.0%} of your labels, and the present "
            f"{self.accuracy[self.present]:.0%}."
        )


def duration(seconds: float) -> str:
    return f"about {5 * math.ceil(seconds / 5)} s" if seconds < 90 else f"about {round(seconds / 60)} min"


def at_scale(snapshot: Snapshot, scale: float) -> Snapshot:
    """The project as it would be with another `FeatureSettings.scale`."""
    settings = changed(snapshot.feature_settings, {"scale": scale})
    return Snapshot(snapshot.state.but(feature_settings=settings), snapshot.workspace)


def scale_in_use(snapshot: Snapshot, name: str) -> ScaleInUse:
    files, factor = snapshot.segmenter.next_files, snapshot.working_scale(name)
    height, width = (max(round(side * factor), 1) for side in snapshot.shape(name))
    size = "its own size" if factor == 1 else f"{factor:.2g} of its size, {width:,} × {height:,} pixels"
    micrometres = micrometres_of(snapshot.source(name))
    description = f"The model sees {name} at {size}{_pixel(micrometres / factor) if micrometres else ''}."
    scale, comparing = files.usual_factor, None
    if not obstacle(snapshot):
        labelled = (each for each in snapshot.labelled if not files.problem(each))
        tiles = _labelled(snapshot.state, [tile for each in labelled for tile in files.tiles(each)])
        comparing = sum(step**2 * _seconds(_pixels(tiles)) + SECONDS_PER_SCALE for step in STEPS)
    entries = snapshot.state.images.values()
    pixels = sum(entry.planes * math.prod(entry.shape) for entry in entries) * scale**2
    return ScaleInUse(float(f"{scale:.3g}"), description, _seconds(pixels), comparing)


def _seconds(pixels: float) -> float:
    return pixels * SECONDS_PER_PIXEL / cores()


def _pixel(micrometres: float) -> str:
    value, unit = (micrometres, "µm") if micrometres < 1e4 else (micrometres / 1e6, "m")
    return f" ({value:.3g} {unit} a pixel)"


def scale_preview(snapshot: Snapshot, name: str, plane: int = 0) -> Array:
    """(h, w, 3) uint8: a plane's middle at the working scale, about as much as the network sees at once."""
    from rtm_core.images.reduced import read_reduced

    factor, (height, width) = snapshot.working_scale(name), snapshot.shape(name)
    whole = (
        side_of((height, width)) * factor <= 1.2 * WHOLE_VIEW
        and max(height, width) * factor <= 2 * WHOLE_VIEW
    )
    rows, columns = (side if whole else min(side, round(WHOLE_VIEW / factor)) for side in (height, width))
    top, left = (height - rows) // 2, (width - columns) // 2
    shape = max(round(rows * factor), 1), max(round(columns * factor), 1)
    return to_rgb(
        read_reduced(snapshot.source(name), plane, Window(top, left, top + rows, left + columns), shape)
    )


def compare_scales(snapshot: Snapshot, progress: Progress = silent) -> ScaleComparison:
    """Prepare some labelled images at several scales, and predict each one's labels from the others'."""
    if reason := obstacle(snapshot):
        raise RtmError(reason)
    state, files = snapshot.state, snapshot.segmenter.next_files
    chosen, accuracy = _labelled(state, files.usable_tiles()), {}
    present = float(f"{files.usual_factor:.3g}")
    for step in (step for step in STEPS if present * step <= MOST_ENLARGED):
        scale = present if step == 1 else float(f"{present * step:.2g}")
        trial = snapshot if step == 1 else at_scale(snapshot, scale)
        data = trial.segmenter.training_data(progress, partial(_meeting, state, chosen))
        learner, settings = snapshot.workspace.learner, state.model_settings
        _, confusion = learner.held_out(data.corpus, data.supervision({}), settings, progress)
        accuracy[scale] = float(np.mean(np.diag(confusion) / np.maximum(confusion.sum(1), 1)))
    best = max(accuracy, key=accuracy.__getitem__)
    if accuracy[best] - accuracy[present] < max(CLEAR_GAIN * (1 - accuracy[present]), 0.01):
        best = present
    return ScaleComparison(dict(sorted(accuracy.items())), present, best)


def _pixels(tiles: list[Tile]) -> int:
    return sum(math.prod(tile.shape) for tile in tiles)


def _has_labels(state: State, tile: Tile) -> bool:
    return tile.image in state.labels and bool(state.labels[tile.image].files(tile.plane, tile.core))


def _labelled(state: State, tiles: list[Tile]) -> list[Tile]:
    tiles = [tile for tile in tiles if _has_labels(state, tile)]
    return spread_over(tiles, max(LABELLED_PIXELS * len(tiles) // max(_pixels(tiles), 1), FEWEST_TILES))


def _meeting(state: State, chosen: list[Tile], tiles: list[Tile]) -> list[Tile]:
    """The labelled tiles, cut for another scale, that cover the chosen ones."""
    return [
        tile
        for tile in tiles
        if _has_labels(state, tile)
        and any(
            (tile.image, tile.plane) == (each.image, each.plane) and tile.core.intersection(each.core)
            for each in chosen
        )
    ]
