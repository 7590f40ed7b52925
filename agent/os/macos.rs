//! What macOS on arm64 does its own way.

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;

use super::Look;
use crate::stack::Registers;
use crate::trace::{OsState, Usage};

/// `mach_absolute_time` in nanoseconds.
pub const MONOTONIC: libc::clockid_t = libc::CLOCK_UPTIME_RAW;
/// What libjvm imports to read the clock.
pub const CLOCK_IMPORT: &str = "mach_absolute_time";
/// What libjvm imports to wait for a semaphore.
pub const SEMAPHORE_IMPORT: &str = "semaphore_wait";
/// Pointer authentication keeps its signature above these bits of a return address.
pub const ADDRESS_BITS: u64 = (1 << 47) - 1;

unsafe extern "C" {
    /// Fills in a numerator and a denominator.
    fn mach_timebase_info(ratio: *mut [u32; 2]) -> c_int;
}

/// The time that a finished call of [`CLOCK_IMPORT`] gave.
///
/// # Safety
/// The arguments and the result are those of that call.
pub unsafe fn clock_reading(_: usize, _: usize, ticks: usize) -> Option<u64> {
    let mut ratio = [0; 2];
    // SAFETY: `ratio` is valid for the write. The system caches the answer.
    unsafe { mach_timebase_info(&mut ratio) };
    (ticks as u128 * u128::from(ratio[0])).checked_div(ratio[1].into()).map(|ns| ns as u64)
}

pub fn errno() -> *mut c_int {
    // SAFETY: no preconditions.
    unsafe { libc::__error() }
}

/// The id that HotSpot keeps in `OSThread::_thread_id`: the thread's Mach port.
pub fn current_tid() -> u64 {
    // SAFETY: the calling thread is alive.
    unsafe { libc::pthread_mach_thread_np(libc::pthread_self()).into() }
}

/// There are no real-time signals. The JDK takes `SIGIO` when it loads its network library.
pub fn spare_signals() -> impl Iterator<Item = c_int> {
    [libc::SIGURG, libc::SIGEMT, libc::SIGINFO].into_iter()
}

pub fn send_signal(tid: u64, signal: c_int) -> bool {
    // SAFETY: both calls look the thread up in the process's list, and fail for one that has gone.
    unsafe {
        let thread = libc::pthread_from_mach_thread_np(tid as libc::mach_port_t);
        thread != 0 && libc::pthread_kill(thread, signal) == 0
    }
}

/// There are no timers on a thread's CPU clock, so the signal goes at once, to a thread that is running.
pub struct Alarm;

impl Alarm {
    pub fn set(tid: u64, signal: c_int) -> Option<Self> {
        (info(tid)?.pth_run_state == libc::TH_STATE_RUNNING && send_signal(tid, signal)).then_some(Self)
    }
}

fn info(tid: u64) -> Option<libc::thread_extended_info> {
    let mut info = MaybeUninit::<libc::thread_extended_info>::zeroed();
    let mut count = libc::THREAD_EXTENDED_INFO_COUNT;
    let flavor = libc::THREAD_EXTENDED_INFO as libc::thread_flavor_t;
    // SAFETY: `count` is the size of `info`, which is valid when zeroed.
    unsafe {
        let result = libc::thread_info(tid as libc::thread_inspect_t, flavor, info.as_mut_ptr().cast(), &mut count);
        (result == libc::KERN_SUCCESS).then(|| info.assume_init())
    }
}

/// macOS counts faults for a process, not for a thread.
fn usage(info: &libc::thread_extended_info) -> Usage {
    let cpu_ns = info.pth_user_time.wrapping_add(info.pth_system_time);
    Usage { cpu_ns: Some(cpu_ns), system_ns: Some(info.pth_system_time), ..Usage::default() }
}

pub fn cpu_ns(tid: u64) -> Option<u64> {
    usage(&info(tid)?).cpu_ns
}

/// Reads only a clock, so a signal handler may call it.
pub fn own_usage() -> Usage {
    Usage { cpu_ns: super::read_clock(libc::CLOCK_THREAD_CPUTIME_ID), ..Usage::default() }
}

pub fn thread_name(tid: u64) -> Option<String> {
    let name = info(tid)?.pth_name.map(|byte| byte as u8);
    let name = CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy();
    Some(name.strip_prefix("Java: ").unwrap_or(&name).to_owned())
}

pub fn look_at(tid: u64) -> Option<Look> {
    let info = info(tid)?;
    let state = match info.pth_run_state {
        libc::TH_STATE_RUNNING => OsState::Running,
        libc::TH_STATE_UNINTERRUPTIBLE => OsState::Faulting,
        _ => OsState::Sleeping,
    };
    Some(Look { state, stopped_at: None, usage: usage(&info) })
}

/// # Safety
/// `context` is the third argument of a running signal handler.
pub unsafe fn registers(context: *const c_void) -> Registers {
    // SAFETY: the kernel passes a `ucontext_t` that points at the machine state.
    let state = unsafe { &(*(*context.cast::<libc::ucontext_t>()).uc_mcontext).__ss };
    crate::stack::aarch64::registers(state.__pc, state.__sp, state.__fp, state.__lr, &state.__x)
}
