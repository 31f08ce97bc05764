"""Trains each network briefly, loads its export into PyTorch with strict=True, and compares the two's outputs.

usage: python check_pytorch.py AUTOCAST [CASE ...]    (needs torch, safetensors, neuraloperator 2.0 and azula 0.7)

The FNO, ViT and U-Net are those libraries' own. What upstream autocast puts around them, and its autoencoder, are
written out here under its names.
"""
import subprocess
import sys
import tempfile

import torch
from azula.nn.embedding import SineEncoding
from azula.nn.layers import LayerNorm
from azula.nn.unet import UNet
from azula.nn.vit import ViT
from neuralop.models import FNO
from safetensors.torch import load_file
from torch import nn

TOLERANCE, CHANNELS, COND, WIDTH, STEPS = 1e-4, 2, 3, 8, 3


def holder(**children):
    module = nn.Module()
    for name, child in children.items():
        module.add_module(name, child)
    return module


def conditioned(kind, inputs, ffn_factor, **more):
    """A ViT or U-Net in its wrapper, and a function of (x, modulation, cond)."""
    if kind == "vit":
        net = ViT(inputs, CHANNELS, 0, WIDTH, 16, 2, patch_size=2, attention_heads=2, ffn_factor=4, rope=True)
    else:
        net = UNet(inputs, CHANNELS, 0, (4, 8), (1, 1), mod_features=WIDTH, ffn_factor=ffn_factor, periodic=True)
    embedding = nn.Sequential(nn.Linear(COND, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))
    wrapper = holder(**{kind: net}, global_cond_embedding=embedding, **more)
    return wrapper, lambda x, e, cond: net(x, e + embedding(cond))


def fno():
    net = FNO((4, 4), CHANNELS, CHANNELS, 8, n_layers=2)
    return holder(model=net), lambda given: {"y": net(given["x"])}


def steered(kind, drawn=WIDTH):
    wrapper, run = conditioned(kind, CHANNELS, 2)
    projection = nn.Identity() if drawn == WIDTH else nn.Linear(drawn, WIDTH)
    module = holder(model=wrapper, modulation_proj=projection)
    return module, lambda given: {"y": run(given["x"], projection(given["noise"][:, :drawn]), given["cond"])}


def backbone(kind):
    time = nn.Sequential(SineEncoding(WIDTH), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))
    wrapper, run = conditioned(kind, 2 * CHANNELS, 1, time_embedding=time)
    return wrapper, lambda z, t, given: run(torch.cat((z, given["x"]), 1), time(t.expand(len(z))), given["cond"])


def flow_matching(kind):
    wrapper, net = backbone(kind)

    def sample(given):
        z = given["start"]
        for k in range(STEPS):
            z = z + net(z, torch.tensor(k / STEPS), given) / STEPS
        return {"y": z}

    return holder(flow_matching_model=wrapper), sample


def diffusion(kind):
    wrapper, net = backbone(kind)

    def schedule(t):
        alpha = 0.001 ** (t * t)
        return alpha, (1 - alpha**2 + 1e-6) ** 0.5, (1 + 1e-6) ** 0.5

    def sample(given):
        z = given["start"].double() * schedule(1)[2]
        for k in range(STEPS):
            (alpha, sigma, rho), (next_alpha, next_sigma, _) = schedule(1 - k / STEPS), schedule(1 - (k + 1) / STEPS)
            answer = net((z / rho).float(), torch.tensor(sigma / alpha).log(), given)
            estimate = alpha * z / rho**2 + sigma * answer.double() / rho
            z = next_alpha * estimate + next_sigma * (z - alpha * estimate) / sigma
        return {"y": z}

    return holder(denoiser=holder(backbone=wrapper)), sample


def convolution(inputs, outputs, stride=1):
    return nn.Conv2d(inputs, outputs, 3, stride, 1)


class Residual(nn.Module):
    def __init__(self, width, grouped):
        super().__init__()
        self.norm = nn.GroupNorm(min(16, width), width) if grouped else LayerNorm(dim=1)
        self.ffn = nn.Sequential(convolution(width, width), nn.SiLU(), nn.Identity(), convolution(width, width))

    def forward(self, x):
        return x + self.ffn(self.norm(x))


def dc(plain):
    """Plain: pixel shuffle and layer norms. Otherwise variational, with strides and group norms."""
    chain, fine, coarse, latent = nn.Sequential, 4, 8, 3
    down = chain(nn.PixelUnshuffle(2), convolution(4 * fine, coarse)) if plain else convolution(fine, coarse, 2)
    up = chain(nn.Upsample(scale_factor=2), convolution(coarse, fine))
    up = chain(convolution(coarse, 4 * fine), nn.PixelShuffle(2)) if plain else up
    descent = chain(
        chain(convolution(CHANNELS, fine), Residual(fine, not plain)),
        chain(down, Residual(coarse, not plain), convolution(coarse, latent)),
    )
    ascent = chain(
        chain(convolution(latent, coarse), Residual(coarse, not plain), up),
        chain(Residual(fine, not plain), convolution(fine, CHANNELS)),
    )
    heads = {name: nn.Identity() if plain else nn.Conv2d(latent, latent, 1) for name in ("fc_mean", "fc_log_var")}
    module = holder(
        encoder=holder(descent=descent, encoder_model=descent),
        decoder=holder(ascent=ascent, decoder_model=ascent),
        **heads,
    )

    def run(given):
        z = heads["fc_mean"](descent(given["x"]))
        return {"z": z, "y": ascent(z)}

    return module, run


