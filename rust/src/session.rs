//! The sessions model.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::fmt;
use std::sync::Arc;

use crate::Communicator;
use crate::communicator::Group;
use crate::error::{Result, c_string, check, ensure, output, string};
use crate::instance::{Instance, Model};
use crate::raw::*;

const LEVEL_KEY: &CStr = c"thread_level";
const LEVEL: &CStr = c"MPI_THREAD_MULTIPLE";

/// A start of MPI that is independent of any other, for libraries and for programs that cannot
/// use [`run`](crate::run).
///
/// It ends when it has been dropped, and so has everything that came from it. A panic that drops
/// it ends the job.
///
/// ```
/// use tessera_mpi::Session;
///
/// let session = Session::new()?;
/// assert!(session.process_sets()?.iter().any(|name| name == "mpi://WORLD"));
/// let world = session.communicator("mpi://WORLD", "org.example.solver")?;
/// world.barrier()?;
/// # Ok::<(), tessera_mpi::Error>(())
/// ```
pub struct Session {
    raw: MPI_Session,
    instance: Arc<Instance>,
}

impl Session {
    /// Loads the library if need be, and starts a session.
    pub fn new() -> Result<Self> {
        loader::load()?;
        // SAFETY: these calls are allowed before MPI starts, and only the instance ends the session.
        let session = unsafe {
            let hints = Info(output(|info| MPI_Info_create(info))?);
            check(MPI_Info_set(hints.0, LEVEL_KEY.as_ptr(), LEVEL.as_ptr()))?;
            let raw = output(|session| MPI_Session_init(hints.0, MPI_ERRORS_RETURN, session))?;
            Self { raw, instance: Instance::new(Model::Session(raw)) }
        };
        threads::grant(session.allows_threads()?)?;
        Ok(session)
    }

    /// The names of the sets of processes that it knows, such as `mpi://WORLD` and `mpi://SELF`.
    pub fn process_sets(&self) -> Result<Vec<String>> {
        // SAFETY: the session is alive.
        let sets = output(|it| unsafe { MPI_Session_get_num_psets(self.raw, MPI_INFO_NULL, it) })?;
        let name = |index| {
            let (mut room, mut name) =
                (MPI_MAX_PSET_NAME_LEN, [0_u8; MPI_MAX_PSET_NAME_LEN as usize + 1]);
            let into = name.as_mut_ptr().cast();
            // SAFETY: the session has this set, and the name has that much room.
            check(unsafe {
                MPI_Session_get_nth_pset(self.raw, MPI_INFO_NULL, index, &mut room, into)
            })?;
            Ok(string(&name))
        };
        (0..sets).map(name).collect()
    }

    /// Makes a communicator of a set of processes, which must all call this. `tag` tells it from
    /// others that are made at the same time, so name your library in it.
    pub fn communicator(&self, process_set: &str, tag: &str) -> Result<Communicator> {
        let limit = MPI_MAX_STRINGTAG_LEN as usize;
        ensure!(tag.len() < limit, Argument, "the tag must be shorter than {limit} bytes");
        let (name, tag) = (c_string(process_set)?, c_string(tag)?);
        // SAFETY: the session is alive, and the group and the communicator are new.
        unsafe {
            let group =
                Group(output(|it| MPI_Group_from_session_pset(self.raw, name.as_ptr(), it))?);
            let raw = output(|it| {
                MPI_Comm_create_from_group(
                    group.0,
                    tag.as_ptr(),
                    MPI_INFO_NULL,
                    MPI_ERRORS_RETURN,
                    it,
                )
            })?;
            Communicator::new(raw, Arc::clone(&self.instance), true)
        }
    }

    /// The handle for C, which stays this value's.
    pub fn as_raw(&self) -> MPI_Session {
        self.raw
    }

    fn allows_threads(&self) -> Result<bool> {
        let mut level = [0_u8; 32];
        let (mut room, into) = (level.len() as c_int, level.as_mut_ptr().cast());
        // SAFETY: the session is alive, the info is new, and the value has that much room.
        unsafe {
            let granted = Info(output(|info| MPI_Session_get_info(self.raw, info))?);
            check(MPI_Info_get_string(granted.0, LEVEL_KEY.as_ptr(), &mut room, into, &mut 0))?;
        }
        Ok(level.starts_with(LEVEL.to_bytes_with_nul()))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Session").finish_non_exhaustive()
    }
}

struct Info(MPI_Info);

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: the handle is this value's.
        unsafe { MPI_Info_free(&mut self.0) };
    }
}
