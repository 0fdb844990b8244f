! hetsolve for Fortran 2003 and later. hetsolve.h describes each function.
!
! The module holds only declarations, so libhetsolve needs no Fortran runtime. A .mod file suits
! one compiler alone: with any other, compile this source with your program.
module hetsolve
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_funptr, c_int, c_int64_t, c_ptr
  implicit none

  ! Statuses.
  integer(c_int), parameter :: HETSOLVE_OK = 0
  integer(c_int), parameter :: HETSOLVE_NOT_CONVERGED = 1
  integer(c_int), parameter :: HETSOLVE_BREAKDOWN = 2
  integer(c_int), parameter :: HETSOLVE_NAN = 3
  integer(c_int), parameter :: HETSOLVE_ERROR_ARGUMENT = 4
  integer(c_int), parameter :: HETSOLVE_ERROR_MEMORY = 5
  integer(c_int), parameter :: HETSOLVE_ERROR_RUNTIME = 6

  ! Methods.
  integer(c_int), parameter :: HETSOLVE_BICGSTAB = 0
  integer(c_int), parameter :: HETSOLVE_CG = 1
  integer(c_int), parameter :: HETSOLVE_GMRES = 2

  ! Preconditioners.
  integer(c_int), parameter :: HETSOLVE_JACOBI = 0
  integer(c_int), parameter :: HETSOLVE_ILU = 1
  integer(c_int), parameter :: HETSOLVE_IC = 2
  integer(c_int), parameter :: HETSOLVE_NO_PRECONDITIONER = 3

  ! Reasons.
  integer(c_int), parameter :: HETSOLVE_REASON_NONE = 0
  integer(c_int), parameter :: HETSOLVE_REASON_CONVERGED = 1
  integer(c_int), parameter :: HETSOLVE_REASON_LIMIT = 2
  integer(c_int), parameter :: HETSOLVE_REASON_DIVERGED = 3
  integer(c_int), parameter :: HETSOLVE_REASON_STAGNATED = 4
  integer(c_int), parameter :: HETSOLVE_REASON_BREAKDOWN = 5
  integer(c_int), parameter :: HETSOLVE_REASON_NAN = 6

  ! Flags, to be added together.
  integer(c_int), parameter :: HETSOLVE_CPU_ONLY = 1
  integer(c_int), parameter :: HETSOLVE_DISTRIBUTED = 2

  type, bind(C) :: hetsolve_info
    integer(c_int) :: threads, gpu, rank, ranks, ghosts
  end type

  type, bind(C) :: hetsolve_report
    real(c_double) :: residual
    integer(c_int) :: iterations
  end type

  interface
    integer(c_int) function hetsolve_create(threads, flags, solver) bind(C)
      import :: c_int, c_ptr
      integer(c_int), value :: threads, flags
      type(c_ptr), intent(out) :: solver
    end function

    ! With mpi_f08, give comm%MPI_VAL.
    integer(c_int) function hetsolve_create_comm(threads, flags, communicator, solver) bind(C)
      import :: c_int, c_ptr
      integer(c_int), value :: threads, flags, communicator
      type(c_ptr), intent(out) :: solver
    end function

    subroutine hetsolve_destroy(solver) bind(C)
      import :: c_ptr
      type(c_ptr), value :: solver
    end subroutine

    integer(c_int) function hetsolve_get_info(solver, info) bind(C)
      import :: c_int, c_ptr, hetsolve_info
      type(c_ptr), value :: solver
      type(hetsolve_info), intent(out) :: info
    end function

    integer(c_int) function hetsolve_set_matrix(solver, rows, row_start, columns, values, base) &
        bind(C)
      import :: c_double, c_int, c_ptr
      type(c_ptr), value :: solver
      integer(c_int), value :: rows, base
      integer(c_int), intent(in) :: row_start(*), columns(*)
      real(c_double), intent(in) :: values(*)
    end function

    integer(c_int) function hetsolve_set_matrix64(solver, rows, row_start, columns, values, base) &
        bind(C)
      import :: c_double, c_int, c_int64_t, c_ptr
      type(c_ptr), value :: solver
      integer(c_int), value :: rows, base
      integer(c_int64_t), intent(in) :: row_start(*)
      integer(c_int), intent(in) :: columns(*)
      real(c_double), intent(in) :: values(*)
    end function

    integer(c_int) function hetsolve_set_preconditioner(solver, preconditioner) bind(C)
      import :: c_int, c_ptr
      type(c_ptr), value :: solver
      integer(c_int), value :: preconditioner
    end function

    integer(c_int) function hetsolve_set_restart(solver, iterations) bind(C)
      import :: c_int, c_ptr
      type(c_ptr), value :: solver
      integer(c_int), value :: iterations
    end function

    ! `monitor` is c_funloc of a bind(C) subroutine that takes its three arguments by value.
    integer(c_int) function hetsolve_set_monitor(solver, monitor, data) bind(C)
      import :: c_funptr, c_int, c_ptr
      type(c_ptr), value :: solver, data
      type(c_funptr), value :: monitor
    end function

    integer(c_int) function hetsolve_last_reason(solver) bind(C)
      import :: c_int, c_ptr
      type(c_ptr), value :: solver
    end function

    integer(c_int) function hetsolve_solve(solver, method, tolerance, max_iterations, b, x, &
        report) bind(C)
      import :: c_double, c_int, c_ptr, hetsolve_report
      type(c_ptr), value :: solver
      integer(c_int), value :: method, max_iterations
      real(c_double), value :: tolerance
      real(c_double), intent(in) :: b(*)
      real(c_double), intent(inout) :: x(*)
      type(hetsolve_report), intent(out) :: report
    end function

    ! call hetsolve_error_text(text, len(text))
    subroutine hetsolve_error_text(text, length) bind(C)
      import :: c_char, c_int
      character(kind=c_char), intent(out) :: text(*)
      integer(c_int), value :: length
    end subroutine
  end interface
end module
