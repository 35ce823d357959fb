//! Info objects.

use std::ffi::OsString;
use std::ops::Deref;

use tessera_arguments::InfoId;
use tessera_arguments::constants::{INFO_ENV, INFO_NULL, MAX_INFO_KEY, MAX_INFO_VAL};
use tessera_engine::{Info, Object};
use tessera_sdk::{Result, error, fail};

pub fn info_create() -> Result<InfoId> {
    Info::default().register()
}

pub fn info_create_env(command_line: &[OsString]) -> Result<InfoId> {
    let words =
        if command_line.is_empty() { std::env::args_os().collect() } else { command_line.to_vec() };
    Info::environment(words.into_iter()).register()
}

pub fn info_dup(info: &Info) -> Result<InfoId> {
    info.clone().register()
}

pub fn info_free(handle: &mut InfoId) -> Result<()> {
    if *handle == INFO_ENV {
        fail!(INFO, "MPI_INFO_ENV cannot be freed");
    }
    Info::table().free(*handle)?;
    *handle = INFO_NULL;
    Ok(())
}

#[inline]
pub fn info_set(info: &Info, key: &str, value: &str) -> Result<()> {
    check_key(key)?;
    if value.len() > MAX_INFO_VAL as usize {
        fail!(
            INFO_VALUE,
            "the value has {} bytes, but may have {MAX_INFO_VAL} at most",
            value.len()
        );
    }
    info.set(key, value);
    Ok(())
}

#[inline]
pub fn info_get_string<'a>(
    info: &'a Info,
    key: &str,
) -> Result<Option<impl Deref<Target = str> + use<'a>>> {
    check_key(key)?;
    Ok(info.lock_value(key))
}

pub fn info_delete(info: &Info, key: &str) -> Result<()> {
    check_key(key)?;
    if !info.remove(key) {
        fail!(INFO_NOKEY, "the info object has no key {key:?}");
    }
    Ok(())
}

pub fn info_get_nkeys(info: &Info) -> Result<i32> {
    Ok(info.key_count() as i32)
}

pub fn info_get_nthkey(info: &Info, n: i32) -> Result<String> {
    info.key(n as usize)
        .ok_or_else(|| error!(ARG, "n is {n}, but the info object has {} keys", info.key_count()))
}

#[inline]
fn check_key(key: &str) -> Result<()> {
    if !(1..MAX_INFO_KEY as usize).contains(&key.len()) {
        fail!(
            INFO_KEY,
            "the key has {} bytes, but must have from 1 to {}",
            key.len(),
            MAX_INFO_KEY - 1
        );
    }
    Ok(())
}
