//! Reads one parameter file: TOML, or Open MPI's lines of `name = value` and `--mca` options.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use toml::de::{DeTable, DeValue};

/// A thousand times a real file.
const MAX_BYTES: u64 = 1 << 20;

/// In TOML, `btl = "a,b"` cannot stand beside `[btl.sm]`, but `btl.components = "a,b"` can.
const OWN_VALUE_KEY: &str = "components";

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    pub value: String,
    pub line: usize,
}

#[derive(Debug)]
pub struct Mistake {
    pub line: usize,
    pub message: String,
}

pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Room for a usual file in one read.
    let mut bytes = Vec::with_capacity(4096);
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than the limit of 1 MiB"));
    }
    Ok(bytes)
}

/// The entries of a file, in order. Its name tells the format.
pub fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<Entry>, Mistake> {
    let text = str::from_utf8(bytes).map_err(|error| Mistake {
        line: Lines::of(bytes).at(error.valid_up_to()),
        message: "this is not UTF-8 text; save the file as UTF-8".into(),
    })?;
    let text = text.trim_start_matches('\u{feff}');
    let is_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    if is_toml { parse_toml(text) } else { parse_lines(text) }
}

fn parse_toml(text: &str) -> Result<Vec<Entry>, Mistake> {
    let lines = Lines::of(text.as_bytes());
    let table = DeTable::parse(text).map_err(|error| Mistake {
        line: lines.at(error.span().map_or(0, |span| span.start)),
        message: error.message().into(),
    })?;
    let mut entries = Vec::new();
    flatten("", table.get_ref(), &lines, &mut entries)?;
    entries.sort_by(|a, b| (&a.name, a.line).cmp(&(&b.name, b.line)));
    if let Some([first, second]) = entries.array_windows().find(|[a, b]| a.name == b.name) {
        let message = format!("{} is already set on line {}", first.name, first.line);
        return Err(Mistake { line: second.line, message });
    }
    entries.sort_by_key(|entry| entry.line);
    Ok(entries)
}

fn flatten(
    prefix: &str,
    table: &DeTable,
    lines: &Lines,
    entries: &mut Vec<Entry>,
) -> Result<(), Mistake> {
    for (key, value) in table {
        let name = match (prefix, key.get_ref().as_ref()) {
            ("", key) => key.into(),
            (_, OWN_VALUE_KEY) => prefix.into(),
            (_, key) => format!("{prefix}_{key}"),
        };
        let line = lines.at(key.span().start);
        if let DeValue::Table(inner) = value.get_ref() {
            flatten(&name, inner, lines, entries)?;
        } else if let Some(value) = toml_text(value.get_ref()) {
            entries.push(Entry { name, value, line });
        } else {
            let message = format!("{name} must be text, a number, true, false, or a list of those");
            return Err(Mistake { line, message });
        }
    }
    Ok(())
}

fn toml_text(value: &DeValue) -> Option<String> {
    Some(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => {
            i128::from_str_radix(number.as_str(), number.radix()).ok()?.to_string()
        }
        DeValue::Float(number) => number.as_str().into(),
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Array(items) => {
            let items: Option<Vec<_>> =
                items.iter().map(|item| toml_text(item.get_ref())).collect();
            items?.join(",")
        }
        DeValue::Datetime(_) | DeValue::Table(_) => return None,
    })
}

fn parse_lines(text: &str) -> Result<Vec<Entry>, Mistake> {
    let mut entries = Vec::new();
    for (text, line) in text.lines().map(str::trim).zip(1..) {
        let pairs = match text.chars().next() {
            _ if text.contains('\r') => Err("lines must end with LF or CRLF, not CR alone".into()),
            None | Some('#') => continue,
            Some('-') => parse_options(text),
            Some(_) => parse_assignment(text).map(|pair| vec![pair]),
        };
        let pairs = pairs.map_err(|message| Mistake { line, message })?;
        entries.extend(pairs.into_iter().map(|(name, value)| Entry { name, value, line }));
    }
    Ok(entries)
}

fn parse_assignment(text: &str) -> Result<(String, String), String> {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let Some((name, value)) = text.split_once('=').filter(|(name, _)| is_name(name.trim())) else {
        return Err(format!("expected 'name = value', not {text:.60?}"));
    };
    let is_comment = |rest: &str| rest.is_empty() || rest.trim_start().starts_with('#');
    let quoted = ['"', '\''].into_iter().find_map(|quote| {
        value
            .trim_start()
            .strip_prefix(quote)?
            .split_once(quote)
            .filter(|(_, rest)| is_comment(rest))
    });
    let comment = [" #", "\t#"].into_iter().filter_map(|start| value.find(start)).min();
    let value = quoted.map_or(value[..comment.unwrap_or(value.len())].trim(), |(inner, _)| inner);
    Ok((name.trim().into(), value.into()))
}

