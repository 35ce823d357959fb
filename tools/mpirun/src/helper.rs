//! Runs `tessera_report`, which reads debug information so that the launcher need not.

use std::env;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};

use rustix::process::Pid;
use tessera_runtime::stack::Stack;

pub const REPORTER: &str = "tessera_report";

/// A command for another program of this installation.
pub fn command(name: &str) -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?.with_file_name(name));
    command.stdin(Stdio::null());
    Ok(command)
}

/// For each stack, an indented line on each of its frames.
pub fn resolve(stacks: &[&Stack]) -> Vec<Vec<String>> {
    if stacks.iter().all(|stack| stack.is_empty()) {
        return vec![Vec::new(); stacks.len()];
    }
    let lines =
        |answer: Vec<u8>| String::from_utf8_lossy(&answer).lines().map(String::from).collect();
    match ask("stack", stacks.iter().map(|stack| OsStr::from_bytes(&stack.0))) {
        answers if answers.len() == stacks.len() => answers.into_iter().map(lines).collect(),
        _ => stacks.iter().map(|stack| stack.unresolved()).collect(),
    }
}

/// What the ranks that lead these process groups are doing, as far as that can be found out.
pub fn sample(groups: &[Pid]) -> Vec<Stack> {
    let stacks = ask("sample", groups.iter().map(Pid::to_string));
    stacks.into_iter().map(|stack| Stack(stack.into())).collect()
}

/// The answer for each argument, which the helper ends with an empty line.
fn ask(question: &str, arguments: impl Iterator<Item: AsRef<OsStr>>) -> Vec<Vec<u8>> {
    let output = command(REPORTER).and_then(|mut it| it.arg(question).args(arguments).output());
    let (mut answers, mut answer) = (Vec::new(), Vec::new());
    for line in output.iter().flat_map(|it| it.stdout.split_inclusive(|&byte| byte == b'\n')) {
        match line {
            b"\n" => answers.push(std::mem::take(&mut answer)),
            line => answer.extend(line),
        }
    }
    answers
}
