import csv
import json
import os
import shutil
import tracemalloc

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from skimage import measure

from rtm_core import Cancelled, Project, RtmError
from rtm_core.images.window import Window
from rtm_core.model.topic_model import TopicModel
from rtm_core.project.exports import image, prediction
from rtm_core.project.pipeline import tiles

EVERYTHING = dict.fromkeys(["overlays", "probabilities", "areas", "objects", "geojson"], True)
AWKWARD = ["<b>x</b>", "=1+1", "a/b", "細胞"]


def picture(path):
    with Image.open(path) as opened:
        return np.array(opened)


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def features(path):
    return json.loads(path.read_text())["features"]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def scene(scenes):
    return picture(scenes / "images" / "scene_09.png")


@pytest.fixture
def refinements(monkeypatch):
    """Grows by one for each tile that is turned into a map."""
    calls, topic_map = [], TopicModel.topic_map
    monkeypatch.setattr(TopicModel, "topic_map", lambda *args: calls.append(1) or topic_map(*args))
    return calls


def test_the_default_is_a_png_of_ids_per_image_and_the_class_table(trained, out):
    result = trained.export(out)
    assert {path.name for path in out.glob("[!.]*")} == {"classes.csv", *(f"{n}.png" for n in trained.images)}
    assert np.array_equal(picture(out / "scene_06.png"), trained.class_map("scene_06"))
    assert [(int(row["id"]), row["name"]) for row in table(out / "classes.csv")] == [
        (item.id, item.name) for item in trained.classes
    ]
    assert (result.written, result.skipped, result.notes) == (trained.images, {}, [])


def test_painted_pixels_keep_their_label_and_the_export_says_the_model_is_older(trained, out):
    trained.set_labels("scene_06", np.full((4, 9), 5, np.uint8))
    result = trained.export(out)
    assert (trained.class_map("scene_06")[:4, :9] == 1).all()
    assert (picture(out / "scene_06.png")[:4, :9] == 5).all()
    assert "newer than the model" in result.notes[0]


def test_unnamed_topics_are_0_and_their_share_is_told(discovered, out):
    with pytest.raises(RtmError, match="--topics"):
        discovered.export(out)
    discovered.name_topics({2: "thing"})
    result = discovered.export(out)
    topics = np.concatenate([discovered.topic_map(name).ravel() for name in discovered.images])
    masks = np.concatenate([picture(out / f"{name}.png").ravel() for name in discovered.images])
    assert np.array_equal(masks, topics == 2)
    assert result.unassigned == pytest.approx(np.mean(topics != 2))
    assert f"{result.unassigned:.1%}" in result.notes[0]


def test_topic_masks_come_with_the_topic_table(discovered, out):
    discovered.export(out, topics=True, format="tiff")
    assert np.array_equal(tifffile.imread(out / "scene_02.tif"), discovered.topic_map("scene_02"))
    assert [int(row["id"]) for row in table(out / "topics.csv")] == [topic.id for topic in discovered.topics]


def test_categories_alone_give_categories_and_topic_maps(project, scenes, out):
    for name in project.images:
        project.set_category(name, "dry" if name in ("scene_02", "scene_05") else "pond")
    project.train()
    project.predict([scenes / "images" / "scene_09.png"], out)
    [row] = table(out / "categories.csv")
    assert row["image"] == "scene_09" and row["category"] in ("dry", "pond")
    assert picture(out / "scene_09.png").all()


def test_every_kind_of_result_agrees_with_the_mask(trained, out):
    for id, name in enumerate(AWKWARD, 1):
        trained.rename_class(id, name)
    trained.export(out, min_object_size=30, **EVERYTHING)
    mask = picture(out / "scene_06.png")
    probabilities = tifffile.imread(out / "probabilities" / "scene_06.tif")
    assert np.allclose(probabilities.sum(0), 1, atol=1e-4)
    assert np.mean(probabilities.argmax(0) + 1 == mask) > 0.98
    assert picture(out / "overlays" / "scene_06.png").shape == (*mask.shape, 3)

    areas, objects, counts = (
        [row for row in table(out / f"{kind}.csv") if row["image"] == "scene_06"]
        for kind in ("areas", "objects", "object_counts")
    )
    assert [int(row["pixels"]) for row in areas] == np.bincount(mask.ravel(), minlength=6)[1:].tolist()
    assert [row["class"] for row in areas] == ["<b>x</b>", "'=1+1", "a/b", "細胞", "water"]
    assert {row["area"] for row in areas} == {""}
    largest, dominant = max(areas, key=lambda row: int(row["pixels"])), table(out / "dominant.csv")[-1]
    assert dominant == {column: largest[column] for column in ("image", "id", "class", "fraction")}
    sizes = [region.area for region in measure.regionprops(measure.label(mask, connectivity=1))]
    assert sorted(int(row["pixels"]) for row in objects) == sorted(size for size in sizes if size >= 30)
    assert sum(int(row["objects"]) for row in counts) == len(objects)

    for row, feature in zip(objects, features(out / "outlines" / "scene_06.geojson"), strict=True):
        polygon = shapely.geometry.shape(feature["geometry"])
        assert polygon.is_valid and polygon.exterior.is_ccw and polygon.area == int(row["pixels"])
        assert polygon.centroid.coords[0] == pytest.approx((float(row["x"]), float(row["y"])), abs=0.01)
        assert feature["properties"]["classification"]["name"] == [*AWKWARD, "water"][int(row["id"]) - 1]


