//! From an address in a file to functions and lines.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache, SymbolKind};

const DEBUG_FILES: &str = "/usr/lib/debug";

#[derive(Default)]
pub struct Symbols(HashMap<PathBuf, File>);

#[derive(Default)]
struct File {
    /// By their addresses.
    functions: Vec<(Range<u64>, String)>,
    /// The file that has its debug information, which is read when it is first needed.
    debug_file: Option<PathBuf>,
    lines: Option<Loader>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Source {
    pub function: Option<String>,
    /// A file and a line in it.
    pub line: Option<(String, u32)>,
}

impl Symbols {
    /// The function that has an address, by the symbol table alone.
    pub fn function(&mut self, path: &Path, address: u64) -> Option<String> {
        let functions = &self.file(path).functions;
        let (range, name) =
            functions[..functions.partition_point(|(range, _)| range.start <= address)].last()?;
        range
            .contains(&address)
            .then(|| addr2line::demangle_auto(Cow::from(name), None).into_owned())
    }

    /// The functions that have been inlined there, innermost first, and last the one that has it.
    pub fn sources(&mut self, path: &Path, address: u64) -> Vec<Source> {
        let (mut sources, function, file) =
            (Vec::new(), self.function(path, address), self.file(path));
        if let Some(debug_file) = file.debug_file.take() {
            file.lines = Loader::new(debug_file).ok();
        }
        if let Some(mut frames) =
            file.lines.as_ref().and_then(|lines| lines.find_frames(address).ok())
        {
            while let Ok(Some(frame)) = frames.next() {
                let function =
                    frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
                let line = frame.location.and_then(|place| Some((place.file?.into(), place.line?)));
                sources.push(Source { function, line });
            }
        }
        let outermost = sources.pop().unwrap_or_default();
        sources.push(Source { function: outermost.function.or(function), line: outermost.line });
        sources
    }

    fn file(&mut self, path: &Path) -> &mut File {
        self.0.entry(path.into()).or_insert_with(|| {
            let (own, elsewhere) = File::read(path).unwrap_or_default();
            elsewhere
                .into_iter()
                .find_map(|path| File::read(&path))
                .map_or(own, |(separate, _)| separate)
        })
    }
}

impl File {
    /// Gives too where its debug information may be, if it has none itself.
    fn read(path: &Path) -> Option<(Self, Vec<PathBuf>)> {
        let cache = ReadCache::new(fs::File::open(path).ok()?);
        let elf = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
        let symbols = elf.symbols().chain(elf.dynamic_symbols());
        let functions =
            symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        let named = functions.filter_map(|it| {
            Some((it.address()..it.address().saturating_add(it.size()), it.name().ok()?.into()))
        });
        let mut functions: Vec<(Range<u64>, String)> = named.collect();
        // Of several names for one function, the last is the one that is shown.
        functions.sort_by_key(|(range, name)| (range.start, !name.starts_with('_')));
        if elf.has_debug_symbols() {
            return Some((
                Self { functions, debug_file: Some(path.into()), lines: None },
                Vec::new(),
            ));
        }
        let mut elsewhere = Vec::new();
        if let Ok(Some([first, rest @ ..])) = elf.build_id() {
            let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
            elsewhere.push(format!("{DEBUG_FILES}/.build-id/{first:02x}/{rest}.debug").into());
        }
        if let Ok(Some((name, _))) = elf.gnu_debuglink() {
            let name = String::from_utf8_lossy(name);
            elsewhere
                .extend([path.with_file_name(&*name), path.with_file_name(".debug").join(&*name)]);
        }
        Some((Self { functions, ..Self::default() }, elsewhere))
    }
}
