"""Layers that are open already, stacks, channels and huge images."""

from functools import partial

import dask.array
import numpy as np
import pytest
import tifffile
from PIL import Image
from qtpy.QtCore import Qt

from rtm_core import Project
from rtm_core.images.window import Window
from rtm_core.progress import silent
from rtm_core.project.insight import uncertainty_map
from rtm_napari.controller.controller import WHOLE_PIXELS
from rtm_napari.layers import frames
from rtm_napari.layers.canvas import Canvas
from rtm_napari.layers.same_pixels import same_pixels
from rtm_napari.layers.user_layers import CHANNELS


@pytest.fixture
def picture(scenes):
    return np.array(Image.open(scenes / "images" / "scene_01.png"))


def same_place(one, other):
    return all(np.allclose(one.data_to_world(at), other.data_to_world(at)) for at in ((0, 0), (9, 0), (0, 9)))


def test_open_layers_keep_their_transform(user, classic, picture, scenes):
    viewer = user.viewer
    lazy = viewer.add_image(dask.array.from_array(picture, 64), name="a/b", scale=(2, 3), translate=(50, -20))
    pyramid = viewer.add_image([picture[::-1], picture[::-2, ::2]], name="pyramid", rotate=20)
    (from_file,) = viewer.open(scenes / "images" / "scene_02.png")
    user.settle()
    user.click(user.steps.images.use_layers)
    project = user.project
    assert project.images == ("a_b", "pyramid", "scene_02")
    assert project.path("scene_02") == scenes / "images" / "scene_02.png"

    user.click(user.steps.paint.new_class, "sky")
    for name, layer in zip(project.images, (lazy, pyramid, from_file), strict=True):
        assert [one for one in (lazy, pyramid, from_file) if one.visible] == [layer]
        assert same_place(layer, viewer.layers["My labels"]) and same_place(
            layer, viewer.layers["Region borders"]
        )
        user.drag((60, 50), (60, 90))
        assert project.labels(name)[60, 70] == 1 and not project.labels(name)[:50].any()
        user.press(Qt.Key.Key_N)

    lazy.translate = (5, 5)
    assert same_place(lazy, viewer.layers["My labels"])
    viewer.layers.remove(lazy)
    user.controller.go_to("a_b")
    user.settle()
    assert np.array_equal(user.layer("a_b"), picture) and tuple(viewer.layers["My labels"].scale) == (2, 3)


def test_a_layer_that_was_edited_is_used_as_shown(user, classic, picture, tmp_path):
    stack = np.stack([picture[..., 0], picture[..., 1]])
    for name in ("flipped", "retouched", "untouched"):
        Image.fromarray(picture).save(tmp_path / f"{name}.png")
    for name in ("channels", "stack"):
        tifffile.imwrite(
            tmp_path / f"{name}.tif", stack, imagej=True, metadata={"axes": f"{'CZ'[name == 'stack']}YX"}
        )
    flipped, retouched, untouched = user.viewer.open(sorted(tmp_path.glob("*.png")))
    flipped.data = picture[::-1]
    retouched.data[100, 100] = 255 - picture[100, 100]
    user.settle()
    user.click(user.steps.images.use_layers)
    project = user.project
    for layer in (flipped, retouched):
        assert np.array_equal(np.round(project.source(layer.name).read() * 255), layer.data)
    assert project.path("untouched") == tmp_path / "untouched.png"

    untouched.data = picture[:, ::-1]
    user.controller.go_to("untouched")
    user.settle()
    assert np.array_equal(Canvas.of(user.controller).shelf.reference.data, picture)
    user.choose(user.steps.images.menu, "Add open layers")
    assert np.array_equal(np.round(project.source(project.images[-1]).read() * 255), picture[:, ::-1])

    assert same_pixels(list(stack), tmp_path / "channels.tif", None, silent)
    assert not same_pixels(list(stack[::-1]), tmp_path / "channels.tif", None, silent)
    lazy = dask.array.from_array(stack)
    assert same_pixels([lazy], tmp_path / "stack.tif", None, silent)
    lazy[1, 5, 5] += 1
    assert not same_pixels([lazy], tmp_path / "stack.tif", None, silent)


def test_channel_layers_are_one_image_whose_channels_and_area_can_be_chosen(user, classic, picture):
    layers = user.viewer.add_image(
        picture.astype(np.uint16) * 9, channel_axis=2, name=["dapi", "gfp", "actin"]
    )
    user.settle()
    user.click(user.steps.images.use_layers, CHANNELS)
    project, menu = user.project, user.steps.images.menu
    assert project.source("image").channels == ("dapi", "gfp", "actin")
    user.choose(menu, "Choose channels", ["dapi", "actin"])
    assert project.source("image").channels == ("dapi", "actin")

    user.choose(menu, "Exclude an area")
    user.viewer.layers["Area to exclude"].add_ellipses(np.array([[40, 60], [20, 30]]))
    user.take_offer("Exclude it")
    excluded = project.excluded("image")
    assert excluded[40, 88] and not excluded[22, 32]
    user.click(user.steps.discover.discover)
    assert np.array_equal(user.layer("Topics") == 0, excluded) and all(layer.visible for layer in layers)


