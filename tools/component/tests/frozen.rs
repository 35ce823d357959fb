//! The interface keeps its promise to every version in `tests/frozen`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use tessera_sdk::layout::Layout;
use tessera_sdk::{Framework, accelerator, btl, coll, datatype, hook, io, osc, pml};

fn frozen() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../tests/frozen")
}

#[test]
fn every_released_layout_still_holds() {
    let current = Layout::complete().to_string();
    let names: BTreeSet<_> = current.lines().filter_map(|fact| fact.split(' ').next()).collect();
    let versions: Vec<_> = fs::read_dir(frozen()).unwrap().map(|it| it.unwrap().path()).collect();
    assert!(!versions.is_empty());
    for version in versions {
        let released = fs::read_to_string(version.join("layout.txt")).unwrap();
        assert_eq!(tessera_mca::conflict(&current, &released), None, "{}", version.display());
        for name in released.lines().filter_map(|fact| fact.split(' ').next()) {
            assert!(names.contains(name), "{name} of {} is gone", version.display());
        }
    }
}

#[test]
fn nothing_is_added_without_a_new_minor_version() {
    fn is_as_frozen<F: Framework>() {
        let file = frozen().join(F::VERSION.to_string()).join("layout.txt");
        let released = fs::read_to_string(&file).unwrap();
        let released: BTreeSet<_> = released.lines().collect();
        for fact in Layout::of::<F>().to_string().lines() {
            assert!(released.contains(fact), "'{fact}' is not in {} {}", F::NAME, F::VERSION);
        }
    }
    is_as_frozen::<pml::Framework>();
    is_as_frozen::<btl::Framework>();
    is_as_frozen::<coll::Framework>();
    is_as_frozen::<datatype::Framework>();
    is_as_frozen::<osc::Framework>();
    is_as_frozen::<io::Framework>();
    is_as_frozen::<hook::Framework>();
    is_as_frozen::<accelerator::Framework>();
}