NETS = {
    "vit": 'type = "vit", width = 16, heads = 2, layers = 2, patch = 2, rope = true',
    "unet": 'type = "unet", widths = { 4, 8 }, blocks = { 1, 1 }, periodic = true',
}
FNO_OPTIONS = 'processor = { type = "fno", modes = { 4, 4 }, width = 8, layers = 2, cond = 0, frequency_shift = true }'
DC = 'encoder = { type = "dc", latent = 3, widths = { 4, 8 }, blocks = 1, %s }'
VARIATIONAL = 'variational = true, pixel_shuffle = false, norm = "group"'
PROJECTED = f"processor = {{ {NETS['vit']}, noise = {WIDTH}, n_noise_input_channels = 5 }}"
# Rows of the grid, the model's part of the config, and PyTorch's side.
CASES = {
    "fno": (8, FNO_OPTIONS, fno),
    "fno_odd": (7, FNO_OPTIONS, fno),
    "dc": (8, DC % "", lambda: dc(True)),
    "dc_variational": (8, DC % VARIATIONAL, lambda: dc(False)),
    "vit_projected_noise": (8, PROJECTED, lambda: steered("vit", 5)),
}
for kind, net in NETS.items():
    CASES[kind] = (8, f"processor = {{ {net}, noise = {WIDTH} }}", lambda kind=kind: steered(kind))
    for make in flow_matching, diffusion:
        options = f'type = "{make.__name__}", steps = {STEPS}, backbone = {{ {net}, embedding = {WIDTH} }}'
        CASES[f"{make.__name__}_{kind}"] = (8, f"processor = {{ {options} }}", lambda k=kind, make=make: make(k))

SCRIPT = """
local ac = require "autocast"
local folder, rows, channels, cond, width = "%s", %d, %d, %d, %d
local function draw(seed, ...) return ac.randn({ ... }, { seed = seed }) end
ac.write(folder .. "/data.h5", { data = draw(1, 10, 4, rows, 6, channels), constant_scalars = draw(2, 10, cond) })
local config = { encoder = "identity", normalization = "none", output = folder .. "/run", %s }
config.data = { path = folder .. "/data.h5", axes = { "trajectory", "time", "y", "x", "channel" } }
config[config.processor and "train" or "autoencoder"] = { steps = 20, optimizer = { type = "adamw", lr = 0.01 } }
ac.run(config)
local model = ac.load(folder .. (config.processor and "/run/checkpoints/last.h5" or "/run/checkpoints/autoencoder.h5"))
local p, x = model.processor, draw(3, 2, rows, 6, channels)
local given = { x = x, start = draw(4, 2, rows, 6, channels), cond = draw(5, 2, cond), noise = draw(6, 2, width) }
if p then
  local options = p.options
  given.y = p:map(x, {
    cond = options.cond > 0 and given.cond or nil,
    noise = (options.noise or 0) > 0 and given.noise:slice(2, 1, options.n_noise_input_channels or width) or nil,
    start = options.backbone and given.start,
  })
else
  local frames = x:reshape { 2, 1, rows, 6, channels }
  local z = model:encode(ac.Batch { input_fields = frames, output_fields = frames, constant_scalars = given.cond })
  given.z, given.y = z.encoded_inputs:permute({ 2, 1, 3, 4, 5 })[1], model:decode(z.encoded_inputs):reshape(x.shape)
end
(p or model.encoder):save(folder .. "/weights.safetensors")
ac.write(folder .. "/given.safetensors", given)
"""


def error_of(program, rows, model, make):
    with tempfile.TemporaryDirectory() as folder:
        script = SCRIPT % (folder, rows, CHANNELS, COND, WIDTH, model)
        done = subprocess.run([program, "lua", "-e", script], capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)
        module, run = make()
        module.load_state_dict(load_file(f"{folder}/weights.safetensors"), strict=True)
        given = {k: v.movedim(-1, 1) for k, v in load_file(f"{folder}/given.safetensors").items()}
    with torch.no_grad():
        return max(float((given[k] - v).abs().max() / v.abs().max()) for k, v in run(given).items())


errors = []
for name in sys.argv[2:] or CASES:
    errors.append(error_of(sys.argv[1], *CASES[name]))
    print(f"{name}: the largest error is {errors[-1]:.1e} of the largest output", flush=True)
sys.exit(0 if all(error < TOLERANCE for error in errors) else f"some errors are above {TOLERANCE}")
