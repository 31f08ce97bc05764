"""Writes the stores in this folder, and the fuzzer's first inputs. Needs xarray and zarr-python 3."""

import pathlib
import tempfile
import zipfile

import numcodecs
import numpy
import xarray
import zarr
from zarr import codecs
from zarr.codecs import numcodecs as wrapped

HERE = pathlib.Path(__file__).parent
SEEDS = HERE.parent.parent / "fuzz" / "inputs" / "zarr"
TEXTS = ["a", "", "żó€😀", "long name"]


def files_of(folder):
    return [(str(path.relative_to(folder)), path.read_bytes()) for path in sorted(folder.rglob("*")) if path.is_file()]


def save(folder, name, method=zipfile.ZIP_STORED, top=""):
    with zipfile.ZipFile(HERE / name, "w") as archive:
        for key, content in files_of(folder):
            archive.writestr(zipfile.ZipInfo(top + key), content, method)


def seed(folder, name):
    (SEEDS / name).write_bytes(b"".join(b"\n@" + key.encode() + b"\n" + content for key, content in files_of(folder)))


def counting(group, name, dtype="<f4", shape=(3, 4, 5), chunks=(2, 3, 5), **options):
    """An array whose elements are their own indices, modulo 101."""
    array = group.create_array(name, shape=shape, chunks=chunks, dtype=dtype, **options)
    array[...] = (numpy.arange(numpy.prod(shape)) % 101).reshape(shape)


def texts(group):
    for name, dtype in ("texts/any", str), ("texts/wide", "<U9"):
        group.create_array(name, shape=(4,), chunks=(3,), dtype=dtype)[:] = numpy.array(TEXTS, dtype=object)
    dates = group.create_array("texts/dates", shape=(2,), dtype="M8[6h]")
    dates[:] = numpy.array(["1970-01-02", "NaT"], dtype="M8[6h]")


def codecs_2(folder):
    group = zarr.open_group(folder, mode="w", zarr_format=2)
    large = {"shape": (3, 70, 301), "chunks": (3, 70, 301)}
    counting(group, "blocks_split", compressors=numcodecs.Blosc("lz4", 5, 1, 4096), **large)
    counting(group, "blocks_bits", compressors=numcodecs.Blosc("zstd", 3, 2, 20000), **large)
    counting(group, "plain", "|i1", compressors=None, chunk_key_encoding={"name": "v2", "separator": "/"})
    counting(group, "fortran", ">f8", compressors=numcodecs.Zlib(), order="F")
    counting(group, "half", ">f2", compressors=numcodecs.GZip())
    counting(group, "delta", ">i4", compressors=numcodecs.LZ4(), filters=[numcodecs.Delta(">i4", "|i1")])
    scaled = [numcodecs.BitRound(10), numcodecs.FixedScaleOffset(50, 4, "<f4", "<i2"), numcodecs.Shuffle(2)]
    counting(group, "scaled", compressors=numcodecs.Zstd(), filters=scaled)
    texts(group)
    save(folder, "codecs_2.zip")


def codecs_3(folder):
    group = zarr.open_group(folder, mode="w", zarr_format=3)
    counting(group, "shards", "u2", chunks=(1, 2, 3), shards=(2, 4, 3))
    first = {"shape": (2, 6, 5), "index_location": "start"}
    counting(group, "turned", shards=first, filters=[codecs.TransposeCodec(order=(2, 0, 1))])
    checked = [codecs.GzipCodec(), codecs.Crc32cCodec()]
    counting(group, "checked", "i8", serializer=codecs.BytesCodec(endian="big"), compressors=checked)
    counting(group, "keys", compressors=codecs.BloscCodec(), chunk_key_encoding={"name": "default", "separator": "."})
    counting(group, "wrapped", "i2", filters=[wrapped.Delta(dtype="<i2")], compressors=[wrapped.LZ4()])
    texts(group)
    save(folder, "codecs_3.zip", zipfile.ZIP_DEFLATED, "codecs.zarr/")


