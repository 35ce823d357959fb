//! Loads a component, and checks that it is what its name claims before anything calls it.
#![allow(unsafe_code)]

use std::error::Error as _;
use std::fs::File;
use std::io::Read;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::path::Path;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use tessera_sdk::component::{Descriptor, FINGERPRINT, MAGIC};
use tessera_sdk::layout::Layout;
use tessera_sdk::{Framework, Result, ThreadLevel};

use crate::agreement;
use crate::discovery::{Candidate, Origin};
use crate::verdict::{Verdict, announce};

/// A descriptor that has passed every check, and the framework that it was checked against.
#[derive(Clone, Copy)]
pub(crate) struct Checked {
    pub descriptor: &'static Descriptor,
    framework: std::any::TypeId,
}

/// A component of `F` that is ready to be opened.
pub struct Loaded<F> {
    descriptor: &'static Descriptor,
    name: String,
    priority: i32,
    was_named: bool,
    framework: PhantomData<fn() -> F>,
}

impl<F: Framework> Loaded<F> {
    pub(crate) fn new(checked: Checked, priority: i32, was_named: bool) -> Self {
        assert_eq!(checked.framework, std::any::TypeId::of::<F>(), "two frameworks have one name");
        let Checked { descriptor, .. } = checked;
        Self {
            descriptor,
            name: descriptor.label.name(),
            priority,
            was_named,
            framework: PhantomData,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// Whether the user asked for it by name.
    pub fn was_named(&self) -> bool {
        self.was_named
    }

    pub fn max_thread_level(&self) -> ThreadLevel {
        self.descriptor.max_thread_level
    }

    pub fn opens_per_worker(&self) -> bool {
        self.descriptor.opens_per_worker
    }

    pub fn tolerates_failures(&self) -> bool {
        self.descriptor.tolerates_failures
    }

    /// Opens it. An error is its reason for declining.
    pub fn open(&self, host: &'static F::Host) -> Result<F::Module> {
        // SAFETY: `new` takes only a descriptor that was checked against `F`.
        let module = unsafe { self.descriptor.open::<F>(host) };
        match &module {
            Ok(_) => announce(F::NAME, &self.name, Verdict::Opened, format_args!("")),
            Err(reason) => {
                announce(F::NAME, &self.name, Verdict::Declined, format_args!("{reason}"))
            }
        }
        module
    }
}

/// The error is one line on what is wrong with the component.
pub(crate) fn load<F: Framework>(candidate: &Candidate) -> Result<Checked, String> {
    let Candidate { framework, name, origin } = candidate;
    let descriptor = match origin {
        Origin::Linked(descriptor) => descriptor,
        Origin::Plugin(file) => open_plugin(file, &format!("mca_{framework}_{name}_component"))?,
    };
    if descriptor.framework != F::NAME || descriptor.label.name() != *name {
        return Err(format!(
            "it calls itself {}/{}",
            descriptor.framework,
            descriptor.label.name()
        ));
    }
    if descriptor.version.major != F::VERSION.major {
        let (theirs, ours) = (descriptor.version, F::VERSION);
        return Err(format!(
            "it was built for version {theirs} of the {framework} interface, and this is {ours}"
        ));
    }
    if descriptor.fingerprint != FINGERPRINT {
        compare_layouts::<F>(descriptor)?;
    }
    Ok(Checked { descriptor, framework: std::any::TypeId::of::<F>() })
}

fn open_plugin(file: &Path, symbol: &str) -> Result<&'static Descriptor, String> {
    refuse_if_cut_short(file)?;
    // SAFETY: whoever can put a file in a plugin folder is trusted to run code in this process.
    let library = unsafe { Library::open(Some(file), RTLD_NOW | RTLD_LOCAL) }.map_err(|error| {
        let reason = error.source().map_or(error.to_string(), ToString::to_string);
        reason.strip_prefix(&format!("{}: ", file.display())).unwrap_or(&reason).to_owned()
    })?;
    // Never closed, since anything may come to point into it.
    let library = ManuallyDrop::new(library);
    // SAFETY: a symbol of this name is a descriptor, as its first bytes then confirm.
    unsafe {
        let address = library.get::<*const Descriptor>(symbol.as_bytes());
        let address = *address.map_err(|_| format!("it lacks the symbol {symbol}"))?;
        if address.is_null() || !address.is_aligned() || address.cast::<[u8; 8]>().read() != MAGIC {
            return Err(format!("{symbol} is not the descriptor of a Tessera component"));
        }
        Ok(&*address)
    }
}

/// The loader would die of SIGBUS on such a file. Its section table comes last, and tells its size.
fn refuse_if_cut_short(file: &Path) -> Result<(), String> {
    let mut header = [0; size_of::<libc::Elf64_Ehdr>()];
    let mut file = File::open(file).map_err(|error| error.to_string())?;
    if file.read_exact(&mut header).is_err() || !header.starts_with(b"\x7fELF\x02") {
        return Err("it is not a 64-bit shared library".into());
    }
    // SAFETY: the header has this size, and holds only integers.
    let header: libc::Elf64_Ehdr = unsafe { std::mem::transmute(header) };
    let end =
        header.e_shoff.saturating_add(u64::from(header.e_shnum) * u64::from(header.e_shentsize));
    match file.metadata().map_err(|error| error.to_string())?.len() {
        len if len < end => Err(format!("it is cut short, at {len} of {end} bytes")),
        _ => Ok(()),
    }
}

fn compare_layouts<F: Framework>(descriptor: &Descriptor) -> Result<(), String> {
    let Some(theirs) = descriptor.layout else { return Ok(()) };
    let Some(conflict) = agreement::conflict(&Layout::of::<F>().to_string(), &theirs()) else {
        return Ok(());
    };
    Err(format!(
        "its layout differs from version {} of the {} interface ({conflict}); rebuild it with this \
         SDK",
        F::VERSION,
        F::NAME
    ))
}
