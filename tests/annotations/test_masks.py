"""Masks in every form give the same classes."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from rtm_core.annotations.mask_classes import AmbiguousZero
from rtm_core.annotations.mask_files import VOC_COLORS
from rtm_core.annotations.masks import open_masks
from rtm_core.annotations.tables import ClassList
from rtm_core.errors import RtmError
from rtm_core.images.source import open_image

VOC = np.array([list(color.to_bytes(3)) for color in VOC_COLORS], np.uint8)


def bands(*values, dtype=np.uint8):
    """24 × 32 pixels in four upright bands."""
    return np.array([values] * 24, dtype).repeat(8, axis=1)


def indexed(values, palette):
    picture = Image.fromarray(values)
    picture.putpalette(palette.tobytes())
    return picture


@pytest.fixture
def load(tmp_path):
    """Saves masks for images called 0, 1…, and opens them."""
    Image.new("RGB", (32, 24)).save(tmp_path / "image.png")
    (tmp_path / "masks").mkdir()

    def load(*masks, suffix="png", **options):
        for number, mask in enumerate(masks):
            picture = mask if isinstance(mask, Image.Image) else Image.fromarray(mask)
            picture.save(tmp_path / "masks" / f"{number}.{suffix}")
        return open_masks(tmp_path / "masks", "01", lambda _: open_image(tmp_path / "image.png"), **options)

    return load


def classes_of(masks, name="0"):
    return [masks.meanings.names.get(number) for number in masks.read(name)[12, 4::8].tolist()]


IDS = bands(0, 1, 4, 2)


@pytest.mark.parametrize(
    ("mask", "suffix"),
    [
        *[(indexed(IDS, VOC[::-1]), suffix) for suffix in ("png", "tif", "bmp")],
        *[(IDS, suffix) for suffix in ("png", "tif", "bmp")],
        (IDS.astype(np.uint16), "png"),
        (IDS.astype(np.int32), "tif"),
        (IDS.astype(np.float32), "tif"),
        (np.where(IDS, IDS, np.nan).astype(np.float32), "tif"),
        (np.dstack([IDS] * 3), "png"),
        (np.dstack([IDS + 9 * (IDS == 0).astype(np.uint8)] * 3 + [bands(0, 255, 255, 255)]), "png"),
        (VOC[IDS], "png"),
    ],
)
def test_forms_keep_ids_and_gaps(load, mask, suffix):
    masks = load(mask, suffix=suffix, classes=["sky", "road", "never painted", "tree"])
    np.testing.assert_array_equal(masks.read("0"), IDS, strict=True)
    assert masks.meanings.names == {1: "sky", 2: "road", 3: "never painted", 4: "tree"}


def test_values_too_large_for_ids_are_renumbered(load):
    masks = load(bands(0, 3, 1000, 60000, dtype=np.uint16))
    assert classes_of(masks) == [None, "class 3", "class 1000", "class 60000"]
    assert list(masks.meanings.names) == [3, 4, 5]


@pytest.mark.parametrize(
    ("mask", "suffix"),
    [(bands(0, 255, 255, 0), "png"), (bands(0, 255, 255, 0), "jpg"), (bands(0, 1, 1, 0) > 0, "png")],
)
def test_one_value_asks_about_zero(load, mask, suffix):
    with pytest.raises(AmbiguousZero, match="--zero-is"):
        load(mask, suffix=suffix)
    for classes in (["cell"], ["background", "cell"]):
        assert classes_of(load(classes=classes, zero_is="background")) == [
            "background",
            "cell",
            "cell",
            "background",
        ]
    assert classes_of(load(classes=["cell"], zero_is="unlabelled")) == [None, "cell", "cell", None]


def test_one_value_in_each_of_several_masks_is_clear(load):
    masks = load(bands(0, 1, 0, 0), bands(0, 0, 2, 0))
    assert classes_of(masks, "1") == [None, None, "class 2", None]


def test_grey_levels_include_white(load):
    assert classes_of(load(bands(0, 128, 255, 0), zero_is="x")) == ["x", "class 128", "class 255", "x"]


@pytest.mark.parametrize("form", [lambda v: indexed(v, VOC), lambda v: VOC[v], lambda v: v])
@pytest.mark.parametrize("listed", [[], ["background"]])
def test_voc(load, form, listed):
    masks = load(form(bands(0, 255, 3, 1)), classes=[*listed, "plane", "bike", "bird"], zero_is="background")
    assert classes_of(masks) == ["background", None, "bird", "plane"]
    assert masks.read("0")[0, 16] == 3


def test_voc_outline_shows_that_zero_is_background(load):
    assert classes_of(load(indexed(bands(0, 255, 15, 15), VOC))) == [
        "background",
        None,
        "class 15",
        "class 15",
    ]


def test_colours_mean_the_same_in_every_file(load):
    colors = np.array([[0, 0, 0], [255, 0, 0], [0, 0, 255], [255, 255, 255]], np.uint8)
    masks = load(colors[bands(0, 1, 2, 3)], colors[bands(3, 3, 0, 0)])
    assert classes_of(masks) == [None, "#ff0000", "#0000ff", "#ffffff"]
    assert classes_of(masks, "1") == ["#ffffff", "#ffffff", None, None]
    listed = ClassList({1: "a", 2: "b", 3: "c"}, {1: "#ffffff", 2: "#ff0000", 3: "#0000ff"})
    assert classes_of(load(classes=listed)) == [None, "b", "c", "a"]
    with pytest.raises(RtmError, match="which colour is which"):
        load(classes=["a", "b", "c"])


def test_black_and_white_can_be_listed_by_colour(load):
    listed = ClassList({1: "void", 2: "cell"}, {1: "#000000", 2: "#ffffff"})
    assert classes_of(load(np.dstack([bands(0, 255, 0, 0)] * 3), classes=listed)) == [
        "void",
        "cell",
        "void",
        "void",
    ]


def test_list_may_name_zero(load):
    assert classes_of(load(bands(0, 9, 0, 0), classes=ClassList({0: "a", 9: "b"}))) == ["a", "b", "a", "a"]


@pytest.mark.parametrize(
    ("mask", "options", "message"),
    [
        (IDS[:20], {}, r"0\.png has the size 20 × 32, but its image image\.png has 24 × 32"),
        (IDS, {"classes": ["a", "b"]}, r"0\.png holds the value 4"),
        (IDS / np.float32(3), {"suffix": "tif"}, r"0\.tif holds fractions"),
        (IDS, {"suffix": "jpg"}, r"0\.jpg is a JPEG"),
        (np.arange(768, dtype=np.uint16).reshape(24, 32), {}, r"0\.png .* limit on classes"),
    ],
)
def test_faults_are_named(load, mask, options, message):
    with pytest.raises(RtmError, match=message):
        load(mask, **options)


def test_masks_without_an_image_are_named(load, tmp_path):
    assert load(IDS, IDS, IDS).notes == ["No image pairs with 2.png."]
    with pytest.raises(RtmError, match=r"No image pairs with 0\.png"):
        open_masks(tmp_path / "masks", ["other"], open_image)


def test_stack_masks_need_no_axes(tmp_path):
    stack = np.stack([IDS, IDS[:, ::-1], IDS * 0])
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack", metadata={"axes": "TYX"})
    for options in (
        {"photometric": "minisblack"},
        {"imagej": True},
        {"photometric": "rgb", "planarconfig": 2},
    ):
        tifffile.imwrite(tmp_path / "a_mask.tif", stack, **options)
        masks = open_masks(tmp_path, ["a"], lambda _: open_image(tmp_path / "a.tif"))
        np.testing.assert_array_equal([masks.read("a", plane) for plane in range(3)], stack)
