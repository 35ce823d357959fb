//! What gfortran keeps about a derived type, for programs that use the peers' modules.

/// gfortran's `vtab` of a type of `N` integers, with no parent and no procedures.
#[repr(C)]
pub struct TypeTable<const N: usize> {
    hash: i32,
    size: usize,
    parent: usize,
    initial_value: &'static [i32; N],
    copy: unsafe extern "C" fn(*const [i32; N], *mut [i32; N]),
    finalise: usize,
    deallocate: usize,
}

impl<const N: usize> TypeTable<N> {
    pub const fn new(
        hash: i32,
        initial_value: &'static [i32; N],
        copy: unsafe extern "C" fn(*const [i32; N], *mut [i32; N]),
    ) -> Self {
        let size = size_of::<[i32; N]>();
        Self { hash, size, parent: 0, initial_value, copy, finalise: 0, deallocate: 0 }
    }
}

/// Exports that table, and the two things that it points to.
#[macro_export]
macro_rules! export_derived_type {
    ($table:ident, $initial_value:ident, $copy:ident, $hash:literal, $integers:literal) => {
        #[unsafe(no_mangle)]
        static $table: $crate::TypeTable<$integers> =
            $crate::TypeTable::new($hash, &$initial_value, $copy);

        #[unsafe(no_mangle)]
        static $initial_value: [i32; $integers] = [0; _];

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $copy(from: *const [i32; $integers], to: *mut [i32; $integers]) {
            // SAFETY: both are values of the type.
            unsafe { to.copy_from(from, 1) };
        }
    };
}
