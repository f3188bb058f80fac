"""Masks in every form give the same classes."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from rtm_core.annotations.mask_classes import AmbiguousMasks, AmbiguousZero
from rtm_core.annotations.mask_files import VOC_COLORS
from rtm_core.annotations.masks import open_masks
from rtm_core.annotations.pairing import pair_masks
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


@pytest.mark.parametrize("start", [["_background_"], ["__ignore__", "_background_"]])
def test_labelmes_lists_count_from_zero(load, start):
    masks = load(indexed(bands(0, 255, 1, 2), VOC), classes=[*start, "cat", "dog", "unused"])
    assert classes_of(masks) == ["_background_", None, "cat", "dog"]
    assert classes_of(load(classes=[*start, "cat", "dog"], zero_is="unlabelled")) == [
        None,
        None,
        "cat",
        "dog",
    ]


@pytest.mark.parametrize("names", [["sky", "cat", "dog"], ["Background", "cat", "dog", "unused"]])
def test_a_list_that_may_count_from_zero_is_asked_about(load, names):
    with pytest.raises(AmbiguousMasks, match=f"--count-from 0 .0 is {names[0]}, and 1 is cat"):
        load(bands(0, 1, 2, 2), classes=names)
    for answer in ({"count_from": 0}, {"zero_is": names[0]}):
        assert classes_of(load(classes=names, **answer)) == [names[0], "cat", "dog", "dog"]
    assert classes_of(load(classes=names, count_from=1)) == [None, names[0], "cat", "cat"]


def test_strokes_that_lack_the_last_class_count_from_one(load):
    strokes = bands(0, 1, 2, 2) * (np.arange(24) == 12)[:, None]
    assert classes_of(load(strokes, classes=["sky", "cat", "dog"])) == [None, "sky", "cat", "cat"]


PRIMARIES = np.array([[0, 0, 0], [255, 0, 0], [0, 0, 255]], np.uint8)


@pytest.mark.parametrize(
    "mask", [PRIMARIES[bands(0, 1, 2, 2)], indexed(bands(2, 1, 0, 0), PRIMARIES[::-1]), bands(0, 1, 2, 2)]
)
def test_cvats_label_map_serves_colours_palettes_and_indices(load, tmp_path, mask):
    text = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nred:255,0,0::\nblue:0,0,255::\n"
    (tmp_path / "labelmap.txt").write_text(text)
    assert classes_of(load(mask, classes=tmp_path / "labelmap.txt")) == ["background", "red", "blue", "blue"]


def test_a_palette_that_disagrees_with_the_list_is_asked_about(load):
    listed = ClassList({1: "blue", 2: "red"}, {1: "#0000ff", 2: "#ff0000"})
    with pytest.raises(AmbiguousMasks, match=r"index \(it is red\), or --read-by color \(it is blue"):
        load(indexed(bands(0, 1, 2, 2), PRIMARIES), classes=listed)
    assert classes_of(load(classes=listed, read_by="color")) == [None, "red", "blue", "blue"]
    assert classes_of(load(classes=listed, read_by="index")) == [None, "blue", "red", "red"]


def test_palettes_that_disagree_with_one_another_are_asked_about(load):
    with pytest.raises(AmbiguousMasks, match="--read-by color"):
        load(indexed(bands(0, 1, 2, 2), PRIMARIES), indexed(bands(0, 1, 1, 1), PRIMARIES[[0, 2]]))
    masks = load(read_by="color")
    assert classes_of(masks)[3] == classes_of(masks, "1")[3] == "#0000ff"


@pytest.mark.parametrize(
    ("image", "files"),
    [
        ("a", ["a_Simple Segmentation.png", "a_Probabilities.png"]),
        ("a", ["a_Simple Segmentation Stage 2.png"]),
        ("a", ["a_Object Predictions.png"]),
        ("ulm/a_leftImg8bit", [f"ulm/a_gtFine_{kind}.png" for kind in ("labelIds", "color", "instanceIds")]),
    ],
)
def test_masks_named_by_other_tools(tmp_path, image, files):
    (tmp_path / "ulm").mkdir()
    for file in files:
        Image.fromarray(IDS).save(tmp_path / file)
    assert pair_masks(tmp_path, [image]).masks == {image: tmp_path / files[0]}
