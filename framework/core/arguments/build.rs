//! Turns the tables of constants into Rust. It reads those files and does without `tessera-api`,
//! so that a change to the procedures or the generators rebuilds nothing in the core.

use std::fmt::Write;
use std::{env, fs, path::Path};

const TABLE: &str = "../../api/table/constants.txt";
const EXTENSIONS: &str = "../../api/table/constants-extensions.txt";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={TABLE}");
    let table = fs::read_to_string(TABLE)?;
    let mut code = String::new();
    let mut section = "";
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with('[') {
            section = line.trim_matches(['[', ']']);
        } else if let Some((name, value)) = line.split_once(' ') {
            writeln!(code, "/// `MPI_{name}`")?;
            // MPI_2INT and its like do not make identifiers.
            let name = name.strip_prefix('2').map_or(name.into(), |rest| format!("TWO_{rest}"));
            match (handle_type(section), section) {
                (Some(id), _) => writeln!(code, "pub const {name}: {id} = {id}({value});")?,
                (None, "view_offset") => writeln!(code, "pub const {name}: i64 = {value};")?,
                // The standard ABI's value is a real block size in other interfaces.
                (None, "darg") => writeln!(code, "pub const {name}: i32 = -{value};")?,
                (None, _) => writeln!(code, "pub const {name}: i32 = {value};")?,
            }
        }
    }
    println!("cargo::rerun-if-changed={EXTENSIONS}");
    for line in fs::read_to_string(EXTENSIONS)?.lines().filter(|line| !line.starts_with('#')) {
        if let [name, _, value, ..] = line.split(' ').collect::<Vec<_>>()[..] {
            writeln!(code, "/// `MPIX_{name}`\npub const {name}: i32 = {value};")?;
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("constants.rs"), code)?)
}

fn handle_type(section: &str) -> Option<&'static str> {
    Some(match section {
        "comm" => "CommId",
        "group" => "GroupId",
        "datatype" => "DatatypeId",
        "op" => "OpId",
        "request" => "RequestId",
        "message" => "MessageId",
        "info" => "InfoId",
        "errhandler" => "ErrhandlerId",
        "win" => "WinId",
        "file" => "FileId",
        "session" => "SessionId",
        "enumeration" => "EnumId",
        "cvar_handle" => "CvarHandleId",
        "pvar_handle" => "PvarHandleId",
        "pvar_session" => "PvarSessionId",
        _ => return None,
    })
}