def weatherbench(folder, version):
    """Temperature is 1000 * frame + 100 * level + 10 * column + row, counted from 0. Frame 2 was never written."""
    frame, level, column, row = numpy.indices((3, 2, 4, 3))
    temperature = numpy.where(frame == 2, numpy.nan, 1000 * frame + 100 * level + 10 * column + row).astype("f4")
    rain = numpy.where(row == 1, numpy.nan, column / 2)[:, 0]
    dates = numpy.datetime64("1979-01-01", "ns") + numpy.arange(3) * numpy.timedelta64(6, "h")
    space = ("longitude", "latitude")
    fields = {
        "temperature": (("time", "level", *space), temperature),
        "rain": (("time", *space), rain),
        "snow": (("time", *space), rain),
        "land_sea_mask": (space, column[0, 0] >= 2),
    }
    places = {"time": dates, "level": [500, 850], "longitude": [0.0, 90, 180, 270], "latitude": [-60.0, 0, 60]}
    encoding = {
        "time": {"units": "hours since 1959-01-01", "dtype": "int64"},
        "temperature": {"chunks": (1, 2, 4, 3)},
        "rain": {"dtype": "int16", "scale_factor": 0.25, "_FillValue": -1},
        "snow": {"dtype": "float32", "_FillValue": -999.0},
    }
    data = xarray.Dataset(fields, places)
    data.to_zarr(folder, mode="w", zarr_format=version, encoding=encoding, write_empty_chunks=False)
    save(folder, f"weatherbench_{version}.zip")


def seeds(folder):
    small = {"shape": (2, 3), "chunks": (1, 3)}
    cases = {
        "blosc": (2, {"shape": (3, 3000), "chunks": (3, 3000), "compressors": numcodecs.Blosc("zstd", 3, 1, 8192)}),
        "filters": (2, {"compressors": numcodecs.LZ4(), "filters": [numcodecs.Delta("<f4", ">i2")], **small}),
        "shards": (3, {"shards": (2, 3), "filters": [codecs.TransposeCodec(order=(1, 0))], **small}),
        "gzip": (3, {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()], **small}),
    }
    for name, (version, options) in cases.items():
        counting(zarr.open_group(folder, mode="w", zarr_format=version), "a", **options)
        seed(folder, "valid_" + name)
    unchecked = codecs.ShardingCodec(chunk_shape=(1, 3), index_codecs=[codecs.BytesCodec()], index_location="start")
    group = zarr.open_group(folder, mode="w")
    counting(group, "a", shape=(2, 3), chunks=(2, 3), serializer=unchecked, compressors=None)
    seed(folder, "valid_index")
    group = zarr.open_group(folder, mode="w", zarr_format=2)
    group.create_array("g/a", shape=(4,), dtype=str, compressors=None)[:] = numpy.array(TEXTS, dtype=object)
    zarr.consolidate_metadata(folder)
    seed(folder, "valid_texts")
    notes = {"variables": ["t_1", "t_2"], "missing_dates": ["1970-01-01T00:00:01"], "field_shape": [2, 2]}
    group = zarr.open_group(folder, mode="w", zarr_format=2, attributes=notes)
    counting(group, "data", shape=(3, 2, 1, 4), chunks=(3, 2, 1, 4), compressors=None)
    for name, length, dtype in ("dates", 3, "M8[s]"), ("latitudes", 4, "f4"), ("longitudes", 4, "f4"):
        counting(group, name, dtype, (length,), (length,), compressors=None)
    seed(folder, "valid_anemoi")


with tempfile.TemporaryDirectory() as scratch:
    place = pathlib.Path(scratch) / "store"
    codecs_2(place)
    codecs_3(place)
    weatherbench(place, 2)
    weatherbench(place, 3)
    seeds(place)
