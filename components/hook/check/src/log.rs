//! This rank's records, and the numbers by which they name places, datatypes and communicators.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tessera_hook_calls::Data;
use tessera_hook_parts::Spool;
use tessera_hook_records::check::{
    self, Amount, Check, Kind, Layout, OperationId, Ranks, Record, ScopeId, SiteId,
};
use tessera_sdk::hook::{ArgumentsHandle, Call, Direction, ParameterKind};
use tessera_sdk::{CommunicatorHandle, HostHandle};

/// How many of the program's frames are kept for a call.
const FRAMES: usize = 16;
/// `MPI_PACKED` in the standard ABI.
const PACKED: i64 = 0x207;

pub struct Log {
    pub host: &'static HostHandle,
    /// There is one until the job's finish.
    spool: Option<Spool<Check>>,
    time: u64,
    operations: OperationId,
    /// By a procedure's index and the return addresses above it.
    sites: FxHashMap<Box<[usize]>, SiteId>,
    datatypes: FxHashMap<i64, Datatype>,
    /// By a hash of their definitions, since programs make the same type again and again.
    defined_datatypes: FxHashMap<u64, u32>,
    with_packed_data: FxHashSet<i64>,
    /// Nothing for a communicator that reaches into another job.
    scopes: FxHashMap<i64, Option<Scope>>,
    scopes_defined: ScopeId,
    found: FxHashSet<(Kind, Vec<SiteId>)>,
}

#[derive(Clone)]
struct Datatype {
    number: u32,
    layout: Option<Rc<Layout>>,
}

/// So many elements of a datatype.
#[derive(Clone)]
pub struct Elements {
    pub amount: Amount,
    pub layout: Option<Rc<Layout>>,
}

/// A communicator, a window or a file.
#[derive(Clone)]
pub struct Scope {
    pub id: ScopeId,
    pub context: u32,
    pub members: CommunicatorHandle,
}

pub fn nanoseconds(host: &HostHandle) -> u64 {
    (host.now() * 1e9) as u64
}

impl Log {
    pub fn new(host: &'static HostHandle, spool: Spool<Check>, time: u64) -> Self {
        let (sites, datatypes, defined_datatypes, with_packed_data, scopes, found) =
            Default::default();
        let (spool, operations, scopes_defined) = (Some(spool), 0, 0);
        Self {
            host,
            spool,
            time,
            operations,
            sites,
            datatypes,
            defined_datatypes,
            with_packed_data,
            scopes,
            scopes_defined,
            found,
        }
    }

    /// Records something whose time does not matter.
    pub fn put(&mut self, record: &Record) {
        self.spool.iter_mut().for_each(|spool| spool.put(record));
    }

    pub fn put_now(&mut self, record: &Record) {
        let passed = nanoseconds(self.host).saturating_sub(self.time);
        self.time += passed;
        self.put(&Record::Time(passed));
        self.put(record);
    }

    /// Records the start of an operation.
    pub fn start(&mut self, record: &Record) -> OperationId {
        self.put_now(record);
        self.operations += 1;
        self.operations - 1
    }

    /// Records a mistake, unless these places have made it before.
    pub fn find(&mut self, kind: Kind, sites: &[SiteId], text: impl Into<String>) {
        if self.found.insert((kind, sites.into())) {
            self.put(&Record::Finding { kind, text: text.into(), sites: sites.into() });
        }
    }

    /// Gives the length of the part.
    pub fn close(&mut self) -> u64 {
        self.spool.take().map_or(0, Spool::close)
    }

    pub fn site(&mut self, call: &Call<'_>) -> SiteId {
        let mut key = [call.procedure.index(); 1 + FRAMES];
        let depth = call.arguments.callers(&mut key[1..]);
        let key = &key[..=depth];
        self.sites.get(key).copied().unwrap_or_else(|| {
            let (site, stack) = (self.sites.len() as SiteId, self.host.locate_code(&key[1..]));
            self.put(&Record::Site { call: call.procedure.name().into(), stack });
            self.sites.insert(key.into(), site);
            site
        })
    }

