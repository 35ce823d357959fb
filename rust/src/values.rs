//! Messages and collectives of any `serde` value.
//!
//! The format is MessagePack with named fields. It describes itself, so a value of another type is
//! an error, and untagged enums and flattened structs work.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Result, ensure, error};
use crate::{Blocks, Communicator, Peer, Status};

/// # Any `serde` value
///
/// A value is serialised as MessagePack, and one that does not fit the receiver's type is an
/// error. As in JSON, `Some(None)` and `Some(())` arrive as `None`.
///
/// ```
/// use std::collections::BTreeMap;
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let myself = world.peer(world.rank());
/// myself.buffered().send_value(&BTreeMap::from([("ready", true)]))?;
/// let (flags, _) = myself.receive_value::<BTreeMap<String, bool>>()?;
/// assert!(flags["ready"]);
/// # Ok(()) });
/// ```
impl Peer<'_> {
    /// Sends a value. It may wait until the peer receives it.
    pub fn send_value(self, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.send(&encode(value)?)
    }

    /// Receives a value.
    pub fn receive_value<V: DeserializeOwned>(self) -> Result<(V, Status)> {
        let (bytes, status) = self.receive()?;
        Ok((decode(&bytes, status.source)?, status))
    }
}

/// # Collectives of any `serde` value
///
/// They serialise as [`Peer::send_value`] does.
///
/// ```
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let input = (world.rank() == 0).then(|| String::from("steps = 10"));
/// assert_eq!(world.broadcast_value(0, input)?, "steps = 10");
///
/// let hosts = world.all_gather_value(&world.host_name()?)?;
/// assert_eq!(hosts.len(), world.size());
/// # Ok(()) });
/// ```
impl Communicator {
    /// Gives every rank the root's value.
    pub fn broadcast_value<V>(&self, root: usize, value: Option<V>) -> Result<V>
    where
        V: Serialize + DeserializeOwned,
    {
        let value = self.at_root(root, value)?;
        let bytes = self.broadcast(root, value.as_ref().map(encode).transpose()?.as_deref())?;
        value.map_or_else(|| decode(&bytes, root), Ok)
    }

    /// Gives the root every rank's value.
    pub fn gather_value<V>(&self, root: usize, value: &V) -> Result<Option<Vec<V>>>
    where
        V: Serialize + DeserializeOwned,
    {
        self.gather(root, &encode(value)?)?.map(decode_each).transpose()
    }

    /// Gives each rank its one of the root's values.
    pub fn scatter_value<V>(&self, root: usize, values: Option<&[V]>) -> Result<V>
    where
        V: Serialize + DeserializeOwned,
    {
        let blocks = self.at_root(root, values)?.map(encode_each).transpose()?;
        decode(&self.scatter(root, blocks.as_ref())?, root)
    }

    /// Gives every rank every rank's value.
    pub fn all_gather_value<V: Serialize + DeserializeOwned>(&self, value: &V) -> Result<Vec<V>> {
        decode_each(self.all_gather(&encode(value)?)?)
    }

    /// Sends each rank its value, and gives the values that the ranks sent here.
    pub fn all_to_all_value<V: Serialize + DeserializeOwned>(
        &self,
        values: &[V],
    ) -> Result<Vec<V>> {
        decode_each(self.all_to_all(&encode_each(values)?)?)
    }
}

fn encode(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value)
        .map_err(|cause| error!(Type, "cannot serialise a value: {cause}"))
}

fn decode<V: DeserializeOwned>(mut bytes: &[u8], source: usize) -> Result<V> {
    let name = std::any::type_name::<V>();
    let value = rmp_serde::from_read(&mut bytes)
        .map_err(|cause| error!(Type, "what rank {source} sent is not a {name}: {cause}"))?;
    ensure!(bytes.is_empty(), Type, "what rank {source} sent is longer than a {name}");
    Ok(value)
}

fn encode_each<V: Serialize>(values: &[V]) -> Result<Blocks<Vec<u8>>> {
    values.iter().map(encode).collect()
}

fn decode_each<V: DeserializeOwned>(all: Blocks<Vec<u8>>) -> Result<Vec<V>> {
    all.blocks().enumerate().map(|(source, bytes)| decode(bytes, source)).collect()
}
