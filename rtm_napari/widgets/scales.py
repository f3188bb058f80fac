"""Colour scales for heatmaps: where a value lies, its colour, and how it is written."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rtm_core.arrays import Array
from rtm_core.colors import rgb
from rtm_napari.widgets.drawing import percent

VIRIDIS = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
BLUE_TO_ORANGE = ("#2166ac", "#92c5de", "#f2f2f2", "#fdb863", "#b35806")


@dataclass(frozen=True)
class Scale:
    stops: tuple[str, ...]
    position: Callable[[Array], Array]
    """Takes values to the range 0 to 1."""
    text: Callable[[float], str]
    ticks: tuple[str, str, str]
    """What the two ends and the middle stand for."""

    def colors(self, values: Array) -> Array:
        """(..., 4) bytes, transparent where a value is NaN."""
        positions = self.position(np.nan_to_num(values))
        knots = np.linspace(0, 1, len(self.stops))
        channels = [np.interp(positions, knots, channel) for channel in np.transpose([*map(rgb, self.stops)])]
        return np.stack([*channels, 255 * ~np.isnan(values)], axis=-1).astype(np.uint8)


# The square root keeps small shares apart when one cell holds most of its row.
SHARE = Scale(VIRIDIS, np.sqrt, percent, ("0%", "25%", "100%"))
LIFT = Scale(
    BLUE_TO_ORANGE,
    lambda lift: np.log2(np.maximum(lift, 1e-9)) / 6 + 0.5,
    lambda lift: f"{lift:.0f}×" if lift >= 10 else f"{lift:.1f}×",
    ("⅛×", "chance", "8×"),
)
SUPPORT = Scale(
    BLUE_TO_ORANGE,
    lambda nats: np.tanh(nats / 4) / 2 + 0.5,
    lambda nats: f"{nats:+.1f}" if abs(nats) >= 0.05 else "0",
    ("against", "neutral", "for"),
)
