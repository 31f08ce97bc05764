"""Checks that The Well's own loader opens what `autocast simulate` wrote, and finds the simulator's values there.

usage: python check_well.py AUTOCAST [TYPE [key=value ...]]    (needs the_well from PyPI; values are Lua literals)
"""
import subprocess
import sys
import tempfile

import numpy as np
from the_well.data import WellDataset
from the_well.data.normalization import ZScoreNormalization

program, system, options = sys.argv[1], (sys.argv[2:] or ["gray_scott"])[0], sys.argv[3:]
options = ["trajectories=10", "frames=4", "grid=32"] + options

with tempfile.TemporaryDirectory() as folder:
    subprocess.run([program, "simulate", system, f"output={folder}/set", *options], check=True)
    script = f"""
        local ac = require "autocast"
        local source, all = ac.open {{ simulator = {{ type = "{system}", {", ".join(options)} }} }}, {{}}
        for i = 1, #source do all[i] = source:read(i) end
        ac.write("{folder}/direct.npy", ac.stack(all, 1))"""
    subprocess.run([program, "lua", "-e", script], check=True)
    direct = np.load(f"{folder}/direct.npy").astype(np.float64)
    windows, first = direct.shape[1] - 1, 0
    for part in "train", "valid", "test":
        place = {"path": f"{folder}/set", "well_split_name": part}
        plain = WellDataset(**place)
        normalised = WellDataset(**place, use_normalization=True, normalization_type=ZScoreNormalization)
        if part == "train":
            train = direct[: len(plain) // windows].reshape(-1, direct.shape[-1])
            mean, std = train.mean(0), np.maximum(train.std(0), 1e-4)
        for i in range(len(plain)):
            expected = direct[first + i // windows, i % windows + 1]
            np.testing.assert_array_equal(plain[i]["output_fields"][0], expected)
            np.testing.assert_allclose(normalised[i]["output_fields"][0], (expected - mean) / std, atol=1e-3)
        first += len(plain) // windows
    assert first == len(direct)
    print(f"{first} trajectories agree; boundary codes {plain[0]['boundary_conditions'].tolist()}")
