! hetrun for Fortran 2003 and later. hetrun.h describes each function.
!
! The module holds only declarations. Compile this source with your program.
module hetrun
  use, intrinsic :: iso_c_binding, only: c_funptr, c_int, c_ptr, c_size_t
  implicit none

  ! Statuses.
  integer(c_int), parameter :: HETRUN_OK = 0
  integer(c_int), parameter :: HETRUN_ERROR_ARGUMENT = 1
  integer(c_int), parameter :: HETRUN_ERROR_STATE = 2
  integer(c_int), parameter :: HETRUN_ERROR_MEMORY = 3
  integer(c_int), parameter :: HETRUN_ERROR_TASK = 4
  integer(c_int), parameter :: HETRUN_ERROR_CUDA = 5
  integer(c_int), parameter :: HETRUN_ERROR_MPI = 6
  integer(c_int), parameter :: HETRUN_ERROR_SYSTEM = 7

  ! Flags, to be added together.
  integer(c_int), parameter :: HETRUN_CPU_ONLY = 1
  integer(c_int), parameter :: HETRUN_DISTRIBUTED = 2

  ! Access modes.
  integer(c_int), parameter :: HETRUN_READ = 1
  integer(c_int), parameter :: HETRUN_WRITE = 2
  integer(c_int), parameter :: HETRUN_READ_WRITE = 3

  ! Reductions.
  integer(c_int), parameter :: HETRUN_SUM = 0
  integer(c_int), parameter :: HETRUN_MIN = 1
  integer(c_int), parameter :: HETRUN_MAX = 2

  type, bind(C) :: hetrun_info
    integer(c_int) :: threads, gpu, rank, ranks
    type(c_ptr) :: devices
    integer(c_size_t) :: uploads, downloads
  end type

  type, bind(C) :: hetrun_context
    type(c_ptr) :: buffers, arguments
    integer(c_int) :: part, parts
    type(c_ptr) :: stream
  end type

  type, bind(C) :: hetrun_access
    type(c_ptr) :: handle
    integer(c_int) :: mode
  end type

  type, bind(C) :: hetrun_task
    type(c_ptr) :: name
    type(c_funptr) :: cpu, cuda
    type(c_ptr) :: accesses
    integer(c_int) :: access_count, parts
    type(c_ptr) :: arguments
    integer(c_size_t) :: argument_bytes
  end type

  interface
    ! A C string.
    type(c_ptr) function hetrun_last_error() bind(C)
      import
    end function

    integer(c_int) function hetrun_create(threads, flags, runtime) bind(C)
      import
      integer(c_int), value :: threads, flags
      type(c_ptr), intent(out) :: runtime
    end function

    ! With mpi_f08, give comm%MPI_VAL.
    integer(c_int) function hetrun_create_comm(threads, flags, communicator, runtime) bind(C)
      import
      integer(c_int), value :: threads, flags, communicator
      type(c_ptr), intent(out) :: runtime
    end function

    integer(c_int) function hetrun_destroy(runtime) bind(C)
      import
      type(c_ptr), value :: runtime
    end function

    integer(c_int) function hetrun_get_info(runtime, info) bind(C)
      import
      type(c_ptr), value :: runtime
      type(hetrun_info), intent(out) :: info
    end function

    integer(c_int) function hetrun_register(runtime, memory, bytes, handle) bind(C)
      import
      type(c_ptr), value :: runtime, memory
      integer(c_size_t), value :: bytes
      type(c_ptr), intent(out) :: handle
    end function

    integer(c_int) function hetrun_unregister(handle) bind(C)
      import
      type(c_ptr), value :: handle
    end function

    integer(c_int) function hetrun_acquire(handle, mode, memory) bind(C)
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: mode
      type(c_ptr), intent(out) :: memory
    end function

    integer(c_int) function hetrun_release(handle) bind(C)
      import
      type(c_ptr), value :: handle
    end function

    integer(c_int) function hetrun_submit(runtime, task) bind(C)
      import
      type(c_ptr), value :: runtime
      type(hetrun_task), intent(in) :: task
    end function

    integer(c_int) function hetrun_wait(runtime) bind(C)
      import
      type(c_ptr), value :: runtime
    end function

    integer(c_int) function hetrun_send(handle, peer, tag) bind(C)
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: peer, tag
    end function

    integer(c_int) function hetrun_receive(handle, peer, tag) bind(C)
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: peer, tag
    end function

    integer(c_int) function hetrun_allreduce(handle, reduction) bind(C)
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: reduction
    end function
  end interface
end module
