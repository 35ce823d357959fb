//! An emulated kernel, for what this machine's may lack.

use std::process::Command;

use crate::{repository, tool};

/// The command that runs `tests/guest/<script>` there, unless the test must skip.
#[track_caller]
pub fn guest(script: &str) -> Option<Command> {
    ["qemu-system-x86_64", "busybox", "cpio"].into_iter().try_for_each(|it| tool(it).map(drop))?;
    let folder = repository().join("tests/guest");
    let mut command = Command::new(folder.join("run"));
    command.arg(folder.join(script));
    Some(command)
}
