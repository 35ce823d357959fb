//! The names that users give to objects.

use std::borrow::Cow;
use std::ops::Deref;

use tessera_arguments::constants::MAX_OBJECT_NAME;

use crate::mutex::{CommonMutex, Guard};

#[derive(Default)]
pub struct Name(CommonMutex<Cow<'static, str>>);

impl Name {
    pub const fn new(name: &'static str) -> Self {
        Self(CommonMutex::new(Cow::Borrowed(name)))
    }

    pub fn get(&self) -> String {
        self.lock().to_owned()
    }

    /// The name with no copy. Other threads wait for it meanwhile.
    #[inline]
    pub fn lock(&self) -> impl Deref<Target = str> {
        Locked(self.0.lock())
    }

    /// Sets it, cut to MPI's limit. Spaces at its end do not count.
    pub fn set(&self, name: &str) {
        let end = name.floor_char_boundary(MAX_OBJECT_NAME as usize - 1);
        *self.0.lock() = name[..end].trim_end_matches(' ').to_owned().into();
    }
}

struct Locked<'a>(Guard<'a, Cow<'static, str>>);

impl Deref for Locked<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}
