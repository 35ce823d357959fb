//! Turns a wrapper's arguments into a compiler's command line, or into the answer to a query.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::interface::{self, Interface};
use crate::language::Language;

const STOP_BEFORE_LINKING: &[&str] = &["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];
const TOPICS: &str = "command, compile, link, incdirs, libdirs, libs, version, help";

#[derive(Debug, PartialEq)]
pub enum Action {
    Print(String),
    Run(Vec<OsString>),
}

enum Query {
    /// The command that would run.
    Command,
    /// MPICH's `-compile-info`: the command, as if it only compiled.
    CompileCommand,
    /// Open MPI's `--showme:topic`.
    Topic(String),
}

pub struct Invocation<'a> {
    language: &'a Language,
    prefix: &'a Path,
    interface: &'static Interface,
    /// Define the version that a peer's header claims.
    version_options: Vec<String>,
    compiler: Vec<OsString>,
    arguments: Vec<OsString>,
    query: Option<Query>,
}

impl<'a> Invocation<'a> {
    pub fn parse(
        language: &'a Language,
        prefix: &'a Path,
        given: impl Iterator<Item = OsString>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let mut compiler = (language.variables.iter().filter_map(|name| variable(name)))
            .find(|value| !value.trim().is_empty())
            .unwrap_or_else(|| language.default_compiler.into());
        let mut choice = variable(interface::VARIABLE).filter(|value| !value.is_empty());
        let (mut arguments, mut query) = (Vec::new(), None);
        for argument in given {
            let text = argument.to_str().unwrap_or_default();
            if let Some(other) = language.options.iter().find_map(|name| text.strip_prefix(name)) {
                compiler = other.into();
            } else if let Some(chosen) = text.strip_prefix(interface::OPTION) {
                choice = Some(chosen.into());
            } else if let Some(asked) = Query::parse(text) {
                query = Some(asked);
            } else {
                arguments.push(argument);
            }
        }
        let words = shlex::split(&compiler)
            .filter(|words| !words.is_empty())
            .with_context(|| format!("the compiler '{compiler}' is not a command"))?;
        let compiler = words.into_iter().map(OsString::from).collect();
        let (interface, version_options) =
            Interface::parse(choice.as_deref().unwrap_or(Interface::STANDARD.name))?;
        Ok(Self { language, prefix, interface, version_options, compiler, arguments, query })
    }

    /// Without it the compiler would find another MPI's.
    pub fn require_header(&self) -> Result<()> {
        let Interface { name, headers, .. } = self.interface;
        let header = self.prefix.join(headers).join("mpi.h");
        ensure!(
            header.exists(),
            "the interface '{name}' is not installed: there is no {}",
            header.display()
        );
        Ok(())
    }

    pub fn action(&self) -> Result<Action> {
        let compiles_only =
            self.arguments.iter().any(|word| STOP_BEFORE_LINKING.iter().any(|stop| word == stop));
        // Given a library, a compiler would try to link even for `-v` or `--version`.
        let has_input = self
            .arguments
            .iter()
            .any(|word| word == "-" || !word.as_encoded_bytes().starts_with(b"-"));
        let words = match &self.query {
            None => return Ok(Action::Run(self.command(has_input && !compiles_only))),
            Some(Query::Command) => self.command(!compiles_only),
            Some(Query::CompileCommand) => self.command(false),
            Some(Query::Topic(topic)) => match topic.as_str() {
                "command" => self.compiler.clone(),
                "compile" => self.compile_options(),
                "link" => <[_; 2]>::from(self.link_options()).concat(),
                "incdirs" => vec![self.folder_option("", self.interface.headers)],
                "libdirs" => vec![self.folder_option("", "lib")],
                "libs" => self.libraries().map(OsString::from).collect(),
                "version" => {
                    let (version, language) = (env!("CARGO_PKG_VERSION"), self.language.name);
                    return Ok(Action::Print(format!(
                        "Tessera MPI {version} (Language: {language})"
                    )));
                }
                "help" => return Ok(Action::Print(format!("--showme[:TOPIC], one of: {TOPICS}"))),
                _ => bail!("--showme has no topic '{topic}'; it has {TOPICS}"),
            },
        };
        let words: Vec<_> = words.iter().map(|word| quoted(&word.to_string_lossy())).collect();
        Ok(Action::Print(words.join(" ")))
    }

    fn command(&self, links: bool) -> Vec<OsString> {
        let (early, late) = if links { self.link_options() } else { Default::default() };
        // Ahead of the user's folders, where another MPI's header may lie.
        [&self.compiler[..], &self.compile_options(), &early, &self.arguments, &late].concat()
    }

    fn compile_options(&self) -> Vec<OsString> {
        let headers = self.folder_option("-I", self.interface.headers);
        [headers].into_iter().chain(self.version_options.iter().map(OsString::from)).collect()
    }

    /// Those that go before the user's arguments, and those that go after.
    fn link_options(&self) -> (Vec<OsString>, Vec<OsString>) {
        let runpath = match self.prefix.as_os_str().as_encoded_bytes().contains(&b',') {
            // `-Wl,` would split the folder's name.
            true => vec!["-Xlinker".into(), self.folder_option("-rpath=", "lib")],
            false => vec![self.folder_option("-Wl,-rpath,", "lib")],
        };
        let (mut early, mut late) = (Vec::new(), vec![self.folder_option("-L", "lib")]);
        match self.interface.linker_folder {
            // The user's folders may hold the peer's own libraries, which have the same names.
            Some(folder) => early = [vec![self.folder_option("-L", folder)], runpath].concat(),
            None => late.extend(runpath),
        }
        // A runpath, unlike an rpath, gives way to LD_LIBRARY_PATH, so users can swap libraries.
        late.push("-Wl,--enable-new-dtags".into());
        late.extend(self.libraries().map(|name| format!("-l{name}").into()));
        (early, late)
    }

