"""The resolution at which a collection's regions and features are computed, and each image's part in it."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean, median_low
from typing import NamedTuple, Self

from pydantic import PositiveFloat

from rtm_core.images.detail import Detail
from rtm_core.images.source import ImageSource
from rtm_core.images.units import MICROMETRES
from rtm_core.settings import Settings

WHOLE_VIEW = 380
"""The side at which a picture is seen whole: the network takes it in at one look."""
LARGEST_PHOTO = 2**27
"""In pixels. Anything larger is a slide or a map."""
SIMILAR = 1.5
"""Images whose sides are within this factor are taken to be alike."""
UPRIGHT = 0.2
"""Micrographs and views from above stay under 0.15, and most photos of scenes are over 0.3."""
SAME_PIXEL = 1.1
"""Pixel sizes within this factor are the same to a model, and resampling would only blur."""
MOST_ENLARGED = 4
LEAST_SIDE = 16
"""No image is shrunk to less."""


def side_of(shape: Sequence[float]) -> float:
    """The side of a square with as many pixels."""
    return math.sqrt(shape[0] * shape[1])


def micrometres_of(source: ImageSource) -> float | None:
    """The side of an image's pixels, if it is known as a length."""
    if source.pixel_size is None or source.unit not in MICROMETRES:
        return None
    return math.sqrt(abs(math.prod(source.pixel_size))) * MICROMETRES[source.unit] or None


class Look(NamedTuple):
    """What is measured of one image."""

    source: ImageSource
    detail: Detail
    upright: float
    """See `FeatureKind.uprightness`."""


class WorkingScale(Settings):
    """A collection's usual image. It is saved with the model, and other images are matched to it."""

    factor: PositiveFloat = 1
    """Working pixels for each pixel of the usual image, unless the user has set that."""
    side: PositiveFloat | None = None
    """Of the usual image. Without it, no image is matched by its size."""
    micrometres: PositiveFloat | None = None
    """The side of its pixels."""
    whole: bool = False
    """Whether the images are photos of large subjects, each to be seen whole."""
    detail: tuple[float, ...] = ()
    """Its `Detail.octaves`."""

    @classmethod
    def choose(cls, sample: Sequence[Look]) -> Self:
        """From some images of the usual size."""
        if not sample:
            return cls()
        sizes = [size for look in sample if (size := micrometres_of(look.source))]
        micrometres = median_low(sizes) if 2 * len(sizes) >= len(sample) else None
        if micrometres:
            sample = [
                look for look in sample if _alike(micrometres_of(look.source) or 0, micrometres, SIMILAR)
            ]
        side = median_low(side_of(look.source.shape) for look in sample)
        detail, large = Detail.typical([look.detail for look in sample]), side > SIMILAR * WHOLE_VIEW
        upright = fmean(look.upright for look in sample) > UPRIGHT and not detail.is_field
        whole = all(could_be_photo(look.source) for look in sample) and (
            upright or (large and detail.shows_large_subject(side / WHOLE_VIEW))
        )
        shrink = side / WHOLE_VIEW if whole else min(detail.spare_resolution(), side // WHOLE_VIEW)
        return cls(
            factor=1 / shrink if large else 1,
            side=side,
            micrometres=micrometres,
            whole=whole,
            detail=detail.octaves,
        )

    def zoom(
        self, shape: tuple[int, int], source: Callable[[], ImageSource], detail: Callable[[], Detail]
    ) -> float:
        """How many times as wide, in pixels, things are in an image as in the usual one.

        A pixel size settles it, and photos all show their subject. Otherwise a larger image is a wider field
        or a sharper picture of the same, and its detail tells which. It is opened or read only if need be.
        """
        if self.micrometres and (own := micrometres_of(source())):
            return 1 if _alike(own, self.micrometres, SAME_PIXEL) else self.micrometres / own
        # An image is never enlarged on a guess.
        zoom = max(side_of(shape) / (self.side or side_of(shape)), self.factor)
        if math.prod(shape) > LARGEST_PHOTO:
            return 1
        if self.whole:
            if zoom < SIMILAR * self.factor:
                return self.factor
            return 1 if zoom > 2 * SIMILAR and detail().is_field else zoom  # Such as a sheet of many photos.
        if _alike(zoom, 1, SIMILAR):
            return 1
        return zoom if detail().is_zoom_of(Detail(self.detail), zoom) else 1


def could_be_photo(source: ImageSource) -> bool:
    """What has a pixel size, planes or channels of its own comes from an instrument."""
    plain = source.is_picture and source.planes == 1 and not micrometres_of(source)
    return plain and math.prod(source.shape) <= LARGEST_PHOTO


def limited(factor: float, shape: tuple[int, int]) -> float:
    """A factor within what an image of this shape can bear."""
    factor = min(max(factor, min(LEAST_SIDE / side_of(shape), 1)), MOST_ENLARGED)
    return 1 if _alike(factor, 1, 1.01) else round(factor, 6)


def _alike(a: float, b: float, ratio: float) -> bool:
    return a <= ratio * b and b <= ratio * a
