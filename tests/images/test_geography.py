"""Maps: no-data areas as GDAL has them, true ground areas, and masks that land on their image."""

import http.server
import math
import threading

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image
from pyproj import Geod, Transformer
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.transform import Affine

from rtm_core.images import UnreadableImage, Window, open_image
from rtm_core.images.location import UNSTATED, Location
from rtm_core.images.writing import MaskStyle, write_mask

RGB = np.random.default_rng(0).integers(1, 256, (3, 48, 64), np.uint8)
VALID = np.arange(48 * 64).reshape(48, 64) >= 16 * 64
UTM = Affine(2, 0, 500_000, 0, -2, 4_000_000)
GAUSS = CRS.from_epsg(31467).to_wkt().replace("DHDN / 3-degree Gauss-Kruger zone 3", "Gauß-Krüger")
GAUSS = GAUSS.replace(',AUTHORITY["EPSG","31467"]', "").replace("3500000", "3400000")
PLACES = {
    "utm": ("EPSG:32631", UTM),
    "mercator": ("EPSG:3857", Affine(10, 0, 0, 0, -10, 8_399_738)),
    "degrees": ("EPSG:4326", Affine(0.001, 0, 10, 0, -0.001, 60)),
    "a continent": ("EPSG:4326", Affine(0.5, 0, 170, 0, -1, 80)),
    "feet": ("EPSG:2263", Affine(3, 1, 1_000_000, 1, -3, 200_000)),
    "no code": ("+proj=laea +lat_0=50 +lon_0=7 +ellps=WGS84", Affine(30, 0, 0, 0, -30, 0)),
    "no keys": ("+proj=eqearth +lon_0=11 +datum=WGS84", Affine(30, 0, 0, 0, -30, 4e6)),
    "umlauts": (GAUSS, Affine(1, 0, 3_400_000, 0, -1, 5_500_000)),
}


def write(path, data=RGB, crs="EPSG:32631", transform=UTM, mask=None, levels=(), **options):
    layout = dict(zip(("count", "height", "width"), data.shape, strict=True))
    with rasterio.open(
        path, "w", dtype=data.dtype, crs=crs, transform=transform, **layout, **options
    ) as file:
        file.write(data)
        if mask is not None:
            file.write_mask(mask)
        if levels:
            file.build_overviews(levels)
    return path


def missing(path):
    return np.isnan(open_image(path).read()[..., 0])


def mask_of(source, path, format="tiff"):
    write_mask(
        path, source, lambda plane, window: np.ones(window.shape, np.uint8), style=MaskStyle(format, {}, {})
    )
    return rasterio.open(path)


@pytest.mark.parametrize("place", PLACES)
def test_true_areas_and_georeferenced_masks(tmp_path, place):
    crs, transform = PLACES[place]
    source = open_image(write(tmp_path / "a.tif", crs=crs, transform=transform))
    edge = np.linspace(0, 1, 200)
    columns, rows = (
        np.r_[edge, edge**0, 1 - edge, 0 * edge] * 64,
        np.r_[0 * edge, edge, edge**0, 1 - edge] * 48,
    )
    a, b, c, d, e, f = transform[:6]
    to_degrees = Transformer.from_crs(crs, 4326, always_xy=True).transform
    outline = to_degrees(a * columns + b * rows + c, d * columns + e * rows + f)
    area = abs(Geod(ellps="WGS84").polygon_area_perimeter(*outline)[0])
    assert source.unit == "m" and source.pixel_areas(*np.ogrid[:48, :64]).sum() == pytest.approx(area, 1e-4)
    assert math.prod(source.pixel_size) * 48 * 64 == pytest.approx(
        area, 0.04 if place == "a continent" else 1e-4
    )
    with mask_of(source, tmp_path / "mask.tif") as mask:
        assert mask.transform == transform
        there = Transformer.from_crs(mask.crs, 4326, always_xy=True).transform(c, f)
        assert there == pytest.approx(to_degrees(c, f), abs=1e-7)


