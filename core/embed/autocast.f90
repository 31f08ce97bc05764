! autocast for simulations, in Fortran 2018. Compile this file with your program, and link libautocast.
!
! autocast.h describes each call. Here, indices count from 1 and axes are in Fortran's order: the channel first, then
! the grid's axes from the last to the first, then the frame or the member. So frames are (state, nx, ny, inputs) for
! data stored as (y, x), and an array of another shape is refused. Functions that can fail return a status, and
! autocast_error() says why.
module autocast
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: autocast_error, autocast_version

  integer, parameter, public :: AUTOCAST_OK = 0, AUTOCAST_FAILED = 1, AUTOCAST_REFUSED = 2
  integer, parameter, public :: AUTOCAST_STATE = 0, AUTOCAST_PREDICTED = 1, AUTOCAST_FORCINGS = 2, &
                                AUTOCAST_CLOCKS = 3, AUTOCAST_CONSTANTS = 4, AUTOCAST_SCALARS = 5

  ! A copy of either type refers to the same thing: free only one of them.
  type, public :: autocast_model
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure :: load, fields, field_name, field_units, grid, north_first, inputs, outputs, time_step
    procedure :: axis_name, coordinates, places
    procedure :: free => free_model
  end type

  type, public :: autocast_ensemble
    type(c_ptr), private :: handle = c_null_ptr
    integer, private :: axes = 0
  contains
    procedure :: create, set_grid, set_constants, set_scalars, set_perturbation, start, force, step
    procedure :: set_coordinates, set_places, allow_other_grid
    procedure :: free => free_ensemble
  end type

  abstract interface
    type(c_ptr) function gives_text() bind(c)
      import
    end function
    subroutine frees(handle) bind(c)
      import
      type(c_ptr), value :: handle
    end subroutine
    integer(c_int) function gives_number(handle) bind(c)
      import
      type(c_ptr), value :: handle
    end function
    type(c_ptr) function describes_field(handle, role, index) bind(c)
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: role, index
    end function
    integer(c_int) function takes_array(handle, values, count) bind(c)
      import
      type(c_ptr), value :: handle, values
      integer(c_size_t), value :: count
    end function
    integer(c_int) function takes_coordinates(handle, axis, values, count) bind(c)
      import
      type(c_ptr), value :: handle, values
      integer(c_int), value :: axis
      integer(c_size_t), value :: count
    end function
    integer(c_int) function takes_places(handle, latitudes, longitudes, count) bind(c)
      import
      type(c_ptr), value :: handle, latitudes, longitudes
      integer(c_size_t), value :: count
    end function
  end interface

  procedure(gives_text), bind(c, name="autocast_error") :: c_error
  procedure(gives_text), bind(c, name="autocast_version") :: c_version
  procedure(frees), bind(c, name="autocast_model_free") :: c_free_model
  procedure(frees), bind(c, name="autocast_ensemble_free") :: c_free_ensemble
  procedure(gives_number), bind(c, name="autocast_model_north_first") :: c_north_first
  procedure(gives_number), bind(c, name="autocast_model_inputs") :: c_inputs
  procedure(gives_number), bind(c, name="autocast_model_outputs") :: c_outputs
  procedure(describes_field), bind(c, name="autocast_model_field_name") :: c_field_name
  procedure(describes_field), bind(c, name="autocast_model_field_units") :: c_field_units
  procedure(takes_array), bind(c, name="autocast_ensemble_set_constants") :: c_set_constants
  procedure(takes_array), bind(c, name="autocast_ensemble_set_scalars") :: c_set_scalars
  procedure(takes_array), bind(c, name="autocast_ensemble_force") :: c_force
  procedure(takes_array), bind(c, name="autocast_ensemble_step") :: c_step
  procedure(takes_coordinates), bind(c, name="autocast_model_coordinates") :: c_coordinates
  procedure(takes_coordinates), bind(c, name="autocast_ensemble_set_coordinates") :: c_set_coordinates
  procedure(takes_places), bind(c, name="autocast_model_places") :: c_places
  procedure(takes_places), bind(c, name="autocast_ensemble_set_places") :: c_set_places

  interface
    type(c_ptr) function c_axis_name(handle, axis) bind(c, name="autocast_model_axis_name")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: axis
    end function
    integer(c_int) function c_allow_other_grid(handle, allow) bind(c, name="autocast_ensemble_allow_other_grid")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: allow
    end function
    integer(c_int) function c_check_shape(handle, role, sizes, axes) bind(c, name="autocast_ensemble_check_shape")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: role, axes
      integer(c_int64_t), intent(in) :: sizes(*)
    end function
    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
    integer(c_int) function c_status() bind(c, name="autocast_status")
      import
    end function
    type(c_ptr) function c_load(checkpoint, device) bind(c, name="autocast_model_load")
      import
      character(kind=c_char), intent(in) :: checkpoint(*)
      character(kind=c_char), intent(in), optional :: device(*)
    end function
    integer(c_int) function c_fields(handle, role) bind(c, name="autocast_model_fields")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: role
    end function
    integer(c_int) function c_grid(handle, sizes) bind(c, name="autocast_model_grid")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), intent(out) :: sizes(3)
    end function
    real(c_double) function c_time_step(handle) bind(c, name="autocast_model_time_step")
      import
      type(c_ptr), value :: handle
    end function
    type(c_ptr) function c_create(model, members, seed) bind(c, name="autocast_ensemble_new")
      import
      type(c_ptr), value :: model
      integer(c_int), value :: members
      integer(c_int64_t), value :: seed
    end function
    integer(c_int) function c_set_grid(handle, sizes, axes) bind(c, name="autocast_ensemble_set_grid")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), intent(in) :: sizes(*)
      integer(c_int), value :: axes
    end function
    integer(c_int) function c_set_perturbation(handle, kind, std) bind(c, name="autocast_ensemble_set_perturbation")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in), optional :: kind(*)
      real(c_double), value :: std
    end function
    integer(c_int) function c_start(handle, frames, count, date) bind(c, name="autocast_ensemble_start")
      import
      type(c_ptr), value :: handle, frames
      integer(c_size_t), value :: count
      character(kind=c_char), intent(in), optional :: date(*)
    end function
  end interface

