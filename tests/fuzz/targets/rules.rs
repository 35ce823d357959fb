//! The rules files of coll/tuned.
#![no_main]
#![allow(dead_code, reason = "only the parsers of the included files are used")]

#[path = "../../../components/coll/tuned/src/catalogue.rs"]
mod catalogue;
#[path = "../../../components/coll/tuned/src/forced.rs"]
mod forced;
#[path = "../../../components/coll/tuned/src/module.rs"]
mod module;
#[path = "../../../components/coll/tuned/src/rules/mod.rs"]
mod rules;

tessera_sdk::parameter! {
    /// The included files name it.
    static RULES_FILE: Text = "", level 4;
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(rules) = rules::Rules::load(&tessera_fuzz::as_file(bytes)) else { return };
    for operation in catalogue::OPERATIONS {
        assert!(rules.matching(operation.kind, 5, 1000).next().is_some(), "{}", operation.name);
    }
});
