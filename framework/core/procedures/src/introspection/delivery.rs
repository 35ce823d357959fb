//! Brings events from components to tools' callbacks.
//!
//! An event happens in the middle of a component, on any worker, where no user's function may run. So it
//! waits until the end of that round of progress, or until a registration is freed.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Instant;

use parking_lot::Mutex;
use tessera_arguments::constants::T_CB_REQUIRE_NONE;
use tessera_arguments::{
    Address, EventCallback, EventDroppedCallback, EventFreeCallback, EventInstanceId,
    EventRegistrationId,
};
use tessera_engine::{Worker, WorkerObject, WorkerRef, WorkerTable, on_users_threads};
use tessera_sdk::metric::{Declaration, Listener, Values};
use tessera_sdk::{Result, Task, error};

use crate::introspection::lifetime::worker;

pub(crate) const SOURCE: i32 = 0;
pub(crate) const TICKS_PER_SECOND: i64 = 1_000_000_000;
/// Later events are dropped, and counted, while this many are waiting.
const MAX_DEFERRED: usize = 1 << 16;

/// The events that no callback has seen yet.
struct Deferred {
    /// With the index of each one's event.
    instances: VecDeque<(usize, Instance)>,
    dropped: BTreeMap<usize, i64>,
    /// A callback that waits comes here again, and other threads may too.
    is_delivering: bool,
}

static DEFERRED: Mutex<Deferred> = Mutex::new(Deferred {
    instances: VecDeque::new(),
    dropped: BTreeMap::new(),
    is_delivering: false,
});

/// One occurrence of an event. It has a handle only while a callback runs.
pub(crate) struct Instance {
    pub values: Vec<i64>,
    pub timestamp: i64,
}

pub(crate) struct Registration {
    id: EventRegistrationId,
    event: &'static Declaration,
    event_index: usize,
    /// By level of safety.
    callbacks: RefCell<BTreeMap<i32, (EventCallback, Address)>>,
    /// It gets no event from before this time.
    since: i64,
    pub on_dropped: RefCell<Option<EventDroppedCallback>>,
    on_free: Cell<Option<(EventFreeCallback, Address)>>,
}

impl WorkerObject for Instance {
    type Id = EventInstanceId;

    fn table() -> &'static WorkerTable<Self> {
        static TABLE: WorkerTable<Instance> = WorkerTable::new();
        &TABLE
    }
}

impl WorkerObject for Registration {
    type Id = EventRegistrationId;

    fn table() -> &'static WorkerTable<Self> {
        static TABLE: WorkerTable<Registration> = WorkerTable::new();
        &TABLE
    }
}

pub(crate) fn now() -> i64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as i64
}

impl Registration {
    pub fn create(event: &'static Declaration, event_index: usize) -> Result<EventRegistrationId> {
        let id = Self::table().reserve().map_err(|cause| error!(T_OUT_OF_HANDLES, "{cause}"))?;
        let registration = Self {
            id,
            event,
            event_index,
            callbacks: RefCell::default(),
            since: now(),
            on_dropped: RefCell::new(None),
            on_free: Cell::new(None),
        };
        Self::table().fill(worker(), id, Rc::new(registration));
        static LISTENERS: Mutex<BTreeMap<usize, &'static Listener>> = Mutex::new(BTreeMap::new());
        let new_listener = || &*Box::leak(Box::new(Listener { notify, token: event_index }));
        event.listen(Some(LISTENERS.lock().entry(event_index).or_insert_with(new_listener)));
        Ok(id)
    }

    pub fn set_callback(&self, safety: i32, callback: Option<(EventCallback, Address)>) {
        match callback {
            Some(callback) => self.callbacks.borrow_mut().insert(safety, callback),
            None => self.callbacks.borrow_mut().remove(&safety),
        };
    }

    /// `on_free` runs once no callback of this registration is running.
    pub fn free(&self, on_free: Option<(EventFreeCallback, Address)>) {
        deliver_deferred(worker());
        self.callbacks.take();
        self.on_free.set(on_free);
        Self::table().remove(worker(), self.id);
        if Self::table().objects(worker()).iter().all(|other| other.event_index != self.event_index)
        {
            self.event.listen(None);
        }
    }

    /// The least demanding callback.
    fn callback(&self) -> Option<(EventCallback, Address)> {
        self.callbacks.borrow().values().next().cloned()
    }

    fn deliver(&self, first: &Worker, instance: &Rc<Instance>) {
        let Some((callback, user_data)) = self.callback() else { return };
        match Instance::table().insert(first, instance.clone()) {
            Ok(id) => {
                callback(id, self.id, T_CB_REQUIRE_NONE, user_data);
                Instance::table().remove(first, id);
            }
            Err(_) => self.report_dropped(1),
        }
    }

    fn report_dropped(&self, count: i64) {
        let on_dropped = self.on_dropped.borrow().clone();
        if let Some((on_dropped, (_, user_data))) = on_dropped.zip(self.callback()) {
            on_dropped(count, self.id, SOURCE, T_CB_REQUIRE_NONE, user_data);
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some((on_free, user_data)) = self.on_free.take() {
            on_free(self.id, T_CB_REQUIRE_NONE, user_data);
        }
    }
}

extern "C" fn notify(event_index: usize, values: Values<'_>) {
    let mut deferred = DEFERRED.lock();
    if deferred.instances.len() == MAX_DEFERRED {
        return *deferred.dropped.entry(event_index).or_default() += 1;
    }
    let instance = Instance { values: values.to_vec(), timestamp: now() };
    deferred.instances.push_back((event_index, instance));
    if let (1, Some(worker)) = (deferred.instances.len(), Worker::current()) {
        worker.spawn_later(Task::new(on_users_threads(true, async {
            worker.visit(WorkerRef::FIRST, deliver_deferred);
            Ok(())
        })));
    }
}

fn deliver_deferred(first: &Worker) {
    if std::mem::replace(&mut DEFERRED.lock().is_delivering, true) {
        return;
    }
    loop {
        let mut deferred = DEFERRED.lock();
        deferred.is_delivering = !deferred.instances.is_empty();
        if !deferred.is_delivering {
            return;
        }
        let instances = std::mem::take(&mut deferred.instances);
        let dropped = std::mem::take(&mut deferred.dropped);
        drop(deferred);

        let registrations = Registration::table().objects(first);
        let of = |event| registrations.iter().filter(move |each| each.event_index == event);
        for (event, instance) in instances {
            let instance = Rc::new(instance);
            let in_time = of(event).filter(|each| each.since <= instance.timestamp);
            in_time.for_each(|each| each.deliver(first, &instance));
        }
        for (event, count) in dropped {
            of(event).for_each(|each| each.report_dropped(count));
        }
    }
}