def test_no_data_is_0_everywhere_even_under_a_stroke(trained, scene, tmp_path, out):
    alpha = np.full(scene.shape[:2], 255, np.uint8)
    alpha[:, :40] = 0
    Image.fromarray(np.dstack([scene, alpha])).save(tmp_path / "cut.png")
    trained.add_images([tmp_path / "cut.png"])
    trained.set_labels("cut", np.full((5, 60), 4, np.uint8))
    assert trained.export(out, probabilities=True, areas=True).unassigned == 0
    assert np.array_equal(picture(out / "cut.png") > 0, alpha > 0)
    assert not tifffile.imread(out / "probabilities" / "cut.tif")[..., :40].any()
    fractions = [float(row["fraction"]) for row in table(out / "areas.csv") if row["image"] == "cut"]
    assert sum(fractions) == pytest.approx(1, abs=1e-5)


def test_georeferencing_reaches_the_mask_the_areas_and_the_outlines(trained, scene, tmp_path, out):
    keys = (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32630)
    tags = [(33550, 12, 3, (2, 2, 0)), (33922, 12, 6, (0, 0, 0, 500_000, 4_000_000, 0)), (34735, 3, 12, keys)]
    tifffile.imwrite(tmp_path / "map.tif", scene, extratags=tags)
    trained.predict([tmp_path / "map.tif"], out, format="tiff", areas=True, geojson=True)
    with tifffile.TiffFile(out / "map.tif") as file:
        assert file.geotiff_metadata["ModelTiepoint"][3:5] == [500_000, 4_000_000]
    row = table(out / "areas.csv")[0]
    assert (float(row["area"]), row["unit"]) == (
        pytest.approx(4 / 0.9996**2 * int(row["pixels"]), 1e-4),
        "m²",
    )
    text = (out / "outlines" / "map.geojson").read_text()
    assert json.loads(text)["crs"]["properties"]["name"].endswith("32630")
    height, width = scene.shape[:2]
    assert shapely.from_geojson(text).bounds == (
        500_000,
        4_000_000 - 2 * height,
        500_000 + 2 * width,
        4_000_000,
    )


def test_a_stack_comes_out_in_its_own_shape(trained, scene, tmp_path, out):
    stack = np.stack([scene[::2, ::2], scene[::2, ::2][:, ::-1], scene[::2, ::2][::-1]] * 2)
    stack = stack.reshape(2, 3, *stack.shape[1:])
    tifffile.imwrite(tmp_path / "film.tif", stack, photometric="rgb", metadata={"axes": "TZYXS"})
    trained.predict([tmp_path / "film.tif"], out, **EVERYTHING)
    mask = tifffile.imread(out / "film.tif")
    assert mask.shape == stack.shape[:-1]
    assert np.array_equal(
        mask[1, 1], trained.snapshot().on_images([tmp_path / "film.tif"]).class_map("film", 4)
    )
    assert tifffile.imread(out / "probabilities" / "film.tif").shape == (2, 3, 5, *mask.shape[2:])
    assert {row["plane"] for row in table(out / "areas.csv")} == set("012345")
    assert features(out / "outlines" / "film.geojson")[-1]["geometry"]["plane"] == {"c": -1, "z": 2, "t": 1}


def test_a_tiled_image_is_inferred_once_and_its_objects_are_whole(
    trained, scenes, out, monkeypatch, refinements
):
    monkeypatch.setattr(tiles, "WHOLE_SIDE", 100)
    monkeypatch.setattr(tiles, "TILE_SIDE", 80)
    monkeypatch.setattr(prediction, "IN_MEMORY_BYTES", 0)
    snapshot = trained.snapshot().on_images([scenes / "images" / "scene_09.png"])
    snapshot.export(out, min_object_size=1, **EVERYTHING)
    assert len(refinements) == len(snapshot.tiles()) > 3
    mask = picture(out / "scene_09.png")
    assert np.array_equal(mask, snapshot.class_map("scene_09", 0, Window.whole(mask.shape)))
    assert len(table(out / "objects.csv")) == measure.label(mask, connectivity=1).max()
    assert [path.name for path in out.glob(".*")] == [".rtm-export"]


