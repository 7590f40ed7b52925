//! The sampling signal: one that nobody else handles, for as long as that stays so.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicI32, Ordering};

use super::platform;
pub use super::platform::{Alarm, registers};

pub type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// Signals whose handlers belong to profilers or to the JVM.
const OTHER_HANDLERS: [c_int; 4] = [libc::SIGPROF, libc::SIGVTALRM, libc::SIGUSR2, libc::SIGSEGV];

pub struct Signal {
    number: AtomicI32,
    handler: Handler,
}

impl Signal {
    /// `None` if every spare signal has a handler.
    pub fn take(handler: Handler) -> Option<Self> {
        Some(Self { number: AtomicI32::new(install(handler)?), handler })
    }

    /// Sends it at once, if it is still `wanted` at the last moment. It ends a sleep that begins before it arrives.
    pub fn send(&self, tid: u64, wanted: impl FnOnce() -> bool) -> bool {
        self.number().is_some_and(|number| wanted() && platform::send_signal(tid, number))
    }

    /// Sends it when it can interrupt no system call, which may be milliseconds later. Dropping the alarm calls it off.
    pub fn send_gently(&self, tid: u64) -> Option<Alarm> {
        Alarm::set(tid, self.number()?)
    }

    /// If the application has since taken the signal, it keeps it, and the agent moves to another.
    fn number(&self) -> Option<c_int> {
        let number = self.number.load(Ordering::Relaxed);
        if handler_of(number) == Some(self.handler as usize) {
            return Some(number);
        }
        install(self.handler).inspect(|&other| self.number.store(other, Ordering::Relaxed))
    }
}

fn handler_of(signal: c_int) -> Option<usize> {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: this only reads the disposition into `action`, which is valid when zeroed.
    unsafe {
        (libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr()) == 0).then(|| action.assume_init().sa_sigaction)
    }
}

fn install(handler: Handler) -> Option<c_int> {
    let signal = platform::spare_signals().find(|&signal| handler_of(signal) == Some(libc::SIG_DFL))?;
    // SAFETY: a zeroed `sigaction` is valid, and the handler is in a pinned library. Profilers' signals wait for it, so
    // that they never see its frame on a Java stack.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaddset(&mut action.sa_mask, libc::SIGPROF);
        libc::sigaddset(&mut action.sa_mask, libc::SIGVTALRM);
        (libc::sigaction(signal, &action, std::ptr::null_mut()) == 0).then_some(signal)
    }
}

/// Whether the signal came while the thread was in someone else's handler, whose registers say nothing of the Java code.
///
/// # Safety
/// `context` is the third argument of a running signal handler.
pub unsafe fn interrupted_a_handler(context: *const c_void) -> bool {
    // SAFETY: the kernel passes a `ucontext_t`.
    let mask = unsafe { &raw const (*context.cast::<libc::ucontext_t>()).uc_sigmask };
    // SAFETY: `mask` points at a signal set.
    OTHER_HANDLERS.iter().any(|&signal| unsafe { libc::sigismember(mask, signal) } == 1)
}
