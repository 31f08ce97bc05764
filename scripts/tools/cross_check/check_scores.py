"""Checks autocast's scores against the packages `scores` and xskillscore, on hourly and on monthly real data.

usage: python check_scores.py PROGRAM DATA_FOLDER

The folder holds era5_t2m_uk_2019-03.nc and global/access_25y, as in configs/era5.lua and configs/global.lua. It needs
xarray, netCDF4, scores and xskillscore from PyPI, and uses CDO if that is on PATH. The status is 1 on a disagreement.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import xskillscore
from scores import categorical, continuous, probability, spatial

TOLERANCE, MEMBERS, WINDOW = 1e-4, 5, 5
TINY = ["processor={type=fno,modes={8,8},width=8,layers=2,noise=4}", "train={steps=40,members=2,loss=afcrps}"]
PERTURB = "{type=correlated,std=0.1,length=3}"
CONFIGS = Path(__file__).resolve().parents[3] / "configs"
DATES = xr.coders.CFDatetimeCoder(use_cftime=True)
SPACE, CASES = ["y", "x"], ["start", "y", "x"]
Row = tuple[str, str, str, float]  # the check, the source, the score, and the largest difference at any lead


@dataclass
class Case:
    config: str
    path: str
    field: str
    axes: tuple[str, str]
    training: int  # frames, from the first
    phase: str
    period: int  # frames in a cycle
    starts: range  # counted from 1
    threshold: float
    region: tuple[float, float]  # latitudes
    wraps: bool
    overrides: tuple[str, ...] = ()

    @property
    def cycles(self) -> int:
        return self.training // self.period


ERA5 = Case(
    "era5",
    "era5_t2m_uk_2019-03.nc",
    "t2m",
    ("latitude", "longitude"),
    520,
    "hour",
    24,
    range(602, 718, 7),
    282,
    (52, 55),
    wraps=False,
)
GLOBE = Case(
    "global", "global/access_25y", "tas", ("lat", "lon"), 240, "month", 12, range(272, 286), 288, (-20, 20), wraps=True
)
# autocast gives every hour the same number of members, so they are all of the training frames only in whole days.
WHOLE_DAYS = replace(ERA5, training=504, overrides=("data.split.train={1,504}",))


def plain(case: Case, values: xr.DataArray) -> xr.DataArray:
    return values.astype(float).reset_coords(drop=True).rename(dict(zip(case.axes, SPACE, strict=True)))


def areas(frame: xr.DataArray) -> xr.DataArray:
    """Of cells on a sphere whose edges lie halfway between the points."""
    half = abs(float(frame.y[1] - frame.y[0])) / 2
    north, south = (np.sin(np.radians((frame.y.astype(float) + side).clip(-90, 90))) for side in (half, -half))
    return (north - south) * xr.ones_like(frame)


def padded(case: Case, events: xr.DataArray) -> xr.DataArray:
    """So that there is one window centred on each point; the package's own padding adds a row and a column."""
    events = events.astype(float).drop_vars(SPACE).pad(y=WINDOW // 2, constant_values=0)
    return events.pad(x=WINDOW // 2, mode="wrap") if case.wraps else events.pad(x=WINDOW // 2, constant_values=0)


def expected(case: Case, members: xr.DataArray, truth: xr.DataArray, usual: xr.DataArray, by_area: bool) -> xr.Dataset:
    """Each score by lead. Neither package weights the CSI or the FSS."""
    mean, size, frame = members.mean("member"), members.sizes["member"], truth.isel(start=0, lead=0, drop=True)
    weights = areas(frame) if by_area else xr.ones_like(frame)
    by_lead = {"preserve_dims": ["lead"], "weights": weights}
    found = xr.Dataset()
    found["mae"] = continuous.mae(mean, truth, **by_lead)
    found["rmse"] = continuous.rmse(mean, truth, **by_lead)
    found["crps"] = probability.crps_for_ensemble(members, truth, "member", method="ecdf", **by_lead)
    found["brier"] = probability.brier_score_for_ensemble(
        members, truth, "member", case.threshold, fair_correction=False, **by_lead
    ).squeeze("threshold", drop=True)
    # The ACC is not centred. Nor is Pearson's correlation, once each anomaly is joined by its negative.
    mirrored = [xr.concat([values - usual, usual - values], "sign") for values in (mean, truth)]
    twice = xr.concat([weights, weights], "sign")
    found["acc"] = xskillscore.pearson_r(*mirrored, dim=["sign", *SPACE], weights=twice).mean("start")
    if size > 1:
        found["fcrps"] = probability.crps_for_ensemble(members, truth, "member", method="fair", **by_lead)
        found["spread"] = continuous.rmse(members, mean, **by_lead) * np.sqrt((size + 1) / (size - 1))
        found["ssr"] = found.spread / xskillscore.rmse(mean, truth, CASES, weights.expand_dims(start=truth.start))
    if not by_area:
        events = mean >= case.threshold, truth >= case.threshold
        table = categorical.BinaryContingencyManager(*events).transform(preserve_dims=["lead"])
        found["csi"] = table.critical_success_index()
        found["fss"] = spatial.fss_2d(
            *(padded(case, each) for each in events),
            event_threshold=0.5,
            window_size=(WINDOW, WINDOW),
            spatial_dims=("y", "x"),
            preserve_dims=["lead"],
        )
    return found


def compare(label: str, folder: Path, source: str, found: xr.Dataset) -> Iterator[Row]:
    rows = pd.read_csv(folder / "scores.csv").query("source == @source and field != 'all' and first_lead == last_lead")
    for score, values in found.items():
        ours = rows[rows.score == score].sort_values("first_lead").value.to_numpy()
        yield label, source, str(score), float(abs(ours - values.values).max()) if len(ours) else np.inf


def autocast(*arguments: object) -> None:
    done = subprocess.run([sys.argv[1], *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)


def climatology_files(case: Case, series: xr.DataArray, folder: Path) -> Iterator[tuple[str, xr.DataArray]]:
    """Writes tables as NAME.nc, and gives each name with its mean for every frame of the series."""
    training, time = series.isel(time=slice(case.training)), series.time.dt
    table = training.groupby(f"time.{case.phase}").mean(keep_attrs=True)
    table.to_netcdf(folder / "groupby.nc")
    phases = {case.phase: getattr(time, case.phase)}
    yield "groupby", table.sel(phases)
    if case.phase == "hour":
        # A month holds each day only once, so the days are made to differ by a slope.
        days = xr.DataArray(np.arange(1, 367), dims="dayofyear")
        table = (table + days.assign_coords(dayofyear=days) / 50).rename(case.field).assign_attrs(series.attrs)
        table.transpose("hour", "dayofyear", *reversed(case.axes)).to_netcdf(folder / "weatherbench.nc")
        yield "weatherbench", table.sel(hour=time.hour, dayofyear=time.dayofyear)
    if shutil.which("cdo"):
        operator, whole = {"hour": "dhourmean", "month": "ymonmean"}[case.phase], case.cycles * case.period
        files = [series.encoding["source"], folder / "cdo.nc"]
        subprocess.run(
            ["cdo", "-b", "F64", operator, f"-seltimestep,1/{whole}", *files], capture_output=True, check=True
        )
        yield "cdo", series[:whole].groupby(f"time.{case.phase}").mean().sel(phases)


def check(case: Case, by_area: bool, folder: Path) -> Iterator[Row]:
    path, label = Path(sys.argv[2], case.path), f"{case.config}, {'area' if by_area else 'equal'} weights"
    events = "{type=csi,threshold=T},{type=brier,threshold=T},{type=fss,threshold=T,window=W}"
    names = "mae,rmse,acc,crps,fcrps,spread,ssr," + events.replace("T", str(case.threshold)).replace("W", str(WINDOW))
    common = [
        *case.overrides,
        f"data.path={path}",
        f"data.fields={case.field}",
        f"data.weights={'auto' if by_area else 'none'}",
        f"evaluate.scores={{{names}}}",
        f"evaluate.regions.band.latitude={{{case.region[0]},{case.region[1]}}}",
    ]
    leads = case.period + 2
    rollout = f"{{starts={{{','.join(map(str, case.starts))}}},leads={leads},members={MEMBERS},perturb={PERTURB}}}"
    stages = [*TINY, f"evaluate={rollout}", f"forecast={rollout}"]
    autocast("run", CONFIGS / f"{case.config}.lua", *stages, *common, f"output={folder}/run")

    file = next(path.glob(f"{case.field}_*.nc")) if path.is_dir() else path
    series = xr.open_dataset(file, decode_times=DATES)[case.field].load()
    members = xr.open_dataset(folder / "run/forecast.nc", decode_times=False)[case.field]
    members = plain(case, members).drop_vars(["start", "lead", "member"])
    start = xr.DataArray(np.array(case.starts) - 1, dims="start")
    lead = xr.DataArray(np.arange(1, leads + 1), dims="lead")
    valid = start + lead

    def at(values: xr.DataArray, frames: xr.DataArray) -> xr.DataArray:
        return plain(case, values.isel(time=frames))

    def verify(label: str, results: Path, means: xr.DataArray) -> Iterator[Row]:
        truth, usual = at(series, valid), at(means, valid)
        sources = {
            "model": members,
            "persistence": at(series, start + 0 * lead).expand_dims("member"),
            "cycle": at(series, start + (lead - 1) % case.period + 1 - case.period).expand_dims("member"),
            "climatology": usual.expand_dims("member"),
        }
        inside = {"y": (truth.y >= case.region[0]) & (truth.y <= case.region[1])}
        for place, points in (("", {}), ("regions/band", inside)):
            for source, forecast in sources.items():
                found = expected(case, forecast.isel(points), truth.isel(points), usual.isel(points), by_area)
                if source == "climatology":
                    found = found.drop_vars(["acc", "crps", "brier"])
                yield from compare(f"{label} {place}", results / place, source, found)
        if results.name == "run" and case.training % case.period == 0:
            alike = at(series, valid % case.period + case.period * xr.DataArray(np.arange(case.cycles), dims="member"))
            found = expected(case, alike, truth, usual, by_area)[["crps", "fcrps", "brier"]]
            yield from compare(label, results, "climatology", found)

    for name, means in climatology_files(case, series, folder):
        if name == "groupby":
            yield from verify(f"{label}, run", folder / "run", means)
        autocast(
            "score", folder / "run/forecast.nc", *common, f"climatology={folder}/{name}.nc", f"output={folder}/{name}"
        )
        yield from verify(f"{label}, score with {name}", folder / name, means)


def main() -> int:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    rows: list[Row] = []
    for case, by_area in (ERA5, True), (ERA5, False), (WHOLE_DAYS, True), (GLOBE, True), (GLOBE, False):
        with tempfile.TemporaryDirectory() as folder:
            rows += check(case, by_area, Path(folder))
    table = pd.DataFrame(rows, columns=["check", "source", "score", "difference"])
    print(table.pivot_table("difference", "score", "source", "max").to_string(float_format="%.1e", na_rep=""))
    wrong = table[~(table.difference <= TOLERANCE)]
    print(f"{len(wrong)} of {len(table)} comparisons differ by more than {TOLERANCE}")
    if len(wrong):
        print(wrong.to_string(index=False))
    return int(len(wrong) > 0)


if __name__ == "__main__":
    sys.exit(main())
