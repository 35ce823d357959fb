//! The host's services, as components call them.

use std::cell::{Cell, RefCell};
use std::sync::OnceLock;

use tessera_sdk::btl::{self, BtlHandle, Reach};
use tessera_sdk::hook::{Activity, HookHandle};
use tessera_sdk::need::Need;
use tessera_sdk::pml::Completion;
use tessera_sdk::{
    Buffer, Condition, Datatype, Doorbell, Error, ErrorClass, Host, OperationHandle, OperationKind,
    Primitive, ProcessId, ProgressHandle, Result, SegmentHandle, Task, Waker, fail,
};

use crate::faults::{self, Monitor};
use crate::library::{self, Addresses, Library, abort, runtime_error};
use crate::{Worker, WorkerRef, datatype, frameworks, hierarchy, hooks, op, outside_the_library};

/// The host of one worker's components.
pub(super) struct Services {
    worker: &'static Worker,
    /// What components have published, until the pml is open.
    addresses: RefCell<Option<Addresses>>,
    /// The btls that the pml has asked for.
    transports: RefCell<Vec<BtlHandle>>,
    /// Whether a btl for the processes of this host is open.
    host_is_reached: Cell<bool>,
}

impl Services {
    pub fn new(worker: &'static Worker) -> Self {
        let (transports, host_is_reached) = Default::default();
        Self { worker, addresses: RefCell::new(Some(Vec::new())), transports, host_is_reached }
    }

    pub fn end_publishing(&self) -> Addresses {
        self.addresses.take().unwrap_or_default()
    }
}

fn joined() -> &'static Library {
    library::get().expect("components are opened only after the job is joined")
}

// SAFETY: the worker's waits return only when their conditions hold, and the types are the predefined.
#[allow(unsafe_code)]
unsafe impl Host for Services {
    fn process(&self) -> ProcessId {
        joined().process
    }

    fn job_size(&self) -> usize {
        joined().job.size() as usize
    }

    fn local_size(&self) -> usize {
        joined().job.local_size() as usize
    }

    fn is_crowded(&self) -> bool {
        self.worker.is_crowded()
    }

    fn may_spin(&self) -> bool {
        self.worker.may_spin()
    }

    fn publish(&self, key: &str, value: &[u8]) -> Result<()> {
        let Some(addresses) = &mut *self.addresses.borrow_mut() else {
            fail!(INTERN, "{key} was published after start-up, when the addresses were exchanged");
        };
        addresses.push((key.to_owned(), value.to_vec()));
        Ok(())
    }

    fn lookup(&self, process: ProcessId, key: &str) -> Result<Option<Vec<u8>>> {
        joined().address(process, self.worker.index(), key)
    }

    fn was_spawned(&self) -> bool {
        joined().job.parent_port().is_some()
    }

    fn host_name(&self, process: ProcessId) -> Result<String> {
        self.worker.platform().host_name(process)
    }

    fn shares_memory_with(&self, process: ProcessId) -> Result<bool> {
        Ok(joined().card(process)?.memory_domain == joined().card(self.process())?.memory_domain)
    }

    fn create_segment(&self, len: usize) -> Result<SegmentHandle> {
        HostSegment::create(len).map(SegmentHandle::new)
    }

    fn open_segment(&self, name: &str) -> Result<SegmentHandle> {
        tessera_runtime::Segment::open(name)
            .map(HostSegment)
            .map(SegmentHandle::new)
            .map_err(runtime_error)
    }

    fn doorbell(&self, process: ProcessId) -> Result<Doorbell> {
        joined().card(process)?.doorbell()
    }

    fn transports(&self) -> Result<Vec<BtlHandle>> {
        // Once a pml is chosen, it is too late for a btl to publish its address.
        if self.addresses.borrow().is_none() || !self.transports.borrow().is_empty() {
            return Ok(self.transports.borrow().clone());
        }
        let note_reach = |btl: &BtlHandle| {
            self.host_is_reached.update(|it| it || btl.merit().reach == Reach::HOST)
        };
        let open = |components| {
            let opened = frameworks::open_in_turn::<btl::Framework>(self.worker, components);
            opened.map(|opened| opened.module).inspect(note_reach)
        };
        let mut transports: Vec<_> = open(frameworks::load()?).collect();
        if self.unreached() == Some(Reach::HOST) {
            transports.extend(open(frameworks::load_for(|need| need == Need::Network)?));
        }
        self.transports.replace(transports);
        Ok(self.transports.borrow().clone())
    }

    fn pml_below(&self) -> Result<tessera_sdk::pml::PmlHandle> {
        super::pml_choice::below(self.worker)
    }

    fn unreached(&self) -> Option<Reach> {
        if joined().may_span_hosts() {
            Some(Reach::NETWORK)
        } else {
            (!self.host_is_reached.get()).then_some(Reach::HOST)
        }
    }

    fn was_named(&self) -> bool {
        frameworks::was_named(self.worker)
    }

