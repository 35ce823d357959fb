//! Lines of the test programs that reports must name.

use crate::repository;

/// "solver.c:41" for each line of `tests/programs/<program>.c` that has the comment `/* <mark> */`.
pub fn marked_lines(program: &str, mark: &str) -> Vec<String> {
    let path = repository().join(format!("tests/programs/{program}.c"));
    let text = std::fs::read_to_string(&path).expect("the program exists");
    let (name, comment) = (path.file_name().unwrap_or_default().display(), format!("/* {mark} */"));
    let marked = (1..).zip(text.lines()).filter(|(_, line)| line.contains(&comment));
    let lines: Vec<_> = marked.map(|(number, _)| format!("{name}:{number}")).collect();
    assert!(!lines.is_empty(), "{program} has no line that is marked {mark}");
    lines
}
