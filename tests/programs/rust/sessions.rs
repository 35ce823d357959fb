//! Uses MPI through sessions alone, twice over. With an argument, rank 1 panics.

use futures::executor::block_on;
use tessera_mpi::{Result, Session, op};

fn main() -> Result<()> {
    for _ in 0..2 {
        let world = Session::new()?.communicator("mpi://WORLD", "sessions")?;
        assert!(world.rank() != 1 || std::env::args().len() == 1, "rank 1 gives up");
        let (sum, own) =
            (world.all_reduce_in_place([1], op::Sum).start()?, world.peer(world.rank()));
        let message = futures::future::try_join(own.receive_into([0]).start()?, async {
            own.send_from([7]).await
        });
        let (([seven], _), _) = block_on(message)?;
        println!("{} ranks and {seven}", block_on(sum)?[0]);
    }
    Ok(())
}
