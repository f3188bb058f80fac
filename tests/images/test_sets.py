"""Files that hold several images, and images that are spread over several files."""

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from instruments import ome_xml, stored, write_lsm, write_micro_manager
from rtm_core import RtmError
from rtm_core.images import UnreadableImage, list_images, open_image

PLANES = np.random.default_rng(0).integers(0, 256, (6, 48, 70), np.uint8)
assert_equal = np.testing.assert_array_equal


def opened(paths, join=None):
    listing = list_images(paths, join)
    assert not listing.problems
    return {name: open_image(location) for name, location in listing.images.items()}


def write_set(folder, images, compression=None):
    for plane, file in zip(PLANES, (file for _, files in images for file in files), strict=False):
        description = ome_xml(file, images)
        tifffile.imwrite(
            folder / file, plane, description=description, metadata=None, compression=compression
        )


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_ome_positions_in_files_of_their_own(tmp_path, compression):
    write_set(tmp_path, [("Z", [f"pos{n}.ome.tif"]) for n in range(3)], compression)
    sources = opened(tmp_path)
    assert list(sources) == ["pos0", "pos1", "pos2"]
    assert_equal([stored(source)[0, ..., 0] for source in sources.values()], PLANES[:3])
    assert [source.pixel_size[1] for source in sources.values()] == [0.5, 1.5, 2.5]
    (tmp_path / "pos0.ome.tif").unlink()
    assert list(opened(tmp_path / "pos2.ome.tif")) == ["pos2"]
    assert_equal(stored(open_image(tmp_path / "pos2.ome.tif"))[0, ..., 0], PLANES[2])
    renamed = (tmp_path / "pos1.ome.tif").rename(tmp_path / "best.ome.tif")
    assert_equal(stored(open_image(renamed))[0, ..., 0], PLANES[1])


@pytest.mark.parametrize("axis", "ZTC")
def test_ome_images_spread_over_files(tmp_path, axis):
    write_set(tmp_path, [(axis, [f"{image}{n}.ome.tif" for n in range(3)]) for image in "ab"])
    sources = opened(tmp_path)
    assert list(sources) == ["a0", "b0"] and sources["b0"].plane_axes == axis.strip("C")
    assert_equal(np.moveaxis(stored(sources["b0"]), -1, 0).reshape(3, 48, 70), PLANES[3:])
    assert_equal(stored(open_image(tmp_path / "b2.ome.tif")), stored(sources["b0"]))
    (tmp_path / "b1.ome.tif").unlink()
    with pytest.raises(UnreadableImage, match=r"b1\.ome\.tif is missing"):
        open_image(tmp_path / "b0.ome.tif")


def test_ome_set_with_a_companion_file(tmp_path):
    files = ["a.ome.tif", "b.ome.tif"]
    (tmp_path / "set.companion.ome").write_text(ome_xml("set", [("Z", files)]))
    for file, plane in zip(files, PLANES, strict=False):
        text = f'<OME UUID="urn:uuid:{file}"><BinaryOnly MetadataFile="set.companion.ome"/></OME>'
        tifffile.imwrite(tmp_path / file, plane, description=text, metadata=None)
    assert not list_images(tmp_path).notes
    [source] = opened(tmp_path).values()
    assert_equal(stored(source)[..., 0], PLANES[:2])


@pytest.mark.parametrize("other", ["\\\\host\\share\\b.tif", "//host/b.tif", "http://host.invalid/b.tif"])
def test_ome_set_that_names_an_address(tmp_path, other):
    text = ome_xml("a.ome.tif", [("Z", ["a.ome.tif", other])])
    tifffile.imwrite(tmp_path / "a.ome.tif", PLANES[0], description=text, metadata=None)
    with pytest.raises(UnreadableImage, match="not followed"):
        open_image(tmp_path / "a.ome.tif")


