import csv
import json

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image

import cells
from cells import CELL, GROUND
from rtm_core import Project, RtmError
from rtm_core.images import Window
from rtm_core.objects import volume
from rtm_core.project.exports import prediction, training_set
from rtm_napari.cli.app import main

ALL = dict.fromkeys(["instances", "objects", "geojson", "areas"], True)


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def counted(tmp_path):
    project = cells.trained(tmp_path)
    project.configure_class(CELL, count=True)
    return project


def test_ids_masks_tables_and_outlines_agree(counted, tmp_path):
    counted.join_objects("flat", [(28, 96), (68, 90)])
    counted.export(out := tmp_path / "out", **ALL)
    ids, raw = tifffile.imread(out / "instances/flat.tif"), tifffile.imread(tmp_path / "flat.tif")
    assert np.array_equal(ids, counted.objects("flat").ids(0))
    assert np.array_equal(ids > 0, np.array(Image.open(out / "flat.png")) == CELL)
    rows, features = (
        table(out / "objects.csv"),
        json.loads((out / "outlines/flat.geojson").read_text())["features"],
    )
    assert [(row["object"], row["class"]) for row in rows] == [
        *((n, "cell") for n in "1234"),
        ("5", "ground"),
    ]
    for row, feature in zip(rows[:4], features, strict=False):
        own = ids == int(row["object"])
        assert feature["properties"]["measurements"]["object"] == int(row["object"])
        assert shapely.geometry.shape(feature["geometry"]).area == int(row["pixels"]) == own.sum()
        assert (float(row["area"]), row["unit"], row["length_unit"]) == (own.sum() / 4, "µm²", "µm")
        assert float(row["total_grey"]) == raw[own].sum() and row["touches_border"] == "0"
    assert [row["objects"] for row in table(out / "object_counts.csv")] == ["1", "4"]
    assert int(table(out / "areas.csv")[1]["pixels"]) == (ids > 0).sum()


@pytest.mark.parametrize("on_disk", [False, True])
def test_objects_are_solid_and_time_points_stay_apart(counted, tmp_path, monkeypatch, on_disk):
    if on_disk:
        monkeypatch.setattr(prediction, "IN_MEMORY_BYTES", 0)
        monkeypatch.setattr(volume, "WHOLE_VOXELS", 0)
        monkeypatch.setattr(volume, "BLOCK", {3: (5, 64, 64)})
    counted.configure_class(GROUND, background=True)
    counted.predict([cells.save_film(tmp_path / "film.tif")], out := tmp_path / "out", **ALL)
    ids, rows = tifffile.imread(out / "instances/film.tif"), table(out / "objects.csv")
    assert [np.unique(each)[1:].tolist() for each in ids] == [[1, 2, 3, 4, 5], [6, 7, 8, 9, 10]]
    assert [row["time"] for row in rows] == list("0000011111")
    assert [float(row["volume"]) for row in rows] == (np.bincount(ids.ravel())[1:] / 2).tolist()
    assert [float(row["volume"]) for row in rows] == pytest.approx([4 / 3 * np.pi * 6**3] * 10, rel=0.2)
    assert [(row["plane"], row["objects"]) for row in table(out / "object_counts.csv")] == [
        ("0", "5"),
        ("9", "5"),
    ]
    assert [path.name for path in out.glob(".*")] == [".rtm-export"]


def test_cuts_survive_retraining_and_follow_undo(counted):
    counted.cut_objects("flat", [(52, 90), (84, 90)])
    counted.train(seed=1)
    project = Project.open(counted.folder)
    assert len(project.objects("flat")) == 6
    project.undo()
    assert project.undo().text == "Cut" and len(project.objects("flat")) == 5
    project.redo()
    project.clear_corrections("flat")
    assert len(project.objects("flat")) == 5
    with pytest.raises(RtmError, match="two or more"):
        project.cut_objects("flat", [(1, 2)])


def test_objects_within_a_window_keep_the_images_coordinates(counted):
    counted.cut_objects("flat", [(52, 90), (84, 90)])
    objects = counted.objects("flat", window=Window(50, 60, 96, 128))
    assert objects.table["y"] == pytest.approx([68.5] * 2, abs=1) and (objects.table["x"] > 78).all()
    assert objects.ids(0, Window(68, 84, 69, 97))[0, [0, -1]].tolist() == [1, 2]


def test_what_a_window_cuts_off_is_at_the_border(counted):
    table = counted.objects("flat", window=Window(50, 30, 96, 128)).table
    assert table[np.argsort(table["x"])]["touches_border"].tolist() == [True, False]


def test_undoing_a_cut_leads_to_its_plane(counted, tmp_path):
    counted.add_images([cells.save_film(tmp_path / "film.tif")])
    counted.cut_objects("film", [(52, 90), (68, 90), (84, 90)], 13)
    undone = counted.undo()
    assert (undone.image, undone.planes, undone.position) == ("film", (13,), (68, 90))


def test_a_saved_model_counts_as_its_project_does(counted, tmp_path):
    counted.save_model(tmp_path / "cells.rtm")
    other = Project.create(tmp_path / "other", [tmp_path / "flat.tif"], features="classic")
    other.use_model(tmp_path / "cells.rtm")
    assert len(other.objects("flat")) == 5


