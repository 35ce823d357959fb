! The module mpi_f08: typed handles, large counts and array sections.
program sections
  use mpi_f08
  implicit none
  type particle
    real(8) :: mass
    integer :: id
  end type
  integer :: rank, peer, i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  peer = 1 - rank
  call blocking
  call nonblocking
  call collectives
  call refusals
  call large_counts
  call MPI_Finalize()

contains

  subroutine check(condition, what)
    logical :: condition
    character(len=*) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine blocking
    integer :: matrix(3, 4)
    type(particle), target :: particles(4)
    integer, pointer :: ids(:)
    matrix = reshape([(i, i = 1, 12)], [3, 4])
    call MPI_Allreduce(MPI_IN_PLACE, matrix(2, :), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call check(all(matrix(2, :) == [4, 10, 16, 22]) .and. all(matrix(3, :) == [3, 6, 9, 12]), 'a row')
    particles = particle(1.5, 0)
    ids => particles%id
    call MPI_Allgather([rank + 1, 9], 2, MPI_INTEGER, ids, 2, MPI_INTEGER, MPI_COMM_WORLD)
    call check(all(particles%id == [1, 9, 2, 9]) .and. all(particles%mass == 1.5), 'a component')
  end subroutine

  subroutine nonblocking
    integer, asynchronous :: sent(10), got(4, 3)
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: statuses(2)
    sent = [(i, i = 1, 10)]
    got = 0
    call MPI_Irecv(got(2:3, :), 5, MPI_INTEGER, peer, 3, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(sent(10:1:-2), 5, MPI_INTEGER, peer, 3, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(2, requests, statuses)
    call check(all(reshape(got, [12]) == [0, 10, 8, 0, 0, 6, 4, 0, 0, 2, 0, 0]), 'a reversed stride into a block')
    call MPI_Get_count(statuses(1), MPI_INTEGER, i)
    call check(i == 5 .and. statuses(1)%MPI_TAG == 3 .and. all(requests == MPI_REQUEST_NULL), 'statuses')
  end subroutine

  subroutine collectives
    integer, asynchronous :: sent(6), got(2, 4)
    type(MPI_Request) :: request
    integer :: round
    sent = [(i + 10 * rank, i = 1, 6)]
    got = 0
    call MPI_Iallgather(sent(::3), 2, MPI_INTEGER, got(2, :), 2, MPI_INTEGER, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check(all(got(2, :) == [1, 4, 11, 14]) .and. all(got(1, :) == 0), 'a nonblocking allgather')
    call MPI_Allreduce_init(MPI_IN_PLACE, sent(::2), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, request)
    do round = 1, 2
      sent = round
      call MPI_Start(request)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      call check(all(sent == round * [2, 1, 2, 1, 2, 1]), 'a persistent allreduce')
    end do
    call MPI_Request_free(request)
  end subroutine

  subroutine refusals
    integer, asynchronous :: values(8)
    type(MPI_Request) :: request
    integer :: code
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Irecv(values(::2), 5, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request, code)
    call check(code == MPI_ERR_COUNT, 'more items than the section has')
    call MPI_Precv_init(values(::2), 2, 2_MPI_COUNT_KIND, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, request, code)
    call check(code == MPI_ERR_BUFFER, 'gaps in a partitioned buffer')
  end subroutine

  subroutine large_counts
    type(MPI_Datatype) :: huge_type
    integer(MPI_COUNT_KIND) :: bytes
    call MPI_Type_contiguous(2_MPI_COUNT_KIND**33, MPI_INTEGER, huge_type)
    call MPI_Type_size(huge_type, bytes)
    call MPI_Sizeof(bytes, i)
    call check(bytes == 2_MPI_COUNT_KIND**35 .and. i == 8, 'large counts')
    call MPI_Type_free(huge_type)
  end subroutine
end program
