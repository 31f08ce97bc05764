"""PyTorch's side of the benchmark: takes a workload as `key=value` arguments, and prints `key=value` results."""

import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import neuralop
import torch
from neuralop.models import FNO


@dataclass(frozen=True)
class Workload:
    """See workloads.lua."""

    batch: int
    grid: int
    channels: int
    modes: int
    width: int
    layers: int
    warm_up: int
    iterations: int


def as_real(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


class FusedAdamW:
    """torch.optim.AdamW's fastest kernel refuses complex weights, so it is given real views of them.

    The slower kernels take the same views themselves, so the update is the same.
    """

    def __init__(self, parameters: Iterable[torch.nn.Parameter]) -> None:
        self.pairs = [(parameter, as_real(parameter.detach())) for parameter in parameters]
        self.optimizer = torch.optim.AdamW([view for _, view in self.pairs], lr=1e-3, fused=True)

    def zero_grad(self) -> None:
        for parameter, view in self.pairs:
            parameter.grad = view.grad = None

    def step(self) -> None:
        for parameter, view in self.pairs:
            assert parameter.grad is not None
            view.grad = as_real(parameter.grad)
        self.optimizer.step()


def median_milliseconds(workload: Workload, action: Callable[[], None]) -> float:
    times = []
    for _ in range(workload.warm_up + workload.iterations):
        start = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[workload.warm_up :])


def peak_megabytes() -> float:
    match = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert match is not None
    return int(match[1]) * 1024 / 1e6


def main() -> None:
    workload = Workload(**{key: int(value) for key, value in (argument.split("=") for argument in sys.argv[1:])})
    torch.manual_seed(1)
    model = FNO(
        n_modes=(workload.modes, workload.modes),
        in_channels=workload.channels,
        out_channels=workload.channels,
        hidden_channels=workload.width,
        n_layers=workload.layers,
    )
    optimizer = FusedAdamW(model.parameters())
    # Channels first, as the model wants them, so that it pays for no transposes.
    inputs, truth = torch.randn(2, workload.batch, workload.channels, workload.grid, workload.grid)

    def forward() -> None:
        with torch.inference_mode():
            model(inputs)

    def training_step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), truth).backward()
        optimizer.step()

    print(f"version=neuraloperator {neuralop.__version__} on PyTorch {torch.__version__}")
    print(f"parameters={sum(as_real(parameter).numel() for parameter in model.parameters())}")
    print(f"forward={median_milliseconds(workload, forward)}")
    print(f"step={median_milliseconds(workload, training_step)}")
    print(f"memory={peak_megabytes()}")


if __name__ == "__main__":
    main()
