//! Attributes on communicators, datatypes and windows.

use std::sync::Arc;

use once_cell::race::OnceBox;
use tessera_arguments::{Attribute, Id};
use tessera_sdk::{Result, fail};

use crate::mutex::Guard;
use crate::{BiasedMutex, Key, current_thread};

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
        let is_it = |entry: &Entry| entry.number == key && !entry.key.has_delete_function();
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

        let outcome = key.delete(owner, value);
        let is_it = |entry: &Entry| entry.number == key.number && entry.deleter == thread;
        let mut entries = self.lock();
        match outcome {
            Ok(()) => entries.retain(|entry| !is_it(entry)),
            Err(_) => entries.iter_mut().filter(|it| is_it(it)).for_each(|it| it.deleter = None),
        }
        outcome.map(|()| true)
    }
}
