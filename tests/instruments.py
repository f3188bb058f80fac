"""Small writers of the formats whose readers cannot write, after the layout of real files."""

import json
import struct
import zlib

import imagecodecs
import numpy as np
import pydicom
import tifffile
from pydicom import uid


def write_czi(path, blocks, channels=(), metres=None, compression=0, scenes=()):
    """Each block is (pixels, start by dimension), with the factor of its pyramid level as a third if any."""

    def segment(name, content):
        return struct.pack("<16sqq", name, len(content), len(content)) + content

    sizes = "".join(f'<Distance Id="{a}"><Value>{v}</Value></Distance>' for a, v in (metres or {}).items())
    names = "".join(f'<Channel Name="{name}"/>' for name in channels)
    titles = "".join(f'<Scene Index="{n}" Name="{name}"/>' for n, name in enumerate(scenes))
    xml = (
        f"<ImageDocument><Metadata><Information><Image><Dimensions><Channels>{names}</Channels>"
        f"<S><Scenes>{titles}</Scenes></S></Dimensions></Image></Information>"
        f"<Scaling><Items>{sizes}</Items></Scaling></Metadata></ImageDocument>"
    ).encode()
    entries = []
    with path.open("wb") as file:
        file.seek(544)
        file.write(segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml))
        for pixels, start, *factor in blocks:
            stored = {"Y": pixels.shape[0], "X": pixels.shape[1]}
            kind = 3 if pixels.ndim == 3 else pixels.itemsize - 1
            start = {"X": 0, "Y": 0} | start
            entry = struct.pack(
                "<2siqiiB5xi", b"DV", kind, file.tell(), 0, compression, len(factor), len(start)
            )
            for letter, at in start.items():
                size = stored[letter] * max([1, *factor]) if letter in stored else 1
                entry += struct.pack("<4siifi", letter.encode(), at, size, 0, stored.get(letter, 1))
            raw = np.ascontiguousarray(pixels[..., ::-1] if pixels.ndim == 3 else pixels)
            data = {
                0: raw.tobytes,
                4: lambda pixels=pixels: imagecodecs.jpegxr_encode(np.ascontiguousarray(pixels), 1.0),
                5: lambda raw=raw: imagecodecs.zstd_encode(raw),
                6: lambda raw=raw: (
                    b"\3\1\1" + imagecodecs.zstd_encode(raw.view("u1").reshape(-1, 2).T.copy())
                ),
            }[compression]()
            entries.append(entry)
            head = struct.pack("<iiq", 0, 0, len(data)) + entry.ljust(240, b"\0")
            file.write(segment(b"ZISRAWSUBBLOCK", head + data))
        directory = file.tell()
        file.write(segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries)))
        file.seek(0)
        header = struct.pack("<iiii16s16siqqiq", 1, 0, 0, 0, b"a", b"a", 0, directory, 544, 0, 0)
        file.write(segment(b"ZISRAWFILE", header.ljust(512, b"\0")))
    return path


