//! Parameter files in both formats, and their values as each type of parameter.
#![no_main]
#![allow(dead_code, reason = "only the parsers of the included files are used")]

#[path = "../../../framework/mca/src/value.rs"]
mod value;

use tessera_sdk::Label;
use tessera_sdk::parameter::{Declaration, Flag, Integer, Real, Size};
use value::Value;

const LABEL: Label = Label::new("any", "", module_path!());
static DECLARATIONS: [Declaration; 4] = [
    Declaration::new::<Integer>(LABEL, 1),
    Declaration::new::<Size>(LABEL, 1),
    Declaration::new::<Real>(LABEL, 1),
    Declaration::new::<Flag>(LABEL, 1),
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = 1..=bytes.split(|byte| b"\r\n".contains(byte)).count();
    for name in ["a.toml", "a.conf"] {
        match tessera_mca::parse_file(name.as_ref(), bytes) {
            Ok(entries) => entries.iter().for_each(|entry| read_back(&entry.value)),
            Err(mistake) => assert!(lines.contains(&mistake.line), "{mistake:?}"),
        }
    }
});

fn read_back(text: &str) {
    for declaration in DECLARATIONS.iter().filter(|each| value::assign(each, text).is_some()) {
        let value = Value::current(declaration);
        assert!(value::assign(declaration, &value.to_string()).is_some(), "{value}");
        assert_eq!(Value::current(declaration), value);
    }
}
