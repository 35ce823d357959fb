//! What sysfs says of this host's network cards.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Provider;
use crate::raw::current_numa_node;

const RDMA_CARDS: &str = "/sys/class/infiniband";
const SLINGSHOT_CARDS: &str = "/sys/class/cxi";

/// The name of a card of a fast network, whether or not libfabric can use it.
pub fn any_fast() -> Option<String> {
    let is_active = |port: PathBuf| read(port.join("state")).ends_with(": ACTIVE");
    let active = entries(RDMA_CARDS).filter(|card| entries(card.join("ports")).any(is_active));
    let card = active.chain(entries(SLINGSHOT_CARDS)).min()?;
    Some(card.file_name()?.to_string_lossy().into_owned())
}

/// How far a provider's card is from the core that this thread runs on, in the kernel's units.
pub fn distance(provider: &Provider) -> u32 {
    let device = match provider.pci_address() {
        Some(address) => Path::new("/sys/bus/pci/devices").join(address),
        None => Path::new(RDMA_CARDS).join(provider.domain()).join("device"),
    };
    let own = current_numa_node();
    let distances = read(format!("/sys/devices/system/node/node{own}/distance"));
    let of_node = |node: usize| match node == own {
        true => Some(0),
        false => distances.split(' ').nth(node)?.parse().ok(),
    };
    read(device.join("numa_node")).parse().ok().and_then(of_node).unwrap_or(u32::MAX)
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn read(file: impl AsRef<Path>) -> String {
    fs::read_to_string(file).unwrap_or_default().trim().into()
}
