//! Generates `mpif.h`, the source of the modules `mpi` and `mpi_f08`, and the same for the extensions.

mod interface;
mod peers;
mod sentinels;

use anyhow::Result;

use self::interface::{interfaces, sync_reg_interfaces};
pub use self::peers::peers_symbols;
use self::sentinels::{Statuses, sentinels};
use crate::kind::{HANDLES, Handle};
use crate::{Constant, Constants, Interface, Language};

/// The text of `mpif.h`, which is valid in both fixed and free form.
pub fn fortran_include(interface: Interface) -> Result<String> {
    let constants = interface.constants()?;
    Ok(fill(include_str!("../../templates/mpif.h"), interface, &constants)
        .replace("@CONSTANTS@", &integers("MPI_", interface, &constants, |_| true)))
}

/// The text of `mpif-ext.h`.
pub fn fortran_extensions_include(interface: Interface) -> Result<String> {
    with_extension_constants(include_str!("../../templates/mpif-ext.h"), interface)
}

fn with_extension_constants(template: &str, interface: Interface) -> Result<String> {
    let own = integers("MPIX_", interface, &Constants::of_extensions(interface)?, |_| true);
    let macros =
        "      INTEGER OMPI_HAVE_MPI_EXT_FTMPI\n      PARAMETER (OMPI_HAVE_MPI_EXT_FTMPI=1)\n";
    Ok(template.replace("@EXTENSION_CONSTANTS@\n", &(own + macros)))
}

/// The source of the modules.
pub fn fortran_modules(interface: Interface) -> Result<String> {
    let (constants, procedures) = (interface.constants()?, crate::procedures()?);
    let integers = |are_handles| {
        integers("MPI_", interface, &constants, |it| handle_of(it).is_some() == are_handles)
    };
    let mut extensions = crate::extensions(interface)?;
    extensions.retain(|it| !it.unsupported && it.has_ierror());
    let standard = |language| interfaces(&procedures, language) + &sync_reg_interfaces(language);
    let template =
        with_extension_constants(include_str!("../../templates/modules.f90"), interface)?;
    Ok(fill(&template, interface, &constants)
        .replace("@HANDLE_TYPES@", &for_each_handle(HANDLE_TYPE))
        .replace("@COMPARISONS@", &for_each_handle(COMPARISON))
        .replace("@SIZEOF_FORMS@", &for_each_number(SIZEOF_FORM))
        .replace("@SIZEOF@", &for_each_number(SIZEOF))
        .replace("@CONSTANTS@", &integers(false))
        .replace("@INTEGER_HANDLES@", &integers(true))
        .replace("@TYPED_HANDLES@", &typed_handles(&constants))
        .replace("@STATUS_FIELDS@\n", &status_fields(&constants))
        .replace("@TYPED_STATUSES@", &sentinels(interface, Statuses::Typed))
        .replace("@HAS_DESCRIPTORS@", &interface.fortran_08().has_descriptors().to_string())
        .replace("@INTERFACES@", &standard(Language::Fortran))
        .replace("@INTERFACES_F08@", &standard(interface.fortran_08()))
        .replace("@EXTENSIONS@", &interfaces(&extensions, Language::Fortran))
        .replace("@EXTENSIONS_F08@", &interfaces(&extensions, interface.fortran_08())))
}

const HANDLE_TYPE: &str = "  type, bind(c) :: @TYPE@
    integer :: MPI_VAL
  end type
  interface operator(==)
    module procedure same_@NAME@
  end interface
  interface operator(/=)
    module procedure other_@NAME@
  end interface
  private :: same_@NAME@, other_@NAME@
";

const COMPARISON: &str = "  elemental logical function same_@NAME@(a, b)
    type(@TYPE@), intent(in) :: a, b
    same_@NAME@ = a%MPI_VAL == b%MPI_VAL
  end function
  elemental logical function other_@NAME@(a, b)
    type(@TYPE@), intent(in) :: a, b
    other_@NAME@ = a%MPI_VAL /= b%MPI_VAL
  end function
";

const SIZEOF_FORM: &str = "  interface MPI_Sizeof
    module procedure sizeof_@NAME@
  end interface
  interface PMPI_Sizeof
    module procedure sizeof_@NAME@
  end interface
  private :: sizeof_@NAME@