def test_a_damaged_image_is_named_and_the_rest_go_on(trained, scenes, tmp_path, out):
    whole = (scenes / "images" / "scene_09.png").read_bytes()
    for name, content in {"good": whole, "cut": whole[:3000], "text": b"no picture"}.items():
        (tmp_path / f"{name}.png").write_bytes(content)
    result = trained.predict(list(tmp_path.glob("*.png")), out)
    assert (result.written, set(result.skipped)) == (("good",), {"cut", "text"})
    assert "cut.png" in result.skipped["cut"]


def interrupt(project, out, **options):
    def progress(stage, done, total):
        if stage == "Exporting" and done == 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        project.export(out, progress, **options)


def test_an_interrupted_export_resumes_and_ends_the_same(trained, tmp_path, out, refinements):
    interrupt(trained, out, areas=True, objects=True)
    (out / "scene_01.png").unlink()
    Project.open(trained.folder).export(out, areas=True, objects=True)
    assert len(refinements) == len(trained.images) + 1
    trained.export(tmp_path / "straight", areas=True, objects=True)
    assert contents(out) == contents(tmp_path / "straight")


def midway(action):
    """A progress callback that acts once, when all is planned and no image is written yet."""
    todo = [action]
    return lambda stage, done, total: todo.pop()() if stage == "Exporting" and todo else None


@pytest.mark.parametrize("during", [False, True])
def test_a_corrected_mask_is_kept_and_named_and_the_rest_are_replaced(trained, out, during):
    trained.export(out)
    trained.set_labels("scene_06", np.full((2, 2), 5, np.uint8))
    corrected = picture(out / "scene_05.png")
    corrected[:3] = 4

    def correct():
        Image.fromarray(corrected).save(out / "scene_05.png")

    if not during:
        correct()
    result = trained.export(out, midway(correct if during else list))
    assert (
        list(result.skipped) == ["scene_05"] and "changed after it was exported" in result.skipped["scene_05"]
    )
    assert np.array_equal(picture(out / "scene_05.png"), corrected)
    assert picture(out / "scene_06.png")[0, 0] == 5
    assert [path.name for path in out.glob(".*")] == [".rtm-export"]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [("classes.csv", "my notes", "changed after"), (".rtm-export", "\nclasses.csv", "older version")],
)
def test_an_edited_table_or_an_export_without_digests_stops_the_next(trained, out, file, content, message):
    trained.export(out)
    (out / file).write_text(content)
    before = contents(out)
    with pytest.raises(RtmError, match=message):
        trained.export(out)
    assert contents(out) == before


def test_a_mask_is_replaced_only_for_its_own_image(trained, scene, tmp_path, out):
    for day, pixels in (("day1", scene), ("day2", scene[::-1])):
        (tmp_path / day).mkdir()
        Image.fromarray(pixels).save(tmp_path / day / "img.png")
    trained.predict(tmp_path / "day1", out)
    before = contents(out)
    result = trained.predict(tmp_path / "day2", out)
    assert result.written == () and f"made from another image, {tmp_path / 'day1'}" in result.skipped["img"]
    assert contents(out) == before
    Image.fromarray(scene[:50]).save(tmp_path / "day1" / "img.png")
    assert trained.predict(tmp_path / "day1", out).written == ("img",)
    assert trained.predict((tmp_path / "day1").rename(tmp_path / "moved"), out).written == ("img",)


@pytest.mark.parametrize("size", [None, (300, 100), (20, 20)])
@pytest.mark.parametrize("stage", ["before its turn", "while it is written"])
def test_an_image_deleted_or_resized_midway_is_named_and_leaves_no_file(
    trained, scene, out, monkeypatch, size, stage
):
    path, write = trained.path("scene_05"), image.write_mask
    Image.fromarray(scene).save(path)  # Not what the project recorded, so that asking for its size opens it.

    def spoil():
        Image.fromarray(scene).resize(size).save(path) if size else path.unlink(missing_ok=True)

    def spoil_and_write(target, source, *rest):
        if source.path == path:
            spoil()
        write(target, source, *rest)

    if stage == "while it is written":
        monkeypatch.setattr(image, "write_mask", spoil_and_write)
    result = trained.export(out, midway(spoil if stage == "before its turn" else list), overlays=True)
    assert list(result.skipped) == ["scene_05"] and "scene_05.png" in result.skipped["scene_05"]
    assert len(result.written) == 5 and not list(out.rglob("scene_05*"))


