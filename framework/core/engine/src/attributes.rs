//! Attributes on communicators, datatypes and windows, and their keys.

use std::collections::hash_map;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use once_cell::race::OnceBox;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tessera_arguments::{Attribute, CopyAttribute, DeleteAttribute, Id, Kind};
use tessera_sdk::{Error, ErrorClass, Result, error, fail};

use crate::mutex::Guard;
use crate::numbering::next_unused;
use crate::{BiasedMutex, current_thread};

/// Lower numbers are kept for predefined keys.
const FIRST_KEY: u32 = 4096;

struct Keys {
    known: FxHashMap<i32, Known>,
    next: u32,
}

enum Known {
    Live(Arc<Key>),
    /// A freed key stays for as long as an attribute uses it.
    Freed(Weak<Key>),
}

static KEYS: BiasedMutex<Keys> =
    BiasedMutex::new(Keys { known: FxHashMap::with_hasher(FxBuildHasher), next: FIRST_KEY });

/// A key that a user created, for one kind of object.
pub struct Key {
    number: i32,
    kind: Kind,
    copy: CopyAttribute,
    delete: DeleteAttribute,
    has_outlived_its_freeing: AtomicBool,
}

impl Key {
    pub fn create(kind: Kind, copy: CopyAttribute, delete: DeleteAttribute) -> Result<i32> {
        let Keys { known, next } = &mut *KEYS.lock();
        let is_used = |number| known.contains_key(&(number as i32));
        let number = next_unused(FIRST_KEY..=i32::MAX as u32, next, is_used)
            .ok_or_else(|| error!(NO_MEM, "every attribute key is in use"))?
            as i32;
        let key = Self { number, kind, copy, delete, has_outlived_its_freeing: false.into() };
        known.insert(number, Known::Live(Arc::new(key)));
        Ok(number)
    }

    /// Ends the user's hold on a key. Delete functions often free their own, so doing it again is
    /// harmless.
    pub fn free(kind: Kind, number: i32) -> Result<()> {
        let mut keys = KEYS.lock();
        if let hash_map::Entry::Occupied(entry) = keys.known.entry(number)
            && let Known::Live(key) = entry.get()
            && key.kind == kind
            && Arc::strong_count(key) == 1
        {
            entry.remove();
            return Ok(());
        }
        drop(keys);
        // It is dropped after the lock.
        let key = Self::find(kind, number)?;
        key.has_outlived_its_freeing.store(true, Relaxed);
        KEYS.lock().known.insert(number, Known::Freed(Arc::downgrade(&key)));
        Ok(())
    }

