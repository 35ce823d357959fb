//! The one hint that the standard library has no portable name for.

/// Starts to take a line for writing. The address need not be valid.
#[inline(always)]
pub fn prefetch_for_writing<const OFFSET: usize>(base: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing and never faults.
    unsafe {
        std::arch::asm!(
            "prefetchw [{base} + {offset}]",
            base = in(reg) base,
            offset = const OFFSET,
            options(nostack, readonly, preserves_flags),
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = base;
}
