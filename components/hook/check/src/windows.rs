//! Describes one-sided calls, and keeps their buffers until a flush has completed them.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tessera_hook_calls::Data;
use tessera_hook_records::check::{Access, Epoch, Kind, Record, SiteId};
use tessera_sdk::OperationKind;
use tessera_sdk::hook::{Call, Procedure};
use tessera_sdk::osc::LockKind;

use crate::buffers::{Buffers, WatchId};
use crate::epochs::{Epochs, Member};
use crate::log::{Log, Scope};
use crate::memory::is_mapped;
use crate::work::{Usage, Work};

#[derive(Default)]
pub struct Windows(FxHashMap<i64, Window>);

struct Window {
    scope: Scope,
    /// For each rank of the job, its rank in the window. It is made when a group first needs it.
    ranks: FxHashMap<u32, i64>,
    epochs: Epochs,
    /// The buffers of its pending operations, by target.
    pending: FxHashMap<u32, Vec<WatchId>>,
    has_fetched: bool,
    /// By their starts, the ranges of this rank's memory, and the calls that have given them.
    memory: FxHashMap<u64, (Range<u64>, SiteId)>,
}

/// A one-sided procedure. Each `usize` is the position of a parameter.
#[derive(Clone, Copy)]
pub struct OneSided {
    pub data: Data,
    pub target: usize,
    pub window: usize,
    origin: Option<(Data, Option<usize>)>,
    result: Option<(Data, Option<usize>)>,
    compared: Option<usize>,
    displacement: Option<usize>,
    reduction: Option<usize>,
}

/// What any other procedure does to a window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Create,
    Attach,
    Detach,
    Free,
    Fence,
    Lock,
    Unlock,
    Flush { is_local: bool },
    Post,
    Start,
    Complete,
    Wait,
}

/// A step that has begun.
pub struct Taken {
    handle: i64,
    /// The buffers that are free when it has ended. Another thread's later ones are not.
    watches: Vec<WatchId>,
}

impl OneSided {
    pub fn of(
        procedure: &Procedure,
        data: Data,
        target: usize,
        window: usize,
        only_gets: bool,
    ) -> Self {
        let side = |address, count, datatype| {
            let buffer = procedure.position(address)?;
            Some((Data::find(procedure, &[count], &[datatype, "datatype"])?, Some(buffer)))
        };
        let origin = side("origin_addr", "origin_count", "origin_datatype");
        let result = side("result_addr", "result_count", "result_datatype");
        let (origin, result) = if only_gets { (None, origin) } else { (origin, result) };
        let [compared, displacement, reduction] =
            ["compare_addr", "target_disp", "op"].map(|it| procedure.position(it));
        Self { data, target, window, origin, result, compared, displacement, reduction }
    }
}

impl Step {
    /// `name` lacks `MPI_` and `_c`.
    pub fn of(name: &str) -> Option<Self> {
        Some(match name.strip_prefix("Win_")?.trim_end_matches("_all") {
            "create" | "create_dynamic" | "allocate" | "allocate_shared" => Self::Create,
            "attach" => Self::Attach,
            "detach" => Self::Detach,
            "free" => Self::Free,
            "fence" => Self::Fence,
            "lock" => Self::Lock,
            "unlock" => Self::Unlock,
            "flush" => Self::Flush { is_local: false },
            "flush_local" => Self::Flush { is_local: true },
            "post" => Self::Post,
            "start" => Self::Start,
            "complete" => Self::Complete,
            "wait" | "test" => Self::Wait,
            _ => return None,
        })
    }
}

