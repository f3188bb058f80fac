"""From the tiles of a project to tables of regions, through the caches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import starmap
from typing import TYPE_CHECKING

import numpy as np

from rtm_core.arrays import Arrays, nest, unnest
from rtm_core.images.raster import UnreadableImage
from rtm_core.numerics import spread_over
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.storage.blobs import digest
from rtm_core.regions.table import RegionTable

if TYPE_CHECKING:
    from rtm_core.features.extractor import Extractor, Prepared

PREPARING = "Preparing images"


@dataclass(frozen=True, eq=False)
class Documents:
    """The tiles of a project as one extractor sees them."""

    files: Files
    extractor: "Extractor"

    @cached_property
    def prefix(self) -> str:
        return digest(self.extractor.key)[:12]

    def key(self, tile: Tile) -> str:
        return f"{self.prefix}-{self.files.content_key(tile)}"

    def at_hand(self, key: str) -> bool:
        workspace = self.files.workspace
        return workspace.prepared.peek(key) is not None or workspace.disk.has(key)

    def prepared(self, tile: Tile) -> "Prepared":
        key = self.key(tile)
        return self.files.workspace.prepared.get(key, lambda: self._load_or_prepare(tile, key))

    def store(self, tile: Tile, key: str) -> None:
        """See that a tile is in the disk cache under its key, also if only memory has kept it."""
        disk, prepared = self.files.workspace.disk, self.prepared(tile)
        self._check_unchanged(tile, key)
        if not disk.has(key):
            disk.save(key, prepared.to_arrays())

    def prepared_or_nothing(self, tile: Tile) -> "Prepared":
        """As `prepared`, but a damaged file is noted and has no regions."""
        try:
            return self.prepared(tile)
        except UnreadableImage:
            return self.extractor.prepare(self.files.nothing(tile))

    def table(self, tile: Tile, key: str | None = None, strict: bool = False) -> RegionTable:
        """The regions of a tile, without loading anything the size of its pixels.

        A damaged file has none, or with `strict` raises `UnreadableImage`.
        """
        key, workspace = key or self.key(tile), self.files.workspace
        if workspace.prepared.peek(key) is None:
            table = workspace.disk.load(key, lambda a: RegionTable.from_arrays(unnest("table", a)), "table.")
            if table is not None:
                return table
        return (self.prepared if strict else self.prepared_or_nothing)(tile).table

    def tables(self, pairs: Sequence[tuple[Tile, str]], progress: Progress) -> Iterator[RegionTable]:
        """The tables of tiles with known keys. Threads only slow down reading from the cache."""
        if all(self.at_hand(key) for _, key in pairs):
            return starmap(self.table, pairs)
        return map_in_order(lambda pair: self.table(*pair), pairs, progress, PREPARING)

    def _load_or_prepare(self, tile: Tile, key: str) -> "Prepared":
        from rtm_core.features.extractor import Prepared

        disk = self.files.workspace.disk
        if cached := disk.load(key, Prepared.from_arrays):
            return cached
        prepared = self.extractor.prepare(self.files.pixels(tile), self.files.scores(tile))
        self._check_unchanged(tile, key)
        if disk.project:
            disk.save(key, prepared.to_arrays())
        return prepared

    def _check_unchanged(self, tile: Tile, key: str) -> None:
        if self.key(tile) != key:
            raise self.files.changed_in_use(tile.image)


SAMPLE_TILES = 32


def current_extractor(files: Files, progress: Progress) -> "Extractor":
    """The model's, unless the settings have changed since; else one fitted to the images, and cached."""
    state, workspace = files.state, files.workspace
    if state.model and state.model_is_current():
        return workspace.extractor(state.model.extractor)
    from rtm_core.features.extractor import feature_kind

    feature_kind(state.feature_settings).get_ready(progress)  # The network has a say in the scale.
    key = "extractor_" + digest(
        state.feature_settings.model_dump_json(), state.reading.options.model_dump_json(), files.scale.whole
    )
    images = [entry.file.digest for entry in state.images.values()]
    return workspace.extractors.get((key, digest(images)), lambda: _load_or_fit(files, key, images, progress))


def _load_or_fit(files: Files, key: str, images: list[str], progress: Progress) -> "Extractor":
    from rtm_core.features.extractor import Extractor

    def if_still_good(arrays: Arrays) -> Extractor | None:
        """A new extractor means preparing every image again, so one that has seen most of them is kept."""
        good = 2 * len(set(arrays["images"].tolist()).intersection(images)) > len(set(images))
        return Extractor.from_arrays(unnest("extractor", arrays)) if good else None

    disk = files.workspace.disk
    if cached := disk.load(key, if_still_good):
        return cached
    sample = [
        partial(files.pixels_or_nothing, tile) for tile in spread_over(files.usable_tiles(), SAMPLE_TILES)
    ]
    extractor = Extractor.fit(files.state.feature_settings, sample, progress, files.scale.whole)
    disk.save(key, nest("extractor", extractor.to_arrays()) | {"images": np.array(images)})
    return extractor
