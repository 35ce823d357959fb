! The interfaces whose handles are integers: mpif.h, or with -DUSE_MODULE the module mpi.
program integers
#ifdef USE_MODULE
  use mpi
#endif
  implicit none
#ifndef USE_MODULE
  include 'mpif.h'
#endif
  integer :: rank, peer, e
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: version

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  peer = 1 - rank
  call messages
  call sentinels
  call strings
  call attributes
  call MPI_Get_library_version(version, peer, e)
  if (rank == 0) print '(2a)', 'ran on ', version(1:7)
  call MPI_Finalize(e)

contains

  subroutine check(condition, what)
    logical :: condition
    character(len=*) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine messages
    integer :: requests(2), statuses(MPI_STATUS_SIZE, 2), got(3), index, count
    requests(1) = MPI_REQUEST_NULL
    call MPI_Irecv(got, 3, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2), e)
    call MPI_Send([rank, 8], 2, MPI_INTEGER, peer, 5, MPI_COMM_WORLD, e)
    call MPI_Waitany(2, requests, index, statuses(:, 2), e)
    call MPI_Get_count(statuses(:, 2), MPI_INTEGER, count, e)
    call check(index == 2 .and. requests(2) == MPI_REQUEST_NULL, 'indices count from one')
    call check(statuses(MPI_SOURCE, 2) == peer .and. statuses(MPI_TAG, 2) == 5 .and. count == 2, 'status')
    call MPI_Waitall(2, requests, statuses, e)
    call check(statuses(MPI_TAG, 2) == MPI_ANY_TAG, 'arrays of statuses')
    call check(MPI_Wtick() > 0 .and. MPI_Wtick() < 1, 'functions')
  end subroutine

  subroutine sentinels
    integer, volatile :: value
    integer :: op, absolute
    integer(MPI_ADDRESS_KIND) :: address(1)
    external subtract
    value = 10 + 3 * rank
    call MPI_Op_create(subtract, .false., op, e)
    call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INTEGER, op, MPI_COMM_WORLD, e)
    call check(value == -3, 'MPI_IN_PLACE and a reduction of our own')

    value = rank
    call MPI_Get_address(value, address(1), e)
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, e)
    call MPI_Type_commit(absolute, e)
    call MPI_Sendrecv_replace(MPI_BOTTOM, 1, absolute, peer, 0, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    call check(value == peer, 'MPI_BOTTOM')
    call check(all(MPI_STATUS_IGNORE == 0), 'MPI_STATUS_IGNORE')
  end subroutine

  subroutine strings
    character(len=12) :: text
    integer :: info, length
    logical :: found
    call MPI_Comm_set_name(MPI_COMM_SELF, ' one two  ', e)
    text = repeat('#', 12)
    call MPI_Comm_get_name(MPI_COMM_SELF, text, length, e)
    call check(text == ' one two' .and. length == 8, 'names keep leading blanks')
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  key ', '  value ', e)
    length = 3
    call MPI_Info_get_string(info, 'key', length, text, found, e)
    call check(found .and. text == 'val' .and. length == 5, 'info values lose blanks at both ends')
    call MPI_Info_free(info, e)
  end subroutine

  subroutine attributes
    integer(MPI_ADDRESS_KIND), parameter :: large = 2_MPI_ADDRESS_KIND**40
    integer(MPI_ADDRESS_KIND) :: value
    integer :: added, kept, copy
    logical :: found
    external add_state
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, e)
    call check(found .and. value == 2**28 - 1, 'a predefined attribute is an integer')
    call MPI_Comm_create_keyval(add_state, MPI_COMM_NULL_DELETE_FN, added, 5_MPI_ADDRESS_KIND, e)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, kept, large, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, added, large, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, kept, large, e)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
    call MPI_Comm_get_attr(copy, added, value, found, e)
    call check(found .and. value == large + 5, 'a copy callback of our own')
    call MPI_Comm_get_attr(copy, kept, value, found, e)
    call check(found .and. value == large, 'MPI_COMM_DUP_FN')
    call MPI_Comm_free(copy, e)
  end subroutine
end program

subroutine subtract(in, inout, length, datatype)
  integer :: length, datatype, in(length), inout(length)
  inout = in - inout
end subroutine

subroutine add_state(comm, keyval, state, old, new, flag, e)
  integer :: comm, keyval, e
  integer(8) :: state, old, new
  logical :: flag
  new = old + state
  flag = .true.
  e = 0
end subroutine