impl Windows {
    /// There is nothing to do for a target of `MPI_PROC_NULL`, or with bad arguments.
    pub fn describe(&mut self, log: &mut Log, call: &Call<'_>, shape: &OneSided) -> Option<Work> {
        let arguments = call.arguments;
        let window = self.0.get_mut(&arguments.integer(shape.window, 0)?)?;
        let target = window.scope.peer(arguments.integer(shape.target, 0)?)?;
        let (data, mut work) =
            (log.elements(arguments, &shape.data, 0)?.amount, Work::at(log.site(call)));
        let reduction = shape.reduction.and_then(|op| arguments.integer(op, 0));
        let mut side = |side: Option<(Data, Option<usize>)>, also, usage| {
            let (elements, buffer) = (log.elements(arguments, &side?.0, 0)?, side?.1);
            [buffer, also].into_iter().for_each(|it| work.uses(arguments, it, usage, &elements));
            Some(elements.amount)
        };
        let origin = shape.origin.filter(|_| reduction != Some(OperationKind::NO_OP.0.into()));
        let given = side(origin, shape.compared, Usage::Read);
        let is_filled = shape
            .result
            .is_some_and(|(room, _)| room.bytes(arguments) == shape.data.bytes(arguments));
        let fetched =
            side(shape.result, None, if is_filled { Usage::Filled } else { Usage::Updated });
        window.has_fetched |= fetched.is_some();
        work.records.push(Record::Access(Access {
            site: work.site,
            scope: window.scope.id,
            target,
            displacement: arguments.integer(shape.displacement?, 0)?,
            data,
            given,
            fetched,
            is_atomic: reduction.is_some() || shape.compared.is_some(),
            has_request: call.procedure.position("request").is_some(),
            epoch: window.epochs.access(log, work.site, target),
        }));
        Some(work)
    }

    /// Keeps the buffers of an access that has been issued.
    pub fn keep(
        &mut self,
        call: &Call<'_>,
        shape: &OneSided,
        buffers: &Buffers,
        watches: Range<WatchId>,
    ) -> Option<()> {
        let window = self.0.get_mut(&call.arguments.integer(shape.window, 0)?)?;
        let pending = window
            .pending
            .entry(window.scope.peer(call.arguments.integer(shape.target, 0)?)?)
            .or_default();
        // Requests may have completed those before, in an epoch that never ends.
        if pending.len() == pending.capacity() {
            pending.retain(|&id| buffers.is_watched(id));
            pending.reserve(pending.len());
        }
        pending.extend(watches);
        Some(())
    }

    pub fn enter(&mut self, log: &mut Log, call: &Call<'_>, step: Step) -> Option<Taken> {
        let given = |name| call.arguments.integer(call.procedure.position(name)?, 0);
        let handle = given("win")?;
        let window = self.0.get_mut(&handle)?;
        let (scope, target) = (window.scope.id, window.target(call)?);
        let mut watches = Vec::new();
        if matches!(step, Step::Fence | Step::Unlock | Step::Flush { .. } | Step::Complete) {
            log.put_now(&Record::Flush {
                scope,
                target,
                is_local: step == Step::Flush { is_local: true },
            });
            match target {
                Some(target) => watches.extend(window.pending.get(&target).into_iter().flatten()),
                None => watches.extend(window.pending.values().flatten()),
            }
        }
        match step {
            Step::Fence => {
                let site = log.site(call);
                window.epochs.fence(log, site, given("assert")?);
            }
            Step::Unlock => {
                let is_exclusive = *window.epochs.locks.get(&target)? == Epoch::ExclusiveLock;
                log.put(&Record::Lock { scope, is_exclusive, is_released: true });
            }
            Step::Post => {
                let (site, origins) = (log.site(call), window.group(call)?);
                window.epochs.post(log, site, &window.scope, &origins);
            }
            Step::Complete => {
                let site = log.site(call);
                window.epochs.complete(log, site, &window.scope);
            }
            Step::Free => {
                for &(_, site) in window.memory.values().filter(|(range, _)| !is_mapped(range)) {
                    let sites = [site, log.site(call)];
                    log.find(
                        Kind::InvalidBuffer,
                        &sites,
                        "A window's memory was freed before the window.",
                    );
                }
            }
            _ => {}
        }
        Some(Taken { handle, watches })
    }

