//! Reads a call's arguments from its words, with the standard ABI's values.

use std::cell::Cell;
use std::ffi::c_int;
use std::rc::Rc;
use std::sync::Arc;

use tessera_arguments::constants::{DISPLACEMENT_CURRENT, ROOT, SUCCESS, UNDEFINED};
use tessera_arguments::{Address, CommId, DatatypeId, GroupId, Kind, WinId};
use tessera_engine::topology::Topology;
use tessera_engine::{Communicator, Datatype, Group, Object, Worker, WorkerObject};
use tessera_procedures::Window;
use tessera_sdk::hook::{Peer, Status};
use tessera_sdk::{ErrorClass, ProcessId};

use super::Dialect;
use super::description::{
    Description, Extent, Flow, Form, Plain, Positions, Significance, constants,
};
use super::room::StatusRoom;
use crate::fortran::Section;
use crate::text::Chars;
use crate::{Family, Pointer, Sentinel};

/// The arguments of a call that is going on. Its methods are those of
/// [`Arguments`](tessera_sdk::hook::Arguments).
pub struct Reader<'a> {
    /// The hooks' own. They learn nothing of the objects of any other.
    pub worker: &'static Worker,
    dialect: &'static Dialect,
    pub description: &'static Description,
    /// The crate's contract holds for each pointer among them.
    pub words: &'a [Cell<usize>],
    plain: Plain,
    phase: Cell<Phase>,
    pub ignores_status: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Begun,
    Failed,
    Succeeded,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn new(
        worker: &'static Worker,
        dialect: &'static Dialect,
        description: &'static Description,
        words: &'a [Cell<usize>],
    ) -> Self {
        let plain = if dialect.is_standard_c { description.plain } else { Plain::default() };
        let (phase, ignores_status) = (Cell::new(Phase::Begun), Cell::new(false));
        Self { worker, dialect, description, words, plain, phase, ignores_status }
    }

    /// Puts `room` in the place of `MPI_STATUS_IGNORE`, so that hooks learn what was received.
    #[inline(always)]
    pub fn keep_if_ignored(&self, status: usize, room: &StatusRoom) {
        let word = self.word(status).filter(|word| self.dialect.is_ignored(word.get() as Pointer));
        let Some(word) = word else { return };
        self.ignores_status.set(true);
        let place = match self.description.rows[status].extent {
            Extent::Of(count) | Extent::Prefix { room: count, .. } => {
                room.for_array(self.count(count).unwrap_or(0))
            }
            _ => Some(room.for_one()),
        };
        word.set(place.map_or(word.get(), <*mut _>::expose_provenance));
    }

    /// Notes that the call has returned `code`, and gives its class if that is an error.
    #[inline(always)]
    pub fn end_with(&self, code: c_int) -> Option<ErrorClass> {
        if code == SUCCESS {
            self.phase.set(Phase::Succeeded);
            return None;
        }
        std::hint::cold_path();
        self.phase.set(Phase::Failed);
        Some(ErrorClass((self.dialect.decode_constant)(Family::ErrorCode, code)))
    }

    #[inline]
    pub fn length(&self, parameter: usize) -> Option<usize> {
        let row = self.description.rows.get(parameter)?;
        let is_written = match (row.form, row.flow, self.phase.get()) {
            (Form::Buffer, ..) | (_, Flow::In | Flow::InOut, _) | (.., Phase::Succeeded) => true,
            // Some may have succeeded, where a call completes several requests.
            (Form::Status, ..) | (_, Flow::Set, _) => self.phase.get() == Phase::Failed,
            _ => false,
        };
        let is_always = matches!(row.significance, Significance::Always);
        if !is_written || !(is_always || self.is_significant(row.significance)) {
            return None;
        }
        match row.extent {
            Extent::Scalar => Some(1),
            Extent::Of(length) => self.count(length),
            Extent::Unknown => None,
            Extent::Prefix { used, room } => Some(self.count(used)?.min(self.count(room)?)),
            extent => self.length_by_communicator(extent),
        }
    }

    #[inline(always)]
    pub fn integer(&self, parameter: usize, element: usize) -> Option<i64> {
        match self.plain(self.plain.all, parameter) {
            Some(value) if element == 0 => Some(value.into()),
            _ => self.decoded_integer(parameter, element),
        }
    }

    /// An argument among `set` that is in its word as it is. A profile asks for little else.
    #[inline(always)]
    fn plain(&self, set: Positions, parameter: usize) -> Option<u32> {
        self.words.get(parameter).filter(|_| set.contains(parameter))?.get().try_into().ok()
    }

    #[inline(never)]
    fn decoded_integer(&self, parameter: usize, element: usize) -> Option<i64> {
        let row = self.description.rows.get(parameter)?;
        if !row.is_by_value || self.dialect.is_fortran || element != 0 {
            return self.integer_by_address(parameter, element);
        }
        Some(self.decode(row.form, self.words.get(parameter)?.get() as i64))
    }

    #[inline(never)]
    fn integer_by_address(&self, parameter: usize, element: usize) -> Option<i64> {
        let (row, dialect) = (self.description.rows.get(parameter)?, self.dialect);
        let size = match row.form {
            Form::Opaque | Form::Text | Form::Status => return None,
            Form::Buffer => {
                let address = self.address(parameter)?.0.addr();
                return (!is_on_device(address)).then_some(address as i64);
            }
            Form::Handle(kind) => dialect.size_of_handle(kind),
            Form::Wide | Form::ViewOffset => size_of::<i64>(),
            Form::WideInC if !dialect.is_fortran => size_of::<i64>(),
            _ => size_of::<i32>(),
        };
        Some(self.decode(row.form, self.load(parameter, element, size)?))
    }

    #[inline]
    fn decode(&self, form: Form, raw: i64) -> i64 {
        let dialect = self.dialect;
        match form {
            Form::Handle(kind) if dialect.size_of_handle(kind) == size_of::<i32>() => {
                (dialect.decode_handle)(kind, raw as u32 as usize).into()
            }
            Form::Handle(kind) => (dialect.decode_handle)(kind, raw as usize).into(),
            Form::Constant(family) => (dialect.decode_constant)(family, raw as i32).into(),
            Form::Logical => (raw != 0).into(),
            Form::Index if dialect.is_fortran && raw > 0 => raw - 1,
            Form::ViewOffset if raw == dialect.displacement_current => DISPLACEMENT_CURRENT,
            _ => raw,
        }
    }

    pub fn name(&self, parameter: usize, element: usize) -> Option<String> {
        let (value, form) =
            (self.integer(parameter, element)?, self.description.rows[parameter].form);
        if let Some((name, _)) = constants(form).find(|&(_, constant)| constant == value) {
            return Some(name.into());
        }
        let name = match form {
            Form::Buffer if self.address(parameter)?.is_in_place() => "MPI_IN_PLACE".into(),
            Form::Buffer if self.address(parameter)?.is_automatic() => {
                "MPI_BUFFER_AUTOMATIC".into()
            }
            Form::Handle(Kind::Comm) => self.with_communicator(parameter, |it| it.name().get())?,
            Form::Handle(Kind::Datatype) => {
                self.with_datatype(parameter, element, |it| it.name.get())?
            }
            Form::Handle(Kind::Win) => {
                Window::table().find(self.worker, WinId(value as u32))?.name.get()
            }
            Form::Constant(Family::Amode | Family::Assert) => {
                let bits: Vec<_> = constants(form).filter(|(_, bit)| value & bit != 0).collect();
                let is_whole = bits.iter().map(|(_, bit)| bit).sum::<i64>() == value;
                let names: Vec<_> = bits.into_iter().map(|(name, _)| name).collect();
                is_whole.then(|| names.join("|"))?
            }
            _ if value == UNDEFINED.into() => "MPI_UNDEFINED".into(),
            _ => return None,
        };
        (!name.is_empty()).then_some(name)
    }

    pub fn text(&self, parameter: usize) -> Option<String> {
        let row = self.description.rows.get(parameter).filter(|row| row.form == Form::Text)?;
        let length_word = row.fortran_length_word.filter(|_| self.dialect.is_fortran);
        let fortran_len = length_word.map(|word| self.words[usize::from(word)].get());
        let chars = Chars { pointer: self.place(parameter, 0, 0)?, fortran_len, name: "" };
        // SAFETY: it is a string that the program has given or the call has written.
        Some(String::from_utf8_lossy(unsafe { chars.bytes() }.ok()?).into_owned())
    }

    #[inline(always)]
    pub fn status(&self, parameter: usize, element: usize) -> Option<Status> {
        let row = self.description.rows.get(parameter).filter(|row| row.form == Form::Status)?;
        let is_single = matches!(
            (row.extent, row.significance, self.phase.get()),
            (Extent::Scalar, Significance::Always, Phase::Succeeded)
        );
        if element >= if is_single { 1 } else { self.length(parameter)? } {
            return None;
        }
        // SAFETY: these are the program's statuses, or those that stand in for them.
        unsafe { (self.dialect.read_status)(self.word(parameter)?.get() as Pointer, element) }
    }

    #[inline(always)]
    pub fn datatype_size(&self, parameter: usize, element: usize) -> Option<usize> {
        if let (Some(bits), 0) = (self.plain(self.plain.datatypes, parameter), element)
            && let Ok(datatype) = Datatype::lookup(DatatypeId(bits))
        {
            return datatype.size().try_into().ok();
        }
        self.with_datatype(parameter, element, |datatype| datatype.size().try_into().ok())?
    }

    #[inline(never)]
    pub fn with_datatype<R>(
        &self,
        parameter: usize,
        element: usize,
        look: impl FnOnce(&Datatype) -> R,
    ) -> Option<R> {
        self.description
            .rows
            .get(parameter)
            .filter(|it| it.form == Form::Handle(Kind::Datatype))?;
        let datatype =
            Datatype::lookup(DatatypeId(self.integer(parameter, element)? as u32)).ok()?;
        Some(look(&datatype))
    }

    #[inline(never)]
    pub fn with_communicator<R>(
        &self,
        parameter: usize,
        look: impl FnOnce(&Rc<Communicator>) -> R,
    ) -> Option<R> {
        let bits = self.integer(parameter, 0)? as u32;
        let communicator = match self.description.rows[parameter].form {
            Form::Handle(Kind::Comm) => Communicator::table().find(self.worker, CommId(bits))?,
            Form::Handle(Kind::Win) => {
                Window::table().find(self.worker, WinId(bits))?.communicator.clone()
            }
            _ => return None,
        };
        Some(look(&communicator))
    }

    #[inline(always)]
    pub fn peer(&self, parameter: usize, rank: i64) -> Option<Peer> {
        let peer = move |communicator: &Rc<Communicator>| {
            let rank = usize::try_from(rank).ok().filter(|&it| it < communicator.peer_count())?;
            let process = communicator.peer_group().process(rank);
            Some(Peer { process, context: communicator.peer_context_id(rank) })
        };
        if let Some(bits) = self.plain(self.plain.communicators, parameter)
            && let Some(found) = Communicator::table().find(self.worker, CommId(bits))
        {
            return peer(&found);
        }
        self.with_communicator(parameter, peer)?
    }

    pub fn group_member(&self, parameter: usize, rank: usize) -> Option<ProcessId> {
        let group = Group::lookup(GroupId(self.handle(parameter, Kind::Group)?)).ok()?;
        (rank < group.size()).then(|| group.process(rank))
    }

    pub fn window_base(&self, parameter: usize) -> Option<usize> {
        Some(Window::table().find(self.worker, WinId(self.handle(parameter, Kind::Win)?))?.base())
    }

    fn handle(&self, parameter: usize, kind: Kind) -> Option<u32> {
        self.description.rows.get(parameter).filter(|row| row.form == Form::Handle(kind))?;
        Some(self.integer(parameter, 0)? as u32)
    }

    pub fn has_gaps(&self, parameter: usize) -> bool {
        let descriptor = self.buffer_word(parameter).filter(|_| self.dialect.has_descriptors);
        // SAFETY: every buffer comes as a descriptor in this dialect.
        let section = descriptor.map(|word| unsafe { Section::new(word.get() as Pointer, "") });
        section.and_then(Result::ok).is_some_and(|section| section.require_contiguous().is_err())
    }

    pub fn redirect(&self, parameter: usize, address: *mut u8) -> bool {
        let can_change = !self.dialect.has_descriptors && self.phase.get() == Phase::Begun;
        let word = self.buffer_word(parameter).filter(|_| can_change);
        word.inspect(|word| word.set(address.expose_provenance())).is_some()
    }

    fn buffer_word(&self, parameter: usize) -> Option<&Cell<usize>> {
        self.description.rows.get(parameter).filter(|row| row.form == Form::Buffer)?;
        self.word(parameter)
    }

    /// The word for this parameter, if the language has it.
    #[inline(always)]
    fn word(&self, parameter: usize) -> Option<&Cell<usize>> {
        self.words.get(match self.dialect.is_fortran {
            true => self.description.rows.get(parameter)?.fortran_word?.into(),
            false => parameter,
        })
    }

    #[inline(never)]
    fn count(&self, parameter: u8) -> Option<usize> {
        self.integer(parameter.into(), 0)?.try_into().ok()
    }

    fn load(&self, parameter: usize, element: usize, size: usize) -> Option<i64> {
        let place = self.place(parameter, element, size)?;
        // SAFETY: the element lies inside an argument that is significant.
        Some(unsafe {
            match size {
                4 => place.cast::<i32>().read_unaligned().into(),
                _ => place.cast::<i64>().read_unaligned(),
            }
        })
    }

    /// Where an element of an argument that is passed by address can be read.
    #[inline]
    fn place(&self, parameter: usize, element: usize, size: usize) -> Option<Pointer> {
        let start = self.word(parameter)?.get() as Pointer;
        (element < self.length(parameter)? && !start.is_null())
            .then(|| start.wrapping_byte_add(element * size))
    }

    fn address(&self, parameter: usize) -> Option<Address> {
        let mut start = self.word(parameter)?.get() as Pointer;
        if self.dialect.has_descriptors {
            // SAFETY: every buffer comes as a descriptor in this dialect.
            start = unsafe { Section::start_of(start) };
        }
        let sentinels = [
            (Sentinel::InPlace, Address::IN_PLACE),
            (Sentinel::Bottom, Address::BOTTOM),
            (Sentinel::BufferAutomatic, Address::AUTOMATIC),
        ];
        let sentinel = sentinels.into_iter().find(|&(it, _)| (self.dialect.is_sentinel)(start, it));
        Some(sentinel.map_or(Address(start.cast()), |(_, meaning)| meaning))
    }

    #[inline(never)]
    fn is_significant(&self, significance: Significance) -> bool {
        match significance {
            Significance::Always => true,
            Significance::If(flag) => self.integer(flag.into(), 0) == Some(1),
            Significance::UnlessInPlace(buffer) => {
                self.address(buffer.into()) != Some(Address::IN_PLACE)
            }
            Significance::AtRoot(root) => self.own_communicator().is_some_and(|communicator| {
                let own = if communicator.is_inter() { ROOT } else { communicator.rank() as i32 };
                self.integer(root.into(), 0) == Some(own.into())
            }),
        }
    }

    #[inline(never)]
    fn length_by_communicator(&self, extent: Extent) -> Option<usize> {
        let communicator = self.own_communicator()?;
        let (topology, rank) = (communicator.topology(), communicator.rank());
        match (extent, topology.map(Arc::as_ref)) {
            (Extent::Peers, _) => Some(communicator.peer_count()),
            (Extent::Members, _) => Some(communicator.size()),
            (Extent::Sources, Some(graph)) => Some(graph.neighbours(rank).sources.len()),
            (Extent::Destinations, Some(graph)) => Some(graph.neighbours(rank).destinations.len()),
            (Extent::Dimensions, Some(Topology::Cartesian(grid))) => Some(grid.dimensions.len()),
            _ => None,
        }
    }

    fn own_communicator(&self) -> Option<Rc<Communicator>> {
        self.with_communicator(self.description.communicator?, Rc::clone)
    }
}

/// A hook must not touch an address that cannot be located either.
pub fn is_on_device(address: usize) -> bool {
    tessera_engine::accelerator::is_on_device(address).unwrap_or(true)
}
