//! What a call asks for: operations to record, and the buffers that they use.

use std::rc::Rc;

use tessera_hook_records::check::{Amount, Piece, Record, Region, SiteId};
use tessera_sdk::hook::ArgumentsHandle;

use crate::log::{Elements, Scope};
use crate::memory::{Lent, StandIn};

#[derive(Default)]
pub struct Work {
    pub site: SiteId,
    pub records: Vec<Record>,
    pub buffers: Vec<Buffer>,
    /// That of a receive, for the rank that its status names.
    pub scope: Option<Scope>,
}

#[derive(Clone)]
pub struct Buffer {
    pub parameter: usize,
    pub usage: Usage,
    pub memory: Lent,
    /// The address and the elements of each block.
    pub blocks: Rc<[(u64, Amount)]>,
    pub stand_in: Option<Rc<StandIn>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Read,
    /// Every byte is written, and none read.
    Filled,
    /// Every byte may be read and written.
    Updated,
    /// As many bytes are written as the status says.
    Received,
}

impl Work {
    pub fn at(site: SiteId) -> Self {
        Self { site, ..Self::default() }
    }

    /// Adds a buffer of one block.
    pub fn uses(
        &mut self,
        arguments: &ArgumentsHandle,
        parameter: Option<usize>,
        usage: Usage,
        elements: &Elements,
    ) {
        self.uses_blocks(arguments, parameter, usage, &[(0, elements.clone())]);
    }

    /// Adds a buffer with a block at each offset, if it has bytes at known places in the host's memory.
    pub fn uses_blocks(
        &mut self,
        arguments: &ArgumentsHandle,
        parameter: Option<usize>,
        usage: Usage,
        blocks: &[(i64, Elements)],
    ) {
        let buffer = || {
            let parameter = parameter.filter(|&it| !arguments.has_gaps(it))?;
            let start = arguments.integer(parameter, 0)?;
            let address = |offset: i64| start.wrapping_add(offset) as u64;
            let piece = |(offset, it): &(i64, Elements)| {
                Some(Piece {
                    address: address(*offset),
                    count: it.amount.count,
                    layout: it.layout.clone()?,
                })
            };
            let region = Region::of(blocks.iter().map(piece).collect::<Option<_>>()?)?;
            let blocks = blocks.iter().map(|(offset, it)| (address(*offset), it.amount)).collect();
            // The library refuses these addresses, among which is `MPI_IN_PLACE`.
            const FIRST_PAGE: u64 = 4096;
            let is_plausible = region.hull.start >= FIRST_PAGE;
            // Absolute addresses may lead to a device in any run.
            let mut asked = region.runs().take(if start == 0 { usize::MAX } else { 1 });
            let is_readable = !asked.any(|run| arguments.is_on_device(run.start as usize));
            drop(asked);
            (is_plausible && is_readable).then(|| Buffer {
                parameter,
                usage,
                memory: Lent(region.into()),
                blocks,
                stand_in: None,
            })
        };
        self.buffers.extend(buffer());
    }
}

impl Buffer {
    pub fn region(&self) -> &Region {
        &self.memory.0
    }

    pub fn is_written(&self) -> bool {
        self.usage != Usage::Read
    }
}
