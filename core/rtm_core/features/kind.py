"""The interface of the ways to describe regions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

from rtm_core.arrays import Array, Arrays
from rtm_core.features.channels import Views
from rtm_core.images.source import ImageSource
from rtm_core.progress import Progress
from rtm_core.regions.oversegment import regions_by_count, regions_by_size
from rtm_core.regions.table import RegionTable
from rtm_core.settings import FeatureSettings

Sample = Sequence[Callable[[], Array]]
"""Functions that read images or tiles spread over the collection."""


class FeatureKind(ABC):
    """What one value of `FeatureSettings.features` adds to the filter bank that every kind has."""

    default_regions: ClassVar[int] = 0
    """Regions per image unless the settings say; 0 goes by the region size."""

    def __init__(self, settings: FeatureSettings) -> None:
        self.settings = settings

    def regions(self, views: Views) -> Array:
        """(H, W) the region of each pixel; −1 where there is no data."""
        if count := self.settings.regions or self.default_regions:
            return regions_by_count(views.planes, views.valid, count)
        return regions_by_size(views.planes, views.valid, self.settings.region_size)

    def learn(self, sample: Sample, mixer: Array | None, photos: bool, progress: Progress) -> Arrays:
        """What it must know of the collection, which is saved with the model.

        `mixer` is for `views_of`, and `photos` is `WorkingScale.whole`.
        """
        return {}

    @abstractmethod
    def describe(self, views: Views, regions: Array, table: RegionTable, learned: Arrays) -> Arrays:
        """Named blocks (R, any), and perhaps "image" (G,). The `table` has the filter bank's blocks."""

    def position_axes(self) -> Arrays:
        """By block, orthonormal directions (any, F) that show a region's place rather than its content."""
        return {}

    def uprightness(self, source: ImageSource) -> float:
        """How much a picture's meaning changes when it is on its side; 0 if this cannot tell."""
        return 0

    def get_ready(self, progress: Progress) -> None:  # noqa: B027 (most kinds need nothing)
        """Download whatever it needs."""

    def is_ready(self) -> bool:
        """Whether it can work without a download."""
        return True

    def device(self) -> str:
        """The name of what computes it."""
        return "CPU"
