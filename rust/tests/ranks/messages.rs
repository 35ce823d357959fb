use std::collections::BTreeMap;
use std::thread;

use serde::{Deserialize, Serialize};
use tessera_mpi::{self as mpi, Communicator, ErrorKind, Result};

use crate::{Particle, fails, ring};

#[mpi::test]
fn every_mode_delivers_in_every_way(world: &Communicator) -> Result<()> {
    let other = world.peer(1 - world.rank());
    #[allow(unsafe_code)]
    // SAFETY: a barrier follows the start of each receive.
    let modes = [other, other.synchronous(), other.buffered(), unsafe { other.ready() }];
    for (peer, len) in modes.into_iter().flat_map(|peer| [0, 3, 100_000].map(|len| (peer, len))) {
        let data = Vec::from_iter(0..len);
        let receives = [(); 3].map(|()| other.receive_into(vec![9; len + 1]).start());
        world.barrier()?;
        peer.send(&data)?;
        peer.send_from(data.clone()).start()?.wait()?;
        peer.send_from(data.clone()).persist()?.run()?;
        for receive in receives {
            let (room, status) = receive?.wait()?;
            assert!(room[..status.len] == data && room[len] == 9);
        }
    }
    Ok(())
}

#[mpi::test]
fn a_synchronous_send_waits_for_its_receive(world: &Communicator) -> Result<()> {
    let other = world.peer(1 - world.rank());
    let mut send = other.synchronous().send_from([1]).start()?;
    other.probe::<i32>()?;
    assert!(!send.is_done());
    world.barrier()?;
    assert_eq!(other.receive::<i32>()?.0, [1]);
    send.wait().map(drop)
}

#[mpi::test(ranks = [1, 3])]
fn structs_go_round_a_ring(world: &Communicator) -> Result<()> {
    let (next, previous) = ring(world);
    let of = |rank: usize| [Particle { position: [rank as f32; 3], id: 7 }; 2];
    let mut room = [Particle::default(); 3];
    let status =
        next.tag(4).send_receive(&of(world.rank()), world.any_peer().any_tag(), &mut room)?;
    assert_eq!((Some(status.source), status.tag, status.len), (previous.rank(), 4, 2));
    assert_eq!(room[..2], of(status.source));
    Ok(())
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Setting {
    Flag(bool),
    Table {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
        #[serde(flatten)]
        rest: BTreeMap<String, f64>,
    },
}

#[mpi::test]
fn serde_values_arrive_equal(world: &Communicator) -> Result<()> {
    let table = Setting::Table { note: None, rest: [("ä".into(), f64::INFINITY)].into() };
    let (value, other) =
        ((vec![Setting::Flag(true), table], u128::MAX), world.peer(1 - world.rank()));
    other.buffered().send_value(&value)?;
    assert_eq!(other.receive_value::<(Vec<Setting>, u128)>()?.0, value);
    Ok(())
}

#[mpi::test]
fn a_peer_that_sends_another_type_gives_an_error(world: &Communicator) -> Result<()> {
    let other = world.peer(1 - world.rank());
    if world.rank() == 0 {
        (0..3).try_for_each(|_| other.send(&[1_u8; 12]))?;
        (0..2).try_for_each(|_| other.send(&[1_u8; 100]))?;
        other.send_value("text")?;
        other.send(&[0xc3_u8, 0])?;
        // A string that claims to be 4 GiB long.
        other.send(&[0xdb_u8, 255, 255, 255, 255])?;
        return other.send(&[5_u16]);
    }
    let uneven = "rank 0 sent 12 bytes, which do not make whole elements of 16";
    fails(other.receive::<Particle>(), ErrorKind::Type, uneven);
    fails(other.receive_into([Particle::default(); 2]).run(), ErrorKind::Type, uneven);
    fails(other.receive_into([Particle::default(); 2]).start()?.wait(), ErrorKind::Type, uneven);

    let mut room = [0_u8; 20];
    fails(other.receive_into(&mut room[..10]).run(), ErrorKind::Truncated, "");
    assert_eq!(room[10..], [0; 10]);
    fails(other.receive_into([0_u8; 10]).start()?.wait(), ErrorKind::Truncated, "");

    fails(other.receive_value::<bool>(), ErrorKind::Type, "what rank 0 sent is not a bool");
    fails(other.receive_value::<bool>(), ErrorKind::Type, "longer than a bool");
    fails(other.receive_value::<String>(), ErrorKind::Type, "is not a alloc::string::String");
    assert_eq!(other.receive::<u16>()?.0, [5]);
    Ok(())
}

#[mpi::test(ranks = 1)]
fn bad_ranks_and_tags_are_errors(world: &Communicator) -> Result<()> {
    for rank in [1, 1 << 32, usize::MAX] {
        fails(world.peer(rank).send(&[1]), ErrorKind::Argument, "there is no rank");
        fails(world.peer(rank).receive::<u8>(), ErrorKind::Argument, "there is no rank");
    }
    fails(world.any_peer().send(&[1]), ErrorKind::Argument, "one rank and one tag");
    fails(world.peer(0).any_tag().send(&[1]), ErrorKind::Argument, "one rank and one tag");
    fails(world.peer(0).tag(u32::MAX - 1).receive::<u8>(), ErrorKind::Argument, "tag");
    let other = world.duplicate()?;
    fails(world.peer(0).send_receive(&[1], other.peer(0), &mut [0]), ErrorKind::Argument, "differ");
    Ok(())
}

#[mpi::test]
fn threads_share_a_peer(world: &Communicator) {
    let other = world.peer(1 - world.rank());
    thread::scope(|threads| {
        for tag in 0..4 {
            threads.spawn(move || {
                for turn in 0..20 {
                    other.tag(tag).buffered().send(&vec![tag; turn]).unwrap();
                    assert_eq!(other.tag(tag).receive::<u32>().unwrap().0, vec![tag; turn]);
                }
            });
        }
    });
}

#[mpi::test]
fn partitions_arrive_in_each_round(world: &Communicator) -> Result<()> {
    let other = world.peer(1 - world.rank());
    fails(other.partitioned_sender::<u8>(0, 1), ErrorKind::Argument, "empty");
    if world.rank() == 0 {
        let mut sender = other.partitioned_sender::<[usize; 2]>(4, 100)?;
        return (1..4).try_for_each(|round| {
            sender.round(|parts| {
                for mut part in parts {
                    let value = [round, part.index()];
                    part.fill(value);
                    if part.index() >= 2 {
                        part.ready()?;
                    }
                }
                Ok(())
            })
        });
    }
    let mut receiver = other.partitioned_receiver::<[usize; 2]>(2, 200)?;
    for round in 1..4 {
        let seen = receiver.round(|arrivals| {
            fails(arrivals.get(2), ErrorKind::Argument, "there is no part 2");
            loop {
                if let Some(part) = arrivals.get(1)? {
                    return Ok(part[199]);
                }
            }
        })?;
        assert_eq!(seen, [round, 3]);
        assert!(receiver.iter().enumerate().all(|(index, it)| *it == [round, index / 100]));
    }
    Ok(())
}
