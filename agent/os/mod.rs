//! The operating system. All platform `cfg`s are here; what POSIX covers is written once.

#![allow(unsafe_code)]

pub mod cgroup;
pub mod memory;
pub mod signal;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod platform;

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub use platform::{
    ADDRESS_BITS, CLOCK_IMPORT, SEMAPHORE_IMPORT, clock_reading, cpu_ns, current_tid, look_at, own_usage, sleeps,
    thread_name,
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

/// What the dynamic loader knows of an address.
pub struct Loaded {
    pub path: PathBuf,
    pub base: u64,
    pub symbol: Option<String>,
}

/// Takes the loader's lock, which another thread can hold for seconds: never call it on the VM thread.
pub fn loaded_at(address: u64) -> Option<Loaded> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` only compares the address, and `info` is valid for the write and valid when zeroed.
    let info = unsafe { (libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0).then(|| info.assume_init())? };
    // The strings belong to a library that may be unloaded at any moment.
    let text = |at| memory::Memory::c_string(memory::Guarded::shared()?, at as u64, libc::PATH_MAX as usize);
    Some(Loaded {
        path: OsStr::from_bytes(&text(info.dli_fname)?).into(),
        base: info.dli_fbase as u64,
        symbol: text(info.dli_sname).map(|name| String::from_utf8_lossy(&name).into_owned()),
    })
}

/// A library that is already loaded, and now stays so for good.
pub struct Pinned(*mut c_void);

impl Pinned {
    pub fn new(library: &Loaded) -> Option<Self> {
        let path = std::ffi::CString::new(library.path.as_os_str().as_bytes()).ok()?;
        // SAFETY: with `RTLD_NOLOAD` nothing is loaded, so no initialiser runs.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
        (!handle.is_null()).then_some(Self(handle))
    }

    /// The address of a symbol that the library, or one that it depends on, exports.
    pub fn export(&self, name: &str) -> Option<u64> {
        let name = std::ffi::CString::new(name).ok()?;
        // SAFETY: the handle is never closed.
        Some(unsafe { libc::dlsym(self.0, name.as_ptr()) } as u64).filter(|&address| address != 0)
    }
}