    fn libraries(&self) -> impl Iterator<Item = &str> {
        let modules = self.language.has_modules.then_some(self.interface.fortran_library);
        modules.into_iter().chain([self.interface.library])
    }

    fn folder_option(&self, option: &str, folder: &str) -> OsString {
        let mut word = OsString::from(option);
        word.push(self.prefix.join(folder));
        word
    }
}

impl Query {
    fn parse(argument: &str) -> Option<Self> {
        let name = argument.strip_prefix("--").or_else(|| argument.strip_prefix('-'))?;
        Some(match name {
            "show" | "showme" | "link-info" | "link_info" => Self::Command,
            "compile-info" | "compile_info" => Self::CompileCommand,
            "show-compile-info" => Self::Topic("compile".into()),
            "show-link-info" => Self::Topic("link".into()),
            _ => Self::Topic(name.strip_prefix("showme:")?.into()),
        })
    }
}

/// Quotes a word for a shell. CMake understands only double quotes, and only after the option.
fn quoted(word: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_=+,./:@%".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    let option = ["-I", "-L", "-Wl,"].into_iter().find(|option| word.starts_with(option));
    let (option, rest) = word.split_at(option.map_or(0, str::len));
    let rest = ['\\', '"', '$', '`']
        .into_iter()
        .fold(rest.to_owned(), |text, special| text.replace(special, &format!("\\{special}")));
    format!("{option}\"{rest}\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINK: &str = "-L/opt/t/lib -Wl,-rpath,/opt/t/lib -Wl,--enable-new-dtags -lmpi_abi";

    fn act(prefix: &str, line: &str, variables: &[(&str, &str)]) -> Result<String> {
        let mut words = line.split(' ');
        let language = Language::of_wrapper(words.next().unwrap())?;
        let variable =
            |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
        let given = words.map(OsString::from);
        Ok(match Invocation::parse(language, Path::new(prefix), given, variable)?.action()? {
            Action::Print(answer) => answer,
            Action::Run(command) => format!("run {}", command.join(" ".as_ref()).display()),
        })
    }

    #[test]
    fn libraries_are_added_only_when_linking() {
        for (line, expected) in [
            ("mpicc a.c -o a", format!("run cc -I/opt/t/include a.c -o a {LINK}")),
            ("mpicxx -c a.cc", "run c++ -I/opt/t/include -c a.cc".into()),
            ("mpicc -v", "run cc -I/opt/t/include -v".into()),
        ] {
            assert_eq!(act("/opt/t", line, &[]).unwrap(), expected);
        }
    }

    #[test]
    fn both_families_of_queries_are_answered() {
        for (line, expected) in [
            ("mpicc -show", format!("cc -I/opt/t/include {LINK}")),
            ("mpicc --showme -c a.c", "cc -I/opt/t/include -c a.c".into()),
            ("mpicc -compile-info", "cc -I/opt/t/include".into()),
            ("mpicc -showme:compile", "-I/opt/t/include".into()),
            ("mpicc --showme:link", LINK.into()),
            ("mpic++ --showme:libs", "mpi_abi".into()),
            ("mpicc.tessera --showme:libdirs", "/opt/t/lib".into()),
        ] {
            assert_eq!(act("/opt/t", line, &[]).unwrap(), expected);
        }
        let refusal = act("/opt/t", "mpicc --showme:lnk", &[]).unwrap_err();
        assert!(refusal.to_string().contains("no topic 'lnk'"));
    }

    #[test]
    fn the_strongest_compiler_override_wins() {
        let variables = [("MPICH_CC", "icx"), ("OMPI_CC", "ccache clang"), ("TESSERA_CC", "")];
        assert_eq!(act("/", "mpicc --showme:command", &variables).unwrap(), "ccache clang");
        assert_eq!(act("/", "mpicc -cc=tcc --showme:command", &variables).unwrap(), "tcc");
        assert_eq!(act("/", "mpicxx --showme:command", &variables).unwrap(), "c++");
    }

    #[test]
    fn an_option_or_else_a_variable_chooses_the_interface() {
        let ask = |line| act("/t", line, &[("TESSERA_INTERFACE", "mpich")]);
        assert_eq!(ask("mpifort --showme:libs").unwrap(), "tessera_fortran_mpich tessera_mpich");
        assert_eq!(ask("mpicc --interface=standard --showme:libs").unwrap(), "mpi_abi");
        assert_eq!(
            ask("mpicc --interface=openmpi-5.0.8 -c a.c").unwrap(),
            "run cc -I/t/include/tessera/openmpi -DTESSERA_PEER_MAJOR=5 -DTESSERA_PEER_MINOR=0 \
             -DTESSERA_PEER_RELEASE=8 -c a.c"
        );
        for (line, complaint) in [
            ("mpicc --interface=ompi", "no interface 'ompi'"),
            ("mpicc --interface=mpich-4", "three numbers"),
            ("mpicc --interface=standard-5.0.0", "takes no version"),
        ] {
            assert!(ask(line).unwrap_err().to_string().contains(complaint), "{line}");
        }
    }

    #[test]
    fn awkward_folder_names_survive() {
        assert_eq!(
            act("/my $mpi", "mpicc --showme:compile", &[]).unwrap(),
            r#"-I"/my \$mpi/include""#
        );
        assert!(act("/a,b", "mpicc a.c", &[]).unwrap().contains("-Xlinker -rpath=/a,b/lib"));
    }
}
