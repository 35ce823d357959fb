//! A stack as people want to read it: without the inside of MPI, and without what runs before `main`.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::symbols::{Source, Symbols};

/// Of a longer stack, so many frames are shown at each end.
const SHOWN_AT_EACH_END: usize = 12;
const LONGEST_NAME: usize = 80;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Frame {
    pub source: Source,
    /// A program or library, and an address in it. There is none for an MPI procedure.
    pub code: Option<(String, u64)>,
}

/// The files and addresses in a stack as the library writes it.
pub fn places(text: &[u8]) -> impl Iterator<Item = (&Path, u64)> {
    text.split(|&byte| byte == b'\n').filter_map(|line| {
        let (address, file) = line.split_at(line.iter().position(|&byte| byte == b' ')?);
        let address =
            u64::from_str_radix(str::from_utf8(address).ok()?.strip_prefix("0x")?, 16).ok()?;
        Some((Path::new(OsStr::from_bytes(&file[1..])), address))
    })
}

/// Whether a file is one of Tessera's own.
pub fn is_own(file: &Path) -> bool {
    let starts = ["libmpi.so", "libmpi_", "libmpich", "libmpifort", "libtessera", "mca_"];
    starts
        .iter()
        .any(|start| file.file_name().unwrap_or_default().as_bytes().starts_with(start.as_bytes()))
}

pub fn resolve(symbols: &mut Symbols, text: &[u8]) -> Vec<Frame> {
    let (mut frames, mut places) = (Vec::<Frame>::new(), places(text).peekable());
    while let Some((file, address)) = places.next() {
        let function = symbols.function(file, address);
        if is_own(file) {
            if places.peek().is_none_or(|(next, _)| !is_own(next)) {
                let function =
                    function.map(|name| name.strip_prefix(['P', 'p']).unwrap_or(&name).into());
                frames.push(Frame { source: Source { function, line: None }, code: None });
            }
            continue;
        }
        let is_in_libc =
            file.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libc.so"));
        let is_start = |name: &str| name.starts_with("__libc_start") || name == "start_thread";
        if is_in_libc && function.as_deref().is_some_and(is_start) {
            // Without its symbol table, the C library has one more function with no name.
            frames.pop_if(|last| {
                last.source.function.is_none()
                    && last.code.as_ref().is_some_and(|it| Path::new(&it.0) == file)
            });
            break;
        }
        let code = Some((file.to_string_lossy().into_owned(), address));
        frames.extend(
            symbols
                .sources(file, address)
                .into_iter()
                .map(|source| Frame { source, code: code.clone() }),
        );
        if function.as_deref() == Some("main") {
            break;
        }
    }
    frames
}

impl Frame {
    /// "solver.c:41", or without debug information "solver+0x11c8".
    pub fn place(&self) -> Option<String> {
        let place = match (&self.source.line, &self.code) {
            (Some((file, line)), _) => {
                let here = std::env::current_dir().unwrap_or_default();
                let file = Path::new(file);
                format!("{}:{line}", file.strip_prefix(here).unwrap_or(file).display())
            }
            (_, Some((file, address))) => format!("{}+{address:#x}", file.rsplit('/').next()?),
            _ => return None,
        };
        Some(printable(&place))
    }

    pub fn function(&self) -> String {
        self.source
            .function
            .as_deref()
            .map_or_else(|| "??".into(), |name| printable(&shortened(name)))
    }
}

/// Leaves the template arguments and parameters out of a name that would fill several lines.
fn shortened(name: &str) -> String {
    let (mut short, mut depth) = (String::new(), 0);
    for letter in name.replace("(anonymous namespace)::", "").chars() {
        depth -= i32::from(matches!(letter, '>' | ')'));
        short.extend((depth == 0).then_some(letter));
        depth += i32::from(matches!(letter, '<' | '('));
    }
    if name.len() > LONGEST_NAME && depth == 0 { short } else { name.into() }
}

/// Keeps a name from breaking its line, or from steering a terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

/// A line on each frame.
pub fn lines(frames: &[Frame], indent: &str) -> String {
    let (mut text, hidden) =
        (String::new(), SHOWN_AT_EACH_END..frames.len().saturating_sub(SHOWN_AT_EACH_END));
    for (depth, frame) in frames.iter().enumerate() {
        if !hidden.contains(&depth) {
            let place = frame.place().map_or_else(String::new, |place| format!(" at {place}"));
            _ = writeln!(text, "{indent}in {}{place}", frame.function());
        } else if depth == hidden.start {
            _ = writeln!(text, "{indent}... {} more", hidden.len());
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_name_loses_what_is_in_its_brackets() {
        let list = "std::vector<double, std::allocator<double> >";
        assert_eq!(shortened(&format!("Mesh<{list}>::send({list}) const")), "Mesh<>::send() const");
        for name in ["send(int)".into(), format!("operator<<({list}, {list})")] {
            assert_eq!(shortened(&name), name);
        }
    }
}
