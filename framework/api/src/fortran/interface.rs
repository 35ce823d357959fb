//! The interface blocks of the modules.

use crate::kind::Width;
use crate::procedure::Direction;
use crate::{Kind, Language, Parameter, Procedure, Twin};

const PREFIXES: [&str; 2] = ["", "P"];

/// One external procedure.
#[derive(Clone, Copy)]
struct Specific<'a> {
    procedure: &'a Procedure,
    twin: Twin,
    language: Language,
    /// Whether memory is a `TYPE(C_PTR)` and not an integer.
    has_pointer: bool,
}

pub fn interfaces(procedures: &[Procedure], language: Language) -> String {
    let mut text = String::new();
    for procedure in procedures.iter().filter(|each| !each.twins_in(language).is_empty()) {
        for prefix in PREFIXES {
            text += &match language {
                Language::Fortran08 { .. } => typed_interface(procedure, prefix, language),
                _ => integer_interface(procedure, prefix),
            };
        }
    }
    text
}

/// `MPI_F_sync_reg` is not in the table, since C does not have it.
pub fn sync_reg_interfaces(language: Language) -> String {
    PREFIXES.map(|prefix| sync_reg(prefix, language)).concat()
}

fn sync_reg(prefix: &str, language: Language) -> String {
    let name = format!("{prefix}MPI_F_sync_reg");
    let (generic_name, suffix, buffer) = match language {
        _ if language.has_descriptors() => {
            (&*name, "_f08ts", "type(*), asynchronous :: buf(..)".into())
        }
        Language::Fortran08 { .. } => (&*name, "_f08", unchecked("buf")),
        _ => ("", "", unchecked("buf")),
    };
    let body = format!("    subroutine {name}{suffix}(buf)\n      {buffer}\n    end subroutine\n");
    block(generic_name, &body)
}

/// Declares an argument of any type and shape, which is passed by address.
fn unchecked(name: &str) -> String {
    format!("!GCC$ attributes no_arg_check :: {name}\n      type(*) :: {name}(*)")
}

fn integer_interface(procedure: &Procedure, prefix: &str) -> String {
    let name = format!("{prefix}{}", procedure.c_name(Twin::Int));
    let specific =
        Specific { procedure, twin: Twin::Int, language: Language::Fortran, has_pointer: false };
    if !procedure.has_pointer_form() {
        return block("", &specific.body(&name));
    }
    let with_pointer = Specific { has_pointer: true, ..specific }.body(&format!("{name}_cptr"));
    block(&name, &(specific.body(&name) + &with_pointer))
}

fn typed_interface(procedure: &Procedure, prefix: &str, language: Language) -> String {
    let name = format!("{prefix}{}", procedure.c_name(Twin::Int));
    let body = |twin| {
        let name = format!("{prefix}{}", procedure.fortran_name(twin, language));
        Specific { procedure, twin, language, has_pointer: true }.body(&name)
    };
    let differing = || {
        procedure
            .parameters
            .iter()
            .map(|each| each.kind)
            .filter(|kind| language.has_descriptors() && kind.differs_between_twins())
    };
    if differing().any(|kind| kind.width(Twin::Int) == Some(Width::Int)) {
        block(&name, &(body(Twin::Int) + &body(Twin::Large)))
    } else if differing().any(|kind| matches!(kind, Kind::Callback(_))) {
        // A generic name cannot tell two procedure arguments apart.
        block(&name, &body(Twin::Int)) + &block(&format!("{name}_c"), &body(Twin::Large))
    } else {
        // Addresses and counts are of one kind, so a twin would be the same procedure.
        block(&name, &body(Twin::Int))
    }
}

fn block(generic_name: &str, bodies: &str) -> String {
    format!("  interface {generic_name}\n{bodies}  end interface\n")
}

