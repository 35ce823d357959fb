//! The group in which an endpoint does collectives.

use std::cell::Cell;
use std::ptr::null_mut;

use tessera_sdk::{Result, fail};

use super::object::{Failure, Object, check};
use super::{Address, Arithmetic, Endpoint, sys};

pub(super) struct Group {
    /// Where the provider stores the group. cxi does so only once that has formed.
    place: Box<Cell<*mut sys::fid_mc>>,
    _members: Object<sys::fid_av_set>,
    pub size: usize,
}

impl Group {
    /// `None` until it has formed.
    pub fn address(&self) -> Option<sys::fi_addr_t> {
        // SAFETY: the place holds null, or a group that is open.
        unsafe { self.place.get().as_ref() }.map(|group| group.fi_addr)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if self.address().is_some() {
            // SAFETY: the group is open, and is not used again.
            drop(unsafe { Object::adopt(self.place.get()) });
        }
    }
}

impl Endpoint {
    pub(super) fn join(&mut self, names: &[&[u8]]) -> Result<()> {
        if self.events.is_none() || self.group.is_some() {
            fail!(INTERN, "the endpoint cannot join a group");
        }
        let addresses = names.iter().map(|name| self.insert(name)).collect::<Result<Vec<_>>>()?;
        let size = addresses.len();
        if size == 0 || addresses.iter().zip(0..).any(|(address, rank)| address.0 != rank) {
            fail!(OTHER, "libfabric does not number the members of a group in order");
        }
        let (vector, endpoint) = (self.addresses.get(), self.endpoint.get());
        let mut all = sys::fi_av_set_attr {
            count: size,
            end_addr: size as u64 - 1,
            stride: 1,
            ..Default::default()
        };
        let place = Box::new(Cell::new(null_mut()));
        // SAFETY: each call opens an object from others that are open, and the place stays where it
        // is for as long as the endpoint is polled.
        let members = unsafe {
            let members = Object::open(
                "fi_av_set",
                |it| call!(vector, ops => av_set(vector, &raw mut all, it, null_mut())),
            )?;
            let mut parent = Address::NONE.0;
            let set: *mut sys::fid_av_set = members.get();
            check("fi_av_set_addr", call!(set, ops => addr(set, &raw mut parent)))?;
            let whom = sys::fi_collective_addr { set, coll_addr: parent };
            let (whom, flags) = ((&raw const whom).cast(), sys::FI_COLLECTIVE.into());
            check(
                "fi_join_collective",
                call!(endpoint, cm => join(endpoint, whom, flags, place.as_ptr(), null_mut())),
            )?;
            members
        };
        self.group = Some(Group { place, _members: members, size });
        Ok(())
    }

    /// Whether the group has formed just now. Its queue must be polled meanwhile.
    pub fn has_joined(&self) -> Result<bool> {
        let Some(events) = self.events.as_ref().map(Object::get) else { return Ok(false) };
        let (mut event, mut entry) = (0, sys::fi_eq_entry::default());
        let (room, len) = ((&raw mut entry).cast(), size_of_val(&entry));
        // SAFETY: the room has that length.
        let result = unsafe { call!(events, ops => read(events, &raw mut event, room, len, 0)) };
        match Failure::check(result) {
            Err(Failure::NO_ROOM) => Ok(false),
            Err(Failure(sys::FI_EAVAIL)) => {
                let mut entry = sys::fi_eq_err_entry::default();
                // SAFETY: there is room for one entry, and none is offered for the provider's data.
                let result = unsafe { call!(events, ops => readerr(events, &raw mut entry, 0)) };
                check("fi_eq_readerr", result)?;
                let (failure, code) = (Failure(entry.err.unsigned_abs()), entry.prov_errno);
                fail!(OTHER, "fi_join_collective failed: {failure} (the provider's code is {code})")
            }
            _ => check("fi_join_collective", result).map(|()| event == sys::FI_JOIN_COMPLETE),
        }
    }

    pub fn has_barrier(&self, members: usize) -> bool {
        let (operation, datatype) = (sys::fi_op_FI_NOOP, sys::fi_datatype_FI_VOID);
        self.query(sys::fi_collective_op_FI_BARRIER, operation, datatype, members).is_some()
    }

    /// Whether the provider broadcasts `len` bytes. One that states no limit has none.
    pub fn has_broadcast(&self, len: usize, members: usize) -> bool {
        let (operation, datatype) = (sys::fi_op_FI_NOOP, sys::fi_datatype_FI_UINT8);
        self.query(sys::fi_collective_op_FI_BROADCAST, operation, datatype, members)
            .is_some_and(|most| most == 0 || len <= most)
    }

    /// The most elements of an allreduce, if the provider has it.
    pub fn allreduce_limit(&self, arithmetic: Arithmetic, members: usize) -> Option<usize> {
        let Arithmetic { operation, datatype, .. } = arithmetic;
        self.query(sys::fi_collective_op_FI_ALLREDUCE, operation, datatype, members)
    }

    fn query(
        &self,
        collective: sys::fi_collective_op,
        op: sys::fi_op,
        datatype: sys::fi_datatype,
        members: usize,
    ) -> Option<usize> {
        self.events.as_ref()?;
        let domain = self.domain.domain.get();
        let mut limits = sys::fi_collective_attr { op, datatype, ..Default::default() };
        // SAFETY: the domain is open, and has this entry since it has collectives.
        let result = unsafe {
            call!(domain, ops => query_collective(domain, collective, &raw mut limits, 0))
        };
        (result == 0 && members <= limits.max_members).then_some(limits.datatype_attr.count)
    }
}