";

const SIZEOF: &str = "  subroutine sizeof_@NAME@(x, size, ierror)
    @TYPE@, intent(in) :: x(..)
    integer, intent(out) :: size
    integer, optional, intent(out) :: ierror
    size = storage_size(x) / 8
    if (present(ierror)) ierror = MPI_SUCCESS
  end subroutine
";

const NUMBERS: [&str; 12] = [
    "integer(1)",
    "integer(2)",
    "integer(4)",
    "integer(8)",
    "real(4)",
    "real(8)",
    "real(16)",
    "complex(4)",
    "complex(8)",
    "complex(16)",
    "logical",
    "character",
];

/// Fills in the declarations that `mpif.h` and the modules share.
fn fill(template: &str, interface: Interface, constants: &Constants) -> String {
    let [size, source, tag, error] = status_layout(constants);
    let layout = format!(
        "      PARAMETER (MPI_STATUS_SIZE={size})\n      \
         PARAMETER (MPI_SOURCE={}, MPI_TAG={}, MPI_ERROR={})\n",
        source + 1,
        tag + 1,
        error + 1
    );
    template
        .replace("@SHARED@\n", include_str!("../../templates/shared.f"))
        .replace("@BEFORE_F08@\n", include_str!("../../templates/before_f08.f"))
        .replace("@STATUS_LAYOUT@", &layout)
        .replace("@SENTINELS@\n", &sentinels(interface, Statuses::None))
        .replace("@INTEGER_STATUSES@", &sentinels(interface, Statuses::Integers))
}

/// The integers in a status, and the places of the three public ones, counted from zero.
fn status_layout(constants: &Constants) -> [i64; 4] {
    ["F_STATUS_SIZE", "F_SOURCE", "F_TAG", "F_ERROR"].map(|it| constants.value(it).unwrap_or(0))
}

fn status_fields(constants: &Constants) -> String {
    let [size, source, ..] = status_layout(constants);
    let public = "    integer :: MPI_SOURCE, MPI_TAG, MPI_ERROR\n";
    let private = format!("    integer, private :: internal({})\n", size - 3);
    if source == 0 { public.to_owned() + &private } else { private + public }
}

fn for_each_handle(template: &str) -> String {
    let handles = HANDLES.iter().filter(|handle| !handle.is_tool());
    handles
        .map(|handle| template.replace("@TYPE@", handle.c_type).replace("@NAME@", handle.name))
        .collect()
}

fn for_each_number(template: &str) -> String {
    NUMBERS
        .map(|number| {
            template.replace("@TYPE@", number).replace("@NAME@", &number.replace(['(', ')'], ""))
        })
        .concat()
}

fn handle_of(constant: &Constant) -> Option<Handle> {
    Handle::named(&constant.section)
}

fn in_fortran(constants: &Constants) -> impl Iterator<Item = &Constant> {
    constants.iter().filter(|each| !each.name.starts_with("T_") && each.section != "status_layout")
}

fn integers(
    prefix: &str,
    interface: Interface,
    constants: &Constants,
    wanted: impl Fn(&Constant) -> bool,
) -> String {
    let declare = |Constant { section, name, value, .. }: &Constant| {
        let kind = if section == "view_offset" { "(KIND=8)" } else { "" };
        let value = match *value as i32 {
            // Fortran's strings have no null at the end.
            value if name.starts_with("MAX_") => value - 1,
            value if name == "KEYVAL_INVALID" => value,
            value if section == "keyval" && interface == Interface::Mpich => value + 1,
            value => value,
        };
        format!("      INTEGER{kind} {prefix}{name}\n      PARAMETER ({prefix}{name}={value})\n")
    };
    in_fortran(constants).filter(|constant| wanted(constant)).map(declare).collect()
}

fn typed_handles(constants: &Constants) -> String {
    let declare = |constant: &Constant| {
        let (type_name, name) = (handle_of(constant)?.c_type, &constant.name);
        let value = constant.value as i32;
        Some(format!("  type({type_name}), parameter :: MPI_{name} = {type_name}({value})\n"))
    };
    in_fortran(constants).filter_map(declare).collect()
}
