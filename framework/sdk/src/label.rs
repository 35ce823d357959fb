//! How a component, parameter or metric introduces itself.

use abi_stable::std_types::RStr;

/// A name, its help, and the crate that declared it.
#[crate::plain]
#[derive(Clone, Copy)]
pub struct Label {
    name: RStr<'static>,
    help: RStr<'static>,
    module_path: RStr<'static>,
}

impl Label {
    /// Makes a label.
    pub const fn new(name: &'static str, help: &'static str, module_path: &'static str) -> Self {
        Self {
            name: RStr::from_str(name),
            help: RStr::from_str(help),
            module_path: RStr::from_str(module_path),
        }
    }

    /// The name, in lower case.
    pub fn name(&self) -> String {
        self.name.to_ascii_lowercase()
    }

    /// What it is for, in a sentence or two.
    pub fn help(&self) -> &'static str {
        self.help.as_str().trim()
    }

    /// The declaring crate. It tells apart the declarations of components that are linked together.
    pub fn crate_name(&self) -> &'static str {
        self.module_path.as_str().split(':').next().unwrap_or_default()
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! label {
    ($name:expr, $($help:expr),*) => {
        $crate::Label::new($name, concat!($($help),*), module_path!())
    };
}
