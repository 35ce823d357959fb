//! An open file.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use tessera_arguments::{FileId, Id, Kind};
use tessera_engine::faults::Joint;
use tessera_engine::{
    Communicator, Errhandler, HandlerSlot, Info, Reporter, Shared, Worker, WorkerObject,
    WorkerTable, create,
};
use tessera_sdk::io::{Direction, FileHandle, Hint};
use tessera_sdk::{
    CommunicatorHandle, HostHandle, OperationKind, Result, Turn, Turnstile, fail, until,
};

use crate::files::access::SplitCollective;
use crate::files::components::{bytes_of, component_for};
use crate::files::mode::AccessMode;
use crate::files::view::View;

pub struct File {
    pub(crate) id: Cell<FileId>,
    pub(crate) worker: &'static Worker,
    pub(crate) name: PathBuf,
    pub(crate) mode: AccessMode,
    /// The file's own, which has no handle.
    pub(crate) communicator: Rc<Communicator>,
    pub(crate) team: Team,
    pub(crate) backend: FileHandle,
    /// Those that are not the component's.
    pub(crate) hints: Info,
    pub(crate) errhandler: HandlerSlot,
    pub(crate) view: RefCell<Rc<View>>,
    /// The individual file pointer, in etypes.
    pub(crate) position: Cell<i64>,
    pub(crate) is_atomic: Cell<bool>,
    pub(crate) split_collective: Cell<Option<SplitCollective>>,
    /// The independent accesses that have started and not finished.
    pub(crate) unfinished: Cell<usize>,
}

impl WorkerObject for File {
    type Id = FileId;

    fn table() -> &'static WorkerTable<Self> {
        static TABLE: WorkerTable<File> = WorkerTable::new();
        &TABLE
    }
}

impl File {
    /// Collective.
    pub(crate) async fn open(
        parent: &Rc<Communicator>,
        name: &Path,
        amode: i32,
        hints: &[Hint],
        errhandler: Shared<Errhandler>,
    ) -> Result<Self> {
        let own = create::duplicate(parent).await?;
        own.serve(parent, Joint::AlsoFrom(0));
        own.end_service(Self::open_on(&own, name, amode, hints, errhandler).await)
    }

    async fn open_on(
        own: &Rc<Communicator>,
        name: &Path,
        amode: i32,
        hints: &[Hint],
        errhandler: Shared<Errhandler>,
    ) -> Result<Self> {
        let (worker, communicator) = (own.worker(), own.to_handle());
        let team = Team { host: worker.host()?, communicator, turnstile: Turnstile::default() };
        let prepare = || {
            Ok((AccessMode::new(amode)?, component_for(worker, name, hints)?, View::of_bytes()?))
        };
        let (mode, component, view) = team.agree(prepare()).await?;
        team.require_same("amode", amode.into()).await?;
        let backend =
            component.open(&team.communicator, bytes_of(name), mode.for_component(), hints).await?;
        let file = Self {
            id: Cell::new(FileId::NULL),
            worker,
            name: name.into(),
            mode,
            communicator: own.clone(),
            team,
            backend,
            hints: Info::default(),
            errhandler: HandlerSlot::new(Kind::File, errhandler),
            view: RefCell::new(Rc::new(view)),
            position: Cell::new(0),
            is_atomic: Cell::new(false),
            split_collective: Cell::new(None),
            unfinished: Cell::new(0),
        };
        if mode.appends() {
            file.position.set(file.team.agree(file.backend.size()).await? as i64);
            file.move_shared_pointer(|_| Ok(file.position.get())).await?;
        }
        Ok(file)
    }

    pub(crate) fn view(&self) -> Rc<View> {
        self.view.borrow().clone()
    }

    /// Runs a blocking collective call, after the nonblocking ones that were started before it.
    pub(crate) fn collectively<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        self.worker.block_on(async {
            let _turn = self.team.turn().await;
            until(|| self.unfinished.get() == 0).await;
            call.await
        })
    }

    pub(crate) async fn shared_pointer(&self) -> Result<i64> {
        self.backend.advance_shared_pointer(0).await
    }

    /// Collective. No rank may be using the pointer, as is so after an agreement.
    pub(crate) async fn move_shared_pointer(
        &self,
        target: impl FnOnce(i64) -> Result<i64>,
    ) -> Result<()> {
        let moving = async {
            if self.team.is_leader() {
                let current = self.shared_pointer().await?;
                self.backend.advance_shared_pointer(target(current)?.wrapping_sub(current)).await?;
            }
            Ok(())
        };
        self.team.agree(moving.await).await
    }

    pub(crate) fn require_direction(&self, direction: Direction) -> Result<()> {
        match direction {
            _ if self.mode.allows(direction) => Ok(()),
            Direction::READ => fail!(ACCESS, "{} was opened with MPI_MODE_WRONLY", self.describe()),
            _ => fail!(READ_ONLY, "{} was opened with MPI_MODE_RDONLY", self.describe()),
        }
    }

    pub(crate) fn require_random_access(&self) -> Result<()> {
        if self.mode.is_sequential() {
            fail!(UNSUPPORTED_OPERATION, "{} was opened with MPI_MODE_SEQUENTIAL", self.describe());
        }
        Ok(())
    }
}

impl Reporter for File {
    fn errhandler(&self) -> Shared<Errhandler> {
        self.errhandler.get()
    }

    fn handle(&self) -> u32 {
        self.id.get().bits()
    }

    fn describe(&self) -> String {
        format!("the file \"{}\"", self.name.display())
    }
}

/// The ranks that have opened a file together.
pub(crate) struct Team {
    host: &'static HostHandle,
    pub communicator: CommunicatorHandle,
    /// Collective calls run one at a time, so each may take several collectives of the
    /// communicator.
    turnstile: Turnstile,
}

impl Team {
    /// Whether this rank does what only one must do.
    pub fn is_leader(&self) -> bool {
        self.communicator.rank() == 0
    }

    pub async fn turn(&self) -> Turn<'_> {
        self.turnstile.turn(self.host).await
    }

    /// A barrier that fails on every rank if `outcome` is a failure on any.
    pub async fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        self.communicator.agree(self.host, outcome).await
    }

    /// A barrier that fails on every rank unless they give the same value for an argument.
    pub async fn require_same(&self, argument: &str, value: i64) -> Result<()> {
        let mut extremes = [value, !value];
        self.communicator.allreduce(self.host, &mut extremes, OperationKind::MAX).await?;
        if extremes[0] != !extremes[1] {
            fail!(NOT_SAME, "{argument} is not the same on every rank");
        }
        Ok(())
    }
}