def test_a_map_that_reaches_past_the_globe(tmp_path):
    crs, side = "+proj=ortho +lat_0=0 +lon_0=0 +ellps=WGS84", 3e5
    source = open_image(
        write(tmp_path / "a.tif", crs=crs, transform=Affine(side, 0, -32 * side, 0, -side, 24 * side))
    )
    areas = source.pixel_areas(*np.ogrid[:48, :64])
    assert np.isfinite(areas).all() and areas[24, 32] == pytest.approx(side**2, 0.01)


def test_a_sites_own_grid_in_feet(tmp_path):
    source = open_image(write(tmp_path / "a.tif", crs='LOCAL_CS["site",UNIT["foot",0.3048]]'))
    assert str(source.size) == "0.6096 m"


def test_control_points(tmp_path):
    points = [GroundControlPoint(r, c, 500_000 + 2 * c, 4e6 - 2 * r) for r in (0, 48) for c in (0, 64)]
    source = open_image(write(tmp_path / "a.tif", transform=None, gcps=points))
    assert source.calibration.transform == pytest.approx(UTM[:6]) and source.calibration.epsg == 32631


@pytest.mark.parametrize("inside", [True, False])
@pytest.mark.parametrize("bands", [1, 3])
def test_mask_bands(tmp_path, inside, bands):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=inside):
        path = write(tmp_path / "a.tif", RGB[:bands], mask=VALID, levels=[2], compress="deflate")
    source = open_image(path)
    assert source.is_picture and len(source.stored.shapes) == 2
    np.testing.assert_array_equal(missing(path), ~VALID)
    coarse = source.scale(source.stored.read(0, Window(0, 0, 24, 32), 1))
    np.testing.assert_array_equal(np.isnan(coarse[..., 0]), ~VALID[::2, ::2])


@pytest.mark.parametrize(
    "text", ["-3.40282e+38", "-3.4028234663852886e+38", "-1.79769313486231571e+308", "-9999,9"]
)
def test_no_data_values_as_they_are_printed(tmp_path, text):
    data = np.where(VALID, RGB[0], -9999.9 if "," in text else np.finfo("f4").min).astype("f4")
    tifffile.imwrite(tmp_path / "a.tif", data, extratags=[(42113, "s", 0, text, True)])
    np.testing.assert_array_equal(missing(tmp_path / "a.tif"), ~VALID)


def test_no_data_in_one_band(tmp_path):
    data = RGB.astype(np.int16)
    data[1, ~VALID] = -9999
    np.testing.assert_array_equal(missing(write(tmp_path / "a.tif", data, nodata=-9999)), ~VALID)
    pure = RGB * VALID
    pure[1:, -1] = 0
    np.testing.assert_array_equal(missing(write(tmp_path / "b.tif", pure, nodata=0)), ~VALID)


def test_a_no_data_value_for_each_band(tmp_path):
    data = np.where(VALID, RGB, np.reshape([0, 255, 7], (3, 1, 1))).astype(np.uint8)
    bands = (
        f'<PAMRasterBand band="{n}"><NoDataValue>{v}</NoDataValue></PAMRasterBand>'
        for n, v in enumerate([0, 255, 7], 1)
    )
    (tmp_path / "a.tif.aux.xml").write_text(f"<PAMDataset>{''.join(bands)}</PAMDataset>")
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(data, 0, -1))
    with rasterio.open(write(tmp_path / "b.tif", data), "r+") as file:
        file.update_tags(NODATA_VALUES="0 255 7")
    for name in ("a.tif", "b.tif"):
        np.testing.assert_array_equal(missing(tmp_path / name), ~VALID)


@pytest.mark.parametrize(("name", "world"), [("a.tif", "a.tfw"), ("a.png", "a.pgw"), ("a.JPG", "a.JGW")])
def test_world_files(tmp_path, name, world):
    Image.fromarray(RGB[0]).save(tmp_path / name)
    (tmp_path / world).write_bytes(b"2\r\n0\r\n0\r\n-2\r\n500001\r\n3999999\r\n")
    source = open_image(tmp_path / name)
    assert (source.calibration.transform, source.size) == (UTM[:6], None)
    (tmp_path / "a.prj").write_text(CRS.from_epsg(32631).to_wkt(version="WKT1_ESRI"), "utf-8-sig")
    assert str(open_image(tmp_path / name).size) == "2.0008 m"