    fn find(kind: Kind, number: i32) -> Result<Arc<Self>> {
        let key = KEYS.lock().known.get(&number).and_then(|known| match known {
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
    fn copy(&self, owner: u32, value: Attribute) -> Result<Option<Attribute>> {
        match &self.copy {
            CopyAttribute::Nothing => Ok(None),
            CopyAttribute::Same => Ok(Some(value)),
            CopyAttribute::ByUser(copy) => {
                copy(owner, self.number, value).map_err(|code| self.callback_failed("copy", code))
            }
        }
    }

    fn callback_failed(&self, callback: &str, code: i32) -> Error {
        Error::new(
            ErrorClass(code),
            format_args!("the {callback} function of key {} returned {code}", self.number),
        )
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        if *self.has_outlived_its_freeing.get_mut() {
            KEYS.lock().known.remove(&self.number);
        }
    }
}

/// The attributes of one object, oldest first. `owner` is always that object's handle.
///
/// Most objects never have one, and the others are mostly asked by one thread.
#[derive(Default)]
pub struct Attributes(OnceBox<BiasedMutex<Vec<Entry>>>);

type Entries<'a> = Guard<'a, Vec<Entry>>;

#[derive(Clone)]
struct Entry {
    /// That of the key, at hand for a search.
    number: i32,
    key: Arc<Key>,
    value: Attribute,
    /// The thread that is running its delete function.
    deleter: Option<usize>,
}

impl Attributes {
    #[inline]
    pub fn get<I: Id>(&self, _owner: I, key: i32) -> Result<Option<Attribute>> {
        let find = |all: Entries<'_>| all.iter().rfind(|it| it.number == key).map(|it| it.value);
        let found = self.existing().and_then(find);
        // An attribute shows that its key is valid.
        found.map_or_else(|| Key::find(I::KIND, key).map(|_| None), |value| Ok(Some(value)))
    }

    #[inline]
    pub fn set<I: Id>(&self, owner: I, key: i32, value: Attribute) -> Result<()> {
        if self.overwrite(key, value) { Ok(()) } else { self.delete_and_add(owner, key, value) }
    }

    /// Changes an attribute that has no delete function, and says whether there was one.
    #[inline]
    pub fn overwrite(&self, key: i32, value: Attribute) -> bool {
        let Some(mut entries) = self.existing() else { return false };
        let is_it = |entry: &Entry| entry.number == key && entry.key.delete.is_none();
        let Some(place) = entries.iter().rposition(is_it) else { return false };
        entries[place].value = value;
        (place + 1..entries.len()).for_each(|newer| entries.swap(newer - 1, newer));
        true
    }

    #[inline(never)]
    fn delete_and_add<I: Id>(&self, owner: I, key: i32, value: Attribute) -> Result<()> {
        let key = Key::find(I::KIND, key)?;
        loop {
            self.remove_newest(owner.bits(), Some(&key))?;
            let mut entries = self.lock();
            // Another thread may have set it while the delete function ran.
            if entries.iter().all(|entry| entry.number != key.number || entry.deleter.is_some()) {
                entries.push(Entry { number: key.number, key, value, deleter: None });
                return Ok(());
            }
        }
    }

    pub fn delete<I: Id>(&self, owner: I, key: i32) -> Result<()> {
        self.remove_newest(owner.bits(), Some(&*Key::find(I::KIND, key)?)).map(drop)
    }

    /// Deletes them all, newest first. It stops at a delete function that fails.
    #[inline]
    pub fn clear(&self, owner: impl Id) -> Result<()> {
        while !self.were_never_set() && self.remove_newest(owner.bits(), None)? {}
        Ok(())
    }

    /// Runs the copy functions, for a duplicate of `owner`. After a failure, `copy` has what was
    /// copied so far.
    pub fn copy_to(&self, owner: impl Id, copy: &Attributes) -> Result<()> {
        for Entry { key, value, .. } in self.to_vec() {
            if let Some(value) = key.copy(owner.bits(), value)? {
                copy.lock().push(Entry { number: key.number, key, value, deleter: None });
            }
        }
        Ok(())
    }

    /// Adds the attributes of an object that has no handle.
    pub fn take_over(&self, other: Self) {
        other.to_vec().into_iter().for_each(|entry| self.lock().push(entry));
    }

    #[inline(always)]
    pub(crate) fn were_never_set(&self) -> bool {
        self.0.get().is_none()
    }

    #[inline(always)]
    fn existing(&self) -> Option<Entries<'_>> {
        self.0.get().map(BiasedMutex::lock)
    }

    fn lock(&self) -> Entries<'_> {
        self.0.get_or_init(Box::default).lock()
    }

    fn to_vec(&self) -> Vec<Entry> {
        self.existing().map_or_else(Vec::new, |entries| entries.clone())
    }

    /// Deletes the attribute of `key`, or with none that of any key. Returns whether there was one.
    fn remove_newest(&self, owner: u32, key: Option<&Key>) -> Result<bool> {
        let thread = Some(current_thread());
        let is_wanted = |entry: &Entry| key.is_none_or(|key| key.number == entry.number);
        let mut entries = self.lock();
        if let Some(own) = entries.iter().find(|it| is_wanted(it) && it.deleter == thread) {
            let number = own.number;
            fail!(KEYVAL, "the delete function of key {number} is deleting its attribute again");
        }
        let Some(entry) = entries.iter_mut().rfind(|it| is_wanted(it) && it.deleter.is_none())
        else {
            return Ok(false);
        };
        entry.deleter = thread;
        let Entry { key, value, .. } = entry.clone();
        drop(entries);

        let outcome = key.delete.as_ref().map_or(Ok(()), |delete| delete(owner, key.number, value));
        let is_it = |entry: &Entry| entry.number == key.number && entry.deleter == thread;
        let mut entries = self.lock();
        match outcome {
            Ok(()) => entries.retain(|entry| !is_it(entry)),
            Err(_) => entries.iter_mut().filter(|it| is_it(it)).for_each(|it| it.deleter = None),
        }
        outcome.map(|()| true).map_err(|code| key.callback_failed("delete", code))
    }
}
