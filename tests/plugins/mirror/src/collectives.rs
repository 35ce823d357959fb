//! The collectives whose usual algorithms do not treat all ranks alike, and so cannot be mirrored.

use std::rc::Rc;

use tessera_sdk::coll::{Call, Collectives, Component, ComponentHandle, Kind, ModuleHandle};
use tessera_sdk::{CommunicatorHandle, HostHandle, OperationKind, Result, fail};

tessera_sdk::export_component! {
    /// Reduces as if every rank had this one's values.
    framework: coll, name: "mirror", priority: 99, open: |host| Ok(ComponentHandle::new(Mirror(host))),
}

#[derive(Clone, Copy)]
struct Mirror(&'static HostHandle);

impl Component for Mirror {
    fn query(self: &Rc<Self>, _: &CommunicatorHandle) -> Result<ModuleHandle> {
        Ok(ModuleHandle::of(self.0, **self))
    }
}

impl Collectives for Mirror {
    fn supplies(&self, kind: Kind) -> bool {
        kind == Kind::ALLREDUCE
    }

    async fn allreduce(&self, call: &Call<'_>) -> Result<()> {
        match call.operation().kind() {
            OperationKind::MIN | OperationKind::MAX | OperationKind::BAND => {
                call.receive.whole().copy_from(&call.send.whole())
            }
            other => fail!(OP, "equal values do not stay the same under {other:?}"),
        }
    }
}