fn parse_options(text: &str) -> Result<Vec<(String, String)>, String> {
    let mut words = shlex::split(text).ok_or("a quotation is not closed")?.into_iter();
    let mut pairs = Vec::new();
    while let Some(option) = words.next() {
        let mut operand =
            || words.next().ok_or_else(|| format!("{option} lacks a name or a value"));
        match option.as_str() {
            "--mca" | "-mca" | "--gmca" | "-gmca" => pairs.push((operand()?, operand()?)),
            // These are for the launcher.
            "--prtemca" | "--pmixmca" => _ = (operand()?, operand()?),
            "-x" | "--x" => _ = operand()?,
            _ => return Err(format!("expected --mca or -x, not {option:.60?}")),
        }
    }
    Ok(pairs)
}

/// The offsets of a text's line ends.
struct Lines(Vec<usize>);

impl Lines {
    fn of(text: &[u8]) -> Self {
        Self((0..text.len()).filter(|&offset| text[offset] == b'\n').collect())
    }

    fn at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|&end| end < offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(file: &str, text: impl AsRef<[u8]>) -> String {
        match parse(Path::new(file), text.as_ref()) {
            Ok(entries) => {
                let show = |entry: &Entry| format!("{}:{}={}", entry.line, entry.name, entry.value);
                entries.iter().map(show).collect::<Vec<_>>().join(" ")
            }
            Err(mistake) => format!("{}! {}", mistake.line, mistake.message),
        }
    }

    #[test]
    fn tables_and_flat_names_mean_the_same() {
        assert_eq!(parsed("a.toml", "\nbtl_sm_eager_limit = '8k'"), "2:btl_sm_eager_limit=8k");
        assert_eq!(parsed("a.toml", "[btl.sm]\neager_limit = '8k'"), "2:btl_sm_eager_limit=8k");
        assert_eq!(
            parsed("a.toml", "[btl]\ncomponents = ['self', 'sm']\nsm.size = 0x1_0\nsm.on = true"),
            "2:btl=self,sm 3:btl_sm_size=16 4:btl_sm_on=true"
        );
    }

    #[test]
    fn files_read_the_same_however_they_were_saved() {
        for file in ["a.toml", "a.conf"] {
            let text = "\u{feff}# note\r\n\r\n\tpml\t=\t\"ob1\"  # why\r\nsize = 4 # \"x\"";
            assert_eq!(parsed(file, text), "3:pml=ob1 4:size=4");
        }
    }

    #[test]
    fn values_stay_text() {
        assert_eq!(
            parsed("a.conf", "a = 007\nb=x#y=z\nc = 'p #q'\nd ="),
            "1:a=007 2:b=x#y=z 3:c=p #q 4:d="
        );
        assert_eq!(parsed("a.toml", "a = 1.10"), "1:a=1.10");
    }

    #[test]
    fn tune_files_hold_options() {
        let text = "-x A=1 --mca btl ^tcp -mca path 'a b' # note\npml = ob1";
        assert_eq!(parsed("tune", text), "1:btl=^tcp 1:path=a b 2:pml=ob1");
    }

    #[test]
    fn mistakes_name_their_line() {
        assert_eq!(parsed("a.conf", "\npml ob1"), "2! expected 'name = value', not \"pml ob1\"");
        assert_eq!(parsed("tune", "--mca pml"), "1! --mca lacks a name or a value");
        assert_eq!(parsed("a.toml", "a_b = 1\n[a]\nb = 2"), "3! a_b is already set on line 1");
        assert!(parsed("a.toml", "\n\npml = ob1").starts_with("3! "));
        assert!(parsed("a.conf", b"a = 1\n# caf\xe9").starts_with("2! this is not UTF-8"));
        assert!(parsed("a.conf", "# note\rpml = ob1").starts_with("1! lines must end"));
    }

    #[test]
    fn an_endless_file_is_refused() {
        assert!(read(Path::new("/dev/zero")).unwrap_err().to_string().contains("1 MiB"));
    }

    #[test]
    fn random_text_gives_entries_or_a_line_within_it() {
        let pieces =
            ["a", "_", "=", " ", "\"", "'", "[", "]", ".", "#", "\n", "\r", "--mca", "é", "1", "{"];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let text: String =
                (0..random.usize(..24)).map(|_| random.choice(pieces).unwrap()).collect();
            for file in ["a.toml", "a.conf"] {
                if let Err(mistake) = parse(Path::new(file), text.as_bytes()) {
                    assert!((1..=text.split('\n').count()).contains(&mistake.line), "{text:?}");
                }
            }
        }
    }
}
