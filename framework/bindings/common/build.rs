use std::path::Path;
use std::{env, fs};

fn main() -> anyhow::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let path = Path::new(&env::var("OUT_DIR")?).join("descriptions.rs");
    Ok(fs::write(path, tessera_api::descriptions()?)?)
}
