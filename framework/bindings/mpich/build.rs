use tessera_api::{Constants, Language, Library};

fn main() -> anyhow::Result<()> {
    let library = Library {
        soname: "libmpi.so.12",
        constants: Constants::parse(include_str!("constants.txt"))?,
        languages: &[Language::C, Language::Fortran],
    };
    library.build_translation()?;
    library.build()
}
