"""The lines that cut and join objects, as functions from one state to the next."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from rtm_core.errors import RtmError
from rtm_core.objects.settings import Correction
from rtm_core.project.pipeline.files import Files
from rtm_core.project.storage.state import State


def added(
    files: Files, name: str, action: Literal["cut", "join"], plane: int, points: Iterable[Sequence[float]]
) -> State:
    """Points beyond the image move to its edge."""
    state, shape = files.state, files.window(name, plane, None).shape
    if not state.legend.counted:
        raise RtmError(f"No class is counted, so there are no objects to {action}. Count a class first.")
    line = list(points)
    if len(line) < 2 or any(len(point) != 2 for point in line) or not np.isfinite(line).all():
        raise RtmError(f"To {action} objects, give a line of two or more (row, column) points.")
    pixels = np.clip(np.round(line), 0, np.subtract(shape, 1)).astype(int).tolist()
    own = *state.corrections.get(name, ()), Correction(action=action, plane=plane, points=pixels)
    return state.but(corrections=state.corrections | {name: own})


def cleared(files: Files, name: str) -> State:
    files.recorded(name)
    return files.state.but(
        corrections={key: own for key, own in files.state.corrections.items() if key != name}
    )
