"""The tables of an export, which cover all its images."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtm_core.project.exports.prediction import exported_items
from rtm_core.project.exports.records import ImageResult, Records
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.pipeline.segmenter import Segmenter

Rows = Iterator[Sequence[Any]]
Results = Sequence[ImageResult]


@dataclass(frozen=True)
class Tables:
    """Each table is a method from the images' results to its rows, the header first."""

    segmenter: Segmenter
    out: Path
    settings: ExportSettings

    def wanted(self) -> dict[str, Callable[[Results], Rows]]:
        """The tables to write, by file name."""
        tables = {"topics.csv": self.topics} if self.settings.topics else {"classes.csv": self.classes}
        if self.segmenter.model.categories:
            tables["categories.csv"] = self.categories
        if self.settings.areas:
            tables |= {"areas.csv": self.areas, "dominant.csv": self.dominant}
        if self.settings.objects:
            tables |= {"objects.csv": self.objects, "object_counts.csv": self.object_counts}
        return dict(tables)

    def classes(self, results: Results) -> Rows:
        yield "id", "name", "color"
        yield from ((item.id, item.name, item.color) for item in self.segmenter.state.legend.classes)

    def topics(self, results: Results) -> Rows:
        yield "id", "name", "color", "class_id"
        class_ids = self.segmenter.state.legend.names
        for id, item in exported_items(self.segmenter, topics=True).items():
            yield id, item.title, item.color, class_ids.get(id)

    def categories(self, results: Results) -> Rows:
        """As with strokes, a category that the user gave stands."""
        yield "image", "category"
        given = self.segmenter.state.categories
        yield from ((result.name, given.get(result.name, result.category)) for result in results)

    def areas(self, results: Results) -> Rows:
        yield *self._heading, "pixels", "fraction", "area", "unit"
        names = self._names
        for result in results:
            for plane, pixels in enumerate(result.pixels):
                total = max(sum(pixels.values()), 1)
                for id, name in names.items():
                    count = pixels.get(id, 0)
                    area = _area(result, count)
                    if result.ground_areas:
                        area = float(f"{result.ground_areas[plane].get(id, 0):.10g}"), area[1]
                    yield result.name, plane, id, name, count, round(count / total, 6), *area

    def dominant(self, results: Results) -> Rows:
        """What covers most of each image: with topics, Spatial-LTM's class for it (eq. 3)."""
        yield "image", *self._heading[2:], "fraction"
        names = self._names
        for result in results:
            pixels = sum(map(Counter, result.pixels), Counter[int]())
            id = max(names.keys() & pixels.keys(), key=lambda id: (pixels[id], -id), default=0)
            yield result.name, id, names.get(id), round(pixels[id] / max(pixels.total(), 1), 6)

    def objects(self, results: Results) -> Rows:
        yield *self._heading, "object", "pixels", "area", "unit", "x", "y", "left", "top", "width", "height"
        names = self._names
        for result in results:
            for number, row in enumerate(Records(self.out, result.name).objects(), 1):
                plane, id, pixels, x, y, *box = row.item()
                size = pixels, *_area(result, pixels)
                yield result.name, plane, id, names[id], number, *size, round(x, 2), round(y, 2), *box

    def object_counts(self, results: Results) -> Rows:
        yield *self._heading, "objects", "median_pixels", "median_area", "unit"
        names = self._names
        for result in results:
            objects = Records(self.out, result.name).objects()
            starts = np.searchsorted(objects["plane"], np.arange(1, len(result.pixels)))
            for plane, within in enumerate(np.split(objects, starts)):
                for id, name in names.items():
                    sizes = within["pixels"][within["id"] == id]
                    median = float(np.median(sizes)) if len(sizes) else None
                    yield result.name, plane, id, name, len(sizes), median, *_area(result, median)

    @property
    def _heading(self) -> tuple[str, ...]:
        return "image", "plane", "id", "topic" if self.settings.topics else "class"

    @property
    def _names(self) -> dict[int, str]:
        return {id: item.title for id, item in exported_items(self.segmenter, self.settings.topics).items()}


def _area(result: ImageResult, pixels: float | None) -> tuple[float | None, str | None]:
    """In the image's own unit; blank if its pixel size is not known."""
    if result.pixel_area is None or pixels is None:
        return None, None
    return float(f"{pixels * result.pixel_area:.10g}"), f"{result.unit}²"
