! Arrays and their sections on the device of the test component "faulting".
program device
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  integer, parameter :: n = 3000
  integer, target, volatile :: sent(4, n), received(4, n)
  integer, pointer, asynchronous :: from(:, :), to(:, :)
  integer :: rank, peer, i
  type(MPI_Request) :: requests(2)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  peer = 1 - rank
  sent = reshape([(10 * i + rank, i = 1, 4 * n)], [4, n])
  call c_f_pointer(on_device(c_loc(sent)), from, [4, n])
  call c_f_pointer(on_device(c_loc(received)), to, [4, n])

  call MPI_Allreduce(from, to, 4 * n, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD)
  if (any(received /= sent - rank + 1)) error stop 'whole arrays'

  received = -1
  call MPI_Irecv(to(2, :), n, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Isend(from(3, n:1:-1), n, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  if (any(received(2, :) /= sent(3, n:1:-1) - rank + peer)) error stop 'a message between sections'

  call MPI_Allreduce(from(1:3:2, :), to(3:4, :), 2 * n, MPI_INTEGER, MPI_MIN, MPI_COMM_WORLD)
  if (any(received(3:4, :) /= sent(1:3:2, :) - rank)) error stop 'a reduction of sections'
  if (any(received(1, :) /= -1)) error stop 'the gaps'
  call MPI_Finalize()

contains

  type(c_ptr) function on_device(host)
    type(c_ptr), intent(in) :: host
    on_device = transfer(transfer(host, 0_c_intptr_t) + 2_c_intptr_t**52, host)
  end function
end program
