//! The ring under `loom`, which tries the orders in which its atomic operations can be seen.

use loom::thread;

use super::*;

const BULK_SIZE: usize = 512;
/// Each one more takes many times as long. `LOOM_MAX_PREEMPTIONS` overrides it.
const PREEMPTIONS: usize = 1;

#[test]
fn short_frames_arrive_once_and_in_order() {
    model(|| exchange(0, &[8, 0, INLINE, 1, 17]));
}

#[test]
fn long_frames_wait_for_room_and_skip_the_end() {
    model(|| exchange(0, &[128, 41, 128, 128, 100]));
}

#[test]
fn positions_wrap() {
    model(|| exchange(u32::MAX - 2, &[8, 128, 8, 128, 128]));
}

#[test]
fn a_reply_slot_keeps_its_place_among_the_frames_of_both_rings() {
    model(|| conversation(0, 8, "ssrrsr", "srsrsr"));
}

#[test]
fn the_stamps_of_a_reply_slot_wrap() {
    model(|| conversation((1 << 30) - 1, 8, "ssrrsr", "srsrsr"));
    model(|| conversation(u32::MAX, 8, "ssrrsr", "srsrsr"));
}

/// Each side starts with one, so some frames take the bulk area.
#[test]
fn blocks_change_hands_by_reply_slot_and_by_ring() {
    model(|| conversation(0, 100, "ssrrsr", "srsrsr"));
    model(|| conversation(0, 100, "srrrss", "rsssrr"));
}

/// A producer that a drained ring refused would wait for ever.
#[test]
fn a_drained_ring_has_room_for_any_frame() {
    const LENS: [usize; 3] = [8, 64, BULK_SIZE / 4];
    for mut choices in 0..LENS.len().pow(6) {
        let lens = [(); 6].map(|()| (LENS[choices % LENS.len()], choices /= LENS.len()).0);
        loom::model(move || {
            let storage = Storage::new(0);
            let (producer, consumer) = (Producer::new(storage.0), Consumer::new(storage.0, true));
            for (number, len) in lens.into_iter().enumerate() {
                assert!(try_send(&producer, number, len), "{lens:?}");
                assert_frame(try_receive(&consumer).unwrap(), number, len);
            }
        });
    }
}

#[test]
fn a_ring_serves_another_producer_after_its_last_report() {
    loom::model(|| {
        let storage = Storage::new(0);
        for _ in 0..3 {
            let (producer, consumer) = (Producer::new(storage.0), Consumer::new(storage.0, true));
            assert!(!consumer.has_frame());
            for (number, len) in [8, 100, 100].into_iter().enumerate() {
                assert!(try_send(&producer, number, len));
                assert_frame(try_receive(&consumer).unwrap(), number, len);
            }
            consumer.report();
        }
    });
}

fn model(test: fn()) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(PREEMPTIONS);
    model.check(test);
}

fn exchange(first_position: u32, lens: &'static [usize]) {
    let storage = Storage::new(first_position);
    let (producer, consumer) = (Producer::new(storage.0), Consumer::new(storage.0, true));
    let sender = thread::spawn(move || {
        for (number, &len) in lens.iter().enumerate() {
            while !try_send(&producer, number, len) {
                thread::yield_now();
            }
        }
    });
    for (number, &len) in lens.iter().enumerate() {
        assert_frame(receive(&consumer), number, len);
    }
    sender.join().unwrap();
    assert!(!consumer.has_frame());
}

fn conversation(
    first_position: u32,
    len: usize,
    first_script: &'static str,
    second_script: &'static str,
) {
    let (there, back) = (Storage::new(first_position), Storage::new(first_position));
    let ends = |out: &Storage, from: &Storage, holds_reply_slot| {
        let (producer, consumer) = (Producer::new(out.0), Consumer::new(from.0, true));
        consumer.blocks.adopt(&producer, 1);
        if holds_reply_slot {
            consumer.reply_slot.adopt(&producer);
        }
        (producer, consumer)
    };
    let (first, second) = (ends(&there, &back, true), ends(&back, &there, false));
    let other = thread::spawn(move || converse(second, len, second_script));
    converse(first, len, first_script);
    other.join().unwrap();
}

