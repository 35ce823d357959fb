use std::fmt::Debug;

use tessera_mpi::{self as mpi, Blocks, Call, Communicator, ErrorKind, Result, op};

use crate::{Particle, fails};

/// Rank 0's block is empty. The elements are arrays, so that they are not MPI's units.
fn run_of(rank: usize) -> Vec<[usize; 2]> {
    vec![[rank, 1]; rank]
}

#[mpi::test(ranks = [1, 3])]
fn lengths_are_worked_out(world: &Communicator) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let (root, all) = (size - 1, Blocks::from_iter((0..size).map(run_of)));
    let is_root = rank == root;
    assert_eq!(world.broadcast(root, is_root.then_some(&all[..]))?, all[..]);
    assert_eq!(world.gather(root, &run_of(rank))?, is_root.then(|| all.clone()));
    assert_eq!(world.scatter(root, is_root.then_some(&all))?, run_of(rank));
    assert_eq!(world.all_gather(&run_of(rank))?, all);
    assert_eq!(world.all_to_all(&all)?, Blocks::from_iter(vec![run_of(rank); size]));
    let sums = vec![[rank * size, size]; rank];
    assert_eq!(world.reduce_scatter(&all, op::Sum)?, sums);
    let add = |a: [usize; 2], b: [usize; 2]| [a[0] + b[0], a[1] + b[1]];
    assert_eq!(world.reduce_scatter(&all, add)?, sums);
    Ok(())
}

#[mpi::test(ranks = 3)]
fn an_empty_slice_of_bytes_is_not_in_place(world: &Communicator) -> Result<()> {
    let own = vec![7_u8; world.rank()];
    assert_eq!(
        world.gather(1, &own)?.map(Blocks::into_inner),
        (world.rank() == 1).then(|| vec![7; 3])
    );
    assert_eq!(world.all_gather::<u8>(&[])?.len(), 0);
    world.all_reduce_into(Vec::<u8>::new(), Vec::new(), op::Sum).run()
}

#[mpi::test(ranks = [1, 3])]
fn serde_values_are_shared(world: &Communicator) -> Result<()> {
    let (rank, all) = (world.rank(), Vec::from_iter((0..world.size()).map(|it| "é".repeat(it))));
    assert_eq!(world.broadcast_value(0, (rank == 0).then(|| all.clone()))?, all);
    assert_eq!(world.gather_value(0, &all[rank])?, (rank == 0).then(|| all.clone()));
    assert_eq!(world.scatter_value(0, (rank == 0).then_some(&all[..]))?, all[rank]);
    assert_eq!(world.all_gather_value(&all[rank])?, all);
    assert_eq!(world.all_to_all_value(&all)?, vec![all[rank].clone(); all.len()]);
    Ok(())
}

#[mpi::test(ranks = 3)]
fn each_operation_gives_its_value(world: &Communicator) -> Result<()> {
    let rank = world.rank();
    let (own, float) = ([6_i8, -3, 4][rank], rank as f32 + 0.5);
    assert_eq!(world.all_reduce(own, op::Sum)?, 7);
    assert_eq!(world.all_reduce(own, op::Product)?, -72);
    assert_eq!(world.all_reduce(own, op::Min)?, -3);
    assert_eq!(world.all_reduce(own, op::BitAnd)?, 4);
    assert_eq!(world.all_reduce(own, op::BitOr)?, -1);
    assert_eq!(world.all_reduce(own, op::BitXor)?, -1);
    assert_eq!(world.reduce(1, [float, -float], op::Max)?, (rank == 1).then_some([2.5, -0.5]));
    assert_eq!(world.scan(own, op::Sum)?, [6, 3, 7][rank]);
    assert_eq!(world.exclusive_scan(own, op::Sum)?, [None, Some(6), Some(3)][rank]);
    Ok(())
}

#[mpi::test(ranks = 3)]
fn closures_reduce_whole_elements_in_the_order_of_ranks(world: &Communicator) -> Result<()> {
    let own = vec![Particle { position: [1.0; 3], id: world.rank() as u32 + 1 }; 20_001];
    // It is associative, since the first position holds the base to the power of the digits.
    let digits = |base: f32| {
        move |a: Particle, b: Particle| {
            let width = b.position[0];
            let id = a.id * base.powi(width as i32) as u32 + b.id;
            Particle { position: [a.position[0] + width; 3], id }
        }
    };
    let decimal = world.all_reduce_in_place(own.clone(), digits(10.0)).start()?;
    let octal = world.all_reduce_in_place(own.clone(), digits(8.0)).start()?;
    assert_eq!(world.scan(own[0], digits(10.0))?.id, [1, 12, 123][world.rank()]);
    assert!(octal.wait()?.iter().all(|it| it.id == 0o123));
    assert!(decimal.wait()?.iter().all(|it| it.id == 123));
    let add = op::Commutative(|a: u128, b: u128| a + b);
    assert_eq!(world.all_reduce(1 << 100, add)?, 3 << 100);
    Ok(())
}

/// Makes a call by blocking, as a request, and twice as a persistent one. Each must give `right`.
#[track_caller]
fn in_each_way<'a, S: Send + 'static, R: Send + 'static + Debug + PartialEq>(
    call: impl Fn() -> Call<'a, (S, R)>,
    right: R,
) {
    call().run().unwrap();
    assert_eq!(call().start().unwrap().wait().unwrap().1, right);
    let mut persistent = call().persist().unwrap().start().unwrap().wait().unwrap();
    assert_eq!(persistent.1, right);
    persistent.run().unwrap();
    assert_eq!(persistent.into_inner().1, right);
}

