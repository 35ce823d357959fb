//! One window's epochs. The library refuses most calls that do not suit them, and this finds the rest.

use rustc_hash::FxHashMap;
use tessera_hook_records::check::{
    Completion, Epoch, Kind, Message, Mode, OperationId, Record, SiteId,
};

use crate::log::{Log, Scope};

/// `MPI_MODE_NOPRECEDE` and `MPI_MODE_NOSUCCEED` in the standard ABI.
pub const NOPRECEDE: i64 = 2048;
pub const NOSUCCEED: i64 = 16384;

/// The tags of the messages that stand for `MPI_Win_post` and `MPI_Win_complete` in the log.
const POSTED: i32 = -8;
const COMPLETED: i32 = -9;

/// A rank of the job, and its context for the window.
pub type Member = (u32, u32);

#[derive(Default)]
pub struct Epochs {
    /// By target, or by none for all of them.
    pub locks: FxHashMap<Option<u32>, Epoch>,
    /// Those of `MPI_Win_start`, and the receives of their posts that have not been awaited.
    targets: Option<Vec<Member>>,
    posts: Vec<OperationId>,
    completions: Vec<OperationId>,
    /// The last fence if it may have opened an epoch, and an access of each kind since then.
    fence: Option<SiteId>,
    fenced_access: Option<SiteId>,
    locked_access: Option<SiteId>,
    has_used_fences: bool,
    /// Two fences, and between them an access under a lock.
    nested: Option<[SiteId; 3]>,
}

impl Epochs {
    /// Notes an access, and gives the epoch that it is in.
    pub fn access(&mut self, log: &mut Log, site: SiteId, target: u32) -> Epoch {
        if let Some(&lock) = self.locks.get(&Some(target)).or(self.locks.get(&None)) {
            self.locked_access = Some(site);
            return lock;
        }
        await_all(log, site, &mut self.posts, true);
        if self.targets.is_none() {
            (self.fenced_access, self.has_used_fences) = (Some(site), true);
        }
        Epoch::Active
    }

    pub fn fence(&mut self, log: &mut Log, site: SiteId, assertions: i64) {
        let (fenced, locked, may_close) =
            (self.fenced_access.take(), self.locked_access.take(), assertions & NOPRECEDE == 0);
        if let (Some(access), false) = (fenced, may_close) {
            log.find(
                Kind::WrongEpoch,
                &[access, site],
                "A fence asserts MPI_MODE_NOPRECEDE, but has an access to complete.",
            );
        }
        if let (Some(opening), Some(access), true) = (self.fence, locked, may_close) {
            self.nested = Some([opening, access, site]);
        }
        self.fence = (assertions & NOSUCCEED == 0).then_some(site);
    }

    /// A program may well use fences and locks in turn. Only fences that have no accesses of their own
    /// are taken to be meant for those between them.
    pub fn report_nesting(&self, log: &mut Log) {
        if let Some(sites) = self.nested.filter(|_| !self.has_used_fences) {
            log.find(
                Kind::WrongEpoch,
                &sites,
                "An access is made under a lock, inside an epoch that fences open and close.",
            );
        }
    }

    pub fn post(&mut self, log: &mut Log, site: SiteId, scope: &Scope, origins: &[Member]) {
        tell(log, site, scope, origins, POSTED);
        self.completions = expect(log, site, scope, origins, COMPLETED);
    }

    pub fn start(&mut self, log: &mut Log, site: SiteId, scope: &Scope, targets: Vec<Member>) {
        self.posts = expect(log, site, scope, &targets, POSTED);
        self.targets = Some(targets);
    }

    pub fn complete(&mut self, log: &mut Log, site: SiteId, scope: &Scope) {
        await_all(log, site, &mut self.posts, true);
        tell(log, site, scope, &self.targets.take().unwrap_or_default(), COMPLETED);
    }

    /// `MPI_Win_wait` has returned, or `MPI_Win_test` has found that it would.
    pub fn end_exposure(&mut self, log: &mut Log, site: SiteId, was_awaited: bool) {
        await_all(log, site, &mut self.completions, was_awaited);
    }
}

fn notice(site: SiteId, scope: &Scope, (peer, context): Member, tag: i32) -> Message {
    Message {
        site,
        scope: scope.id,
        context,
        peer: Some(peer),
        tag: Some(tag),
        mode: Mode::Buffered,
        data: None,
    }
}

fn tell(log: &mut Log, site: SiteId, scope: &Scope, members: &[Member], tag: i32) {
    let mut sends =
        members.iter().map(|&it| log.start(&Record::Send(notice(site, scope, it, tag)))).collect();
    await_all(log, site, &mut sends, false);
}

fn expect(
    log: &mut Log,
    site: SiteId,
    scope: &Scope,
    members: &[Member],
    tag: i32,
) -> Vec<OperationId> {
    let receive =
        |&(peer, _): &Member| Record::Receive(notice(site, scope, (peer, scope.context), tag));
    members.iter().map(|member| log.start(&receive(member))).collect()
}

fn await_all(log: &mut Log, site: SiteId, operations: &mut Vec<OperationId>, was_awaited: bool) {
    let completion = Completion { was_awaited, ignores_status: true };
    operations
        .drain(..)
        .for_each(|operation| log.put_now(&Record::Complete { operation, site, completion }));
}
