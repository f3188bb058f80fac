"""Pictures read alike in any number type, while measurements keep their relative brightness."""

import numpy as np
import pytest
import tifffile

from rtm_core.images.source import ReadOptions, choose_ranges, open_image
from rtm_core.images.window import Window

FORMS = {
    "8-bit": lambda v: v.astype(np.uint8),
    "8 in 16": lambda v: v.astype(np.uint16),
    "12-bit shifted": lambda v: (v * 16).astype(np.uint16),
    "12-bit rounded": lambda v: np.rint(v / 255 * 4095).astype(np.uint16),
    "12-bit truncated": lambda v: (v / 255 * 4095).astype(np.uint16),
    "16-bit": lambda v: (v * 257).astype(np.uint16),
    "16-bit shifted": lambda v: (v * 256).astype(np.uint16),
    "signed 8": lambda v: (v - 128).astype(np.int8),
    "signed 16": lambda v: (v * 257 - 32768).astype(np.int16),
    "signed positive": lambda v: (v / 255 * 32767).astype(np.int16),
    "signed small": lambda v: (v - 128).astype(np.int16),
    "32-bit": lambda v: v.astype(np.int32),
    "float 1": lambda v: (v / 255).astype(np.float32),
    "half 1": lambda v: (v / 255).astype(np.float16),
    "float 255": lambda v: v.astype(np.float64),
    "float ±1": lambda v: (v / 127.5 - 1).astype(np.float32),
}


def noise(low, high, dtype=np.uint16, shape=(64, 80)):
    return np.random.default_rng(0).uniform(low, high, shape).astype(dtype)


@pytest.fixture
def collection(tmp_path):
    """Saves arrays, and gives them as read with the collection's ranges, and those ranges."""

    def read(arrays, known=None, axes="YX"):
        paths = [tmp_path / f"{len(list(tmp_path.iterdir()))}-{i}.tif" for i in range(len(arrays))]
        for path, array in zip(paths, arrays, strict=True):
            tifffile.imwrite(path, array, photometric="minisblack", metadata={"axes": axes})
        options = ReadOptions(ranges=choose_ranges(map(open_image, paths), known))
        options = ReadOptions.model_validate_json(options.model_dump_json())
        return [open_image(path, options).read() for path in paths], options.ranges

    return read


@pytest.mark.parametrize("span", [(0, 256), (20, 110), (130, 240)])
def test_forms_alone_and_mixed_read_as_eight_bit(collection, span):
    picture = noise(*span, int)
    forms = {name: convert(picture) for name, convert in FORMS.items()}
    if span[0] > 127:
        del forms["signed small"]  # no different from a darker unsigned picture
    for name, mixed in zip(forms, collection(list(forms.values()))[0], strict=True):
        np.testing.assert_array_equal(mixed[..., 0], picture.astype(np.float32) / 255, err_msg=name)
        np.testing.assert_array_equal(collection([forms[name]])[0][0], mixed, err_msg=name)


@pytest.mark.parametrize("form", ["12-bit shifted", "16-bit", "float 1"])
def test_picture_is_recognised_under_a_cameras_ranges(collection, form):
    _, known = collection([noise(500, 900), noise(-3, 40, np.float32)])
    picture = noise(0, 256, int)
    np.testing.assert_allclose(
        collection([FORMS[form](picture)], known)[0][0][..., 0], picture / 255, atol=1e-3
    )


@pytest.mark.parametrize(("white", "dtype"), [(4095, "u2"), (65535, "u2"), (1, "f4"), (255, "f4")])
def test_finely_graded_pictures_take_the_usual_range(collection, white, dtype):
    picture = noise(0.1, 0.8, float)
    np.testing.assert_allclose(
        collection([(picture * white).astype(dtype)])[0][0][..., 0], picture, atol=1e-3
    )


def test_finely_graded_floats_mix(collection):
    picture = noise(0.1, 0.8, np.float32)
    (unit, wide), _ = collection([picture, picture * 255])
    np.testing.assert_allclose(unit, wide, atol=1e-5)
    _, known = collection([picture])
    np.testing.assert_allclose(collection([picture * 255], known)[0][0], unit, atol=1e-5)