impl Specific<'_> {
    fn is_f08(self) -> bool {
        self.language != Language::Fortran
    }

    fn body(self, name: &str) -> String {
        let parameters: Vec<_> =
            self.procedure.parameters_of(self.twin).filter(|each| each.is_in_fortran()).collect();
        let mut names: Vec<_> =
            parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        let mut lines =
            vec!["use, intrinsic :: iso_c_binding, only: c_ptr".into(), "import".into()];
        // The extent of an array must be declared before the array.
        let (arrays, scalars): (Vec<_>, Vec<_>) =
            parameters.iter().partition(|each| each.is_array());
        lines
            .extend(scalars.into_iter().chain(arrays).map(|parameter| self.declaration(parameter)));
        if self.procedure.has_ierror() {
            names.push("ierror");
            let attributes = if self.is_f08() { ", optional, intent(out)" } else { "" };
            lines.push(format!("integer{attributes} :: ierror"));
        }
        let form = match self.procedure.returns {
            Some(kind) => {
                lines.push(format!("{} :: {name}", self.type_of(kind)));
                "function"
            }
            None => "subroutine",
        };
        format!(
            "    {form} {name}({})\n      {}\n    end {form}\n",
            names.join(", &\n        "),
            lines.join("\n      ")
        )
    }

    fn declaration(self, parameter: &Parameter) -> String {
        let name = &parameter.name;
        // Only inputs have an intent: an output may be a sentinel, or be left as it was.
        let is_input = parameter.direction == Direction::In && parameter.kind != Kind::Storage;
        let intent = if self.is_f08() && is_input { ", intent(in)" } else { "" };
        match parameter.kind {
            Kind::Buffer | Kind::Storage if self.language.has_descriptors() => {
                let lasts = self.procedure.is_asynchronous() || parameter.untouched;
                let intent = if parameter.untouched { "" } else { intent };
                format!(
                    "type(*){intent}{} :: {name}(..)",
                    if lasts { ", asynchronous" } else { "" }
                )
            }
            Kind::Detached if self.is_f08() => format!("type(c_ptr) :: {name}"),
            Kind::Buffer | Kind::Storage | Kind::Detached | Kind::AnyLogical => unchecked(name),
            Kind::Callback(callback) if self.is_f08() => {
                let suffix = if callback.takes_count() { self.twin.suffix() } else { "" };
                format!("procedure(MPI_{}{suffix}) :: {name}", callback.c_name)
            }
            Kind::Callback(_) => format!("external :: {name}"),
            kind if parameter.later => format!("{}, asynchronous :: {name}", self.type_of(kind)),
            kind => format!("{}{intent} :: {name}{}", self.type_of(kind), self.shape(parameter)),
        }
    }

    fn type_of(self, kind: Kind) -> String {
        let width = match kind {
            Kind::Attribute(width) | Kind::ExtraState(width) => Some(width),
            _ => kind.width(self.twin),
        };
        match (kind, width) {
            (Kind::Handle(handle), _) if self.is_f08() => {
                return format!("type({})", handle.c_type);
            }
            (Kind::Status, _) if self.is_f08() => "type(MPI_Status)",
            (Kind::Fortran08Status, _) => "type(MPI_Status)",
            (Kind::Memory, _) if self.has_pointer => "type(c_ptr)",
            (Kind::Memory, _) | (_, Some(Width::Aint)) => "integer(MPI_ADDRESS_KIND)",
            (_, Some(Width::Offset)) => "integer(MPI_OFFSET_KIND)",
            (_, Some(Width::Count)) => "integer(MPI_COUNT_KIND)",
            (Kind::Logical | Kind::Found, _) => "logical",
            (Kind::Seconds, _) => "double precision",
            _ if kind.is_text() => "character(len=*)",
            _ => "integer",
        }
        .into()
    }

    fn shape(self, parameter: &Parameter) -> &'static str {
        match (parameter.kind, parameter.is_array()) {
            (Kind::Status, true) if !self.is_f08() => "(MPI_STATUS_SIZE, *)",
            (Kind::Status, false) if !self.is_f08() => "(MPI_STATUS_SIZE)",
            (Kind::FortranStatus, _) => "(MPI_STATUS_SIZE)",
            (Kind::Range, _) => "(3, *)",
            (Kind::Words, true) => "(count, *)",
            (Kind::Words, false) | (_, true) => "(*)",
            _ => "",
        }
    }
}
