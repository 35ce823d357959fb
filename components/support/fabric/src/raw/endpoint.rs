//! An endpoint, and the objects that it needs.

use std::os::fd::{BorrowedFd, RawFd};
use std::ptr::null_mut;
use std::rc::Rc;

use tessera_sdk::{Result, fail};

use super::collective::Group;
use super::object::{Object, check};
use super::{Capabilities, Provider, leftovers, sys};

/// No provider's name for an endpoint is longer.
const MAX_NAME: usize = 512;
/// `OFI_MR_NOCACHE`, one of the flags that libfabric leaves to its providers.
const VERBS_NO_CACHE: u64 = 1 << 60;

/// An entry in an endpoint's address vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(pub(super) sys::fi_addr_t);

impl Address {
    /// `FI_ADDR_UNSPEC`, which is also `FI_ADDR_NOTAVAIL`.
    pub(super) const NONE: Self = Self(u64::MAX);
}

/// A reliable-datagram endpoint on a domain of its own.
pub struct Endpoint {
    // The fields are closed in this order.
    pub(super) group: Option<Group>,
    pub(super) endpoint: Object<sys::fid_ep>,
    pub(super) completions: Object<sys::fid_cq>,
    pub(super) addresses: Object<sys::fid_av>,
    /// Only collectives have events.
    pub(super) events: Option<Object<sys::fid_eq>>,
    pub(super) domain: Rc<Domain>,
    pub(super) inject_size: Option<usize>,
    /// Whether atomic updates must fetch former values that nobody wants.
    pub(super) always_fetches: bool,
    descriptor: Option<RawFd>,
}

/// What must outlive registered memory.
pub(super) struct Domain {
    pub domain: Object<sys::fid_domain>,
    fabric: Object<sys::fid_fabric>,
    pub memory_modes: u32,
    pub key_size: usize,
    /// The flags for a registration that the provider's cache is to leave alone.
    pub uncached: u64,
    /// Whether a receive that the provider cannot register is lost, where efa would copy it.
    pub needs_registered_receives: bool,
}

impl Endpoint {
    /// `always_register` acts as if the provider wanted local buffers registered.
    pub fn open(provider: &Provider, always_register: bool) -> Result<Self> {
        let domain = Domain::open(provider, always_register)?;
        let (parent, fabric) = (domain.domain.get(), domain.fabric.get());
        let watchable = provider.wakes_sleepers().then(|| domain.queue_with_descriptor());
        let (completions, descriptor) = match watchable.flatten() {
            Some((queue, descriptor)) => (queue, Some(descriptor)),
            None => (domain.queue(sys::fi_wait_obj_FI_WAIT_NONE)?, None),
        };
        // SAFETY: each call opens an object from a parent that is open, with attributes of its own
        // kind.
        let (addresses, events, endpoint) = unsafe {
            let mut table =
                sys::fi_av_attr { type_: sys::fi_av_type_FI_AV_TABLE, ..Default::default() };
            let open_events = || {
                let mut plain = sys::fi_eq_attr::default();
                Object::open(
                    "fi_eq_open",
                    |it| call!(fabric, ops => eq_open(fabric, &raw mut plain, it, null_mut())),
                )
            };
            (
                Object::open(
                    "fi_av_open",
                    |it| call!(parent, ops => av_open(parent, &raw mut table, it, null_mut())),
                )?,
                provider.has(Capabilities::COLLECTIVES).then(open_events).transpose()?,
                Object::open(
                    "fi_endpoint",
                    |it| call!(parent, ops => endpoint(parent, provider.info, it, null_mut())),
                )?,
            )
        };
        endpoint.bind(&addresses, 0)?;
        endpoint.bind(&completions, (sys::FI_TRANSMIT | sys::FI_RECV).into())?;
        if let Some(events) = &events {
            endpoint.bind(events, 0)?;
        }
        endpoint.enable()?;
        // ofi_rxd loses the context of a send with `FI_INJECT`.
        let injects = !provider.is_rxd();
        // shm mixes up the buffers of later atomics after an update that waits for its delivery.
        let always_fetches = provider.name() == "shm";
        let endpoint = Self {
            group: None,
            endpoint,
            completions,
            addresses,
            events,
            domain: Rc::new(domain),
            inject_size: injects.then(|| provider.inject_size()),
            always_fetches,
            descriptor,
        };
        leftovers::remove_at_exit(&endpoint.name()?);
        Ok(endpoint)
    }

