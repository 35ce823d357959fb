//! Finds where the program has made a call, for hooks. No entry point does anything for it.
//!
//! An `anchor` is the address of a variable in one of the library's frames of that call.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ops::{ControlFlow, Range};
use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use tessera_runtime::stack::{self, Frame};

use crate::{PerWorker, Worker};

static OWN_CODE: LazyLock<Range<usize>> = LazyLock::new(stack::own_code);

/// One way through the library's frames, from an anchor out to the program. Frames have fixed sizes,
/// so while their return addresses are the same, the program's lies at the same distance too.
struct Way {
    /// The distance of each of the library's return addresses from the anchor, and its value.
    inner: Vec<(usize, usize)>,
    outermost: usize,
    /// What unwinding has found there. Any other value is checked by unwinding again.
    callers: FxHashSet<usize>,
}

/// Fills `room` with the program's return addresses, innermost first, and says how many there are.
pub fn all(anchor: usize, room: &mut [usize]) -> usize {
    let mut count = 0;
    stack::walk(|frame| {
        if count > 0 || is_programs(frame, anchor) {
            let Some(place) = room.get_mut(count) else { return ControlFlow::Break(()) };
            (*place, count) = (frame.address, count + 1);
        }
        ControlFlow::Continue(())
    });
    count
}

/// The first of those, with no unwinding once it is known. `procedure` is any small number that
/// tells procedures apart.
///
/// # Safety
/// The anchor is on this thread's stack, and is always the same variable of the same function.
#[inline]
pub unsafe fn innermost(worker: &Worker, procedure: usize, anchor: usize) -> Option<usize> {
    static WAYS: PerWorker<RefCell<Vec<Vec<Way>>>> = PerWorker::new();
    let mut ways = WAYS.get_or_default(worker).borrow_mut();
    let follow = |way: &Way| {
        // SAFETY: each word lies in a frame that the words before it have shown to be there.
        let read = |distance| unsafe { read_word(anchor + distance) };
        let is_it = way.inner.iter().all(|&(distance, address)| read(distance) == address);
        is_it.then(|| read(way.outermost)).filter(|caller| way.callers.contains(caller))
    };
    let known = ways.get(procedure).and_then(|ways| ways.iter().find_map(follow));
    known.or_else(|| {
        let len = ways.len().max(procedure + 1);
        ways.resize_with(len, Vec::new);
        learn(&mut ways[procedure], anchor)
    })
}

#[cold]
fn learn(ways: &mut Vec<Way>, anchor: usize) -> Option<usize> {
    let (mut inner, mut found, mut is_regular) = (Vec::new(), None, true);
    stack::walk(|frame| {
        if frame.stack_pointer <= anchor {
            return ControlFlow::Continue(());
        }
        // A call pushes its return address on x86. Where it does not, every call is unwound.
        let place = frame.stack_pointer - size_of::<usize>();
        // SAFETY: it is the top word of a frame of this thread.
        is_regular &= unsafe { read_word(place) } == frame.address;
        let step = (place.wrapping_sub(anchor), frame.address);
        if is_programs(frame, anchor) {
            found = Some(step);
            return ControlFlow::Break(());
        }
        inner.push(step);
        ControlFlow::Continue(())
    });
    let (outermost, caller) = found?;
    match ways.iter_mut().find(|way| way.inner == inner && way.outermost == outermost) {
        _ if !is_regular => {}
        Some(way) => _ = way.callers.insert(caller),
        None => ways.push(Way { inner, outermost, callers: [caller].into_iter().collect() }),
    }
    Some(caller)
}

fn is_programs(frame: Frame, anchor: usize) -> bool {
    frame.stack_pointer > anchor && !OWN_CODE.contains(&frame.address)
}

/// It is assembly, since the word belongs to no variable. In a build with a sanitizer, whose frames are
/// realigned, it may be padding, and then matches no return address.
///
/// # Safety
/// The address is in this thread's stack.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn read_word(address: usize) -> usize {
    let word;
    // SAFETY: the caller vouches for it.
    unsafe {
        std::arch::asm!("mov {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
}

/// Other processors' calls push no return address.
#[cfg(not(target_arch = "x86_64"))]
unsafe fn read_word(_address: usize) -> usize {
    0
}
