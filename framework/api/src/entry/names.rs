//! The symbols by which programs call an entry point.

use super::{Entry, Language};
use crate::{Interface, Twin};

impl Entry<'_> {
    /// The plain name, and the profiling name.
    pub(super) fn symbols(&self) -> [String; 2] {
        if !self.is_fortran() {
            return ["", "P"].map(|start| start.to_owned() + &self.procedure.c_name(self.twin));
        }
        let name = self.procedure.fortran_name(self.twin, self.language).to_lowercase();
        ["", "p"].map(|start| format!("{start}{name}_"))
    }

    /// Exports the other names that the interface has for those two.
    pub(super) fn other_names(&self) -> String {
        let [plain, profiling] = self.symbols();
        let mut code = String::new();
        if self.language == Language::Fortran {
            for symbol in [&plain, &profiling] {
                code += &spellings(self.interface, symbol);
                if self.procedure.has_pointer_form() {
                    let pointer_form = format!("{symbol}cptr_");
                    code += &self.forwarder(&pointer_form, symbol);
                    code += &spellings(self.interface, &pointer_form);
                }
            }
        } else if self.is_fortran() && self.interface == Interface::Mpich {
            // MPICH has `pmpir_` for `pmpi_`, and `pmpixr_` for `pmpix_`.
            let mpich_profiling = profiling.replacen('_', "r_", 1);
            code += &alias(&mpich_profiling, &profiling);
            if self.twin == Twin::Large {
                // The twins' names until MPICH 4.0.
                let older = |symbol: &str| symbol.replace("_c_f08", "_f08") + "large_";
                code += &alias(&older(&plain), &plain);
                code += &alias(&older(&mpich_profiling), &profiling);
            }
        }
        code
    }
}

/// Exports a Fortran subroutine under the names that compilers with other habits give it, as the
/// peers do.
pub fn spellings(interface: Interface, symbol: &str) -> String {
    if interface == Interface::Standard {
        return String::new();
    }
    let bare = symbol.trim_end_matches('_');
    [bare.into(), format!("{bare}__"), bare.to_uppercase()].map(|it| alias(&it, symbol)).concat()
}

pub fn alias(symbol: &str, target: &str) -> String {
    format!("tessera_bindings::export_alias!({symbol} = {target});\n")
}
