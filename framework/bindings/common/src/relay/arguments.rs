//! Turns Fortran's arguments into C's, and the outputs back.

use std::marker::PhantomData;
use std::ptr;

use smallvec::SmallVec;
use tessera_arguments::constants::UNDEFINED;
use tessera_arguments::{CommId, Kind};
use tessera_engine::Communicator;
use tessera_sdk::Result;

use super::{Extent, Form, MAX_PARAMETERS};
use crate::codec::{Codec, Handle, Int, Keyval, Rank, Wide};
use crate::{Abi, CAbi, Fortran, Pointer, Sentinel, arrays, call, scalars};

pub struct Arguments<'a, A> {
    pub in_c: [Pointer; MAX_PARAMETERS],
    pub unconverted: [Pointer; 3],
    pub(super) given: SmallVec<[Pointer; MAX_PARAMETERS]>,
    /// The lengths of Fortran's strings, and how many of those have been converted.
    pub(super) lengths: &'a [usize],
    pub(super) strings: usize,
    /// What is to be done after the call. These own the memory that `in_c` points to.
    endings: Vec<Box<dyn FnOnce()>>,
    interface: PhantomData<A>,
}

impl<'a, A: CAbi> Arguments<'a, A> {
    pub unsafe fn convert(forms: &[Form], given: &[Pointer], lengths: &'a [usize]) -> Result<Self> {
        let mut arguments = Self {
            in_c: [ptr::null_mut(); _],
            unconverted: [ptr::null_mut(); _],
            given: given.into(),
            lengths,
            strings: 0,
            endings: Vec::new(),
            interface: PhantomData,
        };
        let present = forms.iter().enumerate().filter(|(_, form)| !matches!(form, Form::Absent));
        for (position, (in_c, &form)) in present.enumerate() {
            // SAFETY: the crate's contract.
            arguments.in_c[in_c] = unsafe { arguments.word(form, position, forms)? };
        }
        Ok(arguments)
    }

    /// The last argument comes first, since a staged buffer needs the request.
    pub fn finish(self) {
        self.endings.into_iter().rev().for_each(|ending| ending());
    }

    unsafe fn word(&mut self, form: Form, position: usize, forms: &[Form]) -> Result<Pointer> {
        let given = self.given[position];
        // SAFETY: the form says what Fortran has passed, which lasts until the endings have run.
        unsafe {
            Ok(match form {
                Form::Absent => ptr::null_mut(),
                Form::Int => self.int(position)? as isize as Pointer,
                Form::Wide => scalars::read::<Wide>(given, "a number")? as Pointer,
                Form::Keyval => {
                    let keyval = Keyval::<Fortran<A>>::decode(self.int(position)?);
                    Keyval::<A>::encode(keyval) as isize as Pointer
                }
                Form::Handle(kind) => {
                    let handle = to_c::<A>(kind, self.int(position)?);
                    (if is_int::<A>(kind) { handle as i32 as usize } else { handle }) as Pointer
                }
                Form::Same => given,
                Form::Special(first, second) => Self::address(given, first, second),
                Form::Unconverted => {
                    self.unconverted.rotate_right(1);
                    self.unconverted[0] = given;
                    given
                }
                Form::Section(usage, sentinel) => {
                    let start = self.section(usage, position, forms.get(position + 1))?;
                    Self::address(start, sentinel, Sentinel::Bottom)
                }
                Form::Handles(kind, extent) | Form::NewHandles(kind, extent) => {
                    let Some(len) = self.extent(extent)? else { return Ok(ptr::null_mut()) };
                    let null = A::encode_fortran_handle(kind, kind.null());
                    let handles = arrays::borrow::<i32>(given, len, "handles")?;
                    let handles = match (form, extent) {
                        (Form::Handles(..), _) => handles.to_vec(),
                        // A new handle is null if the call fails.
                        (_, Extent::Fixed(_)) => {
                            given.cast::<i32>().write(null);
                            vec![null]
                        }
                        _ => vec![null; len],
                    };
                    match is_int::<A>(kind) {
                        true => {
                            self.handles(kind, given, handles, |raw| raw as u32, |it| it as usize)
                        }
                        false => self.handles(kind, given, handles, |raw| raw, |it| it),
                    }
                }
                Form::Indices(extent) => self.indices(given, extent)?,
                Form::Addresses(extent) => {
                    let len = self.extent(extent)?.unwrap_or(0);
                    let addresses = arrays::borrow::<i32>(given, len, "addresses")?;
                    self.lend(addresses.iter().map(|&it| i64::from(it)).collect(), |_| ())
                }
                Form::Truncated => {
                    self.lend(vec![0_i64], move |it| given.cast::<i32>().write(it[0] as i32))
                }
                Form::Detached => self.lend(vec![ptr::null_mut()], move |address: &[Pointer]| {
                    given.cast::<Pointer>().write(
                        match A::is(address[0], Sentinel::BufferAutomatic) {
                            true => A::fortran_sentinel(Sentinel::BufferAutomatic),
                            false => address[0],
                        },
                    );
                }),
                Form::Discarded => self.lend(vec![0_usize], |_| ()),
                Form::Text | Form::Label => self.text(given, matches!(form, Form::Label))?,
                Form::Answer(extent) => self.answer(given, extent)?,
                Form::Capacity => self.capacity(position)?,
                Form::ResultLength => self.result_length(given),
                Form::Commands(extent) | Form::Arguments(extent) | Form::ArgumentLists(extent) => {
                    self.spawn_strings(form, given, extent)?
                }
            })
        }
    }

