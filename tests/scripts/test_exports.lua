-- Coders and networks under exactly PyTorch's names, both ways.
local ac = require "autocast"
local t = require "testing"

local function reference(name) return t.data("reference/models/" .. name) end

local function plain(tensors)
  local tables = {}
  for name, tensor in pairs(tensors) do
    tables[name] = tensor:totable()
  end
  assert(next(tables), "there are no tensors")
  return tables
end

local function under(prefix, tensors)
  local part = {}
  for name, tensor in pairs(tensors) do
    if name:sub(1, #prefix) == prefix then part[name:sub(#prefix + 1)] = tensor end
  end
  return part
end

-- A whole model that PyTorch saved, with a frame and what it makes of that.
local WHOLE = reference "latent_fno.ckpt"

local function imported(edit)
  local frames = ac.read(WHOLE, "example/input"):broadcast_to { 10, 2, 8, 6, 2 }
  ac.write(t.path "data.h5", { data = frames })
  local config = {
    output = t.path "run",
    data = { path = t.path "data.h5", axes = { "trajectory", "time", "y", "x", "channel" } },
    encoder = { type = "dc", latent = 3, widths = { 4, 8 }, blocks = 1, weights = WHOLE },
    processor = { type = "fno", modes = { 2, 2 }, width = 4, layers = 1, weights = WHOLE },
    normalization = { mean = 0, std = 1 },
  }
  if edit then edit(config) end
  return ac.run(config).model, frames:slice(1, 1, 1):slice(2, 1, 1)
end

t.test("a whole model's checkpoint serves both keys, and gives PyTorch's forecast", function()
  local model, frame = imported()
  local forecast = model:rollout(ac.Batch { input_fields = frame, output_fields = frame })
  t.near(forecast[1][1], ac.read(WHOLE, "example/output"), 1e-5)
  local function unstated(config)
    config.normalization, config.processor.weights = nil, nil
  end
  t.raises(function() imported(unstated) end, "encoder.weights: the file cannot tell", "normalization: ")
end)

t.test("an autoencoder is exported with both names of each tensor, whole or by part", function()
  imported():save(t.path "model.h5")
  local autoencoder, state = ac.load(t.path "model.h5").encoder, ac.read(WHOLE, "state_dict")
  t.contains(tostring(autoencoder), "dc")
  local parts = { [""] = {}, ["encoder."] = { part = "encoder" }, ["decoder."] = { part = "decoder" } }
  for prefix, options in pairs(parts) do
    autoencoder:save(t.path "out.safetensors", options)
    t.equal(plain(ac.read(t.path "out.safetensors")), plain(under("encoder_decoder." .. prefix, state)))
  end
end)

t.test("either name of an autoencoder's tensor will do, but two that differ are refused", function()
  local autoencoder, state = imported().encoder, ac.read(WHOLE, "state_dict")
  local weights = under("encoder_decoder.encoder.", state)
  local function load()
    ac.write(t.path "in.safetensors", weights)
    autoencoder:load(t.path "in.safetensors")
  end
  t.raises(load, "missing: ascent.0.0.weight")
  for name, tensor in pairs(under("encoder_decoder.decoder.decoder_model.", state)) do
    weights["decoder_model." .. name] = 2 * tensor
  end
  load()
  t.equal(autoencoder:parameters()["ascent.0.0.bias"], 2 * state["encoder_decoder.decoder.ascent.0.0.bias"])
  weights["descent.0.0.bias"] = weights["descent.0.0.bias"] + 1
  t.raises(load, "encoder_model.0.0.bias differs from another entry that stands for descent.0.0.bias")
end)

t.test("generative processors are exported without model. before their names", function()
  for _, kind in ipairs { "flow_matching", "diffusion" } do
    local file, backbone =
      reference(kind .. ".safetensors"), { type = "unet", widths = { 6, 8 }, blocks = 1, embedding = 8 }
    local p =
      ac.processor { type = kind, in_channels = 6, out_channels = 4, cond = 2, backbone = backbone, weights = file }
    p:save(t.path "out.safetensors")
    t.equal(plain(ac.read(t.path "out.safetensors")), plain(ac.read(file)))
  end
end)