contains

  ! NULL gives empty text.
  function from_c(pointer) result(text)
    type(c_ptr), intent(in) :: pointer
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    integer :: i
    text = ""
    if (.not. c_associated(pointer)) return
    call c_f_pointer(pointer, letters, [c_length(pointer)])
    text = repeat(" ", size(letters))
    do i = 1, size(letters)
      text(i:i) = letters(i)
    end do
  end function

  pure function to_c(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: to_c
    to_c = trim(text)//c_null_char
  end function

  integer function status_of(handle)
    type(c_ptr), intent(in) :: handle
    status_of = AUTOCAST_OK
    if (.not. c_associated(handle)) status_of = c_status()
  end function

  function autocast_error() result(text)
    character(:), allocatable :: text
    text = from_c(c_error())
  end function

  function autocast_version() result(text)
    character(:), allocatable :: text
    text = from_c(c_version())
  end function

  ! Frees the model that it held before.
  integer function load(model, checkpoint, device)
    class(autocast_model), intent(inout) :: model
    character(*), intent(in) :: checkpoint
    character(*), intent(in), optional :: device
    call model%free()
    if (present(device)) then
      model%handle = c_load(to_c(checkpoint), to_c(device))
    else
      model%handle = c_load(to_c(checkpoint))
    end if
    load = status_of(model%handle)
  end function

  subroutine free_model(model)
    class(autocast_model), intent(inout) :: model
    call c_free_model(model%handle)
    model%handle = c_null_ptr
  end subroutine

  integer function fields(model, role)
    class(autocast_model), intent(in) :: model
    integer, intent(in) :: role
    fields = c_fields(model%handle, int(role, c_int))
  end function

  function field_name(model, role, index) result(text)
    class(autocast_model), intent(in) :: model
    integer, intent(in) :: role, index
    character(:), allocatable :: text
    text = from_c(c_field_name(model%handle, int(role, c_int), int(index - 1, c_int)))
  end function

  function field_units(model, role, index) result(text)
    class(autocast_model), intent(in) :: model
    integer, intent(in) :: role, index
    character(:), allocatable :: text
    text = from_c(c_field_units(model%handle, int(role, c_int), int(index - 1, c_int)))
  end function

  ! A size for each of its 1 to 3 axes, the fastest first.
  function grid(model) result(sizes)
    class(autocast_model), intent(in) :: model
    integer, allocatable :: sizes(:)
    integer(c_int64_t) :: given(3)
    integer :: axes
    axes = c_grid(model%handle, given)
    sizes = int(given(axes:1:-1))
  end function

  ! Axes are counted as grid() gives them.
  function axis_name(model, axis) result(text)
    class(autocast_model), intent(in) :: model
    integer, intent(in) :: axis
    character(:), allocatable :: text
    text = from_c(c_axis_name(model%handle, int(size(model%grid()) - axis, c_int)))
  end function

  integer function coordinates(model, axis, values)
    class(autocast_model), intent(in) :: model
    integer, intent(in) :: axis
    real(c_double), intent(inout), contiguous, target :: values(:)
    integer(c_int) :: in_c
    in_c = int(size(model%grid()) - axis, c_int)
    coordinates = c_coordinates(model%handle, in_c, c_loc(values), size(values, kind=c_size_t))
  end function

  integer function places(model, latitudes, longitudes)
    class(autocast_model), intent(in) :: model
    real(c_double), intent(inout), contiguous, target :: latitudes(..), longitudes(..)
    integer(c_size_t) :: count
    count = min(size(latitudes, kind=c_size_t), size(longitudes, kind=c_size_t))
    places = c_places(model%handle, c_loc(latitudes), c_loc(longitudes), count)
  end function

  logical function north_first(model)
    class(autocast_model), intent(in) :: model
    north_first = c_north_first(model%handle) == 1
  end function

  integer function inputs(model)
    class(autocast_model), intent(in) :: model
    inputs = c_inputs(model%handle)
  end function

  integer function outputs(model)
    class(autocast_model), intent(in) :: model
    outputs = c_outputs(model%handle)
  end function

  real(c_double) function time_step(model)
    class(autocast_model), intent(in) :: model
    time_step = c_time_step(model%handle)
  end function

  ! Frees the ensemble that it held before.
  integer function create(ensemble, model, members, seed)
    class(autocast_ensemble), intent(inout) :: ensemble
    type(autocast_model), intent(in) :: model
    integer, intent(in) :: members, seed
    call ensemble%free()
    ensemble%handle = c_create(model%handle, int(members, c_int), int(seed, c_int64_t))
    create = status_of(ensemble%handle)
    if (create == AUTOCAST_OK) ensemble%axes = size(model%grid())
  end function

  subroutine free_ensemble(ensemble)
    class(autocast_ensemble), intent(inout) :: ensemble
    call c_free_ensemble(ensemble%handle)
    ensemble%handle = c_null_ptr
  end subroutine

  integer function set_grid(ensemble, sizes)
    class(autocast_ensemble), intent(inout) :: ensemble
    integer, intent(in) :: sizes(:)
    set_grid = c_set_grid(ensemble%handle, int(sizes(size(sizes):1:-1), c_int64_t), size(sizes, kind=c_int))
  end function

  integer function set_coordinates(ensemble, axis, values)
    class(autocast_ensemble), intent(inout) :: ensemble
    integer, intent(in) :: axis
    real(c_double), intent(in), contiguous, target :: values(:)
    integer(c_int) :: in_c
    in_c = int(ensemble%axes - axis, c_int)
    set_coordinates = c_set_coordinates(ensemble%handle, in_c, c_loc(values), size(values, kind=c_size_t))
  end function

  integer function set_places(ensemble, latitudes, longitudes)
    class(autocast_ensemble), intent(inout) :: ensemble
    real(c_double), intent(in), contiguous, target :: latitudes(..), longitudes(..)
    integer(c_size_t) :: count
    count = min(size(latitudes, kind=c_size_t), size(longitudes, kind=c_size_t))
    set_places = c_set_places(ensemble%handle, c_loc(latitudes), c_loc(longitudes), count)
  end function

  integer function allow_other_grid(ensemble, allow)
    class(autocast_ensemble), intent(inout) :: ensemble
    logical, intent(in) :: allow
    allow_other_grid = c_allow_other_grid(ensemble%handle, merge(1_c_int, 0_c_int, allow))
  end function

  integer function check_shape(ensemble, role, sizes)
    class(autocast_ensemble), intent(inout) :: ensemble
    integer, intent(in) :: role
    integer(c_int64_t), intent(in) :: sizes(:)
    check_shape = c_check_shape(ensemble%handle, int(role, c_int), sizes(size(sizes):1:-1), size(sizes, kind=c_int))
  end function

  integer function set_constants(ensemble, values)
    class(autocast_ensemble), intent(inout) :: ensemble
    real(c_float), intent(in), contiguous, target :: values(..)
    set_constants = check_shape(ensemble, AUTOCAST_CONSTANTS, shape(values, c_int64_t))
    if (set_constants /= AUTOCAST_OK) return
    set_constants = c_set_constants(ensemble%handle, c_loc(values), size(values, kind=c_size_t))
  end function

  integer function set_scalars(ensemble, values)
    class(autocast_ensemble), intent(inout) :: ensemble
    real(c_float), intent(in), contiguous, target :: values(..)
    set_scalars = check_shape(ensemble, AUTOCAST_SCALARS, shape(values, c_int64_t))
    if (set_scalars /= AUTOCAST_OK) return
    set_scalars = c_set_scalars(ensemble%handle, c_loc(values), size(values, kind=c_size_t))
  end function

  ! An empty kind is none.
  integer function set_perturbation(ensemble, kind, std)
    class(autocast_ensemble), intent(inout) :: ensemble
    character(*), intent(in) :: kind
    real(c_double), intent(in) :: std
    if (len_trim(kind) == 0) then
      set_perturbation = c_set_perturbation(ensemble%handle, std=std)
    else
      set_perturbation = c_set_perturbation(ensemble%handle, to_c(kind), std)
    end if
  end function

  integer function start(ensemble, frames, date)
    class(autocast_ensemble), intent(inout) :: ensemble
    real(c_float), intent(in), contiguous, target :: frames(..)
    character(*), intent(in), optional :: date
    start = check_shape(ensemble, AUTOCAST_STATE, shape(frames, c_int64_t))
    if (start /= AUTOCAST_OK) return
    if (present(date)) then
      start = c_start(ensemble%handle, c_loc(frames), size(frames, kind=c_size_t), to_c(date))
    else
      start = c_start(ensemble%handle, c_loc(frames), size(frames, kind=c_size_t))
    end if
  end function

  integer function force(ensemble, values)
    class(autocast_ensemble), intent(inout) :: ensemble
    real(c_float), intent(in), contiguous, target :: values(..)
    force = check_shape(ensemble, AUTOCAST_FORCINGS, shape(values, c_int64_t))
    if (force /= AUTOCAST_OK) return
    force = c_force(ensemble%handle, c_loc(values), size(values, kind=c_size_t))
  end function

  integer function step(ensemble, forecast)
    class(autocast_ensemble), intent(inout) :: ensemble
    real(c_float), intent(inout), contiguous, target :: forecast(..)
    step = check_shape(ensemble, AUTOCAST_PREDICTED, shape(forecast, c_int64_t))
    if (step /= AUTOCAST_OK) return
    step = c_step(ensemble%handle, c_loc(forecast), size(forecast, kind=c_size_t))
  end function

end module
