! Rank 1 dies, and the others recover. Define WITH_F08, WITH_MODULE or neither.
program survive
#if defined(WITH_F08)
  use mpi_f08
  use mpi_f08_ext
  implicit none
  type(MPI_Comm), asynchronous :: shrunk
  type(MPI_Request) :: request
#elif defined(WITH_MODULE)
  use mpi
  use mpi_ext
  implicit none
  integer, asynchronous :: shrunk, request
#else
  implicit none
  include 'mpif.h'
  include 'mpif-ext.h'
  integer, volatile :: shrunk, request
#endif
  integer :: rank, size, flag, class, acknowledged, error, ignored
  integer(MPI_ADDRESS_KIND) :: tolerance
  logical :: is_so

  call MPI_Init(error)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, tolerance, is_so, error)
  call check(is_so .and. tolerance == 1, 1)
  if (rank == 1) call kill(getpid(), 9)

  flag = ior(8, rank)
  call MPIX_Comm_agree(MPI_COMM_WORLD, flag, error)
  call MPI_Error_class(error, class, ignored)
  call check(class == MPIX_ERR_PROC_FAILED .and. flag == 8, 2)
  call MPIX_Comm_ack_failed(MPI_COMM_WORLD, 9, acknowledged, error)
  call PMPIX_Comm_revoke(MPI_COMM_WORLD, error)
  call MPIX_Comm_is_revoked(MPI_COMM_WORLD, is_so, error)
  call check(is_so .and. acknowledged == 1, 3)
  call MPIX_Comm_ishrink(MPI_COMM_WORLD, shrunk, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Comm_size(shrunk, size, error)
  if (rank == 0) print '(i0, a)', size, ' survivors'
  call MPI_Finalize(error)
contains
  subroutine check(holds, number)
    logical, intent(in) :: holds
    integer, intent(in) :: number
    if (.not. holds) call MPI_Abort(MPI_COMM_WORLD, number, ignored)
  end subroutine
end program
