//! Attribute values, which C and Fortran may set for one another.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicPtr};
use std::sync::{Mutex, PoisonError};

use tessera_arguments::constants::{HOST, IO, LASTUSEDCODE, WIN_CREATE_FLAVOR, WIN_MODEL};
use tessera_arguments::{Address, Attribute};

use crate::{Abi, Family, Pointer};

/// The type of an attribute or of extra state in Fortran. In C both are pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Int,
    Aint,
}

/// An attribute that is passed in: itself in C, by reference in Fortran.
pub unsafe fn read<A: Abi>(pointer: Pointer, width: Width) -> Attribute {
    // SAFETY: Fortran passes an integer of that width.
    unsafe {
        match (A::IS_FORTRAN, width) {
            (false, _) => Attribute::Pointer(Address(pointer.cast())),
            (true, Width::Int) => Attribute::Int(pointer.cast::<i32>().read()),
            (true, Width::Aint) => Attribute::Aint(pointer.cast::<i64>().read()),
        }
    }
}

/// Stores the attribute of `keyval` as the language of `A` sees it. The pointer is not null.
#[inline(always)]
pub unsafe fn write<A: Abi>(pointer: Pointer, attribute: Attribute, keyval: i32, width: Width) {
    let attribute = match (attribute, family(keyval)) {
        (Attribute::Int(value), Some(family)) => Attribute::Int(A::encode_constant(family, value)),
        _ => attribute,
    };
    // SAFETY: it points to a pointer in C, and to an integer of that width in Fortran.
    unsafe {
        match (A::IS_FORTRAN, width) {
            (false, _) => pointer.cast::<Pointer>().write(as_pointer(attribute)),
            (true, Width::Int) => pointer.cast::<i32>().write(as_integer(attribute) as i32),
            (true, Width::Aint) => pointer.cast::<i64>().write(as_integer(attribute)),
        }
    }
}

/// The constants that a predefined attribute holds.
fn family(keyval: i32) -> Option<Family> {
    match keyval {
        HOST | IO => Some(Family::Rank),
        LASTUSEDCODE => Some(Family::ErrorCode),
        WIN_CREATE_FLAVOR => Some(Family::Flavor),
        WIN_MODEL => Some(Family::Model),
        _ => None,
    }
}

fn as_integer(attribute: Attribute) -> i64 {
    match attribute {
        Attribute::Pointer(address) => address.0 as i64,
        Attribute::Int(value) => value.into(),
        Attribute::Aint(value) => value,
    }
}

/// C gets a pointer to an integer, and may keep it, so each distinct integer is kept for good.
#[inline]
fn as_pointer(attribute: Attribute) -> Pointer {
    static AINTS: Mutex<BTreeMap<i64, &AtomicI64>> = Mutex::new(BTreeMap::new());
    match attribute {
        Attribute::Pointer(address) => address.0.cast(),
        Attribute::Int(value) => kept_int(value).as_ptr().cast(),
        Attribute::Aint(value) => kept(&AINTS, value).as_ptr().cast(),
    }
}

/// Libraries ask for `MPI_TAG_UB` again and again, so recent values are found with no lock.
#[inline]
fn kept_int(value: i32) -> &'static AtomicI32 {
    static INTS: Mutex<BTreeMap<i32, &AtomicI32>> = Mutex::new(BTreeMap::new());
    static RECENT: [AtomicPtr<AtomicI32>; 16] = [const { AtomicPtr::new(ptr::null_mut()) }; _];
    let place = &RECENT[value as usize % RECENT.len()];
    // SAFETY: only those that are kept for good are stored there.
    let recent = unsafe { place.load(Acquire).as_ref() };
    recent.filter(|recent| recent.load(Relaxed) == value).unwrap_or_else(|| {
        let found = kept(&INTS, value);
        place.store(ptr::from_ref(found).cast_mut(), Release);
        found
    })
}

#[inline(never)]
fn kept<T: Copy + Ord, C: From<T>>(all: &Mutex<BTreeMap<T, &'static C>>, value: T) -> &'static C {
    let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
    all.entry(value).or_insert_with(|| Box::leak(Box::new(value.into())))
}