def test_a_stack_follows_the_sliders(user, classic, picture, tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([picture[..., 1], picture[::-1, :, 1]]), metadata=None)
    user.click(user.steps.images.open_folder, tmp_path, "2 planes (ZYX)")
    assert "2 × " in user.questions[-1]
    user.click(user.steps.discover.discover)
    user.click(user.steps.paint.new_class, "sky")
    project = user.project
    user.viewer.dims.set_current_step(0, 1)
    user.settle()
    assert user.controller.plane == 1
    assert np.array_equal(user.layer("Topics")[1], project.topic_map("stack", 1))
    user.drag((20, 20), (20, 60))
    assert project.labels("stack", 1)[20, 40] == 1 and not project.labels("stack", 0).any()

    user.controller.go_to("stack", 0)
    user.settle()
    assert user.viewer.dims.current_step[0] == 0
    user.click(user.steps.bar.undo)
    assert not project.labelled and user.viewer.dims.current_step[0] == 1

    user.viewer.layers["My labels"].mode = "polygon"
    for corner in ((20, 20), (20, 80), (80, 50)):
        user.drag(corner)
    user.viewer.dims.set_current_step(0, 0)
    user.settle()
    assert user.layer("My labels")[:, 40, 50].tolist() == [0, 1]
    assert not user.viewer.layers["My labels"].get_value((0, 40, 50))

    Canvas.of(user.controller).overlays.show("Uncertainty", uncertainty_map, "image")
    user.name_topic(1, "sky")
    unsure = partial(uncertainty_map, project.snapshot(), window=Window.whole(project.shape("stack")))
    for name, predicted in (
        ("Topics", project.topic_map),
        ("Classes", project.class_map),
        ("Uncertainty", unsure),
    ):
        (saved,) = user.viewer.layers[name].save(str(tmp_path / f"{name}.tif"))
        assert np.array_equal(tifffile.imread(saved), [predicted("stack", 0), predicted("stack", 1)])

    user.choose(user.steps.images.menu, "Exclude an area")
    user.viewer.layers["Area to exclude"].add_ellipses(np.array([[40, 60], [20, 30]]))
    user.take_offer("Exclude it")
    assert project.excluded("stack", 0).any() and project.excluded("stack", 1).any()
    user.click(user.steps.bar.undo)
    assert not project.state.excluded and project.undo_text == "Name topics"


def test_time_series_with_channels_beside_a_flat_image(user, classic):
    values = np.random.default_rng(0).integers(0, 255, (2, 3, 2, 40, 50), np.uint8)
    user.viewer.add_image(values, name="movie", scale=(1, 5, 1, 2, 2))
    user.viewer.add_image(values[0, 0], name="flat")
    user.settle()
    user.click(
        user.steps.images.use_layers, "2 time points, 3 planes, 2 channels (TZCYX)", "2 channels (CYX)"
    )
    user.click(user.steps.paint.new_class, "cell")
    user.controller.go_to("movie", 5)
    user.settle()
    user.drag((20, 20), (20, 30))
    assert user.project.labels("movie", 5)[20, 25] == 1
    assert tuple(user.viewer.layers["My labels"].scale) == (1, 5, 2, 2)
    user.press(Qt.Key.Key_N)
    assert user.layer("My labels").shape == (40, 50) and not user.layer("My labels").any()


def test_a_huge_image_is_painted_without_a_whole_plane_in_memory(user, show, tmp_path):
    side, tile = 9000, np.full((512, 512), 90, np.uint8)
    tiles = (tile for _ in range(18 * 18))
    tifffile.imwrite(
        tmp_path / "huge.tif", tiles, shape=(side, side), dtype=np.uint8, tile=tile.shape, compression="zlib"
    )
    project = Project.create(tmp_path / "project", [tmp_path / "huge.tif"], features="classic")
    controller = show(project)
    user.steps.images.regions.borders.setChecked(False)
    user.click(user.steps.paint.new_class, "line")

    controller.go_to("huge", 0, (7000, 6000))
    user.settle()
    assert Canvas.of(controller).frame.step == 1 and user.layer("My labels").size <= WHOLE_PIXELS
    user.viewer.layers["My labels"].brush_size = 3
    user.drag((7000, 5900), (7000, 6300))
    near = Window(6900, 5800, 7100, 6400)
    thin = project.labels("huge", 0, near)
    assert thin[98:103, 300].any() and 400 < thin.sum() < 2000

    user.viewer.reset_view()
    user.settle()
    assert Canvas.of(controller).frame.step > 1 and user.layer("My labels").any()
    user.click(user.steps.paint.new_class, "blob")
    user.drag((6500, 6100), (7500, 6100))
    assert 2 in project.labels("huge", 0, near)
    controller.go_to("huge", 0, (500, 500))
    user.settle()
    user.click(user.steps.bar.undo)
    assert np.array_equal(project.labels("huge", 0, near), thin) and project.undo_text == "Add class"
    assert Canvas.of(controller).shelf.seen().intersection(Window(6500, 6090, 7500, 6110))

    # A polygon keeps its corners when the layer moves to another part of the image.
    user.viewer.layers["My labels"].mode = "polygon"
    for corner in ((6800, 6000), (6800, 6200), (6600, 6100)):
        user.drag(corner)
    user.viewer.reset_view()
    user.settle()
    Canvas.of(controller).strokes.finish()
    assert project.labels("huge", 0, Window(6700, 6080, 6780, 6120)).all()


def test_planes_behave_like_an_array():
    real = np.arange(2 * 3 * 4 * 5).reshape(2, 3, 4, 5)
    held = real.reshape(6, 4, 5).copy()
    planes = frames.LazyStack((2, 3), held[0], held.__getitem__)
    points = (np.array([0, 1]), np.array([2, 0]), np.array([3, 1]), np.array([4, 4]))
    for key in [(1, 2), (slice(0, 1), slice(1, 3), slice(1, 3), slice(None)), (0, slice(None), 2), points, 1]:
        assert np.array_equal(planes[key], real[key])
        planes[key] = real[key] = -real[key]
        assert np.array_equal(planes, real)