def test_an_approved_image_keeps_its_objects_in_a_training_set(counted, tmp_path):
    counted.configure_class(GROUND, background=True)
    counted.configure_class(CELL, smallest=600)
    assert len(counted.objects("flat")) == 2  # Those that are painted.
    counted.mark_done(["flat"])
    counted.cut_objects("flat", [(52, 30), (86, 30)])
    counted.export_training_set(tmp_path / "set", format="coco")
    coco = json.loads((tmp_path / "set/annotations/train.json").read_text())
    assert [each["area"] for each in coco["annotations"]] == counted.objects("flat").table["pixels"].tolist()
    assert len(coco["annotations"]) == 3 and [each["name"] for each in coco["categories"]] == ["cell"]


def test_a_background_is_0_only_when_asked_for(counted, tmp_path):
    counted.rename_class(GROUND, "background")
    counted.export(tmp_path / "named")
    assert np.unique(Image.open(tmp_path / "named/flat.png")).tolist() == [GROUND, CELL]
    counted.configure_class(GROUND, background=True)
    result = counted.export(out := tmp_path / "asked", objects=True, areas=True)
    assert np.unique(Image.open(out / "flat.png")).tolist() == [0, CELL]
    assert result.unassigned == 0 and not counted.stale
    assert [row["id"] for row in table(out / "classes.csv")] == ["0", "2"]
    assert {row["class"] for row in table(out / "objects.csv")} == {"cell"}


def test_everything_else_is_background_in_one_step(discovered):
    first, second, *rest = (topic.id for topic in discovered.topics)
    discovered.name_topics({first: "sky"})
    discovered.ignore_topic(second)
    discovered.name_rest_background()
    legend = discovered.legend
    assert [legend.names[id] for id in rest] == legend.backgrounds * len(rest) and second not in legend.names
    discovered.undo()
    assert discovered.legend.unnamed == rest and len(discovered.classes) == 1


def test_the_command_line_counts_and_explains_mistakes(tmp_path, capsys):
    folder, out = str(cells.trained(tmp_path).folder), str(tmp_path / "out")
    for arguments, message in (
        (["export", folder, "--out", out, "--instances"], "No class is counted"),
        (["class", folder, "cel", "--count"], "no class 'cel'"),
        (["class", folder, "cell", "--count", "--background"], "cannot be both"),
        (["class", folder, "cell", "--splitting", "2"], "splitting cannot be"),
    ):
        assert main(arguments) == 1 and message in capsys.readouterr().err
    assert main(["class", folder, "cell", "--count"]) == 0 and "Counted: cell." in capsys.readouterr().out
    assert main(["export", folder, "--out", out, "--instances"]) == 0
    assert tifffile.imread(tmp_path / "out/instances/flat.tif").max() == 5


def test_specks_are_in_the_outlines_but_not_in_the_table_of_an_image_that_is_done(counted, tmp_path):
    counted.configure_class(CELL, count=False)
    counted.mark_done(["flat"])
    labels = counted.labels("flat").copy()
    labels[2, 2:40:4] = CELL
    counted.set_labels("flat", labels)
    counted.export(out := tmp_path / "out", objects=True, geojson=True)
    numbers = [row["object"] for row in table(out / "objects.csv")]
    features = json.loads((out / "outlines/flat.geojson").read_text())["features"]
    assert numbers == list("12345")
    assert [f["properties"]["measurements"].get("object") for f in features] == [1, 2, 3, 4, 5] + [None] * 10


def test_an_approved_mask_keeps_its_specks_and_holes_when_counted_anew(counted, tmp_path):
    counted.configure_class(GROUND, background=True)
    counted.mark_done(["flat"])
    labels = counted.labels("flat").copy()
    labels[2, 2], labels[24, 24], labels[70, 30], labels[90:] = CELL, 0, GROUND, 0
    counted.set_labels("flat", labels)
    counted.configure_class(CELL, smallest=600, splitting=1)
    counted.train(seed=1)
    counted.export(tmp_path / "out")
    counted.export_training_set(tmp_path / "set", format="coco")
    assert np.array_equal(Image.open(tmp_path / "out/flat.png"), labels * (labels == CELL))
    again = Project.create(tmp_path / "again", tmp_path / "flat.tif")
    again.import_masks(tmp_path / "set")
    assert np.array_equal(again.labels("flat"), labels * (labels == CELL))


def test_a_training_set_counts_each_volume_once(counted, tmp_path, monkeypatch):
    counted.configure_class(GROUND, background=True)
    counted.add_images([cells.save_film(tmp_path / "film.tif")])
    counted.mark_done(["film"])
    calls, count = [], training_set.objects_at
    monkeypatch.setattr(training_set, "objects_at", lambda *given: calls.append(given[2]) or count(*given))
    counted.export_training_set(tmp_path / "set", format="coco")
    coco = json.loads((tmp_path / "set/annotations/train.json").read_text())
    assert sorted(calls) == [0, 9] and [image["plane"] for image in coco["images"]] == list(range(18))
    assert sum(each["image_id"] == 14 for each in coco["annotations"]) == 5
