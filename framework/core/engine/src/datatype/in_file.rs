//! Where a datatype's values lie in a file whose representation is not native.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tessera_arguments::{DatatypeId, Id};
use tessera_sdk::{Primitive, Result};
use tessera_typemap::{Constructor, Typemap};

use super::{Content, Datatype, Family, Origin};
use crate::Shared;

/// Gives the extent of a predefined type in a file.
type Extents<'a> = &'a mut dyn FnMut(&Datatype) -> Result<i64>;

impl Datatype {
    /// A committed type of bytes, with no handle, made by the same constructors from predefined
    /// types of other sizes. Displacements in extents scale with those; displacements in bytes
    /// stay.
    pub fn in_file(&self, extents: Extents<'_>) -> Result<Shared<Self>> {
        let typemap = self.scaled(extents, &mut FxHashMap::default())?;
        let content = Arc::new(Content::new(typemap, Primitive::BYTE, Family::Byte));
        Ok(Shared::new(Self::new(
            content.share(DatatypeId::NULL),
            content,
            Shared::new(Origin::Named),
        )))
    }

    /// [`Datatype::in_file`], with the sizes of external32.
    pub fn external32_in_file(&self) -> Result<Shared<Self>> {
        self.in_file(&mut |predefined| Ok(predefined.external32_size()))
    }

    /// The size in memory of the whole values that the first `bytes` of such data in a file hold.
    pub fn size_of_values_in(&self, mut bytes: i64, extents: Extents<'_>) -> Result<i64> {
        let (mut datatype, mut size, mut done) = (self, 0, FxHashMap::default());
        while bytes > 0 {
            let each = datatype.scaled(extents, &mut done)?.size().max(1);
            size += bytes / each * datatype.size();
            bytes %= each;
            datatype = match datatype.origin() {
                Origin::Derived {
                    constructor: Constructor::Struct { lengths, .. }, older, ..
                } => {
                    let mut last = datatype;
                    for (old, length) in older.iter().zip(lengths) {
                        let block = old.scaled(extents, &mut done)?.size() * length;
                        last = old;
                        if bytes < block {
                            break;
                        }
                        (size, bytes) = (size + old.size() * length, bytes - block);
                    }
                    last
                }
                Origin::Derived { older, .. } => &older[0],
                // A pair or a complex number may be cut between its parts.
                _ if each == datatype.size() => {
                    let is_whole = |&bytes: &i64| datatype.typemap().elements_in(bytes).is_some();
                    return Ok(size + (0..=bytes).rfind(is_whole).unwrap_or(0));
                }
                _ => break,
            };
        }
        Ok(size)
    }

    fn scaled(
        &self,
        extents: Extents<'_>,
        done: &mut FxHashMap<*const Origin, Typemap>,
    ) -> Result<Typemap> {
        if let Some(typemap) = done.get(&std::ptr::from_ref(self.origin())) {
            return Ok(typemap.clone());
        }
        let typemap = match self.origin() {
            Origin::Derived { constructor, older, .. } => {
                let mut scaled = Vec::with_capacity(older.len());
                for old in older {
                    scaled.push(old.scaled(extents, done)?);
                }
                constructor.apply(&scaled.iter().collect::<Vec<_>>())?
            }
            _ if self.size() == 0 => self.typemap().clone(),
            _ => Typemap::bytes(extents(self)?)?,
        };
        done.insert(self.origin(), typemap.clone());
        Ok(typemap)
    }
}
