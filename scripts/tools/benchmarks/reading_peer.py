"""The peer of `scripts/bench reading`: writes a data set in The Well's layout, or times The Well's loader on it."""

import sys
import time
from pathlib import Path

import h5py
import numpy as np

FILES, TRAJECTORIES, FRAMES, SIZE = 4, 4, 32, 128


def mark(item, **more):
    item.attrs.update({"sample_varying": True, "time_varying": True, **more})


def write(folder):
    random = np.random.default_rng(0)
    for number in range(FILES):
        with h5py.File(folder / f"part_{number}.hdf5", "w") as file:
            file.attrs.update(
                dataset_name="reading",
                grid_type="cartesian",
                n_spatial_dims=2,
                n_trajectories=TRAJECTORIES,
                simulation_parameters=[],
            )
            dimensions = file.create_group("dimensions")
            dimensions.attrs["spatial_dims"] = ["x", "y"]
            for name, length in ("time", FRAMES), ("x", SIZE), ("y", SIZE):
                coordinate = dimensions.create_dataset(name, data=np.arange(length, dtype="f4"))
                mark(coordinate, sample_varying=False, time_varying=False)
            boundaries = file.create_group("boundary_conditions")
            for name in "x", "y":
                group = boundaries.create_group(f"{name}_periodic")
                mark(group, sample_varying=False, time_varying=False, bc_type="PERIODIC", associated_dims=[name])
                group.attrs["associated_fields"] = []
                group["mask"] = np.isin(np.arange(SIZE), (0, SIZE - 1))
            file.create_group("scalars").attrs["field_names"] = []
            for order, names in enumerate((["density", "pressure"], ["velocity"], [])):
                group = file.create_group(f"t{order}_fields")
                group.attrs["field_names"] = names
                for name in names:
                    values = random.random((TRAJECTORIES, FRAMES, SIZE, SIZE) + (2,) * order, dtype="f4")
                    mark(group.create_dataset(name, data=values), dim_varying=[True, True])


def measure(folder, inputs, indices):
    """Prints the number of windows, the seconds for a pass over `indices` after one that warms up, and a check sum."""
    import torch
    from the_well.data import WellDataset

    torch.set_num_threads(1)
    # Without its grids, which we do not deliver either.
    windows = WellDataset(path=str(folder), n_steps_input=inputs, n_steps_output=1, return_grid=False)
    for _ in range(2):
        start = time.perf_counter()
        for index in indices:
            last = windows[index]
        seconds = time.perf_counter() - start
    print(len(windows), seconds, last["input_fields"].double().sum().item())


if sys.argv[1] == "write":
    write(Path(sys.argv[2]))
else:
    measure(Path(sys.argv[2]), int(sys.argv[3]), [int(word) for word in sys.argv[4:]])
