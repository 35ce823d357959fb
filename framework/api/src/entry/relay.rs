//! The plain name of a Fortran entry point, which goes through the C function if a tool wraps that.

use super::sections::{Usage, usage};
use super::{Entry, Language, is_passed_by_value};
use crate::kind::Width;
use crate::procedure::{Direction, Length};
use crate::{Kind, Parameter};

impl Entry<'_> {
    /// The statements that relay a call, or else pass it to `profiling`.
    pub(super) fn relay(&self, profiling: &str) -> String {
        let list = |names: &mut dyn Iterator<Item = String>| names.collect::<Vec<_>>().join(", ");
        let in_c = self.procedure.parameters_of(self.twin).filter(|it| it.kind != Kind::Varargs);
        let forms = list(&mut in_c.map(|parameter| self.form(parameter)));
        let words = list(&mut self.parameters().map(|parameter| parameter.name.clone()));
        let strings = self.parameters().filter(|parameter| parameter.kind.is_text());
        let lengths = list(&mut strings.map(|string| format!("{}_chars", string.name)));
        let finish = match self.procedure.returns {
            Some(_) => "value",
            None if self.procedure.has_ierror() => "scalars::write_ierror(ierror, value)",
            None => "()",
        };
        let (name, result) = (self.procedure.c_name(self.twin), self.result_type());
        format!(
            "static ROUTE: relay::Route = relay::Route::new();\n\
             if !ROUTE.is_direct() {{\n\
             const FORMS: &[relay::Form] = {{ use relay::{{Extent::*, Form::*, Usage::*}}; &[{forms}] }};\n\
             std::hint::cold_path();\n\
             if let Some(wrapper) = ROUTE.wrapper(c\"P{name}\", super::c::{name} as Pointer, super::c::P{name} as Pointer)\n\
             && let Some(value) = relay::call::<crate::Interface, {result}>(wrapper, FORMS, &[{words}], &[{lengths}])\n\
             {{ return {finish}; }}\n}}\n{}",
            self.call_of(profiling)
        )
    }

    /// `code`, for a callback or an attribute. One that is relayed to C still follows Fortran's rules.
    pub(super) fn in_language_of(&self, argument: &str, code: String) -> String {
        if self.is_fortran() || self.procedure.c_only {
            return code;
        }
        format!(
            "if relay::is_from_fortran({argument}) {{ type A = Fortran<crate::Interface>; {code} }} else {{ {code} }}"
        )
    }

    /// The `relay::Form` of a parameter.
    fn form(&self, parameter: &Parameter) -> String {
        let Parameter { kind, direction, .. } = *parameter;
        let is_output = direction == Direction::Out;
        let width = kind.width(self.twin);
        let extent = || self.extent(parameter);
        let sentinels = |a, b| format!("Sentinel::{a}, Sentinel::{b}");
        if !parameter.is_in_fortran() {
            return "Absent".into();
        } else if is_passed_by_value(parameter) {
            return match (kind, width) {
                (Kind::Handle(handle), _) => format!("Handle(Kind::{})", handle.variant),
                (Kind::Constant("keyval"), _) => "Keyval".into(),
                (_, Some(Width::Aint | Width::Offset | Width::Count)) => "Wide".into(),
                _ => "Int".into(),
            };
        }
        match kind {
            Kind::Buffer | Kind::Storage => {
                let special = match kind {
                    Kind::Storage => "BufferAutomatic",
                    _ if parameter.untouched => "Bottom",
                    _ => "InPlace",
                };
                match self.language.has_descriptors() {
                    true => format!("Section({}, Sentinel::{special})", self.usage(parameter)),
                    false => format!("Special({})", sentinels(special, "Bottom")),
                }
            }
            Kind::Status => format!("Special({})", sentinels("StatusIgnore", "StatusesIgnore")),
            Kind::Weight => format!("Special({})", sentinels("Unweighted", "WeightsEmpty")),
            Kind::Constant("error_code") if parameter.is_array() => {
                format!("Special({})", sentinels("ErrcodesIgnore", "ErrcodesIgnore"))
            }
            Kind::Handle(handle) if is_output => {
                format!("NewHandles(Kind::{}, {})", handle.variant, extent())
            }
            Kind::Handle(handle) => format!("Handles(Kind::{}, {})", handle.variant, extent()),
            Kind::Index => format!("Indices({})", extent()),
            Kind::String if is_output => format!("Answer({})", extent()),
            Kind::Word if parameter.is_array() => format!("Commands({})", extent()),
            Kind::Words if parameter.is_array() => format!("ArgumentLists({})", extent()),
            Kind::Words => format!("Arguments({})", extent()),
            _ if width == Some(Width::AintInC) && !is_output => format!("Addresses({})", extent()),
            _ if width == Some(Width::AintInC) => "Truncated".into(),
            Kind::String | Kind::Path | Kind::Word => "Text".into(),
            Kind::Label => "Label".into(),
            Kind::Capacity => "Capacity".into(),
            Kind::ResultLength => "ResultLength".into(),
            Kind::Detached if self.language == Language::Fortran => "Discarded".into(),
            Kind::Detached => "Detached".into(),
            Kind::Attribute(_) | Kind::Callback(_) => "Unconverted".into(),
            _ => "Same".into(),
        }
    }

    /// The `relay::Extent` of a parameter.
    fn extent(&self, parameter: &Parameter) -> String {
        let at = |name: &str| self.parameters().take_while(|each| each.name != name).count();
        let is_outgoing = parameter.name.starts_with("send");
        match &parameter.length {
            length if parameter.root_only => {
                let count = if let Length::Of(count) = length { Some(at(count)) } else { None };
                format!("AtRoot {{ count: {count:?}, root: {}, comm: {} }}", at("root"), at("comm"))
            }
            Length::Scalar => "Fixed(1)".into(),
            Length::Limit(limit) => format!("Fixed({})", self.constants.value(limit).unwrap_or(0)),
            Length::Of(count) | Length::Prefix { used: count, .. } => {
                match self.procedure.parameter(count).and_then(|it| it.kind.width(self.twin)) {
                    Some(Width::Count) => format!("OfWide({})", at(count)),
                    _ => format!("Of({})", at(count)),
                }
            }
            // Only the datatypes of `Alltoallw` and its kin come here.
            Length::Unknown => match self.procedure.name.to_lowercase().contains("neighbor") {
                true if is_outgoing => format!("Destinations({})", at("comm")),
                true => format!("Sources({})", at("comm")),
                false if is_outgoing => format!("PeersUnlessInPlace({})", at("comm")),
                false => format!("Peers({})", at("comm")),
            },
        }
    }

    /// The `relay::Usage` of a buffer.
    fn usage(&self, buffer: &Parameter) -> String {
        let is_written = buffer.direction != Direction::In;
        match usage(self, buffer) {
            Usage::Untouched => "Untouched".into(),
            Usage::Staged => format!("Staged {{ is_written: {is_written} }}"),
            Usage::StagedUntilDone => format!("StagedUntilDone {{ is_written: {is_written} }}"),
            Usage::Described { .. } => "Described".into(),
            Usage::Contiguous => "Contiguous".into(),
        }
    }
}
