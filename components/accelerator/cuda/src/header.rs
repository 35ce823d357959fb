//! Compares every declaration in [`crate::api`] with NVIDIA's `cuda.h`, by writing it as C.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use crate::api::*;

const PRELUDE: &str = r#"
#include <stddef.h>
#include <cuda.h>
#define TEXT(name) #name
#define SYMBOL(name) TEXT(name)
#define HAS_TYPE(value, ...) __builtin_types_compatible_p(__typeof__(value), __VA_ARGS__)
"#;

fn in_c(rust: &str) -> String {
    match rust.split_once(' ') {
        Some(("*mut", target)) => format!("{} *", in_c(target)),
        Some(("*const", target)) => format!("{} const *", in_c(target)),
        _ => match rust {
            "usize" => "size_t",
            "c_uint" => "unsigned",
            "c_ulonglong" => "unsigned long long",
            _ => rust.trim_start_matches("c_"),
        }
        .into(),
    }
}

fn assertions() -> Vec<String> {
    let mut facts = Vec::new();
    macro_rules! sizes {
        ($($type:ident),*) => {
            $(facts.push(format!("sizeof({}) == {}", stringify!($type), size_of::<$type>()));)*
        };
    }
    sizes!(CUdevice, CUdeviceptr, CUcontext, CUstream, CUarray, CUresult, CUmemorytype);
    sizes!(CUpointer_attribute, CUDA_MEMCPY2D);
    facts.extend(CONSTANTS.iter().map(|(name, value)| format!("{name} == {value}")));
    for (field, rust, offset) in COPY_2D_FIELDS {
        facts.push(format!("offsetof(CUDA_MEMCPY2D, {field}) == {offset}"));
        facts.push(format!("HAS_TYPE(((CUDA_MEMCPY2D *)0)->{field}, {})", in_c(rust)));
    }
    for (symbol, parameters) in FUNCTIONS {
        let name = symbol.trim_end_matches("_v2");
        let parameters = Vec::from_iter(parameters.iter().copied().map(in_c)).join(", ");
        facts.push(format!("__builtin_strcmp(SYMBOL({name}), \"{symbol}\") == 0"));
        facts.push(format!("HAS_TYPE({name}, CUresult({parameters}))"));
    }
    facts
}

/// What the compiler says against some facts, unless there is no header to compare them with.
fn complaints(facts: &[String]) -> Option<String> {
    let mut source = PRELUDE.to_owned();
    facts.iter().for_each(|fact| _ = writeln!(source, "_Static_assert({fact}, {fact:?});"));
    let mut compiler = Command::new("cc");
    compiler.args(["-fsyntax-only", "-x", "c", "-", "-I"]).arg(tessera_tests::cuda_headers()?);
    let mut compiler = compiler
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("there is a C compiler");
    let written = compiler.stdin.take().map(|mut input| input.write_all(source.as_bytes()));
    assert!(matches!(written, Some(Ok(()))));
    let output = compiler.wait_with_output().expect("the compiler ends");
    Some(String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn every_signature_constant_and_versioned_name_is_that_of_the_header() {
    complaints(&assertions()).inspect(|complaints| assert_eq!(complaints, ""));
}

#[test]
fn a_wrong_signature_constant_or_name_would_be_noticed() {
    let wrong = [
        "HAS_TYPE(cuMemcpyAsync, CUresult(CUdeviceptr, CUdeviceptr, unsigned, CUstream))",
        "CU_POINTER_ATTRIBUTE_IS_MANAGED == 7",
        "__builtin_strcmp(SYMBOL(cuMemFree), \"cuMemFree\") == 0",
    ];
    let Some(complaints) = complaints(&wrong.map(String::from)) else { return };
    assert_eq!(complaints.matches("error: static").count(), wrong.len(), "{complaints}");
}
