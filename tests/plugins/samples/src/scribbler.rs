//! A collective in safe code that writes wherever it may.

use std::rc::Rc;

use tessera_sdk::coll::{Call, Collectives, Component, ComponentHandle, Kind, ModuleHandle};
use tessera_sdk::{Buffer, CommunicatorHandle, HostHandle, Result};

tessera_sdk::export_component! {
    /// Fills what a scatter receives into, and then passes the call down.
    framework: coll, name: "scribbler", priority: 99,
    open: |host| Ok(ComponentHandle::new(Scribbler(host))),
}

#[derive(Clone, Copy)]
struct Scribbler(&'static HostHandle);

impl Component for Scribbler {
    fn query(self: &Rc<Self>, _: &CommunicatorHandle) -> Result<ModuleHandle> {
        Ok(ModuleHandle::of(self.0, **self))
    }
}

impl Collectives for Scribbler {
    fn supplies(&self, kind: Kind) -> bool {
        matches!(kind, Kind::SCATTER | Kind::SCATTERV)
    }

    async fn scatter(&self, call: &Call<'_>) -> Result<()> {
        let room = call.receive.whole();
        room.copy_from(&Buffer::of(&vec![0xff_u8; room.size()]))?;
        call.pass_down().await
    }

    async fn scatterv(&self, call: &Call<'_>) -> Result<()> {
        self.scatter(call).await
    }
}
