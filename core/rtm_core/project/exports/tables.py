"""The tables of an export, which cover all its images."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rtm_core.project.exports.prediction import exported_items
from rtm_core.project.exports.records import ImageResult, Records
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.pipeline.segmenter import Segmenter

Rows = Iterator[Sequence[Any]]
Results = Sequence[ImageResult]
BOX = ("x", "y", "left", "top", "width", "height")
MEASURES = (
    *("time", "z", "depth", "volume", "surface", "sphericity", "perimeter", "circularity"),
    *("major_axis", "minor_axis", "touches_border"),
)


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
        classes = self.segmenter.state.legend.classes
        yield from ((self._values[item.id], item.name, item.color) for item in classes)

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
                    yield result.name, plane, self._values[id], name, count, round(count / total, 6), *area

    def dominant(self, results: Results) -> Rows:
        """What covers most of each image: with topics, Spatial-LTM's class for it (eq. 3)."""
        yield "image", *self._heading[2:], "fraction"
        names = self._names
        for result in results:
            pixels = sum(map(Counter, result.pixels), Counter[int]())
            id = max(names.keys() & pixels.keys(), key=lambda id: (pixels[id], -id), default=0)
            share = round(pixels[id] / max(pixels.total(), 1), 6)
            yield result.name, self._values.get(id, 0), names.get(id), share

    def objects(self, results: Results) -> Rows:
        channels = list(dict.fromkeys(channel for result in results for channel in result.channels))
        measures = [name for name in MEASURES if any(name not in _lacking(result) for result in results)]
        brightness = [f"{kind}_{channel}" for channel in channels for kind in ("mean", "total")]
        yield *self._heading, "object", "pixels", "area", "unit", *BOX, *measures, "length_unit", *brightness
        names, values = self._names, self._values
        for result in results:
            for row in Records(self.out, result.name).objects():
                id = int(row["id"])
                size = int(row["pixels"]), _cell(row["area"]), _size_unit(result)
                place = round(float(row["x"]), 2), round(float(row["y"]), 2), *(int(row[n]) for n in BOX[2:])
                own = dict(zip(result.channels, zip(row["mean"], row["total"], strict=True), strict=True))
                yield (
                    *(
                        result.name,
                        int(row["plane"]),
                        values[id],
                        names[id],
                        int(row["object"]),
                        *size,
                        *place,
                    ),
                    *(None if name in _lacking(result) else _cell(row[name]) for name in measures),
                    result.object_unit or "px",
                    *(_cell(value, 15) for channel in channels for value in own.get(channel, [np.nan] * 2)),
                )

    def object_counts(self, results: Results) -> Rows:
        volume = ["volume"] if any(result.solid for result in results) else []
        yield (
            *self._heading,
            "objects",
            "median_pixels",
            "median_area",
            "unit",
            *(f"median_{n}" for n in volume),
        )
        names = {id: name for id, name in self._names.items() if self._values[id]}
        for result in results:
            objects = Records(self.out, result.name).objects()
            objects = objects[np.argsort(objects["time"], kind="stable")]
            starts = np.searchsorted(objects["time"], np.arange(1, len(result.volumes)))
            for plane, within in zip(result.volumes, np.split(objects, starts), strict=True):
                for id, name in names.items():
                    own = within[within["id"] == id]
                    pixels, area, *others = (
                        _cell(np.median(own[size])) if len(own) else None
                        for size in ("pixels", "area", *volume)
                    )
                    unit = _size_unit(result) if len(own) else None
                    yield result.name, plane, id, name, len(own), pixels, area, unit, *others

    @cached_property
    def _values(self) -> dict[int, int]:
        """What each class or topic is in the masks."""
        backgrounds = [] if self.settings.topics else self.segmenter.state.legend.backgrounds
        return {id: 0 if id in backgrounds else id for id in self._names}

    @property
    def _heading(self) -> tuple[str, ...]:
        return "image", "plane", "id", "topic" if self.settings.topics else "class"

    @property
    def _names(self) -> dict[int, str]:
        return {id: item.title for id, item in exported_items(self.segmenter, self.settings.topics).items()}


def _area(result: ImageResult, pixels: int) -> tuple[float | None, str | None]:
    """In the image's own unit; blank if its pixel size is not known."""
    if result.pixel_area is None:
        return None, None
    return float(f"{pixels * result.pixel_area:.10g}"), f"{result.unit}²"


def _lacking(result: ImageResult) -> set[str]:
    """The measures that mean nothing for an image's objects."""
    of_planes, of_volumes = {"perimeter", "circularity"}, {"z", "depth", "volume", "surface", "sphericity"}
    return (of_planes if result.solid else of_volumes) | ({"time"} if len(result.volumes) == 1 else set())


def _size_unit(result: ImageResult) -> str | None:
    return result.object_unit and result.object_unit + ("³" if result.solid else "²")


def _cell(number: Any, digits: int = 10) -> float | int | None:
    if number.dtype.kind != "f":
        return int(number)
    return float(f"{number:.{digits}g}") if np.isfinite(number) else None