def test_a_stroke_and_a_retrain_from_another_process_stop_nothing(trained, out):
    def elsewhere():
        trained.set_labels("scene_04", np.full((2, 2), 5, np.uint8))
        trained.train()

    result = Project.open(trained.folder).export(out, midway(elsewhere))
    assert (result.written, result.skipped) == (trained.images, {})
    assert picture(out / "scene_04.png")[0, 0] == 1
    assert result.notes == ["Painted during the export, which holds the labels from before: scene_04."]


@pytest.mark.skipif(os.name == "nt", reason="Windows limits the whole path")
def test_a_name_too_long_for_its_results_is_named_and_the_rest_go_on(trained, scene, tmp_path, out):
    for name in ("a", "x" * 251):
        Image.fromarray(scene).save(tmp_path / "photo.png")
        (tmp_path / "photo.png").rename(tmp_path / f"{name}.png")
    result = trained.predict(list(tmp_path.glob("*.png")), out, geojson=True)
    assert (result.written, list(result.skipped)) == (("a",), ["x" * 251])
    assert [path.name for path in out.glob("*.png")] == ["a.png"]


def test_many_probabilities_are_never_all_in_memory(trained, scene, tmp_path, out, monkeypatch):
    Image.fromarray(scene).save(tmp_path / "a.png")
    trained.predict(tmp_path / "a.png", tmp_path / "whole", probabilities=True)
    expected = tifffile.imread(tmp_path / "whole" / "probabilities" / "a.tif")
    for number in range(245):
        trained.add_class(f"class {number}")
    monkeypatch.setattr(prediction, "IN_MEMORY_BYTES", 2**20)
    monkeypatch.setattr(prediction, "BLOCK_SIDE", 32)
    snapshot = trained.snapshot().on_images(tmp_path / "a.png")
    snapshot.export(out, probabilities=True)
    tracemalloc.start()
    snapshot.export(out, probabilities=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    written = tifffile.imread(out / "probabilities" / "a.tif")
    assert len(written) == 250 and peak < written.nbytes / 3
    np.testing.assert_allclose(written[:5], expected, atol=1e-6)


def test_resuming_takes_up_a_stroke_made_meanwhile(trained, out):
    interrupt(trained, out)
    trained.set_labels("scene_01", np.full((2, 2), 5, np.uint8))
    trained.export(out)
    assert picture(out / "scene_01.png")[0, 0] == 5


@pytest.mark.parametrize("target", ["images", "project/labels", "project/model/new", "truth"])
def test_images_masks_and_the_project_are_never_written_over(trained, scenes, target):
    root = trained.folder.parent
    shutil.copytree(scenes / "masks", root / "truth")
    before = contents(root)
    with pytest.raises(RtmError, match="another folder"):
        trained.export(root / target)
    assert contents(root) == before


def test_an_export_replaces_an_earlier_one_until_that_is_imported(trained, out):
    trained.export(out)
    trained.export(out)
    trained.import_masks(out, classes=out / "classes.csv")
    with pytest.raises(RtmError, match="would change"):
        trained.export(out)
    with pytest.raises(RtmError, match="would change"):
        trained.predict([trained.path("scene_01")], out)


def test_a_long_image_with_one_class_gets_whole_tiffs(discovered, scene, tmp_path, out):
    strip = np.tile(scene[50:74], (1, 9, 1))
    Image.fromarray(strip).save(tmp_path / "strip.png")
    discovered.name_topics({topic.id: "all" for topic in discovered.topics})
    discovered.predict([tmp_path / "strip.png"], out, format="tiff", **EVERYTHING)
    with tifffile.TiffFile(out / "strip.tif") as file:
        assert np.array_equal(file.asarray(), np.ones(strip.shape[:2]))
    probabilities = tifffile.imread(out / "probabilities" / "strip.tif")
    assert probabilities.shape == strip.shape[:2] and np.allclose(probabilities, 1, atol=1e-4)
    [feature] = features(out / "outlines" / "strip.geojson")
    assert shapely.geometry.shape(feature["geometry"]).equals(shapely.box(0, 0, *strip.shape[1::-1]))


def test_predicting_twice_beside_the_images_does_not_segment_the_masks(trained, scene, tmp_path):
    Image.fromarray(scene).save(tmp_path / "a.jpg")
    for _ in range(2):
        assert trained.predict(tmp_path, tmp_path, overlays=True).written == ("a",)
    assert [path.name for path in tmp_path.glob("*.png")] == ["a.png"]


def test_files_left_from_another_export_are_pointed_out(trained, out):
    assert trained.export(out, topics=True).notes == []
    [note] = trained.export(out).notes
    assert note.endswith(": topics.csv.")


def test_labels_that_were_never_learned_ask_for_training(discovered, scenes, out):
    discovered.import_masks(scenes / "scribbles")
    with pytest.raises(RtmError, match="Train first"):
        discovered.export(out)
