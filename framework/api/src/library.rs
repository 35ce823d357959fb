//! What the build script of a binary interface calls.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use crate::entry::{Entry, Language};
use crate::{Constants, Interface, Kind, Procedure, Twin, descriptions, fortran, translation};

/// Writes `entry_points.rs` to the build directory, and `translation.rs` for constants that are not
/// the standard's.
///
/// The crate includes those files, and names its `CAbi` `Interface`.
pub fn build_library(interface: Interface) -> Result<()> {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{}", interface.soname());
    // Data must stay interposable: a program has its own copy of Fortran's common blocks.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");

    let mut procedures = crate::procedures()?;
    let rows = descriptions::observed(&procedures).enumerate();
    let rows = rows.map(|(row, (procedure, twin))| (procedure.c_name(twin), row)).collect();
    procedures.extend(crate::extensions(interface)?);
    let library = Library { interface, constants: interface.constants()?, procedures, rows };
    if interface != Interface::Standard {
        let theirs = library.constants.clone().with_extensions(interface)?;
        let ours = Constants::of_core()?.with_extensions(Interface::Standard)?;
        let code = translation::generate(&theirs, &ours);
        write("translation.rs", &code)?;
    }
    let fortran = [Language::Fortran, interface.fortran_08()];
    let peers_symbols = fortran::peers_symbols(interface, &library.constants);
    let root = [
        "tessera_bindings::export_tracing!();\n".into(),
        library.module("c", "crate::Interface", &[Language::C], "")?,
        library.module("fortran", "Fortran<crate::Interface>", &fortran, &peers_symbols)?,
    ];
    write("entry_points.rs", &root.concat()).map(drop)
}

struct Library {
    interface: Interface,
    constants: Constants,
    /// With the extensions.
    procedures: Vec<Procedure>,
    /// Each C function's row in the table of descriptions.
    rows: HashMap<String, usize>,
}

impl Library {
    /// Each procedure gets a file of its own, so that the compiler's complaint about a body's
    /// signature names the procedure.
    fn module(&self, name: &str, abi: &str, languages: &[Language], more: &str) -> Result<String> {
        let mut text = format!(
            "#[allow(warnings, unsafe_code, unsafe_op_in_unsafe_fn, clippy::all, clippy::restriction)]\n\
             mod {name} {{\nuse tessera_bindings::prelude::*;\ntype A = {abi};\n\
             static DIALECT: Dialect = Dialect::of::<A>();\n\
             static DIALECT_08: Dialect = Dialect::of::<A>().with_descriptors();\n"
        );
        for procedure in &self.procedures {
            let mut code = String::new();
            for &language in languages {
                for &twin in procedure.twins_in(language) {
                    code += &self.entry_point(self.entry(procedure, twin, language))?;
                }
            }
            if !code.is_empty() {
                let path = write(&format!("{name}/{}.rs", procedure.c_name(Twin::Int)), &code)?;
                text += &format!("include!({path:?});\n");
            }
        }
        Ok(text + more + "}\n")
    }

    fn entry<'a>(&'a self, procedure: &'a Procedure, twin: Twin, language: Language) -> Entry<'a> {
        let description = self.rows.get(&procedure.c_name(twin)).copied();
        let (interface, constants) = (self.interface, &self.constants);
        Entry { procedure, twin, language, interface, constants, description }
    }

    fn entry_point(&self, entry: Entry) -> Result<String> {
        let Entry { procedure, twin, language, .. } = entry;
        if procedure.synonym {
            let target = procedure.shares_body_of(&self.procedures)?;
            return Ok(entry.generate_alias(&self.entry(target, twin, language)));
        }
        let is_like_older_fortran = matches!(language, Language::Fortran08 { .. })
            && twin == Twin::Int
            && !procedure.parameters.iter().any(|parameter| {
                parameter.kind == Kind::Detached
                    || parameter.is_choice() && language.has_descriptors()
            });
        Ok(match is_like_older_fortran {
            true => entry.generate_alias(&Entry { language: Language::Fortran, ..entry }),
            false => entry.generate(),
        })
    }
}

/// Writes a file of generated code to the build directory.
fn write(name: &str, code: &str) -> Result<PathBuf> {
    let path = Path::new(&env::var("OUT_DIR")?).join(name);
    fs::create_dir_all(path.parent().context("no build directory")?)?;
    fs::write(&path, code)?;
    Ok(path)
}
