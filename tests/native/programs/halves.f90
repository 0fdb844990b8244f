! Each half of four ranks solves its own 2 x 2 system, a row to a rank, and runs a task of its own.
module callbacks
  use, intrinsic :: iso_c_binding
  use hetrun, only: hetrun_context
  implicit none
  integer :: calls = 0
contains
  subroutine monitor(iteration, residual, data) bind(C)
    integer(c_int), value :: iteration
    real(c_double), value :: residual
    type(c_ptr), value :: data
    if (iteration == calls .and. residual <= 1) calls = calls + 1
  end subroutine

  integer(c_int) function twice(context) bind(C)
    type(hetrun_context), intent(in) :: context
    type(c_ptr), pointer :: buffer
    real(c_double), pointer :: x
    call c_f_pointer(context%buffers, buffer)
    call c_f_pointer(buffer, x)
    x = 2*x
    twice = 0
  end function
end module

program halves
  use callbacks
  use hetrun
  use hetsolve
  use mpi
  implicit none
  integer :: world_rank, rank, half, own, error
  type(c_ptr) :: solver, runtime
  type(hetsolve_report) :: report
  type(hetrun_access), target :: access
  real(c_double), target :: x(1) = 0

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, world_rank, error)
  half = world_rank/2
  rank = mod(world_rank, 2)
  call MPI_Comm_split(MPI_COMM_WORLD, half, rank, own, error)

  call check(hetsolve_create_comm(1, 0, own, solver))
  call check(hetsolve_set_matrix64(solver, 1, [1_c_int64_t, 3_c_int64_t], [1 + rank, 2 - rank], &
                                   [3d0 + half, 1d0], 1))
  call check(hetsolve_set_preconditioner(solver, HETSOLVE_ILU))
  call check(hetsolve_set_restart(solver, 2))
  call check(hetsolve_set_monitor(solver, c_funloc(monitor), c_null_ptr))
  call check(hetsolve_solve(solver, HETSOLVE_GMRES, 1d-12, 0, [(3d0 + half)*(1 + rank) + 2 - rank], &
                            x, report))
  call check(hetsolve_last_reason(solver) - HETSOLVE_REASON_CONVERGED)
  call check(calls - 1 - report%iterations)
  call hetsolve_destroy(solver)

  call check(hetrun_create_comm(1, 0, own, runtime))
  call check(hetrun_register(runtime, c_loc(x), c_sizeof(x), access%handle))
  access%mode = HETRUN_READ_WRITE
  call check(hetrun_submit(runtime, hetrun_task(c_null_ptr, c_funloc(twice), c_null_funptr, &
                                                c_loc(access), 1, 1, c_null_ptr, 0)))
  call check(hetrun_allreduce(access%handle, HETRUN_SUM))
  call check(hetrun_destroy(runtime))
  print '(f8.6)', x
  call MPI_Finalize(error)
contains
  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status /= 0) error stop 1
  end subroutine
end program
