//! Info objects: keys and values, in the order in which they were first set.

use std::ffi::OsString;
use std::ops::Deref;

use tessera_arguments::InfoId;
use tessera_arguments::constants::INFO_ENV;
use tessera_sdk::Result;

use crate::mutex::CommonMutex;
use crate::{InitialErrhandler, Object, Shared, Table};

#[derive(Default)]
pub struct Info {
    entries: CommonMutex<Vec<(String, String)>>,
}

impl Object for Info {
    type Id = InfoId;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Info> = Table::new();
        &TABLE
    }

    fn predefined(id: InfoId) -> Option<Self> {
        (id == INFO_ENV).then(|| Self::environment(std::env::args_os()))
    }
}

impl Info {
    /// How this process was started, as far as its command line and its host tell.
    pub fn environment(command_line: impl Iterator<Item = OsString>) -> Self {
        let info = Self::default();
        let mut words = command_line.map(|word| word.to_string_lossy().into_owned());
        if let Some(command) = words.next() {
            info.set("command", &command);
        }
        let arguments: Vec<_> = words.collect();
        if !arguments.is_empty() {
            info.set("argv", &arguments.join(" "));
        }
        info.set("host", &tessera_runtime::host_name());
        info.set("arch", std::env::consts::ARCH);
        info.set(InitialErrhandler::KEY, InitialErrhandler::get().standard_name());
        if let Ok(folder) = std::env::current_dir() {
            info.set("wdir", &folder.to_string_lossy());
        }
        info
    }

    /// Gives it a handle, for the user to free.
    pub fn register(self) -> Result<InfoId> {
        Self::table().insert(Shared::new(self))
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.lock_value(key).map(|value| value.to_owned())
    }

    /// A value with no copy. Other threads wait meanwhile.
    #[inline]
    pub fn lock_value(&self, key: &str) -> Option<impl Deref<Target = str> + use<'_>> {
        self.entries.lock().part(|entries| {
            entries.iter_mut().find(|(other, _)| other == key).map(|(_, value)| value.as_mut_str())
        })
    }

    /// The value of a key that holds `true` or `false`. Any other value counts as unset.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.trim().parse().ok()
    }

    #[inline]
    pub fn set(&self, key: &str, value: &str) {
        let mut entries = self.entries.lock();
        match entries.iter_mut().find(|(other, _)| other == key) {
            Some((_, old)) => value.clone_into(old),
            None => entries.push((key.to_owned(), value.to_owned())),
        }
    }

    /// Removes a key, and says whether it was there.
    pub fn remove(&self, key: &str) -> bool {
        self.entries.lock().extract_if(.., |(other, _)| other == key).count() > 0
    }

    pub fn key_count(&self) -> usize {
        self.entries.lock().len()
    }

    pub fn key(&self, index: usize) -> Option<String> {
        self.entries.lock().get(index).map(|(key, _)| key.clone())
    }

    pub fn entries(&self) -> Vec<(String, String)> {
        self.entries.lock().clone()
    }
}

impl Clone for Info {
    fn clone(&self) -> Self {
        Self { entries: CommonMutex::new(self.entries()) }
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Info {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let info = Self::default();
        for (key, value) in entries {
            info.set(key.as_ref(), value.as_ref());
        }
        info
    }
}
