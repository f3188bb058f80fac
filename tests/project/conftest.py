from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rtm_core import Project


def _write_image(path: Path, seed: int = 0, shape: tuple[int, int] = (40, 60)) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*shape, 3), np.uint8)).save(path)
    return path


@pytest.fixture
def write_image():
    """Writes a picture of noise."""
    return _write_image


@pytest.fixture
def small(tmp_path) -> Project:
    """The 40 × 60 images a, b and c, unprepared, with the classes 1 sky and 2 grass."""
    for seed, name in enumerate("abc"):
        _write_image(tmp_path / "images" / f"{name}.png", seed)
    project = Project.create(tmp_path / "project", tmp_path / "images", features="classic")
    project.add_class("sky")
    project.add_class("grass")
    return project


@pytest.fixture
def listing():
    """The size and time of every file under a folder."""

    def of(folder: Path) -> dict[Path, tuple[int, int]]:
        return {path: (path.lstat().st_size, path.lstat().st_mtime_ns) for path in folder.rglob("*")}

    return of
