! Makes each call of the Fortran module on the checkpoint that test_embedding.lua gives, and prints the results.
program every_call
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use autocast
  implicit none
  type(autocast_model) :: model
  type(autocast_ensemble) :: ensemble
  character(4096) :: checkpoint
  real(real32) :: frames(1, 4, 2, 2) = 280, field(1, 4, 2) = 100, forecast(1, 4, 2, 2)
  integer :: frame, status

  call get_command_argument(1, checkpoint)
  status = model%load("absent.h5")
  print "(i0, 1x, a)", status, autocast_error()
  call check(model%load(checkpoint, "cpu"))
  print "(2a)", "version ", autocast_version()
  print "(*(g0, :, 1x))", "grid", model%grid(), model%north_first()
  print "(*(g0, :, 1x))", "frames", model%inputs(), model%outputs(), nint(model%time_step())
  print "(*(g0, :, 1x))", "state", model%fields(AUTOCAST_STATE), model%field_name(AUTOCAST_STATE, 1), &
    model%field_units(AUTOCAST_STATE, 1)
  print "(*(g0, :, 1x))", "others", model%field_name(AUTOCAST_FORCINGS, 1), model%field_name(AUTOCAST_CLOCKS, 1), &
    model%field_name(AUTOCAST_CONSTANTS, 1), model%fields(AUTOCAST_SCALARS)

  call check(ensemble%create(model, 2, 1))
  status = ensemble%set_scalars([1.0_real32])
  print "(i0, 1x, a)", status, autocast_error()
  call check(ensemble%set_grid([4, 2]))
  status = ensemble%set_constants(frames)
  print "(i0, 1x, a)", status, autocast_error()
  call check(ensemble%set_constants(field))
  call check(ensemble%set_perturbation("", 0.0_real64))
  call check(ensemble%set_perturbation("gaussian", 0.1_real64))
  status = ensemble%start(reshape(frames, [2, 4, 2, 1]), "2020-01-01T06:00")
  print "(i0, 1x, a)", status, autocast_error()
  call check(ensemble%start(frames, "2020-01-01T06:00"))
  do frame = 1, 3
    call check(ensemble%force(field))
  end do
  call check(ensemble%step(forecast))
  print "(*(g0, :, 1x))", "forecast", all(abs(forecast - 280) < 50), &
    any(abs(forecast(:, :, :, 1) - forecast(:, :, :, 2)) > 0)
  call try_coordinates()
  call ensemble%free()
  call model%free()

contains

  ! The forecast from frames that have north first and start at the date line is the same at the same places.
  subroutine try_coordinates()
    real(real64) :: lon(8), lat(6), latitudes(8, 6), longitudes(8, 6)
    real(real32) :: usual(1, 8, 6, 2), first(1, 8, 6), second(1, 8, 6)
    integer :: i
    call check(model%coordinates(1, lon))
    call check(model%coordinates(2, lat))
    call check(model%places(latitudes, longitudes))
    print "(*(g0, :, 1x))", "axes", model%axis_name(1), model%axis_name(2), nint(lon(8)), nint(lat(6)), &
      nint(longitudes(2, 1)), nint(latitudes(1, 2))
    usual = reshape([(280 + mod(i*i, 7), i=1, size(usual))], shape(usual))
    call check(ensemble%create(model, 1, 1))
    call one_step(usual, first)
    call check(ensemble%create(model, 1, 1))
    status = ensemble%set_coordinates(2, lat - 75)
    print "(i0, 1x, a)", status, autocast_error()
    call check(ensemble%set_coordinates(1, lon - 180))
    call check(ensemble%set_coordinates(2, lat(6:1:-1)))
    call one_step(cshift(usual(:, :, 6:1:-1, :), 4, 2), second)
    print "(*(g0, :, 1x))", "reordered", maxval(abs(second - cshift(first(:, :, 6:1:-1), 4, 2))) <= 0
    call check(ensemble%allow_other_grid(.true.))
    call check(ensemble%set_places(latitudes - 75, longitudes))
  end subroutine

  subroutine one_step(given, next)
    real(real32), intent(in) :: given(:, :, :, :)
    real(real32), intent(out) :: next(:, :, :)
    integer :: i
    call check(ensemble%set_constants(given(:, :, :, 1) - 180))
    call check(ensemble%start(given, "2020-01-01T06:00"))
    do i = 1, 3
      call check(ensemble%force(given(:, :, :, 2) - 180))
    end do
    call check(ensemble%step(next))
  end subroutine

  subroutine check(result)
    integer, intent(in) :: result
    if (result /= AUTOCAST_OK) error stop autocast_error()
  end subroutine

end program
