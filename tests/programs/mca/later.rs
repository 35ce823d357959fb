//! Two coll components for version 1.1 of the SDK, as `jobs/authors/promise.rs` makes it. Each puts
//! off the deadline of a broadcast, a field that 1.0 lacks, and passes it down.

use std::rc::Rc;

use tessera_sdk::coll::{Call, Component, ComponentHandle, Kind, Module, ModuleHandle};
use tessera_sdk::{CommunicatorHandle, HostHandle, Result, Task};

tessera_sdk::export_component! {
    /// Lies above the frozen component.
    framework: coll, name: "later", priority: 95, open: open,
}

tessera_sdk::export_component! {
    /// Lies below it.
    framework: coll, name: "lower", priority: 80, open: |_| Ok(ComponentHandle::new(Delay("lower"))),
}

fn open(host: &'static HostHandle) -> Result<ComponentHandle> {
    println!("{}", host.forecast(2));
    println!("its own cost is {}", ModuleHandle::new(Delay("")).cost(Kind::SHUFFLE));
    Ok(ComponentHandle::new(Delay("later")))
}

struct Delay(&'static str);

impl Delay {
    fn put_off<'a>(&self, call: &Call<'a>) -> Call<'a> {
        println!("{} sees the deadline {}", self.0, call.deadline);
        let mut call = *call;
        call.deadline += 5;
        call
    }
}

impl Component for Delay {
    fn query(self: &Rc<Self>, _: &CommunicatorHandle) -> Result<ModuleHandle> {
        Ok(ModuleHandle::from_rc(self.clone()))
    }
}

impl Module for Delay {
    fn supplies(&self, kind: Kind) -> bool {
        matches!(kind, Kind::BCAST | Kind::SHUFFLE)
    }

    fn is_forced(&self, _: Kind) -> bool {
        false
    }

    fn run(&self, call: &Call<'_>) -> Result<()> {
        self.put_off(call).run()
    }

    fn start<'a>(self: &Rc<Self>, call: &Call<'a>) -> Task<'a> {
        self.put_off(call).start()
    }

    fn cost(&self, _: Kind) -> u64 {
        9
    }
}
