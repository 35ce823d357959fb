//! The kinds of mistake, and the user's list of those to pass over.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    TypeMismatch,
    UntypedBytes,
    CollectiveMismatch,
    BufferChanged,
    BufferOverlap,
    InvalidBuffer,
    LostRequest,
    FreedRequest,
    UnreceivedMessage,
    WrongEpoch,
    MixedSessions,
    Buffering,
    EarlyReadySend,
    AccessRace,
    WildcardRace,
    ThreadLevel,
    Leak,
}

/// Each kind in that order, with its name and what to do about it.
const KINDS: &[(Kind, &str, &str)] = &[
    (
        Kind::TypeMismatch,
        "type-mismatch",
        "Give both sides the same basic types, in the same order. A receive may have room for more, but not in a collective.",
    ),
    (
        Kind::UntypedBytes,
        "untyped-bytes",
        "MPI_BYTE matches only MPI_BYTE. Use it on both sides, or on neither.",
    ),
    (
        Kind::CollectiveMismatch,
        "collective-mismatch",
        "All ranks must make the same collective calls in the same order, with the same root and operation.",
    ),
    (
        Kind::BufferChanged,
        "buffer-changed",
        "Leave a buffer alone until its operation is complete, or give the operation a copy.",
    ),
    (
        Kind::BufferOverlap,
        "buffer-overlap",
        "Give each operation memory of its own, or complete one before the other starts.",
    ),
    (
        Kind::InvalidBuffer,
        "invalid-buffer",
        "Check the address, the count and the datatype, and free memory only when MPI is done with it.",
    ),
    (
        Kind::LostRequest,
        "lost-request",
        "Wait for every request, and do not overwrite its handle before that.",
    ),
    (Kind::FreedRequest, "freed-request", "Wait for the request instead of freeing it."),
    (
        Kind::UnreceivedMessage,
        "unreceived-message",
        "Receive it, or check that the rank, the tag and the communicator are those of the receive.",
    ),
    (
        Kind::WrongEpoch,
        "wrong-epoch",
        "Synchronise a window in one way at a time, and assert only what is true.",
    ),
    (
        Kind::MixedSessions,
        "mixed-sessions",
        "Make a call of its own for the objects of each session.",
    ),
    (
        Kind::Buffering,
        "buffering",
        "Post receives before sends or use MPI_Sendrecv, and order collectives and messages alike on all ranks.",
    ),
    (
        Kind::EarlyReadySend,
        "early-ready-send",
        "Have the receiver say that it is ready, or use a standard send.",
    ),
    (
        Kind::AccessRace,
        "access-race",
        "Complete one access and synchronise before the other, take an exclusive lock, or make both accumulates of one type.",
    ),
    (
        Kind::WildcardRace,
        "wildcard-race",
        "Name the source in the first receive, or tell the messages apart by their tags.",
    ),
    (
        Kind::ThreadLevel,
        "thread-level",
        "Ask MPI_Init_thread for a higher level, or keep the calls to one thread.",
    ),
    (Kind::Leak, "leak", "Free each object before MPI ends."),
];

impl Kind {
    pub fn name(self) -> &'static str {
        KINDS[self as usize].1
    }

    pub fn advice(self) -> &'static str {
        KINDS[self as usize].2
    }
}

/// A list of `KIND`, `KIND:LIBRARY` and `all:LIBRARY`.
#[derive(Default)]
pub struct Ignored(Vec<(Option<Kind>, Option<String>)>);

impl Ignored {
    /// Whether it covers a finding whose calls are made from these files.
    pub fn covers(&self, kind: Kind, files: &[&str]) -> bool {
        let is_in = |library: &str, file: &str| {
            let name =
                if library.contains('/') { file } else { file.rsplit('/').next().unwrap_or(file) };
            name.contains(library)
        };
        let are_all_in =
            |library: &str| !files.is_empty() && files.iter().all(|file| is_in(library, file));
        let mut entries =
            self.0.iter().filter(|(its_kind, _)| its_kind.is_none_or(|it| it == kind));
        entries.any(|(_, library)| library.as_deref().is_none_or(are_all_in))
    }
}

impl FromStr for Ignored {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let entry = |entry: &str| {
            let (name, library) = entry
                .split_once(':')
                .map_or((entry, None), |(name, library)| (name, Some(library)));
            let kind = KINDS.iter().find(|(_, known, _)| *known == name).map(|&(kind, ..)| kind);
            if library == Some("") || kind.is_none() && (name != "all" || library.is_none()) {
                let names: Vec<_> = KINDS.iter().map(|&(_, name, _)| name).collect();
                return Err(format!(
                    "{entry:?} is not KIND, KIND:LIBRARY or all:LIBRARY; the kinds are {}",
                    names.join(", ")
                ));
            }
            Ok((kind, library.map(String::from)))
        };
        let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        entries.map(entry).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_the_order_of_the_kinds() {
        assert!(KINDS.iter().enumerate().all(|(place, &(kind, ..))| kind as usize == place));
        assert_eq!(KINDS.len(), Kind::Leak as usize + 1);
    }

    #[test]
    fn a_library_is_told_by_its_name_and_must_make_every_call() {
        let ignored: Ignored = "buffering, leak:petsc,all:mpi4py/".parse().unwrap();
        assert!(ignored.covers(Kind::Buffering, &[]) && !ignored.covers(Kind::Leak, &[]));
        assert!(ignored.covers(Kind::Leak, &["/lib/libpetsc.so"]));
        assert!(!ignored.covers(Kind::Leak, &["/home/petsc/solver"]));
        assert!(ignored.covers(Kind::TypeMismatch, &["/site/mpi4py/MPI.so"]));
        assert!(!ignored.covers(Kind::TypeMismatch, &["/site/mpi4py/MPI.so", "/solver"]));
        assert!(["leaks", "all", "leak:"].iter().all(|list| list.parse::<Ignored>().is_err()));
    }
}
