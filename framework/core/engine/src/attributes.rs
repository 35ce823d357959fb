//! Attributes on communicators, datatypes and windows, and their keys.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tessera_arguments::{Attribute, CopyAttribute, DeleteAttribute, Id, Kind};
use tessera_sdk::{Error, ErrorClass, Result, error, fail};

use crate::current_thread;
use crate::numbering::next_unused;

/// Lower numbers are kept for predefined keys.
const FIRST_KEY: u32 = 4096;

struct Keys {
    /// A freed key stays here for as long as an attribute uses it.
    known: BTreeMap<i32, Weak<Key>>,
    not_freed: BTreeMap<i32, Arc<Key>>,
    next: u32,
}

static KEYS: Mutex<Keys> =
    Mutex::new(Keys { known: BTreeMap::new(), not_freed: BTreeMap::new(), next: FIRST_KEY });

/// A key that a user created, for one kind of object.
pub struct Key {
    number: i32,
    kind: Kind,
    copy: CopyAttribute,
    delete: DeleteAttribute,
}

impl Key {
    pub fn create(kind: Kind, copy: CopyAttribute, delete: DeleteAttribute) -> Result<i32> {
        let Keys { known, not_freed, next } = &mut *KEYS.lock();
        let is_used = |number| known.contains_key(&(number as i32));
        let number = next_unused(FIRST_KEY..=i32::MAX as u32, next, is_used)
            .ok_or_else(|| error!(NO_MEM, "every attribute key is in use"))?
            as i32;
        let key = Arc::new(Self { number, kind, copy, delete });
        known.insert(number, Arc::downgrade(&key));
        not_freed.insert(number, key);
        Ok(number)
    }

    /// Ends the user's hold on a key. Delete functions often free their own, so doing it again is
    /// harmless.
    pub fn free(kind: Kind, number: i32) -> Result<()> {
        // Held so that it is dropped after the lock.
        let _key = Self::find(kind, number)?;
        KEYS.lock().not_freed.remove(&number);
        Ok(())
    }

    fn find(kind: Kind, number: i32) -> Result<Arc<Self>> {
        let key = KEYS.lock().known.get(&number).and_then(Weak::upgrade);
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

    fn callback_failed(&self, callback: &str, code: i32) -> Error {
        Error::new(
            ErrorClass(code),
            format_args!("the {callback} function of key {} returned {code}", self.number),
        )
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        KEYS.lock().known.remove(&self.number);
    }
}

/// The attributes of one object, oldest first. `owner` is always that object's handle.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<Entry>>);

#[derive(Clone)]
struct Entry {
    key: Arc<Key>,
    value: Attribute,
    /// The thread that is running its delete function.
    deleter: Option<usize>,
}

impl Attributes {
    pub fn get<I: Id>(&self, _owner: I, key: i32) -> Result<Option<Attribute>> {
        let found = self.0.lock().iter().rfind(|it| it.key.number == key).map(|entry| entry.value);
        // An attribute shows that its key is valid.
        found.map_or_else(|| Key::find(I::KIND, key).map(|_| None), |value| Ok(Some(value)))
    }

    pub fn set<I: Id>(&self, owner: I, key: i32, value: Attribute) -> Result<()> {
        let key = Key::find(I::KIND, key)?;
        loop {
            self.remove_newest(owner.bits(), Some(&key))?;
            let mut entries = self.0.lock();
            // Another thread may have set it while the delete function ran.
            if entries.iter().all(|entry| entry.key.number != key.number || entry.deleter.is_some())
            {
                entries.push(Entry { key, value, deleter: None });
                return Ok(());
            }
        }
    }

    pub fn delete<I: Id>(&self, owner: I, key: i32) -> Result<()> {
        self.remove_newest(owner.bits(), Some(&*Key::find(I::KIND, key)?)).map(drop)
    }

    /// Deletes them all, newest first. It stops at a delete function that fails.
    pub fn clear(&self, owner: impl Id) -> Result<()> {
        while self.remove_newest(owner.bits(), None)? {}
        Ok(())
    }

    /// Runs the copy functions, for a duplicate of `owner`. After a failure, `copy` has what was
    /// copied so far.
    pub fn copy_to(&self, owner: impl Id, copy: &Attributes) -> Result<()> {
        let entries = self.0.lock().clone();
        for Entry { key, value, .. } in entries {
            let copied = (key.copy)(owner.bits(), key.number, value)
                .map_err(|code| key.callback_failed("copy", code))?;
            copy.0.lock().extend(copied.map(|value| Entry { key, value, deleter: None }));
        }
        Ok(())
    }

    /// Adds the attributes of an object that has no handle.
    pub fn take_over(&self, other: Self) {
        self.0.lock().extend(other.0.into_inner());
    }

    /// Deletes the attribute of `key`, or with none that of any key. Returns whether there was one.
    fn remove_newest(&self, owner: u32, key: Option<&Key>) -> Result<bool> {
        let thread = Some(current_thread());
        let is_wanted = |entry: &Entry| key.is_none_or(|key| key.number == entry.key.number);
        let mut entries = self.0.lock();
        if let Some(own) = entries.iter().find(|it| is_wanted(it) && it.deleter == thread) {
            let number = own.key.number;
            fail!(KEYVAL, "the delete function of key {number} is deleting its attribute again");
        }
        let Some(entry) = entries.iter_mut().rfind(|it| is_wanted(it) && it.deleter.is_none())
        else {
            return Ok(false);
        };
        entry.deleter = thread;
        let Entry { key, value, .. } = entry.clone();
        drop(entries);

        let outcome = (key.delete)(owner, key.number, value);
        let is_it = |entry: &Entry| entry.key.number == key.number && entry.deleter == thread;
        let mut entries = self.0.lock();
        match outcome {
            Ok(()) => entries.retain(|entry| !is_it(entry)),
            Err(_) => entries.iter_mut().filter(|it| is_it(it)).for_each(|it| it.deleter = None),
        }
        outcome.map(|()| true).map_err(|code| key.callback_failed("delete", code))
    }
}