def _variant(name, value):
    """Nikon's binary form of named values."""
    label = f"{name}\0".encode("utf-16-le")
    kind = {bool: 1, int: 3, float: 6, str: 8, dict: 11}[type(value)]
    head = bytes([kind, len(label) // 2]) + label
    if kind == 8:
        return head + f"{value}\0".encode("utf-16-le")
    if kind != 11:
        return head + struct.pack({1: "?", 3: "<I", 6: "<d"}[kind], value)
    body = b"".join(_variant(*item) for item in value.items())
    return head + struct.pack("<IQ", len(value), len(head) + 12 + len(body)) + body + bytes(8 * len(value))


def write_nd2(path, data, channels, size=None, step=1.0, positions=(), compressed=False):
    """`data` is (positions, planes, rows, columns, components). One channel of three components is colour."""
    count, planes, height, width, components = data.shape
    stack = {"eType": 4, "uLoopPars": {"uiCount": planes, "dZStep": step}}
    points = {f"i{n:010}": {"dPosName": name} for n, name in enumerate(positions or [""] * count)}
    described = {"uiCompCount": components // len(channels), "pFluorescentProbe": {"m_sName": ""}}
    chunks = {
        "ImageAttributesLV!": {
            "SLxImageAttributes": {
                **{"uiWidth": width, "uiHeight": height, "uiWidthBytes": data[0, 0, 0].nbytes},
                **dict.fromkeys(["uiBpcInMemory", "uiBpcSignificant"], 8 * data.itemsize),
                **{"uiComp": components, "uiSequenceCount": count * planes},
                "eCompression": 0 if compressed else 2,
            }
        },
        "ImageMetadataLV!": {
            "SLxExperiment": {"eType": 2, "uLoopPars": {"Points": points}, "ppNextLevelEx": {"i0": stack}}
        },
        "ImageMetadataSeqLV|0!": {
            "SLxPictureMetadata": {
                **{"bCalibrated": size is not None, "dCalibration": size or 1.0},
                "sPicturePlanes": {
                    "uiCount": len(channels),
                    "sPlaneNew": {f"a{n}": {"sDescription": c, **described} for n, c in enumerate(channels)},
                },
            }
        },
    }
    places = b""
    with path.open("wb") as file:

        def chunk(name, content, room):
            place = file.tell()
            file.write(
                struct.pack("<IIQ", 0x0ABECEDA, room, len(content)) + name.ljust(room, b"\0") + content
            )
            return name + struct.pack("<QQ", place, len(content))

        chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32)
        for name, content in chunks.items():
            places += chunk(name.encode(), _variant(*next(iter(content.items()))), 32)
        for number, place in enumerate(np.ndindex(count, planes)):
            frame = zlib.compress(data[place].tobytes()) if compressed else data[place].tobytes()
            places += chunk(f"ImageDataSeq|{number}!".encode(), bytes(8) + frame, 4072)
        end = b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", file.tell())
        chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", places + end, 32)
    return path


def write_lsm(path, data):
    """`data` is (positions, planes, channels, rows, columns), of 0.2 × 0.2 × 1 µm. Pages have thumbnails."""
    header = np.zeros(1, tifffile.TIFF.CZ_LSMINFO)
    header[["MagicNumber", "StructureSize", "DimensionTime", "DimensionM"]] = 67127628, header.itemsize, 1, 1
    header[[f"Dimension{axis}" for axis in ("P", "Z", "Channels", "Y", "X")]] = data.shape
    header[[f"VoxelSize{axis}" for axis in "XYZ"]] = 2e-7, 2e-7, 1e-6
    tags = [(34412, 1, header.itemsize, header.tobytes(), True)]
    layout = {"photometric": "rgb", "planarconfig": "separate", "metadata": None}
    with tifffile.TiffWriter(path) as file:
        for plane in data.reshape(-1, *data.shape[2:]):
            file.write(plane, extratags=tags, extrasamples=[0] * (len(plane) - 3), **layout)
            file.write(np.zeros((3, 8, 8), np.uint8), subfiletype=1, **layout)
    return path


def write_lif(path, series, metres=1e-7):
    """`series` has (array, axes) by name, with C for channels or S for blue, green and red."""
    elements = ""
    for number, (name, (data, axes)) in enumerate(series.items()):
        strides = dict(zip(axes, np.ascontiguousarray(data).strides, strict=True))
        sizes = dict(zip(axes, data.shape, strict=True))
        own = "S" if "S" in axes else "C"
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="{3 - n if own == "S" else 0}" '
            f'Resolution="{8 * data.itemsize}" NameOfMeasuredQuantity="" Min="0" Max="1" Unit="" '
            f'LUTName="{("Green", "Gray", "Cyan")[n]}" IsLUTInverted="0" '
            f'BytesInc="{n * strides.get(own, 0)}" BitInc="0"/>'
            for n in range(sizes.get(own, 1))
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{" XYZT     M".index(axis)}" NumberOfElements="{size}" Origin="0" '
            f'Length="{(size - 1) * metres}" Unit="m" BitInc="0" BytesInc="{strides[axis]}"/>'
            for axis, size in sizes.items()
            if axis != own
        )
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{data.nbytes}" MemoryBlockID="MemBlock_{number}"/></Element>'
        )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a">'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    with path.open("wb") as file:
        file.write(struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le"))
        for number, (data, _) in enumerate(series.values()):
            name = f"MemBlock_{number}"
            file.write(struct.pack("<IIBQBI", 0x70, 0, 0x2A, data.nbytes, 0x2A, len(name)))
            file.write(name.encode("utf-16-le") + data.tobytes())
    return path


def write_dicom(path, pixels, photometric="MONOCHROME2", **attributes):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.CTImageStorage
    dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    dataset.update(attributes)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def ome_xml(own, images, names=()):
    """The description in the file `own` of a set. `images` has an axis and files of 48 × 70 pixels."""
    text = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{own}">'
    for number, (axis, files) in enumerate(images):
        sizes = " ".join(f'Size{letter}="{len(files) if letter == axis else 1}"' for letter in "ZCT")
        text += (
            f'<Image ID="Image:{number}" Name="{dict(enumerate(names)).get(number, "")}">'
            f'<Pixels DimensionOrder="XYZCT" Type="uint8" SizeX="70" SizeY="48" {sizes} '
            f'PhysicalSizeX="{number + 0.5}">'
        )
        for place, file in enumerate(files):
            text += f'<TiffData IFD="0" PlaneCount="1" First{axis}="{place}">'
            text += f'<UUID FileName="{file}">urn:uuid:{file}</UUID></TiffData>'
        text += "</Pixels></Image>"
    return text + "</OME>"


def write_micro_manager(path, position, planes, description):
    """One position's file, with the index of planes by which tifffile would read all positions as one."""
    summary = json.dumps({"MicroManagerVersion": "2.0", "Frames": len(planes), "Prefix": "run"}).ljust(100)
    content, link, index = bytearray(40) + summary.encode(), 4, b""

    def put(data):
        content.extend(data)
        return len(content) - len(data)

    texts = {270: description.encode() + b"\0", 51123: b'{"Camera": "a"}\0'}
    for frame, plane in enumerate(planes):
        height, width = plane.shape
        numbers = {256: width, 257: height, 258: 8, 262: 1, 273: put(plane.tobytes()), 279: plane.size}
        tags = [(code, 4, 1, value) for code, value in numbers.items()]
        tags += [(code, 2, len(text), put(text)) for code, text in texts.items()]
        entries = b"".join(struct.pack("<HHII", *tag) for tag in sorted(tags))
        page = put(struct.pack("<H", len(tags)) + entries + bytes(4))
        content[link : link + 4], link = struct.pack("<I", page), len(content) - 4
        index += struct.pack("<5I", 0, 0, frame, position, page)
    place = put(struct.pack("<II", 3453623, len(planes)) + index)
    content[:4] = b"II*\0"
    content[8:40] = struct.pack("<8I", 54773648, place, 483765892, 0, 99384722, 0, 2355492, len(summary))
    path.write_bytes(content)


def stored(source):
    """(planes, rows, columns, channels) as the file has them, having checked that a window reads the same."""
    from rtm_core.images.window import Window

    height, width = source.shape
    part = Window(height // 5, width // 3, height - 1, width - 2)
    planes = [source.stored.read(plane, Window.whole(source.shape)) for plane in range(source.planes)]
    np.testing.assert_array_equal(source.stored.read(source.planes - 1, part), planes[-1][part.slices])
    return np.array(planes)
