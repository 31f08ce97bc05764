"""The peer of `scripts/bench stores`: writes a compressed store with xarray, or times xarray's reading of it."""

import sys
import time
from typing import Any

import dask
import dask.array
import numpy as np
import xarray

SIZE, NAMES = 64, ("u", "v")
# Roughly what each codec leaves of these values, so that the store comes out at the size that is asked for.
KEPT = {"zarr": 0.76, "zarr-short": 0.76, "netcdf": 0.62}
SHORT_CHUNK, SECONDS = 8, 10


def block_of_frames(frames: int, seed: int) -> np.ndarray:
    noise = np.random.default_rng(seed).standard_normal((frames, SIZE, SIZE), dtype="f4")
    return noise + np.float32(280)


def default_chunks(kind: str, frames: int) -> tuple[int, ...]:
    """Those that the library chooses for a variable that is written from memory."""
    shape = (frames, SIZE, SIZE)
    if kind == "zarr-short":
        return (SHORT_CHUNK, SIZE, SIZE)
    if kind == "zarr":
        import zarr

        return zarr.create_array({}, shape=shape, dtype="f4").chunks
    import netCDF4

    with netCDF4.Dataset("probe", "w", diskless=True) as file:
        axes = [file.createDimension(f"axis_{i}", size).name for i, size in enumerate(shape)]
        return tuple(file.createVariable("u", "f4", axes, zlib=True).chunking())


def write(kind: str, path: str, gigabytes: float) -> None:
    frames = int(gigabytes * 1e9 / KEPT[kind] / (4 * SIZE * SIZE * len(NAMES)))
    chunks = default_chunks(kind, frames)
    length = chunks[0] if kind != "zarr-short" else 512 * SHORT_CHUNK
    variables = {}
    for number, name in enumerate(NAMES):
        blocks = []
        for first in range(0, frames, length):
            count = min(length, frames - first)
            values = dask.delayed(block_of_frames)(count, first * len(NAMES) + number)
            blocks.append(dask.array.from_delayed(values, (count, SIZE, SIZE), "f4"))
        variables[name] = (("time", "y", "x"), dask.array.concatenate(blocks))
    axis = np.arange(SIZE, dtype="f8")
    times = xarray.date_range("1980-01-01", periods=frames, freq="h")
    data = xarray.Dataset(variables, coords={"time": times, "y": axis, "x": axis})
    with dask.config.set(scheduler="synchronous"):
        if kind == "netcdf":
            data.to_netcdf(path, encoding={name: {"zlib": True, "complevel": 1, "chunksizes": chunks} for name in NAMES})
        else:
            data.to_zarr(path, encoding={name: {"chunks": chunks} for name in NAMES})
    print("x".join(map(str, chunks)))


def measure(path: str, threads: int, frames: int, indices: list[int]) -> None:
    """Prints the windows that it reads a second, the better of with dask and without, and the sum of the first."""
    if not path.endswith(".nc"):
        import zarr

        zarr.config.set({"threading.max_workers": threads})
    rates, sums = [], []
    choices: list[Any] = [None, {}]
    for chunks in choices:
        with xarray.open_dataset(path, chunks=chunks) as data, dask.config.set(num_workers=threads):
            start, done = time.perf_counter(), 0
            while done < len(indices) and time.perf_counter() - start < SECONDS:
                window = data.isel(time=slice(indices[done], indices[done] + frames)).load()
                sums.append(sum(window[name].values.sum(dtype="f8") for name in NAMES))
                done += 1
            rates.append(done / (time.perf_counter() - start))
    print(max(rates), sums[0])


if sys.argv[1] == "write":
    write(sys.argv[2], sys.argv[3], float(sys.argv[4]))
else:
    measure(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), [int(word) for word in sys.argv[5:]])
