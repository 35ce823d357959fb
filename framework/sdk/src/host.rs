//! What the library offers to every component.

use std::fmt;
use std::pin::pin;

use crate::pml::Completion;
use crate::{
    Buffer, Condition, Datatype, Doorbell, Error, OperationHandle, OperationKind, Primitive,
    ProgressHandle, Result, Task, Waker, interface, plain, poll_once,
};

/// One worker of the library, as a component sees it. It lives until the process exits.
///
/// - **Threads.** Call it only from within a call that the library has made to the component, never
///   from a thread of the component's own.
/// - **Ownership.** It keeps the sources, tasks and hooks that it is given. The caller owns what it
///   returns.
/// - **Progress.** Only the waits and [`progress`](Host::progress) run progress, and so may enter
///   any component again. They are not for use inside a [`Task`] or a
///   [`Progress`](crate::Progress) source.
/// - **Errors.** Its errors name their cause, and can be returned as they are.
///
/// # Safety
/// A wait ends only when what it waits for holds, and a datatype is the one that was asked for.
#[interface]
#[allow(unsafe_code, reason = "the SDK relies on it")]
pub unsafe trait Host {
    /// This process.
    fn process(&self) -> ProcessId;

    /// The number of processes in this process's job.
    fn job_size(&self) -> usize;

    /// The number of them on this host.
    fn local_size(&self) -> usize;

    /// Whether another job has spawned this one, which then has that job's parameters too.
    fn was_spawned(&self) -> bool;

    /// Whether this host has more ranks than cores.
    fn is_crowded(&self) -> bool;

    /// Whether a short spin would now hold up no other rank. On a crowded host that is so while the
    /// others sleep.
    fn may_spin(&self) -> bool {
        !self.is_crowded()
    }

    /// Offers a value, such as an address, to the same worker of other processes. Only pml and btl
    /// components can, while they are opened.
    fn publish(&self, key: &str, value: &[u8]) -> Result<()>;

    /// What `process` published under `key`. The first look-up of a process may ask the launcher.
    fn lookup(&self, process: ProcessId, key: &str) -> Result<Option<Vec<u8>>>;

    /// The name of the host of `process`, for messages.
    fn host_name(&self, process: ProcessId) -> Result<String>;

    /// Whether `process` can open this one's segments.
    fn shares_memory_with(&self, process: ProcessId) -> Result<bool>;

    /// Makes zeroed shared memory, which takes up space only where it is touched.
    fn create_segment(&self, len: usize) -> Result<SegmentHandle>;

    /// Maps a segment by name. Its creator must still hold it.
    fn open_segment(&self, name: &str) -> Result<SegmentHandle>;

    /// The doorbell of a process that shares memory with this one, or of this one.
    fn doorbell(&self, process: ProcessId) -> Result<Doorbell>;

    /// The btl components, which are opened when the pml first asks, as it is opened itself.
    /// Later callers get the same ones, or none if the pml did not ask.
    fn transports(&self) -> Result<Vec<crate::btl::BtlHandle>>;

    /// For a pml that is being opened, and wraps another: opens the next in order of priority that
    /// does not decline. If the caller then declines, that one serves the job by itself.
    fn pml_below(&self) -> Result<crate::pml::PmlHandle>;

    /// Polls `source` in every round of progress.
    fn add_progress(&self, source: ProgressHandle);

    /// Stops polling `source`.
    fn remove_progress(&self, source: &ProgressHandle);

