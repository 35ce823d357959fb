use tessera_mpi::{self as mpi, Blocks, Communicator, ErrorKind, Result, Session, op, raw};

use crate::fails;

#[mpi::test(ranks = 4)]
fn parts_have_the_right_ranks(world: &Communicator) -> Result<()> {
    let rank = world.rank();
    let members = |part: &Communicator| part.all_gather(&[rank]).map(Blocks::into_inner);
    assert_eq!(members(&world.split(rank % 2, 4 - rank)?)?, [rank % 2 + 2, rank % 2]);
    assert_eq!(members(&world.split_by_host()?)?, [0, 1, 2, 3]);
    let subset = world.subset(&[3, 0])?.map(|part| members(&part)).transpose()?;
    assert_eq!(subset, [0, 3].contains(&rank).then(|| vec![3, 0]));
    fails(world.subset(&[1, 1]), ErrorKind::Argument, "twice");
    fails(world.split(usize::MAX, 0), ErrorKind::Argument, "the color");
    Ok(())
}

#[mpi::test(ranks = 3)]
fn a_grids_neighbours_are_those_of_its_collectives(world: &Communicator) -> Result<()> {
    fails(world.grid([2, 0], [true; 2]), ErrorKind::Argument, "cannot fill");
    for periodic in [false, true] {
        let grid = world.grid([1, 0], [false, periodic])?;
        assert_eq!((grid.shape(), grid.coordinates()), ([1, 3], [0, grid.rank()]));
        let neighbors = [grid.neighbors(0), grid.neighbors(1)].concat();
        let ranks = Blocks::from_iter(neighbors.iter().map(|it| it.and_then(|peer| peer.rank())));
        assert_eq!(ranks.len(), if periodic || grid.rank() == 1 { 2 } else { 1 });
        assert_eq!(grid.neighbor_all_gather(&[grid.rank()])?, ranks);
        let echoes = grid.neighbor_all_to_all(&ranks)?;
        assert_eq!(echoes.into_inner(), vec![grid.rank(); ranks.len()]);
        assert_eq!(grid.shifted([0, isize::MIN]).is_some(), periodic);
    }
    Ok(())
}

#[mpi::test(ranks = 3)]
fn a_graph_may_be_lopsided(world: &Communicator) -> Result<()> {
    let is_hub = world.rank() == 0;
    let star = if is_hub { world.graph(&[2, 1], &[]) } else { world.graph(&[], &[0]) }?;
    let right = if is_hub { vec![vec![2, 2], vec![1]] } else { vec![] };
    assert_eq!(
        star.neighbor_all_gather(&vec![star.rank(); star.rank()])?,
        Blocks::from_iter(right)
    );
    Ok(())
}

#[mpi::test]
async fn a_session_lasts_as_long_as_what_came_from_it(_: &Communicator) -> Result<()> {
    let session = Session::new()?;
    assert!(session.communicator("mpi://NOBODY", "test").is_err());
    let all = session.communicator("mpi://WORLD", "test")?;
    drop(session);
    let request = all.all_reduce_in_place([1], op::Sum).start()?;
    drop(all);
    assert_eq!(request.await?, [2]);
    Ok(())
}

#[mpi::test]
#[allow(unsafe_code)]
fn handles_pass_to_and_from_c(world: &Communicator) -> Result<()> {
    let (mut handle, mut size) = (world.split(0, 0)?.into_raw(), 0);
    // SAFETY: the handle is this test's, and the borrower goes before it is freed.
    unsafe {
        assert_eq!(Communicator::borrow_raw(handle)?.all_reduce(1, op::Sum)?, 2);
        assert_eq!((raw::MPI_Comm_size(handle, &mut size), size), (raw::MPI_SUCCESS, 2));
        assert_eq!(raw::MPI_Comm_free(&mut handle), raw::MPI_SUCCESS);
        fails(Communicator::from_raw(handle), ErrorKind::Argument, "MPI_COMM_NULL");

        let (own, other) = (raw::MPI_COMM_SELF, 1 - world.rank() as i32);
        raw::MPI_Intercomm_create(own, 0, world.as_raw(), other, 0, &mut handle);
        fails(Communicator::borrow_raw(handle), ErrorKind::Unsupported, "intercommunicator");
        raw::MPI_Comm_free(&mut handle);
    }
    Ok(())
}
