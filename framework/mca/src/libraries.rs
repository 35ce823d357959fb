//! The shared libraries that the process has loaded. Asking searches no folder and opens no file.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::slice;

use libc::{Elf64_Phdr, PT_DYNAMIC, PT_LOAD, dl_phdr_info};

const DT_NULL: u64 = 0;
const DT_STRTAB: u64 = 5;
const DT_SONAME: u64 = 14;

/// The path of the library that has this soname or file name.
pub fn find(soname: &[u8]) -> Option<PathBuf> {
    first(|library| {
        let is_named = library.path().file_name() == Some(OsStr::from_bytes(soname));
        (is_named || library.soname() == Some(soname)).then(|| library.path().into())
    })
}

/// How many libraries have ever been loaded.
pub fn load_count() -> u64 {
    first(|library| Some(library.0.dlpi_adds)).unwrap_or(0)
}

/// The one that holds this code. None in a program, which the loader lists with no name. `dladdr`
/// would say the same, but only after a search of every exported symbol.
pub(crate) fn own() -> Option<PathBuf> {
    let found = first(|it| it.holds(own as *const () as u64).then(|| it.path().to_owned()));
    found.filter(|path| !path.as_os_str().is_empty())
}

/// A library that the loader keeps from being unloaded.
struct Library<'a>(&'a dl_phdr_info);

fn first<T>(mut look: impl FnMut(Library<'_>) -> Option<T>) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(Library<'_>) -> bool;
    unsafe extern "C" fn visit(info: *mut dl_phdr_info, _: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded library, and passes on the visitor below.
        unsafe { (*visitor.cast::<Visitor<'_>>())(Library(&*info)).into() }
    }
    let mut found = None;
    let mut visitor: Visitor<'_> = &mut |library| {
        found = look(library);
        found.is_some()
    };
    // SAFETY: `visit` is called only meanwhile, and takes its last argument for a visitor.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) };
    found
}

impl Library<'_> {
    fn path(&self) -> &Path {
        // SAFETY: the loader gives every library a name, if only an empty one.
        OsStr::from_bytes(unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_bytes()).as_ref()
    }

    fn segments(&self) -> &[Elf64_Phdr] {
        // SAFETY: the loader has that many headers there.
        unsafe { slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) }
    }

    fn holds(&self, address: u64) -> bool {
        let offset = address.wrapping_sub(self.0.dlpi_addr);
        let loaded = self.segments().iter().filter(|segment| segment.p_type == PT_LOAD);
        { loaded }.any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz)
    }

    fn soname(&self) -> Option<&[u8]> {
        let dynamic = self.segments().iter().find(|segment| segment.p_type == PT_DYNAMIC)?;
        let start = self.0.dlpi_addr.wrapping_add(dynamic.p_vaddr) as *const [u64; 2];
        // SAFETY: that segment is loaded, and holds pairs of a tag and a value.
        let entries = unsafe { slice::from_raw_parts(start, dynamic.p_memsz as usize / 16) };
        let value = |wanted| {
            let entries = entries.iter().take_while(|[tag, _]| *tag != DT_NULL);
            { entries }.find(|[tag, _]| *tag == wanted).map(|[_, value]| *value)
        };
        let name = value(DT_STRTAB)?.wrapping_add(value(DT_SONAME)?);
        // The loader has made the table's address absolute, unless the segment is read-only.
        let places = [name, name.wrapping_add(self.0.dlpi_addr)];
        let name = places.into_iter().find(|&place| self.holds(place))?;
        // SAFETY: it is a string of the library's own.
        Some(unsafe { CStr::from_ptr(name as *const c_char) }.to_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_found_by_its_soname_only_if_it_is_loaded() {
        assert!(find(b"libc.so.6").is_some_and(|path| path.exists()));
        assert_eq!(find(b"libc.so.5"), None);
        assert!(first(|library| (library.soname()? == b"libc.so.6").then_some(())).is_some());
    }
}
