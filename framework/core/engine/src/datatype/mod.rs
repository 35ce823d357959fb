//! Datatypes: a type map, how it was made, and what users have attached to it.

mod buffer;
mod committed;
mod in_file;
mod predefined;
mod selection;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use tessera_arguments::{DatatypeId, Id, List, Twin};
use tessera_sdk::{Result, fail};
use tessera_typemap::{Constructor, Typemap};

pub use self::buffer::{bytes_at, plain_bytes_at};
use self::committed::Content;
pub(crate) use self::committed::from_description;
pub(crate) use self::predefined::Family;
pub use self::predefined::{byte_type, primitive_type};
pub(crate) use self::selection::{components, demands_every_byte, open_early};
use crate::{Attributes, Name, Object, Shared, Table};

pub struct Datatype {
    /// What components see of it.
    shared: tessera_sdk::Datatype,
    /// What stands for that in a buffer on a device.
    on_device: OnceLock<Box<tessera_sdk::Datatype>>,
    /// A buffer may have fewer elements than this. It is zero until the type is committed.
    count_limit: AtomicU64,
    content: Arc<Content>,
    origin: Shared<Origin>,
    pub name: Name,
    pub attributes: Attributes,
}

// SAFETY: `shared` holds a `Content`, which is made for several threads, by an `Arc` or uncounted. So
// does `on_device`.
#[allow(unsafe_code)]
unsafe impl Send for Datatype where Content: Send + Sync {}
// SAFETY: as above.
#[allow(unsafe_code)]
unsafe impl Sync for Datatype where Content: Send + Sync {}

/// How a datatype came to be, as `MPI_Type_get_contents` tells it.
pub enum Origin {
    Named,
    /// A predefined type with no name, which Fortran selects by precision and range.
    Parameterised {
        combiner: i32,
        parameters: Vec<i32>,
    },
    Derived {
        constructor: Constructor,
        older: Older,
        twin: Twin,
    },
}

/// The types that one is made from.
pub type Older = SmallVec<[Shared<Datatype>; 2]>;

impl Object for Datatype {
    type Id = DatatypeId;

    #[inline(always)]
    fn table() -> &'static Table<Self> {
        static TABLE: Table<Datatype> = Table::new();
        &TABLE
    }

    fn predefined(id: DatatypeId) -> Option<Self> {
        predefined::make(id)
    }
}

impl Datatype {
    /// Makes a derived type, which has a handle and is not yet committed.
    pub fn derive(constructor: Constructor, older: Older, twin: Twin) -> Result<DatatypeId> {
        let typemap = match &older[..] {
            [only] => constructor.apply(&[only.typemap()]),
            _ => constructor.apply(&older.iter().map(|old| old.typemap()).collect::<List<_>>()),
        }?;
        let lengths = if let Constructor::Struct { lengths, .. } = &constructor {
            &lengths[..]
        } else {
            &[1]
        };
        let used = older.iter().zip(lengths).filter(|&(old, &length)| length > 0 && old.size() > 0);
        let content = Content::derived(typemap, used.map(|(old, _)| &*old.content));
        Self::register(Arc::new(content), Shared::new(Origin::Derived { constructor, older, twin }))
    }

    /// Makes a predefined type with no name, whose values are those of `like`.
    pub fn parameterised(like: &Self, combiner: i32, parameters: Vec<i32>) -> Result<DatatypeId> {
        Self::register(
            like.content.clone(),
            Shared::new(Origin::Parameterised { combiner, parameters }),
        )
    }

    /// A handle that a user may free without harm to this type's: its own, if it is predefined,
    /// and otherwise that of an equal type with no name or attributes.
    pub fn lend(&self) -> Result<DatatypeId> {
        if self.is_predefined() {
            return Ok(self.id());
        }
        let equal = Self::register(self.content.clone(), self.origin.clone())?;
        if self.is_committed() {
            Self::lookup(equal)?.commit();
        }
        Ok(equal)
    }

    #[inline(always)]
    fn register(content: Arc<Content>, origin: Shared<Origin>) -> Result<DatatypeId> {
        let make = |id| Shared::new(Self::new(content.share(id), content, origin));
        Self::table().insert_with(make)
    }

    #[inline(always)]
    fn new(shared: tessera_sdk::Datatype, content: Arc<Content>, origin: Shared<Origin>) -> Self {
        let (on_device, count_limit, name, attributes) = Default::default();
        let datatype = Self { shared, on_device, count_limit, content, origin, name, attributes };
        if datatype.is_predefined() {
            datatype.commit();
        }
        datatype
    }

    /// Runs the attributes' delete functions and ends the handle. Types and operations that use
    /// this type are not affected.
    #[inline]
    pub fn free(id: DatatypeId) -> Result<()> {
        let is_bare = |it: &Self| !it.is_predefined() && it.attributes.were_never_set();
        Self::table()
            .remove_if(id, is_bare)
            .map_or_else(|| Self::lookup(id)?.clear_and_free(), |_| Ok(()))
    }

    #[inline(never)]
    fn clear_and_free(&self) -> Result<()> {
        if self.is_predefined() {
            fail!(TYPE, "a predefined datatype cannot be freed");
        }
        self.attributes.clear(self.id())?;
        Self::table().remove(self.id());
        Ok(())
    }

    #[inline]
    pub fn id(&self) -> DatatypeId {
        DatatypeId::new(self.shared.layout.handle)
    }

    /// The bytes of data in one element.
    #[inline]
    pub fn size(&self) -> i64 {
        self.shared.layout.size as i64
    }

    #[inline]
    pub fn extent(&self) -> i64 {
        self.shared.layout.extent as i64
    }

    pub fn typemap(&self) -> &Typemap {
        &self.content.typemap
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn is_predefined(&self) -> bool {
        !matches!(*self.origin, Origin::Derived { .. })
    }

    /// The standard's group of the predefined types that all its data consists of.
    #[inline]
    pub(crate) fn family(&self) -> Family {
        self.content.family
    }

    /// What messages call it.
    pub(crate) fn label(&self) -> String {
        Some(self.name.get())
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| "this datatype".into())
    }
}
