//! Generates the Rust text of an entry point.
//!
//! The text expects `tessera_bindings::prelude` and a type `A`, the binary interface, in scope.

mod inputs;
mod names;
mod outputs;
mod relay;
mod sections;
mod types;

pub use self::names::{alias, spellings};
use self::types::codec;
pub use self::types::{camel_case, is_passed_by_value};
use crate::body::{self, Role};
use crate::procedure::Direction;
use crate::{Constants, Interface, Kind, Parameter, Procedure, Twin};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    /// `mpif.h` and `use mpi`.
    Fortran,
    /// `use mpi_f08`. Without array descriptors it takes buffers by address, and has no twins.
    Fortran08 {
        has_descriptors: bool,
    },
}

impl Language {
    pub fn has_descriptors(self) -> bool {
        self == Self::Fortran08 { has_descriptors: true }
    }
}

/// One form of one procedure in one language.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub procedure: &'a Procedure,
    pub twin: Twin,
    pub language: Language,
    pub interface: Interface,
    /// The interface's constants, for the sizes of its strings.
    pub constants: &'a Constants,
    /// Its row in the table of descriptions, unless hooks do not see it.
    pub description: Option<usize>,
}

/// The statements of an entry point, by when they run.
#[derive(Default)]
struct Steps {
    /// The look-ups of handles, if they come before all else and may give up.
    find_at_once: Option<Vec<String>>,
    /// First, so that new handles are null whatever fails next.
    check_outputs: Vec<String>,
    check_lengths: Vec<String>,
    read_inputs: Vec<String>,
    arguments: Vec<String>,
    /// After the body, even if it failed.
    write_back: Vec<String>,
    write_results: Vec<String>,
}

