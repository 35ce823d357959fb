use tessera_api::{Constants, Language, Library};

fn main() -> anyhow::Result<()> {
    Library {
        soname: "libmpi_abi.so.1",
        constants: Constants::standard()?,
        languages: &[Language::C, Language::Fortran, Language::Fortran08],
    }
    .build()
}
