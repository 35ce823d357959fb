//! A working coll component that announces each barrier, and leaves the work to the one below.

use std::rc::Rc;

use tessera_sdk::coll::{Call, Collectives, Component, ComponentHandle, Kind, ModuleHandle};
use tessera_sdk::{CommunicatorHandle, HostHandle, Result, tracing};

tessera_sdk::export_component! {
    /// Announces barriers.
    framework: coll, name: "loud", priority: 1, open: open,
}

tessera_sdk::parameter! {
    /// What it says.
    static GREETING: Text = "hello", level 1;
    /// How loudly.
    static VOLUME: Size = 1 << 10, level 4, range 1..=1 << 20;
}

tessera_sdk::metric! {
    /// Barriers so far.
    static BARRIERS: Counter;
    /// Whether there has been one.
    static MOOD: State<Mood>;
    /// A barrier begins.
    static BARRIER_BEGINS: Event<2> = ["number", "volume"];
}

tessera_sdk::choices! {
    enum Mood { Waiting = 3 => "waiting", Pleased = 7 => "pleased" }
}

pub fn open(host: &'static HostHandle) -> Result<ComponentHandle> {
    tracing::debug!(volume = VOLUME.get(), "clearing its throat");
    Ok(ComponentHandle::new(Loud(host)))
}

struct Loud(&'static HostHandle);

impl Component for Loud {
    fn query(self: &Rc<Self>, _: &CommunicatorHandle) -> Result<ModuleHandle> {
        Ok(ModuleHandle::of(self.0, Loud(self.0)))
    }
}

impl Collectives for Loud {
    fn supplies(&self, kind: Kind) -> bool {
        kind == Kind::BARRIER
    }

    async fn barrier(&self, call: &Call<'_>) -> Result<()> {
        if !GREETING.get().is_empty() {
            println!("loud barrier: {} at {}", GREETING.get(), VOLUME.get());
        }
        BARRIERS.increment();
        MOOD.set(Mood::Pleased);
        BARRIER_BEGINS.emit(|| [BARRIERS.get() as i64, VOLUME.get() as i64]);
        call.pass_down().await
    }
}
