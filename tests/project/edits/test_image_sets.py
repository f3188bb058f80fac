"""Series, joined files, channel order and pixel size, as a project keeps them."""

import csv
import json
import shutil

import geopandas
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image
from pyproj import Geod
from rasterio.transform import Affine

from instruments import ome_xml, write_dicom, write_nd2
from rtm_core import Project, RtmError

DATA = np.random.default_rng(0).integers(0, 256, (2, 3, 48, 70, 2), np.uint8)


def draft(tmp_path):
    return Project.draft(tmp_path / "project", features="classic")


def pixels(project, name, plane=0):
    return np.rint(project.source(name).read(plane) * 255)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


def test_each_position_is_an_image_of_its_own(tmp_path, folder):
    write_nd2(folder / "a.nd2", DATA, ["DAPI", "GFP"])
    project = Project.create(tmp_path / "project", folder, features="classic")
    first, second = project.images
    assert not np.array_equal(project.regions(first), project.regions(second))
    assert not project.add_images(folder).added and not project.new_files()
    project.remove_images([first])
    assert len(project.add_images(folder).added) == 1
    moved = folder.rename(tmp_path / "moved")
    project = Project.open(project.folder)
    assert len(project.relink(moved)) == 2 and not project.changed
    np.testing.assert_array_equal(pixels(project, second, 2), DATA[1, 2])


def test_joined_files_are_watched_and_found_again(tmp_path, folder):
    for image, z, c in np.ndindex(2, 3, 2):
        Image.fromarray(DATA[image, z, ..., c]).save(folder / f"{'ab'[image]}_z{z}_c{c}.png")
    project = draft(tmp_path)
    with pytest.raises(RtmError, match="fits no file"):
        project.add_images(folder, join="_t{t}")
    assert project.add_images(sorted(folder.glob("a*")), join="_z{z}_c{c}").added == ("a",)
    assert project.add_images(folder).added == ("b",)
    np.testing.assert_array_equal(pixels(Project.open(project.folder), "b", 1), DATA[1, 1])
    Image.fromarray(DATA[0, 0, ..., 0]).save(folder / "b_z2_c1.png")
    assert Project.open(project.folder).changed == ("b",)
    shutil.copytree(folder, tmp_path / "copy")
    (folder / "a_z1_c0.png").unlink()
    project = Project.open(project.folder)
    assert "a_z1_c0.png is missing" in project.skipped["a"]
    assert project.relink(tmp_path / "copy") == ("a",)


def test_a_series_inside_the_project_moves_with_it(tmp_path):
    project = draft(tmp_path)
    project.save()
    for z in range(3):
        write_dicom(
            project.folder / f"images/ct/{z}.dcm",
            DATA[0, z, ..., 0],
            SeriesInstanceUID="1.2",
            InstanceNumber=z,
        )
    project.add_images(project.folder / "images")
    project.save_as(tmp_path / "other")
    shutil.rmtree(tmp_path / "project")
    np.testing.assert_array_equal(pixels(project, "ct", 2), DATA[0, 2, ..., :1])


def test_channels_are_matched_by_name(tmp_path, folder):
    orders = {"a": ["DAPI", "GFP"], "b": ["GFP", "DAPI"], "c": ["DAPI", "Cy5"]}
    for name, order in orders.items():
        data = np.stack([DATA[0, 0, ..., int(channel != "DAPI")] * np.uint16(9) for channel in order])
        tifffile.imwrite(
            folder / f"{name}.ome.tif", data, metadata={"axes": "CYX", "Channel": {"Name": order}}
        )
    project = draft(tmp_path)
    [reason] = project.add_images(folder).skipped.values()
    assert "--channels DAPI" in reason
    np.testing.assert_array_equal(pixels(project, "a"), pixels(project, "b"))


def test_images_of_an_older_project_keep_their_names_and_reading(tmp_path, folder):
    grey = DATA[0, 0, ..., 0]
    tifffile.imwrite(
        folder / "a.tif", grey, photometric="miniswhite", description="ImageJ=1.53t\n", metadata=None
    )
    with tifffile.TiffWriter(folder / "b.ome.tif") as file:
        file.write(grey)
    project = Project.create(tmp_path / "project", folder, features="classic")
    np.testing.assert_array_equal(pixels(project, "a")[..., 0], grey)
    saved = json.loads((project.folder / "project.json").read_text())
    del saved["reading"]["options"]["inverted_luts"]
    for entry in saved["images"].values():
        del entry["file"]["part"]
    (project.folder / "project.json").write_text(json.dumps(saved))
    with tifffile.TiffWriter(folder / "b.ome.tif") as file:
        file.write(grey, metadata={"Name": "overview"})
        file.write(grey[::-1])
    older = Project.open(project.folder)
    assert not older.add_images(folder).added and older.images == ("a", "b")
    np.testing.assert_array_equal(pixels(older, "a")[..., 0], 255 - grey)
    np.testing.assert_array_equal(pixels(older, "b")[..., 0], grey)