    /// Polls `task` now, and in rounds of progress until it finishes. An error ends the job.
    fn spawn(&self, task: Task<'static>);

    /// Runs one round of progress, and says whether anything happened.
    fn progress(&self) -> bool;

    /// Tells a wait that its condition or a task got somewhere, so that it keeps polling and does
    /// not sleep yet.
    fn note_progress(&self);

    /// Runs progress until `condition` holds, letting other threads in meanwhile. Only the calling
    /// thread looks at the condition.
    fn wait(&self, condition: Condition<'_>);

    /// The predefined datatype of one machine type.
    fn primitive_type(&self, primitive: Primitive) -> Result<&'static Datatype>;

    /// Rebuilds a datatype from what [`Datatype::describe`] gave in another process.
    fn datatype_from(&self, description: &[u8]) -> Result<Datatype>;

    /// Whether a datatype component must see every byte of every message, as `checksum` must.
    fn demands_every_byte(&self) -> bool;

    /// A predefined reduction.
    fn predefined_operation(&self, kind: OperationKind) -> Result<OperationHandle>;

    /// Ends the job, for a fault that no MPI call can return. It does not return.
    fn end_job(&self, cause: &str);

    /// How far a network btl that is being opened has to reach: to other hosts, within this one
    /// since no better btl does, or nowhere. It should listen no more widely than that.
    fn unreached(&self) -> Option<crate::btl::Reach>;

    /// Whether the user has named the component that is being opened, as in `--mca btl self,ofi`.
    /// It should then run wherever it can, and not only where it is the best choice.
    fn was_named(&self) -> bool;

    /// The time in seconds, as `MPI_Wtime` gives it.
    fn now(&self) -> f64;

    /// Whether that is the pml's own time, which all processes share. It is known once the pml has
    /// been chosen.
    fn has_virtual_time(&self) -> bool;

    /// Shows every later call to `hook`, outside the hooks that there are already and those of the
    /// `hook` framework. It is [started](crate::hook::Hook::start) only if it comes in time.
    fn add_hook(&self, hook: crate::hook::HookHandle);

    /// Tells every hook how the program spent some virtual time.
    fn report_activity(&self, activity: &crate::hook::Activity);

    /// Maps only `len` bytes of a segment, from `offset`, and lengthens the segment if it ends
    /// before them. It is for a component's own buffers, which core files leave out.
    #[since(1)]
    fn open_segment_part(&self, _name: &str, _offset: usize, _len: usize) -> Result<SegmentHandle> {
        Err(crate::error!(UNSUPPORTED_OPERATION, "this library maps only whole segments"))
    }

    /// Whether `process`, of another job, has exited and is in no communicator any more. Whatever
    /// was kept for it can then go.
    #[since(1)]
    fn has_departed(&self, _process: ProcessId) -> bool {
        false
    }

    /// Runs progress until an operation has finished. A thread that sleeps here is woken for nothing
    /// else.
    #[since(1)]
    fn wait_for(&self, completion: &Completion) {
        self.wait(Condition::new(&mut || completion.is_done()))
    }

    /// Says that the task which is being polled can do nothing until it is woken. The host then polls
    /// it only now and then. Outside a task there is no waker.
    #[since(1)]
    fn waker(&self) -> Option<Waker> {
        None
    }

    /// Calls `work` once, while other threads may enter the worker.
    ///
    /// # Safety
    /// It touches nothing that belongs to the worker.
    #[since(1)]
    #[allow(unsafe_code)]
    unsafe fn run_unlocked(&self, work: Condition<'_>) {
        _ = { work }.holds()
    }

    /// This process's place among those of its job on this host.
    #[since(1)]
    fn local_rank(&self) -> usize {
        self.process().rank as usize % self.local_size()
    }

    /// Gives a warning that other processes are likely to give too, under the same `topic`. The job
    /// shows it once, or once for each host that has it if rank 0's does not.
    #[since(1)]
    fn warn_once(&self, _topic: &str, message: &str) {
        tracing::warn!("{message}")
    }

    /// Asks for the first `len` bytes of a segment to lie on this process's NUMA node, whoever
    /// touches them first. They may go past its present end.
    #[since(1)]
    fn keep_segment_near(&self, _name: &str, _len: usize) -> Result<()> {
        Ok(())
    }

    /// Says where in which file each return address lies, in a form that outlasts the process: a
    /// line such as `0x11c8 /home/ada/solver` for each. `tessera_report stack` gives their source lines.
    #[since(1)]
    fn locate_code(&self, _return_addresses: &[usize]) -> Vec<u8> {
        Vec::new()
    }

    /// The path of the folder that holds the installation's `bin` and `lib`.
    #[since(1)]
    fn installation(&self) -> Result<Vec<u8>> {
        Err(crate::error!(UNSUPPORTED_OPERATION, "this library does not say where it is"))
    }

    /// Lets the job run to its end, but keeps its exit status from being 0.
    #[since(1)]
    fn fail_at_exit(&self) -> Result<()> {
        Err(crate::error!(UNSUPPORTED_OPERATION, "this library cannot change a job's exit status"))
    }

    /// The datatype to use in the place of a buffer's own, if its memory is
    /// [on a device](Buffer::is_on_device). The caller must [finish](crate::Conversion::finish) its
    /// conversions. A window's communicator sends and receives such a buffer.
    #[since(1)]
    fn device_datatype(&self, _buffer: &Buffer<'_>) -> Result<Option<Datatype>> {
        Ok(None)
    }

    /// Whether the job goes on when a process dies.
    #[since(1)]
    fn tolerates_failures(&self) -> bool {
        false
    }

    /// For a pml: the error for an operation with `tag`, on the channel of `context`, that needs a
    /// `process` which has failed. It enters no component.
    #[since(1)]
    fn report_failure(&self, _context: u32, _tag: i32, process: ProcessId) -> Error {
        crate::error!(PROC_FAILED, "rank {} has died", process.rank)
    }

    /// The segment in which `MPI_Alloc_mem` has put the `len` bytes at `address`. Its last byte is zero
    /// once it has been freed, and not before, so a process that has mapped it can tell whether that
    /// address still means it. Do not keep the handle.
    #[since(1)]
    fn allocation_around(&self, _address: usize, _len: usize) -> Option<SegmentHandle> {
        None
    }
}

impl HostHandle {
    /// Runs progress until `condition` holds.
    #[inline]
    pub fn wait_until(&self, mut condition: impl FnMut() -> bool) {
        if !condition() {
            self.wait(Condition::new(&mut condition));
        }
    }

    /// Runs progress until an operation has finished, and takes its result.
    #[inline]
    pub fn finish(&self, completion: &Completion) -> Result<()> {
        if !completion.is_done() {
            self.wait_for(completion);
        }
        completion.take_result()
    }

    /// Runs something slow, such as a call to the file system, and lets other threads into the worker
    /// meanwhile. They may call the component, so hold no `RefCell` borrow.
    #[allow(unsafe_code)]
    pub fn unlocked<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let (mut work, mut result) = (Some(work), None);
        let mut run = || {
            result = work.take().map(|work| work());
            true
        };
        // SAFETY: what may go to another thread belongs to no worker.
        unsafe { self.run_unlocked(Condition::new(&mut run)) };
        result.expect("the host has run it")
    }

    /// Polls a future on the stack until it has finished.
    #[inline]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        let mut output = None;
        self.wait_until(|| {
            output = poll_once(future.as_mut());
            output.is_some()
        });
        output.expect("a wait ends only when its condition holds")
    }