#[mpi::test]
fn every_collective_can_be_started_and_can_persist(world: &Communicator) -> Result<()> {
    let (rank, sum) = (world.rank(), op::Sum);
    let (own, none) = ([10 * rank + 1, 10 * rank + 2], [0; 2]);
    let cut = |data: [usize; 3]| Blocks::new(data, [1, 2]).unwrap();
    let run = || own[..=rank].to_vec();
    let at_root = |data: [usize; 3]| if rank == 1 { data } else { [0; 3] };

    in_each_way(|| world.gather_into(1, [own[0]], none), [none, [1, 11]][rank]);
    in_each_way(|| world.gather_into(1, run(), cut([0; 3])), cut(at_root([1, 11, 12])));
    in_each_way(|| world.scatter_into(1, own, [0]), [11 + rank]);
    in_each_way(|| world.scatter_into(1, cut([1, 11, 12]), vec![0; rank + 1]), run());
    in_each_way(|| world.all_gather_into([own[0]], none), [1, 11]);
    in_each_way(|| world.all_gather_into(run(), cut([0; 3])), cut([1, 11, 12]));
    in_each_way(|| world.all_to_all_into(own, none), [1 + rank, 11 + rank]);
    let twice = |it: Vec<usize>| Blocks::from_iter([it.clone(), it]);
    in_each_way(|| world.all_to_all_into(cut([1, 11, 12]), twice(vec![0; rank + 1])), twice(run()));
    in_each_way(|| world.reduce_into(1, own, none, sum), [none, [12, 14]][rank]);
    in_each_way(|| world.all_reduce_into(own, none, sum), [12, 14]);
    in_each_way(|| world.all_reduce_into(own, none, |a, b| a * b), [11, 24]);
    in_each_way(|| world.scan_into(own, none, sum), [[1, 2], [12, 14]][rank]);
    in_each_way(|| world.reduce_scatter_into(own, [0], sum), [12 + 2 * rank]);
    let doubled = run().iter().map(|it| 2 * it).collect();
    in_each_way(|| world.reduce_scatter_into(cut([1, 11, 12]), vec![0; rank + 1], sum), doubled);

    let pair = world.graph(&[1 - rank], &[1 - rank])?;
    let (theirs, one) = ([11 - 10 * rank, 12 - 10 * rank], |it| Blocks::new(it, [2]).unwrap());
    in_each_way(|| pair.neighbor_all_gather_into(own, none), theirs);
    in_each_way(|| pair.neighbor_all_gather_into(own, one(none)), one(theirs));
    in_each_way(|| pair.neighbor_all_to_all_into(own, none), theirs);
    in_each_way(|| pair.neighbor_all_to_all_into(one(own), one(none)), one(theirs));

    let before = world.exclusive_scan_into(own, none, sum).start()?.wait()?.1;
    assert!(rank == 0 || before == [1, 2]);
    assert_eq!(world.broadcast_into(1, own).start()?.wait()?, [11, 12]);
    assert_eq!(*world.broadcast_into(1, own).persist()?.start()?.wait()?, [11, 12]);
    world.barrier_call().persist()?.run()?;
    world.barrier_call().start()?.wait()
}

#[mpi::test]
fn wrong_lengths_are_refused_before_the_library_sees_them(world: &Communicator) -> Result<()> {
    let refuses = |result: Result<()>, text| fails(result, ErrorKind::Argument, text);
    let (rank, cut) = (world.rank(), |lens: &[usize]| Blocks::new([0; 4], lens.to_vec()));
    refuses(cut(&[1, usize::MAX]).map(drop), "the buffer 4");
    refuses(world.all_gather_into([1, 2], [0; 3]).run(), "3 elements, and not 2 blocks of 2");
    refuses(world.all_gather_into([1], cut(&[4])?).run(), "1 blocks, where 2 are needed");
    refuses(world.all_gather_into([1], cut(&[2, 2])?).run(), "1 elements, where 2 are needed");
    refuses(world.gather_into(rank, [1, 2], [0; 3]).run(), "not 2 blocks of 2");
    refuses(world.scatter_into(rank, [1], [0]).run(), "not 2 blocks of 1");
    refuses(world.all_to_all_into([1; 4], [0; 2]).run(), "not 2 blocks of 2");
    refuses(world.all_to_all_into([1; 4], cut(&[2, 2])?).run(), "both buffers");
    refuses(world.all_reduce_into([1, 2], [0], op::Sum).run(), "where 2 are needed");
    refuses(world.reduce_into(rank, [1, 2], [0], op::Sum).start().map(drop), "where 2 are needed");
    refuses(world.reduce_scatter_into(cut(&[2, 2])?, [0], op::Sum).run(), "where 2 are needed");
    refuses(world.broadcast_into(2, [0]).run(), "there is no rank 2");
    refuses(world.broadcast::<u8>(rank, None).map(drop), "gave no data");
    Ok(())
}

#[mpi::test]
fn ranks_that_gather_different_types_all_get_an_error(world: &Communicator) -> Result<()> {
    let result = match world.rank() {
        0 => world.all_gather(&[1.0_f64]).map(drop),
        _ => world.all_gather(&[1_u64]).map(drop),
    };
    fails(result, ErrorKind::Type, "another rank gave elements that are not of type");
    world.barrier()
}
