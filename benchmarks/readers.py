"""How long each reader takes on a large file: python benchmarks/readers.py FOLDER [NAME...]

It writes 512 MB of 16-bit pixels in each format, and reads them in a new process. Times are CPU seconds.
"""

import gzip
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
SIDE, PLANES = 1024, 256


def write(path: Path) -> None:
    import h5py
    import mrcfile
    import nibabel
    import rasterio
    import tifffile

    from instruments import ome_xml, write_czi, write_dicom, write_lif, write_nd2

    plane = (
        np.random.default_rng(0).poisson(np.add.outer(*[np.arange(SIDE) // 8] * 2) + 100).astype(np.uint16)
    )
    stack = np.stack([np.roll(plane, z) for z in range(PLANES)])
    flat = stack.reshape(16, 16, SIDE, SIDE).swapaxes(1, 2).reshape(16 * SIDE, 16 * SIDE)
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 4e6)}
    place |= {"width": 16 * SIDE, "height": 16 * SIDE, "count": 1, "dtype": "uint16"}
    if "." not in path.name:
        path.mkdir()
    match path.name:
        case "stack.czi":
            write_czi(path, [(one, {"Z": z}) for z, one in enumerate(stack)])
        case "mosaic-zstd.czi":
            tiles = [(one, {"Y": m // 16 * SIDE, "X": m % 16 * SIDE, "M": m}) for m, one in enumerate(stack)]
            write_czi(path, tiles, compression=6)
        case "stack.nd2":
            write_nd2(path, stack[None, ..., None], ["DAPI"])
        case "stack.lif":
            write_lif(path, {"a": (stack, "ZYX")})
        case "stack.mrc":
            mrcfile.write(path, stack)
        case "stack.nii":
            nibabel.save(nibabel.Nifti1Image(stack.T, np.eye(4)), path)
        case "stack.nii.gz":
            path.write_bytes(gzip.compress(nibabel.Nifti1Image(stack.T, np.eye(4)).to_bytes(), 1))
        case "stack-gzip.h5":
            with h5py.File(path, "w") as file:
                file.create_dataset("data", data=stack, chunks=(32, 128, 128), compression=1)
        case "plane.jp2":
            with rasterio.open(path, "w", "JP2OpenJPEG", reversible=True, quality=100, **place) as file:
                file.write(flat, 1)
        case "masked-map.tif":
            with rasterio.open(path, "w", tiled=True, compress="deflate", zlevel=1, **place) as file:
                file.write(flat, 1)
                file.write_mask(flat > 110)
        case "dicom":
            for z, one in enumerate(stack):
                write_dicom(path / f"{z}.dcm", one, SeriesInstanceUID="1.2", ImagePositionPatient=[0, 0, z])
        case "ome-set":
            files = [f"{z}.ome.tif" for z in range(PLANES)]
            for file, one in zip(files, stack, strict=True):
                text = ome_xml(file, [("Z", files)]).replace('"70" SizeY="48"', f'"{SIDE}" SizeY="{SIDE}"')
                tifffile.imwrite(path / file, one, description=text.replace("uint8", "uint16"), metadata=None)
        case "joined":
            for z, one in enumerate(stack):
                tifffile.imwrite(path / f"a_z{z}.tif", one)


def read(path: Path) -> None:
    from rtm_core.images import Window, list_images, open_image

    times = [time.process_time()]
    [location] = list_images(path, "_z{z}").images.values()
    source = open_image(location)
    times.append(time.process_time())
    tiles = [
        (plane, tile) for plane in range(source.planes) for tile in Window.whole(source.shape).split(SIDE)
    ]
    for chosen in (tiles[len(tiles) // 2 :][:1], tiles):
        for plane, tile in chosen:
            source.stored.read(plane, tile.padded(56, source.shape))
        times.append(time.process_time())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| {path.name} | {' | '.join(f'{step:.2f}' for step in np.diff(times))} | {peak:.0f} |")


NAMES = [
    *("stack.czi", "mosaic-zstd.czi", "stack.nd2", "stack.lif", "stack.mrc", "stack.nii", "stack.nii.gz"),
    *("stack-gzip.h5", "plane.jp2", "masked-map.tif", "dicom", "ome-set", "joined"),
]

if __name__ == "__main__":
    if sys.argv[1] in ("write", "read"):
        {"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2]))
    else:
        print("| file | header | one tile | all tiles | peak MB |\n|---|---|---|---|---|", flush=True)
        for name in sys.argv[2:] or NAMES:
            own = Path(sys.argv[1], "readers")
            own.mkdir(parents=True)
            for step in ("write", "read"):
                subprocess.run([sys.executable, __file__, step, own / name], check=True)
            shutil.rmtree(own)
