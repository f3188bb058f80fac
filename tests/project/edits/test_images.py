"""Adding images, and noticing when they move, change or break."""

import hashlib
import os
import shutil
import sys

import numpy as np
import pytest
import tifffile

from rtm_core import Cancelled, Project, RtmError
from rtm_core.features.extractor import Extractor
from rtm_core.images.axes import AmbiguousAxes
from rtm_core.limits import MAX_CHANNELS
from rtm_core.project.storage import file_watcher

STROKE = np.ones((5, 5), np.uint8)


@pytest.fixture
def preparations(monkeypatch):
    """Grows by one for each tile that is prepared."""
    calls, prepare = [], Extractor.prepare
    monkeypatch.setattr(Extractor, "prepare", lambda *given: calls.append(1) or prepare(*given))
    return calls


def test_damaged_and_mismatched_files_are_named_and_the_rest_added(small, tmp_path, write_image):
    write_image(tmp_path / "more" / "a.png", 7)
    (tmp_path / "more" / "broken.png").write_bytes(b"not a picture")
    tifffile.imwrite(
        tmp_path / "more" / "five.tif", np.zeros((5, 20, 20), np.uint8), metadata={"axes": "CYX"}
    )
    result = small.add_images([tmp_path / "more", tmp_path / "images"])
    assert len(result.added) == 1
    assert small.path(result.added[0]) == tmp_path / "more" / "a.png"
    assert "broken.png" in result.skipped[tmp_path / "more" / "broken.png"]
    assert "5 channels" in result.skipped[tmp_path / "more" / "five.tif"]
    assert small.add_images(tmp_path / "images").added == ()


def test_axes_are_asked_for_once_and_channels_can_be_chosen(tmp_path):
    for name in "ab":
        stack = np.random.default_rng(0).integers(0, 4096, (5, 30, 40), np.uint16)
        tifffile.imwrite(tmp_path / f"{name}.tif", stack, metadata=None)
    project = Project.create(tmp_path / "project", features="classic")
    with pytest.raises(AmbiguousAxes):
        project.add_images(tmp_path / "a.tif")
    project.add_images(tmp_path / "a.tif", axes="CYX")
    project.add_images(tmp_path / "b.tif")
    chosen = project.source("b").channels[1:3]
    project.choose_channels(chosen)
    assert Project.open(project.folder).source("b").read().shape == (30, 40, 2)
    with pytest.raises(RtmError, match="no channel 'DAPI'"):
        project.choose_channels(["DAPI"])


def test_reopening_neither_opens_nor_hashes_nor_prepares(small, monkeypatch, preparations):
    small.prepare()
    monkeypatch.setattr(file_watcher, "open_image", None)
    monkeypatch.setattr(hashlib, "file_digest", None)
    project = Project.open(small.folder)
    assert project.prepare() == {}
    corpus = project.snapshot().segmenter.training_data().corpus
    assert [table.sizes.sum() for table in corpus.load(range(3))] == [2400] * 3
    assert len(preparations) == 3


def test_a_copied_project_keeps_its_cache_and_a_new_image_adds_to_it(
    small, tmp_path, preparations, write_image
):
    small.prepare()
    for part in ("project", "images"):
        shutil.copytree(tmp_path / part, tmp_path / "moved" / part, copy_function=shutil.copy)
    shutil.rmtree(tmp_path / "images")
    project = Project.open(tmp_path / "moved" / "project")
    assert (project.missing, project.changed) == ((), ())
    project.add_images(write_image(tmp_path / "d.png", 9))
    project.prepare()
    assert len(preparations) == 4


def test_cancelled_preparing_resumes(small, tmp_path, preparations, write_image):
    small.add_images([write_image(tmp_path / f"{seed}.png", seed) for seed in range(10, 13)])

    def cancel(stage, done, total):
        if stage == "Preparing images" and done == 1:
            raise Cancelled

    with pytest.raises(Cancelled):
        small.prepare(cancel)
    Project.open(small.folder).prepare()
    assert len(preparations) == 6


@pytest.mark.parametrize("damage", [lambda data: data[:200], lambda data: data[:900] + b"oops" + data[904:]])
def test_a_damaged_cache_is_rebuilt(small, damage):
    tile = small.snapshot().tiles("a")[0]
    expected = small.snapshot().segmenter.prepared(tile).regions
    for path in (small.folder / "cache").iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert np.array_equal(Project.open(small.folder).snapshot().segmenter.prepared(tile).regions, expected)


def test_a_file_cut_short_is_skipped_when_preparing(small):
    path = small.path("b")
    path.write_bytes(path.read_bytes()[:2000])
    skipped = small.prepare()
    assert list(skipped) == ["b"]
    assert "b.png" in skipped["b"]
    assert [tile.image for tile in small.snapshot().tiles()] == ["a", "c"]


def test_missing_images_keep_their_labels_and_are_relinked(small, tmp_path, write_image):
    small.set_labels("a", STROKE)
    moved = (tmp_path / "images").rename(tmp_path / "elsewhere")
    (moved / "b.png").rename(moved / "renamed.png")
    write_image(moved / "c.png", 99)
    project = Project.open(small.folder)
    assert project.missing == ("a", "b", "c")
    assert project.labels("a").sum() == 25
    with pytest.raises(RtmError, match=r"missing.*relink"):
        project.prepare()
    assert project.relink(moved) == ("a", "b", "c")
    project = Project.open(small.folder)
    assert (project.missing, project.changed, project.path("b").name) == ((), ("c",), "renamed.png")


def test_a_changed_image_is_noticed_and_a_touched_one_is_not(small, write_image):
    before = small.regions("a")
    write_image(small.path("a"), 50)
    os.utime(small.path("a"), (1, 1))
    os.utime(small.path("b"), (1, 1))
    assert not np.array_equal(small.regions("a"), before)
    assert Project.open(small.folder).changed == ("a",)


