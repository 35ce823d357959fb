//! Error codes, their classes and their strings.
//!
//! The library's own codes are plain classes, since programs compare them with `MPI_ERR_*`. So that
//! the cause is not lost, the string of a class ends with this thread's latest error, if it had
//! that class.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tessera_arguments::constants::{ERR_LASTCODE, MAX_ERROR_STRING, SUCCESS};
use tessera_sdk::{Error, ErrorClass, Result, error, fail};

/// A class or code that the program added. A class is its own class.
struct Added {
    class: i32,
    string: Option<String>,
}

/// Any thread may use these at any thread level, so they have a lock of their own.
fn added() -> MutexGuard<'static, BTreeMap<i32, Added>> {
    static ADDED: Mutex<BTreeMap<i32, Added>> = Mutex::new(BTreeMap::new());
    ADDED.lock().unwrap_or_else(PoisonError::into_inner)
}

thread_local! {
    static LATEST: RefCell<Option<Error>> = const { RefCell::new(None) };
}

pub(super) fn remember(error: &Error) {
    // An exit handler runs when its thread's variables are gone, and does without the cause.
    _ = LATEST.try_with(|latest| latest.replace(Some(error.clone())));
}

#[inline(always)]
pub fn class_of(code: i32) -> Result<i32> {
    if predefined_meaning(code).is_some() { Ok(code) } else { class_of_added(code) }
}

#[cold]
fn class_of_added(code: i32) -> Result<i32> {
    added().get(&code).map(|added| added.class).ok_or_else(|| unknown(code))
}

pub fn string_of(code: i32) -> Result<String> {
    let Some(meaning) = predefined_meaning(code) else {
        return Ok(added()
            .get(&code)
            .ok_or_else(|| unknown(code))?
            .string
            .clone()
            .unwrap_or_default());
    };
    let latest = LATEST.try_with(|latest| latest.borrow().clone()).ok().flatten();
    let cause = latest.filter(|error| error.class().0 == code).map(|error| format!(" ({error})"));
    Ok(format!("{}: {meaning}{}", name_of(code), cause.unwrap_or_default()))
}

pub(super) fn name_of(class: i32) -> String {
    match (class, ErrorClass(class).name()) {
        (SUCCESS, _) => "MPI_SUCCESS".to_owned(),
        (ERR_LASTCODE, _) => "MPI_ERR_LASTCODE".to_owned(),
        (_, Some(name)) if ErrorClass(class).is_fault() => format!("MPIX_ERR_{name}"),
        (_, Some(name)) => name
            .strip_prefix("T_")
            .map_or(format!("MPI_ERR_{name}"), |name| format!("MPI_T_ERR_{name}")),
        (_, None) => format!("error class {class}"),
    }
}

#[inline(always)]
fn predefined_meaning(code: i32) -> Option<&'static str> {
    match code {
        SUCCESS => Some("no error"),
        ERR_LASTCODE => Some("the last predefined code"),
        _ => ErrorClass(code).meaning(),
    }
}

/// The value of the attribute `MPI_LASTUSEDCODE`: the largest class.
pub fn last_class() -> i32 {
    added()
        .iter()
        .rfind(|(code, added)| **code == added.class)
        .map_or(ERR_LASTCODE, |(code, _)| *code)
}

pub fn add_class() -> i32 {
    add(None)
}

pub fn add_code(class: i32) -> Result<i32> {
    if class == SUCCESS || class_of(class)? != class {
        fail!(ARG, "{class} is not an error class");
    }
    Ok(add(Some(class)))
}

fn add(class: Option<i32>) -> i32 {
    let mut added = added();
    let code = unused_code(&added);
    added.insert(code, Added { class: class.unwrap_or(code), string: None });
    code
}

/// The number after the largest in use, or the first gap if there is none.
fn unused_code<T>(added: &BTreeMap<i32, T>) -> i32 {
    let largest = added.last_key_value().map_or(ERR_LASTCODE, |(code, _)| *code);
    let gap = || (ERR_LASTCODE + 1..i32::MAX).find(|code| !added.contains_key(code));
    largest.checked_add(1).or_else(gap).expect("memory ends before the numbers do")
}

pub fn add_string(code: i32, string: &str) -> Result<()> {
    if string.len() >= MAX_ERROR_STRING as usize {
        fail!(
            ARG,
            "the string has {} bytes, but must have fewer than {MAX_ERROR_STRING}",
            string.len()
        );
    }
    added().get_mut(&code).ok_or_else(|| not_added(code))?.string = Some(string.to_owned());
    Ok(())
}

pub fn remove_string(code: i32) -> Result<()> {
    let removed = added().get_mut(&code).ok_or_else(|| not_added(code))?.string.take();
    removed.map(drop).ok_or_else(|| error!(ARG, "error code {code} has no string"))
}

pub fn remove_class(class: i32) -> Result<()> {
    if class_of(class)? != class {
        fail!(ARG, "{class} is an error code, not a class");
    }
    if let Some((code, _)) =
        added().iter().find(|(code, added)| added.class == class && **code != class)
    {
        fail!(ARG, "error class {class} still has the code {code}");
    }
    remove(class)
}

pub fn remove_code(code: i32) -> Result<()> {
    if class_of(code)? == code {
        fail!(ARG, "{code} is an error class, not a code");
    }
    remove(code)
}

fn remove(code: i32) -> Result<()> {
    let mut added = added();
    if added.get(&code).ok_or_else(|| not_added(code))?.string.is_some() {
        fail!(ARG, "error code {code} still has a string");
    }
    added.remove(&code);
    Ok(())
}

fn unknown(code: i32) -> Error {
    error!(ARG, "{code} is not an error code")
}

fn not_added(code: i32) -> Error {
    error!(ARG, "{code} is not an error code that the program has added")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_fill_gaps_once_the_largest_is_in_use() {
        let code_beside = |codes: [i32; 2]| unused_code(&codes.map(|code| (code, ())).into());
        assert_eq!(code_beside([ERR_LASTCODE + 1, i32::MAX - 1]), i32::MAX);
        assert_eq!(code_beside([ERR_LASTCODE + 1, i32::MAX]), ERR_LASTCODE + 2);
    }
}
