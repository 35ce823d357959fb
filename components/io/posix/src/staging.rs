//! Room for bytes on their way between a file and a buffer.
//!
//! The kernel copies to and from its cache with `rep movsb`. On AMD's Zen 3 that is 8 times slower if
//! the destination lies a few bytes further into its page than the source, as a large `malloc` does
//! against a round offset. Such a transfer is quicker by way of other memory.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use tessera_sdk::{Result, Scratch, Span};

const PAGE: usize = 4096;
/// How much takes the detour at a time, which stays in the second-level cache.
pub const DETOUR_PIECE: usize = 128 << 10;

/// It starts in the middle of a page. Earlier transfers have used it, so it meets no page faults.
#[derive(Default)]
pub struct Staging(Option<Scratch<'static>>);

impl Staging {
    /// Makes it at least `len` long. What it holds may be lost.
    pub fn grow(&mut self, len: usize) -> Result<()> {
        if self.0.as_ref().is_none_or(|scratch| scratch.buffer().size() < len + PAGE) {
            self.0 = Some(Scratch::bytes(len + PAGE)?);
        }
        Ok(())
    }

    pub fn first(&mut self, len: usize) -> &mut [u8] {
        let all = self.0.as_ref().and_then(|it| it.buffer().contiguous()).unwrap_or(Span::EMPTY);
        let start = ((PAGE / 2).wrapping_sub(all.address().addr()) % PAGE).min(all.len());
        // SAFETY: nothing else reaches the scratch, and `self` stays borrowed.
        unsafe { all.slice(start..start + len).as_mut_slice() }
    }
}

/// Whether the kernel would be slow to copy `len` bytes between these addresses or offsets.
#[inline(always)]
pub fn needs_detour(from: usize, to: usize, len: usize) -> bool {
    static IS_AFFECTED: LazyLock<bool> = LazyLock::new(is_affected);
    len >= PAGE && (1..32).contains(&(to.wrapping_sub(from) % PAGE)) && *IS_AFFECTED
}

/// Family 19h has Zen 3 and Zen 4.
#[cfg(target_arch = "x86_64")]
fn is_affected() -> bool {
    use std::arch::x86_64::__cpuid;
    let version = __cpuid(1).eax;
    __cpuid(0).ecx.to_le_bytes() == *b"cAMD"
        && (version >> 8 & 0xf) + (version >> 20 & 0xff) == 0x19
}

#[cfg(not(target_arch = "x86_64"))]
fn is_affected() -> bool {
    false
}
