//! Recovers from the death that `pretended_death.c` reports.

use tessera_mpi::{self as mpi, Communicator, ErrorKind, op};

#[mpi::main]
fn main(world: &Communicator) -> mpi::Result<()> {
    let team = world.duplicate()?;
    if let Err(error) = team.agree(true) {
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        return Err(error);
    }
    let pending = team.any_peer().receive_into([0]).start()?.wait();
    assert_eq!(pending.unwrap_err().kind(), ErrorKind::ProcessFailed);
    // The receive that failed has been withdrawn, so it does not take this.
    team.peer(team.rank()).buffered().send(&[5])?;
    assert_eq!(team.any_peer().receive::<i32>()?.0, [5]);

    assert_eq!(team.acknowledge_failures()?, [team.size() - 1]);
    assert_eq!(team.all_reduce(1, op::Sum).unwrap_err().kind(), ErrorKind::ProcessFailed);
    team.revoke()?;
    assert_eq!(team.all_reduce(1, op::Sum).unwrap_err().kind(), ErrorKind::Revoked);
    assert!(team.agree(true)? && !team.agree(team.rank() == 0)?);
    let team = team.shrink()?;
    if world.rank() == 0 {
        println!("{} survivors", team.size());
    }
    Ok(())
}
