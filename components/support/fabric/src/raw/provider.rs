//! Asks libfabric what it offers.

use std::ffi::{CStr, c_char};
use std::fmt;
use std::ptr::{null, null_mut};

use tessera_sdk::{Result, fail};

use super::object::check;
use super::{Library, sys};

/// The interfaces that may be asked for. Below 1.18 efa turns off the RDMA of its older cards.
const OLDEST_VERSION: u32 = 1 << 16 | 15;
const WANTED_VERSION: u32 = 1 << 16 | 18;

/// The demands on the registration of remote memory that [`Region`](super::Region) can meet.
const MEMORY_MODES: u32 =
    sys::FI_MR_VIRT_ADDR | sys::FI_MR_ALLOCATED | sys::FI_MR_PROV_KEY | sys::FI_MR_ENDPOINT;

/// What an endpoint can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities(u64);

impl Capabilities {
    pub const NONE: Self = Self(0);
    pub const MESSAGES: Self = Self(sys::FI_MSG as u64);
    pub const TAGS: Self = Self(sys::FI_TAGGED as u64);
    pub const RMA: Self = Self(sys::FI_RMA as u64);
    pub const ATOMICS: Self = Self(sys::FI_ATOMIC as u64);
    pub const COLLECTIVES: Self = Self(sys::FI_COLLECTIVE as u64);
    pub const OTHER_HOSTS: Self = Self(sys::FI_REMOTE_COMM);

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// One way to make a reliable-datagram endpoint: a provider on one of its domains.
pub struct Provider {
    pub(super) library: &'static Library,
    pub(super) info: *mut sys::fi_info,
    /// Those that were asked for, since the provider may list more than it has turned on.
    capabilities: Capabilities,
}

impl Library {
    /// The providers that have `capabilities`, in libfabric's order.
    ///
    /// One that is offered registered local buffers insists on them, and efa then does without its
    /// cache of registrations. So the offer goes only to those that do not answer without it.
    pub fn providers(&'static self, capabilities: Capabilities) -> Result<Vec<Provider>> {
        let mut providers = self.ask(capabilities, MEMORY_MODES)?;
        let mut demanding = self.ask(capabilities, MEMORY_MODES | sys::FI_MR_LOCAL)?;
        demanding.retain(|it| providers.iter().all(|known| known.name() != it.name()));
        providers.append(&mut demanding);
        Ok(providers)
    }

    fn ask(&'static self, capabilities: Capabilities, memory_modes: u32) -> Result<Vec<Provider>> {
        let version = self.version.clamp(OLDEST_VERSION, WANTED_VERSION);
        let own = |info| Provider { library: self, info, capabilities };
        // SAFETY: a copy of nothing is a zeroed description.
        let hints = own(unsafe { (self.copy_info)(null()) });
        if hints.info.is_null() {
            fail!(NO_MEM, "libfabric has no memory");
        }
        let mut next = null_mut();
        // SAFETY: that description has all its parts.
        let result = unsafe {
            let hints = &mut *hints.info;
            hints.caps = capabilities.0 | sys::FI_LOCAL_COMM;
            hints.mode = sys::FI_CONTEXT | sys::FI_CONTEXT2;
            (*hints.ep_attr).type_ = sys::fi_ep_type_FI_EP_RDM;
            (*hints.domain_attr).threading = sys::fi_threading_FI_THREAD_DOMAIN;
            (*hints.domain_attr).resource_mgmt = sys::fi_resource_mgmt_FI_RM_ENABLED;
            (*hints.domain_attr).mr_mode = memory_modes as i32;
            (*hints.tx_attr).msg_order = sys::FI_ORDER_SAS.into();
            (*hints.rx_attr).msg_order = sys::FI_ORDER_SAS.into();
            (self.get_info)(version, null(), null(), 0, hints, &raw mut next)
        };
        if result != -(sys::FI_ENODATA as i32) {
            check("fi_getinfo", result as isize)?;
        }
        let unlink = || {
            // SAFETY: the list is ours, and each entry can be freed alone.
            let entry = unsafe { next.as_mut()? };
            next = std::mem::replace(&mut entry.next, null_mut());
            Some(own(entry))
        };
        // ofi_rxd crashes when a fetching atomic has had to wait in its queue.
        let is_sound = |it: &Provider| !(it.is_rxd() && it.has(Capabilities::ATOMICS));
        Ok(std::iter::from_fn(unlink).filter(is_sound).collect())
    }
}

/// Reads a field of a provider's description.
macro_rules! attribute {
    ($provider:expr, $part:ident.$field:ident) => {{
        let info = $provider.info;
        // SAFETY: a description has all its parts.
        unsafe { (*(*info).$part).$field }
    }};
}

impl Provider {
    /// Its layers, such as `verbs;ofi_rxm`.
    pub fn name(&self) -> &str {
        self.text(attribute!(self, fabric_attr.prov_name))
    }

