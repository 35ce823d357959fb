//! A component that is linked in goes the same way as a plugin.

use tessera_mca::{Installation, Owner, Registry, Source, Value};
use tessera_sdk::{fail, pml};

tessera_sdk::export_component! {
    /// Linked into this test.
    framework: pml, name: "inside", priority: 5, open: |_| fail!(OTHER, "it only declines"),
}

tessera_sdk::parameter! {
    /// A size.
    static LIMIT: Size = 1, level 4;
}

#[test]
fn it_needs_no_files_and_its_parameters_take_its_prefix() {
    let settings = [("pml_inside_limit", "2k"), ("pml_inside_priority", "-7"), ("limit", "3")];
    let environment =
        settings.map(|(name, value)| (format!("OMPI_MCA_{name}").into(), value.into()));
    let registry =
        Registry::load_with(&Installation::at("/no/such/folder"), environment.into_iter()).unwrap();
    assert_eq!(LIMIT.get(), 1);

    let components = registry.components::<pml::Framework>().unwrap();
    assert_eq!((components[0].name(), components[0].priority(), LIMIT.get()), ("inside", -7, 2048));
    assert_eq!(registry.fingerprint("pml"), "inside pml_inside_limit=2k pml_inside_priority=-7");
    let [warning] = &registry.warnings()[..] else { panic!("expected one warning") };
    assert!(warning.starts_with("there is no parameter limit "), "{warning}");
    assert!(registry.warnings().is_empty());

    registry.set("pml_inside_limit", "4k").unwrap();
    let mut own = registry.variables();
    own.retain(|variable| matches!(variable.owner, Owner::Component { .. }));
    assert_eq!(
        (own.len(), own[1].value(), &own[1].source),
        (2, Value::Size(4096), &Source::Program)
    );
}
