//! Performance variables and events, which tools read through `MPI_T`.
//!
//! ```
//! tessera_sdk::metric! {
//!     /// Bytes handed to this transport.
//!     static BYTES_SENT: Counter;
//!     /// A message found its ring full.
//!     static RING_FULL: Event<2> = ["peer", "size"];
//! }
//! BYTES_SENT.add(64);
//! RING_FULL.emit(|| [3, 64]);
//! assert_eq!(BYTES_SENT.get(), 64);
//! ```
//!
//! They are named as [parameters](mod@crate::parameter) are. All workers share a metric, so an update
//! is atomic. Where that costs too much, each instance of a component takes a [`Part`] of its own.

use std::marker::PhantomData;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use abi_stable::std_types::{RSlice, RStr};

use crate::Label;
use crate::parameter::{Choices, Name};
use crate::swappable::Swappable;

/// Declares a [`Counter`], [`Level`], [`State`] or [`Event`]. The doc comment is the help.
#[macro_export]
macro_rules! metric {
    ($(
        $(#[doc = $help:expr])+
        $visibility:vis static $name:ident: $class:ident $(<$argument:tt>)? $(= [$($element:literal),* $(,)?])?;
    )+) => {$(
        $(#[doc = $help])+
        $visibility static $name: $crate::metric::$class $(<$argument>)? = $crate::metric::$class::new(
            $crate::label!(stringify!($name), $($help),+),
            $(const { &[$($crate::metric::Element::new($element)),*] })?
        );
        $crate::inventory::submit!($crate::metric::Entry(&$name.0));
    )+};
}

/// A total that only grows.
pub struct Counter(#[doc(hidden)] pub Declaration);

impl Counter {
    #[doc(hidden)]
    pub const fn new(label: Label) -> Self {
        Self(Declaration::new(label, Class::COUNTER))
    }

    /// Adds `amount`.
    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.0.value.fetch_add(amount, Ordering::Relaxed);
    }

    /// Makes a part of the total, for one worker. It is never freed.
    pub fn part(&self) -> Part {
        self.0.add_part()
    }

    /// Adds one.
    #[inline(always)]
    pub fn increment(&self) {
        self.add(1);
    }

    /// The total so far.
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.value()
    }
}

/// How much of something there is now, such as the length of a queue.
pub struct Level(#[doc(hidden)] pub Declaration);

impl Level {
    #[doc(hidden)]
    pub const fn new(label: Label) -> Self {
        Self(Declaration::new(label, Class::LEVEL))
    }

    /// Adds `amount`.
    #[inline(always)]
    pub fn raise(&self, amount: u64) {
        self.0.value.fetch_add(amount, Ordering::Relaxed);
    }

    /// Makes a part of the level, for one worker. It is never freed.
    pub fn part(&self) -> Part {
        self.0.add_part()
    }

    /// Takes `amount` away.
    #[inline(always)]
    pub fn lower(&self, amount: u64) {
        self.0.value.fetch_sub(amount, Ordering::Relaxed);
    }

    /// Replaces the level, apart from its parts.
    #[inline(always)]
    pub fn set(&self, level: u64) {
        self.0.set(level);
    }

    /// The level now.
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.value()
    }
}

/// What one worker adds to a [`Counter`] or a [`Level`], with plain loads and stores.
#[derive(Clone, Copy)]
pub struct Part(&'static PartRecord, PhantomData<*const ()>);

/// It fills a cache line, which no other worker then writes to.
#[crate::plain]
struct PartRecord {
    before: [u64; 7],
    value: AtomicU64,
    next: Swappable<PartRecord>,
    after: [u64; 6],
}

impl PartRecord {
    fn new() -> Self {
        Self { before: [0; _], value: AtomicU64::new(0), next: Swappable::none(), after: [0; _] }
    }
}

impl Part {
    /// Adds `amount`.
    #[inline(always)]
    pub fn add(self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }

    /// Takes `amount` away.
    #[inline(always)]
    pub fn subtract(self, amount: u64) {
        self.set(self.get().wrapping_sub(amount));
    }

    /// Replaces this part.
    #[inline(always)]
    pub fn set(self, value: u64) {
        self.0.value.store(value, Ordering::Relaxed);
    }

    /// This part alone.
    #[inline(always)]
    pub fn get(self) -> u64 {
        self.0.value.load(Ordering::Relaxed)
    }
}

/// One worker's [parts](Part) of a count of messages and of a count of their bytes.
#[derive(Clone, Copy)]
pub struct Tally(&'static [PartRecord; 2], PhantomData<*const ()>);

impl Tally {
    /// Makes both. They are never freed.
    pub fn new(messages: &Counter, bytes: &Counter) -> Self {
        let parts = &*Box::leak(Box::new([PartRecord::new(), PartRecord::new()]));
        messages.0.adopt(&parts[0]);
        bytes.0.adopt(&parts[1]);
        Self(parts, PhantomData)
    }

    /// Counts a message of `len` bytes.
    #[inline(always)]
    pub fn count(self, len: usize) {
        Part(&self.0[0], PhantomData).add(1);
        Part(&self.0[1], PhantomData).add(len as u64);
    }
}

/// One value of an enum from [`choices!`](crate::choices), at first its first.
pub struct State<E>(#[doc(hidden)] pub Declaration, PhantomData<fn(E)>);

impl<E: Choices> State<E> {
    #[doc(hidden)]
    pub const fn new(label: Label) -> Self {
        let (names, value) =
            (RSlice::from_slice(E::NAMES), AtomicU64::new(E::NAMES[0].number as u64));
        Self(Declaration { names, value, ..Declaration::new(label, Class::STATE) }, PhantomData)
    }

    /// Replaces the state.
    #[inline(always)]
    pub fn set(&self, state: E) {
        self.0.set(state.number() as u64);
    }
}

/// Something that happens, described by `N` numbers.
pub struct Event<const N: usize>(#[doc(hidden)] pub Declaration);

impl<const N: usize> Event<N> {
    #[doc(hidden)]
    pub const fn new(label: Label, elements: &'static [Element; N]) -> Self {
        Self(Declaration {
            elements: RSlice::from_slice(elements),
            ..Declaration::new(label, Class::EVENT)
        })
    }

    /// Tells a tool, if one listens, in the next round of progress.
    #[inline(always)]
    pub fn emit(&self, values: impl FnOnce() -> [i64; N]) {
        if let Some(listener) = self.0.listener.get() {
            std::hint::cold_path();
            (listener.notify)(listener.token, RSlice::from_slice(&values()));
        }
    }
}

/// The name of one of an event's numbers.
#[crate::plain]
#[repr(transparent)]
pub struct Element(RStr<'static>);

impl Element {
    #[doc(hidden)]
    pub const fn new(name: &'static str) -> Self {
        Self(RStr::from_str(name))
    }
}

crate::open_enum! {
    /// What a metric is.
    Class {
        /// A [`Counter`].
        COUNTER = 0,
        /// A [`Level`].
        LEVEL = 1,
        /// A [`State`].
        STATE = 2,
        /// An [`Event`].
        EVENT = 3,
    }
}

/// A metric as the host sees it, whatever its class.
#[crate::plain]
pub struct Declaration {
    /// Its name, without the component's prefix.
    pub label: Label,
    /// What it is.
    pub class: Class,
    names: RSlice<'static, Name>,
    elements: RSlice<'static, Element>,
    value: AtomicU64,
    listener: Swappable<Listener>,
    parts: Swappable<PartRecord>,
    spare: crate::Spare<1>,
}

/// An event's numbers, as a listener gets them.
pub type Values<'a> = RSlice<'a, i64>;

/// The host's function for an event.
#[crate::plain]
pub struct Listener {
    /// Called at each occurrence.
    pub notify: extern "C" fn(token: usize, values: Values<'_>),
    /// Its first argument.
    pub token: usize,
}

impl Declaration {
    const fn new(label: Label, class: Class) -> Self {
        let (names, elements) = (RSlice::EMPTY, RSlice::EMPTY);
        Self {
            label,
            class,
            names,
            elements,
            value: AtomicU64::new(0),
            listener: Swappable::none(),
            parts: Swappable::none(),
            spare: crate::Spare::NONE,
        }
    }

    /// The value of anything but an event.
    pub fn value(&self) -> u64 {
        let parts = std::iter::successors(self.parts.get(), |part| part.next.get());
        let values = parts.map(|part| &part.value).chain([&self.value]);
        values.map(|value| value.load(Ordering::Relaxed)).fold(0, u64::wrapping_add)
    }

    fn add_part(&self) -> Part {
        self.adopt(Box::leak(Box::new(PartRecord::new())))
    }

    fn adopt(&self, part: &'static PartRecord) -> Part {
        static ADDING: Mutex<()> = Mutex::new(());
        let _turn = ADDING.lock();
        part.next.set(self.parts.get());
        self.parts.set(Some(part));
        Part(part, PhantomData)
    }

    /// A state's names.
    pub fn names(&self) -> &'static [Name] {
        self.names.as_slice()
    }

    /// The names of an event's numbers.
    pub fn elements(&self) -> impl ExactSizeIterator<Item = &'static str> + use<> {
        self.elements.as_slice().iter().map(|element| element.0.as_str())
    }

    /// Starts or stops listening to an event.
    pub fn listen(&self, listener: Option<&'static Listener>) {
        self.listener.set(listener);
    }

    #[inline(always)]
    fn set(&self, value: u64) {
        self.value.store(value, Ordering::Relaxed);
    }
}

/// The metrics declared in this library or program.
pub fn declared() -> impl Iterator<Item = &'static Declaration> {
    inventory::iter::<Entry>().map(|entry| entry.0)
}

#[doc(hidden)]
pub struct Entry(pub &'static Declaration);

inventory::collect!(Entry);
