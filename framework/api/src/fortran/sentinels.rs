//! Declares Fortran's sentinels, which are variables in common blocks.

use crate::Interface;

const SENTINELS: [&str; 10] = [
    "BOTTOM",
    "IN_PLACE",
    "BUFFER_AUTOMATIC",
    "UNWEIGHTED",
    "WEIGHTS_EMPTY",
    "ERRCODES_IGNORE",
    "ARGV_NULL",
    "ARGVS_NULL",
    "STATUS_IGNORE",
    "STATUSES_IGNORE",
];

const MPICH_BLOCKS: [(&str, &[&str]); 6] = [
    ("MPIFCMB5", &["UNWEIGHTED"]),
    ("MPIFCMB9", &["WEIGHTS_EMPTY"]),
    ("MPIFCMBA", &["BUFFER_AUTOMATIC"]),
    ("MPIPRIVC", &["ARGVS_NULL", "ARGV_NULL"]),
    ("MPIPRIV1", &["BOTTOM", "IN_PLACE", "STATUS_IGNORE"]),
    ("MPIPRIV2", &["STATUSES_IGNORE", "ERRCODES_IGNORE"]),
];

/// Which blocks to declare, by the form of the statuses in them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Statuses {
    None,
    Integers,
    Typed,
}

pub fn sentinels(interface: Interface, statuses: Statuses) -> String {
    let mut text = String::new();
    for (block, members) in blocks(interface) {
        if members.iter().any(|name| name.starts_with("STATUS")) == (statuses == Statuses::None) {
            continue;
        }
        text.extend(members.iter().map(|name| declaration(name, statuses)));
        text += &format!("      COMMON /{block}/ MPI_{}\n", members.join(", MPI_"));
    }
    text
}

fn blocks(interface: Interface) -> Vec<(String, Vec<&'static str>)> {
    let apart = |start| SENTINELS.map(|name| (format!("{start}{name}"), vec![name])).into();
    match interface {
        Interface::Standard => apart("TESSERA_"),
        Interface::OpenMpi => apart("MPI_FORTRAN_"),
        Interface::Mpich => {
            MPICH_BLOCKS.map(|(name, members)| (name.into(), members.into())).into()
        }
    }
}

fn declaration(name: &str, statuses: Statuses) -> String {
    let (type_name, shape) = match (name, statuses) {
        ("STATUS_IGNORE", Statuses::Typed) => ("TYPE(MPI_Status)", ""),
        ("STATUSES_IGNORE", Statuses::Typed) => ("TYPE(MPI_Status)", "(1)"),
        ("STATUS_IGNORE", _) => ("INTEGER", "(MPI_STATUS_SIZE)"),
        ("STATUSES_IGNORE", _) => ("INTEGER", "(MPI_STATUS_SIZE,1)"),
        ("ARGV_NULL", _) => ("CHARACTER", "(1)"),
        ("ARGVS_NULL", _) => ("CHARACTER", "(1,1)"),
        ("UNWEIGHTED" | "WEIGHTS_EMPTY" | "ERRCODES_IGNORE", _) => ("INTEGER", "(1)"),
        _ => ("INTEGER", ""),
    };
    format!("      {type_name} MPI_{name}{shape}\n")
}
