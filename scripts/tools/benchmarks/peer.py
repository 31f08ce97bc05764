"""PyTorch's side of the benchmark: takes a workload as `key=value` arguments, and prints `key=value` results."""

import importlib
import math
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType, SimpleNamespace

import neuralop
import torch
from neuralop.models import FNO

Workload = SimpleNamespace  # see workloads.lua; the driver adds device, precision and calls
Results = dict[str, float | str]
Network = Callable[[torch.Tensor], torch.Tensor]


def build_fno(workload: Workload) -> tuple[torch.nn.Module, str]:
    model = FNO(
        n_modes=(workload.modes,) * len(workload.grid),
        in_channels=workload.channels,
        out_channels=workload.channels,
        hidden_channels=workload.width,
        n_layers=workload.layers,
    )
    if workload.precision == "bfloat16":
        # PyTorch has no FFT in bfloat16.
        for layer in model.fno_blocks.convs:
            layer.register_forward_pre_hook(lambda _, inputs: (inputs[0].float(), *inputs[1:]))
    return model, f"neuraloperator {neuralop.__version__}"


def import_azula(part: str = "") -> ModuleType:
    """Only some workloads need azula, so the others run without it."""
    try:
        return importlib.import_module(f"azula.{part}".rstrip("."))
    except ModuleNotFoundError as error:
        sys.exit(f"this workload's peer is azula ({error}): {sys.executable} -m pip install 'azula==0.7.*'")


class WithNoise(torch.nn.Module):
    """Draws a network's modulation vector on each call, as a processor with `noise` does."""

    def __init__(self, network: torch.nn.Module, noise: int) -> None:
        super().__init__()
        self.network, self.noise = network, noise

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.network(inputs, torch.randn(len(inputs), self.noise, device=inputs.device))


def build_vit(workload: Workload) -> tuple[torch.nn.Module, str]:
    model = import_azula("nn.vit").ViT(
        in_channels=workload.channels,
        out_channels=workload.channels,
        mod_features=workload.noise,
        hid_channels=workload.width,
        hid_blocks=workload.layers,
        attention_heads=workload.heads,
        patch_size=workload.patch,
    )
    return WithNoise(model, workload.noise), f"azula {import_azula().__version__}"


def build_unet(workload: Workload) -> tuple[torch.nn.Module, str]:
    model = import_azula("nn.unet").UNet(
        in_channels=workload.channels,
        out_channels=workload.channels,
        mod_features=workload.noise,
        hid_channels=[workload.width * 2**level for level in range(workload.levels)],
        hid_blocks=[workload.blocks] * workload.levels,
        ffn_factor=2,
    )
    model.to(memory_format=torch.channels_last)
    return WithNoise(model, workload.noise), f"azula {import_azula().__version__}"


# Each gives the model and its library's name.
MODELS = {"fno": build_fno, "vit": build_vit, "unet": build_unet}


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
    """A timing covers `calls` calls, from an idle device until it is idle again."""
    synchronize = torch.cpu.synchronize if workload.device == "cpu" else torch.cuda.synchronize

    def measure(calls: int) -> float:
        synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            action()
        synchronize()
        return 1000 * (time.perf_counter() - start) / calls

    measure(workload.warm_up)
    times: list[float] = []
    deadline = time.perf_counter() + workload.seconds
    while len(times) < workload.iterations or time.perf_counter() < deadline:
        times.append(measure(workload.calls))
    return statistics.median(times)


def prepare_gpu(workload: Workload) -> None:
    torch.cuda.set_device(torch.device(workload.device).index or 0)
    # By default convolutions use TF32 and matrix products do not, which is neither precision.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = workload.precision != "float32"
    torch.backends.cudnn.benchmark = True


def peak_megabytes(device: str) -> float:
    if device != "cpu":
        return torch.cuda.max_memory_allocated() / 1e6
    match = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert match is not None
    return int(match[1]) * 1024 / 1e6


def predict(workload: Workload, network: Network, inputs: torch.Tensor) -> torch.Tensor:
    if workload.precision != "bfloat16":
        return network(inputs)
    with torch.autocast(inputs.device.type, torch.bfloat16):
        return network(inputs).float()


def describe(model: torch.nn.Module, library: str) -> Results:
    return {
        "version": f"{library} on PyTorch {torch.__version__}",
        "parameters": sum(as_real(parameter).numel() for parameter in model.parameters()),
    }