    /// What others need to reach it.
    pub fn name(&self) -> Result<Vec<u8>> {
        let (mut name, mut len) = (vec![0u8; MAX_NAME], MAX_NAME);
        let (endpoint, room) = (&self.endpoint, name.as_mut_ptr().cast());
        // SAFETY: the room has that length.
        check("fi_getname", unsafe {
            call!(endpoint.get(), cm => getname(endpoint.fid(), room, &raw mut len))
        })?;
        name.truncate(len);
        Ok(name)
    }

    /// Adds the [name](Self::name) of an endpoint of the same provider to the address vector.
    pub fn insert(&self, name: &[u8]) -> Result<Address> {
        // The provider reads as much as its format has, whatever we were given.
        let mut padded = name.to_vec();
        padded.resize(MAX_NAME + 1, 0);
        let (vector, name, mut address) = (self.addresses.get(), padded.as_ptr(), Address::NONE);
        // SAFETY: there is one name, and room for one address.
        let inserted = unsafe {
            call!(vector, ops => insert(vector, name.cast(), 1, &raw mut address.0, 0, null_mut()))
        };
        check("fi_av_insert", inserted)?;
        if inserted != 1 {
            fail!(OTHER, "fi_av_insert refuses its address");
        }
        Ok(address)
    }

    /// What becomes readable when there is work, if the provider has such a thing.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: the completion queue owns it.
        self.descriptor.map(|descriptor| unsafe { BorrowedFd::borrow_raw(descriptor) })
    }

    /// Prepares the descriptor for a sleep. Returns false if there is work already.
    pub fn arm(&self) -> bool {
        let (fabric, mut queue) = (self.domain.fabric.get(), self.completions.fid());
        // SAFETY: it is a list of one open queue.
        self.descriptor.is_none()
            || unsafe { call!(fabric, ops => trywait(fabric, &raw mut queue, 1)) } == 0
    }
}

impl Domain {
    fn open(provider: &Provider, always_register: bool) -> Result<Self> {
        let info = provider.info;
        // SAFETY: the description is libfabric's own, and each call opens an object.
        let (fabric, domain) = unsafe {
            let fabric = Object::open("fi_fabric", |it| {
                (provider.library.open_fabric)((*info).fabric_attr, it, null_mut()) as isize
            })?;
            let domain = Object::open(
                "fi_domain",
                |it| call!(fabric.get(), ops => domain(fabric.get(), info, it, null_mut())),
            )?;
            (fabric, domain)
        };
        let memory_modes =
            provider.memory_modes() | if always_register { sys::FI_MR_LOCAL } else { 0 };
        Ok(Self {
            domain,
            fabric,
            memory_modes,
            key_size: provider.key_size(),
            uncached: if provider.name().starts_with("verbs") { VERBS_NO_CACHE } else { 0 },
            needs_registered_receives: provider.name() != "efa",
        })
    }

    fn queue_with_descriptor(&self) -> Option<(Object<sys::fid_cq>, RawFd)> {
        let (queue, mut descriptor) = (self.queue(sys::fi_wait_obj_FI_WAIT_FD).ok()?, -1);
        // SAFETY: the wait object of this kind of queue is an `int`.
        let result = unsafe { queue.control(sys::FI_GETWAIT, (&raw mut descriptor).cast()) };
        (result == 0 && descriptor >= 0).then_some((queue, descriptor))
    }

    fn queue(&self, wait_obj: sys::fi_wait_obj) -> Result<Object<sys::fid_cq>> {
        let (domain, format) = (self.domain.get(), sys::fi_cq_format_FI_CQ_FORMAT_TAGGED);
        // The size is the provider's to choose: cxi needs a long queue, and dies if it overflows.
        let mut wanted = sys::fi_cq_attr { format, wait_obj, ..Default::default() };
        // SAFETY: it opens an object from an open domain.
        unsafe {
            Object::open(
                "fi_cq_open",
                |it| call!(domain, ops => cq_open(domain, &raw mut wanted, it, null_mut())),
            )
        }
    }
}