    /// Call this before reporting a failure that another process's death may have caused. It
    /// gives the launcher three seconds to end the job with that death as the cause, unless the job
    /// would go on.
    #[cold]
    pub fn yield_to_first_cause(&self) {
        static WAIT: std::sync::Once = std::sync::Once::new();
        if !self.tolerates_failures() {
            WAIT.call_once(|| std::thread::sleep(std::time::Duration::from_secs(3)));
        }
    }

    /// Ends the job, for a fault that no MPI call can return.
    #[cold]
    pub fn abort(&self, cause: impl fmt::Display) -> ! {
        self.end_job(&cause.to_string());
        std::process::abort()
    }
}

/// A process, among all jobs that may ever meet.
#[plain]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId {
    /// The job that it was started in.
    pub job: u64,
    /// Its rank in that job's world.
    pub rank: u32,
}

/// Shared memory, which stays mapped while a handle to it lives.
///
/// - **Ownership.** Each process has its own mapping, which no other's exit disturbs.
/// - **Threads.** Other processes use it at the same time, so order accesses with atomics.
///
/// # Safety
/// Its address and size never change, and are those of memory that lives as long as it does.
#[interface]
#[allow(unsafe_code, reason = "the SDK relies on it")]
pub unsafe trait Segment {
    /// The text by which other processes open it.
    fn name(&self) -> &str;

    /// Where it starts in this process, at a page boundary.
    fn address(&self) -> *mut u8;

    /// Its size in bytes.
    fn size(&self) -> usize;
}
