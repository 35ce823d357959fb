//! Writes the crate of a new component.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tessera_mca::Installation;

use crate::framework::Framework;

/// Stands for the component's name in a template.
const PLACEHOLDER: &str = "NAME_OF_COMPONENT";
const LONGEST_NAME: usize = 64;

pub fn write(installation: &Installation, framework: Framework, name: &str) -> Result<()> {
    ensure!(
        is_name(name),
        "'{name:.100}' cannot name a component: use up to {LONGEST_NAME} lower-case letters, digits \
         and underscores, with a letter first"
    );
    ensure!(name != "base", "'base' cannot name a component: {framework}_base_* are parameters");
    let sdk = installation.prefix().join("share/tessera/sdk");
    // With the versions that the installation was built from, the crate builds as it did.
    let lock = fs::read_to_string(sdk.join("Cargo.lock"))
        .with_context(|| format!("this installation has no SDK in {}", sdk.display()))?;
    let files = [
        ("Cargo.toml", manifest(framework, name, &sdk)?),
        ("Cargo.lock", lock),
        (".gitignore", "/target\n".to_owned()),
        ("src/lib.rs", framework.facts().template.replace(PLACEHOLDER, name)),
    ];

    let folder = Path::new(name);
    fs::create_dir(folder)
        .and_then(|()| fs::create_dir(folder.join("src")))
        .and_then(|()| files.iter().try_for_each(|(file, text)| fs::write(folder.join(file), text)))
        .with_context(|| format!("cannot create ./{name}"))?;
    let list = framework.list(name, 2);
    Ok(writeln!(
        io::stdout(),
        "Wrote {name}/src/lib.rs. To build, check and use it:\n\n  \
         cd {name}\n  \
         cargo build --release\n  \
         tessera_component check target/release/libmca_{framework}_{name}.so\n  \
         mpirun -n 2 --mca mca_base_component_path \"$PWD/target/release\" --mca {framework} {list} \
         PROGRAM"
    )?)
}

/// It becomes part of a symbol, a file name, a crate name and parameters' names.
pub fn is_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

fn manifest(framework: Framework, name: &str, sdk: &Path) -> Result<String> {
    let sdk = sdk.to_str().with_context(|| format!("cargo cannot name {}", sdk.display()))?;
    let sdk = toml::Value::from(sdk);
    Ok(format!(
        r#"[package]
name = "mca_{framework}_{name}"
version = "0.1.0"
edition = "2024"

[lib]
crate-type = ["cdylib"]

[dependencies]
tessera-sdk = {{ path = {sdk} }}

# The host reports a panic and ends the job, so nothing unwinds.
[profile.release]
panic = "abort"

# The crate stands alone, even in a folder of another workspace.
[workspace]
"#
    ))
}
