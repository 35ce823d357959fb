! Calls whose arguments Fortran passes in its own way, in one rank.
program arguments
#ifdef F08
  use mpi_f08
  implicit none
  type(MPI_Request) :: requests(2)
#else
  implicit none
  include 'mpif.h'
  integer :: requests(2)
#endif
  integer :: data(4) = 0, index, ierror

  call MPI_Init(ierror)
  call MPI_Comm_set_name(MPI_COMM_SELF, 'alone  ', ierror)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, ierror)
  requests(1) = MPI_REQUEST_NULL
  call MPI_Irecv(data, 4, MPI_INTEGER, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, requests(2), ierror)
  call MPI_Send(data, 4, MPI_INTEGER, 0, 7, MPI_COMM_WORLD, ierror)
  call MPI_Waitany(2, requests, index, MPI_STATUS_IGNORE, ierror)
  if (index /= 2) error stop 'the index is wrong'
  call MPI_Allreduce(MPI_IN_PLACE, data, 4, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, ierror)
  call MPI_Send(data, -1, MPI_INTEGER, 0, 7, MPI_COMM_WORLD, ierror)
  if (ierror /= MPI_ERR_COUNT) error stop 'the error is lost'
  if (MPI_Wtime() <= 0) error stop 'the time is lost'
  call MPI_Finalize(ierror)
end program
