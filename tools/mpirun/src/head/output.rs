//! Labels the ranks' output, and sends it to the console or to files.

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;

use tessera_runtime::Error;

use super::console::Console;
use crate::messages::{ProcessId, Stream};
use crate::options::JobOptions;

const STREAM_NAMES: [&str; 2] = ["stdout", "stderr"];

pub struct Labeller {
    tag_output: bool,
    prepend_rank: bool,
    /// By stream, the files that take the console's place.
    patterns: [Option<String>; 2],
    copies_folder: Option<String>,
    files_begun: HashSet<String>,
    /// By stream, whose line the console is in the middle of.
    open_line: [Option<ProcessId>; 2],
}

impl Labeller {
    pub fn new(options: &JobOptions) -> Self {
        Self {
            tag_output: options.tag_output,
            prepend_rank: options.prepend_rank,
            patterns: [options.outfile_pattern.clone(), options.errfile_pattern.clone()],
            copies_folder: options.output_filename.clone(),
            files_begun: HashSet::new(),
            open_line: [None; 2],
        }
    }

    pub fn write(
        &mut self,
        from: ProcessId,
        stream: Stream,
        bytes: Vec<u8>,
        console: &mut Console,
    ) -> Result<(), Error> {
        let (job, rank, name) = (from.job + 1, from.rank, STREAM_NAMES[stream as usize]);
        if let Some(folder) = &self.copies_folder {
            self.append(format!("{folder}/{job}/rank.{rank}/{name}"), &bytes)?;
        }
        if let Some(pattern) = &self.patterns[stream as usize] {
            return self.append(pattern.replace("%r", &rank.to_string()), &bytes);
        }
        let now_open = (bytes.last() != Some(&b'\n')).then_some(from);
        let was_open = std::mem::replace(&mut self.open_line[stream as usize], now_open);
        let label = match (self.tag_output, self.prepend_rank) {
            (true, _) => format!("[{job},{rank}]<{name}>: "),
            (false, true) => format!("[{rank}] "),
            (false, false) => {
                console.push(stream, bytes);
                return Ok(());
            }
        };
        let mut labelled = Vec::new();
        for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
            match was_open.filter(|_| index == 0) {
                Some(owner) if owner == from => {}
                Some(_) => labelled.extend(format!("\n{label}").bytes()),
                None => labelled.extend(label.bytes()),
            }
            labelled.extend(line);
        }
        console.push(stream, labelled);
        Ok(())
    }

    /// Writes the launcher's own lines.
    pub fn say(&mut self, lines: &str, console: &mut Console) {
        let start = self.open_line[Stream::Stderr as usize].take().map_or("", |_| "\n");
        console.push(Stream::Stderr, [start, lines].concat().into_bytes());
    }

    /// Keeps no file open, since a job may have more ranks than a process may have files.
    fn append(&mut self, path: String, bytes: &[u8]) -> Result<(), Error> {
        let is_new = self.files_begun.insert(path.clone());
        let write = || {
            if is_new {
                Path::new(&path).parent().map_or(Ok(()), std::fs::create_dir_all)?;
                return std::fs::write(&path, bytes);
            }
            std::fs::File::options().append(true).open(&path)?.write_all(bytes)
        };
        write().map_err(|cause| Error::system(format!("write output to {path}"), cause))
    }
}