def test_one_position_of_a_set_may_be_added_after_another(tmp_path, folder):
    images = [("Z", [f"p{n}.ome.tif"]) for n in range(2)]
    for number, (_, [file]) in enumerate(images):
        tifffile.imwrite(
            folder / file, DATA[number, 0, ..., 0], description=ome_xml(file, images), metadata=None
        )
    project = Project.create(tmp_path / "project", folder / "p1.ome.tif", features="classic")
    assert project.add_images(folder).added == ("p0",)
    np.testing.assert_array_equal(pixels(project, "p1"), DATA[1, 0, ..., :1])


def test_the_pixel_size_is_saved_and_undone(small):
    small.set_pixel_size("0.5 um")
    small.set_pixel_size("2x3nm", ["b"])
    assert not small.add_images(small.path("c"), pixel_size="1 mm").added
    again = Project.open(small.folder)
    assert [str(again.source(name).size) for name in "abc"] == ["0.5 µm", "2 × 3 nm", "1 mm"]
    again.undo()
    again.set_pixel_size(None, ["a"])
    assert [again.source(name).pixel_size for name in "abc"] == [None, (3, 2), (0.5, 0.5)]


@pytest.mark.parametrize("layout", ["opacity", "planes", "png"])
def test_every_score_map_is_used(small, tmp_path, layout):
    maps = np.full((40, 60, 4), 255, np.uint8)
    maps[:5, :, 3] = 0
    (tmp_path / "scores").mkdir()
    for name in "abc":
        path = tmp_path / "scores" / f"{name}.tif"
        if layout == "planes":
            tifffile.imwrite(path, np.moveaxis(maps, -1, 0), imagej=True, metadata={"axes": "ZYX"})
        else:
            Image.fromarray(maps).save(path.with_suffix(".png") if layout == "png" else path)
    small.add_score_maps(tmp_path / "scores")
    np.testing.assert_array_equal(small.files.scores(small.files.tiles("a")[0]), maps / 255)


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(0.1, 0, 10, 0, -0.2, 70)),
        ("EPSG:3857", Affine(10, 0, 0, 0, -10, 8_399_738)),
        ("EPSG:31467", Affine(1, 0, 3_500_000, 0, -1, 5_500_000)),
        ("+proj=laea +lat_0=50 +lon_0=7 +ellps=WGS84 +units=ft", Affine(30, 0, 0, 0, -30, 0)),
    ],
)
def test_outlines_land_on_their_map_in_geopandas(trained, scenes, tmp_path, crs, transform):
    scene = np.moveaxis(np.array(Image.open(scenes / "images" / "scene_01.png")), -1, 0)
    layout = dict(zip(("count", "height", "width"), scene.shape, strict=True))
    with rasterio.open(
        tmp_path / "map.tif", "w", dtype="uint8", crs=crs, transform=transform, **layout
    ) as file:
        file.write(scene)
        bounds = file.bounds
    trained.predict(tmp_path / "map.tif", tmp_path / "out", geojson=True, areas=True, objects=True)
    path = tmp_path / "out" / "outlines" / "map.geojson"
    frame = geopandas.read_file(path)
    assert frame.to_crs(crs).total_bounds == pytest.approx(tuple(bounds), abs=1e-3)
    assert set(frame["class"]) <= {item.name for item in trained.classes}
    areas = [f["properties"]["measurements"]["area m²"] for f in json.loads(path.read_text())["features"]]
    shapes = frame.segmentize(transform.a).to_crs(4326)
    assert areas == pytest.approx([Geod(ellps="WGS84").geometry_area_perimeter(s)[0] for s in shapes], 2e-4)
    rows = csv.DictReader((tmp_path / "out" / "areas.csv").read_text("utf-8-sig").splitlines())
    by_class = {row["class"]: float(row["area"]) for row in rows if int(row["pixels"])}
    assert by_class == pytest.approx(frame.assign(own=areas).groupby("class")["own"].sum().to_dict(), 2e-4)
    objects = list(csv.DictReader((tmp_path / "out" / "objects.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["area"]) for row in objects] == pytest.approx(areas[: len(objects)], 2e-4)
    with rasterio.open(tmp_path / "out" / "map.png") as mask:
        assert (mask.crs, mask.transform) == (rasterio.CRS.from_user_input(crs), transform)


def test_a_mask_that_was_looked_at_in_a_gis_is_replaced(trained, tmp_path):
    image, out = trained.path("scene_06"), tmp_path / "out"
    for left in (100, 200):
        image.with_suffix(".pgw").write_text(f"2\n0\n0\n-2\n{left + 1}\n-1\n")
        assert not trained.predict(image, out, overlays=True).skipped
        for path in (out / "scene_06.png", out / "overlays" / "scene_06.png"):
            with rasterio.open(path) as picture:
                assert picture.transform == Affine(2, 0, left, 0, -2, 0)
                picture.stats()
            assert "STATISTICS" in path.with_suffix(".png.aux.xml").read_text()


def test_a_mask_band_that_comes_later_is_noticed(small):
    assert (small.regions("a") >= 0).all()
    valid = np.arange(40 * 60).reshape(40, 60) >= 600
    tifffile.imwrite(f"{small.path('a')}.msk", valid * np.uint8(255))
    small.prepare()
    np.testing.assert_array_equal(small.regions("a") >= 0, valid)