    /// Those of the block for one peer, unless the arguments are bad.
    pub fn elements(
        &mut self,
        arguments: &ArgumentsHandle,
        data: &Data,
        peer: usize,
    ) -> Option<Elements> {
        let (count, (parameter, element)) =
            (data.count_for(arguments, peer)?, data.datatype_for(peer));
        let handle = arguments.integer(parameter, element)?;
        if !self.datatypes.contains_key(&handle) {
            let program = arguments.datatype_program(parameter, element)?;
            let name = arguments.name(parameter, element).unwrap_or_default();
            let (layout, has_packed_data) =
                (Layout::of(&program).map(Rc::new), self.has_packed_data(handle));
            let (hash, next) = (
                FxBuildHasher.hash_one((&name, has_packed_data, &program)),
                self.defined_datatypes.len() as u32,
            );
            let number = *self.defined_datatypes.entry(hash).or_insert(next);
            if number == next {
                self.put(&Record::Datatype { name, has_packed_data, program });
            }
            self.datatypes.insert(handle, Datatype { number, layout });
        }
        let Datatype { number, layout } = self.datatypes[&handle].clone();
        Some(Elements { amount: Amount { count, datatype: number }, layout })
    }

    /// Notes whether a new datatype is made from `MPI_PACKED`, which matches any other.
    pub fn derive_datatype(&mut self, call: &Call<'_>, new: i64) {
        let (arguments, parameters) =
            (call.arguments, call.procedure.parameters().iter().enumerate());
        let older = parameters
            .filter(|(_, it)| it.kind == ParameterKind::DATATYPE && it.direction == Direction::IN);
        let mut handles =
            older.flat_map(|(older, _)| (0..).map_while(move |it| arguments.integer(older, it)));
        if handles.any(|handle| self.has_packed_data(handle)) {
            self.with_packed_data.insert(new);
        }
    }

    fn has_packed_data(&self, datatype: i64) -> bool {
        datatype == PACKED || self.with_packed_data.contains(&datatype)
    }

    /// That of an argument, unless it is bad or reaches into another job.
    pub fn scope(&mut self, arguments: &ArgumentsHandle, parameter: usize) -> Option<Scope> {
        let handle = arguments.integer(parameter, 0)?;
        if let Some(known) = self.scopes.get(&handle) {
            return known.clone();
        }
        let (members, context) =
            (arguments.communicator(parameter)?, arguments.context(parameter)?);
        let first_context = arguments.peer(parameter, 0)?.context;
        let job = self.host.process().job;
        let ranks = |comm: &CommunicatorHandle| -> Option<Ranks> {
            let processes = (0..comm.peer_count()).map(|rank| comm.process(rank));
            processes.map(|process| (process.job == job).then_some(process.rank)).collect()
        };
        let groups = match members.local() {
            Some(local) => ranks(&local).zip(ranks(&members)),
            None => ranks(&members).zip(Some(Ranks::default())),
        };
        let scope = groups.map(|(own, remote)| {
            let name = arguments.name(parameter, 0).unwrap_or_default();
            let id = self.define(&Record::Scope(check::Scope {
                name,
                members: own,
                remote,
                context,
                first_context,
            }));
            Scope { id, context, members }
        });
        if scope.is_none() {
            self.put(&Record::HiddenOrder);
        }
        self.scopes.insert(handle, scope.clone());
        scope
    }

    /// Gives the file or the persistent collective with this handle a scope of its own.
    pub fn subscope(&mut self, parent: Scope, name: &str, handle: Option<i64>) -> ScopeId {
        let id = self.define(&Record::Subscope { parent: parent.id, name: name.into() });
        self.scopes.extend(handle.map(|handle| (handle, Some(Scope { id, ..parent }))));
        id
    }

    fn define(&mut self, scope: &Record) -> ScopeId {
        self.put(scope);
        self.scopes_defined += 1;
        self.scopes_defined - 1
    }

    /// A handle has ended, and may be used again.
    pub fn forget(&mut self, handle: i64) {
        self.datatypes.remove(&handle);
        self.with_packed_data.remove(&handle);
        self.scopes.remove(&handle);
    }
}

impl Scope {
    /// The rank in the job of one that messages can go to.
    pub fn peer(&self, rank: i64) -> Option<u32> {
        let rank = usize::try_from(rank).ok().filter(|&rank| rank < self.members.peer_count())?;
        Some(self.members.process(rank).rank)
    }
}
