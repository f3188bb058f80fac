"""Adding images, and noticing when they move, change or break."""

import hashlib
import os
import shutil

import numpy as np
import pytest
import tifffile

from rtm_core import Cancelled, Project, RtmError
from rtm_core.features.extractor import Extractor
from rtm_core.images.axes import AmbiguousAxes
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
