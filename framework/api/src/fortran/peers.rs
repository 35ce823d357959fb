//! Generates what gfortran has compiled from the peers' own modules: constants, comparisons,
//! `MPI_Sizeof`, and the descriptions of derived types.
//!
//! A program that uses those modules imports these by names of the form `__module_MOD_name`.

use super::handle_of;
use crate::entry::{alias, spellings};
use crate::kind::HANDLES;
use crate::{Constants, Interface};

/// The types that `MPI_Sizeof` takes, as the peers name them, with their sizes.
const SIZES: [(&str, i32); 12] = [
    ("character", 1),
    ("logical", 4),
    ("int8", 1),
    ("int16", 2),
    ("int32", 4),
    ("int64", 8),
    ("real32", 4),
    ("real64", 8),
    ("real128", 16),
    ("complex32", 8),
    ("complex64", 16),
    ("complex128", 32),
];

/// The same in MPICH's module `mpi`, by the names of version 4.0 and of later ones.
const MPICH_SIZES: [(&[&str], i32); 5] = [
    (&["ch", "ch1", "i1"], 1),
    (&["i2"], 2),
    (&["i", "i4", "l", "l4", "r", "r4"], 4),
    (&["i8", "d", "r8", "cx", "cx8"], 8),
    (&["cx16"], 16),
];

/// Fortran's limit on the dimensions of an array.
const MAX_RANK: u32 = 15;

/// The handles in Open MPI's modules that MPI does not have.
const OPEN_MPI_HANDLES: [(&str, i32); 3] =
    [("2complex", 26), ("2double_complex", 27), ("cxx_complex", 55)];

/// The Rust text. It expects Fortran's entry points in scope.
pub fn peers_symbols(interface: Interface, constants: &Constants) -> String {
    let own = match interface {
        Interface::Standard => return String::new(),
        Interface::Mpich => mpich(constants),
        Interface::OpenMpi => open_mpi(constants),
    };
    own + &predefined_subroutines(interface)
}

fn mpich(constants: &Constants) -> String {
    const TYPES: &str = "__mpi_f08_types_MOD_";
    let mut code = c_pointer_types("mpi_c_interface_types");
    for module in ["mpi_f08_types", "mpi_constants"] {
        code += &derived_types(module, constants);
        code += &derived_type(module, &format!("{module}_Mpix_stream"), 1);
    }
    for (name, value) in handles(constants) {
        code += &constant(&format!("__mpi_f08_compile_constants_MOD_mpi_{name}"), value);
    }
    for (prefix, name) in handle_types().map(|name| ("mpi", name)).chain([("mpix", "stream")]) {
        for (test, operator) in [("eq", "=="), ("neq", "!=")] {
            code += &comparison(&format!("__mpi_constants_MOD_{name}{test}"), operator);
            for operands in [test.into(), format!("f08_{test}_f"), format!("f_{test}_f08")] {
                code += &comparison(&format!("{TYPES}{prefix}_{name}_{operands}"), operator);
            }
        }
    }
    for (name, size) in SIZES {
        let mark = if matches!(name, "character" | "logical") { "" } else { "x" };
        code += &sizeof(&format!("{TYPES}mpi_sizeof_{mark}{name}"), size);
    }
    for (names, size) in MPICH_SIZES {
        for form in names.iter().flat_map(|name| [name.to_string(), format!("{name}v")]) {
            code += &sizeof(&format!("__mpi_sizeofs_MOD_mpi_sizeof_{form}"), size);
        }
    }
    for name in ["mpi_status_f2f08", "mpi_status_f082f", "pmpi_status_f2f08", "pmpi_status_f082f"] {
        code += &alias(&format!("{TYPES}{name}"), &format!("{name}_"));
    }
    // Version 4.0 leaves the `x` out of these extensions' names.
    for name in ["class", "code", "string"].map(|what| format!("delete_error_{what}_f08_")) {
        code += &alias(&format!("mpi_{name}"), &format!("mpix_{name}"));
        code += &alias(&format!("pmpir_{name}"), &format!("pmpix_{name}"));
    }
    code
}

