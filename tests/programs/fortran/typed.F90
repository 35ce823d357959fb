! What a program takes from the module mpi_f08 beside messages, in a form that every MPI compiles.
module callbacks
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  integer :: errors_seen = 0
contains
  subroutine subtract(in, inout, length, datatype)
    type(c_ptr), value :: in, inout
    integer :: length
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    if (datatype /= MPI_INTEGER) error stop 'the datatype of a reduction'
    call c_f_pointer(in, left, [length])
    call c_f_pointer(inout, right, [length])
    right = left - right
  end subroutine

  subroutine note_error(comm, code)
    type(MPI_Comm) :: comm
    integer :: code
    if (comm == MPI_COMM_SELF .and. code /= MPI_SUCCESS) errors_seen = errors_seen + 1
  end subroutine
end module

program typed
  use callbacks
  implicit none
  integer :: rank, peer, length
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: version
  type(MPI_Comm) :: parent

  call MPI_Init()
  call MPI_Comm_get_parent(parent)
  if (parent /= MPI_COMM_NULL) then
    call child
  else
    call PMPI_Comm_rank(MPI_COMM_WORLD, rank)
    peer = 1 - rank
    call messages
    call sentinels
    call arrays_of_handles
    call user_functions
    call module_procedures
    call files
    call children
    call MPI_Get_library_version(version, length)
    if (rank == 0) print '(2a)', 'ran on ', version(1:7)
  end if
  call MPI_Finalize()