def test_jpeg_2000_on_the_map(tmp_path):
    source = open_image(write(tmp_path / "a.jp2", driver="JP2OpenJPEG"))
    assert (source.calibration.transform, source.calibration.epsg) == (UTM[:6], 32631)


@pytest.mark.parametrize("orientation", [3, 4, 6, 7])
def test_a_map_is_not_turned_by_its_orientation_tag(tmp_path, orientation):
    tags = [(*tag, True) for tag in open_image(write(tmp_path / "plain.tif")).calibration.geo_tags]
    tifffile.imwrite(tmp_path / "a.tif", RGB[0], extratags=[*tags, (274, 3, 1, orientation, True)])
    source = open_image(tmp_path / "a.tif")
    np.testing.assert_allclose(source.read()[..., 0] * 255, RGB[0], atol=0.01)
    # An older project keeps it turned, and its masks still land in the right place.
    older = open_image(Location(tmp_path / "a.tif", UNSTATED))
    assert not np.array_equal(older.read(), source.read())
    with mask_of(older, tmp_path / "mask.tif") as mask, rasterio.open(tmp_path / "a.tif") as image:
        assert RGB[0][image.index(*mask.xy(3, 5))] == round(older.read()[3, 5, 0] * 255)


@pytest.fixture
def server():
    """A server of the test's own, with the list of what it was asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *words):
            asked.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as own:
        threading.Thread(target=own.serve_forever, args=(0.01,)).start()
        yield f"/vsicurl/http://127.0.0.1:{own.server_port}/a.tif", asked
        own.shutdown()


@pytest.mark.parametrize("name", ["a.tif", "a.jp2"])
def test_sidecars_send_nothing_to_a_network(tmp_path, server, name):
    address, asked = server
    if name == "a.tif":
        write(tmp_path / name)
    else:
        (tmp_path / name).write_bytes(imagecodecs.jpeg2k_encode(np.tile(RGB[0], (9, 9))))
    source = f"<SimpleSource><SourceFilename>{address}</SourceFilename></SimpleSource>"
    band = f"<VRTRasterBand>{source}</VRTRasterBand>"
    virtual = f'<VRTDataset rasterXSize="64" rasterYSize="48">{band}</VRTDataset>'
    overviews = f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{address}</MDI></Metadata>'
    (tmp_path / f"{name}.aux.xml").write_text(f"<PAMDataset><SRS>{address[9:]}</SRS>{overviews}</PAMDataset>")
    assert open_image(tmp_path / name).thumbnail(0, 8).any()
    (tmp_path / f"{name}.ovr").write_text(virtual)
    assert open_image(tmp_path / name).read().any()
    for file in (f"{name}.msk", name):
        (tmp_path / file).write_text(virtual)
        with pytest.raises(UnreadableImage):
            open_image(tmp_path / name).read()
    assert not asked


def test_a_world_file_is_not_passed_over(tmp_path):
    Image.fromarray(RGB[0]).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("2\n0\n0\n-2\n500001\n3999999", "utf-8-sig")
    assert open_image(tmp_path / "a.png").calibration.transform == UTM[:6]
    (tmp_path / "a.pgw").write_text("2\n0\n0")
    with pytest.raises(UnreadableImage, match=r"a\.pgw is not a world file"):
        open_image(tmp_path / "a.png")


def test_no_data_is_an_index_of_the_palette(tmp_path):
    with rasterio.open(write(tmp_path / "a.tif", (RGB[:1] % 2 + 1) * VALID, nodata=0), "r+") as file:
        file.write_colormap(1, {0: (255, 255, 255), 1: (0, 0, 0), 2: (9, 90, 0)})
    np.testing.assert_array_equal(missing(tmp_path / "a.tif"), ~VALID)


def test_a_pyramidal_mask_lies_on_its_map(tmp_path):
    with mask_of(open_image(write(tmp_path / "a.tif")), tmp_path / "a.ome.tif", "ome-tiff") as mask:
        assert (mask.crs.to_epsg(), mask.transform) == (32631, UTM)
