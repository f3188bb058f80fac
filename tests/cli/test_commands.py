"""The `rtm` command, as users type it."""

import csv
import shutil
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from PIL import Image

from rtm_core import Project, WeightsUnavailable
from rtm_napari.cli import opening
from rtm_napari.cli.app import COMMANDS


def read(path):
    return np.asarray(Image.open(path))


def modules_after(*arguments):
    code = "import sys; from rtm_napari.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], check=True, capture_output=True, text=True
    )
    return set(done.stdout.splitlines()[-1].split())


@pytest.fixture
def no_weights(monkeypatch):
    def fail(progress):
        raise WeightsUnavailable("Could not download model.safetensors.")

    monkeypatch.setattr("rtm_core.features.deep.features.ensure_weights", fail)


def test_the_commands_give_the_masks_that_python_does(rtm, discovered, scenes, tmp_path):
    folder, images = tmp_path / "project", discovered.folder.parent / "images"
    assert "Added 6 images" in rtm("init", folder, images, "--features", "classic")
    rtm("discover", folder, "--topics", 5, "--seed", 0)
    assert "sky" in rtm("name", folder, "1=sky", "2=sky", "3=grass")
    assert "% of the pixels are 0" in rtm("export", folder, "--out", tmp_path / "named")
    discovered.name_topics({1: "sky", 2: "sky", 3: "grass"})
    assert np.array_equal(read(tmp_path / "named" / "scene_05.png"), discovered.class_map("scene_05"))

    rtm("label", folder, scenes / "scribbles", "--classes", scenes / "classes.txt")
    assert "newer than the model" in rtm("export", folder, "--out", tmp_path / "named")
    rtm("train", folder)
    rtm("predict", folder, images / "scene_05.png", "--out", tmp_path / "new")
    discovered.import_masks(scenes / "scribbles", scenes / "classes.txt")
    discovered.train()
    assert np.array_equal(read(tmp_path / "new" / "scene_05.png"), discovered.class_map("scene_05"))


def test_evaluate_prints_the_scores(rtm, trained, scenes):
    printed = rtm("evaluate", trained.folder, scenes / "masks", "--classes", scenes / "classes.txt")
    assert "IoU" in printed
    assert "grass" in printed


def test_categories_alone_give_categories_and_topic_maps(rtm, scenes, tmp_path):
    for number, path in enumerate(sorted((scenes / "images").iterdir())[:8]):
        category = ("day", "night")[number % 2]
        target = tmp_path / ("known" if number < 6 else "new") / category
        target.mkdir(parents=True, exist_ok=True)
        Image.fromarray(read(path) // (1, 5)[number % 2]).save(target / path.name)
    rtm("init", tmp_path / "p", tmp_path / "known", "--features", "classic")
    assert "6 images a category: day, night" in rtm("label", tmp_path / "p", "--subfolders")
    rtm("train", tmp_path / "p")
    rtm("predict", tmp_path / "p", tmp_path / "new", "--out", tmp_path / "out")
    with (tmp_path / "out" / "categories.csv").open(newline="") as file:
        rows = {row["image"]: row["category"] for row in csv.DictReader(file)}
    assert rows == {"day/scene_07": "day", "night/scene_08": "night"}
    assert read(tmp_path / "out" / "day" / "scene_07.png").all()


def test_damaged_files_are_named_and_the_rest_go_on(rtm, trained, tmp_path):
    images = trained.folder.parent / "images"
    (images / "broken.png").write_bytes(b"not a picture")
    (images / "cut.png").write_bytes((images / "scene_01.png").read_bytes()[:9000])
    for command in (
        ("init", tmp_path / "p", images, "--features", "classic"),
        ("predict", trained.folder, images, "--out", tmp_path / "out"),
    ):
        errors = rtm(*command, status=1).splitlines()
        assert len(errors) == 2
        assert "broken.png" in errors[0]
        assert "cut.png" in errors[1]
    assert Project.open(tmp_path / "p").images == trained.images
    assert len(list((tmp_path / "out").glob("*.png"))) == 6


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("discover nowhere", 1, "is not a project"),
        ("init new nowhere", 1, "nowhere does not exist"),
        ("init new images --features best", 1, "features cannot be 'best'"),
        ("discover project --topics 9999", 1, "topics cannot be '9999'"),
        ("discover project --topix 3", 2, "--topics"),
        ("name project sky", 1, "like 3=sky"),
        ("name project 3=sky", 1, "no topics yet"),
        ("train project", 1, "nothing to learn from"),
        ("label project", 1, "nothing to import"),
        ("export project", 2, "--out"),
        ("export project --out out", 1, "iscover"),
        ("predict project images --out out", 1, "no model yet"),
        ("predict images/scene_01.png images --out out", 1, "not a saved model"),
        ("topics project", 1, "iscover"),
        ("class project sky --delete", 1, "no class 'sky'"),
        ("remove project scene_99", 1, "no image called"),
        ("init new images --weights nothing.bin", 1, "nothing.bin"),
        ("frobnicate", 2, "No such command"),
    ],
)
def test_a_mistake_gets_one_or_two_lines_and_changes_nothing(
    rtm, project, monkeypatch, words, status, message
):
    monkeypatch.chdir(project.folder.parent)
    before = (project.folder / "project.json").read_bytes()
    error = rtm(*words.split(), status=status)
    assert message in error
    assert len(error.splitlines()) <= 2
    assert (project.folder / "project.json").read_bytes() == before
    assert sorted(path.name for path in project.folder.parent.iterdir()) == ["images", "project"]


