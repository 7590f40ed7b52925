//! What Linux does its own way.

use std::ffi::{c_int, c_void};
use std::io::Read;
use std::mem::MaybeUninit;

use super::{Look, nanos, read_clock};
use crate::stack::Registers;
use crate::trace::{OsState, Usage};

pub const MONOTONIC: libc::clockid_t = libc::CLOCK_MONOTONIC;
/// What libjvm imports to read the clock.
pub const CLOCK_IMPORT: &str = "clock_gettime";
/// What libjvm imports to wait for a semaphore.
pub const SEMAPHORE_IMPORT: &str = "sem_wait";
/// Pointer authentication keeps its signature above these bits of a return address.
pub const ADDRESS_BITS: u64 = (1 << 48) - 1;

/// The time that a finished call of [`CLOCK_IMPORT`] gave, if it read the monotonic clock.
///
/// # Safety
/// The arguments and the result are those of that call.
pub unsafe fn clock_reading(clock: usize, time: usize, result: usize) -> Option<u64> {
    // SAFETY: the call succeeded, so it has just written a `timespec` there.
    (clock as c_int == MONOTONIC && result as c_int == 0).then(|| nanos(unsafe { *(time as *const libc::timespec) }))
}

pub fn errno() -> *mut c_int {
    // SAFETY: no preconditions.
    unsafe { libc::__errno_location() }
}

/// The id that HotSpot keeps in `OSThread::_thread_id`.
pub fn current_tid() -> u64 {
    // SAFETY: no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u64 }
}

/// The JDK takes `SIGRTMAX - 2` only when it loads its network library, and other libraries favour both ends.
pub fn spare_signals() -> impl Iterator<Item = c_int> {
    libc::SIGRTMIN() + 9..libc::SIGRTMAX() - 8
}

pub fn send_signal(tid: u64, signal: c_int) -> bool {
    // SAFETY: `tgkill` reaches only threads of this process, and fails for one that has gone.
    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), tid as c_int, signal) == 0 }
}

/// The kernel's encoding of one thread's scheduler clock, which needs no `pthread_t` that might be stale.
fn cpu_clock(tid: u64) -> libc::clockid_t {
    (!(tid as libc::clockid_t) << 3) | 6
}

pub fn cpu_ns(tid: u64) -> Option<u64> {
    read_clock(cpu_clock(tid))
}

/// A timer on a thread's CPU clock. It expires at the next scheduler tick that finds the thread running, and the
/// kernel raises its signal on the way back to user mode, where there is no system call to interrupt.
pub struct Alarm(c_int);

impl Alarm {
    pub fn set(tid: u64, signal: c_int) -> Option<Self> {
        // SAFETY: both structures are valid when zeroed, and the kernel only reads them and writes the timer's id.
        // These are bare system calls because older C libraries keep their wrappers in librt.
        unsafe {
            let (mut event, mut time, mut id): (libc::sigevent, libc::itimerspec, c_int) = std::mem::zeroed();
            (event.sigev_notify, event.sigev_notify_thread_id) = (libc::SIGEV_THREAD_ID, tid as c_int);
            (event.sigev_signo, time.it_value.tv_nsec) = (signal, 1);
            let created = libc::syscall(libc::SYS_timer_create, cpu_clock(tid), &raw const event, &raw mut id) == 0;
            let alarm = created.then(|| Self(id))?;
            (libc::syscall(libc::SYS_timer_settime, id, 0, &raw const time, 0usize) == 0).then_some(alarm)
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // SAFETY: the timer is this value's own.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}

/// Makes only system calls, so a signal handler may call it.
pub fn own_usage() -> Usage {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: `usage` is valid for the write, and valid when zeroed.
    let usage = unsafe { (libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr()) == 0).then(|| usage.assume_init()) };
    Usage {
        cpu_ns: read_clock(libc::CLOCK_THREAD_CPUTIME_ID),
        system_ns: usage
            .map(|u| nanos(libc::timespec { tv_sec: u.ru_stime.tv_sec, tv_nsec: u.ru_stime.tv_usec * 1000 })),
        minor_faults: usage.map(|usage| usage.ru_minflt as u64),
        major_faults: usage.map(|usage| usage.ru_majflt as u64),
    }
}

fn task_file(tid: u64, name: &str) -> Option<String> {
    let mut text = [0; 4096];
    let length = std::fs::File::open(format!("/proc/self/task/{tid}/{name}")).ok()?.read(&mut text).ok()?;
    Some(String::from_utf8_lossy(&text[..length]).trim_end().to_owned())
}

pub fn thread_name(tid: u64) -> Option<String> {
    task_file(tid, "comm")
}

pub fn look_at(tid: u64) -> Option<Look> {
    let cpu_before = cpu_ns(tid)?;
    let stat = task_file(tid, "stat")?;
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let count = |index: usize| fields.get(index)?.parse().ok();
    let usage = Usage { cpu_ns: cpu_ns(tid), system_ns: None, minor_faults: count(7), major_faults: count(9) };
    if fields.first() == Some(&"R") {
        let state = if usage.cpu_ns > Some(cpu_before) { OsState::Running } else { OsState::Runnable };
        return Some(Look { state, stopped_at: None, usage });
    }
    // "NUMBER ARGUMENTS... SP PC" in a system call, "-1 SP PC" when blocked elsewhere, "running" if it has just woken.
    let call = task_file(tid, "syscall").unwrap_or_default();
    let mut from_end = call.rsplit(' ').map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let (pc, sp) = (from_end.next().flatten(), from_end.next().flatten());
    let in_fault = call.starts_with("-1") || (sp.is_none() && fields.first() == Some(&"D"));
    Some(Look { state: if in_fault { OsState::Faulting } else { OsState::Sleeping }, stopped_at: sp.zip(pc), usage })
}

/// # Safety
/// `context` is the third argument of a running signal handler.
pub unsafe fn registers(context: *const c_void) -> Registers {
    // SAFETY: the kernel passes a `ucontext_t`.
    let machine = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext };
    #[cfg(target_arch = "x86_64")]
    {
        let get = |register: c_int| machine.gregs[register as usize] as u64;
        let (pc, sp, fp) = (get(libc::REG_RIP), get(libc::REG_RSP), get(libc::REG_RBP));
        crate::stack::x86_64::registers(pc, sp, fp, [libc::REG_RBX, libc::REG_R13, libc::REG_R14].map(get))
    }
    #[cfg(target_arch = "aarch64")]
    {
        let [general @ .., fp, lr] = &machine.regs;
        crate::stack::aarch64::registers(machine.pc, machine.sp, *fp, *lr, general)
    }
}