/// Sends for each `s` of the script, by reply slot and block if it can, and receives for each `r`.
fn converse((producer, consumer): (Producer, Consumer), len: usize, script: &str) {
    let (mut sent, mut received) = (0, 0);
    for step in script.chars() {
        if step == 'r' {
            assert_frame(receive(&consumer), received, len);
            received += 1;
            continue;
        }
        let (header, payload) = (Header(sent, !0), vec![sent as u8 + 1; len]);
        let Consumer { reply_slot, blocks, .. } = &consumer;
        match (blocks.next(len).filter(|_| len > INLINE), reply_slot.is_held()) {
            (Some(block), _) => {
                block.room.write(&payload);
                consumer.pass_block(&producer, header, len);
            }
            (None, _) if len > INLINE => assert!(try_send(&producer, sent as usize, len)),
            (None, true) => consumer.pass_reply_slot(&producer, header, Span::of(&payload)),
            (None, false) => assert!(producer.send_inline(header, Span::of(&payload))),
        }
        sent += 1;
    }
}

fn receive(consumer: &Consumer) -> Frame<'_> {
    loop {
        match try_receive(consumer) {
            Some(frame) => return frame,
            None => thread::yield_now(),
        }
    }
}

fn try_send(producer: &Producer, number: usize, len: usize) -> bool {
    let Some(room) = producer.reserve(len) else { return false };
    room.write(&vec![number as u8 + 1; len]);
    producer.commit(Header(number as u64, !0), len, true);
    true
}

fn try_receive(consumer: &Consumer) -> Option<Frame<'_>> {
    match consumer.take_quickly() {
        Taken::Nothing => None,
        Taken::Frame(frame) => Some(frame),
        Taken::NotQuickly => consumer.take(|| ()),
    }
}

fn assert_frame(frame: Frame<'_>, number: usize, len: usize) {
    assert_eq!(frame.header, Header(number as u64, !0));
    assert_eq!(frame.payload.to_vec(), vec![number as u8 + 1; len]);
}

/// An empty ring on the heap, as a last lap that ended at some position would leave it.
struct Storage(Memory);

impl Storage {
    fn new(position: u32) -> Self {
        let slots = std::array::from_fn(|index| {
            let next_frame = position.wrapping_add((index as u32).wrapping_sub(position) % SLOTS);
            slot(next_frame.wrapping_sub(SLOTS - 1))
        });
        let bulk_position = position.wrapping_mul(LINE as u32);
        let report = Alone(AtomicU64::new(u64::from(position) | u64::from(bulk_position) << 32));
        let ring = NonNull::from(Box::leak(Box::new(Ring {
            slots,
            _margin: [MaybeUninit::uninit(); _],
            report,
            reply_slot: Alone(slot(0)),
        })));
        // SAFETY: both are freed only when the storage is dropped, after the test's ends.
        Self(unsafe {
            Memory::new(ring, Box::into_raw(Box::new([0u8; AREAS * BULK_SIZE])).cast(), BULK_SIZE)
        })
    }
}

fn slot(stamp: u32) -> Slot {
    let body = Body {
        header: Header(0, 0),
        payload: Payload { place: Place::Bulk { start: 0, wants_soiling: true } },
    };
    Slot { stamp: AtomicU32::new(stamp), len: UnsafeCell::new(0), body: UnsafeCell::new(body) }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: `new` leaked these boxes.
        unsafe {
            drop(Box::from_raw(self.0.ring.as_ptr()));
            drop(Box::from_raw(self.0.bulk.cast::<[u8; AREAS * BULK_SIZE]>()));
        }
    }
}
