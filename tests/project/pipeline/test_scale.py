"""The working scale: chosen, matched, set by hand, and invisible in labels and masks."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from rtm_core import Project, Questions, RtmError
from rtm_core.images import Window
from rtm_core.project import insight
from rtm_core.project.pipeline import tiles, training_data


def read(path):
    return np.asarray(Image.open(path))


def enlarged(array, times, method=cv2.INTER_CUBIC):
    return cv2.resize(array, None, fx=times, fy=times, interpolation=method)


def create(folder, images, **settings):
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for name, pixels in images.items():
        Image.fromarray(pixels).save(folder / "images" / f"{name}.png", compress_level=1)
    return Project.create(folder / "project", folder / "images", features="classic", words=40, **settings)


def cells(side, radius=8, seed=0):
    """Bright discs on a dark ground, and their classes."""
    rng, inside = np.random.default_rng(seed), np.zeros((side, side), np.uint8)
    for centre in rng.integers(0, side, (side**2 // (25 * radius**2), 2)).tolist():
        cv2.circle(inside, centre, radius, 1, -1)
    grey = cv2.GaussianBlur(20 + 120 * inside.astype(np.float32), (0, 0), 1) + rng.normal(0, 3, inside.shape)
    return grey.clip(0, 255).astype(np.uint8), 1 + inside


def taught(project, labels, **settings):
    project.add_class("ground")
    project.add_class("cell")
    for name, classes in labels.items():
        project.set_labels(name, classes)
    project.train(**settings)
    return project


@pytest.fixture
def halved(tmp_path):
    """Two fields of cells at scale 0.5, with the first labelled, and their classes."""
    fields = {name: cells(301, 16, seed) for seed, name in enumerate("ab")}
    project = create(tmp_path, {name: field[0] for name, field in fields.items()}, scale=0.5)
    return taught(project, {"a": fields["a"][1]}), fields["b"][1]


def test_a_large_picture_of_a_large_subject_is_seen_whole(scenes, tmp_path):
    project = create(tmp_path, {"a": enlarged(read(scenes / "images/scene_01.png"), 8)})
    (tile,) = project.snapshot().tiles("a")
    assert 300 < np.sqrt(np.prod(tile.shape)) < 450
    assert project.regions("a").shape == project.shape("a")


def test_a_large_field_of_small_cells_is_not_shrunk(tmp_path):
    assert create(tmp_path, {"a": cells(1700)[0]}).snapshot().working_scale("a") == 1


def test_a_sharper_copy_is_shrunk_and_a_wider_field_is_not(tmp_path):
    grey, classes = cells(240)
    project = taught(create(tmp_path, {"a": grey}), {"a": classes})
    Image.fromarray(enlarged(grey, 4)).save(tmp_path / "sharp.png")
    Image.fromarray(cells(960, seed=1)[0]).save(tmp_path / "wide.png")
    project.save_model(tmp_path / "model.rtm")
    others = Project.load_model(tmp_path / "model.rtm").on_images(
        [tmp_path / "sharp.png", tmp_path / "wide.png"]
    )
    assert (others.working_scale("sharp"), others.working_scale("wide")) == (0.25, 1)
    assert others.export(tmp_path / "out").notes == [
        "Brought to the model's resolution or pixel size: sharp (4×)."
    ]
    assert (others.class_map("sharp") == enlarged(classes, 4, cv2.INTER_NEAREST)).mean() > 0.98


@pytest.mark.parametrize(
    ("size", "unit", "factor"), [(0.25, "µm", 0.5), (1000, "nm", 2), (0.51, "µm", 1), (20, "µm", 4)]
)
def test_a_known_pixel_size_is_brought_to_the_models(tmp_path, size, unit, factor):
    def save(name, size, unit):
        sizes = {f"PhysicalSize{axis}{end}": v for axis in "XY" for end, v in (("", size), ("Unit", unit))}
        tifffile.imwrite(tmp_path / f"{name}.ome.tif", grey, metadata={"axes": "YX", **sizes})
        return tmp_path / f"{name}.ome.tif"

    grey, classes = cells(120)
    project = Project.create(tmp_path / "project", save("a", 0.5, "µm"), features="classic", words=40)
    others = taught(project, {"a": classes}).snapshot().on_images(save("b", size, unit))
    assert others.working_scale("b") == factor
    assert others.class_map("b").shape == grey.shape
    assert ("40 times as wide" in (others.doubt("b") or "")) == (size == 20)
    project.configure(match_scale=False)
    project.train()
    assert project.snapshot().on_images(tmp_path / "b.ome.tif").working_scale("b") == 1


def test_a_pixel_size_given_after_training_is_the_models_too(halved):
    project, _ = halved
    for size in ("0.5 µm", "2 µm"):
        project.set_pixel_size(size)
        assert project.files.factor("a") == project.files.factor("b") == 0.5 and not project.stale
    project.set_pixel_size("1 µm", ["b"])
    assert (project.files.factor("a"), project.files.factor("b")) == (0.5, 0.25)


def test_outlines_are_finer_than_the_working_scale(halved):
    project, truth = halved
    best_of_blocks = enlarged(truth[:300:2, :300:2], 2, cv2.INTER_NEAREST) != truth[:300, :300]
    assert (project.class_map("b") != truth).mean() < best_of_blocks.mean()


def test_every_view_is_of_the_images_own_pixels(halved, tmp_path):
    project, truth = halved
    snapshot, window = project.snapshot(), Window(101, 33, 200, 290)
    classes, probabilities = project.class_map("b"), snapshot.probabilities("b")
    np.testing.assert_array_equal(project.class_map("b", 0, window), classes[window.slices])
    np.testing.assert_array_equal(probabilities.argmax(2) + 1, classes)
    np.testing.assert_allclose(
        snapshot.probabilities("b", 0, window), probabilities[window.slices], atol=1e-6
    )
    assert ((insight.probability_map(snapshot, "b", 0, None, 2) > 0.5) == (truth == 2)).mean() > 0.95
    assert project.survey().areas.sum() == pytest.approx(2 * truth.size, rel=0.01)
    question = Questions(project).next()
    assert question.mask.shape == question.window.shape
    assert question.mask[
        question.place.row - question.window.top, question.place.column - question.window.left
    ]
    assert insight.explain(snapshot, insight.Place("b", 0, 300, 300)).candidates[0].topic.topics == (
        truth[300, 300],
    )
    project.export(tmp_path / "out")
    np.testing.assert_array_equal(read(tmp_path / "out/b.png"), classes)


def test_exclusions_are_exact_at_any_scale(halved):
    project, truth = halved
    excluded = np.zeros(truth.shape, bool)
    excluded[51:140, 77:200], excluded[200, :] = True, True
    excluded[90, 100] = False
    project.exclude("b", excluded)
    np.testing.assert_array_equal(project.class_map("b") == 0, excluded)


def test_a_stroke_thinner_than_a_working_pixel_teaches(tmp_path):
    grey, classes = cells(400, 32)
    strokes = np.zeros_like(classes)
    strokes[::40] = classes[::40]
    project = taught(create(tmp_path, {"a": grey}, scale=0.25), {"a": strokes})
    assert (project.class_map("a") == classes).mean() > 0.97


def test_tiles_follow_the_working_scale(halved, monkeypatch):
    project, truth = halved
    for name, value in {"WHOLE_SIDE": 90, "TILE_SIDE": 60}.items():
        monkeypatch.setattr(tiles, name, value)
    project = Project.open(project.folder)
    assert len(project.snapshot().tiles("b")) == 9
    assert (project.class_map("b") == truth).mean() > 0.97


def test_the_old_model_answers_until_a_new_scale_is_learned_and_names_carry_over(discovered):
    discovered.name_topics({topic.id: str(topic.id) for topic in discovered.topics})
    before, regions = discovered.class_map("scene_01"), discovered.regions("scene_01").max()
    discovered.configure(scale=0.7)
    assert discovered.stale and discovered.regions("scene_01").max() < 0.7 * regions
    np.testing.assert_array_equal(discovered.class_map("scene_01"), before)
    discovered.train()
    assert discovered.snapshot().tiles("scene_01")[0].factor == 0.7
    assert (discovered.class_map("scene_01") == before).mean() > 0.9


def test_a_slide_is_read_from_the_matching_level(tmp_path):
    with tifffile.TiffWriter(tmp_path / "slide.ome.tif") as writer:
        writer.write(np.full((512, 512), 10, np.uint8), subifds=2, tile=(64, 64))
        for level in (1, 2):  # Each level has a shade of its own, which tells which was read.
            writer.write(np.full((512 >> level,) * 2, 10 + level, np.uint8), subfiletype=1, tile=(64, 64))
    project = Project.create(tmp_path / "project", tmp_path / "slide.ome.tif", features="classic")
    for scale, shade in ((0.7, 10), (0.5, 11), (0.3, 11), (0.2, 12)):
        project.configure(scale=scale)
        assert project.files.pixels(project.snapshot().tiles("slide")[0]) * 255 == pytest.approx(
            shade, abs=0.01
        )


def test_comparing_scales_finds_that_fine_stripes_need_a_finer_one(tmp_path):
    classes = np.ones((240, 240), np.uint8)
    stripes = 128 + 60 * np.sin(np.arange(240) * 2 * np.pi / 5)
    labels, images = {}, {}
    for seed in range(3):
        own = classes.copy()
        own[np.roll(np.arange(240) < 120, 70 * seed)] = 2
        noise = np.random.default_rng(seed).normal(0, 25, own.shape)
        images[f"i{seed}"], labels[f"i{seed}"] = (
            (np.where(own == 2, stripes, 128) + noise).clip(0, 255).astype(np.uint8),
            own,
        )
    project = create(tmp_path, images, scale=0.2)
    with pytest.raises(RtmError, match="Paint two classes"):
        insight.compare_scales(project.snapshot())
    before = taught(project, labels).state
    found = insight.compare_scales(project.snapshot())
    assert (found.present, found.best) == (0.2, 0.28) and project.state is before


def test_first_topics_come_from_a_sample_and_later_ones_from_all(tmp_path, monkeypatch):
    monkeypatch.setattr(training_data, "SAMPLE_PIXELS", 1)
    monkeypatch.setattr(training_data, "FEWEST_SAMPLED", 2)
    project = create(tmp_path, {f"i{seed}": cells(80, seed=seed)[0] for seed in range(8)})

    def prepared():
        return len(list((project.folder / "cache").glob("*-*.npz")))

    project.discover(quick=True, topics=2)
    project.set_topic_count(3)
    assert project.state.model.sampled and prepared() == 2 and not project.skipped
    project.prepare()
    project.discover(quick=True)
    assert not project.state.model.sampled and prepared() == 8


@pytest.mark.parametrize(
    ("axes", "spacing", "mended"), [("ZYX", 1, True), ("ZYX", 50, False), ("TYX", 1, False)]
)
def test_close_planes_mend_one_that_flickers(tmp_path, monkeypatch, axes, spacing, mended):
    from dataclasses import replace

    from rtm_core.model.topic_model import TopicModel

    grey, classes = cells(96)
    sizes = {"PhysicalSizeX": 1, "PhysicalSizeY": 1, "PhysicalSizeZ": spacing}
    stack = np.stack([grey, grey, np.maximum(grey, 21), grey, grey])
    tifffile.imwrite(
        tmp_path / "a.ome.tif", stack, photometric="minisblack", metadata={"axes": axes, **sizes}
    )
    project = Project.create(tmp_path / "project", tmp_path / "a.ome.tif", features="classic", words=40)
    taught(project, {"a": classes})
    odd, infer = project.segmenter.table(project.snapshot().tiles("a", 2)[0]), TopicModel.infer

    def flickering(model, table, votes=None):
        found = infer(model, table, votes)
        wrong = np.array_equal(table.features["colour"], odd.features["colour"])
        return replace(found, probabilities=found.probabilities[:, ::-1].copy()) if wrong else found

    monkeypatch.setattr(TopicModel, "infer", flickering)
    assert ((Project.open(project.folder).class_map("a", 2) == classes).mean() > 0.9) == mended
