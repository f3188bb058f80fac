"""Finding, naming and pairing files."""

import os
import unicodedata

import pytest

from rtm_core.annotations.pairing import pair_masks
from rtm_core.errors import RtmError
from rtm_core.images.finding import LeftOut, find_images
from rtm_core.images.inventory import Exported, note_exported


def make(folder, *files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    return folder


def relative(found, folder):
    return {name: path.relative_to(folder).as_posix() for name, path in found.items()}


def test_messy_folder(tmp_path):
    clutter = ["Thumbs.db", "._b.png", "notes.txt", "__MACOSX/c.png", ".cache/d.png", "p/labels/a.png"]
    clutter += ["out/a.png", "x2_mask.png", "b_GT.bmp"]
    images = {
        "a.png": "a.png",
        "a.tif": "a.tif",
        "B": "B.JPG",
        "s.1": "s.1.ome.tiff",
        "sub/a": "sub/a.png",
        "x2": "x2.png",
        "x10": "x10.png",
        "細胞 é": "細胞 é.png",
    }
    make(tmp_path, *clutter, *images.values(), "p/project.json", "z.ome.zarr/zarr.json", "z.ome.zarr/0/t.png")
    note_exported(tmp_path / "out", [Exported("a.png")])
    left_out = LeftOut()
    found = relative(find_images([make(tmp_path, "c.heic", "sub/d.oib")], left_out=left_out), tmp_path)
    listed = [note.partition(": ")[2].partition(". ")[0] for note in left_out.notes]
    assert listed == ["c.heic, d.oib", "b_GT.bmp, x2_mask.png", "a.png."]
    assert found == {**images, "z": "z.ome.zarr"}
    assert list(found).index("x2") < list(found).index("x10")


def test_names_stay_unique_across_folders_and_additions(tmp_path):
    make(tmp_path, "one/a.png", "two/a.png", "two/b.png")
    found = find_images([tmp_path / "one", tmp_path / "two", tmp_path / "two/b.png"])
    assert relative(found, tmp_path) == {"one/a": "one/a.png", "two/a": "two/a.png", "b": "two/b.png"}
    assert list(find_images([tmp_path / "one"], taken=["A"])) == ["a.png"]
    assert list(find_images([tmp_path / "one"], taken=["a", "a.png", "one/a"])) == ["a.png (2)"]


def test_files_from_a_shell_pattern_lose_their_clutter(tmp_path):
    make(tmp_path, "a.png", "Thumbs.db", "._a.png", "notes.txt", "b.oib")
    assert list(find_images(sorted(tmp_path.iterdir()))) == ["a", "b.oib"]


def test_images_stay_images_in_a_folder_that_was_exported_to(tmp_path):
    make(tmp_path, "day/a.jpg", "day/a.png", "day/overlays/a.png", "day/face_mask.jpg")
    note_exported(tmp_path / "day", [Exported("a.png")])
    note_exported(tmp_path / "day", [Exported("overlays/a.png")])
    assert list(find_images([tmp_path])) == ["day/a", "day/face_mask"]
    assert list(find_images([tmp_path / "day"])) == ["a", "face_mask"]
    pairing = pair_masks(tmp_path / "day", ["a", "face_mask"], lambda name: tmp_path / f"day/{name}.jpg")
    assert (pairing.masks, pairing.unpaired) == ({"a": tmp_path / "day/a.png"}, [])


def test_a_file_named_like_a_mask_is_an_image_if_given_by_itself(tmp_path):
    make(tmp_path, "a.png", "a_mask.png")
    assert list(find_images(sorted(tmp_path.iterdir()))) == ["a", "a_mask"]


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot make these files")
def test_names_that_windows_reserves_are_avoided_and_still_pair(tmp_path):
    make(tmp_path / "images", "aux.png", "Com1.v2.png", "nul/a.png", "end./b.png", "conch.png")
    names = list(find_images([tmp_path / "images"]))
    assert sorted(names) == ["Com1_.v2", "aux_", "conch", "end_/b", "nul_/a"]
    make(tmp_path / "masks", "aux_mask.png", "Com1.v2.png", "nul/a.png", "end./b.png", "conch.png")
    assert list(pair_masks(tmp_path / "masks", names).masks) == names


def test_missing_path_is_named(tmp_path):
    with pytest.raises(RtmError, match="nowhere does not exist"):
        find_images([tmp_path / "nowhere"])


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        (["a", "b", "c", "d"], {"a": "a_mask.png", "b": "B_GT.bmp", "c": "mask_c.tif", "d": "d.jpg.png"}),
        (["a", "a_mask"], {"a_mask": "a_mask.png"}),
        (["a", "a_mask"], {"a": "a.png", "a_mask": "a_mask_mask.png"}),
        (["x/a", "y/a", "y/b"], {"x/a": "x/a.png", "y/a": "y/a_mask.png", "y/b": "b.png"}),
        (["a", "x/a"], {"a": "a.png", "x/a": "x/a.png"}),
        (["a", "x/a"], {"x/a": "x/a_mask.png"}),
        (["a.png", "a.tif"], {"a.png": "a.png.png", "a.tif": "a.tif.png"}),
        (["a.png", "a.tif"], {"a.png": "a.png", "a.tif": "a.tif"}),
        (["a"], {"a": "train/a.png"}),
        (["s.1", "s.2"], {"s.1": "s.1.png", "s.2": "s.2-labels.ome.tif"}),
        ([unicodedata.normalize("NFD", "é")], {unicodedata.normalize("NFD", "é"): "é.png"}),
    ],
)
def test_pairing(tmp_path, names, pairs):
    pairing = pair_masks(make(tmp_path, *pairs.values(), "stray.png", "classes.csv"), names)
    assert relative(pairing.masks, tmp_path) == pairs
    assert pairing.unpaired == [tmp_path / "stray.png"]


def test_mask_of_another_subfolder_does_not_pair(tmp_path):
    assert pair_masks(make(tmp_path, "y/a.png", "x/b.png"), ["x/a", "x/b"]).unpaired == [tmp_path / "y/a.png"]


def test_export_folder_pairs_its_masks_and_not_its_overlays(tmp_path):
    pairing = pair_masks(make(tmp_path, "a.png", "overlays/a.png"), ["a"])
    assert pairing.masks == {"a": tmp_path / "a.png"}


def test_images_beside_their_masks_are_not_masks(tmp_path):
    make(tmp_path, "a.png", "a_mask.png", "b.png")
    pairing = pair_masks(tmp_path, ["a", "b"], lambda name: tmp_path / f"{name}.png")
    assert (pairing.masks, pairing.unpaired) == ({"a": tmp_path / "a_mask.png"}, [])


def test_unclear_pairs_are_refused(tmp_path):
    with pytest.raises(RtmError, match="could be the mask of x/a or y/a"):
        pair_masks(make(tmp_path, "a.png"), ["x/a", "y/a"])
    with pytest.raises(RtmError, match="both pair with the image a"):
        pair_masks(make(tmp_path, "a_gt.png"), ["a"])


def test_an_exported_zarr_is_a_mask_and_object_ids_are_none(tmp_path):
    make(tmp_path, "a.png", "out/a.ome.zarr/.zattrs", "out/instances/a.tif")
    note_exported(tmp_path / "out", [Exported("a.ome.zarr"), Exported("instances/a.tif")])
    assert list(find_images([tmp_path])) == ["a"]
    pairing = pair_masks(tmp_path / "out", ["a"])
    assert (pairing.masks, pairing.unpaired) == ({"a": tmp_path / "out/a.ome.zarr"}, [])