    fn add_progress(&self, source: ProgressHandle) {
        self.worker.add_source(source);
    }

    fn remove_progress(&self, source: &ProgressHandle) {
        self.worker.remove_source(source);
    }

    fn spawn(&self, task: Task<'static>) {
        self.worker.spawn(task);
    }

    fn progress(&self) -> bool {
        self.worker.progress()
    }

    fn note_progress(&self) {
        self.worker.note_progress();
    }

    fn wait(&self, mut condition: Condition<'_>) {
        self.worker.wait_for_component(move || condition.holds());
    }

    fn primitive_type(&self, primitive: Primitive) -> Result<&'static Datatype> {
        datatype::primitive_type(primitive)
    }

    fn datatype_from(&self, description: &[u8]) -> Result<Datatype> {
        datatype::from_description(description)
    }

    fn demands_every_byte(&self) -> bool {
        datatype::demands_every_byte(self.worker)
    }

    fn predefined_operation(&self, kind: OperationKind) -> Result<OperationHandle> {
        op::predefined(kind)
    }

    fn end_job(&self, cause: &str) {
        abort(ErrorClass::OTHER.0, cause)
    }

    fn now(&self) -> f64 {
        super::now()
    }

    fn has_virtual_time(&self) -> bool {
        super::has_virtual_time()
    }

    fn add_hook(&self, hook: HookHandle) {
        match self.worker.reference() == WorkerRef::FIRST {
            true => hooks::add_outermost(self.worker, hook),
            false => {
                abort(ErrorClass::INTERN.0, "a component that opens per worker has added a hook")
            }
        }
    }

    fn report_activity(&self, activity: &Activity) {
        hooks::all(self.worker).iter().for_each(|hook| hook.note_activity(activity));
    }

    fn open_segment_part(&self, name: &str, offset: usize, len: usize) -> Result<SegmentHandle> {
        tessera_runtime::Segment::open_part(name, offset, len)
            .map(HostSegment)
            .map(SegmentHandle::new)
            .map_err(runtime_error)
    }

    fn has_departed(&self, process: ProcessId) -> bool {
        joined().has_forgotten(process)
    }

    fn wait_for(&self, completion: &Completion) {
        self.worker.wait_until(|| completion.is_done());
    }

    fn waker(&self) -> Option<Waker> {
        self.worker.waker()
    }

    #[allow(unsafe_code)]
    unsafe fn run_unlocked(&self, mut work: Condition<'_>) {
        outside_the_library(|| work.holds());
    }

    fn locate_code(&self, return_addresses: &[usize]) -> Vec<u8> {
        tessera_runtime::stack::Stack::at(return_addresses).0.into_owned()
    }

    fn installation(&self) -> Result<Vec<u8>> {
        Ok(tessera_mca::Installation::locate()?.prefix().as_os_str().as_encoded_bytes().into())
    }

    fn fail_at_exit(&self) -> Result<()> {
        joined().job.fail_at_exit();
        Ok(())
    }

    fn device_datatype(&self, buffer: &Buffer<'_>) -> Result<Option<Datatype>> {
        crate::accelerator::device_datatype_for(buffer)
    }

    fn local_rank(&self) -> usize {
        joined().job.lower_ranks_on_host().len()
    }

    fn warn_once(&self, topic: &str, message: &str) {
        joined().warn_once(topic, message);
    }

    fn tolerates_failures(&self) -> bool {
        faults::is_tolerant()
    }

    fn report_failure(&self, context: u32, tag: i32, process: ProcessId) -> Error {
        Monitor::of(self.worker).report_failure(context, tag, process)
    }

    fn keep_segment_near(&self, name: &str, len: usize) -> Result<()> {
        let Some(node) = hierarchy::own_numa_node() else { return Ok(()) };
        tessera_runtime::Segment::prefer_numa_node(name, len, node).map_err(runtime_error)
    }

    fn allocation_around(&self, address: usize, len: usize) -> Option<SegmentHandle> {
        ALLOCATION_FINDER.get()?(address, len)
    }
}

static ALLOCATION_FINDER: OnceLock<fn(usize, usize) -> Option<SegmentHandle>> = OnceLock::new();

/// Shared memory, as the host gives it to components.
pub struct HostSegment(tessera_runtime::Segment);

impl HostSegment {
    /// Says how to answer [`Host::allocation_around`], once the program has such memory.
    pub fn find_allocations_by(finder: fn(usize, usize) -> Option<SegmentHandle>) {
        ALLOCATION_FINDER.get_or_init(|| finder);
    }

    pub fn create(len: usize) -> Result<Self> {
        tessera_runtime::Segment::create(len).map(Self).map_err(runtime_error)
    }
}

// SAFETY: it owns its mapping, which never moves.
#[allow(unsafe_code)]
unsafe impl tessera_sdk::Segment for HostSegment {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn address(&self) -> *mut u8 {
        self.0.as_ptr().as_ptr()
    }

    fn size(&self) -> usize {
        self.0.len()
    }
}