    /// The card or interface.
    pub fn domain(&self) -> &str {
        self.text(attribute!(self, domain_attr.name))
    }

    /// Whether the two differ in nothing but their cards, which are on one network as far as the
    /// provider can tell.
    pub fn is_like(&self, other: &Self) -> bool {
        self.name() == other.name()
            && self.capabilities == other.capabilities
            && self.fabric() == other.fabric()
            && self.speed() == other.speed()
    }

    fn fabric(&self) -> &str {
        self.text(attribute!(self, fabric_attr.name))
    }

    /// The card's bits per second, or 0 if the provider does not say.
    pub fn speed(&self) -> usize {
        // SAFETY: the description owns its card's attributes, any of which may be missing.
        let link = unsafe { (*self.info).nic.as_ref().and_then(|card| card.link_attr.as_ref()) };
        link.map_or(0, |link| link.speed)
    }

    /// The card's place on the PCI bus, as sysfs spells it.
    pub fn pci_address(&self) -> Option<String> {
        // SAFETY: as above, and the bus's type says what its union holds.
        let sys::fi_pci_attr { domain_id, bus_id, device_id, function_id } = unsafe {
            let bus = (*self.info).nic.as_ref()?.bus_attr.as_ref();
            bus.filter(|bus| bus.bus_type == sys::fi_bus_type_FI_BUS_PCI)?.attr.pci
        };
        Some(format!("{domain_id:04x}:{bus_id:02x}:{device_id:02x}.{function_id:x}"))
    }

    pub fn has(&self, capabilities: Capabilities) -> bool {
        self.capabilities.0 & capabilities.0 == capabilities.0
    }

    /// Whether it keeps a connection to each peer, and refuses work while it has none.
    pub fn has_connections(&self) -> bool {
        self.name() == "tcp" || self.is_rxm()
    }

    /// The most bytes that one read moves. It is a power of two, and at most 1 GiB, which is safe
    /// from providers that count in `int`s.
    pub fn max_read_size(&self) -> usize {
        1 << attribute!(self, ep_attr.max_msg_size).clamp(1, 1 << 30).ilog2()
    }

    /// The same for any other operation.
    pub fn max_size(&self) -> usize {
        // ofi_rxd misplaces the rest of a message of several datagrams if an earlier message finds
        // its receive meanwhile.
        if self.is_rxd() { 1 << self.inject_size().max(1).ilog2() } else { self.max_read_size() }
    }

    /// The most bytes that a send copies at once.
    pub fn inject_size(&self) -> usize {
        attribute!(self, tx_attr.inject_size)
    }

    /// How many receives it holds.
    pub fn receive_depth(&self) -> usize {
        attribute!(self, rx_attr.size)
    }

    /// How many other operations it holds.
    pub fn transmit_depth(&self) -> usize {
        attribute!(self, tx_attr.size)
    }

    /// How many bits of a tag it matches, from the lowest.
    pub fn tag_bits(&self) -> u32 {
        u64::BITS - attribute!(self, ep_attr.mem_tag_format).leading_zeros()
    }

    pub fn is_rxm(&self) -> bool {
        self.name().ends_with("ofi_rxm")
    }

    pub(super) fn is_rxd(&self) -> bool {
        self.name().ends_with("ofi_rxd")
    }

    /// Whether it signals its descriptor while nobody polls. psm3 grants one, but does not.
    pub(super) fn wakes_sleepers(&self) -> bool {
        self.name() != "psm3"
    }

    pub(super) fn memory_modes(&self) -> u32 {
        attribute!(self, domain_attr.mr_mode) as u32
    }

    pub(super) fn key_size(&self) -> usize {
        attribute!(self, domain_attr.mr_key_size)
    }

    fn text(&self, text: *const c_char) -> &str {
        // SAFETY: the description owns its strings.
        let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
        text.and_then(|text| text.to_str().ok()).unwrap_or_default()
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} on {}", self.name(), self.domain())
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        // SAFETY: the description is ours, and libfabric takes null too.
        unsafe { (self.library.free_info)(self.info) }
    }
}
