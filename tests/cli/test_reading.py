"""The flags that say how files are read."""

import csv

import numpy as np
import pytest
import tifffile
from PIL import Image


def test_pixel_size(rtm, trained, scenes, tmp_path):
    image = scenes / "images" / "scene_01.png"
    rtm("predict", trained.folder, image, "--out", tmp_path / "out", "--areas", "--pixel-size", "0,5 µm")
    row = next(csv.DictReader((tmp_path / "out" / "areas.csv").read_text("utf-8-sig").splitlines()))
    assert (float(row["area"]), row["unit"]) == (pytest.approx(int(row["pixels"]) / 4), "µm²")
    rtm("configure", trained.folder, "--pixel-size", "3nm")
    assert "3 nm" in rtm("status", trained.folder, "--images")
    rtm("configure", trained.folder, "--pixel-size", "file")
    assert "3 nm" not in rtm("status", trained.folder, "--images")
    assert "its unit" in rtm("init", tmp_path / "p", image, "--pixel-size", "3", status=1)
    assert not (tmp_path / "p").exists()


def test_a_model_remembers_how_its_files_were_joined(rtm, scenes, tmp_path):
    for folder, scene in (("old", "scene_01"), ("new", "scene_02")):
        (tmp_path / folder).mkdir()
        picture = np.array(Image.open(scenes / "images" / f"{scene}.png"))[::3, ::3]
        for z, c in np.ndindex(2, 2):
            Image.fromarray(picture[..., z + c]).save(tmp_path / folder / f"a_z{z}_c{c}.png")
    rtm(
        "init",
        tmp_path / "p",
        tmp_path / "old",
        "--join",
        "_z{z}_c{c}",
        "--features",
        "classic",
        "--words",
        40,
    )
    rtm("discover", tmp_path / "p", "--topics", 2)
    rtm("predict", tmp_path / "p", tmp_path / "new", "--topics", "--out", tmp_path / "out")
    assert tifffile.imread(tmp_path / "out" / "a.tif").shape == (2, *picture.shape[:2])