@pytest.mark.parametrize(
    ("image", "hot"),
    [
        (noise(0, 256) * np.uint16(16), 65535),
        (noise(100, 3000), 65535),
        (noise(1000, 1400), 65535),
        (noise(0, 1, np.float32), 1e30),
        (noise(280, 300, np.float32), -1e9),
    ],
)
def test_hot_pixel_leaves_the_scale_alone(collection, image, hot):
    spoiled = image.copy()
    spoiled[0, 0] = hot
    np.testing.assert_array_equal(collection([spoiled])[0][0][1:], collection([image])[0][0][1:])


@pytest.mark.parametrize("step", [1, 16])
def test_dim_fields_stay_dim(collection, step):
    fields = [noise(100, top) * np.uint16(step) for top in (3900, 250, 110, 101)]
    read, known = collection(fields)
    for field, values in zip(fields, read, strict=True):
        np.testing.assert_allclose(values[..., 0], field / step / 4095, atol=1e-3)
    np.testing.assert_array_equal(collection(fields[1:2], known)[0][0], read[1])


def test_counts_keep_the_models_range_as_floats(collection):
    (_, dim), known = collection([noise(1000, 1500), noise(1000, 1100)])
    np.testing.assert_array_equal(collection([noise(1000, 1100).astype(np.float32)], known)[0][0], dim)


@pytest.mark.parametrize(
    "image",
    [
        noise(30000, 30400),
        noise(100, 130),
        noise(-1000, 400, np.int16),
        noise(271.5, 290, np.float32),
        noise(2e-9, 7e-9, np.float32),
        noise(1e9, 1e9 + 1, np.float64),
        noise(0, 5e6, np.uint32),
    ],
)
def test_narrow_and_physical_data_get_contrast(collection, image):
    (values,), _ = collection([image])
    assert np.ptp(values) > 0.8
    assert np.corrcoef(values.ravel(), image.ravel())[0, 1] > 0.999


def test_faint_channel_gets_its_own_range(collection):
    image = np.stack([noise(0, 60000), noise(100, 300)])
    (values,), _ = collection([image], axes="CYX")
    assert np.ptp(values, axis=(0, 1)).min() > 0.8


@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_blank_images(collection, value):
    (values,), _ = collection([np.full((20, 20), value, np.float32)])
    assert np.isnan(values).all() if np.isnan(value) else np.ptp(values) == 0


def test_blank_among_converted_pictures(collection):
    (_, blank), _ = collection([noise(0, 256) * np.uint16(257), np.full((20, 20), 51 * 257, np.uint16)])
    np.testing.assert_allclose(blank, 0.2)


def test_planes_and_windows_share_one_scale(tmp_path):
    stack = np.stack([noise(100, 4000), noise(100, 200)])
    stack[0, :20] = 100
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata={"axes": "ZYX"})
    source = open_image(tmp_path / "a.tif")
    np.testing.assert_allclose(source.read(1)[..., 0], stack[1] / 4095, atol=1e-6)
    np.testing.assert_allclose(source.read(0, Window(0, 0, 20, 20)), 100 / 4095, atol=1e-6)


def test_a_dim_field_among_full_ones_keeps_its_cameras_range(collection):
    full = [noise(100, 60000) for _ in range(3)]
    (*_, dim), _ = collection([*full, np.sort(noise(100, 4000))])
    assert dim.max() < 0.07


def test_a_blank_bright_field_among_dark_ones_stays_bright(collection):
    fields = [
        np.random.default_rng(0).normal(level, 5, (64, 80)).astype(np.uint16)
        for level in (300, 300, 300, 2000)
    ]
    (dark, *_, bright), _ = collection(fields)
    assert bright.min() > dark.max() + 0.3


def test_heights_have_no_baseline_to_move(collection):
    ramp = np.linspace(0, 100, 64 * 80, dtype=np.float32).reshape(64, 80)
    read, known = collection([ramp + base for base in (300, 400, 500)])
    assert read[0].max() < read[2].min()
    assert collection([ramp + 560], known)[0][0].min() > read[2].mean()
