"""Which extractor a project prepares its images with."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from rtm_core.arrays import Arrays, nest, unnest
from rtm_core.progress import Progress
from rtm_core.project.blobs import digest
from rtm_core.project.files import Files
from rtm_core.project.tiles import spread

if TYPE_CHECKING:
    from rtm_core.features.extractor import Extractor

SAMPLE_TILES = 32


def current_extractor(files: Files, progress: Progress) -> "Extractor":
    """The model's, unless the settings have changed since; else one fitted to the images, and cached."""
    state, workspace = files.state, files.workspace
    if state.model and state.model_is_current():
        return workspace.extractor(state.model.extractor)
    key = "extractor_" + digest(
        state.feature_settings.model_dump_json(), state.reading.options.model_dump_json()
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
    sample = [partial(files.pixels_or_nothing, tile) for tile in spread(files.usable_tiles(), SAMPLE_TILES)]
    extractor = Extractor.fit(files.state.feature_settings, sample, progress)
    disk.save(key, nest("extractor", extractor.to_arrays()) | {"images": np.array(images)})
    return extractor
