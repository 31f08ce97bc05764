---@meta
-- The objects that the C module makes, for editors and the type checker. This file is never loaded.

---@class ac.Tensor
---@field shape integer[]
---@field ndim integer
---@field size integer
---@field dtype string
---@field device string
---@field grad? ac.Tensor
---@field needs_grad boolean
---@field [integer] ac.Tensor
---@field [string] fun(self: ac.Tensor, ...): any its methods
---@operator add(ac.Tensor|number): ac.Tensor
---@operator sub(ac.Tensor|number): ac.Tensor
---@operator mul(ac.Tensor|number): ac.Tensor
---@operator div(ac.Tensor|number): ac.Tensor
---@operator pow(ac.Tensor|number): ac.Tensor
---@operator unm: ac.Tensor
---@operator len: integer

---@class ac.RecordField
---@field name string
---@field kind "array"|"shared"|"record"|"table"|"static"
---@field layout? string
---@field type? ac.RecordType
---@field optional boolean

---@class ac.RecordType
---@field name string
---@field fields ac.RecordField[]
---@field read fun(path: string, group?: string): ac.Record
---@field tree_unflatten fun(layout: ac.TreeLayout, leaves: ac.Tensor[]): ac.Record
---@overload fun(fields: table, options?: { batch_rank?: integer }): ac.Record

---@class ac.Record
---@field shape integer[] the batch axes
---@field ndim integer
---@field size integer
---@field device string
---@field record_type ac.RecordType
---@field [integer] ac.Record
---@field [string] any its fields and methods
---@operator len: integer

---@class ac.Packed
---@field kind "u8"|"u16"|"i16"
---@field bits integer
---@field signed boolean
---@field scale number
---@field offset number
---@field fill? integer
---@field shape integer[]
---@field device string
---@field tensor fun(self: ac.Packed): ac.Tensor
---@field into_tensor fun(self: ac.Packed): ac.Tensor
---@field to fun(self: ac.Packed, device: string): ac.Packed
---@field decode fun(self: ac.Packed): ac.Tensor

---@class ac.BatchSizes
---@field as_slice fun(self: ac.BatchSizes): integer[]
---@field tensor fun(self: ac.BatchSizes): ac.Tensor
---@field len fun(self: ac.BatchSizes): integer
---@field is_empty fun(self: ac.BatchSizes): boolean
---@field trim fun(self: ac.BatchSizes, steps: integer): ac.BatchSizes
---@field serialize fun(self: ac.BatchSizes): string

---@class ac.Field
---@field name string
---@field units string
---@field long_name string
---@field standard_name string

---@class ac.Layout
---@field inputs integer
---@field outputs integer
---@field grid integer[]
---@field calendar string
---@field step number
---@field step_months integer
---@field [string] ac.Field[] by role: fields, diagnostics, forcings, clocks, constant_fields, constant_scalars

---@class ac.Source
---@field name string
---@field files string[]
---@field fields string[]
---@field grid integer[]
---@field axes { name: string, size: integer, kind: string, wraps: boolean, range: string, coordinates?: ac.Tensor }[]
---@field step string
---@field layout ac.Layout
---@field weights? ac.Tensor
---@field parts { by: "time"|"trajectory"|"folder", train: integer, valid: integer, test: integer }
---@field length fun(self: ac.Source, trajectory?: integer): integer
---@field read fun(self: ac.Source, trajectory?: integer, first?: integer, last?: integer): ac.Tensor
---@operator len: integer

---@class ac.Dataset
---@field [integer] ac.Record
---@operator len: integer

---@class ac.Context
---@field cond? ac.Tensor
---@field noise? ac.Tensor
---@field start? ac.Tensor
---@field time? ac.Tensor

---@class ac.Processor
---@field options table
---@field device string
---@field parameter_count integer
---@field map fun(self: ac.Processor, x: ac.Tensor, context?: ac.Context): ac.Tensor
---@field loss fun(self: ac.Processor, x: ac.Tensor, y: ac.Tensor, context?: ac.Context): ac.Tensor, ac.Tensor
---@field parameters fun(self: ac.Processor): table<string, ac.Tensor>
---@field load fun(self: ac.Processor, path: string): ac.Processor
---@field save fun(self: ac.Processor, path: string)

---@class ac.Encoder
---@field options table
---@field parameters fun(self: ac.Encoder): table<string, ac.Tensor>
---@field load fun(self: ac.Encoder, path: string): ac.Encoder
---@field save fun(self: ac.Encoder, path: string, options?: { part?: string })

---@class ac.Optimizer
---@field options table
---@field steps integer
---@field step fun(self: ac.Optimizer, options?: { lr?: number, clip?: number }): number
---@field zero_grad fun(self: ac.Optimizer)

---@class ac.Model
---@field architecture { encoder: table, processor: table, residual: boolean, bounds?: table|false }
---@field layout ac.Layout
---@field statistics table<string, ac.Tensor>
---@field calibration? { levels: number[], members: integer, leads: integer, margins: ac.Tensor, inflation: ac.Tensor }
---@field processor ac.Processor
---@field encoder ac.Encoder
---@field device string
---@field parameter_count integer
---@field parameters fun(self: ac.Model): table<string, ac.Tensor>
---@field encode fun(self: ac.Model, batch: ac.Record): ac.Record
---@field decode fun(self: ac.Model, latent: ac.Tensor, encoded?: ac.Record): ac.Tensor
---@field rollout fun(self: ac.Model, batch: ac.Record, options?: table): ac.Tensor
---@field stream fun(self: ac.Model, batch: ac.Record, options?: table): fun(): integer?, ac.Tensor?
---@field save fun(self: ac.Model, path: string)
