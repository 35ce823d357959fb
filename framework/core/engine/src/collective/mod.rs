//! The coll modules of a communicator.

use tessera_sdk::coll::Layer;
use tessera_sdk::{Result, fail};

#[derive(Default)]
pub struct Stack;

impl Stack {
    pub(crate) fn layers(&self) -> Result<&[Layer]> {
        fail!(INTERN, "no coll component is selected")
    }
}