impl Entry<'_> {
    /// The function that has the profiling name, and the one with the plain name that jumps to it.
    pub fn generate(&self) -> String {
        let inlining = if self.procedure.hot { "" } else { "#[inline(never)]\n" };
        let [plain, profiling] = self.symbols();
        if self.tries_at_once() {
            // Each name has the code, which spares the plain one a jump.
            let shared = format!("{plain}_inlined");
            let functions = [
                self.at_once(),
                self.inlined(&shared, "c_int", &self.statements()),
                self.forwarder(&profiling, &shared),
                self.forwarder(&plain, &shared),
            ];
            return functions.concat() + &self.other_names();
        }
        let function = self.function(&profiling, &self.statements());
        let plain = if self.is_fortran() && self.description.is_some() {
            self.function(&plain, &self.relay(&profiling))
        } else {
            self.forwarder(&plain, &profiling)
        };
        format!("{inlining}{function}{plain}{}", self.other_names())
    }

    /// Exports this entry point's symbols as other names for `target`'s.
    pub fn generate_alias(&self, target: &Self) -> String {
        let pairs = self.symbols().into_iter().zip(target.symbols());
        let forwarders = pairs.map(|(symbol, target)| self.forwarder(&symbol, &target));
        forwarders.chain([self.other_names()]).collect()
    }

    fn function(&self, symbol: &str, statements: &str) -> String {
        let parameters: Vec<_> =
            self.raw_parameters().iter().map(|(name, raw)| format!("{name}: {raw}")).collect();
        let is_subroutine = self.is_fortran() && self.procedure.returns.is_none();
        let returns = if is_subroutine { "()".into() } else { self.result_type() };
        format!(
            "#[unsafe(no_mangle)]\npub unsafe extern \"C\" fn {symbol}({}) -> {returns} {{\n{statements}\n}}\n",
            parameters.join(", ")
        )
    }

    fn forwarder(&self, symbol: &str, target: &str) -> String {
        self.function(symbol, &self.call_of(target))
    }

    /// The expression that calls `target` with this entry point's arguments.
    fn call_of(&self, target: &str) -> String {
        let names: Vec<_> = self.raw_parameters().into_iter().map(|(name, _)| name).collect();
        format!("{target}({})", names.join(", "))
    }

    fn is_fortran(&self) -> bool {
        self.language != Language::C
    }

    /// The parameters that the user gives in this form and language.
    fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.procedure.parameters_of(self.twin).filter(|parameter| {
            parameter.kind != Kind::Varargs && (!self.is_fortran() || parameter.is_in_fortran())
        })
    }

    fn raw_parameters(&self) -> Vec<(String, String)> {
        let raw = |parameter: &Parameter| match is_passed_by_value(parameter) && !self.is_fortran()
        {
            true => (parameter.name.clone(), format!("Raw<{}>", codec(parameter.kind, self))),
            false => (parameter.name.clone(), "Pointer".into()),
        };
        let mut parameters: Vec<_> = self.parameters().map(raw).collect();
        if self.is_fortran() {
            parameters
                .extend(self.procedure.has_ierror().then(|| ("ierror".into(), "Pointer".into())));
            let strings = self.parameters().filter(|parameter| parameter.kind.is_text());
            parameters
                .extend(strings.map(|string| (format!("{}_chars", string.name), "usize".into())));
        }
        parameters
    }

    /// An inner function that does the work, and the statements that call it.
    fn statements(&self) -> String {
        let parameters = self.raw_parameters();
        let (mut words, mut work) = (String::new(), String::new());
        for (index, (name, raw)) in parameters.iter().enumerate() {
            words += &format!("Cell::new({name} as usize), ");
            work += &format!("let {name} = words.get_unchecked({index}).get() as {raw};\n");
        }
        for parameter in
            self.parameters().filter(|each| self.is_fortran() && is_passed_by_value(each))
        {
            let (name, codec) = (&parameter.name, codec(parameter.kind, self));
            work += &format!("let {name} = scalars::dereference::<{codec}>({name});\n");
        }
        let call = || self.call(&mut Steps::default());
        work += &self.procedure.returns.map_or_else(call, |it| self.function_value(it));
        let words = format!("&[{words}]");
        let inlining = if self.description.is_none() { "always" } else { "never" };
        format!(
            "#[inline({inlining})]\nunsafe fn work(words: &Words) -> {} {{\n{work}\n}}\n{}",
            self.result_type(),
            self.dispatch(&words)
        )
    }

    fn uses_a_buffer(&self) -> bool {
        self.parameters().any(|parameter| parameter.is_choice() && !parameter.untouched)
    }

    fn tries_at_once(&self) -> bool {
        self.procedure.hot && !self.is_fortran() && self.description.is_some()
    }

    /// The same work for an entry point to inline. It gives up, having done nothing, unless it finds its
    /// objects with no call, across which all its arguments would have to be kept.
    fn at_once(&self) -> String {
        let steps = &mut Steps { find_at_once: Some(Vec::new()), ..Steps::default() };
        let call = self.call(steps);
        let gate = if self.uses_a_buffer() { "call" } else { "observed" };
        let mut statements = steps.find_at_once.take().unwrap_or_default();
        let entering = statements.iter().position(|it| it.contains("enter_at_once"));
        statements.insert(
            entering.unwrap_or(0),
            format!("{gate}::is_running_unobserved().then_some(())?;"),
        );
        statements.push(format!("Some({call})"));
        self.inlined(&self.at_once_name(), "Option<c_int>", &statements.join("\n"))
    }

    fn inlined(&self, name: &str, returns: &str, statements: &str) -> String {
        let parameters: String =
            self.raw_parameters().iter().map(|(name, raw)| format!("{name}: {raw}, ")).collect();
        format!(
            "#[inline(always)]\nunsafe fn {name}({parameters}) -> {returns} {{\n{statements}\n}}\n"
        )
    }

    fn at_once_name(&self) -> String {
        format!("{}_at_once", self.procedure.c_name(self.twin))
    }

    fn result_type(&self) -> String {
        match self.procedure.returns {
            Some(Kind::Seconds) => "f64".into(),
            Some(kind) => format!("Raw<{}>", codec(kind, self)),
            None => "c_int".into(),
        }
    }

    /// The statements that call the inner function, between the hooks if any are on.
    fn dispatch(&self, words: &str) -> String {
        let Procedure { returns, initialises, .. } = self.procedure;
        let dialect = if self.language.has_descriptors() { "DIALECT_08" } else { "DIALECT" };
        let routine = match returns {
            Some(_) => "function",
            None if self.tries_at_once() => "procedure_after_all",
            None => "procedure",
        };
        let observed = self.description.map(|row| {
            let site =
                format!("Site {{ dialect: &{dialect}, row: {row}, initialises: {initialises} }}");
            format!("observed::{routine}(&const {{ {site} }}, {words}, work)")
        });
        let value = match observed {
            None => format!("work({words})"),
            Some(observed) if self.tries_at_once() => {
                let attempt = self.call_of(&self.at_once_name());
                format!("match {attempt} {{ Some(code) => code, None => {observed} }}")
            }
            Some(observed) => observed,
        };
        match self.is_fortran() && returns.is_none() {
            false => value,
            true if self.procedure.has_ierror() => {
                format!("scalars::write_ierror(ierror, {value});")
            }
            true => value + ";",
        }
    }

    /// The value of a procedure that cannot fail.
    fn function_value(&self, returns: Kind) -> String {
        if !self.procedure.conversion {
            let decode =
                |it: &Parameter| format!("<{}>::decode({})", codec(it.kind, self), it.name);
            let arguments = self.parameters().map(decode).collect::<Vec<_>>().join(", ");
            let value = format!("tessera_procedures::{}({arguments})", self.procedure.body());
            return match returns {
                Kind::Seconds => value,
                _ => format!("<{}>::encode({value})", codec(returns, self)),
            };
        }
        let Parameter { name, kind, .. } = &self.procedure.parameters[0];
        let integer = |handle| codec(handle, self).replace("<A", "<Fortran<A>");
        let (from, to) = match returns {
            Kind::Handle(_) => (integer(returns), codec(returns, self)),
            _ => (codec(*kind, self), integer(*kind)),
        };
        format!("<{to}>::encode(<{from}>::decode({name}))")
    }

    /// The expression that runs the procedure and gives its error code.
    fn call(&self, steps: &mut Steps) -> String {
        let procedure = self.procedure;
        let (name, blame, work) = (procedure.c_name(self.twin), self.blame(), self.work(steps));
        if procedure.is_tool() {
            return format!("call::run_tool::<A>(|| {{\n{work}\n}})");
        }
        if let (Some(_), Some(entered)) = (&steps.find_at_once, self.entered_parameter()) {
            let object = format!("{}_value", entered.name);
            return format!(
                "call::run_on::<A, _>({name:?}, {object}, #[inline(always)] |{object}| {{\n{work}\n}})"
            );
        }
        let anytime = procedure.anytime || procedure.conversion || steps.find_at_once.is_some();
        let check = match (anytime, self.uses_a_buffer()) {
            (true, _) => "",
            (false, true) => "call::require_running_with_buffers()?;\n",
            (false, false) => "call::require_running()?;\n",
        };
        // The call may overwrite a handle that is read through a pointer.
        let blame = match blame.contains("read_or") {
            true => format!("{{ let blame = {blame}; move || blame }}"),
            false => format!("#[inline(always)] || {blame}"),
        };
        format!("call::run::<A>({name:?}, {blame}, #[inline(always)] || {{\n{check}{work}\n}})")
    }

    fn entered_parameter(&self) -> Option<&Parameter> {
        self.parameters().find(|parameter| body::enters_a_worker(parameter) && !parameter.optional)
    }

    fn blame(&self) -> String {
        const FILE_HANDLER: &str = ".or(tessera_procedures::default_recipient)";
        if self.procedure.file_errors {
            return format!("Blame::NOBODY{FILE_HANDLER}");
        }
        let blames = self.parameters().filter_map(|parameter| {
            let Kind::Handle(handle) = parameter.kind else { return None };
            let (name, codec) = (&parameter.name, codec(parameter.kind, self));
            let id = match parameter.direction {
                _ if !handle.reports_errors() => return None,
                Direction::In => format!("<{codec}>::decode({name})"),
                Direction::InOut => format!("scalars::read_or::<{codec}>({name}, Id::NULL)"),
                _ => return None,
            };
            if !handle.belongs_to_a_worker() {
                return Some(format!("Blame::on_session({id})"));
            }
            let fallback = if handle.name == "file" { FILE_HANDLER } else { "" };
            Some(format!("Blame::on::<{}>({id}){fallback}", handle.object?))
        });
        { blames }.next().or_else(|| self.blame_given_handler()).unwrap_or("Blame::NOBODY".into())
    }

    /// For a procedure that makes an object from no other, and is given that object's handler.
    fn blame_given_handler(&self) -> Option<String> {
        let made = self.parameters().find_map(|parameter| match parameter.kind {
            Kind::Handle(handle) if handle.reports_errors() => Some(handle.variant),
            _ => None,
        })?;
        let given = self.parameters().find(
            |parameter| matches!(parameter.kind, Kind::Handle(handle) if handle.name == "errhandler"),
        )?;
        Some(format!(
            "Blame::given::<{made}Id>(<{}>::decode({}))",
            codec(given.kind, self),
            given.name
        ))
    }

    fn work(&self, steps: &mut Steps) -> String {
        let procedure = self.procedure;
        let entering = self.parameters().filter(|parameter| body::enters_a_worker(parameter));
        assert!(entering.count() <= 1, "MPI_{} would enter two workers", procedure.name);
        if let (true, [from, to]) = (procedure.conversion, procedure.parameters.as_slice()) {
            return format!("statuses::convert::<crate::Interface>({}, {})", from.name, to.name);
        }
        if procedure.unsupported {
            return "Err(tessera_bindings::unsupported())".into();
        }
        inputs::check_lengths(self, steps);
        if self.language.has_descriptors() {
            sections::flatten(self, steps);
        }
        for parameter in body::with_role(procedure, Role::Argument) {
            inputs::pass(self, parameter, steps);
        }
        if procedure.takes_interface {
            steps.arguments.push("<A as tessera_bindings::Abi>::IS_STANDARD".into());
        }
        if procedure.takes_twin {
            steps.arguments.push(format!("Twin::{:?}", self.twin));
        }
        outputs::deliver(self, steps);

        let call = format!(
            "let outcome: {} = tessera_procedures::{}({});",
            body::accepted_result_type(procedure),
            procedure.body(),
            steps.arguments.join(", ")
        );
        let Steps { check_outputs, check_lengths, read_inputs, write_back, write_results, .. } =
            steps;
        let (call, end) = (&mut vec![call], &mut vec!["Ok(())".into()]);
        [check_outputs, check_lengths, read_inputs, call, write_back, write_results, end]
            .map(std::mem::take)
            .concat()
            .join("\n")
    }

    /// The expression for a parameter that is made of characters.
    fn chars(&self, name: &str) -> String {
        let len = if self.is_fortran() { format!("Some({name}_chars)") } else { "None".into() };
        format!("Chars {{ pointer: {name}, fortran_len: {len}, name: {name:?} }}")
    }
}
