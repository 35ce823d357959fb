//! The files in which ranks keep what a hook records, so that it outlasts a job that dies.
//!
//! Each rank has one *part*, in a folder that is the job's. A part of a [`Recording`] holds a magic line,
//! and then the header and each record as a byte of 1 and its `postcard` encoding. A byte of 0 in that
//! place ends it, as does the end of the file.

mod collect;
mod reader;
mod reporter;
mod spool;
mod writer;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub use collect::collect;
pub use reader::Reader;
pub use reporter::{PASSED, Reporter};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use spool::{Spool, warn};
pub use writer::map;

const MARK: u8 = 1;
const PREFIX: &str = "rank-";

/// What one hook records.
pub trait Recording {
    /// What messages call it.
    const NAME: &str;
    /// The first line of each version that can be read, the one that is written first.
    const MAGICS: &[&[u8]];
    type Header: Serialize + DeserializeOwned;
    type Record: Serialize + DeserializeOwned;

    /// The rank whose header it is, and the size of its job.
    fn place(header: &Self::Header) -> (u32, u32);
}

/// A rank's part, in a folder.
pub struct Part<R: Recording> {
    pub path: PathBuf,
    pub header: R::Header,
}

/// Where the ranks of a job keep their parts for a hook. `mpirun` looks there too.
pub fn folder(output: &Path, hook: &str, job: u64) -> PathBuf {
    output.with_file_name(format!("tessera-{hook}-{job:016x}"))
}

pub fn path(folder: &Path, rank: usize) -> PathBuf {
    folder.join(format!("{PREFIX}{rank}"))
}

/// The file called `name` that belongs beside a job's folder.
pub fn beside(folder: &Path, name: &str) -> PathBuf {
    let above = folder.join("..");
    above.canonicalize().unwrap_or(above).join(name)
}

/// What to tell the user if a folder has only `found` of the parts. `command` reads the folder.
pub fn lack(folder: &Path, found: usize, ranks: usize, command: &str) -> Option<String> {
    let (missing, folder) = (ranks.saturating_sub(found), folder.display());
    (missing > 0).then(|| {
        format!(
            "it lacks {missing} of {ranks} ranks; if they ran on other hosts, copy what is in {folder} \
             there to this one, and run {command} on that folder"
        )
    })
}

impl<R: Recording> Part<R> {
    /// One for each rank that got as far as its header, in order.
    pub fn all_in(folder: &Path) -> Result<Vec<Self>> {
        let mut parts = BTreeMap::new();
        // A copy comes after its original, and so takes its place.
        for path in files_in(folder)? {
            if let Some((header, _)) = Reader::<R>::open(&path)? {
                let (rank, ranks) = R::place(&header);
                ensure!(rank < ranks, "{} is damaged", path.display());
                parts.insert(rank, Self { path, header });
            }
        }
        Ok(parts.into_values().collect())
    }

    pub fn records(&self) -> Result<Reader<R>> {
        let opened = Reader::open(&self.path)?;
        Ok(opened.with_context(|| format!("{} has become empty", self.path.display()))?.1)
    }
}

/// Removes the parts, and their folder if nothing else is in it.
pub fn remove_all_in(folder: &Path) -> Result<()> {
    for path in files_in(folder)? {
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    _ = fs::remove_dir(folder);
    Ok(())
}

pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::writer::Writer;

    struct Words;

    impl Recording for Words {
        const NAME: &str = "list";
        const MAGICS: &[&[u8]] = &[b"words 2\n", b"words 1\n"];
        type Header = u32;
        type Record = String;

        fn place(&rank: &u32) -> (u32, u32) {
            (rank, 1)
        }
    }

    fn read(path: &Path) -> Result<Vec<String>> {
        let (_, mut reader) = Reader::<Words>::open(path)?.context("no header")?;
        std::iter::from_fn(|| reader.next().transpose()).collect()
    }

    #[test]
    fn records_of_any_size_come_back_whether_or_not_the_part_was_closed() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let path = path(folder.path(), 0);
        let record = |n: u32| if n == 9000 { "long".repeat(1 << 19) } else { n.to_string() };
        let records: Vec<_> = (0..30_000).map(record).collect();
        let mut writer = Writer::<Words>::create(&path, &0)?;
        records.iter().try_for_each(|record| writer.append(record))?;
        assert!(read(&path)? == records);
        let len = writer.close()?;
        assert!(read(&path)? == records);

        fs::File::options().write(true).open(&path)?.set_len(len - 1)?;
        assert!(read(&path)? == records[..records.len() - 1]);
        Ok(())
    }

    #[test]
    fn an_earlier_version_is_read_and_a_later_one_refused_by_name() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let path = path(folder.path(), 0);
        fs::write(&path, "words 1\n\x01\x00\x01\x02hi")?;
        assert_eq!(read(&path)?, ["hi"]);
        fs::write(&path, "words 3\n\x01")?;
        let message = read(&path).err().context("it was accepted")?.to_string();
        assert!(message.contains("rank-0 is no part of a list"), "{message}");
        Ok(())
    }
}
