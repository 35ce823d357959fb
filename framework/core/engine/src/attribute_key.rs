//! The keys of attributes.
//!
//! A key's number has its place in the low bits. The high ones change with each new key in that
//! place, so that a freed key's number does not soon name another.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use slab::Slab;
use tessera_arguments::{Attribute, CopyAttribute, DeleteAttribute, Kind};
use tessera_sdk::{Error, ErrorClass, Result, fail};

use crate::BiasedMutex;

/// Lower numbers are kept for predefined keys.
const FIRST_KEY: u32 = 4096;
const PLACES: u32 = 1 << 20;
/// With more, a number could be one of MPICH's predefined keys.
const GENERATIONS: u32 = 512;

static KEYS: BiasedMutex<Keys> =
    BiasedMutex::new(Keys { known: Slab::new(), generations: Vec::new() });

struct Keys {
    known: Slab<(i32, Known)>,
    /// That of each place's next key.
    generations: Vec<u32>,
}

enum Known {
    Live(Arc<Key>),
    /// A freed key stays for as long as an attribute uses it.
    Freed(Weak<Key>),
}

impl Keys {
    #[inline]
    fn get(&mut self, number: i32) -> Option<&mut Known> {
        let (own_number, known) = self.known.get_mut(place_of(number))?;
        (*own_number == number).then_some(known)
    }
}

#[inline]
fn place_of(number: i32) -> usize {
    ((number as u32).wrapping_sub(FIRST_KEY) % PLACES) as usize
}

/// A key that a user created, for one kind of object.
pub struct Key {
    pub(crate) number: i32,
    kind: Kind,
    copy: CopyAttribute,
    delete: DeleteAttribute,
    has_outlived_its_freeing: AtomicBool,
}

impl Key {
    #[inline(always)]
    pub fn create(kind: Kind, copy: CopyAttribute, delete: DeleteAttribute) -> Result<i32> {
        let Keys { known, generations } = &mut *KEYS.lock();
        let place = known.vacant_key() as u32;
        if place >= PLACES {
            fail!(NO_MEM, "all {} attribute keys are in use", known.len());
        }
        if place as usize == generations.len() {
            generations.push(0);
        }
        let generation = &mut generations[place as usize];
        let number = (FIRST_KEY + *generation * PLACES + place) as i32;
        *generation = (*generation + 1) % GENERATIONS;
        let key = Self { number, kind, copy, delete, has_outlived_its_freeing: false.into() };
        known.insert((number, Known::Live(Arc::new(key))));
        Ok(number)
    }

    /// Ends the user's hold on a key. Delete functions often free their own, so doing it again is
    /// harmless.
    #[inline(always)]
    pub fn free(kind: Kind, number: i32) -> Result<()> {
        let mut keys = KEYS.lock();
        if let Some(Known::Live(key)) = keys.get(number)
            && key.kind == kind
            && Arc::strong_count(key) == 1
        {
            keys.known.remove(place_of(number));
            return Ok(());
        }
        drop(keys);
        Self::free_when_unused(kind, number)
    }

    #[inline(never)]
    fn free_when_unused(kind: Kind, number: i32) -> Result<()> {
        // It is dropped after the lock.
        let key = Self::find(kind, number)?;
        key.has_outlived_its_freeing.store(true, Relaxed);
        KEYS.lock().known[place_of(number)].1 = Known::Freed(Arc::downgrade(&key));
        Ok(())
    }

    pub(crate) fn find(kind: Kind, number: i32) -> Result<Arc<Self>> {
        let key = KEYS.lock().get(number).and_then(|known| match known {
            Known::Live(key) => Some(key.clone()),
            Known::Freed(key) => key.upgrade(),
        });
        let Some(key) = key else {
            fail!(
                KEYVAL,
                "{number} is not a key that the program has created, or it has been freed"
            );
        };
        if key.kind != kind {
            fail!(KEYVAL, "key {number} is for a {}, not a {}", key.kind.noun(), kind.noun());
        }
        Ok(key)
    }

    /// The value that a duplicate of `owner` gets.
    pub(crate) fn copy(&self, owner: u32, value: Attribute) -> Result<Option<Attribute>> {
        match &self.copy {
            CopyAttribute::Nothing => Ok(None),
            CopyAttribute::Same => Ok(Some(value)),
            CopyAttribute::ByUser(copy) => {
                copy(owner, self.number, value).map_err(|code| self.callback_failed("copy", code))
            }
        }
    }

    #[inline]
    pub(crate) fn has_delete_function(&self) -> bool {
        self.delete.is_some()
    }

    pub(crate) fn delete(&self, owner: u32, value: Attribute) -> Result<()> {
        let Some(delete) = &self.delete else { return Ok(()) };
        delete(owner, self.number, value).map_err(|code| self.callback_failed("delete", code))
    }

    fn callback_failed(&self, callback: &str, code: i32) -> Error {
        Error::new(
            ErrorClass(code),
            format_args!("the {callback} function of key {} returned {code}", self.number),
        )
    }
}

impl Drop for Key {
    #[inline]
    fn drop(&mut self) {
        if *self.has_outlived_its_freeing.get_mut() {
            KEYS.lock().known.remove(place_of(self.number));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_key_is_refused_while_others_take_its_place() {
        let create = || Key::create(Kind::Comm, CopyAttribute::Nothing, None).unwrap();
        let (kept, stale) = (create(), create());
        // Keys in other places must not bring its number round.
        (1..GENERATIONS).for_each(|_| Key::free(Kind::Comm, create()).unwrap());
        let in_use = Key::find(Kind::Comm, kept).unwrap();
        [kept, stale].into_iter().for_each(|key| Key::free(Kind::Comm, key).unwrap());
        for _ in 1..GENERATIONS {
            let fresh = create();
            assert_eq!(place_of(fresh), place_of(stale));
            assert!(Key::find(Kind::Comm, stale).is_err() && Key::find(Kind::Comm, kept).is_ok());
            Key::free(Kind::Comm, fresh).unwrap();
        }
        drop(in_use);
        assert!(Key::find(Kind::Comm, kept).is_err() && KEYS.lock().known.is_empty());
    }
}
