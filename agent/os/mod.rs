//! The operating system. All of the agent's platform `cfg`s are here; what POSIX covers is written once.

#![allow(unsafe_code)]

pub mod cgroup;
mod loader;
pub mod memory;
pub mod signal;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod platform;

use std::ffi::CStr;

pub use loader::{Loaded, Pinned, loaded_at};
pub use platform::{
    ADDRESS_BITS, CLOCK_IMPORT, SEMAPHORE_IMPORT, clock_reading, cpu_ns, current_tid, look_at, own_usage, thread_name,
};

use crate::stack::Cpu;
use crate::trace::{OsState, Usage};

pub const CPU: &Cpu =
    if cfg!(target_arch = "aarch64") { &crate::stack::aarch64::CPU } else { &crate::stack::x86_64::CPU };

/// A thread as the scheduler has it, seen without a signal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Look {
    pub state: OsState,
    /// `(sp, pc)`, for a blocked thread.
    pub stopped_at: Option<(u64, u64)>,
    pub usage: Usage,
}

fn nanos(time: libc::timespec) -> u64 {
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    (unsafe { libc::clock_gettime(clock, &mut time) } == 0).then(|| nanos(time))
}

/// The clock of `System.nanoTime`.
pub fn now_ns() -> u64 {
    read_clock(platform::MONOTONIC).unwrap_or(0)
}

/// The time that a call of `nanosleep` asks for.
///
/// # Safety
/// `request` is the first argument of that call.
pub unsafe fn sleep_request_ns(request: usize) -> u64 {
    // SAFETY: libjvm passes a `timespec` on its own stack.
    nanos(unsafe { *(request as *const libc::timespec) })
}

#[inline]
pub fn current_thread() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::pthread_self() as usize }
}

pub fn current_thread_name_ends_with(suffix: &[u8]) -> bool {
    let mut name = [0u8; 64];
    // SAFETY: the length is that of `name`.
    unsafe { libc::pthread_getname_np(libc::pthread_self(), name.as_mut_ptr().cast(), name.len()) };
    CStr::from_bytes_until_nul(&name).is_ok_and(|name| name.to_bytes().ends_with(suffix))
}

/// Runs `work` between two of the JVM's own steps, which may be about to read `errno`.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let errno = platform::errno();
    // SAFETY: the address of this thread's `errno` is valid while the thread lives.
    let saved = unsafe { *errno };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is pinned, so `handler` outlives the process's last call of it.
    unsafe { libc::atexit(handler) };
}
