//! The one symbol that a component exports.
#![allow(unsafe_code)]

use std::ffi::c_void;

use crate::ffi::Ffi;
use crate::layout::Layout;
use crate::log::{self, Console, Text};
use crate::{Framework, Label, Result, Version, metric, parameter};

/// Exports a component, as `mca_<framework>_<name>_component`. The doc comment is its description.
///
/// ```
/// use tessera_sdk::pml::PmlHandle;
/// use tessera_sdk::{HostHandle, Result, ThreadLevel, fail};
///
/// tessera_sdk::export_component! {
///     /// Messages by carrier pigeon.
///     framework: pml, name: "pigeon", priority: 5, open: open,
///     max_thread_level: ThreadLevel::SERIALIZED, // Optional.
///     opens_per_worker: true,                    // Optional.
///     tolerates_failures: false,                 // Optional.
/// }
///
/// /// Called at most once for each worker. An error declines, and is the reason that users see.
/// fn open(_host: &'static HostHandle) -> Result<PmlHandle> {
///     fail!(OTHER, "this host has no loft")
/// }
/// ```
#[macro_export]
macro_rules! export_component {
    (
        $(#[doc = $help:expr])*
        framework: $framework:ident, name: $name:literal, priority: $priority:expr, open: $open:expr
        $(, max_thread_level: $max_thread_level:expr)?
        $(, opens_per_worker: $opens_per_worker:expr)?
        $(, tolerates_failures: $tolerates_failures:expr)? $(,)?
    ) => {
        const _: () = {
            type Framework_ = $crate::$framework::Framework;
            struct Component_;

            impl $crate::component::Component for Component_ {
                type Framework = Framework_;
                const LABEL: $crate::Label = $crate::label!($name, $($help),*);
                const PRIORITY: i32 = $priority;
                $(const MAX_THREAD_LEVEL: $crate::ThreadLevel = $max_thread_level;)?
                $(const OPENS_PER_WORKER: bool = $opens_per_worker;)?
                $(const TOLERATES_FAILURES: bool = $tolerates_failures;)?

                fn open(
                    host: &'static <Framework_ as $crate::Framework>::Host,
                ) -> $crate::Result<<Framework_ as $crate::Framework>::Module> {
                    $open(host)
                }
            }

            #[unsafe(export_name = concat!("mca_", stringify!($framework), "_", $name, "_component"))]
            static DESCRIPTOR: $crate::component::Descriptor = $crate::component::Descriptor::of::<Component_>();
            $crate::inventory::submit!($crate::component::Entry(&DESCRIPTOR));
        };
    };
}

/// What [`export_component!`](crate::export_component) implements.
pub trait Component {
    /// The framework that it belongs to.
    type Framework: Framework;
    /// Its name and description.
    const LABEL: Label;
    /// The default of `<framework>_<name>_priority`.
    const PRIORITY: i32;
    /// The most that it can offer.
    const MAX_THREAD_LEVEL: ThreadLevel = ThreadLevel::MULTIPLE;
    /// Whether it can be opened several times, and those instances be used by different threads at
    /// once. While one that cannot is open, the process has a single worker.
    const OPENS_PER_WORKER: bool = false;
    /// Whether it neither waits for ever nor ends the job when another process dies. If not, a job
    /// that is to survive deaths does without it.
    const TOLERATES_FAILURES: bool = false;

    /// Opens it, or declines with a reason.
    fn open(
        host: &'static <Self::Framework as Framework>::Host,
    ) -> Result<<Self::Framework as Framework>::Module>;
}

crate::open_enum! {
    /// How a program uses threads, in rising order, with the standard ABI's values.
    ThreadLevel {
        /// It has one.
        SINGLE = 0,
        /// Only the main thread calls MPI.
        FUNNELED = 1024,
        /// One thread at a time calls MPI.
        SERIALIZED = 2048,
        /// Any thread calls MPI at any time.
        MULTIPLE = 4096,
    }
}

/// The first bytes of every descriptor. The digit changes only if it cannot grow as it is.
pub const MAGIC: [u8; 8] = *b"Tessera1";

/// A digest of this SDK's source.
pub const FINGERPRINT: u64 = include!(concat!(env!("OUT_DIR"), "/fingerprint.rs"));

/// A component as the host sees it, whether it is a plugin or linked in.
#[crate::plain]
pub struct Descriptor {
    /// [`MAGIC`].
    pub magic: [u8; 8],
    /// The framework's name.
    pub framework: Text<'static>,
    /// The version of the framework's interface that it was built for.
    pub version: Version,
    /// Its name and description.
    pub label: Label,
    /// The default of `<framework>_<name>_priority`.
    pub priority: i32,
    /// The most that it can offer.
    pub max_thread_level: ThreadLevel,
    /// Its SDK's [`FINGERPRINT`], or 0. A host with the same one need not compare layouts.
    pub fingerprint: u64,
    /// Its definition of the interface, as text that the host compares with its own. A component in
    /// C needs none, nor one that is built with the library.
    pub layout: Option<extern "C" fn() -> Text<'static>>,
    /// Its library's parameters, one for each index from 0 until there is none.
    pub parameter: Option<extern "C" fn(index: usize) -> Option<&'static parameter::Declaration>>,
    /// Its library's metrics, likewise.
    pub metric: Option<extern "C" fn(index: usize) -> Option<&'static metric::Declaration>>,
    /// Connects a plugin's messages to the host.
    pub attach: Option<extern "C" fn(console: &'static Console, origin: Text<'static>)>,
    /// The framework's [`Open`] function.
    open: *const c_void,
    /// [`Component::OPENS_PER_WORKER`], since version 1.1.
    pub opens_per_worker: bool,
    /// [`Component::TOLERATES_FAILURES`], since version 1.1.
    pub tolerates_failures: bool,
    spare: crate::Spare<7>,
}

/// The C form of [`Component::open`].
pub type Open<Host, Module> = unsafe extern "C" fn(host: Host) -> Module;

pub(crate) type RawHost<F> = <&'static <F as Framework>::Host as Ffi>::Raw;
pub(crate) type RawModule<F> = <Result<<F as Framework>::Module> as Ffi>::Raw;

// SAFETY: a descriptor never changes, and its pointer is to a function.
unsafe impl Sync for Descriptor {}

impl Descriptor {
    /// The descriptor of `C`.
    pub const fn of<C: Component>() -> Self {
        Self {
            magic: MAGIC,
            framework: Text::from_str(C::Framework::NAME),
            version: C::Framework::VERSION,
            label: C::LABEL,
            priority: C::PRIORITY,
            max_thread_level: C::MAX_THREAD_LEVEL,
            fingerprint: FINGERPRINT,
            layout: if cfg!(feature = "bundled") { None } else { Some(layout::<C::Framework>) },
            parameter: Some(nth_parameter),
            metric: Some(nth_metric),
            attach: Some(attach),
            open: open::<C> as *const c_void,
            opens_per_worker: C::OPENS_PER_WORKER,
            tolerates_failures: C::TOLERATES_FAILURES,
            spare: crate::Spare::NONE,
        }
    }

    /// Opens the component.
    ///
    /// # Safety
    /// It was built for a version of `F` whose layout agrees with this one.
    pub unsafe fn open<F: Framework>(&self, host: &'static F::Host) -> Result<F::Module> {
        // SAFETY: the caller vouches for the function's type, and so for what it returns.
        unsafe {
            let open: Open<RawHost<F>, RawModule<F>> = std::mem::transmute(self.open);
            Ffi::from_raw(open(host.into_raw()))
        }
    }
}

extern "C" fn layout<F: Framework>() -> Text<'static> {
    Text::from_str(Layout::of::<F>().to_string().leak())
}

unsafe extern "C" fn open<C: Component>(host: RawHost<C::Framework>) -> RawModule<C::Framework> {
    // SAFETY: the host passes a reference that lives until the process exits.
    C::open(unsafe { Ffi::from_raw(host) }).into_raw()
}

extern "C" fn nth_parameter(index: usize) -> Option<&'static parameter::Declaration> {
    parameter::declared().nth(index)
}

extern "C" fn nth_metric(index: usize) -> Option<&'static metric::Declaration> {
    metric::declared().nth(index)
}

extern "C" fn attach(console: &'static Console, origin: Text<'static>) {
    log::forward_panics(console, origin.as_str());
    log::forward_events(console, Some(origin.as_str()));
}

/// The components that are linked into this library or program.
pub fn linked() -> impl Iterator<Item = &'static Descriptor> {
    inventory::iter::<Entry>().map(|entry| entry.0)
}

#[doc(hidden)]
pub struct Entry(pub &'static Descriptor);

inventory::collect!(Entry);