    /// Gives C the address of `values`, and has `ending` look at them after the call.
    pub(super) fn lend<T: 'static>(
        &mut self,
        mut values: Vec<T>,
        ending: impl FnOnce(&[T]) + 'static,
    ) -> Pointer {
        let address = values.as_mut_ptr().cast();
        self.after_call(move || ending(&values));
        address
    }

    pub(super) fn after_call(&mut self, ending: impl FnOnce() + 'static) {
        self.endings.push(Box::new(ending));
    }

    pub(super) unsafe fn int(&self, position: impl Into<usize>) -> Result<i32> {
        // SAFETY: the caller names an integer.
        unsafe { scalars::read::<Int>(self.given[position.into()], "an integer") }
    }

    fn address(given: Pointer, first: Sentinel, second: Sentinel) -> Pointer {
        [first, second]
            .into_iter()
            .find(|&it| Fortran::<A>::is(given, it))
            .map_or(given, A::sentinel)
    }

    /// Lends C its own form of the handles. Those that it changes go back to `given`.
    unsafe fn handles<T: Copy + PartialEq + 'static>(
        &mut self,
        kind: Kind,
        given: Pointer,
        handles: Vec<i32>,
        narrow: fn(usize) -> T,
        widen: fn(T) -> usize,
    ) -> Pointer {
        let in_c = move |handle| narrow(to_c::<A>(kind, handle));
        self.lend(handles.iter().copied().map(in_c).collect(), move |after| {
            for (index, (&after, before)) in after.iter().zip(handles).enumerate() {
                if after != in_c(before) {
                    let handle =
                        A::encode_fortran_handle(kind, A::decode_handle(kind, widen(after)));
                    // SAFETY: Fortran's array is as long as C's.
                    unsafe { given.cast::<i32>().add(index).write(handle) };
                }
            }
        })
    }

    unsafe fn indices(&mut self, given: Pointer, extent: Extent) -> Result<Pointer> {
        let count = if let Extent::Of(count) = extent {
            Some(self.given[usize::from(count)])
        } else {
            None
        };
        // SAFETY: both are outputs, and the function writes as many indices as it counts.
        unsafe {
            // A call that fails early writes neither.
            scalars::write::<Int>(count.unwrap_or(given), UNDEFINED, "index")?;
            self.after_call(move || {
                for element in 0..count.map_or(1, |count| scalars::read_or::<Int>(count, 0)) {
                    let index = &mut *given.cast::<i32>().add(element as usize);
                    *index += i32::from(*index >= 0);
                }
            });
        }
        Ok(given)
    }

    /// Nothing, where the argument is not significant.
    pub(super) unsafe fn extent(&self, extent: Extent) -> Result<Option<usize>> {
        // SAFETY: the extent names arguments of these types.
        unsafe {
            let count = |position| arrays::length(self.int(position)?.into(), "count");
            let communicator = |position| {
                call::require_running()?;
                let handle = Handle::<Fortran<A>, CommId>::decode(self.int(position)?);
                call::enter::<Communicator>(handle, "comm")
            };
            let neighbours = |position| -> Result<_> {
                let communicator = communicator(position)?;
                Ok(communicator.topology().map(|it| it.neighbours(communicator.rank())))
            };
            Ok(match extent {
                Extent::Fixed(len) => Some(len.into()),
                Extent::Of(position) => Some(count(position)?),
                Extent::OfWide(position) => {
                    let len = scalars::read::<Wide>(self.given[usize::from(position)], "count")?;
                    Some(arrays::length(len, "count")?)
                }
                Extent::PeersUnlessInPlace(_) if A::is(self.in_c[0], Sentinel::InPlace) => None,
                Extent::Peers(comm) | Extent::PeersUnlessInPlace(comm) => {
                    Some(communicator(comm)?.peer_count())
                }
                Extent::Sources(comm) => neighbours(comm)?.map(|it| it.sources.len()),
                Extent::Destinations(comm) => neighbours(comm)?.map(|it| it.destinations.len()),
                Extent::AtRoot { count: position, root, comm } => {
                    let root = Rank::<Fortran<A>>::decode(self.int(root)?);
                    let is_root = usize::try_from(root) == Ok(communicator(comm)?.rank());
                    is_root.then(|| position.map_or(Ok(1), count)).transpose()?
                }
            })
        }
    }
}

fn to_c<A: CAbi>(kind: Kind, handle: i32) -> usize {
    A::encode_handle(kind, A::decode_fortran_handle(kind, handle))
}

/// Whether C has an integer for such a handle, and not a pointer.
fn is_int<A: CAbi>(kind: Kind) -> bool {
    let size = if kind == Kind::File { size_of::<A::File>() } else { size_of::<A::Handle>() };
    size == size_of::<i32>()
}
