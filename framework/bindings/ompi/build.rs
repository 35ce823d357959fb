fn main() -> anyhow::Result<()> {
    tessera_api::build_library(tessera_api::Interface::OpenMpi)
}
