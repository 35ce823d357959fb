//! When a plugin is worth loading.
//!
//! Each loaded plugin costs every rank about 0.3 MiB and 0.1 ms, and much more if it brings a
//! library with it. So a plugin may carry an ELF note, which the host reads from the file.

/// Spares the jobs that have no use for this plugin from loading it.
///
/// ```
/// tessera_sdk::needed_for!(Network);
/// ```
///
/// The argument is a [`Need`](crate::need::Need). It only saves time and memory, so the component
/// must still decline where it is of no use. The host loads it regardless if it is linked in, or if
/// the user has set its framework's list or one of its own parameters.
#[macro_export]
macro_rules! needed_for {
    ($need:ident) => {
        const _: () = {
            #[used]
            #[unsafe(link_section = ".note.tessera")]
            static NOTE: $crate::need::Note = $crate::need::Note::of($crate::need::Need::$need);
        };
    };
}

/// Leaves this plugin on disk until the program has loaded the library with this soname.
///
/// ```
/// tessera_sdk::needed_with_driver!("libcuda.so.1");
/// ```
///
/// It is for an [accelerator](crate::accelerator), and is otherwise as [`needed_for!`].
#[macro_export]
macro_rules! needed_with_driver {
    ($soname:expr) => {
        const _: () = {
            #[used]
            #[unsafe(link_section = ".note.tessera")]
            static NOTE: $crate::need::DriverNote = $crate::need::DriverNote::of($soname);
        };
    };
}

/// What must happen before a plugin is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Need {
    /// Nothing. This goes for a plugin with no note, too.
    Always = 0,
    /// The job may span hosts, or no other btl serves its one host.
    Network = 1,
    /// The user asks for it.
    Request = 2,
    /// A datatype needs packing. It is for a datatype component that does not demand every byte.
    Packing = 3,
    /// The job may span hosts, or has enough ranks on one to arrange them by its caches.
    Hierarchy = 4,
    /// The program has loaded the driver that a [`DriverNote`] names, or asks what is supported.
    Driver = 5,
}

/// An ELF note of owner `Tessera` and type 1, whose one word is a [`Need`].
#[repr(C)]
pub struct Note {
    owner_size: u32,
    need_size: u32,
    kind: u32,
    owner: [u8; 8],
    need: Need,
}

impl Note {
    /// The name of the note's owner.
    pub const OWNER: [u8; 8] = *b"Tessera\0";
    /// The note's type.
    pub const KIND: u32 = 1;

    /// The note that says `need`.
    pub const fn of(need: Need) -> Self {
        Self { owner_size: 8, need_size: 4, kind: Self::KIND, owner: Self::OWNER, need }
    }
}

/// A [`Note`] of [`Need::Driver`], whose value goes on with a soname and zeros.
#[repr(C)]
pub struct DriverNote {
    note: Note,
    soname: [u8; Self::ROOM],
}

impl DriverNote {
    const ROOM: usize = 64;

    /// The note that names `soname`.
    ///
    /// # Panics
    /// If that has more than 64 bytes.
    pub const fn of(soname: &str) -> Self {
        let note = Note { need_size: 4 + Self::ROOM as u32, ..Note::of(Need::Driver) };
        let mut padded = [0; Self::ROOM];
        padded.split_at_mut(soname.len()).0.copy_from_slice(soname.as_bytes());
        Self { note, soname: padded }
    }
}
