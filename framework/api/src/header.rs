//! Generates `mpi.h` and `mpi-ext.h`.

use anyhow::Result;

use crate::kind::{HANDLES, Handle, Width};
use crate::procedure::Direction;
use crate::{Constant, Constants, Interface, Kind, Parameter, Procedure, Twin};

/// The constants that make up a named `enum` type.
const ENUMERATIONS: [&str; 2] = ["cb_safety", "source_order"];

/// What stands before the prototype of a hot procedure.
pub const HOT_MARK: &str = "TESSERA_HOT ";

/// The text of `mpi.h`.
pub fn header(interface: Interface) -> Result<String> {
    let template = match interface {
        Interface::Standard => include_str!("../templates/mpi-standard.h"),
        Interface::Mpich => include_str!("../templates/mpi-mpich.h"),
        Interface::OpenMpi => include_str!("../templates/mpi-openmpi.h"),
    };
    let text = template
        .replace("@SHARED@", include_str!("../templates/shared.h"))
        .replace("@FUNCTIONS@", include_str!("../templates/functions.h"))
        .replace("@HANDLE_TYPES@", &handle_types(interface))
        .replace("@CONSTANTS@", &constants(&interface.constants()?));
    Ok(with_prototypes(&text, &crate::procedures()?))
}

/// The text of `mpi-ext.h`. It leaves out what is unsupported, since builds use what they find.
pub fn extensions_header(interface: Interface) -> Result<String> {
    let mut extensions = crate::extensions(interface)?;
    extensions.retain(|extension| !extension.unsupported);
    let mut own = String::new();
    for Constant { name, value, .. } in Constants::of_extensions(interface)?.iter() {
        own += &format!("#define MPIX_{name} {value}\n");
        if interface != Interface::Mpich {
            own += &format!("#define MPI_{name} MPIX_{name}\n");
        }
    }
    if interface != Interface::Mpich {
        own += "#define MPIX_C_SHORT_FLOAT_COMPLEX MPI_C_SHORT_FLOAT_COMPLEX\n";
    }
    if interface == Interface::OpenMpi {
        for part in ["", "_CUDA", "_PCOLLREQ", "_ROCM", "_SHORTFLOAT"] {
            own += &format!("#define OMPI_HAVE_MPI_EXT{part} 1\n");
        }
    }
    let text = include_str!("../templates/mpi-ext.h").replace("@OWN@", &own);
    Ok(with_prototypes(&text, &extensions))
}

fn with_prototypes(template: &str, procedures: &[Procedure]) -> String {
    template
        .replace("@PROTOTYPES@", &prototypes(procedures, ""))
        .replace("@PROFILING_PROTOTYPES@", &prototypes(procedures, "P"))
}

/// A procedure's declaration in C, with `prefix` before its name.
pub fn prototype(procedure: &Procedure, twin: Twin, prefix: &str) -> String {
    let parameters: Vec<_> =
        procedure.parameters_of(twin).map(|parameter| declaration(parameter, twin)).collect();
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    let returns = c_type(procedure.returns.unwrap_or(Kind::Int), twin);
    format!("{returns} {prefix}{}({parameters});", procedure.c_name(twin))
}

fn handle_types(interface: Interface) -> String {
    let lines = HANDLES.map(|handle| match structure(handle, interface) {
        Some(structure) => format!("typedef struct {structure} *{};", handle.c_type),
        None => format!("typedef int {};", handle.c_type),
    });
    lines.join("\n")
}

/// What a handle points to, unless it is an integer. C++ has this in the names of functions.
fn structure(handle: Handle, interface: Interface) -> Option<String> {
    let Handle { name, c_type, .. } = handle;
    Some(match (interface, name) {
        (Interface::Standard, _) if handle.is_tool() => format!("{c_type}_t"),
        (Interface::Standard, _) => c_type.replace("MPI_", "MPI_ABI_"),
        (Interface::Mpich, "file") => "ADIOI_FileD".into(),
        (Interface::Mpich, _) if handle.is_tool() => c_type.replace("MPI_", "MPIR_") + "_s",
        (Interface::Mpich, _) => return None,
        (Interface::OpenMpi, "comm") => "ompi_communicator_t".into(),
        (Interface::OpenMpi, "session") => "ompi_instance_t".into(),
        (Interface::OpenMpi, "enumeration") => "mca_base_var_enum_t".into(),
        (Interface::OpenMpi, "cvar_handle") => "ompi_mpit_cvar_handle_t".into(),
        (Interface::OpenMpi, _) if handle.is_tool() => format!("mca_base_{name}_t"),
        (Interface::OpenMpi, _) => format!("ompi_{name}_t"),
    })
}

