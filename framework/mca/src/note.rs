//! Reads when a plugin is needed from its file, without loading it.

use std::fs::File;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::path::Path;

use libc::{Elf64_Ehdr, Elf64_Phdr, PT_NOTE};
use tessera_sdk::need::{Need, Note};

use crate::libraries;

/// Linkers put the notes just after the program headers.
const HEAD: usize = 2048;

/// A file that does not say, for whatever reason, is always needed: loading it names any fault.
/// So is one whose driver the program has loaded.
pub(crate) fn need_of(file: &Path) -> Need {
    let mut head = [0; HEAD];
    let len = File::open(file).and_then(|file| file.read_at(&mut head, 0)).unwrap_or(0);
    need_in(&head[..len]).unwrap_or(Need::Always)
}

fn need_in(head: &[u8]) -> Option<Need> {
    let start = offset(head, offset_of!(Elf64_Ehdr, e_phoff))?;
    let count = u16::from_ne_bytes(field(head, offset_of!(Elf64_Ehdr, e_phnum))?);
    let headers = head.get(start..)?.chunks_exact(size_of::<Elf64_Phdr>()).take(count.into());
    headers.filter(|header| word(header, 0) == Some(PT_NOTE)).find_map(|header| {
        let start = offset(header, offset_of!(Elf64_Phdr, p_offset))?;
        let len = offset(header, offset_of!(Elf64_Phdr, p_filesz))?;
        need_among(head.get(start..)?.get(..len)?)
    })
}

/// A note is the size of its owner's name, the size of its value, its type, and then those two.
fn need_among(mut notes: &[u8]) -> Option<Need> {
    loop {
        let padded_size = |at| Some((word(notes, at)? as usize).next_multiple_of(4));
        let (owner, rest) = notes.get(12..)?.split_at_checked(padded_size(0)?)?;
        let (value, rest) = rest.split_at_checked(padded_size(4)?)?;
        if owner == Note::OWNER && word(notes, 8)? == Note::KIND {
            let soname = value.get(4..)?.split(|&byte| byte == 0).next()?;
            let known =
                [Need::Network, Need::Request, Need::Packing, Need::Hierarchy, Need::Driver];
            let need = known.into_iter().find(|&need| word(value, 0) == Some(need as u32));
            return need.filter(|&need| need != Need::Driver || libraries::find(soname).is_none());
        }
        notes = rest;
    }
}

fn offset(bytes: &[u8], at: usize) -> Option<usize> {
    field(bytes, at).map(usize::from_ne_bytes)
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    field(bytes, at).map(u32::from_ne_bytes)
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    tessera_sdk::needed_for!(Request);

    #[test]
    fn the_note_is_found_among_others() {
        assert_eq!(need_of(&std::env::current_exe().unwrap()), Need::Request);
    }

    #[test]
    fn other_files_are_always_needed() {
        for file in ["/bin/sh", "/dev/null", "/no/such/file", file!()] {
            assert_eq!(need_of(Path::new(file)), Need::Always, "{file}");
        }
    }

    #[test]
    fn damage_never_gives_another_need() {
        let mut head = [0; HEAD];
        File::open(std::env::current_exe().unwrap()).unwrap().read_exact_at(&mut head, 0).unwrap();
        for at in 0..HEAD {
            let mut damaged = head;
            damaged[at] = 0xff;
            for bytes in [&damaged[..], &head[..at]] {
                assert!(matches!(need_in(bytes), None | Some(Need::Request)), "at {at}");
            }
        }
    }
}