def test_labels_wait_while_an_image_has_another_size(small, write_image):
    small.set_labels("a", STROKE)
    write_image(small.path("a"), shape=(30, 30))
    small.prepare()
    assert not small.labels("a").any()
    with pytest.raises(RtmError, match="changed size"):
        small.set_labels("a", STROKE)
    write_image(small.path("a"))
    assert small.labels("a").sum() == 25


def test_an_excluded_area_has_no_regions(small):
    small.exclude("a", np.ones((10, 60), bool))
    snapshot = Project.open(small.folder).snapshot()
    regions = snapshot.segmenter.prepared(snapshot.tiles("a")[0]).regions
    assert (regions[:10] == -1).all()
    assert (regions[10:] >= 0).all()


def test_score_maps_become_features_unscaled(small, tmp_path):
    (tmp_path / "scores").mkdir()
    for name in "ab":
        tifffile.imwrite(tmp_path / "scores" / f"{name}.tif", np.full((2, 40, 60), 0.125, np.float32))
    with pytest.raises(RtmError, match="no score maps for c"):
        small.add_score_maps(tmp_path / "scores")
    small.remove_images(["c"])
    small.add_score_maps(tmp_path / "scores")
    snapshot = Project.open(small.folder).snapshot()
    scores = snapshot.segmenter.table(snapshot.tiles("a")[0]).features["scores"]
    assert scores.shape[1] == 2
    assert np.allclose(scores, 0.125)


@pytest.mark.parametrize("hashed_bytes", [2**30, 0])
def test_another_file_of_the_same_size_and_time_is_noticed(tmp_path, monkeypatch, hashed_bytes):
    monkeypatch.setattr(file_watcher, "HASHED_BYTES", hashed_bytes)
    for name, value in (("a", 10), ("other", 200)):
        tifffile.imwrite(tmp_path / f"{name}.tif", np.full((20, 20), value, np.uint8))
        os.utime(tmp_path / f"{name}.tif", (1, 1))
    project = Project.create(tmp_path / "project", tmp_path / "a.tif", features="classic")
    (tmp_path / "a.tif").chmod(0o600)
    assert Project.open(project.folder).changed == ()
    (tmp_path / "other.tif").replace(tmp_path / "a.tif")
    assert project.source("a").read().min() > 0.5
    assert project.changed == Project.open(project.folder).changed == ("a",)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names")
def test_a_name_that_is_not_utf_8_is_named_and_the_rest_go_on(trained, tmp_path, write_image):
    write_image(tmp_path / "more" / os.fsdecode(b"caf\xe9.png"))
    write_image(tmp_path / "more" / "fine.png")
    predicted = trained.predict(tmp_path / "more", tmp_path / os.fsdecode(b"r\xe9sultats"))
    added = trained.add_images(tmp_path / "more")
    assert added.added == predicted.written == ("fine",)
    for skipped in (added.skipped, predicted.skipped):
        [reason] = skipped.values()
        assert "caf\\xe9.png has a name that is not UTF-8" in reason
    assert "fine" in Project.open(trained.folder).images


def test_files_that_are_not_taken_for_images_are_named(trained, tmp_path, write_image):
    for name in ("a.png", "a_seg.png", "b.tga"):
        write_image(tmp_path / "more" / name)
    notes = trained.add_images(tmp_path / "more").notes
    assert "b.tga" in notes[0] and "a_seg.png" in notes[1]
    assert set(notes) <= set(trained.predict(tmp_path / "more", tmp_path / "out").notes)
    write_image(tmp_path / "unread" / "c.tga")
    for work in (trained.add_images, trained.import_masks):
        with pytest.raises(RtmError, match=r"format is not read: c\.tga"):
            work(tmp_path / "unread")


def test_an_image_that_shrinks_while_preparing_is_named_and_the_rest_go_on(small, write_image):
    todo = [lambda: write_image(small.path("b"), shape=(9, 9))]
    skipped = small.prepare(lambda stage, *_: todo.pop()() if stage == "Preparing images" and todo else None)
    assert list(skipped) == ["b"] and "changed while in use" in skipped["b"]
    assert small.prepare() == {}


def test_a_channel_that_looks_like_opacity_in_one_file_is_still_a_channel(tmp_path):
    data = np.random.default_rng(0).integers(0, 256, (3, 30, 40, 4), np.uint8)
    data[2, ..., 3] = (data[2, ..., 3] > 30) * 255
    for name, pixels in zip("abc", data, strict=True):
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels, photometric="rgb")
    project = Project.create(tmp_path / "project", tmp_path, features="classic")
    np.testing.assert_allclose(Project.open(project.folder).source("c").read() * 255, data[2], atol=1e-3)


@pytest.mark.parametrize("features", ["classic", "deep"])
def test_the_most_channels_allowed_give_a_mask(tmp_path, features, request):
    if features == "deep":
        request.getfixturevalue("real_weights")
    truth = np.repeat([[1] * 20 + [2] * 20], 40, 0).astype(np.uint8)
    data = np.random.default_rng(0).integers(0, 20, (MAX_CHANNELS, 40, 40), np.uint8)
    data[200:] += truth * np.uint8(100)
    tifffile.imwrite(tmp_path / "a.ome.tif", data, metadata={"axes": "CYX"})
    project = Project.create(tmp_path / "project", tmp_path / "a.ome.tif", features=features)
    for name in ("left", "right"):
        project.add_class(name)
    project.set_labels("a", truth[:10])
    project.train()
    assert (project.class_map("a") == truth).mean() > 0.95