    /// For a step that has succeeded.
    pub fn exit(
        &mut self,
        log: &mut Log,
        buffers: &mut Buffers,
        call: &Call<'_>,
        step: Step,
        taken: Option<Taken>,
    ) -> Option<()> {
        let given = |name| call.arguments.integer(call.procedure.position(name)?, 0);
        if step == Step::Create {
            return self.create(log, buffers, call);
        }
        let Taken { handle, watches } = taken?;
        let window = self.0.get_mut(&handle)?;
        let (scope, target) = (window.scope.id, window.target(call)?);
        if !watches.is_empty() {
            let site = log.site(call);
            watches.into_iter().for_each(|id| buffers.release(log, id, site, None));
            let still_pending = |pending: &mut Vec<WatchId>| {
                pending.retain(|&id| buffers.is_watched(id));
                !pending.is_empty()
            };
            match target {
                Some(target) => _ = window.pending.get_mut(&target).map(still_pending),
                None => window.pending.retain(|_, pending| still_pending(pending)),
            }
        }
        if matches!(step, Step::Unlock | Step::Flush { .. }) && window.has_fetched {
            log.put_now(&Record::Fetched(scope));
            window.has_fetched = window.pending.values().any(|pending| !pending.is_empty());
        }
        match step {
            Step::Attach => {
                window.expose(log, buffers, call, given("base")? as u64, given("size")? as u64)
            }
            Step::Detach => {
                let (range, _) = window.memory.remove(&(given("base")? as u64))?;
                buffers.exposed.remove(&range, scope.into());
            }
            Step::Free => {
                window.epochs.report_nesting(log);
                window
                    .memory
                    .values()
                    .for_each(|(range, _)| buffers.exposed.remove(range, scope.into()));
                self.0.remove(&handle);
            }
            // A lock may have been granted only as its epoch ended.
            Step::Lock | Step::Unlock => {
                let is_exclusive = given("lock_type") == Some(LockKind::EXCLUSIVE.0.into());
                let lock = if is_exclusive { Epoch::ExclusiveLock } else { Epoch::SharedLock };
                let locks = &mut window.epochs.locks;
                let lock = if step == Step::Lock {
                    *locks.entry(target).or_insert(lock)
                } else {
                    locks.remove(&target)?
                };
                log.put_now(&Record::Lock {
                    scope,
                    is_exclusive: lock == Epoch::ExclusiveLock,
                    is_released: false,
                });
            }
            Step::Start => {
                let (site, targets) = (log.site(call), window.group(call)?);
                window.epochs.start(log, site, &window.scope, targets);
            }
            Step::Wait if given("flag") != Some(0) => {
                let site = log.site(call);
                window.epochs.end_exposure(log, site, given("flag").is_none());
            }
            _ => {}
        }
        Some(())
    }

    fn create(&mut self, log: &mut Log, buffers: &mut Buffers, call: &Call<'_>) -> Option<()> {
        let (arguments, win) = (call.arguments, call.procedure.position("win")?);
        let given = |name| Some(arguments.integer(call.procedure.position(name)?, 0)? as u64);
        let (scope, size) = (log.scope(arguments, win)?, given("size").unwrap_or(0));
        // The displacements in a dynamic window are addresses.
        let base = if size == 0 { 0 } else { arguments.window_base(win)? as u64 };
        log.put(&Record::Window { scope: scope.id, base, unit: given("disp_unit").unwrap_or(1) });
        if call.procedure.name().contains("shared") {
            log.put(&Record::HiddenOrder);
        }
        let (ranks, epochs, pending, memory) = Default::default();
        let mut window = Window { scope, ranks, epochs, pending, has_fetched: false, memory };
        window.expose(log, buffers, call, base, size);
        self.0.insert(arguments.integer(win, 0)?, window);
        Some(())
    }
}

impl Window {
    fn expose(
        &mut self,
        log: &mut Log,
        buffers: &mut Buffers,
        call: &Call<'_>,
        start: u64,
        size: u64,
    ) {
        if call.arguments.is_on_device(start as usize) {
            return;
        }
        let (range, site) = (start..start.saturating_add(size), log.site(call));
        match size > 0 && is_mapped(&range) {
            true => {
                buffers.exposed.insert(&range, self.scope.id.into());
                self.memory.insert(start, (range, site));
            }
            false if size > 0 => log.find(
                Kind::InvalidBuffer,
                &[site],
                "A window reaches into memory that the process does not have.",
            ),
            false => {}
        }
    }

    /// The rank of the job that a step is for, or none if it is for all. Nothing for `MPI_PROC_NULL`.
    fn target(&self, call: &Call<'_>) -> Option<Option<u32>> {
        let Some(rank) = call.procedure.position("rank") else { return Some(None) };
        self.scope.peer(call.arguments.integer(rank, 0)?).map(Some)
    }

    fn group(&mut self, call: &Call<'_>) -> Option<Vec<Member>> {
        let (arguments, group, win) =
            (call.arguments, call.procedure.position("group")?, call.procedure.position("win")?);
        if self.ranks.is_empty() {
            self.ranks.extend((0..).map_while(|rank| Some((self.scope.peer(rank)?, rank))));
        }
        let members = (0..).map_while(|rank| arguments.group_member(group, rank));
        members
            .map(|it| Some((it.rank, arguments.peer(win, *self.ranks.get(&it.rank)?)?.context)))
            .collect()
    }
}
