//! Reads the stack of a running rank from outside, as a debugger would. A signal would cut its sleeps
//! and reads short.

mod stop;

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use framehop::{
    CacheNative, ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Module,
    Unwinder, UnwinderNative,
};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSegment, ReadCache, ReadRef};

use self::stop::Stopped;

const MAX_FRAMES: usize = 128;
/// A thread that waits for a disk cannot be stopped, and the launcher waits for this program.
const PATIENCE_SECONDS: u32 = 2;
const VDSO: &str = "[vdso]";

type Sections = ExplicitModuleSectionInfo<Vec<u8>>;

/// A line of a process's `maps`.
struct Mapping {
    addresses: Range<u64>,
    offset: u64,
    file: String,
}

/// Prints a stack and an empty line for each process group. One that cannot be read is empty.
pub fn print(groups: &[i32]) -> io::Result<()> {
    stop::give_up_after(PATIENCE_SECONDS);
    for &group in groups {
        let rank = rank_in(group);
        writeln!(io::stdout(), "{}", stack_of(rank, busiest_thread(rank)).unwrap_or_default())?;
    }
    Ok(())
}

/// The member that uses MPI. The leader may be a script that has started it.
fn rank_in(group: i32) -> i32 {
    let uses_mpi = |process: &i32| {
        mappings(*process).iter().any(|it| crate::stack::is_own(Path::new(&it.file)))
    };
    let is_member =
        |process: &i32| state(&format!("/proc/{process}"), 2) == Some(group.to_string());
    [group].into_iter().chain(numbers_in("/proc").filter(is_member)).find(uses_mpi).unwrap_or(group)
}

/// The first that runs, or else the main one.
fn busiest_thread(process: i32) -> i32 {
    let threads = format!("/proc/{process}/task");
    numbers_in(&threads)
        .find(|thread| state(&format!("{threads}/{thread}"), 0).as_deref() == Some("R"))
        .unwrap_or(process)
}

fn numbers_in(folder: &str) -> impl Iterator<Item = i32> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|it| it.file_name().to_str()?.parse().ok())
}

/// A field after the name in a `stat` file: the state, the parent, the group and so on.
fn state(folder: &str, field: usize) -> Option<String> {
    let text = fs::read(format!("{folder}/stat")).ok()?;
    Some(String::from_utf8_lossy(&text).rsplit_once(") ")?.1.split(' ').nth(field)?.into())
}

fn mappings(process: i32) -> Vec<Mapping> {
    let parse = |line: &str| {
        let fields: Vec<_> = line.splitn(6, ' ').collect();
        let ((start, end), number) =
            (fields.first()?.split_once('-')?, |text| u64::from_str_radix(text, 16).ok());
        Some(Mapping {
            addresses: number(start)?..number(end)?,
            offset: number(fields.get(2)?)?,
            file: fields.get(5)?.trim_start().into(),
        })
    };
    let text = fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
    String::from_utf8_lossy(&text).lines().filter_map(parse).collect()
}

fn stack_of(process: i32, thread: i32) -> Option<String> {
    let stopped = Stopped::new(thread)?;
    let ((start, mut registers), mappings) = (stopped.registers()?, mappings(process));
    let memory = File::open(format!("/proc/{process}/mem")).ok()?;
    let mut read_word = |address| {
        let mut word = [0; 8];
        memory.read_exact_at(&mut word, address).map(|()| u64::from_ne_bytes(word)).map_err(drop)
    };
    let (mut unwinder, mut cache) =
        (UnwinderNative::<Vec<u8>, MayAllocateDuringUnwind>::new(), CacheNative::new());
    let (mut text, mut biases, mut frame) =
        (String::new(), Vec::<(usize, u64)>::new(), FrameAddress::InstructionPointer(start));
    for _ in 0..MAX_FRAMES {
        let address = frame.address_for_lookup();
        let Some(index) = mappings.iter().position(|it| it.addresses.contains(&address)) else {
            break;
        };
        let Mapping { addresses, file, .. } = &mappings[index];
        let bias = biases
            .iter()
            .find(|&&(known, _)| known == index)
            .map(|&(_, bias)| bias)
            .or_else(|| {
                let base = mappings[..=index]
                    .iter()
                    .rfind(|it| it.file == *file && it.offset == 0)?
                    .addresses
                    .start;
                let sections = load(&mappings[index], &memory)?;
                biases.push((index, base.wrapping_sub(sections.base_svma)));
                unwinder.add_module(Module::new(file.clone(), addresses.clone(), base, sections));
                biases.last().map(|&(_, bias)| bias)
            });
        text += &format!(
            "{:#x} {}\n",
            address.wrapping_sub(bias.unwrap_or(0)),
            if file.is_empty() { "?" } else { file }
        );
        let next = unwinder.unwind_frame(frame, &mut registers, &mut cache, &mut read_word);
        let Some(next) = next.ok().flatten().and_then(FrameAddress::from_return_address) else {
            break;
        };
        frame = next;
    }
    Some(text)
}

fn load(Mapping { addresses, file, .. }: &Mapping, memory: &File) -> Option<Sections> {
    if file != VDSO {
        return unwind_tables(&ReadCache::new(File::open(file).ok()?));
    }
    let mut image = vec![0; (addresses.end - addresses.start) as usize];
    memory.read_exact_at(&mut image, addresses.start).ok()?;
    unwind_tables(&image[..])
}

fn unwind_tables<'a>(data: impl ReadRef<'a>) -> Option<Sections> {
    let elf = ElfFile64::<Endianness, _>::parse(data).ok()?;
    let range = |name| elf.section_by_name(name).map(|it| it.address()..it.address() + it.size());
    let bytes = |name| Some(elf.section_by_name(name)?.data().ok()?.to_vec());
    let first = elf.segments().next()?;
    Some(Sections {
        base_svma: first.address().wrapping_sub(first.file_range().0),
        text_svma: range(".text"),
        got_svma: range(".got"),
        eh_frame_svma: range(".eh_frame"),
        eh_frame: bytes(".eh_frame"),
        eh_frame_hdr_svma: range(".eh_frame_hdr"),
        eh_frame_hdr: bytes(".eh_frame_hdr"),
        ..Sections::default()
    })
}