fn open_mpi(constants: &Constants) -> String {
    let mut code = c_pointer_types("mpi_f08_types");
    // Version 5 moved the types to the second module.
    for module in ["mpi_f08_types", "mpi_types"] {
        code += &derived_types(module, constants);
        for name in handle_types() {
            code += &comparison(&format!("__{module}_MOD_ompi_{name}_op_eq"), "==");
            code += &comparison(&format!("__{module}_MOD_ompi_{name}_op_ne"), "!=");
        }
    }
    let own = OPEN_MPI_HANDLES.map(|(name, value)| (name.to_owned(), value));
    for (name, value) in handles(constants).chain(own) {
        code += &constant(&format!("__mpi_f08_types_MOD_mpi_{name}"), value);
        // Until version 4.0 the handles were variables with these names.
        code += &constant(&format!("ompi_f08_mpi_{}", name.trim_end_matches("_t")), value);
    }
    for (name, size) in SIZES {
        for shape in (1..=MAX_RANK).map(|rank| format!("r{rank}")).chain(["scalar".into()]) {
            code += &sizeof(&format!("mpi_sizeof_{name}_{shape}_"), size);
            code += &sizeof(&format!("pmpi_sizeof_{name}_{shape}_"), size);
        }
    }
    code
}

/// Other names for the subroutines of `tessera_bindings::predefined`.
fn predefined_subroutines(interface: Interface) -> String {
    let mut code = String::from("use tessera_bindings::predefined::*;\n");
    for object in ["", "comm_", "type_", "win_"] {
        for action in ["null_copy", "dup", "null_delete"] {
            let name = format!("mpi_{object}{action}_fn");
            code += &alias(&format!("p{name}_"), &format!("{name}_"));
            code += &spellings(interface, &format!("{name}_"));
            code += &spellings(interface, &format!("p{name}_"));
            if !object.is_empty() {
                code += &alias(&format!("__mpi_f08_callbacks_MOD_{name}"), &format!("{name}_"));
            }
        }
    }
    for start in ["mpi", "pmpi"] {
        code += &spellings(interface, &format!("{start}_f_sync_reg_"));
    }
    code
}

/// Each predefined handle's name in lower case, and its value.
fn handles(constants: &Constants) -> impl Iterator<Item = (String, i32)> {
    let handles = constants.iter().filter(|it| handle_of(it).is_some_and(|it| !it.is_tool()));
    handles.map(|handle| (handle.name.to_lowercase(), handle.value as i32))
}

fn handle_types() -> impl Iterator<Item = &'static str> {
    HANDLES.into_iter().filter(|handle| !handle.is_tool()).map(|handle| handle.name)
}

/// What a program needs to hold a handle or a status in a polymorphic variable.
fn derived_types(module: &str, constants: &Constants) -> String {
    let status = ("status", constants.value("F_STATUS_SIZE").unwrap_or_default());
    let types = handle_types().map(|name| (name, 1)).chain([status]);
    types
        .map(|(name, integers)| derived_type(module, &format!("{module}_Mpi_{name}"), integers))
        .collect()
}

/// gfortran puts these two in a module that uses them.
fn c_pointer_types(module: &str) -> String {
    ["ptr", "funptr"]
        .map(|name| derived_type(module, &format!("__iso_c_binding_C_{name}"), 2))
        .concat()
}

fn derived_type(module: &str, name: &str, integers: i64) -> String {
    let [table, initial, copy] =
        ["vtab", "def_init", "copy"].map(|part| format!("__{module}_MOD___{part}_{name}"));
    let hash = if name.starts_with("__iso") { 0 } else { hash(name) };
    format!(
        "tessera_bindings::export_derived_type!({table}, {initial}, {copy}, {hash}, {integers});\n"
    )
}

/// The number by which gfortran tells types apart: the sdbm hash, cut to eight digits.
fn hash(name: &str) -> u32 {
    let step = |hash: u32, byte| hash.wrapping_mul(65599).wrapping_add(u32::from(byte));
    name.bytes().fold(0, step) % 100_000_000
}

fn constant(symbol: &str, value: i32) -> String {
    format!("#[unsafe(no_mangle)]\nstatic {symbol}: i32 = {value};\n")
}

fn comparison(symbol: &str, operator: &str) -> String {
    format!(
        "#[unsafe(no_mangle)]\nextern \"C\" fn {symbol}(a: &i32, b: &i32) -> i32 {{ (*a {operator} *b) as i32 }}\n"
    )
}

fn sizeof(symbol: &str, size: i32) -> String {
    format!(
        "#[unsafe(no_mangle)]\nunsafe extern \"C\" fn {symbol}(_: Pointer, size: *mut i32, ierror: Pointer) {{\n\
         *size = {size}; scalars::write_ierror(ierror, 0);\n}}\n"
    )
}
