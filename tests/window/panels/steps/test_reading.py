"""Pixel size, joining files and microscopes' files in the window."""

import numpy as np
import tifffile
from PIL import Image

from instruments import write_nd2
from rtm_napari.panels.steps.images import ALL_IMAGES, THIS_IMAGE
from window.test_manifest import drop

DATA = np.random.default_rng(0).integers(0, 256, (2, 3, 40, 50, 2), np.uint8)


def test_the_pixel_size_is_shown_and_set(user, show, project, errors):
    show(project)
    panel = user.steps.images
    user.choose(panel.menu, "Pixel size", "0,25 um", ALL_IMAGES)
    user.choose(panel.menu, "Pixel size", "2 nm", THIS_IMAGE)
    assert panel.facts.text() == "2 nm/px"
    user.choose(panel.menu, "Pixel size", "large", THIS_IMAGE)
    assert "not a pixel size" in errors.pop()
    user.click(panel.next)
    assert panel.facts.text() == "0.25 µm/px"
    user.choose(panel.menu, "Pixel size", "", ALL_IMAGES)
    assert panel.facts.text() == ""


def test_a_layers_scale_comes_along(user, classic, tmp_path):
    stack = np.tile(DATA[0, ..., 0], (22, 1, 1))
    tifffile.imwrite(tmp_path / "linked.tif", stack[:, :30], photometric="minisblack")
    user.viewer.add_image(stack, name="copied", scale=(300, 0.5, 0.25), units=("nm", "um", "um"))
    (layer,) = user.viewer.open(tmp_path / "linked.tif")
    layer.scale, layer.units = (2, 3, 3), ("mm",) * 3
    user.settle()
    user.click(user.steps.images.use_layers)
    sizes = {name: str(user.project.source(name).size) for name in user.project.images}
    assert sizes == {"copied": "0.25 × 0.5 × 0.3 µm", "linked": "3 × 3 × 2 mm"}
    assert user.project.path("linked") == tmp_path / "linked.tif"


def test_files_are_joined_by_name(user, classic, tmp_path):
    for z, c in np.ndindex(3, 2):
        Image.fromarray(DATA[0, z, ..., c]).save(tmp_path / f"a_z{z}_{('DAPI', 'GFP')[c]}.png")
    user.click(user.steps.images.open_folder, tmp_path)
    user.choose(user.steps.images.menu, "Join files", "_z{z}_{c}")
    assert user.project.images == ("a",)
    np.testing.assert_array_equal(user.layer("GFP"), DATA[0, ..., 1])


def test_a_dropped_file_opens_with_its_positions(user, classic, tmp_path):
    drop(user, write_nd2(tmp_path / "a.nd2", DATA, ["DAPI", "GFP"], 0.5, 2.0))
    assert user.project.images == ("a/position 1", "a/position 2")
    assert user.steps.images.facts.text() == "0.5 µm/px"
    np.testing.assert_array_equal(user.layer("DAPI"), DATA[0, ..., 0])
