-- What `help` says of each public name. A line of calls, parted by semicolons, shares the indented text below it. The
-- headings group the package's own names in help().
return [==[
# tensors
ac.tensor(values, { dtype, device })
  A tensor from a number or nested tables, float32 by default; or a copy of one.
  Types: float32, float64, complex64, complex128, int64, int32, int16, uint16,
  uint8, bool, and for storage float16 and bfloat16.
ac.zeros(shape, { dtype, device }); ac.ones(shape, { dtype, device })
  A tensor of that value. The shape is a table of up to 8 sizes: { 2, 3 }.
ac.full(shape, value, { dtype, device })
  A tensor with that value everywhere.
ac.randn(shape, { seed, dtype, device })
  Standard normal draws. Without a seed, each call gives others.
ac.arange(first, last, step, { dtype, device })
  Counts as Lua's `for` does, with both ends included. arange(n) is 1 to n.
ac.complex(real, imaginary)
  A complex tensor from its two parts.
ac.concat(list, axis)
  Joins tensors or records along an axis that they have; the first by default.
ac.stack(list, axis)
  Joins tensors or records along a new axis; the first by default.
ac.rfft(x, axes)
  NumPy's rfftn: the last listed axis is halved. All axes by default.
ac.irfft(z, axes, sizes)
  The inverse of rfft. Give `sizes` if the last one is odd.
ac.no_grad(fn, ...)
  Calls fn without recording gradients, and returns what it does.
tensor.shape; tensor.ndim; tensor.size
  The table of sizes, the number of axes, and the number of elements.
tensor.dtype; tensor.device
  Names such as "float32" and "cpu".
tensor.grad
  The sum of the backward passes so far, or nil. See requires_grad.
tensor.needs_grad
  Whether operations on this tensor are recorded for backward.
tensor:item()
  The one element, as a Lua value. A complex one is { real, imaginary }.
tensor:totable()
  The elements in nested tables.
tensor:abs(); tensor:negate(); tensor:relu()
  The function of each element. Integers keep their type.
tensor:exp(); tensor:log(); tensor:sqrt(); tensor:sin(); tensor:cos(); tensor:tanh(); tensor:sigmoid()
  The function of each element. Integers become float32.
tensor:gelu(); tensor:silu()
  The activation of each element: x Phi(x) for gelu, x sigmoid(x) for silu.
tensor:isnan()
  A bool tensor that is true where a value is missing.
tensor:add(y); tensor:subtract(y); tensor:multiply(y); tensor:divide(y); tensor:power(y)
  As + - * / and ^ do, with a tensor or a number and NumPy's broadcasting.
tensor:maximum(y); tensor:minimum(y)
  The larger or smaller of each pair; NaN if either is.
tensor:equal(y); tensor:less(y); tensor:less_equal(y); tensor:greater(y); tensor:greater_equal(y)
  A bool tensor that compares each pair. x == y compares whole tensors.
tensor:fill_missing(y)
  x, with y in place of each NaN.
tensor:missing_like(y)
  x, with NaN wherever y has it.
tensor:real(); tensor:imag(); tensor:conj()
  A part of a complex tensor, or its conjugate.
tensor:matmul(y)
  NumPy's matmul: over the last two axes, with the others broadcast.
tensor:sum(axes, { keepdims }); tensor:mean(axes, { keepdims })
  Reduces over one axis or a list of them; over all by default.
tensor:max(axes, { keepdims }); tensor:min(axes, { keepdims })
  Reduces over one axis or a list of them; over all by default.
tensor:std(axes, { keepdims, correction })
  The standard deviation. It divides by n, less `correction` (0 by default).
tensor:reshape(shape)
  The same elements in another shape; one size may be -1. A view if possible.
tensor:flatten()
  The elements along one axis.
tensor:permute(axes)
  A view whose axis i is axis axes[i] of this tensor.
tensor:slice(axis, first, last)
  A view of a range, with both ends included. Negative counts from the end.
tensor:select(axis, index)
  A view of one item, without that axis. x[i] is x:select(1, i).
tensor:broadcast_to(shape)
  A view that repeats this tensor by NumPy's rules.
tensor:rearrange(pattern, sizes)
  An einops pattern: x:rearrange("b (t c) -> b t c", { t = 2 }).
tensor:cast(dtype)
  The elements in another type.
tensor:clone()
  A copy in memory of its own.
tensor:contiguous()
  The tensor in dense row-major order; copied only if it is not.
tensor:to(device); tensor:cpu(); tensor:cuda(index)
  The tensor on that device; copied only if it is elsewhere.
tensor:requires_grad()
  Makes this tensor collect its gradient in .grad, and returns it.
tensor:backward(gradient)
  Adds to .grad of every tensor that this one was computed from and that
  requires it. The argument is needed if there is more than one element.
tensor:detach()
  A view through which no gradient flows.
# files
ac.read(path, name)
  From HDF5, .npz, .safetensors, .pt or .npy: one tensor, or a table of those in
  a group or the whole file. Type.read(path) rebuilds a record.
ac.write(path, value)
  Writes a tensor, a record or a table of named ones. The path's ending chooses
  the format: .h5, .hdf5, .npz, .safetensors or .npy.
# memory
ac.scope(fn, ...)
  Calls fn, then frees the tensors and records made in it, except those that it
  returns or keeps. Returns what fn does.
ac.memory()
  { live, peak }: the bytes in tensors now, and the most that there have been.
tensor:keep(); record:keep()
  Saves it from the end of every ac.scope, and returns it.
# records
ac.record(name, fields, { batch_rank })
  Declares a type of structures whose arrays share batch axes. A field is
    "float32[time *space 2]"  an array: its dtype or "any", and its inner axes
    "shared float32[2]"       a tensor without batch axes
    "table"                   named tensors that start with the batch axes
    "static"                  any value, passed through untouched
  or another record type. "?" after a layout makes it optional, and so does
  { Type, optional = true }. A run of axes (*name) needs batch_rank.
ac.Sample { input_fields, output_fields, ... }; ac.Batch { input_fields, output_fields, ... }
  Frames [time, *space, channel], with a batch axis in front for a Batch.
ac.EncodedSample { encoded_inputs, encoded_output_fields, ... }
  What an encoder gives a processor: [*, channel].
ac.EncodedBatch { encoded_inputs, encoded_output_fields, ... }
  What an encoder gives a processor: [batch, *, channel].
ac.Origin { trajectory, frame, time }
  Where a sample comes from. It keys the sample's noise and gives its clock.
ac.collate(items)
  Stacks samples into a batch; also tensors, records, numbers and tuples.
record.shape; record.ndim; record.size
  The batch shape, its number of axes, and the number of items in it.
record.device
  The device that all its tensors are on.
record.record_type
  The type that ac.record made.
record:slice(axis, first, last)
  A view of a range of a batch axis, with both ends included.
record:reshape(shape or pattern, sizes)
  Other batch axes: p:reshape { -1, 2 }, p:reshape("(h w) -> h w", { w = 2 }).
record:flatten()
  The items along one batch axis.
record:broadcast_to(shape)
  A view with that batch shape.
record:repeat_members(m)
  Repeats each item m times in a row: 1, 2 becomes 1, 1, 2, 2.
record:map_field(fn)
  A record of fn(tensor, name) for each array, nested ones too. Shared and
  static fields pass through.
record:replace { field = value }
  A record with those fields changed. false removes an optional one.
record:to(device); record:cpu(); record:cuda(index)
  The record with every tensor on that device.
record:assert_same_device(x)
  Raises an error unless the tensor or record x is on this record's device.
record:tree_flatten()
  Returns the list of its tensors, and a layout for Type.tree_unflatten.
record:totable()
  The fields in a plain table, with tensors as nested tables.
record type.name; record type.fields
  Its name, and a list that describes its fields.
record type.tree_unflatten(layout, leaves)
  Undoes tree_flatten. The leaves may have gained or lost batch axes.
record type.read(path, group)
  Rebuilds a record that ac.write stored, alone or under the name `group`.
# data
ac.open { path or simulator, ... }
  A source of trajectories; #source counts them. help "data" lists the keys.
ac.dataset { path or simulator, part, leads, ... }
  A sequence of Samples. It takes the keys of help "data"; part is "train",
  "valid", "test" or "all", and leads extends each sample's truth and forcings.
  find_gaps = true reads even a large part, to leave out frames that are missing.
ac.tensor_dataset(features, targets)
  A sequence of Examples that pairs the items of two tensors.
ac.Example { feature, target }
  An item of a tensor_dataset, or a batch of them.
ac.loader(items, { batch_size, shuffle, seed, drop_last, collate })
  Batches a data set, a tensor, a record or a list. #loader counts the batches.
loader:epoch(n)
  Iterates over the batches. Their order depends only on the seed and n.
source.name; source.files
  What the source is called in messages, and the files that it reads.
source.axes
  For each space axis: name, size, kind, wraps, range (a phrase) and any coordinates, as a tensor.
source.fields; source.grid; source.step
  The channels' names, the sizes of the space axes, and the time between frames.
source.layout
  The fields by role, with their units, and the frames in and out.
source.parts
  The size of each part of the split, and what it is divided by.
source.weights
  The area weights, or nil.
source:length(trajectory)
  The number of frames.
source:read(trajectory, first, last)
  Frames [time, *space, channel] in physical units, with NaN for missing.
# ragged
ac.packed(ints, { bits, signed, scale, offset, fill })
  Integer samples of rank 4 that stay in their stored width until decoded.
ac.batch_sizes
  How many sequences are still running at each step.
ac.batch_sizes.from_sorted_sequence_lengths(lengths); ac.batch_sizes.from_batch_sizes(sizes)
  Batch sizes from a list that never increases.
ac.batch_sizes.deserialize(bytes)
  Undoes serialize.
ac.pack(list)
  Returns data, sizes, order: sequences of unequal length, time-major, unpadded.
ac.unpack(data, sizes, order)
  The list that ac.pack was given.
packed sample.kind; packed sample.bits; packed sample.signed
  How it is stored: "u8", "u16" or "i16", with that many bits in use.
packed sample.scale; packed sample.offset; packed sample.fill
  A stored n means n * scale + offset, unless it is `fill`, which means missing.
packed sample.shape; packed sample.device
  Those of its integer tensor.
packed sample:tensor(); packed sample:into_tensor()
  The integer tensor. into_tensor takes it, which ends the packed sample.
packed sample:decode()
  A float32 tensor on the same device, with NaN for the fill value.
packed sample:to(device)
  The sample on that device, still in its stored width.
packed sample:keep()
  Saves it from the end of every ac.scope, and returns it.
list of batch sizes:as_slice(); list of batch sizes:tensor()
  The sizes as a table, or as an int64 tensor that is made once and shared.
list of batch sizes:len(); list of batch sizes:is_empty()
  The number of elements in all the sequences, and whether that is 0.
list of batch sizes:trim(n)
  The sizes with every sequence n shorter. They share storage with these.
list of batch sizes:serialize()
  A string for ac.batch_sizes.deserialize.
# models
ac.processor { type, in_channels, out_channels, grid, seed, device, ... }
  A network over [batch, *space, channel]. help "processor" lists the types.
ac.optimizer(parameters, { type, lr, ... })
  Updates a table of tensors or layers from their gradients. AdamW by default.
ac.loss(loss, forecast, truth, { weights })
  A scalar tensor to call backward on. The forecast has a member axis after the
  batch axis; help "loss" lists the losses.
ac.run(config, { fresh, overrides, point })
  Takes a config, or the path of one, through its stages. Returns
  { model, scores, output }. help "config" lists the keys. A sweep runs every
  point, or the one named, and returns { points, output }.
ac.load(path, { device, other_grid, other_code, processor })
  The model in a checkpoint. With a list of paths, the members of a rollout come from each in turn.
  processor = { steps = 50 } replaces a sampler's options.
ac.score(score, forecast, truth, { by, weights, climatology })
  Scores [batch, member, lead, *space, channel] against the same without members.
  A number, or a tensor if by lists "lead" or "channel". A list of scores gives a
  table of those by name, and "rank_histogram" the share of each rank.
ac.plot(field, path, { title, units, names, axes, coordinates, range, centred, log })
  Draws [y, x], [y, x, channel] or [slice, y, x, channel] as a .png, with axes and
  a colour bar; or curves, [x] or [x, channel], as an .svg. See docs/report.md.
processor.options; processor.device; processor.parameter_count
  Its options with the defaults filled in, where it is, and its size.
processor:map(x, { cond, noise, start })
  Applies it to [batch, *space, channel]. A generative one draws a sample, from
  the standard normal field `start` if that is given.
processor:loss(x, y, { cond, start, time })
  A generative processor's loss, and the velocity or denoised y that it scores.
  The start, and a time from 0 to 1 for each row, are drawn unless given.
processor:parameters(); encoder:parameters(); model:parameters()
  The weights, by name.
processor:load(path); processor:save(path)
  Reads or writes the weights, with PyTorch's names and layouts. Reads .pt and
  Lightning .ckpt files too.
model.encoder; encoder.options
  A model's encoder with its decoder, and their options.
encoder:load(path); encoder:save(path, { part })
  The same as for a processor. A part is "encoder" or "decoder"; both by default.
optimizer.options; optimizer.steps
  Its options with the defaults filled in, which may be changed between steps; and the number of steps taken.
optimizer:step { lr, clip }
  Updates the parameters, and returns the norm of the gradient.
optimizer:zero_grad()
  Clears the gradients.
model.architecture; model.layout; model.statistics
  Its encoder and processor, its fields by role, and what it normalises by.
model.calibration
  If it is calibrated: its levels, members and leads, margins [level, lead, channel]
  and inflation [lead, channel].
model.processor; model.device; model.parameter_count
  The network inside it, where it is, and its size.
model:encode(batch)
  The EncodedBatch that the processor sees.
model:decode(latent, encoded)
  Frames in physical units from the processor's output. A residual model needs what encode gave.
model:rollout(batch, { leads, members, seed, stride, teacher_forcing, forcings, perturb })
  A forecast [batch, member, lead, *space, channel] in physical units.
  perturb changes each member's start, as { type = "gaussian", std = 0.01 } does; or "correlated", or "bred".
model:stream(batch, options)
  As rollout, one frame at a time: for lead, frame in model:stream(...) do end.
model:save(path)
  Writes a checkpoint for ac.load.
scores:get(score, { source, field, lead })
  One value of a run's scores.csv. scores.model.mae and the like are the means.
scores:horizon(score, { baseline, field })
  The first lead at which the model no longer beats a baseline, by default persistence; false if it always does.
scores:horizons()
  The rows of horizons.csv.
scores:rows()
  Iterates over the rows of scores.csv.
# extending
ac.register(kind, name, definition)
  Adds a "processor", "encoder", "loss", "score" or "simulator" written in Lua,
  which then works in configs. See docs/extending.md.
ac.nn
  Layers to build processors from. Call one on [..., channel] to apply it.
ac.nn.linear(inputs, outputs, { bias, gain })
  An affine map of the last axis.
ac.nn.mlp(widths, { activation })
  Linear layers of widths such as { 3, 32, 1 }, with gelu or silu between them.
ac.nn.layer_norm(channels)
  Standardises the last axis, then scales and shifts it by learned values.
# system
ac.clock()
  Wall-clock seconds since an arbitrary start.
ac.profile(fn, ...)
  Calls fn, and returns a profile and then fn's results. Print the profile to see the time and the memory by kernel.
ac.precision(name, device)
  Sets what a device, by default "auto", may round the inputs of large products to: "float32", "tf32" or "bfloat16".
  Returns the earlier setting; with a name of nil, it only does that. The CPU always computes in float32.
ac.synchronize(device)
  Waits until the device, by default every one in use, has done its work. Call it before reading ac.clock().
ac.rank(); ac.ranks()
  This process's number, from 0, and how many work together.
ac.version
  The release, as text.
]==]