def test_ome_series_without_the_slides_photos(tmp_path):
    with tifffile.TiffWriter(tmp_path / "slide.ome.tif") as file:
        file.write(PLANES[0, :9], metadata={"Name": "overview"})
        file.write(PLANES[1:3], metadata={"Name": "left", "axes": "CYX", "Channel": {"Name": ["a", "b"]}})
        file.write(PLANES[3:5], metadata={"Name": "right", "axes": "CYX", "Channel": {"Name": ["c", "d"]}})
        file.write(PLANES[5, :9], metadata={"Name": "label image"})
    sources = opened(tmp_path)
    assert {name: s.channels for name, s in sources.items()} == {
        "slide/left": ("a", "b"),
        "slide/right": ("c", "d"),
    }
    assert_equal(stored(sources["slide/right"])[0, ..., 1], PLANES[4])
    assert "slide.ome.tif (label image), slide.ome.tif (overview)" in list_images(tmp_path).notes[0]


def test_pages_of_other_sizes_are_images_unless_they_are_previews(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for page in (PLANES[0], PLANES[1, :40, :33], PLANES[0, ::7, ::7]):
            file.write(page, metadata=None)
    assert {n: s.shape for n, s in opened(tmp_path).items()} == {
        "a/series 1": (48, 70),
        "a/series 2": (40, 33),
    }


def test_leica_scn_without_its_overview(tmp_path):
    images = "".join(
        f'<image name="{ifd}"><pixels><dimension r="0" ifd="{ifd}"/></pixels>'
        f'<view sizeX="{x}" sizeY="{y}"/></image>'
        for ifd, (x, y) in enumerate([(900_000, 700_000), (35_000, 24_000)])
    )
    text = f'<scn xmlns="urn:scn"><collection sizeX="900000" sizeY="700000">{images}</collection></scn>'
    with tifffile.TiffWriter(tmp_path / "a.scn") as file:
        file.write(PLANES[0], tile=(16, 16), description=text, metadata=None)
        file.write(PLANES[1], tile=(16, 16), metadata=None)
    for source in (opened(tmp_path)["a"], open_image(tmp_path / "a.scn")):
        assert_equal(stored(source)[0, ..., 0], PLANES[1])
        assert str(source.size) == "0.5 µm"


def write_zarr(group, levels, units=("nanometer", "micrometer", "micrometer")):
    for number, level in enumerate(levels):
        group.create_array(str(number), shape=level.shape, dtype=level.dtype)[:] = level
    scale = [{"type": "scale", "scale": [300, 0.5, 0.5]}]
    datasets = [{"path": str(n), "coordinateTransformations": scale} for n in range(len(levels))]
    axes = [{"name": name, "type": "space", "unit": unit} for name, unit in zip("zyx", units, strict=True)]
    group.attrs["multiscales"] = [{"axes": axes, "datasets": datasets}]


def test_zarr_pyramid_that_halves_z_in_another_unit(tmp_path):
    write_zarr(zarr.open_group(tmp_path / "a.zarr"), [PLANES, PLANES[:, ::2, ::2], PLANES[::2, ::4, ::4]])
    source = open_image(tmp_path / "a.zarr")
    assert (source.stored.shapes, str(source.size)) == ([(48, 70), (24, 35)], "0.5 × 0.5 × 0.3 µm")
    assert source.thumbnail(5, 8).any()


def test_zarr_plate(tmp_path):
    plate = zarr.open_group(tmp_path / "plate.zarr")
    plate.attrs["plate"] = {"wells": [{"path": "A/1"}, {"path": "B/3"}]}
    for number, (well, fields) in enumerate({"A/1": "0", "B/3": "01"}.items()):
        plate.require_group(well).attrs["well"] = {"images": [{"path": field} for field in fields]}
        for field in fields:
            write_zarr(plate.require_group(f"{well}/{field}"), [PLANES[number + int(field) :][:1]])
    sources = opened(tmp_path)
    assert list(sources) == ["plate/A1", "plate/B3 field 0", "plate/B3 field 1"]
    assert_equal([stored(source)[0, ..., 0] for source in sources.values()], PLANES[:3])


def save(folder, names):
    for name, plane in zip(names, PLANES, strict=False):
        (folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(plane).save(folder / name)


@pytest.mark.parametrize("pattern", ["_z{z}_{c}", "*_Z{Z}_{C}.png", " _z{z}_{c} "])
def test_joining_planes_and_channels(tmp_path, pattern):
    save(tmp_path, [f"well 1_z{z}_{c}.png" for z in (8, 9, 10) for c in ("DAPI", "Cy5.5")])
    save(tmp_path, ["other.png"])
    sources = opened(tmp_path, pattern)
    assert list(sources) == ["other", "well 1"]
    assert (sources["well 1"].plane_axes, sources["well 1"].channels) == ("Z", ("Cy5.5", "DAPI"))
    assert_equal(stored(sources["well 1"]), np.moveaxis(PLANES.reshape(3, 2, 48, 70)[:, ::-1], 1, -1))


@pytest.mark.parametrize(
    ("files", "pattern", "name", "channels", "planes"),
    [
        (["s/9.tif", "s/10.tif"], "{z}", "s", ("grey",), 2),
        (["s/img009.tif", "s/img010.tif"], "img{t}.tif", "s", ("grey",), 2),
        (["a_ch00_left.tif", "a_ch01_left.tif"], "_ch{c}", "a_left", ("channel 0", "channel 1"), 1),
        (["DAPI/a.png", "GFP/a.tif"], "{c}/*", "a", ("DAPI", "GFP"), 1),
        (["DAPI_a_1.png", "GFP_a_1.png"], "{c}_", "a_1", ("DAPI", "GFP"), 1),
    ],
)
def test_patterns(tmp_path, files, pattern, name, channels, planes):
    save(tmp_path, files)
    source = opened(tmp_path, pattern)[name]
    assert (source.channels, source.planes) == (channels, planes)
    assert_equal(np.moveaxis(stored(source), -1, 0).reshape(2, 48, 70), PLANES[:2])


def test_files_that_cannot_be_joined(tmp_path):
    save(tmp_path, ["a_z1_r.png", "a_z1_g.png", "a_z2_r.png", "b_z1_r.png", "b_z2_r.png", "b_z4_r.png"])
    Image.fromarray(PLANES[0, :9]).save(tmp_path / "b_z2_r.png")
    listing = list_images(tmp_path, "_z{z}_{c}")
    assert (
        "no file for z = 2, c = g" in str(listing.problems) and "z numbers of b have gaps" in listing.notes[0]
    )
    with pytest.raises(UnreadableImage, match=r"b_z2_r\.png is 9 × 70"):
        open_image(listing.images["b"])
    for pattern in ("_z", "{z}{z}", "{plane}"):
        with pytest.raises(RtmError, match="not a pattern"):
            list_images(tmp_path, pattern)


@pytest.mark.parametrize("names", [["a"], ["a/position 1", "a/position 2", "a/position 3"]])
def test_each_position_of_an_lsm_file_is_an_image(tmp_path, names):
    data = np.random.default_rng(0).integers(0, 4096, (len(names), 2, 4, 30, 40), np.uint16)
    sources = opened(write_lsm(tmp_path / "a.lsm", data))
    assert list(sources) == names
    for source, expected in zip(sources.values(), data, strict=True):
        assert (source.plane_axes, str(source.size)) == ("Z", "0.2 × 0.2 × 1 µm")
        assert_equal(stored(source), np.moveaxis(expected, 1, -1))


def test_micro_manager_positions_and_what_renaming_them_does(tmp_path):
    files = [f"run_MMStack_Pos{number}.ome.tif" for number in range(2)]
    for number, file in enumerate(files):
        description = ome_xml(file, [("T", [each]) for each in files]).replace(f' UUID="urn:uuid:{file}"', "")
        write_micro_manager(tmp_path / file, number, PLANES[number : number + 1], description)
        with tifffile.TiffFile(tmp_path / file) as tiff:
            assert tiff.is_mmstack
    assert_equal([stored(source)[0, ..., 0] for source in opened(tmp_path).values()], PLANES[:2])
    (tmp_path / files[1]).rename(tmp_path / "b.ome.tif")
    assert "If it was renamed" in list_images(tmp_path).problems[tmp_path / "b.ome.tif"]