fn constants(constants: &Constants) -> String {
    let constants: Vec<_> = constants.iter().collect();
    let sections = constants.chunk_by(|a, b| a.section == b.section).map(|members| {
        let section = members[0].section.as_str();
        if !ENUMERATIONS.contains(&section) {
            return members.iter().map(|constant| definition(constant)).collect();
        }
        let members: Vec<_> =
            members.iter().map(|each| format!("    MPI_{} = {}", each.name, each.value)).collect();
        format!("typedef enum MPI_T_{section} {{\n{}\n}} MPI_T_{section};\n", members.join(",\n"))
    });
    sections.collect::<Vec<String>>().join("\n")
}

/// Every constant is a macro, since programs test for some with `#ifdef`.
fn definition(Constant { section, name, value, symbol }: &Constant) -> String {
    match Handle::named(section) {
        Some(handle) if let Some(symbol) = symbol => format!(
            "extern struct ompi_predefined_{section}_t {symbol};\n\
             #define MPI_{name} (({})(void *)&{symbol})\n",
            handle.c_type
        ),
        Some(handle) => format!("#define MPI_{name} (({}){value:#x})\n", handle.c_type),
        None if section == "view_offset" => format!("#define MPI_{name} ((MPI_Offset){value})\n"),
        None if *value < 0 => format!("#define MPI_{name} ({value})\n"),
        None => format!("#define MPI_{name} {value}\n"),
    }
}

fn prototypes(procedures: &[Procedure], prefix: &str) -> String {
    let lines = procedures.iter().flat_map(|procedure| {
        let mark = if procedure.hot { HOT_MARK } else { "" };
        let declare = move |&twin| format!("{mark}{}", prototype(procedure, twin, prefix));
        procedure.twins().iter().map(declare)
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn declaration(parameter: &Parameter, twin: Twin) -> String {
    use Kind::*;
    let name = &parameter.name;
    let element = c_type(parameter.kind, twin);
    let constant = if parameter.direction == Direction::In { "const " } else { "" };
    match (parameter.kind, parameter.is_array()) {
        (Varargs, _) => "...".into(),
        (MainArgc, _) => format!("int *{name}"),
        (MainArgv, _) => format!("char ***{name}"),
        (Range, _) => format!("int {name}[][3]"),
        // gcc takes a sentinel that is passed as an array for an empty one, and warns.
        (Weight, _) => format!("{constant}int *{name}"),
        (Status, true) => format!("MPI_Status *{name}"),
        (Words, true) => format!("char **{name}[]"),
        (Words, false) | (Word | Arguments, true) => format!("char *{name}[]"),
        (_, true) => format!("{constant}{element} {name}[]"),
        (Buffer | String | Label | Path | Word | Status | FortranStatus | Fortran08Status, _) => {
            format!("{constant}{element} *{name}")
        }
        _ if parameter.direction == Direction::In && !is_pointer(parameter.kind) => {
            format!("{element} {name}")
        }
        _ => format!("{element} *{name}"),
    }
}

/// Whether C passes it by pointer even as an input.
fn is_pointer(kind: Kind) -> bool {
    matches!(kind, Kind::Callback(_)) || c_type(kind, Twin::Int) == "void"
}

/// The type of the value, or of what it points to.
fn c_type(kind: Kind, twin: Twin) -> String {
    use Kind::*;
    match (kind, kind.width(twin)) {
        (_, Some(Width::Aint | Width::AintInC)) => "MPI_Aint",
        (_, Some(Width::Offset)) => "MPI_Offset",
        (_, Some(Width::Count)) => "MPI_Count",
        (Handle(handle), _) => handle.c_type,
        (Callback(callback), _) => {
            let suffix = if callback.takes_count() { twin.suffix() } else { "" };
            return format!("MPI_{}{suffix}", callback.c_name);
        }
        (Constant(family), _) if ENUMERATIONS.contains(&family) => {
            return format!("MPI_T_{family}");
        }
        (Fint | FortranStatus, _) => "MPI_Fint",
        (Status, _) => "MPI_Status",
        (Fortran08Status, _) => "MPI_F08_status",
        (Seconds, _) => "double",
        (Buffer | Storage | Memory | Detached | AnyLogical | UserData | Object, _) => "void",
        (Attribute(_) | ExtraState(_), _) => "void",
        _ if kind.is_text() => "char",
        _ => "int",
    }
    .into()
}
