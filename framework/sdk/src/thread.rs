//! Telling threads apart.
#![allow(unsafe_code)]

/// A multiple of 8 that no other live thread has. Compare only those of one library.
#[doc(hidden)]
#[inline(always)]
pub fn current_thread() -> usize {
    #[cfg(target_arch = "x86_64")]
    {
        // A thread-local in a shared library would take a call.
        let thread;
        // SAFETY: by the ABI for thread-local storage, a thread's control block starts with its address.
        unsafe {
            std::arch::asm!("mov {}, fs:0", out(reg) thread, options(pure, nomem, nostack, preserves_flags));
        }
        thread
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        thread_local!(static MARK: u64 = const { 0 });
        MARK.with(|mark| std::ptr::from_ref(mark).addr())
    }
}
