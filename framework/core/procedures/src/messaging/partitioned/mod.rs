//! Partitioned communication.
//!
//! A sender introduces itself under the user's tag when its request is made, so pairs match in the
//! order of their making. After that each partition is a message with a tag of its own, which
//! leaves as soon as it is ready. Short partitions go in [bundles](bundle) instead.

mod bundle;
mod explain;
mod receive;
mod send;

use std::rc::Rc;

pub use receive::*;
pub use send::*;
use tessera_arguments::{Address, RequestId, Status};
use tessera_engine::{Behaviour, Communicator, Cursor, Datatype, Request, Shared, bad_handle};
use tessera_sdk::{BufferMut, Result, error, fail};

/// The sender's first tag number, its number of partitions, and the bytes in each.
type Introduction = [usize; 3];

/// The arguments that both sides give.
struct Partitions {
    comm: Rc<Communicator>,
    peer: Option<usize>,
    buf: Address,
    datatype: Shared<Datatype>,
    number: usize,
    elements_each: usize,
}

impl Partitions {
    fn check(
        buf: Address,
        partitions: i32,
        count: i64,
        datatype: &Shared<Datatype>,
        peer: Option<usize>,
        comm: &Rc<Communicator>,
    ) -> Result<Self> {
        let number = usize::try_from(partitions)
            .map_err(|_| error!(ARG, "partitions is {partitions}, but must not be negative"))?;
        let elements_each = usize::try_from(count)
            .map_err(|_| error!(COUNT, "count is {count}, but must not be negative"))?;
        let checked = Self {
            comm: comm.clone(),
            peer,
            buf,
            datatype: datatype.clone(),
            number,
            elements_each,
        };
        checked.whole()?;
        Ok(checked)
    }

    #[inline]
    fn whole(&self) -> Result<BufferMut<'_>> {
        self.datatype
            .buffer(self.buf, (self.number as i64).saturating_mul(self.elements_each as i64))
    }

    #[inline]
    fn one(&self, index: usize) -> Result<BufferMut<'_>> {
        Ok(self.whole()?.elements(index * self.elements_each..(index + 1) * self.elements_each))
    }

    fn bytes_each(&self) -> usize {
        self.elements_each * self.datatype.size() as usize
    }

    #[inline]
    fn index(&self, partition: i32) -> Result<usize> {
        if partition as usize >= self.number {
            fail!(ARG, "partition is {partition}, but the request has {}", self.number);
        }
        Ok(partition as usize)
    }
}

/// Runs `action` on the behaviour of a request of one side, and sends its error to the request's
/// communicator.
#[inline]
fn with_side<B: Behaviour, R>(
    handle: RequestId,
    side: &str,
    action: impl FnOnce(&B, &Request) -> Result<R>,
) -> Result<R> {
    let mut cursor = Cursor::new();
    let request = cursor.lookup(handle)?;
    let behaviour = request
        .behaviour_as::<B>()
        .ok_or_else(|| error!(REQUEST, "the request is not a partitioned {side}"));
    behaviour.and_then(|behaviour| action(&behaviour, request)).inspect_err(|_| request.blame())
}

/// Finishes the request of one message.
async fn finish_piece(comm: &Communicator, mut handle: RequestId) -> Result<()> {
    let request = Request::find(comm.worker(), handle)?.ok_or_else(|| bad_handle(handle))?;
    request.finished().await;
    request.finish(&mut handle, &mut Status::default())
}