def time_network(workload: Workload, device: torch.device) -> Results:
    model, library = MODELS[workload.model](workload)
    trains = workload.task == "training"
    optimizer = FusedAdamW(model.to(device).parameters())
    # Channels first, as the model wants them, so that it pays for no transposes.
    inputs, truth = torch.randn(2, workload.batch, workload.channels, *workload.grid, device=device)
    if workload.model == "unet":  # its convolutions are fastest with the channels last in memory
        inputs, truth = (x.contiguous(memory_format=torch.channels_last) for x in (inputs, truth))

    def measure(network: Network) -> dict[str, float]:
        def forward() -> None:
            with torch.inference_mode():
                predict(workload, network, inputs)

        def training_step() -> None:
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(predict(workload, network, inputs), truth).backward()
            optimizer.step()

        times = {"forward": median_milliseconds(workload, forward)}
        return {**times, "step": median_milliseconds(workload, training_step)} if trains else times

    times = measure(model)
    memory = peak_megabytes(workload.device)  # without the compiler's
    if hasattr(workload, "compile"):
        compiled = measure(torch.compile(model))
        print(*(f"{key}: eager {times[key]:.1f} ms, compiled {compiled[key]:.1f} ms" for key in times), file=sys.stderr)
        times = {key: min(eager, compiled[key]) for key, eager in times.items()}
    return {**describe(model, library), **times, "memory": memory}


def scrambled(*shape: int, device: torch.device) -> torch.Tensor:
    """Numbers in no order, which both sides can make."""
    index = torch.arange(1, math.prod(shape) + 1, dtype=torch.float64)
    return (index * index).sin().float().reshape(shape).to(device)


def crps_of(ordered: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """The members lie along the last axis, in order."""
    members = ordered.shape[-1]
    pairs = (2 * torch.arange(members, device=truth.device) - members + 1) / members**2
    return (ordered - truth[..., None]).abs().mean() - (ordered @ pairs).mean()


def time_scores(workload: Workload, device: torch.device) -> Results:
    frames = (workload.leads, *workload.grid, workload.channels)
    # Members last, where sorting is fastest, so that it pays for no transposes.
    forecast = scrambled(workload.batch, workload.members, *frames, device=device).movedim(1, -1).contiguous()
    truth = 1.1 * scrambled(workload.batch, *frames, device=device)
    levels = torch.arange(1, 20, device=device) / 20
    results: Results = {"version": f"PyTorch {torch.__version__}", "parameters": 0}

    def score() -> None:
        ordered = forecast.sort(-1).values
        lower, upper = torch.quantile(ordered, torch.cat([1 - levels, 1 + levels]) / 2, dim=-1).chunk(2)
        coverage = ((lower <= truth) & (truth <= upper)).float().mean((1, 3, 4))
        results["check"] = (crps_of(ordered, truth) + (coverage - levels[:, None, None]).abs().mean()).item()

    results["whole"] = median_milliseconds(workload, score)
    return results


@torch.inference_mode()
def time_ensemble(workload: Workload, device: torch.device) -> Results:
    model, library = MODELS[workload.model](workload)
    model.to(device)
    frames = torch.randn(1 + workload.leads, workload.channels, *workload.grid, device=device)

    def roll_out(network: Network, group: int, leads: int) -> float:
        start = time.perf_counter()
        state = frames[0] + 0.01 * torch.randn(workload.members, *frames[0].shape, device=device)
        scores = []
        for truth in frames[1 : 1 + leads]:
            state = torch.cat([predict(workload, network, part) for part in state.split(group)])
            rmse = (state.mean(0) - truth).square().flatten(1).mean(1).sqrt().mean()
            spread = state.var(0).flatten(1).mean(1).sqrt().mean()
            scores.append(torch.stack([crps_of(state.movedim(0, -1).sort(-1).values, truth), rmse, spread]))
        torch.stack(scores).cpu()
        return 1000 * (time.perf_counter() - start)

    # It takes the members in groups of whichever size is fastest. The trials also warm it up.
    networks = [model, torch.compile(model, dynamic=False)] if hasattr(workload, "compile") else [model]
    ways = [(network, group) for network in networks for group in (4, 16, workload.members)]
    best = min(ways, key=lambda way: min(roll_out(*way, 1) for _ in range(2)))
    return {**describe(model, library), "whole": roll_out(*best, workload.leads)}


TASKS = {"training": time_network, "forward": time_network, "ensemble": time_ensemble, "scores": time_scores}


def main() -> None:
    pairs = (argument.split("=", 1) for argument in sys.argv[1:])
    workload = Workload(**{key: int(value) if value.isdigit() else value for key, value in pairs})
    device = torch.device(workload.device)
    if device.type == "cuda":
        prepare_gpu(workload)
        print(f"card={torch.cuda.get_device_name()}")
    torch.manual_seed(1)
    workload.grid = [int(size) for size in str(workload.grid).split("x")]
    workload.task = getattr(workload, "task", "training")
    results = TASKS[workload.task](workload, device)
    for key, value in {"memory": peak_megabytes(workload.device), **results}.items():
        print(f"{key}={value}")


if __name__ == "__main__":
    main()