contains

  subroutine check(condition, what)
    logical :: condition
    character(len=*) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine messages
    integer, asynchronous :: got(3)
    integer, target, save :: space(1000)
    integer :: row(2, 3), count, indices(2)
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: statuses(2)
    type(c_ptr) :: detached
    requests(1) = MPI_REQUEST_NULL
    row = rank
    row(2, :) = [4, 5, 6]
    call MPI_Buffer_attach(space, 4000)
    call MPI_Irecv(got, 3, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2))
    call MPI_Bsend(row(2, :), 3, MPI_INTEGER, peer, 5, MPI_COMM_WORLD)
    call MPI_Waitsome(2, requests, count, indices, statuses)
    call check(count == 1 .and. indices(1) == 2 .and. requests(2) == MPI_REQUEST_NULL, 'indices')
    call MPI_Get_count(statuses(1), MPI_INTEGER, count)
    call check(statuses(1)%MPI_SOURCE == peer .and. statuses(1)%MPI_TAG == 5 .and. count == 3, 'status')
    call check(all(got == [4, 5, 6]), 'a row')
    call MPI_Buffer_detach(detached, count)
    call check(c_associated(detached, c_loc(space)) .and. count == 4000, 'a detached buffer')
    call check(MPI_Wtick() > 0 .and. MPI_Wtick() < 1, 'functions')
  end subroutine

  subroutine sentinels
    integer, volatile :: value
    integer(MPI_ADDRESS_KIND) :: address(1)
    integer :: sources, destinations
    logical :: is_weighted
    type(MPI_Datatype) :: absolute
    type(MPI_Comm) :: graph
    value = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call check(value == 3, 'MPI_IN_PLACE')
    value = rank
    call MPI_Get_address(value, address(1))
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute)
    call MPI_Type_commit(absolute)
    call MPI_Sendrecv_replace(MPI_BOTTOM, 1, absolute, peer, 7, peer, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call check(value == peer .and. MPI_STATUS_IGNORE%MPI_TAG == 0, 'MPI_BOTTOM and MPI_STATUS_IGNORE')
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [peer], MPI_UNWEIGHTED, 1, [peer], MPI_UNWEIGHTED, &
        MPI_INFO_NULL, .false., graph)
    call MPI_Dist_graph_neighbors_count(graph, sources, destinations, is_weighted)
    call check(sources == 1 .and. .not. is_weighted, 'MPI_UNWEIGHTED')
    call MPI_Neighbor_alltoallw([rank + 7], [1], [0_MPI_ADDRESS_KIND], [MPI_INTEGER], &
        value, [1], [0_MPI_ADDRESS_KIND], [MPI_INTEGER], graph)
    call check(value == peer + 7, 'datatypes for neighbours')
  end subroutine

  subroutine arrays_of_handles
    integer :: got(2), integers(3)
    integer(MPI_ADDRESS_KIND) :: addresses(2)
    type(MPI_Datatype) :: pair, parts(3)
    call MPI_Alltoallw([rank, rank], [1, 1], [0, 4], [MPI_INTEGER, MPI_INTEGER], &
        got, [1, 1], [0, 4], [MPI_INTEGER, MPI_INTEGER], MPI_COMM_WORLD)
    call check(all(got == [0, 1]), 'datatypes for peers')
    addresses = [0, 8]
    call MPI_Type_create_struct(2, [1, 1], addresses, [MPI_DOUBLE_INT, MPI_REAL], pair)
    parts = MPI_BYTE
    call MPI_Type_get_contents(pair, 3, 2, 3, integers, addresses, parts)
    call check(parts(1) == MPI_DOUBLE_INT .and. parts(2) == MPI_REAL .and. parts(3) == MPI_BYTE, 'contents')
    call MPI_Type_free(pair)
    call check(pair == MPI_DATATYPE_NULL, 'a freed handle')
  end subroutine

  subroutine user_functions
    integer(MPI_ADDRESS_KIND) :: attribute
    integer :: value, key, code
    logical :: found
    type(MPI_Op) :: op
    type(MPI_Comm) :: copy
    type(MPI_Errhandler) :: handler
    value = 10 + 3 * rank
    call MPI_Op_create(subtract, .false., op)
    call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INTEGER, op, MPI_COMM_WORLD)
    call check(value == -3, 'a reduction of our own')
    call MPI_Comm_create_errhandler(note_error, handler)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler)
    call MPI_Send(value, 1, MPI_INTEGER, 5, 0, MPI_COMM_SELF, code)
    call check(code == MPI_ERR_RANK .and. errors_seen == 1, 'an error handler of our own')
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 42_MPI_ADDRESS_KIND)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy)
    call MPI_Comm_get_attr(copy, key, attribute, found)
    call check(found .and. attribute == 42, 'MPI_COMM_DUP_FN')
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, attribute, found)
    call check(found .and. attribute == 2**28 - 1, 'a predefined attribute')
    call MPI_Comm_free(copy)
  end subroutine

  subroutine module_procedures
    class(*), allocatable :: handle, status
    complex(8) :: numbers(2, 2)
    integer :: bytes, code
    call MPI_Sizeof(numbers, bytes, code)
    call check(bytes == 16 .and. code == MPI_SUCCESS, 'MPI_Sizeof')
    allocate(handle, source=MPI_COMM_SELF)
    allocate(status, source=MPI_STATUS_IGNORE)
    call check(storage_size(handle) == 32 .and. .not. same_type_as(handle, status), 'polymorphic variables')
    call check(MPI_COMM_SELF == MPI_COMM_SELF .and. MPI_COMM_SELF /= MPI_COMM_WORLD, 'comparisons')
  end subroutine

  subroutine files
    type(MPI_File) :: file
    integer :: both(2)
    call MPI_File_open(MPI_COMM_WORLD, 'ranks.dat  ', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
    call MPI_File_write_at_all(file, 4_MPI_OFFSET_KIND * rank, rank + 20, 1, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_sync(file)
    call MPI_Barrier(MPI_COMM_WORLD)
    call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, both, 2, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_close(file)
    call check(all(both == [20, 21]) .and. file == MPI_FILE_NULL, 'a file')
  end subroutine

  subroutine children
    character(len=1000) :: commands(2)
    character(len=5) :: arguments(2, 2), word
    type(MPI_Comm) :: others
    call get_command_argument(0, commands(1))
    commands(2) = commands(1)
    arguments = reshape(['one  ', 'two  ', '     ', '     '], [2, 2])
    call MPI_Comm_spawn_multiple(2, commands, arguments, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, &
        MPI_COMM_WORLD, others, MPI_ERRCODES_IGNORE)
    call MPI_Recv(word, 5, MPI_CHARACTER, rank, 0, others, MPI_STATUS_IGNORE)
    call check(word == arguments(rank + 1, 1), 'the arguments of a spawn')
    call MPI_Comm_disconnect(others)
  end subroutine

  subroutine child
    character(len=5) :: word
    call get_command_argument(1, word)
    call PMPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Ssend(word, 5, MPI_CHARACTER, rank, 0, parent)
    call MPI_Comm_disconnect(parent)
  end subroutine
end program