def test_without_weights_the_flag_is_named_and_init_resumes_with_it(rtm, scenes, tmp_path, no_weights):
    command = "init", tmp_path / "p", scenes / "images" / "scene_01.png"
    assert "--features classic" in rtm(*command, status=1)
    rtm(*command, "--features", "classic")
    assert len(list((tmp_path / "p" / "cache").glob("*-*.npz"))) == 1


def test_a_weights_file_is_installed(rtm, project, monkeypatch):
    installed = []
    monkeypatch.setattr("rtm_core.features.install_weights", installed.append)
    rtm("add", project.folder, project.folder.parent / "images", "--weights", "model.safetensors")
    assert list(map(str, installed)) == ["model.safetensors"]


def test_files_that_are_not_images_are_named_and_are_no_failure(rtm, project):
    images = project.path("scene_01").parent
    (images / "slide.oib").touch()
    assert "format is not read: slide.oib" in rtm("add", project.folder, images)


def test_overwriting_labels_needs_a_flag(rtm, trained, scenes):
    trained.set_labels("scene_01", np.full((4, 4), 5, np.uint8))
    command = "label", trained.folder, scenes / "masks", "--classes", scenes / "classes.txt"
    assert "--overwrite" in rtm(*command, status=1)
    rtm(*command, "--overwrite")
    assert np.array_equal(trained.labels("scene_01"), read(scenes / "masks" / "scene_01.png"))


def test_topics_and_classes_can_be_edited(rtm, discovered):
    folder = discovered.folder
    rtm("name", folder, "1=<b>x</b>", "2=細胞", "3==1+1")
    rtm("class", folder, "<b>x</b>", "--rename", "sky", "--color", "#112233")
    rtm("class", folder, "=1+1", "--merge-into", "sky")
    rtm("ignore", folder, 4)
    rows = [line.split() for line in rtm("topics", folder).splitlines()[1:]]
    assert [row[1] for row in rows] == ["sky", "細胞", "sky", "-", "-"]
    assert sum(float(row[-2].rstrip("%")) for row in rows) == pytest.approx(100, abs=0.5)
    assert "#112233" in rtm("status", folder)
    assert len(rtm("merge", folder, 1, 3).splitlines()) == 1 + 4


def test_missing_and_changed_images_are_reported(rtm, trained, tmp_path):
    shutil.copy(trained.path("scene_05"), trained.path("scene_01"))
    shutil.move(trained.path("scene_06"), tmp_path)
    printed = rtm("status", trained.folder)
    assert f"Missing: {trained.path('scene_06')}" in printed
    assert f"Changed: {trained.path('scene_01')}" in printed
    assert "Found 1 image" in rtm("relink", trained.folder, tmp_path)
    assert "Changed: " in rtm("export", trained.folder, "--out", tmp_path / "out")


def test_with_no_screen_open_runs_the_sample(rtm, scenes, monkeypatch, tmp_path, no_weights):
    monkeypatch.setattr(opening, "has_screen", lambda: False)
    monkeypatch.setattr("rtm_napari.samples.sample_folder", lambda name: scenes / "images")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    printed = rtm("open")
    for kind in ("masks", "masks/overlays"):
        (folder,) = tmp_path.glob(f"*/{kind}")
        assert str(folder) in printed
        assert len(list(folder.glob("*.png"))) == 12


def test_without_napari_open_says_what_to_install(rtm, monkeypatch):
    monkeypatch.setattr(opening, "has_screen", lambda: True)
    monkeypatch.setattr(opening, "find_spec", lambda name: None)
    assert "rtm-napari[gui]" in rtm("open", status=1)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(rtm, name):
    assert COMMANDS[name][0].__doc__.split()[0] in rtm(name, "--help")


def test_help_imports_no_numerical_library():
    assert not modules_after("--help") & {"numpy", "pydantic", "rich"}


def test_predict_imports_only_what_it_needs_and_leaves_the_project_alone(trained, scenes, tmp_path):
    shutil.rmtree(trained.folder.parent / "images")
    shutil.rmtree(trained.folder / "cache")
    modules = modules_after("predict", trained.folder, scenes / "images" / "scene_09.png", "--out", tmp_path)
    assert not modules & {
        "qtpy",
        "napari",
        "pandas",
        "sklearn",
        "dask",
        "zarr",
        "huggingface_hub",
        "filelock",
    }
    assert not (trained.folder / "cache").exists()
    assert read(tmp_path / "scene_09.png").all()
