//! The last rank dies, and the others recover.

use tessera_mpi::{self as mpi, Communicator, ErrorKind, op};

#[mpi::main]
fn main(world: &Communicator) -> mpi::Result<()> {
    let team = world.duplicate()?;
    if team.rank() == team.size() - 1 {
        std::process::abort();
    }
    let pending = team.any_peer().receive_into([0]).start()?.wait();
    assert_eq!(pending.unwrap_err().kind(), ErrorKind::ProcessFailed);
    assert_eq!(team.acknowledge_failures()?, [team.size() - 1]);
    // The receive that failed has been withdrawn, so it does not take this.
    team.peer(team.rank()).buffered().send(&[5])?;
    assert_eq!(team.any_peer().receive::<i32>()?.0, [5]);

    assert_eq!(team.all_reduce(1, op::Sum).unwrap_err().kind(), ErrorKind::ProcessFailed);
    assert!(team.agree(true)?);
    team.revoke()?;
    assert_eq!(team.all_reduce(1, op::Sum).unwrap_err().kind(), ErrorKind::Revoked);
    assert!(!team.agree(team.rank() == 0)?);
    let team = team.shrink()?;
    if world.rank() == 0 {
        println!("{} survivors", team.size());
    }
    Ok(())
}
